//! Runs several iterations of a loop in one, so that their loads are in flight together.

use kcc_ir::{
    Effect, ForInfo, Function, InstData, Lowering, Op, Prim, Region, Space, Terminator, Unroll, Value, Values,
};

use super::trips::Range;
use super::{Unroller, Which};
use crate::{cost, flow, mask};

/// The largest step, times the copies, that the unrolled loops take. Others run one iteration at a time.
const LONGEST_STRIDE: i64 = 1 << 29;

/// How many copies of a loop's body pay. One inside another loop is often short, as a filter's row is.
pub fn copies(func: &Function, body: Region, trips: Option<u64>, is_nested: bool) -> u32 {
    let straight =
        !flow::contains(func, body, |inst| flow::is_loop(&inst.op) || inst.op.effect() == Effect::Sync);
    let global = loads(func, body).filter(|load| func.ty(load.args[1]).space() == Some(Space::Global));
    let bytes: u32 = global.flat_map(|load| &load.results).map(|&value| func.ty(value).size()).sum();
    // Loads do not move past a branch around a maths function, so copies would only take registers.
    let is_maths =
        |inst: &InstData| matches!(inst.op, Op::Prim(prim) if prim.info().lowering == Lowering::Library);
    let has_maths = |inst: &InstData| inst.regions.iter().any(|&arm| flow::contains(func, arm, is_maths));
    if !straight || flow::escapes(func, body) || flow::contains(func, body, has_maths) {
        return 1;
    }
    // Each thread needs some 64 bytes in flight to keep memory busy. A constant count needs no remainder's code.
    let (wanted, room) = match (trips, loads(func, body).next()) {
        (Some(trips), Some(_)) => ((trips / 8).clamp(8, 32) as u32, 800),
        (Some(_), None) => (8, 400),
        (None, Some(_)) if is_nested => (4, 320),
        (None, Some(_)) => ((64 / bytes.max(1)).clamp(8, 16), 560),
        (None, None) => (4, 100),
    };
    1 << (room / cost::size(func, body).max(1)).clamp(1, wanted.into()).ilog2()
}

