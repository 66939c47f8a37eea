//! A terse way to build LLVM instructions, on values of any type.

use std::ffi::c_char;

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMAtomicRMWBinOp, core};
use inkwell::module::{FlagBehavior, Linkage, Module};
use inkwell::types::{BasicType, BasicTypeEnum, FunctionType};
use inkwell::values::{
    AsValueRef, BasicMetadataValueEnum, BasicValue, BasicValueEnum, CallSiteValue, FunctionValue,
    GlobalValue, InstructionOpcode as Opcode, InstructionValue, PointerValue,
};
use inkwell::{AddressSpace, FloatPredicate, IntPredicate};
use kcc_ir::{Const, FpMode, Space, Type};

use crate::{Address, Options, Target};

/// An LLVM value.
pub type Val<'c> = BasicValueEnum<'c>;
/// An LLVM type.
pub type Ty<'c> = BasicTypeEnum<'c>;

/// A module that is being built, and the place where instructions go.
pub struct Code<'c> {
    pub context: &'c Context,
    pub module: Module<'c>,
    pub(crate) builder: Builder<'c>,
    pub(crate) target: &'c dyn Target,
    pub options: &'c Options,
}

pub(crate) fn built<T>(result: Result<T, BuilderError>) -> T {
    result.expect("the builder is in a block, and the operands fit")
}

const UNNAMED: *const c_char = c"".as_ptr();

macro_rules! binary {
    ($($name:ident $opcode:ident,)*) => {$(
        #[doc = concat!("LLVM's `", stringify!($opcode), "`.")]
        pub fn $name(&self, a: Val<'c>, b: Val<'c>) -> Val<'c> {
            self.binary(Opcode::$opcode, a, b)
        }
    )*};
}

/// Types and constants.
impl<'c> Code<'c> {
    /// The type of a value in a register.
    pub fn ty(&self, ty: Type) -> Ty<'c> {
        match ty {
            Type::F16 => self.context.f16_type().into(),
            Type::Bf16 => self.context.bf16_type().into(),
            Type::F32 => self.context.f32_type().into(),
            Type::F64 => self.context.f64_type().into(),
            Type::Ptr(space) => self.pointer_type(self.target.address_space(space)),
            _ => self.int_type(ty.bits()),
        }
    }

    pub fn int_type(&self, bits: u32) -> Ty<'c> {
        // SAFETY: the context is live, and the result is a basic type.
        unsafe { Ty::new(core::LLVMIntTypeInContext(self.context.raw(), bits)) }
    }

    pub fn pointer_type(&self, address_space: u16) -> Ty<'c> {
        self.context.ptr_type(AddressSpace::from(address_space)).into()
    }

    pub fn bytes_type(&self, count: u32) -> Ty<'c> {
        self.context.i8_type().array_type(count).into()
    }

    pub fn function_type(&self, result: Option<Ty<'c>>, params: &[Ty<'c>]) -> FunctionType<'c> {
        let params: Vec<_> = params.iter().map(|&ty| ty.into()).collect();
        result
            .map_or_else(|| self.context.void_type().fn_type(&params, false), |ty| ty.fn_type(&params, false))
    }

    pub fn constant(&self, Const { ty, bits }: Const) -> Val<'c> {
        if ty.space().is_some() {
            return self.ty(ty).const_zero();
        }
        self.bitcast(self.int_type(ty.bits()).into_int_type().const_int(bits, false).into(), self.ty(ty))
    }

    /// An integer constant of the same type as `like`.
    pub fn int_like(&self, like: Val<'c>, value: i64) -> Val<'c> {
        like.get_type().into_int_type().const_int(value as u64, true).into()
    }

    pub fn int(&self, ty: Type, value: i64) -> Val<'c> {
        self.constant(Const::int(ty, value))
    }

    pub fn i32(&self, value: i64) -> Val<'c> {
        self.int(Type::I32, value)
    }

    pub fn bool(&self, value: bool) -> Val<'c> {
        self.constant(Const::bool(value))
    }

    pub fn is_fast(&self) -> bool {
        self.options.fp == FpMode::Fast
    }

    /// Whether `a * b + c` may be fused.
    pub fn fuses(&self) -> bool {
        self.options.optimise && self.options.fp != FpMode::Strict
    }
}

