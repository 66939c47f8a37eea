//! A block's registers, as the threads that are running see them.
//!
//! A register holds one value for each thread, or a single one that they all share. An operation on shared
//! values is computed once.

use std::mem;
use std::ops::Range;

use crate::code::Reg;
use crate::code::kernels::Kernel;
use crate::lanes::Lanes;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Form {
    /// `value` is every thread's.
    #[default]
    Uniform,
    /// And `lanes` is full of it.
    Spread,
    Varying,
}

#[derive(Clone, Default)]
struct Register {
    form: Form,
    value: u64,
    /// Empty until it is first needed.
    lanes: Vec<u64>,
}

pub struct Registers {
    all: Vec<Register>,
    width: usize,
    running: Lanes,
    runs: Vec<Range<usize>>,
    count: usize,
    /// Whether a write may change the other threads' values too, because none of them will read it.
    pub exclusive: bool,
}

impl Registers {
    pub fn new(registers: usize, width: usize) -> Registers {
        let all = vec![Register::default(); registers];
        Registers { all, width, running: Lanes::default(), runs: Vec::new(), count: 0, exclusive: true }
    }

    pub fn run(&mut self, lanes: Lanes) {
        if lanes != self.running {
            self.running = lanes;
            lanes.list_runs(&mut self.runs);
            self.count = self.runs.iter().map(Range::len).sum();
        }
    }

    pub fn running(&self) -> &Lanes {
        &self.running
    }

    pub fn runs(&self) -> &[Range<usize>] {
        &self.runs
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn each_lane(&self) -> impl Iterator<Item = usize> + '_ {
        self.runs.iter().cloned().flatten()
    }

    /// From the first running lane to the last.
    pub fn extent(&self) -> Range<usize> {
        self.runs[0].start..self.runs[self.runs.len() - 1].end
    }

    /// The value that the running threads are known to share.
    #[inline]
    pub fn uniform(&self, reg: Reg) -> Option<u64> {
        let register = &self.all[reg];
        if register.form != Form::Varying {
            return Some(register.value);
        }
        (self.count == 1).then(|| register.lanes[self.runs[0].start])
    }

    #[inline]
    pub fn get(&self, reg: Reg, lane: usize) -> u64 {
        let register = &self.all[reg];
        if register.form == Form::Varying { register.lanes[lane] } else { register.value }
    }

    /// Makes [`Self::lanes`] right for the running threads.
    #[inline]
    pub fn spread(&mut self, reg: Reg) {
        let register = &mut self.all[reg];
        if register.form != Form::Uniform {
            return;
        }
        register.lanes.resize(self.width, 0);
        if 4 * self.count >= self.width {
            register.lanes.fill(register.value);
            register.form = Form::Spread;
        } else {
            self.runs.iter().for_each(|run| register.lanes[run.clone()].fill(register.value));
        }
    }

    #[inline]
    pub fn lanes(&self, reg: Reg) -> &[u64] {
        &self.all[reg].lanes
    }

    /// Lends a register's lanes, for the running threads' to be written, until [`Self::put`].
    #[inline]
    pub fn take(&mut self, reg: Reg) -> Vec<u64> {
        let register = &mut self.all[reg];
        register.lanes.resize(self.width, 0);
        if register.form == Form::Uniform && !self.exclusive {
            register.lanes.fill(register.value);
        }
        register.form = Form::Varying;
        mem::take(&mut register.lanes)
    }

    #[inline]
    pub fn put(&mut self, reg: Reg, lanes: Vec<u64>) {
        self.all[reg].lanes = lanes;
    }

    /// Gives each running thread its own value.
    pub fn set_each(&mut self, reg: Reg, value: impl Fn(&Registers, usize) -> u64) {
        let mut out = self.take(reg);
        self.each_lane().for_each(|lane| out[lane] = value(self, lane));
        self.put(reg, out);
    }

    /// Gives the running threads one value.
    #[inline]
    pub fn set(&mut self, reg: Reg, value: u64) {
        let register = &mut self.all[reg];
        if register.form != Form::Varying && register.value == value {
            return;
        }
        if self.exclusive {
            (register.form, register.value) = (Form::Uniform, value);
        } else {
            self.set_each(reg, |_, _| value);
        }
    }

    pub fn copy(&mut self, to: Reg, from: Reg) {
        if let Some(value) = self.uniform(from) {
            return self.set(to, value);
        }
        let (mut out, source) = (self.take(to), self.lanes(from));
        self.runs.iter().for_each(|run| out[run.clone()].copy_from_slice(&source[run.clone()]));
        self.put(to, out);
    }

    #[inline]
    pub fn map(&mut self, kernel: &Kernel, result: Reg, args: [Reg; 3]) {
        if let (Some(a), Some(b), Some(c)) =
            (self.uniform(args[0]), self.uniform(args[1]), self.uniform(args[2]))
        {
            let mut out = [0];
            kernel.apply(&mut out, [&[a], &[b], &[c]]);
            self.set(result, out[0]);
        } else {
            self.map_lanes(kernel, result, args);
        }
    }

    fn map_lanes(&mut self, kernel: &Kernel, result: Reg, args: [Reg; 3]) {
        args.into_iter().for_each(|arg| self.spread(arg));
        let mut out = self.take(result);
        let extent = [self.extent()];
        let ignore_gaps = kernel.cheap && self.exclusive && extent[0].len() < 16 * self.runs.len();
        for run in if ignore_gaps { &extent[..] } else { &self.runs } {
            kernel.apply(&mut out[run.clone()], args.map(|arg| &self.lanes(arg)[run.clone()]));
        }
        self.put(result, out);
    }

    /// The running threads in which a `Bool` is true.
    pub fn holding(&self, condition: Reg) -> Lanes {
        if let Some(value) = self.uniform(condition) {
            return if value == 0 { Lanes::default() } else { self.running };
        }
        let (mut lanes, extent) = (Lanes::default(), self.extent());
        let first = extent.start / 64 * 64;
        for (at, values) in self.lanes(condition)[first..extent.end].chunks(64).enumerate() {
            lanes.insert(first + 64 * at, values.iter().rev().fold(0, |mask, value| mask << 1 | value & 1));
        }
        self.running.without(&self.running.without(&lanes))
    }
}
