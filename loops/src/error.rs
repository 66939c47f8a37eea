//! Errors and warnings, as data for the front end to draw.

use kcc_ir::Span;

/// An error or a warning.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problem {
    /// A stable name for this kind of problem.
    pub code: &'static str,
    pub span: Span,
    pub message: String,
    /// Other places that are involved.
    pub labels: Vec<(Span, String)>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

pub(crate) type Result<T> = std::result::Result<T, Box<Problem>>;

impl Problem {
    pub(crate) fn new(code: &'static str, span: Span, message: impl Into<String>) -> Box<Problem> {
        Box::new(Problem { code, span, message: message.into(), ..Problem::default() })
    }

    /// A step that cannot be carried out. The caller that knows the step gives it a place.
    pub(crate) fn step(message: impl Into<String>) -> Box<Problem> {
        Problem::new("bad-step", Span::default(), message)
    }

    pub(crate) fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Problem> {
        self.help = Some(help.into());
        self
    }

    pub(crate) fn note(mut self: Box<Self>, note: impl Into<String>) -> Box<Problem> {
        self.notes.push(note.into());
        self
    }

    /// Places the problem, unless it has a place.
    pub(crate) fn at(mut self: Box<Self>, span: Span) -> Box<Problem> {
        if self.span == Span::default() {
            self.span = span;
        }
        self
    }
}