impl Unroller<'_> {
    /// With `is_auto`, the remainder is worked off in batches and not one iteration at a time.
    pub(super) fn partly(
        &mut self,
        inst: &InstData,
        args: &[Value],
        copies: u32,
        is_auto: bool,
    ) -> Option<Values> {
        let (old, body) = (self.r.old, inst.regions[0]);
        let fits =
            |value: i128| (old.ty(inst.args[0]).range().0..=old.ty(inst.args[0]).range().1).contains(&value);
        match Range::of(&self.r.b.func, args) {
            Some(range) if fits(range.index(range.trips)) && fits(range.step * i128::from(copies)) => self
                .afford(body, 2 * u64::from(copies))
                .then(|| self.constant(inst, args, range, copies, is_auto)),
            // Threads with different counts would meet at different copies of a barrier.
            _ if flow::synchronises(old, body) => None,
            _ if self.r.b.func.as_int(args[2]).is_some_and(|step| step < 0) && is_auto => None,
            _ => self.afford(body, 2 * u64::from(copies)).then(|| self.staged(inst, args, copies, is_auto)),
        }
    }

    fn constant(
        &mut self,
        inst: &InstData,
        args: &[Value],
        range: Range,
        copies: u32,
        is_auto: bool,
    ) -> Values {
        let whole = range.trips - range.trips % u64::from(copies);
        let stop = self.r.b.int(self.r.b.ty(args[0]), range.index(whole) as i64);
        let unroll = if is_auto { Unroll::Auto } else { Unroll::By(1) };
        let state = self.repeat(inst, [args[0], stop, args[2]], copies, unroll, &args[3..]);
        self.straight(inst.regions[0], range.from(whole), state[1..].into())
    }

    fn staged(&mut self, inst: &InstData, args: &[Value], copies: u32, is_auto: bool) -> Values {
        let (stop, step) = (args[1], args[2]);
        let first: Values = [&args[..1], &args[3..]].concat().into();
        let safe = self.cannot_wrap(stop, step, copies);

        let stages = self.r.b.new_region();
        let outer = self.r.b.switch_to(stages);
        let limit = self.limit(stop, step, copies);
        let mut state = self.repeat(inst, [args[0], limit, step], copies, Unroll::By(1), &args[3..]);
        let (old, body) = (self.r.old, inst.regions[0]);
        if is_auto
            && self.which == Which::Guarded
            && copies >= 4
            && mask::covers_all(old, body)
            && loads(old, body).next().is_some()
        {
            state = self.remainder(body, stop, step, copies, &state);
        } else if is_auto {
            for count in (0..copies.ilog2()).rev().map(|power| 1 << power) {
                state = self.when_enough(
                    stop,
                    step,
                    count,
                    &state,
                    |this| this.several(body, step, count, &state),
                    |_| state.clone(),
                );
            }
        }
        self.r.b.terminate(Terminator::Yield(state));

        let singly = |this: &mut Self, state: Values| {
            this.repeat(inst, [state[0], stop, step], 1, Unroll::By(1), &state[1..])
        };
        let otherwise = self.r.b.new_region();
        self.r.b.switch_to(otherwise);
        let state = if is_auto { singly(self, first) } else { first };
        self.r.b.terminate(Terminator::Yield(state));
        self.r.b.switch_to(outer);
        let state = self.r.b.branch(safe, stages, otherwise);
        let state = if is_auto { state } else { singly(self, state) };
        state[1..].into()
    }

    /// Whether `copies` steps to either side of `stop` stay inside its type.
    fn cannot_wrap(&mut self, stop: Value, step: Value, copies: u32) -> Value {
        let b = &mut self.r.b;
        let (ty, longest) = (b.ty(stop), LONGEST_STRIDE / i64::from(copies.max(16)));
        let (least, most) = ty.range();
        let (slowest, fastest) = match b.func.as_int(step) {
            Some(..0) => (-longest, -1),
            _ => (1, longest),
        };
        let ends =
            [(step, slowest, fastest), (stop, least as i64 + LONGEST_STRIDE, most as i64 - LONGEST_STRIDE)];
        ends.into_iter().fold(b.bool(true), |all, (value, low, high)| {
            let (low, high) = (b.int(ty, low), b.int(ty, high));
            let tests = [b.binary(Prim::Le, low, value), b.binary(Prim::Le, value, high)];
            tests.into_iter().fold(all, |all, test| b.binary(Prim::And, all, test))
        })
    }

    fn steps(&mut self, step: Value, count: u32) -> Value {
        let count = self.r.b.int(self.r.b.ty(step), count.into());
        self.r.b.binary(Prim::Mul, step, count)
    }

    /// The index that `count` iterations must start before.
    fn limit(&mut self, stop: Value, step: Value, count: u32) -> Value {
        let rest = self.steps(step, count - 1);
        self.r.b.binary(Prim::Sub, stop, rest)
    }

    /// Emits `count` iterations. A state is the next index, then the carried values.
    fn several(&mut self, body: Region, step: Value, count: u32, state: &[Value]) -> Values {
        let mut carried: Values = state[1..].into();
        let index = |this: &mut Self, at| {
            let ahead = this.steps(step, at);
            this.r.b.binary(Prim::Add, state[0], ahead)
        };
        for at in 0..count {
            let index = index(self, at);
            carried = self.iteration(body, Some(index), &carried);
        }
        carried.insert(0, index(self, count));
        carried
    }

    /// A loop of `count` iterations at a time; returns its last state.
    fn repeat(
        &mut self,
        inst: &InstData,
        range: [Value; 3],
        count: u32,
        unroll: Unroll,
        carried: &[Value],
    ) -> Values {
        let [start, stop, step] = range;
        let args = [&[start, stop, self.steps(step, count), start], carried].concat();
        let types: Vec<_> = args[3..].iter().map(|&value| self.r.b.ty(value)).collect();
        let region = self.r.b.new_region();
        let index = self.r.b.add_param(region, types[0]);
        let mut state: Values = types.iter().map(|&ty| self.r.b.add_param(region, ty)).collect();
        state[0] = index;
        let outer = self.r.b.switch_to(region);
        let next = self.several(inst.regions[0], step, count, &state);
        self.r.b.terminate(Terminator::Yield(next));
        self.r.b.switch_to(outer);
        let name = if let Op::For(info) = &inst.op { info.name.clone() } else { None };
        let new =
            self.r.b.append(Op::For(ForInfo { name, unroll, parallel: false }), &args, &[region], &types);
        self.r.b.func[new].results.clone()
    }

    /// The state after one of two pieces of code, by whether `count` iterations remain.
    fn when_enough(
        &mut self,
        stop: Value,
        step: Value,
        count: u32,
        state: &[Value],
        enough: impl FnOnce(&mut Self) -> Values,
        otherwise: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let limit = self.limit(stop, step, count);
        let remain = self.r.b.binary(Prim::Lt, state[0], limit);
        let (yes, no) = (self.arm(enough), self.arm(otherwise));
        self.r.b.branch(remain, yes, no)
    }

    fn arm(&mut self, fill: impl FnOnce(&mut Self) -> Values) -> Region {
        let region = self.r.b.new_region();
        let outer = self.r.b.switch_to(region);
        let state = fill(self);
        self.r.b.terminate(Terminator::Yield(state));
        self.r.b.switch_to(outer);
        region
    }

    /// The last iterations as one guarded batch, so that they wait for memory once. A few get a short batch.
    fn remainder(&mut self, body: Region, stop: Value, step: Value, copies: u32, state: &[Value]) -> Values {
        let few = copies / 4;
        let batch = |this: &mut Self, count: u32| {
            let mut carried: Values = state[1..].into();
            for at in 0..count {
                let ahead = this.steps(step, at);
                let index = this.r.b.binary(Prim::Add, state[0], ahead);
                let remains = if at == 0 || at <= few && count > few {
                    this.r.b.bool(true)
                } else {
                    this.r.b.binary(Prim::Lt, index, stop)
                };
                this.r.bind_all(&this.r.old[body].params, &[&[index], &carried[..]].concat());
                let next = mask::emit(&mut this.r, body, remains);
                carried = next
                    .into_iter()
                    .zip(carried)
                    .map(|(next, last)| this.r.b.select(remains, next, last))
                    .collect();
            }
            carried.insert(0, stop);
            carried
        };
        let short = |this: &mut Self| {
            this.when_enough(stop, step, 1, state, |this| batch(this, few), |_| state.into())
        };
        self.when_enough(stop, step, few + 1, state, |this| batch(this, copies - 1), short)
    }
}

fn loads(func: &Function, body: Region) -> impl Iterator<Item = &InstData> {
    func.walk(body).map(|inst| &func[inst]).filter(|inst| matches!(inst.op, Op::Load(_)))
}
