//! The table of pure operations on one lane's values. A row is all that there is to an operation: the
//! builder, verifier, printer, interpreter and back ends read it.
//!
//! Every operation is total, so any of them may be computed early or under a false guard. Integers wrap.
//! `F16` and `Bf16` are only stored, selected and converted: arithmetic on them happens in `F32`.

use serde::{Deserialize, Serialize};

use crate::Type;
use crate::eval;

/// The types that a row's `T` may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Int,
    /// Integers and `Bool`.
    Bits,
    /// `F32` and `F64`.
    Float,
    /// Integers, `F32` and `F64`.
    Number,
    /// Numbers and `Bool`.
    Comparable,
    Any,
}

impl Class {
    pub fn contains(self, ty: Type) -> bool {
        let float = matches!(ty, Type::F32 | Type::F64);
        match self {
            Class::Int => ty.is_int(),
            Class::Bits => ty.is_int() || ty == Type::Bool,
            Class::Float => float,
            Class::Number => float || ty.is_int(),
            Class::Comparable => float || ty.is_int() || ty == Type::Bool,
            Class::Any => true,
        }
    }
}

/// The type of an operand or result in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The type that the operation is applied at.
    T,
    Bool,
    I32,
}

impl Operand {
    pub fn at(self, ty: Type) -> Type {
        match self {
            Operand::T => ty,
            Operand::Bool => Type::Bool,
            Operand::I32 => Type::I32,
        }
    }
}

/// How a back end gets an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lowering {
    /// A few instructions that depend on the type.
    Native,
    /// The LLVM intrinsic of this name, overloaded on `T`.
    Intrinsic(&'static str),
    /// The vendor's maths library's function with the operation's own name. Its last bits differ between
    /// devices, so it is never folded.
    Library,
}

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct PrimInfo {
    pub name: &'static str,
    pub class: Class,
    pub operands: &'static [Operand],
    pub result: Operand,
    pub lowering: Lowering,
}

macro_rules! prims {
    ($($(#[$doc:meta])* $variant:ident $name:literal $class:ident ($($operand:ident),*) -> $result:ident,
       $meaning:expr, $lowering:expr;)*) => {
        /// A pure operation on one lane's values.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Prim { $($(#[$doc])* $variant),* }

        impl Prim {
            pub const ALL: &[Prim] = &[$(Prim::$variant),*];

            pub fn info(self) -> &'static PrimInfo {
                use Lowering::*;
                const ROWS: &[PrimInfo] = &[$(PrimInfo {
                    name: $name,
                    class: Class::$class,
                    operands: &[$(Operand::$operand),*],
                    result: Operand::$result,
                    lowering: $lowering,
                }),*];
                &ROWS[self as usize]
            }

            /// The result's bits, given `T` and the operands' bits; spare operands are ignored.
            #[inline(always)]
            pub fn eval(self, ty: Type, args: [u64; 3]) -> u64 {
                use eval::*;
                match self { $(Prim::$variant => $meaning(ty, args)),* }
            }
        }
    };
}

