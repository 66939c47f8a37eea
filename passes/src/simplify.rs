//! Numbers values, moves invariant arithmetic out of loops and resolves branches.
//!
//! Ensures: equal pure instructions, checks, and loads with no write between them are computed once; a branch
//! on a constant is gone; a branch over a little arithmetic is a `select`.
//! Leaves dead instructions behind for `dce`.

use cranelift_entity::SecondaryMap;
use kcc_ir::{
    Axis, Effect, Function, Inst, InstData, Op, Position, Region, Rewrite, Rewriter, Site, Space, Terminator,
    Type, Value, Values,
};
use rustc_hash::FxHashMap;

use crate::{cost, flow, peephole};

/// The most that both arms of a branch may cost for both to be computed.
const SELECT_COST: u64 = 12;

pub fn run(func: &Function) -> Function {
    let mut pass = Simplify {
        r: Rewriter::new(func),
        scopes: Vec::new(),
        depths: SecondaryMap::new(),
        known: FxHashMap::default(),
        versions: [0; 5],
        ended: None,
    };
    pass.body();
    pass.r.b.func
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    args: Values,
    results: (Option<Type>, usize),
    /// For a load, how many writes to its space came before.
    version: u32,
}

/// A new region that is being filled.
struct Scope {
    region: Region,
    is_loop: bool,
}

pub struct Simplify<'a> {
    pub r: Rewriter<'a>,
    scopes: Vec<Scope>,
    /// For each new value, the position in `scopes` of the region that defines it.
    depths: SecondaryMap<Value, usize>,
    /// Results, with the scope that holds them. They are gone once that is closed.
    known: FxHashMap<Key, (Values, usize, Region)>,
    versions: [u32; 5],
    /// How the current region ends, if an inlined arm has cut it short.
    ended: Option<Terminator>,
}

