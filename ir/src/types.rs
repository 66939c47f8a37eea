//! The types of IR values, and constants of those types.

use std::fmt;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

/// The memory that a pointer points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    Global,
    Shared,
    Local,
    Constant,
    /// Any of the others, known only at run time.
    Generic,
}

/// The type of a value. A `Bool` takes one byte in memory, where anything but 0 reads as true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    Ptr(Space),
}

impl Type {
    /// Every type that is not a pointer.
    pub const SCALARS: [Type; 13] = {
        use Type::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, Bf16, F32, F64]
    };

    /// The name in source and in printed IR.
    pub fn name(self) -> &'static str {
        match self {
            Type::Bool => "bool",
            Type::I8 => "i8",
            Type::I16 => "i16",
            Type::I32 => "i32",
            Type::I64 => "i64",
            Type::U8 => "u8",
            Type::U16 => "u16",
            Type::U32 => "u32",
            Type::U64 => "u64",
            Type::F16 => "f16",
            Type::Bf16 => "bf16",
            Type::F32 => "f32",
            Type::F64 => "f64",
            Type::Ptr(Space::Global) => "ptr.global",
            Type::Ptr(Space::Shared) => "ptr.shared",
            Type::Ptr(Space::Local) => "ptr.local",
            Type::Ptr(Space::Constant) => "ptr.constant",
            Type::Ptr(Space::Generic) => "ptr.generic",
        }
    }

    /// The scalar type with this name.
    pub fn from_name(name: &str) -> Option<Type> {
        Type::SCALARS.into_iter().find(|ty| ty.name() == name)
    }

    /// The integer type of `bits` bits, which must be 8, 16, 32 or 64.
    pub fn int(bits: u32, signed: bool) -> Type {
        let first = if signed { 1 } else { 5 };
        Type::SCALARS[first + (bits / 8).ilog2() as usize]
    }

    /// Bytes in memory, which is also the alignment.
    #[inline]
    pub fn size(self) -> u32 {
        match self {
            Type::Bool | Type::I8 | Type::U8 => 1,
            Type::I16 | Type::U16 | Type::F16 | Type::Bf16 => 2,
            Type::I32 | Type::U32 | Type::F32 => 4,
            Type::I64 | Type::U64 | Type::F64 | Type::Ptr(_) => 8,
        }
    }

    /// Bits in a register: 1 for `Bool`.
    #[inline]
    pub fn bits(self) -> u32 {
        if self == Type::Bool { 1 } else { 8 * self.size() }
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Type::I8 | Type::I16 | Type::I32 | Type::I64)
    }

    #[inline]
    pub fn is_unsigned(self) -> bool {
        matches!(self, Type::U8 | Type::U16 | Type::U32 | Type::U64)
    }

    /// Whether this is an integer type; `Bool` is not one.
    #[inline]
    pub fn is_int(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Type::F16 | Type::Bf16 | Type::F32 | Type::F64)
    }

    /// The space of a pointer type.
    pub fn space(self) -> Option<Space> {
        if let Type::Ptr(space) = self { Some(space) } else { None }
    }

    /// The least and greatest values of an integer type or `Bool`.
    #[inline]
    pub fn range(self) -> (i128, i128) {
        let count = 1i128 << self.bits();
        if self.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    /// Keeps the bits that this type has. Every value is held in a `u64` in this form.
    #[inline]
    pub fn wrap(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.bits()))
    }

    /// Sign-extends a signed integer's bits; other types' are unchanged.
    #[inline]
    pub fn extend(self, bits: u64) -> i64 {
        let spare = if self.is_signed() { 64 - self.bits() } else { 0 };
        (bits << spare) as i64 >> spare
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// A typed bit pattern, zero-extended. The only constant pointer is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Const {
    pub ty: Type,
    pub bits: u64,
}

impl Const {
    /// `value` wrapped to an integer type.
    #[inline]
    pub fn int(ty: Type, value: i64) -> Const {
        Const { ty, bits: ty.wrap(value as u64) }
    }

    #[inline]
    pub fn bool(value: bool) -> Const {
        Const { ty: Type::Bool, bits: value.into() }
    }

    /// `value` rounded, once, to a float type.
    #[inline(always)]
    pub fn float(ty: Type, value: f64) -> Const {
        let bits = match ty {
            Type::F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
            Type::Bf16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
            Type::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        Const { ty, bits }
    }

    /// The exact value of an integer or `Bool`.
    #[inline]
    pub fn as_int(self) -> i128 {
        if self.ty.is_signed() { self.ty.extend(self.bits).into() } else { self.bits.into() }
    }

    /// The exact value of a float.
    #[inline(always)]
    pub fn as_float(self) -> f64 {
        match self.ty {
            Type::F16 => f16::from_bits(self.bits as u16).into(),
            Type::Bf16 => bf16::from_bits(self.bits as u16).into(),
            Type::F32 => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }
}

/// Narrows so that rounding the result again, to a 16-bit type, equals rounding `value` once.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || value.is_nan() {
        return nearest;
    }
    let went_outwards = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(went_outwards)) | 1)
}

/// Prints as Python does.
impl fmt::Display for Const {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.ty {
            Type::Bool => out.write_str(if self.bits == 0 { "False" } else { "True" }),
            Type::Ptr(_) => write!(out, "{:#x}", self.bits),
            ty if ty.is_int() => write!(out, "{}", self.as_int()),
            _ => out.write_str(&float_text(*self)),
        }
    }
}

/// The fewest digits that read back as the same value of the same type, laid out as Python's `repr` does.
fn float_text(number: Const) -> String {
    let value = number.as_float();
    if !value.is_finite() {
        return value.to_string().to_lowercase();
    }
    let shortest = (0..17)
        .filter_map(|digits| format!("{value:.digits$e}").parse::<f64>().ok())
        .find(|&short| Const::float(number.ty, short) == number)
        .unwrap_or(value);
    let text = format!("{shortest:?}");
    match text.split_once('e') {
        Some((digits, power)) => format!("{digits}e{:+03}", power.parse::<i32>().unwrap_or(0)),
        None => text,
    }
}
