//! Sends an atomic whose index check fails to its array's first element, in place of skipping it.
//!
//! `ptxas` branches round a guarded atomic and moves the load of its operand in there, behind the load of its
//! index. After a fault the outputs are unspecified, so any element will do.

use kcc_ir::{Expr, Function, HostOp, Inst, InstData, Op, Rewrite, Rewriter, Value};

use crate::contract::Contract;
use crate::dense::{self, Array};
use crate::flow::{self, Root};

/// `None` if there is no such atomic.
pub fn run(func: &Function, contract: &mut Contract) -> Option<Function> {
    let arrays: Vec<Array> = func.walk(func.body).filter_map(|inst| target(func, &func[inst])).collect();
    for extent in arrays.first().map(|_| &arrays)?.iter().flat_map(Array::extents) {
        contract.require(Expr::Const(1).op(HostOp::Le, Expr::Slot(extent as u32)));
    }
    let mut pass = Redirect(Rewriter::new(func));
    pass.body();
    Some(pass.0.b.func)
}

/// The array of an atomic that only index checks guard, and that no other thread can be waiting on.
fn target(func: &Function, inst: &InstData) -> Option<Array> {
    let is_update = matches!(inst.op, Op::Atomic(..)) && inst.op.effect() == kcc_ir::Effect::Write;
    let is_checks = |guard: Value| {
        let outer = |&guard: &Value| {
            func.producer(guard).filter(|it| matches!(it.op, Op::Bounds(_))).map(|it| it.args[0])
        };
        func.as_const(guard).is_none()
            && std::iter::successors(Some(guard), outer).any(|it| func.as_int(it) == Some(1))
    };
    let polls = || flow::contains(func, func.body, |inst| inst.op == Op::Loop);
    let Root::Slot(slot) =
        flow::root(func, *inst.args.get(1).filter(|_| is_update && is_checks(inst.args[0]))?)?
    else {
        return None;
    };
    let size = func.ty(*inst.args.last()?).size();
    dense::arrays(func).find(|array| array.data == slot && array.element_align >= size && !polls())
}

struct Redirect<'a>(Rewriter<'a>);

impl<'a> Rewrite<'a> for Redirect<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.0
    }

    fn inst(&mut self, inst: Inst) {
        let (old, r) = (self.0.old, &mut self.0);
        let data = &old[inst];
        let Some(array) = target(old, data) else { return self.copy(inst) };
        let (mut args, first) = (r.get_all(&data.args), r.get(old.params()[array.data]));
        (args[0], args[1]) = (r.b.bool(true), r.b.select(args[0], args[1], first));
        let results = r.b.emit(data.op.clone(), &args, &r.types(&data.results));
        r.bind_all(&data.results, &results);
    }
}
