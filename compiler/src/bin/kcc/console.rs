//! Standard output and standard error.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};

use kcc::ir::{Sources, Span};
use kcc::{Diagnostic, Error, Report, Result};

use crate::cli::MessageFormat;

/// Writes to standard output. A reader that has stopped listening is not an error.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Message(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes to standard error, where a failure has nowhere to be told.
pub fn print_error(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Where errors and warnings go.
pub struct Console {
    format: MessageFormat,
    /// A file that is compiled for several targets says most things several times.
    said: HashSet<String>,
}

impl Console {
    pub fn new(format: MessageFormat) -> Console {
        Console { format, said: HashSet::new() }
    }

    pub fn report(&mut self, report: &Report) {
        report.diagnostics.iter().for_each(|diagnostic| self.say(diagnostic, &report.sources));
    }

    pub fn error(&mut self, error: Error) {
        match error {
            Error::Source(report) => self.report(&report),
            _ => self.say_plainly(Diagnostic::new("command", error.to_string(), Span::default())),
        }
    }

    pub fn warn(&mut self, message: &str) {
        self.say_plainly(Diagnostic::new("command", message, Span::default()).warning());
    }

    /// A message with no place, whole, since it may quote another tool.
    fn say_plainly(&mut self, diagnostic: Diagnostic) {
        if self.format == MessageFormat::Json {
            return self.say(&diagnostic, &Sources::default());
        }
        let severity = if diagnostic.is_error() { "error" } else { "warning" };
        let harmless = diagnostic.message.replace(|next: char| next.is_control() && next != '\n', "\u{fffd}");
        print_error(&format!("{severity}: {harmless}\n"));
    }

    fn say(&mut self, diagnostic: &Diagnostic, sources: &Sources) {
        let colour =
            io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
        let text = match self.format {
            MessageFormat::Human => diagnostic.render(sources, colour),
            MessageFormat::Json => format!("{}\n", diagnostic.to_json(sources)),
        };
        if self.said.insert(text.clone()) {
            print_error(&text);
        }
    }
}
