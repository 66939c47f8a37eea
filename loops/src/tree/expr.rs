//! Expressions: immutable, shared, and compared by a hash of their structure.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;

use kcc_ir::{Axis, Const, Op, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::Xxh3Default;

/// A loop's variable, or an integer that the host has fetched. No two loops have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub u32);

/// An array or a scalar variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ArrayId(pub u32);

impl ArrayId {
    /// Behind a pointer that cannot be traced: it may be any array.
    pub const UNKNOWN: ArrayId = ArrayId(0);
    /// What printing and foreign calls write, which keeps them in order.
    pub const OUTPUT: ArrayId = ArrayId(1);

    /// For sets that may hold more arrays than they should.
    pub fn bit(self) -> u64 {
        1 << (self.0 % 64)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Const(u64),
    /// One of the kernel's slots. An extent is never negative.
    Slot {
        index: u32,
        extent: bool,
    },
    Var(Var),
    /// The thread's place along an axis of the block, which is this long.
    Thread(Axis, u32),
    /// `constant + sum(factor * argument)` in `I64`. No argument is a sum or a constant.
    Sum {
        factors: Vec<i64>,
        constant: i64,
    },
    /// A pure operation, or [`Op::Bounds`].
    Op(Op),
    /// `(condition, yes, no)`, of which only the chosen arm is evaluated.
    Choose,
    /// `(value)`: is true, once the value has been evaluated for the faults that it can raise.
    Checked,
    /// `(index, limit)`: `index < limit`, which fails only at the edge of a tiling.
    Fits,
    /// `(formula, arguments...)`: a pure function's value. The formula has the `params` in place of the arguments.
    Call {
        name: Rc<str>,
        params: Vec<Var>,
    },
    /// `(guard, byte offset, indices...)`: part of an element. As a value, it is loaded.
    Element {
        array: ArrayId,
        align: u32,
    },
    /// `(guard, pointer)`: as `Element`, where the indices are not known.
    Raw {
        array: ArrayId,
        align: u32,
    },
    /// The address of an array's first element.
    Base(ArrayId),
    /// An array's stride along an axis. It exists only while a function is being lifted.
    Stride(ArrayId, usize),
}

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    pub args: Vec<Expr>,
    pub ty: Type,
    id: u128,
    /// The nodes under this one, counting a shared node each time.
    pub size: u32,
    pub depth: u32,
    /// Whether this or a node under it is a load, a check, a variable.
    pub loads: bool,
    pub checks: bool,
    pub varies: bool,
    /// The union of [`ArrayId::bit`] over what it loads.
    pub mask: u64,
}

#[derive(Clone, Debug)]
pub struct Expr(Rc<Node>);

impl Deref for Expr {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.0
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Expr) -> bool {
        self.id == other.id
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u128(self.id);
    }
}

