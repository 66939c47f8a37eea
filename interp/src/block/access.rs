//! Loads, stores and atomics. Each lists the threads that take part, checks their addresses, moves the data,
//! and shows the race detector what happened.

use std::mem;

use kcc_ir::{AtomicOp, Order, Prim, Scope, Space, Type, cast};

use super::Block;
use crate::area::{Area, Touch};
use crate::code::{Step, Transfer};
use crate::explain::{Attempt, Stray};
use crate::finding::Ran;
use crate::grid::Grid;
use crate::memory::split;
use crate::race::{Act, Stamp};

/// Runs `$body` with `$size` as a constant.
macro_rules! with_size {
    ($size:ident = $ty:expr, $body:expr) => {
        match $ty.size() {
            1 => {
                const $size: usize = 1;
                $body
            }
            2 => {
                const $size: usize = 2;
                $body
            }
            4 => {
                const $size: usize = 4;
                $body
            }
            _ => {
                const $size: usize = 8;
                $body
            }
        }
    };
}

fn area<'a>(globals: &'a mut [Area], own: &'a mut [Area], address: u64) -> Option<&'a mut Area> {
    let number = split(address).0;
    if number < globals.len() { globals.get_mut(number) } else { own.get_mut(number - globals.len()) }
}

const CHECKED: &str = "the address was checked";

impl Block {
    /// The threads whose guard holds, with their addresses.
    fn gather(&mut self, step: &Step) -> Vec<Touch> {
        let (mut touches, registers) = (mem::take(&mut self.touches), &mut self.registers);
        let (guard, pointer) = (step.args[0], step.args[1]);
        touches.clear();
        registers.spread(pointer);
        for run in registers.runs() {
            let addresses =
                registers.lanes(pointer)[run.clone()].iter().zip(run.start as u32..run.end as u32);
            touches.extend(addresses.map(|(&address, lane)| Touch { address, lane, changed: false }));
        }
        if registers.uniform(guard) != Some(1) {
            touches.retain(|touch| registers.get(guard, touch.lane as usize) != 0);
        }
        touches
    }

