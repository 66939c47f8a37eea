//! Parameters as hosts see them, and the raw ABI.
//!
//! A signature flattens into *slots*: one scalar or pointer each. A function's body takes the slots as its
//! parameters, and a launcher holds a kernel's arguments as one `u64` bit pattern per slot.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Space, Type};

/// The type of an array's element or of a parameter passed by value, laid out as in CUDA C.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueType {
    Scalar(Type),
    /// The real and imaginary parts, `F32` or `F64`, aligned to their whole size.
    Complex(Type),
    /// Lanes of one type, aligned to their whole size up to 16 bytes. Three take the room of four.
    Vec(Type, u32),
    Struct(Arc<StructType>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StructType {
    pub name: String,
    pub fields: Vec<Field>,
    pub size: u32,
    pub align: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: ValueType,
    pub offset: u32,
}

impl StructType {
    /// Lays the fields out as C does.
    pub fn new(name: String, fields: impl IntoIterator<Item = (String, ValueType)>) -> StructType {
        let (mut end, mut align) = (0u32, 1);
        let place = |(name, ty): (String, ValueType)| {
            let offset = end.next_multiple_of(ty.align());
            (end, align) = (offset + ty.size(), align.max(ty.align()));
            Field { name, ty, offset }
        };
        let fields = fields.into_iter().map(place).collect();
        StructType { name, fields, size: end.next_multiple_of(align), align }
    }
}

impl ValueType {
    pub fn size(&self) -> u32 {
        match self {
            ValueType::Scalar(ty) => ty.size(),
            ValueType::Complex(part) => 2 * part.size(),
            ValueType::Vec(lane, lanes) => lanes.next_power_of_two() * lane.size(),
            ValueType::Struct(layout) => layout.size,
        }
    }

    pub fn align(&self) -> u32 {
        if let ValueType::Struct(layout) = self { layout.align } else { self.size().min(16) }
    }

    /// The scalars inside, in order, each with its offset in bytes.
    pub fn leaves(&self) -> Vec<(u32, Type)> {
        let repeated = |ty: Type, count: u32| (0..count).map(|at| (at * ty.size(), ty)).collect();
        match self {
            ValueType::Scalar(ty) => repeated(*ty, 1),
            ValueType::Complex(part) => repeated(*part, 2),
            ValueType::Vec(lane, lanes) => repeated(*lane, *lanes),
            ValueType::Struct(layout) => (layout.fields.iter())
                .flat_map(|field| {
                    field.ty.leaves().into_iter().map(|(offset, ty)| (field.offset + offset, ty))
                })
                .collect(),
        }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ValueType::Scalar(ty) => ty.fmt(out),
            ValueType::Complex(part) => write!(out, "c{}", 2 * part.bits()),
            ValueType::Vec(lane, lanes) => write!(out, "vec[{lane}, {lanes}]"),
            ValueType::Struct(layout) => out.write_str(&layout.name),
        }
    }
}

/// What an array's type promises about its strides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    Strided,
    C,
    F,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ArrayType {
    pub element: ValueType,
    pub rank: u32,
    pub layout: Layout,
}

impl fmt::Display for ArrayType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let dense = match self.layout {
            Layout::Strided => None,
            Layout::C => self.rank.checked_sub(1),
            Layout::F => Some(0),
        };
        let axes = (0..self.rank).map(|axis| if dense == Some(axis) { "::1" } else { ":" }).join(", ");
        write!(out, "{}[{}]", self.element, if self.rank == 0 { "()" } else { &axes })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ParamKind {
    /// One slot for each leaf.
    Value(ValueType),
    /// `ptr[T]`: one slot.
    Pointer(ValueType),
    /// The data pointer, the extents and, if the layout is `Strided`, the strides in elements. Launchers refuse
    /// a pointer that is not aligned for the element, a negative extent, and strides that break a fixed layout.
    Array(ArrayType),
}

impl fmt::Display for ParamKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ParamKind::Value(ty) => ty.fmt(out),
            ParamKind::Pointer(element) => write!(out, "ptr[{element}]"),
            ParamKind::Array(array) => array.fmt(out),
        }
    }
}

/// A parameter that is passed at launch; `const` parameters are not.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ParamKind,
    /// The kernel never writes through this array or pointer. The passes work it out; until then it is false.
    pub read_only: bool,
}

impl Param {
    pub fn new(name: impl Into<String>, kind: ParamKind) -> Param {
        Param { name: name.into(), kind, read_only: false }
    }

    fn slot_count(&self) -> usize {
        match &self.kind {
            ParamKind::Value(ty) => ty.leaves().len(),
            ParamKind::Pointer(_) => 1,
            ParamKind::Array(array) => {
                1 + array.rank as usize * (1 + usize::from(array.layout == Layout::Strided))
            }
        }
    }
}

/// Which part of its parameter a slot is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotRole {
    /// A leaf of a value, at this many bytes into it.
    Leaf(u32),
    Data,
    Extent(u32),
    Stride(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// The parameter's position in the signature.
    pub param: usize,
    pub role: SlotRole,
    pub ty: Type,
    /// The slot's place in a buffer that holds all the raw parameters, each at its own alignment.
    pub offset: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Signature {
    pub params: Vec<Param>,
}

impl Signature {
    /// Every slot, in order. A slot starts a raw parameter unless its role is a `Leaf` past offset 0.
    pub fn slots(&self) -> Vec<Slot> {
        self.lay_out().0
    }

    /// The size of the buffer that holds all the raw parameters.
    pub fn buffer_size(&self) -> u32 {
        self.lay_out().1
    }

    /// The positions of each parameter's slots.
    pub fn slot_ranges(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.params.iter().scan(0, |next, param| {
            let first = std::mem::replace(next, *next + param.slot_count());
            Some(first..*next)
        })
    }

    fn lay_out(&self) -> (Vec<Slot>, u32) {
        let (mut slots, mut end) = (Vec::new(), 0u32);
        for (param, each) in self.params.iter().enumerate() {
            if let ParamKind::Value(value) = &each.kind {
                let start = end.next_multiple_of(value.align());
                let leaf = |(at, ty)| Slot { param, role: SlotRole::Leaf(at), ty, offset: start + at };
                slots.extend(value.leaves().into_iter().map(leaf));
                end = start + value.size();
                continue;
            }
            let rank = if let ParamKind::Array(array) = &each.kind { array.rank } else { 0 };
            let shape = (0..rank).map(SlotRole::Extent).chain((0..rank).map(SlotRole::Stride));
            for role in std::iter::once(SlotRole::Data).chain(shape).take(each.slot_count()) {
                let ty = if role == SlotRole::Data { Type::Ptr(Space::Global) } else { Type::I64 };
                let offset = end.next_multiple_of(8);
                slots.push(Slot { param, role, ty, offset });
                end = offset + 8;
            }
        }
        (slots, end)
    }
}
