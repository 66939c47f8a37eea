//! Statements. Variables become SSA values as the regions are built.
//!
//! Every thread must reach what the block does together. So around such a statement, a condition that differs
//! between threads is not a branch but a *mask*, which the other statements test.

use std::collections::BTreeMap;

use itertools::Itertools;
use kcc_ir::{Barrier, ForInfo, Op, Position, Prim, Region, Terminator, Type, Value, Values};

use super::launch::{Cell, Emitter, is_unrolled};
use crate::Tag;
use crate::map::needs_every_thread;
use crate::tree::{Expr, Fill, Head, Loop, Mode, Stmt, Tree, What};

type Mask = Option<Value>;

impl Emitter<'_> {
    /// A body, whose variables end with it.
    pub fn scoped(&mut self, body: &[Stmt], mask: Mask) {
        self.statements(body, mask);
        self.forget(body);
    }

    fn statements(&mut self, body: &[Stmt], mask: Mask) {
        let Some(active) = mask.filter(|&active| self.b.func.as_int(active) != Some(1)) else {
            return body.iter().for_each(|stmt| self.statement(stmt, None));
        };
        for run in body.chunk_by(|a, b| !needs_every_thread(a) && !needs_every_thread(b)) {
            if needs_every_thread(&run[0]) {
                self.statement(&run[0], mask);
            } else {
                // A temporary is the block's or the thread's, whether or not the thread is active.
                let (made, rest): (Vec<_>, Vec<_>) =
                    run.iter().partition(|stmt| matches!(stmt.what, What::Allocate(_)));
                made.into_iter().for_each(|stmt| self.statement(stmt, None));
                self.when(active, |this| rest.into_iter().for_each(|stmt| this.statement(stmt, None)));
                for stmt in run.iter().filter(|stmt| stmt.declares().is_some()) {
                    for place in stmt.targets() {
                        let zero = self.b.zero(place.ty);
                        self.cells.entry((place.array(), 0)).or_insert(zero);
                    }
                }
            }
        }
    }

    fn statement(&mut self, stmt: &Stmt, mask: Mask) {
        self.b.span = stmt.span;
        match &stmt.what {
            What::Loop(nest) => match nest.head.tag {
                _ if nest.head.fill == Some(Fill::Collective) => self.serial(nest, None),
                Tag::Thread(axis) => self.threads(nest, axis, mask),
                _ if needs_every_thread(stmt) && !self.runs_alike(nest) => self.divergent_loop(nest, mask),
                _ => self.serial(nest, mask),
            },
            What::If { condition, yes, no } if needs_every_thread(stmt) && !self.is_uniform(condition) => {
                let holds = self.evaluate_under(mask, condition);
                for (arm, taken) in [(yes, holds), (no, self.b.not(holds))] {
                    let mask = self.narrowed(mask, taken);
                    self.scoped(arm, Some(mask));
                }
            }
            What::If { condition, yes, no } => {
                let condition = self.evaluate(condition);
                self.branch(condition, |this| this.scoped(yes, mask), |this| this.scoped(no, mask));
            }
            What::Store { place, value, mode } => {
                let value = self.evaluate(value);
                self.store(place, value, *mode);
            }
            What::Check(value) => drop(self.evaluate(value)),
            What::Allocate(array) if self.registers.contains(array) => {
                let zero = self.b.zero(self.cx[*array].element.leaves()[0].1);
                let elements = self.cx[*array].storage().1.as_int().unwrap_or(0);
                self.cells.extend((0..elements).map(|at| ((*array, at), zero)));
            }
            What::Allocate(_) => {}
            What::Effect { op, args, results } => {
                self.known.clear();
                let (args, types) = (self.values(args), results.iter().map(|place| place.ty).collect_vec());
                for (place, value) in results.iter().zip(self.b.emit(op.clone(), &args, &types)) {
                    self.store(place, value, Mode::Assign);
                }
            }
            What::Combine { partial, op, axes } => {
                let own = self.evaluate(partial);
                let total = self.combine(own, *op, *axes);
                self.store(partial, total, Mode::Assign);
            }
            What::Scan(scan) => self.scan(scan),
            What::Break(_) | What::Fetch { .. } | What::Launch { .. } => {
                unreachable!("its loop or the host has it")
            }
        }
    }

    fn is_uniform(&self, expr: &Expr) -> bool {
        self.divergent.is_empty()
            || !(expr.loads || expr.checks || expr.vars().any(|var| self.divergent.contains(&var)))
    }

    /// Whether all threads have the same iterations.
    fn runs_alike(&self, nest: &Loop) -> bool {
        [&nest.head.lo, &nest.head.hi]
            .into_iter()
            .chain(split_break(nest).1)
            .all(|each| self.is_uniform(each))
    }

    fn narrowed(&mut self, mask: Mask, condition: Value) -> Value {
        mask.map_or(condition, |active| self.b.binary(Prim::And, active, condition))
    }

    /// Threads that are masked load and check nothing.
    fn evaluate_under(&mut self, mask: Mask, expr: &Expr) -> Value {
        let Some(active) = mask.filter(|_| self.cx.is_costly(expr)) else { return self.evaluate(expr) };
        let (yes, zero) = (self.b.new_region(), self.b.zero(expr.ty));
        let outer = self.b.switch_to(yes);
        let value = self.evaluate(expr);
        self.b.terminate(Terminator::Yield([value][..].into()));
        self.b.switch_to(outer);
        let no = self.b.yielding(&[zero]);
        self.b.branch(active, yes, no)[0]
    }

    pub fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        self.branch(condition, body, |_| {});
    }

    fn arm(&mut self, body: impl FnOnce(&mut Self)) -> (Region, BTreeMap<Cell, Value>) {
        let (region, before) = (self.b.new_region(), self.cells.clone());
        let outer = self.b.switch_to(region);
        body(self);
        self.b.switch_to(outer);
        (region, std::mem::replace(&mut self.cells, before))
    }

    fn branch(&mut self, condition: Value, yes: impl FnOnce(&mut Self), no: impl FnOnce(&mut Self)) {
        match self.b.func.as_int(condition) {
            Some(1) => return yes(self),
            Some(_) => return no(self),
            None => {}
        }
        let span = self.b.span;
        let arms = [self.arm(yes), self.arm(no)];
        let changed =
            arms.iter().flat_map(|arm| &arm.1).filter(|&(cell, value)| self.cells.get(cell) != Some(value));
        let changed = changed.map(|(&cell, &value)| (cell, self.b.ty(value))).unique().collect_vec();
        for (region, cells) in &arms {
            let values =
                changed.iter().map(|(cell, ty)| cells.get(cell).copied().unwrap_or_else(|| self.b.zero(*ty)));
            self.b.func.regions[*region].terminator = Terminator::Yield(values.collect());
        }
        self.b.span = span;
        let results = self.b.branch(condition, arms[0].0, arms[1].0);
        self.cells.extend(changed.iter().map(|changed| changed.0).zip(results));
    }

    fn threads(&mut self, nest: &Loop, axis: kcc_ir::Axis, mask: Mask) {
        let (head, size) = (&nest.head, i64::from(self.block[axis as usize]));
        let own = if size > 1 { self.b.position(Position::ThreadIdx, axis) } else { self.b.i64(0) };
        let lo = self.evaluate_under(mask, &head.lo);
        let index = self.b.binary(Prim::Add, lo, own);
        self.vars.insert(head.var, index);
        let is_whole = (head.count().as_int() == Some(size) && !head.hi.checks)
            || (self.is_elastic && self.cx.elastic.contains(&head.var));
        let exists = self
            .evaluate_under(mask, &if is_whole { true.into() } else { Expr::from(head.var).lt(&head.hi) });
        let mask = self.narrowed(mask, exists);
        self.divergent.push(head.var);
        self.scoped(&nest.body, Some(mask));
        self.divergent.pop();
    }

    /// The cells that a loop carries.
    fn carried(&self, body: &[Stmt]) -> Vec<Cell> {
        let written = body.written();
        self.cells.keys().copied().filter(|cell| written.contains(&cell.0)).collect()
    }

    fn held(&self, cells: &[Cell]) -> Values {
        cells.iter().map(|cell| self.cells[cell]).collect()
    }

    fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.b.ty(value)).collect()
    }

    /// A loop's body. It takes values of the `leading` types, which `fill` is given, and then the cells.
    fn iteration(
        &mut self,
        leading: &[Type],
        cells: &[Cell],
        fill: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Region {
        let (region, span) = (self.b.new_region(), self.b.span);
        let params = leading.iter().map(|&ty| self.b.add_param(region, ty)).collect_vec();
        for cell in cells {
            let param = self.b.add_param(region, self.b.ty(self.cells[cell]));
            self.cells.insert(*cell, param);
        }
        let outer = self.b.switch_to(region);
        self.repeats += 1;
        let mut next = fill(self, &params);
        self.repeats -= 1;
        next.extend(self.held(cells));
        self.b.terminate(Terminator::Yield(next));
        self.b.switch_to(outer);
        self.b.span = span;
        region
    }

    pub fn counted(&mut self, head: &Head, range: [Value; 3], cells: &[Cell], fill: impl FnOnce(&mut Self)) {
        let initial = self.held(cells);
        let region = self.iteration(&[Type::I64], cells, |this, params| {
            this.vars.insert(head.var, params[0]);
            fill(this);
            Values::new()
        });
        let unroll = if head.tag == Tag::Unroll { kcc_ir::Unroll::Full } else { head.unroll };
        let info = ForInfo { name: Some(self.cx.var_name(head.var).into()), unroll, parallel: false };
        let inst =
            self.b.append(Op::For(info), &[&range[..], &initial].concat(), &[region], &self.types(&initial));
        self.cells.extend(cells.iter().copied().zip(self.b.func[inst].results.clone()));
    }

    /// A loop that only [`Emitter::leave_if`] ends. `fill` is given its exit and the values, and gives the next.
    pub fn endless(
        &mut self,
        first: &[Value],
        cells: &[Cell],
        fill: impl FnOnce(&mut Self, Region, &[Value]) -> Values,
    ) {
        self.exitable(cells, |this, exit| {
            let initial = [first, &this.held(cells)].concat();
            let region = this.iteration(&this.types(first), cells, |this, params| fill(this, exit, params));
            this.b.append(Op::Loop, &initial, &[region], &[]);
        });
    }

    fn exitable(&mut self, cells: &[Cell], fill: impl FnOnce(&mut Self, Region)) {
        let (exit, types) = (self.b.new_region(), self.types(&self.held(cells)));
        let outer = self.b.switch_to(exit);
        fill(self, exit);
        self.b.switch_to(outer);
        let inst = self.b.append(Op::Block, &[], &[exit], &types);
        self.cells.extend(cells.iter().copied().zip(self.b.func[inst].results.clone()));
    }

    pub fn leave_if(&mut self, condition: Value, exit: Region, cells: &[Cell]) {
        let (yes, no) = (self.b.new_region(), self.b.yielding(&[]));
        self.b.func.regions[yes].terminator = Terminator::Leave(exit, self.held(cells));
        self.b.append(Op::If, &[condition], &[yes, no], &[]);
    }

    fn serial(&mut self, nest: &Loop, mask: Mask) {
        let (head, (body, ends)) = (&nest.head, split_break(nest));
        if is_unrolled(head) && ends.is_none() {
            for index in head.lo.as_int().unwrap_or(0)..head.hi.as_int().unwrap_or(0) {
                let index = self.b.i64(index);
                self.vars.insert(head.var, index);
                self.scoped(body, mask);
            }
            return;
        }
        let (range, cells) =
            ([self.evaluate(&head.lo), self.value(&head.hi), self.b.i64(1)], self.carried(body));
        let Some(ends) = ends else {
            return self.counted(head, range, &cells, |this| this.scoped(body, mask));
        };
        let once = |this: &mut Self, exit| {
            this.statements(body, mask);
            let ends = this.evaluate(ends);
            this.leave_if(ends, exit, &cells);
            this.forget(body);
        };
        if head.is_endless() {
            return self.endless(&range[..1], &cells, |this, exit, params| {
                this.vars.insert(head.var, params[0]);
                once(this, exit);
                [this.b.binary(Prim::Add, params[0], range[2])][..].into()
            });
        }
        self.exitable(&cells, |this, exit| {
            this.counted(head, range, &cells, |this| once(this, exit));
            this.b.terminate(Terminator::Yield(this.held(&cells)));
        });
    }

    pub fn forget(&mut self, body: &[Stmt]) {
        let own = body.iter().filter_map(Stmt::declares).collect_vec();
        self.cells.retain(|cell, _| !own.contains(&cell.0));
    }

    /// The block goes round for as long as any of its threads has an iteration left.
    fn divergent_loop(&mut self, nest: &Loop, mask: Mask) {
        let (head, (body, ends)) = (&nest.head, split_break(nest));
        let [lo, hi] = [&head.lo, &head.hi].map(|limit| self.evaluate_under(mask, limit));
        let (alive, cells, open) =
            (mask.unwrap_or(self.b.bool(true)), self.carried(body), self.divergent.len());
        self.divergent.extend((!self.is_uniform(&head.lo)).then_some(head.var));
        self.endless(&[lo, alive], &cells, |this, exit, params| {
            let exists = this.b.binary(Prim::Lt, params[0], hi);
            let active = this.narrowed(Some(params[1]), exists);
            let any = this.b.emit(Op::Barrier(Barrier::Or), &[active], &[Type::Bool])[0];
            let none = this.b.not(any);
            this.leave_if(none, exit, &cells);
            this.vars.insert(head.var, params[0]);
            this.statements(body, Some(active));
            let stays = this.evaluate_under(Some(active), &ends.map_or(true.into(), |ends| !ends));
            this.forget(body);
            let one = this.b.i64(1);
            [this.b.binary(Prim::Add, params[0], one), this.narrowed(Some(active), stays)][..].into()
        });
        self.divergent.truncate(open);
    }
}

/// A loop's statements, and the condition on which it then ends.
fn split_break(nest: &Loop) -> (&[Stmt], Option<&Expr>) {
    match nest.body.split_last() {
        Some((Stmt { what: What::Break(condition), .. }, rest)) => (rest, Some(condition)),
        _ => (&nest.body, None),
    }
}
