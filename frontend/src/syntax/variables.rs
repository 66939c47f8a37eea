//! A function's variables: their slots, and where each is live.
//!
//! Liveness keeps dead variables out of joins and loops, and finds changes to a copy that nobody reads.

use super::ast::{self, Clause, Expr, ExprKind, Function, Ident, Import, Name, Stmt, StmtKind};
use fixedbitset::FixedBitSet;
use kcc_ir::Span;
use rustc_hash::{FxHashMap, FxHashSet};

/// A set of slots.
pub(crate) type Slots = FixedBitSet;

#[derive(Debug, Default)]
pub(crate) struct Variables {
    pub slots: FxHashMap<Name, usize>,
    /// Each slot's name, where it is first bound.
    pub names: Vec<Ident>,
    /// By where a statement starts: the variables that may be read after it. Only branches, loops
    /// and assignments to a part of a variable have an entry.
    after: FxHashMap<u32, Slots>,
    /// By where a loop starts: the variables that may be read from the top of an iteration on.
    at_head: FxHashMap<u32, Slots>,
    /// Variables that a lambda or an inner function reads, at a time that is not known.
    pub captured: Slots,
}

impl Function {
    pub fn variables(&self) -> &Variables {
        self.variables.get_or_init(|| Variables::of(self))
    }
}

/// What is live where `break` and `continue` lead.
#[derive(Clone, Copy, Default)]
struct Jumps<'a> {
    on_break: Option<&'a Slots>,
    on_continue: Option<&'a Slots>,
}

/// Visits the names that `statement` itself binds.
pub(crate) fn for_each_bound<'a>(statement: &'a Stmt, visit: &mut dyn FnMut(&'a Name, Span)) {
    statement.targets().iter().for_each(|target| target.for_each_bound(visit));
    for operand in statement.operands() {
        operand.walk(&mut |expr| {
            if let ExprKind::Walrus(parts) = &expr.kind {
                parts[0].for_each_bound(visit);
            }
        });
    }
    match &statement.kind {
        StmtKind::Def(function) => visit(&function.name.name, function.name.span),
        StmtKind::Class(class) => visit(&class.name.name, class.name.span),
        StmtKind::Import(imports) => {
            imports.iter().map(Import::bound).for_each(|bound| visit(&bound.name, bound.span))
        }
        _ => {}
    }
}

/// Visits the variables that `statement` binds or changes a part of, nested statements included.
/// The flag tells a binding from a change.
pub(crate) fn for_each_changed<'a>(statement: &'a Stmt, visit: &mut dyn FnMut(&'a Name, bool)) {
    fn parts<'a>(target: &'a Expr, visit: &mut dyn FnMut(&'a Name, bool)) {
        match &target.kind {
            ExprKind::Tuple(items) => items.iter().for_each(|item| parts(item, visit)),
            _ => target.root().into_iter().for_each(|name| visit(name, false)),
        }
    }
    ast::walk(std::slice::from_ref(statement), &mut |inner| {
        for_each_bound(inner, &mut |name, _| visit(name, true));
        inner.targets().iter().for_each(|target| parts(target, visit));
    });
}

/// Visits every name in the functions that `statement` defines.
fn for_each_captured<'a>(statement: &'a Stmt, inside: bool, visit: &mut dyn FnMut(&'a Name)) {
    fn in_function<'a>(function: &'a Function, visit: &mut dyn FnMut(&'a Name)) {
        let own = &function.variables().slots;
        let annotations =
            function.parameters.iter().filter_map(|p| p.annotation.as_ref()).chain(&function.returns);
        annotations
            .for_each(|expr| expr.walk(&mut |inner| inner.as_name().into_iter().for_each(&mut *visit)));
        let mut free = |name: &'a Name| {
            if !own.contains_key(name) {
                visit(name);
            }
        };
        ast::walk(&function.body, &mut |statement| for_each_captured(statement, true, &mut free));
    }
    if let StmtKind::Def(function) = &statement.kind {
        in_function(function, visit);
    }
    for expr in statement.operands().into_iter().chain(statement.targets()) {
        expr.walk(&mut |inner| match &inner.kind {
            ExprKind::Name(name) if inside => visit(name),
            ExprKind::Lambda(function) => in_function(function, visit),
            _ => {}
        });
    }
}

