//! Turns a plan's trees into instructions, and checks that it refers only to what exists.

use std::ops::Range;

use kcc_ir::{Entry, Expr, HostOp, Kernel, Launch, Message, Slot, Step, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::interval::{Interval, interval, is_truth};
use super::{FlatLaunch, FlatPlan, Instruction, Label, Register, SHAPE_REGISTERS, Test};

type Result<T> = std::result::Result<T, String>;

/// Far more than any plan has, so that a damaged manifest cannot exhaust memory.
const MAX_VARS: u32 = 1 << 20;

pub(crate) fn flatten(kernel: &Kernel, entries: &[Entry]) -> Result<FlatPlan> {
    let slots = kernel.signature.slots();
    let (shape, vars) = (slots.len() as u32, kernel.plan.vars.min(MAX_VARS));
    let first_var = shape + SHAPE_REGISTERS;
    let mut flattener = Flattener {
        plan: FlatPlan { shape, initial: vec![0; (first_var + vars) as usize], ..FlatPlan::default() },
        entries,
        slots,
        outgoing: 0..0,
        vars,
        constants: FxHashMap::default(),
        known: FxHashMap::default(),
        varying: (first_var..first_var + vars).collect(),
        breaks: Vec::new(),
        refusals: Vec::new(),
        landing: 0,
    };
    flattener.steps(&kernel.plan.steps)?;
    flattener.refusals()?;
    Ok(flattener.plan)
}

/// Something worked out from registers alone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Formula {
    Binary(HostOp, Register, Register),
    Wrap(Type, Register),
    BitLength(Register),
}

struct Flattener<'a> {
    plan: FlatPlan,
    entries: &'a [Entry],
    /// The kernel's own.
    slots: Vec<Slot>,
    /// The registers in which launches gather their arguments.
    outgoing: Range<usize>,
    vars: u32,
    constants: FxHashMap<i64, Register>,
    /// What every path to this point has computed.
    known: FxHashMap<Formula, Register>,
    /// The variables, and what is computed from them.
    varying: FxHashSet<Register>,
    /// The jumps out of each loop around this point.
    breaks: Vec<Vec<Label>>,
    /// Each requirement's tests, and what to say when one jumps. That code goes last, out of the way.
    refusals: Vec<(Vec<usize>, &'a Message, &'a [Expr])>,
    /// The last place that a jump was aimed at.
    landing: Label,
}

impl<'a> Flattener<'a> {
    fn steps(&mut self, steps: &'a [Step]) -> Result<()> {
        for step in steps {
            self.known.retain(|_, register| !self.varying.contains(register));
            match step {
                Step::Require { condition, message, values } => {
                    let failures = self.jump_if(condition, false)?;
                    self.refusals.push((failures, message, values));
                }
                Step::If { all, then, otherwise } => self.branch(all, then, otherwise)?,
                Step::Launch(launch) => self.launch(launch)?,
                Step::For { var, start, stop, step, body } => self.repeat(*var, [start, stop, step], body)?,
                Step::Break => {
                    let jump = self.emit(Instruction::Jump(0));
                    self.breaks.last_mut().ok_or("there is no loop to break")?.push(jump);
                }
                Step::Allocate { var, bytes, zeroed } => {
                    let (to, bytes, temporary) = (self.var(*var)?, self.expr(bytes)?, self.register(0));
                    self.plan.temporaries.push(temporary);
                    self.emit(Instruction::Allocate { temporary, bytes, zeroed: *zeroed });
                    self.emit(Instruction::Copy { to, from: temporary });
                }
                Step::Read { var, address } => {
                    let (to, address) = (self.var(*var)?, self.expr(address)?);
                    self.emit(Instruction::Read { to, address });
                }
            }
        }
        Ok(())
    }

    fn refusals(&mut self) -> Result<()> {
        self.emit(Instruction::Jump(Label::MAX));
        for (failures, message, values) in std::mem::take(&mut self.refusals) {
            self.land_tests(failures);
            self.known.clear();
            let values = values.iter().map(|value| self.expr(value)).collect::<Result<_>>()?;
            self.emit(Instruction::Refuse(self.plan.refusals.len() as u32));
            self.plan.refusals.push((message.clone(), values));
        }
        Ok(())
    }

    fn branch(&mut self, all: &[Expr], then: &'a [Step], otherwise: &'a [Step]) -> Result<()> {
        let mut failures = Vec::new();
        let mut test = |this: &mut Self, condition| -> Result<()> {
            failures.extend(this.jump_if(condition, false)?);
            Ok(())
        };
        let mut conditions = all.iter();
        conditions.next().map_or(Ok(()), |first| test(self, first))?;
        self.sometimes(|this| {
            conditions.try_for_each(|condition| test(this, condition))?;
            this.steps(then)
        })?;
        let done = self.emit(Instruction::Jump(0));
        self.land_tests(failures);
        self.sometimes(|this| this.steps(otherwise))?;
        self.land([done]);
        Ok(())
    }

