//! Launch plans: everything that happens on the host between a call and the device.
//!
//! The driver interprets a plan and the C generator prints it. Neither has launch logic of its own, apart
//! from what [`ParamKind::Array`](crate::ParamKind::Array) says of arguments.

use serde::{Deserialize, Serialize};

use crate::{Axis, LaunchBounds, MAX_BLOCK, MAX_BLOCK_THREADS, MAX_GRID, Message, Prim, Signature, Type};

macro_rules! host_ops {
    ($($op:ident),*) => {
        /// An operation on two host integers. Arithmetic wraps, and a comparison gives 0 or 1.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum HostOp { $($op),* }

        impl HostOp {
            /// The row of the op table that this is, at `I64`.
            pub fn prim(self) -> Prim {
                match self { $(HostOp::$op => Prim::$op),* }
            }

            pub fn from_prim(prim: Prim) -> Option<HostOp> {
                match prim { $(Prim::$op => Some(HostOp::$op),)* _ => None }
            }

            /// Each arm folds to its own row's few instructions, which keeps a launch cheap.
            #[inline]
            pub fn eval(self, a: i64, b: i64) -> i64 {
                let args = [a as u64, b as u64, 0];
                match self { $(HostOp::$op => Prim::$op.eval(Type::I64, args) as i64),* }
            }
        }
    };
}

host_ops!(Add, Sub, Mul, FloorDiv, Mod, Min, Max, And, Or, Xor, Shl, Shr, Eq, Ne, Lt, Le);

/// A 64-bit integer that the host can work out. As a condition, anything but 0 is true.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expr {
    Const(i64),
    /// The bits of one of the kernel's slots, zero-extended; a pointer's are its address.
    Slot(u32),
    /// The grid that the caller asked for, along an axis.
    Grid(u8),
    /// The block that the caller asked for, along an axis.
    Block(u8),
    /// The dynamic shared memory that the caller asked for.
    SharedBytes,
    /// A variable that an earlier step set.
    Var(u32),
    Binary(HostOp, Box<Expr>, Box<Expr>),
    /// The low bits, as an integer of this type.
    Wrap(Type, Box<Expr>),
    /// How many bits the value takes as an unsigned number: 0 for 0.
    BitLength(Box<Expr>),
}

/// What an [`Expr`] reads.
#[derive(Clone, Copy, Debug)]
pub struct Inputs<'a> {
    pub slots: &'a [u64],
    pub grid: [i64; 3],
    pub block: [i64; 3],
    pub shared_bytes: i64,
    pub vars: &'a [i64],
}

impl From<i64> for Expr {
    fn from(value: i64) -> Expr {
        Expr::Const(value)
    }
}

impl Expr {
    /// `self op other`, folded where that is easy.
    pub fn op(self, op: HostOp, other: impl Into<Expr>) -> Expr {
        match (op, self, other.into()) {
            (_, Expr::Const(a), Expr::Const(b)) => Expr::Const(op.eval(a, b)),
            (HostOp::Add | HostOp::Sub | HostOp::Or, a, Expr::Const(0)) => a,
            (HostOp::Mul | HostOp::FloorDiv, a, Expr::Const(1)) => a,
            (HostOp::Add | HostOp::Or, Expr::Const(0), b) | (HostOp::Mul, Expr::Const(1), b) => b,
            (HostOp::Mul, _, Expr::Const(0)) | (HostOp::Mul, Expr::Const(0), _) => Expr::Const(0),
            (HostOp::Min | HostOp::Max, a, b) if a == b => a,
            (_, a, b) => Expr::Binary(op, Box::new(a), Box::new(b)),
        }
    }

    /// Division that rounds up, for a positive divisor.
    pub fn ceil_div(self, divisor: impl Into<Expr>) -> Expr {
        let divisor = divisor.into();
        self.op(HostOp::Add, divisor.clone().op(HostOp::Sub, 1)).op(HostOp::FloorDiv, divisor)
    }

    /// Whether every slot that this reads passes a test.
    pub fn reads_only(&self, test: &impl Fn(u32) -> bool) -> bool {
        match self {
            Expr::Slot(slot) => test(*slot),
            Expr::Binary(_, a, b) => a.reads_only(test) && b.reads_only(test),
            Expr::Wrap(_, value) | Expr::BitLength(value) => value.reads_only(test),
            _ => true,
        }
    }

    pub fn eval(&self, inputs: &Inputs) -> i64 {
        match self {
            Expr::Const(value) => *value,
            Expr::Slot(slot) => inputs.slots[*slot as usize] as i64,
            Expr::Grid(axis) => inputs.grid[usize::from(*axis)],
            Expr::Block(axis) => inputs.block[usize::from(*axis)],
            Expr::SharedBytes => inputs.shared_bytes,
            Expr::Var(var) => inputs.vars[*var as usize],
            Expr::Binary(op, a, b) => op.eval(a.eval(inputs), b.eval(inputs)),
            Expr::Wrap(ty, value) => ty.extend(ty.wrap(value.eval(inputs) as u64)),
            Expr::BitLength(value) => (64 - value.eval(inputs).leading_zeros()).into(),
        }
    }
}

/// One dispatch. Nothing is launched if the grid has an axis of 0 or less.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// The function's symbol.
    pub entry: String,
    pub grid: [Expr; 3],
    pub block: [Expr; 3],
    pub shared_bytes: Expr,
    /// The bits of each of the function's slots.
    pub args: Vec<Expr>,
}

