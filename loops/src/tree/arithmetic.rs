//! Builds expressions in a normal form, so that equal affine expressions are equal nodes.

use std::ops::{Add, Mul, Neg, Not, Sub};

use itertools::Itertools;
use kcc_ir::{Const, Lowering, Op, Prim, Type};

use super::{Expr, Kind};

/// Both arms of a choice are evaluated if neither has more nodes than this.
const CHEAP: u32 = 12;

impl Expr {
    /// A node, simplified. Nothing here changes a result, even where arithmetic wraps.
    pub fn new(kind: Kind, args: Vec<Expr>, ty: Type) -> Expr {
        let simple = match &kind {
            Kind::Sum { factors, constant } => {
                Some(Expr::sum(factors.iter().copied().zip(args.clone()), *constant))
            }
            Kind::Op(Op::Prim(prim)) => fold(*prim, &args, ty).or_else(|| simplify(*prim, &args, ty)),
            Kind::Op(Op::Cast) if args[0].ty == ty => Some(args[0].clone()),
            Kind::Op(Op::Cast) if ty.space().is_none() => {
                args[0].as_const().map(|from| Const { ty, bits: kcc_ir::cast(from.ty, ty, from.bits) }.into())
            }
            Kind::Choose if !args[1..].iter().any(|arm| arm.loads || arm.checks || arm.size > CHEAP) => {
                Some(args[0].select(&args[1], &args[2]))
            }
            Kind::Checked if !args[0].checks => Some(true.into()),
            Kind::Fits => (&args[1] - &args[0]).as_int().map(|room| (room > 0).into()),
            Kind::Choose => args[0].as_const().map(|taken| args[2 - taken.bits as usize].clone()),
            _ => None,
        };
        simple.unwrap_or_else(|| Expr::node(kind, args, ty))
    }

    pub fn prim(prim: Prim, args: Vec<Expr>) -> Expr {
        let ty = prim.info().result.at(args[prim.typed_operand()].ty);
        Expr::new(Kind::Op(Op::Prim(prim)), args, ty)
    }

    pub fn as_prim(&self) -> Option<(Prim, &[Expr])> {
        if let Kind::Op(Op::Prim(prim)) = self.kind { Some((prim, &self.args)) } else { None }
    }

    /// An `I64` as its terms, each a factor and an atom, and a constant.
    pub fn terms(&self) -> (Vec<(i64, Expr)>, i64) {
        match &self.kind {
            Kind::Const(bits) => (Vec::new(), *bits as i64),
            Kind::Sum { factors, constant } => {
                (factors.iter().copied().zip(self.args.clone()).collect(), *constant)
            }
            _ => (vec![(1, self.clone())], 0),
        }
    }

    pub fn sum(parts: impl IntoIterator<Item = (i64, Expr)>, mut constant: i64) -> Expr {
        let mut all = Vec::new();
        for (factor, part) in parts {
            let (terms, offset) = part.terms();
            constant = constant.wrapping_add(factor.wrapping_mul(offset));
            all.extend(terms.into_iter().map(|(inner, atom)| (factor.wrapping_mul(inner), atom)));
        }
        all.sort_by_key(|(_, atom)| atom.rank());
        let merged = all
            .into_iter()
            .coalesce(|a, b| if a.1 == b.1 { Ok((a.0.wrapping_add(b.0), a.1)) } else { Err((a, b)) });
        let (factors, atoms): (Vec<i64>, Vec<Expr>) = merged.filter(|term| term.0 != 0).unzip();
        match (factors.as_slice(), constant) {
            ([], _) => constant.into(),
            ([1], 0) => atoms[0].clone(),
            _ => Expr::node(Kind::Sum { factors, constant }, atoms, Type::I64),
        }
    }

    /// The factor of an atom in an `I64`.
    pub fn factor_of(&self, atom: &Expr) -> i64 {
        self.terms().0.iter().find(|term| term.1 == *atom).map_or(0, |term| term.0)
    }

    /// `self / divisor`, if the divisor divides every factor.
    pub fn divided_exactly(&self, divisor: i64) -> Option<Expr> {
        let (terms, constant) = self.terms();
        let exact = constant % divisor == 0 && terms.iter().all(|term| term.0 % divisor == 0);
        exact.then(|| {
            Expr::sum(terms.into_iter().map(|(factor, atom)| (factor / divisor, atom)), constant / divisor)
        })
    }

