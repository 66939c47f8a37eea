"""The plain tier in kcc: the algorithms of plain.cu, with every index checked.

The benchmark sets the constants from constants.py with -D.
"""

BLOCK = 256
TILE = 32
TILE_ROWS = 8
BINS = 256

GELU_SCALE = 0.7978845608028654
GELU_CUBIC = 0.044715
LAYERNORM_EPS = 1e-5
STENCIL_CENTRE = 0.4
STENCIL_SIDE = 0.1
SOFTENING = 0.01
RATE = 0.02
VOLATILITY = 0.3
SQRT_HALF = 0.7071067811865476


@kernel
def clear_f32(out: f32[:]):
    i = grid(1)
    if i < out.size:
        out[i] = 0


@kernel
def clear_i32(out: i32[:]):
    i = grid(1)
    if i < out.size:
        out[i] = 0


@kernel
def saxpy(a: f32, x: f32[:], y: f32[:], out: f32[:]):
    i = grid(1)
    if i < out.size:
        out[i] = a * x[i] + y[i]


@kernel
def gelu(x: f16[:], out: f16[:]):
    i = grid(1)
    if i < out.size:
        v = f32(x[i])
        inner = GELU_SCALE * (v + GELU_CUBIC * v * v * v)
        out[i] = 0.5 * v * (1 + tanh(inner))


def normal_cdf(d):
    return 0.5 * erfc(-d * SQRT_HALF)


@kernel
def black_scholes(spot: f32[:], strike: f32[:], years: f32[:], out: f32[:]):
    i = grid(1)
    if i < out.size:
        s, k, t = spot[i], strike[i], years[i]
        spread = VOLATILITY * sqrt(t)
        d1 = (log(s / k) + (RATE + VOLATILITY * VOLATILITY / 2) * t) / spread
        out[i] = s * normal_cdf(d1) - k * exp(-RATE * t) * normal_cdf(d1 - spread)


def tree_reduce(scratch, value, combine):
    t = threadIdx.x
    scratch[t] = value
    syncthreads()
    half = BLOCK // 2
    while half > 0:
        if t < half:
            scratch[t] = combine(scratch[t], scratch[t + half])
        syncthreads()
        half //= 2
    result = scratch[0]
    syncthreads()
    return result


def tree_sum(scratch, value):
    return tree_reduce(scratch, value, lambda a, b: a + b)


@kernel
def reduce_sum(x: f32[:], out: f32[:]):
    scratch = shared(f32, BLOCK)
    total = 0.0
    for i in range(grid(1), x.size, gridsize(1)):
        total += x[i]
    total = tree_sum(scratch, total)
    if threadIdx.x == 0:
        atomic_add(out, 0, total)


@kernel
def softmax(x: f32[:, :], out: f32[:, :]):
    scratch = shared(f32, BLOCK)
    row, t, cols = blockIdx.x, threadIdx.x, x.shape[1]
    peak = f32(-inf)
    for c in range(t, cols, BLOCK):
        peak = fmax(peak, x[row, c])
    peak = tree_reduce(scratch, peak, fmax)
    total = 0.0
    for c in range(t, cols, BLOCK):
        total += exp(x[row, c] - peak)
    scale = 1 / tree_sum(scratch, total)
    for c in range(t, cols, BLOCK):
        out[row, c] = exp(x[row, c] - peak) * scale


@kernel
def layernorm(x: f32[:, :], weight: f32[:], bias: f32[:], out: f32[:, :]):
    scratch = shared(f32, BLOCK)
    row, t, cols = blockIdx.x, threadIdx.x, x.shape[1]
    total = 0.0
    for c in range(t, cols, BLOCK):
        total += x[row, c]
    mean = tree_sum(scratch, total) / cols
    squares = 0.0
    for c in range(t, cols, BLOCK):
        d = x[row, c] - mean
        squares += d * d
    scale = rsqrt(tree_sum(scratch, squares) / cols + LAYERNORM_EPS)
    for c in range(t, cols, BLOCK):
        out[row, c] = (x[row, c] - mean) * scale * weight[c] + bias[c]


assert BINS == BLOCK, "each thread looks after one bin"


@kernel
def histogram(x: u8[:], out: i32[:]):
    counts = shared(i32, BINS)
    t = threadIdx.x
    counts[t] = 0
    syncthreads()
    for i in range(grid(1), x.size, gridsize(1)):
        atomic_add(counts, x[i], 1)
    syncthreads()
    atomic_add(out, t, counts[t])