    /// Splits off the leading accesses that go to one area, each of `count` values, and checks them.
    fn next_part<'t>(
        &mut self,
        rest: &mut &'t mut [Touch],
        transfer: Transfer,
        count: usize,
        grid: &mut Grid,
    ) -> Ran<Option<&'t mut [Touch]>> {
        let Some(&Touch { address: first, .. }) = rest.first() else { return Ok(None) };
        let same_area = rest.iter().map(|touch| touch.address).take_while(|&next| split(next ^ first).0 == 0);
        let (len, greatest, all_bits) =
            same_area.fold((0, 0, 0), |(len, most, all), next| (len + 1, next.max(most), next | all));
        let touches = rest.split_off_mut(..len).expect("they were counted");

        let bytes = count * transfer.ty.size() as usize;
        let writes = grid.code.places[transfer.place as usize].verb.may_write();
        let area = area(&mut grid.globals, &mut self.areas, first).map(|area| &*area);
        let stray = |offset: usize, low_bits: usize| match area {
            Some(area) if writes && area.space == Space::Constant => Some(Stray::Constant),
            Some(area) if offset + bytes <= area.len => {
                let is_aligned = (low_bits | area.align as usize) & (transfer.align as usize - 1) == 0;
                (!is_aligned).then_some(Stray::Misaligned(transfer.align))
            }
            _ => Some(Stray::Outside),
        };
        if stray(split(greatest).1, split(all_bits).1).is_none() {
            return Ok(Some(touches));
        }
        let found = touches.iter().find_map(|touch| Some((touch, stray(touch.at().1, touch.at().1)?)));
        let (touch, stray) = found.expect("one of them is stray");
        Err(grid.stray(self.attempt(touch, transfer), stray).into())
    }

    fn attempt(&self, touch: &Touch, transfer: Transfer) -> Attempt {
        Attempt { block: self.index, lane: touch.lane as usize, address: touch.address, transfer }
    }

    /// Shows the race detector accesses to one area.
    #[inline(always)]
    fn watch(
        &mut self,
        touches: &[Touch],
        transfer: Transfer,
        act: impl Fn(bool) -> Act,
        grid: &mut Grid,
    ) -> Ran {
        let mut rest = touches;
        while let Some(&Touch { address, .. }) = rest.first() {
            let area = area(&mut grid.globals, &mut self.areas, address).expect(CHECKED);
            let Some(shadow) = &mut area.shadow else { break };
            let (now, bytes) = (grid.timeline.now(), transfer.ty.size() as usize);
            let access =
                |touch: &Touch| (act(touch.changed), Stamp::new(now, touch.lane as usize, transfer.place));
            rest = &rest
                [shadow.accept_simple(rest, access, bytes, self.ordering.window(grid.code.barriers_only))..];
            let Some(touch) = rest.split_off_first() else { break };
            if let Err(trouble) =
                shadow.access(access(touch), (touch.address, bytes), &mut self.ordering, &grid.timeline)
            {
                grid.report(self.attempt(touch, transfer), trouble)?;
            }
        }
        Ok(())
    }

    pub(super) fn load(&mut self, step: &Step, transfer: Transfer, invariant: bool, grid: &mut Grid) -> Ran {
        let common = self.common_address(step, grid);
        let mut touches = if let Some(address) = common {
            // The two threads farthest apart stand for them all.
            let (mut touches, lanes) = (mem::take(&mut self.touches), self.registers.extent());
            let ends =
                [lanes.start, lanes.end - 1].map(|lane| Touch { address, lane: lane as u32, changed: false });
            touches.clear();
            touches.extend_from_slice(&ends[..lanes.len().min(2)]);
            touches
        } else {
            self.gather(step)
        };
        if common.is_none() && touches.len() < self.registers.count() {
            step.results.iter().for_each(|&result| self.registers.set_each(result, |_, _| 0));
        }
        // Any byte but 0 is true.
        let greatest = transfer.ty.wrap(u64::MAX);
        let mut rest = &mut touches[..];
        while let Some(part) = self.next_part(&mut rest, transfer, step.results.len(), grid)? {
            for (at, &result) in step.results.iter().enumerate() {
                advance(part, at, transfer.ty);
                let area = area(&mut grid.globals, &mut self.areas, part[0].address).expect(CHECKED);
                with_size!(SIZE = transfer.ty, {
                    let value = |touch: &Touch| area.read(touch.at().0, touch.at().1, SIZE).min(greatest);
                    if common.is_some() {
                        self.registers.set(result, value(&part[0]));
                    } else {
                        let mut out = self.registers.take(result);
                        part.iter().for_each(|touch| out[touch.lane as usize] = value(touch));
                        self.registers.put(result, out);
                    }
                });
                if invariant {
                    self.watch(part, transfer, |_| Act::ReadInvariant, grid)?;
                } else {
                    self.watch(part, transfer, |_| Act::Read, grid)?;
                }
            }
        }
        self.touches = touches;
        Ok(())
    }

    /// The place that every running thread loads, if there is one.
    fn common_address(&mut self, step: &Step, grid: &mut Grid) -> Option<u64> {
        self.registers.uniform(step.args[0]).filter(|&guard| guard != 0)?;
        let address = self.registers.uniform(step.args[1])?;
        let is_common = area(&mut grid.globals, &mut self.areas, address)?.stride == 0;
        (is_common || self.registers.count() == 1).then_some(address)
    }

    pub(super) fn store(&mut self, step: &Step, transfer: Transfer, grid: &mut Grid) -> Ran {
        let (mut touches, values) = (self.gather(step), &step.args[2..]);
        let mut rest = &mut touches[..];
        while let Some(part) = self.next_part(&mut rest, transfer, values.len(), grid)? {
            for (at, &value) in values.iter().enumerate() {
                advance(part, at, transfer.ty);
                self.registers.spread(value);
                let area = area(&mut grid.globals, &mut self.areas, part[0].address).expect(CHECKED);
                let (values, mut changes) = (self.registers.lanes(value), 0);
                with_size!(SIZE = transfer.ty, {
                    for touch in part.iter_mut() {
                        let (lane, offset) = touch.at();
                        touch.changed = area.write(lane, offset, SIZE, values[lane]);
                        changes += u64::from(touch.changed);
                    }
                });
                grid.changes += changes;
                self.watch(part, transfer, |changed| Act::Write { changed }, grid)?;
            }
        }
        self.touches = touches;
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        step: &Step,
        transfer: Transfer,
        (op, order, scope): (AtomicOp, Order, Scope),
        grid: &mut Grid,
    ) -> Ran {
        let mut touches = self.gather(step);
        if matches!(op, AtomicOp::Cas | AtomicOp::Exch) && !touches.is_empty() {
            // A different thread goes first on each turn, so that none is shut out of a lock for ever.
            let first = self.turns % touches.len();
            touches.rotate_left(first);
        }
        let mut olds = step.results.first().map(|&result| {
            self.registers.set_each(result, |_, _| 0);
            self.registers.take(result)
        });
        let synchronises = !grid.code.barriers_only && grid.options.check;
        let mut rest = &mut touches[..];
        while let Some(part) = self.next_part(&mut rest, transfer, 1, grid)? {
            for touch in part {
                let (lane, offset) = touch.at();
                let operands =
                    [2, 3].map(|at| step.args.get(at).map_or(0, |&arg| self.registers.get(arg, lane)));
                let area = area(&mut grid.globals, &mut self.areas, touch.address).expect(CHECKED);
                with_size!(SIZE = transfer.ty, {
                    let old = area.read(lane, offset, SIZE);
                    touch.changed = area.write(lane, offset, SIZE, updated(op, transfer.ty, old, operands));
                    olds.iter_mut().for_each(|olds| olds[lane] = old);
                });
                grid.changes += u64::from(touch.changed);

                // Shared memory is the block's own, so nothing goes through it to other blocks.
                let scope = if area.space == Space::Shared { Scope::Block } else { scope };
                if synchronises && op != AtomicOp::Store {
                    self.ordering.receive(lane, touch.address, order, scope, &grid.timeline);
                }
                self.watch(&[*touch], transfer, |changed| act(op, changed), grid)?;
                if synchronises && op != AtomicOp::Load && (op != AtomicOp::Cas || touch.changed) {
                    self.ordering.send(lane, touch.address, order, scope, &mut grid.timeline);
                }
            }
        }
        if let Some(olds) = olds {
            self.registers.put(step.results[0], olds);
        }
        self.touches = touches;
        Ok(())
    }
}