    /// Whether an `I64` is plainly not negative.
    pub fn is_natural(&self) -> bool {
        match (&self.kind, self.as_prim()) {
            (Kind::Const(bits), _) => *bits as i64 >= 0,
            (Kind::Slot { extent, .. }, _) => *extent,
            (Kind::Thread(..), _) => true,
            (Kind::Op(Op::Cast), _) => {
                !self.args[0].ty.is_signed() && !self.args[0].ty.is_float() && self.args[0].ty.size() < 8
            }
            (_, Some((Prim::Max, args))) => self.size < 64 && args.iter().any(Expr::is_natural),
            _ => false,
        }
    }

    pub fn binary(&self, prim: Prim, other: impl Into<Expr>) -> Expr {
        Expr::prim(prim, vec![self.clone(), other.into()])
    }

    pub fn lt(&self, other: impl Into<Expr>) -> Expr {
        self.binary(Prim::Lt, other)
    }

    pub fn le(&self, other: impl Into<Expr>) -> Expr {
        self.binary(Prim::Le, other)
    }

    pub fn equals(&self, other: impl Into<Expr>) -> Expr {
        self.binary(Prim::Eq, other)
    }

    pub fn and(&self, other: impl Into<Expr>) -> Expr {
        self.binary(Prim::And, other)
    }

    pub fn or(&self, other: impl Into<Expr>) -> Expr {
        self.binary(Prim::Or, other)
    }

    pub fn all(conditions: impl IntoIterator<Item = Expr>) -> Expr {
        conditions.into_iter().fold(true.into(), |all, next| all.and(next))
    }

    /// The conditions that must all hold for this one to.
    pub fn conjuncts(&self) -> Vec<Expr> {
        match self.as_prim() {
            Some((Prim::And, args)) if self.size < 1024 => args.iter().flat_map(Expr::conjuncts).collect(),
            _ => vec![self.clone()],
        }
    }

    /// `lo <= self < hi`.
    pub fn within(&self, lo: impl Into<Expr>, hi: impl Into<Expr>) -> Expr {
        lo.into().le(self).and(self.lt(hi))
    }

    pub fn fits(&self, limit: impl Into<Expr>) -> Expr {
        Expr::new(Kind::Fits, vec![self.clone(), limit.into()], Type::Bool)
    }

    /// True, with the faults that this can raise.
    pub fn checked(&self) -> Expr {
        Expr::new(Kind::Checked, vec![self.clone()], Type::Bool)
    }

    pub fn select(&self, yes: impl Into<Expr>, no: impl Into<Expr>) -> Expr {
        Expr::prim(Prim::Select, vec![self.clone(), yes.into(), no.into()])
    }

    pub fn choose(&self, yes: Expr, no: Expr) -> Expr {
        let ty = yes.ty;
        Expr::new(Kind::Choose, vec![self.clone(), yes, no], ty)
    }

    /// The lesser of two sizes or indices, which are taken not to wrap.
    pub fn least(&self, other: impl Into<Expr>) -> Expr {
        let other = other.into();
        let gap = (self - &other).as_int();
        gap.map_or_else(
            || self.binary(Prim::Min, &other),
            |gap| if gap < 0 { self.clone() } else { other.clone() },
        )
    }

    /// The greater of two sizes or indices, which are taken not to wrap.
    pub fn greatest(&self, other: impl Into<Expr>) -> Expr {
        let other = other.into();
        let gap = (self - &other).as_int();
        gap.map_or_else(
            || self.binary(Prim::Max, &other),
            |gap| if gap > 0 { self.clone() } else { other.clone() },
        )
    }

    pub fn floor_div(&self, divisor: impl Into<Expr>) -> Expr {
        self.binary(Prim::FloorDiv, divisor)
    }

    pub fn modulo(&self, divisor: impl Into<Expr>) -> Expr {
        self.binary(Prim::Mod, divisor)
    }

    /// For a positive divisor.
    pub fn ceil_div(&self, divisor: impl Into<Expr>) -> Expr {
        let divisor = divisor.into();
        let exact = divisor.as_int().filter(|&by| by > 0).and_then(|by| self.divided_exactly(by));
        exact.unwrap_or_else(|| (self + &divisor - 1).floor_div(divisor))
    }

