//! Any source gives valid IR or a message that can be drawn.
#![no_main]

use kcc::{Compiler, Options, Target};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = Options { variants_on_cpu: true, ..Options::default() };
    let mut compiler =
        Compiler::from_text("no/such/folder/input.k", text, Target::Cpu { warp_size: 32 }, &options);
    match compiler.compile_all() {
        Ok(compiled) => assert_eq!(kcc::with_large_stack(|| kcc::ir::verify(compiled.module())), Ok(())),
        Err(error) => assert!(!error.to_string().contains("invalid IR from"), "{error}"),
    }
});
