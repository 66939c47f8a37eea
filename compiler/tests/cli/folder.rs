//! A scratch folder, and shell commands run in it with `kcc` on the path.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use tempfile::TempDir;

pub struct Folder {
    work: TempDir,
    pub cache: TempDir,
}

/// A finished command.
#[derive(Debug)]
pub struct Done {
    pub command: String,
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Folder {
    /// A folder that holds `saxpy.k`.
    pub fn new() -> Folder {
        Folder { work: TempDir::new().unwrap(), cache: TempDir::new().unwrap() }.with("saxpy.k", crate::SAXPY)
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Folder {
        self.write(name, contents);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.work.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    #[track_caller]
    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|why| panic!("{name}: {why}"))
    }

    #[track_caller]
    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// The names in a subfolder, hidden ones too, sorted.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).into_iter().flatten();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted().collect()
    }

    pub fn command(&self, line: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_kcc")).parent().unwrap();
        let mut command = Command::new("sh");
        command.args(["-fc", line]).current_dir(self.path("")).stdin(Stdio::null());
        command.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        command.env("KCC_CACHE_DIR", self.cache.path());
        command
    }

    pub fn run(&self, line: &str) -> Done {
        let output = self.command(line).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Done { command: line.into(), status: output.status.code(), out, err }
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let done = self.run(line);
        assert_eq!(done.status, Some(0), "{line}\n{}", done.err);
        done.out
    }

    /// Runs a command that must end with `status`, say all of `words`, and leave no new file.
    #[track_caller]
    pub fn fails(&self, status: i32, line: &str, words: &[&str]) -> Done {
        let before = self.list("");
        let done = self.run(line);
        assert_eq!(done.status, Some(status), "{}\n{}", done.command, done.err);
        assert!(!done.err.contains("bug in kcc"), "{}", done.err);
        assert_has(&done.err, words);
        assert_eq!(self.list(""), before, "{line}");
        done
    }
}

#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    words.iter().for_each(|word| assert!(text.contains(word), "no {word:?} in:\n{text}"));
}

/// A `.npy` file, written by hand so that kcc's own writer has no part in it.
pub fn npy(version: u8, descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}\n");
    let length = (header.len() as u32).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &length[..if version == 1 { 2 } else { 4 }], header.as_bytes(), data]
        .concat()
}

pub fn little_endian(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn f32_file(values: &[f32]) -> Vec<u8> {
    npy(1, "'<f4'", false, &format!("({},)", values.len()), &little_endian(values))
}
