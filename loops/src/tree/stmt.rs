//! Statements, and ways to walk and change them.

use kcc_ir::{Op, Prim, Span, Unroll};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ArrayId, Expr, Kind, Var};
use crate::Tag;

pub type Body = Vec<Stmt>;

#[derive(Clone, Debug)]
pub struct Stmt {
    pub what: What,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum What {
    Loop(Loop),
    If {
        condition: Expr,
        yes: Body,
        no: Body,
    },
    Store {
        place: Expr,
        value: Expr,
        mode: Mode,
    },
    /// Evaluates an expression for the faults that it can raise.
    Check(Expr),
    /// Makes a temporary, which lasts for the rest of the body.
    Allocate(ArrayId),
    /// An operation that is not pure, and the places that take its results.
    Effect {
        op: Op,
        args: Vec<Expr>,
        results: Vec<Expr>,
    },
    /// Ends the loop whose body this is directly in, if the condition holds.
    Break(Expr),
    /// The host waits for an `I64` from the device.
    Fetch {
        var: Var,
        value: Expr,
    },
    /// One dispatch. Its body starts with its block loops, perfectly nested.
    Launch {
        block: [u32; 3],
        body: Body,
    },
    /// Each thread's variable becomes the reduction of those of the threads that differ only along these axes.
    Combine {
        partial: Expr,
        op: Prim,
        axes: [bool; 3],
    },
    Scan(Scan),
}

/// Each of the variables becomes the reduction of all those before it in the warp or, with a chain, in the launch.
/// They are in order of block, warp (on `thread.y`), place in the list and lane (on `thread.x`).
#[derive(Clone, Debug)]
pub struct Scan {
    pub partials: Vec<Expr>,
    pub op: Prim,
    pub chain: Option<Chain>,
}

/// How blocks pass on their totals.
#[derive(Clone, Copy, Debug)]
pub struct Chain {
    /// The block loop's variable.
    pub tile: Var,
    /// `U64` zeros in global memory: a counter, and then a word for every 32 bits of each block's total.
    pub links: ArrayId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// The first store to a variable, which is visible in the rest of the body.
    Declare,
    Assign,
    /// `place = op(place, value)`, for an operation whose order does not matter.
    Update(Prim),
    Atomic(Prim),
}

/// Marks the loops that the compiler adds to fill a temporary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// The outermost loop of a perfect nest, which runs on whatever threads are free there.
    Free,
    /// The whole block runs it once, whatever thread loops are around it.
    Collective,
}

/// `for var in range(lo, hi)`.
#[derive(Clone, Debug)]
pub struct Head {
    pub var: Var,
    pub lo: Expr,
    pub hi: Expr,
    pub tag: Tag,
    /// The step that gave the tag.
    pub tagged_at: Span,
    pub unroll: Unroll,
    /// The user's word that the iterations are independent.
    pub trusted: bool,
    pub fill: Option<Fill>,
    /// The loops that this one was made from, and itself.
    pub lineage: Vec<Var>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub head: Head,
    pub body: Body,
}

/// One of the things around a statement.
#[derive(Clone, Debug)]
pub enum Frame {
    Loop(Head),
    If(Expr),
    Launch,
}

/// The loops of a path, outermost first.
pub fn heads(path: &[Frame]) -> impl DoubleEndedIterator<Item = &Head> + Clone {
    path.iter().filter_map(|frame| if let Frame::Loop(head) = frame { Some(head) } else { None })
}

/// A path with one more loop.
pub fn inside(path: &[Frame], head: &Head) -> Vec<Frame> {
    [path, &[Frame::Loop(head.clone())]].concat()
}

impl Head {
    pub fn new(var: Var, lo: impl Into<Expr>, hi: impl Into<Expr>, span: Span) -> Head {
        let (tagged_at, unroll, trusted, fill) = Default::default();
        let (lo, hi) = (lo.into(), hi.into());
        Head { var, lo, hi, tag: Tag::Serial, tagged_at, unroll, trusted, fill, lineage: vec![var], span }
    }

    /// The number of iterations, or less if there are none.
    pub fn count(&self) -> Expr {
        &self.hi - &self.lo
    }

