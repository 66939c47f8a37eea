//! Turns the in-order function into a tree.
//!
//! Pure instructions become expressions. Loads, checks and values that meet at a join become variables, most of
//! which [`simplify`] then removes.
//!
//! Ensures: nothing in a loop or an `if` changes what its bounds or its condition read, and a `break` is the last
//! statement of its loop. Every later rewrite keeps both true.

mod accumulator;
mod control;
mod memory;
mod rotation;
pub mod simplify;

pub use accumulator::regroups;
pub use memory::array_id;

use itertools::Itertools;
use kcc_ir::{Function, InstData, Op, Region, SlotRole, Span, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::Context;
use crate::error::Result;
use crate::tree::{ArrayId, Body, Expr, Frame, Kind, Mode, Stmt, Tree, Var, What};
use crate::{Action, Problem, Schedule, Source, Step};

pub fn lift(source: &Source, schedule: &Schedule) -> Result<(Context, Body)> {
    let steps =
        if let Schedule::Steps(steps) | Schedule::Auto(_, steps) = schedule { steps.as_slice() } else { &[] };
    let mut flat = FxHashSet::default();
    let (mut cx, mut body) = loop {
        let mut lifter = Lifter::new(source, steps, flat.clone());
        lifter.kernel()?;
        if lifter.flat.len() == flat.len() {
            let strides = lifter.strides;
            lifter.out.rewrite(|node| strides.get(node).cloned());
            break (lifter.cx, lifter.out);
        }
        flat = lifter.flat;
    };
    cx.in_order = matches!(schedule, Schedule::InOrder);
    (cx.used, cx.written) = (body.touched(), body.written());
    // Through a pointer that cannot be traced, it may be any array whose address was taken.
    let pinned = cx.ids().filter(|&id| cx[id].pinned).collect_vec();
    cx.used.extend(&pinned);
    if cx.written.contains(&ArrayId::UNKNOWN) {
        cx.written.extend(pinned);
    }
    if !cx.in_order {
        cx.same_view = alike_arguments(&cx, &body, |array| flat.contains(&array));
        simplify::run(&mut cx, &mut body);
    }
    Ok((cx, body))
}

/// The pairs of arguments, one of them written, whose indices mean the same if they are one view.
fn alike_arguments(cx: &Context, body: &Body, is_flat: impl Fn(ArrayId) -> bool) -> Vec<(ArrayId, ArrayId)> {
    let written = body.written();
    let params = cx.ids().filter(|&id| cx[id].is_param() && !is_flat(id)).collect_vec();
    let alike = |&(a, b): &(ArrayId, ArrayId)| {
        let shape = |id| (cx[id].element.size(), cx[id].extents.len());
        shape(a) == shape(b) && (written.contains(&a) || written.contains(&b))
    };
    params.into_iter().tuple_combinations().filter(alike).collect()
}

struct Lifter<'a> {
    source: &'a Source,
    func: &'a Function,
    steps: &'a [Step],
    cx: Context,
    values: FxHashMap<Value, Expr>,
    /// What the schedule fixes, and what the launcher's checks make equal to something else.
    replaced: FxHashMap<Value, Value>,
    uses: FxHashMap<Value, usize>,
    path: Vec<Frame>,
    out: Body,
    span: Span,
    blocks: FxHashMap<Region, control::Exit>,
    /// The variable that stands for each value of an accumulator.
    accumulators: FxHashMap<Value, Expr>,
    /// The loops whose variables stay far from the ends of `I64`.
    modest: FxHashSet<Var>,
    strides: FxHashMap<Expr, Expr>,
    /// The dense arrays that are seen as one axis, because some address has no other form.
    flat: FxHashSet<ArrayId>,
    rotations: usize,
}

impl<'a> Lifter<'a> {
    fn new(source: &'a Source, steps: &'a [Step], flat: FxHashSet<ArrayId>) -> Self {
        let func = &source.function;
        let operands = func.walk(func.body).flat_map(|inst| match func[inst].op {
            Op::Variable(_) => &[],
            _ => &func[inst].args[..],
        });
        let passed = func.regions_under(func.body).flat_map(|region| func[region].terminator.args());
        let uses = operands.chain(passed).copied().counts().into_iter().collect();
        let (values, replaced, path, out, blocks, accumulators, modest, strides) = Default::default();
        let (cx, span) = (Context::new(), func.span);
        Lifter {
            source,
            func,
            steps,
            cx,
            values,
            replaced,
            uses,
            path,
            out,
            span,
            blocks,
            accumulators,
            modest,
            strides,
            flat,
            rotations: 0,
        }
    }

    fn kernel(&mut self) -> Result<()> {
        self.parameters();
        self.declare_arrays();
        self.block(self.func.body, &[])?;
        self.describe_arguments();
        Ok(())
    }

    fn parameters(&mut self) {
        let (source, signature) = (self.source, &self.func.signature);
        for (index, (slot, &value)) in (0..).zip(signature.slots().iter().zip(self.func.params())) {
            let param = &signature.params[slot.param].name;
            let given = source.names.iter().find(|name| name.0 == value).map(|name| name.1.clone());
            self.cx.slot_names.push(given.unwrap_or_else(|| match slot.role {
                SlotRole::Extent(axis) => format!("{param}.shape[{axis}]"),
                SlotRole::Stride(axis) => format!("{param}.strides[{axis}]"),
                _ => param.clone(),
            }));
            let extent =
                matches!(slot.role, SlotRole::Extent(_)) || source.equal.iter().any(|pair| pair.1 == value);
            self.bind(value, Expr::node(Kind::Slot { index, extent }, Vec::new(), slot.ty));
        }
        self.replaced.extend(source.equal.iter().copied().filter(|pair| pair.0 != pair.1));
    }

