//! What one version of a kernel may assume, and how the host must launch it.

use kcc_ir::{
    Builder, Expr, Function, HostOp, Launch, MAX_BLOCK, MAX_BLOCK_THREADS, MAX_GRID, Param, ParamKind,
    SlotRole, Type, Value, ValueType,
};

use crate::range::Interval;

/// The most that a variant's sizes and offsets may be. The rest of `i32` is room for small additions.
pub const SMALL: i64 = (1 << 31) - (1 << 25);

/// The most that a launch has along each axis.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub block: [i64; 3],
    pub grid: [i64; 3],
    pub threads: [i64; 3],
}

/// Every expression here reads the general entry's arguments and launch shape.
#[derive(Clone, Debug)]
pub struct Contract {
    /// Whether this is a variant, which may ask for more conditions, and whose arrays are [`SMALL`].
    pub is_variant: bool,
    /// Each may rely on those before it.
    pub conditions: Vec<Expr>,
    pub launch: Launch,
    /// The range of each slot.
    pub ranges: Vec<Interval>,
    pub limits: Limits,
}

impl Contract {
    /// What holds of every launch.
    pub fn general(func: &Function) -> Contract {
        let bounds = func.bounds();
        let most = bounds.max_threads.unwrap_or(MAX_BLOCK_THREADS);
        let block = bounds.block.unwrap_or(MAX_BLOCK.map(|axis| axis.min(most))).map(i64::from);
        let range = |role| match role {
            SlotRole::Extent(_) => Interval::new(0, i64::MAX.into()),
            _ => Interval::default(),
        };
        Contract {
            is_variant: false,
            conditions: Vec::new(),
            launch: Launch::direct(func.symbol.clone(), &func.signature),
            ranges: func.signature.slots().iter().map(|slot| range(slot.role)).collect(),
            limits: Limits { block, grid: MAX_GRID.map(i64::from), threads: [i64::MAX; 3] },
        }
    }

    pub fn require(&mut self, condition: Expr) {
        debug_assert!(self.is_variant, "the general entry takes every launch");
        if !matches!(condition, Expr::Const(1..)) && !self.conditions.contains(&condition) {
            self.conditions.push(condition);
        }
    }

    pub fn require_within(&mut self, value: Expr, least: i64, most: i64) {
        self.require(Expr::Const(least).op(HostOp::Le, value.clone()));
        self.require(value.op(HostOp::Le, most));
    }

    /// The threads that are launched along an axis.
    pub fn threads(&self, axis: usize) -> Expr {
        self.launch.grid[axis].clone().op(HostOp::Mul, self.launch.block[axis].clone())
    }

    /// A further parameter, which the host works out. It must lie in `range`.
    pub fn parameter(&mut self, b: &mut Builder, ty: Type, value: Expr, range: Interval) -> Value {
        if let Expr::Const(constant) = value {
            return b.int(ty, constant);
        }
        let mut passed = self.launch.args.iter().zip(b.func.params());
        if let Some((_, &param)) = passed.find(|&(arg, &param)| *arg == value && b.ty(param) == ty) {
            return param;
        }
        let name = format!("kcc_derived{}", self.launch.args.len());
        b.func.signature.params.push(Param::new(name, ParamKind::Value(ValueType::Scalar(ty))));
        self.launch.args.push(value);
        self.ranges.push(range);
        b.add_param(b.func.body, ty)
    }
}
