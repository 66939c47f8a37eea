//! The protocol's URIs and positions, which count from 0 and in UTF-16 units.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use kcc::ir::{SourceFile, Span};
use lsp_types::{Position, Range, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

const RESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn path_of(uri: &Uri) -> PathBuf {
    OsString::from_vec(percent_decode_str(uri.path().as_str()).collect()).into()
}

pub fn uri_of(path: &Path) -> Option<Uri> {
    let path = path.canonicalize().ok()?;
    format!("file://{}", percent_encode(path.as_os_str().as_encoded_bytes(), RESERVED)).parse().ok()
}

pub fn range_of(file: &SourceFile, span: Span) -> Range {
    let position = |offset: u32| {
        let line = file.line_of(offset) - 1;
        let before = file.text.get(file.line_starts[line as usize] as usize..offset as usize);
        Position::new(line, before.unwrap_or_default().encode_utf16().count() as u32)
    };
    Range::new(position(span.start), position(span.end))
}

/// The byte at a position. One past the end of its line stands for that end.
pub fn offset_of(file: &SourceFile, Position { line, character }: Position) -> Option<u32> {
    let start = *file.line_starts.get(line as usize)?;
    let mut units = 0;
    let before = file.line(line + 1).chars().take_while(|each| {
        units += each.len_utf16();
        units <= character as usize
    });
    Some(start + before.map(char::len_utf8).sum::<usize>() as u32)
}
