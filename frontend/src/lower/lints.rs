//! Warnings about code that is legal but is rarely what was meant.

use super::Lower;
use super::frame::Dialect;
use super::value::Val;
use crate::Code;
use crate::syntax::ast::{BinaryOp, Expr, ExprKind, Function, StmtKind};
use kcc_ir::{Op, Prim, Span, Type, Value};
use rustc_hash::FxHashMap;

/// The values that come of a `u32` which a signed operand widened: where, and whether a multiply has followed.
pub(crate) type Widened = FxHashMap<Value, (Span, bool)>;

impl Lower {
    /// A weak float that was computed at run time is about to be narrowed to `f32`.
    pub fn note_hidden_f64(&mut self, value: Value) {
        let is_arithmetic =
            |op: &Op| matches!(op, Op::Prim(prim) if !matches!(prim, Prim::Select | Prim::Neg));
        if let Some(inst) = self.b.func.producer(value).filter(|inst| is_arithmetic(&inst.op)) {
            let mut warning =
                self.error(Code::HiddenF64, "this is computed in `f64`, and then narrowed to `f32`");
            warning.span = inst.span;
            let warning = warning
                .note("a float made only of integers and constants is an `f64`, which most GPUs run slowly");
            self.report(warning.help("convert the integer first, as in `1 / f32(n)`").warning());
        }
    }

    /// A part of a function's first variable has changed. In Python a method's caller would see that.
    pub fn note_change_of_self(&mut self, function: &Function) {
        let is_self = |expr: &Expr| expr.as_name().is_some_and(|name| &**name == "self");
        let returns_it = match function.body.last().map(|statement| &statement.kind) {
            Some(StmtKind::Return(Some(Expr { kind: ExprKind::Tuple(items), .. }))) => {
                items.iter().any(is_self)
            }
            Some(StmtKind::Return(Some(value))) => is_self(value),
            _ => false,
        };
        if function.parameters.first().is_some_and(|first| &*first.name.name == "self") && !returns_it {
            let warning =
                self.error(Code::LostChange, "`self` is a copy, so the caller does not see this change");
            self.report(warning.help("return `self`, and assign it: `p = p.method()`").warning());
        }
    }

    pub fn note_widening(&mut self, op: BinaryOp, a: &Val, b: &Val, result: &Val) {
        let (&Val::Scalar(result), Dialect::Kcc) = (result, self.env.dialect) else { return };
        let is_masked = op == BinaryOp::And && (self.is_constant(a) || self.is_constant(b));
        if self.b.ty(result) != Type::I64 || is_masked || op == BinaryOp::Mod || self.in_library() {
            return;
        }
        let is_u32 = |val: &Val| self.real_type(val) == Some(Type::U32) && !self.is_constant(val);
        let is_signed = |val: &Val| matches!(val, Val::Scalar(value) if self.b.ty(*value).is_signed());
        let known =
            |val: &Val| if let Val::Scalar(value) = val { self.widened.get(value).copied() } else { None };
        let fresh = (is_u32(a) && is_signed(b) || is_signed(a) && is_u32(b)).then_some((self.b.span, false));
        match (known(a).or(known(b)).or(fresh), op) {
            (Some((widened, true)), BinaryOp::Shr) if known(a).is_some() => {
                let warning = self.error(Code::WidenedU32, "this shifts in bits from above a `u32`'s 32");
                let warning = warning
                    .label(widened, "a signed operand made this an `i64`, so the multiply does not wrap");
                self.report(warning.help("convert the signed operand with `u32(...)`").warning());
            }
            (Some((widened, multiplied)), _) => {
                self.widened.insert(result, (widened, multiplied || op == BinaryOp::Mul));
            }
            _ => {}
        }
    }
}
