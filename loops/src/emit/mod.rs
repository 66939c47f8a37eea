//! Writes the mapped tree as thread kernels and a plan.

mod arguments;
mod collective;
mod control;
mod host;
mod launch;
mod scan;
mod units;
mod value;

use itertools::Itertools;
use kcc_ir::{Expr as Host, Function, HostOp, Kernel, KernelKind, Message, Plan, Step, Temporary};
use rustc_hash::FxHashMap;

pub use arguments::output_extents;
pub use host::{is_on_host, on_host};
pub use scan::words_of;
pub use units::unit_of;

use crate::context::{Context, Role};
use crate::error::Result;
use crate::tree::{ArrayId, Expr, Stmt, Tree, Var, What};
use crate::{Problem, Source};

pub fn run(cx: &Context, body: &[Stmt], source: &Source) -> Result<(Kernel, Vec<Function>)> {
    let (vars, buffers, functions) = Default::default();
    let mut planner = Planner { cx, source, count: 0, vars, buffers, functions };
    let mut steps = source.checks.clone();
    for (condition, message, values) in &cx.promises {
        let values = values.iter().map(|value| planner.host(value)).try_collect()?;
        steps.push(require(planner.host(condition)?, message, values));
    }
    if !cx.in_order {
        steps.extend(arguments::overlap_checks(cx, source));
    }
    steps.extend(planner.steps(body)?);

    let temporary = |array: ArrayId| {
        let Role::Placed(scope) = cx[array].role else { return None };
        let shape = cx[array].extents.iter().map(|extent| cx.show(extent)).collect();
        Some(Temporary { name: cx[array].name.to_string(), scope: scope.name().into(), shape })
    };
    let kernel = Kernel {
        name: source.name.clone(),
        symbol: source.function.symbol.clone(),
        kind: KernelKind::Loops,
        doc: source.doc.clone(),
        signature: source.function.signature.clone(),
        temporaries: body.walk().filter_map(Stmt::declares).unique().filter_map(temporary).collect(),
        plan: Plan { vars: planner.count, steps, extents: Vec::new() },
    };
    Ok((kernel, planner.functions))
}

fn require(condition: Host, message: &str, values: Vec<Host>) -> Step {
    Step::Require { condition, message: Message::with_numbers(message), values }
}

struct Planner<'a> {
    cx: &'a Context,
    source: &'a Source,
    /// How many variables the plan has.
    count: u32,
    vars: FxHashMap<Var, u32>,
    /// The variable that holds each global temporary's address.
    buffers: FxHashMap<ArrayId, u32>,
    functions: Vec<Function>,
}

impl Planner<'_> {
    fn fresh(&mut self) -> u32 {
        self.count += 1;
        self.count - 1
    }

    fn bind(&mut self, var: Var) -> u32 {
        let own = self.fresh();
        self.vars.insert(var, own);
        own
    }

    fn known(&self, expr: &Expr) -> Option<Host> {
        on_host(expr, &|var| self.vars.get(&var).copied())
    }

    fn host(&self, expr: &Expr) -> Result<Host> {
        self.known(expr).ok_or_else(|| {
            let shown = self.cx.show(expr);
            Problem::step(format!("`{shown}` must follow from the integer arguments and the arrays' shapes"))
                .at(self.source.function.span)
        })
    }

    fn steps(&mut self, body: &[Stmt]) -> Result<Vec<Step>> {
        let mut out = Vec::new();
        for stmt in body {
            let step = match &stmt.what {
                What::Allocate(array) => {
                    out.extend(self.allocate(*array)?);
                    continue;
                }
                What::Loop(nest) => {
                    out.extend(self.allocate_ahead(&nest.body)?);
                    let (start, stop) = (self.host(&nest.head.lo)?, self.host(&nest.head.hi)?);
                    let var = self.bind(nest.head.var);
                    Step::For { var, start, stop, step: 1.into(), body: self.steps(&nest.body)? }
                }
                What::If { condition, yes, no } => {
                    let all = vec![self.host(condition)?];
                    Step::If { all, then: self.steps(yes)?, otherwise: self.steps(no)? }
                }
                What::Break(condition) => Step::If {
                    all: vec![self.host(condition)?],
                    then: vec![Step::Break],
                    otherwise: Vec::new(),
                },
                What::Fetch { var, value } => {
                    Step::Read { address: Host::Var(self.buffers[&value.array()]), var: self.bind(*var) }
                }
                What::Launch { block, body } => {
                    out.extend(self.launch(*block, body)?);
                    continue;
                }
                _ => unreachable!("the device's statements are in launches"),
            };
            out.push(step);
        }
        Ok(out)
    }

    /// Memory lasts until the plan ends, so a host loop's iterations share theirs.
    fn allocate_ahead(&mut self, body: &[Stmt]) -> Result<Vec<Step>> {
        let cx = self.cx;
        let is_ready = |array: &ArrayId| {
            cx[*array].role == Role::Placed(crate::Scope::Global)
                && self.known(&cx[*array].storage().1).is_some()
        };
        let ready = body.walk().filter_map(Stmt::declares).filter(is_ready).collect_vec();
        ready.into_iter().map(|array| self.allocate(array)).flatten_ok().collect()
    }

    fn allocate(&mut self, id: ArrayId) -> Result<Vec<Step>> {
        if self.buffers.contains_key(&id) {
            return Ok(Vec::new());
        }
        let (array, var) = (&self.cx[id], self.fresh());
        self.buffers.insert(id, var);
        let size = i64::from(array.element.size());
        let mut bits = Host::Const((64 - size.leading_zeros()).into());
        for extent in &array.extents {
            bits = bits.op(HostOp::Add, Host::BitLength(Box::new(self.host(extent)?)));
        }
        let message = format!("the temporary `{}` is too large", array.name);
        let fits = array.bytes().is_none().then(|| require(bits.op(HostOp::Lt, 63), &message, Vec::new()));
        let bytes = self.host(&array.storage().1)?.op(HostOp::Mul, size);
        Ok(fits.into_iter().chain([Step::Allocate { var, bytes, zeroed: false }]).collect())
    }
}
