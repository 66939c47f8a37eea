//! Writes expressions and statements as source, for messages and for `kcc explain`.

use std::fmt::Write;

use itertools::Itertools;
use kcc_ir::{Op, Prim};
use rustc_hash::FxHashMap;

use super::{ArrayId, Expr, Fill, Kind, Loop, Mode, Stmt, Var, What};
use crate::Tag;
use crate::context::{Context, Role};

/// A larger expression's inner parts are left out.
const MAX_SIZE: u32 = 400;

fn infix(prim: Prim, logical: bool) -> Option<(&'static str, u8)> {
    Some(match prim {
        Prim::Or if logical => ("or", 1),
        Prim::And if logical => ("and", 2),
        Prim::Eq => ("==", 3),
        Prim::Ne => ("!=", 3),
        Prim::Lt => ("<", 3),
        Prim::Le => ("<=", 3),
        Prim::Or => ("|", 4),
        Prim::Xor => ("^", 5),
        Prim::And => ("&", 6),
        Prim::Add => ("+", 7),
        Prim::Sub => ("-", 7),
        Prim::Mul => ("*", 8),
        Prim::Div => ("/", 8),
        Prim::FloorDiv => ("//", 8),
        Prim::Mod => ("%", 8),
        _ => return None,
    })
}

impl Context {
    pub fn show(&self, expr: &Expr) -> String {
        self.operand(expr, 0)
    }

    /// In brackets if it binds less tightly than `least`.
    fn operand(&self, expr: &Expr, least: u8) -> String {
        if least > 0 && expr.size > MAX_SIZE {
            return "...".into();
        }
        let (text, binding) = self.text(expr);
        if binding < least { format!("({text})") } else { text }
    }

    fn list(&self, items: &[Expr]) -> String {
        items.iter().map(|item| self.operand(item, 1)).join(", ")
    }

    fn text(&self, expr: &Expr) -> (String, u8) {
        let args = expr.args.as_slice();
        let atom = match &expr.kind {
            Kind::Const(_) => expr.as_const().iter().join(""),
            Kind::Slot { index, .. } => self.slot_names[*index as usize].clone(),
            Kind::Var(var) => self.var_name(*var),
            Kind::Thread(axis, _) => format!("threadIdx.{}", axis.name()),
            Kind::Sum { .. } => return (self.sum(expr), 7),
            Kind::Choose | Kind::Op(Op::Prim(Prim::Select)) => {
                let [condition, yes, no] = [0, 1, 2].map(|at| self.operand(&args[at], 1));
                return (format!("{yes} if {condition} else {no}"), 0);
            }
            Kind::Op(Op::Prim(Prim::Not)) if expr.ty == kcc_ir::Type::Bool => {
                return (format!("not {}", self.operand(&args[0], 3)), 2);
            }
            Kind::Op(Op::Prim(Prim::Neg)) => format!("-{}", self.operand(&args[0], 9)),
            Kind::Op(Op::Prim(prim)) => match infix(*prim, expr.ty == kcc_ir::Type::Bool) {
                Some((sign, binding)) => {
                    let (left, right) =
                        (self.operand(&args[0], binding), self.operand(&args[1], binding + 1));
                    return (format!("{left} {sign} {right}"), binding);
                }
                None => format!("{}({})", prim.info().name, self.list(args)),
            },
            Kind::Op(Op::Cast) => format!("{}({})", expr.ty, self.list(args)),
            Kind::Op(Op::Bitcast) => format!("bitcast({}, {})", expr.ty, self.list(args)),
            Kind::Op(Op::Bounds(_)) => format!("in_range({})", self.list(&args[1..])),
            Kind::Op(_) => format!("address({})", self.list(args)),
            Kind::Checked => format!("check({})", self.list(args)),
            Kind::Fits => return self.text(&args[0].lt(&args[1])),
            Kind::Call { name, .. } => format!("{name}({})", self.list(&args[1..])),
            Kind::Element { array, .. } if args.len() == 2 && !self[*array].is_param() => {
                self[*array].name.to_string()
            }
            Kind::Element { array, .. } if args.len() == 2 => format!("{}[()]", self[*array].name),
            Kind::Element { array, .. } => format!("{}[{}]", self[*array].name, self.list(&args[2..])),
            Kind::Raw { array: ArrayId::UNKNOWN | ArrayId::OUTPUT, .. } => {
                self[expr.array()].name.to_string()
            }
            Kind::Raw { array, .. } => format!("{}[...]", self[*array].name),
            Kind::Base(array) | Kind::Stride(array, _) => self[*array].name.to_string(),
        };
        (atom, 9)
    }

