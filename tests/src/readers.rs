//! What must hold of any input to the code that reads users' text. Each function panics if it does not.

use kcc::args::{Value, npy};
use kcc::ir::text::{parse, print};
use kcc::ir::{Module, Sources, verify};
use kcc::{Compiler, Options, Target};

/// Any source gives valid IR, or a message that can be drawn.
pub fn source(bytes: &[u8]) {
    let options = Options { variants_on_cpu: true, ..Options::default() };
    let (text, target) = (String::from_utf8_lossy(bytes), Target::Cpu { warp_size: 32 });
    match Compiler::from_text("no/such/folder/input.k", &text, target, &options).compile_all() {
        Ok(compiled) => assert_eq!(kcc::with_large_stack(|| verify(compiled.module())), Ok(())),
        Err(error) => assert!(!error.to_string().contains("error[internal]"), "{error}"),
    }
}

/// Any text is refused, or read as a module. One that verifies prints as text that reads back the same.
pub fn ir(bytes: &[u8]) {
    let reprinted = |text: &str| {
        let module = parse("input.kir", text).ok().filter(|module| verify(module).is_ok())?;
        Some(print(&Module { sources: Sources::default(), ..module }))
    };
    if let Some(printed) = reprinted(&String::from_utf8_lossy(bytes)) {
        assert_eq!(reprinted(&printed), Some(printed));
    }
}

/// Any word of a command line, and any `.npy` file, is read or refused.
pub fn arguments(bytes: &[u8]) {
    if let Ok(Value::Literal(literal)) = Value::parse(&String::from_utf8_lossy(bytes)) {
        literal.natural_type().map(|ty| literal.leaves(&ty));
    }
    if let Ok(array) = npy::read(bytes, Some(bytes.len() as u64)) {
        drop(array.to_string());
    }
}
