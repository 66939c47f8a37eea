//! Flattens a function's regions into steps.

use kcc_ir::{AtomicOp, Function, InstData, Op, Order, Prim, Region, Span, Terminator, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::kernels::{self, Kernel};
use super::usage::Classes;
use super::{Action, Code, Input, Reg, Regs, Step, Transfer, Usage, allocate};
use crate::race::{Place, Places, Verb};

/// What an iteration uses of its threads' turn, if it may be waiting for others. See `block::TURN`.
const POLLING_COST: u32 = 256;
const READING_COST: u32 = 1;

pub fn decode(func: &Function) -> Code<'_> {
    let mut decoder = Decoder {
        func,
        code: Code { barriers_only: true, ..Code::default() },
        span: func.span,
        regs: vec![0; func.value_count()],
        births: Vec::new(),
        inputs: FxHashMap::default(),
        classes: Classes::default(),
        places: Places::new(),
        blocks: FxHashMap::default(),
        loads: 0,
        atomics: 0,
    };
    for (slot, &param) in func.params().iter().enumerate() {
        let reg = decoder.input(Input::Slot(slot));
        decoder.bind(&[param], &[reg]);
    }
    decoder.region(func.body);
    decoder.emit(Action::Exit, smallvec![], smallvec![]);

    let Decoder { mut code, mut classes, births, places, .. } = decoder;
    for (reg, _, usage) in &mut code.inputs {
        *usage = *classes.usage(*reg);
    }
    code.places = places.into_list();
    allocate::share_registers(&mut code, &births);
    code
}

/// Where the paths through an instruction's regions meet.
struct Join {
    results: Regs,
    /// The steps that jump there.
    jumps: Vec<usize>,
}

struct Decoder<'a> {
    func: &'a Function,
    code: Code<'a>,
    span: Span,
    /// By value.
    regs: Vec<Reg>,
    /// By register, the step that was next when it was made.
    births: Vec<usize>,
    inputs: FxHashMap<Input, Reg>,
    classes: Classes,
    places: Places,
    /// By body, the enclosing `Block`s.
    blocks: FxHashMap<Region, Join>,
    loads: usize,
    atomics: usize,
}

impl<'a> Decoder<'a> {
    fn fresh(&mut self) -> Reg {
        self.births.push(self.code.steps.len());
        self.classes.add_register();
        self.births.len() - 1
    }

    fn input(&mut self, input: Input) -> Reg {
        self.inputs.get(&input).copied().unwrap_or_else(|| {
            let reg = self.fresh();
            self.inputs.insert(input, reg);
            self.code.inputs.push((reg, input, Usage::NONE));
            reg
        })
    }

    fn bind(&mut self, values: &[Value], regs: &[Reg]) {
        values.iter().zip(regs).for_each(|(value, &reg)| self.regs[value.as_u32() as usize] = reg);
    }

    fn define(&mut self, values: &[Value]) -> Regs {
        let regs: Regs = values.iter().map(|_| self.fresh()).collect();
        self.bind(values, &regs);
        regs
    }

    fn read(&mut self, values: &[Value]) -> Regs {
        let reg = |&value: &Value| match self.func.as_const(value) {
            Some(constant) => self.input(Input::Const(constant.bits)),
            None => self.regs[value.as_u32() as usize],
        };
        values.iter().map(reg).collect()
    }

    fn emit(&mut self, action: Action<'a>, args: Regs, results: Regs) -> usize {
        if matches!(action, Action::Jump(_) | Action::Repeat { .. }) {
            args.iter().zip(&results).for_each(|(&from, &to)| self.classes.link(from, to));
        }
        self.code.steps.push(Step { action, args, results, span: self.span });
        self.code.steps.len() - 1
    }

    fn map(&mut self, kernel: Kernel, args: &[Reg]) -> Reg {
        let result = self.fresh();
        let args = (0..3).map(|at| *args.get(at).unwrap_or(&args[0])).collect();
        self.emit(Action::Map(kernel), args, smallvec![result]);
        result
    }