/// Globals and attributes.
impl<'c> Code<'c> {
    /// An internal global. Without contents, they are unspecified.
    pub fn global(&self, name: &str, space: Space, bytes: u32, contents: Option<&[u8]>) -> GlobalValue<'c> {
        let ty = self.bytes_type(bytes);
        let global = self.module.add_global(ty, Some(self.target.address_space(space).into()), name);
        global.set_linkage(Linkage::Internal);
        global.set_constant(contents.is_some());
        match contents {
            Some(contents) => global.set_initializer(&self.context.const_string(contents, false)),
            None => global.set_initializer(&ty.into_array_type().get_undef()),
        }
        global
    }

    pub fn set_module_flag(&self, name: &str, value: i64) {
        if self.module.get_flag(name).is_none() {
            self.module.add_basic_value_flag(name, FlagBehavior::Override, self.i32(value));
        }
    }

    /// One of LLVM's own attributes; `value` is 0 for those that take none.
    pub fn attribute(&self, name: &str, value: u64) -> Attribute {
        self.context.create_enum_attribute(Attribute::get_named_enum_kind_id(name), value)
    }

    pub fn set_string_attribute(&self, function: FunctionValue, name: &str, value: &str) {
        function.add_attribute(AttributeLoc::Function, self.context.create_string_attribute(name, value));
    }

    /// Attaches empty metadata to the instruction that made a value.
    pub fn mark(&self, value: Val<'c>, kind: &str) {
        let inst = value.as_instruction_value().expect("only instructions are marked");
        let marked = inst.set_metadata(self.context.metadata_node(&[]), self.context.get_kind_id(kind));
        marked.expect("the metadata is a node");
    }
}

/// Arithmetic.
impl<'c> Code<'c> {
    binary! { add Add, sub Sub, mul Mul, xor Xor, shl Shl, lshr LShr, ashr AShr, }

