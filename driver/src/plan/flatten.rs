//! Turns a plan's trees into instructions, and checks that it refers only to what exists.

use kcc_ir::{Entry, Expr, HostOp, Kernel, Launch, Message, Step};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{FlatLaunch, FlatPlan, Formula, Instruction, Label, Register, SHAPE_REGISTERS};

type Result<T> = std::result::Result<T, String>;

/// Far more than any plan has, so that a damaged manifest cannot exhaust memory.
const MAX_VARS: u32 = 1 << 20;

pub(crate) fn flatten(kernel: &Kernel, entries: &[Entry]) -> Result<FlatPlan> {
    let (shape, vars) = (kernel.signature.slots().len() as u32, kernel.plan.vars.min(MAX_VARS));
    let first_var = shape + SHAPE_REGISTERS;
    let mut flattener = Flattener {
        plan: FlatPlan { shape, initial: vec![0; (first_var + vars) as usize], ..FlatPlan::default() },
        entries,
        vars,
        constants: FxHashMap::default(),
        known: FxHashMap::default(),
        varying: (first_var..first_var + vars).collect(),
        breaks: Vec::new(),
    };
    flattener.steps(&kernel.plan.steps)?;
    Ok(flattener.plan)
}

struct Flattener<'a> {
    plan: FlatPlan,
    entries: &'a [Entry],
    vars: u32,
    constants: FxHashMap<i64, Register>,
    /// What every path to this point has computed.
    known: FxHashMap<Formula, Register>,
    /// The variables, and what is computed from them.
    varying: FxHashSet<Register>,
    /// The jumps out of each loop around this point.
    breaks: Vec<Vec<Label>>,
}

impl Flattener<'_> {
    fn steps(&mut self, steps: &[Step]) -> Result<()> {
        for step in steps {
            self.known.retain(|_, register| !self.varying.contains(register));
            match step {
                Step::Require { condition, message, values } => self.require(condition, message, values)?,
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

    fn require(&mut self, condition: &Expr, message: &Message, values: &[Expr]) -> Result<()> {
        let condition = self.expr(condition)?;
        let skip = self.emit(Instruction::JumpIf(condition, 0));
        let values = self.sometimes(|this| values.iter().map(|value| this.expr(value)).collect())?;
        self.emit(Instruction::Refuse(self.plan.refusals.len() as u32));
        self.plan.refusals.push((message.clone(), values));
        self.land(skip);
        Ok(())
    }

    fn branch(&mut self, all: &[Expr], then: &[Step], otherwise: &[Step]) -> Result<()> {
        let mut failures = Vec::new();
        let mut test = |this: &mut Self, condition| -> Result<()> {
            let condition = this.expr(condition)?;
            failures.push(this.emit(Instruction::JumpUnless(condition, 0)));
            Ok(())
        };
        let mut conditions = all.iter();
        conditions.next().map_or(Ok(()), |first| test(self, first))?;
        self.sometimes(|this| {
            conditions.try_for_each(|condition| test(this, condition))?;
            this.steps(then)
        })?;
        let done = self.emit(Instruction::Jump(0));
        failures.into_iter().for_each(|jump| self.land(jump));
        self.sometimes(|this| this.steps(otherwise))?;
        self.land(done);
        Ok(())
    }

    fn repeat(&mut self, var: u32, range: [&Expr; 3], body: &[Step]) -> Result<()> {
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
        self.breaks.pop().into_iter().flatten().for_each(|jump| self.land(jump));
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
        let args =
            launch.args.iter().zip(slots).map(|(arg, slot)| Ok((self.expr(arg)?, slot.ty.wrap(u64::MAX))));
        let args = args.collect::<Result<_>>()?;
        self.emit(Instruction::Launch(self.plan.launches.len() as u32));
        self.plan.launches.push(FlatLaunch { entry, grid, block, shared_bytes, args });
        Ok(())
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
        self.emit(Instruction::Compute(register, formula));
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

    /// Aims an earlier jump at the next instruction.
    fn land(&mut self, jump: Label) {
        use Instruction::{Jump, JumpIf, JumpIfDone, JumpUnless};
        let here = self.plan.instructions.len() as Label;
        if let Jump(to) | JumpIf(_, to) | JumpUnless(_, to) | JumpIfDone { to, .. } =
            &mut self.plan.instructions[jump as usize]
        {
            *to = here;
        }
    }
}

/// One of `count` registers in a row.
fn numbered(what: &str, number: u32, first: Register, count: u32) -> Result<Register> {
    if number < count { Ok(first + number) } else { Err(format!("there is no {what} {number}")) }
}
