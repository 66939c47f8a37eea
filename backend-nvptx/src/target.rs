//! What NVPTX does its own way.

use std::sync::Once;

use kcc_backend_llvm::inkwell::targets::{self, InitializationConfig};
use kcc_backend_llvm::inkwell::values::FunctionValue;
use kcc_backend_llvm::inkwell::{FloatPredicate, GlobalVisibility};
use kcc_backend_llvm::{Atomic, Code, Machine, Register, Result, Target, Transfer, Val};
use kcc_ir::{Axis, Barrier, Const, Function, Matrix, Module, Op, Prim, Scope, Shuffle, Space, Type};

use crate::{Sm, maths, memory};

/// kcc's passes have done these jobs, or ptxas will.
const NEEDLESS_PASSES: &str = "separate-const-offset-from-gep speculative-execution slsr early-cse \
    nary-reassociate canon-freeze loop-reduce mergeicmps expand-memcmp gc-lowering shadow-stack-gc-lowering \
    consthoist replace-with-veclib partially-inline-libcalls post-inline-ee-instrument load-store-vectorizer \
    scalarize-masked-mem-intrin expand-reductions nvptx-tag-invariant-loads codegenprepare objc-arc-contract \
    callbrprepare safe-stack early-tailduplication early-machinelicm machine-cse machine-sink \
    peephole-opt machine-scheduler stack-slot-coloring block-placement removeredundantdebugvalues \
    fixup-statepoint-caller-saved gc-analysis fentry-insert xray-instrumentation livedebugvalues machine-sanmd \
    stack-frame-layout";

/// Past this many blocks in a function, LLVM's removal of copies, which takes quadratic time, is left to ptxas.
const MOST_COALESCED_BLOCKS: u32 = 400;

/// The first PTX version whose assemblers all take a tensor map's strides in bytes.
const TENSOR_MAP_PTX: u32 = 86;

fn special_register<'c>(code: &Code<'c>, name: &str) -> Val<'c> {
    code.call(&format!("llvm.nvvm.read.ptx.sreg.{name}"), code.int_type(32), &[])
}

fn lanes<'c>(code: &Code<'c>, mask: Val<'c>) -> Val<'c> {
    code.resize(mask, 32, false)
}

