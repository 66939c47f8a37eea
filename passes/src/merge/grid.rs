//! Merges threads that never meet. The launch is then the compiler's to shape: the axis along which memory is
//! contiguous becomes the real `x`, whichever the source chose.
//!
//! A real thread whose members are all inside the kernel's interior runs them together, with no edge tests.
//! Any other runs its members one by one.

use itertools::Itertools;
use kcc_ir::{
    Axis, Builder, Expr, ForInfo, Function, FunctionKind, HostOp, LaunchBounds, MAX_GRID, Op, Position, Prim,
    Region, Rewriter, Terminator, Type, Unroll, Value,
};

use super::interior::{self, Extent};
use super::jam::{self, Place};
use super::members;
use crate::contract::{Contract, SMALL};
use crate::range::Interval;
use crate::slope::{Slope, Slopes, global_access};
use crate::{Options, dce, flow, simplify};

const VECTOR_BYTES: u64 = 16;
const USUAL_FACTOR: u32 = 4;
const LARGEST_FACTOR: u32 = 64;

/// How the source's axes map to the real ones.
struct Layout {
    /// The source's axes that the kernel reads, in the order of the real axes.
    order: Vec<Axis>,
    /// By the source's axis.
    factors: [u32; 3],
    /// Whether members along the real `x` are neighbours, or a real block apart.
    adjacent: bool,
}

impl Layout {
    fn choose(func: &Function, most: u32) -> Option<Layout> {
        let reads = |axis: &Axis| {
            [Position::GlobalId, Position::ThreadIdx, Position::BlockIdx]
                .iter()
                .any(|&each| flow::reads(func, each, *axis))
        };
        let slopes = Slopes::of(func);
        let accesses = func.walk(func.body).filter_map(|inst| global_access(func, &func[inst])).collect_vec();
        let steps = |axis: Axis| {
            accesses
                .iter()
                .map(|access| slopes.along(access.0, axis))
                .filter(|&slope| slope != Slope::FLAT)
                .collect_vec()
        };
        let is_scattered = |slope: &&Slope| !matches!(slope, Slope::By(-64..=64));
        let mut order = Axis::ALL.iter().copied().filter(reads).collect_vec();
        order.sort_by_key(|&axis| steps(axis).iter().filter(is_scattered).count());

        let (&fastest, steps) = order.first().map(|axis| (axis, steps(*axis)))?;
        let step_bytes =
            |slope: &Slope| if let Slope::By(bytes) = slope { Some(bytes.unsigned_abs()) } else { None };
        let widest = steps.iter().filter_map(step_bytes).max().unwrap_or(0);
        let is_regular = steps.iter().all(|slope| matches!(slope, Slope::By(_) | Slope::Loaded));
        let adjacent = is_regular && widest.is_power_of_two() && widest < VECTOR_BYTES;
        let has_loop = flow::contains(func, func.body, |inst| flow::is_loop(&inst.op));
        let shares_loads = accesses.iter().any(|access| slopes.along(access.0, fastest) == Slope::FLAT);
        let [along, across] = match order[..] {
            // Such threads have work enough, unless they can share some of it.
            [_] if has_loop => [if shares_loads { USUAL_FACTOR } else { 1 }, 1],
            [_] if adjacent => [(VECTOR_BYTES / widest) as u32, 1],
            [_] => [USUAL_FACTOR, 1],
            _ if adjacent && widest <= 4 => [if widest < 4 { 4 } else { 2 }, USUAL_FACTOR],
            _ => [
                1,
                if widest >= 8 {
                    2
                } else if (1..4).contains(&widest) {
                    8
                } else {
                    USUAL_FACTOR
                },
            ],
        };
        let mut factors = [1; 3];
        factors[fastest as usize] = along.min(most);
        if let Some(&second) = order.get(1) {
            factors[second as usize] = across.min(most / along.min(most));
        }
        let asked = func.bounds().merge.map(|asked| {
            std::array::from_fn(|at| if order.contains(&Axis::ALL[at]) { asked[at] } else { 1 })
        });
        let factors: [u32; 3] = asked.unwrap_or(factors);
        let count = factors.iter().try_fold(1u32, |all, &factor| all.checked_mul(factor))?;
        (2..=LARGEST_FACTOR).contains(&count).then_some(Layout { order, factors, adjacent })
    }

    fn block(&self) -> [u32; 3] {
        if self.order.len() == 1 { [256, 1, 1] } else { [64, 4, 1] }
    }

    /// How far apart, in the source's ids, the members along a real axis are.
    fn spacing(&self, real: usize) -> u32 {
        if real == 0 && !self.adjacent { self.block()[0] } else { 1 }
    }
}

