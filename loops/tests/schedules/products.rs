//! Contractions and all-pairs sums: each tile, whole and in pieces.

use kcc::Options;
use kcc::driver::Shape;

use crate::patterns::check;
use crate::{Data, build, device, optimised, run};

/// With arrays `a[m, k]`, `b[k, n]` and `c[m, n]` of each `[m, n, k]`.
fn check_product(body: &str, signs: &[&str], sizes: &[[usize; 3]]) {
    let shapes: Vec<_> = sizes.iter().map(|&[m, n, k]| [[m, k], [k, n], [m, n]]).collect();
    let launches: Vec<_> = shapes.iter().map(|each| each.each_ref().map(|shape| &shape[..])).collect();
    let launches: Vec<_> = launches.iter().map(|each| &each[..]).collect();
    check("a: i64[m, k], b: i64[k, n], c: i64[m, n]", body, signs, &launches);
}

#[test]
fn square_flat_and_tall_tiles() {
    let body = "
    for i in range(m):
        for j in range(n):
            c[i, j] = sum(a[i, p] * b[p, j] for p in range(k))";
    let sizes = [[64, 64, 32], [50, 61, 35], [20, 250, 33], [250, 20, 17], [3, 2, 0], [0, 9, 600]];
    check_product(body, &["slab"], &sizes);
}

#[test]
fn the_large_tile_on_dense_and_transposed_views() {
    let source = "
@loops
def nest(a: f32[m, k], b: f32[k, n], c: f32[m, n]):
    for i in range(m):
        for j in range(n):
            c[i, j] += sum(a[i, p] * b[p, j] for p in range(k))
";
    let options = Options { parameters: Some([("product_tile".into(), 1)].into()), ..optimised() };
    let (program, device) = build(source, &device(), &options).unwrap();
    let (first, second) = (|i, p| ((3 * i + p) % 7) as f32, |p, j| ((p + 5 * j) % 11) as f32);
    let run = |[m, n, k]: [usize; 3], turned: [bool; 2]| {
        let upload = |[rows, columns]: [usize; 2], is_turned, at: fn(usize, usize) -> f32| {
            let place = |e| if is_turned { (e % rows, e / rows) } else { (e / columns, e % columns) };
            let values: Vec<f32> = (0..rows * columns).map(place).map(|(i, j)| at(i, j)).collect();
            let buffer = device.upload(&values).unwrap();
            let view = buffer.reshape(&if is_turned { [columns, rows] } else { [rows, columns] }).unwrap();
            (buffer, if is_turned { view.transposed() } else { view })
        };
        let arrays = [
            upload([m, k], turned[0], first),
            upload([k, n], turned[1], second),
            upload([m, n], false, first),
        ];
        let args = arrays.each_ref().map(|(_, view)| view.arg());
        program.kernel("nest").unwrap().launch(&device.default_stream(), Shape::new(1, 1), &args).unwrap();
        device.synchronize().unwrap();
        let exact = |i, j| first(i, j) + (0..k).map(|p| first(i, p) * second(p, j)).sum::<f32>();
        let wanted: Vec<f32> = (0..m * n).map(|e| exact(e / n, e % n)).collect();
        assert!(arrays[2].0.to_vec().unwrap() == wanted, "{m} x {n} x {k}, {turned:?}");
    };
    run([130, 132, 36], [false, false]);
    for turned in [[false, false], [false, true], [true, false], [true, true]] {
        run([129, 131, 35], turned);
    }
}

#[test]
fn a_deep_product_is_cut_into_pieces() {
    let cleared = "
    for i in range(m):
        for j in range(n):
            c[i, j] = i
            for p in range(1, k):
                c[i, j] += (a[i, p] + 1) * b[p, j]
            c[i, j] *= 3";
    check_product(cleared, &["pieces"], &[[5, 7, 513], [3, 4, 1400], [5, 7, 1]]);
    let least = "
    for i in range(m):
        for j in range(n):
            scale = c[i, j] + 1
            c[i, j] = min(a[i, p] + b[p, j] - p * scale for p in range(k))";
    check_product(least, &["slab"], &[[5, 7, 777], [40, 7, 5]]);
}

