//! Errors and warnings as data.

use kcc_ir::Span;

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// The kinds of problem that the front end reports. Their names are stable.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Code { $($(#[$doc])* $variant),* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name),* }
            }
        }
    };
}

codes! {
    /// A source file cannot be read, or is not UTF-8.
    File "file",
    Syntax "syntax",
    Indentation "indentation",
    /// Valid Python that is not part of the kernel language.
    Unsupported "unsupported",
    Limit "limit",
    UnknownName "unknown-name",
    UnknownModule "unknown-module",
    UnknownAttribute "unknown-attribute",
    /// A name is defined twice at the top level.
    Duplicate "duplicate",
    /// A constant depends on itself.
    Cycle "cycle",
    /// A value that only a Python file's host code can compute.
    HostValue "host-value",
    Type "type",
    /// The wrong number of arguments, an unknown keyword, or a value that a function does not take.
    Arguments "arguments",
    Index "index",
    /// Paths meet with values that have no common type.
    Join "join",
    NotConstant "not-constant",
    /// An integer constant fits no type.
    Overflow "overflow",
    Unassigned "unassigned",
    ReadOnly "read-only",
    /// A copy is changed and never read again.
    LostChange "lost-change",
    Recursion "recursion",
    /// A compile-time assertion fails, or a constant's computation faults.
    Assertion "assertion",
    /// A kernel's parameters, decorator or signature are wrong.
    Signature "signature",
    /// The target cannot do this.
    Target "target",
    MaybeUnassigned "maybe-unassigned",
    HiddenF64 "hidden-f64",
    WidenedU32 "widened-u32",
    AlwaysFaults "always-faults",
    UnusedDefine "unused-define",
}

impl From<Code> for &'static str {
    fn from(code: Code) -> Self {
        code.name()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
}

/// A place in the source, and what a diagnostic says of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub span: Span,
    pub message: String,
}

/// One error or warning, for a terminal or an editor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    /// A [`Code`]'s name, or a later stage's own.
    pub code: &'static str,
    pub message: String,
    /// The place of the problem; the default span if it has none.
    pub span: Span,
    /// Causes, and the calls that lead here.
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
    /// What to write instead.
    pub help: Option<String>,
}

impl Diagnostic {
    /// An error.
    pub fn new(code: impl Into<&'static str>, message: impl Into<String>, span: Span) -> Self {
        let (code, message) = (code.into(), message.into());
        Self {
            severity: Severity::Error,
            code,
            message,
            span,
            labels: Vec::new(),
            notes: Vec::new(),
            help: None,
        }
    }

    /// The same, as a warning.
    pub fn warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn label(mut self, span: Span, message: impl Into<String>) -> Self {
        self.labels.push(Label { span, message: message.into() });
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Suggests the candidate that `name` is most likely a misspelling of.
    pub(crate) fn suggest<S: AsRef<str>>(self, name: &str, candidates: impl IntoIterator<Item = S>) -> Self {
        let (name, most) = (abridge(name).to_lowercase(), (name.chars().count() + 1) / 3);
        let scored =
            candidates.into_iter().map(|candidate| abridge(candidate.as_ref())).filter_map(|candidate| {
                let distance = strsim::osa_distance(&name, &candidate.to_lowercase());
                (distance <= most).then_some((distance, candidate))
            });
        match scored.min() {
            Some((_, nearest)) => self.help(format!("did you mean `{nearest}`?")),
            None => self,
        }
    }
}

/// The start of `text`'s first line, short enough to quote.
pub(crate) fn abridge(text: &str) -> String {
    let kept: String = text.chars().take_while(|&c| c != '\n').take(60).collect();
    if kept.len() < text.len() { kept + "..." } else { kept }
}
