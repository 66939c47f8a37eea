//! Cuts a long reduction into pieces, where its band alone would leave much of a device idle.
//!
//! Each piece leaves its totals in global memory, and a second launch combines them in order. So no update is
//! atomic, and every run gives the same bits.

use itertools::Itertools;
use kcc_ir::{Prim, ValueType};

use super::band::Band;
use super::grid;
use crate::Scope;
use crate::context::{Array, Context, Role};
use crate::emit::is_on_host;
use crate::map::identity;
use crate::rewrite::loosen;
use crate::tree::{Body, Expr, Frame, Head, Loop, Mode, Stmt, Tree, Var, What};

/// Pieces start at multiples of this, which keeps wide loads aligned.
const ALIGN: i64 = 32;
const MOST_PIECES: i64 = 512;

/// Sends an update in a loop to a new variable, declared in `start`. Gives that with the operation, and what makes
/// the update after the loop.
pub fn to_total(cx: &mut Context, head: &Head, update: &mut Stmt, start: &mut Body) -> ((Expr, Prim), Body) {
    let What::Store { place, value, mode: Mode::Update(op) } = &mut update.what else {
        unreachable!("an update")
    };
    let total = cx.hold(&identity(*op, value.ty), update.span, start);
    let place = std::mem::replace(place, total.clone());
    // Without terms, an element may not exist.
    let exists = head.lo.lt(&head.hi).or(cx[place.array()].is_variable());
    let later = Stmt::store(&place, &total, Mode::Update(*op), update.span);
    ((total, *op), Stmt::when(exists, vec![later]))
}

/// A band's body, with its parallel loop parted from all else that it does.
pub struct Parted {
    /// Declares the totals.
    start: Body,
    /// Writes only the totals and its own variables.
    pub nest: Loop,
    totals: Vec<(Expr, Prim)>,
    ending: Body,
}

impl Parted {
    /// `var` is that of a parallel loop among the statements.
    pub fn of(cx: &mut Context, body: &Body, var: Var) -> Option<Parted> {
        let mut before = body.clone();
        loosen(cx, &mut before);
        let at = before.iter().position(|stmt| stmt.as_loop().is_some_and(|nest| nest.head.var == var))?;
        let after = before.split_off(at + 1);
        let mut nest = before.pop()?.into_loop();
        let (head, own) = (nest.head.clone(), nest.body.declared());

        let (mut start, mut totals, mut updates) = (Vec::new(), Vec::new(), Vec::new());
        for stmt in &mut nest.body {
            if let What::Store { place, mode: Mode::Update(_), .. } = &stmt.what
                && !own.contains(&place.array())
                && !place.mentions(var)
                && !place.args.iter().any(|arg| arg.loads)
            {
                let (total, update) = to_total(cx, &head, stmt, &mut start);
                totals.push(total);
                updates.extend(update);
            }
        }
        let (read, earlier) = (nest.body.read(), before.written());
        let is_own = |array| own.contains(array) || totals.iter().any(|total| total.0.array() == *array);
        let is_apart = nest.body.written().iter().all(is_own)
            && !nest.body.walk().any(|stmt| matches!(stmt.what, What::Effect { .. } | What::Allocate(_)))
            && !read.iter().cartesian_product(&earlier).any(|(&a, &b)| cx.may_alias(a, b));
        let ending = [before, updates, after].concat();
        is_apart.then_some(Parted { start, nest, totals, ending })
    }

    /// Has `spread` map a band that starts with a loop over `wanted` pieces, or fewer if they would be shorter
    /// than `least`. Its body is the totals' declarations, the loop, and one more statement.
    pub fn spread(
        self,
        cx: &mut Context,
        heads: Vec<Head>,
        path: &[Frame],
        [wanted, least]: [Expr; 2],
        spread: impl FnOnce(&mut Context, Band) -> Body,
    ) -> Body {
        let Parted { start, mut nest, totals, ending } = self;
        let (steps, span) = (nest.head.count(), nest.head.span);
        let pieces = wanted.least(steps.floor_div(least)).least(MOST_PIECES).greatest(1);
        // The totals' memory cannot wait for the device, or change with a loop of the host's.
        let is_known = |count: Expr| is_on_host(&count) && !count.varies;
        let pieces = if is_known(pieces.clone()) && heads.iter().map(Head::count).all(is_known) {
            pieces
        } else {
            1.into()
        };
        let is_whole = pieces.le(1);
        let [piece, summed] = [(); 2].map(|()| Head::new(cx.new_var("piece"), 0, &pieces, span));

        let (mut out, mut keep, mut gather) = (Vec::new(), Vec::new(), Vec::new());
        for (total, op) in totals.iter().filter(|_| !is_whole.is(true)) {
            let counts = heads.iter().map(|head| head.count().greatest(0));
            let extents = [is_whole.select(0, &pieces)].into_iter().chain(counts).collect();
            let array = Array::new("pieces", Role::Placed(Scope::Global), ValueType::Scalar(total.ty));
            let array = cx.add(Array { extents, ..array });
            let share = |piece| {
                Expr::element(array, total.ty, [piece].into_iter().chain(&heads).map(Head::offset).collect())
            };
            out.push(What::Allocate(array).at(span));
            keep.push(Stmt::store(&share(&piece), total, Mode::Assign, span));
            gather.push(Stmt::store(total, share(&summed), Mode::Update(*op), span));
        }
        let body = [start.clone(), vec![summed.around(gather)], ending.clone()].concat();
        let second = Band { heads: heads.clone(), body, reduces: false }.duplicate(cx);

        let groups = steps.ceil_div(ALIGN).greatest(0);
        let Head { lo, hi, .. } = nest.head.clone();
        // Each limit is capped, which shows the passes that it is small.
        let limit = |piece: Expr| &lo + (piece * groups.ceil_div(&pieces)).least(&groups).greatest(0) * ALIGN;
        (nest.head.lo, nest.head.hi) = (limit(piece.var.into()), limit(Expr::from(piece.var) + 1).least(hi));
        // The test of the piece shows the analysis that no two blocks meet in the ending.
        let condition = is_whole.and(Expr::from(piece.var).equals(0));
        let body =
            [start, vec![nest.into(), What::If { condition, yes: ending, no: keep }.at(span)]].concat();
        out.extend(spread(cx, Band { heads: [vec![piece], heads].concat(), body, reduces: false }));
        out.extend(Stmt::when(!&is_whole, vec![grid::one_thread_each(cx, second, path)]));
        out
    }
}