    /// Whether only a `break` ends it.
    pub fn is_endless(&self) -> bool {
        self.hi.as_int() == Some(i64::MAX)
    }

    /// The number of this iteration, from 0.
    pub fn offset(&self) -> Expr {
        Expr::from(self.var) - &self.lo
    }

    /// Whether the bounds depend on a loop's variable.
    pub fn mentions(&self, var: Var) -> bool {
        self.lo.mentions(var) || self.hi.mentions(var)
    }

    /// Whether another loop's range is this one's, but for a few iterations at its ends.
    pub fn covers(&self, other: &Head) -> bool {
        let is_near = |gap: Expr| gap.as_int().is_some_and(|gap| (0..=16).contains(&gap));
        is_near(&other.lo - &self.lo) && is_near(&self.hi - &other.hi)
    }

    /// Whether this is one of the loops, or was made from one.
    pub fn stems_from(&self, loops: &[Var]) -> bool {
        self.lineage.iter().any(|var| loops.contains(var))
    }

    pub fn around(self, body: Body) -> Stmt {
        Loop { head: self, body }.into()
    }
}

impl Loop {
    pub fn breaks(&self) -> bool {
        self.body.iter().any(|stmt| matches!(stmt.what, What::Break(_)))
    }

    /// The loop that is this one's whole body.
    pub fn only_inner(&self) -> Option<&Loop> {
        if let [only] = self.body.as_slice() { only.as_loop() } else { None }
    }

    /// This loop and those that are perfectly nested in it.
    pub fn band(&self) -> impl Iterator<Item = &Loop> {
        std::iter::successors(Some(self), |nest| nest.only_inner())
    }

    /// Adds `by` to the range of the variable.
    pub fn shift(&mut self, by: &Expr) {
        self.body.substitute(self.head.var, &(Expr::from(self.head.var) - by));
        (self.head.lo, self.head.hi) = (&self.head.lo + by, &self.head.hi + by);
    }
}

impl From<Loop> for Stmt {
    fn from(nest: Loop) -> Stmt {
        Stmt { span: nest.head.span, what: What::Loop(nest) }
    }
}

impl What {
    pub fn at(self, span: Span) -> Stmt {
        Stmt { what: self, span }
    }
}

impl Stmt {
    pub fn store(place: &Expr, value: impl Into<Expr>, mode: Mode, span: Span) -> Stmt {
        What::Store { place: place.clone(), value: value.into(), mode }.at(span)
    }

    /// `body`, where the condition holds.
    pub fn when(condition: Expr, body: Body) -> Body {
        match body.first() {
            Some(_) if condition.is(true) => body,
            Some(first) if !condition.is(false) => {
                let span = first.span;
                vec![What::If { condition, yes: body, no: Vec::new() }.at(span)]
            }
            _ => Vec::new(),
        }
    }

    pub fn as_loop(&self) -> Option<&Loop> {
        if let What::Loop(nest) = &self.what { Some(nest) } else { None }
    }

    pub fn into_loop(self) -> Loop {
        if let What::Loop(nest) = self.what { nest } else { unreachable!("a loop") }
    }

    /// Whether the block's threads pass each other values in it.
    pub fn is_exchange(&self) -> bool {
        matches!(self.what, What::Combine { .. } | What::Scan(_))
    }

    /// This statement as a body.
    pub fn alone(&self) -> &[Stmt] {
        std::slice::from_ref(self)
    }

    pub fn bodies(&self) -> Vec<&Body> {
        match &self.what {
            What::Loop(Loop { body, .. }) | What::Launch { body, .. } => vec![body],
            What::If { yes, no, .. } => vec![yes, no],
            _ => Vec::new(),
        }
    }

    /// Each body, with the frame that it is in.
    pub fn parts(&mut self) -> Vec<(Frame, &mut Body)> {
        let frames = self.frames();
        frames.into_iter().zip(self.bodies_mut()).collect()
    }

