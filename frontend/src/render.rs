//! Draws a diagnostic for a terminal, or writes it as JSON.

use crate::{Diagnostic, Severity};
use codespan_reporting::diagnostic as report;
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::{self, termcolor::Buffer};
use kcc_ir::{Location, Sources, Span};
use serde_json::json;
use std::ops::Range;

/// The most characters quoted before a label, under it, and after it.
const CONTEXT: usize = 100;
/// The most characters in a message.
const MESSAGE: usize = 500;

/// The part of one line that a label quotes. Each is drawn as a file of its own, so every label gets its
/// `file:line:column` and a long line costs no more than a short one.
struct Excerpt {
    location: Location,
    text: String,
    marked: Range<usize>,
}

/// The first characters of `text`, with control characters replaced so that they cannot drive a terminal.
fn clip(text: &str, most: usize) -> String {
    let harmless = |c: char| if c.is_control() && c != '\t' && c != '\n' { '\u{fffd}' } else { c };
    let mut characters = text.chars().map(harmless);
    let kept: String = characters.by_ref().take(most).collect();
    if characters.next().is_some() { kept + "..." } else { kept }
}

impl Excerpt {
    fn new(sources: &Sources, span: Span) -> Option<Self> {
        let (location, (file, line)) = (sources.locate(span)?, sources.line(span)?);
        let (first, text) = (file.line_starts[line as usize - 1], file.line(line));
        let within = |offset: u32| (offset.saturating_sub(first) as usize).min(text.len());
        let (before, rest) = text.split_at_checked(within(span.start))?;
        let (marked, after) = rest.split_at_checked(within(span.end).saturating_sub(before.len()))?;
        let reversed = |text: &str| text.chars().rev().collect::<String>();
        let (before, marked) = (reversed(&clip(&reversed(before), CONTEXT)), clip(marked, CONTEXT));
        let text = format!("{before}{marked}{}", clip(after, CONTEXT));
        Some(Self { location, text, marked: before.len()..before.len() + marked.len() })
    }
}

struct Excerpts(Vec<Excerpt>);

impl<'a> Files<'a> for Excerpts {
    type FileId = usize;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, id: usize) -> Result<&'a str, Error> {
        Ok(&self.0[id].location.file)
    }

    fn source(&'a self, id: usize) -> Result<&'a str, Error> {
        Ok(&self.0[id].text)
    }

    fn line_index(&'a self, _: usize, _: usize) -> Result<usize, Error> {
        Ok(0)
    }

    fn line_number(&'a self, id: usize, _: usize) -> Result<usize, Error> {
        Ok(self.0[id].location.line as usize)
    }

    fn column_number(&'a self, id: usize, _: usize, _: usize) -> Result<usize, Error> {
        Ok(self.0[id].location.column as usize)
    }

    fn line_range(&'a self, id: usize, _: usize) -> Result<Range<usize>, Error> {
        Ok(0..self.0[id].text.len())
    }
}

impl Diagnostic {
    /// The text for a terminal, with ANSI colours if `colour`. It ends in a newline.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let severity = if self.is_error() { report::Severity::Error } else { report::Severity::Warning };
        let notes =
            self.notes.iter().map(|note| ("note", note)).chain(self.help.iter().map(|help| ("help", help)));
        let mut drawn = report::Diagnostic::new(severity)
            .with_code(self.code)
            .with_message(clip(&self.message, MESSAGE))
            .with_notes(notes.map(|(kind, text)| format!("{kind}: {}", clip(text, MESSAGE))).collect());
        let mut excerpts = Excerpts(Vec::new());
        // A first label on the problem's own place words its marker.
        let (caption, causes) = match &self.labels[..] {
            [first, rest @ ..] if first.span == self.span => (&first.message[..], rest),
            all => ("", all),
        };
        let causes =
            causes.iter().map(|label| (report::LabelStyle::Secondary, label.span, &label.message[..]));
        for (style, span, message) in
            [(report::LabelStyle::Primary, self.span, caption)].into_iter().chain(causes)
        {
            if let Some(excerpt) = Excerpt::new(sources, span) {
                let label = report::Label::new(style, excerpts.0.len(), excerpt.marked.clone());
                drawn.labels.push(label.with_message(clip(message, MESSAGE)));
                excerpts.0.push(excerpt);
            }
        }
        let mut out = if colour { Buffer::ansi() } else { Buffer::no_color() };
        term::emit_to_write_style(&mut out, &term::Config::default(), &excerpts, &drawn)
            .expect("every label lies within its excerpt");
        String::from_utf8_lossy(out.as_slice()).into_owned()
    }

    /// One JSON object. Lines and columns count from 1, columns in characters, and an end is exclusive.
    pub fn to_json(&self, sources: &Sources) -> serde_json::Value {
        let place = |span: Span| {
            let start = sources.locate(span);
            let end = sources.locate(Span { start: span.end, ..span });
            json!({
                "file": start.as_ref().map(|at| &at.file),
                "line": start.as_ref().map(|at| at.line),
                "column": start.as_ref().map(|at| at.column),
                "end_line": end.as_ref().map(|at| at.line),
                "end_column": end.as_ref().map(|at| at.column),
            })
        };
        let labels = self.labels.iter().map(|label| {
            let mut object = place(label.span);
            object["message"] = json!(label.message);
            object
        });
        let mut object = place(self.span);
        object["severity"] = json!(match self.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        });
        object["code"] = json!(self.code);
        object["message"] = json!(clip(&self.message, MESSAGE));
        object["labels"] = labels.collect();
        object["notes"] = json!(self.notes);
        object["help"] = json!(self.help);
        object["rendered"] = json!(self.render(sources, false));
        object
    }
}
