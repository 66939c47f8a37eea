//! Unrolling.

use kcc_ir::Op;
use kcc_passes::Options;

use crate::case::Case;

fn loops(case: &Case, entry: &str) -> usize {
    case.count(entry, |_, inst| matches!(inst.op, Op::For(_) | Op::Loop))
}

#[test]
fn a_grid_stride_loop_batches_its_loads_at_every_length() {
    let case = Case::new(
        "
@kernel
def k(x: u8[:], out: i64[:]):
    total = 0
    for i in range(grid(1), x.size, gridsize(1)):
        total = 3 * total + x[i]
    out[grid(1)] = total
",
    );
    assert!(case.loads("dense", 1) >= 16);
    for length in (0..140).step_by(3) {
        assert_eq!(case.run(1, 4, &format!("[{length}] [4]")), "dense");
    }
}

#[test]
fn long_work_stays_behind_its_branch_and_is_not_copied() {
    let case = Case::new(
        "
@kernel
def k(x: f64[:], out: f64[:]):
    total = 0.0
    for i in range(len(x)):
        if x[i] > 3:
            total += exp(x[i])
    out[0] = total / 3 if total < 9 else total
",
    );
    assert_eq!(case.count("dense", |_, inst| inst.op == Op::Prim(kcc_ir::Prim::Exp)), 1);
    assert_eq!(case.count("dense", |_, inst| inst.op == Op::Prim(kcc_ir::Prim::Select)), 0);
    assert_eq!(case.run(1, 1, "[40] [1]"), "dense");
}

#[test]
fn unrolled_indices_never_wrap() {
    let case = Case::with(
        "
@kernel
def k(out: i64[:], start: int, stop: int, step: int):
    for i in range(start, stop, step, unroll=4):
        out[0] = 3 * out[0] + i
",
        &Options { level: 0, ..Options::default() },
    );
    assert_eq!(case.loads("general", 1), 5);
    let (least, most) = (i64::MIN, i64::MAX);
    let ranges = [
        (0, 11, 1),
        (5, -20, -3),
        (most - 20, most, 3),
        (least, least + 2, 1),
        (least, most, most / 3),
        (9, 0, 2),
    ];
    for (start, stop, step) in ranges {
        assert_eq!(case.run(1, 1, &format!("[1] {start} {stop} {step}")), "general");
    }
}

#[test]
fn requests_are_followed() {
    let source = |unroll| {
        format!(
            "@kernel\ndef k(x: f32[201]):\n    for i in range(1, 201, unroll={unroll}):\n        x[i] = x[i - 1] + i\n"
        )
    };
    for (unroll, loads) in [("True", 200), ("False", 1), ("8", 8), ("3", 5)] {
        let case = Case::with(&source(unroll), &Options { level: 1, ..Options::default() });
        assert_eq!(case.loads("general", 1), loads, "{unroll}");
        assert_eq!(case.run(1, 1, "[201]"), "general");
    }
}

#[test]
fn a_halving_loop_is_unrolled_and_its_checks_proved() {
    let case = Case::new(
        "
@kernel(block=64)
def k(x: f32[:], out: f32[:]):
    s, t = shared(f32, 64), threadIdx.x
    s[t] = x[grid(1)]
    half = blockDim.x // 2
    while half > 0:
        syncthreads()
        if t < half:
            s[t] += s[t + half]
        half //= 2
    if t == 0:
        out[blockIdx.x] = s[0]
",
    );
    assert_eq!((loops(&case, "dense"), case.checks("dense")), (0, 0));
    assert_eq!(case.run(3, 64, "[192] [3]"), "dense");
}

#[test]
fn a_counting_while_loop_is_treated_as_a_range() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], out: f32[:]):
    i = grid(1)
    while i < x.size:
        out[i] = x[i] + 1
        i += gridsize(1)
    out[grid(1)] += i
",
    );
    assert_eq!((case.count("dense", |_, inst| inst.op == Op::Loop), case.checks("dense")), (0, 0));
    for length in [0, 5, 8, 77] {
        assert_eq!(case.run(2, 4, &format!("[{length}] [80]")), "dense");
    }
}

#[test]
fn tables_and_local_arrays_get_constant_indices() {
    let case = Case::new(
        "
STEPS = constant(i32, [2, 0, 1])

@kernel
def k(x: f32[:], out: f32[:]):
    held = local(f32, 3)
    for q in range(3):
        held[STEPS[q]] = x[q]
    out[0] = held[0] + 10 * held[1] + 100 * held[2]
",
    );
    assert_eq!((loops(&case, "dense"), case.checks("dense")), (0, 0));
    assert_eq!(case.run(1, 1, "[3] [1]"), "dense");
}

#[test]
fn a_sum_in_memory_stays_in_a_register() {
    let case = Case::new(
        "
@kernel
def k(a: f32[:, :], x: f32[:], y: f32[:], n: int):
    i = grid(1)
    for j in range(n):
        y[i] += a[i, j] * x[j]
",
    );
    assert_eq!(case.count("dense", |_, inst| matches!(inst.op, Op::Store(_))), 1);
    for n in [0, 1, 5, 21, 40] {
        assert_ne!(case.run(1, 40, &format!("[40,40] [40] [40] {n}")), "general");
    }
    assert_eq!(case.run(1, 1, "[40,40] [40] =1 40"), "general");
}

#[test]
fn a_place_that_other_accesses_may_touch_stays_in_memory() {
    let case = Case::new(
        "
@kernel
def k(y: i32[:], n: int):
    for j in range(n):
        y[3] += y[j] + 1
",
    );
    assert_eq!(case.run(1, 1, "[30] 30"), "dense");
}

#[test]
fn remainders_and_guarded_loads_are_batched() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], keep: i32[:], out: f32[:]):
    i, total = grid(1), 0.0
    for j in range(i):
        if keep[j] > 3:
            total += x[j]
    out[i] = total
",
    );
    assert!(case.loads("dense", 1) > 16);
    assert_ne!(case.run(1, 50, "[50] [50] [50]"), "general");
}