    pub fn frames(&self) -> Vec<Frame> {
        match &self.what {
            What::Loop(nest) => vec![Frame::Loop(nest.head.clone())],
            What::Launch { .. } => vec![Frame::Launch],
            What::If { condition, .. } => vec![Frame::If(condition.clone()), Frame::If(!condition)],
            _ => Vec::new(),
        }
    }

    pub fn bodies_mut(&mut self) -> Vec<&mut Body> {
        match &mut self.what {
            What::Loop(Loop { body, .. }) | What::Launch { body, .. } => vec![body],
            What::If { yes, no, .. } => vec![yes, no],
            _ => Vec::new(),
        }
    }

    /// The places that the statement itself writes.
    pub fn targets(&self) -> &[Expr] {
        match &self.what {
            What::Store { place, .. } | What::Combine { partial: place, .. } => std::slice::from_ref(place),
            What::Effect { results, .. } | What::Scan(Scan { partials: results, .. }) => results,
            _ => &[],
        }
    }

    /// The variable or temporary that the statement itself makes.
    pub fn declares(&self) -> Option<ArrayId> {
        match &self.what {
            What::Store { place, mode: Mode::Declare, .. } => Some(place.array()),
            What::Allocate(array) => Some(*array),
            _ => None,
        }
    }

    /// The condition and the body of an `if` that has no `else`.
    pub fn as_guard(&self) -> Option<(&Expr, &Body)> {
        match &self.what {
            What::If { condition, yes, no } if no.is_empty() => Some((condition, yes)),
            _ => None,
        }
    }

    /// `body`, where each condition holds. One is evaluated only where those before it hold.
    pub fn under(conditions: &[Expr], body: Body) -> Body {
        conditions.iter().rev().fold(body, |body, condition| Stmt::when(condition.clone(), body))
    }

    /// What the statement itself evaluates.
    pub fn operands(&self) -> Vec<&Expr> {
        match &self.what {
            What::Loop(nest) => vec![&nest.head.lo, &nest.head.hi],
            What::Store { place, value, .. } => place.args.iter().chain([value]).collect(),
            What::If { condition: value, .. } | What::Check(value) | What::Break(value) => vec![value],
            What::Fetch { value, .. } | What::Combine { partial: value, .. } => vec![value],
            What::Effect { args, .. } | What::Scan(Scan { partials: args, .. }) => args.iter().collect(),
            What::Launch { .. } | What::Allocate(_) => Vec::new(),
        }
    }

    /// Changes the statement's own operands and targets, saying of each whether it is a target.
    pub fn change(&mut self, change: &mut impl FnMut(&Expr, bool) -> Expr) {
        let (values, targets): (Vec<&mut Expr>, Vec<&mut Expr>) = match &mut self.what {
            What::Loop(nest) => (vec![&mut nest.head.lo, &mut nest.head.hi], Vec::new()),
            What::Store { place, value, .. } => (vec![value], vec![place]),
            What::If { condition: value, .. } | What::Check(value) | What::Break(value) => {
                (vec![value], Vec::new())
            }
            What::Fetch { value, .. } => (vec![value], Vec::new()),
            What::Combine { partial, .. } => (Vec::new(), vec![partial]),
            What::Scan(scan) => (Vec::new(), scan.partials.iter_mut().collect()),
            What::Effect { args, results, .. } => (args.iter_mut().collect(), results.iter_mut().collect()),
            What::Launch { .. } | What::Allocate(_) => return,
        };
        values.into_iter().for_each(|value| *value = change(value, false));
        targets.into_iter().for_each(|place| *place = change(place, true));
    }

    /// Changes what the statement itself evaluates, leaving the places that it writes in their arrays.
    pub fn map_operands(&mut self, mut change: impl FnMut(&Expr) -> Expr) {
        self.change(&mut |expr, target| {
            if target { expr.with_args(expr.args.iter().map(&mut change).collect()) } else { change(expr) }
        });
    }
}

