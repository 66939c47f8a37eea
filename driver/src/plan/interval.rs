//! Reads conditions as tests that can be made in one step.

use kcc_ir::{Expr, HostOp};

/// A condition that holds just when a value is from `least` to `most`. That is never all values, nor none.
pub(super) struct Interval<'a> {
    pub value: &'a Expr,
    pub least: i64,
    pub most: i64,
}

pub(super) fn interval(condition: &Expr) -> Option<Interval<'_>> {
    let Expr::Binary(op, a, b) = condition else { return None };
    let (value, least, most) = match (op, &**a, &**b) {
        (HostOp::Le, value, &Expr::Const(most)) => (value, i64::MIN, most),
        (HostOp::Le, &Expr::Const(least), value) => (value, least, i64::MAX),
        (HostOp::Lt, &Expr::Const(below), value) => (value, below.checked_add(1)?, i64::MAX),
        (HostOp::Eq, value, &Expr::Const(only)) => (value, only, only),
        (HostOp::And, a, b) => {
            let (a, b) = interval(a).zip(interval(b)).filter(|(a, b)| a.value == b.value)?;
            (a.value, a.least.max(b.least), a.most.min(b.most))
        }
        _ => return None,
    };
    (least <= most && (least, most) != (i64::MIN, i64::MAX)).then_some(Interval { value, least, most })
}

/// Whether a value is always 0 or 1, so that its `&` and `|` are `and` and `or`.
pub(super) fn is_truth(value: &Expr) -> bool {
    use HostOp::{And, Eq, Le, Lt, Ne, Or};
    match value {
        Expr::Binary(And | Or, a, b) => is_truth(a) && is_truth(b),
        _ => matches!(value, Expr::Const(0 | 1) | Expr::Binary(Eq | Ne | Lt | Le, ..)),
    }
}