impl From<Const> for Expr {
    fn from(constant: Const) -> Expr {
        Expr::node(Kind::Const(constant.bits), Vec::new(), constant.ty)
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Expr {
        Const::int(Type::I64, value).into()
    }
}

impl From<bool> for Expr {
    fn from(value: bool) -> Expr {
        Const::bool(value).into()
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Expr {
        Expr::node(Kind::Var(var), Vec::new(), Type::I64)
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

impl Expr {
    /// A node exactly as given; [`Expr::new`] simplifies.
    pub fn node(kind: Kind, args: Vec<Expr>, ty: Type) -> Expr {
        let mut hasher = Xxh3Default::new();
        (&kind, &args, ty).hash(&mut hasher);
        let own =
            if let Kind::Element { array, .. } | Kind::Raw { array, .. } = kind { array.bit() } else { 0 };
        Expr(Rc::new(Node {
            mask: args.iter().fold(own, |mask, arg| mask | arg.mask),
            id: hasher.digest128(),
            size: args.iter().fold(1, |size, arg| arg.size.saturating_add(size)),
            depth: args.iter().map(|arg| arg.depth + 1).max().unwrap_or(0),
            loads: own != 0 || args.iter().any(|arg| arg.loads),
            checks: matches!(kind, Kind::Op(Op::Bounds(_))) || args.iter().any(|arg| arg.checks),
            varies: matches!(kind, Kind::Var(_) | Kind::Thread(..)) || args.iter().any(|arg| arg.varies),
            kind,
            args,
            ty,
        }))
    }

    pub fn zero(ty: Type) -> Expr {
        Const { ty, bits: 0 }.into()
    }

    pub fn thread(axis: Axis, block: [u32; 3]) -> Expr {
        match block[axis as usize] {
            1 => 0.into(),
            size => Expr::node(Kind::Thread(axis, size), Vec::new(), Type::I64),
        }
    }

    /// A whole scalar element, unguarded.
    pub fn element(array: ArrayId, ty: Type, indices: Vec<Expr>) -> Expr {
        let args = [true.into(), 0.into()].into_iter().chain(indices).collect();
        Expr::node(Kind::Element { array, align: ty.size() }, args, ty)
    }

    /// A total order that puts outer loops' variables first, so that sums read naturally.
    pub(super) fn rank(&self) -> (u32, u128) {
        (if let Kind::Var(var) = self.kind { var.0 } else { u32::MAX }, self.id)
    }

    /// Whether it should be cut with a variable. Walks recurse, and some visit a shared node once for each use.
    pub fn is_large(&self) -> bool {
        self.depth > 200 || self.size > 2000
    }

    pub fn as_const(&self) -> Option<Const> {
        if let Kind::Const(bits) = self.kind { Some(Const { ty: self.ty, bits }) } else { None }
    }

    /// The value of an `I64` constant.
    pub fn as_int(&self) -> Option<i64> {
        self.as_const().filter(|constant| constant.ty == Type::I64).map(|constant| constant.bits as i64)
    }

    pub fn is(&self, truth: bool) -> bool {
        self.as_const() == Some(Const::bool(truth))
    }

    /// The array, if this is a place.
    pub fn place_of(&self) -> Option<ArrayId> {
        if let Kind::Element { array, .. } | Kind::Raw { array, .. } = self.kind { Some(array) } else { None }
    }

    /// A place's array.
    pub fn array(&self) -> ArrayId {
        self.place_of().expect("a place")
    }

    /// A place's guard.
    pub fn guard(&self) -> &Expr {
        &self.args[0]
    }

    /// A place's indices, if they are known.
    pub fn indices(&self) -> Option<&[Expr]> {
        matches!(self.kind, Kind::Element { .. }).then(|| &self.args[2..])
    }

    pub fn with_guard(&self, guard: Expr) -> Expr {
        let args = std::iter::once(guard).chain(self.args[1..].iter().cloned()).collect();
        Expr::node(self.kind.clone(), args, self.ty)
    }

    /// The same part of another element, under the same guard.
    pub fn moved(&self, array: ArrayId, indices: impl IntoIterator<Item = Expr>) -> Expr {
        let Kind::Element { align, .. } = self.kind else { unreachable!("an indexed place") };
        Expr::node(
            Kind::Element { array, align },
            self.args[..2].iter().cloned().chain(indices).collect(),
            self.ty,
        )
    }

    /// The same value where every index is in range.
    pub fn unguarded(&self) -> Expr {
        self.rewrite(|node| node.place_of().map(|_| node.with_guard(true.into())))
    }

    /// What a call is worth.
    pub fn called(&self) -> Option<Expr> {
        let Kind::Call { params, .. } = &self.kind else { return None };
        let arguments = params.iter().map(|&param| param.into()).zip(self.args[1..].iter().cloned());
        Some(self.args[0].replace(&arguments.collect()))
    }

    /// Every distinct node, each before those under it.
    pub fn nodes(&self) -> impl Iterator<Item = &Expr> {
        let (mut stack, mut seen) = (vec![self], FxHashSet::default());
        std::iter::from_fn(move || {
            let next = std::iter::from_fn(|| stack.pop())
                .find(|expr| expr.args.is_empty() || seen.insert(expr.id))?;
            stack.extend(next.args.iter().rev());
            Some(next)
        })
    }

    pub fn vars(&self) -> impl Iterator<Item = Var> {
        let nodes = self.varies.then(|| self.nodes()).into_iter().flatten();
        nodes.filter_map(|node| if let Kind::Var(var) = node.kind { Some(var) } else { None })
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.vars().any(|each| each == var)
    }

    /// The arrays and variables that evaluating this may load.
    pub fn reads(&self) -> impl Iterator<Item = ArrayId> {
        self.loads.then(|| self.nodes()).into_iter().flatten().filter_map(Expr::place_of)
    }

    pub fn with_args(&self, args: Vec<Expr>) -> Expr {
        if args == self.args { self.clone() } else { Expr::new(self.kind.clone(), args, self.ty) }
    }

    /// Rebuilds from the leaves up, offering each rebuilt node to `change`.
    pub fn rewrite(&self, mut change: impl FnMut(&Expr) -> Option<Expr>) -> Expr {
        self.rewrite_with(&mut FxHashMap::default(), &mut change)
    }

    pub(super) fn rewrite_with(
        &self,
        done: &mut FxHashMap<Expr, Expr>,
        change: &mut impl FnMut(&Expr) -> Option<Expr>,
    ) -> Expr {
        if let Some(known) = done.get(self) {
            return known.clone();
        }
        let rebuilt = self.with_args(self.args.iter().map(|arg| arg.rewrite_with(done, change)).collect());
        // A node can simplify to one of its parts, which has been offered already.
        let is_itself = std::mem::discriminant(&rebuilt.kind) == std::mem::discriminant(&self.kind);
        let new = is_itself.then(|| change(&rebuilt)).flatten().unwrap_or(rebuilt);
        done.insert(self.clone(), new.clone());
        new
    }

    /// Replaces the outermost nodes that are keys of the map.
    pub fn replace(&self, map: &FxHashMap<Expr, Expr>) -> Expr {
        self.rewrite_with(&mut map.clone(), &mut |_| None)
    }

    pub fn substitute(&self, var: Var, value: &Expr) -> Expr {
        self.replace(&std::iter::once((var.into(), value.clone())).collect())
    }
}
