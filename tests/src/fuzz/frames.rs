//! The outline of a kernel: its parameters, how its threads find their work, and how they cooperate.

use super::expression::{FLOATS, INTEGERS};
use super::generate::{Frame, Generator, Kind, line};

impl Generator {
    pub fn signature(&mut self) {
        // Arrays of one type can overlap.
        let common = self.scalar_type().0;
        let [a, b, wide, out, spread, g, table] = [":", ":", ":", ":", ":", ":, :", ":, :"].map(|axes| {
            let ty = if self.one_in(2) { common } else { self.scalar_type().0 };
            (ty, format!("{ty}[{}]", if self.one_in(5) { axes.to_owned() + ":1" } else { axes.into() }))
        });
        self.arrays = vec![("a", a.0), ("b", b.0), ("g", g.0), ("wide", wide.0)];
        let [p, q, lane, sums] =
            [INTEGERS, FLOATS, &["f32", "i32", "u8"], INTEGERS].map(|types| self.pick(types));
        let is_told = self.one_in(5);
        match self.frame {
            Frame::Loops => line!(self, "@loops"),
            _ if !is_told => line!(self, "@kernel"),
            _ => line!(
                self,
                "@kernel(merge=({}))",
                self.pick(&["1", "2", "3", "8", "2, 2", "4, 2", "1, 3, 2"])
            ),
        }
        line!(self, "def generated(n: int, m: i32, s: int, p: {p}, q: {q}, a: {}, b: {},", a.1, b.1);
        line!(self, "              g: {}, wide: {}, pairs: Pair[:], quads: vec[{lane}, 4][:],", g.1, wide.1);
        line!(self, "              out: {}, spread: {}, table: {},", out.1, spread.1, table.1);
        line!(self, "              marks: Pair[:], tally: f32[:], sums: {sums}[:]):");
    }

    fn work(&mut self) {
        self.in_range = !self.frame.cooperates();
        let depth = if self.light { self.random.u32(..3) } else { 3 };
        self.suite(depth);
        self.store();
    }

    pub fn body(&mut self) {
        if !self.light {
            line!(self, "scratch = local({}, 4)", self.scalar_type().0);
        }
        if self.frame == Frame::Loops {
            return (0..self.random.u32(1..3)).for_each(|_| self.loop_nest());
        }
        let size = self.pick(&["n", "len(out)", "a.size", "m"]);
        let global = self.pick(&["grid(1)", "grid(1)", "blockIdx.x * blockDim.x + threadIdx.x"]);
        let counts = self.one_in(3);
        match self.frame {
            Frame::Strided if counts => {
                line!(self, "k = {global}");
                line!(self, "while k < {size}:");
                return self.nested(|this| {
                    line!(this, "i = k");
                    this.work();
                    line!(this, "k += gridsize(1)");
                });
            }
            Frame::Strided => {
                line!(self, "for i in range({global}, {size}, gridsize(1)):");
                return self.nested(Generator::work);
            }
            Frame::Plane | Frame::Tile => line!(self, "{} = grid(2)", self.pick(&["j, i", "j, i", "i, j"])),
            Frame::Volume => {
                line!(self, "{} = grid(3)", self.pick(&["j, low, high", "low, high, j", "high, j, low"]));
                line!(self, "i = {}", self.pick(&["high * 8 + low if low < 8 else n", "low * 64 + high"]));
            }
            _ => line!(self, "i = {global}"),
        }
        if self.has_column {
            self.variables.push(("j".into(), Kind::Position));
        }
        if self.one_in(3) {
            let position =
                self.pick(&["threadIdx.x", "blockIdx.x", "gridDim.x", "threadIdx.y", "gridsize(1)"]);
            self.variables.insert(0, (position.into(), Kind::Position));
        }
        if self.frame.cooperates() {
            line!(self, "t = threadIdx.y * blockDim.x + threadIdx.x");
            line!(self, "tile = shared({}, 256)", self.pick(&["i32", "i64", "u8"]));
            if self.frame == Frame::Tile {
                self.tiles()
            } else {
                self.cooperate()
            }
            return self.work();
        }
        self.guarded(size);
    }

    /// The work, for the threads that have an element.
    fn guarded(&mut self, size: &str) {
        let mut inside = match self.random.u32(..8) {
            0 | 1 => {
                self.margin = self.random.i32(1..3);
                format!("{0} <= i < {size} - {0}", self.margin)
            }
            2 if self.careless => format!("i <= {size}"),
            3 => format!("i < {size} and i != {}", self.pick(&["0", "5", "n - 1", "s"])),
            _ => format!("i < {size}"),
        };
        if self.has_column {
            inside += &format!(" and {0} <= j < table.shape[1] - {0}", self.margin);
        }
        if self.one_in(3) {
            line!(self, "if not ({inside}):");
            self.nested(|this| line!(this, "return"));
            self.work();
        } else {
            line!(self, "if {inside}:");
            self.nested(Generator::work);
        }
    }

