//! Lowers functions to LLVM IR.
//!
//! Requires: verified IR.
//! Ensures: nothing in the result is undefined where the IR gives it a meaning.

mod abi;
mod atomic;
mod cast;
mod control;
mod faults;
mod memory;
pub(crate) mod prim;
mod report;
mod threads;

use std::sync::Arc;

use cranelift_entity::{EntitySet, SecondaryMap};
use inkwell::llvm_sys::LLVMAtomicOrdering::LLVMAtomicOrderingSequentiallyConsistent;
use inkwell::module::Linkage;
use inkwell::types::FunctionType;
use inkwell::values::{FunctionValue, GlobalValue};
use kcc_ir::{
    Alloc, Asm, FileId, Function, FunctionKind, InstData, MAX_STATIC_SHARED, Op, Region, Sources, Space,
    Span, Type, Value, report::SYMBOL,
};
use rustc_hash::FxHashMap;

use crate::flow::Join;
use crate::{Address, Code, Error, Job, Machine, Result, Ty, Val, shim, source_path};
use faults::{Faults, MAX_SITES};

/// The most bytes of a kernel's parameters that every driver accepts.
const MAX_PARAM_BYTES: u32 = 4096;

/// Whether instructions carry their source lines, and how files are named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lines {
    None,
    Paths,
    Numbers,
}

/// What the functions of one LLVM module share.
pub(crate) struct Unit<'a, 'c> {
    code: &'a Code<'c>,
    facts: &'a Machine,
    sources: &'a Sources,
    /// Indexed by `FileId`; empty without line tables.
    file_names: Vec<String>,
    report: GlobalValue<'c>,
    tables: FxHashMap<(Arc<[u8]>, u32), Val<'c>>,
    externs: Vec<(Arc<str>, FunctionType<'c>, Span)>,
}

impl<'a, 'c> Unit<'a, 'c> {
    pub fn new(
        code: &'a Code<'c>,
        job: &'a Job,
        facts: &'a Machine,
        lines: Lines,
        part: usize,
    ) -> Result<Self> {
        if job.module.sites.len() > MAX_SITES {
            return Err(Error::new(format!(
                "the kernels have more than {MAX_SITES} checks, which is the limit"
            )));
        }
        let sources = &job.module.sources;
        let name = |(FileId(number), file)| match lines {
            Lines::None => None,
            Lines::Paths => Some(source_path(file)),
            Lines::Numbers => Some(number.to_string()),
        };
        let report = report::declare_pointer(code, part == 0);
        // Device functions are linked with other code, which may have its own.
        if part == 0 && job.module.functions.iter().any(|func| matches!(func.kind, FunctionKind::Device(_))) {
            report.set_linkage(Linkage::WeakAny);
        }
        let (file_names, tables) = (sources.iter().filter_map(name).collect(), FxHashMap::default());
        Ok(Unit { code, facts, sources, file_names, report, tables, externs: Vec::new() })
    }

    pub fn lower(&mut self, func: &Function) -> Result<()> {
        self.check_limits(func)?;
        let code = self.code;
        let function = abi::declare(code, func, self.facts);
        code.target.declare(code, func, function)?;
        code.builder.position_at_end(code.context.append_basic_block(function, ""));
        code.builder.unset_current_debug_location();
        if let Some(first) = self.file_names.first() {
            let line = self.sources.line(func.span).map_or(0, |(_, line)| line);
            let name = self.file_names.get(func.span.file.0 as usize).unwrap_or(first);
            shim::describe(function, name, line, code.target.is_virtual());
            shim::locate(&code.builder, name, line);
        }
        Lower::new(self, func).run(function)
    }

    fn check_limits(&self, func: &Function) -> Result<()> {
        let symbol = &func.symbol;
        if symbol == SYMBOL || symbol.starts_with(self.facts.maths_prefix) {
            return Err(Error::at(func.span, format!("the name `{symbol}` is reserved; choose another")));
        }
        let needs = [
            ("shared memory", func.static_bytes(Space::Shared), MAX_STATIC_SHARED),
            ("local memory", func.static_bytes(Space::Local), self.facts.local_limit),
            ("parameters", func.signature.buffer_size().into(), MAX_PARAM_BYTES.into()),
        ];
        needs.into_iter().find(|(_, bytes, most)| bytes > most).map_or(Ok(()), |(what, bytes, most)| {
            let cpu = &self.facts.cpu;
            let message = format!("`{symbol}` has {bytes} bytes of {what}, but the limit on {cpu} is {most}");
            Err(Error::at(func.span, message))
        })
    }