    /// Returns what the region yields, if it does.
    fn region(&mut self, region: Region) -> Option<Regs> {
        let (data, owner) = (&self.func[region], self.span);
        data.insts.iter().for_each(|&inst| self.inst(&self.func[inst]));
        self.span = owner;
        let args = self.read(data.terminator.args());
        match data.terminator {
            Terminator::Yield(_) => return Some(args),
            Terminator::Leave(body, _) => {
                let mut join = self.blocks.remove(&body).expect("the IR is verified");
                self.jump(&mut join, Some(args));
                self.blocks.insert(body, join);
            }
            Terminator::Exit => _ = self.emit(Action::Exit, args, smallvec![]),
            Terminator::Unreachable => {}
        }
        None
    }

    fn inst(&mut self, inst: &'a InstData) {
        self.span = inst.span;
        let args = self.read(&inst.args);
        let type_of = |at: usize| self.func.ty(inst.args[at]);
        let result = match inst.op {
            Op::Prim(prim) => {
                let ty = type_of(prim.typed_operand());
                let result = self.map(kernels::prim(prim, ty), &args);
                if ty.space().is_some() {
                    args[1..].iter().for_each(|&arg| self.classes.link(arg, result));
                }
                result
            }
            Op::Cast if type_of(0).space().is_none() => {
                self.map(kernels::conversion(type_of(0), self.func.ty(inst.results[0])), &args)
            }
            Op::Cast | Op::Bitcast => args[0],
            Op::Position(position, axis) => self.input(Input::Position(position, axis)),
            Op::LaneId => self.input(Input::LaneId),
            Op::SharedBytes => self.input(Input::SharedBytes),
            Op::Address(alloc) => self.input(Input::Address(alloc)),
            Op::Element { unit, offset } => self.element(inst, &args, unit, offset),
            Op::Bounds(_) => {
                // A fault ends the dispatch, so the result is the guard.
                self.emit(Action::Plain(&inst.op, type_of(1)), args.clone(), smallvec![]);
                args[0]
            }
            Op::Variable(_) => return,
            Op::If | Op::For(_) | Op::Loop | Op::Block => return self.control(inst, args),
            _ => {
                let (action, results) = (self.effect(inst, &args), self.define(&inst.results));
                self.emit(action, args, results);
                return;
            }
        };
        self.bind(&inst.results, &[result]);
    }

    fn element(&mut self, inst: &InstData, args: &[Reg], unit: u32, offset: i64) -> Reg {
        let [zero, one, unit, offset] =
            [0, 1, unit.into(), offset as u64].map(|bits| self.input(Input::Const(bits)));
        let mut pointer = args[0];
        if offset != zero {
            pointer = self.map(kernels::prim(Prim::Add, Type::I64), &[pointer, offset]);
        }
        let mut sum = zero;
        for term in args[1..].chunks(2).rev() {
            let is_whole_sum = sum == zero && term[1] == one;
            sum = if is_whole_sum {
                term[0]
            } else {
                self.map(kernels::add_product(), &[sum, term[0], term[1]])
            };
        }
        if inst.args.get(1).is_some_and(|&index| self.func.ty(index) == Type::I32) {
            sum = self.map(kernels::conversion(Type::I32, Type::I64), &[sum]);
        }
        pointer = self.map(kernels::add_product(), &[pointer, sum, unit]);
        self.classes.link(args[0], pointer);
        pointer
    }

