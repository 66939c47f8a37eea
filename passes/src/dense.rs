//! The assumptions that every variant starts from: small sizes, unit inner strides, perhaps a block shape.

use kcc_ir::{
    Axis, Expr, Function, FunctionKind, HostOp, Inst, Layout, Op, ParamKind, Position, Prim, Rewrite,
    Rewriter, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::contract::{Contract, SMALL};
use crate::flow;
use crate::range::Interval;
use kcc_ir::Host;

/// Leaves room to multiply a block's index by a tile's size.
const MOST_BLOCKS: i64 = 1 << 23;

/// Of an array with several axes. It leaves room in 32 bits for the sum of a few indices.
const LONGEST_AXIS: i64 = (1 << 29) - 1;

/// An array argument's slots.
pub struct Array {
    pub data: usize,
    pub element_bytes: u32,
    pub element_align: u32,
    rank: usize,
    layout: Layout,
}

pub fn arrays(func: &Function) -> impl Iterator<Item = Array> + '_ {
    func.signature.params.iter().zip(func.signature.slot_ranges()).filter_map(|(param, slots)| {
        let ParamKind::Array(array) = &param.kind else { return None };
        let (element_bytes, rank) = (array.element.size(), array.rank as usize);
        Some(Array {
            data: slots.start,
            element_bytes,
            element_align: array.element.align(),
            rank,
            layout: array.layout,
        })
    })
}

/// The arrays that a variant takes to be dense and small.
pub fn accessed_arrays(func: &Function) -> impl Iterator<Item = Array> + '_ {
    let slots = flow::accessed_slots(func);
    arrays(func).filter(move |array| slots.contains(&array.data))
}

impl Array {
    pub fn extents(&self) -> std::ops::Range<usize> {
        self.data + 1..self.data + 1 + self.rank
    }

    fn strides(&self) -> std::ops::Range<usize> {
        let first = self.extents().end;
        first..first + if self.layout == Layout::Strided { self.rank } else { 0 }
    }

    /// Sizes in elements, each safe to work out once those before it are small. In a variant, the last is one
    /// more than the greatest offset, if the array has any element.
    fn spans(&self) -> Vec<Expr> {
        let slot = |at: usize| Expr::Slot(at as u32);
        let mut spans: Vec<Expr> = Vec::new();
        for (axis, extent) in self.extents().enumerate().rev() {
            spans.push(match (spans.last().cloned(), self.strides().nth(axis)) {
                (None, _) => slot(extent),
                (Some(inner), None) => inner.op(HostOp::Mul, slot(extent)),
                (Some(inner), Some(stride)) => {
                    inner.op(HostOp::Add, slot(extent).op(HostOp::Sub, 1).op(HostOp::Mul, slot(stride)))
                }
            });
        }
        spans
    }

    /// The address past the array's last element, in a variant.
    pub fn end(&self) -> Expr {
        let span = self.spans().pop().unwrap_or(Expr::Const(1));
        Expr::Slot(self.data as u32).op(HostOp::Add, span.op(HostOp::Mul, i64::from(self.element_bytes)))
    }
}

/// Specialises a kernel, for one block shape if that is given.
pub fn run(func: &Function, block: Option<[u32; 3]>) -> (Function, Contract) {
    let mut pass = Specialise { r: Rewriter::new(func), block };
    if let FunctionKind::Kernel(bounds) = &mut pass.r.b.func.kind {
        bounds.block = block;
    }
    let mut contract = Contract { is_variant: true, ..Contract::general(&pass.r.b.func) };
    limit_launch(func, block, &mut contract);
    arrays(func).for_each(|array| limit_extents(&array, &mut contract));
    for array in accessed_arrays(func) {
        limit_strides(&array, &mut contract);
        if let Some(inner) = array.strides().last() {
            let one = pass.r.b.i64(1);
            pass.r.bind(func.params()[inner], one);
        }
    }
    limit_batches(func, &mut pass.r, &mut contract);
    limit_scalars(func, &mut contract);
    pass.body();
    (pass.r.b.func, contract)
}

/// Replaces the sizes that a declared block fixes.
pub fn fix_declared_block(func: &Function) -> Function {
    let mut pass = Specialise { r: Rewriter::new(func), block: func.bounds().block };
    pass.body();
    pass.r.b.func
}

fn limit_launch(func: &Function, block: Option<[u32; 3]>, contract: &mut Contract) {
    for (axis, size) in block.into_iter().flatten().map(i64::from).enumerate() {
        if func.bounds().block.is_none() {
            contract.require(Expr::Block(axis as u8).op(HostOp::Eq, size));
        }
        contract.launch.block[axis] = Expr::Const(size);
    }
    contract.require(contract.threads(0).op(HostOp::Le, SMALL));
    contract.limits.threads[0] = SMALL;
    contract.limits.grid[0] = match block {
        Some([size, ..]) => SMALL / i64::from(size.max(1)),
        None if flow::reads(func, Position::BlockIdx, Axis::X) => {
            contract.require(Expr::Grid(0).op(HostOp::Lt, MOST_BLOCKS));
            MOST_BLOCKS - 1
        }
        None => SMALL,
    };
}