    fn get(&self, value: Value) -> Expr {
        let annotated = self.replaced.get(&value).and_then(|other| self.known(*other));
        annotated.or_else(|| self.known(value)).expect("a value is defined before it is used")
    }

    fn known(&self, value: Value) -> Option<Expr> {
        self.func.as_const(value).map(Expr::from).or_else(|| self.values.get(&value).cloned())
    }

    fn get_all(&self, values: &[Value]) -> Vec<Expr> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn bind(&mut self, value: Value, mut expr: Expr) {
        for step in self.steps {
            match &step.action {
                Action::Assume { condition, text } if *condition == value => {
                    let message = format!("the schedule's `{}` does not hold", text.replace("{}", "{ }"));
                    self.cx.promises.push((expr.clone(), message, Vec::new()));
                }
                Action::Fix { name, value: fixed, to } if *fixed == value => {
                    let message = format!("`{name}` is {{}}, but the schedule fixes it at {to}");
                    let given = expr.cast(Type::I64);
                    self.cx.promises.push((given.equals(*to), message, vec![given]));
                    expr = Expr::from(*to).cast(expr.ty);
                }
                _ => {}
            }
        }
        let expr = if expr.is_large() { self.hold(&expr) } else { expr };
        self.values.insert(value, expr);
    }

    fn push(&mut self, what: What) {
        self.out.push(what.at(self.span));
    }

    fn hold(&mut self, value: &Expr) -> Expr {
        self.pin(value);
        self.cx.hold(value, self.span, &mut self.out)
    }

    fn store(&mut self, place: &Expr, value: Expr, mode: Mode) {
        self.pin(&value);
        self.out.push(Stmt::store(place, value, mode, self.span));
    }

    /// Whether a condition holds here, even if arithmetic wraps.
    fn proves(&self, condition: &Expr) -> bool {
        self.cx.proves_with(condition, &self.path, &|atom| self.is_modest(atom))
    }

    fn is_modest(&self, expr: &Expr) -> bool {
        use kcc_ir::Prim::{FloorDiv, Max, Min, Mod};
        let small = |number: i64| number.unsigned_abs() < 1 << 40;
        let all = || expr.size < 100 && expr.args.iter().all(|arg| self.is_modest(arg));
        match &expr.kind {
            Kind::Const(bits) => small(*bits as i64),
            Kind::Slot { extent, .. } => *extent,
            Kind::Var(var) => self.modest.contains(var),
            Kind::Sum { factors, constant } => {
                small(*constant) && factors.iter().all(|factor| factor.unsigned_abs() < 1 << 12) && all()
            }
            Kind::Op(Op::Cast) => expr.args[0].ty.size() < 8 && !expr.args[0].ty.is_float(),
            Kind::Op(Op::Prim(Min | Max | FloorDiv | Mod)) => all(),
            _ => false,
        }
    }

    /// An instruction that has no regions.
    fn simple(&mut self, inst: &InstData) -> Result<()> {
        let args = self.get_all(&inst.args);
        match &inst.op {
            Op::Prim(prim) if self.accumulators.contains_key(&inst.results[0]) => {
                self.accumulate(*prim, inst)
            }
            Op::Prim(kcc_ir::Prim::Mul) if self.keeps(&args[0], &args[1]) => {
                self.bind(inst.results[0], args[0].clone())
            }
            Op::Prim(_) | Op::Cast | Op::Bitcast | Op::Element { .. } => {
                let value = Expr::new(Kind::Op(inst.op.clone()), args, self.func.ty(inst.results[0]));
                self.bind(inst.results[0], value);
            }
            Op::Bounds(_) => self.bounds(inst, args),
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Address(_) => self.memory(inst, &args)?,
            Op::Extern(name) if name.starts_with("kcc.") => self.marker(inst, args)?,
            Op::Variable(_) => {}
            Op::Assert(_) if self.proves(&args[0]) => {}
            Op::Assert(_) | Op::Print(_) | Op::Asm(_) | Op::Extern(_) => {
                args.iter().for_each(|arg| self.pin(arg));
                let results = self.variables(&inst.results);
                self.push(What::Effect { op: inst.op.clone(), args, results });
            }
            _ => {
                let message =
                    "a loop kernel has no threads, so it cannot use their positions, barriers or warps";
                return Err(Problem::new("threads-in-loops", self.span, message)
                    .help("write the work as loops, or make this a `@kernel`"));
            }
        }
        Ok(())
    }

    /// Whether `index * step` is `index`. A copy between slices has such a step, which is 0 for an axis of length 1.
    fn keeps(&self, index: &Expr, step: &Expr) -> bool {
        let is_flag = step.kind == Kind::Op(Op::Cast) && step.args[0].ty == Type::Bool && !step.loads;
        is_flag && matches!(index.kind, Kind::Var(_)) && self.proves(&step.args[0].or(index.equals(0)))
    }

    fn bounds(&mut self, inst: &InstData, args: Vec<Expr>) {
        let (index, extent) = (args[1].cast(Type::I64), args[2].cast(Type::I64));
        let guard = if self.proves(&index.within(0, extent)) {
            args[0].clone()
        } else {
            self.hold(&Expr::node(Kind::Op(inst.op.clone()), args, Type::Bool))
        };
        self.bind(inst.results[0], guard);
    }

    /// Declares a variable for each value, unless an accumulator stands for it.
    fn variables(&mut self, values: &[Value]) -> Vec<Expr> {
        let declare = |&value: &Value| {
            let known = self.accumulators.get(&value).cloned();
            let place = known.unwrap_or_else(|| self.hold(&Expr::zero(self.func.ty(value))));
            self.values.insert(value, place.clone());
            place
        };
        values.iter().map(declare).collect()
    }
}
