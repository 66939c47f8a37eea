//! Any word of a command line, and any `.npy` file, is read or refused.
#![no_main]

use kcc::args::{Value, npy};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(Value::Literal(literal)) = Value::parse(&String::from_utf8_lossy(bytes)) {
        literal.natural_type().map(|ty| literal.leaves(&ty));
    }
    if let Ok(array) = npy::read(bytes, Some(bytes.len() as u64)) {
        drop(array.to_string());
    }
});
