//! A function: flat tables of values, instructions and regions, indexed by small ids.

use std::ops::Index;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Const, Op, Signature, Space, Span, Type, ValueType};

/// An SSA value. It is visible after its definition, in its region and the regions inside that.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// An instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Inst(u32);
entity_impl!(Inst, "inst");

/// A list of instructions with parameters and a terminator.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Region(u32);
entity_impl!(Region, "r");

/// A function's own piece of shared, local or constant memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Alloc(u32);
entity_impl!(Alloc, "alloc");

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ValueDef {
    /// Constants belong to no region and are visible everywhere.
    Const(Const),
    /// A region's parameter, by position.
    Param(Region, u32),
    /// An instruction's result, by position.
    Result(Inst, u32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstData {
    pub op: Op,
    pub args: Values,
    pub regions: SmallVec<[Region; 2]>,
    pub results: Values,
    pub span: Span,
}

/// How a region ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Terminator {
    /// Hands values to the instruction that owns the region. From a function's body, returns them.
    Yield(Values),
    /// Ends the enclosing [`Op::Block`] whose body is this region, with these results.
    Leave(Region, Values),
    /// Ends the thread. Only kernels have it.
    Exit,
    /// Control never gets here, because the last instruction never completes.
    #[default]
    Unreachable,
}

impl Terminator {
    pub fn args(&self) -> &[Value] {
        match self {
            Terminator::Yield(values) | Terminator::Leave(_, values) => values,
            Terminator::Exit | Terminator::Unreachable => &[],
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RegionData {
    pub params: Values,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
}

/// Shared and local memory start with unspecified contents.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllocData {
    /// The variable's name, for messages.
    pub name: String,
    /// `Shared`, `Local` or `Constant`.
    pub space: Space,
    /// `None` is the launch's dynamic shared memory; all such allocations start at one 16-byte aligned address.
    pub bytes: Option<u64>,
    pub align: u32,
    /// The contents of constant memory.
    pub data: Arc<[u8]>,
    pub span: Span,
}

/// What a kernel's author, or a variant's precondition, promises about the block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchBounds {
    pub block: Option<[u32; 3]>,
    pub max_threads: Option<u32>,
    pub min_blocks: Option<u32>,
    /// How many threads' work to give one real thread along each axis, in place of the compiler's choice.
    #[serde(skip)]
    pub merge: Option<[u32; 3]>,
    /// How many neighbours along `x` make a cluster of blocks, on targets that have clusters.
    #[serde(skip)]
    pub cluster: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FunctionKind {
    /// An entry point. Its body yields nothing.
    Kernel(LaunchBounds),
    /// A visible device function. Its body yields the leaves of its result.
    Device(Option<ValueType>),
}

/// Instructions that no region lists, such as those of an attempt that was dropped, are ignored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    /// The symbol: an ASCII identifier that every assembler accepts.
    pub symbol: String,
    pub kind: FunctionKind,
    /// The body has one parameter for each of this signature's slots.
    pub signature: Signature,
    /// The name in the source.
    pub span: Span,
    pub body: Region,
    pub allocs: PrimaryMap<Alloc, AllocData>,
    pub regions: PrimaryMap<Region, RegionData>,
    pub insts: PrimaryMap<Inst, InstData>,
    pub(crate) values: PrimaryMap<Value, (Type, ValueDef)>,
}

impl Function {
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].0
    }

    pub fn def(&self, value: Value) -> ValueDef {
        self.values[value].1
    }

    /// One more than the greatest value's index.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn as_const(&self, value: Value) -> Option<Const> {
        if let ValueDef::Const(constant) = self.def(value) { Some(constant) } else { None }
    }

    /// The value of an integer or `Bool` constant.
    pub fn as_int(&self, value: Value) -> Option<i128> {
        self.as_const(value).filter(|constant| !constant.ty.is_float()).map(Const::as_int)
    }

    /// The instruction whose result this is.
    pub fn producer(&self, value: Value) -> Option<&InstData> {
        if let ValueDef::Result(inst, _) = self.def(value) { Some(&self[inst]) } else { None }
    }

    pub fn params(&self) -> &[Value] {
        &self[self.body].params
    }

    /// The launch bounds of a kernel; a device function has none.
    pub fn bounds(&self) -> LaunchBounds {
        if let FunctionKind::Kernel(bounds) = self.kind { bounds } else { LaunchBounds::default() }
    }

    /// Whether a kernel's blocks wait for each other, so that they must all run at once.
    pub fn is_cooperative(&self) -> bool {
        // Only a cooperative launch sets this register, to the place of its grid's barrier.
        let waits = |inst: Inst| matches!(&self[inst].op, Op::Asm(asm) if asm.template.contains("%envreg2;"));
        self.walk(self.body).any(waits)
    }

    /// Whether a kernel may be dispatched before the one ahead of it has finished, and wait for it on the device.
    /// No such wait holds back a load through the non-coherent cache.
    pub fn starts_early(&self) -> bool {
        let runs_ahead = |op: &Op| op.is_foreign() || matches!(op, Op::Load(access) if access.invariant);
        matches!(self.kind, FunctionKind::Kernel(_))
            && !self.is_cooperative()
            && !self.walk(self.body).any(|inst: Inst| runs_ahead(&self[inst].op))
    }

    /// Every instruction in and under a region, each before those of its own regions.
    pub fn walk(&self, region: Region) -> impl Iterator<Item = Inst> + '_ {
        let mut stack = vec![self[region].insts.iter()];
        std::iter::from_fn(move || {
            loop {
                if let Some(&inst) = stack.last_mut()?.next() {
                    stack.extend(self[inst].regions.iter().rev().map(|&inner| self[inner].insts.iter()));
                    return Some(inst);
                }
                stack.pop();
            }
        })
    }

    /// A region and every region under it.
    pub fn regions_under(&self, region: Region) -> impl Iterator<Item = Region> + '_ {
        std::iter::once(region).chain(self.walk(region).flat_map(|inst| self[inst].regions.iter().copied()))
    }

    /// The bytes of fixed-size memory that the function has in a space.
    pub fn static_bytes(&self, space: Space) -> u64 {
        let sized = self.allocs.values().filter(|alloc| alloc.space == space);
        sized.fold(0, |end, alloc| {
            end.next_multiple_of(alloc.align.into()).saturating_add(alloc.bytes.unwrap_or(0))
        })
    }
}

impl Index<Inst> for Function {
    type Output = InstData;

    fn index(&self, inst: Inst) -> &InstData {
        &self.insts[inst]
    }
}

impl Index<Region> for Function {
    type Output = RegionData;

    fn index(&self, region: Region) -> &RegionData {
        &self.regions[region]
    }
}
