//! What the dense variant assumes, and what it gains.

use kcc_ir::{Op, Prim, Type};
use kcc_passes::Options;

use crate::case::Case;

const SAXPY: &str = "
@kernel
def k(x: f32[:], y: f32[:], out: f32[:]):
    i = grid(1)
    if i < out.size:
        out[i] = 2 * x[i] + y[i]
";

#[test]
fn the_plan_picks_by_stride_and_alignment() {
    let case = Case::new(SAXPY);
    assert_eq!(case.run(4, 64, "[203] [203] [203]"), "merged");
    assert_eq!(case.run(4, 64, "[203] [203] =1"), "merged");
    assert_eq!(case.run(4, 64, "[203]+ [203] [203]"), "dense");
    assert_eq!(case.run(4, 64, "[203] [203]* [203]"), "general");
    assert_eq!(case.run(4, 64, "[0] [0] [0]"), "merged");
}

#[test]
fn small_launches_keep_their_threads() {
    let case = Case::with(SAXPY, &Options { merge_from: 4096, ..Options::default() });
    assert_eq!(case.run(15, 256, "[3840] [3840] [3840]"), "dense");
    assert_eq!(case.run(16, 256, "[4096] [4096] [4096]"), "merged");
    assert_eq!(case.run(16, 256, "[100] [100] [100]"), "dense");
}

#[test]
fn each_level_adds_a_variant() {
    let entries =
        |level| Case::with(SAXPY, &Options { level, ..Options::default() }).module().functions.len();
    assert_eq!([0, 1, 2, 3].map(entries), [1, 1, 2, 3]);
}

#[test]
fn parameters_that_are_only_read_are_marked() {
    let case = Case::new(SAXPY);
    let marks: Vec<bool> =
        case.module().kernels[0].signature.params.iter().map(|param| param.read_only).collect();
    assert_eq!(marks, [true, true, false]);
}

#[test]
fn index_arithmetic_is_narrow() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:, :, :], out: f32[:, :]):
    c, r = grid(2)
    if r < out.shape[0] and c < out.shape[1]:
        for p in range(len(x)):
            out[r, c] += x[p][r, c]
",
    );
    let is_wide = |func: &kcc_ir::Function, inst: &kcc_ir::InstData| {
        matches!(inst.op, Op::Prim(_) | Op::For(_) | Op::Element { .. })
            && inst.args.iter().any(|&arg| func.ty(arg) == Type::I64)
    };
    assert_eq!(case.count("dense", is_wide), 0);
    assert_eq!(case.run([2, 2], [8, 4], "[3,7,13] [7,13]"), "merged");
    assert_eq!(case.run([2, 2], [8, 4], "[3,7,13]T [7,13]"), "general");
}

#[test]
fn a_position_less_its_remainder_is_not_negative() {
    let case = Case::new(
        "
@kernel
def k(out: i64[:], m: int):
    i = grid(1)
    out[i] = (i - i % m) // m
",
    );
    assert_eq!(case.count("dense", |_, inst| inst.op == Op::Prim(Prim::FloorDiv)), 0);
    assert_eq!(case.run(1, 64, "[64] 7"), "merged");
}

#[test]
fn an_index_that_is_checked_in_64_bits_is_worked_out_once() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], at: i64[:], out: f32[:]):
    i = grid(1)
    out[i] = x[at[i] * at[i]]
",
    );
    assert_eq!(case.count("dense", |_, inst| inst.op == Op::Prim(Prim::Mul)), 1);
    assert_eq!(case.run(1, 64, "[64] [64] [64]"), "merged");
}

#[test]
fn loads_go_ahead_of_double_precision_maths() {
    let case = Case::new(
        "
@kernel
def k(x: f64[:], y: f64[:], out: f64[:]):
    i = grid(1)
    out[i] = exp(x[i]) + y[i]
",
    );
    let dense = case.entry("dense").unwrap();
    let ops: Vec<&Op> = dense.walk(dense.body).map(|inst| &dense[inst].op).collect();
    let last_load = ops.iter().rposition(|op| matches!(op, Op::Load(_))).unwrap();
    assert!(ops[last_load..].contains(&&Op::Prim(Prim::Exp)));
    assert_eq!(case.run(1, 64, "[64] [64] [64]"), "merged");
}

#[test]
fn invariant_divisors_become_multipliers() {
    let case = Case::new(
        "
@kernel
def k(out: i64[:, :], d: int):
    i = grid(1)
    far = i * 16777259 % 2113929216
    out[i, 0], out[i, 1], out[i, 2] = far // d, far % d, i // d
",
    );
    let divides = |func: &kcc_ir::Function, inst: &kcc_ir::InstData| {
        matches!(inst.op, Op::Prim(Prim::FloorDiv | Prim::Mod)) && func.as_const(inst.args[1]).is_none()
    };
    assert_eq!(case.count("dense", divides), 0);
    for divisor in [1, 2, 3, 7, 64, 641, 65_537, (1 << 30) + 1, 2_113_929_215] {
        assert_eq!(case.run(2, 64, &format!("[128,3] {divisor}")), "merged");
    }
    assert_eq!(case.run(2, 64, "[128,3] -3"), "general");
    assert_eq!(case.run(2, 64, "[128,3] 0"), "general faults");
}

