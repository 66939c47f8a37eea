//! Each mapping of the automatic scheduler, at sizes that select it and leave remainders.

use kcc::{Compiler, Options, Target};

use crate::{Data, build, device, optimised, plain, run};

/// The kernel's schedule must hold each of the `signs`, but for those that start with `!`.
/// Each launch gives the shapes of its arrays.
pub fn check(parameters: &str, body: &str, signs: &[&str], launches: &[&[&[usize]]]) {
    let source = format!("@loops\ndef nest({parameters}):{body}\n");
    let options = Options { explain: true, ..Options::default() };
    let target = "sm_90".parse::<Target>().unwrap();
    let compiled = Compiler::from_text("nest.k", &source, target, &options).compile_all().unwrap();
    let schedule = &compiled.schedules()[0].1;
    let holds =
        |sign: &&str| sign.strip_prefix('!').map_or(schedule.contains(sign), |not| !schedule.contains(not));
    assert!(signs.iter().all(holds), "{signs:?} in\n{schedule}");
    assert!(compiled.warnings().diagnostics.is_empty(), "{}", compiled.warnings());

    let (oracle, program) = (plain(&source), build(&source, &device(), &optimised()).unwrap());
    let mut rng = fastrand::Rng::with_seed(1);
    for shapes in launches {
        let arrays: Vec<Data> = shapes.iter().map(|shape| Data::random(&mut rng, shape, 0..9)).collect();
        assert!(run(&program, &[], &arrays).unwrap() == run(&oracle, &[], &arrays).unwrap(), "at {shapes:?}");
    }
}

#[test]
fn transpose() {
    let body = "
    for i in range(m):
        for j in range(n):
            out[j, i] = a[i, j] + 1";
    check("a: i64[m, n], out: i64[n, m]", body, &["a_tile"], &[&[&[70, 45], &[45, 70]], &[&[0, 3], &[3, 0]]]);
}

#[test]
fn passes_over_a_row() {
    let body = "
    for r in range(m):
        peak = max(x[r, c] for c in range(n))
        total = sum(x[r, c] - peak for c in range(n))
        for c in range(n):
            out[r, c] = x[r, c] * total";
    let shapes = [[3, 5], [35, 77], [9, 300], [3, 513], [3, 1536], [2, 4500], [1, 16400]];
    let launches = shapes.each_ref().map(|shape| [&shape[..]; 2]);
    check(
        "x: i64[m, n], out: i64[m, n]",
        body,
        &["across_threads", "x_row"],
        &launches.each_ref().map(|each| &each[..]),
    );
}

#[test]
fn few_long_rows_and_columns() {
    let rows = "
    for r in range(m):
        out[r] = sum(x[r, c] for c in range(n))";
    check("x: i64[m, n], out: i64[m]", rows, &["block.y"], &[&[&[2, 20000], &[2]], &[&[9, 40], &[9]]]);
    let columns = "
    for r in range(m):
        for c in range(n):
            out[c] += x[r, c]";
    check("x: i64[m, n], out: i64[n]", columns, &["atomic_add"], &[&[&[1100, 3], &[3]], &[&[9, 40], &[40]]]);
}

#[test]
fn sparse_rows() {
    let body = "
    for r in range(n):
        out[r] = sum(x[j] for j in range(ends[r], 3 * ends[r + 1]))";
    let launches = [30, 600, 5000].map(|entries| [vec![41], vec![entries], vec![40]]);
    let launches = launches.each_ref().map(|each| each.each_ref().map(Vec::as_slice));
    let parameters = "ends: i64[n + 1], x: i64[:], out: i64[n]";
    check(parameters, body, &["across_threads"], &launches.each_ref().map(|each| &each[..]));
    let gather = "
    for r in range(n):
        for j in range(ends[r] - 1, 20 * ends[r + 1]):
            entry = x[max(j, 0)] + x[j + 1]
            out[r] = max(out[r], entry * x[x[j + 1]])
        out[r] += sum(x[j] * x[x[j]] + j for j in range(ends[r], 20 * ends[r + 1]))";
    check(parameters, gather, &["for lane in"], &[&launches[1], &launches[2]]);
}

