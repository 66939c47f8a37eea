//! The report for a terminal.

use std::collections::BTreeMap;

use itertools::Itertools;
use kcc::Resources;
use kcc::ir::{FunctionKind, Kernel, KernelKind, Signature, Sources, Span, Step};

use super::{Build, Entry, Remark, abridge, plan};

/// Every kernel and device function of one target.
pub(super) fn describe(build: &Build) -> String {
    let (module, target) = (build.compiled.module(), build.compiled.target());
    let heading = |name: &str, signature: &Signature| {
        let mut params = signature.params.iter().map(|param| format!("{}: {}", param.name, param.kind));
        format!("{name}({}) on {target}\n", params.join(", "))
    };
    let kernels = module.kernels.iter().map(|kernel| {
        let launched = plan::entries(&kernel.plan.steps).into_iter().unique();
        let find = |symbol| build.entries.iter().find(|entry| entry.function.symbol == symbol);
        let entries = launched.filter_map(find).collect_vec();
        let schedule = build.compiled.schedules().iter().find(|(symbol, _)| *symbol == kernel.symbol);
        let parts = [
            Some(heading(&kernel.name, &kernel.signature)),
            resources(&entries).map(|table| indent(&table)),
            schedule.map(|(_, loops)| section("schedule", loops)),
            temporaries(kernel).map(|table| section("temporaries", &table)),
            has_logic(kernel).then(|| section("launch plan", &plan::describe(kernel))),
            Some(usual_remarks(&entries, &module.sources)),
        ];
        parts.into_iter().flatten().join("\n")
    });
    let functions =
        build.entries.iter().filter(|entry| matches!(entry.function.kind, FunctionKind::Device(_)));
    let functions = functions.map(|entry| {
        let heading = heading(&entry.function.symbol, &entry.function.signature);
        format!("{heading}\n{}", remarks(&[entry], &module.sources))
    });
    kernels.chain(functions).join("\n")
}

/// Whether the plan does more than check the arguments and launch once.
fn has_logic(kernel: &Kernel) -> bool {
    let steps = kernel.plan.steps.iter().filter(|step| !plan::only_checks(step));
    kernel.kind == KernelKind::Loops || !matches!(steps.exactly_one(), Ok(Step::Launch(_)))
}

fn resources(entries: &[&Entry]) -> Option<String> {
    let row = |Resources { symbol, occupancy, .. }: &Resources, figures: [String; 4]| {
        let (warps, most, block) = (occupancy.warps, occupancy.most_warps, occupancy.block_threads);
        let occupancy =
            format!("{}%: {warps} of {most} warps, in blocks of {block}", 100 * warps / most.max(1));
        itertools::chain![[symbol.clone()], figures, [occupancy]].collect_vec()
    };
    let rows = entries.iter().filter_map(|entry| entry.resources.as_ref()).map(|used| {
        let scalar = used.scalar_registers.map(|count| format!(" + {count} scalar")).unwrap_or_default();
        let [spills, scratch, shared] =
            [used.spill_bytes, used.scratch_bytes, used.shared_bytes].map(|bytes| format!("{bytes} B"));
        row(used, [format!("{}{scalar}", used.registers), spills, scratch, shared])
    });
    let head = ["entry point", "registers", "spills", "scratch", "shared", "occupancy"].map(String::from);
    let rows = [head.to_vec()].into_iter().chain(rows).collect_vec();
    (rows.len() > 1).then(|| table(&rows))
}

fn temporaries(kernel: &Kernel) -> Option<String> {
    let rows = kernel.temporaries.iter();
    let rows = rows.map(|each| vec![format!("{}[{}]", each.name, each.shape.join(", ")), each.scope.clone()]);
    (!kernel.temporaries.is_empty()).then(|| table(&rows.collect_vec()))
}

/// The remarks on what dense arrays get. The general entry point serves any strides, so it has remarks on every access.
fn usual_remarks(entries: &[&Entry], sources: &Sources) -> String {
    let has_dense = |symbol| entries.iter().any(|entry| entry.function.symbol == format!("{symbol}$dense"));
    let is_usual = |symbol| !has_dense(symbol) && !str::ends_with(symbol, "$merged");
    let usual = entries.iter().copied().filter(|entry| is_usual(&entry.function.symbol)).collect_vec();
    let heading = if usual.len() < entries.len() { "  With dense arrays:\n" } else { "" };
    heading.to_owned() + &remarks(&usual, sources)
}

/// A section for each sort of remark. Of several entry points, each row says which it is in.
fn remarks(entries: &[&Entry], sources: &Sources) -> String {
    let sections = Remark::ALL.map(|wanted| {
        let mut places: BTreeMap<Span, Vec<&str>> = BTreeMap::new();
        for entry in entries {
            for (_, span) in entry.remarks.iter().filter(|(remark, _)| *remark == wanted) {
                places.entry(*span).or_default().push(&entry.function.symbol);
            }
        }
        let rows = places.iter().filter_map(|(span, symbols)| {
            let text = sources.get(span.file)?.text.get(span.start as usize..span.end as usize)?;
            let within = match symbols.len() {
                _ if entries.len() == 1 => String::new(),
                all if all == entries.len() => "in every entry point".into(),
                _ => format!("in {}", symbols.join(", ")),
            };
            Some(vec![abridge(&sources.locate(*span)?.to_string(), 200), abridge(text, 40), within])
        });
        match &rows.collect_vec()[..] {
            [] => format!("  {}: none\n", wanted.heading()),
            rows => section(wanted.heading(), &table(rows)),
        }
    });
    sections.concat()
}

fn section(heading: &str, body: &str) -> String {
    indent(&format!("{heading}:\n{}", indent(body)))
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect()
}

/// Rows of one length, in columns.
fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = (0..rows[0].len()).map(width).collect_vec();
    let line =
        |row: &Vec<String>| row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).join("  ");
    rows.iter().map(line).join("\n")
}