    pub fn binary(&self, opcode: Opcode, a: Val<'c>, b: Val<'c>) -> Val<'c> {
        built(self.builder.build_binop(opcode, a, b, ""))
    }

    pub fn and(&self, a: Val<'c>, b: Val<'c>) -> Val<'c> {
        match [a, b].map(|value| value == self.int_like(a, -1)) {
            [true, _] => b,
            [_, true] => a,
            _ => self.binary(Opcode::And, a, b),
        }
    }

    pub fn or(&self, a: Val<'c>, b: Val<'c>) -> Val<'c> {
        if a == self.int_like(a, 0) { b } else { self.binary(Opcode::Or, a, b) }
    }

    pub fn not(&self, value: Val<'c>) -> Val<'c> {
        self.xor(value, self.int_like(value, -1))
    }

    pub fn neg(&self, value: Val<'c>) -> Val<'c> {
        self.sub(self.int_like(value, 0), value)
    }

    pub fn icmp(&self, predicate: IntPredicate, a: Val<'c>, b: Val<'c>) -> Val<'c> {
        built(self.builder.build_int_compare(predicate, a.into_int_value(), b.into_int_value(), "")).into()
    }

    /// Compares an integer with a constant.
    pub fn icmp_with(&self, predicate: IntPredicate, a: Val<'c>, b: i64) -> Val<'c> {
        self.icmp(predicate, a, self.int_like(a, b))
    }

    pub fn fcmp(&self, predicate: FloatPredicate, a: Val<'c>, b: Val<'c>) -> Val<'c> {
        built(self.builder.build_float_compare(predicate, a.into_float_value(), b.into_float_value(), ""))
            .into()
    }

    pub fn select(&self, condition: Val<'c>, a: Val<'c>, b: Val<'c>) -> Val<'c> {
        if a == b || condition == self.bool(true) {
            return a;
        }
        built(self.builder.build_select(condition.into_int_value(), a, b, ""))
    }

    /// A conversion, which is nothing if the value has the type already.
    pub fn convert(&self, opcode: Opcode, value: Val<'c>, to: Ty<'c>) -> Val<'c> {
        if value.get_type() == to { value } else { built(self.builder.build_cast(opcode, value, to, "")) }
    }

    pub fn bitcast(&self, value: Val<'c>, to: Ty<'c>) -> Val<'c> {
        self.convert(Opcode::BitCast, value, to)
    }

    /// Truncates or extends an integer.
    pub fn resize(&self, value: Val<'c>, bits: u32, signed: bool) -> Val<'c> {
        let to = self.int_type(bits).into_int_type();
        built(self.builder.build_int_cast_sign_flag(value.into_int_value(), to, signed, "")).into()
    }

    /// A scalar's bits, zero-extended.
    pub fn to_word(&self, value: Val<'c>, ty: Type, bits: u32) -> Val<'c> {
        self.resize(self.bitcast(value, self.int_type(ty.bits())), bits, false)
    }

    /// The scalar whose bits are the low ones of a word.
    pub fn of_word(&self, word: Val<'c>, ty: Type) -> Val<'c> {
        self.bitcast(self.resize(word, ty.bits(), false), self.ty(ty))
    }

    /// A vector of the values, or the only one.
    pub fn pack(&self, lanes: &[Val<'c>]) -> Val<'c> {
        if let [only] = lanes {
            return *only;
        }
        let empty = self.packed_type(lanes[0].get_type(), lanes.len() as u32).into_vector_type().get_poison();
        let insert = |vector, (at, &lane)| {
            built(self.builder.build_insert_element(vector, lane, self.i32(at).into_int_value(), ""))
        };
        (0..).zip(lanes).fold(empty, insert).into()
    }

    /// The type that [`Code::pack`] gives.
    pub fn packed_type(&self, lane: Ty<'c>, count: u32) -> Ty<'c> {
        match lane {
            _ if count == 1 => lane,
            Ty::FloatType(lane) => lane.vec_type(count).into(),
            _ => lane.into_int_type().vec_type(count).into(),
        }
    }

    /// The parts of a vector or struct, or else the value itself.
    pub fn unpack(&self, value: Val<'c>) -> Vec<Val<'c>> {
        match value {
            Val::VectorValue(vector) => (0..vector.get_type().get_size().into())
                .map(|at| {
                    built(self.builder.build_extract_element(vector, self.i32(at).into_int_value(), ""))
                })
                .collect(),
            Val::StructValue(fields) => (0..fields.get_type().count_fields())
                .map(|at| built(self.builder.build_extract_value(fields, at, "")))
                .collect(),
            _ => vec![value],
        }
    }
}

/// Calls.
impl<'c> Code<'c> {
    fn call_pointer(
        &self,
        ty: FunctionType<'c>,
        callee: PointerValue<'c>,
        args: &[Val<'c>],
    ) -> CallSiteValue<'c> {
        let args: Vec<BasicMetadataValueEnum> = args.iter().map(|&arg| arg.into()).collect();
        built(self.builder.build_indirect_call(ty, callee, &args, ""))
    }

    pub(crate) fn call_type(&self, results: &[Ty<'c>], args: &[Val<'c>]) -> FunctionType<'c> {
        let result = match results {
            [] | [_] => results.first().copied(),
            _ => Some(self.context.struct_type(results, false).into()),
        };
        self.function_type(result, &args.iter().map(Val::get_type).collect::<Vec<_>>())
    }

    pub(crate) fn call_named(&self, name: &str, results: &[Ty<'c>], args: &[Val<'c>]) -> CallSiteValue<'c> {
        let ty = self.call_type(results, args);
        let callee =
            self.module.get_function(name).unwrap_or_else(|| self.module.add_function(name, ty, None));
        self.call_pointer(ty, callee.as_global_value().as_pointer_value(), args)
    }

    /// The results of a call that may involve other threads, and so must stay under the same conditions.
    pub(crate) fn convergent(&self, call: CallSiteValue<'c>) -> Vec<Val<'c>> {
        call.add_attribute(AttributeLoc::Function, self.attribute("convergent", 0));
        call.try_as_basic_value().basic().map_or_else(Vec::new, |result| self.unpack(result))
    }

    /// Calls an intrinsic or a library's function, declaring it if need be.
    pub fn call(&self, name: &str, result: Ty<'c>, args: &[Val<'c>]) -> Val<'c> {
        self.call_named(name, &[result], args).try_as_basic_value().unwrap_basic()
    }

    /// As [`Code::call`], for a function that gives nothing.
    pub fn call_void(&self, name: &str, args: &[Val<'c>]) {
        self.call_named(name, &[], args);
    }

    /// Calls an intrinsic that is overloaded on, and gives, the type of its first operand.
    pub fn intrinsic(&self, name: &str, args: &[Val<'c>]) -> Val<'c> {
        let ty = args[0].get_type();
        self.call(&format!("{name}.{}", Self::suffix(ty)), ty, args)
    }

    /// What an intrinsic's name calls an integer type, `f32` or `f64`.
    pub fn suffix(ty: Ty) -> String {
        match ty {
            Ty::FloatType(ty) => format!("f{}", ty.get_bit_width()),
            _ => format!("i{}", ty.into_int_type().get_bit_width()),
        }
    }

    /// Inline assembly that may do anything.
    pub fn asm(
        &self,
        template: &str,
        constraints: &str,
        results: &[Ty<'c>],
        args: &[Val<'c>],
    ) -> Vec<Val<'c>> {
        let ty = self.call_type(results, args);
        let constraints =
            format!("{constraints}{}~{{memory}}", if constraints.is_empty() { "" } else { "," });
        let asm = self.context.create_inline_asm(ty, template.into(), constraints, true, false, None, false);
        self.convergent(self.call_pointer(ty, asm, args))
    }
}

/// Memory.
impl<'c> Code<'c> {
    /// `base` plus `count` of `unit` bytes, which may point anywhere.
    pub fn advance(&self, base: Val<'c>, unit: u32, count: Val<'c>) -> Val<'c> {
        if count == self.int_like(count, 0) {
            return base;
        }
        let (base, count) = (base.into_pointer_value(), count.into_int_value());
        // SAFETY: one index fits any element type.
        built(unsafe { self.builder.build_gep(self.bytes_type(unit), base, &[count], "") }).into()
    }

    pub fn pointer(&self, address: Address<'c>) -> Val<'c> {
        self.advance(address.base, 1, self.int(Type::I64, address.offset))
    }

    pub fn load(&self, ty: Ty<'c>, pointer: Val<'c>, align: u32) -> Val<'c> {
        let value = built(self.builder.build_load(ty, pointer.into_pointer_value(), ""));
        // SAFETY: the value is a load.
        unsafe { core::LLVMSetAlignment(value.as_value_ref(), align) };
        value
    }

    /// Loads what nothing writes during the launch.
    pub fn load_invariant(&self, ty: Ty<'c>, pointer: Val<'c>, align: u32) -> Val<'c> {
        let value = self.load(ty, pointer, align);
        self.mark(value, "invariant.load");
        value
    }

    pub fn store(&self, pointer: Val<'c>, value: Val<'c>, align: u32) -> InstructionValue<'c> {
        let store = built(self.builder.build_store(pointer.into_pointer_value(), value));
        // SAFETY: the instruction is a store.
        unsafe { core::LLVMSetAlignment(store.as_value_ref(), align) };
        store
    }

    fn scope_id(&self, scope: &str) -> u32 {
        // SAFETY: the context is live, and the name's length is given.
        unsafe { core::LLVMGetSyncScopeID(self.context.raw(), scope.as_ptr().cast(), scope.len()) }
    }

    /// Makes a load or store atomic.
    pub(crate) fn make_atomic(&self, access: impl AsValueRef, order: LLVMAtomicOrdering, scope: &str) {
        // SAFETY: callers pass a load or a store.
        unsafe {
            core::LLVMSetOrdering(access.as_value_ref(), order);
            core::LLVMSetAtomicSyncScopeID(access.as_value_ref(), self.scope_id(scope));
        }
    }

    pub fn fence(&self, order: LLVMAtomicOrdering, scope: &str) {
        // SAFETY: the builder is in a block.
        unsafe {
            core::LLVMBuildFenceSyncScope(self.builder.as_mut_ptr(), order, self.scope_id(scope), UNNAMED)
        };
    }

    /// LLVM's `atomicrmw`.
    pub fn atomic_update(
        &self,
        op: LLVMAtomicRMWBinOp,
        [pointer, value]: [Val<'c>; 2],
        order: LLVMAtomicOrdering,
        scope: &str,
    ) -> Val<'c> {
        let [pointer, value] = [pointer, value].map(|operand| operand.as_value_ref());
        let (builder, scope) = (self.builder.as_mut_ptr(), self.scope_id(scope));
        // SAFETY: the builder is in a block, and the result has the type of `value`.
        unsafe { Val::new(core::LLVMBuildAtomicRMWSyncScope(builder, op, pointer, value, order, scope)) }
    }

    /// LLVM's `cmpxchg`, given the orders for success and failure; gives the old value.
    pub(crate) fn compare_exchange(
        &self,
        operands: [Val<'c>; 3],
        [success, failure]: [LLVMAtomicOrdering; 2],
        scope: &str,
    ) -> Val<'c> {
        let [pointer, old, new] = operands.map(|operand| operand.as_value_ref());
        let (builder, scope) = (self.builder.as_mut_ptr(), self.scope_id(scope));
        // SAFETY: the builder is in a block, and the result is a struct.
        let pair = unsafe {
            Val::new(core::LLVMBuildAtomicCmpXchgSyncScope(
                builder, pointer, old, new, success, failure, scope,
            ))
        };
        built(self.builder.build_extract_value(pair.into_struct_value(), 0, ""))
    }
}
