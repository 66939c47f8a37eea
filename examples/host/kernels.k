"""The kernels that the host examples launch."""


@kernel
def saxpy(a: f32, x: f32[n], y: f32[n]):
    """Adds a * x to y."""
    i = grid(1)
    if i < n:
        y[i] += a * x[i]


@kernel
def gather(table: f32[:], index: i32[n], out: f32[n]):
    """Looks each index up in the table."""
    i = grid(1)
    if i < n:
        out[i] = table[index[i]]


@kernel
def tally(counts: u64[:], which: int):
    """Adds one to a count for each thread."""
    atomic_add(counts, which, 1)


@loops
def normalise(x: f32[n], out: f32[n]):
    """Divides each element by the largest."""
    peak = max(x[i] for i in range(n))
    for i in range(n):
        out[i] = x[i] / peak
