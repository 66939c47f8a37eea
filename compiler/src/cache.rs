//! The content-addressed cache of device code.
//!
//! An entry is one file, named by the hash of everything that decides its contents. It starts with a checksum,
//! so a damaged entry is a miss, and it is renamed into place, so writers cannot disturb readers or each other.

use std::hash::Hash;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::Outputs;

/// A folder of compiled code. It is safe to share between processes, and to delete at any time.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// The cache in a folder, which is made when the first entry is stored.
    pub fn new(folder: impl Into<PathBuf>) -> Cache {
        Cache { folder: folder.into() }
    }

    /// The cache in `KCC_CACHE_DIR`, or else in `kcc` under the user's cache folder, if there is one.
    pub fn of_user() -> Option<Cache> {
        let chosen = std::env::var_os("KCC_CACHE_DIR").filter(|folder| !folder.is_empty());
        chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("kcc"))).map(Cache::new)
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What is stored under `key` by this very build of the compiler, or else what `make` gives, now stored.
    /// A cache that cannot be read or written only costs time.
    pub fn get_or_make<E>(
        &self,
        key: impl Hash,
        make: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let Some(build) = buildid::build_id() else { return make() };
        let mut hasher = Xxh3::new();
        (build, key).hash(&mut hasher);
        let name = hasher.digest128();
        let checksum = |contents: &[u8]| (xxh3_128(contents) ^ name).to_le_bytes();
        let path = self.folder.join(format!("{name:032x}"));

        let stored = std::fs::read(&path).unwrap_or_default();
        if let Some((_, contents)) = stored.split_first_chunk().filter(|(sum, rest)| **sum == checksum(rest))
        {
            return Ok(contents.to_vec());
        }
        let contents = make()?;
        let mut entry = Outputs::default();
        let _ = std::fs::create_dir_all(&self.folder);
        let _ = entry
            .add_bytes(&path, &[&checksum(&contents)[..], &contents].concat())
            .and_then(|()| entry.commit());
        Ok(contents)
    }
}
