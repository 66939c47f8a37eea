//! `choice`, and the record beside a source file in which `kcc tune` keeps its winners.

use crate::lower::builtins::Call;
use crate::lower::value::Val;
use crate::lower::{Lower, Res};
use crate::{Code, Tuning};
use itertools::Itertools;
use std::path::Path;

pub(super) fn choice(lower: &mut Lower, call: &Call) -> Res<Val> {
    let given = [&call[0]].into_iter().chain(call[1].items());
    let numbers: Vec<i64> =
        given.map(|val| lower.int_in(val, "a choice", i64::MIN..=i64::MAX)).try_collect()?;
    let Some(kernel) = &lower.loop_kernel else { return Ok(numbers[0].into()) };
    let (name, at) = (kernel.name.clone(), kernel.choices.len());
    let (given, schedule) = (lower.world.options.choices.clone(), lower.world.options.schedule.clone());
    let picks = given.unwrap_or_else(|| lower.tuning().get(&name, schedule.as_deref()));
    // A record may be older than the source.
    let picked = picks.get(at).filter(|pick| numbers.contains(pick)).unwrap_or(&numbers[0]);
    let val = (*picked).into();
    lower.loop_kernel.get_or_insert_default().choices.push(numbers);
    Ok(val)
}

impl Lower {
    pub(super) fn tuning(&mut self) -> Tuning {
        let modules = &mut self.world.modules;
        let path = Tuning::path(Path::new(modules.sources.iter().next().map_or("", |(_, file)| &file.name)));
        let files = if path.exists() { &mut modules.files_read } else { &mut modules.files_missed };
        files.extend((!files.contains(&path)).then(|| path.clone()));
        Tuning::read(&path).unwrap_or_else(|why| {
            self.report(self.error(Code::File, why).help("run `kcc tune` again, or remove it").warning());
            Tuning::default()
        })
    }
}
