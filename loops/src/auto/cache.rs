//! Keeps in registers the parts of a row that several passes read, and rows that one pass leaves for the next.

use itertools::Itertools;
use kcc_ir::Axis::X;
use kcc_ir::ValueType;
use rustc_hash::FxHashMap;

use super::band::{Tiling, assemble};
use crate::analysis::{Access, Order, Question, accesses};
use crate::context::{Array, Context, Role};
use crate::tree::{Body, Expr, Frame, Head, Loop, Mode, Stmt, Tree, Var, What};
use crate::{Scope, Tag};

/// The elements that each thread holds.
pub const HELD: i64 = 16;
const MAX_ARRAYS: usize = 2;

/// Loops over one range, directly in a body, and the loads that more than one of them is sure to make.
pub struct Passes {
    vars: Vec<Var>,
    /// The first of the loops, whose variable the loads have.
    pub head: Head,
    loads: Vec<Expr>,
    /// Elements of temporaries that only their own iterations touch.
    temporaries: Vec<Expr>,
}

impl Passes {
    pub fn find(cx: &mut Context, body: &[Stmt], path: &[Frame], shared: &[Var]) -> Option<Passes> {
        let nests = body
            .iter()
            .filter_map(Stmt::as_loop)
            .filter(|nest| shared.contains(&nest.head.var))
            .collect_vec();
        let head = nests.first()?.head.clone();
        let is_alike = |nest: &&Loop| {
            nest.head.lo == head.lo && nest.head.hi == head.hi && nest.body.iter().all(crate::map::is_short)
        };
        (nests.len() == shared.len() && nests.iter().all(is_alike)).then_some(())?;

        let (all, own) = (accesses(body, path), body.declared());
        let load = |access: &Access| {
            let Some(Frame::Loop(pass)) = access.path.last().filter(|_| access.path.len() == path.len() + 1)
            else {
                return None;
            };
            let is_plain = !access.writes()
                && !own.contains(&access.array)
                && access.place.args.iter().all(|arg| !arg.loads);
            let moves = shared.contains(&pass.var)
                && access.place.indices().is_some()
                && access.place.mentions(pass.var);
            (is_plain && moves).then(|| (access.place.substitute(pass.var, &head.var.into()), pass.var))
        };
        let repeated = all.iter().filter_map(load).unique().map(|found| found.0).duplicates().collect_vec();
        let question = Question::within(body, path);
        let mut is_current = |place: &Expr| {
            let reads = all
                .iter()
                .filter(|access| access.array == place.array() && !access.writes())
                .cloned()
                .collect_vec();
            cx.conflict(&question, &all, &reads, |a, b| Order::before(a, b, question.same.len())).is_none()
        };
        let loads = repeated.into_iter().filter(|place| is_current(place)).take(MAX_ARRAYS).collect_vec();
        let own_element = |access: &Access| {
            let pass = access.heads().find(|pass| shared.contains(&pass.var))?;
            let element = Expr::element(access.array, access.place.ty, vec![pass.var.into()]);
            (access.place == element).then(|| element.substitute(pass.var, &head.var.into()))
        };
        let is_scalar = |place: &Expr| {
            cx[place.array()].element == ValueType::Scalar(place.ty) && !cx[place.array()].pinned
        };
        let made = body.iter().filter_map(Stmt::declares);
        let elements = made.filter_map(|array| {
            all.iter().filter(|access| access.array == array).map(own_element).all_equal_value().ok()?
        });
        let temporaries = elements.filter(is_scalar).take(MAX_ARRAYS).collect_vec();
        (loads.len() + temporaries.len() > 0).then(|| Passes {
            vars: shared.into(),
            head,
            loads,
            temporaries,
        })
    }

    /// Shares each pass among threads, which between them hold the whole row.
    pub fn share(&self, cx: &mut Context, body: &mut Body, path: &[Frame], threads: i64) {
        let places = [&self.loads[..], &self.temporaries].concat();
        body.retain(|stmt| self.temporaries.iter().all(|place| stmt.declares() != Some(place.array())));
        let held = |place: &Expr| {
            let array = Array::new(
                &format!("{}_row", cx[place.array()].name),
                Role::Placed(Scope::Private),
                ValueType::Scalar(place.ty),
            );
            cx.add(Array { extents: vec![HELD.into()], ..array })
        };
        let (arrays, span) = (places.iter().map(held).collect_vec(), self.head.span);
        // Until a pass is tiled, this stands for the place in the registers.
        let slot = cx.new_var("");
        let cell = |at: usize| Expr::element(arrays[at], places[at].ty, vec![slot.into()]);
        let mut tiled = |head: &Head, mut body: Body| {
            let mut tiling = Tiling::of(
                cx,
                head,
                &mut body,
                path,
                Tag::Unroll,
                &[(HELD, Tag::Ilp), (threads, Tag::Thread(X))],
            );
            tiling.outer.hi = 1.into();
            body.substitute(slot, &tiling.parts[0].var.into());
            assemble(vec![tiling], Vec::new(), body)
        };
        for stmt in std::mem::take(body) {
            let Some(Loop { head, body: mut pass }) =
                stmt.as_loop().filter(|nest| self.vars.contains(&nest.head.var)).cloned()
            else {
                body.push(stmt);
                continue;
            };
            if head.var == self.head.var {
                body.extend(arrays.iter().map(|&array| What::Allocate(array).at(span)));
                let fills = self
                    .loads
                    .iter()
                    .enumerate()
                    .map(|(at, load)| Stmt::store(&cell(at), load, Mode::Assign, span));
                body.extend(tiled(&head, fills.collect()));
            }
            let own = places.iter().map(|load| load.substitute(self.head.var, &head.var.into()));
            let cells: FxHashMap<Expr, Expr> = own.enumerate().map(|(at, load)| (load, cell(at))).collect();
            pass.walk_mut(&mut |stmt| stmt.map_operands(|operand| operand.replace(&cells)));
            pass.rewrite(|node| {
                cells
                    .get(node)
                    .filter(|_| self.temporaries.iter().any(|own| own.array() == node.array()))
                    .cloned()
            });
            body.extend(tiled(&head, pass));
        }
    }
}
