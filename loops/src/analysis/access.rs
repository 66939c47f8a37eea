//! Lists the reads and writes of statements.

use std::rc::Rc;

use kcc_ir::{Op, Prim, Span, Type};
use rustc_hash::FxHashSet;

use crate::tree::{ArrayId, Expr, Frame, Head, Kind, Mode, Stmt, Tree, What, heads};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Read,
    Write,
    Update(Prim),
    Atomic(Prim),
}

#[derive(Clone, Debug)]
pub struct Access {
    pub place: Expr,
    pub array: ArrayId,
    pub how: Use,
    /// Everything around it, from the kernel's top.
    pub path: Rc<[Frame]>,
    /// The statement's position in the text. A statement reads before it writes.
    pub position: usize,
    pub span: Span,
}

impl Access {
    pub fn writes(&self) -> bool {
        self.how != Use::Read
    }

    pub fn reads(&self) -> bool {
        self.how != Use::Write
    }

    pub fn heads(&self) -> impl DoubleEndedIterator<Item = &Head> + Clone {
        heads(&self.path)
    }

    /// The loops around both accesses.
    pub fn common<'a>(&'a self, other: &'a Access) -> impl Iterator<Item = &'a Head> {
        self.heads().zip(other.heads()).take_while(|(a, b)| a.var == b.var).map(|pair| pair.0)
    }

    /// Whether this comes first in an iteration that has both.
    pub fn precedes(&self, other: &Access) -> bool {
        (self.position, self.writes()) < (other.position, other.writes())
    }
}

/// Every access in and under statements that are inside `path`.
pub fn accesses(body: &[Stmt], path: &[Frame]) -> Vec<Access> {
    let (mut all, mut position) = (Vec::new(), 0);
    body.visit(&mut path.to_vec(), &mut |stmt, path| {
        all.extend(own_accesses(stmt, path).into_iter().map(|access| Access { position, ..access }));
        position += 1;
    });
    all
}

/// A statement's accesses, apart from those of the statements in it.
pub fn own_accesses(stmt: &Stmt, path: &[Frame]) -> Vec<Access> {
    let anywhere = |array| Expr::node(Kind::Raw { array, align: 1 }, vec![true.into(), 0.into()], Type::U8);
    let mut writes = stmt.targets().to_vec();
    if let What::Effect { op: Op::Print(_) | Op::Asm(_) | Op::Extern(_), args, .. } = &stmt.what {
        writes.insert(0, anywhere(ArrayId::OUTPUT));
        writes.extend(args.iter().any(|arg| arg.ty.space().is_some()).then(|| anywhere(ArrayId::UNKNOWN)));
    }
    let how = match stmt.what {
        What::Store { mode: Mode::Update(op), .. } => Use::Update(op),
        What::Store { mode: Mode::Atomic(op), .. } => Use::Atomic(op),
        _ => Use::Write,
    };
    let (mut reads, mut seen) = (Vec::new(), FxHashSet::default());
    for operand in stmt.operands() {
        loads(operand, &true.into(), &mut seen, &mut reads);
    }

    let shared: Rc<[Frame]> = path.into();
    let reads = reads.into_iter().map(|(place, condition)| (place, condition, Use::Read));
    let all = reads.chain(writes.into_iter().map(|place| (place, true.into(), how)));
    all.map(|(place, condition, how)| {
        let inner = || path.iter().cloned().chain([Frame::If(condition.clone())]).collect();
        let path = if condition.is(true) { shared.clone() } else { inner() };
        Access { array: place.array(), place, how, path, position: 0, span: stmt.span }
    })
    .collect()
}

/// Collects each load with the condition under which it is evaluated.
fn loads(expr: &Expr, condition: &Expr, seen: &mut FxHashSet<(Expr, Expr)>, found: &mut Vec<(Expr, Expr)>) {
    if !expr.loads || !seen.insert((expr.clone(), condition.clone())) {
        return;
    }
    if let Some(value) = expr.called() {
        return loads(&value, condition, seen, found);
    }
    for (at, arg) in expr.args.iter().enumerate() {
        match (&expr.kind, at) {
            (Kind::Choose, 1) => loads(arg, &condition.and(&expr.args[0]), seen, found),
            (Kind::Choose, 2) => loads(arg, &condition.and(!&expr.args[0]), seen, found),
            _ => loads(arg, condition, seen, found),
        }
    }
    if expr.place_of().is_some() {
        found.push((expr.clone(), condition.clone()));
    }
}
