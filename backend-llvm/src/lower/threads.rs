//! Positions, barriers and warp operations.

use kcc_ir::{Axis, Barrier, Op, Position, Shuffle, Type, Value};

use super::Lower;
use crate::{Code, Register, Val};

/// `Op::Position`, in a block whose shape may be known.
pub fn position<'c>(code: &Code<'c>, block: Option<[u32; 3]>, position: Position, axis: Axis) -> Val<'c> {
    let read = |register| match (register, block.map(|shape| shape[axis as usize])) {
        (Register::BlockDim, Some(threads)) => code.int(Type::I64, threads.into()),
        (Register::ThreadIdx, Some(1)) => code.int(Type::I64, 0),
        _ => code.resize(code.target.register(code, register, axis), 64, false),
    };
    let in_threads = |blocks| code.mul(read(blocks), read(Register::BlockDim));
    match position {
        Position::ThreadIdx => read(Register::ThreadIdx),
        Position::BlockIdx => read(Register::BlockIdx),
        Position::BlockDim => read(Register::BlockDim),
        Position::GridDim => read(Register::GridDim),
        Position::GlobalId => code.add(in_threads(Register::BlockIdx), read(Register::ThreadIdx)),
        Position::GlobalSize => in_threads(Register::GridDim),
    }
}

/// `Op::Shuffle`, 32 bits at a time.
pub fn shuffle<'c>(code: &Code<'c>, kind: Shuffle, ty: Type, args: &[Val<'c>]) -> Val<'c> {
    let move_word = |word| code.target.shuffle(code, kind, [args[0], word, args[2], args[3]]);
    if ty.bits() <= 32 {
        return code.of_word(move_word(code.to_word(args[1], ty, 32)), ty);
    }
    let halves = code.unpack(code.bitcast(args[1], code.packed_type(code.int_type(32), 2)));
    code.bitcast(code.pack(&[move_word(halves[0]), move_word(halves[1])]), code.ty(ty))
}

/// `Op::Ballot` or `Op::MatchAny`.
pub fn vote<'c>(code: &Code<'c>, op: &Op, mask: Val<'c>, value: Val<'c>) -> Val<'c> {
    let target = code.target;
    code.and(
        if *op == Op::Ballot {
            target.ballot(code, mask, value)
        } else {
            target.match_any(code, mask, value)
        },
        mask,
    )
}

impl<'c> Lower<'_, '_, 'c> {
    pub(super) fn barrier(&self, kind: Barrier, args: &[Value]) -> Option<Val<'c>> {
        let code = self.code;
        self.report_before_waiting();
        if kind == Barrier::Plain {
            code.target.barrier(code);
            return None;
        }
        Some(code.target.barrier_vote(code, kind, self.get(args[0])))
    }
}
