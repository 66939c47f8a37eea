//! From text to a syntax tree.
//!
//! A file is first cut into statements by its tokens alone, and a statement is parsed when it is
//! needed. Host code in a Python file, and the parts of `stdlib/` that a kernel does not use, never are.

pub(crate) mod ast;
mod build;
mod errors;
mod layout;
mod literal;
pub(crate) mod outline;
mod token;
pub(crate) mod variables;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused_qualifications, unreachable_pub)]
    grammar,
    "/syntax/grammar.rs"
);

use crate::diagnostic::Diagnostic;
use ast::Stmt;
use kcc_ir::FileId;
use std::ops::Range;
use token::Token;

/// Parses `text[range]`, all of it.
pub(crate) fn parse_range(file: FileId, text: &str, range: Range<usize>) -> Result<Vec<Stmt>, Diagnostic> {
    parse_tokens(file, text, &layout::tokenize(file, text, range)?)
}

fn parse_tokens(file: FileId, text: &str, tokens: &[Token]) -> Result<Vec<Stmt>, Diagnostic> {
    let build = build::Build { file, text, error: Default::default() };
    let stream = tokens.iter().map(|token| (token.start, token.kind, token.end));
    let parsed = grammar::StatementsParser::new().parse(&build, stream);
    let parsed = parsed.map_err(|error| errors::explain(&build, tokens, error));
    build.error.into_inner().map_or(parsed, Err)
}
