//! Does index arithmetic in 32 bits, and divides by launch-invariant values with a multiply.
//!
//! The low half of a sum or product needs only its operands' low halves, so each `I64` gets one, and `dce`
//! keeps whichever is used. An access inside a small array needs no more than the low half of its offset.
//!
//! Requires: `simplify` has just run, and every `Element` has `I64` terms.
//! Ensures: an `Element` with `I32` terms has one, with stride 1, that is within `SMALL` if it is accessed.

use kcc_ir::{Expr, Function, HostOp, Inst, InstData, Op, Prim, Rewrite, Rewriter, Type, Value, Values};
use num_integer::gcd;
use rustc_hash::FxHashMap;

use crate::contract::{Contract, SMALL};
use crate::dense;
use crate::flow::{self, Root};
use crate::range::{Interval, Ranged, Ranges};

pub fn run(func: &Function, contract: &mut Contract) -> Function {
    let ranges = Ranges::new(func, contract);
    let small = dense::accessed_arrays(func).filter(|_| contract.is_variant);
    let element_bytes = small.map(|array| (array.data, array.element_bytes)).collect();
    let mut pass =
        Narrow { r: Rewriter::new(func), ranges, contract, element_bytes, lows: FxHashMap::default() };
    pass.body();
    pass.r.b.func
}

struct Narrow<'a, 'c> {
    r: Rewriter<'a>,
    ranges: Ranges<'a>,
    contract: &'c mut Contract,
    /// For the data slot of each small array.
    element_bytes: FxHashMap<usize, u32>,
    /// The low halves of old values.
    lows: FxHashMap<Value, Value>,
}

/// A chain of `Element`s as one: each term has its index, stride and unit.
struct Address {
    base: Value,
    terms: Vec<(Value, Value, u32)>,
    offset: i64,
}

impl Address {
    fn of(func: &Function, pointer: Value) -> Address {
        const LONGEST_CHAIN: usize = 16;
        let mut address = Address { base: pointer, terms: Vec::new(), offset: 0 };
        for _ in 0..LONGEST_CHAIN {
            let Some(InstData { op: Op::Element { unit, offset }, args, .. }) = func.producer(address.base)
            else {
                break;
            };
            address.terms.splice(..0, args[1..].chunks(2).map(|term| (term[0], term[1], *unit)));
            (address.base, address.offset) = (args[0], address.offset.wrapping_add(*offset));
        }
        address
    }
}

impl Narrow<'_, '_> {
    fn range(&self, value: Value) -> Interval {
        self.ranges.facts.interval(value)
    }

    fn fit(&self, values: &[Value]) -> bool {
        values.iter().all(|&value| self.r.old.ty(value) == Type::I64 && self.range(value).fits(Type::I32))
    }

    fn low(&mut self, value: Value) -> Value {
        self.lows.get(&value).copied().unwrap_or_else(|| {
            let whole = self.r.get(value);
            self.r.b.cast(whole, Type::I32)
        })
    }

    /// The operands, with the low half of each `I64`.
    fn halved(&mut self, values: &[Value]) -> Values {
        let old = self.r.old;
        values
            .iter()
            .map(|&value| if old.ty(value) == Type::I64 { self.low(value) } else { self.r.get(value) })
            .collect()
    }

    /// Emits an instruction on low halves, if that gives its result or the low half of it.
    fn in_32_bits(&mut self, inst: &InstData) -> Option<Value> {
        use Prim::*;
        let (old, args) = (self.r.old, &inst.args[..]);
        let ty = old.ty(*inst.results.first()?);
        let short_shift = || old.as_int(args[1]).is_some_and(|count| (0..32).contains(&count));
        let possible = match inst.op {
            Op::Prim(FloorDiv | Mod) => return self.divide(inst),
            Op::Prim(Add | Sub | Mul | Neg | And | Or | Xor | Not | Select) => ty == Type::I64,
            Op::Prim(Shl) => ty == Type::I64 && short_shift(),
            Op::Prim(Shr | Min | Max | Eq | Ne | Lt | Le) => self.fit(args),
            Op::Prim(Abs) => self.fit(args) && self.fit(&inst.results),
            Op::Bounds(_) => self.fit(&args[1..]),
            Op::Cast => self.fit(args) || (old.ty(args[0]) == Type::I64 && ty.is_int() && ty.size() <= 4),
            _ => false,
        };
        possible.then(|| {
            let args = self.halved(args);
            self.r.b.emit(inst.op.clone(), &args, &[if ty == Type::I64 { Type::I32 } else { ty }])[0]
        })
    }

    /// Divides numbers that are not negative as unsigned ones, which needs no rounding step.
    fn divide(&mut self, inst: &InstData) -> Option<Value> {
        let (&Op::Prim(prim), &[dividend, divisor]) = (&inst.op, &inst.args[..]) else { return None };
        let (ty, ranges) = (self.r.old.ty(dividend), [self.range(dividend), self.range(divisor)]);
        if !matches!(ty, Type::I32 | Type::I64) || !ranges.iter().all(|range| range.fits(Type::I32)) {
            return None;
        }
        let halves = self.halved(&inst.args);
        if ranges.iter().any(|range| range.lo < 0) {
            return (ranges[1].lo >= 0).then(|| self.r.b.prim(prim, &halves));
        }
        let [top, bottom] = [0, 1].map(|at| self.r.b.cast(halves[at], Type::U32));
        let is_invariant = self.r.old.as_const(divisor).is_none() && self.ranges.host.knows(divisor);
        let result = if self.contract.is_variant && is_invariant && ranges[1].lo > 0 {
            let quotient = self.quotient(top, self.ranges.host.expr(divisor));
            let whole = self.r.b.binary(Prim::Mul, quotient, bottom);
            if prim == Prim::Mod { self.r.b.binary(Prim::Sub, top, whole) } else { quotient }
        } else {
            self.r.b.binary(prim, top, bottom)
        };
        Some(self.r.b.cast(result, Type::I32))
    }