prims! {
    Add "add" Number (T, T) -> T, number(i64::wrapping_add, |a, b| a + b), Native;
    Sub "sub" Number (T, T) -> T, number(i64::wrapping_sub, |a, b| a - b), Native;
    Mul "mul" Number (T, T) -> T, number(i64::wrapping_mul, |a, b| a * b), Native;
    Neg "neg" Number (T) -> T, number(|a, _| a.wrapping_neg(), |a, _| -a), Native;
    Abs "abs" Number (T) -> T, abs, Native;
    /// Propagates NaN, and takes -0 to be less than 0.
    Min "min" Number (T, T) -> T, min, Native;
    /// Propagates NaN, and takes -0 to be less than 0.
    Max "max" Number (T, T) -> T, max, Native;
    /// Rounds toward minus infinity. Dividing by zero gives 0.
    FloorDiv "floordiv" Int (T, T) -> T, floor_div, Native;
    /// Has the divisor's sign. Dividing by zero gives 0.
    Mod "mod" Int (T, T) -> T, floor_mod, Native;
    /// The high half of the full product.
    MulHi "mulhi" Int (T, T) -> T, mul_hi, Native;
    And "and" Bits (T, T) -> T, int(|a, b| a & b), Native;
    Or "or" Bits (T, T) -> T, int(|a, b| a | b), Native;
    Xor "xor" Bits (T, T) -> T, int(|a, b| a ^ b), Native;
    Not "not" Bits (T) -> T, int(|a, _| !a), Native;
    /// A count that is negative, or at or past the width, shifts everything out.
    Shl "shl" Int (T, T) -> T, shl, Native;
    /// As `Shl`; a signed value keeps its sign.
    Shr "shr" Int (T, T) -> T, shr, Native;
    Popc "popc" Int (T) -> T, popc, Intrinsic("llvm.ctpop");
    /// Gives the width for 0.
    Clz "clz" Int (T) -> T, clz, Native;
    /// Gives the width for 0.
    Ctz "ctz" Int (T) -> T, ctz, Native;
    Brev "brev" Int (T) -> T, brev, Intrinsic("llvm.bitreverse");
    Eq "eq" Comparable (T, T) -> Bool, compare(|a, b| a == b, |a, b| a == b), Native;
    /// The one comparison that is true of NaN.
    Ne "ne" Comparable (T, T) -> Bool, compare(|a, b| a != b, |a, b| a != b), Native;
    Lt "lt" Comparable (T, T) -> Bool, compare(|a, b| a < b, |a, b| a < b), Native;
    Le "le" Comparable (T, T) -> Bool, compare(|a, b| a <= b, |a, b| a <= b), Native;
    Select "select" Any (Bool, T, T) -> T, select, Native;

    Div "div" Float (T, T) -> T, float2(|a, b| a / b), Native;
    Fma "fma" Float (T, T, T) -> T, fma, Intrinsic("llvm.fma");
    Sqrt "sqrt" Float (T) -> T, float1(f64::sqrt), Intrinsic("llvm.sqrt");
    Floor "floor" Float (T) -> T, float1(f64::floor), Intrinsic("llvm.floor");
    Ceil "ceil" Float (T) -> T, float1(f64::ceil), Intrinsic("llvm.ceil");
    Trunc "trunc" Float (T) -> T, float1(f64::trunc), Intrinsic("llvm.trunc");
    Rint "rint" Float (T) -> T, float1(f64::round_ties_even), Intrinsic("llvm.roundeven");
    CopySign "copysign" Float (T, T) -> T, float2(f64::copysign), Intrinsic("llvm.copysign");
    /// Ignores NaN, and takes -0 to be less than 0.
    FMin "fmin" Float (T, T) -> T, float2(libm::fminimum_num), Intrinsic("llvm.minimumnum");
    /// Ignores NaN, and takes -0 to be less than 0.
    FMax "fmax" Float (T, T) -> T, float2(libm::fmaximum_num), Intrinsic("llvm.maximumnum");
    /// `Rsqrt` of an operand that is known not to be denormal, which is one instruction in `F32`.
    RsqrtNormal "rsqrt_normal" Float (T) -> T, float1(rsqrt), Native;

    Rsqrt "rsqrt" Float (T) -> T, float1(rsqrt), Library;
    Cbrt "cbrt" Float (T) -> T, float1(libm::cbrt), Library;
    Exp "exp" Float (T) -> T, float1(libm::exp), Library;
    Exp2 "exp2" Float (T) -> T, float1(libm::exp2), Library;
    Exp10 "exp10" Float (T) -> T, float1(libm::exp10), Library;
    Expm1 "expm1" Float (T) -> T, float1(libm::expm1), Library;
    Log "log" Float (T) -> T, float1(libm::log), Library;
    Log2 "log2" Float (T) -> T, float1(libm::log2), Library;
    Log10 "log10" Float (T) -> T, float1(libm::log10), Library;
    Log1p "log1p" Float (T) -> T, float1(libm::log1p), Library;
    Sin "sin" Float (T) -> T, float1(libm::sin), Library;
    Cos "cos" Float (T) -> T, float1(libm::cos), Library;
    Tan "tan" Float (T) -> T, float1(libm::tan), Library;
    SinPi "sinpi" Float (T) -> T, float1(sinpi), Library;
    CosPi "cospi" Float (T) -> T, float1(cospi), Library;
    Asin "asin" Float (T) -> T, float1(libm::asin), Library;
    Acos "acos" Float (T) -> T, float1(libm::acos), Library;
    Atan "atan" Float (T) -> T, float1(libm::atan), Library;
    Sinh "sinh" Float (T) -> T, float1(libm::sinh), Library;
    Cosh "cosh" Float (T) -> T, float1(libm::cosh), Library;
    Tanh "tanh" Float (T) -> T, float1(libm::tanh), Library;
    Asinh "asinh" Float (T) -> T, float1(libm::asinh), Library;
    Acosh "acosh" Float (T) -> T, float1(libm::acosh), Library;
    Atanh "atanh" Float (T) -> T, float1(libm::atanh), Library;
    Erf "erf" Float (T) -> T, float1(libm::erf), Library;
    Erfc "erfc" Float (T) -> T, float1(libm::erfc), Library;
    Gamma "tgamma" Float (T) -> T, float1(libm::tgamma), Library;
    Lgamma "lgamma" Float (T) -> T, float1(libm::lgamma), Library;
    Atan2 "atan2" Float (T, T) -> T, float2(libm::atan2), Library;
    Hypot "hypot" Float (T, T) -> T, float2(libm::hypot), Library;
    Pow "pow" Float (T, T) -> T, float2(libm::pow), Library;
    /// C's `fmod`: exact, with the dividend's sign.
    Fmod "fmod" Float (T, T) -> T, float2(libm::fmod), Library;
    Remainder "remainder" Float (T, T) -> T, float2(libm::remainder), Library;
    NextAfter "nextafter" Float (T, T) -> T, next_after, Library;
    Ldexp "ldexp" Float (T, I32) -> T, ldexp, Library;
}

impl Prim {
    pub fn from_name(name: &str) -> Option<Prim> {
        Prim::ALL.iter().copied().find(|prim| prim.info().name == name)
    }

    /// Which operand has the type `T`.
    pub fn typed_operand(self) -> usize {
        usize::from(self == Prim::Select)
    }

    pub fn is_commutative(self) -> bool {
        use Prim::*;
        matches!(self, Add | Mul | Min | Max | MulHi | And | Or | Xor | Eq | Ne | FMin | FMax)
    }
}
