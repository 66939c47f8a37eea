//! Emits a kernel's body for several of its threads at once, an instruction at a time.
//!
//! What the threads agree on is emitted once. A branch on which they differ becomes guards where it can, so
//! that their loads still go out together.

use kcc_ir::{
    Bindings, Builder, Effect, Function, Inst, InstData, Op, Prim, Region, Rewrite, Rewriter, Terminator,
    Type, Value, Values,
};
use rustc_hash::FxHashMap;

use crate::{cost, flow, mask};

/// The most arithmetic in a branch that is done for threads that do not take it.
const GUARDED_COST: u64 = 96;

/// What one of the source's threads reads for each position, by `Position` and axis; `None` is the real one's.
pub type Place = [[Option<Value>; 3]; 6];

/// Emits `func`'s body into the builder's current region. Fails if the threads would part ways at a loop or
/// around a barrier.
pub fn emit(func: &Function, b: Builder, places: &[Place]) -> Option<Builder> {
    let r = Rewriter::into(func, b);
    let members = places.iter().map(|&place| Member { bindings: r.bindings.clone(), place }).collect();
    let mut jam = Jam { one: One { r, place: Place::default() }, members };
    let always = jam.one.r.b.bool(true);
    jam.region(func.body, &vec![always; places.len()])?;
    Some(jam.one.r.b)
}

/// Copies code for one thread.
struct One<'a> {
    r: Rewriter<'a>,
    place: Place,
}

impl<'a> Rewrite<'a> for One<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.r.old[inst];
        match data.op {
            Op::Position(position, axis)
                if let Some(value) = self.place[position as usize][axis as usize] =>
            {
                self.r.bind(data.results[0], value);
            }
            _ => self.copy(inst),
        }
    }
}

struct Member {
    bindings: Bindings,
    place: Place,
}

struct Jam<'a> {
    one: One<'a>,
    members: Vec<Member>,
}

