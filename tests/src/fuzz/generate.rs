//! Random, well-typed thread kernels that end, and whose result does not depend on the order of their threads.
//!
//! A thread writes only what is its own: `out[i]`, `marks[i]` and row `i` of `table`, or in two dimensions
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

@kernel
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
    source: String,
    indent: usize,
    variables: Vec<(String, Kind)>,
    names: usize,
    /// The arrays of scalars, with their types.
    pub arrays: Vec<(&'static str, &'static str)>,
    atomic: &'static str,
    /// Whether it may fault.
    pub careless: bool,
    /// Whether `i` indexes the arrays' first axes.
    pub in_range: bool,
    pub has_column: bool,
    /// Whether every thread of the block is here.
    together: bool,
    frame: Frame,
    /// Whether the innermost loop is one that a thread may leave by itself.
    in_loop: bool,
}

macro_rules! line {
    ($self:ident, $($text:tt)*) => {{
        let text = format!($($text)*);
        $self.source += &format!("{}{text}\n", "    ".repeat($self.indent));
    }};
}

pub fn generate(seed: u64) -> Kernel {
    let mut random = Rng::with_seed(seed);
    let frame = [Frame::Line, Frame::Line, Frame::Strided, Frame::Plane, Frame::Team][random.usize(..5)];
    let mut generator = Generator {
        atomic: ["add", "add", "sub", "min", "max", "and", "or", "xor"][random.usize(..8)],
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
        has_column: frame == Frame::Plane,
        together: frame == Frame::Team,
        frame,
        in_loop: false,
    };
    generator.signature();
    generator.nested(Generator::body);
    Kernel { seed, source: generator.source, frame }
}

impl Generator {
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

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn scalar_type(&mut self) -> (&'static str, Kind) {
        if self.one_in(3) { (self.pick(FLOATS), Kind::Float) } else { (self.pick(INTEGERS), Kind::Integer) }
    }

    fn signature(&mut self) {
        // Arrays of one type can overlap.
        let common = self.scalar_type().0;
        let [a, b, out, g, table] = [":", ":", ":", ":, :", ":, :"].map(|axes| {
            let ty = if self.one_in(2) { common } else { self.scalar_type().0 };
            (ty, format!("{ty}[{}]", if self.one_in(5) { axes.to_owned() + ":1" } else { axes.into() }))
        });
        self.arrays = vec![("a", a.0), ("b", b.0), ("g", g.0)];
        let [p, q, lane, sums] =
            [INTEGERS, FLOATS, &["f32", "i32", "u8"], INTEGERS].map(|types| self.pick(types));
        line!(self, "def generated(n: int, m: i32, p: {p}, q: {q}, a: {}, b: {}, g: {},", a.1, b.1, g.1);
        line!(self, "              pairs: Pair[:], quads: vec[{lane}, 4][:],");
        line!(self, "              out: {}, table: {}, marks: Pair[:], sums: {sums}[:]):", out.1, table.1);
    }

    /// Writes an indented suite, whose variables end with it.
    fn nested(&mut self, write: impl FnOnce(&mut Generator)) {
        let outer = (self.variables.len(), self.in_range, self.together, self.in_loop);
        self.indent += 1;
        write(self);
        self.indent -= 1;
        self.variables.truncate(outer.0);
        (self.in_range, self.together, self.in_loop) = (outer.1, outer.2, outer.3);
    }

    fn body(&mut self) {
        let size = self.pick(&["n", "len(out)", "a.size", "m"]);
        let work = |this: &mut Generator| {
            this.in_range = this.frame != Frame::Team;
            this.suite(3);
            this.store();
        };
        line!(self, "scratch = local({}, 4)", self.scalar_type().0);
        let global = self.pick(&["grid(1)", "grid(1)", "blockIdx.x * blockDim.x + threadIdx.x"]);
        match self.frame {
            Frame::Strided => {
                line!(self, "for i in range({global}, {size}, gridsize(1)):");
                return self.nested(work);
            }
            Frame::Plane => line!(self, "{} = grid(2)", self.pick(&["j, i", "j, i", "i, j"])),
            _ => line!(self, "i = {global}"),
        }
        if self.one_in(3) {
            let position =
                self.pick(&["threadIdx.x", "blockIdx.x", "gridDim.x", "threadIdx.y", "gridsize(1)"]);
            self.variables.insert(0, (position.into(), Kind::Position));
        }
        if self.frame == Frame::Team {
            line!(self, "tile = shared({}, 128)", self.pick(&["i32", "i64", "u8"]));
            self.suite(3);
            return work(self);
        }
        let mut inside = match self.random.u32(..6) {
            0 => format!("0 < i < {size} - 1"),
            1 if self.careless => format!("i <= {size}"),
            _ => format!("i < {size}"),
        };
        if self.has_column {
            self.variables.push(("j".into(), Kind::Position));
            inside += " and j < table.shape[1]";
        }
        if self.one_in(3) {
            line!(self, "if not ({inside}):");
            self.nested(|this| line!(this, "return"));
            work(self);
        } else {
            line!(self, "if {inside}:");
            self.nested(work);
        }
    }