/// A second batch along `x` is too large for a variant in any case.
fn limit_batches(func: &Function, r: &mut Rewriter, contract: &mut Contract) {
    for (param, slots) in func.signature.params.iter().zip(func.signature.slot_ranges()) {
        let Some(axis) = kcc_ir::FIRST_BLOCK.iter().position(|name| param.name.starts_with(name)) else {
            continue;
        };
        let (slot, most) = (slots.start, if axis == 0 { 0 } else { MOST_BLOCKS / 2 });
        if func.ty(func.params()[slot]) == Type::I64 {
            contract.require_within(Expr::Slot(slot as u32), 0, most);
            contract.ranges[slot] = Interval::new(0, most.into());
            if most == 0 {
                let zero = r.b.i64(0);
                r.bind(func.params()[slot], zero);
            }
        }
    }
}

fn limit_extents(array: &Array, contract: &mut Contract) {
    for extent in array.extents() {
        let most = if array.rank > 1 { LONGEST_AXIS } else { SMALL };
        contract.require(Expr::Slot(extent as u32).op(HostOp::Le, most));
        contract.ranges[extent] = Interval::new(0, most.into());
    }
}

fn limit_strides(array: &Array, contract: &mut Contract) {
    for stride in array.strides() {
        if stride + 1 == array.strides().end {
            contract.require(Expr::Slot(stride as u32).op(HostOp::Eq, 1));
        } else {
            contract.require_within(Expr::Slot(stride as u32), 0, SMALL);
            contract.ranges[stride] = Interval::new(0, SMALL.into());
        }
    }
    for span in array.spans() {
        contract.require(span.op(HostOp::Le, SMALL));
    }
}

/// Requires the integer arguments that indices are made of to be small, and factors not to be negative.
fn limit_scalars(func: &Function, contract: &mut Contract) {
    let host = Host::new(func, &contract.launch);
    let mut found: Vec<(usize, bool)> = index_arguments(func).into_iter().collect();
    found.sort_unstable();
    for (slot, is_factor) in found {
        let param = func.params()[slot];
        let needs_limit = is_factor || func.ty(param) == Type::I64;
        if needs_limit && func.ty(param).is_signed() && contract.ranges[slot] == Interval::default() {
            let least = if is_factor { 0 } else { -SMALL };
            contract.require_within(host.expr(param), least, SMALL);
            contract.ranges[slot] = Interval::new(least.into(), SMALL.into());
        }
    }
}

/// The scalar slots that indices and loop bounds are sums of, and whether each is a factor or a step there.
fn index_arguments(func: &Function) -> FxHashMap<usize, bool> {
    let positional = flow::positional(func);
    let mut work: Vec<(Value, bool)> = Vec::new();
    for inst in func.walk(func.body).map(|inst| &func[inst]) {
        match inst.op {
            Op::Bounds(_) => work.push((inst.args[1], false)),
            Op::Element { .. } => {
                work.extend(inst.args.iter().skip(1).step_by(2).map(|&index| (index, false)))
            }
            Op::For(_) => work.extend([(inst.args[0], false), (inst.args[1], false), (inst.args[2], true)]),
            Op::Prim(Prim::Lt | Prim::Le) if positional.contains(inst.results[0]) => {
                work.extend(inst.args.iter().map(|&side| (side, false)));
            }
            _ => {}
        }
    }
    let is_scalar =
        |slot: usize| arrays(func).all(|array| !(array.data..array.strides().end).contains(&slot));
    let (mut found, mut seen) = (FxHashMap::default(), FxHashSet::default());
    while let Some((value, is_factor)) = work.pop() {
        if !func.ty(value).is_int() || !seen.insert((value, is_factor)) {
            continue;
        }
        if let Some(slot) = flow::slot(func, value).filter(|&slot| is_scalar(slot)) {
            *found.entry(slot).or_default() |= is_factor;
        }
        let Some(inst) = func.producer(value) else { continue };
        let args = inst.args.iter().copied();
        match inst.op {
            Op::Prim(Prim::Mul) if inst.args.iter().all(|&arg| func.as_const(arg).is_none()) => {
                work.extend(args.map(|arg| (arg, true)));
            }
            Op::Cast | Op::Prim(Prim::Mul) => work.extend(args.map(|arg| (arg, is_factor))),
            Op::Prim(Prim::Add | Prim::Sub | Prim::Neg | Prim::Min | Prim::Max | Prim::Select) => {
                work.extend(args.map(|arg| (arg, false)));
            }
            Op::Prim(Prim::FloorDiv | Prim::Shr) => work.push((inst.args[0], false)),
            _ => {}
        }
    }
    found
}

struct Specialise<'a> {
    r: Rewriter<'a>,
    block: Option<[u32; 3]>,
}

impl<'a> Rewrite<'a> for Specialise<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.r.old[inst];
        let value = match (&data.op, self.block) {
            (&Op::Position(Position::BlockDim, axis), Some(block)) => block[axis as usize],
            (&Op::Position(Position::ThreadIdx, axis), Some(block)) if block[axis as usize] == 1 => 0,
            _ => return self.copy(inst),
        };
        let value = self.r.b.i64(value.into());
        self.r.bind(data.results[0], value);
    }
}