@kernel
def scan_blocks(x: i32[:], out: i32[:], totals: i32[:]):
    partial = shared(i32, BLOCK)
    i, t = grid(1), threadIdx.x
    partial[t] = x[i] if i < x.size else 0
    syncthreads()
    distance = 1
    while distance < BLOCK:
        before = partial[t - distance] if t >= distance else 0
        syncthreads()
        partial[t] += before
        syncthreads()
        distance *= 2
    if i < x.size:
        out[i] = partial[t]
    if t == BLOCK - 1:
        totals[blockIdx.x] = partial[t]


@kernel
def scan_add(totals: i32[:], out: i32[:]):
    i = grid(1)
    if blockIdx.x > 0 and i < out.size:
        out[i] += totals[blockIdx.x - 1]


@kernel(block=(TILE, TILE_ROWS))
def transpose(x: f32[:, :], out: f32[:, :]):
    tile = shared(f32, (TILE, TILE + 1))
    rows, cols = x.shape
    tx, ty = threadIdx.x, threadIdx.y
    left, top = blockIdx.x * TILE, blockIdx.y * TILE
    for j in range(0, TILE, TILE_ROWS):
        if top + ty + j < rows and left + tx < cols:
            tile[ty + j, tx] = x[top + ty + j, left + tx]
    syncthreads()
    for j in range(0, TILE, TILE_ROWS):
        if left + ty + j < cols and top + tx < rows:
            out[left + ty + j, top + tx] = tile[tx, ty + j]


@kernel
def jacobi2d(x: f32[:, :], out: f32[:, :]):
    c, r = grid(2)
    rows, cols = x.shape
    if r >= rows or c >= cols:
        return
    if 0 < r < rows - 1 and 0 < c < cols - 1:
        out[r, c] = 0.2 * (x[r, c] + x[r - 1, c] + x[r + 1, c] + x[r, c - 1] + x[r, c + 1])
    else:
        out[r, c] = x[r, c]


@kernel
def stencil3d(x: f64[:, :, :], out: f64[:, :, :]):
    c, r, p = grid(3)
    planes, rows, cols = x.shape
    if p >= planes or r >= rows or c >= cols:
        return
    if 0 < p < planes - 1 and 0 < r < rows - 1 and 0 < c < cols - 1:
        sides = x[p - 1, r, c] + x[p + 1, r, c] + x[p, r - 1, c] + x[p, r + 1, c]
        sides = sides + x[p, r, c - 1] + x[p, r, c + 1]
        out[p, r, c] = STENCIL_CENTRE * x[p, r, c] + STENCIL_SIDE * sides
    else:
        out[p, r, c] = x[p, r, c]


@kernel
def spmv(starts: i32[:], columns: i32[:], values: f32[:], x: f32[:], out: f32[:]):
    row = grid(1)
    if row < out.size:
        total = 0.0
        for j in range(starts[row], starts[row + 1]):
            total += values[j] * x[columns[j]]
        out[row] = total


@kernel
def nbody(bodies: f32[:, :], out: f32[:, :]):
    tile = shared(f32, (BLOCK, 4))
    i, t, n = grid(1), threadIdx.x, len(bodies)
    me = min(i, n - 1)
    px, py, pz = bodies[me, 0], bodies[me, 1], bodies[me, 2]
    ax, ay, az = 0.0, 0.0, 0.0
    for base in range(0, n, BLOCK):
        for f in range(4):
            tile[t, f] = bodies[base + t, f] if base + t < n else 0.0
        syncthreads()
        for j in range(BLOCK):
            dx, dy, dz = tile[j, 0] - px, tile[j, 1] - py, tile[j, 2] - pz
            inverse = rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
            pull = tile[j, 3] * inverse * inverse * inverse
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        syncthreads()
    if i < n:
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


def gemm(a, b, out):
    a_tile, b_tile = shared(f32, (TILE, TILE)), shared(f32, (TILE, TILE))
    (m, n), k = out.shape, a.shape[1]
    col, row = grid(2)
    tx, ty = threadIdx.x, threadIdx.y
    total = f32(0)
    for base in range(0, k, TILE):
        a_tile[ty, tx] = a[row, base + tx] if row < m and base + tx < k else 0.0
        b_tile[ty, tx] = b[base + ty, col] if col < n and base + ty < k else 0.0
        syncthreads()
        for j in range(TILE):
            total += a_tile[ty, j] * b_tile[j, tx]
        syncthreads()
    if row < m and col < n:
        out[row, col] = total


@kernel
def sgemm(a: f32[:, :], b: f32[:, :], out: f32[:, :]):
    gemm(a, b, out)


@kernel
def hgemm(a: f16[:, :], b: f16[:, :], out: f16[:, :]):
    gemm(a, b, out)
