//! Miscompiles made on purpose, which the generated kernels must expose.

use kcc::ir::{Barrier, InstData, Module, Op, Prim, Scope};
use libtest_mimic::Trial;

use super::compare::Subject;
use super::generate::generate;
use crate::devices::cpu;
use crate::ensure;

fn each_instruction(module: &mut Module, change: impl Fn(&mut InstData)) {
    module.functions.iter_mut().flat_map(|function| function.insts.values_mut()).for_each(change);
}

fn replace(module: &mut Module, right: Op, wrong: Op) {
    each_instruction(module, |inst| {
        if inst.op == right {
            inst.op = wrong.clone();
        }
    });
}

fn drop_index_checks(module: &mut Module) {
    each_instruction(module, |inst| {
        if let Op::Bounds(_) = inst.op {
            (inst.op, inst.args) = (Op::Prim(Prim::And), [inst.args[0]; 2].into_iter().collect());
        }
    });
}

pub fn trials() -> Vec<Trial> {
    type Miscompile = fn(&mut Module);
    let planted: [(&str, Miscompile); 4] = [
        ("comparison_off_by_one", |module| replace(module, Op::Prim(Prim::Le), Op::Prim(Prim::Lt))),
        ("fmin_that_keeps_nan", |module| replace(module, Op::Prim(Prim::FMin), Op::Prim(Prim::Min))),
        ("dropped_barrier", |module| replace(module, Op::Barrier(Barrier::Plain), Op::Fence(Scope::Block))),
        ("dropped_index_check", drop_index_checks),
    ];
    let trial = |(name, tamper)| {
        Trial::test(format!("planted::{name}"), move || {
            let device = cpu(32);
            let passes = |seed, tamper| Subject { device: &device, tamper }.compare(&generate(seed)).is_ok();
            ensure!(
                (0..2000).any(|seed| !passes(seed, Some(tamper)) && passes(seed, None)),
                "nothing noticed it"
            );
            Ok(())
        })
    };
    planted.map(trial).into()
}