#[test]
fn a_sparse_row_that_leaves_its_array_is_a_fault() {
    let source = "
@loops
def nest(ends: i64[:], at: i64[:], x: i64[:], out: i64[:]):
    for r in range(len(ends) - len(out)):
        out[r] = sum(x[at[j]] for j in range(ends[r], ends[r + 1]))
";
    let program = build(source, &device(), &optimised()).unwrap();
    let launch = |ends: [i64; 2], at: [i64; 3]| {
        let data = |values: &[i64]| Data { shape: vec![values.len()], values: values.into() };
        run(&program, &[], &[data(&ends), data(&at), data(&[5, 7]), data(&[0])]).map(|arrays| arrays[3][0])
    };
    // What is outside the row is not looked at.
    assert_eq!(launch([0, 2], [0, 1, 9]).unwrap(), 12);
    assert_eq!(launch([9, 9], [9, 9, 9]).unwrap(), 0);
    for (ends, index) in [([0, 3], "index 9"), ([3, 4], "index 3"), ([-1, 1], "index -1")] {
        let fault = launch(ends, [0, 1, 9]).unwrap_err().to_string();
        assert!(fault.contains(index), "{fault}");
    }
}

#[test]
fn histogram() {
    let body = "
    for i in range(n):
        bins[x[i]] += 1";
    check("x: i64[n], bins: i64[9]", body, &["bins_block"], &[&[&[(1 << 21) + 5], &[9]], &[&[100], &[9]]]);
}

#[test]
fn running_sum() {
    let body = "
    total = 5
    for i in range(n):
        total += x[i]
        out[i] = total
    last[0] = total";
    let launches: [&[&[usize]]; 2] = [&[&[0], &[0], &[1]], &[&[150_001], &[150_001], &[1]]];
    check("x: i64[n], out: i64[n], last: i64[1]", body, &["earlier_threads"], &launches);
}

#[test]
fn running_totals_of_every_width() {
    let updates = [
        ("u8(1)", "total = u8(total + u8(x[i]))"),
        ("i32(-7)", "total ^= i32(x[i] * i)"),
        ("f32(2)", "total += f32(x[i])"),
        ("f64(0)", "total = max(total, f64(x[i] + i // 999))"),
        ("1 << 40", "total -= x[i] << 33"),
        ("False", "total |= x[i] + i > 9000"),
    ];
    for (start, update) in updates {
        let body = format!(
            "
    total = {start}
    for i in range(3, n):
        out[i] = i64(total)
        {update}
    out[0] = i64(total)"
        );
        check(
            "x: i64[n], out: i64[n]",
            &body,
            &["earlier_threads"],
            &[&[&[2], &[2]], &[&[17_000], &[17_000]]],
        );
    }
}

#[test]
fn running_sums_along_rows() {
    let variable = "
    for r in range(m):
        total = r
        for c in range(n):
            total += x[r, c]
            out[r, c] = total
        out[r, 0] -= total";
    let recurrence = "
    for r in range(m):
        out[r, 0] = x[r, 0]
        for c in range(1, n - r):
            out[r, c] = out[r, c - 1] + x[r, c]";
    for body in [variable, recurrence] {
        let launches: [&[&[usize]]; 3] =
            [&[&[3, 2], &[3, 2]], &[&[11, 70], &[11, 70]], &[&[2, 1500], &[2, 1500]]];
        check("x: i64[m, n], out: i64[m, n]", body, &["earlier_threads"], &launches);
    }
}

#[test]
fn contractions() {
    let product = "
    for e in range(batch):
        for i in range(m):
            for j in range(n):
                c[e, i, j] = 3 + sum(a[e, p, i] * b[j, p] for p in range(k))";
    let parameters = "a: i64[batch, k, m], b: i64[n, k], c: i64[batch, m, n]";
    check(
        parameters,
        product,
        &["slab"],
        &[&[&[2, 35, 70], &[19, 35], &[2, 70, 19]], &[&[1, 0, 3], &[2, 0], &[1, 3, 2]]],
    );
    let shortest = "
    for i in range(m):
        for p in range(k):
            for j in range(n):
                c[i, j] = min(c[i, j], a[i, p] + b[p, j] + 1)";
    check(
        "a: i64[m, k], b: i64[k, n], c: i64[m, n]",
        shortest,
        &["slab"],
        &[&[&[5, 21], &[21, 66], &[5, 66]]],
    );
}