#[test]
fn all_pairs() {
    let body = "
    for i in range(n):
        own, total, most = x[i, 0], 7, -1
        for j in range(2, m):
            gap = y[j] - own
            total += gap * x[i, 1]
            most = max(most, gap * j)
        out[i, 0], out[i, 1] = total, most";
    let launches: [&[&[usize]]; 4] = [
        &[&[530, 2], &[9], &[530, 2]],
        &[&[129, 2], &[555], &[129, 2]],
        &[&[129, 2], &[0], &[129, 2]],
        &[&[0, 2], &[600], &[0, 2]],
    ];
    check("x: i64[n, 2], y: i64[m], out: i64[n, 2]", body, &["pieces", "list = empty("], &launches);
}

#[test]
fn a_pairs_own_coordinates_stay_in_registers() {
    let body = "
    for i in range(n):
        out[i] = min(sum((x[i, e] - y[j, e]) ** 2 + e for e in range(1, d)) for j in range(k))";
    let sizes =
        [[600, 3, 4], [130, 5, 9], [128, 520, 2], [130, 3, 0], [130, 3, 10], [300, 2, 33], [9, 2, 34]];
    let shapes = sizes.map(|[n, k, d]| [vec![n, d], vec![k, d], vec![n]]);
    let launches = shapes.each_ref().map(|each| each.each_ref().map(Vec::as_slice));
    let parameters = "x: i64[n, d], y: i64[k, d], out: i64[n]";
    check(parameters, body, &["own = empty("], &launches.each_ref().map(|each| &each[..]));
}

#[test]
fn a_load_made_early_faults_only_where_the_source_would() {
    let source = "
@loops
def nest(x: i64[:, :], y: i64[:, :], out: i64[:]):
    for i in range(len(out)):
        for j in range(len(y)):
            out[i] += sum(x[i, e] * y[j, e] for e in range(y.shape[1]))
";
    let program = build(source, &device(), &optimised()).unwrap();
    let launch = |shapes: [&[usize]; 3]| {
        run(&program, &[], &shapes.map(|shape| Data::random(&mut fastrand::Rng::with_seed(1), shape, 1..2)))
    };
    assert_eq!(launch([&[130, 2], &[0, 3], &[130]]).unwrap()[2], [1; 130]);
    assert_eq!(launch([&[130, 2], &[4, 2], &[130]]).unwrap()[2], [9; 130]);
    assert!(launch([&[130, 2], &[4, 3], &[130]]).unwrap_err().to_string().contains("index 2"));
    assert!(launch([&[129, 2], &[4, 2], &[130]]).unwrap_err().to_string().contains("index 129"));
}

#[test]
fn pairs_with_choices_in_a_loop_of_the_hosts() {
    let body = "
    for t in range(len(clock)):
        for i in range(t, n):
            for j in range(t, n):
                pull = x[j] - x[i] if j != i else x[x[j] % n]
                out[i] += pull * x[(j + t) % n] % 5
        for i in range(n):
            x[i] = out[i] % 9";
    let launches: [&[&[usize]]; 2] = [&[&[2], &[140], &[140]], &[&[3], &[2], &[2]]];
    check("clock: i64[:], x: i64[n], out: i64[n]", body, &["list = empty("], &launches);
}

#[test]
fn a_product_whose_size_changes_on_the_host() {
    let body = "
    for t in range(0, m, 17):
        for i in range(t, m):
            for j in range(n):
                c[i, j] -= sum(a[i, p] * b[p, j] for p in range(t, k))
        for j in range(n):
            b[k - 1, j] = c[m - 1, n - 1 - j] % 9";
    check_product(body, &["slab", "!pieces"], &[[20, 5, 600], [20, 5, 3]]);
}
