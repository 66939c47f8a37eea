//! The integers that are the same in every thread and that the host can work out before a launch.

use cranelift_entity::SecondaryMap;

use crate::{Expr, Function, HostOp, InstData, Launch, Op, Position, Prim, Type, Value, ValueDef};

/// The most operations in one value's expression, which is a tree and is worked out at every launch.
const LARGEST: u32 = 24;

pub struct Host<'a> {
    func: &'a Function,
    launch: Launch,
    /// The size of each value's expression; 0 if it has none.
    sizes: SecondaryMap<Value, u32>,
}

/// Whether an `i64` holds every value of a type.
fn is_held(ty: Type) -> bool {
    (ty.is_int() && ty != Type::U64) || ty == Type::Bool
}

fn wrap(ty: Type, value: Expr) -> Expr {
    match ty {
        Type::I64 => value,
        Type::Bool => value.op(HostOp::Ne, 0),
        _ => Expr::Wrap(ty, Box::new(value)),
    }
}

impl<'a> Host<'a> {
    pub fn new(func: &'a Function, launch: &Launch) -> Self {
        let mut host = Host { func, launch: launch.clone(), sizes: SecondaryMap::new() };
        for &param in func.params() {
            host.sizes[param] = is_held(func.ty(param)).into();
        }
        for inst in func.walk(func.body).map(|inst| &func[inst]).filter(|inst| is_supported(&inst.op)) {
            if is_held(func.ty(inst.results[0])) && inst.args.iter().all(|&arg| host.knows(arg)) {
                let size = 1 + inst.args.iter().map(|&arg| host.sizes[arg]).sum::<u32>();
                host.sizes[inst.results[0]] = if size <= LARGEST { size } else { 0 };
            }
        }
        host
    }

    pub fn knows(&self, value: Value) -> bool {
        self.sizes[value] > 0 || self.func.as_const(value).is_some_and(|constant| is_held(constant.ty))
    }

    /// The expression for a value that the host [knows](Host::knows).
    pub fn expr(&self, value: Value) -> Expr {
        let ty = self.func.ty(value);
        match (self.func.as_int(value), self.func.def(value), self.func.producer(value)) {
            (Some(constant), ..) => Expr::Const(constant as i64),
            (_, ValueDef::Param(_, slot), _) => wrap(ty, self.launch.args[slot as usize].clone()),
            (.., inst) => self.result(inst.expect("the host knows no region's parameter"), ty),
        }
    }

    fn result(&self, inst: &InstData, ty: Type) -> Expr {
        use HostOp::{Add, Max, Mul, Sub, Xor};
        let arg = |at: usize| self.expr(inst.args[at]);
        let negated = || Expr::Const(0).op(Sub, arg(0));
        let value = match inst.op {
            Op::Position(position, axis) => {
                let [grid, block] =
                    [&self.launch.grid, &self.launch.block].map(|all| all[axis as usize].clone());
                match position {
                    Position::BlockDim => block,
                    Position::GridDim => grid,
                    _ => grid.op(Mul, block),
                }
            }
            Op::SharedBytes => self.launch.shared_bytes.clone(),
            Op::Cast if ty.size() > self.func.ty(inst.args[0]).size() && ty.is_signed() => return arg(0),
            Op::Prim(Prim::Neg) => negated(),
            Op::Prim(Prim::Abs) => arg(0).op(Max, negated()),
            Op::Prim(Prim::Not) => arg(0).op(Xor, if ty == Type::Bool { 1 } else { -1 }),
            Op::Prim(Prim::Select) => arg(2).op(Add, arg(0).op(Mul, arg(1).op(Sub, arg(2)))),
            Op::Prim(prim) => arg(0).op(HostOp::from_prim(prim).expect("it is supported"), arg(1)),
            _ => arg(0),
        };
        if ty == Type::Bool && inst.op != Op::Cast { value } else { wrap(ty, value) }
    }
}

fn is_supported(op: &Op) -> bool {
    match *op {
        Op::Position(position, _) => {
            matches!(position, Position::BlockDim | Position::GridDim | Position::GlobalSize)
        }
        Op::SharedBytes | Op::Cast | Op::Prim(Prim::Neg | Prim::Abs | Prim::Not | Prim::Select) => true,
        Op::Prim(prim) => HostOp::from_prim(prim).is_some(),
        _ => false,
    }
}
