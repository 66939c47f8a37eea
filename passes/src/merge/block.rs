//! Merges threads within a block, for kernels whose threads share memory or meet at barriers.
//!
//! The grid stays as it is. A real thread stands for threads that are a whole real block apart, so the accesses
//! of a real warp are as close together as the source's.

use kcc_ir::{
    Axis, Expr, Function, FunctionKind, HostOp, InstData, Op, Position, Prim, Region, Rewriter, Space, Value,
};

use super::jam::{self, Place};
use super::members;
use crate::Options;
use crate::contract::Contract;
use crate::flow::{self, Root};
use crate::slope::{Slope, Slopes, global_access};

/// A multiprocessor holds few enough blocks that smaller ones would leave it short of threads.
const SMALLEST_BLOCK: u32 = 64;

/// What each real thread should load, to keep memory busy.
const BYTES_IN_FLIGHT: u32 = 16;

/// The block that a kernel seems to be written for: the largest that its shared arrays allow.
pub fn likely_shape(func: &Function, contract: &Contract) -> Option<[u32; 3]> {
    let most = |axis: Axis| {
        let limits = contract.conditions.iter().filter_map(|condition| match condition {
            Expr::Binary(HostOp::Le, size, limit) if **size == Expr::Block(axis as u8) => match **limit {
                Expr::Const(limit) => u32::try_from(limit).ok().filter(|&limit| limit > 0),
                _ => None,
            },
            _ => None,
        });
        let is_used =
            [Position::ThreadIdx, Position::GlobalId].iter().any(|&each| flow::reads(func, each, axis));
        if is_used { limits.min().or_else(|| shared_extent(func, axis)) } else { Some(1) }
    };
    let shape = [most(Axis::X)?, most(Axis::Y)?, most(Axis::Z)?];
    (shape.iter().map(|&size| u64::from(size)).product::<u64>() <= kcc_ir::MAX_BLOCK_THREADS.into())
        .then_some(shape)
}

/// The shortest axis of a shared array that a thread's index runs along. It serves where there are no checks.
fn shared_extent(func: &Function, axis: Axis) -> Option<u32> {
    let extent = |inst: &InstData| {
        let (Op::Element { unit, .. }, Some(Root::Alloc(alloc))) =
            (&inst.op, flow::root(func, *inst.args.first()?))
        else {
            return None;
        };
        let is_own = |index: Value| {
            func.producer(index).is_some_and(|it| it.op == Op::Position(Position::ThreadIdx, axis))
        };
        let terms = || inst.args[1..].chunks(2);
        let stride = func.as_int(terms().find(|term| is_own(term[0]))?[1]).filter(|&stride| stride > 0)?;
        let whole = func.allocs[alloc].bytes.filter(|_| func.allocs[alloc].space == Space::Shared)?
            / u64::from(*unit);
        let outer = terms().filter_map(|term| func.as_int(term[1])).filter(|&other| other > stride).min();
        u32::try_from(outer.unwrap_or(whole.into()) / stride).ok().filter(|&extent| extent > 0)
    };
    func.walk(func.body).filter_map(|inst| extent(&func[inst])).min()
}