#[test]
fn producer_is_fused_into_its_consumer() {
    let body = "
    squares = empty(i64, n)
    for i in range(n):
        squares[i] = x[i] * x[i]
    for i in range(n):
        out[i] = squares[i] + 1";
    check("x: i64[n], out: i64[n]", body, &["!squares"], &[&[&[300], &[300]]]);
}

#[test]
fn running_sum_through_its_output() {
    let body = "
    for i in range(1, n):
        out[i] = out[i - 1] + x[i]
    for i in range(1, n):
        x[i] += x[i - 1]";
    check(
        "x: i64[n], out: i64[n]",
        body,
        &["earlier_threads"],
        &[&[&[0], &[0]], &[&[1], &[1]], &[&[2500], &[2500]]],
    );
}

#[test]
fn searches() {
    let body = "
    out[0] = any(x[i, j] > 7 for i in range(m) for j in range(n))
    out[1] = all(x[i, 0] > 0 for i in range(m) if n > 0)
    out[2] = all(x[i, j] < 9 for i in range(m) for j in range(n))";
    check(
        "x: i64[m, n], out: i64[3]",
        body,
        &["across_threads"],
        &[&[&[0, 0], &[3]], &[&[1, 2], &[3]], &[&[40, 9], &[3]]],
    );
}

#[test]
fn swapped_and_rotated_arrays() {
    for turn in ["a, b = b, a", "a, b, c = b, c, a"] {
        let body = format!(
            "
    a, b, c = u, v, zeros(i64, n)
    for t in range(steps):
        for i in range(1, n - 1):
            b[i] = a[i - 1] - a[i + 1] + c[i]
        {turn}
    for i in range(n):
        out[i] = a[i]"
        );
        for steps in 0..4 {
            check(
                "clock: i64[steps], u: i64[n], v: i64[n], out: i64[n]",
                &body,
                &["block.x"],
                &[&[&[steps], &[9], &[9], &[9]]],
            );
        }
    }
}

#[test]
fn stencils_are_tiled_across_time() {
    let parameters = "clock: i64[steps], weight: i64[m, n], u: i64[m, n], v: i64[m, n]";
    let swapped = "
    a, b = u, v
    for t in range(steps):
        for r in range(1, m - 1):
            for c in range(1, n - 1):
                b[r, c] = a[r - 1, c] - a[r + 1, c + 1] + weight[r, c] * a[r, c - 1] + r
        a, b = b, a";
    let in_turn = "
    for t in range(1, steps):
        for r in range(m):
            for c in range(n):
                if 1 < r < m - 1 and c > 0:
                    v[r, c] = u[r - 2, c] + u[r + 1, c - 1]
                else:
                    v[r, c] = u[r, c]
        for r in range(2, m):
            for c in range(n - 1):
                u[r, c] = v[r, c] ^ v[r - 1, c + 1]";
    let (large, small) = (&[45, 70][..], &[3, 2][..]);
    let launches: [&[&[usize]]; 3] =
        [&[&[15], large, large, large], &[&[28], large, large, large], &[&[30], small, small, small]];
    for body in [swapped, in_turn] {
        check(parameters, body, &["for round in"], &launches);
    }
}

#[test]
fn a_row_between_passes_stays_in_registers() {
    let body = "
    for r in range(m):
        row = empty(i64, n)
        for c in range(n):
            row[c] = x[r, c] + 1
        total = sum(row[c] for c in range(n))
        for c in range(n):
            row[c] *= x[r, c]
            x[r, c] = row[c] - total";
    check("x: i64[m, n]", body, &["row_row = empty([8])  # private"], &[&[&[11, 77]], &[&[2, 1000]]]);
}

#[test]
fn lean_sparse_rows_ask_for_every_thread_that_the_chip_has() {
    for (ty, target, blocks) in [("f32", "sm_90", Some(8)), ("f32", "sm_86", Some(6)), ("f64", "sm_90", None)]
    {
        let source = format!(
            "@loops
def nest(ends: i32[n + 1], at: i32[:], a: {ty}[:], x: {ty}[:], out: {ty}[n]):
    for r in range(n):
        out[r] = sum(a[j] * x[at[j]] for j in range(ends[r], ends[r + 1]))"
        );
        let mut compiler =
            Compiler::from_text("nest.k", &source, target.parse().unwrap(), &Options::default());
        assert_eq!(compiler.compile_all().unwrap().module().functions[0].bounds().min_blocks, blocks);
    }
}