    fn effect(&mut self, inst: &'a InstData, args: &[Reg]) -> Action<'a> {
        let moved = inst.results.first().or(inst.args.last());
        let ty = moved.map_or(Type::Bool, |&value| self.func.ty(value));
        let mut transfer = |verb: Verb, align: u32| {
            let usage = self.classes.usage(args[1]);
            *usage = usage.and(Usage { written: verb.may_write(), cell: align.min(ty.size()) });
            Transfer { ty, align, place: self.places.index(Place { span: inst.span, verb }) }
        };
        match inst.op {
            Op::Load(access) => {
                self.loads += 1;
                Action::Load(transfer(Verb::Reads, access.align), access)
            }
            Op::Store(access) => Action::Store(transfer(Verb::Writes, access.align)),
            Op::Atomic(op, order, scope) => {
                self.atomics += 1;
                self.code.barriers_only &= order == Order::Relaxed;
                let verb = if op == AtomicOp::Load { Verb::Polls } else { Verb::Updates };
                Action::Atomic(transfer(verb, ty.size()), op, order, scope)
            }
            _ => {
                self.code.barriers_only &= !matches!(inst.op, Op::Fence(_) | Op::SyncWarp);
                Action::Plain(&inst.op, ty)
            }
        }
    }

    fn control(&mut self, inst: &'a InstData, args: Regs) {
        let mut join = Join { results: self.define(&inst.results), jumps: Vec::new() };
        let first = inst.regions[0];
        match inst.op {
            Op::If => {
                let branch = self.emit(Action::Branch(0), args, smallvec![]);
                let yielded = self.region(first);
                self.jump(&mut join, yielded);
                self.code.steps[branch].action = Action::Branch(self.code.steps.len());
                let yielded = self.region(inst.regions[1]);
                self.jump(&mut join, yielded.filter(|values| !values.is_empty()));
            }
            Op::Block => {
                self.blocks.insert(first, join);
                let yielded = self.region(first);
                join = self.blocks.remove(&first).expect("it was just put there");
                self.jump(&mut join, yielded);
            }
            Op::For(_) => self.counted_loop(inst, &args, &mut join),
            _ => self.endless_loop(first, args),
        }
        let end = self.code.steps.len();
        join.jumps.into_iter().for_each(|jump| self.code.steps[jump].action = Action::Jump(end));
    }

    fn jump(&mut self, join: &mut Join, values: Option<Regs>) {
        join.jumps.extend(values.map(|values| self.emit(Action::Jump(0), values, join.results.clone())));
    }

    /// Sets a body's parameters. Returns them, and the loop's first step.
    fn enter(&mut self, body: Region, initial: Regs) -> (Regs, usize) {
        let (params, head) = (self.define(&self.func[body].params), self.code.steps.len() + 1);
        self.emit(Action::Jump(head), initial, params.clone());
        (params, head)
    }

    fn counted_loop(&mut self, inst: &InstData, args: &[Reg], join: &mut Join) {
        let (ty, body, atomics) = (self.func.ty(inst.args[0]), inst.regions[0], self.atomics);
        let (params, head) = self.enter(body, args[..1].iter().chain(&args[3..]).copied().collect());
        let range = [params[0], args[1], args[2]];
        let done = self.map(kernels::is_done(ty), &range);
        self.emit(Action::Branch(self.code.steps.len() + 2), smallvec![done], smallvec![]);
        self.jump(join, Some(params[1..].into()));
        if let Some(mut next) = self.region(body) {
            next.insert(0, self.map(kernels::advance(ty), &range));
            self.repeat(head, next, params, if self.atomics > atomics { READING_COST } else { 0 });
        }
    }

    fn endless_loop(&mut self, body: Region, initial: Regs) {
        let (loads, atomics) = (self.loads, self.atomics);
        let (params, head) = self.enter(body, initial);
        self.emit(Action::Head, smallvec![], smallvec![]);
        if let Some(next) = self.region(body) {
            let cost = if self.loads > loads { READING_COST } else { 0 };
            self.repeat(head, next, params, if self.atomics > atomics { POLLING_COST } else { cost });
        }
    }

    fn repeat(&mut self, head: usize, next: Regs, params: Regs, cost: u32) {
        let (mut args, mut results) = (Regs::new(), Regs::new());
        for (&value, &param) in next.iter().zip(&params).filter(|(value, param)| value != param) {
            // The copies happen one by one, so a parameter is saved before it is overwritten.
            let is_param = params.binary_search(&value).is_ok();
            let saved = if is_param { self.map(kernels::copy(), &[value]) } else { value };
            self.classes.link(value, saved);
            args.push(saved);
            results.push(param);
        }
        self.emit(Action::Repeat { head, cost }, args, results);
    }
}
