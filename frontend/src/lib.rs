//! From source text to IR.
//!
//! [`Program::open`] reads a file and checks its top level. [`Program::describe`] tells a kernel's parameters
//! without instantiating it, and [`Program::lower`] instantiates kernels into a [`kcc_ir::Module`]. Whatever
//! fails leaves its reasons in [`Program::diagnostics`], where warnings collect too.
//!
//! There is no separate type checker. Lowering interprets a kernel abstractly: compile-time values are
//! computed, run-time values become instructions, and every call is inlined. Run it on a thread with
//! [`limits::STACK_BYTES`] of stack.

mod diagnostic;
pub mod limits;
mod lower;
mod modules;
mod program;
mod render;
mod syntax;
mod tuning;

pub use diagnostic::{Code, Diagnostic, Label, Severity};
pub use kcc_loops::{Offers, Parameters};
pub use program::Program;
pub use tuning::Tuning;

use kcc_ir::{KernelKind, ParamKind, Span, ValueType};
use std::path::PathBuf;

/// What a compilation depends on, apart from the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// `-D NAME=VALUE`, where the value is an expression. The last for a name holds.
    pub defines: Vec<(String, String)>,
    /// `-I`: where to look for modules that are not beside the file.
    pub include_dirs: Vec<PathBuf>,
    /// Read in place of the disk's.
    pub files: Vec<GivenFile>,
    /// The value of `target`: `cpu`, `sm_90`, `gfx942` and so on.
    pub target: String,
    /// 32 or 64.
    pub warp_size: u32,
    /// The most threads that a multiprocessor runs at once, where loop kernels may limit their registers by it.
    pub resident_threads: Option<u32>,
    /// Drop the index checks.
    pub unchecked: bool,
    /// Emit [`kcc_ir::Op::Variable`] for a debugger.
    pub variables: bool,
    /// Fill [`Program::uses`].
    pub record_uses: bool,
    /// The schedule for loop kernels, in place of their first. `auto` is the compiler's.
    pub schedule: Option<String>,
    /// The numbers that a loop kernel's `choice`s take, in place of those in its [`Tuning`] record.
    pub choices: Option<Vec<i64>>,
    /// The sizes that the automatic schedule takes, in place of those that `kcc tune` has recorded.
    pub parameters: Option<Parameters>,
    /// Run loop kernels in order, on one thread.
    pub in_order: bool,
    /// Fill [`Program::take_schedules`].
    pub explain: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            defines: Vec::new(),
            include_dirs: Vec::new(),
            files: Vec::new(),
            target: "cpu".into(),
            warp_size: 32,
            resident_threads: None,
            unchecked: false,
            variables: false,
            record_uses: false,
            schedule: None,
            choices: None,
            parameters: None,
            in_order: false,
            explain: false,
        }
    }
}

/// The text of a file that is not on disk.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
pub struct GivenFile {
    /// Where imports find it.
    pub path: PathBuf,
    /// What messages call it.
    pub name: String,
    pub text: String,
}

/// An operation failed; [`Program::diagnostics`] holds at least one error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failed;

/// A kernel or device function, as far as it is known before it is instantiated.
#[derive(Clone, Debug)]
pub struct Description {
    pub name: String,
    /// `None` for a device function.
    pub kind: Option<KernelKind>,
    pub span: Span,
    /// In source order, `const` ones included.
    pub parameters: Vec<Parameter>,
}

impl Description {
    /// Whether it needs arguments or a signature to be instantiated.
    pub fn is_generic(&self) -> bool {
        self.parameters.iter().any(|parameter| match parameter.annotation {
            Annotation::Fixed(_) => false,
            Annotation::Const(_) => parameter.default.is_none(),
            Annotation::Generic => true,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub annotation: Annotation,
    /// The default, as a literal. A `const` parameter that is given no argument takes it.
    pub default: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Annotation {
    Fixed(ParamKind),
    /// `const[T]`, with `T` if it is a number's type.
    Const(Option<ValueType>),
    /// No annotation, or one that uses a type parameter. In the instance's signature a scalar may then have
    /// another type than its argument: `a: T` follows `x: T[:]`.
    Generic,
}

/// What one parameter is instantiated with.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Argument {
    Typed(ParamKind),
    /// A `const` parameter's value, as an expression.
    Const(String),
}

/// One instance to make.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instance {
    pub name: String,
    /// By position in [`Description::parameters`]. A parameter that is not generic needs none.
    pub arguments: Vec<Option<Argument>>,
}

impl Instance {
    /// The only instance of a function that is not generic.
    pub fn of(name: impl Into<String>) -> Self {
        Self { name: name.into(), arguments: Vec::new() }
    }
}

/// One use of a name, for an editor. A name in a generic function has one for each type that it takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    pub span: Span,
    /// The type, or the value of a constant.
    pub description: String,
    pub definition: Option<Span>,
}