/// One axis of the source's launch, as the real thread sees it.
struct Lane {
    axis: Axis,
    factor: u32,
    spacing: u32,
    /// The first member's global id.
    first: Value,
    /// The source's `GlobalSize`, `BlockDim` and `GridDim`.
    sizes: [Value; 3],
}

impl Lane {
    fn id(&self, b: &mut Builder, member: Value) -> Value {
        let spacing = b.i64(self.spacing.into());
        let ahead = b.binary(Prim::Mul, member, spacing);
        b.binary(Prim::Add, self.first, ahead)
    }

    /// Fills in a member's positions along this axis.
    fn locate(&self, b: &mut Builder, member: Value, place: &mut Place) {
        let (id, [size, block, grid]) = (self.id(b, member), self.sizes);
        // Neighbours are in one block, which `Merger::lane` requires if it matters.
        let block_idx = b.binary(Prim::FloorDiv, if self.spacing == 1 { self.first } else { id }, block);
        let before = b.binary(Prim::Mul, block_idx, block);
        let thread_idx = b.binary(Prim::Sub, id, before);
        for (position, value) in Position::ALL.iter().zip([thread_idx, block_idx, block, grid, id, size]) {
            place[*position as usize][self.axis as usize] = Some(value);
        }
    }
}

pub fn merge(func: &Function, contract: &mut Contract, most: u32, options: &Options) -> Option<Function> {
    let layout = Layout::choose(func, most)?;
    let merged_axes =
        layout.order.iter().copied().filter(|&axis| layout.factors[axis as usize] > 1).collect_vec();
    let (inner, extents) = interior::find(&simplify::run(func), contract, &merged_axes);
    let inner = dce::run(&simplify::run(&inner));

    let mut b = Rewriter::new(func).b;
    b.func.kind = FunctionKind::Kernel(LaunchBounds { block: Some(layout.block()), ..Default::default() });
    let lanes = Axis::ALL.iter().map(|&axis| lane(func, &layout, axis, &mut b, contract)).collect_vec();
    let (mut launched, mut inside) = (b.bool(true), b.bool(true));
    for lane in layout.order.iter().map(|&axis| &lanes[axis as usize]) {
        let exists = b.binary(Prim::Lt, lane.first, lane.sizes[0]);
        launched = b.binary(Prim::And, launched, exists);
        let within = if lane.factor > 1 {
            is_within(lane, &extents[lane.axis as usize], &mut b, contract)
        } else {
            exists
        };
        inside = b.binary(Prim::And, inside, within);
    }
    if options.merge_from > 0 {
        require_worthwhile(&layout, &extents, contract);
    }
    reshape(&layout, contract);

    let (together, apart, body) = (b.new_region(), b.new_region(), b.func.body);
    b.switch_to(together);
    let places = members(layout.factors).map(|member| {
        let member = member.map(|at| b.i64(at.into()));
        place(&lanes, member, &mut b)
    });
    let places = places.collect_vec();
    let mut b = jam::emit(&inner, b, &places)?;
    b.terminate(Terminator::Yield(Default::default()));
    b.switch_to(apart);
    let mut b = one_by_one(func, &lanes, launched, b)?;
    b.switch_to(body);
    b.span = func.span;
    b.branch(inside, together, apart);
    b.terminate(Terminator::Yield(Default::default()));
    Some(b.func)
}

fn lane(func: &Function, layout: &Layout, axis: Axis, b: &mut Builder, contract: &mut Contract) -> Lane {
    let (at, factor) = (axis as usize, layout.factors[axis as usize]);
    let Some(real) = layout.order.iter().position(|&each| each == axis) else {
        contract.require(contract.threads(at).op(HostOp::Eq, 1));
        return Lane { axis, factor, spacing: 1, first: b.i64(0), sizes: [b.i64(1); 3] };
    };
    let (spacing, limits, launch) = (layout.spacing(real), contract.limits, contract.launch.clone());
    if spacing == 1
        && [Position::ThreadIdx, Position::BlockIdx].iter().any(|&each| flow::reads(func, each, axis))
    {
        contract.require(launch.block[at].clone().op(HostOp::Mod, i64::from(factor)).op(HostOp::Eq, 0));
    }
    let most_threads = limits.threads[at].min(limits.grid[at] * limits.block[at]);
    let sizes = [
        (contract.threads(at), most_threads),
        (launch.block[at].clone(), limits.block[at]),
        (launch.grid[at].clone(), limits.grid[at]),
    ];
    let sizes = sizes.map(|(value, most)| {
        let narrow = contract.parameter(b, Type::I32, value, Interval::new(1, most.into()));
        b.cast(narrow, Type::I64)
    });
    let first = if spacing == 1 {
        let (id, factor) = (b.position(Position::GlobalId, Axis::ALL[real]), b.i64(factor.into()));
        b.binary(Prim::Mul, id, factor)
    } else {
        let (block, span) = (b.position(Position::BlockIdx, Axis::X), b.i64((factor * spacing).into()));
        let (before, thread) = (b.binary(Prim::Mul, block, span), b.position(Position::ThreadIdx, Axis::X));
        b.binary(Prim::Add, before, thread)
    };
    Lane { axis, factor, spacing, first, sizes }
}

