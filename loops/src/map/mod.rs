//! Maps tagged loops onto launches, blocks and threads.
//!
//! The result is a tree of host loops around launches. In a launch, every thread runs the statements that are
//! outside the thread loops, each with variables of its own.

mod barriers;
mod edges;
mod fill;
mod hoist;
mod interleave;
mod launches;
mod place;
mod reduce;
mod speculate;
mod stage;

use rustc_hash::FxHashMap;

pub use barriers::{barrier, needs_every_thread};
pub use edges::guarded;
pub use launches::is_short;
pub use reduce::{identity, is_identity};

use crate::Tag;
use crate::analysis::Updates;
use crate::context::Context;
use crate::error::Result;
use crate::rewrite::{Depth, localise};
use crate::tree::{Body, Expr, Frame, Loop, Stmt, Tree, Var, What, listing, tidy};

/// Gives the mapped tree and, if it is wanted, its text.
pub fn run(cx: &mut Context, mut body: Body, explain: bool) -> Result<(Body, String)> {
    if cx.in_order {
        let mut body = launches::form(cx, body, &[])?;
        each_launch(cx, &mut body, place::temporaries)?;
        return Ok((body, String::new()));
    }
    tidy(cx, &mut body);
    let remarks = if explain { remarks(&mut cx.clone(), &body) } else { FxHashMap::default() };
    localise(cx, &mut body, &[], Depth::Furthest);
    let body = hoist::block_loops(cx, body)?;
    let mut body = launches::form(cx, body, &[])?;
    each_launch(cx, &mut body, reduce::reductions)?;
    // Before staging, so that one fill serves all the interleaved iterations.
    each_launch(cx, &mut body, interleave::sink_loops)?;
    stage::fill_buffers(cx, &mut body)?;
    body.rewrite(Expr::called);
    each_launch(cx, &mut body, place::temporaries)?;
    each_launch(cx, &mut body, barriers::order_threads)?;

    let mut text = String::new();
    if explain {
        listing(cx, &body, &remarks, 0, &mut text);
    }
    each_launch(cx, &mut body, speculate::past_edges)?;
    each_launch(cx, &mut body, edges::whole_tiles)?;
    each_launch(cx, &mut body, fill::share_out)?;
    Ok((body, text))
}

/// One launch, for a stage to change.
pub struct Launch<'a> {
    pub body: &'a mut Body,
    pub block: [u32; 3],
    /// The host's loops and conditions, and the launch.
    pub path: &'a [Frame],
    /// What the host must do first.
    pub before: &'a mut Body,
}

fn each_launch(
    cx: &mut Context,
    body: &mut Body,
    stage: fn(&mut Context, Launch) -> Result<()>,
) -> Result<()> {
    fn inside(
        cx: &mut Context,
        body: &mut Body,
        path: &[Frame],
        stage: fn(&mut Context, Launch) -> Result<()>,
    ) -> Result<()> {
        for mut stmt in std::mem::take(body) {
            let block = if let What::Launch { block, .. } = stmt.what { Some(block) } else { None };
            for (frame, inner) in stmt.parts() {
                let path = [path, &[frame]].concat();
                match block {
                    Some(_) if crate::emit::unit_of(cx, inner).is_some() => {}
                    Some(block) => stage(cx, Launch { body: inner, block, path: &path, before: body })?,
                    None => inside(cx, inner, &path, stage)?,
                }
            }
            body.push(stmt);
        }
        Ok(())
    }
    inside(cx, body, &[], stage)
}

/// Why a loop's iterations run in order.
fn why_serial(cx: &mut Context, nest: &Loop, path: &[Frame]) -> String {
    if nest.breaks() {
        return "it can end early".into();
    }
    match cx.carried(nest, path, Updates::Commute) {
        Some(conflict) => conflict.describe(cx),
        None => "its iterations could run side by side, but the schedule does not tag it".into(),
    }
}

fn remarks(cx: &mut Context, body: &[Stmt]) -> FxHashMap<Var, String> {
    let mut remarks = FxHashMap::default();
    body.visit(&mut Vec::new(), &mut |stmt, path| {
        if let Some(nest) = stmt.as_loop().filter(|nest| nest.head.tag == Tag::Serial) {
            remarks.insert(nest.head.var, why_serial(cx, nest, path));
        }
    });
    remarks
}