fn call_for_mask<'c>(code: &Code<'c>, name: &str, args: &[Val<'c>]) -> Val<'c> {
    code.resize(code.call(name, code.int_type(32), args), 64, false)
}

impl Target for Sm {
    fn initialise(&self) {
        static ONCE: Once = Once::new();
        ONCE.call_once(|| targets::Target::initialize_nvptx(&InitializationConfig::default()));
    }

    fn machine(&self, module: &Module) -> Machine {
        let mut all = module.functions.iter().flat_map(|func| func.insts.values());
        let has_maps =
            all.any(|inst| matches!(&inst.op, Op::Asm(asm) if asm.template.contains("tensormap.")));
        Machine {
            triple: "nvptx64-nvidia-cuda",
            cpu: self.to_string(),
            features: format!("+ptx{}", self.ptx_version().max(if has_maps { TENSOR_MAP_PTX } else { 0 })),
            kernel_convention: 71,
            local_limit: 512 << 10,
            maths: include_bytes!(env!("LIBDEVICE")),
            maths_prefix: "__nv_",
        }
    }

    fn address_space(&self, space: Space) -> u16 {
        match space {
            // LLVM moves allocas to local memory itself.
            Space::Generic | Space::Local => 0,
            // The constant bank holds only 64 KiB, and serves one address at a time.
            Space::Global | Space::Constant => 1,
            Space::Shared => 3,
        }
    }

    fn scope_name(&self, scope: Scope) -> &'static str {
        match scope {
            Scope::Block => "block",
            Scope::Device => "device",
            Scope::System => "",
        }
    }

    fn aggregate_param(&self, _kernel: bool) -> Option<(&'static str, u16)> {
        Some(("byval", 0))
    }

    fn declare(&self, code: &Code, func: &Function, function: FunctionValue) -> Result<()> {
        let bounds = func.bounds();
        function.as_global_value().set_visibility(GlobalVisibility::Default);
        if let Some([x, y, z]) = bounds.block {
            code.set_string_attribute(function, "nvvm.reqntid", &format!("{x},{y},{z}"));
        } else if let Some(threads) =
            bounds.max_threads.or(bounds.min_blocks.map(|_| kcc_ir::MAX_BLOCK_THREADS))
        {
            code.set_string_attribute(function, "nvvm.maxntid", &threads.to_string());
        }
        if let Some(blocks) = bounds.min_blocks {
            code.set_string_attribute(function, "nvvm.minctasm", &blocks.to_string());
        }
        if let Some(blocks) = bounds.cluster.filter(|_| self.capability() >= 90) {
            code.set_string_attribute(function, "nvvm.cluster_dim", &format!("{blocks},1,1"));
        }
        Ok(())
    }

    fn enter(&self, code: &Code, func: &Function) {
        if self.capability() >= 90 && func.starts_early() {
            code.asm("griddepcontrol.wait;", "", &[], &[]);
        }
    }

    fn register_bits(&self, constraint: &str) -> Option<u32> {
        match constraint {
            "b" => Some(1),
            "c" | "h" => Some(16),
            "r" | "f" => Some(32),
            "l" | "d" => Some(64),
            _ => None,
        }
    }

    fn finish(&self, code: &Code) {
        if code.is_fast() {
            code.set_module_flag("nvvm-reflect-ftz", 1);
        } else {
            code.set_module_flag("nvvm-reflect-prec-sqrt", 1);
        }
    }

    fn passes(&self, _: &Code, linked: bool) -> String {
        if linked { "nvvm-reflect,always-inline,globaldce" } else { "" }.into()
    }

    fn skipped_passes(&self, code: &Code) -> String {
        let is_long =
            code.module.get_functions().any(|each| each.count_basic_blocks() > MOST_COALESCED_BLOCKS);
        format!("{NEEDLESS_PASSES}{}", if is_long { " register-coalescer" } else { "" })
    }

    fn is_virtual(&self) -> bool {
        true
    }

    fn register<'c>(&self, code: &Code<'c>, register: Register, axis: Axis) -> Val<'c> {
        let name = match register {
            Register::ThreadIdx => "tid",
            Register::BlockIdx => "ctaid",
            Register::BlockDim => "ntid",
            Register::GridDim => "nctaid",
        };
        special_register(code, &format!("{name}.{}", axis.name()))
    }

    fn lane_id<'c>(&self, code: &Code<'c>) -> Val<'c> {
        special_register(code, "laneid")
    }

    fn shared_bytes<'c>(&self, code: &Code<'c>) -> Val<'c> {
        code.asm("mov.u32 $0, %dynamic_smem_size;", "=r", &[code.int_type(32)], &[])[0]
    }

    fn maths_function(&self, code: &Code, prim: Prim, ty: Type) -> String {
        use Prim::*;
        let has_fast = ty == Type::F32 && matches!(prim, Sin | Cos | Tan | Exp | Exp10 | Log | Log2 | Log10);
        let fast = if has_fast && code.is_fast() { "fast_" } else { "" };
        format!("__nv_{fast}{}{}", prim.info().name, if ty == Type::F32 { "f" } else { "" })
    }

    fn prim<'c>(&self, code: &Code<'c>, prim: Prim, ty: Type, args: &[Val<'c>]) -> Option<Val<'c>> {
        let has_nan_form = ty == Type::F32 && self.capability() >= 80;
        Some(match (prim, ty) {
            (Prim::RsqrtNormal, Type::F32) => code.call("llvm.nvvm.rsqrt.approx.ftz.f", code.ty(ty), args),
            (Prim::Erfc, Type::F32) => maths::erfc(code, args[0]),
            (Prim::Tanh, Type::F32) if code.is_fast() => {
                code.asm("tanh.approx.f32 $0, $1;", "=f,f", &[code.ty(ty)], args)[0]
            }
            // The hardware orders the zeros already, which LLVM's expansion spends six instructions on.
            (Prim::Min | Prim::Max, Type::F32 | Type::F64) if !has_nan_form => {
                let number = code
                    .intrinsic(if prim == Prim::Min { "llvm.minimumnum" } else { "llvm.maximumnum" }, args);
                let nan = code.constant(Const::float(ty, f64::NAN));
                code.select(code.fcmp(FloatPredicate::UNO, args[0], args[1]), nan, number)
            }
            _ => return None,
        })
    }

    fn float_to_int<'c>(&self, code: &Code<'c>, value: Val<'c>, from: Type, to: Type) -> Val<'c> {
        let source = if from == Type::F32 { "f" } else { "d" };
        let (sign, size) = (if to.is_signed() { "" } else { "u" }, if to.bits() == 32 { "i" } else { "ll" });
        let saturated = code.call(&format!("llvm.nvvm.{source}2{sign}{size}.rz"), code.ty(to), &[value]);
        // `cvt` takes NaN to 0 only when neither type has 64 bits.
        if from.bits().max(to.bits()) == 32 {
            return saturated;
        }
        code.select(code.fcmp(FloatPredicate::UNO, value, value), code.int(to, 0), saturated)
    }

    fn predicated_load<'c>(&self, code: &Code<'c>, transfer: &Transfer<'c>) -> Option<Vec<Val<'c>>> {
        memory::load(code, transfer)
    }

    fn predicated_store<'c>(&self, code: &Code<'c>, transfer: &Transfer<'c>, words: &[Val<'c>]) -> bool {
        memory::store(code, transfer, words).is_some()
    }

    fn atomic<'c>(&self, code: &Code<'c>, atomic: &Atomic<'c>, value: Val<'c>) -> Option<Val<'c>> {
        memory::atomic(code, *self, atomic, value)
    }

    // The aligned forms are undefined once some of a block's threads have returned.
    fn barrier(&self, code: &Code) {
        code.call_void("llvm.nvvm.barrier.cta.sync.all", &[code.i32(0)]);
    }

    fn barrier_vote<'c>(&self, code: &Code<'c>, kind: Barrier, vote: Val<'c>) -> Val<'c> {
        let (op, constraints, bits) = match kind {
            Barrier::And => ("and.pred", "=b,b", 1),
            Barrier::Or => ("or.pred", "=b,b", 1),
            _ => ("popc.u32", "=r,b", 32),
        };
        code.asm(&format!("barrier.red.{op} $0, 0, $1;"), constraints, &[code.int_type(bits)], &[vote])[0]
    }

    fn sync_warp<'c>(&self, code: &Code<'c>, mask: Val<'c>) {
        code.call_void("llvm.nvvm.bar.warp.sync", &[lanes(code, mask)]);
    }

    fn shuffle<'c>(
        &self,
        code: &Code<'c>,
        kind: Shuffle,
        [mask, word, lane, width]: [Val<'c>; 4],
    ) -> Val<'c> {
        let (mode, clamp) = match kind {
            Shuffle::Index => ("idx", 31),
            Shuffle::Up => ("up", 0),
            Shuffle::Down => ("down", 31),
            Shuffle::Xor => ("bfly", 31),
        };
        let segments = code.or(code.shl(code.sub(code.i32(32), width), code.i32(8)), code.i32(clamp));
        let args = [lanes(code, mask), word, code.and(lane, code.i32(31)), segments];
        code.call(&format!("llvm.nvvm.shfl.sync.{mode}.i32"), code.int_type(32), &args)
    }

    fn ballot<'c>(&self, code: &Code<'c>, mask: Val<'c>, vote: Val<'c>) -> Val<'c> {
        call_for_mask(code, "llvm.nvvm.vote.ballot.sync", &[lanes(code, mask), vote])
    }

    fn match_any<'c>(&self, code: &Code<'c>, mask: Val<'c>, value: Val<'c>) -> Val<'c> {
        let name = format!("llvm.nvvm.match.any.sync.{}", Code::suffix(value.get_type()));
        call_for_mask(code, &name, &[lanes(code, mask), value])
    }

    fn active_mask<'c>(&self, code: &Code<'c>) -> Val<'c> {
        call_for_mask(code, "llvm.nvvm.activemask", &[])
    }

    fn matrix<'c>(&self, code: &Code<'c>, form: Matrix, ty: Type, args: [&[Val<'c>]; 3]) -> Option<Val<'c>> {
        (form == Matrix::Mma && self.capability() >= 80).then_some(())?;
        let (suffix, word) = if ty == Type::F16 {
            ("f32.f32", code.packed_type(code.ty(ty), 2))
        } else {
            ("bf16", code.int_type(32))
        };
        let words = args[..2].concat().into_iter().map(|each| code.bitcast(each, word));
        let sums = code.context.struct_type(&[code.ty(Type::F32); 4], false).into();
        let name = format!("llvm.nvvm.mma.m16n8k16.row.col.{suffix}");
        Some(code.call(&name, sums, &words.chain(args[2].iter().copied()).collect::<Vec<_>>()))
    }
}
