//! Keeps in registers what a loop loads from and stores to one place: a running sum, or a generator's state.
//!
//! Requires: invariant addresses are outside their loops, and invariant loads are marked.
//! It leaves a loop alone unless nothing else in it can touch those places.

use itertools::Itertools;
use kcc_ir::{
    Access, Effect, Function, Inst, InstData, Op, Prim, Rewrite, Rewriter, Space, Terminator, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::flow;

/// `None` if there is no such loop.
pub fn run(func: &Function) -> Option<Function> {
    let loops = func.walk(func.body).filter(|&inst| matches!(func[inst].op, Op::For(_)));
    let chosen: FxHashMap<Inst, Vec<Place>> =
        loops.filter_map(|inst| Some((inst, places(func, &func[inst])?))).collect();
    if chosen.is_empty() {
        return None;
    }
    let mut pass = Promote { r: Rewriter::new(func), chosen, held: Vec::new() };
    pass.body();
    Some(pass.r.b.func)
}

#[derive(Clone, Copy, PartialEq)]
struct Place {
    guard: Value,
    pointer: Value,
    ty: Type,
    access: Access,
}

/// What a load or a store of one value touches.
fn place(func: &Function, inst: &InstData) -> Option<Place> {
    let (access, value) = match (&inst.op, &inst.args[..], &inst.results[..]) {
        (&Op::Load(access), _, &[value]) | (&Op::Store(access), &[_, _, value], _) => (access, value),
        _ => return None,
    };
    Some(Place { guard: inst.args[0], pointer: inst.args[1], ty: func.ty(value), access })
}

/// Whether two places are different parts of one element.
fn are_apart(func: &Function, a: Place, b: Place) -> bool {
    let parts = |place: Place| match func.producer(place.pointer)? {
        InstData { op: Op::Element { unit, offset }, args, .. } => Some(((*unit, args), *offset)),
        _ => None,
    };
    parts(a).zip(parts(b)).is_some_and(|((first, from), (second, to))| {
        first == second && (from + i64::from(a.ty.size()) <= to || to + i64::from(b.ty.size()) <= from)
    })
}

/// The places that a loop stores to, if they can all be promoted.
fn places(func: &Function, data: &InstData) -> Option<Vec<Place>> {
    let body = data.regions[0];
    let touches_global = |inst: &InstData| {
        let is_global = |&arg: &Value| matches!(func.ty(arg).space(), Some(Space::Global | Space::Generic));
        matches!(inst.op.effect(), Effect::Read | Effect::Write)
            && !matches!(inst.op, Op::Load(access) if access.invariant)
            && inst.args.iter().any(is_global)
    };
    let accesses = func[body].insts.iter().map(|&inst| &func[inst]).filter(|inst| touches_global(inst));
    let (mut loaded, mut stored) = (Vec::new(), Vec::new());
    for inst in accesses {
        if let Op::Load(_) = inst.op { &mut loaded } else { &mut stored }.push(place(func, inst)?);
    }
    if !loaded.iter().any(|place| stored.contains(place)) {
        return None;
    }
    let inside = flow::defined_in(func, body);
    let is_promotable = |place: &Place| {
        func.ty(place.pointer).space() == Some(Space::Global)
            && !inside.contains(&place.pointer)
            && !inside.contains(&place.guard)
            && loaded.iter().chain(&stored).all(|other| other == place || are_apart(func, *place, *other))
    };
    let can = func.walk(body).filter(|&inst| touches_global(&func[inst])).count()
        == loaded.len() + stored.len()
        && flow::falls_through(func, body)
        && !flow::escapes(func, body)
        && !flow::synchronises(func, body)
        && stored.iter().all(is_promotable);
    can.then(|| stored.into_iter().unique_by(|place| place.pointer).collect())
}

struct Promote<'a> {
    r: Rewriter<'a>,
    chosen: FxHashMap<Inst, Vec<Place>>,
    /// Inside a chosen loop, what each of its places holds.
    held: Vec<(Place, Value)>,
}

impl Promote<'_> {
    fn has_trips(&mut self, [start, stop, step]: [Value; 3]) -> Value {
        let b = &mut self.r.b;
        let zero = b.zero(b.ty(step));
        let [up, down] =
            [(zero, step, start, stop), (step, zero, stop, start)].map(|(low, high, first, last)| {
                let (steps, has_room) = (b.binary(Prim::Lt, low, high), b.binary(Prim::Lt, first, last));
                b.binary(Prim::And, steps, has_room)
            });
        b.binary(Prim::Or, up, down)
    }

    fn promote(&mut self, data: &InstData, places: &[Place]) {
        let (mut args, mut types) = (self.r.get_all(&data.args), self.r.types(&data.results));
        let (runs, body) = (self.has_trips([args[0], args[1], args[2]]), self.r.open(data.regions[0]));
        let mut targets = Vec::new();
        for &place in places {
            let (guard, pointer) = (self.r.get(place.guard), self.r.get(place.pointer));
            let guard = self.r.b.binary(Prim::And, runs, guard);
            args.extend(self.r.b.emit(Op::Load(place.access), &[guard, pointer], &[place.ty]));
            types.push(place.ty);
            targets.push((place.access, guard, pointer));
            self.held.push((place, self.r.b.add_param(body, place.ty)));
        }

        let outer = self.r.b.switch_to(body);
        let next = self.splice(data.regions[0]);
        let next = next.args().iter().copied().chain(self.held.drain(..).map(|held| held.1));
        self.r.b.terminate(Terminator::Yield(next.collect()));
        self.r.b.switch_to(outer);

        self.r.b.span = data.span;
        let new = self.r.b.append(data.op.clone(), &args, &[body], &types);
        let results = self.r.b.func[new].results.clone();
        self.r.bind_all(&data.results, &results);
        for ((access, guard, pointer), &last) in targets.into_iter().zip(&results[data.results.len()..]) {
            self.r.b.emit(Op::Store(access), &[guard, pointer, last], &[]);
        }
    }
}

impl<'a> Rewrite<'a> for Promote<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.r.old;
        let data = &old[inst];
        if let Some(places) = self.chosen.remove(&inst) {
            return self.promote(data, &places);
        }
        match place(old, data).and_then(|place| self.held.iter().position(|held| held.0 == place)) {
            Some(at) if matches!(data.op, Op::Load(_)) => self.r.bind(data.results[0], self.held[at].1),
            Some(at) => self.held[at].1 = self.r.get(data.args[2]),
            None => self.copy(inst),
        }
    }
}
