//! What the code that reads files shares with the code that writes them.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;

/// What is the same for every name of one file.
pub type FileId = (u64, u64);

/// The identity of the file that `metadata` describes.
pub fn file_id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

/// The system's words for an error, without its number or a library's additions.
pub fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().to_lowercase()
}
