//! Any text is refused, or read as a module. One that verifies prints as text that reads back the same.
#![no_main]

use kcc::ir::text::{parse, print};
use kcc::ir::{Module, Sources, verify};

fn reprinted(text: &str) -> Option<String> {
    let module = parse("input.kir", text).ok().filter(|module| verify(module).is_ok())?;
    Some(print(&Module { sources: Sources::default(), ..module }))
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(printed) = reprinted(text) {
        assert_eq!(reprinted(&printed), Some(printed));
    }
});
