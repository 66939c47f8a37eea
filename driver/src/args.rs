//! Arguments, and checking them against a kernel's parameters.

use half::{bf16, f16};
use kcc_ir::{ArrayType, Const, Layout, Param, ParamKind, Plan, Type, ValueType, cast};

use crate::backend::little_endian;
use crate::buffer::bytes_of;
use crate::{Array, Buffer, Device, Element};

/// One argument of a launch. Numbers, `bool`s and references to arrays and buffers convert to it.
#[derive(Clone, Debug)]
pub enum Arg<'a> {
    /// For a scalar or complex parameter. It is converted, unless it is a float where an integer is wanted or
    /// the parameter's type cannot hold it.
    Scalar(Const),
    /// A value of exactly the parameter's type, with the bytes that it has in memory.
    Value(ValueType, &'a [u8]),
    /// For an array parameter, or for a `ptr[T]`, which gets the first element's address.
    Array(&'a Array),
}

impl<'a> Arg<'a> {
    /// A vector or struct, passed by value.
    pub fn value<T: Element>(value: &'a T) -> Arg<'a> {
        Arg::Value(T::value_type(), bytes_of(std::slice::from_ref(value)))
    }

    fn type_name(&self) -> String {
        match self {
            Arg::Scalar(number) => number.ty.to_string(),
            Arg::Value(ty, _) => ty.to_string(),
            Arg::Array(array) => {
                let (element, rank) = (array.element().clone(), array.shape().len() as u32);
                ArrayType { element, rank, layout: Layout::Strided }.to_string()
            }
        }
    }
}

macro_rules! scalars {
    ($value:ident => $bits:expr; $($rust:ty: $ty:ident),*) => {$(
        impl From<$rust> for Arg<'_> {
            fn from($value: $rust) -> Self {
                Arg::Scalar(Const { ty: Type::$ty, bits: Type::$ty.wrap($bits as u64) })
            }
        }
    )*};
}

scalars!(value => value; bool: Bool, i8: I8, i16: I16, i32: I32, i64: I64, isize: I64);
scalars!(value => value; u8: U8, u16: U16, u32: U32, u64: U64, usize: U64);
scalars!(value => value.to_bits(); f16: F16, bf16: Bf16, f32: F32, f64: F64);

impl From<Const> for Arg<'_> {
    fn from(number: Const) -> Self {
        Arg::Scalar(number)
    }
}

impl<'a> From<&'a Array> for Arg<'a> {
    fn from(array: &'a Array) -> Self {
        Arg::Array(array)
    }
}

impl<'a, T> From<&'a Buffer<T>> for Arg<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Arg::Array(buffer)
    }
}

/// Why an argument does not suit its parameter. It is worded only once a launch has failed.
#[derive(Clone, Copy)]
enum Mismatch {
    Type,
    Range(Const),
    Length(usize),
    Device,
    Alignment(u32),
    Layout(Layout),
}

/// Turns a kernel's arguments into its slots.
pub(crate) struct Binder {
    params: Vec<Binding>,
}

struct Binding {
    param: Param,
    slots: std::ops::Range<usize>,
    /// Those of a value.
    leaves: Vec<(u32, Type)>,
    /// What an array's or a pointer's address must be a multiple of.
    align: u32,
    /// For an array of numbers with any strides, which most parameters are: their type, and the rank.
    plain: Option<(Type, usize)>,
}

impl Binder {
    pub fn new(signature: &kcc_ir::Signature) -> Binder {
        let bindings = signature.params.iter().zip(signature.slot_ranges()).map(|(param, slots)| {
            let leaves = if let ParamKind::Value(ty) = &param.kind { ty.leaves() } else { Vec::new() };
            let (ParamKind::Value(element)
            | ParamKind::Pointer(element)
            | ParamKind::Array(ArrayType { element, .. })) = &param.kind;
            let plain = match param.kind {
                ParamKind::Array(ArrayType {
                    element: ValueType::Scalar(ty),
                    rank,
                    layout: Layout::Strided,
                }) => Some((ty, rank as usize)),
                _ => None,
            };
            Binding { param: param.clone(), slots, leaves, align: element.align(), plain }
        });
        Binder { params: bindings.collect() }
    }

    /// Fills the start of `slots`, or says why it cannot.
    pub fn bind(&self, device: &Device, args: &[Arg], slots: &mut [u64]) -> Result<(), String> {
        if args.len() != self.params.len() {
            let names: Vec<&str> = self.params.iter().map(|binding| binding.param.name.as_str()).collect();
            return Err(format!(
                "it takes ({}), but the number of arguments is {}",
                names.join(", "),
                args.len()
            ));
        }
        for (binding, arg) in self.params.iter().zip(args) {
            let slots = &mut slots[binding.slots.clone()];
            match arg {
                Arg::Array(array) if binding.plainly_takes(device, array) => fill(array, slots),
                _ => binding
                    .bind(device, arg, slots)
                    .map_err(|why| explain(why, &binding.param, arg, device))?,
            }
        }
        Ok(())
    }

