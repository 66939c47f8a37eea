//! Positions, barriers and warp operations.

use super::{Builtin, Call, builtin};
use crate::Code;
use crate::lower::control::in_turn;
use crate::lower::frame::Dialect;
use crate::lower::value::Val;
use crate::lower::{Lower, Res};
use kcc_ir::{Axis, Barrier, Matrix, Op, Position, Scope, Shuffle, Type, Value};

pub const ALL: &[Builtin] = &[
    builtin("grid", "ndim", |lower, call| axes(lower, &call[0], Position::GlobalId)),
    builtin("gridsize", "ndim", |lower, call| axes(lower, &call[0], Position::GlobalSize)),
    builtin("laneid", "", |lower, _| Ok(emit(lower, Op::LaneId, &[], Some(Type::I64)))),
    builtin("syncthreads", "", |lower, _| Ok(emit(lower, Op::Barrier(Barrier::Plain), &[], None))),
    builtin("syncthreads_count", "predicate", |lower, call| vote(lower, call, Barrier::Count)),
    builtin("syncthreads_and", "predicate", |lower, call| vote(lower, call, Barrier::And)),
    builtin("syncthreads_or", "predicate", |lower, call| vote(lower, call, Barrier::Or)),
    builtin("syncwarp", "mask?", |lower, call| {
        mask(lower, call.get(0)).map(|mask| emit(lower, Op::SyncWarp, &[mask], None))
    }),
    builtin("threadfence", "", |lower, _| Ok(emit(lower, Op::Fence(Scope::Device), &[], None))),
    builtin("threadfence_block", "", |lower, _| Ok(emit(lower, Op::Fence(Scope::Block), &[], None))),
    builtin("threadfence_system", "", |lower, _| Ok(emit(lower, Op::Fence(Scope::System), &[], None))),
    builtin("shfl_sync", "mask value lane width?", |lower, call| shuffle(lower, call, Shuffle::Index)),
    builtin("shfl_up_sync", "mask value lane width?", |lower, call| shuffle(lower, call, Shuffle::Up)),
    builtin("shfl_down_sync", "mask value lane width?", |lower, call| shuffle(lower, call, Shuffle::Down)),
    builtin("shfl_xor_sync", "mask value lane width?", |lower, call| shuffle(lower, call, Shuffle::Xor)),
    builtin("ballot_sync", "mask predicate", ballot),
    builtin("match_any_sync", "mask value", match_any),
    builtin("_matrix", "form dtype operands", matrix),
    builtin("activemask", "", |lower, _| Ok(emit(lower, Op::ActiveMask, &[], Some(Type::U64)))),
];

fn emit(lower: &mut Lower, op: Op, args: &[Value], result: Option<Type>) -> Val {
    lower.b.emit(op, args, result.as_slice()).first().map_or(Val::None, |&value| Val::Scalar(value))
}

impl Lower {
    /// A fixed block's shape is a constant. CuPy's positions are 32 bits wide.
    pub fn thread_position(&mut self, position: Position, axis: Axis) -> Val {
        let value = match self.b.func.bounds().block {
            Some(block) if position == Position::BlockDim => self.b.i64(block[axis as usize].into()),
            _ => self.b.position(position, axis),
        };
        Val::Scalar(self.b.cast(value, if self.env.dialect == Dialect::Cupy { Type::U32 } else { Type::I64 }))
    }
}

fn axes(lower: &mut Lower, count: &Val, position: Position) -> Res<Val> {
    let count = lower.int_in(count, "the number of axes", 1..=3)? as usize;
    let mut values: Vec<Val> =
        Axis::ALL[..count].iter().map(|&axis| lower.thread_position(position, axis)).collect();
    Ok(if count == 1 { values.swap_remove(0) } else { Val::tuple(values) })
}

fn vote(lower: &mut Lower, call: &Call, barrier: Barrier) -> Res<Val> {
    let predicate = lower.truth(&call[0])?;
    if barrier != Barrier::Count {
        return Ok(emit(lower, Op::Barrier(barrier), &[predicate], Some(Type::Bool)));
    }
    let count = emit(lower, Op::Barrier(barrier), &[predicate], Some(Type::I32));
    lower.scalar(&count, Type::I64).map(Val::Scalar)
}

