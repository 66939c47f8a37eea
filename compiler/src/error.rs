//! What can go wrong, and messages that point into the source.

use std::path::Path;
use std::{fmt, io};

use kcc_args::files::reason;
use kcc_driver::Fault;
use kcc_frontend::Diagnostic;
use kcc_ir::{Module, Sources, Span};

/// The result of everything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, thiserror::Error)]
pub enum Error {
    /// The source has errors. The report has its warnings too.
    #[error("{0}")]
    Source(Report),
    /// A device is missing, a launch was refused, or a kernel faulted.
    #[error(transparent)]
    Driver(#[from] kcc_driver::Error),
    /// An argument, an option or a file is wrong.
    #[error("{0}")]
    Message(String),
}

/// The text, so that `unwrap` and an error from `main` can be read.
impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl Error {
    /// A failure to `verb` a file.
    pub fn io(verb: &str, path: &Path, error: io::Error) -> Error {
        Error::Message(format!("cannot {verb} `{}`: {}", path.display(), reason(&error)))
    }
}

/// Errors and warnings, with the text that they refer to. It prints as `kcc` prints them.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// In the order in which they were found.
    pub diagnostics: Vec<Diagnostic>,
    /// What their spans point into.
    pub sources: Sources,
}

impl Report {
    /// A report of one diagnostic.
    pub fn of(diagnostic: Diagnostic, sources: &Sources) -> Report {
        Report { diagnostics: vec![diagnostic], sources: sources.clone() }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.diagnostics.iter().try_for_each(|each| out.write_str(&each.render(&self.sources, false)))
    }
}

/// A fault of one of the module's kernels, with a label for each place and thread that had a part in it.
pub(crate) fn diagnose(fault: &Fault, module: &Module) -> Diagnostic {
    let headline = |message: &str| format!("in kernel `{}`: {message}", fault.kernel);
    let Some(finding) = &fault.finding else {
        let is_there = |span: &Span| module.sources.locate(*span).as_ref() == Some(&fault.location);
        let span = module.sites.values().map(|site| site.span).find(is_there);
        return Diagnostic::new("fault", headline(&fault.message), span.unwrap_or_default());
    };
    let span = finding.labels.first().map(|label| label.span).unwrap_or_default();
    let help = finding.help.map(String::from);
    let diagnostic = Diagnostic { help, ..Diagnostic::new("fault", headline(&finding.message), span) };
    finding.labels.iter().fold(diagnostic, |diagnostic, label| diagnostic.label(label.span, &label.text))
}
