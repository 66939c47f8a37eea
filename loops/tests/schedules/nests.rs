//! Draws loop nests whose indices are all in range, and steps that might apply to them.

use fastrand::Rng;
use itertools::Itertools;

const VARIABLES: [&str; 4] = ["i", "j", "k", "l"];
/// Every array has this many elements along each axis, and every loop's variable is 3 or more short of it.
const EXTENT: &str = "n + m + 6";

pub struct Nest {
    pub source: String,
    /// The names that a step may use.
    loops: Vec<String>,
    temporaries: Vec<&'static str>,
    rng: Rng,
    /// The open loops, and the variables in scope.
    open: Vec<&'static str>,
    scalars: Vec<String>,
    depth: usize,
}

impl Nest {
    pub fn new(rng: &mut Rng) -> Nest {
        let (source, loops, temporaries, open, scalars) = Default::default();
        let mut nest = Nest { source, loops, temporaries, rng: rng.fork(), open, scalars, depth: 1 };
        // With no annotation to go by, the checks stay in the loops.
        let axis = if rng.bool() { EXTENT } else { ":" };
        let (line, plane) = (format!("i64[{axis}]"), format!("i64[{axis}, {axis}]"));
        nest.source = format!(
            "@loops\ndef nest(n: int, m: int, picks: {line}, x: {line}, u: {line}, v: {line}, a: {plane}, p: {plane}, q: {plane}):\n    s = {EXTENT}\n"
        );
        for (name, shape) in [("t", "s"), ("w", "(s, s)")] {
            if rng.u8(0..4) == 0 {
                nest.line(&format!("{name} = zeros(i64, {shape})"));
                nest.temporaries.push(name);
            }
        }
        for _ in 0..rng.usize(1..=2) {
            nest.accumulating();
        }
        nest
    }

