//! Sends an atomic whose index check fails to its array's first element, in place of skipping it.
//!
//! `ptxas` branches round a guarded atomic and moves the load of its operand in there, behind the load of its
//! index. Where guards are branches, loads are sent there too. After a fault the outputs are unspecified, so any
//! element will do.
//! Preserves: every fault's report, and all results of a launch that has none.

use itertools::Itertools;
use kcc_ir::{Expr, Function, HostOp, Inst, InstData, Op, Rewrite, Rewriter, Value};
use rustc_hash::FxHashMap;

use crate::contract::Contract;
use crate::dense::{self, Array};
use crate::flow::{self, Root};

/// `None` if there is no such access.
pub fn run(func: &Function, contract: &mut Contract, loads_too: bool) -> Option<Function> {
    let arrays = dense::arrays(func).collect_vec();
    let found = |inst| Some((inst, target(func, &func[inst], &arrays, loads_too)?));
    let targets = func.walk(func.body).filter_map(found).collect_vec();
    // Another thread may be waiting on the first element.
    if targets.is_empty() || flow::contains(func, func.body, |inst| inst.op == Op::Loop) {
        return None;
    }
    for extent in targets.iter().flat_map(|(_, array)| array.extents()) {
        contract.require(Expr::Const(1).op(HostOp::Le, Expr::Slot(extent as u32)));
    }
    let slots = targets.iter().map(|(inst, array)| (*inst, array.data)).collect();
    let mut pass = Redirect { r: Rewriter::new(func), slots, loads_too };
    pass.body();
    Some(pass.r.b.func)
}

/// The array of an access that only index checks guard.
fn target<'a>(func: &Function, inst: &InstData, arrays: &'a [Array], loads_too: bool) -> Option<&'a Array> {
    let value = match (&inst.op, &inst.results[..]) {
        (Op::Atomic(..), _) if inst.op.effect() == kcc_ir::Effect::Write => *inst.args.last()?,
        (Op::Load(_), &[value]) if loads_too => value,
        _ => return None,
    };
    let is_checks = |guard: Value| {
        let outer = |&guard: &Value| {
            func.producer(guard).filter(|it| matches!(it.op, Op::Bounds(_))).map(|it| it.args[0])
        };
        func.as_const(guard).is_none()
            && std::iter::successors(Some(guard), outer).any(|it| func.as_int(it) == Some(1))
    };
    let Root::Slot(slot) = flow::root(func, *inst.args.get(1).filter(|_| is_checks(inst.args[0]))?)? else {
        return None;
    };
    let size = func.ty(value).size();
    arrays.iter().find(|array| array.data == slot && array.element_align >= size)
}

struct Redirect<'a> {
    r: Rewriter<'a>,
    /// For each access to redirect, the slot of its array's address.
    slots: FxHashMap<Inst, usize>,
    loads_too: bool,
}

impl<'a> Rewrite<'a> for Redirect<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let (old, r) = (self.r.old, &mut self.r);
        let data = &old[inst];
        let Some(&slot) = self.slots.get(&inst) else { return self.copy(inst) };
        let (mut args, first) = (r.get_all(&data.args), r.get(old.params()[slot]));
        // Choosing an index takes half the instructions of choosing a pointer.
        args[1] = match r.b.func.producer(args[1]).map(|it| (it.op.clone(), it.args.clone())) {
            Some((Op::Element { unit, offset: 0 }, terms))
                if self.loads_too && terms.len() == 3 && terms[0] == first =>
            {
                let zero = r.b.zero(r.b.ty(terms[1]));
                let index = r.b.select(args[0], terms[1], zero);
                r.b.element(first, &[(index, terms[2])], unit, 0)
            }
            _ => r.b.select(args[0], args[1], first),
        };
        args[0] = r.b.bool(true);
        let results = r.b.emit(data.op.clone(), &args, &r.types(&data.results));
        r.bind_all(&data.results, &results);
    }
}
