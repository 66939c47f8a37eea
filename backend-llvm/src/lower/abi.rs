//! How a function receives its parameters and returns its result: as CUDA C and HIP would.

use inkwell::GlobalVisibility;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::types::AnyType;
use inkwell::values::{BasicValue, FunctionValue, InstructionOpcode as Opcode};
use kcc_ir::{Function, FunctionKind, ParamKind, Space, Type, ValueType};

use super::memory::{of_memory, to_memory};
use crate::code::built;
use crate::{Code, Machine, Ty, Val};

/// One parameter of the LLVM function.
enum Raw<'f> {
    Scalar(Type),
    /// A pointer, with this attribute and in this address space, to a copy of the value.
    Aggregate(&'f ValueType, &'static str, u16),
}

fn is_kernel(func: &Function) -> bool {
    matches!(func.kind, FunctionKind::Kernel(_))
}

fn raw_params<'f>(code: &Code, func: &'f Function) -> Vec<Raw<'f>> {
    let mut raw = Vec::new();
    for (param, slots) in func.signature.params.iter().zip(func.signature.slot_ranges()) {
        match (&param.kind, code.target.aggregate_param(is_kernel(func))) {
            (ParamKind::Value(ty), Some((attribute, space))) if !matches!(ty, ValueType::Scalar(_)) => {
                raw.push(Raw::Aggregate(ty, attribute, space));
            }
            _ => raw.extend(func.params()[slots].iter().map(|&slot| Raw::Scalar(func.ty(slot)))),
        }
    }
    raw
}

/// The type in which device functions pass a value: C's pointers are generic.
pub fn c_type(ty: Type) -> Type {
    if ty.space().is_some() { Type::Ptr(Space::Generic) } else { ty }
}

pub fn to_c<'c>(code: &Code<'c>, value: Val<'c>, ty: Type) -> Val<'c> {
    code.convert(Opcode::AddrSpaceCast, value, code.ty(c_type(ty)))
}

pub fn of_c<'c>(code: &Code<'c>, value: Val<'c>, ty: Type) -> Val<'c> {
    code.convert(Opcode::AddrSpaceCast, value, code.ty(ty))
}

/// The fields of a result that is not a scalar: its leaves, with `None` for each byte of padding that LLVM
/// would not add itself.
fn result_fields(result: &ValueType) -> Vec<Option<Type>> {
    let (mut fields, mut end) = (Vec::new(), 0u32);
    for (offset, ty) in result.leaves() {
        if end.next_multiple_of(ty.size()) != offset {
            fields.extend((end..offset).map(|_| None));
        }
        fields.push(Some(ty));
        end = offset + ty.size();
    }
    fields.extend((end..result.size()).map(|_| None));
    fields
}

fn result_type<'c>(code: &Code<'c>, result: &ValueType) -> Ty<'c> {
    if let ValueType::Scalar(ty) = result {
        return code.ty(*ty);
    }
    let field = |ty: Option<Type>| code.ty(ty.filter(|&ty| ty != Type::Bool).unwrap_or(Type::U8));
    code.context.struct_type(&result_fields(result).into_iter().map(field).collect::<Vec<_>>(), false).into()
}

pub fn declare<'c>(code: &Code<'c>, func: &Function, facts: &Machine) -> FunctionValue<'c> {
    let raw = raw_params(code, func);
    let param_type = |raw: &Raw| match *raw {
        Raw::Aggregate(_, _, space) => code.pointer_type(space),
        Raw::Scalar(ty) if is_kernel(func) => code.ty(if ty == Type::Bool { Type::U8 } else { ty }),
        Raw::Scalar(ty) => code.ty(c_type(ty)),
    };
    let result = if let FunctionKind::Device(result) = &func.kind { result.as_ref() } else { None };
    let params: Vec<_> = raw.iter().map(param_type).collect();
    let ty = code.function_type(result.map(|result| result_type(code, result)), &params);
    let function = code.module.add_function(&func.symbol, ty, None);
    function.as_global_value().set_visibility(GlobalVisibility::Protected);

    let set = |place, name, value| function.add_attribute(place, code.attribute(name, value));
    let extend = |place, ty: Type| {
        if !is_kernel(func) && !ty.is_float() && ty.bits() < 32 {
            set(place, if ty.is_signed() { "signext" } else { "zeroext" }, 0);
        }
    };
    set(AttributeLoc::Function, "convergent", 0);
    set(AttributeLoc::Function, "nounwind", 0);
    for (place, raw) in (0..).map(AttributeLoc::Param).zip(&raw) {
        match *raw {
            Raw::Scalar(ty) => extend(place, ty),
            Raw::Aggregate(ty, attribute, _) => {
                let (kind, bytes) =
                    (Attribute::get_named_enum_kind_id(attribute), code.bytes_type(ty.size()));
                function
                    .add_attribute(place, code.context.create_type_attribute(kind, bytes.as_any_type_enum()));
                set(place, "align", ty.align().into());
            }
        }
    }
    match result {
        Some(ValueType::Scalar(ty)) => extend(AttributeLoc::Return, *ty),
        Some(other) => set(AttributeLoc::Return, "alignstack", other.align().into()),
        None if is_kernel(func) => function.set_call_conventions(facts.kernel_convention),
        None => {}
    }
    if code.is_fast() {
        code.set_string_attribute(function, "denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
    function
}

/// The value of each slot.
pub fn receive<'c>(code: &Code<'c>, func: &Function, function: FunctionValue<'c>) -> Vec<Val<'c>> {
    let mut slots = Vec::new();
    for (raw, value) in raw_params(code, func).into_iter().zip(function.get_param_iter()) {
        match raw {
            Raw::Scalar(Type::Bool) => slots.push(of_memory(code, value, Type::Bool)),
            Raw::Scalar(ty) => slots.push(of_c(code, value, ty)),
            Raw::Aggregate(whole, ..) => slots.extend(whole.leaves().into_iter().map(|(offset, ty)| {
                let pointer = code.advance(value, 1, code.i32(offset.into()));
                of_memory(code, code.load(code.int_type(8 * ty.size()), pointer, ty.size()), ty)
            })),
        }
    }
    slots
}

/// Returns the leaves of the function's result.
pub fn give_back<'c>(code: &Code<'c>, func: &Function, leaves: &[Val<'c>]) {
    let result = match &func.kind {
        FunctionKind::Device(Some(ValueType::Scalar(_))) => Some(leaves[0]),
        FunctionKind::Device(Some(result)) => {
            let places = (0..).zip(result_fields(result)).filter_map(|(at, ty)| Some((at, ty?)));
            let empty = result_type(code, result).const_zero();
            Some(places.zip(leaves).fold(empty, |whole, ((at, ty), &leaf)| {
                let leaf = if ty == Type::Bool { to_memory(code, leaf, ty) } else { leaf };
                built(code.builder.build_insert_value(whole.into_struct_value(), leaf, at, ""))
                    .as_basic_value_enum()
            }))
        }
        _ => None,
    };
    built(code.builder.build_return(result.as_ref().map(|value| value as &dyn BasicValue)));
}
