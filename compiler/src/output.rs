//! Output files that appear whole or not at all, and never in place of an input.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use kcc_args::files::{FileId, file_id};
use tempfile::TempPath;

use crate::{Error, Result};

/// A set of files that are written beside their places, and moved there together once all are complete.
/// Dropping it before [`commit`](Outputs::commit) changes nothing.
#[derive(Debug, Default)]
pub struct Outputs {
    inputs: Vec<(PathBuf, FileId)>,
    staged: Vec<(TempPath, PathBuf)>,
}

impl Outputs {
    /// Outputs that refuse to replace any of `inputs`, under whatever name.
    pub fn protecting(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Outputs {
        let identify = |path: &Path| Some((path.to_owned(), file_id(&fs::metadata(path).ok()?)));
        Outputs {
            inputs: inputs.into_iter().filter_map(|path| identify(path.as_ref())).collect(),
            staged: Vec::new(),
        }
    }

    /// Refuses a path that [`add`](Outputs::add) would refuse for what is there now, and else says what is.
    pub fn check(&self, path: &Path) -> Result<Option<Metadata>> {
        let Ok(existing) = fs::metadata(path) else { return Ok(None) };
        if existing.is_dir() {
            return Err(Error::io("write", path, io::ErrorKind::IsADirectory.into()));
        }
        match self.inputs.iter().find(|(_, id)| existing.is_file() && *id == file_id(&existing)) {
            Some((input, _)) => Err(Error::Message(format!(
                "the output `{}` would overwrite the input `{}`; write it somewhere else",
                path.display(),
                input.display()
            ))),
            None => Ok(Some(existing)),
        }
    }

    /// Adds a file. A device or a pipe, which cannot be replaced, is written at once.
    pub fn add(&mut self, path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let failed = |error| Error::io("write", path, error);
        let existing = self.check(path)?;
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return File::create(path).and_then(|mut file| write(&mut file)).map_err(failed);
        }
        let place = resolve(path).map_err(failed)?;
        if self.staged.iter().any(|(_, other)| *other == place) {
            return Err(Error::Message(format!("two outputs would both be written to `{}`", path.display())));
        }
        let mode = existing.map_or(0o666, |existing| existing.mode() & 0o777);
        let mut builder = tempfile::Builder::new();
        builder.prefix(".kcc-").permissions(Permissions::from_mode(mode));
        let mut file = builder.tempfile_in(place.parent().unwrap_or(&place)).map_err(failed)?;
        write(file.as_file_mut()).map_err(failed)?;
        self.staged.push((file.into_temp_path(), place));
        Ok(())
    }

    /// Adds a file that holds `bytes`.
    pub fn add_bytes(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.add(path, |file| file.write_all(bytes))
    }

    /// Moves every file into its place.
    pub fn commit(self) -> Result<()> {
        (self.staged.into_iter()).try_for_each(|(file, place)| {
            file.persist(&place).map_err(|why| Error::io("write", &place, why.error))
        })
    }
}

/// The one name of a file that may not exist yet. A link stays, and what it points at is replaced.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|error| {
        let whole = std::path::absolute(path)?;
        let names_a_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let (folder, name) =
            whole.parent().zip(whole.file_name()).filter(|_| !names_a_folder).ok_or(error)?;
        Ok(fs::canonicalize(folder)?.join(name))
    })
}
