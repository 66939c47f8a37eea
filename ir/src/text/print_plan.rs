//! Prints a kernel and its launch plan.

use itertools::Itertools;

use super::print::{Lines, message, name, quoted, signature};
use crate::{Axis, Expr, Kernel, KernelKind, Launch, Step};

pub(super) fn kernel(kernel: &Kernel) -> String {
    let mut out = Lines::default();
    let kind = match kernel.kind {
        KernelKind::Threads => "threads",
        KernelKind::Loops => "loops",
    };
    let params = signature(&kernel.signature);
    out.open(format!("kernel {} {} {kind}{params}", name(&kernel.symbol), quoted(&kernel.name)));
    if !kernel.doc.is_empty() {
        out.line(format!("doc {}", quoted(&kernel.doc)));
    }
    for each in &kernel.temporaries {
        let shape = each.shape.iter().map(|extent| quoted(extent)).join(", ");
        out.line(format!("temporary {} {}({shape})", quoted(&each.name), name(&each.scope)));
    }
    if kernel.plan.vars > 0 {
        out.line(format!("vars {}", kernel.plan.vars));
    }
    steps(&mut out, &kernel.plan.steps);
    out.close();
    out.text
}

fn steps(out: &mut Lines, all: &[Step]) {
    for step in all {
        match step {
            Step::Require { condition, message: text, values } => {
                out.line(format!("require {} {}{}", expr(condition), message(text), exprs(values)));
            }
            Step::If { all, then, otherwise } => {
                out.open(format!("if{}", exprs(all)));
                steps(out, then);
                if !otherwise.is_empty() {
                    out.otherwise();
                    steps(out, otherwise);
                }
                out.close();
            }
            Step::Launch(Launch { entry, grid, block, shared_bytes, args }) => {
                let (grid, block, shared, args) =
                    (exprs(grid), exprs(block), expr(shared_bytes), exprs(args));
                out.line(format!(
                    "launch {} grid{grid} block{block} shared({shared}) args{args}",
                    name(entry)
                ));
            }
            Step::For { var, start, stop, step, body } => {
                out.open(format!("for %{var}{}", exprs([start, stop, step])));
                steps(out, body);
                out.close();
            }
            Step::Break => out.line("break"),
            Step::Allocate { var, bytes, zeroed } => {
                out.line(format!("%{var} = {}({})", if *zeroed { "zeros" } else { "allocate" }, expr(bytes)));
            }
            Step::Read { var, address } => out.line(format!("%{var} = read({})", expr(address))),
        }
    }
}

fn exprs<'a>(all: impl IntoIterator<Item = &'a Expr>) -> String {
    format!("({})", all.into_iter().map(expr).format(", "))
}

fn expr(value: &Expr) -> String {
    let axis = |axis: &u8| Axis::ALL.get(usize::from(*axis)).map_or("?", |axis| axis.name());
    match value {
        Expr::Const(value) => value.to_string(),
        Expr::Slot(slot) => format!("${slot}"),
        Expr::Grid(along) => format!("grid.{}", axis(along)),
        Expr::Block(along) => format!("block.{}", axis(along)),
        Expr::SharedBytes => "shared_bytes".into(),
        Expr::Var(var) => format!("%{var}"),
        Expr::Binary(op, a, b) => format!("{}({}, {})", op.prim().info().name, expr(a), expr(b)),
        Expr::Wrap(ty, value) => format!("{ty}({})", expr(value)),
        Expr::BitLength(value) => format!("bit_length({})", expr(value)),
    }
}
