//! Random, well-typed thread kernels that end, and whose result does not depend on the order of their threads.
//!
//! A thread writes only what is its own: `out[i]`, `marks[i]`, four of `spread` and row `i` of `table`, or in two dimensions
//! `table[i, j]`. Atomics commute and their results are dropped. Barriers and warp operations stand only where
//! the whole block arrives.

use fastrand::Rng;

use super::expression::{FLOATS, INTEGERS};

const HEAD: &str = "\
@struct
class Pair:
    tag: i16
    weight: f32

def steps(value, count):
    total = int(value)
    for k in range(count % 4):
        if total % 5 == k:
            return total + k
        total = total * 3 + 1
    return total

";

#[derive(Clone, Debug)]
pub struct Kernel {
    pub seed: u64,
    pub source: String,
    pub frame: Frame,
}

/// How threads find their work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    Line,
    /// A loop over the elements, a grid apart.
    Strided,
    Plane,
    /// Whole warps, which share memory and synchronise.
    Team,
    Volume,
    /// A team of 16 by 16.
    Tile,
    /// A loop kernel, with no float sums, since it may regroup them.
    Loops,
}

impl Frame {
    pub fn cooperates(self) -> bool {
        matches!(self, Frame::Team | Frame::Tile)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Float,
    /// An `int` that is never assigned.
    Position,
}

pub struct Generator {
    pub random: Rng,
    pub source: String,
    pub indent: usize,
    pub variables: Vec<(String, Kind)>,
    names: usize,
    /// The arrays of scalars, with their types.
    pub arrays: Vec<(&'static str, &'static str)>,
    atomic: &'static str,
    /// Whether it is small and regular, as a kernel must be for its threads to be merged.
    pub light: bool,
    /// How far `i` and `j` are from the arrays' edges.
    pub margin: i32,
    /// Whether it may fault.
    pub careless: bool,
    /// Whether `i` indexes the arrays' first axes.
    pub in_range: bool,
    pub has_column: bool,
    /// Whether every thread of the block is here.
    together: bool,
    pub frame: Frame,
    /// Whether the innermost loop is one that a thread may leave by itself.
    in_loop: bool,
}

macro_rules! write_line {
    ($self:ident, $($text:tt)*) => {{
        let text = format!($($text)*);
        $self.source += &format!("{}{text}\n", "    ".repeat($self.indent));
    }};
}
pub(super) use write_line as line;

pub fn generate(seed: u64) -> Kernel {
    let mut random = Rng::with_seed(seed);
    use Frame::*;
    let frames = [Line, Line, Line, Strided, Plane, Plane, Volume, Team, Team, Tile, Loops, Loops];
    let frame = frames[random.usize(..frames.len())];
    let mut generator = Generator {
        atomic: ["add", "add", "sub", "min", "max", "and", "or", "xor"][random.usize(..8)],
        light: frame == Loops || random.u32(..3) > 0,
        margin: 0,
        careless: random.u32(..4) == 0,
        random,
        source: HEAD.into(),
        indent: 0,
        variables: [("p", Kind::Integer), ("q", Kind::Float), ("i", Kind::Position)]
            .map(|(name, kind)| (name.into(), kind))
            .into(),
        names: 0,
        arrays: Vec::new(),
        in_range: false,
        has_column: matches!(frame, Plane | Volume | Tile),
        together: frame.cooperates(),
        frame,
        in_loop: false,
    };
    generator.signature();
    generator.nested(Generator::body);
    Kernel { seed, source: generator.source, frame }
}

impl Generator {
    /// How deep a statement's expression goes.
    fn depth(&self) -> u32 {
        2 - u32::from(self.light)
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    pub fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    pub fn variable(&mut self, kind: Kind) -> String {
        let names: Vec<_> = self.variables.iter().filter(|variable| variable.1 == kind).collect();
        // The later ones are likelier, so that values flow on.
        names[self.random.usize(..names.len()).max(self.random.usize(..names.len()))].0.clone()
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn scalar_type(&mut self) -> (&'static str, Kind) {
        if self.frame != Frame::Loops && self.one_in(3) {
            (self.pick(FLOATS), Kind::Float)
        } else {
            (self.pick(INTEGERS), Kind::Integer)
        }
    }

    /// Writes an indented suite, whose variables end with it.
    pub fn nested(&mut self, write: impl FnOnce(&mut Generator)) {
        let outer = (self.variables.len(), self.in_range, self.together, self.in_loop);
        self.indent += 1;
        write(self);
        self.indent -= 1;
        self.variables.truncate(outer.0);
        (self.in_range, self.together, self.in_loop) = (outer.1, outer.2, outer.3);
    }

    pub fn suite(&mut self, depth: u32) {
        for _ in 0..self.random.u32(1..=depth + 1) {
            match self.random.u32(..if depth == 0 { 8 } else { 13 }) {
                _ if self.together && self.one_in(3) => self.cooperate(),
                0 | 1 => self.declare(),
                2..5 => self.assign(),
                5 | 6 => self.store(),
                7 => self.jump(),
                8 | 9 => self.branch(depth - 1),
                _ => self.repeat(depth - 1),
            }
        }
    }

    fn declare(&mut self) {
        let ((ty, kind), name, depth) =
            (self.scalar_type(), self.fresh("v"), self.random.u32(1..4) - u32::from(self.light));
        if self.one_in(4) {
            line!(self, "{name} = {}", self.position(2));
            return self.variables.push((name, Kind::Position));
        }
        line!(self, "{name}: {ty} = {}", self.of_kind(kind, depth));
        self.variables.push((name, kind));
    }

    fn assign(&mut self) {
        let kind = self.scalar_type().1;
        let (name, value) = (self.variable(kind), self.of_kind(kind, self.depth()));
        match self.random.u32(..8) {
            0 if !self.light => line!(self, "scratch[{}] = {value}", self.index("4")),
            1 => {
                let other = self.variable(kind);
                line!(self, "{name}, {other} = {other}, {name}");
            }
            2 => line!(self, "{name} += sum(int(g[{}, k]) for k in range(g.shape[1]))", self.index("len(g)")),
            _ => line!(self, "{name} {} {value}", self.pick(&["=", "+=", "+=", "-=", "*="])),
        }
    }

    pub fn store(&mut self) {
        if !self.in_range {
            let column = if self.has_column { " and j < table.shape[1]" } else { "" };
            line!(self, "if i < len(out){column}:");
            return self.nested(|this| {
                (this.in_range, this.together) = (true, false);
                this.store();
            });
        }
        let is_loops = self.frame == Frame::Loops;
        let kind = self.scalar_type().1;
        let (value, operator) = (self.of_kind(kind, self.depth()), self.pick(&["=", "=", "+="]));
        let value = format!("{value} + {} + {}", self.variable(Kind::Integer), self.variable(Kind::Integer));
        match self.random.u32(..12) {
            0 | 6 | 7 if is_loops => self.dependent_store(&value),
            0 => (0..self.random.u32(1..3)).for_each(|_| {
                let at = self.index("len(sums)");
                line!(self, "atomic_{}(sums, {at}, sums.dtype({value}))", self.atomic)
            }),
            // These sums are exact, in any order.
            6 => line!(
                self,
                "atomic_add(tally, {}, ({}) & 3)",
                self.pick(&["0", "0", "i % 2"]),
                self.integer(1)
            ),
            _ if self.has_column => line!(self, "table[i, j] {operator} {value}"),
            1 | 2 => line!(self, "table[i, {}] {operator} {value}", self.index("table.shape[1]")),
            7 | 8 => {
                let lanes: Vec<_> = (0..4).filter(|_| !self.one_in(8)).collect();
                for k in if lanes.is_empty() { vec![0] } else { lanes } {
                    line!(self, "spread[4 * i + {k}] {operator} {}", self.of_kind(kind, 0));
                }
            }
            3 => line!(self, "marks[i] = Pair({}, {})", self.integer(1), self.float(1)),
            4 if !is_loops => line!(self, "marks[i].{} {operator} {value}", self.pick(&["tag", "weight"])),
            5 => line!(self, "out[i] = {}", self.variable(Kind::Float)),
            _ => line!(self, "out[i] {operator} {value}"),
        }
    }

    /// A store that other iterations may make too, or that reads what they write.
    fn dependent_store(&mut self, value: &str) {
        let [to, from] = [(); 2].map(|()| self.near("i", "len(out)"));
        match self.random.u32(..6) {
            0 | 1 => {
                line!(self, "sums[{}] {} {value}", self.index("len(sums)"), self.pick(&["+=", "^=", "="]))
            }
            2 => line!(self, "sums[0] = {}(sums[0], sums.dtype({value}))", self.pick(&["min", "max"])),
            3 | 4 if self.has_column => {
                line!(self, "table[i, j] = table[{from}, {}] + {value}", self.near("j", "table.shape[1]"))
            }
            _ => line!(self, "out[{to}] = out[{from}] + {value}"),
        }
    }

    /// Updates and reads back a thread's own places, which a loop may keep in registers.
    fn accumulate(&mut self) {
        for _ in 0..self.random.u32(1..3) {
            let own =
                ["out[i]", "out[i]", "marks[i].tag", "spread[4 * i]", "spread[4 * i + 1]", "table[i, 0]"];
            let place = if self.has_column { "table[i, j]" } else { self.pick(&own) };
            line!(self, "{place} += {}", self.integer(0));
            if self.one_in(3) {
                line!(self, "p += int({place})");
            }
        }
    }

    fn jump(&mut self) {
        let condition = self.condition(1);
        if self.careless && self.one_in(6) {
            return line!(self, "assert {condition} or i != n - 2");
        }
        let jump = match self.frame {
            _ if self.in_loop => self.pick(&["break", "continue"]),
            Frame::Team | Frame::Tile | Frame::Loops => "pass",
            _ => "return",
        };
        line!(self, "if {condition}:");
        self.nested(|this| line!(this, "{jump}"));
    }

    fn branch(&mut self, depth: u32) {
        let together = self.together && self.one_in(2);
        let condition =
            if together { format!("({} + blockIdx.x) % 3 != 0", self.size()) } else { self.condition(2) };
        for opening in [format!("if {condition}:"), "else:".into()].into_iter().take(self.random.usize(1..3))
        {
            line!(self, "{opening}");
            self.nested(|this| {
                this.together = together;
                this.suite(depth);
            });
        }
    }

    fn repeat(&mut self, depth: u32) {
        let (name, together) = (self.fresh("k"), self.together && self.one_in(2));
        let form = if together {
            0
        } else {
            self.random.u32(..7) / if self.light && self.one_in(2) { 3 } else { 1 }
        };
        let unroll = self.pick(&["", "", "", ", unroll=2", ", unroll=3", ", unroll=False"]);
        let start = self.position(1);
        match form {
            0 => line!(self, "for {name} in range({}{unroll}):", self.pick(&["3", "4", "n % 4", "1, 6, 2"])),
            1 => line!(self, "for {name} in range(g.shape[1]{unroll}):"),
            2 => line!(self, "for {name} in range({}, unroll=True):", self.pick(&["2", "-1, 2", "3, 0, -1"])),
            3 => line!(
                self,
                "for {name} in range({start} % 9, {} % 9, {}{unroll}):",
                self.position(1),
                self.pick(&["1", "-1", "2", "-3", "m % 5 - 2 | 1"])
            ),
            4 => line!(self, "for {name} in range(max(i - 2, 0), min(i + 3, len(b)){unroll}):"),
            5 => line!(self, "for {name}, each in enumerate(b[{start} % 7:9:2]):"),
            _ => {
                line!(self, "{name} = {start} % 6");
                line!(self, "while {name} < 5 and {}:", self.condition(0));
            }
        }
        let total = if self.frame == Frame::Loops { "p" } else { "q" };
        self.nested(|this| {
            (this.together, this.in_loop) = (together, !together);
            match form {
                1 if this.in_range => line!(this, "{total} += g[i, {name}]"),
                4 => line!(this, "{total} += b[{name}]"),
                5 => line!(this, "p += int(each)"),
                6 => line!(this, "{name} += 1"),
                _ => {}
            }
            this.variables.push((name, Kind::Position));
            if this.in_range && this.one_in(3) { this.accumulate() } else { this.suite(depth) }
        });
    }
}
