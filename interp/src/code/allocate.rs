//! Gives values whose lives do not overlap the same register, which keeps a block's registers in the cache.

use super::{Action, Code, Reg};

/// Renumbers the registers. `births` has the step at which each one's life starts, in rising order.
pub fn share_registers(code: &mut Code, births: &[usize]) {
    let deaths = deaths(code, births);
    let mut by_death: Vec<Reg> = (0..births.len()).collect();
    by_death.sort_by_key(|&reg| deaths[reg]);
    let mut dying = by_death.into_iter().peekable();

    let (mut renamed, mut free) = (Vec::with_capacity(births.len()), Vec::new());
    for (reg, &birth) in births.iter().enumerate() {
        while let Some(dead) = dying.next_if(|&dead| deaths[dead] < birth) {
            free.push(renamed[dead]);
        }
        let is_input = deaths[reg] == usize::MAX;
        renamed.push(free.pop_if(|_| !is_input).unwrap_or_else(|| {
            code.registers += 1;
            code.registers - 1
        }));
    }

    let in_steps = code.steps.iter_mut().flat_map(|step| step.args.iter_mut().chain(&mut step.results));
    for reg in in_steps.chain(code.inputs.iter_mut().map(|input| &mut input.0)) {
        *reg = renamed[*reg];
    }
}

/// The last step of each register's life. One that a loop touches but did not make lives to that loop's end.
fn deaths(code: &Code, births: &[usize]) -> Vec<usize> {
    let mut deaths = births.to_vec();
    // The first and last steps of the loops around a step, outermost first.
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (at, step) in code.steps.iter().enumerate().rev() {
        while loops.pop_if(|(head, _)| *head > at).is_some() {}
        if let Action::Repeat { head, .. } = step.action {
            loops.push((head, at));
        }
        for &reg in step.args.iter().chain(&step.results) {
            let outermost = loops.get(loops.partition_point(|&(head, _)| head <= births[reg]));
            deaths[reg] = deaths[reg].max(outermost.map_or(at, |&(_, end)| end));
        }
    }
    for &(reg, ..) in &code.inputs {
        deaths[reg] = usize::MAX;
    }
    deaths
}