fn mask(lower: &mut Lower, given: Option<&Val>) -> Res<Value> {
    let is_32_bits =
        |val: &Val| matches!(val, Val::Int(_)) || lower.real_type(val).is_some_and(|ty| ty.size() == 4);
    match given {
        Some(val) if !(is_32_bits(val) && lower.known_int(val) == Some(0xffff_ffff)) => {
            lower.integer(val, "a mask").map(|mask| lower.b.cast(mask, Type::U64))
        }
        _ => Ok(lower.b.int(Type::U64, -1)),
    }
}

fn shuffle(lower: &mut Lower, call: &Call, how: Shuffle) -> Res<Val> {
    let (mask, lanes) = (mask(lower, call.get(0))?, i64::from(lower.world.options.warp_size));
    let width = call.get(3).cloned().unwrap_or(lanes.into());
    if lower
        .known_int(&width)
        .is_some_and(|width| width < 1 || width > lanes.into() || width.count_ones() != 1)
    {
        return lower.refuse(
            Code::Arguments,
            format!("`width` must be a power of two up to {lanes}, not {}", lower.show(&width)),
        );
    }
    let (lane, width) = (lower.integer(&call[2], "a lane")?, lower.integer(&width, "`width`")?);
    let (lane, width) = (lower.b.cast(lane, Type::I32), lower.b.cast(width, Type::I32));
    let (kind, mut leaves) = (lower.kind_of(&call[1]), Vec::new());
    lower.carry(Some(&call[1]), &kind, &mut leaves)?;
    if leaves.iter().any(|&leaf| lower.b.ty(leaf).space().is_some())
        || !call[1].is_number() && leaves.is_empty()
    {
        return lower.expected("a number, or a tuple, vector or struct of them", &call[1]);
    }
    let moved =
        |leaf: Value| lower.b.emit(Op::Shuffle(how), &[mask, leaf, lane, width], &[lower.b.ty(leaf)])[0];
    let moved: Vec<Value> = leaves.into_iter().map(moved).collect();
    Ok(kind.assemble(&mut in_turn(&moved)))
}

fn ballot(lower: &mut Lower, call: &Call) -> Res<Val> {
    let args = [mask(lower, call.get(0))?, lower.truth(&call[1])?];
    Ok(emit(lower, Op::Ballot, &args, Some(Type::U64)))
}

fn match_any(lower: &mut Lower, call: &Call) -> Res<Val> {
    let (mask, mut leaves) = (mask(lower, call.get(0))?, Vec::new());
    lower.harden(&call[1])?.leaves(&mut leaves);
    let b = &mut lower.b;
    let matching = leaves.into_iter().fold(b.int(Type::U64, -1), |all, leaf| {
        let ty = b.ty(leaf);
        let bits = if ty.is_float() { b.bitcast(leaf, Type::int(ty.bits(), false)) } else { leaf };
        let word = b.cast(bits, if ty.size() == 8 { Type::U64 } else { Type::U32 });
        let lanes = b.emit(Op::MatchAny, &[mask, word], &[Type::U64])[0];
        b.binary(kcc_ir::Prim::And, all, lanes)
    });
    Ok(Val::Scalar(matching))
}

fn matrix(lower: &mut Lower, call: &Call) -> Res<Val> {
    let form = Matrix::from_name(&lower.string(&call[0], "a form")?).expect("the library names a form");
    let ty = lower.as_type(&call[1])?.layout().leaves()[0].1;
    let mut args = vec![mask(lower, None)?];
    call[2].items().iter().for_each(|item| item.leaves(&mut args));
    let sums = lower.b.emit(Op::Matrix(form, ty), &args, &vec![Type::F32; form.counts()[2]]);
    Ok(Val::tuple(sums.iter().map(|&sum| Val::Scalar(sum)).collect::<Vec<_>>()))
}
