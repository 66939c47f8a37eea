//! Carries out `prefetch` and `precompute`: fills a buffer with a box of elements, and reads that instead.
//!
//! A fill goes as far out as the box allows. In shared memory the box spans all the block's threads.

use itertools::Itertools;
use kcc_ir::{Op, Span, ValueType};
use rustc_hash::{FxHashMap, FxHashSet};

use super::launches;
use crate::analysis::{Access, End, Order, Question, Updates, accesses, bound};
use crate::context::{Array, Context, Role, Staged, Staging};
use crate::emit::is_on_host;
use crate::error::Result;
use crate::rewrite::Footprint;
use crate::tree::{ArrayId, Body, Expr, Fill, Frame, Head, Kind, Loop, Mode, Stmt, Tree, Var, What, heads};
use crate::{Problem, Scope, Tag};

/// The most bytes of a private buffer.
const MAX_PRIVATE: u64 = 64 << 10;

pub fn fill_buffers(cx: &mut Context, body: &mut Body) -> Result<()> {
    for staging in std::mem::take(&mut cx.stagings) {
        let named = body
            .loops()
            .filter(|nest| nest.head.stems_from(&staging.over))
            .map(|nest| &nest.head)
            .collect_vec();
        let scope = staging.scope.unwrap_or_else(|| narrowest(&named));
        if let Some(head) = named.iter().find(|head| head.tag.is_block() && scope != Scope::Global) {
            let message = format!(
                "blocks share no {} memory, and `{}` is on a block axis",
                scope.name(),
                cx.var_name(head.var)
            );
            return Err(Problem::step(message)
                .help("leave that loop out, or use `scope=\"global\"`")
                .at(staging.span));
        }
        let threaded = body.loops().filter(|nest| nest.head.tag.is_thread());
        let divergent = threaded.flat_map(|nest| nest.body.declared()).collect();
        let mut stager = Stager { cx, staging: &staging, scope, divergent, buffers: Vec::new() };
        let staged = stager.body(body, &[]).and_then(|()| stager.check_races(body));
        staged.map_err(|problem| Box::new(Problem { span: staging.span, ..*problem }))?;
        if stager.buffers.is_empty() && !is_moot(body, &staging) {
            let message = format!("none of these loops reads `{}`", name_of(cx, &staging.what));
            return Err(Problem::step(message).at(staging.span));
        }
    }
    Ok(())
}

/// Whether a step was sensible, though it found nothing to stage: the loops only update the array, or they had no
/// effect and were removed.
fn is_moot(body: &Body, staging: &Staging) -> bool {
    let mut named = body.loops().filter(|nest| nest.head.stems_from(&staging.over)).peekable();
    let updates =
        |access: &Access| staging.what == Staged::Array(access.array) && access.reads() && access.writes();
    let is_updated = |nest: &Loop| accesses(&nest.body, &[]).iter().any(updates);
    !staging.over.is_empty() && (named.peek().is_none() || named.any(is_updated))
}

fn narrowest(loops: &[&Head]) -> Scope {
    let needs = |head: &&Head| match head.tag {
        Tag::Block(_) => Scope::Global,
        Tag::Thread(_) => Scope::Shared,
        _ if head.count().as_int().is_none() => Scope::Global,
        _ => Scope::Private,
    };
    loops.iter().map(needs).max().unwrap_or(Scope::Private)
}

fn name_of(cx: &Context, staged: &Staged) -> std::rc::Rc<str> {
    match staged {
        Staged::Array(array) => cx[*array].name.clone(),
        Staged::Calls(name) => name.clone(),
    }
}

/// Stands for an index in a [`Read::formula`].
fn placeholder(axis: usize) -> Var {
    Var(u32::MAX - 1 - axis as u32)
}

/// A load or a call that is to come from a buffer.
struct Read {
    node: Expr,
    indices: Vec<Expr>,
    /// Of a call: its value at the placeholders, which never faults.
    formula: Option<Expr>,
    /// Which statement of the body it is in, and the frames around it inside that body.
    at: usize,
    frames: Vec<Frame>,
    span: Span,
}

struct Cluster {
    reach: Footprint,
    reads: Vec<Read>,
}

