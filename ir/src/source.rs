//! Source files and places in them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// An index into [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileId(pub u32);

/// A range of bytes in a file. The default, which is empty, stands for no place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

/// A place as people are told it: lines and columns count from 1, columns in characters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// One file's text.
#[derive(Debug, Serialize, Deserialize)]
pub struct SourceFile {
    /// The path as the user gave it.
    pub name: String,
    pub text: String,
    /// The offset of each line's first byte.
    pub line_starts: Vec<u32>,
}

impl SourceFile {
    /// The line, counted from 1, that holds a byte.
    pub fn line_of(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// The text of a line, counted from 1, without its ending.
    pub fn line(&self, line: u32) -> &str {
        let rest = &self.text[self.line_starts[line as usize - 1] as usize..];
        rest.lines().next().unwrap_or("")
    }
}

/// Every file that a module's spans refer to. Cheap to clone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sources {
    files: Vec<Arc<SourceFile>>,
}

impl Sources {
    pub fn add(&mut self, name: String, text: String) -> FileId {
        let later_lines = text.match_indices('\n').map(|(at, _)| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(later_lines).collect();
        self.files.push(Arc::new(SourceFile { name, text, line_starts }));
        FileId(self.files.len() as u32 - 1)
    }

    pub fn get(&self, file: FileId) -> Option<&Arc<SourceFile>> {
        self.files.get(file.0 as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = (FileId, &SourceFile)> {
        (0..).map(FileId).zip(self.files.iter().map(Arc::as_ref))
    }

    /// The file and line on which a span starts, unless it stands for no place.
    pub fn line(&self, span: Span) -> Option<(&SourceFile, u32)> {
        let file = self.get(span.file).filter(|_| span != Span::default())?;
        Some((file, file.line_of(span.start)))
    }

    /// Where a span starts, unless it stands for no place.
    pub fn locate(&self, span: Span) -> Option<Location> {
        let (file, line) = self.line(span)?;
        let before = file.text.get(file.line_starts[line as usize - 1] as usize..span.start as usize)?;
        Some(Location { file: file.name.clone(), line, column: before.chars().count() as u32 + 1 })
    }
}
