//! Keeps in registers the parts of a row that several passes read, and rows that one pass leaves for the next.

use itertools::Itertools;
use kcc_ir::Axis::{X, Y};
use kcc_ir::ValueType;
use rustc_hash::FxHashMap;

use super::band::{Tiling, assemble};
use crate::analysis::{Access, Order, Question, Use, accesses};
use crate::context::{Array, Context, Role};
use crate::tree::{ArrayId, Body, Expr, Frame, Head, Loop, Mode, Stmt, Tree, Var, What};
use crate::{Scope, Tag};

/// The most bytes that a thread holds. With more it would spill, in a block of 1,024.
const HELD_BYTES: i64 = 128;
const MAX_ARRAYS: usize = 2;

/// Loops over one range, directly in a body, and the loads that more than one of them is sure to make.
pub struct Passes {
    vars: Vec<Var>,
    /// One of the widest loops, whose variable the places have.
    pub head: Head,
    loads: Vec<Expr>,
    /// Elements that only their own iterations touch: of the body's temporaries, and of outputs that serve as such.
    temporaries: Vec<Expr>,
}

impl Passes {
    pub fn find(cx: &mut Context, body: &[Stmt], path: &[Frame], shared: &[Var]) -> Option<Passes> {
        let nests = body
            .iter()
            .filter_map(Stmt::as_loop)
            .filter(|nest| shared.contains(&nest.head.var))
            .collect_vec();
        let heads = nests.iter().map(|nest| &nest.head);
        let head = heads.clone().find(|head| heads.clone().all(|other| head.covers(other)))?.clone();
        let is_light = nests.iter().flat_map(|nest| &nest.body).all(crate::map::is_short);
        (nests.len() == shared.len() && is_light).then_some(())?;

        let (all, own) = (accesses(body, path), body.declared());
        let pass_of = |access: &Access| access.heads().find(|pass| shared.contains(&pass.var)).cloned();
        // Whether the access is made for every element of the row.
        let is_sure = |access: &Access| {
            access.path.len() == path.len() + 1 && pass_of(access).is_some_and(|pass| pass.covers(&head))
        };
        let place_of = |access: &Access| {
            let (pass, place) = (pass_of(access)?, &access.place);
            let is_plain = place.indices().is_some() && place.args.iter().all(|arg| !arg.loads);
            (is_plain && place.mentions(pass.var))
                .then(|| (place.substitute(pass.var, &head.var.into()), pass.var))
        };
        let question = Question::within(body, path);
        let before = |a: &Access, b: &Access| Order::before(a, b, question.same.len());

        let own_element = |cx: &Context, array: ArrayId| {
            let (uses, others): (Vec<_>, Vec<_>) =
                all.iter().cloned().partition(|access| access.array == array);
            let place = uses.iter().map(|access| Some(place_of(access)?.0)).all_equal_value().ok()??;
            let moving = place
                .indices()?
                .iter()
                .filter(|index| index.varies && (own.contains(&array) || index.mentions(head.var)));
            let is_scalar = cx[array].element == ValueType::Scalar(place.ty) && !cx[array].pinned;
            (is_scalar && moving.eq([&head.var.into()]) && place.guard().is(true)).then_some(())?;
            if own.contains(&array) {
                return body.iter().any(|stmt| stmt.declares() == Some(array)).then_some(place);
            }
            // The last pass stores it, so nothing else may see it in between, even as another argument.
            let (mut trial, last) = (cx.clone(), pass_of(uses.last()?)?);
            let writes = others.iter().filter(|access| access.writes()).cloned().collect_vec();
            let is_alone = trial.conflict(&question, &uses, &others, before).is_none()
                && trial.conflict(&question, &writes, &uses, before).is_none()
                && trial.same_view == cx.same_view;
            let is_scratch = uses[0].how == Use::Write && is_sure(&uses[0]) && uses.iter().any(Access::reads);
            (is_scratch && last.covers(&head) && is_alone).then_some(place)
        };
        let written = all.iter().filter(|access| access.writes()).map(|access| access.array).unique();
        let temporaries = written.filter_map(|array| own_element(cx, array)).take(MAX_ARRAYS).collect_vec();

        let reads = all.iter().filter(|access| !access.writes() && !own.contains(&access.array));
        let sure = reads
            .clone()
            .filter(|access| is_sure(access))
            .filter_map(place_of)
            .map(|found| found.0)
            .collect_vec();
        let repeated = reads.filter_map(place_of).unique().map(|found| found.0).duplicates();
        let mut is_current = |place: &Expr| {
            let reads = all
                .iter()
                .filter(|access| access.array == place.array() && !access.writes())
                .cloned()
                .collect_vec();
            cx.conflict(&question, &all, &reads, before).is_none()
        };
        let loads =
            repeated.filter(|place| sure.contains(place) && is_current(place)).take(MAX_ARRAYS).collect_vec();
        (loads.len() + temporaries.len() > 0).then(|| Passes {
            vars: shared.into(),
            head,
            loads,
            temporaries,
        })
    }

