"""The 15 workloads and the fused set as plain loops, with no schedule.

The benchmark sets the constants from constants.py with -D.
"""

BINS = 256
JACOBI_STEPS = 100
GELU_SCALE = 0.7978845608028654
GELU_CUBIC = 0.044715
LAYERNORM_EPS = 1e-5
STENCIL_CENTRE = 0.4
STENCIL_SIDE = 0.1
SOFTENING = 0.01
RATE = 0.02
VOLATILITY = 0.3
SQRT_HALF = 0.7071067811865476


@loops
def saxpy(a: f32, x: f32[n], y: f32[n], out: f32[n]):
    for i in range(n):
        out[i] = a * x[i] + y[i]


def activate(v):
    return 0.5 * v * (1 + tanh(GELU_SCALE * (v + GELU_CUBIC * v * v * v)))


@loops
def gelu(x: f16[n], out: f16[n]):
    for i in range(n):
        out[i] = activate(f32(x[i]))


def normal_cdf(d):
    return 0.5 * erfc(-d * SQRT_HALF)


@loops
def black_scholes(spot: f32[n], strike: f32[n], years: f32[n], out: f32[n]):
    for i in range(n):
        s, k, t = spot[i], strike[i], years[i]
        spread = VOLATILITY * sqrt(t)
        d1 = (log(s / k) + (RATE + VOLATILITY * VOLATILITY / 2) * t) / spread
        out[i] = s * normal_cdf(d1) - k * exp(-RATE * t) * normal_cdf(d1 - spread)


@loops
def reduce_sum(x: f32[n], out: f32[1]):
    out[0] = sum(x[i] for i in range(n))


@loops
def softmax(x: f32[m, n], out: f32[m, n]):
    for r in range(m):
        peak = max(x[r, c] for c in range(n))
        scale = 1 / sum(exp(x[r, c] - peak) for c in range(n))
        for c in range(n):
            out[r, c] = exp(x[r, c] - peak) * scale


@loops
def layernorm(x: f32[m, n], weight: f32[n], bias: f32[n], out: f32[m, n]):
    for r in range(m):
        mean = sum(x[r, c] for c in range(n)) / n
        scale = rsqrt(sum((x[r, c] - mean) ** 2 for c in range(n)) / n + LAYERNORM_EPS)
        for c in range(n):
            out[r, c] = (x[r, c] - mean) * scale * weight[c] + bias[c]


@loops
def histogram(x: u8[n], out: i32[BINS]):
    out[:] = 0
    for i in range(n):
        out[x[i]] += 1


@loops
def scan(x: i32[n], out: i32[n]):
    total = i32(0)
    for i in range(n):
        total += x[i]
        out[i] = total


@loops
def transpose(x: f32[m, n], out: f32[n, m]):
    for r in range(m):
        for c in range(n):
            out[c, r] = x[r, c]


@loops
def jacobi2d(x: f32[m, n], out: f32[m, n]):
    for r in range(m):
        for c in range(n):
            if 0 < r < m - 1 and 0 < c < n - 1:
                out[r, c] = 0.2 * (x[r, c] + x[r - 1, c] + x[r + 1, c] + x[r, c - 1] + x[r, c + 1])
            else:
                out[r, c] = x[r, c]


@loops
def stencil3d(x: f64[d, m, n], out: f64[d, m, n]):
    for p in range(d):
        for r in range(m):
            for c in range(n):
                if 0 < p < d - 1 and 0 < r < m - 1 and 0 < c < n - 1:
                    sides = x[p - 1, r, c] + x[p + 1, r, c] + x[p, r - 1, c] + x[p, r + 1, c]
                    sides = sides + x[p, r, c - 1] + x[p, r, c + 1]
                    out[p, r, c] = STENCIL_CENTRE * x[p, r, c] + STENCIL_SIDE * sides
                else:
                    out[p, r, c] = x[p, r, c]


@loops
def spmv(starts: i32[m + 1], columns: i32[n], values: f32[n], x: f32[:], out: f32[m]):
    for r in range(m):
        out[r] = sum(values[j] * x[columns[j]] for j in range(starts[r], starts[r + 1]))


@loops
def nbody(bodies: f32[n, 4], out: f32[n, 3]):
    for i in range(n):
        px, py, pz = bodies[i, 0], bodies[i, 1], bodies[i, 2]
        ax, ay, az = 0.0, 0.0, 0.0
        for j in range(n):
            dx, dy, dz = bodies[j, 0] - px, bodies[j, 1] - py, bodies[j, 2] - pz
            inverse = rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
            pull = bodies[j, 3] * inverse * inverse * inverse
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


def gemm(a, b, out):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = sum(a[i, p] * b[p, j] for p in range(len(b)))


@loops
def sgemm(a: f32[m, k], b: f32[k, n], out: f32[m, n]):
    gemm(a, b, out)


@loops
def hgemm(a: f16[m, k], b: f16[k, n], out: f16[m, n]):
    gemm(a, b, out)


# The fused set


@loops
def residual_norm(x: f32[m, n], bias: f32[n], skip: f32[m, n], weight: f32[n], shift: f32[n], out: f32[m, n]):
    for r in range(m):
        row = empty(f32, n)
        for c in range(n):
            row[c] = activate(x[r, c] + bias[c]) + skip[r, c]
        mean = sum(row[c] for c in range(n)) / n
        scale = rsqrt(sum((row[c] - mean) ** 2 for c in range(n)) / n + LAYERNORM_EPS)
        for c in range(n):
            out[r, c] = (row[c] - mean) * scale * weight[c] + shift[c]


@loops
def cross_entropy(logits: f32[m, n], labels: i64[m], out: f32[m]):
    for r in range(m):
        peak = max(logits[r, c] for c in range(n))
        out[r] = log(sum(exp(logits[r, c] - peak) for c in range(n))) + peak - logits[r, labels[r]]


@loops
def dense_layer(x: f16[m, k], weights: f16[k, n], bias: f16[n], out: f16[m, n]):
    for i in range(m):
        for j in range(n):
            out[i, j] = activate(sum(x[i, p] * weights[p, j] for p in range(k)) + bias[j])


@loops
def nearest_centroid(points: f32[n, d], centroids: f32[k, d], out: f32[n]):
    for i in range(n):
        out[i] = min(sum((points[i, e] - centroids[j, e]) ** 2 for e in range(d)) for j in range(k))


@loops
def jacobi_steps(x: f32[m, n], out: f32[m, n]):
    assert JACOBI_STEPS % 2 == 0, "the result must end up in `out`"
    old, new = out, empty(f32, (m, n))
    for r in range(m):
        for c in range(n):
            old[r, c] = new[r, c] = x[r, c]
    for _ in range(JACOBI_STEPS):
        for r in range(1, m - 1):
            for c in range(1, n - 1):
                new[r, c] = 0.2 * (old[r, c] + old[r - 1, c] + old[r + 1, c] + old[r, c - 1] + old[r, c + 1])
        old, new = new, old
