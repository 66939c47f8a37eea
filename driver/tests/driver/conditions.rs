//! The flattened form of a plan decides as its expressions do.

use fastrand::Rng;
use kcc_driver::{Device, Program, Shape};
use kcc_ir::{Expr, HostOp, Inputs, Message, Step};

use crate::KERNELS;

fn random(rng: &mut Rng, depth: u32) -> Expr {
    use HostOp::{Add, And, Eq, Le, Lt, Min, Mul, Ne, Or};
    if depth == 0 {
        return if rng.bool() {
            Expr::Grid(rng.u8(..3))
        } else {
            Expr::Const([i64::MIN, -1, 0, 1, 2, i64::MAX][rng.usize(..6)])
        };
    }
    let ops: &[HostOp] =
        if depth == 1 { &[Eq, Ne, Lt, Le, Le, Add, Mul] } else { &[And, And, Or, Or, Eq, Min] };
    let operand = |rng: &mut Rng| {
        let depth = depth.saturating_sub(if rng.u8(..8) == 0 { 2 } else { 1 });
        Box::new(random(rng, depth))
    };
    Expr::Binary(ops[rng.usize(..ops.len())], operand(rng), operand(rng))
}

#[test]
fn random_conditions_refuse_what_their_values_say() {
    let (device, mut rng) = (Device::open("cpu").unwrap(), Rng::with_seed(1));
    let mut manifest = Program::open(&device, KERNELS).unwrap().manifest().clone();
    manifest.kernels.retain(|kernel| kernel.name == "say");
    let require = |condition: &Expr, name: &str| Step::Require {
        condition: condition.clone(),
        message: Message::with_numbers(&format!("{name} {{}}")),
        values: vec![Expr::Grid(0).op(HostOp::Add, Expr::Grid(1))],
    };
    for _ in 0..3000 {
        let [a, b, c, d, e] = [3, 1, 2, 3, 4].map(|depth| random(&mut rng, depth));
        let (then, otherwise) = (vec![require(&c, "c")], vec![require(&d, "d")]);
        let steps = vec![Step::If { all: vec![a.clone(), b.clone()], then, otherwise }, require(&e, "e")];
        manifest.kernels[0].plan.steps = steps.clone();
        let kernel = Program::new(&device, manifest.clone()).unwrap().kernel("say").unwrap();
        for _ in 0..8 {
            let grid = [0; 3].map(|_| rng.i64(-1..3));
            let holds = |it: &Expr| {
                it.eval(&Inputs { slots: &[], grid, block: [1; 3], shared_bytes: 0, vars: &[] }) != 0
            };
            let first = if holds(&a) && holds(&b) { (&c, "c") } else { (&d, "d") };
            let failed = [first, (&e, "e")].into_iter().find(|(condition, _)| !holds(condition));
            let wanted = failed.map(|(_, name)| format!("cannot launch `say`: {name} {}", grid[0] + grid[1]));
            let got = kernel.launch(&device.default_stream(), Shape::new(grid, 1), &[1.into()]);
            assert_eq!(got.err().map(|error| error.to_string()), wanted, "{grid:?} in {steps:?}");
        }
    }
}
