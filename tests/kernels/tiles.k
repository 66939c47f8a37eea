"""Matrix units and asynchronous copies."""

from kcc import tiles


def fill(matrix, seed):
    for k in range(threadIdx.x, matrix.size, blockDim.x):
        matrix.flat[k] = (k * k + seed * k) % 7 - 3


def check_product(a, b, counts, a_order, b_order):
    """Counts the results, and those that are right. The operands are small integers, so the sums are exact."""
    fill(a, 1)
    fill(b, 2)
    syncthreads()

    def compare(i, j, value):
        atomic_add(counts, 0, 1)
        atomic_add(counts, 1, value == sum(a[i, k] * b[k, j] for k in range(len(b))))

    for top in range(0, len(a), tiles.ROWS):
        for left in range(0, b.shape[1], tiles.COLUMNS):
            tiles.product(a, b, top, left, compare, a_order, b_order)


# Aligned rows, then rows with a ragged end, then operands with gaps and in reverse.
#> run: --all-shared a=zeros:f16[136,72] b=zeros:f16[72,24] counts=zeros:i32[2]
#> counts: 3264 3264
#> run: --all-shared a=zeros:bf16[5,336][:,:331] b=zeros:bf16[331,16][:,:11] counts=zeros:i32[2]
#> counts: 55 55
#> run: --all-shared a=zeros:f16[3,18][:,::2] b=zeros:f16[9,261][::-1] counts=zeros:i32[2]
#> counts: 783 783
@kernel(block=tiles.THREADS)
def a_product_of_rows(a, b, counts):
    check_product(a, b, counts, "C", "C")


#> each: ("C","F") ("F","C") ("F","F")
#> run: --all-shared a=zeros:f16[72,72] b=zeros:f16[72,72] counts=zeros:i32[2] orders=$
#> counts: 4690 4690
@kernel(block=tiles.THREADS)
def a_product_in_other_orders(a, b, counts, orders: const):
    a, b = [matrix if order == "C" else matrix.T for matrix, order in zip((a, b), orders)]
    check_product(a[:70], b[:, :67], counts, *orders)


#> run: a=zeros:f16[8,8] counts=zeros:i32[2]
#> fails: shared memory
@kernel(block=tiles.THREADS)
def a_product_needs_its_shared_memory(a, counts):
    tiles.product(a, a, 0, 0, lambda i, j, value: atomic_add(counts, 0, 1))


#> run: --block 2 x=arange:i32[2,8][:,:7] out=zeros:i32[2,7]
#> out: 8..14 0..6
#> run: --block 2 x=arange:i32[2,8][:,:0:-1] out=zeros:i32[2,7]
#> out: 15..9 7..1
@kernel
def an_asynchronous_copy(x: i32[:, :], out: i32[:, :]):
    t, stage = threadIdx.x, shared(i32, (2, 8))
    tiles.copy_async(stage[t, :7], x[t])
    tiles.commit()
    tiles.wait()
    syncthreads()
    out[t] = stage[1 - t, :7]
