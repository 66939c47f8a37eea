//! Removes what nothing observable depends on: instructions, results, carried values and whole branches.
//!
//! Preserves: every write, check and synchronisation, in order, and every loop that may not end.

use cranelift_entity::EntitySet;
use kcc_ir::{Effect, Function, Inst, Op, Region, Rewrite, Rewriter, Terminator, Value, ValueDef, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::flow;

pub fn run(func: &Function) -> Function {
    let mut pass =
        Sweep { r: Rewriter::new(func), live: Liveness::of(func), receivers: FxHashMap::default() };
    pass.body();
    pass.r.b.func
}

struct Liveness {
    insts: EntitySet<Inst>,
    values: EntitySet<Value>,
}

impl Liveness {
    fn of(func: &Function) -> Liveness {
        let (mut owners, mut parents) = (FxHashMap::default(), FxHashMap::default());
        let mut needed_insts = Vec::new();
        for inst in func.walk(func.body) {
            let data = &func[inst];
            for &region in &data.regions {
                owners.insert(region, inst);
                parents.extend(func[region].insts.iter().map(|&inner| (inner, inst)));
            }
            let leaves = |&region: &Region| match func[region].terminator {
                Terminator::Leave(block, _) => block != region,
                Terminator::Exit => true,
                _ => false,
            };
            if data.op.effect() >= Effect::Check || data.op == Op::Loop || data.regions.iter().any(leaves) {
                needed_insts.push(inst);
            }
        }

        let joins = flow::joins(func);
        let mut live = Liveness { insts: EntitySet::new(), values: EntitySet::new() };
        let mut needed_values = func[func.body].terminator.args().to_vec();
        loop {
            if let Some(inst) = needed_insts.pop() {
                if live.insts.insert(inst) {
                    needed_values.extend(controls(func, inst));
                    needed_insts.extend(parents.get(&inst));
                }
            } else if let Some(value) = needed_values.pop() {
                if live.values.insert(value) {
                    needed_values.extend(joins.get(&value).into_iter().flatten());
                    match func.def(value) {
                        ValueDef::Result(inst, _) => needed_insts.push(inst),
                        ValueDef::Param(region, _) => needed_insts.extend(owners.get(&region)),
                        ValueDef::Const(_) => {}
                    }
                }
            } else {
                return live;
            }
        }
    }
}

/// The operands that an instruction needs whichever of its results are used.
fn controls(func: &Function, inst: Inst) -> &[Value] {
    let data = &func[inst];
    let carried = if flow::is_loop(&data.op) { flow::initial(data).len() } else { 0 };
    &data.args[..data.args.len() - carried]
}

struct Sweep<'a> {
    r: Rewriter<'a>,
    live: Liveness,
    /// For each region, the values that receive what it yields.
    receivers: FxHashMap<Region, &'a [Value]>,
}

impl Sweep<'_> {
    /// Those of `values` whose receivers are live.
    fn kept(&self, values: &[Value], receivers: &[Value]) -> Values {
        values
            .iter()
            .zip(receivers)
            .filter(|(_, to)| self.live.values.contains(**to))
            .map(|(&value, _)| value)
            .collect()
    }

    fn passed(&mut self, values: &[Value], to: Region) -> Values {
        let kept =
            self.receivers.get(&to).map_or_else(|| values.into(), |receivers| self.kept(values, receivers));
        self.r.get_all(&kept)
    }
}

impl<'a> Rewrite<'a> for Sweep<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let old = self.r.old;
        let data = &old[inst];
        if !self.live.insts.contains(inst) {
            return;
        }
        if data.regions.is_empty() {
            return self.copy(inst);
        }
        let carried = flow::carried(old, data);
        let receivers = carried.unwrap_or(&data.results);
        let mut args: Values = controls(old, inst).into();
        if carried.is_some() {
            args.extend(self.kept(flow::initial(data), receivers));
        }
        let args = self.r.get_all(&args);
        let mut regions = SmallVec::<[Region; 2]>::new();
        for &region in &data.regions {
            self.receivers.insert(region, receivers);
            let params = &old[region].params;
            let mut kept: Values = params[..params.len() - carried.map_or(0, <[_]>::len)].into();
            kept.extend(self.kept(carried.unwrap_or(&[]), receivers));
            let new = self.r.open_with(region, &kept);
            self.fill(new, region);
            regions.push(new);
        }
        let results = self.kept(&data.results, receivers);
        self.r.finish(data.op.clone(), &args, &regions, &results);
    }

    fn terminator(&mut self, region: Region) -> Terminator {
        match &self.r.old[region].terminator {
            Terminator::Yield(values) => Terminator::Yield(self.passed(values, region)),
            Terminator::Leave(block, values) => {
                Terminator::Leave(self.r.region_for(*block), self.passed(values, *block))
            }
            other => other.clone(),
        }
    }
}
