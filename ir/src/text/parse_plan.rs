//! Parses a kernel and its launch plan.

use super::lex::{Cursor, Parsed};
use crate::{Axis, Expr, HostOp, Kernel, KernelKind, Launch, Plan, Prim, Step, Temporary, Type};

/// What follows the word `kernel`.
pub(super) fn kernel(text: &mut Cursor) -> Parsed<Kernel> {
    let (symbol, name) = (text.name()?, text.string()?);
    let kind = text.token("`threads` or `loops`", |token| match token {
        "threads" => Some(KernelKind::Threads),
        "loops" => Some(KernelKind::Loops),
        _ => None,
    })?;
    let signature = text.signature()?;
    text.open("{")?;
    let doc = if text.eat("doc") { text.string()? } else { String::new() };
    let mut temporaries = Vec::new();
    while text.eat("temporary") {
        let (name, scope) = (text.string()?, text.name()?);
        temporaries.push(Temporary { name, scope, shape: text.list("()", Cursor::string)? });
    }
    let vars = if text.eat("vars") { text.number()? } else { 0 };
    let plan = Plan { vars, steps: steps_to_close(text)?, ..Plan::default() };
    Ok(Kernel { name, symbol, kind, doc, signature, temporaries, plan })
}

fn steps(text: &mut Cursor) -> Parsed<Vec<Step>> {
    text.open("{")?;
    steps_to_close(text)
}

fn steps_to_close(text: &mut Cursor) -> Parsed<Vec<Step>> {
    let mut all = Vec::new();
    while !text.eat_close("}") {
        all.push(match text.peek() {
            "if" => branch(text),
            "for" => repeat(text),
            "break" => text.expect("break").map(|()| Step::Break),
            "require" => require(text),
            "launch" => launch(text),
            "%" => assign(text),
            _ => text.expected("a step"),
        }?);
    }
    Ok(all)
}

fn branch(text: &mut Cursor) -> Parsed<Step> {
    text.expect("if")?;
    let (all, then) = (text.list("()", expr)?, steps(text)?);
    let otherwise = if text.eat("else") { steps(text)? } else { Vec::new() };
    Ok(Step::If { all, then, otherwise })
}

fn repeat(text: &mut Cursor) -> Parsed<Step> {
    text.expect("for")?;
    let (var, [start, stop, step]) = (text.id("%")?, text.tuple(expr)?);
    Ok(Step::For { var, start, stop, step, body: steps(text)? })
}

fn require(text: &mut Cursor) -> Parsed<Step> {
    text.expect("require")?;
    Ok(Step::Require { condition: expr(text)?, message: text.message()?, values: text.list("()", expr)? })
}

fn launch(text: &mut Cursor) -> Parsed<Step> {
    text.expect("launch")?;
    let entry = text.name()?;
    let grid = text.expect("grid").and_then(|()| text.tuple(expr))?;
    let block = text.expect("block").and_then(|()| text.tuple(expr))?;
    let [shared_bytes] = text.expect("shared").and_then(|()| text.tuple(expr))?;
    let args = text.expect("args").and_then(|()| text.list("()", expr))?;
    Ok(Step::Launch(Launch { entry, grid, block, shared_bytes, args }))
}

fn assign(text: &mut Cursor) -> Parsed<Step> {
    let var = text.id("%")?;
    text.expect("=")?;
    let known = |token| ["allocate", "zeros", "read"].contains(&token).then_some(token);
    let (action, [value]) = (text.token("`allocate`, `zeros` or `read`", known)?, text.tuple(expr)?);
    Ok(match action {
        "read" => Step::Read { var, address: value },
        _ => Step::Allocate { var, bytes: value, zeroed: action == "zeros" },
    })
}

fn expr(text: &mut Cursor) -> Parsed<Expr> {
    if let Some(op) = text.accept(|token| HostOp::from_prim(Prim::from_name(token)?)) {
        let [a, b] = text.tuple(expr)?;
        return Ok(Expr::Binary(op, a.into(), b.into()));
    }
    let ty = text.accept(Type::from_name);
    if ty.is_some() || text.eat("bit_length") {
        let [value] = text.tuple(expr)?.map(Box::new);
        return Ok(match ty {
            Some(ty) => Expr::Wrap(ty, value),
            None => Expr::BitLength(value),
        });
    }
    match text.peek() {
        "$" => text.id("$").map(Expr::Slot),
        "%" => text.id("%").map(Expr::Var),
        _ => text.token("an expression", leaf),
    }
}

fn leaf(token: &str) -> Option<Expr> {
    match token.split_once('.') {
        Some(("grid", axis)) => Some(Expr::Grid(Axis::from_name(axis)? as u8)),
        Some(("block", axis)) => Some(Expr::Block(Axis::from_name(axis)? as u8)),
        _ if token == "shared_bytes" => Some(Expr::SharedBytes),
        _ => token.parse().ok().map(Expr::Const),
    }
}
