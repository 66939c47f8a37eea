//! `kcc serve`: compiles for the Python package, which keeps LLVM out of its own process this way.
//!
//! A request is one line of JSON. Its reply is a line of JSON with the diagnostics and a count of bytes, and then
//! those bytes. No request depends on an earlier one, so the client may start a new server at any time.

use std::io::BufRead;
use std::path::PathBuf;

use itertools::Itertools;
use kcc::driver::DeviceInfo;
use kcc::frontend::{GivenFile, Program};
use kcc::ir::{Sources, Span};
use kcc::{
    Annotation, Argument, Compiled, Compiler, Description, Diagnostic, Error, Instance, Options, Report,
    Result, Target,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cli::Settings;
use crate::console::print;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    /// The prelude's names.
    Prelude,
    /// One function or else every kernel, and the files read.
    Describe(Source, Option<String>),
    Build(Box<Build>, Product),
}

#[derive(Deserialize, PartialEq)]
struct Source {
    path: PathBuf,
    files: Vec<GivenFile>,
    #[serde(flatten)]
    settings: Settings,
}

#[derive(Deserialize, PartialEq)]
struct Build {
    source: Source,
    name: String,
    arguments: Vec<Option<Argument>>,
    /// With none, the build is for the default target.
    device: Option<DeviceInfo>,
    block: Option<[u32; 3]>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Product {
    Manifest,
    /// The IR, for `cpu`.
    Module,
    Assembly,
    /// One entry point's code.
    Image(String),
}

pub fn serve() -> Result<()> {
    let mut last = None;
    for line in std::io::stdin().lock().lines().map_while(|line| line.ok()) {
        let request =
            serde_json::from_str(&line).map_err(|why| Error::Message(format!("bad request: {why}")));
        let (bytes, report) = match request.and_then(|request| answer(request, &mut last)) {
            Ok(answer) => answer,
            Err(Error::Source(report)) => (Vec::new(), report),
            Err(other) => {
                let diagnostic = Diagnostic::new("command", other.to_string(), Span::default());
                (Vec::new(), Report::of(diagnostic, &Sources::default()))
            }
        };
        let diagnostics = report.diagnostics.iter().map(|each| each.to_json(&report.sources)).collect_vec();
        let head = json!({ "diagnostics": diagnostics, "bytes": bytes.len() });
        print([format!("{head}\n").into_bytes(), bytes].concat())?;
    }
    Ok(())
}

/// `last` is the latest build, whose entry points are usually asked for next.
fn answer(request: Request, last: &mut Option<(Box<Build>, Compiled)>) -> Result<(Vec<u8>, Report)> {
    let (build, product) = match request {
        Request::Prelude => return Ok((to_json(&Program::prelude_names()), Report::default())),
        Request::Describe(source, name) => return Ok((to_json(&source.describe(name)?), Report::default())),
        Request::Build(build, product) => (build, product),
    };
    let known = last.take().filter(|(known, _)| *known == build);
    let (_, compiled) = last.insert(match known {
        Some(known) => known,
        None => build.compile().map(|compiled| (build, compiled))?,
    });
    Ok(match product {
        Product::Manifest => (to_json(&compiled.manifest()), compiled.warnings().clone()),
        Product::Module => (to_json(compiled.module()), compiled.warnings().clone()),
        Product::Assembly => (compiled.assembly()?.into(), Report::default()),
        Product::Image(entry) => (compiled.cached_image(Some(&[&entry]))?, Report::default()),
    })
}

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it is plain data")
}

impl Source {
    fn open(&self, device: Option<&DeviceInfo>, block: Option<[u32; 3]>) -> Result<Compiler> {
        let mut options = Options { files: self.files.clone(), ..self.settings.options()? };
        options.passes.block = block;
        Ok(Compiler::open(&self.path, device.map_or_else(|| "sm_75".parse(), Target::of)?, &options))
    }

    fn describe(&self, name: Option<String>) -> Result<Value> {
        let mut compiler = self.open(None, None)?;
        let functions =
            if name.is_some() { vec![compiler.describe(name.as_deref())?] } else { compiler.kernels()? };
        let sources = compiler.report().sources;
        let files =
            sources.iter().filter(|(_, file)| compiler.files_read().iter().any(|path| *path == *file.name));
        let files = files.map(|(_, file)| json!({ "path": file.name, "name": file.name, "text": file.text }));
        Ok(json!({ "functions": functions.iter().map(describe).collect_vec(), "files": files.collect_vec() }))
    }
}

fn describe(function: &Description) -> Value {
    let parameters = function.parameters.iter().map(|parameter| {
        json!({
            "name": parameter.name,
            "type": if let Annotation::Fixed(kind) = &parameter.annotation { Some(kind) } else { None },
            "const": matches!(parameter.annotation, Annotation::Const(_)),
            "default": parameter.default,
        })
    });
    json!({ "name": function.name, "kind": function.kind, "parameters": parameters.collect_vec() })
}

impl Build {
    fn compile(&self) -> Result<Compiled> {
        self.source
            .open(self.device.as_ref(), self.block)?
            .compile(&[Instance { name: self.name.clone(), arguments: self.arguments.clone() }])
    }
}
