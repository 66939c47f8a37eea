//! How memory accesses move as a loop's variable does.

use kcc_ir::Prim;

use crate::analysis::Access;
use crate::context::Context;
use crate::tree::{Expr, Stmt, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Still,
    /// To a place nearby.
    Near,
    Far,
    /// To wherever some data says.
    Unknown,
}

pub fn step(cx: &Context, access: &Access, var: Var) -> Step {
    let array = &cx[access.array];
    let Some(indices) = access.place.indices().filter(|_| !array.is_variable()) else { return Step::Still };
    // A sparse row starts where the one before it ended.
    let starts_with = |index: &Expr| {
        let mut inner = access.heads().skip_while(|head| head.var != var).skip(1);
        inner.any(|head| head.lo.loads && index.mentions(head.var))
    };
    let dense = array.axes().pop();
    let along = |(axis, index): (usize, &Expr)| {
        let is_scaled = |node: &Expr| matches!(node.as_prim(), Some((Prim::Mul, _))) && node.mentions(var);
        match index.factor_of(&var.into()).unsigned_abs() {
            _ if starts_with(index) => Step::Far,
            _ if !index.mentions(var) => Step::Still,
            0 if index.loads => Step::Unknown,
            0..=4 if Some(axis) == dense && !index.nodes().any(is_scaled) => Step::Near,
            _ => Step::Far,
        }
    };
    indices.iter().enumerate().map(along).max_by_key(|&step| step as u8).unwrap_or(Step::Still)
}

/// How often an access runs, roughly.
fn weight(access: &Access) -> f64 {
    let length =
        |head: &crate::tree::Head| head.count().as_int().map_or(64, |count| count.clamp(1, 64)) as f64;
    access.heads().map(length).product()
}

/// What it costs to give a loop's iterations to neighbouring threads. A scattered store is worse than a load.
pub fn cost(cx: &Context, all: &[Access], var: Var) -> f64 {
    let far = all.iter().filter(|access| step(cx, access, var) == Step::Far);
    far.map(|access| weight(access) * if access.writes() { 1.5 } else { 1.0 }).sum()
}

/// How many neighbouring iterations make the narrowest of a loop's dense accesses 16 bytes wide.
pub fn lanes(cx: &Context, all: &[Access], var: Var) -> i64 {
    let is_dense = |access: &&Access| {
        let last = cx[access.array].axes().pop().zip(access.place.indices());
        step(cx, access, var) == Step::Near
            && last.is_some_and(|(axis, indices)| indices[axis].factor_of(&var.into()) == 1)
    };
    all.iter()
        .filter(is_dense)
        .map(|access| 16 / i64::from(cx[access.array].element.size()))
        .min()
        .unwrap_or(1)
        .max(1)
}

/// Whether a loop's body, with these accesses, is small enough to write out many times.
pub fn is_light(body: &[Stmt], all: &[Access]) -> bool {
    body.iter().all(crate::map::is_short) && all.len() <= 24
}
