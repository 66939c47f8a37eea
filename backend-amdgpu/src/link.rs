//! Links LLVM's objects into a code object that the runtime can load.

use std::ffi::{CString, c_char};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, PoisonError};

use kcc_backend_llvm::{Error, Result, outcome};
use tempfile::TempDir;

unsafe extern "C" {
    fn kcc_lld(args: *const *const c_char, count: usize) -> *mut c_char;
}

pub fn link(objects: &[Vec<u8>]) -> Result<Vec<u8>> {
    try_link(objects).map_err(|why| Error::new(format!("cannot link the code object: {why}")))
}

fn try_link(objects: &[Vec<u8>]) -> io::Result<Vec<u8>> {
    /// lld keeps its state in globals.
    static LLD: Mutex<()> = Mutex::new(());

    let folder = TempDir::new()?;
    let mut paths = vec![folder.path().join("out")];
    for (at, object) in objects.iter().enumerate() {
        paths.push(folder.path().join(format!("{at}.o")));
        std::fs::write(&paths[at + 1], object)?;
    }
    let files = paths.iter().map(|path| CString::new(path.as_os_str().as_bytes()));
    let files = files.collect::<std::result::Result<Vec<_>, _>>()?;
    let flags = [c"ld.lld", c"-shared", c"--no-undefined", c"--threads=1", c"-o"];
    let args: Vec<_> =
        flags.into_iter().chain(files.iter().map(CString::as_c_str)).map(|arg| arg.as_ptr()).collect();
    let _only = LLD.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the arguments are C strings that outlive the call, and LLVM allocates the message.
    unsafe { outcome(kcc_lld(args.as_ptr(), args.len())) }.map_err(io::Error::other)?;
    std::fs::read(&paths[0])
}
