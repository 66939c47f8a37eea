//! Shrinks a failing kernel, as text. An edit that breaks the kernel fails in another way, and is dropped.

use itertools::Itertools;

use super::compare::{Failure, Subject};
use super::generate::Kernel;

pub fn reduce(mut kernel: Kernel, mut failure: Failure, subject: &Subject) -> (Kernel, Failure) {
    // Any broken edit would pass for these.
    if ["invalid", "reference"].contains(&failure.kind) {
        return (kernel, failure);
    }
    for edits in [fewer_statements, simpler_expressions, fewer_statements] {
        let mut tried = 0;
        while let Some(source) = edits(&kernel.source).into_iter().nth(tried) {
            let smaller = Kernel { source, ..kernel.clone() };
            match subject.compare(&smaller) {
                Err(same) if same.kind == failure.kind => (kernel, failure) = (smaller, same),
                _ => tried += 1,
            }
        }
    }
    (kernel, failure)
}

/// From the last line up: each statement dropped, or replaced by its suite.
fn fewer_statements(source: &str) -> Vec<String> {
    let lines = source.lines().collect_vec();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut edits = Vec::new();
    for (at, line) in lines.iter().enumerate().rev() {
        // Without its counter, a `while` loop would never end.
        if line.trim_start().starts_with('k') || indent(line) % 4 != 0 {
            continue;
        }
        let suite = lines[at + 1..].iter().take_while(|inner| indent(inner) > indent(line)).collect_vec();
        let (before, after) = (&lines[..at], &lines[at + 1 + suite.len()..]);
        edits.push(before.iter().chain(after).join("\n"));
        if !suite.is_empty() {
            let outdented = suite.iter().map(|inner| &inner[4..]);
            edits.push(before.iter().copied().chain(outdented).chain(after.iter().copied()).join("\n"));
        }
    }
    edits
}

/// Each call, subscript or bracketed expression of the kernel's body, replaced by a name or by one inside it.
fn simpler_expressions(source: &str) -> Vec<String> {
    let body = source.rfind("[:]):").unwrap_or(0) + 5;
    let (mut open, mut spans) = (Vec::new(), Vec::new());
    for (at, letter) in source.char_indices().skip(body) {
        match letter {
            '(' | '[' => open
                .push(source[..at].trim_end_matches(|c: char| c.is_alphanumeric() || "._".contains(c)).len()),
            ')' | ']' => spans.extend(open.pop().map(|start| (start..at + 1, open.len()))),
            _ => {}
        }
    }
    let mut edits = Vec::new();
    for (span, depth) in spans.iter().sorted_by_key(|(span, _)| span.start) {
        let line = source[..span.start].rsplit('\n').next().unwrap_or_default();
        // A loop's bounds keep it short.
        if line.trim_start().starts_with("for ") || line.trim_start().starts_with('k') {
            continue;
        }
        let inner = spans
            .iter()
            .filter(|(inner, inner_depth)| *inner_depth == depth + 1 && span.contains(&inner.start));
        for text in ["i", "q"].into_iter().chain(inner.map(|(inner, _)| &source[inner.clone()])) {
            edits.push([&source[..span.start], text, &source[span.end..]].concat());
        }
    }
    edits
}
