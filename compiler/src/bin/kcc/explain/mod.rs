//! `kcc explain`: what the compiler made of each kernel.

mod lines;
mod page;
mod plan;
mod text;

use itertools::Itertools;
use kcc::ir::{Function, Span};
use kcc::{Compiled, Error, Options, Outputs, Resources, Result, Target};

use crate::cli::Explain;
use crate::console::{Console, print};

/// One target's build, and the facts about each of its functions.
struct Build<'a> {
    compiled: &'a Compiled,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    function: &'a Function,
    /// A device function has none, and NVIDIA's are known only through `ptxas`.
    resources: Option<Resources>,
    remarks: Vec<(Remark, Span)>,
}

/// Something in the source that may slow a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Remark {
    Check,
    Uncoalesced,
    F64,
}

impl Remark {
    const ALL: [Remark; 3] = [Remark::Check, Remark::Uncoalesced, Remark::F64];

    fn heading(self) -> &'static str {
        match self {
            Remark::Check => "index checks that remain",
            Remark::Uncoalesced => "uncoalesced accesses",
            Remark::F64 => "f64 uses",
        }
    }

    fn badge(self) -> &'static str {
        match self {
            Remark::Check => "check",
            Remark::Uncoalesced => "uncoalesced",
            Remark::F64 => "f64",
        }
    }
}

pub fn explain(Explain { input, targets, html }: &Explain, console: &mut Console) -> Result<()> {
    let targets = targets.resolve()?;
    if targets.iter().any(|target| matches!(target, Target::Cpu { .. })) {
        return Err(Error::Message("`cpu` has no device code to explain; name a GPU's target".into()));
    }
    let (compiled, inputs) =
        input.compile(&targets, &Options { explain: true, ..input.settings.options()? }, console)?;
    let builds: Vec<_> = compiled.iter().map(|compiled| Build::of(compiled, console)).try_collect()?;
    let summary = builds.iter().map(text::describe).join("\n");
    if let Some(path) = html {
        let mut outputs = Outputs::protecting(&inputs);
        outputs.add_bytes(path, page::render(&input.file, &summary, &builds)?.as_bytes())?;
        outputs.commit()?;
    }
    print(summary)
}

impl<'a> Build<'a> {
    fn of(compiled: &'a Compiled, console: &mut Console) -> Result<Build<'a>> {
        let resources = compiled.resources(&compiled.assembly()?).unwrap_or_else(|why| {
            console.warn(&format!("registers and occupancy are left out: {why}"));
            Vec::new()
        });
        let entries = compiled.module().functions.iter().map(|function| {
            let found = kcc::passes::inspect(function);
            let lists = Remark::ALL.into_iter().zip([found.checks, found.uncoalesced, found.f64_uses]);
            let remarks = lists.flat_map(|(remark, spans)| spans.into_iter().map(move |span| (remark, span)));
            Entry {
                function,
                resources: resources.iter().find(|each| each.symbol == function.symbol).cloned(),
                remarks: remarks.filter(|(_, span)| *span != Span::default()).sorted().dedup().collect(),
            }
        });
        Ok(Build { compiled, entries: entries.collect() })
    }
}

/// The start of some text, on one line.
fn abridge(text: &str, most: usize) -> String {
    let line = text.lines().next().unwrap_or_default();
    let kept: String =
        line.chars().take(most).map(|each| if each.is_control() { ' ' } else { each }).collect();
    if line.len() < text.len() || line.chars().nth(most).is_some() { kept + " ..." } else { kept }
}
