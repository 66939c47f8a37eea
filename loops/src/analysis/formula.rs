//! Writes conditions on one or two iterations as an integer set, which holds at least the points that it should.

use itertools::Itertools;
use kcc_ir::{Op, Prim, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::isl::Answer;
use crate::context::Context;
use crate::tree::{Expr, Frame, Kind};

/// A larger factor could make a sum wrap.
const MAX_FACTOR: u64 = 1 << 24;
/// Larger expressions are opaque.
const MAX_SIZE: u32 = 300;
/// Each pair of products that is related multiplies the cases by four.
const MAX_PRODUCT_PAIRS: usize = 3;
/// Further divisions are opaque. Each is one more dimension, in which isl's steps grow slow.
const MAX_DIVISIONS: usize = 10;
const TRUE: &str = "0 = 0";

/// Which of two iterations an expression is evaluated in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    First,
    Second,
}

/// `result = factor * scale`, where `scale` is the same on both sides.
struct Product {
    side: Side,
    /// What decides the factor.
    origin: Expr,
    factor: String,
    scale: Expr,
    result: String,
}

pub struct Formula<'a> {
    /// Whether an expression has one value on both sides.
    common: &'a dyn Fn(&Expr) -> bool,
    /// Whether a sum of this atom's multiples cannot wrap.
    modest: &'a dyn Fn(&Expr) -> bool,
    names: FxHashMap<(Expr, Side), usize>,
    count: usize,
    parts: Vec<String>,
    products: Vec<Product>,
    divisions: FxHashSet<(Expr, Side)>,
    /// Whether the set holds no more points than it should.
    pub exact: bool,
}

impl<'a> Formula<'a> {
    pub fn new(common: &'a dyn Fn(&Expr) -> bool, modest: &'a dyn Fn(&Expr) -> bool) -> Self {
        let (names, count, parts, products, divisions) = Default::default();
        Formula { common, modest, names, count, parts, products, divisions, exact: true }
    }

    pub fn add(&mut self, constraint: String) {
        if constraint != TRUE {
            self.parts.push(constraint);
        }
    }

    /// Adds that a side is inside these frames.
    pub fn enter(&mut self, path: &[Frame], side: Side) {
        for frame in path {
            match frame {
                Frame::Loop(head) => {
                    let [lo, var, hi] =
                        [&head.lo, &head.var.into(), &head.hi].map(|each| self.int(each, side));
                    self.add(format!("{lo} <= {var} < {hi}"));
                }
                Frame::If(condition) => self.assume(condition, side),
                Frame::Launch => {}
            }
        }
    }

    pub fn assume(&mut self, condition: &Expr, side: Side) {
        let constraint = self.condition(condition, true, side);
        self.add(constraint);
    }

    /// Adds what the launcher checks.
    pub fn assume_promises(&mut self, cx: &Context) {
        cx.promises.iter().for_each(|promise| self.assume(&promise.0, Side::First));
    }

    /// A constraint that holds wherever the condition has this truth.
    fn condition(&mut self, condition: &Expr, truth: bool, side: Side) -> String {
        let args = condition.args.as_slice();
        match (&condition.kind, condition.as_prim()) {
            _ if condition.size > MAX_SIZE => {}
            (Kind::Const(_), _) => return if condition.is(truth) { TRUE } else { "0 = 1" }.into(),
            (Kind::Checked, _) => return self.condition(&true.into(), truth, side),
            (Kind::Fits, _) => return self.condition(&args[0].lt(&args[1]), truth, side),
            (Kind::Op(Op::Bounds(_)), _) => {
                return self.condition(&args[0].and(args[1].within(0, &args[2])), truth, side);
            }
            (Kind::Choose, _) | (_, Some((Prim::Select, _))) => {
                return self.condition(&args[0].and(&args[1]).or((!&args[0]).and(&args[2])), truth, side);
            }
            (_, Some((Prim::Not, [inner]))) => return self.condition(inner, !truth, side),
            (_, Some((prim @ (Prim::And | Prim::Or), _))) => {
                let [a, b] = [0, 1].map(|at| self.condition(&args[at], truth, side));
                return match ((prim == Prim::And) == truth, a == TRUE || b == TRUE) {
                    (true, true) => [a, b].into_iter().find(|each| each != TRUE).unwrap_or(TRUE.into()),
                    (true, false) => format!("({a} and {b})"),
                    (false, true) => TRUE.into(),
                    (false, false) => format!("({a} or {b})"),
                };
            }
            (_, Some((prim @ (Prim::Lt | Prim::Le | Prim::Eq | Prim::Ne), [a, b]))) if a.ty == Type::I64 => {
                let signs = match prim {
                    Prim::Lt => [">=", "<"],
                    Prim::Le => [">", "<="],
                    Prim::Eq => ["!=", "="],
                    _ => ["=", "!="],
                };
                return format!("{} {} {}", self.int(a, side), signs[usize::from(truth)], self.int(b, side));
            }
            _ => {}
        }
        self.exact = false;
        TRUE.into()
    }

