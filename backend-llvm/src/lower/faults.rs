//! Checks without branches.
//!
//! While a thread is clean, each check overwrites a few registers with its site and values; the first that
//! fails leaves the thread unclean, which freezes them. They are read only where the thread ends.

use inkwell::IntPredicate as Int;
use kcc_ir::{Function, FunctionKind, InstData, Op, Region, Site, Type, Value, ValueDef};

use super::{Lower, cast};
use crate::flow::Join;
use crate::{Code, Val};

/// The state's registers. Each of a message's two values has a narrow and a wide one.
const CLEAN: usize = 0;
const TAG: usize = 1;
const REGISTERS: [Type; 6] = [Type::Bool, Type::I32, Type::I32, Type::I64, Type::I32, Type::I64];

/// A tag is a site plus one, under the positions of the two values in [`Faults::sources`].
const SITE_BITS: u32 = 22;
const SOURCE_BITS: u32 = 5;
/// The most sites that a tag can name.
pub const MAX_SITES: usize = (1 << SITE_BITS) - 1;

/// Where a report finds one of its values.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Register(usize),
    /// A value that is still known where the thread ends, and so costs nothing to keep.
    Known(Value),
}

pub(super) struct Faults<'c> {
    /// Empty in a function without checks.
    state: Vec<Val<'c>>,
    sources: [Vec<Source>; 2],
    /// Whether a thread may wait for another by polling memory.
    polls: bool,
    /// Where unclean threads end.
    end: Option<Join<'c>>,
}

/// A check's site and the values that its message takes.
fn as_check(inst: &InstData) -> Option<(Site, &[Value])> {
    if let Op::Bounds(site) | Op::Assert(site) = inst.op { Some((site, &inst.args[1..])) } else { None }
}

fn checks(func: &Function, region: Region) -> impl Iterator<Item = &[Value]> {
    func.walk(region).filter_map(|inst| Some(as_check(&func[inst])?.1))
}

/// The constant or parameter that a value is, or is converted from.
fn origin(func: &Function, value: Value) -> Option<Value> {
    let source = func.producer(value).filter(|inst| inst.op == Op::Cast).map_or(value, |cast| cast.args[0]);
    match func.def(source) {
        ValueDef::Const(_) => Some(source),
        ValueDef::Param(region, _) => (region == func.body).then_some(source),
        ValueDef::Result(..) => None,
    }
}

fn register(func: &Function, position: usize, value: Value) -> usize {
    TAG + 1 + 2 * position + usize::from(func.ty(value) == Type::I64)
}

impl<'c> Faults<'c> {
    pub fn new(code: &Code<'c>, func: &Function, is_used: impl Fn(Value) -> bool) -> Self {
        let mut sources = [Vec::new(), Vec::new()];
        for (position, &value) in checks(func, func.body).flat_map(|values| values.iter().enumerate()) {
            let (list, known) = (&mut sources[position], Source::Known(value));
            // Room is kept for the two registers.
            let is_known =
                list.contains(&known) || origin(func, value).is_some() && list.len() + 2 < 1 << SOURCE_BITS;
            let source = if is_known { known } else { Source::Register(register(func, position, value)) };
            if !list.contains(&source) {
                list.push(source);
            }
        }
        if checks(func, func.body).next().is_none() {
            return Faults { state: Vec::new(), sources, polls: false, end: None };
        }
        let mut loops = func.walk(func.body).filter(|&inst| func[inst].op == Op::Loop);
        let polls = loops.any(|inst| polls(func, func[inst].regions[0], &is_used));
        Faults { state: clean_state(code), sources, polls, end: Some(code.new_join()) }
    }

    /// A value's source, and its position in the list.
    fn source(&self, func: &Function, position: usize, value: Value) -> (usize, Source) {
        let find = |source| Some((self.sources[position].iter().position(|&each| each == source)?, source));
        let found =
            find(Source::Known(value)).or_else(|| find(Source::Register(register(func, position, value))));
        found.expect("every check's values are listed")
    }

    /// The registers that a region may change.
    pub fn changed_by(&self, func: &Function, region: Region) -> Vec<usize> {
        if self.state.is_empty() {
            return Vec::new();
        }
        let mut changed = [false; REGISTERS.len()];
        for values in checks(func, region) {
            (changed[CLEAN], changed[TAG]) = (true, true);
            for (position, &value) in values.iter().enumerate() {
                if let (_, Source::Register(register)) = self.source(func, position, value) {
                    changed[register] = true;
                }
            }
        }
        (0..changed.len()).filter(|&register| changed[register]).collect()
    }

    pub fn read(&self, registers: &[usize]) -> Vec<Val<'c>> {
        registers.iter().map(|&register| self.state[register]).collect()
    }

    pub fn write(&mut self, registers: &[usize], values: &[Val<'c>]) {
        registers.iter().zip(values).for_each(|(&register, &value)| self.state[register] = value);
    }
}

fn clean_state<'c>(code: &Code<'c>) -> Vec<Val<'c>> {
    let mut state: Vec<_> = REGISTERS.iter().map(|&ty| unset(code, ty)).collect();
    state[CLEAN] = code.bool(true);
    state
}

fn unset<'c>(code: &Code<'c>, ty: Type) -> Val<'c> {
    code.ty(ty).into_int_type().get_poison().into()
}

/// Whether a loop reads what another thread may write while it runs.
fn polls(func: &Function, body: Region, is_used: impl Fn(Value) -> bool) -> bool {
    let sees_others = |op: &Op| match op {
        Op::Asm(asm) => ["atom.", "ld.acquire", "ld.relaxed", "ld.volatile"]
            .iter()
            .any(|&name| asm.template.contains(name)),
        _ => matches!(op, Op::Atomic(..)),
    };
    func.walk(body)
        .any(|inst| sees_others(&func[inst].op) && func[inst].results.iter().any(|&old| is_used(old)))
}

