//! Finds the entry points that a launch may use, without a device. Variables count as unknown.

use kcc_ir::{Expr, Inputs, Plan, Step};

use crate::Shape;

/// The symbols, each once, or the reason why the plan is sure to refuse the launch.
pub(crate) fn entries_used<'a>(plan: &'a Plan, shape: &Shape, slots: &[u64]) -> Result<Vec<&'a str>, String> {
    let (grid, block) = (shape.grid.0, shape.block.0);
    let inputs = Inputs { slots, grid, block, shared_bytes: shape.shared_input(), vars: &[] };
    let mut found = Vec::new();
    visit(&plan.steps, true, &inputs, &mut found)?;
    Ok(found)
}

fn visit<'a>(steps: &'a [Step], sure: bool, inputs: &Inputs, found: &mut Vec<&'a str>) -> Result<(), String> {
    let value = |expr: &Expr| is_known(expr).then(|| expr.eval(inputs));
    for step in steps {
        match step {
            Step::Require { condition, message, values } if sure && value(condition) == Some(0) => {
                if let Some(values) =
                    values.iter().map(|each| Some(value(each)? as u64)).collect::<Option<Vec<_>>>()
                {
                    return Err(message.render(&values));
                }
            }
            Step::If { all, then, otherwise } => {
                let fails = all.iter().any(|condition| value(condition) == Some(0));
                let holds = !fails && all.iter().all(is_known);
                if !fails {
                    visit(then, sure && holds, inputs, found)?;
                }
                if !holds {
                    visit(otherwise, sure && fails, inputs, found)?;
                }
            }
            Step::Launch(launch) => {
                let empty = launch.grid.iter().filter_map(value).any(|blocks| blocks <= 0);
                if !empty && !found.contains(&launch.entry.as_str()) {
                    found.push(&launch.entry);
                }
            }
            Step::For { body, .. } => visit(body, false, inputs, found)?,
            Step::Require { .. } | Step::Break | Step::Allocate { .. } | Step::Read { .. } => {}
        }
    }
    Ok(())
}

fn is_known(expr: &Expr) -> bool {
    match expr {
        Expr::Var(_) => false,
        Expr::Binary(_, a, b) => is_known(a) && is_known(b),
        Expr::Wrap(_, value) | Expr::BitLength(value) => is_known(value),
        Expr::Const(_) | Expr::Slot(_) | Expr::Grid(_) | Expr::Block(_) | Expr::SharedBytes => true,
    }
}