    /// Checks, once the libraries are linked, that they define each function as it is called.
    pub fn check_externs(&self) -> Result<()> {
        for (name, ty, span) in &self.externs {
            let found = self.code.module.get_function(name).filter(|f| f.get_linkage() == Linkage::Internal);
            let message = match found.map(FunctionValue::get_type) {
                Some(defined) if defined == *ty => continue,
                Some(defined) => {
                    let [called, defined] = [*ty, defined].map(|ty| ty.print_to_string().to_string());
                    format!(
                        "`{name}` is called as `{called}`, but the linked bitcode defines it as `{defined}`"
                    )
                }
                None => format!("no linked bitcode for {} defines `{name}`", self.facts.cpu),
            };
            return Err(Error::at(*span, message));
        }
        let mut functions = self.code.module.get_functions();
        let missing = functions.find(|function| {
            let name = function.get_name().to_string_lossy();
            function.as_global_value().is_declaration()
                && !name.starts_with("llvm.")
                && name != "__nvvm_reflect"
        });
        missing.map_or(Ok(()), |function| {
            let name = function.get_name().to_string_lossy();
            Err(Error::new(format!("the linked bitcode calls `{name}`, which no later library defines")))
        })
    }
}

/// The state of one function's lowering.
struct Lower<'u, 'a, 'c> {
    unit: &'u mut Unit<'a, 'c>,
    code: &'a Code<'c>,
    func: &'u Function,
    values: SecondaryMap<Value, Option<Val<'c>>>,
    /// The bytes still to be added to each pointer.
    offsets: SecondaryMap<Value, i64>,
    used: EntitySet<Value>,
    allocs: SecondaryMap<Alloc, Option<Val<'c>>>,
    variables: FxHashMap<(Arc<str>, Type), Val<'c>>,
    /// The ends of the enclosing `Block`s.
    blocks: Vec<(Region, Join<'c>)>,
    /// Where the function returns.
    done: Join<'c>,
    faults: Faults<'c>,
    /// The operands, quotient and remainder of each division whose results are visible here.
    divisions: Vec<([Value; 2], [Val<'c>; 2])>,
    line: (FileId, u32),
}

impl<'u, 'a, 'c> Lower<'u, 'a, 'c> {
    fn new(unit: &'u mut Unit<'a, 'c>, func: &'u Function) -> Self {
        let code = unit.code;
        let operands = func.walk(func.body).flat_map(|inst| &func[inst].args);
        let passed = func.regions_under(func.body).flat_map(|region| func[region].terminator.args());
        let mut used = EntitySet::with_capacity(func.value_count());
        used.extend(operands.chain(passed).copied());
        let faults = Faults::new(code, func, |value| used.contains(value));
        Lower {
            unit,
            code,
            func,
            values: SecondaryMap::with_capacity(func.value_count()),
            offsets: SecondaryMap::new(),
            used,
            allocs: SecondaryMap::new(),
            variables: FxHashMap::default(),
            blocks: Vec::new(),
            done: code.new_join(),
            faults,
            divisions: Vec::new(),
            line: (FileId(0), 0),
        }
    }

    fn run(mut self, function: FunctionValue<'c>) -> Result<()> {
        let (code, func) = (self.code, self.func);
        self.allocate();
        code.target.enter(code, func);
        self.bind(func.params(), &abi::receive(code, func, function));
        if !code.options.optimise {
            for (at, &param) in func.params().iter().enumerate() {
                self.variable(&format!("{at}").into(), param);
            }
        }
        if let Some(results) = self.region(func.body)? {
            self.end_thread(results);
        }
        self.locate(func.span);
        self.report_at_end();
        if let Some(results) = code.arrive(self.done) {
            abi::give_back(code, func, &results);
        }
        Ok(())
    }

    fn get(&self, value: Value) -> Val<'c> {
        match self.func.ty(value) {
            Type::Ptr(_) => self.code.pointer(self.address(value)),
            _ => self.raw(value),
        }
    }

    fn raw(&self, value: Value) -> Val<'c> {
        match self.func.as_const(value) {
            Some(constant) => self.code.constant(constant),
            None => self.values[value].expect("a value is defined before it is used"),
        }
    }

    fn address(&self, pointer: Value) -> Address<'c> {
        let space = self.func.ty(pointer).space().expect("the operand is a pointer");
        Address { space, base: self.raw(pointer), offset: self.offsets[pointer] }
    }

    fn get_all(&self, values: &[Value]) -> Vec<Val<'c>> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn types(&self, values: &[Value]) -> Vec<Ty<'c>> {
        values.iter().map(|&value| self.code.ty(self.func.ty(value))).collect()
    }

