//! Schedules, as data.

use std::collections::BTreeMap;

use kcc_ir::{Axis, Span, Value};

/// How to map a loop kernel.
#[derive(Clone, Debug)]
pub enum Schedule {
    /// The plain meaning: everything in order, on one thread. Arguments may overlap in any way.
    InOrder,
    /// The compiler's choice. The steps only fix and assume.
    Auto(Parameters, Vec<Step>),
    Steps(Vec<Step>),
}

/// Sizes for the automatic schedule to use in place of its own, by name. One that it does not offer is ignored.
pub type Parameters = BTreeMap<String, i64>;

/// The sizes that an automatic schedule has, each with the other values that it could take.
pub type Offers = BTreeMap<String, Vec<i64>>;

#[derive(Clone, Debug)]
pub struct Step {
    pub action: Action,
    pub span: Span,
}

/// How a loop's iterations run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    Serial,
    Unroll,
    /// Independent iterations, interleaved in one thread.
    Ilp,
    Vector,
    Thread(Axis),
    Block(Axis),
}

impl Tag {
    pub const ALL: [Tag; 10] = {
        use {Axis::*, Tag::*};
        [Block(X), Block(Y), Block(Z), Thread(X), Thread(Y), Thread(Z), Ilp, Vector, Unroll, Serial]
    };

    pub fn name(self) -> &'static str {
        match self {
            Tag::Serial => "serial",
            Tag::Unroll => "unroll",
            Tag::Ilp => "ilp",
            Tag::Vector => "vector",
            Tag::Thread(axis) => ["thread.x", "thread.y", "thread.z"][axis as usize],
            Tag::Block(axis) => ["block.x", "block.y", "block.z"][axis as usize],
        }
    }

    /// Whether the iterations must be independent.
    pub(crate) fn is_parallel(self) -> bool {
        !matches!(self, Tag::Serial | Tag::Unroll)
    }

    pub(crate) fn is_block(self) -> bool {
        matches!(self, Tag::Block(_))
    }

    pub(crate) fn is_thread(self) -> bool {
        matches!(self, Tag::Thread(_))
    }

    /// Whether different threads run the iterations.
    pub(crate) fn is_spread(self) -> bool {
        self.is_block() || self.is_thread()
    }

    pub(crate) fn is_interleaved(self) -> bool {
        matches!(self, Tag::Ilp | Tag::Vector)
    }
}

/// Who shares a temporary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Private,
    Shared,
    Global,
}

impl Scope {
    pub const ALL: [Scope; 3] = [Scope::Private, Scope::Shared, Scope::Global];

    pub fn name(self) -> &'static str {
        ["private", "shared", "global"][self as usize]
    }
}

/// What a step does. A loop is named as in the source: `"i"`, or `"i#2"` for the second of that name.
#[derive(Clone, Debug)]
pub enum Action {
    Split {
        name: String,
        factor: i64,
        outer: Option<Tag>,
        inner: Option<Tag>,
        peel: bool,
    },
    Tag {
        name: String,
        tag: Tag,
    },
    Block([i64; 3]),
    Reorder(Vec<String>),
    Collapse {
        outer: String,
        inner: String,
        name: String,
    },
    Fuse {
        first: String,
        second: String,
    },
    Fission(String),
    Shift {
        name: String,
        by: i64,
    },
    Prefetch {
        array: String,
        over: Vec<String>,
        scope: Scope,
    },
    Inline(String),
    /// Of a temporary, or of the calls that [`tabulated_call`](crate::tabulated_call) marks.
    Precompute {
        name: String,
        over: Vec<String>,
        scope: Option<Scope>,
    },
    Scope {
        temporary: String,
        scope: Scope,
    },
    Layout {
        temporary: String,
        fortran: bool,
        pad: i64,
    },
    /// `value` belongs to the in-order function, and depends only on its parameters.
    Fix {
        name: String,
        value: Value,
        to: i64,
    },
    /// `condition` belongs to the in-order function, and depends only on its parameters.
    Assume {
        condition: Value,
        text: String,
    },
}