    fn suite(&mut self, depth: u32) {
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
        let ((ty, kind), name, depth) = (self.scalar_type(), self.fresh("v"), self.random.u32(1..4));
        if self.one_in(4) {
            line!(self, "{name} = {}", self.position(2));
            return self.variables.push((name, Kind::Position));
        }
        line!(self, "{name}: {ty} = {}", self.of_kind(kind, depth));
        self.variables.push((name, kind));
    }

    fn assign(&mut self) {
        let kind = self.scalar_type().1;
        let (name, value) = (self.variable(kind), self.of_kind(kind, 2));
        match self.random.u32(..8) {
            0 => line!(self, "scratch[{}] = {value}", self.index("4")),
            1 => {
                let other = self.variable(kind);
                line!(self, "{name}, {other} = {other}, {name}");
            }
            2 => line!(self, "{name} += sum(int(g[{}, k]) for k in range(g.shape[1]))", self.index("len(g)")),
            _ => line!(self, "{name} {} {value}", self.pick(&["=", "+=", "+=", "-=", "*="])),
        }
    }

    fn store(&mut self) {
        if !self.in_range {
            line!(self, "if i < len(out):");
            return self.nested(|this| {
                (this.in_range, this.together) = (true, false);
                this.store();
            });
        }
        let (value, operator) = (self.number(2), self.pick(&["=", "=", "+="]));
        let value = format!("{value} + {} + {}", self.variable(Kind::Integer), self.variable(Kind::Integer));
        match self.random.u32(..9) {
            0 => {
                let at = self.index("len(sums)");
                line!(self, "atomic_{}(sums, {at}, sums.dtype({value}))", self.atomic)
            }
            _ if self.has_column => line!(self, "table[i, j] {operator} {value}"),
            1 | 2 => line!(self, "table[i, {}] {operator} {value}", self.index("table.shape[1]")),
            3 => line!(self, "marks[i] = Pair({}, {})", self.integer(1), self.float(1)),
            4 => line!(self, "marks[i].{} {operator} {value}", self.pick(&["tag", "weight"])),
            5 => line!(self, "out[i] = {}", self.variable(Kind::Float)),
            _ => line!(self, "out[i] {operator} {value}"),
        }
    }

    fn jump(&mut self) {
        let condition = self.condition(1);
        if self.careless && self.one_in(6) {
            return line!(self, "assert {condition} or i != n - 2");
        }
        let jump = match self.frame {
            _ if self.in_loop => self.pick(&["break", "continue"]),
            Frame::Team => "pass",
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
        let form = if together { 0 } else { self.random.u32(..7) };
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
        self.nested(|this| {
            (this.together, this.in_loop) = (together, !together);
            match form {
                1 if this.in_range => line!(this, "q += g[i, {name}]"),
                4 => line!(this, "q += b[{name}]"),
                5 => line!(this, "p += int(each)"),
                6 => line!(this, "{name} += 1"),
                _ => {}
            }
            this.variables.push((name, Kind::Position));
            this.suite(depth);
        });
    }

    fn cooperate(&mut self) {
        let (name, ty) = (self.fresh("w"), self.pick(&["i32", "u32", "i64"]));
        let (value, condition) = (format!("{ty}({})", self.integer(1)), self.condition(1));
        let result = match self.random.u32(..8) {
            0 | 1 => {
                line!(self, "syncthreads()");
                line!(self, "tile[threadIdx.x] = {value}");
                line!(self, "syncthreads()");
                format!("tile[{} % blockDim.x]", self.position(1))
            }
            2 => format!("shfl_sync(0xffffffff, {value}, {} % 32, width=32)", self.position(1)),
            3 => {
                let (way, width) = (self.pick(&["up", "down", "xor"]), self.pick(&["8", "32"]));
                format!(
                    "shfl_{way}_sync(0xffffffff, {value}, {}, width={width})",
                    self.pick(&["1", "2", "5"])
                )
            }
            4 => format!("{}_sync(0xffffffff, {condition})", self.pick(&["ballot", "any", "all"])),
            5 => format!("syncthreads_{}({condition})", self.pick(&["count", "and", "or"])),
            _ => format!(
                "{}_{}({value})",
                self.pick(&["warp", "block"]),
                self.pick(&["sum", "min", "max", "scan"])
            ),
        };
        line!(self, "{name}: {ty} = {result}");
        self.variables.push((name, Kind::Integer));
    }
}