impl<'c> Lower<'_, '_, 'c> {
    pub(super) fn with_state(&self, mut values: Vec<Val<'c>>) -> Vec<Val<'c>> {
        values.extend(&self.faults.state);
        values
    }

    /// The inverse of `with_state`.
    pub(super) fn take_state(&mut self, mut values: Vec<Val<'c>>) -> Vec<Val<'c>> {
        self.faults.state = values.split_off(values.len() - self.faults.state.len());
        values
    }

    /// Whether the thread is clean, unless it must be.
    fn clean(&self) -> Option<Val<'c>> {
        self.faults.state.first().copied().filter(|&clean| clean != self.code.bool(true))
    }

    /// `Op::Bounds`.
    pub(super) fn bounds(&mut self, inst: &InstData) -> Val<'c> {
        let (code, args) = (self.code, self.get_all(&inst.args));
        let inside = code.icmp(Int::ULT, args[1], args[2]);
        self.note_check(inst, code.or(code.not(args[0]), inside));
        code.and(args[0], inside)
    }

    pub(super) fn note_check(&mut self, inst: &InstData, passed: Val<'c>) {
        let (code, clean) = (self.code, self.faults.state[CLEAN]);
        let (site, values) = as_check(inst).expect("the instruction is a check");
        let mut tag = site.as_u32() + 1;
        let mut updates = Vec::new();
        for (position, &value) in values.iter().enumerate() {
            let (listed, source) = self.faults.source(self.func, position, value);
            tag |= (listed as u32) << (SITE_BITS + position as u32 * SOURCE_BITS);
            if let Source::Register(register) = source {
                updates.push((register, self.get(value)));
            }
        }
        updates.push((TAG, code.i32(tag.into())));
        for (register, new) in updates {
            let old = &mut self.faults.state[register];
            *old = if *old == unset(code, REGISTERS[register]) { new } else { code.select(clean, new, *old) };
        }
        self.faults.state[CLEAN] = code.and(clean, passed);
    }

    /// Returns, by way of the report if the thread is unclean.
    pub(super) fn end_thread(&mut self, results: Vec<Val<'c>>) {
        let code = self.code;
        let done = self.done.edge(code, results);
        match self.clean() {
            Some(clean) => code.branch(clean, [done, self.edge_to_report()]),
            None => code.jump(done),
        };
    }

    fn edge_to_report(&mut self) -> inkwell::basic_block::BasicBlock<'c> {
        self.faults.end.as_mut().expect("the function has checks").edge(self.code, self.faults.state.clone())
    }

    /// Returns zeros from the current block, which must go to the block given.
    fn edge_to_return(&mut self) -> inkwell::basic_block::BasicBlock<'c> {
        let leaves = if let FunctionKind::Device(Some(result)) = &self.func.kind {
            result.leaves()
        } else {
            Vec::new()
        };
        self.done.edge(self.code, leaves.into_iter().map(|(_, ty)| self.code.ty(ty).const_zero()).collect())
    }

    /// Gives a `while` loop a way out, on entry or after an iteration of `body`: the zeros that a faulted thread
    /// loads could keep it there, and so could the stores that another has dropped.
    pub(super) fn leave_if_faulted(&mut self, body: Option<Region>) {
        let (code, clean) = (self.code, self.clean());
        if !self.faults.polls {
            if let Some(clean) = clean {
                code.continue_if(clean, self.edge_to_report());
            }
        } else if clean.is_some()
            || body.is_some_and(|body| polls(self.func, body, |old| self.used.contains(old)))
        {
            self.report_before_waiting();
            let unclaimed = code.not(self.is_claimed());
            code.continue_if(unclaimed, self.edge_to_return());
        }
        if clean.is_some() {
            self.faults.state = clean_state(code);
        }
    }

    /// Where threads poll, one that has faulted may never end until the pollers know of it.
    pub(super) fn report_before_waiting(&self) {
        if let Some(clean) = self.clean().filter(|_| self.faults.polls) {
            self.code.only_if(self.code.not(clean), || self.report());
        }
    }

    /// Adds the block that unclean threads end in.
    pub(super) fn report_at_end(&mut self) {
        if let Some(state) = self.faults.end.take().and_then(|end| self.code.arrive(end)) {
            self.faults.state = state;
            self.report();
            self.code.jump(self.edge_to_return());
        }
    }

    fn report(&self) {
        let (code, tag) = (self.code, self.faults.state[TAG]);
        let field = |shift: u32, bits: u32| {
            code.and(code.lshr(tag, code.i32(shift.into())), code.i32((1 << bits) - 1))
        };
        let value = |position: usize| {
            let listed = field(SITE_BITS + position as u32 * SOURCE_BITS, SOURCE_BITS);
            let choices =
                (0..).zip(&self.faults.sources[position]).map(|(at, &source)| (at, self.recover(source)));
            let choose = |(_, earlier), (at, value)| {
                (at, code.select(code.icmp_with(Int::EQ, listed, at), value, earlier))
            };
            choices.reduce(choose).map(|(_, value)| value)
        };
        self.write_fault(|| (code.resize(field(0, SITE_BITS), 64, false), [value(0), value(1)]));
    }

    /// A source's value, as an `i64`.
    fn recover(&self, source: Source) -> Val<'c> {
        let (code, func) = (self.code, self.func);
        let value = match source {
            Source::Register(register) => self.faults.state[register],
            Source::Known(value) => {
                let origin = origin(func, value).expect("a known value has an origin");
                cast::convert(code, self.get(origin), func.ty(origin), func.ty(value))
            }
        };
        code.resize(value, 64, true)
    }
}