    /// The tests that jump when a condition's truth is `when`. Otherwise the code falls through.
    fn jump_if(&mut self, condition: &Expr, when: bool) -> Result<Vec<usize>> {
        use HostOp::{And, Le, Lt, Or};
        if let Some(Interval { value, least, most }) = interval(condition) {
            // Wrapping, what is outside an interval is one too.
            let (least, most) =
                if when { (most.wrapping_add(1), least.wrapping_sub(1)) } else { (least, most) };
            return self.jump_if_outside(value, least, most);
        }
        match (condition, when) {
            (Expr::Binary(Le, a, b), false) | (Expr::Binary(Lt, b, a), true) => {
                let (a, b) = (self.expr(a)?, self.expr(b)?);
                Ok(vec![self.test(Test { a, b, least: i64::MIN, span: i64::MIN, to: 0 })])
            }
            (Expr::Binary(op @ (And | Or), a, b), _) if is_truth(condition) => {
                let decisive = *op == Or;
                let early = self.jump_if(a, decisive)?;
                let mut jumps = self.sometimes(|this| this.jump_if(b, when))?;
                if decisive == when {
                    jumps.extend(early)
                } else {
                    self.land_tests(early)
                }
                Ok(jumps)
            }
            (_, true) => self.jump_if_outside(condition, 0, 0),
            (_, false) => self.jump_if_outside(condition, 1, -1),
        }
    }

    fn jump_if_outside(&mut self, value: &Expr, least: i64, most: i64) -> Result<Vec<usize>> {
        let (a, b) = (self.expr(value)?, self.constant(0));
        Ok(vec![self.test(Test { a, b, least, span: most.wrapping_sub(least), to: 0 })])
    }

    /// Adds a test, to the run just before it if no jump lands between them.
    fn test(&mut self, test: Test) -> usize {
        let (at, is_landing) = (self.plan.tests.len(), self.landing as usize == self.plan.instructions.len());
        self.plan.tests.push(test);
        match self.plan.instructions.last_mut() {
            Some(Instruction::Test { count, .. }) if !is_landing => *count += 1,
            _ => _ = self.emit(Instruction::Test { first: at as u32, count: 1 }),
        }
        at
    }

    fn repeat(&mut self, var: u32, range: [&Expr; 3], body: &'a [Step]) -> Result<()> {
        // Copies, because the body may set the variables that the range reads.
        let copies @ [counter, stop, step] = [0; 3].map(|zero| self.register(zero));
        for (to, expr) in copies.into_iter().zip(range) {
            let from = self.expr(expr)?;
            self.emit(Instruction::Copy { to, from });
        }
        let top = self.emit(Instruction::JumpIfDone { counter, stop, step, to: 0 });
        self.emit(Instruction::Copy { to: self.var(var)?, from: counter });
        self.breaks.push(vec![top]);
        self.sometimes(|this| this.steps(body))?;
        self.emit(Instruction::Advance { counter, step });
        self.emit(Instruction::Jump(top));
        let breaks = self.breaks.pop().unwrap_or_default();
        self.land(breaks);
        Ok(())
    }

    fn launch(&mut self, launch: &Launch) -> Result<()> {
        let symbol = &launch.entry;
        let entry = self.entries.iter().position(|entry| entry.symbol == *symbol);
        let entry = entry.ok_or_else(|| format!("there is no entry `{symbol}`"))?;
        let slots = self.entries[entry].signature.slots();
        if slots.len() != launch.args.len() {
            return Err(format!("`{symbol}` takes {} values, not {}", slots.len(), launch.args.len()));
        }
        let (grid, block) = (self.triple(&launch.grid)?, self.triple(&launch.block)?);
        let shared_bytes = self.expr(&launch.shared_bytes)?;
        let args = self.arguments(&launch.args, &slots)?;
        self.emit(Instruction::Launch(self.plan.launches.len() as u32));
        self.plan.launches.push(FlatLaunch { entry, grid, block, shared_bytes, args });
        Ok(())
    }

    /// Puts the arguments in a row, each cut to its type's bits. The kernel's own slots already are.
    fn arguments(&mut self, args: &[Expr], slots: &[Slot]) -> Result<Range<usize>> {
        let values = args.iter().map(|arg| self.expr(arg)).collect::<Result<Vec<_>>>()?;
        let is_own = |at: usize| {
            values[at] as usize == at && self.slots.get(at).is_some_and(|own| own.ty == slots[at].ty)
        };
        if (0..values.len()).all(is_own) {
            return Ok(0..values.len());
        }
        if self.outgoing.len() < values.len() {
            self.outgoing = self.plan.initial.len()..self.plan.initial.len() + values.len();
            self.plan.initial.resize(self.outgoing.end, 0);
        }
        for ((to, from), slot) in (self.outgoing.start as Register..).zip(values).zip(slots) {
            let instruction = match slot.ty.wrap(u64::MAX) {
                u64::MAX => Instruction::Copy { to, from },
                mask => Instruction::Binary(HostOp::And, to, from, self.constant(mask as i64)),
            };
            self.emit(instruction);
        }
        Ok(self.outgoing.start..self.outgoing.start + slots.len())
    }

