//! Finds the source line that each line of IR or assembly comes from.

use std::collections::HashMap;

use itertools::Itertools;
use kcc::ir::{FileId, Sources};

/// A file, and a line of it counted from 1.
pub type Place = (FileId, u32);

/// Each line of a function's IR. The comments that quote the source give way to places.
pub fn of_ir<'a>(ir: &'a str, sources: &Sources) -> Vec<(&'a str, Option<Place>)> {
    let quoted = |comment: &str| {
        sources.iter().find_map(|(id, file)| {
            let rest = comment.strip_prefix(&file.name.replace(char::is_control, " "))?.strip_prefix(':')?;
            Some((id, rest.split_once(':')?.0.parse().ok()?))
        })
    };
    let mut place = None;
    let lines = ir.lines().filter_map(|line| match line.trim_start().strip_prefix("# ") {
        Some(comment) => {
            place = quoted(comment);
            None
        }
        None => Some((line, place.filter(|_| !line.trim_start().starts_with('}')))),
    });
    lines.collect()
}

/// Each line of PTX or AMD assembly that is code, with the place that its line directives give it.
pub fn of_assembly<'a>(assembly: &'a str, sources: &Sources) -> Vec<(&'a str, Option<Place>)> {
    let files: HashMap<_, _> = assembly.lines().filter_map(|line| file_directive(line, sources)).collect();
    // After the code, AMD's assembly has only tables.
    let code = assembly.lines().take_while(|line| !line.trim_start().starts_with(".section\t.rodata"));
    let mut place = None;
    let lines = code.filter_map(|line| {
        let words = line.split_whitespace().take(3).collect_vec();
        match words[..] {
            [".loc", file, number] => {
                place = files.get(file).copied().zip(number.parse().ok().filter(|&number| number > 0));
                None
            }
            [] | [".file" | "//" | ";", ..] => None,
            [first, ..] if first.starts_with(".cfi_") || first.starts_with(".Ltmp") => None,
            _ => Some((line, place.filter(|_| line.starts_with('\t')))),
        }
    });
    lines.collect()
}

/// The number and the file that `.file 1 "path"` or `.file 1 "folder" "name"` declares.
fn file_directive<'a>(line: &'a str, sources: &Sources) -> Option<(&'a str, FileId)> {
    let (number, rest) = line.trim_start().strip_prefix(".file")?.trim_start().split_once(' ')?;
    let path = strings(rest).into_iter().collect::<std::path::PathBuf>();
    let (id, _) = sources.iter().find(|(_, file)| path.ends_with(kcc::source_path(file)))?;
    Some((number, id))
}

/// The quoted strings in a directive, in which a backslash stands before a character or three octal digits.
fn strings(text: &str) -> Vec<String> {
    let (mut bytes, mut found) = (text.bytes(), Vec::new());
    while bytes.any(|byte| byte == b'"') {
        let mut string = Vec::new();
        while let Some(byte) = bytes.next().filter(|&byte| byte != b'"') {
            string.extend(match (byte == b'\\').then(|| bytes.next()) {
                None => Some(byte),
                Some(Some(first @ b'0'..=b'3')) => {
                    Some(bytes.by_ref().take(2).fold(first & 7, |value, digit| value << 3 | digit & 7))
                }
                Some(other) => other,
            });
        }
        found.push(String::from_utf8_lossy(&string).into_owned());
    }
    found
}