impl Simplify<'_> {
    /// A pure instruction's result, computed just outside the outermost loop in which it is invariant.
    pub fn pure(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        if let Some(value) = peephole::rewrite(self, &op, args, ty) {
            return value;
        }
        let deepest = args.iter().map(|&arg| self.depths[arg]).max().unwrap_or(0);
        let inner_loop = self.scopes.iter().skip(deepest + 1).position(|scope| scope.is_loop);
        let depth = inner_loop.map_or(self.scopes.len() - 1, |at| deepest + at);
        let mut args: Values = args.into();
        if matches!(op, Op::Prim(prim) if prim.is_commutative()) {
            args.sort_by_key(|&arg| (self.r.b.func.as_const(arg).is_some(), arg));
        }
        self.number(op, args, &[ty], depth)[0]
    }

    /// Reads positions first, each after those that range analysis relates it to.
    fn positions(&mut self) {
        use Position::*;
        let old = self.r.old;
        let mut read = [[false; 6]; 3];
        for inst in old.walk(old.body) {
            if let Op::Position(position, axis) = old[inst].op {
                read[axis as usize][position as usize] = true;
            }
        }
        for (&axis, read) in Axis::ALL.iter().zip(read) {
            let any = |some: &[Position]| some.iter().any(|&position| read[position as usize]);
            let by_blocks = any(&[BlockIdx, GridDim]);
            let wanted = [
                (BlockDim, by_blocks || any(&[ThreadIdx])),
                (GridDim, by_blocks),
                (ThreadIdx, any(&[BlockIdx, ThreadIdx])),
                (BlockIdx, any(&[BlockIdx])),
                (GlobalSize, any(&[BlockIdx, GlobalId])),
                (GlobalId, any(&[GlobalId])),
            ];
            for (position, _) in wanted.into_iter().filter(|each| each.1) {
                self.pure(Op::Position(position, axis), &[], Type::I64);
            }
        }
    }

    fn number(&mut self, op: Op, args: Values, types: &[Type], depth: usize) -> Values {
        let (name, version) = match op {
            // Two checks of the same numbers are one check, wherever they are written.
            Op::Bounds(_) => (Op::Bounds(Site::from_u32(0)), 0),
            Op::Load(access) if !access.invariant => {
                (op.clone(), self.versions[self.space(args[1]) as usize])
            }
            _ => (op.clone(), 0),
        };
        let key = Key { op: name, args, results: (types.first().copied(), types.len()), version };
        if let Some((results, at, region)) = self.known.get(&key)
            && self.scopes.get(*at).is_some_and(|scope| scope.region == *region)
        {
            return results.clone();
        }
        let region = self.scopes[depth].region;
        let current = self.r.b.switch_to(region);
        let first_new = self.r.b.func.value_count();
        let results = self.r.b.emit(op, &key.args, types);
        self.r.b.switch_to(current);
        self.place(first_new, depth);
        self.known.insert(key, (results.clone(), depth, region));
        results
    }

    /// Records the scope of every value made since there were `first` of them.
    fn place(&mut self, first: usize, depth: usize) {
        for value in (first..self.r.b.func.value_count()).map(|index| Value::from_u32(index as u32)) {
            if self.r.b.func.as_const(value).is_none() {
                self.depths[value] = depth;
            }
        }
    }

    fn space(&self, pointer: Value) -> Space {
        self.r.b.ty(pointer).space().unwrap_or(Space::Generic)
    }

    /// Forgets the loads that an old instruction may make stale.
    fn clobber(&mut self, inst: &InstData) {
        let written = flow::written_pointer(inst).and_then(|pointer| self.r.old.ty(pointer).space());
        if inst.op.effect() == Effect::Sync || written == Some(Space::Generic) {
            self.versions.iter_mut().for_each(|version| *version += 1);
        } else if let Some(space) = written {
            self.versions[space as usize] += 1;
            self.versions[Space::Generic as usize] += 1;
        }
    }

    /// Emits an arm in place of its branch.
    fn inline(&mut self, arm: Region, results: &[Value]) {
        match self.splice(arm) {
            Terminator::Yield(values) => self.r.bind_all(results, &values),
            other => self.ended = Some(other),
        }
    }

    fn branch(&mut self, inst: Inst) {
        let old = self.r.old;
        let data = &old[inst];
        let condition = self.r.get(data.args[0]);
        if let Some(taken) = self.r.b.func.as_int(condition) {
            return self.inline(data.regions[usize::from(taken == 0)], &data.results);
        }
        let is_arithmetic = |&arm: &Region| {
            flow::falls_through(old, arm)
                && old[arm].insts.iter().all(|&inner| old[inner].op.effect() == Effect::Pure)
        };
        if !data.regions.iter().all(is_arithmetic)
            || data.regions.iter().map(|&arm| cost::size(old, arm)).sum::<u64>() > SELECT_COST
        {
            return self.structured(inst);
        }
        let [yes, no] = [0, 1].map(|arm| self.splice(data.regions[arm]));
        self.r.b.span = data.span;
        for ((&result, &yes), &no) in data.results.iter().zip(yes.args()).zip(no.args()) {
            let chosen = self.pure(Op::Prim(kcc_ir::Prim::Select), &[condition, yes, no], old.ty(result));
            self.r.bind(result, chosen);
        }
    }

    fn structured(&mut self, inst: Inst) {
        let old = self.r.old;
        let data = &old[inst];
        let args = self.r.get_all(&data.args);
        let is_loop = flow::is_loop(&data.op);
        if is_loop {
            old.walk(data.regions[0]).for_each(|inner| self.clobber(&old[inner]));
        }
        let regions: Vec<Region> = data.regions.iter().map(|&region| self.scope(region, is_loop)).collect();
        let first_new = self.r.b.func.value_count();
        self.r.finish(data.op.clone(), &args, &regions, &data.results);
        self.place(first_new, self.scopes.len() - 1);

        // A value that both arms yield comes from before the branch.
        if let [yes, no] = regions[..] {
            let ends = [yes, no].map(|arm| self.r.b.func[arm].terminator.clone());
            if let [Terminator::Yield(yes), Terminator::Yield(no)] = ends {
                for ((&result, yes), _) in
                    data.results.iter().zip(yes).zip(no).filter(|((_, yes), no)| yes == no)
                {
                    self.r.bind(result, yes);
                }
            }
        }
    }

    fn scope(&mut self, old: Region, is_loop: bool) -> Region {
        let first_new = self.r.b.func.value_count();
        let region = self.r.open(old);
        self.place(first_new, self.scopes.len());
        self.scopes.push(Scope { region, is_loop });
        self.fill(region, old);
        self.scopes.pop();
        region
    }
}

impl<'a> Rewrite<'a> for Simplify<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn body(&mut self) {
        let region = self.r.b.func.body;
        self.scopes.push(Scope { region, is_loop: false });
        self.positions();
        self.fill(region, self.r.old.body);
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.r.old[inst];
        if self.ended.is_some() {
            return;
        }
        match data.op.effect() {
            Effect::Control if data.op == Op::If => self.branch(inst),
            Effect::Control => self.structured(inst),
            Effect::Pure => {
                let args = self.r.get_all(&data.args);
                let value = self.pure(data.op.clone(), &args, self.r.old.ty(data.results[0]));
                self.r.bind(data.results[0], value);
            }
            Effect::Read | Effect::Check => {
                let (args, types) = (self.r.get_all(&data.args), self.r.types(&data.results));
                let results = peephole::table_entry(&mut self.r.b, &data.op, &args, &types)
                    .unwrap_or_else(|| self.number(data.op.clone(), args, &types, self.scopes.len() - 1));
                self.r.bind_all(&data.results, &results);
            }
            Effect::Write | Effect::Sync => {
                let first_new = self.r.b.func.value_count();
                self.copy(inst);
                self.place(first_new, self.scopes.len() - 1);
                self.clobber(data);
            }
        }
    }

    fn terminator(&mut self, region: Region) -> Terminator {
        self.ended.take().unwrap_or_else(|| self.r.terminator(region))
    }
}
