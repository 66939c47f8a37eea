//! What AMDGPU does its own way.

use std::sync::Once;

use kcc_backend_llvm::inkwell::llvm_sys::LLVMAtomicRMWBinOp::{self, *};
use kcc_backend_llvm::inkwell::module::Linkage;
use kcc_backend_llvm::inkwell::targets::{self, InitializationConfig};
use kcc_backend_llvm::inkwell::types::BasicTypeEnum;
use kcc_backend_llvm::inkwell::values::{CallSiteValue, FunctionValue, InstructionOpcode};
use kcc_backend_llvm::{
    Atomic, Code, Error, Machine, Register, Result, Target, Transfer, Val, block_threads,
};
use kcc_ir::{
    AtomicOp, Axis, Barrier, Function, FunctionKind, MAX_BLOCK_THREADS, Matrix, Op, Prim, Scope, Shuffle,
    Space, Type,
};

use crate::{Gfx, waves};

/// Offsets among code object 5's hidden arguments, and in the dispatch packet.
const BLOCK_COUNTS: i64 = 0;
const GROUP_SIZES: i64 = 12;
const GROUP_SEGMENT_SIZE: i64 = 28;

/// Reads an integer from the structure that an intrinsic points at.
fn field<'c>(code: &Code<'c>, structure: &str, offset: i64, bytes: u32) -> Val<'c> {
    let pointer = code.advance(code.call(structure, code.pointer_type(4), &[]), 1, code.i32(offset));
    code.resize(code.load_invariant(code.int_type(8 * bytes), pointer, bytes), 32, false)
}

fn atomic_opcode(op: AtomicOp, ty: Type) -> Option<LLVMAtomicRMWBinOp> {
    Some(match op {
        // LLVM 22 can add 16-bit floats in shared memory outside its own retry loop, which loses updates.
        _ if ty.is_float() && ty.bits() == 16 => return None,
        AtomicOp::Exch => LLVMAtomicRMWBinOpXchg,
        AtomicOp::Add if ty.is_float() => LLVMAtomicRMWBinOpFAdd,
        _ if ty.is_float() => return None,
        AtomicOp::Add => LLVMAtomicRMWBinOpAdd,
        AtomicOp::Min if ty.is_signed() => LLVMAtomicRMWBinOpMin,
        AtomicOp::Max if ty.is_signed() => LLVMAtomicRMWBinOpMax,
        AtomicOp::Min => LLVMAtomicRMWBinOpUMin,
        AtomicOp::Max => LLVMAtomicRMWBinOpUMax,
        AtomicOp::And => LLVMAtomicRMWBinOpAnd,
        AtomicOp::Or => LLVMAtomicRMWBinOpOr,
        AtomicOp::Xor => LLVMAtomicRMWBinOpXor,
        AtomicOp::Inc => LLVMAtomicRMWBinOpUIncWrap,
        AtomicOp::Dec => LLVMAtomicRMWBinOpUDecWrap,
        _ => return None,
    })
}

impl Target for Gfx {
    fn initialise(&self) {
        static ONCE: Once = Once::new();
        let config = InitializationConfig { disassembler: false, ..InitializationConfig::default() };
        ONCE.call_once(|| targets::Target::initialize_amd_gpu(&config));
    }

    fn machine(&self, _: &kcc_ir::Module) -> Machine {
        Machine {
            triple: "amdgcn-amd-amdhsa",
            cpu: self.to_string(),
            // With 16-bit registers, LLVM 22 at -O0 can copy only half of a 32-bit value.
            features: if self.version()[0] >= 11 { "-real-true16" } else { "" }.into(),
            kernel_convention: 91,
            local_limit: 127 << 10,
            maths: include_bytes!(env!("OCML")),
            maths_prefix: "__ocml_",
        }
    }

    fn address_space(&self, space: Space) -> u16 {
        match space {
            Space::Generic => 0,
            Space::Global => 1,
            Space::Shared => 3,
            Space::Constant => 4,
            Space::Local => 5,
        }
    }

