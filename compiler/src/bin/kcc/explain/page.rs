//! One self-contained page with the source, the IR and the assembly side by side.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use itertools::Itertools;
use kcc::Result;
use kcc::ir::{FileId, SourceFile, Sources};

use super::lines::{self, Place};
use super::{Build, Entry};

/// An element's `data-entry` is the number of the one entry point that it is shown for, and its `data-at` is
/// its source line, as a position in `files` and a line number.
#[derive(Default)]
struct Page<'a> {
    files: Vec<&'a SourceFile>,
    badges: HashMap<(usize, u32), String>,
    choices: String,
    ir: String,
    assembly: String,
}

pub(super) fn render(file: &Path, summary: &str, builds: &[Build]) -> Result<String> {
    let mut page = Page::default();
    // A kernel's entry points stay together, and the first is the one that most launches take.
    let order = |entry: &&Entry| (entry.function.span, !entry.function.symbol.ends_with("$dense"));
    let entries = builds
        .iter()
        .flat_map(|build| build.entries.iter().sorted_by_key(order).map(move |entry| (build, entry)));
    for (number, (build, entry)) in entries.enumerate() {
        page.add(number, build, entry)?;
    }
    let (title, summary, source) = (escape(&file.to_string_lossy()), escape(summary), page.source());
    let Page { choices, ir, assembly, .. } = page;
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    Ok(format!(
        include_str!("page.html"),
        title = title,
        style = style,
        choices = choices,
        summary = summary,
        source = source,
        ir = ir,
        assembly = assembly,
        script = script,
    ))
}

impl<'a> Page<'a> {
    fn add(&mut self, number: usize, build: &Build<'a>, entry: &Entry) -> Result<()> {
        let (sources, symbol) = (&build.compiled.module().sources, &entry.function.symbol);
        self.file(sources, entry.function.span.file);
        let _ = write!(self.choices, "<option>{} on {}</option>", escape(symbol), build.compiled.target());

        let ir = kcc::ir::text::print_function(entry.function, sources);
        let ir = self.listing(number, &lines::of_ir(&ir, sources), sources);
        self.ir += &ir;
        let assembly = build.compiled.listing(symbol)?;
        let assembly = self.listing(number, &lines::of_assembly(&assembly, sources), sources);
        self.assembly += &assembly;

        let remarks = entry
            .remarks
            .iter()
            .filter_map(|(remark, span)| Some((remark, span.file, sources.line(*span)?.1)));
        for (remark, file, line) in remarks.dedup() {
            let file = self.file(sources, file);
            let badges = self.badges.entry((file, line)).or_default();
            let _ = write!(badges, r#"<mark data-entry="{number}">{}</mark>"#, remark.badge());
        }
        Ok(())
    }

    /// A file's position in `files`. Each target numbers its own sources.
    fn file(&mut self, sources: &'a Sources, id: FileId) -> usize {
        let file = sources.get(id).expect("a module's spans are in its sources");
        self.files.iter().position(|known| known.name == file.name).unwrap_or_else(|| {
            self.files.push(file);
            self.files.len() - 1
        })
    }

    fn listing(&mut self, number: usize, lines: &[(&str, Option<Place>)], sources: &'a Sources) -> String {
        let rows = lines.iter().map(|(text, place)| {
            let at = place.map(|(file, line)| format!(r#" data-at="{}:{line}""#, self.file(sources, file)));
            format!("<p{}>{}</p>\n", at.unwrap_or_default(), escape(text))
        });
        format!("<div data-entry=\"{number}\" hidden>\n{}</div>\n", rows.format(""))
    }

    fn source(&self) -> String {
        let mut out = String::new();
        for (at, file) in self.files.iter().enumerate() {
            let _ = writeln!(out, "<h3>{}</h3>", escape(&file.name));
            for (line, text) in (1..).zip(file.text.lines()) {
                let badges = self.badges.get(&(at, line)).map_or("", String::as_str);
                let _ =
                    writeln!(out, r#"<p data-at="{at}:{line}"><i>{line}</i>{}{badges}</p>"#, escape(text));
            }
        }
        out
    }
}

/// Text as the contents of an element.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
