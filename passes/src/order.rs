//! Runs the blocks down the grid's columns where that makes neighbours write neighbouring memory.
//!
//! A store that covers part of a memory sector is cheap only if the rest is written soon after. Blocks may run in
//! any order, so this changes nothing else.

use kcc_ir::{Axis, Function, HostOp, Inst, Op, Position, Prim, Rewrite, Rewriter, Type, Value};

use crate::contract::{Contract, SMALL};
use crate::merge::{self, Coupling};
use crate::slope::{Slope, Slopes, global_access};

/// `None` if the order is already the better one. Threads that never meet are ordered when they are merged.
pub fn run(func: &Function, contract: &mut Contract) -> Option<Function> {
    if !matches!(merge::coupling(func), Coupling::Block | Coupling::Warp) {
        return None;
    }
    let slopes = Slopes::between_blocks(func);
    let stores = func.walk(func.body).map(|inst| &func[inst]).filter(|inst| matches!(inst.op, Op::Store(_)));
    let mut pointers =
        stores.filter_map(|store| global_access(func, store)).map(|access| access.0).peekable();
    let runs_down = |pointer| {
        slopes.along(pointer, Axis::X) == Slope::Scaled
            && matches!(slopes.along(pointer, Axis::Y), Slope::By(1..))
    };
    if pointers.peek().is_none() || !pointers.all(runs_down) {
        return None;
    }
    contract.require(
        contract.launch.grid[0]
            .clone()
            .op(HostOp::Mul, contract.launch.grid[1].clone())
            .op(HostOp::Le, SMALL),
    );

    let mut r = Rewriter::new(func);
    let b = &mut r.b;
    let mut narrow = |position, axis| {
        let value = b.position(position, axis);
        b.cast(value, Type::I32)
    };
    let [x, y] = [Axis::X, Axis::Y].map(|axis| narrow(Position::BlockIdx, axis));
    let [width, height] = [Axis::X, Axis::Y].map(|axis| narrow(Position::GridDim, axis));
    let (before, positive) = (b.binary(Prim::Mul, y, width), b.int(Type::I32, i32::MAX.into()));
    let turn = b.binary(Prim::Add, before, x);
    // Neither the mask nor the minimum changes a value; they keep the ranges known.
    let (turn, last) = (b.binary(Prim::And, turn, positive), b.int(Type::I32, contract.limits.grid[0] - 1));
    let column = b.binary(Prim::FloorDiv, turn, height);
    let blocks = [b.binary(Prim::Min, column, last), b.binary(Prim::Mod, turn, height)]
        .map(|it| b.cast(it, Type::I64));
    let mut pass = Order { r, blocks };
    pass.body();
    Some(pass.r.b.func)
}

struct Order<'a> {
    r: Rewriter<'a>,
    /// The source's block along `x` and `y`.
    blocks: [Value; 2],
}

impl<'a> Rewrite<'a> for Order<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let (data, b) = (&self.r.old[inst], &mut self.r.b);
        let value = match data.op {
            Op::Position(Position::BlockIdx, axis @ (Axis::X | Axis::Y)) => self.blocks[axis as usize],
            Op::Position(Position::GlobalId, axis @ (Axis::X | Axis::Y)) => {
                let (size, thread) =
                    (b.position(Position::BlockDim, axis), b.position(Position::ThreadIdx, axis));
                let before = b.binary(Prim::Mul, self.blocks[axis as usize], size);
                b.binary(Prim::Add, before, thread)
            }
            _ => return self.copy(inst),
        };
        self.r.bind(data.results[0], value);
    }
}
