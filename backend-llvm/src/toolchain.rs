//! Where `scripts/setup` puts the vendors' files. The build script includes this module too.

use std::env::var_os;
use std::path::PathBuf;

/// `$KCC_TOOLCHAIN`, or `kcc-toolchain` in the user's cache folder.
pub fn toolchain_folder() -> PathBuf {
    let set = |name| var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = set("XDG_CACHE_HOME").unwrap_or_else(|| set("HOME").unwrap_or_default().join(".cache"));
    set("KCC_TOOLCHAIN").unwrap_or_else(|| cache.join("kcc-toolchain"))
}
