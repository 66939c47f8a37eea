//! What went wrong in a dispatch, as data that a caller can draw beside the source.

use std::fmt::{self, Write};

use kcc_ir::{Site, Sources, Span};

/// A thread's place in its dispatch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

impl fmt::Display for Thread {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let index = |at: [u32; 3]| match at {
            [x, 0, 0] => format!("{x}"),
            [x, y, 0] => format!("({x}, {y})"),
            [x, y, z] => format!("({x}, {y}, {z})"),
        };
        write!(out, "thread {} of block {}", index(self.thread), index(self.block))
    }
}

/// The sort of thing that went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A failed check, as a GPU would report it: the site's message takes the values.
    Fault {
        site: Site,
        values: [u64; 2],
    },
    Race,
    /// A read of shared memory that nothing has written.
    Uninitialised,
    /// A barrier or warp operation that some of its threads never reach.
    Divergence,
    /// Every running thread waits for a change that none of them can make.
    Deadlock,
    /// An access outside every allocation, or a write to constant memory.
    Wild,
    /// An address that is not a multiple of what its access needs.
    Misaligned,
    /// The IR claims what is not so, such as that nothing writes a place: a fault of the compiler's.
    BrokenClaim,
    /// Inline assembly or a call of linked bitcode.
    Unsupported,
    /// The dispatch is past a limit of the device or of the function.
    Refused,
}

/// What one thread did at one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub span: Span,
    pub thread: Thread,
    /// A whole phrase that names the thread, such as "thread 3 of block 0 reads it here".
    pub text: String,
}

/// An error or a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    /// One line, which names neither the kernel nor a place.
    pub message: String,
    /// The primary place comes first.
    pub labels: Vec<Label>,
    /// What to do about it.
    pub help: Option<&'static str>,
}

/// The result of work that a finding ends.
pub(crate) type Ran<T = ()> = Result<T, Box<Finding>>;

impl Finding {
    pub(crate) fn new(kind: Kind, message: impl Into<String>) -> Finding {
        Finding { kind, message: message.into(), labels: Vec::new(), help: None }
    }

    /// Adds a label that says what a thread does.
    pub(crate) fn label(mut self, span: Span, thread: Thread, does: &str) -> Finding {
        self.labels.push(Label { span, thread, text: format!("{thread} {does}") });
        self
    }

    pub(crate) fn help(self, help: &'static str) -> Finding {
        Finding { help: Some(help), ..self }
    }

    /// The finding as plain text, with a line for each label.
    pub fn render(&self, sources: &Sources) -> String {
        let mut out = self.message.clone();
        for label in &self.labels {
            let place = sources.locate(label.span).map(|place| format!("{place}: ")).unwrap_or_default();
            let _ = write!(out, "\n  {place}{}", label.text);
        }
        out.extend(self.help.map(|help| format!("\n  help: {help}")));
        out
    }
}
