//! From a job to LLVM IR, assembly or objects.

use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::Once;

use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::basic_block::BasicBlock;
use inkwell::module::Linkage;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{self, CodeModel, RelocMode, TargetMachine, TargetTriple};
use inkwell::values::{CallSiteValue, InstructionOpcode};
use itertools::Itertools;
use kcc_ir::SourceFile;

use crate::lower::{Lines, Unit};
use crate::shim::{self, Session};
use crate::{Code, Error, Job, Machine, Result, Target};

/// More copies of `sin` than this would overflow an instruction cache, and take LLVM quadratic time.
const MOST_INLINED_CALLS: usize = 128;

/// What the code generator writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// For a [virtual](Target::is_virtual) target this always has line directives, in which a file's name is
    /// the number of its `FileId`.
    Assembly,
    Object,
}

/// How line tables name a file, so that a debugger finds it from any folder.
pub fn source_path(file: &SourceFile) -> String {
    Path::new(&file.name).canonicalize().map_or_else(|_| file.name.clone(), |path| path.display().to_string())
}

/// The job as the code generator receives it.
pub fn llvm_ir(target: &dyn Target, job: &Job) -> Result<String> {
    let session = Session::new();
    let lines = if job.options.line_tables { Lines::Paths } else { Lines::None };
    let (code, _) = build(&session, target, job, lines, 0)?;
    Ok(code.module.to_string())
}

/// Compiles the job as one module.
pub fn compile(target: &dyn Target, job: &Job, output: Output) -> Result<Vec<u8>> {
    compile_part(target, job, output, 0)
}

/// Compiles the job as several modules, side by side. Only the first defines the report's pointer, and no two
/// define the same name.
pub fn compile_in_parts(target: &dyn Target, job: &Job, output: Output) -> Result<Vec<Vec<u8>>> {
    let compile = |part, functions: &[&_]| {
        compile_part(target, &Job { functions: functions.to_vec(), ..*job }, output, part)
    };
    kcc_ir::in_parts(&job.functions, compile).into_iter().collect()
}

fn compile_part(target: &dyn Target, job: &Job, output: Output, part: usize) -> Result<Vec<u8>> {
    let lines = match job.options.line_tables {
        _ if target.is_virtual() => Lines::Numbers,
        true => Lines::Paths,
        false => Lines::None,
    };
    let session = Session::new();
    let built = ManuallyDrop::new(build(&session, target, job, lines, part)?);
    let (code, machine) = &*built;
    let emitted = shim::emit(machine, &code.module, output == Output::Object, &target.skipped_passes(code));
    let failed =
        |why| Error::new(format!("cannot generate code for {}: {why}", target.machine(job.module).cpu));
    match emitted {
        Ok(bytes) => {
            drop(ManuallyDrop::into_inner(built));
            session.check().map_err(failed).map(|()| bytes)
        }
        Err(why) => {
            std::mem::forget(session);
            Err(failed(why))
        }
    }
}

fn build<'c>(
    session: &'c Session,
    target: &'c dyn Target,
    job: &Job<'c>,
    lines: Lines,
    part: usize,
) -> Result<(Code<'c>, TargetMachine)> {
    let facts = target.machine(job.module);
    let context = &session.context;
    let (module, builder) = (context.create_module("kcc"), context.create_builder());
    let code = Code { context, module, builder, target, options: job.options };
    let machine = create_machine(&code, &facts);

    let mut unit = Unit::new(&code, job, &facts, lines, part)?;
    job.functions.iter().try_for_each(|func| unit.lower(func))?;
    let linked = link_libraries(session, &code, &facts)?;
    unit.check_externs()?;
    if linked {
        limit_inlining(&code);
    }
    target.finish(&code);
    if cfg!(debug_assertions) || !job.options.libraries.is_empty() {
        code.module.verify().map_err(|why| Error::new(format!("invalid LLVM IR: {}", why.to_string())))?;
    }
    run_passes(&code, &machine, &target.passes(&code, linked));
    target.after_passes(&code);
    if linked && part > 0 {
        let functions = code.module.get_functions().map(|function| function.as_global_value());
        for global in functions.chain(code.module.get_globals()) {
            if matches!(global.get_linkage(), Linkage::Internal | Linkage::Private) {
                global.set_name(&format!("{}${part}", global.get_name().to_string_lossy()));
            }
        }
    }
    session.check().map_err(Error::new)?;
    Ok((code, machine))
}

fn create_machine(code: &Code, facts: &Machine) -> TargetMachine {
    static OPTIONS: Once = Once::new();
    OPTIONS.call_once(shim::initialise);
    code.target.initialise();

    let triple = TargetTriple::create(facts.triple);
    let level = if code.options.optimise { OptimizationLevel::Default } else { OptimizationLevel::None };
    let machine = targets::Target::from_triple(&triple)
        .expect("the target is initialised")
        .create_target_machine(
            &triple,
            &facts.cpu,
            &facts.features,
            level,
            RelocMode::PIC,
            CodeModel::Default,
        )
        .expect("the target has a code generator");
    let is_virtual = code.target.is_virtual();
    shim::tune(&machine, is_virtual && code.fuses(), !is_virtual);
    code.module.set_triple(&triple);
    code.module.set_data_layout(&machine.get_target_data().get_data_layout());
    machine
}

/// Links what the module calls, and says whether that is anything.
fn link_libraries(session: &Session, code: &Code, facts: &Machine) -> Result<bool> {
    let lacks = |prefix: &str| {
        code.module.get_functions().any(|function| {
            let is_missing = function.as_global_value().is_declaration() && function.get_intrinsic_id() == 0;
            is_missing && function.get_name().to_bytes().starts_with(prefix.as_bytes())
        })
    };
    let link = |name: &str, bytes| {
        let linked = shim::link(&code.module, bytes);
        session.check().and(linked).map_err(|why| Error::new(format!("cannot link {name}: {why}")))
    };
    if !lacks("") {
        return Ok(false);
    }
    code.options.libraries.iter().try_for_each(|library| link(&library.name, &library.bytes))?;
    if lacks(facts.maths_prefix) {
        link("the maths library", facts.maths)?;
    }
    Ok(true)
}

/// Keeps as calls those that one function makes very often to a library function that uses the stack.
fn limit_inlining(code: &Code) {
    for caller in code.module.get_functions() {
        let instructions = caller.get_basic_block_iter().flat_map(BasicBlock::get_instructions);
        let calls = instructions.filter_map(|inst| CallSiteValue::try_from(inst).ok());
        let by_callee = calls.filter_map(|call| Some((call.get_called_fn_value()?, call))).into_group_map();
        for (callee, calls) in by_callee {
            let first = callee.get_first_basic_block().and_then(BasicBlock::get_first_instruction);
            if calls.len() > MOST_INLINED_CALLS
                && first.is_some_and(|inst| inst.get_opcode() == InstructionOpcode::Alloca)
            {
                let never = code.attribute("noinline", 0);
                calls.iter().for_each(|call| call.add_attribute(AttributeLoc::Function, never));
            }
        }
    }
}

fn run_passes(code: &Code, machine: &TargetMachine, passes: &str) {
    if passes.is_empty() {
        return;
    }
    let options = PassBuilderOptions::create();
    code.module.run_passes(passes, machine, options).expect("the target's pipeline parses");
}
