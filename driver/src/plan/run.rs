//! Executes a flattened plan.

use kcc_ir::HostOp;

use super::{FlatLaunch, FlatPlan, Host, Instruction, Register, Test};
use crate::backend::with_copy;
use crate::{Result, Shape};

impl FlatPlan {
    /// Runs the plan on the slots that `bind` fills in.
    #[inline]
    pub fn run(
        &self,
        shape: &Shape,
        bind: impl FnOnce(&mut [u64]) -> Result<()>,
        host: &mut impl Host,
    ) -> Result<()> {
        with_copy::<384, _>(&self.initial, |registers| {
            let ([gx, gy, gz], [bx, by, bz]) = (shape.grid.0, shape.block.0);
            let inputs = [gx, gy, gz, bx, by, bz, shape.shared_input()].map(|value| value as u64);
            registers[self.shape as usize..][..inputs.len()].copy_from_slice(&inputs);
            bind(registers)?;
            let mut registers = Registers(registers);
            let result = self.execute(&mut registers, host);
            self.temporaries.iter().for_each(|&temporary| registers.free(temporary, host));
            result
        })
    }

    #[inline]
    fn execute(&self, registers: &mut Registers, host: &mut impl Host) -> Result<()> {
        let mut next = 0;
        while let Some(instruction) = self.instructions.get(next as usize) {
            next += 1;
            match *instruction {
                Instruction::Binary(op, to, a, b) => registers.compute(op, to, a, b),
                Instruction::Mul(to, a, b) => registers.compute(HostOp::Mul, to, a, b),
                Instruction::Min(to, a, b) => registers.compute(HostOp::Min, to, a, b),
                Instruction::Wrap(ty, to, from) => {
                    registers.set(to, ty.extend(ty.wrap(registers.get(from) as u64)))
                }
                Instruction::BitLength(to, from) => {
                    registers.set(to, (64 - registers.get(from).leading_zeros()).into())
                }
                Instruction::Copy { to, from } => registers.set(to, registers.get(from)),
                Instruction::Jump(to) => next = to,
                Instruction::Test { first, count } => {
                    let tests = &self.tests[first as usize..][..count as usize];
                    if let Some(test) = tests.iter().find(|test| registers.jumps(test)) {
                        // A conditional move would make each instruction wait for the one before.
                        std::hint::cold_path();
                        next = test.to;
                    }
                }
                Instruction::Refuse(refusal) => {
                    let (message, values) = &self.refusals[refusal as usize];
                    let values: Vec<u64> = values.iter().map(|&value| registers.get(value) as u64).collect();
                    return Err(host.refuse(message.render(&values)));
                }
                Instruction::Launch(launch) => registers.launch(&self.launches[launch as usize], host)?,
                Instruction::JumpIfDone { counter, stop, step, to } => {
                    let [counter, stop, step] = [counter, stop, step].map(|register| registers.get(register));
                    if !(step > 0 && counter < stop || step < 0 && counter > stop) {
                        next = to;
                    }
                }
                Instruction::Advance { counter, step } => {
                    registers.set(counter, registers.get(counter).saturating_add(registers.get(step)));
                }
                Instruction::Allocate { temporary, bytes, zeroed } => {
                    // In a loop, nothing can reach the last iteration's any more.
                    registers.free(temporary, host);
                    if let bytes @ 1.. = registers.get(bytes) as u64 {
                        registers.set(temporary, host.allocate(bytes, zeroed)? as i64);
                    }
                }
                Instruction::Read { to, address } => {
                    registers.set(to, host.read(registers.get(address) as u64)?)
                }
            }
        }
        Ok(())
    }
}

/// A copy of a plan's `initial`, which has every register that flattening has handed out.
struct Registers<'a>(&'a mut [u64]);

impl Registers<'_> {
    #[inline]
    fn get(&self, register: Register) -> i64 {
        debug_assert!((register as usize) < self.0.len());
        // SAFETY: see the type.
        unsafe { *self.0.get_unchecked(register as usize) as i64 }
    }

    #[inline]
    fn set(&mut self, register: Register, value: i64) {
        debug_assert!((register as usize) < self.0.len());
        // SAFETY: see the type.
        unsafe { *self.0.get_unchecked_mut(register as usize) = value as u64 };
    }

    #[inline(always)]
    fn compute(&mut self, op: HostOp, to: Register, a: Register, b: Register) {
        self.set(to, op.eval(self.get(a), self.get(b)));
    }

    #[inline]
    fn jumps(&self, test: &Test) -> bool {
        self.get(test.a).wrapping_sub(test.least) as u64 > self.get(test.b).wrapping_add(test.span) as u64
    }

    #[inline]
    fn launch(&self, launch: &FlatLaunch, host: &mut impl Host) -> Result<()> {
        let triple = |[x, y, z]: [Register; 3]| [self.get(x), self.get(y), self.get(z)];
        let (grid, block) = (triple(launch.grid), triple(launch.block));
        if grid.iter().any(|&blocks| blocks <= 0) {
            return Ok(());
        }
        host.launch(launch.entry, grid, block, self.get(launch.shared_bytes), &self.0[launch.args.clone()])
    }

    fn free(&mut self, temporary: Register, host: &mut impl Host) {
        match std::mem::take(&mut self.0[temporary as usize]) {
            0 => {}
            address => host.free(address),
        }
    }
}