    /// An affine expression for an `I64`.
    pub fn int(&mut self, expr: &Expr, side: Side) -> String {
        let positive = |divisor: &Expr| divisor.as_int().is_some_and(|by| by > 0);
        match (&expr.kind, expr.as_prim()) {
            (Kind::Const(bits), _) => (*bits as i64).to_string(),
            _ if expr.size > MAX_SIZE => self.opaque(expr, side),
            (Kind::Sum { factors, constant }, _)
                if factors.iter().all(|factor| factor.unsigned_abs() < MAX_FACTOR)
                    && constant.unsigned_abs() < 1 << 60
                    && expr.args.iter().all(self.modest) =>
            {
                let terms = factors
                    .iter()
                    .zip(&expr.args)
                    .map(|(factor, atom)| format!("{factor}*{}", self.int(atom, side)));
                format!("{} + {constant}", { terms }.join(" + "))
            }
            (_, Some((prim @ (Prim::Min | Prim::Max), [a, b]))) => {
                format!("{}({}, {})", prim.info().name, self.int(a, side), self.int(b, side))
            }
            (_, Some((Prim::FloorDiv, [a, b]))) if positive(b) && self.admits(expr, side) => {
                format!("floor(({})/{})", self.int(a, side), self.int(b, side))
            }
            (_, Some((Prim::Mod, [a, b]))) if positive(b) && self.admits(expr, side) => {
                format!("(({}) mod {})", self.int(a, side), self.int(b, side))
            }
            (_, Some((Prim::And, [a, mask] | [mask, a])))
                if mask
                    .as_int()
                    .is_some_and(|mask| (1..1 << 32).contains(&mask) && mask & (mask + 1) == 0) =>
            {
                self.int(&a.modulo(mask + 1), side)
            }
            _ => self.opaque(expr, side),
        }
    }

    /// Whether a division is one of those that are treated exactly.
    fn admits(&mut self, division: &Expr, side: Side) -> bool {
        let key = (division.clone(), self.side_of(division, side));
        if self.divisions.len() < MAX_DIVISIONS {
            self.divisions.insert(key.clone());
        }
        self.divisions.contains(&key)
    }

    fn side_of(&self, expr: &Expr, side: Side) -> Side {
        if side == Side::Second && !(self.common)(expr) { Side::Second } else { Side::First }
    }

    fn fresh(&mut self) -> String {
        self.count += 1;
        format!("x{}", self.count - 1)
    }

    /// The coordinate that stands for an atom on a side, if there is one.
    pub fn position(&self, expr: &Expr, side: Side) -> Option<usize> {
        self.names.get(&(expr.clone(), self.side_of(expr, side))).copied()
    }

    /// A coordinate of its own, with whatever is known of it.
    fn opaque(&mut self, expr: &Expr, side: Side) -> String {
        if let Some(known) = self.position(expr, side) {
            return format!("x{known}");
        }
        let side = self.side_of(expr, side);
        self.names.insert((expr.clone(), side), self.count);
        let name = self.fresh();
        self.exact &= side == Side::First || matches!(expr.kind, Kind::Var(_));
        if let Kind::Thread(_, size) = expr.kind {
            self.add(format!("{name} < {size}"));
        }
        if expr.is_natural() {
            self.add(format!("{name} >= 0"));
        }
        if expr.size <= MAX_SIZE {
            self.describe(expr, &name, side);
        }
        name
    }