impl<'a> Jam<'a> {
    fn as_member<T>(&mut self, at: usize, work: impl FnOnce(&mut One<'a>) -> T) -> T {
        let member = &mut self.members[at];
        self.one.place = member.place;
        std::mem::swap(&mut self.one.r.bindings, &mut member.bindings);
        let result = work(&mut self.one);
        std::mem::swap(&mut self.one.r.bindings, &mut member.bindings);
        result
    }

    /// What old values are for each member.
    fn get(&mut self, values: &[Value]) -> Vec<Values> {
        (0..self.members.len()).map(|at| self.as_member(at, |one| one.r.get_all(values))).collect()
    }

    /// Binds old values to new ones, which are listed member by member.
    fn bind(&mut self, old: &[Value], new: &[Value]) {
        for (at, own) in new.chunks(old.len().max(1)).enumerate() {
            self.as_member(at, |one| one.r.bind_all(old, own));
        }
    }

    /// Emits a region's instructions for the members whose masks hold; returns what they yield.
    fn region(&mut self, region: Region, masks: &[Value]) -> Option<Values> {
        let old = self.one.r.old;
        for &inst in &old[region].insts {
            self.one.r.b.span = old[inst].span;
            match old[inst].op {
                Op::Position(..) => self.one_by_one(inst),
                Op::Barrier(_) => self.as_member(0, |one| one.inst(inst)),
                _ if old[inst].regions.is_empty() => self.simple(&old[inst], masks),
                _ => self.structured(inst, masks)?,
            }
        }
        let Terminator::Yield(values) = &old[region].terminator else { return None };
        Some(self.get(values).into_iter().flatten().collect())
    }

    fn one_by_one(&mut self, inst: Inst) {
        let data = &self.one.r.old[inst];
        let own = |member: &Member| matches!(data.op, Op::Position(position, axis) if member.place[position as usize][axis as usize].is_none());
        if self.members.iter().all(own) {
            let value = self.one.r.b.emit(data.op.clone(), &[], &[Type::I64])[0];
            return self.bind(&data.results, &vec![value; self.members.len()]);
        }
        (0..self.members.len()).for_each(|at| self.as_member(at, |one| one.inst(inst)));
    }

    fn simple(&mut self, inst: &InstData, masks: &[Value]) {
        let (mut all, types) = (self.get(&inst.args), self.one.r.types(&inst.results));
        let b = &mut self.one.r.b;
        // A member's guard is worked out once, so that equal ones are seen to be equal.
        let mut guards = FxHashMap::default();
        for (args, &mask) in all.iter_mut().zip(masks).filter(|(args, _)| !args.is_empty()) {
            args[0] = *guards.entry([mask, args[0]]).or_insert_with(|| {
                mask::apply(b, &inst.op, mask, args);
                args[0]
            });
        }
        let once = inst.op.effect() <= Effect::Check || matches!(inst.op, Op::Store(_));
        let mut results: Vec<Values> = Vec::new();
        for (at, args) in all.iter().enumerate() {
            let earlier = all[..at].iter().position(|other| once && other == args);
            results.push(
                earlier.map_or_else(|| b.emit(inst.op.clone(), args, &types), |at| results[at].clone()),
            );
        }
        self.bind(&inst.results, &results.into_iter().flatten().collect::<Values>());
    }

    fn structured(&mut self, inst: Inst, masks: &[Value]) -> Option<()> {
        let old = self.one.r.old;
        let data = &old[inst];
        let args = self.get(&data.args);
        let controls = if data.op == Op::If { 1 } else { 3 };
        let agree = || args.iter().all(|own| own[..controls] == args[0][..controls]);
        let apart = |inner: &InstData| flow::is_loop(&inner.op) || matches!(inner.op, Op::Barrier(_));
        let is_masked = masks.iter().any(|&mask| self.one.r.b.func.as_int(mask) != Some(1));
        if data.op != Op::Block && agree() {
            self.together(data, &args, controls, masks)
        } else if data.op == Op::If && (is_masked || is_worth_masking(old, data)) {
            self.guarded(data, &args, masks)
        } else if apart(data) || data.regions.iter().any(|&region| flow::contains(old, region, apart)) {
            None
        } else {
            self.one_by_one(inst);
            Some(())
        }
    }

    /// One branch or loop for all the members.
    fn together(&mut self, inst: &InstData, args: &[Values], controls: usize, masks: &[Value]) -> Option<()> {
        let (old, count) = (self.one.r.old, self.members.len());
        let types = self.one.r.types(&inst.results).repeat(count);
        let mut regions = Vec::new();
        for &region in &inst.regions {
            let b = &mut self.one.r.b;
            let (new, span) = (b.new_region(), b.span);
            let outer = b.switch_to(new);
            if let Some((&index, carried)) = old[region].params.split_first() {
                let shared = b.add_param(new, old.ty(index));
                let params: Values = types.iter().map(|&ty| b.add_param(new, ty)).collect();
                self.bind(&[index], &vec![shared; count]);
                self.bind(carried, &params);
            }
            let yielded = self.region(region, masks)?;
            let b = &mut self.one.r.b;
            b.terminate(Terminator::Yield(yielded));
            b.switch_to(outer);
            b.span = span;
            regions.push(new);
        }
        let all = args[0][..controls].iter().chain(args.iter().flat_map(|own| &own[controls..]));
        let new = self.one.r.b.append(inst.op.clone(), &all.copied().collect::<Values>(), &regions, &types);
        self.bind(&inst.results, &self.one.r.b.func[new].results.clone());
        Some(())
    }

    /// Both arms of a branch, each under guards.
    fn guarded(&mut self, inst: &InstData, conditions: &[Values], masks: &[Value]) -> Option<()> {
        let mut arm = |taken: bool| {
            let b = &mut self.one.r.b;
            let narrower = |(condition, &mask): (&Values, &Value)| {
                let condition = if taken { condition[0] } else { b.not(condition[0]) };
                b.binary(Prim::And, mask, condition)
            };
            let masks: Vec<Value> = conditions.iter().zip(masks).map(narrower).collect();
            self.region(inst.regions[usize::from(!taken)], &masks)
        };
        let (yes, no) = (arm(true)?, arm(false)?);
        let choose = |at: usize| self.one.r.b.select(conditions[at / inst.results.len()][0], yes[at], no[at]);
        let results: Values = (0..yes.len()).map(choose).collect();
        self.bind(&inst.results, &results);
        Some(())
    }
}

/// Whether a mask covers everything in a branch, and that is cheap or waits for memory.
fn is_worth_masking(func: &Function, branch: &InstData) -> bool {
    let needs_branch = |inst: &InstData| inst.op != Op::If && !mask::covers(inst);
    let arms = || branch.regions.iter().copied();
    let loads = || {
        arms().any(|arm| flow::contains(func, arm, |inst| crate::slope::global_access(func, inst).is_some()))
    };
    let cheaper = arms().map(|arm| cost::size(func, arm)).min().unwrap_or(0);
    arms().all(|arm| !flow::contains(func, arm, needs_branch) && !flow::escapes(func, arm))
        && (arms().map(|arm| cost::size(func, arm)).sum::<u64>() <= GUARDED_COST || (cheaper == 0 && loads()))
}
