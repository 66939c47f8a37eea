"""Matrix products in other shapes and layouts, as plain loops with no schedule."""


def product(a, b, out):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = sum(a[i, p] * b[p, j] for p in range(len(b)))


def products(a, b, out):
    for s in range(len(out)):
        product(a[s], b[s], out[s])


@loops
def ab_f32(a: f32[m, k], b: f32[k, n], out: f32[m, n]):
    product(a, b, out)


@loops
def batched_f32(a: f32[s, m, k], b: f32[s, k, n], out: f32[s, m, n]):
    products(a, b, out)


@loops
def atb_f32(a: f32[k, m], b: f32[k, n], out: f32[m, n]):
    product(a.T, b, out)


@loops
def abt_f32(a: f32[m, k], b: f32[n, k], out: f32[m, n]):
    product(a, b.T, out)


@loops
def ab_f16(a: f16[m, k], b: f16[k, n], out: f16[m, n]):
    product(a, b, out)


@loops
def batched_f16(a: f16[s, m, k], b: f16[s, k, n], out: f16[s, m, n]):
    products(a, b, out)


@loops
def atb_f16(a: f16[k, m], b: f16[k, n], out: f16[m, n]):
    product(a.T, b, out)


@loops
def abt_f16(a: f16[m, k], b: f16[n, k], out: f16[m, n]):
    product(a, b.T, out)
