//! A launch plan as Python-like text.

use itertools::Itertools;
use kcc::ir::{Axis, Expr, HostOp, Kernel, Launch, ParamKind, SlotRole, Step, ValueType};

use super::abridge;

/// The most characters shown of one expression.
const WIDTH: usize = 88;

/// The symbol of every launch, in order.
pub(super) fn entries(steps: &[Step]) -> Vec<&str> {
    let lists = steps.iter().map(|step| match step {
        Step::Launch(launch) => vec![launch.entry.as_str()],
        Step::If { then, otherwise, .. } => [entries(then), entries(otherwise)].concat(),
        Step::For { body, .. } => entries(body),
        Step::Require { .. } | Step::Break | Step::Allocate { .. } | Step::Read { .. } => Vec::new(),
    });
    lists.concat()
}

/// Whether all that a step can do is to refuse the arguments.
pub(super) fn only_checks(step: &Step) -> bool {
    match step {
        Step::If { then, otherwise, .. } => then.iter().chain(otherwise).all(only_checks),
        _ => matches!(step, Step::Require { .. }),
    }
}

/// The plan, without its checks of the arguments.
pub(super) fn describe(kernel: &Kernel) -> String {
    let names = kernel.signature.slots().into_iter().map(|slot| {
        let param = &kernel.signature.params[slot.param];
        let name = &param.name;
        match (slot.role, &param.kind) {
            (_, ParamKind::Value(ValueType::Scalar(_))) => name.clone(),
            (SlotRole::Leaf(offset), _) => format!("{name}.at({offset})"),
            (SlotRole::Data, _) => format!("{name}.address"),
            (SlotRole::Extent(axis), _) => format!("{name}.shape[{axis}]"),
            (SlotRole::Stride(axis), _) => format!("{name}.step[{axis}]"),
        }
    });
    let mut writer = Writer { slots: names.collect(), lines: Vec::new() };
    writer.steps(&kernel.plan.steps, "");
    writer.lines.join("\n")
}

struct Writer {
    slots: Vec<String>,
    lines: Vec<String>,
}

impl Writer {
    fn steps(&mut self, steps: &[Step], margin: &str) {
        let before = self.lines.len();
        steps.iter().for_each(|step| self.step(step, "if", margin));
        if self.lines.len() == before {
            self.lines.push(format!("{margin}pass"));
        }
    }

    fn step(&mut self, step: &Step, keyword: &str, margin: &str) {
        let inner = format!("{margin}    ");
        let line = match step {
            Step::Require { .. } => return,
            Step::If { .. } if only_checks(step) => return,
            Step::If { all, then, otherwise } => {
                let conditions = all.iter().map(|condition| self.whole(condition)).collect_vec();
                self.lines.push(format!("{margin}{keyword} {}:", conjunction(&conditions, &inner)));
                self.steps(then, &inner);
                match &otherwise[..] {
                    rest if rest.iter().all(only_checks) => {}
                    [only @ Step::If { .. }] => self.step(only, "elif", margin),
                    _ => {
                        self.lines.push(format!("{margin}else:"));
                        self.steps(otherwise, &inner);
                    }
                }
                return;
            }
            Step::For { var, start, stop, step, body } => {
                self.lines.push(format!("{margin}for v{var} in range({}):", self.list([start, stop, step])));
                return self.steps(body, &inner);
            }
            Step::Launch(launch) => self.launch(launch),
            Step::Break => "break".into(),
            Step::Allocate { var, bytes, zeroed } => {
                format!("v{var} = {}({})", if *zeroed { "zeroed_bytes" } else { "bytes" }, self.whole(bytes))
            }
            Step::Read { var, address } => format!("v{var} = wait_and_read({})", self.whole(address)),
        };
        self.lines.push(format!("{margin}{line}"));
    }

    /// The grid and block are shown where they are not the caller's.
    fn launch(&self, Launch { entry, grid, block, .. }: &Launch) -> String {
        let shapes =
            [("grid", grid, [0, 1, 2].map(Expr::Grid)), ("block", block, [0, 1, 2].map(Expr::Block))];
        let changed = shapes.iter().filter(|(_, shape, callers)| *shape != callers);
        let changed = changed.map(|(name, shape, _)| format!(", {name} ({})", self.list(*shape)));
        format!("launch {entry}{}", changed.format(""))
    }

    fn list<'a>(&self, all: impl IntoIterator<Item = &'a Expr>) -> String {
        all.into_iter().map(|expr| self.whole(expr)).join(", ")
    }

    fn whole(&self, expr: &Expr) -> String {
        abridge(&self.expr(expr, 0), WIDTH)
    }

    /// In brackets if it binds less tightly than `least`.
    fn expr(&self, expr: &Expr, least: u8) -> String {
        let axis = |axis: &u8| Axis::ALL[usize::from(*axis)].name();
        match expr {
            Expr::Const(value) => value.to_string(),
            Expr::Slot(slot) => self.slots[*slot as usize].clone(),
            Expr::Grid(along) => format!("grid.{}", axis(along)),
            Expr::Block(along) => format!("block.{}", axis(along)),
            Expr::SharedBytes => "shared_bytes".into(),
            Expr::Var(var) => format!("v{var}"),
            Expr::Wrap(ty, value) => format!("{ty}({})", self.expr(value, 0)),
            Expr::BitLength(value) => format!("bit_length({})", self.expr(value, 0)),
            Expr::Binary(op, a, b) => match notation(*op) {
                (name, None) => format!("{name}({}, {})", self.expr(a, 0), self.expr(b, 0)),
                (sign, Some(level)) => {
                    let text = format!("{} {sign} {}", self.expr(a, level.max(2)), self.expr(b, level + 1));
                    if level < least { format!("({text})") } else { text }
                }
            },
        }
    }
}

/// An operation's sign and Python's precedence for it, or its name as a function.
fn notation(op: HostOp) -> (&'static str, Option<u8>) {
    match op {
        HostOp::Min => ("min", None),
        HostOp::Max => ("max", None),
        HostOp::Eq => ("==", Some(1)),
        HostOp::Ne => ("!=", Some(1)),
        HostOp::Lt => ("<", Some(1)),
        HostOp::Le => ("<=", Some(1)),
        HostOp::Or => ("|", Some(2)),
        HostOp::Xor => ("^", Some(3)),
        HostOp::And => ("&", Some(4)),
        HostOp::Shl => ("<<", Some(5)),
        HostOp::Shr => (">>", Some(5)),
        HostOp::Add => ("+", Some(6)),
        HostOp::Sub => ("-", Some(6)),
        HostOp::Mul => ("*", Some(7)),
        HostOp::FloorDiv => ("//", Some(7)),
        HostOp::Mod => ("%", Some(7)),
    }
}

/// The conditions joined by `and`, in lines that are filled up to the width.
fn conjunction(conditions: &[String], margin: &str) -> String {
    let lines = conditions.iter().cloned().coalesce(|line, next| match line.len() + next.len() {
        ..WIDTH => Ok(format!("{line} and {next}")),
        _ => Err((line, next)),
    });
    let text = lines.collect_vec().join(&format!("\n{margin}    and "));
    if text.is_empty() { "True".into() } else { text }
}
