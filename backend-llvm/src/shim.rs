//! Safe wrappers of `shim.cpp`, and of the parts of LLVM's C interface that inkwell lacks.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};

use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::target_machine::LLVMTargetMachineRef;
use inkwell::llvm_sys::{LLVMDiagnosticSeverity, core};
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use inkwell::types::{AsTypeRef, FunctionType};
use inkwell::values::{AsValueRef, FunctionValue};

#[repr(C)]
struct Text(*const u8, usize);

fn text(bytes: &(impl AsRef<[u8]> + ?Sized)) -> Text {
    Text(bytes.as_ref().as_ptr(), bytes.as_ref().len())
}

unsafe extern "C" {
    safe fn kcc_initialise();
    fn kcc_tune(machine: LLVMTargetMachineRef, fuse: bool, comments: bool);
    fn kcc_emit(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
        object: bool,
        skipped: Text,
        out: *mut LLVMMemoryBufferRef,
    ) -> *mut c_char;
    fn kcc_link(module: LLVMModuleRef, bytes: Text) -> *mut c_char;
    fn kcc_check_asm(ty: LLVMTypeRef, constraints: Text) -> *mut c_char;
    fn kcc_describe(function: LLVMValueRef, path: Text, line: u32, directives_only: bool);
    fn kcc_locate(builder: LLVMBuilderRef, path: Text, line: u32);
}

/// Takes over an error message that LLVM allocated; null is success.
///
/// # Safety
/// Nothing else may use or free the message.
pub unsafe fn outcome(message: *mut c_char) -> Result<(), String> {
    if message.is_null() {
        return Ok(());
    }
    // SAFETY: the caller passes a C string that nothing else frees.
    unsafe {
        let copy = CStr::from_ptr(message).to_string_lossy().trim().to_owned();
        core::LLVMDisposeMessage(message);
        Err(copy)
    }
}

/// Sets LLVM's process-wide options.
pub fn initialise() {
    kcc_initialise();
}

/// Says whether any `a * b + c` may be fused, and whether assembly has LLVM's comments.
pub fn tune(machine: &TargetMachine, fuse: bool, comments: bool) {
    // SAFETY: the machine is live.
    unsafe { kcc_tune(machine.as_mut_ptr(), fuse, comments) }
}

/// Runs the code generator without the passes named in `skipped`. An error is one that would have ended the
/// process, after which the machine and the module's context must be leaked.
pub fn emit(
    machine: &TargetMachine,
    module: &Module,
    object: bool,
    skipped: &str,
) -> Result<Vec<u8>, String> {
    let mut buffer = std::ptr::null_mut();
    // SAFETY: on success the shim hands over a buffer, which is copied before it is freed.
    unsafe {
        outcome(kcc_emit(machine.as_mut_ptr(), module.as_mut_ptr(), object, text(skipped), &mut buffer))?;
        let (start, size) = (core::LLVMGetBufferStart(buffer), core::LLVMGetBufferSize(buffer));
        let bytes = std::slice::from_raw_parts(start.cast(), size).to_vec();
        core::LLVMDisposeMemoryBuffer(buffer);
        Ok(bytes)
    }
}

/// Copies in, as internal, only what `module` needs of a library. One for another vendor is ignored.
pub fn link(module: &Module, library: &[u8]) -> Result<(), String> {
    // SAFETY: the shim keeps nothing that points into `library`.
    unsafe { outcome(kcc_link(module.as_mut_ptr(), text(library))) }
}

/// Checks inline assembly's constraints against its operands and results.
pub fn check_asm(ty: FunctionType, constraints: &str) -> Result<(), String> {
    // SAFETY: the type is live.
    unsafe { outcome(kcc_check_asm(ty.as_type_ref(), text(constraints))) }
}

/// Gives a function the debug information that line tables need.
pub fn describe(function: FunctionValue, path: &str, line: u32, directives_only: bool) {
    // SAFETY: the function is live and in a module.
    unsafe { kcc_describe(function.as_value_ref(), text(path), line, directives_only) }
}

/// Sets the line of the instructions that follow.
pub fn locate(builder: &Builder, path: &str, line: u32) {
    let function = builder.get_insert_block().and_then(|block| block.get_parent());
    assert!(function.and_then(FunctionValue::get_subprogram).is_some(), "the function is not described");
    // SAFETY: the builder is in a function that has a subprogram.
    unsafe { kcc_locate(builder.as_mut_ptr(), text(path), line) }
}

/// A context that keeps its errors, where LLVM would print them and end the process.
pub struct Session {
    pub context: Context,
    errors: Box<RefCell<Vec<String>>>,
}

impl Session {
    pub fn new() -> Session {
        extern "C" fn keep(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
            // SAFETY: `errors` is the session's box, which is dropped after the context.
            unsafe {
                if core::LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
                    let message = outcome(core::LLVMGetDiagInfoDescription(diagnostic)).err();
                    (*errors.cast::<RefCell<Vec<String>>>()).borrow_mut().extend(message);
                }
            }
        }
        let session = Session { context: Context::create(), errors: Box::default() };
        let errors = std::ptr::from_ref(&*session.errors).cast_mut().cast();
        // SAFETY: as above.
        unsafe { core::LLVMContextSetDiagnosticHandler(session.context.raw(), Some(keep), errors) };
        session
    }

    /// The first error so far.
    pub fn check(&self) -> Result<(), String> {
        self.errors.take().into_iter().next().map_or(Ok(()), Err)
    }
}