    /// Loops without a name in the source get a number.
    pub fn var_name(&self, var: Var) -> String {
        let name = self.name(var);
        if name.is_empty() { format!("_{}", var.0) } else { name.to_string() }
    }

    fn sum(&self, expr: &Expr) -> String {
        let (mut terms, constant) = expr.terms();
        terms.sort_by_key(|term| term.0 < 0);
        let term = |(factor, atom): &(i64, Expr)| match factor.unsigned_abs() {
            1 => (*factor < 0, self.operand(atom, 8)),
            size => (*factor < 0, format!("{size} * {}", self.operand(atom, 9))),
        };
        let last = (constant != 0).then(|| (constant < 0, constant.unsigned_abs().to_string()));
        terms.iter().map(term).chain(last).fold(String::new(), |text, (minus, part)| {
            match (text.is_empty(), minus) {
                (true, false) => part,
                (true, true) => format!("-{part}"),
                (false, _) => format!("{text} {} {part}", if minus { '-' } else { '+' }),
            }
        })
    }

    fn heading(&self, nest: &Loop, remarks: &FxHashMap<Var, String>) -> String {
        let head = &nest.head;
        let start = if head.lo.as_int() == Some(0) { String::new() } else { self.show(&head.lo) + ", " };
        let remark = match (head.fill, head.lineage.iter().rev().find_map(|var| remarks.get(var))) {
            (Some(Fill::Collective), _) => "shared among the block's threads".into(),
            (_, Some(why)) if head.tag == Tag::Serial => format!("serial: {why}"),
            _ => head.tag.name().to_owned(),
        };
        if head.is_endless() {
            return format!("while True:  # {remark}");
        }
        format!("for {} in range({start}{}):  # {remark}", self.var_name(head.var), self.show(&head.hi))
    }

    fn line(&self, stmt: &Stmt, remarks: &FxHashMap<Var, String>) -> String {
        match &stmt.what {
            What::Loop(nest) => self.heading(nest, remarks),
            What::If { condition, .. } => format!("if {}:", self.show(condition)),
            What::Store { place, value, mode } => {
                let (place, value) = (self.show(place), self.show(value));
                match *mode {
                    Mode::Declare | Mode::Assign => format!("{place} = {value}"),
                    Mode::Atomic(op) => format!("atomic_{}({place}, {value})", op.info().name),
                    Mode::Update(op) => match infix(op, false) {
                        Some((sign, _)) => format!("{place} {sign}= {value}"),
                        None => format!("{place} = {}({place}, {value})", op.info().name),
                    },
                }
            }
            What::Allocate(array) => {
                let array = &self[*array];
                let scope = if let Role::Placed(scope) = array.role { scope.name() } else { "temporary" };
                format!("{} = empty([{}])  # {scope}", array.name, self.list(&array.extents))
            }
            What::Check(value) => format!("check({})", self.show(value)),
            What::Effect { op: Op::Assert(_), args, .. } => format!("assert {}", self.show(&args[0])),
            What::Effect { op: Op::Print(_), args, .. } => format!("print({})", self.list(args)),
            What::Effect { op: Op::Barrier(_), .. } => "syncthreads()".into(),
            What::Effect { op: Op::Extern(name), results, .. } if &**name == crate::source::PRODUCT => {
                format!(
                    "{} = product()  # the blocks' matrix units share out these loops",
                    self.list(results)
                )
            }
            What::Effect { args, results, .. } => {
                format!("[{}] = call({})", self.list(results), self.list(args))
            }
            What::Break(condition) => format!("if {}: break", self.show(condition)),
            What::Fetch { var, value } => format!("{} = fetch({})", self.var_name(*var), self.show(value)),
            What::Launch { block: [x, y, z], .. } => format!("with launch(block=({x}, {y}, {z})):"),
            What::Scan(scan) => {
                format!("{0} = earlier_threads({1}, {0})", self.list(&scan.partials), scan.op.info().name)
            }
            What::Combine { partial, op, .. } => {
                format!("{0} = across_threads({1}, {0})", self.show(partial), op.info().name)
            }
        }
    }
}

/// Appends the statements to `out`. `remarks` say why loops are serial.
pub fn listing(
    cx: &Context,
    body: &[Stmt],
    remarks: &FxHashMap<Var, String>,
    depth: usize,
    out: &mut String,
) {
    let indent = "    ".repeat(depth);
    for stmt in body {
        let _ = writeln!(out, "{indent}{}", cx.line(stmt, remarks));
        for (at, inner) in stmt.bodies().into_iter().enumerate() {
            match (at, inner.is_empty()) {
                (0, true) => *out += &format!("{indent}    pass\n"),
                (1, false) => *out += &format!("{indent}else:\n"),
                _ => {}
            }
            listing(cx, inner, remarks, depth + 1, out);
        }
    }
}