    /// Flattens what may not run, and forgets what it computed.
    fn sometimes<T>(&mut self, flatten: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.known.clone();
        let result = flatten(self);
        self.known = before;
        result
    }

    fn triple(&mut self, [x, y, z]: &[Expr; 3]) -> Result<[Register; 3]> {
        Ok([self.expr(x)?, self.expr(y)?, self.expr(z)?])
    }

    fn expr(&mut self, expr: &Expr) -> Result<Register> {
        let shape = self.plan.shape;
        let formula = match expr {
            Expr::Const(value) => return Ok(self.constant(*value)),
            Expr::Slot(slot) => return numbered("slot", *slot, 0, shape),
            Expr::Grid(axis) => return numbered("axis", (*axis).into(), shape, 3),
            Expr::Block(axis) => return numbered("axis", (*axis).into(), shape + 3, 3),
            Expr::SharedBytes => return Ok(shape + 6),
            Expr::Var(var) => return self.var(*var),
            Expr::Binary(op, a, b) => self.binary(*op, a, b)?,
            Expr::Wrap(ty, value) => Formula::Wrap(*ty, self.expr(value)?),
            Expr::BitLength(value) => Formula::BitLength(self.expr(value)?),
        };
        if let Some(&register) = self.known.get(&formula) {
            return Ok(register);
        }
        let register = self.register(0);
        let (Formula::Binary(_, a, b) | Formula::Wrap(_, a @ b) | Formula::BitLength(a @ b)) = formula;
        if self.varying.contains(&a) || self.varying.contains(&b) {
            self.varying.insert(register);
        }
        self.known.insert(formula, register);
        self.emit(match formula {
            Formula::Binary(HostOp::Mul, a, b) => Instruction::Mul(register, a, b),
            Formula::Binary(HostOp::Min, a, b) => Instruction::Min(register, a, b),
            Formula::Binary(op, a, b) => Instruction::Binary(op, register, a, b),
            Formula::Wrap(ty, value) => Instruction::Wrap(ty, register, value),
            Formula::BitLength(value) => Instruction::BitLength(register, value),
        });
        Ok(register)
    }

    /// Avoids division, which costs as much as a dozen other instructions.
    fn binary(&mut self, op: HostOp, a: &Expr, b: &Expr) -> Result<Formula> {
        let power = if let Expr::Const(value @ 1..) = *b {
            Some(value).filter(|n| n.count_ones() == 1)
        } else {
            None
        };
        let (op, b) = match (op, power) {
            (HostOp::FloorDiv, Some(power)) => (HostOp::Shr, self.constant(power.ilog2().into())),
            (HostOp::Mod, Some(power)) => (HostOp::And, self.constant(power - 1)),
            _ => (op, self.expr(b)?),
        };
        Ok(Formula::Binary(op, self.expr(a)?, b))
    }

    fn var(&self, var: u32) -> Result<Register> {
        numbered("variable", var, self.plan.shape + SHAPE_REGISTERS, self.vars)
    }

    fn constant(&mut self, value: i64) -> Register {
        let register = self.constants.get(&value).copied().unwrap_or_else(|| self.register(value));
        self.constants.insert(value, register);
        register
    }

    fn register(&mut self, initial: i64) -> Register {
        self.plan.initial.push(initial as u64);
        self.plan.initial.len() as Register - 1
    }

    fn emit(&mut self, instruction: Instruction) -> Label {
        self.plan.instructions.push(instruction);
        self.plan.instructions.len() as Label - 1
    }

    /// Aims earlier jumps at the next instruction.
    fn land(&mut self, jumps: impl IntoIterator<Item = Label>) {
        self.landing = self.plan.instructions.len() as Label;
        for jump in jumps {
            if let Instruction::Jump(to) | Instruction::JumpIfDone { to, .. } =
                &mut self.plan.instructions[jump as usize]
            {
                *to = self.landing;
            }
        }
    }

    fn land_tests(&mut self, tests: impl IntoIterator<Item = usize>) {
        self.land([]);
        tests.into_iter().for_each(|test| self.plan.tests[test].to = self.landing);
    }
}

/// One of `count` registers in a row.
fn numbered(what: &str, number: u32, first: Register, count: u32) -> Result<Register> {
    if number < count { Ok(first + number) } else { Err(format!("there is no {what} {number}")) }
}