#[test]
fn a_load_after_a_store_is_invariant_only_without_overlap() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], out: f32[:]):
    for i in range(1, out.size):
        out[i] = x[i - 1] + 1
",
    );
    assert!(case.count("dense", |_, inst| matches!(inst.op, Op::Load(access) if access.invariant)) > 0);
    assert_eq!(case.run(1, 1, "[50] [50]"), "dense");
    assert_eq!(case.run(1, 1, "[50] =0"), "general");
}

#[test]
fn a_store_between_two_loads_keeps_them_apart() {
    let case = Case::new(
        "
@kernel
def k(out: f32[:]):
    s = shared(f32, 4)
    s[0], s[1], s[2], s[3] = 1, 2, 3, 4
    first = s[0]
    s[out.size] = 9
    out[0] = first + 10 * s[1] + 100 * s[2] + 1000 * s[3]
",
    );
    assert_eq!((case.loads("dense", 4), case.loads("dense", 2)), (0, 1));
    assert_eq!(case.run(1, 1, "[1]"), "dense");
}

#[test]
fn additions_to_one_place_are_joined() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], total: f32[:]):
    i = grid(1)
    if i < x.size:
        atomic_add(total, 0, x[i])
",
    );
    assert_eq!(case.count("merged", |_, inst| matches!(inst.op, Op::Atomic(..))), 2);
    assert_eq!(case.count("dense", |_, inst| matches!(inst.op, Op::Shuffle(_))), 5);
    assert_eq!(case.run(5, 64, "[301] [1]"), "merged");
    assert_eq!(case.run(5, 60, "[290]+ [1]"), "dense");
    assert_eq!(case.run(5, 64, "[301] [0]"), "general faults");
}

#[test]
fn blocks_run_in_the_order_that_they_write() {
    let case = Case::new(
        "
@kernel(block=(4, 4))
def k(x: f32[:, :], out: f32[:, :]):
    tile = shared(f32, (4, 4))
    c, r = grid(2)
    tile[threadIdx.y, threadIdx.x] = x[r, c]
    syncthreads()
    out[blockIdx.x * 4 + threadIdx.y, blockIdx.y * 4 + threadIdx.x] = tile[threadIdx.x, threadIdx.y]
",
    );
    assert_eq!(case.count("dense", |_, inst| inst.op == kcc_ir::Op::Prim(kcc_ir::Prim::MulHi)), 1);
    assert_eq!(case.run([5, 3], [4, 4], "[12,20] [20,12]"), "dense");
}

#[test]
fn a_checked_atomic_faults_without_a_guard() {
    let case = Case::new("@kernel\ndef k(at: i32[:], out: i32[:]):\n    atomic_add(out, at[grid(1)], 1)\n");
    let is_guarded = |func: &kcc_ir::Function, inst: &kcc_ir::InstData| {
        matches!(inst.op, kcc_ir::Op::Atomic(..)) && func.as_const(inst.args[0]).is_none()
    };
    assert_eq!(case.count("dense", is_guarded), 0);
    assert_ne!(case.run(1, 64, "[64] [8]"), "general");
    assert!(case.run(1, 64, "[64] [5]").ends_with("faults"));
    assert_eq!(case.run(1, 64, "[64] [0]"), "general faults");
}

#[test]
fn where_guards_are_branches_a_gather_has_none() {
    let source = "
@kernel
def k(at: i32[:], x: f32[:], out: f32[:]):
    i = grid(1)
    out[i] = sum(x[at[j]] for j in range(i))
";
    let case = Case::with(source, &kcc_passes::Options { guards_are_free: false, ..Default::default() });
    let is_guarded = |func: &kcc_ir::Function, inst: &kcc_ir::InstData| {
        matches!(inst.op, kcc_ir::Op::Load(_)) && func.as_const(inst.args[0]).is_none()
    };
    assert_eq!(case.count("dense", is_guarded), 0);
    assert_eq!(case.run(1, 40, "[40] [8] [40]"), "dense");
    assert_eq!(case.run(1, 40, "[40] [5] [40]"), "dense faults");
}

#[test]
fn the_plan_does_not_test_what_it_has_required() {
    let tests = |source: &str| {
        let case = Case::new(source);
        assert_eq!(case.run(4, 64, "[203] [203] [203]"), "merged");
        match case.module().kernels[0].plan.steps.last() {
            Some(kcc_ir::Step::If { all, .. }) => all.len(),
            _ => panic!("the plan ends in a choice"),
        }
    };
    // Two of the three lengths need no limit, and no index can pass them.
    assert_eq!(tests(&SAXPY.replace("[:]", "[n]")), tests(SAXPY) - 4);
}
