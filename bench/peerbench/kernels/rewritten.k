"""The kernels of loops.k, each written in another natural way. They should take the same time.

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
    """A temporary."""
    scaled = empty(f32, n)
    for i in range(n):
        scaled[i] = a * x[i]
    for i in range(n):
        out[i] = scaled[i] + y[i]


@loops
def gelu(x: f16[n], out: f16[n]):
    """No helper, and `enumerate`."""
    for i, element in enumerate(x):
        v = f32(element)
        inner = GELU_SCALE * (v + GELU_CUBIC * v**3)
        out[i] = 0.5 * v * (1 + tanh(inner))


def call_price(s, k, t):
    spread = VOLATILITY * sqrt(t)
    d1 = (log(s / k) + (RATE + VOLATILITY * VOLATILITY / 2) * t) / spread
    d2 = d1 - spread
    return 0.5 * (s * erfc(-d1 * SQRT_HALF) - k * exp(-RATE * t) * erfc(-d2 * SQRT_HALF))


@loops
def black_scholes(spot: f32[n], strike: f32[n], years: f32[n], out: f32[n]):
    """A helper."""
    for i in range(n):
        out[i] = call_price(spot[i], strike[i], years[i])


@loops
def reduce_sum(x: f32[n], out: f32[1]):
    """Accumulates in the output."""
    out[0] = 0
    for v in x:
        out[0] += v


@loops
def softmax(x: f32[m, n], out: f32[m, n]):
    """Explicit accumulators, and the output as scratch."""
    for r in range(m):
        peak = x[r, 0]
        for c in range(1, n):
            peak = max(peak, x[r, c])
        total = 0.0
        for c in range(n):
            out[r, c] = exp(x[r, c] - peak)
            total += out[r, c]
        for c in range(n):
            out[r, c] /= total


@loops
def layernorm(x: f32[m, n], weight: f32[n], bias: f32[n], out: f32[m, n]):
    """A nest for each step, with temporaries between them."""
    mean, variance = zeros(f32, m), zeros(f32, m)
    for r in range(m):
        for c in range(n):
            mean[r] += x[r, c]
        mean[r] /= n
    for r in range(m):
        for c in range(n):
            variance[r] += (x[r, c] - mean[r]) ** 2
    for r in range(m):
        for c in range(n):
            out[r, c] = (x[r, c] - mean[r]) * rsqrt(variance[r] / n + LAYERNORM_EPS) * weight[c] + bias[c]


@loops
def histogram(x: u8[n], out: i32[BINS]):
    """A temporary, and no `+=`."""
    counts = zeros(i32, BINS)
    for v in x:
        counts[v] = counts[v] + 1
    for b in range(BINS):
        out[b] = counts[b]


@loops
def scan(x: i32[n], out: i32[n]):
    """A recurrence on the output."""
    for i in range(n):
        out[i] = x[i] if i == 0 else out[i - 1] + x[i]


@loops
def transpose(x: f32[m, n], out: f32[n, m]):
    """Swapped loops."""
    for c in range(n):
        for r in range(m):
            out[c, r] = x[r, c]


def average(u, r, c):
    return 0.2 * (u[r, c] + u[r - 1, c] + u[r + 1, c] + u[r, c - 1] + u[r, c + 1])


@loops
def jacobi2d(x: f32[m, n], out: f32[m, n]):
    """Swapped loops, a helper, and the test turned round."""
    for c in range(n):
        for r in range(m):
            on_edge = r == 0 or c == 0 or r == m - 1 or c == n - 1
            out[r, c] = x[r, c] if on_edge else average(x, r, c)


@loops
def stencil3d(x: f64[d, m, n], out: f64[d, m, n]):
    """A copy, and then the interior, with an accumulator."""
    for p in range(d):
        for r in range(m):
            for c in range(n):
                out[p, r, c] = x[p, r, c]
    for p in range(1, d - 1):
        for r in range(1, m - 1):
            for c in range(1, n - 1):
                sides = f64(0)
                for step in (-1, 1):
                    sides += x[p + step, r, c] + x[p, r + step, c] + x[p, r, c + step]
                out[p, r, c] = STENCIL_CENTRE * x[p, r, c] + STENCIL_SIDE * sides


@loops
def spmv(starts: i32[m + 1], columns: i32[n], values: f32[n], x: f32[:], out: f32[m]):
    """Accumulates in the output."""
    for r in range(m):
        out[r] = 0
        for j in range(starts[r], starts[r + 1]):
            column = columns[j]
            out[r] += values[j] * x[column]


def pull(bodies, i, j):
    dx, dy, dz = bodies[j, 0] - bodies[i, 0], bodies[j, 1] - bodies[i, 1], bodies[j, 2] - bodies[i, 2]
    strength = bodies[j, 3] * rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING) ** 3
    return dx * strength, dy * strength, dz * strength


@loops
def nbody(bodies: f32[n, 4], out: f32[n, 3]):
    """Swapped loops, a helper, and sums in the output."""
    out[:, :] = 0
    for j in range(n):
        for i in range(n):
            ax, ay, az = pull(bodies, i, j)
            out[i, 0] += ax
            out[i, 1] += ay
            out[i, 2] += az


@loops
def sgemm(a: f32[m, k], b: f32[k, n], out: f32[m, n]):
    """The order that suits a CPU's cache."""
    out[:, :] = 0
    for i in range(m):
        for p in range(k):
            scale = a[i, p]
            for j in range(n):
                out[i, j] += scale * b[p, j]


