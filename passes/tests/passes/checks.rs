//! Checks are proved or moved, and no fault is lost.

use kcc_ir::{Op, Prim, Type};

use crate::case::Case;

#[test]
fn a_guard_on_the_same_array_proves_the_check() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:]):
    i = grid(1)
    if 0 < i < x.size - 1:
        if i % 2 == 0:
            x[i] = x[i - 1] + x[i + 1]
",
    );
    assert_eq!(case.checks("general"), 0);
    assert_eq!(case.run(2, 64, "[100]*"), "general");
}

#[test]
fn affine_checks_move_to_the_launcher() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], out: f32[:], shift: int):
    i = grid(1)
    if i < out.size:
        out[i] = x[2 * i + shift]
",
    );
    assert_eq!(case.checks("dense"), 0);
    assert_eq!(case.run(2, 64, "[202] [100] 3"), "merged");
    assert_eq!(case.run(2, 64, "[201] [100] 3"), "general faults");
    assert_eq!(case.run(2, 64, "[300] [100] -1"), "general faults");
    assert_eq!(case.run(1, 16, "[31] [100] 0"), "merged");
    assert_eq!(case.run(2, 64, "[202] [100] 9223372036854775807"), "general faults");
}

#[test]
fn indices_that_may_count_from_the_end_are_proved_too() {
    let numba = |index: &str| {
        Case::new(&format!(
            "
from numba import cuda
@cuda.jit('void(f4[:], f4[:], i8)')
def k(x, out, shift):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = x[{index}]
"
        ))
    };
    let selects = |case: &Case| case.count("dense", |_, inst| inst.op == Op::Prim(Prim::Select));
    let ahead = numba("i + shift");
    assert_eq!((ahead.checks("dense"), selects(&ahead)), (0, 0));
    assert_eq!(ahead.run(2, 64, "[103] [100] 3"), "merged");
    assert_eq!(ahead.run(2, 64, "[102] [100] 3"), "general faults");
    assert_eq!(ahead.run(2, 64, "[100] [100] -1"), "general");

    let behind = numba("i - shift");
    assert_eq!((behind.checks("dense"), selects(&behind)), (0, 1));
    assert_eq!(behind.run(2, 64, "[100] [100] 100"), "merged");
    assert_eq!(behind.run(2, 64, "[100] [100] 101"), "general faults");
    assert_eq!(behind.run(2, 64, "[100] [100] -1"), "general faults");
}

#[test]
fn one_operation_on_widened_singles_stays_single() {
    let doubles = |value: &str| {
        let case = Case::new(&format!("@kernel\ndef k(x: f32[:]):\n    i = grid(1)\n    x[i] = {value}\n"));
        case.run(1, 64, "[64]");
        case.count("general", |func, inst| inst.results.iter().any(|&result| func.ty(result) == Type::F64))
    };
    assert_eq!(doubles("f32(f64(x[i]) / 3) if f64(x[i]) > 2.5 else 0"), 0);
    assert_eq!(doubles("f64(x[i]) * 0.1"), 2);
}

#[test]
fn a_check_that_a_flag_turns_off_refuses_no_launch() {
    let case = Case::new(
        "
@kernel
def k(bias: f32[:], out: f32[:], with_bias: int):
    i = grid(1)
    if i < out.size and with_bias != 0:
        out[i] += bias[i]
",
    );
    assert_eq!(case.run(2, 64, "[0] [100] 0"), "merged");
    assert_eq!(case.run(2, 64, "[0] [100] 1"), "general faults");
}

#[test]
fn a_check_under_a_limit_from_memory_stays_on_the_device() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], length: i32[:], out: f32[:]):
    i = grid(1)
    if i < length[0] - 1:
        out[i] = x[i + 1]
",
    );
    assert_eq!(case.run(1, 8, "[8] [1] [8]"), "merged");
}

#[test]
fn a_check_under_a_remainder_stays_on_the_device() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:]):
    i = grid(1)
    if i % 2 == 0:
        x[i] += x[i + 1]
",
    );
    assert!(case.checks("dense") > 0);
    assert_eq!(case.run(2, 32, "[64]"), "merged");
    assert_eq!(case.run(2, 32, "[63]"), "merged faults");
}

#[test]
fn an_index_from_memory_is_checked_in_every_variant() {
    let case = Case::new(
        "
@kernel
def k(table: f32[:], index: i32[:], out: f32[:]):
    i = grid(1)
    if i < out.size:
        out[i] = table[index[i]]
",
    );
    assert_eq!(case.checks("dense"), 1);
    assert_eq!(case.run(2, 64, "[8] [100] [100]"), "merged");
    assert_eq!(case.run(2, 64, "[7] [100] [100]"), "merged faults");
    assert_eq!(case.run(2, 64, "[7] [100]+ [100]"), "dense faults");
}

#[test]
fn bounds_from_memory_choose_between_two_loops() {
    let case = Case::new(
        "
@kernel
def k(ends: i32[:], x: f32[:], out: f32[:]):
    i = grid(1)
    if i < out.size:
        total = 0.0
        for j in range(ends[i], 5 * ends[i + 1]):
            total += x[j]
        out[i] = total
",
    );
    assert_eq!(case.checks("dense"), 1);
    assert!(case.count("dense", |_, inst| matches!(inst.op, Op::For(_))) > 1);
    assert_eq!(case.run(2, 32, "[61] [35] [60]"), "dense");
    assert_eq!(case.run(2, 32, "[61] [34] [60]"), "dense faults");
}

#[test]
fn flat_indices_and_clamps_are_proved() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], out: f32[:, :], rows: int, cols: int):
    i = grid(1)
    if i < rows * cols:
        r, c = i // cols, i % cols
        out[r, c] = x[max(r - 1, 0) * cols + min(c + 1, cols - 1)]
",
    );
    assert_eq!(case.checks("dense"), 0);
    assert_ne!(case.run(2, 64, "[91] [7,13] 7 13"), "general");
    assert_eq!(case.run(2, 64, "[91] [7,12] 7 13"), "general faults");
    assert_eq!(case.run(2, 64, "[91] [7,13] 7 0"), "general");
}

#[test]
fn an_assertion_on_arguments_moves_to_the_launcher() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], n: i32):
    assert n * n < 1000
    x[grid(1)] = n
",
    );
    assert_eq!(case.checks("dense"), 0);
    assert_eq!(case.run(1, 32, "[32] 31"), "merged");
    assert_eq!(case.run(1, 32, "[32] 32"), "general faults");
    assert_eq!(case.run(1, 32, "[32] 65536"), "merged");
}

#[test]
fn a_ragged_last_block_keeps_the_fast_entry() {
    let case = Case::new(
        "
@kernel
def k(x: f32[:], out: f32[:], firsts: f32[:]):
    i = grid(1)
    if i < x.size:
        out[i] = x[i]
        if threadIdx.x == 0:
            firsts[blockIdx.x] = x[i]
",
    );
    assert_eq!(case.checks("dense"), 0);
    assert_ne!(case.run(3, 32, "[70] [70] [3]"), "general");
}