    /// Loops whose iterations may well depend on each other, through arrays and variables.
    fn loop_nest(&mut self) {
        self.margin = self.random.i32(0..3);
        let (margin, size) = (self.margin, self.pick(&["n", "len(out)", "m"]));
        let rows = match self.random.u32(..6) {
            0 => format!("for i in range({size} - 1 - {margin}, {margin} - 1, -1):"),
            1 => format!("for i in range({margin}, {size} - {margin}, 2):"),
            _ => format!("for i in range({margin}, {size} - {margin}):"),
        };
        self.has_column = self.one_in(2);
        let columns = format!("for j in range({margin}, table.shape[1] - {margin}):");
        let mut heads = [Some(rows), self.has_column.then_some(columns)];
        self.random.shuffle(&mut heads);
        let repeats = self.one_in(5).then(|| "for _ in range(n % 3):".to_owned());
        self.within(&repeats.into_iter().chain(heads.into_iter().flatten()).collect::<Vec<_>>());
        if self.one_in(3) {
            line!(self, "sums[0] += p");
        }
    }

    fn within(&mut self, heads: &[String]) {
        let Some((head, rest)) = heads.split_first() else {
            self.variables.extend(self.has_column.then(|| ("j".into(), Kind::Position)));
            return self.work();
        };
        line!(self, "{head}");
        self.nested(|this| this.within(rest));
    }

    /// The shape of a tiled matrix product or transpose.
    fn tiles(&mut self) {
        let (ty, pad) = (self.pick(&["i32", "f32", "i16", "f64"]), self.random.u32(16..18));
        line!(self, "left, right = shared({ty}, (16, {pad})), shared({ty}, (16, 16))");
        line!(self, "x, y, total = threadIdx.x, threadIdx.y, {ty}(0)");
        line!(self, "for k in range(0, {}, 16):", self.pick(&["g.shape[1]", "min(n, 40)", "1"]));
        self.nested(|this| {
            this.variables.push(("k".into(), Kind::Position));
            let at = this.pick(&["y, x", "x, y"]);
            line!(this, "left[{at}] = g[i, k + x] if i < len(g) and k + x < g.shape[1] else 0");
            line!(this, "right[y, x] = {}", this.number(1));
            line!(this, "syncthreads()");
            line!(this, "for z in range({}):", this.pick(&["16", "16", "4", "min(16, n)"]));
            let term = this.pick(&["left[y, z] * right[z, x]", "left[z, x] - right[x, z]", "left[x, y] * z"]);
            this.nested(|this| line!(this, "total += {term}"));
            line!(this, "syncthreads()");
        });
        line!(self, "p += int(total)");
    }

    pub fn cooperate(&mut self) {
        let (name, ty) = (self.fresh("w"), self.pick(&["i32", "u32", "i64"]));
        let (value, condition) = (format!("{ty}({})", self.integer(1)), self.condition(1));
        let form = self.random.u32(..if self.light { 8 } else { 12 });
        if form < 4 {
            line!(self, "syncthreads()");
            line!(self, "tile[t] = {value}");
            line!(self, "syncthreads()");
        }
        let result = match form {
            0 => format!("tile[{} % (blockDim.x * blockDim.y)]", self.position(1)),
            1 => self
                .pick(&["tile[blockDim.x - 1 - threadIdx.x]", "tile[t ^ 1]", "tile[max(t - 1, 0)]"])
                .into(),
            2 | 3 => self.tree(form == 2),
            4 => format!("shfl_sync(0xffffffff, {value}, {} % 32, width=32)", self.position(1)),
            5 | 6 => {
                let (way, width) = (self.pick(&["up", "down", "xor"]), self.pick(&["8", "32"]));
                let distance = self.pick(&["1", "2", "5"]);
                format!("shfl_{way}_sync(0xffffffff, {value}, {distance}, width={width})")
            }
            7 => format!("{}_sync(0xffffffff, {condition})", self.pick(&["ballot", "any", "all"])),
            8 => format!("syncthreads_{}({condition})", self.pick(&["count", "and", "or"])),
            _ => {
                let group = self.pick(&["warp", "block"]);
                format!("{group}_{}({value})", self.pick(&["sum", "min", "max", "scan"]))
            }
        };
        line!(self, "{name}: {ty} = {result}");
        self.variables.push((name, Kind::Integer));
    }

    /// Adds up `tile` by halves.
    fn tree(&mut self, counted: bool) -> String {
        let half = self.fresh("k");
        if counted {
            line!(self, "for {half} in (16, 8, 4):");
        } else {
            line!(self, "{half} = blockDim.x // 2");
            line!(self, "while {half} > 0:");
        }
        self.nested(|this| {
            line!(this, "if t < {half}:");
            this.nested(|this| line!(this, "tile[t] += tile[t + {half}]"));
            line!(this, "syncthreads()");
            if !counted {
                line!(this, "{half} //= 2");
            }
        });
        "tile[0]".into()
    }
}
