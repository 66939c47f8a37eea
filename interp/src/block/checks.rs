//! Faults and printing.

use itertools::izip;
use kcc_ir::{Op, Site, Type};

use super::Block;
use crate::code::Step;
use crate::finding::Ran;
use crate::grid::Grid;
use crate::{Finding, Kind};

impl Block {
    pub(super) fn bounds(&mut self, step: &Step, site: Site, ty: Type, grid: &Grid) -> Ran {
        let (registers, args) = (&mut self.registers, [step.args[0], step.args[1], step.args[2]]);
        // Compared without their signs, negative indices are past any extent.
        let fails = |guard: u64, index: u64, extent: u64| guard & u64::from(index >= extent);
        let failures =
            if let [Some(guard), Some(index), Some(extent)] = args.map(|arg| registers.uniform(arg)) {
                fails(guard, index, extent)
            } else {
                args.into_iter().for_each(|arg| registers.spread(arg));
                registers.runs().iter().fold(0, |failures, run| {
                    let [guards, indices, extents] = args.map(|arg| &registers.lanes(arg)[run.clone()]);
                    izip!(guards, indices, extents).fold(failures, |all, (&a, &b, &c)| all | fails(a, b, c))
                })
            };
        if failures == 0 {
            return Ok(());
        }
        let operands = |lane: usize| (lane, args.map(|arg| registers.get(arg, lane)));
        let failed = registers.each_lane().map(operands).find(|&(_, [a, b, c])| fails(a, b, c) != 0);
        let (lane, [_, index, extent]) = failed.expect("one failed");
        Err(self.fault(site, lane, [index, extent].map(|bits| ty.extend(bits) as u64), grid).into())
    }

    pub(super) fn assert(&self, step: &Step, site: Site, grid: &Grid) -> Ran {
        let failed = self.registers.running().without(&self.registers.holding(step.args[0]));
        if failed.is_empty() {
            return Ok(());
        }
        let lane = failed.first();
        let values = [1, 2].map(|at| step.args.get(at).map_or(0, |&arg| self.registers.get(arg, lane)));
        Err(self.fault(site, lane, values, grid).into())
    }

    fn fault(&self, site: Site, lane: usize, values: [u64; 2], grid: &Grid) -> Finding {
        let data = &grid.dispatch.module.sites[site];
        let finding = Finding::new(Kind::Fault { site, values }, data.message.render(&values));
        finding.label(data.span, grid.thread(self.index, lane), "faults here")
    }

    pub(super) fn print(&self, step: &Step, site: Site, grid: &mut Grid) -> Ran {
        for lane in self.registers.each_lane() {
            let values: Vec<u64> = step.args.iter().map(|&arg| self.registers.get(arg, lane)).collect();
            let line = grid.dispatch.module.sites[site].message.render(&values) + "\n";
            let room = grid.outcome.printed.try_reserve(line.len());
            room.map_err(|_| Finding::new(Kind::Refused, "out of memory for what the kernel prints"))?;
            grid.outcome.printed += &line;
        }
        Ok(())
    }

    pub(super) fn unsupported(&self, step: &Step, op: &Op, grid: &Grid) -> Finding {
        let what =
            if let Op::Extern(name) = op { format!("the extern function `{name}`") } else { "`asm`".into() };
        Finding::new(Kind::Unsupported, format!("the cpu device cannot run {what}"))
            .label(step.span, grid.thread(self.index, self.registers.running().first()), "reaches it here")
            .help("put it under a test of `target`, with a portable form in the other branch")
    }
}