    fn describe(&mut self, expr: &Expr, name: &str, side: Side) {
        let args = expr.args.as_slice();
        match (&expr.kind, expr.as_prim()) {
            (Kind::Op(Op::Cast), _) if args[0].ty.size() < 4 && !args[0].ty.is_float() => {
                let (least, most) = args[0].ty.range();
                self.add(format!("{least} <= {name} <= {most}"));
            }
            (Kind::Choose, _) | (_, Some((Prim::Select, _))) if expr.varies || !expr.loads => {
                let [yes, no] = [true, false].map(|truth| self.condition(&args[0], truth, side));
                let [a, b] = [1, 2].map(|at| self.int(&args[at], side));
                self.add(format!("(({yes} and {name} = {a}) or ({no} and {name} = {b}))"));
            }
            (_, Some((Prim::Mul, [factor, scale] | [scale, factor])))
                if (self.common)(scale) && !(self.common)(factor) =>
            {
                let (origin, factor) = (factor.clone(), self.int(factor, side));
                self.products.push(Product {
                    side,
                    origin,
                    factor,
                    scale: scale.clone(),
                    result: name.into(),
                });
            }
            // The length of a collapsed loop.
            (_, Some((Prim::Mul, [a, b]))) if !expr.varies && !expr.loads => {
                let (a, b) = (self.int(a, side), self.int(b, side));
                self.add(format!("({name} = 0 or ({a} != 0 and {b} != 0))"));
            }
            (_, Some((Prim::FloorDiv, [whole, divisor]))) if expr.varies => {
                self.opaque(&whole.modulo(divisor), side);
            }
            (_, Some((Prim::Mod, [whole, divisor]))) => {
                let by = self.int(divisor, side);
                self.add(format!("({by} <= 0 or 0 <= {name} < {by})"));
                if (self.common)(divisor) && !(self.common)(whole) {
                    let (factor, result) = (self.opaque(&whole.floor_div(divisor), side), self.fresh());
                    let total = self.int(whole, side);
                    self.add(format!("{total} = {result} + {name}"));
                    self.products.push(Product {
                        side,
                        origin: whole.clone(),
                        factor,
                        scale: divisor.clone(),
                        result,
                    });
                }
            }
            _ => {}
        }
    }

    /// Multiples of one number are equal or at least that far apart, which is what makes `i * n + j`
    /// and `k // n, k % n` tell iterations apart.
    fn relate_products(&mut self) {
        let products = std::mem::take(&mut self.products);
        let related = |(a, b): &(&Product, &Product)| {
            a.side != b.side && a.scale == b.scale && a.origin.vars().count() == b.origin.vars().count()
        };
        let pairs = products.iter().tuple_combinations().filter(related);
        for (a, b) in pairs.sorted_by_key(|(a, b)| a.origin != b.origin).take(MAX_PRODUCT_PAIRS) {
            let (n, x, y, p, q) =
                (self.int(&a.scale, Side::First), &a.factor, &b.factor, &a.result, &b.result);
            let apart = format!("({x} < {y} and {q} - {p} >= {n}) or ({x} > {y} and {p} - {q} >= {n})");
            let ordered = format!("({x} = {y} and {p} = {q}) or {apart}");
            let reversed = format!(
                "({x} = {y} and {p} = {q}) or ({x} < {y} and {q} - {p} <= {n}) or ({x} > {y} and {p} - {q} <= {n})"
            );
            self.add(match a.scale.is_natural() {
                true => format!("({n} = 0 or {ordered})"),
                false => format!("({n} = 0 or ({n} > 0 and ({ordered})) or ({n} < 0 and ({reversed})))"),
            });
        }
    }

    /// Takes the constraints so far as a set of the first coordinates; the rest are projected out.
    pub fn take(&mut self, coordinates: usize) -> String {
        self.relate_products();
        let names = |range: std::ops::Range<usize>| range.map(|at| format!("x{at}")).join(", ");
        let all = std::iter::once(TRUE.to_owned()).chain(self.parts.drain(..).unique()).join(" and ");
        match coordinates < self.count {
            true => format!(
                "{{ [{}] : exists ({} : {all}) }}",
                names(0..coordinates),
                names(coordinates..self.count)
            ),
            false => format!("{{ [{}] : {all} }}", names(0..coordinates)),
        }
    }

    /// Takes the constraints so far, and forgets the second side's coordinates from here on.
    pub fn take_second(&mut self, coordinates: usize) -> String {
        let set = self.take(coordinates);
        self.names.retain(|_, at| *at < coordinates);
        self.count = coordinates;
        set
    }

    pub fn coordinates(&self) -> usize {
        self.count
    }

    pub fn solve(&mut self, cx: &Context) -> Answer {
        self.relate_products();
        cx.solver.sample(vec![self.take(self.count)], self.count)
    }
}