    /// The most elements that a thread can hold.
    pub fn most_items(&self) -> i64 {
        let bytes: i64 =
            self.loads.iter().chain(&self.temporaries).map(|place| i64::from(place.ty.size())).sum();
        if 16 * bytes <= HELD_BYTES { 16 } else { 8 }
    }

    /// Shares each pass among threads, which hold `items` of the row each: one group of `lanes`, or as many
    /// `warps` as it takes. Each of those has a stretch of the row, so only the last meets its end.
    pub fn share(&self, cx: &mut Context, body: &mut Body, path: &[Frame], [items, lanes, warps]: [i64; 3]) {
        let narrowest = self.loads.iter().map(|place| i64::from(place.ty.size())).min().unwrap_or(4);
        // Rows are often not aligned, so a thread takes no more than four bytes of neighbours.
        let run = cx.parameter("row_run", (4 / narrowest).max(1), &[1, 2, 4]);
        let places = [&self.loads[..], &self.temporaries].concat();
        let own = body.declared();
        let last_pass = |place: &Expr| {
            let pass = body.iter().rfind(|stmt| stmt.alone().touches(place.array()))?.as_loop()?;
            (self.temporaries.contains(place) && !own.contains(&place.array())).then_some(pass.head.var)
        };
        let stored_in = places.iter().map(last_pass).collect_vec();
        let first = body.loops().map(|nest| nest.head.var).find(|var| self.vars.contains(var));
        body.retain(|stmt| self.temporaries.iter().all(|place| stmt.declares() != Some(place.array())));
        let held = |place: &Expr| {
            let array = Array::new(
                &format!("{}_row", cx[place.array()].name),
                Role::Placed(Scope::Private),
                ValueType::Scalar(place.ty),
            );
            cx.add(Array { extents: vec![items.into()], ..array })
        };
        let (arrays, span) = (places.iter().map(held).collect_vec(), self.head.span);
        // Until a pass is tiled, this stands for the place in the registers.
        let slot = cx.new_var("");
        let cell = |at: usize| Expr::element(arrays[at], places[at].ty, vec![slot.into()]);
        let mut tiled = |head: &Head, mut body: Body| {
            let parts = [(items / run, Tag::Ilp), (lanes, Tag::Thread(X)), (run, Tag::Vector)];
            let outer = if warps > 1 { Tag::Thread(Y) } else { Tag::Unroll };
            let mut tiling = Tiling::of(cx, head, &mut body, path, outer, &parts);
            tiling.outer.hi = if warps > 1 { tiling.outer.hi.least(warps) } else { 1.into() };
            cx.elastic.extend((warps > 1).then_some(tiling.outer.var));
            body.substitute(slot, &(Expr::from(tiling.parts[0].var) * run + tiling.parts[2].var));
            assemble(vec![tiling], Vec::new(), body)
        };
        for stmt in std::mem::take(body) {
            let Some(Loop { head, body: mut pass }) =
                stmt.as_loop().filter(|nest| self.vars.contains(&nest.head.var)).cloned()
            else {
                body.push(stmt);
                continue;
            };
            if Some(head.var) == first {
                body.extend(arrays.iter().map(|&array| What::Allocate(array).at(span)));
                let fills = self
                    .loads
                    .iter()
                    .enumerate()
                    .map(|(at, load)| Stmt::store(&cell(at), load, Mode::Assign, span));
                body.extend(tiled(&self.head, fills.collect()));
            }
            let own =
                places.iter().map(|load| load.substitute(self.head.var, &head.var.into())).collect_vec();
            let cells: FxHashMap<Expr, Expr> =
                own.iter().enumerate().map(|(at, load)| (load.clone(), cell(at))).collect();
            pass.walk_mut(&mut |stmt| stmt.map_operands(|operand| operand.replace(&cells)));
            pass.rewrite(|node| {
                cells
                    .get(node)
                    .filter(|_| self.temporaries.iter().any(|own| own.array() == node.array()))
                    .cloned()
            });
            let results = stored_in.iter().positions(|pass| *pass == Some(head.var));
            pass.extend(results.map(|at| Stmt::store(&own[at], cell(at), Mode::Assign, span)));
            let (index, Head { lo, hi, .. }) = (Expr::from(head.var), self.head.clone());
            let ends = [(head.lo != lo, (&head.lo - 1).fits(&index)), (head.hi != hi, index.fits(&head.hi))];
            let inside = Expr::all(ends.into_iter().filter(|end| end.0).map(|end| end.1));
            body.extend(tiled(&Head { lo, hi, ..head }, Stmt::when(inside, pass)));
        }
    }
}
