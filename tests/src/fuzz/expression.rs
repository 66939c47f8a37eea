//! Random expressions whose value is the same on every device: no maths library, and no sign or bits of a NaN.

use super::generate::{Frame, Generator, Kind};

pub const INTEGERS: &[&str] = &["i8", "i16", "i32", "i32", "i64", "i64", "u8", "u16", "u32", "u32", "u64"];
pub const FLOATS: &[&str] = &["f32", "f32", "f32", "f64", "f64", "f16", "bf16"];

const SMALL: &[&str] = &["0", "1", "1", "2", "2", "3", "4", "5", "7", "8", "16", "31", "-1", "-2", "-3"];
const LARGE: &[&str] = &[
    "32",
    "63",
    "64",
    "127",
    "255",
    "256",
    "-128",
    "65535",
    "1000003",
    "2147483647",
    "2147483648",
    "-2147483648",
    "4294967295",
    "4294967296",
    "4611686018427387904",
    "9223372036854775807",
    "-9223372036854775807",
];
const FRACTIONS: &[&str] =
    &["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "0.1", "3.0", "-2.75", "1e10", "1e-30"];

impl Generator {
    pub fn of_kind(&mut self, kind: Kind, depth: u32) -> String {
        if kind == Kind::Float { self.float(depth) } else { self.integer(depth) }
    }

    pub fn number(&mut self, depth: u32) -> String {
        if self.one_in(3) { self.float(depth) } else { self.integer(depth) }
    }

    fn constant(&mut self) -> &'static str {
        if self.one_in(4) { self.pick(LARGE) } else { self.pick(SMALL) }
    }

    /// A right operand. The left one is never a constant, so the front end has nothing to fold and refuse.
    fn operand(&mut self, kind: Kind, depth: u32) -> String {
        match kind {
            _ if !self.one_in(3) => self.of_kind(kind, depth),
            Kind::Float => self.pick(FRACTIONS).into(),
            _ => self.constant().into(),
        }
    }

    pub fn integer(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(Kind::Integer) };
        let (a, b, ty) = (self.integer(depth), self.operand(Kind::Integer, depth), self.pick(INTEGERS));
        let coin = self.one_in(2);
        match self.random.u32(..24) {
            0..7 => format!("({a} {} {b})", self.pick(&["+", "+", "-", "-", "*", "*"])),
            7..9 => format!("({a} {} {b})", self.pick(&["&", "|", "^"])),
            9 => format!(
                "({ty}({a}) {} {})",
                self.pick(&["<<", ">>"]),
                self.pick(&["1", "2", "5", "31", "32", "40"])
            ),
            10 if coin => format!("({ty}({a}) {} {})", self.pick(&["<<", ">>"]), self.integer(depth)),
            10 => format!("({ty}({a}) {} ({} - 3))", self.pick(&["<<", ">>"]), self.position(0)),
            11 | 12 => format!(
                "({a} {} {})",
                self.pick(&["//", "%"]),
                self.pick(&["1", "2", "3", "4", "7", "16", "1000"])
            ),
            13 => format!("({ty}({a}) {} {ty}({} | 1))", self.pick(&["//", "%"]), self.integer(depth)),
            14 => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            15 => format!("{}({a} + 0)", self.pick(&["-", "~", "abs"])),
            16 => format!("{}({ty}({a}))", self.pick(&["popc", "clz", "ctz", "ffs", "brev"])),
            17 => format!("({ty}({a}) if {} else {ty}({}))", self.condition(depth), self.integer(depth)),
            18 => format!("selp({}, {ty}({a}), {ty}({}))", self.condition(depth), self.integer(depth)),
            19 => format!("mulhi({ty}({a}), {ty}({}))", self.integer(depth)),
            20 => format!("{ty}({})", self.float(depth)),
            21 => format!("{ty}({})", self.condition(depth)),
            22 if !self.light => format!("steps({a}, {})", self.position(1)),
            _ => format!("{ty}({a})"),
        }
    }

    pub fn float(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(Kind::Float) };
        let (a, b, ty) = (self.float(depth), self.operand(Kind::Float, depth), self.pick(FLOATS));
        match self.random.u32(..14) {
            0..6 => format!("({a} {} {b})", self.pick(&["+", "+", "-", "*", "*", "/"])),
            6 => format!("{}({a}, {b})", self.pick(&["min", "max", "fmin", "fmax"])),
            7 => format!("{}({a})", self.pick(&["-", "abs", "sqrt", "floor", "ceil", "trunc", "rint"])),
            8 => format!("fma({a}, {b}, {})", self.float(depth)),
            9 => format!("({a} if {} else {b})", self.condition(depth)),
            10 => format!("{ty}({})", self.integer(depth)),
            11 => format!("({a} * {})", self.integer(depth)),
            12 => format!(
                "(complex({a}, {b}) * complex({}, 2.0)).{}",
                self.float(depth),
                self.pick(&["real", "imag"])
            ),
            _ => format!("{ty}({a})"),
        }
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let test = self.pick(&["<", "<", "<=", ">", ">=", "==", "!="]);
        match self.random.u32(..if depth == 0 { 5 } else { 10 }) {
            0..3 => format!("({} {test} {})", self.position(1), self.position(1)),
            3 => format!("({} {test} {})", self.position(1), self.pick(SMALL)),
            4 | 5 => format!("({} {test} {})", self.integer(depth), self.operand(Kind::Integer, depth)),
            6 => format!("({} {test} {})", self.float(depth - 1), self.operand(Kind::Float, depth - 1)),
            7 => format!("(not {})", self.condition(depth - 1)),
            _ => format!(
                "({} {} {})",
                self.condition(depth - 1),
                self.pick(&["and", "or", "&"]),
                self.condition(depth - 1)
            ),
        }
    }

    /// An `int` made of positions, sizes and loop variables: what the range analysis reasons about.
    pub fn position(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1).filter(|_| !self.one_in(3)) else {
            return if self.one_in(3) { self.size() } else { self.variable(Kind::Position) };
        };
        let (a, small) = (self.position(depth), self.pick(&["1", "1", "2", "3", "4", "8"]));
        match self.random.u32(..12) {
            0..4 => format!("({a} {} {small})", self.pick(&["+", "-"])),
            4 | 5 => format!("({a} {} {})", self.pick(&["+", "+", "-", "-", "*"]), self.position(depth)),
            6..9 => format!("({a} {} {small})", self.pick(&["*", "//", "%", ">>", "<<", "&", "^"])),
            9 => format!("{}({a}, {})", self.pick(&["min", "max"]), self.position(depth)),
            10 => format!("int({}({a}))", self.pick(INTEGERS)),
            _ => format!("({a} {} {})", self.pick(&["+", "*", "-"]), self.constant()),
        }
    }

    /// A value that every thread of the launch shares.
    pub fn size(&mut self) -> String {
        let sizes =
            ["n", "n", "m", "s", "len(a)", "b.size", "len(out)", "g.shape[0]", "g.shape[1]", "blockDim.x"];
        self.pick(&sizes[..sizes.len() - usize::from(self.frame == Frame::Loops)]).into()
    }

    fn leaf(&mut self, kind: Kind) -> String {
        match self.random.u32(..7) {
            0..3 => self.load(kind),
            3 if kind == Kind::Integer => self.position(1),
            _ => self.variable(kind),
        }
    }

    /// An index into an axis. In a careless kernel it is sometimes out of range.
    pub fn index(&mut self, extent: &str) -> String {
        let at = self.position(1);
        match self.random.u32(..10) {
            0 | 1 if self.careless => at,
            2 if self.careless => format!("min({at}, {extent})"),
            0..4 => format!("{at} % {extent}"),
            4 | 5 => format!("max(min({at}, {extent} - 1), 0)"),
            6 => format!("int({}) % {extent}", self.variable(Kind::Integer)),
            7 => self.pick(&["0", "-1"]).into(),
            _ => format!("{} % {extent}", self.variable(Kind::Position)),
        }
    }

    /// A neighbour of a position, kept in range in one of the ways that stencils use.
    pub fn near(&mut self, at: &str, extent: &str) -> String {
        let by = self.random.i32(1..4);
        match self.random.u32(..10) {
            0 => format!("min({at} + {by}, {extent} - 1)"),
            1 => format!("max({at} - {by}, 0)"),
            2 => format!("({at} {} {by}) % {extent}", self.pick(&["+", "-"])),
            3 => format!("({at} - 1 if {at} > 0 else {extent} - 1)"),
            4 => format!("({at} if {at} == {extent} - 1 else {at} + 1)"),
            5 => format!("{extent} - 1 - {at}"),
            6 => format!("{at} // {by}"),
            _ => format!("{at} + {}", self.random.i32(-self.margin..=self.margin)),
        }
    }

    fn load(&mut self, kind: Kind) -> String {
        let names = ["a", "a", "b", "g", "g", "wide", "pairs", "quads", "scratch"];
        let name = self.pick(&names[..names.len() - usize::from(self.light)]);
        let (own, at) = (self.in_range && !self.one_in(if self.light { 8 } else { 3 }), self.position(1));
        let element = match name {
            "g" if own && self.has_column && self.one_in(2) => {
                format!("g[{}, {}]", self.near("i", "len(g)"), self.near("j", "g.shape[1]"))
            }
            "wide" if own => {
                format!("wide[{}]", self.pick(&["4 * i", "4 * i + 1", "4 * i + 3", "2 * i + 1", "i + n"]))
            }
            "a" | "b" if own && self.one_in(2) => {
                format!("{name}[{}]", self.near("i", &format!("len({name})")))
            }
            "g" if own => {
                format!("g[i, {}]", if self.has_column { "j".into() } else { self.index("g.shape[1]") })
            }
            "g" if self.one_in(3) => format!("g.T[{}][{}]", self.index("g.shape[1]"), self.index("len(g)")),
            "g" if self.one_in(4) => format!("g.flat[{}]", self.index("g.size")),
            "g" => format!("g[{}, {}]", self.index("g.shape[0]"), self.index("g.shape[1]")),
            "scratch" => format!("scratch[{}]", self.index("4")),
            _ if own => format!("{name}[i]"),
            _ if self.one_in(5) => format!("{name}[::-1][{}]", self.index(&format!("len({name})"))),
            "a" | "b" if self.one_in(2) => {
                let [above, below] = [["0 <=", "0 <", "-1 <=", "-1 <"], ["<", "<", "<=", "<"]]
                    .map(|tests| if self.careless { self.pick(&tests) } else { tests[0] });
                format!("({name}[{at}] if {above} {at} {below} len({name}) else {name}[0])")
            }
            _ => format!("{name}[{}]", self.index(&format!("len({name})"))),
        };
        let element = match name {
            "pairs" => format!("{element}.{}", self.pick(&["tag", "weight"])),
            "quads" => format!("({element} * 2)[{}]", self.random.u32(..4)),
            _ => element,
        };
        let is_float =
            self.arrays.iter().find(|array| array.0 == name).map(|array| FLOATS.contains(&array.1));
        match kind {
            _ if is_float == Some(kind == Kind::Float) => element,
            Kind::Float => format!("{}({element})", self.pick(FLOATS)),
            _ => format!("{}({element})", self.pick(INTEGERS)),
        }
    }
}
