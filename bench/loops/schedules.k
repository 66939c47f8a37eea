"""The three schedules of docs/loops.md. by_hand.cu has the same tilings."""

TILE = 32


@loops
def matmul(a: f32[m, k], b: f32[k, n], c: f32[m, n]):
    for i in range(m):
        for j in range(n):
            c[i, j] = sum(a[i, p] * b[p, j] for p in range(k))


@schedule(matmul)
def staged():
    split("i", TILE, outer="block.y", inner="thread.y")
    split("j", TILE, outer="block.x", inner="thread.x")
    split("p", TILE)
    prefetch("a", over=["i_inner", "p_inner"])
    prefetch("b", over=["p_inner", "j_inner"])


@schedule(matmul)
def spread():
    split("i", TILE, outer="block.y", inner="thread.y")
    split("j", TILE, outer="block.x", inner="thread.x")


@schedule(matmul)
def registers():
    split("i", 64, outer="block.y")
    split("j", 64, outer="block.x")
    split("i_inner", 4, outer="thread.y", inner="ilp")
    split("j_inner", 4, outer="thread.x", inner="ilp")
    split("p", 16, inner="unroll")
    prefetch("a", over=["p_inner"])
    prefetch("b", over=["p_inner"])


@loops
def transpose(x: f32[m, n], out: f32[n, m]):
    for i in range(n):
        for j in range(m):
            out[i, j] = x[j, i]


@schedule(transpose)
def turned():
    split("i", TILE, outer="block.y")
    split("i_inner", 8, outer="ilp", inner="thread.y")
    split("j", TILE, outer="block.x", inner="thread.x")
    prefetch("x", over=["i_inner", "j_inner"])


@loops
def jacobi(x: f32[m, n], out: f32[m, n]):
    for r in range(1, m - 1):
        for c in range(1, n - 1):
            out[r, c] = 0.2 * (x[r, c] + x[r - 1, c] + x[r + 1, c] + x[r, c - 1] + x[r, c + 1])


@schedule(jacobi)
def halo():
    split("r", 8, outer="block.y", inner="thread.y")
    split("c", TILE, outer="block.x", inner="thread.x")
    prefetch("x", over=["r_inner", "c_inner"])


@schedule(jacobi)
def strips():
    split("r", 16, outer="block.y")
    split("r_inner", 4, outer="thread.y", inner="ilp")
    split("c", 64, outer="block.x", inner="thread.x")
