//! Products on the matrix units. The operands are small integers, so every sum is exact.

use half::f16;
use kcc::driver::Shape;
use kcc::{Compiler, Options, Target};

use crate::{build, device, optimised};

/// `a` and `b` have these shapes, and `body` works `c` out from them. It must agree with one thread that runs it.
fn check(body: &str, launches: &[[&[usize]; 3]]) {
    let [a, b, c] = launches[0].map(|shape| vec![":"; shape.len()].join(", "));
    let source = format!("@loops\ndef nest(a: f16[{a}], b: f16[{b}], c: f32[{c}]):{body}\n");
    for target in ["sm_80", "sm_90a"] {
        let options = Options { explain: true, ..Options::default() };
        let mut compiler =
            Compiler::from_text("nest.k", &source, target.parse::<Target>().unwrap(), &options);
        assert!(compiler.compile_all().unwrap().schedules()[0].1.contains("matrix units"), "{target}");
    }
    let cpu = kcc::driver::Device::open("cpu").unwrap();
    let oracle = build(
        &source.replace("@loops", "@kernel").replace("empty(f16, a.shape)", "local(f16, (64, 64))"),
        &cpu,
        &Options::default(),
    )
    .unwrap();
    let program = build(&source, &device(), &optimised()).unwrap();
    for shapes in launches {
        let [found, wanted] = [&program, &oracle].map(|(program, device)| {
            let mut rng = fastrand::Rng::with_seed(1);
            let [a, b] = [0, 1].map(|at| {
                let values = (0..shapes[at].iter().product()).map(|_| f16::from(rng.i8(-4..5)));
                device.upload(&values.collect::<Vec<_>>()).unwrap().reshape(shapes[at]).unwrap()
            });
            let c = device.zeros::<f32>(shapes[2]).unwrap();
            let kernel = program.kernel("nest").unwrap();
            kernel.launch(&device.default_stream(), Shape::new(1, 1), &[a.arg(), b.arg(), c.arg()]).unwrap();
            device.synchronize().unwrap();
            c.to_vec().unwrap()
        });
        assert!(found == wanted, "at {shapes:?}");
    }
}

#[test]
fn aligned_ragged_deep_and_tiny() {
    let body = "
    for i in range(len(c)):
        for j in range(c.shape[1]):
            c[i, j] += i + sum(a[i, p] * b[p, j] for p in range(len(b)))";
    let sizes = [[144, 72, 8], [33, 41, 67], [3, 8, 2100], [5, 7, 9], [40, 40, 0]];
    let shapes = sizes.map(|[m, n, k]| [[m, k], [k, n], [m, n]]);
    check(body, &shapes.each_ref().map(|each| each.each_ref().map(|shape| &shape[..])));
}

#[test]
fn transposed_reversed_and_offset() {
    let body = "
    for i in range(1, len(c)):
        for j in range(c.shape[1]):
            c[i, j] = sum(a[p, i] * b[j, len(a) - 1 - p] for p in range(2, len(a)))";
    check(body, &[[&[42, 40], &[24, 42], &[40, 24]]]);
}

#[test]
fn two_batch_axes_and_an_operand_that_they_share() {
    let body = "
    for s in range(len(c)):
        for t in range(c.shape[1]):
            for i in range(c.shape[2]):
                for j in range(c.shape[3]):
                    c[s, t, i, j] = sum(a[s, t, i, p] * b[p, j] for p in range(len(b)))";
    // In the second, the layers of `a` are not evenly spaced.
    let launches: [[&[usize]; 3]; 2] =
        [[&[2, 2, 16, 136], &[136, 16], &[2, 2, 16, 16]], [&[2, 3, 16, 136], &[136, 16], &[2, 2, 16, 16]]];
    check(body, &launches);
}

#[test]
fn operands_that_are_temporaries() {
    let body = "
    x = empty(f16, a.shape)
    for i in range(len(a)):
        for p in range(a.shape[1]):
            x[i, p] = a[len(a) - 1 - i, p] + a[0, p]
    for i in range(len(c)):
        for j in range(c.shape[1]):
            c[i, j] = sum(x[i, p] * b[p, j] for p in range(len(b)))";
    check(body, &[[&[40, 40], &[40, 24], &[40, 24]], [&[40, 37], &[37, 24], &[40, 24]]]);
}
