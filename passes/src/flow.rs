//! How values flow through structured instructions, and where pointers come from.

use cranelift_entity::EntitySet;
use kcc_ir::{
    Alloc, AtomicOp, Effect, Function, InstData, Op, Position, Prim, Region, Terminator, Value, ValueDef,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// For each result of a structured instruction and each carried value, the values that it may be a copy of.
pub fn joins(func: &Function) -> FxHashMap<Value, Vec<Value>> {
    let mut joins: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut link = |to: &[Value], from: &[Value]| {
        for (&to, &from) in to.iter().zip(from) {
            joins.entry(to).or_default().push(from);
        }
    };
    let mut block_results: FxHashMap<Region, &[Value]> = FxHashMap::default();
    for inst in func.walk(func.body) {
        let data = &func[inst];
        if data.op == Op::Block {
            block_results.insert(data.regions[0], &data.results);
        }
        let carried = carried(func, data);
        if let Some(carried) = carried {
            link(carried, initial(data));
            link(&data.results, carried);
        }
        for &region in &data.regions {
            match &func[region].terminator {
                Terminator::Yield(values) => link(carried.unwrap_or(&data.results), values),
                Terminator::Leave(block, values) => link(block_results[block], values),
                Terminator::Exit | Terminator::Unreachable => {}
            }
        }
    }
    joins
}

/// The parameters that a loop carries from one iteration to the next; `None` if it is no loop.
pub fn carried<'a>(func: &'a Function, inst: &InstData) -> Option<&'a [Value]> {
    match inst.op {
        Op::For(_) => Some(&func[inst.regions[0]].params[1..]),
        Op::Loop => Some(&func[inst.regions[0]].params),
        _ => None,
    }
}

/// The first values of what a loop carries.
pub fn initial(inst: &InstData) -> &[Value] {
    &inst.args[if matches!(inst.op, Op::For(_)) { 3 } else { 0 }..]
}

pub fn is_loop(op: &Op) -> bool {
    matches!(op, Op::For(_) | Op::Loop)
}

pub fn falls_through(func: &Function, region: Region) -> bool {
    matches!(func[region].terminator, Terminator::Yield(_))
}

/// Whether any instruction in or under a region passes a test.
pub fn contains(func: &Function, region: Region, test: impl Fn(&InstData) -> bool) -> bool {
    func.walk(region).any(|inst| test(&func[inst]))
}

/// Whether anything in or under a region involves other threads.
pub fn synchronises(func: &Function, region: Region) -> bool {
    contains(func, region, |inst| inst.op.effect() == Effect::Sync)
}

/// Whether control can leave a region other than by its own `Yield`.
pub fn escapes(func: &Function, region: Region) -> bool {
    let inner: FxHashSet<Region> = func.regions_under(region).collect();
    inner.iter().any(|&each| match func[each].terminator {
        Terminator::Leave(block, _) => !inner.contains(&block),
        Terminator::Exit => true,
        _ => false,
    })
}

/// The operands of the instruction that made a value, if that is this primitive.
pub fn operands(func: &Function, value: Value, prim: Prim) -> Option<&[Value]> {
    func.producer(value).filter(|inst| inst.op == Op::Prim(prim)).map(|inst| &inst.args[..])
}

/// The position that another is always less than.
pub fn size_of(position: Position) -> Option<Position> {
    match position {
        Position::ThreadIdx => Some(Position::BlockDim),
        Position::BlockIdx => Some(Position::GridDim),
        Position::GlobalId => Some(Position::GlobalSize),
        _ => None,
    }
}

/// The values that are worked out from a thread's place or a loop's index.
pub fn positional(func: &Function) -> EntitySet<Value> {
    let mut found = EntitySet::new();
    for inst in func.walk(func.body).map(|inst| &func[inst]) {
        let value = match inst.op {
            Op::For(_) => func[inst.regions[0]].params[0],
            Op::Position(position, _) if size_of(position).is_some() => inst.results[0],
            Op::LaneId => inst.results[0],
            Op::Loop => {
                found.extend(
                    func[inst.regions[0]].params.iter().copied().filter(|&param| func.ty(param).is_signed()),
                );
                continue;
            }
            Op::Prim(_) | Op::Cast if inst.args.iter().any(|&arg| found.contains(arg)) => inst.results[0],
            _ => continue,
        };
        found.insert(value);
    }
    found
}

