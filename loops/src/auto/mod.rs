//! The compiler's own schedule, chosen from dependences and access patterns.
//!
//! Neighbouring nests are fused. Then each nest gives up its *band*, the outer loops whose iterations are
//! independent, and the band's pattern picks a mapping. A serial loop goes inside a band, is parted from the
//! statements that do not need it, or runs on the host.

mod band;
mod cache;
mod contraction;
mod counted;
mod fusion;
mod grid;
mod histogram;
mod idioms;
mod pairs;
mod pattern;
mod pieces;
mod rows;
mod scan;
mod sparse;
mod time;
mod units;

use itertools::Itertools;

use band::Band;

use crate::context::Context;
use crate::map::is_short;
use crate::rewrite::{Depth, distribute, localise, loosen};
use crate::steps::fission_conflict;
use crate::tree::{Body, Frame, Loop, Stmt, Tree, What, inside, tidy};
use crate::{Library, Tag};

/// A loop with more statements is not searched for a place to part it.
const MAX_PARTED: usize = 24;
/// A loop this short is better spent on launches than on blocks, if the loops in it are parallel.
const FEW: i64 = 16;

/// How much to try for. Mapping can refuse a choice, as when a temporary's copies have no bound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ambition {
    Full,
    /// One thread for each iteration of a band.
    Plain,
}

pub fn schedule(cx: &mut Context, mut body: Body, ambition: Ambition, library: Library) -> Body {
    if ambition == Ambition::Full && counted::run(cx, &mut body) {
        crate::lift::simplify::run(cx, &mut body);
    }
    tidy(cx, &mut body);
    localise(cx, &mut body, &[], Depth::Needed);
    if ambition == Ambition::Full {
        body.walk_mut(&mut |stmt| idioms::restate(cx, stmt));
        idioms::float_extremes(cx, &mut body);
        fusion::run(cx, &mut body, &[]);
        localise(cx, &mut body, &[], Depth::Furthest);
        idioms::scalarise(cx, &mut body);
    }
    Scheduler { cx, ambition, library }.body(body, &[])
}

/// Spreads the loops that the compiler has made to fill a temporary.
pub fn spread_fill(cx: &mut Context, mut nest: Loop, path: &[Frame]) -> Stmt {
    nest.head.fill = None;
    let band = Band::of_independent(nest);
    grid::one_thread_each(cx, band, path)
}

struct Scheduler<'a> {
    cx: &'a mut Context,
    ambition: Ambition,
    library: Library<'a>,
}