    /// How many elements a box with these extents has.
    pub fn product<'a>(extents: impl IntoIterator<Item = &'a Expr>) -> Expr {
        extents.into_iter().fold(1.into(), |all, extent| all * extent)
    }

    pub fn cast(&self, ty: Type) -> Expr {
        Expr::new(Kind::Op(Op::Cast), vec![self.clone()], ty)
    }

    pub fn bitcast(&self, ty: Type) -> Expr {
        if self.ty == ty { self.clone() } else { Expr::node(Kind::Op(Op::Bitcast), vec![self.clone()], ty) }
    }
}

fn fold(prim: Prim, args: &[Expr], ty: Type) -> Option<Expr> {
    let mut bits = [0; 3];
    for (slot, arg) in bits.iter_mut().zip(args) {
        *slot = arg.as_const()?.bits;
    }
    let exact = prim.info().lowering != Lowering::Library;
    exact.then(|| Const { ty, bits: prim.eval(args[prim.typed_operand()].ty, bits) }.into())
}

fn simplify(prim: Prim, args: &[Expr], ty: Type) -> Option<Expr> {
    let scaled = |a: &Expr, by: &Expr| Some(Expr::sum([(by.as_int()?, a.clone())], 0));
    match (prim, ty, args) {
        (Prim::Add, Type::I64, [a, b]) => Some(Expr::sum([(1, a.clone()), (1, b.clone())], 0)),
        (Prim::Sub, Type::I64, [a, b]) => Some(Expr::sum([(1, a.clone()), (-1, b.clone())], 0)),
        (Prim::Neg, Type::I64, [a]) => Some(Expr::sum([(-1, a.clone())], 0)),
        (Prim::Mul, Type::I64, [a, b]) => scaled(a, b).or_else(|| scaled(b, a)),
        (Prim::Shl, Type::I64, [a, b]) => {
            b.as_int().filter(|by| (0..32).contains(by)).map(|by| a * (1 << by))
        }
        (Prim::Shr, Type::I64, [a, b]) => {
            b.as_int().filter(|by| (0..32).contains(by)).map(|by| a.floor_div(1 << by))
        }
        (Prim::FloorDiv, Type::I64, [a, b]) if b.as_int() == Some(1) => Some(a.clone()),
        (Prim::Mod, Type::I64, [_, b]) if b.as_int() == Some(1) => Some(0.into()),
        (Prim::Max, Type::I64, [a, b] | [b, a]) if b.as_int() == Some(0) && a.is_natural() => Some(a.clone()),
        (Prim::Min | Prim::Max | Prim::And | Prim::Or, Type::I64 | Type::Bool, [a, b]) if a == b => {
            Some(a.clone())
        }
        (Prim::And | Prim::Or, Type::Bool, [a, b] | [b, a]) if b.is(prim == Prim::And) => Some(a.clone()),
        (Prim::And | Prim::Or, Type::Bool, [a, b] | [b, a]) if b.is(prim == Prim::Or) && !a.checks => {
            Some(b.clone())
        }
        (Prim::Not, Type::Bool, [a]) => {
            a.as_prim().filter(|inner| inner.0 == Prim::Not).map(|inner| inner.1[0].clone())
        }
        (Prim::Ne | Prim::Lt, _, [a, b]) if a == b && a.ty == Type::I64 && !a.checks => Some(false.into()),
        (Prim::Lt, _, [a, b]) if b.as_int() == Some(0) && a.is_natural() && !a.checks => Some(false.into()),
        (Prim::Eq | Prim::Le, _, [a, b]) if a == b && a.ty == Type::I64 && !a.checks => Some(true.into()),
        (Prim::Le, _, [a, b]) if a.as_int() == Some(0) && b.is_natural() && !b.checks => Some(true.into()),
        (Prim::Select, _, [taken, yes, no]) if !yes.checks && !no.checks => match taken.as_const() {
            Some(taken) => Some(if taken.bits == 1 { yes.clone() } else { no.clone() }),
            None if no.is(false) => Some(taken.and(yes)),
            None => yes.is(true).then(|| taken.or(no)),
        },
        _ => None,
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Into<Expr>> $name<T> for &Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary(Prim::$name, other)
            }
        }

        impl<T: Into<Expr>> $name<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.binary(Prim::$name, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul);

impl Neg for &Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        Expr::prim(Prim::Neg, vec![self.clone()])
    }
}

impl Not for &Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        Expr::prim(Prim::Not, vec![self.clone()])
    }
}
