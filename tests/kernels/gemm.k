"""Whole products by all the blocks of a launch."""

from kcc import gemm

launch = kernel(block=gemm.THREADS, cluster=gemm.CLUSTER, min_blocks=1)


def check(a, b, workspace, counts, a_order="C", b_order="C"):
    """Counts the results, and those that are right."""

    def compare(s, i, j, value):
        atomic_add(counts, 0, 1)
        atomic_add(counts, 1, abs(value - sum(f32(a[s, i, k]) * b[s, k, j] for k in range(a.shape[2]))) < 1e-3)

    gemm.products(a, b, compare, workspace, a_order, b_order)


# Blocks in pairs, with several tiles each, and blocks alone, with ragged edges.
#> run: --grid 2 --all-shared a=rand:f16[2,136,24] b=rand:f16[2,24,72] workspace=zeros:u8[40000] counts=zeros:i32[2]
#> counts: 19584 19584
#> run: --grid 4 --all-shared a=rand:bf16[1,5,336][:,:,:331] b=rand:bf16[1,331,16][:,:,:11] workspace=zeros:u8[40000] counts=zeros:i32[2]
#> counts: 55 55
@launch
def products_of_rows(a, b, workspace, counts):
    check(a, b, workspace, counts)


#> each: ("C","F") ("F","C") ("F","F")
#> run: --grid 2 --all-shared a=rand:f16[1,72,72] b=rand:f16[1,72,72] workspace=zeros:u8[40000] counts=zeros:i32[2] orders=$
#> counts: 4690 4690
@launch
def products_in_other_orders(a, b, workspace, counts, orders: const):
    a, b = [stack if order == "C" else stack.transpose(0, 2, 1) for stack, order in zip((a, b), orders)]
    check(a[:, :70], b[:, :, :67], workspace, counts, *orders)


#> run: --grid 2 --all-shared a=rand:f16[1,16,24] workspace=zeros:u8[40000] counts=zeros:i32[2]
#> counts: 576 576
@launch
def an_order_is_only_a_hint(a, workspace, counts):
    check(a.transpose(0, 2, 1), a, workspace, counts, "C", "F")


# 136 terms make three steps of 64, so the last piece is empty.
#> run: --grid 2 --all-shared a=ones:f16[1,1,136] b=ones:f16[1,136,8] workspace=zeros:u8[40000] shares=ones:f32[4]
#> shares: 64 64 8 0
@launch
def sums_come_in_pieces(a, b, workspace, shares):
    def keep(piece, i, j, value):
        if j == 7:
            shares[piece] = value

    gemm.products(a, b, keep, workspace, pieces=len(shares), share=keep)


#> run: --grid 2 --all-shared a=zeros:f16[1,8,8] workspace=zeros:u8[40000] counts=zeros:i32[2]
#> fails: aligned to 16 bytes
@launch
def products_need_aligned_rows(a, workspace, counts):
    check(a[:, :4, 1:5], a[:, :4, :4], workspace, counts)


#> run: --grid 3 x=zeros:i32[1]
#> fails: clusters of 2
@kernel(block=1, cluster=2)
def a_grid_is_whole_clusters(x):
    x[0] = 1
