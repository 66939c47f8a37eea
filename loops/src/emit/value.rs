//! Expressions, loads and stores.

use kcc_ir::{Access, Op, Position, Prim, Terminator, Value};
use rustc_hash::FxHashSet;

use super::launch::{Cell, Emitter};
use crate::tree::{Expr, Kind, Mode};

/// Where a place is.
enum Target {
    /// `None` is out of range, so its guard is false.
    Cell(Option<Cell>),
    Memory(Value, Access),
}

/// The nodes that evaluating an expression is sure to evaluate, each after those under it.
fn surely<'a>(expr: &'a Expr, seen: &mut FxHashSet<&'a Expr>, found: &mut Vec<&'a Expr>) {
    if seen.insert(expr) {
        let sure = if expr.kind == Kind::Choose { &expr.args[..1] } else { &expr.args[..] };
        sure.iter().for_each(|arg| surely(arg, seen, found));
        found.push(expr);
    }
}

impl Emitter<'_> {
    /// An expression's value at this point.
    pub fn evaluate(&mut self, expr: &Expr) -> Value {
        self.known.clear();
        self.value(expr)
    }

    /// As [`Emitter::evaluate`], where nothing has been stored and no region entered since that was called.
    pub fn value(&mut self, expr: &Expr) -> Value {
        if let Some(&known) = self.known.get(expr) {
            return known;
        }
        let value = self.compute(expr);
        self.known.insert(expr.clone(), value);
        value
    }

    pub fn values(&mut self, exprs: &[Expr]) -> Vec<Value> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    fn compute(&mut self, expr: &Expr) -> Value {
        match &expr.kind {
            Kind::Const(bits) => self.b.constant(kcc_ir::Const { ty: expr.ty, bits: *bits }),
            Kind::Slot { index, .. } => match self.b.func.params()[*index as usize] {
                // The host knows an array's address as an integer.
                data if self.b.ty(data) != expr.ty => {
                    let address = self.b.emit(Op::Bitcast, &[data], &[kcc_ir::Type::U64])[0];
                    self.b.cast(address, expr.ty)
                }
                value => value,
            },
            Kind::Var(var) => self.var(*var),
            Kind::Thread(axis, _) => self.b.position(Position::ThreadIdx, *axis),
            Kind::Sum { factors, constant } => self.sum(factors, &expr.args, *constant),
            Kind::Op(op) => {
                let args = self.values(&expr.args);
                self.b.emit(op.clone(), &args, &[expr.ty])[0]
            }
            Kind::Choose => self.choose(&expr.args[0], [&expr.args[1], &expr.args[2]]),
            Kind::Checked => {
                self.value(&expr.args[0]);
                self.b.bool(true)
            }
            Kind::Fits => self.value(&expr.args[0].lt(&expr.args[1])),
            Kind::Element { .. } | Kind::Raw { .. } => self.load(expr),
            Kind::Base(array) => self.base(*array),
            Kind::Call { .. } | Kind::Stride(..) => unreachable!("mapping has replaced it"),
        }
    }

    /// The constants are added last, where they can become part of an address.
    fn sum(&mut self, factors: &[i64], atoms: &[Expr], mut constant: i64) -> Value {
        let mut total = self.b.i64(0);
        for (&factor, atom) in factors.iter().zip(atoms) {
            let atom = self.value(atom);
            if let Some(number) = self.b.func.as_int(atom) {
                constant = constant.wrapping_add(factor.wrapping_mul(number as i64));
                continue;
            }
            let size = self.b.i64(factor.wrapping_abs());
            let term = self.b.binary(Prim::Mul, atom, size);
            total = self.b.binary(if factor < 0 { Prim::Sub } else { Prim::Add }, total, term);
        }
        let constant = self.b.i64(constant);
        self.b.binary(Prim::Add, total, constant)
    }

    fn choose(&mut self, condition: &Expr, arms: [&Expr; 2]) -> Value {
        let condition = self.value(condition);
        if let Some(taken) = self.b.func.as_int(condition) {
            return self.value(arms[1 - taken as usize]);
        }
        // What both arms need comes first, or a chain of choices would double at each link.
        let (mut in_yes, mut in_no) = (FxHashSet::default(), Vec::new());
        surely(arms[0], &mut in_yes, &mut Vec::new());
        surely(arms[1], &mut FxHashSet::default(), &mut in_no);
        for common in in_no.into_iter().filter(|node| in_yes.contains(node)) {
            self.value(common);
        }
        let [yes, no] = arms.map(|arm| {
            let (region, known) = (self.b.new_region(), self.known.clone());
            let outer = self.b.switch_to(region);
            let value = self.value(arm);
            self.b.terminate(Terminator::Yield([value][..].into()));
            self.b.switch_to(outer);
            self.known = known;
            region
        });
        self.b.branch(condition, yes, no)[0]
    }

    fn target(&mut self, place: &Expr) -> Target {
        let (Kind::Element { array: id, align } | Kind::Raw { array: id, align }) = place.kind else {
            unreachable!("a place")
        };
        let Some(indices) = place.indices() else {
            return Target::Memory(self.value(&place.args[1]), Access::aligned(align));
        };
        let array = &self.cx[id];
        if array.is_variable() {
            return Target::Cell(Some((id, 0)));
        }
        let (strides, total) = array.storage();
        if self.registers.contains(&id) {
            let flat =
                indices.iter().zip(strides).fold(Expr::from(0), |all, (index, stride)| all + index * stride);
            let flat = self.value(&flat);
            let at = self.b.func.as_int(flat).expect("its indices are constants") as i64;
            return Target::Cell((0..total.as_int().unwrap_or(0)).contains(&at).then_some((id, at)));
        }
        let terms: Vec<_> = indices
            .iter()
            .zip(&strides)
            .map(|(index, stride)| (self.value(index), self.value(stride)))
            .collect();
        let (base, offset) = (self.base(id), place.args[1].as_int());
        let mut pointer = self.b.element(base, &terms, array.element.size(), offset.unwrap_or(0));
        if offset.is_none() {
            let term = (self.value(&place.args[1]), self.b.i64(1));
            pointer = self.b.element(pointer, &[term], 1, 0);
        }
        Target::Memory(pointer, Access::aligned(align))
    }

    fn load(&mut self, place: &Expr) -> Value {
        let (guard, zero) = (self.value(place.guard()), self.b.zero(place.ty));
        match self.target(place) {
            Target::Cell(cell) => cell.map_or(zero, |cell| self.cells[&cell]),
            Target::Memory(pointer, access) => {
                self.b.emit(Op::Load(access), &[guard, pointer], &[place.ty])[0]
            }
        }
    }

    /// `op(old, operand)`, computed in the operand's type.
    pub fn updated(&mut self, op: Prim, old: Value, operand: Value) -> Value {
        let wide = self.b.cast(old, self.b.ty(operand));
        let new = self.b.binary(op, wide, operand);
        self.b.cast(new, self.b.ty(old))
    }

    pub fn store(&mut self, place: &Expr, mut value: Value, mode: Mode) {
        if let Mode::Update(op) = mode {
            let old = self.value(place);
            value = self.updated(op, old, value);
        }
        let guard = self.value(place.guard());
        match (self.target(place), mode) {
            (Target::Cell(None), _) => {}
            (Target::Cell(Some(cell)), _) => {
                let old = self.cells.get(&cell).copied().unwrap_or(value);
                let new = self.b.select(guard, value, old);
                self.cells.insert(cell, new);
            }
            (Target::Memory(pointer, _), Mode::Atomic(op)) => {
                self.atomic(op, [guard, pointer, value], place.ty)
            }
            (Target::Memory(pointer, access), _) => {
                drop(self.b.emit(Op::Store(access), &[guard, pointer, value], &[]))
            }
        }
    }
}