/// The comparison of two integers that made a value.
pub fn comparison(func: &Function, value: Value) -> Option<(Prim, [Value; 2])> {
    let inst = func.producer(value)?;
    match (&inst.op, &inst.args[..]) {
        (&Op::Prim(prim @ (Prim::Lt | Prim::Le | Prim::Eq | Prim::Ne)), &[a, b]) if func.ty(a).is_int() => {
            Some((prim, [a, b]))
        }
        _ => None,
    }
}

/// Simple conditions, with their values, that follow from a condition having a value.
pub fn conjuncts(func: &Function, condition: Value, holds: bool) -> Vec<(Value, bool)> {
    const MOST_SPLITS: usize = 48;
    let (mut work, mut found, mut splits) = (vec![(condition, holds)], Vec::new(), 0..MOST_SPLITS);
    while let Some((condition, holds)) = work.pop() {
        let made = func.producer(condition).filter(|_| splits.next().is_some());
        match made.map(|inst| (&inst.op, &inst.args[..], holds)) {
            Some((Op::Prim(Prim::Not), &[inner], _)) => work.push((inner, !holds)),
            Some((Op::Prim(Prim::And), &[a, b], true) | (Op::Prim(Prim::Or), &[a, b], false)) => {
                work.extend([(b, holds), (a, holds)]);
            }
            Some((Op::Bounds(_), &[guard, ..], true)) => work.push((guard, true)),
            _ if func.as_const(condition).is_some() => {}
            _ => found.push((condition, holds)),
        }
    }
    found
}

/// The values that a region, or one under it, defines.
pub fn defined_in(func: &Function, region: Region) -> FxHashSet<Value> {
    let params = func.regions_under(region).flat_map(|each| &func[each].params);
    params.chain(func.walk(region).flat_map(|inst| &func[inst].results)).copied().collect()
}

/// Whether a function reads a position.
pub fn reads(func: &Function, position: Position, axis: kcc_ir::Axis) -> bool {
    contains(func, func.body, |inst| inst.op == Op::Position(position, axis))
}

/// The position of a value among the function's parameters.
pub fn slot(func: &Function, value: Value) -> Option<usize> {
    match func.def(value) {
        ValueDef::Param(region, at) if region == func.body => Some(at as usize),
        _ => None,
    }
}

/// The memory that a pointer is known to point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Root {
    Slot(usize),
    Alloc(Alloc),
}

pub fn root(func: &Function, mut pointer: Value) -> Option<Root> {
    while let Some(inst) = func.producer(pointer) {
        match inst.op {
            Op::Element { .. } => pointer = inst.args[0],
            Op::Address(alloc) => return Some(Root::Alloc(alloc)),
            _ => return None,
        }
    }
    slot(func, pointer).map(Root::Slot)
}

/// The pointer through which an instruction writes.
pub fn written_pointer(inst: &InstData) -> Option<Value> {
    match inst.op {
        Op::Atomic(AtomicOp::Load, ..) => None,
        Op::Store(_) | Op::Atomic(..) => Some(inst.args[1]),
        _ => None,
    }
}

/// The slots whose memory the function may write.
pub fn written_slots(func: &Function) -> FxHashSet<usize> {
    slots_reached(func, written_pointer)
}

/// The slots whose memory the function may read or write.
pub fn accessed_slots(func: &Function) -> FxHashSet<usize> {
    let accesses = |inst: &InstData| matches!(inst.op, Op::Load(_) | Op::Store(_) | Op::Atomic(..));
    slots_reached(func, |inst| accesses(inst).then(|| inst.args[1]))
}

fn slots_reached(func: &Function, pointer_of: impl Fn(&InstData) -> Option<Value>) -> FxHashSet<usize> {
    let is_pointer = |value: &Value| func.ty(*value).space().is_some();
    let mut work = Vec::new();
    for inst in func.walk(func.body).map(|inst| &func[inst]) {
        work.extend(pointer_of(inst));
        if matches!(inst.op, Op::Asm(_) | Op::Extern(_)) {
            work.extend(inst.args.iter().copied().filter(is_pointer));
        }
    }
    let (joins, mut seen) = (joins(func), FxHashSet::default());
    while let Some(pointer) = work.pop() {
        if seen.insert(pointer) {
            work.extend(joins.get(&pointer).into_iter().flatten());
            let made = func.producer(pointer).filter(|inst| inst.regions.is_empty());
            work.extend(made.iter().flat_map(|inst| &inst.args).copied().filter(is_pointer));
        }
    }
    seen.into_iter().filter_map(|pointer| slot(func, pointer)).collect()
}
