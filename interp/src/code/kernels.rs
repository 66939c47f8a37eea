//! Loops that apply one operation to many lanes. The meanings are the op table's; the common ones are
//! compiled once for each type, so that they become vector instructions.

use itertools::izip;
use kcc_ir::{Prim, Type, cast};

type Operands<'a> = [&'a [u64]; 3];
type Run = fn(&Kernel, &mut [u64], Operands);

#[derive(Clone, Copy)]
pub struct Kernel {
    run: Run,
    prim: Prim,
    from: Type,
    to: Type,
    /// Quick on any bits, so that computing idle lanes can cost less than skipping them.
    pub cheap: bool,
}

impl Kernel {
    #[inline(always)]
    pub fn apply(&self, out: &mut [u64], operands: Operands) {
        (self.run)(self, out, operands);
    }

    fn cheap(run: Run) -> Kernel {
        Kernel { run, prim: Prim::Add, from: Type::I64, to: Type::I64, cheap: true }
    }
}

#[inline(always)]
fn each(out: &mut [u64], [a, b, c]: Operands, meaning: impl Fn([u64; 3]) -> u64) {
    for (out, &a, &b, &c) in izip!(out, a, b, c) {
        *out = meaning([a, b, c]);
    }
}

/// The loop for a constant type `$T`, if `$ty` is one of those listed.
macro_rules! at_type {
    ($ty:expr, [$($name:ident)*], $T:ident => $meaning:expr) => {
        match $ty {
            $(Type::$name => {
                const $T: Type = Type::$name;
                Some((|_, out, operands| each(out, operands, #[inline(always)] $meaning)) as Run)
            })*
            _ => None,
        }
    };
}

macro_rules! at_prim {
    ($prim:expr, $ty:expr, $($($name:ident)|*: $types:tt)*) => {
        match $prim {
            $($(Prim::$name => at_type!($ty, $types, T => |args| Prim::$name.eval(T, args)),)*)*
            _ => None,
        }
    };
}

pub fn prim(prim: Prim, ty: Type) -> Kernel {
    // A selection moves bits, whatever they mean.
    let ty = if prim == Prim::Select { Type::I64 } else { ty };
    let special = at_prim!(prim, ty,
        Add | Sub | Mul | Lt | Le | Eq | Ne: [I32 I64 U32 U64 F32 F64]
        And | Or | Xor | Not: [Bool I32 I64 U32 U64]
        Shl | Shr: [I32 I64 U32 U64]
        FloorDiv | Mod | Min | Max: [I32 I64]
        Div | Fma | Sqrt | Neg | Abs: [F32 F64]
        Select: [I64]
    );
    let general: Run =
        |kernel, out, operands| each(out, operands, |args| kernel.prim.eval(kernel.from, args));
    let cheap = special.is_some() && !matches!(prim, Prim::FloorDiv | Prim::Mod | Prim::Fma | Prim::Sqrt);
    Kernel { run: special.unwrap_or(general), prim, from: ty, to: ty, cheap }
}

macro_rules! from_type {
    ($from:expr, $to:expr, $($name:ident)*) => {
        match $from {
            $(Type::$name => at_type!($to, [I32 I64 U32 F32 F64], TO => |[a, ..]| cast(Type::$name, TO, a)),)*
            _ => None,
        }
    };
}

pub fn conversion(from: Type, to: Type) -> Kernel {
    let general: Run = |kernel, out, operands| each(out, operands, |[a, ..]| cast(kernel.from, kernel.to, a));
    let run = from_type!(from, to, I32 I64 U32 F32 F64).unwrap_or(general);
    Kernel { run, prim: Prim::Add, from, to, cheap: false }
}

pub fn copy() -> Kernel {
    Kernel::cheap(|_, out, [a, ..]| out.copy_from_slice(a))
}

/// `a + b * c`, wrapping in 64 bits.
pub fn add_product() -> Kernel {
    Kernel::cheap(|_, out, operands| each(out, operands, |[a, b, c]| a.wrapping_add(b.wrapping_mul(c))))
}

/// Whether an index has reached its stop, given the step.
pub fn is_done(ty: Type) -> Kernel {
    let run: Run = |kernel, out, operands| {
        each(out, operands, |args| {
            let [index, stop, step] = args.map(|bits| kernel.from.extend(bits));
            u64::from(!(step > 0 && index < stop || step < 0 && index > stop))
        });
    };
    Kernel { from: ty, ..Kernel::cheap(run) }
}

/// The next index, given the stop and the step. It is the stop where the sum would wrap.
pub fn advance(ty: Type) -> Kernel {
    let run: Run = |kernel, out, operands| {
        let ty = kernel.from;
        each(out, operands, |[index, stop, step]| {
            let next = ty.wrap(index.wrapping_add(step));
            if (ty.extend(next) < ty.extend(index)) == (ty.extend(step) < 0) { next } else { stop }
        });
    };
    Kernel { from: ty, ..Kernel::cheap(run) }
}
