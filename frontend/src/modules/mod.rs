//! Finds and reads modules. A module is a [`Scope`]: names, and the statements that would give them values.

mod scope;

pub(crate) use scope::{Binding, Item, Origin, Scope, ScopeId};

use crate::syntax::ast::{Ident, Import};
use crate::syntax::outline::Outline;
use crate::{Code, Diagnostic, GivenFile, limits};
use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use kcc_ir::{FileId, Sources, Span};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The path under `stdlib/` and the text of each of its files.
const STDLIB: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/stdlib.rs"));

/// A module, or all the errors in it.
pub(crate) type Loaded = Result<ScopeId, Vec<Diagnostic>>;

#[derive(Default)]
pub(crate) struct Modules {
    pub sources: Sources,
    pub scopes: PrimaryMap<ScopeId, Scope>,
    pub include_dirs: Vec<PathBuf>,
    pub given: Vec<GivenFile>,
    pub files_read: Vec<PathBuf>,
    pub files_missed: Vec<PathBuf>,
    /// By canonical path, which for `stdlib/` is a relative one.
    loaded: FxHashMap<PathBuf, Loaded>,
    /// What each search found, by where it started and the name it looked for.
    searches: FxHashMap<(PathBuf, bool, String), Option<Loaded>>,
}

/// A file's text with no byte order mark, and `\n` at the end of each line.
fn normalise(text: String) -> String {
    let text = text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

impl Modules {
    pub fn load_main(&mut self, path: &Path, text: Option<String>) -> Loaded {
        let key = path.canonicalize().unwrap_or_else(|_| Path::new("/").join(path));
        if let Some(known) = self.loaded.get(&key) {
            return known.clone();
        }
        let origin =
            if path.extension().is_some_and(|end| end == "py") { Origin::Python } else { Origin::Kernel };
        let text = text.or_else(|| self.given(path).map(|file| file.text.clone()));
        let text = text.map_or_else(|| self.read(path), Ok).map_err(|error| vec![error]);
        let loaded = text.and_then(|text| self.add(path, text, origin));
        self.loaded.insert(key, loaded.clone());
        loaded
    }

    fn given(&self, path: &Path) -> Option<&GivenFile> {
        self.given.iter().find(|file| file.path == path)
    }

    fn read(&mut self, path: &Path) -> Result<String, Diagnostic> {
        let (name, mut bytes) = (path.display(), Vec::new());
        File::open(path)
            .and_then(|file| file.take(limits::SOURCE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| {
                Diagnostic::new(Code::File, format!("cannot read {name}: {error}"), Span::default())
            })?;
        self.files_read.push(path.to_owned());
        if bytes.len() as u64 > limits::SOURCE_BYTES {
            let message = format!("{name} is larger than the limit of {} MiB", limits::SOURCE_BYTES >> 20);
            return Err(Diagnostic::new(Code::Limit, message, Span::default()));
        }
        String::from_utf8(bytes).map_err(|error| {
            let text = normalise(String::from_utf8_lossy(error.as_bytes()).into_owned());
            let start = text.find('\u{fffd}').unwrap_or(0) as u32;
            let span = Span { file: self.sources.add(name.to_string(), text), start, end: start + 3 };
            Diagnostic::new(Code::File, format!("{name} is not valid UTF-8"), span)
                .help("save the file as UTF-8")
        })
    }

    /// Adds text that is not a module, such as the value of a `-D`.
    pub fn add_text(&mut self, name: String, text: &str) -> FileId {
        self.sources.add(name, normalise(text.trim().to_owned()))
    }

    fn add(&mut self, path: &Path, text: String, origin: Origin) -> Loaded {
        let shown = if origin == Origin::Library { &Path::new("stdlib").join(path) } else { path };
        let name = self.given(path).map_or_else(|| shown.display().to_string(), |file| file.name.clone());
        let file = self.sources.add(name, normalise(text));
        let source = self.sources.get(file).expect("it was just added").clone();
        let outline = Rc::new(Outline::new(file, source).map_err(|error| vec![error])?);
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        let is_package = path.file_stem().is_some_and(|stem| stem == "__init__");
        Ok(self.scopes.push(Scope::of_file(outline, origin, folder, is_package)?))
    }

    /// The module of `stdlib/` with this path, such as `kcc/arrays`.
    pub fn library(&mut self, stem: &str) -> Option<Loaded> {
        let is_it =
            |path: &str| path.strip_prefix(stem).is_some_and(|end| end == ".k" || end == "/__init__.k");
        let &(path, text) = STDLIB.iter().find(|(path, _)| is_it(path))?;
        if let Some(known) = self.loaded.get(Path::new(path)) {
            return Some(known.clone());
        }
        let loaded = self.add(Path::new(path), text.into(), Origin::Library);
        self.loaded.insert(path.into(), loaded.clone());
        Some(loaded)
    }

    /// The module `name` in `folder`, which is under `stdlib/` if `library`.
    fn in_folder(&mut self, folder: &Path, library: bool, name: &str) -> Option<Loaded> {
        let key = (folder.to_owned(), library, name.to_owned());
        if let Some(known) = self.searches.get(&key) {
            return known.clone();
        }
        let stem = folder.join(name);
        let found = if library { self.library(stem.to_str()?) } else { self.on_disk(&stem) };
        self.searches.insert(key, found.clone());
        found
    }

    fn on_disk(&mut self, stem: &Path) -> Option<Loaded> {
        let files = ["k", "py"]
            .into_iter()
            .flat_map(|end| [stem.with_extension(end), stem.join("__init__").with_extension(end)]);
        for path in files {
            if self.given(&path).is_some() || path.is_file() {
                return Some(self.load_main(&path, None));
            }
            self.files_missed.push(path);
        }
        None
    }

    /// A folder with no `__init__`, as a package with no names of its own.
    fn bare_package(&mut self, folder: PathBuf) -> Option<Loaded> {
        folder.join(".").is_dir().then(|| Ok(self.scopes.push(Scope::of_folder(folder))))
    }

    /// The module `name` of a package.
    pub fn submodule(&mut self, package: ScopeId, name: &str) -> Option<Loaded> {
        let scope = &self.scopes[package];
        let (folder, library) =
            (scope.is_package.then(|| scope.folder.clone())?, scope.origin == Origin::Library);
        let found = self.in_folder(&folder, library, name);
        found.or_else(|| if library { None } else { self.bare_package(folder.join(name)) })
    }

    /// The top-level module `name`: beside the importing file, then under `-I`, then in `stdlib/`.
    fn top_level(&mut self, from: ScopeId, name: &str) -> Option<Loaded> {
        let scope = &self.scopes[from];
        let mut folders = Vec::new();
        if scope.origin != Origin::Library {
            folders.push(scope.folder.clone());
            folders.extend(self.include_dirs.iter().cloned());
        }
        if scope.origin == Origin::Python {
            // Python would have been started above the file's package, or beside the first file.
            let packages = scope.folder.ancestors().take_while(|folder| folder.join("__init__.py").is_file());
            folders.extend(packages.last().map(|outermost| outermost.join("..")));
            folders.extend(self.scopes.values().next().map(|first| first.folder.clone()));
        }
        let beside = folders.iter().find_map(|folder| self.in_folder(folder, false, name));
        let library = || self.library(name);
        beside
            .or_else(library)
            .or_else(|| folders.iter().find_map(|folder| self.bare_package(folder.join(name))))
    }

    /// The module that the first `parts` of an import's dotted name stand for.
    pub fn import(&mut self, from: ScopeId, import: &Import, parts: usize) -> Loaded {
        let mut package = None;
        if import.level > 0 {
            let scope = &self.scopes[from];
            let folder = (1..import.level).fold(scope.folder.clone(), |folder, _| folder.join(".."));
            let found = self.in_folder(&folder, scope.origin == Origin::Library, "__init__");
            package = found.or_else(|| self.bare_package(folder)).transpose()?;
        }
        for (at, Ident { name, span }) in import.module[..parts].iter().enumerate() {
            let found = match package {
                Some(package) => self.submodule(package, name),
                None => self.top_level(from, name),
            };
            let dotted = || import.module[..=at].iter().map(|part| &part.name).join(".");
            package = Some(found.unwrap_or_else(|| Err(vec![unknown_module(&dotted(), *span)]))?);
        }
        package.ok_or_else(|| vec![unknown_module(&".".repeat(import.level), import.bound().span)])
    }
}

fn unknown_module(name: &str, span: Span) -> Diagnostic {
    let known = STDLIB.iter().filter_map(|(path, _)| path.split(['/', '.']).next());
    Diagnostic::new(Code::UnknownModule, format!("cannot find the module `{name}`"), span)
        .note("modules are looked for beside the file, then under each `-I` folder, then in the standard library")
        .suggest(name, known)
}
