//! Moves the constant part of each index into its address's offset, so that neighbouring accesses share one
//! pointer and can be told apart.
//!
//! Requires: what `narrow` ensures of 32-bit terms. A small constant then cannot make the rest wrap.
//! Preserves: every address.

use kcc_ir::{Function, Inst, InstData, Op, Prim, Rewrite, Rewriter, Type, Value, Values};

/// `SMALL` leaves room for this.
const LARGEST: u64 = 1 << 24;
const DEPTH: u32 = 6;

pub fn run(func: &Function) -> Function {
    let mut pass = Offsets { r: Rewriter::new(func) };
    pass.body();
    pass.r.b.func
}

struct Offsets<'a> {
    r: Rewriter<'a>,
}

impl Offsets<'_> {
    /// A new value and a constant whose sum, wrapped, is an old value.
    fn peel(&mut self, value: Value, depth: u32) -> (Value, i64) {
        let old = self.r.old;
        if let Some(constant) = old.as_int(value) {
            return (self.r.b.zero(old.ty(value)), constant as i64);
        }
        let peeled =
            old.producer(value).filter(|_| depth > 0).and_then(|inst| self.peel_result(inst, depth - 1));
        peeled.filter(|&(_, constant)| constant != 0).unwrap_or_else(|| (self.r.get(value), 0))
    }

    fn peel_result(&mut self, inst: &InstData, depth: u32) -> Option<(Value, i64)> {
        let (&Op::Prim(prim), &[a, b]) = (&inst.op, &inst.args[..]) else { return None };
        let factor = match (prim, self.r.old.as_int(b)) {
            (Prim::Add | Prim::Sub, _) => {
                let ((a, first), (b, second)) = (self.peel(a, depth), self.peel(b, depth));
                let constant =
                    if prim == Prim::Add { first.wrapping_add(second) } else { first.wrapping_sub(second) };
                return (constant != 0).then(|| (self.r.b.binary(prim, a, b), constant));
            }
            (Prim::Mul, Some(factor)) => factor as i64,
            (Prim::Shl, Some(count @ 0..31)) => 1 << count,
            _ => return None,
        };
        let ((rest, constant), b) = (self.peel(a, depth), self.r.get(b));
        (constant != 0).then(|| (self.r.b.binary(prim, rest, b), constant.wrapping_mul(factor)))
    }
}

impl<'a> Rewrite<'a> for Offsets<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.r.old;
        let Op::Element { unit, mut offset } = old[inst].op else { return self.copy(inst) };
        let mut args: Values = self.r.get_all(&old[inst].args[..1]);
        for term in old[inst].args[1..].chunks(2) {
            let mut index = self.r.get(term[0]);
            if let Some(stride) = old.as_int(term[1]) {
                let (rest, constant) = self.peel(term[0], DEPTH);
                let elements = constant.wrapping_mul(stride as i64);
                if elements.unsigned_abs() < LARGEST || old.ty(term[0]) == Type::I64 {
                    (index, offset) = (rest, offset.wrapping_add(elements.wrapping_mul(unit.into())));
                }
            }
            if self.r.b.func.as_int(index) != Some(0) {
                args.extend([index, self.r.get(term[1])]);
            }
        }
        let pointer = self.r.b.emit(Op::Element { unit, offset }, &args, &[old.ty(old[inst].results[0])]);
        self.r.bind_all(&old[inst].results, &pointer);
    }
}