struct Stager<'a> {
    cx: &'a mut Context,
    staging: &'a Staging,
    scope: Scope,
    /// The variables that differ between threads.
    divergent: FxHashSet<ArrayId>,
    buffers: Vec<ArrayId>,
}

impl Stager<'_> {
    fn body(&mut self, body: &mut Body, path: &[Frame]) -> Result<()> {
        let in_launch = path.iter().any(|frame| matches!(frame, Frame::Launch));
        let is_place = if in_launch { !body.has_tag(Tag::is_block) } else { self.scope == Scope::Global };
        let reads = self.reads(body, path)?;
        if reads.is_empty() {
            return Ok(());
        }
        let mut fills = Vec::new();
        for cluster in if is_place { self.clusters(reads, body, path, in_launch)? } else { Vec::new() } {
            if self.is_current(&cluster, body, path)? {
                fills.push((cluster.reads[0].at, self.stage(&cluster, body, path, in_launch)?));
            }
        }
        for stmt in body.iter_mut() {
            stmt.parts()
                .into_iter()
                .try_for_each(|(frame, inner)| self.body(inner, &[path, &[frame]].concat()))?;
        }
        for (at, fill) in fills.into_iter().sorted_by_key(|fill| fill.0).rev() {
            body.splice(at..at, fill);
        }
        Ok(())
    }

    fn reads(&self, body: &Body, path: &[Frame]) -> Result<Vec<Read>> {
        let (mut found, mut opaque) = (Vec::new(), false);
        for (at, top) in body.iter().enumerate() {
            top.alone().visit(&mut Vec::new(), &mut |stmt, frames| {
                if !self.covers(heads(path).chain(heads(frames))) {
                    return;
                }
                for node in
                    stmt.operands().into_iter().flat_map(Expr::nodes).filter(|node| self.is_staged(node))
                {
                    let (indices, formula) = match (node.indices(), &node.kind) {
                        (Some(indices), _) if node.args[1].as_int().is_some() => (indices, None),
                        (_, Kind::Call { params, .. }) => {
                            (&node.args[1..], Some(self.harmless(&node.args[0], params)))
                        }
                        _ => return opaque = true,
                    };
                    opaque |= formula
                        .iter()
                        .flat_map(Expr::nodes)
                        .any(|node| matches!(node.kind, Kind::Raw { .. }));
                    let (node, indices, frames) = (node.clone(), indices.to_vec(), frames.to_vec());
                    found.push(Read { node, indices, formula, at, frames, span: stmt.span });
                }
            });
        }
        if opaque {
            Err(self.cannot("it is read through a view whose indices are not known"))
        } else {
            Ok(found)
        }
    }

    /// Whether a read inside these loops is to be staged. Another buffer's fill keeps its own reads.
    fn covers<'h>(&self, mut loops: impl Iterator<Item = &'h Head> + Clone) -> bool {
        let over = &self.staging.over;
        loops.clone().all(|head| head.fill.is_none())
            && (over.is_empty() || loops.any(|head| head.stems_from(over)))
    }

    fn cannot(&self, why: &str) -> Box<Problem> {
        let name = name_of(self.cx, &self.staging.what);
        Problem::step(format!("`{name}` cannot be staged in {} memory, since {why}", self.scope.name()))
    }

    fn is_staged(&self, node: &Expr) -> bool {
        match (&self.staging.what, &node.kind) {
            (Staged::Calls(wanted), Kind::Call { name, .. }) => wanted == name,
            (Staged::Array(array), _) => node.place_of() == Some(*array),
            _ => false,
        }
    }

    /// A call's formula at the placeholders, with loads that skip what is out of range in place of checks.
    fn harmless(&self, formula: &Expr, params: &[Var]) -> Expr {
        let renamed =
            params.iter().enumerate().map(|(axis, &param)| (param.into(), placeholder(axis).into()));
        formula.replace(&renamed.collect()).rewrite(|node| match &node.kind {
            Kind::Op(Op::Bounds(_)) => Some(node.args[0].and(node.args[1].within(0, &node.args[2]))),
            Kind::Element { array, .. } => {
                let inside = node.args[2..]
                    .iter()
                    .zip(&self.cx[*array].extents)
                    .map(|(index, extent)| index.within(0, extent));
                Some(node.with_guard(Expr::all(inside)))
            }
            _ => None,
        })
    }

    fn is_collective(&self, in_launch: bool) -> bool {
        in_launch && self.scope != Scope::Private
    }

    /// Groups the reads whose boxes are known at the start of their statements in this body.
    fn clusters(
        &self,
        reads: Vec<Read>,
        body: &Body,
        path: &[Frame],
        in_launch: bool,
    ) -> Result<Vec<Cluster>> {
        let mut clusters: Vec<Cluster> = Vec::new();
        for read in reads {
            let Some(reach) = self.footprint(&read, body, path, in_launch) else {
                if read.frames.is_empty() {
                    return Err(self.cannot("an index has no bounds that all threads share").help(
                        "stage it over loops in which its indices are affine, or with `scope=\"private\"`",
                    ));
                }
                continue;
            };
            let joined = clusters.iter_mut().filter(|cluster| cluster.reads[0].formula == read.formula);
            match { joined }.find_map(|cluster| Some((cluster.reach.union(&reach)?, cluster))) {
                Some((union, cluster)) => {
                    cluster.reach = union;
                    cluster.reads.push(read);
                }
                None => clusters.push(Cluster { reach, reads: vec![read] }),
            }
        }
        Ok(clusters)
    }

    fn footprint(&self, read: &Read, body: &Body, path: &[Frame], in_launch: bool) -> Option<Footprint> {
        let collective = self.is_collective(in_launch);
        let spans = |head: &&Head| {
            head.stems_from(&self.staging.over)
                || (collective && (head.tag.is_thread() || head.tag.is_interleaved()))
        };
        let threads = heads(path).filter(|head| collective && head.tag.is_thread()).collect_vec();
        let swept = threads.iter().copied().chain(heads(&read.frames).filter(spans)).collect_vec();
        let (written, later) = (body[read.at..].written(), body[read.at..].declared());
        let mut sources = read.formula.iter().flat_map(Expr::reads).chain(read.node.place_of());
        sources.all(|array| !later.contains(&array)).then_some(())?;
        let steady = |load: &Expr| {
            let array = load.array();
            self.cx[array].is_variable()
                && !written.contains(&array)
                && !(collective && self.divergent.contains(&array))
        };
        let reach = Footprint::of(&read.indices, &swept, &steady)?;
        let mut divergent = threads.iter().map(|head| head.var).collect_vec();
        for head in heads(path).filter(|_| !threads.is_empty()) {
            let differs =
                head.lo.loads || head.lo.checks || head.lo.vars().any(|var| divergent.contains(&var));
            divergent.extend(differs.then_some(head.var));
        }
        let is_known =
            |var: Var| !heads(&read.frames).any(|head| head.var == var) && !divergent.contains(&var);
        let mut variables = read
            .formula
            .iter()
            .flat_map(Expr::nodes)
            .filter(|node| node.place_of().is_some_and(|id| self.cx[id].is_private()));
        let known =
            reach.first.iter().chain(&reach.last).chain(&read.formula).flat_map(Expr::vars).all(is_known);
        (known && variables.all(steady)).then_some(reach)
    }

    /// Whether nothing changes what the reads see between the fill and them. If something does, the fill can
    /// go further in, but not inside the loops that it is for.
    fn is_current(&mut self, cluster: &Cluster, body: &Body, path: &[Frame]) -> Result<bool> {
        let stmts = &body[cluster.reads[0].at..=cluster.reads[cluster.reads.len() - 1].at];
        let all = accesses(stmts, path);
        let loaded =
            cluster.reads.iter().map(|read| read.node.called().unwrap_or(read.node.clone())).collect_vec();
        let is_source = |access: &&Access| {
            !access.writes()
                && loaded.iter().any(|value| {
                    if value.place_of().is_some() {
                        *value == access.place
                    } else {
                        value.nodes().contains(&access.place)
                    }
                })
        };
        let sources = all.iter().filter(is_source).cloned().collect_vec();
        let question = Question::within(stmts, path);
        let same = question.same.len();
        let Some(conflict) = self.cx.conflict(&question, &all, &sources, |a, b| Order::before(a, b, same))
        else {
            return Ok(true);
        };
        let can_enter = |read: &Read| match read.frames.first() {
            Some(Frame::Loop(head)) => !head.stems_from(&self.staging.over),
            frame => frame.is_some(),
        };
        if cluster.reads.iter().all(can_enter) {
            return Ok(false);
        }
        let name = name_of(self.cx, &self.staging.what);
        Err(conflict.refuse(self.cx, &format!("the staged copy of `{name}` would be out of date")))
    }

    /// Makes the reads use a new buffer; gives the statements that make and fill it.
    fn stage(&mut self, cluster: &Cluster, body: &mut Body, path: &[Frame], in_launch: bool) -> Result<Body> {
        let sizes = cluster.reach.sizes();
        let sure = self.sure_frames(path, in_launch);
        let room = sizes.iter().map(|size| self.room_for(size, &sure)).collect::<Result<Vec<_>>>()?;
        let axes = (0..sizes.len()).filter(|&axis| room[axis].as_int() != Some(1)).collect_vec();
        let buffer = self.buffer(cluster, axes.iter().map(|&axis| room[axis].clone()).collect())?;
        let cell = |read: &Read, relative: &[Expr]| {
            let indices = axes.iter().map(|&axis| relative[axis].clone());
            match read.node.called() {
                None => read.node.moved(buffer, indices),
                Some(value) => Expr::element(buffer, value.ty, indices.collect()).with_guard(value.checked()),
            }
        };

        let span = cluster.reads[0].span;
        let loops = room.iter().map(|room| Head::new(self.cx.new_var(""), 0, room, span)).collect_vec();
        let steps = (0..sizes.len())
            .map(|axis| if axes.contains(&axis) { loops[axis].var.into() } else { 0.into() })
            .collect_vec();
        let indices = cluster.reach.first.iter().zip(&steps).map(|(first, step)| first + step).collect_vec();
        let copy = |read: &Read| {
            let value = match &read.formula {
                Some(formula) => formula
                    .replace(&(0..).map(|axis| placeholder(axis).into()).zip(indices.clone()).collect()),
                None => read.node.moved(read.node.array(), indices.clone()).with_guard(true.into()),
            };
            (cell(read, &steps).with_guard(true.into()), value)
        };
        let copies = cluster.reads.iter().map(copy).unique().sorted_by_key(|copy| copy.0.args[1].as_int());
        let copies = copies.map(|(place, value)| Stmt::store(&place, value, Mode::Assign, span)).collect();

        let mut limits = steps
            .iter()
            .zip(&sizes)
            .zip(&room)
            .filter(|((_, size), room)| size != room)
            .map(|((step, size), _)| step.fits(size))
            .collect_vec();
        let mut order = axes.clone();
        if let Staged::Array(array) = self.staging.what {
            let within = sure.iter().cloned().chain(loops.iter().cloned().map(Frame::Loop)).collect_vec();
            let clips = indices
                .iter()
                .zip(&self.cx[array].extents)
                .flat_map(|(index, extent)| [Expr::from(-1).fits(index), index.fits(extent)]);
            limits.extend(clips.filter(|clip| !self.cx.proves(clip, &within)));
            order = self.cx[array].axes().into_iter().filter(|axis| axes.contains(axis)).collect();
        }
        let fill = self.nest(
            order.iter().map(|&axis| loops[axis].clone()).collect(),
            Stmt::when(Expr::all(limits), copies),
            in_launch,
            span,
        );

        let cells: FxHashMap<Expr, Expr> = cluster
            .reads
            .iter()
            .map(|read| (read.node.clone(), cell(read, &cluster.reach.relative(&read.indices))))
            .collect();
        let range = cluster.reads[0].at..=cluster.reads[cluster.reads.len() - 1].at;
        body[range].visit_mut(&mut path.to_vec(), &mut |stmt, path| {
            if self.covers(heads(path)) {
                stmt.map_operands(|operand| operand.replace(&cells));
            }
        });
        let fill = if in_launch { fill } else { launches::form(self.cx, fill, path)? };
        Ok([vec![What::Allocate(buffer).at(span)], fill].concat())
    }

    /// The frames that hold for every thread that takes part in a fill.
    fn sure_frames(&self, path: &[Frame], in_launch: bool) -> Vec<Frame> {
        let threads =
            heads(path).filter(|head| head.tag.is_thread() && self.is_collective(in_launch)).collect_vec();
        let first = path.iter().position(
            |frame| matches!(frame, Frame::Loop(head) if threads.iter().any(|thread| thread.var == head.var)),
        );
        let (outside, inside) = path.split_at(first.unwrap_or(path.len()));
        let is_uniform = |head: &&Head| {
            !head.lo.loads && !head.hi.loads && !threads.iter().any(|thread| head.mentions(thread.var))
        };
        outside.iter().cloned().chain(heads(inside).filter(is_uniform).cloned().map(Frame::Loop)).collect()
    }

    fn room_for(&self, size: &Expr, path: &[Frame]) -> Result<Expr> {
        let known = || {
            bound(size, End::Most, heads(path)).filter(|most| is_on_host(most) && self.scope == Scope::Global)
        };
        let room = self.cx.most(size, path).map(Expr::from).or_else(known).map(|room| room.greatest(0));
        room.ok_or_else(|| {
            self.cannot(&format!("it would take `{}` elements along an axis", self.cx.show(size)))
                .help("`split` the loop and stage the inner part, `fix` the size, or use `scope=\"global\"`")
        })
    }

    fn buffer(&mut self, cluster: &Cluster, extents: Vec<Expr>) -> Result<ArrayId> {
        let Staging { what, fortran, pad, .. } = self.staging;
        let element = match what {
            Staged::Array(array) => self.cx[*array].element.clone(),
            Staged::Calls(_) => ValueType::Scalar(cluster.reads[0].node.ty),
        };
        let array =
            Array::new(&format!("{}_tile", name_of(self.cx, what)), Role::Placed(self.scope), element);
        let is_whole = cluster.reach.sizes().iter().all(|size| size.as_int().is_some())
            && cluster.reach.first.iter().all(|first| !first.loads);
        let is_filled = is_whole && self.scope == Scope::Shared && matches!(what, Staged::Array(_));
        let array = Array { extents, fortran: *fortran, pad: *pad, is_filled, ..array };
        let limit = [MAX_PRIVATE, kcc_ir::MAX_STATIC_SHARED, u64::MAX][self.scope as usize];
        if array.bytes().unwrap_or(u64::MAX) > limit {
            return Err(self
                .cannot(&format!("it would take over {limit} bytes"))
                .help("`split` the loop and stage the inner part"));
        }
        self.buffers.push(self.cx.add(array));
        Ok(self.buffers[self.buffers.len() - 1])
    }

    fn nest(&mut self, mut loops: Vec<Head>, body: Body, in_launch: bool, span: Span) -> Body {
        if self.scope == Scope::Private {
            let elements = loops.iter().filter_map(|head| head.count().as_int()).product::<i64>();
            loops.iter_mut().filter(|_| elements <= 256).for_each(|head| head.tag = Tag::Unroll);
        } else {
            loops.extend(loops.is_empty().then(|| Head::new(self.cx.new_var(""), 0, 1, span)));
            loops[0].fill = Some(if in_launch { Fill::Collective } else { Fill::Free });
        }
        loops.into_iter().rev().fold(body, |body, head| vec![head.around(body)])
    }

    /// A box can reach further than the reads did, into what other iterations write.
    fn check_races(&mut self, body: &Body) -> Result<()> {
        let mut result = Ok(());
        body.visit(&mut Vec::new(), &mut |stmt, path| {
            let unordered = |tag: Tag| tag.is_block() || (tag.is_thread() && self.scope == Scope::Private);
            let Some(nest) = stmt.as_loop().filter(|nest| unordered(nest.head.tag) && !nest.head.trusted)
            else {
                return;
            };
            let (question, all) = self.cx.shared_accesses(nest, path);
            let mut positions = FxHashSet::default();
            for (at, inner) in nest.body.walk().enumerate() {
                positions.extend(
                    inner.targets().iter().any(|place| self.buffers.contains(&place.array())).then_some(at),
                );
            }
            let fills = all
                .iter()
                .filter(|access| positions.contains(&access.position) && !access.writes())
                .cloned()
                .collect_vec();
            let order = Order::of(&[(nest.head.var, crate::analysis::Sign::Unequal)]);
            if let Some(conflict) =
                self.cx.conflict(&question.with(Updates::Conflict), &fills, &all, |_, _| order.clone())
            {
                result =
                    Err(conflict.refuse(self.cx, "the staged box holds elements that other threads write"));
            }
        });
        result
    }
}