    /// Granlund and Montgomery's division of 31-bit numbers, with the multiplier worked out by the host.
    fn quotient(&mut self, dividend: Value, divisor: Expr) -> Value {
        let bits = Expr::BitLength(Box::new(divisor.clone().op(HostOp::Sub, 1)));
        let multiplier = Expr::Const(1 << 31).op(HostOp::Shl, bits.clone()).ceil_div(divisor);
        let b = &mut self.r.b;
        let [multiplier, bits] =
            [multiplier, bits].map(|value| self.contract.parameter(b, Type::U32, value, Interval::default()));
        let doubled = b.binary(Prim::Add, dividend, dividend);
        let high = b.binary(Prim::MulHi, doubled, multiplier);
        b.binary(Prim::Shr, high, bits)
    }

    /// Whether every access through an address has a small sum in this unit.
    fn is_small(&self, address: &Address, unit: u32) -> bool {
        let near = address.offset.unsigned_abs() < 1 << 20;
        let inside = match flow::root(self.r.old, address.base)
            .filter(|_| !is_element(self.r.old, address.base))
        {
            Some(Root::Alloc(alloc)) => self.r.old.allocs[alloc].bytes.is_none_or(|bytes| bytes < 1 << 30),
            Some(Root::Slot(slot)) => self.element_bytes.get(&slot).is_some_and(|&bytes| unit >= bytes),
            None => false,
        };
        let sum = || {
            address.terms.iter().fold(Interval::point(0), |sum, &(index, stride, own)| {
                sum.plus(
                    self.range(index).times(self.range(stride)).times(Interval::point((own / unit).into())),
                )
            })
        };
        (near && inside) || (-i128::from(SMALL) <= sum().lo && sum().hi <= SMALL.into())
    }

    fn element(&mut self, inst: &InstData) -> Option<Value> {
        let address = Address::of(self.r.old, inst.results[0]);
        let unit = address.terms.iter().fold(0, |all, term| gcd(all, term.2));
        if unit == 0 || !self.is_small(&address, unit) {
            return None;
        }
        let mut sum = self.r.b.int(Type::I32, 0);
        for &(index, stride, own) in &address.terms {
            let (index, stride, scale) =
                (self.low(index), self.low(stride), self.r.b.int(Type::I32, (own / unit).into()));
            let step = self.r.b.binary(Prim::Mul, stride, scale);
            let term = self.r.b.binary(Prim::Mul, index, step);
            sum = self.r.b.binary(Prim::Add, sum, term);
        }
        let (base, one) = (self.r.get(address.base), self.r.b.int(Type::I32, 1));
        Some(self.r.b.element(base, &[(sum, one)], unit, address.offset))
    }

    fn counted_loop(&mut self, inst: &InstData) {
        let (old, body) = (self.r.old, inst.regions[0]);
        let mut args = self.halved(&inst.args[..3]);
        args.extend(self.r.get_all(&inst.args[3..]));
        let new = self.r.open_with(body, &[]);
        let index = self.r.b.add_param(new, Type::I32);
        for &carried in &old[body].params[1..] {
            let param = self.r.b.add_param(new, old.ty(carried));
            self.r.bind(carried, param);
        }
        let outer = self.r.b.switch_to(new);
        let wide = self.r.b.cast(index, Type::I64);
        self.r.bind(old[body].params[0], wide);
        self.r.b.switch_to(outer);
        self.inside(inst, 0, |this| this.fill(new, body));
        self.r.finish(inst.op.clone(), &args, &[new], &inst.results);
    }

    /// Emits an instruction that has no regions and whose range is known.
    fn simple(&mut self, inst: Inst) {
        let data = &self.r.old[inst];
        let new = if let Op::Element { .. } = data.op { self.element(data) } else { self.in_32_bits(data) };
        let Some(new) = new else {
            // An index that is checked in full needs no second computation.
            if let Op::Bounds(_) = data.op {
                self.lows.remove(&data.args[1]);
            }
            return self.copy(inst);
        };
        let result = data.results[0];
        if self.r.old.ty(result) != Type::I64 {
            self.r.bind(result, new);
        } else if self.fit(&[result]) {
            let wide = self.r.b.cast(new, Type::I64);
            self.r.bind(result, wide);
        } else {
            self.lows.insert(result, new);
            self.copy(inst);
        }
    }
}

fn is_element(func: &Function, pointer: Value) -> bool {
    func.producer(pointer).is_some_and(|inst| matches!(inst.op, Op::Element { .. }))
}

impl<'a> Ranged<'a> for Narrow<'a, '_> {
    fn ranges(&mut self) -> &mut Ranges<'a> {
        &mut self.ranges
    }
}

impl<'a> Rewrite<'a> for Narrow<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.r.old[inst];
        if data.regions.is_empty() {
            self.ranges.step(data);
            return self.simple(inst);
        }
        match data.op {
            Op::For(_) if self.fit(&data.args[..3]) => self.counted_loop(data),
            _ => self.copy_ranged(inst),
        }
        self.ranges.step(data);
    }
}