    fn scope_name(&self, scope: Scope) -> &'static str {
        match scope {
            Scope::Block => "workgroup",
            Scope::Device => "agent",
            Scope::System => "",
        }
    }

    fn aggregate_param(&self, kernel: bool) -> Option<(&'static str, u16)> {
        kernel.then_some(("byref", 4))
    }

    fn declare(&self, code: &Code, func: &Function, function: FunctionValue) -> Result<()> {
        let FunctionKind::Kernel(bounds) = func.kind else {
            let needs_shared = |op: &Op| match *op {
                Op::Address(alloc) => func.allocs[alloc].space == Space::Shared,
                Op::Barrier(kind) => kind != Barrier::Plain,
                _ => *op == Op::SharedBytes,
            };
            let user = func.walk(func.body).find(|&inst| needs_shared(&func[inst].op));
            let message = format!("this needs shared memory, which on {self} only a kernel can have");
            return user.map_or(Ok(()), |inst| Err(Error::at(func[inst].span, message)));
        };
        let most = block_threads(func).unwrap_or(MAX_BLOCK_THREADS);
        let least = if bounds.block.is_some() { most } else { 1 };
        code.set_string_attribute(function, "amdgpu-flat-work-group-size", &format!("{least},{most}"));
        code.set_string_attribute(function, "uniform-work-group-size", "true");
        if let Some(shape) = bounds.block {
            let node = code.context.metadata_node(&shape.map(|threads| code.i32(threads.into()).into()));
            function.as_global_value().set_metadata(node, code.context.get_kind_id("reqd_work_group_size"));
        }
        if let Some(blocks) = bounds.min_blocks {
            // The blocks' waves are spread over four SIMDs.
            let waves = blocks.saturating_mul(most.div_ceil(self.warp_size())).div_ceil(4);
            code.set_string_attribute(function, "amdgpu-waves-per-eu", &waves.to_string());
        }
        Ok(())
    }

    fn register_bits(&self, _constraint: &str) -> Option<u32> {
        None
    }

    fn finish(&self, code: &Code) {
        code.set_module_flag("amdhsa_code_object_version", 500);
        let [major, minor, stepping] = self.version();
        let settings = [
            ("__oclc_finite_only_opt", code.int(Type::U8, 0)),
            ("__oclc_unsafe_math_opt", code.int(Type::U8, 0)),
            ("__oclc_correctly_rounded_sqrt32", code.int(Type::U8, (!code.is_fast()).into())),
            ("__oclc_ISA_version", code.i32((1000 * major + 100 * minor + stepping).into())),
        ];
        for (name, value) in settings {
            if let Some(global) = code.module.get_global(name) {
                global.set_initializer(&value);
                global.set_linkage(Linkage::Internal);
            }
        }
    }

    /// There is no later optimiser, so LLVM's own runs. The attributor drops the hidden arguments that go unused.
    fn passes(&self, code: &Code, _linked: bool) -> String {
        if code.options.optimise { "default<O3>" } else { "always-inline,globaldce,amdgpu-attributor" }.into()
    }

    /// Where a trap ends a block on gfx11, LLVM 22 leaves the pseudo-instructions of all later blocks unexpanded.
    /// A return after the trap avoids that.
    fn after_passes(&self, code: &Code) {
        let Some(trap) = code.module.get_function("llvm.trap").filter(|_| self.version()[0] == 11) else {
            return;
        };
        let builder = code.context.create_builder();
        for function in code.module.get_functions() {
            for end in function.get_basic_block_iter().filter_map(|block| block.get_terminator()) {
                let call =
                    end.get_previous_instruction().and_then(|before| CallSiteValue::try_from(before).ok());
                if end.get_opcode() == InstructionOpcode::Unreachable
                    && call.and_then(CallSiteValue::get_called_fn_value) == Some(trap)
                {
                    let result = function.get_type().get_return_type().map(BasicTypeEnum::const_zero);
                    builder.position_before(&end);
                    builder.build_return(result.as_ref().map(|value| value as _)).expect("it is in a block");
                    end.erase_from_basic_block();
                }
            }
        }
    }

    fn skipped_passes(&self, _: &Code) -> String {
        String::new()
    }

    fn is_virtual(&self) -> bool {
        false
    }

    fn register<'c>(&self, code: &Code<'c>, register: Register, axis: Axis) -> Val<'c> {
        let id = |of| code.call(&format!("llvm.amdgcn.{of}.id.{}", axis.name()), code.int_type(32), &[]);
        let hidden = |start, bytes| {
            field(code, "llvm.amdgcn.implicitarg.ptr", start + axis as i64 * i64::from(bytes), bytes)
        };
        match register {
            Register::ThreadIdx => id("workitem"),
            Register::BlockIdx => id("workgroup"),
            Register::BlockDim => hidden(GROUP_SIZES, 2),
            Register::GridDim => hidden(BLOCK_COUNTS, 4),
        }
    }

    fn lane_id<'c>(&self, code: &Code<'c>) -> Val<'c> {
        let count = |half, lower| code.call(half, code.int_type(32), &[code.i32(-1), lower]);
        let low = count("llvm.amdgcn.mbcnt.lo", code.i32(0));
        if self.warp_size() == 64 { count("llvm.amdgcn.mbcnt.hi", low) } else { low }
    }

    fn shared_bytes<'c>(&self, code: &Code<'c>) -> Val<'c> {
        let all = field(code, "llvm.amdgcn.dispatch.ptr", GROUP_SEGMENT_SIZE, 4);
        code.sub(all, code.call("llvm.amdgcn.groupstaticsize", code.int_type(32), &[]))
    }

    fn maths_function(&self, code: &Code, prim: Prim, ty: Type) -> String {
        use Prim::*;
        let has_native =
            ty == Type::F32 && matches!(prim, Sin | Cos | Exp | Exp2 | Exp10 | Log | Log2 | Log10 | Rsqrt);
        format!(
            "__ocml_{}{}_{ty}",
            if has_native && code.is_fast() { "native_" } else { "" },
            prim.info().name
        )
    }

    fn prim<'c>(&self, code: &Code<'c>, prim: Prim, ty: Type, args: &[Val<'c>]) -> Option<Val<'c>> {
        ((prim, ty) == (Prim::RsqrtNormal, Type::F32)).then(|| code.intrinsic("llvm.amdgcn.rsq", args))
    }

    fn float_to_int<'c>(&self, code: &Code<'c>, value: Val<'c>, from: Type, to: Type) -> Val<'c> {
        let sign = if to.is_signed() { 's' } else { 'u' };
        code.call(&format!("llvm.fpto{sign}i.sat.i{}.{from}", to.bits()), code.ty(to), &[value])
    }

    /// A lane that is turned off reads zeros. A branch round each load would keep them from being in flight together.
    fn predicated_load<'c>(&self, code: &Code<'c>, transfer: &Transfer<'c>) -> Option<Vec<Val<'c>>> {
        let space =
            Some(transfer.address.space).filter(|space| matches!(space, Space::Global | Space::Constant))?;
        let name = format!("$zeros{}", self.address_space(space));
        let zeros =
            code.module.get_global(&name).unwrap_or_else(|| code.global(&name, space, 16, Some(&[0; 16])));
        zeros.set_alignment(16);
        let pointer =
            code.select(transfer.guard, code.pointer(transfer.address), zeros.as_pointer_value().into());
        Some(code.unpack(transfer.read(code, pointer)))
    }

    fn atomic<'c>(&self, code: &Code<'c>, atomic: &Atomic<'c>, value: Val<'c>) -> Option<Val<'c>> {
        let opcode = atomic_opcode(atomic.op, atomic.ty)?;
        Some(code.guarded(atomic.guard, code.ty(atomic.ty), || {
            let operands = [code.pointer(atomic.address), value];
            let old = code.atomic_update(opcode, operands, atomic.ordering(), self.scope_name(atomic.scope));
            // As in HIP: below system scope, the memory is this device's own, so the hardware's forms apply.
            if atomic.scope != Scope::System {
                code.mark(old, "amdgpu.no.fine.grained.memory");
                code.mark(old, "amdgpu.no.remote.memory");
            }
            if opcode == LLVMAtomicRMWBinOpFAdd {
                code.mark(old, "amdgpu.ignore.denormal.mode");
            }
            old
        }))
    }

    fn barrier(&self, code: &Code) {
        waves::fenced(code, "llvm.amdgcn.s.barrier", "workgroup");
    }

    fn barrier_vote<'c>(&self, code: &Code<'c>, kind: Barrier, vote: Val<'c>) -> Val<'c> {
        waves::barrier_vote(code, *self, kind, vote)
    }

    fn sync_warp<'c>(&self, code: &Code<'c>, _mask: Val<'c>) {
        waves::fenced(code, "llvm.amdgcn.wave.barrier", "wavefront");
    }

    fn shuffle<'c>(
        &self,
        code: &Code<'c>,
        kind: Shuffle,
        [_mask, word, lane, width]: [Val<'c>; 4],
    ) -> Val<'c> {
        waves::shuffle(code, *self, kind, [word, lane, width])
    }

    fn ballot<'c>(&self, code: &Code<'c>, _mask: Val<'c>, vote: Val<'c>) -> Val<'c> {
        waves::ballot(code, *self, vote)
    }

    fn match_any<'c>(&self, code: &Code<'c>, _mask: Val<'c>, value: Val<'c>) -> Val<'c> {
        waves::match_any(code, *self, value)
    }

    fn active_mask<'c>(&self, code: &Code<'c>) -> Val<'c> {
        waves::ballot(code, *self, code.bool(true))
    }

    fn matrix<'c>(&self, code: &Code<'c>, form: Matrix, ty: Type, args: [&[Val<'c>]; 3]) -> Option<Val<'c>> {
        let (name, flags) = match (form, self.version(), ty) {
            (Matrix::Mfma, [9, 4 | 5, _], Type::F16) => ("mfma.f32.16x16x16f16", 3),
            (Matrix::Mfma, [9, 4 | 5, _], _) => ("mfma.f32.16x16x16bf16.1k", 3),
            (Matrix::Wmma, [11, ..], Type::F16) => ("wmma.f32.16x16x16.f16.v8f32.v16f16", 0),
            (Matrix::Wmma, [11, ..], _) => ("wmma.f32.16x16x16.bf16.v8f32.v16i16", 0),
            _ => return None,
        };
        let item = if ty == Type::F16 { code.ty(ty) } else { code.int_type(16) };
        let [a, b, sums] = args.map(|values| code.pack(values));
        let mut all = [a, b]
            .map(|words| code.bitcast(words, code.packed_type(item, 2 * args[0].len() as u32)))
            .to_vec();
        all.extend(std::iter::once(sums).chain(std::iter::repeat_n(code.i32(0), flags)));
        Some(code.call(&format!("llvm.amdgcn.{name}"), sums.get_type(), &all))
    }
}