impl Scheduler<'_> {
    fn body(&mut self, body: Body, path: &[Frame]) -> Body {
        body.into_iter().flat_map(|stmt| self.statement(stmt, path)).collect()
    }

    fn statement(&mut self, mut stmt: Stmt, path: &[Frame]) -> Body {
        match &stmt.what {
            _ if is_short(&stmt) => vec![stmt],
            What::Loop(nest) if nest.head.fill.is_some() => vec![stmt],
            What::Loop(_) => self.nest(stmt.into_loop(), path),
            _ => {
                for (frame, inner) in stmt.parts() {
                    *inner = self.body(std::mem::take(inner), &[path, &[frame]].concat());
                }
                vec![stmt]
            }
        }
    }

    fn nest(&mut self, nest: Loop, path: &[Frame]) -> Body {
        let nest = idioms::without_exit(self.cx, &nest).unwrap_or(nest);
        let is_few = nest.head.count().as_int().is_some_and(|count| count <= FEW);
        if self.cx.is_parallel(&nest, path) {
            let band = Band::of(self.cx, nest.clone(), path);
            let stays_few = band.count().as_int().is_some_and(|count| count <= FEW);
            if !(is_few && stays_few && self.holds_work(&nest, path)) {
                return self.band(band, path);
            }
        } else if let Some(changed) = self.moved_in(&nest, path).or_else(|| self.parted(&nest, path)) {
            return self.body(changed, path);
        }
        if !self.holds_work(&nest, path) {
            if self.ambition == Ambition::Full
                && let Some(scanned) = scan::spread(self.cx, &nest, path)
            {
                return scanned;
            }
            return vec![nest.into()];
        }
        let tiled = if self.ambition == Ambition::Full { time::tile(self.cx, &nest) } else { None };
        let (mut out, nest) = tiled.unwrap_or((Vec::new(), nest));
        let body = self.body(nest.body, &inside(path, &nest.head));
        out.push(nest.head.around(body));
        out
    }

    fn band(&mut self, mut band: Band, path: &[Frame]) -> Body {
        if self.ambition == Ambition::Plain {
            return vec![grid::one_thread_each(self.cx, band, path)];
        }
        grid::order(self.cx, &mut band, path);
        if !band.reduces
            && let Some(tiled) = contraction::spread(self.cx, &band, path, self.library)
        {
            return tiled;
        }
        if let Some(scanned) = scan::along_rows(self.cx, &band, path) {
            return scanned;
        }
        pairs::spread(self.cx, band, path, |cx, band| {
            let spread = if rows::suit(cx, &band, path) { rows::spread } else { grid::spread };
            spread(cx, band, path)
        })
    }

    /// Whether some loop inside is worth a launch.
    fn holds_work(&mut self, nest: &Loop, path: &[Frame]) -> bool {
        let mut found = false;
        nest.body.visit(&mut inside(path, &nest.head), &mut |stmt, path| {
            let inner = stmt.as_loop().filter(|inner| !found && inner.head.fill.is_none() && !is_short(stmt));
            found |= inner.is_some_and(|inner| self.cx.clone().is_parallel(inner, path));
        });
        found
    }

    /// The nest with an inner loop outermost, if that loop is parallel there.
    fn moved_in(&mut self, nest: &Loop, path: &[Frame]) -> Option<Body> {
        (1..nest.band().count().min(4)).find_map(|depth| {
            let mut cx = self.cx.clone();
            let moved = fusion::raised(&mut cx, nest, path, depth)?;
            let is_few = moved.head.count().as_int().is_some_and(|count| count <= FEW);
            (!is_few && cx.is_parallel(&moved, path)).then(|| *self.cx = cx)?;
            Some(vec![moved.into()])
        })
    }

    /// The loop as two, if one of them is parallel.
    fn parted(&mut self, nest: &Loop, path: &[Frame]) -> Option<Body> {
        let mut stmts = nest.body.clone();
        loosen(self.cx, &mut stmts);
        if nest.breaks() || stmts.len() > MAX_PARTED {
            return None;
        }
        let is_work = |group: &[Stmt]| {
            group.walk().any(|stmt| stmt.targets().iter().any(|place| !self.cx[place.array()].is_variable()))
        };
        let cuts =
            (1..stmts.len()).filter(|&cut| is_work(&stmts[..cut]) && is_work(&stmts[cut..])).collect_vec();
        cuts.into_iter().find_map(|cut| {
            let (mut cx, groups) = (self.cx.clone(), vec![stmts[..cut].to_vec(), stmts[cut..].to_vec()]);
            // A copy for each iteration could be far more memory than the source asks for.
            let crosses = groups[0].iter().filter_map(Stmt::declares).any(|array| groups[1].touches(array));
            (!crosses && fission_conflict(&mut cx, &nest.head, path, &groups).is_none()).then_some(())?;
            let parts = distribute(&mut cx, &nest.head, path, groups, 0).ok()?;
            let gains = parts.iter().filter_map(Stmt::as_loop).any(|part| cx.is_parallel(part, path));
            gains.then(|| *self.cx = cx)?;
            Some(parts)
        })
    }
}

/// `yes` where the host finds that the condition holds, and `no` elsewhere. Only the arms that can run are made.
fn either(
    cx: &mut Context,
    condition: crate::tree::Expr,
    band: Band,
    yes: impl FnOnce(&mut Context, Band) -> Body,
    no: impl FnOnce(&mut Context, Band) -> Body,
) -> Body {
    if condition.is(true) {
        return yes(cx, band);
    }
    if condition.is(false) || !crate::emit::is_on_host(&condition) {
        return no(cx, band);
    }
    let (span, copy) = (band.heads[0].span, band.duplicate(cx));
    vec![What::If { condition, yes: yes(cx, copy), no: no(cx, band) }.at(span)]
}

fn tagged(head: &crate::tree::Head, tag: Tag) -> crate::tree::Head {
    crate::tree::Head { tag, tagged_at: head.span, ..head.clone() }
}
