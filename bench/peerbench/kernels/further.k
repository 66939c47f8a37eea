"""Ten kernels of other kinds, as a user would first write them. Their twins are in further.cu."""

OMEGA = 1.2
TIME_STEP = 0.01
SAMPLES = 64
ITERATIONS = 100


@kernel
def clear_f32(out: f32[:]):
    i = grid(1)
    if i < out.size:
        out[i] = 0


@kernel
def convolution(x: f32[:, :], weights: f32[:, :], out: f32[:, :]):
    c, r = grid(2)
    rows, cols = x.shape
    side = len(weights)
    if r < rows and c < cols:
        total = 0.0
        for i in range(side):
            for j in range(side):
                y, z = r + i - side // 2, c + j - side // 2
                if 0 <= y < rows and 0 <= z < cols:
                    total += weights[i, j] * x[y, z]
        out[r, c] = total


ALONG = constant(i32, [0, 1, 0, -1, 0, 1, -1, -1, 1])
ACROSS = constant(i32, [0, 0, 1, 0, -1, 1, 1, -1, -1])
SHARE = constant(f32, [4 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 9, 1 / 36, 1 / 36, 1 / 36, 1 / 36])


@kernel
def lattice_boltzmann(f: f32[:, :, :], out: f32[:, :, :]):
    c, r = grid(2)
    _, rows, cols = f.shape
    if r >= rows or c >= cols:
        return
    here = local(f32, 9)
    density, u, v = 0.0, 0.0, 0.0
    for q in range(9):
        here[q] = f[q, (r - ACROSS[q] + rows) % rows, (c - ALONG[q] + cols) % cols]
        density += here[q]
        u += ALONG[q] * here[q]
        v += ACROSS[q] * here[q]
    u, v = u / density, v / density
    for q in range(9):
        flow = 3 * (ALONG[q] * u + ACROSS[q] * v)
        settled = SHARE[q] * density * (1 + flow + 0.5 * flow * flow - 1.5 * (u * u + v * v))
        out[q, r, c] = here[q] + OMEGA * (settled - here[q])


@kernel
def gather(table: f32[:], index: i32[:], out: f32[:]):
    i = grid(1)
    if i < out.size:
        out[i] = table[index[i]]


@kernel
def scatter(x: f32[:], index: i32[:], out: f32[:]):
    i = grid(1)
    if i < x.size:
        atomic_add(out, index[i], x[i])


@kernel
def sobel(image: u8[:, :], out: u8[:, :]):
    c, r = grid(2)
    rows, cols = image.shape
    if r < rows and c < cols:
        up, down = max(r - 1, 0), min(r + 1, rows - 1)
        left, right = max(c - 1, 0), min(c + 1, cols - 1)
        gx = image[up, right] + 2 * image[r, right] + image[down, right]
        gx -= image[up, left] + 2 * image[r, left] + image[down, left]
        gy = image[down, left] + 2 * image[down, c] + image[down, right]
        gy -= image[up, left] + 2 * image[up, c] + image[up, right]
        out[r, c] = min(abs(gx) + abs(gy), 255)


@kernel
def greyscale(rgb: u8[:, :, :], out: u8[:, :]):
    c, r = grid(2)
    if r < out.shape[0] and c < out.shape[1]:
        out[r, c] = (77 * rgb[r, c, 0] + 150 * rgb[r, c, 1] + 29 * rgb[r, c, 2]) >> 8


@struct
class Particle:
    x: f32
    y: f32
    z: f32
    vx: f32
    vy: f32
    vz: f32
    mass: f32
    charge: f32


@kernel
def particles(before: Particle[:], after: Particle[:]):
    i = grid(1)
    if i < before.size:
        p = before[i]
        pull = -TIME_STEP * p.charge / p.mass
        p.vx += pull * p.x
        p.vy += pull * p.y
        p.vz += pull * p.z
        p.x += TIME_STEP * p.vx
        p.y += TIME_STEP * p.vy
        p.z += TIME_STEP * p.vz
        after[i] = p


def xorshift(state: u32):
    state ^= state << 13
    state ^= state >> 17
    state ^= state << 5
    return state


@kernel
def monte_carlo(out: f32[:]):
    i = grid(1)
    if i < out.size:
        state = u32(i + 1) * 2654435761
        total = f32(0)
        for _ in range(SAMPLES):
            state = xorshift(state)
            x = f32(state >> 8) / (1 << 24)
            total += sqrt(1 - x * x)
        out[i] = total / SAMPLES


@kernel
def mandelbrot(out: i32[:, :]):
    c, r = grid(2)
    rows, cols = out.shape
    if r < rows and c < cols:
        real, imaginary = f32(3 * c) / cols - 2, f32(2 * r) / rows - 1
        x, y, count = f32(0), f32(0), 0
        while count < ITERATIONS and x * x + y * y <= 4:
            x, y = x * x - y * y + real, 2 * x * y + imaginary
            count += 1
        out[r, c] = count


@kernel
def nearest_centroid(points: f32[:, :], centroids: f32[:, :], out: f32[:]):
    i = grid(1)
    if i < len(points):
        best = f32(inf)
        for k in range(len(centroids)):
            distance = 0.0
            for d in range(points.shape[1]):
                gap = points[i, d] - centroids[k, d]
                distance += gap * gap
            best = fmin(best, distance)
        out[i] = best