impl Launch {
    /// Passes the caller's launch shape and arguments on unchanged.
    pub fn direct(entry: String, signature: &Signature) -> Launch {
        Launch {
            entry,
            grid: [0, 1, 2].map(Expr::Grid),
            block: [0, 1, 2].map(Expr::Block),
            shared_bytes: Expr::SharedBytes,
            args: (0..signature.slots().len() as u32).map(Expr::Slot).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Refuses the call unless `condition` holds. The message takes the `values`.
    Require {
        condition: Expr,
        message: Message,
        values: Vec<Expr>,
    },
    /// Runs `then` if all the conditions hold, testing them in order, and else `otherwise`.
    If {
        all: Vec<Expr>,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    Launch(Launch),
    /// Runs `body` with the variable at each value of Python's `range(start, stop, step)`.
    For {
        var: u32,
        start: Expr,
        stop: Expr,
        step: Expr,
        body: Vec<Step>,
    },
    /// Ends the innermost `For`.
    Break,
    /// Sets the variable to the address of device memory, 16-byte aligned, that lasts until the plan's work ends.
    /// For no bytes it is 0.
    Allocate {
        var: u32,
        bytes: Expr,
        zeroed: bool,
    },
    /// Waits for the launches so far, then sets the variable to the `I64` at a device address.
    Read {
        var: u32,
        address: Expr,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// How many variables the steps use.
    pub vars: u32,
    pub steps: Vec<Step>,
    /// For the arrays that a launch may leave out: the slot of an extent, and one way to work it out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extents: Vec<(u32, Expr)>,
}

impl Plan {
    /// Fills in those extents of left-out arrays that follow from the slots that are known.
    pub fn infer_extents(&self, slots: &mut [Option<u64>]) {
        let ready = |slots: &[Option<u64>], (slot, value): &(u32, Expr)| {
            slots[*slot as usize].is_none() && value.reads_only(&|read| slots[read as usize].is_some())
        };
        while let Some((slot, value)) = self.extents.iter().find(|rule| ready(slots, rule)) {
            let known: Vec<u64> = slots.iter().map(|bits| bits.unwrap_or(0)).collect();
            let inputs = Inputs { slots: &known, grid: [1; 3], block: [1; 3], shared_bytes: 0, vars: &[] };
            slots[*slot as usize] = Some(value.eval(&inputs) as u64);
        }
    }

    /// A thread kernel's plan: check the launch shape, run `checks` on the arguments, and launch `entry`.
    pub fn for_threads(entry: &str, signature: &Signature, bounds: LaunchBounds, checks: Vec<Step>) -> Plan {
        let mut steps = shape_checks(bounds);
        steps.extend(checks);
        steps.push(Step::Launch(Launch::direct(entry.into(), signature)));
        Plan { steps, ..Plan::default() }
    }
}

fn shape_checks(bounds: LaunchBounds) -> Vec<Step> {
    use HostOp::{And, Eq, Le, Min, Mod, Mul};
    let block = [0, 1, 2].map(Expr::Block);
    let require = |condition, text: String, values: &[Expr]| Step::Require {
        condition,
        message: Message::with_numbers(&text),
        values: values.to_vec(),
    };
    let within = |value: &Expr, least: i64, most: u32| {
        Expr::Const(least).op(Le, value.clone()).op(And, value.clone().op(Le, i64::from(most)))
    };

    let mut steps = Vec::new();
    if let Some(fixed @ [x, y, z]) = bounds.block {
        let same = block.iter().zip(fixed).map(|(given, wanted)| given.clone().op(Eq, i64::from(wanted)));
        let text = format!("the block is ({{}}, {{}}, {{}}), but the kernel's is fixed at ({x}, {y}, {z})");
        steps.extend(same.reduce(|a, b| a.op(And, b)).map(|condition| require(condition, text, &block)));
    } else {
        let most = bounds.max_threads.unwrap_or(MAX_BLOCK_THREADS);
        // Clamped so that the product cannot wrap.
        let threads =
            block.iter().fold(Expr::Const(1), |all, axis| all.op(Mul, axis.clone().op(Min, 1 << 20)));
        let text =
            format!("a block of ({{}}, {{}}, {{}}) is over the limit of {most} threads; use a smaller block");
        steps.push(require(threads.op(Le, i64::from(most)), text, &block));
        for ((axis, given), most) in Axis::ALL.iter().zip(&block).zip(MAX_BLOCK) {
            let text = format!("a block must have 1 to {most} threads along {}, not {{}}", axis.name());
            steps.push(require(within(given, 1, most), text, std::slice::from_ref(given)));
        }
    }
    for (&axis, most) in Axis::ALL.iter().zip(MAX_GRID) {
        let given = Expr::Grid(axis as u8);
        let text = format!("a grid must have 0 to {most} blocks along {}, not {{}}", axis.name());
        steps.push(require(within(&given, 0, most), text, &[given]));
    }
    if let Some(size) = bounds.cluster {
        let text = format!("a grid of {{}} blocks along x does not divide into clusters of {size}");
        steps.push(require(Expr::Grid(0).op(Mod, i64::from(size)).op(Eq, 0), text, &[Expr::Grid(0)]));
    }
    steps
}
