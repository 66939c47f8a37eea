//! The outer loops of a nest that may run in any order.

use itertools::Itertools;

use super::tagged;
use crate::Tag;
use crate::analysis::Updates;
use crate::context::Context;
use crate::rewrite::{collapse, digits, duplicate, loosen, rectangular};
use crate::tree::{Body, Expr, Frame, Head, Loop, Stmt, inside};

/// A loop that is surely no longer than this stays in its thread.
pub const TINY: i64 = 4;

/// A box of iterations, and what each does.
#[derive(Clone)]
pub struct Band {
    pub heads: Vec<Head>,
    pub body: Body,
    /// Whether different iterations may update one place.
    pub reduces: bool,
}

/// Loops around a body, outermost first.
pub fn wrap(heads: impl IntoIterator<Item = Head, IntoIter: DoubleEndedIterator>, body: Body) -> Body {
    heads.into_iter().rev().fold(body, |body, head| vec![head.around(body)])
}

impl Band {
    /// Of a box whose iterations are known to be independent.
    pub fn of_independent(nest: Loop) -> Band {
        let heads = nest.band().map(|each| each.head.clone()).collect();
        Band { heads, body: nest.band().last().map_or(Vec::new(), |last| last.body.clone()), reduces: false }
    }

    /// Of a parallel loop. Loops that reduce are left in the body, unless all do.
    pub fn of(cx: &mut Context, nest: Loop, path: &[Frame]) -> Band {
        let Loop { head, mut body } = nest;
        let (mut within, mut heads) = (inside(path, &head), vec![head]);
        while let Some(inner) = next_loop(cx, &body, &heads, &within) {
            within = inside(&within, &inner.head);
            heads.push(inner.head);
            body = inner.body;
        }
        let is_tiny = |head: &Head| head.count().as_int().is_some_and(|count| count <= TINY);
        if !heads.iter().all(is_tiny) {
            let (tiny, rest): (Vec<_>, _) = heads.into_iter().partition(is_tiny);
            (heads, body) = (rest, wrap(tiny, body));
        }
        // Outermost, a loop meets every pair of iterations that differ in it.
        let is_pure = |head: &Head| {
            let others = heads.iter().filter(|other| other.var != head.var).cloned().collect_vec();
            let outermost = Loop { head: head.clone(), body: wrap(others, body.clone()) };
            cx.clone().carried(&outermost, path, Updates::Conflict).is_none()
        };
        let (pure, reducing): (Vec<Head>, Vec<Head>) = heads.iter().cloned().partition(is_pure);
        if pure.is_empty() {
            return Band { heads: reducing, body, reduces: true };
        }
        Band { heads: pure, body: wrap(reducing, body), reduces: false }
    }

    pub fn count(&self) -> Expr {
        Expr::product(&self.heads.iter().map(|head| head.count().greatest(0)).collect_vec())
    }

    /// The frames around the body.
    pub fn frames(&self, path: &[Frame]) -> Vec<Frame> {
        path.iter().cloned().chain(self.heads.iter().cloned().map(Frame::Loop)).collect()
    }

    pub fn duplicate(&self, cx: &mut Context) -> Band {
        let (mut body, mut heads) = (duplicate(cx, &wrap(self.heads.clone(), self.body.clone())), Vec::new());
        for _ in &self.heads {
            let nest = body.remove(0).into_loop();
            heads.push(nest.head);
            body = nest.body;
        }
        Band { heads, body, reduces: self.reduces }
    }

    /// Makes the outermost loops one, until this many are left.
    pub fn collapse_to(&mut self, cx: &mut Context, loops: usize) {
        while self.heads.len() > loops {
            let (outer, head) = (self.heads.remove(0), self.heads.remove(0));
            let name = format!("{}_{}", cx.var_name(outer.var), cx.var_name(head.var));
            let joined = collapse(cx, &outer, Loop { head, body: std::mem::take(&mut self.body) }, &name);
            self.heads.insert(0, joined.head);
            self.body = joined.body;
        }
    }

    /// Takes the last loop out as a loop over tiles with the tag `outer`, and the parts of a tile.
    pub fn tile_last(
        &mut self,
        cx: &mut Context,
        path: &[Frame],
        outer: Tag,
        parts: &[(i64, Tag)],
    ) -> Tiling {
        let head = self.heads.pop().expect("a band has a loop");
        Tiling::of(cx, &head, &mut self.body, path, outer, parts)
    }
}

/// The parallel loop that is all of a body, with bounds that no loop of the band changes.
fn next_loop(cx: &mut Context, body: &Body, band: &[Head], path: &[Frame]) -> Option<Loop> {
    let mut body = body.clone();
    if body.last()?.as_loop().is_some() {
        loosen(cx, &mut body);
    }
    let (mut guards, mut stmts) = (Vec::new(), body.as_slice());
    while let [only] = stmts
        && let Some((condition, guarded)) = only.as_guard()
    {
        guards.push(condition.clone());
        stmts = guarded;
    }
    let [only] = stmts else { return None };
    let inner = only.as_loop().filter(|inner| inner.head.fill.is_none() && !inner.breaks())?;
    let mut inner =
        band.iter().rev().try_fold(inner.clone(), |inner, outer| rectangular(cx, inner, outer).ok())?;
    inner.body = Stmt::under(&guards, inner.body);
    let mut trial = cx.clone();
    trial.is_parallel(&inner, path).then(|| *cx = trial)?;
    Some(inner)
}

/// One loop as several, which have yet to be nested.
pub struct Tiling {
    pub outer: Head,
    pub parts: Vec<Head>,
    /// False past the loop's end.
    pub guard: Expr,
}

impl Tiling {
    /// `parts` has the length and the tag of each part, the one that changes fastest last.
    pub fn of(
        cx: &mut Context,
        head: &Head,
        body: &mut Body,
        path: &[Frame],
        outer: Tag,
        parts: &[(i64, Tag)],
    ) -> Tiling {
        let lengths = parts.iter().map(|part| part.0).collect_vec();
        let (heads, guard) = digits(cx, head, body, path, &lengths);
        let tag = |(head, &(length, tag)): (&Head, &(i64, Tag))| {
            tagged(head, if length == 1 && !tag.is_spread() { Tag::Unroll } else { tag })
        };
        Tiling {
            outer: tagged(&heads[0], outer),
            parts: heads[1..].iter().zip(parts).map(tag).collect(),
            guard,
        }
    }
}

/// Nests loops with the blocks outermost, then the threads, and then the rest in the order given.
pub fn assemble(tilings: Vec<Tiling>, others: Vec<Head>, body: Body) -> Body {
    let guard = Expr::all(tilings.iter().map(|tiling| tiling.guard.clone()));
    let heads = others
        .into_iter()
        .chain(tilings.into_iter().flat_map(|tiling| [vec![tiling.outer], tiling.parts].concat()));
    let level = |head: &Head| (!head.tag.is_block(), !head.tag.is_thread());
    wrap(heads.sorted_by_key(level), Stmt::when(guard, body))
}