    fn bind(&mut self, values: &[Value], lowered: &[Val<'c>]) {
        for (&value, &lowered) in values.iter().zip(lowered) {
            self.values[value] = Some(lowered);
        }
    }

    fn locate(&mut self, span: Span) {
        let Some(name) = self.unit.file_names.get(span.file.0 as usize) else { return };
        if let Some((_, line)) = self.unit.sources.line(span)
            && std::mem::replace(&mut self.line, (span.file, line)) != (span.file, line)
        {
            shim::locate(&self.code.builder, name, line);
        }
    }

    /// Lowers an instruction that has no regions, and gives its results.
    fn simple(&mut self, inst: &InstData) -> Result<Vec<Val<'c>>> {
        let (code, func, args) = (self.code, self.func, &inst.args[..]);
        let result_type = || func.ty(inst.results[0]);
        let one = match &inst.op {
            Op::Prim(prim) => self.prim(*prim, args),
            Op::Cast => cast::convert(code, self.get(args[0]), func.ty(args[0]), result_type()),
            Op::Bitcast if func.ty(args[0]).space().is_some() => code.convert(
                inkwell::values::InstructionOpcode::PtrToInt,
                self.get(args[0]),
                code.ty(result_type()),
            ),
            Op::Bitcast => code.bitcast(self.get(args[0]), code.ty(result_type())),
            Op::Position(position, axis) => threads::position(code, func.bounds().block, *position, *axis),
            Op::LaneId => code.resize(code.target.lane_id(code), 64, false),
            Op::SharedBytes => code.resize(code.target.shared_bytes(code), 64, false),
            Op::Address(alloc) => self.allocs[*alloc].expect("every allocation that is used is made"),
            Op::Element { unit, offset } => self.element(inst, *unit, *offset),
            Op::Bounds(_) => self.bounds(inst),
            Op::Shuffle(kind) => threads::shuffle(code, *kind, result_type(), &self.get_all(args)),
            Op::Ballot | Op::MatchAny => threads::vote(code, &inst.op, self.get(args[0]), self.get(args[1])),
            Op::ActiveMask => code.target.active_mask(code),
            &Op::Matrix(form, ty) => {
                let sums = code.target.matrix(code, form, ty, form.operands(&self.get_all(&args[1..])));
                let lacks =
                    || Error::at(inst.span, format!("{} has no `{}`", self.unit.facts.cpu, form.name()));
                return sums.map(|sums| code.unpack(sums)).ok_or_else(lacks);
            }
            Op::Load(access) => return Ok(self.load(inst, *access)),
            Op::Atomic(op, order, scope) => return self.atomic(inst, *op, *order, *scope),
            Op::Barrier(kind) => return Ok(self.barrier(*kind, args).into_iter().collect()),
            Op::Asm(asm) => return self.asm(inst, asm),
            Op::Extern(name) => return self.call_extern(inst, name),
            _ => {
                self.statement(inst);
                return Ok(Vec::new());
            }
        };
        Ok(vec![one])
    }

    /// Lowers an instruction that has neither regions nor results.
    fn statement(&mut self, inst: &InstData) {
        let code = self.code;
        match &inst.op {
            Op::Store(access) => self.store(inst, *access),
            // As strong as CUDA's `__threadfence`, which users rely on to order a store before a load.
            Op::Fence(scope) => {
                code.fence(LLVMAtomicOrderingSequentiallyConsistent, code.target.scope_name(*scope))
            }
            Op::Assert(_) => self.note_check(inst, self.get(inst.args[0])),
            Op::Print(site) => self.print(*site, &inst.args),
            Op::SyncWarp => code.target.sync_warp(code, self.get(inst.args[0])),
            Op::Variable(name) => self.variable(name, inst.args[0]),
            other => unreachable!("{other:?} has regions or results"),
        }
    }

    fn asm(&self, inst: &InstData, asm: &Asm) -> Result<Vec<Val<'c>>> {
        let (results, args) = (self.types(&inst.results), self.get_all(&inst.args));
        let is_text = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        let problem = if asm.template.bytes().chain(asm.constraints.bytes()).all(is_text) {
            let mismatch = shim::check_asm(self.code.call_type(&results, &args), &asm.constraints).err();
            mismatch.or_else(|| self.misfit(inst, asm))
        } else {
            Some("it must be printable ASCII".into())
        };
        match problem {
            Some(problem) => Err(Error::at(inst.span, format!("invalid inline assembly: {problem}"))),
            None => Ok(self.code.asm(&asm.template, &asm.constraints, &results, &args)),
        }
    }

    /// Describes an operand that does not fit its register, which LLVM would cut short or pad with anything.
    fn misfit(&self, inst: &InstData, asm: &Asm) -> Option<String> {
        let mut operands = inst.results.iter().chain(&inst.args).zip(asm.constraints.split(','));
        operands.find_map(|(&value, constraint)| {
            let (ty, class) = (self.func.ty(value), constraint.trim_start_matches(['=', '&']));
            let bits = self.code.target.register_bits(class)?;
            let fits =
                ty.space().is_some() && bits >= 32 || bits == ty.bits() || (bits, ty.bits()) == (16, 8);
            (!fits).then(|| {
                format!("the constraint `{class}` is a register of {bits} bits, but its operand is `{ty}`")
            })
        })
    }

    fn call_extern(&mut self, inst: &InstData, name: &Arc<str>) -> Result<Vec<Val<'c>>> {
        let (code, func) = (self.code, self.func);
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(&byte))
        {
            return Err(Error::at(inst.span, "an extern function's name must be an ASCII identifier"));
        }
        let args: Vec<_> =
            inst.args.iter().map(|&arg| abi::to_c(code, self.get(arg), func.ty(arg))).collect();
        let types: Vec<_> = inst.results.iter().map(|&value| code.ty(abi::c_type(func.ty(value)))).collect();
        self.unit.externs.push((name.clone(), code.call_type(&types, &args), inst.span));
        let results = code.convergent(code.call_named(name, &types, &args));
        Ok(results
            .into_iter()
            .zip(&inst.results)
            .map(|(raw, &value)| abi::of_c(code, raw, func.ty(value)))
            .collect())
    }
}
