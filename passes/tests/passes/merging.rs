//! One real thread does the work of several.

use kcc_ir::Op;

use crate::case::Case;

#[test]
fn neighbours_share_sixteen_byte_accesses() {
    for (ty, width) in [("u8", 16), ("f16", 8), ("f32", 4), ("f64", 2)] {
        let case = Case::new(&format!(
            "@kernel\ndef k(x: {ty}[:], out: {ty}[:]):\n    i = grid(1)\n    if i < out.size:\n        out[i] = x[i] + 1\n"
        ));
        assert_eq!(case.loads("merged", width), 1);
        // The launch may end before the arrays do, and need not end on a whole group.
        for (grid, block, length) in [(3, 64, 177), (3, 33, 200), (1, 1, 1), (70, 64, 4400)] {
            assert_eq!(case.run(grid, block, &format!("[{length}] [{length}]")), "merged");
        }
        assert_eq!(case.run(1, [8, 1, 1], "[8] =0"), "merged");
    }
}

#[test]
fn block_indices_survive_a_new_launch_shape() {
    let case = Case::new(
        "
@kernel
def k(totals: i32[:], out: i32[:]):
    i = grid(1)
    if blockIdx.x > 0 and i < out.size:
        out[i] += totals[blockIdx.x - 1] * threadIdx.x + blockDim.x * gridDim.x
",
    );
    assert_eq!(case.run(7, 12, "[6] [80]"), "merged");
    assert_eq!(case.run(7, 13, "[6] [80]"), "dense");
}

#[test]
fn rows_of_a_stencil_share_their_loads() {
    for axes in ["c, r", "r, c"] {
        let case = Case::new(&format!(
            "
@kernel
def k(x: f32[:, :], out: f32[:, :]):
    {axes} = grid(2)
    rows, cols = x.shape
    if r >= rows or c >= cols:
        return
    if 0 < r < rows - 1:
        out[r, c] = x[r - 1, c] + 8 * x[r, c] + 64 * x[r + 1, c]
    else:
        out[r, c] = -1
"
        ));
        // Six for four rows together, and three for a row at an edge.
        assert_eq!(case.loads("merged", 1), 9);
        for shape in ["[19,21]", "[1,1]", "[24,24]", "[40,5]"] {
            assert_eq!(case.run([3, 3], [8, 8], &format!("{shape} {shape}")), "merged");
        }
    }
}

#[test]
fn clamps_vanish_inside() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], out: f32[:]):
    i, n = grid(1), x.size
    if i < n:
        out[i] = x[max(i - 1, 0)] + 8 * x[i + 1 if i != n - 1 else 0] + 64 * x[i]
",
    );
    assert_eq!(case.loads("merged", 4), 1);
    for length in [1, 4, 8, 9, 63] {
        assert_eq!(case.run(2, 32, &format!("[{length}] [{length}]")), "merged");
    }
}

#[test]
fn branches_on_data_become_guards() {
    let case = Case::new(
        "
@kernel
def k(x: i32[:], y: i32[:], out: i32[:]):
    i = grid(1)
    if i < x.size:
        if x[i] > 3:
            assert x[i] != 2
            out[i] = y[x[i] - 4] // (x[i] - 3)
        elif x[i] > 0:
            atomic_add(out, x.size + x[i], 1)
",
    );
    assert_eq!(case.run(3, 32, "[90] [4] [94]"), "merged");
    assert_eq!(case.run(3, 32, "[90] [3] [94]"), "merged faults");
}

const PRODUCT: &str = "
@kernel
def k(a: f32[m, p], b: f32[p, n], out: f32[m, n]):
    a_tile, b_tile = shared(f32, (32, 32)), shared(f32, (32, 32))
    (col, row), tx, ty = grid(2), threadIdx.x, threadIdx.y
    total = 0.0
    for base in range(0, p, 32):
        a_tile[ty, tx] = a[row, base + tx] if row < m and base + tx < p else 0.0
        b_tile[ty, tx] = b[base + ty, col] if col < n and base + ty < p else 0.0
        syncthreads()
        for j in range(32):
            total += a_tile[ty, j] * b_tile[j, tx]
        syncthreads()
    if row < m and col < n:
        out[row, col] = total
";

#[test]
fn a_tiled_product_becomes_a_register_tile() {
    let case = Case::new(PRODUCT);
    assert_eq!(case.entry("merged").unwrap().bounds().block.map(|block| block.iter().product()), Some(64));
    assert_eq!(case.count("merged", |_, inst| matches!(inst.op, Op::Barrier(_))), 2);
    assert_eq!(case.run([2, 2], [32, 32], "[37,45] [45,50] [37,50]"), "merged");
}

#[test]
fn warps_stay_whole() {
    let case = Case::new(
        "
@kernel(block=256)
def k(x: i32[:], out: i32[:]):
    i = grid(1)
    out[i] = shfl_down_sync(0xffffffff, x[i], 3) + laneid() + popc(ballot_sync(0xffffffff, x[i] > 2))
",
    );
    assert_eq!(case.run(2, 256, "[512] [512]"), "merged");
}

#[test]
fn the_kernel_may_choose_or_refuse() {
    let source = |merge| {
        format!("@kernel(merge={merge})\ndef k(x: f32[:, :]):\n    c, r = grid(2)\n    x[r, c] += r - c\n")
    };
    assert!(Case::new(&source("1")).entry("merged").is_none());
    let case = Case::new(&source("(2, 3)"));
    assert_eq!(case.run([1, 2], [7, 5], "[10,7]"), "merged");
}

#[test]
fn threads_that_wait_for_each_other_stay_apart() {
    let bodies = [
        "while atomic_cas(x, 0, 0, 1) != 0:\n        pass",
        "x[grid(1)] = 1\n    threadfence()",
        "if x[grid(1)] > 0:\n        return\n    syncthreads()",
        "for i in range(threadIdx.x):\n        syncthreads()",
    ];
    for body in bodies {
        let case = Case::new(&format!("@kernel(block=256)\ndef k(x: i32[:]):\n    {body}\n"));
        assert!(case.entry("merged").is_none(), "{body}");
    }
}
