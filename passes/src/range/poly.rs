//! Small polynomials over the integers, whose variables ("atoms") are IR values.

use kcc_ir::{Expr, Host, HostOp, Value};
use smallvec::{SmallVec, smallvec};

/// A product of atoms, sorted. The empty one is 1.
pub type Monomial = SmallVec<[Value; 4]>;

const MAX_TERMS: usize = 12;
const MAX_DEGREE: usize = 4;
const MAX_COEFFICIENT: i128 = 1 << 66;

/// Terms sorted by monomial, none with a zero coefficient.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Poly(Vec<(Monomial, i128)>);

impl Poly {
    /// The expression for it, if the host knows its atoms.
    pub fn on_host(&self, host: &Host) -> Expr {
        self.terms().iter().fold(Expr::Const(0), |sum, (atoms, coefficient)| {
            let product =
                atoms.iter().fold(Expr::Const(1), |all, &atom| all.op(HostOp::Mul, host.expr(atom)));
            sum.op(HostOp::Add, product.op(HostOp::Mul, *coefficient as i64))
        })
    }

    pub fn constant(value: i128) -> Poly {
        Poly::default().offset(value)
    }

    pub fn atom(value: Value) -> Poly {
        Poly(vec![(smallvec![value], 1)])
    }

    fn collect(mut terms: Vec<(Monomial, i128)>) -> Poly {
        terms.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            kept.1 += if same { later.1 } else { 0 };
            same
        });
        terms.retain(|term| term.1 != 0);
        Poly(terms)
    }

    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.0
    }

    pub fn atoms(&self) -> impl Iterator<Item = Value> + '_ {
        self.0.iter().flat_map(|term| term.0.iter().copied())
    }

    pub fn constant_term(&self) -> i128 {
        self.0.first().filter(|term| term.0.is_empty()).map_or(0, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.atoms().next().is_none().then(|| self.constant_term())
    }

    /// Whether it is small enough to be worth keeping.
    pub fn is_small(&self) -> bool {
        self.0.len() <= MAX_TERMS
            && self.0.iter().all(|term| term.0.len() <= MAX_DEGREE && term.1.abs() <= MAX_COEFFICIENT)
    }

    pub fn offset(mut self, amount: i128) -> Poly {
        self.0.push((Monomial::new(), amount));
        Poly::collect(self.0)
    }

    pub fn negated(mut self) -> Poly {
        self.0.iter_mut().for_each(|term| term.1 = -term.1);
        self
    }

    pub fn plus(&self, other: &Poly) -> Poly {
        Poly::collect([&self.0[..], &other.0[..]].concat())
    }

    pub fn minus(&self, other: &Poly) -> Poly {
        self.plus(&other.clone().negated())
    }

    /// The product, unless it is too large to keep.
    pub fn times(&self, other: &Poly) -> Option<Poly> {
        let mut terms = Vec::with_capacity(self.0.len() * other.0.len());
        for ((left, a), (right, b)) in itertools::iproduct!(&self.0, &other.0) {
            let coefficient =
                a.checked_mul(*b).filter(|product| product.unsigned_abs() <= MAX_COEFFICIENT as u128)?;
            terms.push((itertools::merge(left, right).copied().collect(), coefficient));
        }
        Some(Poly::collect(terms)).filter(Poly::is_small)
    }

    /// `(coefficient, rest)` such that this is `coefficient * atom + rest`, unless a power of the atom occurs.
    pub fn split(&self, atom: Value) -> Option<(Poly, Poly)> {
        let (mut with, rest): (Vec<_>, Vec<_>) =
            self.0.iter().cloned().partition(|term| term.0.contains(&atom));
        for (monomial, _) in &mut with {
            let degree = monomial.len();
            monomial.retain(|each| *each != atom);
            if monomial.len() + 1 != degree {
                return None;
            }
        }
        Some((Poly::collect(with), Poly(rest)))
    }

    /// `(less, more)`, without negative coefficients, such that this is `more - less`.
    pub fn sides(&self) -> (Poly, Poly) {
        let (less, more) = self.0.iter().cloned().partition(|term| term.1 < 0);
        (Poly(less).negated(), Poly(more))
    }
}