/// Whether all the members along an axis are in an extent.
fn is_within(lane: &Lane, extent: &Extent, b: &mut Builder, contract: &mut Contract) -> Value {
    let clamped = [extent.first.clone().op(HostOp::Min, SMALL), extent.end.clone().op(HostOp::Max, 0)];
    let [first, end] = clamped.map(|edge| {
        let narrow = contract.parameter(b, Type::I32, edge, Interval::new(0, SMALL.into()));
        b.cast(narrow, Type::I64)
    });
    let last = b.i64((lane.factor - 1).into());
    let last = lane.id(b, last);
    let before_end = b.binary(Prim::Lt, last, end);
    let past_first = b.binary(Prim::Le, first, lane.first);
    b.binary(Prim::And, past_first, before_end)
}

/// Requires that the interior is most of the launch, and that few real threads are idle.
fn require_worthwhile(layout: &Layout, extents: &[Extent; 3], contract: &mut Contract) {
    for (real, &axis) in layout.order.iter().enumerate() {
        let (Extent { first, end }, threads) =
            (extents[axis as usize].clone(), contract.threads(axis as usize));
        let (size, factor) = (end.op(HostOp::Sub, first), layout.factors[axis as usize]);
        if layout.block()[real] * factor > 1 {
            contract.require(
                Expr::Const((2 * layout.block()[real] * factor).into()).op(HostOp::Le, size.clone()),
            );
        }
        if factor > 1 {
            contract
                .require(threads.clone().op(HostOp::Sub, threads.op(HostOp::Shr, 2)).op(HostOp::Le, size));
        }
    }
}

/// Turns the contract's launch from the source's into the real one.
fn reshape(layout: &Layout, contract: &mut Contract) {
    let block = layout.block().map(i64::from);
    let (mut grid, mut most) = ([1, 1, 1].map(Expr::Const), [1; 3]);
    for (real, &axis) in layout.order.iter().enumerate() {
        let covered = block[real] * i64::from(layout.factors[axis as usize]);
        grid[real] = contract.threads(axis as usize).ceil_div(covered);
        most[real] = (SMALL / covered + 1).min(MAX_GRID[real].into());
        if real > 0 {
            contract.require(grid[real].clone().op(HostOp::Le, most[real]));
        }
    }
    (contract.launch.grid, contract.launch.block) = (grid, block.map(Expr::Const));
    (contract.limits.grid, contract.limits.block, contract.limits.threads) = (most, block, [i64::MAX; 3]);
}

fn place(lanes: &[Lane], member: [Value; 3], b: &mut Builder) -> Place {
    let mut place = Place::default();
    lanes.iter().zip(member).for_each(|(lane, member)| lane.locate(b, member, &mut place));
    place
}

/// Fills the current region with a loop over the members that the source's launch has.
fn one_by_one(func: &Function, lanes: &[Lane], mut exists: Value, mut b: Builder) -> Option<Builder> {
    let (outer, each, work) = (b.current(), b.new_region(), b.new_region());
    b.span = func.span;
    b.switch_to(each);
    let mut rest = b.add_param(each, Type::I64);
    let member = [0, 1, 2].map(|at| {
        let factor = b.i64(lanes[at].factor.into());
        let own = b.binary(Prim::Mod, rest, factor);
        rest = b.binary(Prim::FloorDiv, rest, factor);
        let id = lanes[at].id(&mut b, own);
        let is_launched = b.binary(Prim::Lt, id, lanes[at].sizes[0]);
        exists = b.binary(Prim::And, exists, is_launched);
        own
    });
    b.switch_to(work);
    let place = place(lanes, member, &mut b);
    let mut b = jam::emit(func, b, &[place])?;
    let end = |b: &mut Builder, next: Region| {
        b.terminate(Terminator::Yield(Default::default()));
        b.switch_to(next);
        b.span = func.span;
    };
    end(&mut b, each);
    let nothing = b.yielding(&[]);
    b.branch(exists, work, nothing);
    end(&mut b, outer);
    let range = [0, lanes.iter().map(|lane| i64::from(lane.factor)).product(), 1].map(|value| b.i64(value));
    b.append(Op::For(ForInfo { unroll: Unroll::By(1), ..Default::default() }), &range, &[each], &[]);
    end(&mut b, outer);
    Some(b)
}
