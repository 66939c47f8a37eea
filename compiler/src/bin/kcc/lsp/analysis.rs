//! What the front end knows of one document, in the protocol's terms.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use kcc::frontend::{Program, Use};
use kcc::ir::{FileId, SourceFile, Span};
use kcc::{Cache, Compiler, Diagnostic, Options, Outputs, Report, Target};
use lsp_types::{
    CompletionItem, CompletionResponse, DiagnosticRelatedInformation, DiagnosticSeverity,
    GotoDefinitionResponse, Hover, HoverContents, Location, MarkedString, NumberOrString, Position, Uri,
};

use super::places::{offset_of, path_of, range_of, uri_of};

/// The document is the first file that the front end reads.
const DOCUMENT: FileId = FileId(0);
/// The most types that a hover lists for a name in a generic function.
const MOST_TYPES: usize = 8;

static PRELUDE: LazyLock<Vec<String>> = LazyLock::new(Program::prelude_names);

pub struct Analysis {
    uri: Uri,
    report: Report,
    uses: Vec<Use>,
    imports: Vec<PathBuf>,
}

impl Analysis {
    pub fn new(uri: &Uri, text: &str, target: Target, options: &Options) -> Analysis {
        let mut compiler = Compiler::from_text(path_of(uri), text, target, options);
        // The report has the errors, and the uses outlast them.
        let _ = compiler.check();
        let uses = compiler.uses().iter().filter(|each| each.span.file == DOCUMENT).cloned().collect();
        Analysis { uri: uri.clone(), report: compiler.report(), uses, imports: compiler.files_read().into() }
    }

    pub fn diagnostics(&self) -> Vec<lsp_types::Diagnostic> {
        self.report.diagnostics.iter().map(|each| self.diagnostic(each)).collect()
    }

    /// A problem in another file is shown at the call that leads to it, or else at the top.
    fn diagnostic(&self, found: &Diagnostic) -> lsp_types::Diagnostic {
        let labels = found.labels.iter().map(|label| (label.span, label.message.as_str()));
        let places = [(found.span, found.message.as_str())].into_iter().chain(labels);
        let places = places.filter(|(span, _)| *span != Span::default()).collect_vec();
        let shown = places.iter().position(|(span, _)| span.file == DOCUMENT);
        let range = shown.and_then(|at| Some(range_of(self.document()?, places[at].0)));
        let related = places.iter().skip(usize::from(shown == Some(0))).filter_map(|&(span, message)| {
            Some(DiagnosticRelatedInformation { location: self.location(span)?, message: message.into() })
        });
        let notes = found.notes.iter().map(|note| format!("\nnote: {note}"));
        let notes = notes.chain(found.help.iter().map(|help| format!("\nhelp: {help}")));
        lsp_types::Diagnostic {
            range: range.unwrap_or_default(),
            severity: Some(if found.is_error() {
                DiagnosticSeverity::ERROR
            } else {
                DiagnosticSeverity::WARNING
            }),
            code: Some(NumberOrString::String(found.code.into())),
            source: Some("kcc".into()),
            message: format!("{}{}", found.message, notes.format("")),
            related_information: Some(related.collect()),
            ..Default::default()
        }
    }

    pub fn hover(&self, position: Position) -> Option<Hover> {
        let (file, uses) = (self.document()?, self.uses_at(position));
        let span = uses.first()?.span;
        let name = file.text.get(span.start as usize..span.end as usize)?;
        let types = uses.iter().map(|each| &each.description).unique().take(MOST_TYPES);
        let text = types.map(|description| format!("{name}: {description}")).join("\n");
        let contents = HoverContents::Scalar(MarkedString::from_language_code("python".into(), text));
        Some(Hover { contents, range: Some(range_of(file, span)) })
    }

    pub fn definition(&self, position: Position) -> Option<GotoDefinitionResponse> {
        self.location(self.uses_at(position).iter().find_map(|each| each.definition)?).map(Into::into)
    }

    /// The prelude, and every name that the document uses. The editor narrows the list.
    pub fn completions(&self, position: Position) -> Option<CompletionResponse> {
        let file = self.document()?;
        let before = file.text.get(..offset_of(file, position)? as usize)?;
        if before.trim_end_matches(|each: char| each.is_alphanumeric() || each == '_').ends_with('.') {
            return None;
        }
        let own = self.uses.iter().filter_map(|each| {
            let name = file.text.get(each.span.start as usize..each.span.end as usize)?;
            Some((name, each.description.as_str()))
        });
        let names =
            own.chain(PRELUDE.iter().map(|name| (name.as_str(), "prelude"))).unique_by(|(name, _)| *name);
        let items = names.map(|(name, detail)| CompletionItem::new_simple(name.into(), detail.into()));
        Some(items.collect_vec().into())
    }

    fn document(&self) -> Option<&SourceFile> {
        self.report.sources.get(DOCUMENT).map(AsRef::as_ref)
    }

    /// The uses of the shortest name that touches a position.
    fn uses_at(&self, position: Position) -> Vec<&Use> {
        let Some(offset) = self.document().and_then(|file| offset_of(file, position)) else {
            return Vec::new();
        };
        let touching = self.uses.iter().filter(|each| (each.span.start..=each.span.end).contains(&offset));
        touching.min_set_by_key(|each| (each.span.end == offset, each.span.end - each.span.start))
    }

    fn location(&self, span: Span) -> Option<Location> {
        let file = self.report.sources.get(span.file)?;
        let path = Path::new(&file.name);
        let uri = match span.file {
            DOCUMENT => self.uri.clone(),
            _ if self.imports.iter().any(|import| import == path) => uri_of(path)?,
            _ if path.starts_with("stdlib") => uri_of(&unpack(file)?)?,
            _ => return None,
        };
        Some(Location::new(uri, range_of(file, span)))
    }
}

/// Copies a file of the standard library, which is inside the binary, to where an editor can open it.
fn unpack(file: &SourceFile) -> Option<PathBuf> {
    let path = Cache::of_user()?.folder().join(&file.name);
    if !std::fs::read(&path).is_ok_and(|known| known == file.text.as_bytes()) {
        std::fs::create_dir_all(path.parent()?).ok()?;
        let mut outputs = Outputs::default();
        outputs.add_bytes(&path, file.text.as_bytes()).and_then(|()| outputs.commit()).ok()?;
    }
    Some(path)
}
