//! Generates the parser, and the table that embeds `stdlib/`.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    lalrpop::Configuration::new().use_cargo_dir_conventions().emit_rerun_directives(true).process()?;

    let stdlib = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../stdlib");
    println!("cargo::rerun-if-changed={}", stdlib.display());
    let mut rows = String::new();
    for entry in walkdir::WalkDir::new(&stdlib).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "k") {
            writeln!(rows, "({:?}, include_str!({path:?})),", path.strip_prefix(&stdlib)?)?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("stdlib.rs"), format!("&[{rows}]"))?)
}