/// Moves on to the value at this position in a load or store of several.
fn advance(touches: &mut [Touch], position: usize, ty: Type) {
    if position > 0 {
        touches.iter_mut().for_each(|touch| touch.address += u64::from(ty.size()));
    }
}

fn act(op: AtomicOp, changed: bool) -> Act {
    match op {
        AtomicOp::Store | AtomicOp::Exch => Act::Replace { changed },
        AtomicOp::Load | AtomicOp::Cas => Act::Poll { changed },
        _ => Act::Update { changed },
    }
}

/// What an atomic leaves in memory.
fn updated(op: AtomicOp, ty: Type, old: u64, [value, second]: [u64; 2]) -> u64 {
    let apply = |prim: Prim| {
        if matches!(ty, Type::F16 | Type::Bf16) {
            let wide = [old, value, 0].map(|bits| cast(ty, Type::F32, bits));
            return cast(Type::F32, ty, prim.eval(Type::F32, wide));
        }
        prim.eval(ty, [old, value, 0])
    };
    match op {
        AtomicOp::Load => old,
        AtomicOp::Store | AtomicOp::Exch => value,
        AtomicOp::Cas => {
            if old == value {
                second
            } else {
                old
            }
        }
        AtomicOp::Add => apply(Prim::Add),
        AtomicOp::Sub => apply(Prim::Sub),
        AtomicOp::Min => apply(if ty.is_float() { Prim::FMin } else { Prim::Min }),
        AtomicOp::Max => apply(if ty.is_float() { Prim::FMax } else { Prim::Max }),
        AtomicOp::And => old & value,
        AtomicOp::Or => old | value,
        AtomicOp::Xor => old ^ value,
        AtomicOp::Inc => {
            if old >= value {
                0
            } else {
                old + 1
            }
        }
        AtomicOp::Dec => {
            if old == 0 || old > value {
                value
            } else {
                old - 1
            }
        }
    }
}