    pub fn left_out_shapes(
        &self,
        device: &Device,
        args: &[Option<Arg>],
        plan: &Plan,
    ) -> Result<Vec<Vec<usize>>, String> {
        let (mut slots, mut left_out) = (Vec::new(), Vec::new());
        for (at, binding) in self.params.iter().enumerate() {
            let mut bits = vec![0; binding.slots.len()];
            let given = args.get(at).and_then(Option::as_ref);
            match given {
                Some(arg) => binding
                    .bind(device, arg, &mut bits)
                    .map_err(|why| explain(why, &binding.param, arg, device))?,
                None => left_out.push(binding),
            }
            slots.extend(bits.into_iter().map(|bits| given.map(|_| bits)));
        }
        plan.infer_extents(&mut slots);
        let shape = |Binding { param, slots: own, .. }: &Binding| {
            let (ParamKind::Array(ty), false) = (&param.kind, param.read_only) else { return None };
            let extents = &slots[own.start + 1..][..ty.rank as usize];
            extents.iter().map(|bits| bits.map(|bits| (bits as i64).max(0) as usize)).collect()
        };
        let missing = |binding: &Binding| format!("parameter `{}` has no argument", binding.param.name);
        left_out.into_iter().map(|binding| shape(binding).ok_or_else(|| missing(binding))).collect()
    }
}

impl Binding {
    /// A quick test that accepts most arrays, and none that [`Binding::bind`] would refuse.
    #[inline]
    fn plainly_takes(&self, device: &Device, array: &Array) -> bool {
        matches!(array.element(), &ValueType::Scalar(ty) if self.plain == Some((ty, array.shape().len())))
            && array.device() == device
            && array.address() & u64::from(self.align - 1) == 0
    }

    #[inline(never)]
    fn bind(&self, device: &Device, arg: &Arg, slots: &mut [u64]) -> Result<(), Mismatch> {
        match (&self.param.kind, arg) {
            (ParamKind::Array(ty), Arg::Array(array)) => {
                require(array.shape().len() == ty.rank as usize, Mismatch::Type)?;
                self.data_pointer(device, &ty.element, array)?;
                require(array.has_layout(ty.layout), Mismatch::Layout(ty.layout))?;
                fill(array, slots);
            }
            (ParamKind::Pointer(element), Arg::Array(array)) => {
                slots[0] = self.data_pointer(device, element, array)?
            }
            (ParamKind::Value(ValueType::Scalar(ty)), Arg::Scalar(number)) => {
                slots[0] = convert(*number, *ty)?
            }
            (ParamKind::Value(ValueType::Complex(part)), Arg::Scalar(number)) => {
                slots.copy_from_slice(&[convert(*number, *part)?, 0]);
            }
            (ParamKind::Value(wanted), Arg::Value(given, bytes)) if wanted == given => {
                require(bytes.len() == wanted.size() as usize, Mismatch::Length(bytes.len()))?;
                for (slot, &(offset, ty)) in slots.iter_mut().zip(&self.leaves) {
                    let bits = little_endian(&bytes[offset as usize..][..ty.size() as usize]);
                    *slot = if ty == Type::Bool { (bits != 0).into() } else { bits };
                }
            }
            _ => return Err(Mismatch::Type),
        }
        Ok(())
    }

    fn data_pointer(&self, device: &Device, element: &ValueType, array: &Array) -> Result<u64, Mismatch> {
        require(array.element() == element, Mismatch::Type)?;
        require(array.device() == device, Mismatch::Device)?;
        require(array.address() & u64::from(self.align - 1) == 0, Mismatch::Alignment(self.align))?;
        Ok(array.address())
    }
}

/// The address, the extents and, if there is room for them, the strides.
#[inline(always)]
fn fill(array: &Array, slots: &mut [u64]) {
    let (address, shape, strides) = (array.address(), array.shape(), array.strides());
    match (slots, shape, strides) {
        ([at, a, b], &[n], &[step]) => [*at, *a, *b] = [address, n as u64, step as u64],
        (slots, ..) => {
            slots[0] = address;
            let (extents, steps) = slots[1..].split_at_mut(shape.len());
            extents.iter_mut().zip(shape).for_each(|(slot, &extent)| *slot = extent as u64);
            steps.iter_mut().zip(strides).for_each(|(slot, &stride)| *slot = stride as u64);
        }
    }
}

#[inline]
fn require(condition: bool, otherwise: Mismatch) -> Result<(), Mismatch> {
    if condition { Ok(()) } else { Err(otherwise) }
}

#[inline]
fn convert(number: Const, ty: Type) -> Result<u64, Mismatch> {
    let number = Const { bits: number.ty.wrap(number.bits), ..number };
    if number.ty == ty {
        return Ok(number.bits);
    }
    require(number.ty.space().is_none() && (ty.is_float() || !number.ty.is_float()), Mismatch::Type)?;
    let converted = Const { ty, bits: cast(number.ty, ty, number.bits) };
    let fits = if ty.is_float() {
        converted.as_float().is_finite() || (number.ty.is_float() && !number.as_float().is_finite())
    } else {
        converted.as_int() == number.as_int()
    };
    require(fits, Mismatch::Range(number))?;
    Ok(converted.bits)
}

#[cold]
fn explain(mismatch: Mismatch, param: &Param, arg: &Arg, device: &Device) -> String {
    let (name, wanted) = (&param.name, &param.kind);
    let problem = match (mismatch, arg) {
        (Mismatch::Range(number), _) => format!("which cannot hold {number}"),
        (Mismatch::Length(bytes), _) => format!("but the argument has the wrong size, {bytes} bytes"),
        (Mismatch::Device, Arg::Array(array)) => {
            format!("but the argument {}", array.device().is_not(device))
        }
        (Mismatch::Alignment(align), Arg::Array(array)) => {
            format!("but the argument's address {:#x} is not aligned to {align} bytes", array.address())
        }
        (Mismatch::Layout(layout), Arg::Array(array)) => format!(
            "whose layout is contiguous in {} order, but the argument has shape {:?} and strides {:?}",
            if layout == Layout::C { "C" } else { "Fortran" },
            array.shape(),
            array.strides()
        ),
        _ => format!("but the argument is {}", arg.type_name()),
    };
    format!("parameter `{name}` is {wanted}, {problem}")
}