    fn line(&mut self, text: &str) {
        self.source += &format!("{}{text}\n", "    ".repeat(self.depth));
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn indented(&mut self, heading: &str, body: impl FnOnce(&mut Nest)) {
        self.line(heading);
        let known = self.scalars.len();
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.scalars.truncate(known);
    }

    fn index(&mut self, usual: Option<&str>) -> String {
        let Some(any) = self.rng.choice(self.open.clone()) else { return self.rng.u8(0..3).to_string() };
        let var = usual.filter(|_| self.rng.u8(0..8) > 0).unwrap_or(any);
        match self.rng.u8(0..24) {
            0..=2 => format!("{var} + 1"),
            3 => format!("{var} + 2"),
            4 => format!("n + m + 3 - {var}"),
            5 => format!("{var} // 2"),
            6 => format!("({var} + {any}) % 3"),
            7 => format!("picks[{var}]"),
            8 => "1".into(),
            _ => var.into(),
        }
    }

    fn place(&mut self, is_written: bool) -> String {
        let is_plane = self.rng.u8(0..4) < if self.open.len() > 1 { 3 } else { 1 };
        let mut names = if is_plane { vec!["p", "q"] } else { vec!["u", "v"] };
        let temporary = if is_plane { "w" } else { "t" };
        names.extend([temporary; 2].into_iter().filter(|name| self.temporaries.contains(name)));
        names.extend([if is_plane { "a" } else { "x" }; 4].into_iter().filter(|_| !is_written));
        let (name, first, last) = (self.pick(&names), self.open.first().copied(), self.open.last().copied());
        match is_plane {
            true => format!("{name}[{}, {}]", self.index(first), self.index(last)),
            false => format!("{name}[{}]", self.index(if is_written { first } else { last })),
        }
    }

    fn value(&mut self, depth: u8) -> String {
        match self.rng.u8(0..if depth == 0 { 6 } else { 12 }) {
            0 => self.index(None),
            1 | 2 if !self.scalars.is_empty() => self.pick(&self.scalars.clone()),
            1..=5 => self.place(false),
            6 => format!("({} if {} else {})", self.value(0), self.condition(), self.value(0)),
            _ => format!(
                "({} {} {})",
                self.value(depth - 1),
                self.pick(&["+", "-", "*", "^"]),
                self.value(depth - 1)
            ),
        }
    }

    fn condition(&mut self) -> String {
        match self.rng.u8(0..3) {
            0 => format!("{} < {}", self.index(None), self.index(None)),
            1 => format!("({}) % 2 == 0", self.index(None)),
            _ => format!("{} > 0", self.place(false)),
        }
    }

    fn update(&mut self, place: &str) {
        let value = self.value(1);
        let text = match self.pick(&["+", "+", "+", "^", "*", "max"]) {
            "max" => format!("{place} = max({place}, {value})"),
            op => format!("{place} {op}= {value}"),
        };
        self.line(&text);
    }

    fn declare(&mut self, value: &str) -> String {
        let name = format!("z{}", self.source.lines().count());
        self.line(&format!("{name} = {value}"));
        name
    }

    /// A loop, perhaps with a variable that it updates and that is stored afterwards.
    fn accumulating(&mut self) {
        let total = (self.rng.u8(0..3) == 0).then(|| self.declare("1"));
        let var = VARIABLES[self.open.len()];
        let mut ranges = ["n", "n", "n", "m", "m", "m", "1, n", "3", "n - 1, -1, -1", "0, m, 2"]
            .map(String::from)
            .to_vec();
        ranges
            .extend(self.open.last().iter().flat_map(|outer| [outer.to_string(), format!("picks[{outer}]")]));
        let range = self.pick(&ranges);
        self.loops.push(var.into());
        self.open.push(var);
        self.indented(&format!("for {var} in range({range}):"), |this| {
            this.scalars.extend(total.clone().filter(|_| this.rng.u8(0..6) == 0));
            for _ in 0..this.pick(&[1, 1, 1, 2, 2, 3]) - usize::from(total.is_some()) {
                this.statement();
            }
            total.iter().for_each(|total| this.update(total));
            if this.rng.u8(0..40) == 0 {
                let condition = this.condition();
                this.line(&format!("if {condition}: break"));
            }
        });
        self.open.pop();
        if let Some(total) = total {
            let place = self.place(true);
            self.line(&format!("{place} = {total}"));
            self.scalars.push(total);
        }
    }

    fn statement(&mut self) {
        let (place, value) = (self.place(true), self.value(2));
        match self.rng.u8(0..16) {
            kind @ 0..=7 if kind < [0, 8, 3, 0][self.open.len()] && self.source.lines().count() < 14 => {
                self.accumulating()
            }
            8 => {
                let condition = self.condition();
                self.indented(&format!("if {condition}:"), Nest::statement);
            }
            9 | 10 => {
                let name = self.declare(&value);
                self.scalars.push(name);
                self.statement();
            }
            11..=13 => self.update(&place),
            _ => self.line(&format!("{place} = {value}")),
        }
    }

    fn some_loops(&mut self, count: usize) -> String {
        let known = self.loops.iter().unique().cloned().collect_vec();
        let mut picked = self.rng.choose_multiple(known, count);
        self.rng.shuffle(&mut picked);
        picked.iter().map(|name| format!("{name:?}")).join(", ")
    }

    /// A step, and the loops that there are after it.
    pub fn step(&mut self) -> (String, Vec<String>) {
        const BLOCKS: [&str; 4] = ["block.x", "block.x", "block.y", "block.z"];
        const INNER: [&str; 8] =
            ["thread.x", "thread.x", "thread.x", "thread.y", "thread.z", "ilp", "vector", "unroll"];
        let mut loops = self.loops.clone();
        let (name, scope) = (self.pick(&loops), self.pick(&["shared", "shared", "private", "global"]));
        let count = self.rng.usize(1..=2);
        let (over, temporary) = (self.some_loops(count), self.rng.choice(self.temporaries.clone()));
        let step = match (self.rng.u8(0..24), temporary) {
            (0, Some(temporary)) => format!("inline({temporary:?})"),
            (1, Some(temporary)) => format!("precompute({temporary:?}, over=[{over}])"),
            (2, Some(temporary)) => format!("scope({temporary:?}, {scope:?})"),
            (3, Some(temporary)) => format!("layout({temporary:?}, order=\"F\", pad=1)"),
            (4..=6, _) if loops.len() > 1 => format!("reorder({})", self.some_loops(count + 1)),
            (7, _) if loops.len() > 1 => {
                let at = self.rng.usize(1..loops.len());
                let pair = loops.splice(at - 1..=at, ["c".to_owned()]).collect_vec();
                format!("collapse({:?}, {:?}, \"c\")", pair[0], pair[1])
            }
            (8, _) if !loops.iter().all_unique() => format!("fuse(\"{name}#1\", \"{name}#2\")"),
            (9, _) => format!("fission({name:?})"),
            (10, _) => format!("shift({name:?}, {})", self.rng.i8(-2..=2)),
            (11..=13, _) => {
                let arrays = ["x", "a", "u", "p", "t"]
                    .into_iter()
                    .filter(|array| self.source.matches(&format!(" {array}[")).count() > 0);
                format!(
                    "prefetch({:?}, over=[{over}], scope={scope:?})",
                    self.rng.choice(arrays.collect_vec()).unwrap_or("x")
                )
            }
            (14 | 15, _) => format!(
                "tag({name:?}, {:?})",
                if name.ends_with("inner") { self.pick(&INNER) } else { self.pick(&BLOCKS) }
            ),
            _ => {
                let parts = |each: &String| {
                    if *each == name {
                        vec![format!("{name}_outer"), format!("{name}_inner")]
                    } else {
                        vec![each.clone()]
                    }
                };
                loops = loops.iter().flat_map(parts).collect();
                let outer =
                    if self.rng.bool() { format!(", outer={:?}", self.pick(&BLOCKS)) } else { String::new() };
                let inner = if self.rng.u8(0..4) > 0 {
                    format!(", inner={:?}", self.pick(&INNER))
                } else {
                    String::new()
                };
                let peel = if self.rng.u8(0..8) == 0 { ", peel=True" } else { "" };
                format!("split({name:?}, {}{outer}{inner}{peel})", self.rng.u8(2..=4))
            }
        };
        (step, loops)
    }

    pub fn accept(&mut self, loops: Vec<String>) {
        self.loops = loops;
    }
}