/// What can be done with a list of statements, at every depth.
pub trait Tree {
    /// Every statement, each before those in it.
    fn walk(&self) -> impl Iterator<Item = &Stmt>;
    fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Stmt));
    /// As [`Tree::walk`], with the frames around each statement, which start as `path`.
    fn visit(&self, path: &mut Vec<Frame>, visit: &mut impl FnMut(&Stmt, &[Frame]));
    fn visit_mut(&mut self, path: &mut Vec<Frame>, visit: &mut impl FnMut(&mut Stmt, &[Frame]));

    fn loops(&self) -> impl Iterator<Item = &Loop> {
        self.walk().filter_map(Stmt::as_loop)
    }

    fn find_loop(&self, var: Var) -> &Loop {
        self.loops().find(|nest| nest.head.var == var).expect("the loop exists")
    }

    fn has_loop(&self, var: Var) -> bool {
        self.loops().any(|nest| nest.head.var == var)
    }

    fn has_tag(&self, test: impl Fn(Tag) -> bool) -> bool {
        self.loops().any(|nest| test(nest.head.tag))
    }

    fn declared(&self) -> FxHashSet<ArrayId> {
        self.walk().filter_map(Stmt::declares).collect()
    }

    fn written(&self) -> FxHashSet<ArrayId> {
        self.walk().flat_map(Stmt::targets).map(Expr::array).collect()
    }

    fn read(&self) -> FxHashSet<ArrayId> {
        self.walk().flat_map(Stmt::operands).flat_map(Expr::reads).collect()
    }

    fn touches(&self, array: ArrayId) -> bool {
        let reads =
            |operand: &Expr| operand.mask & array.bit() != 0 && operand.reads().any(|read| read == array);
        let writes = |place: &Expr| place.array() == array;
        self.walk().any(|stmt| stmt.targets().iter().any(writes) || stmt.operands().into_iter().any(reads))
    }

    fn touched(&self) -> FxHashSet<ArrayId> {
        &self.read() | &self.written()
    }

    /// Rebuilds every expression and place as [`Expr::rewrite`] does.
    fn rewrite(&mut self, mut change: impl FnMut(&Expr) -> Option<Expr>) {
        let mut done = FxHashMap::default();
        self.walk_mut(&mut |stmt| stmt.change(&mut |expr, _| expr.rewrite_with(&mut done, &mut change)));
    }

    fn substitute(&mut self, var: Var, value: &Expr) {
        self.rewrite(|node| (node.kind == Kind::Var(var)).then(|| value.clone()));
    }
}

impl Tree for [Stmt] {
    fn walk(&self) -> impl Iterator<Item = &Stmt> {
        let mut stack: Vec<&Stmt> = self.iter().rev().collect();
        std::iter::from_fn(move || {
            let next = stack.pop()?;
            stack.extend(next.bodies().into_iter().flatten().rev());
            Some(next)
        })
    }

    fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Stmt)) {
        for stmt in self {
            visit(stmt);
            stmt.bodies_mut().into_iter().for_each(|body| body.walk_mut(visit));
        }
    }

    fn visit_mut(&mut self, path: &mut Vec<Frame>, visit: &mut impl FnMut(&mut Stmt, &[Frame])) {
        for stmt in self {
            visit(stmt, path);
            for (frame, body) in stmt.parts() {
                path.push(frame);
                body.visit_mut(path, visit);
                path.pop();
            }
        }
    }

    fn visit(&self, path: &mut Vec<Frame>, visit: &mut impl FnMut(&Stmt, &[Frame])) {
        for stmt in self {
            visit(stmt, path);
            for (frame, body) in stmt.frames().into_iter().zip(stmt.bodies()) {
                path.push(frame);
                body.visit(path, visit);
                path.pop();
            }
        }
    }
}

/// The body that holds a loop, the loop's position in it, and the frames around it, after those of `path`.
pub fn locate<'a>(mut body: &'a mut Body, path: &[Frame], var: Var) -> (&'a mut Body, usize, Vec<Frame>) {
    let mut path = path.to_vec();
    loop {
        let at = body.iter().position(|stmt| stmt.alone().has_loop(var)).expect("the loop exists");
        if body[at].as_loop().is_some_and(|nest| nest.head.var == var) {
            return (body, at, path);
        }
        let (frame, inner) =
            body[at].parts().into_iter().find(|part| part.1.has_loop(var)).expect("it is inside");
        path.push(frame);
        body = inner;
    }
}