impl Variables {
    fn of(function: &Function) -> Self {
        let mut this = Self::default();
        function
            .parameters
            .iter()
            .for_each(|parameter| this.declare(&parameter.name.name, parameter.name.span));
        ast::walk(&function.body, &mut |statement| {
            for_each_bound(statement, &mut |name, span| this.declare(name, span))
        });
        let mut captured = FxHashSet::default();
        ast::walk(&function.body, &mut |s| for_each_captured(s, false, &mut |name| captured.extend([name])));
        this.captured = this.none();
        this.captured.extend(captured.into_iter().filter_map(|name| this.slots.get(name).copied()));
        this.block(&function.body, &mut this.none(), Jumps::default(), true);
        this
    }

    fn declare(&mut self, name: &Name, span: Span) {
        if !self.slots.contains_key(name) {
            self.slots.insert(name.clone(), self.names.len());
            self.names.push(Ident { name: name.clone(), span });
        }
    }

    fn none(&self) -> Slots {
        Slots::with_capacity(self.names.len())
    }

    pub fn live_after(&self, statement: &Stmt) -> &Slots {
        &self.after[&statement.span.start]
    }

    pub fn live_at_head(&self, statement: &Stmt) -> &Slots {
        &self.at_head[&statement.span.start]
    }

    fn read(&self, expr: &Expr, live: &mut Slots) {
        match &expr.kind {
            ExprKind::Name(name) => live.extend(self.slots.get(name).copied()),
            // A generator's own variables hide the function's.
            ExprKind::Generator(generator) | ExprKind::Comprehension(generator) => {
                let mut inner = self.none();
                self.read(&generator.element, &mut inner);
                for clause in generator.clauses.iter().rev() {
                    match clause {
                        Clause::If(condition) => self.read(condition, &mut inner),
                        Clause::For { target, iterable } => {
                            self.write(target, &mut inner);
                            self.read(iterable, &mut inner);
                        }
                    }
                }
                live.union_with(&inner);
            }
            _ => expr.for_each_child(&mut |child| self.read(child, live)),
        }
    }

    fn write(&self, target: &Expr, live: &mut Slots) {
        match &target.kind {
            ExprKind::Name(name) => self.slots.get(name).into_iter().for_each(|&slot| live.remove(slot)),
            ExprKind::Tuple(items) => items.iter().rev().for_each(|item| self.write(item, live)),
            ExprKind::Starred(inner) => self.write(inner, live),
            _ => self.read(target, live),
        }
    }

    /// Takes `live` from the end of `body` to its start. With `record`, notes the sets on the way.
    fn block(&mut self, body: &[Stmt], live: &mut Slots, jumps: Jumps, record: bool) {
        for statement in body.iter().rev() {
            let changes_part = statement.targets().iter().any(|target| target.as_name().is_none());
            if record && (changes_part || !statement.blocks().is_empty()) {
                self.after.insert(statement.span.start, &*live | &self.captured);
            }
            self.statement(statement, live, jumps, record);
            statement.operands().into_iter().for_each(|operand| self.read(operand, live));
        }
    }

    fn statement(&mut self, statement: &Stmt, live: &mut Slots, jumps: Jumps, record: bool) {
        match &statement.kind {
            StmtKind::Return(_) => live.clear(),
            StmtKind::Break => *live = jumps.on_break.cloned().unwrap_or_else(|| self.none()),
            StmtKind::Continue => *live = jumps.on_continue.cloned().unwrap_or_else(|| self.none()),
            StmtKind::Augmented { target, .. } => self.read(target, live),
            StmtKind::Annotated { value: None, .. } => {}
            StmtKind::If { .. } => {
                let after = std::mem::replace(live, self.none());
                for block in statement.blocks() {
                    let mut arm = after.clone();
                    self.block(block, &mut arm, jumps, record);
                    live.union_with(&arm);
                }
            }
            StmtKind::While { body, otherwise, .. } | StmtKind::For { body, otherwise, .. } => {
                let after = live.clone();
                self.block(otherwise, live, jumps, record);
                if let StmtKind::While { condition, .. } = &statement.kind {
                    self.read(condition, live);
                }
                // One pass finds all that an iteration reads before writing; a second only records.
                let mut first = live.clone();
                self.block(body, &mut first, Jumps { on_break: Some(&after), on_continue: None }, false);
                statement.targets().iter().for_each(|target| self.write(target, &mut first));
                live.union_with(&first);
                if record {
                    self.at_head.insert(statement.span.start, &*live | &self.captured);
                    self.block(
                        body,
                        &mut live.clone(),
                        Jumps { on_break: Some(&after), on_continue: Some(live) },
                        true,
                    );
                }
            }
            _ => statement.targets().iter().rev().for_each(|target| self.write(target, live)),
        }
    }
}
