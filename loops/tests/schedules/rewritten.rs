//! Other natural ways to write a computation get the mapping that the usual one does.

use crate::patterns::check;

const MATRICES: &str = "x: i64[m, n], out: i64[m, n]";
const ROWS: [&[&[usize]]; 4] =
    [&[&[3, 1], &[3, 1]], &[&[9, 70], &[9, 70]], &[&[3, 300], &[3, 300]], &[&[2, 1100], &[2, 1100]]];

#[test]
fn an_output_as_scratch_and_a_pass_that_starts_late() {
    let body = "
    for r in range(m):
        peak = x[r, 0]
        for c in range(1, n - 1):
            peak += x[r, c]
        total = 0
        for c in range(n):
            out[r, c] = x[r, c] - peak
            total += out[r, c]
        for c in range(n):
            out[r, c] *= total";
    check(MATRICES, body, &["x_row", "out_row"], &ROWS);
}

#[test]
fn an_output_that_is_read_elsewhere_stays_in_memory() {
    let body = "
    for r in range(m):
        for c in range(n):
            out[r, c] = x[r, c] + 1
        total = sum(out[r, c] * out[r, n - 1 - c] for c in range(n))
        for c in range(n):
            out[r, c] += total * x[r, c]";
    check(MATRICES, body, &["x_row"], &ROWS);
}

#[test]
fn a_nest_for_each_step() {
    let body = "
    sums, squares = zeros(i64, m), zeros(i64, m)
    for r in range(m):
        for c in range(n):
            sums[r] += x[r, c]
    for r in range(m):
        for c in range(n):
            squares[r] += (x[r, c] - sums[r]) ** 2
    for r in range(m):
        for c in range(n):
            out[r, c] = x[r, c] * sums[r] + squares[r]";
    check(MATRICES, body, &["x_row", "!global"], &ROWS);
}

#[test]
fn a_copy_and_then_the_interior() {
    let body = "
    out[:, :] = x
    for r in range(1, m - 1):
        for c in range(2, n):
            out[r, c] = x[r - 1, c] + x[r + 1, c - 2]";
    check(MATRICES, body, &["!!= 1", "!r_outer", "else:"], &ROWS[..3]);
}

#[test]
fn a_recurrence_that_tests_for_its_start() {
    let choice = "
    for i in range(n):
        out[i] = x[i] if i == 0 else out[i - 1] + x[i]";
    let branch = "
    for i in range(n):
        if i > 0:
            out[i] = max(out[i - 1], x[i] * i)
        else:
            out[i] = 40";
    for body in [choice, branch] {
        let launches: [&[&[usize]]; 3] = [&[&[0], &[0]], &[&[1], &[1]], &[&[4100], &[4100]]];
        check("x: i64[n], out: i64[n]", body, &["earlier_threads"], &launches);
    }
}

#[test]
fn a_temporary_between_a_product_and_its_epilogue() {
    let body = "
    for i in range(m):
        for j in range(n):
            cell = empty(i64, 1)
            cell[0] = sum(a[i, p] * b[p, j] for p in range(k))
            c[i, j] = 2 * cell[0]";
    check("a: i64[m, k], b: i64[k, n], c: i64[m, n]", body, &["slab"], &[&[&[5, 21], &[21, 66], &[5, 66]]]);
}

#[test]
fn a_product_that_sweeps_along_rows() {
    let body = "
    for i in range(m):
        row = zeros(i64, n)
        for p in range(k):
            scale = a[i, p]
            for j in range(n):
                row[j] += scale * b[p, j]
        for j in range(n):
            c[i, j] = row[j] + 1";
    check("a: i64[m, k], b: i64[k, n], c: i64[m, n]", body, &["slab"], &[&[&[5, 21], &[21, 66], &[5, 66]]]);
}

#[test]
fn passes_with_their_loops_swapped() {
    let body = "
    sums = zeros(i64, m)
    for c in range(n):
        for r in range(m):
            sums[r] += x[r, c]
    for c in range(n):
        for r in range(m):
            out[r, c] = x[r, c] - sums[r]";
    check(MATRICES, body, &["x_row", "!global"], &ROWS);
}

#[test]
fn a_sparse_row_as_a_slice_or_a_length() {
    for sum in ["sum(x[v] for v in x[a:b])", "sum(x[x[a + j]] for j in range(b - a))"] {
        let body = format!(
            "
    for r in range(n):
        a, b = ends[r], 9 * ends[r + 1]
        out[r] = {sum}"
        );
        check("ends: i64[n + 1], x: i64[:], out: i64[n]", &body, &["for lane in"], &[&[&[41], &[90], &[40]]]);
    }
}

#[test]
fn extremes_by_comparison() {
    let body = "
    most, least = -5, 99999
    for i in range(n):
        v = x[i] * i - i
        if v > most:
            most = v
        least = least if least <= v else v
    out[0], out[1] = most, least";
    check("x: i64[n], out: i64[2]", body, &["across_threads"], &[&[&[0], &[2]], &[&[9000], &[2]]]);
}

#[test]
fn float_extremes_by_comparison_keep_nan_and_the_sign_of_zero() {
    let body = "
    for r in range(m):
        peak, low = -inf, 9.0
        for c in range(n):
            v = f32(x[r, c] - 8 + r % 2) * (1 - 2 * (x[r, c] // 8) * (c % 2)) * (1 if x[r, c] != 1 else nan)
            if v > peak:
                peak = v
        for c in range(n):
            v = f32(x[r, c] + r % 2) * (1 - 2 * i64(x[r, c] == 0) * (c % 2)) * (1 if x[r, c] != 1 else nan)
            low = v if v <= low else low
        for c in range(n):
            out[r, c] = x[r, c] + bitcast(i32, f32(peak)) + 3 * i64(bitcast(i32, f32(low)))";
    check(MATRICES, body, &["across_threads(max", "across_threads(min"], &ROWS);
}

#[test]
fn a_while_loop_that_counts() {
    let sparse = "
    for r in range(n):
        j, end, total = i32(ends[r]), i32(9 * ends[r + 1]), 0
        while j < end:
            total += x[j] * x[x[j]]
            j += 1
            total += j
        out[r] = total * 100 + j";
    check("ends: i64[n + 1], x: i64[:], out: i64[n]", sparse, &["for lane in"], &[&[&[41], &[90], &[40]]]);
    let map = "
    i = 2
    while i < n:
        out[i] = x[i] + i
        i += 1
    out[0] = i";
    check("x: i64[n], out: i64[n]", map, &["block.x"], &[&[&[1], &[1]], &[&[300], &[300]]]);
}