/// `warp` is the warp size, if the source's warps must stay whole.
pub fn merge(
    func: &Function,
    contract: &mut Contract,
    most: u32,
    warp: Option<u32>,
    options: &Options,
) -> Option<Function> {
    let block = func.bounds().block?;
    let factors = func.bounds().merge.unwrap_or_else(|| choose(func, block, most, warp, options));
    let real = std::array::from_fn(|axis| block[axis] / factors[axis].max(1));
    let divides = (0..3).all(|axis| real[axis] * factors[axis] == block[axis]);
    if !divides || real == block || !warp.is_none_or(|warp| keeps_warps(block, factors, warp)) {
        return None;
    }
    let room = u64::from(real.iter().product::<u32>()) * options.shared_per_thread;
    let room = room.saturating_sub(func.static_bytes(Space::Shared));
    contract.require(contract.launch.shared_bytes.clone().op(HostOp::Le, room as i64));
    contract.limits.block = real.map(i64::from);
    contract.launch.block = contract.limits.block.map(Expr::Const);

    let mut b = Rewriter::new(func).b;
    b.func.kind = FunctionKind::Kernel(kcc_ir::LaunchBounds { block: Some(real), ..Default::default() });
    let mut along = |axis: Axis| -> Vec<[Value; 4]> {
        let (at, size) = (axis as usize, b.i64(block[axis as usize].into()));
        let thread = if real[at] > 1 { b.position(Position::ThreadIdx, axis) } else { b.i64(0) };
        let [first, all] = [Position::BlockIdx, Position::GridDim].map(|position| {
            let blocks = b.position(position, axis);
            b.binary(Prim::Mul, blocks, size)
        });
        let id = b.binary(Prim::Add, first, thread);
        let member = |member: u32| {
            let ahead = b.i64((member * real[at]).into());
            [b.binary(Prim::Add, thread, ahead), b.binary(Prim::Add, id, ahead), size, all]
        };
        (0..factors[at]).map(member).collect()
    };
    let axes = [Axis::X, Axis::Y, Axis::Z].map(&mut along);
    let place = |member: [u32; 3]| {
        let mut place = Place::default();
        let positions = [Position::ThreadIdx, Position::GlobalId, Position::BlockDim, Position::GlobalSize];
        for (at, position) in positions.into_iter().enumerate() {
            place[position as usize] =
                std::array::from_fn(|axis| Some(axes[axis][member[axis] as usize][at]));
        }
        place
    };
    let mut b = jam::emit(func, b, &members(factors).map(place).collect::<Vec<_>>())?;
    b.terminate(func[func.body].terminator.clone());
    Some(b.func)
}

/// Whether each real warp stands for whole warps of the source, lane for lane.
fn keeps_warps(block: [u32; 3], factors: [u32; 3], warp: u32) -> bool {
    let first = factors.iter().position(|&factor| factor > 1).unwrap_or(2);
    (block[..=first].iter().product::<u32>() / factors[first]).is_multiple_of(warp)
}

fn choose(func: &Function, block: [u32; 3], most: u32, warp: Option<u32>, options: &Options) -> [u32; 3] {
    let threads: u32 = block.iter().product();
    let for_shared = (func.static_bytes(Space::Shared) / options.shared_per_thread) as u32;
    let tiles = has_reuse(func, Axis::X) && has_reuse(func, Axis::Y);
    let wanted = match has_reuse(func, Axis::X) || has_reuse(func, Axis::Y) {
        _ if tiles => 16,
        true => 4,
        false => (BYTES_IN_FLIGHT / loaded_bytes(func, func.body).max(1)).clamp(1, 4),
    };
    let most = most.min(wanted).min(threads / SMALLEST_BLOCK.max(for_shared));
    let mut factors = [1; 3];
    for doubling in 0..most.max(1).ilog2() {
        // A tile of results that is longer than it is wide shares both operands, and keeps rows coalesced.
        let order = if tiles && doubling == 3 { [0, 1, 2] } else { [2, 1, 0] };
        let doubled =
            order.into_iter().filter(|&axis| block[axis].is_multiple_of(2 * factors[axis])).map(|axis| {
                let mut doubled = factors;
                doubled[axis] *= 2;
                doubled
            });
        factors = { doubled }
            .find(|&doubled| warp.is_none_or(|warp| keeps_warps(block, doubled, warp)))
            .unwrap_or(factors);
    }
    factors
}

/// Whether some loop loads what neighbours along one axis share, but neighbours along another do not.
fn has_reuse(func: &Function, axis: Axis) -> bool {
    let slopes = Slopes::of(func);
    let loops = func.walk(func.body).map(|inst| &func[inst]).filter(|inst| matches!(inst.op, Op::For(_)));
    loops.flat_map(|inst| func.walk(inst.regions[0])).map(|inst| &func[inst]).any(|inst| {
        let is_flat = |axis: &Axis| slopes.along(inst.args[1], *axis) == Slope::FLAT;
        matches!(inst.op, Op::Load(_)) && is_flat(&axis) && !Axis::ALL.iter().all(is_flat)
    })
}

/// About how many bytes a thread loads together. A loop's iterations overlap once it is unrolled.
fn loaded_bytes(func: &Function, region: Region) -> u32 {
    let of = |inst: &InstData| match inst.op {
        Op::Load(_) => global_access(func, inst).map_or(0, |access| access.1),
        Op::For(_) => loaded_bytes(func, inst.regions[0]).saturating_mul(4),
        _ => inst.regions.iter().map(|&arm| loaded_bytes(func, arm)).max().unwrap_or(0),
    };
    func[region].insts.iter().fold(0, |sum, &inst| sum.saturating_add(of(&func[inst])))
}