@loops
def hgemm(a: f16[m, k], b: f16[k, n], out: f16[m, n]):
    """Swapped loops, and an explicit accumulator."""
    for j in range(n):
        for i in range(m):
            total = 0.0
            for p in range(k):
                total += f32(a[i, p]) * f32(b[p, j])
            out[i, j] = total


# The fused set


def activate(v):
    return 0.5 * v * (1 + tanh(GELU_SCALE * (v + GELU_CUBIC * v * v * v)))


def normalise(row, weight, shift, out):
    mean = sum(v for v in row) / len(row)
    scale = rsqrt(sum((v - mean) ** 2 for v in row) / len(row) + LAYERNORM_EPS)
    for c in range(len(row)):
        out[c] = (row[c] - mean) * scale * weight[c] + shift[c]


@loops
def residual_norm(x: f32[m, n], bias: f32[n], skip: f32[m, n], weight: f32[n], shift: f32[n], out: f32[m, n]):
    """A whole matrix between the steps, and a helper on its rows."""
    hidden = empty(f32, (m, n))
    for r in range(m):
        for c in range(n):
            hidden[r, c] = activate(x[r, c] + bias[c]) + skip[r, c]
    for r in range(m):
        normalise(hidden[r], weight, shift, out[r])


@loops
def cross_entropy(logits: f32[m, n], labels: i64[m], out: f32[m]):
    """Explicit accumulators, over a view of the row."""
    for r in range(m):
        row, peak, total = logits[r], -inf, 0.0
        for v in row:
            peak = max(peak, v)
        for v in row:
            total = total + exp(v - peak)
        out[r] = log(total) + peak - row[labels[r]]


def dot(u, v):
    return sum(s * t for s, t in zip(u, v))


@loops
def dense_layer(x: f16[m, k], weights: f16[k, n], bias: f16[n], out: f16[m, n]):
    """A helper on views, and a temporary."""
    product = empty(f32, (m, n))
    for i in range(m):
        for j in range(n):
            product[i, j] = dot(x[i], weights[:, j])
    for i in range(m):
        for j in range(n):
            out[i, j] = activate(product[i, j] + bias[j])


@loops
def nearest_centroid(points: f32[n, d], centroids: f32[k, d], out: f32[n]):
    """Explicit accumulators."""
    for i in range(n):
        best = inf
        for j in range(k):
            distance = 0.0
            for e in range(d):
                gap = points[i, e] - centroids[j, e]
                distance += gap * gap
            best = min(best, distance)
        out[i] = best


def sweep(old, new):
    for r in range(1, old.shape[0] - 1):
        for c in range(1, old.shape[1] - 1):
            new[r, c] = average(old, r, c)


@loops
def jacobi_steps(x: f32[m, n], out: f32[m, n]):
    """A helper, called there and back."""
    assert JACOBI_STEPS % 2 == 0, "the result must end up in `out`"
    spare = empty(f32, (m, n))
    out[:, :] = x
    spare[:, :] = x
    for _ in range(JACOBI_STEPS // 2):
        sweep(out, spare)
        sweep(spare, out)
