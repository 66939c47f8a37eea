//! Checks a module, in time linear in its size. Later stages rely on these rules:
//!
//! 1. Functions' symbols are unique, and so are kernels'.
//! 2. A body's parameters are its signature's slots.
//! 3. An allocation is shared, local or constant, and aligned to a power of two. Only shared memory may be
//!    dynamic, and only constant memory has data, which fills it.
//! 4. A region or an instruction is listed once.
//! 5. A value is used only after its definition, in that region or one inside it.
//! 6. Operands, regions and results have the number and types that their [`Op`] states.
//! 7. A site exists, and its message takes the values that it is given.
//! 8. A region yields what its owner takes. `Leave` names the body of an enclosing `Block` and passes its
//!    results. Only a kernel has `Exit`.
//! 9. `Unreachable` follows an instruction that never completes.
//! 10. A plan launches entry points that exist, with an argument for each slot. It names only slots, axes and
//!     variables that exist, and gives each message the values that it takes.

use cranelift_entity::{EntitySet, SecondaryMap};
use itertools::Itertools;
use smallvec::SmallVec;

use crate::{
    AllocData, AtomicOp, Barrier, Expr, Function, FunctionKind, Inst, Kernel, Module, Op, Piece, Region,
    Site, Space, Span, Step, Terminator, Type, Value,
};

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR in `{symbol}`: {message}")]
pub struct VerifyError {
    /// The function or kernel.
    pub symbol: String,
    /// The instruction's place, if there is one.
    pub span: Span,
    pub message: String,
}

type Types = SmallVec<[Type; 4]>;
type Checked<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if $condition {} else { return Err(format!($($message)*)) }
    };
}

/// Checks every function and plan.
pub fn verify(module: &Module) -> Result<(), VerifyError> {
    let error = |symbol: &str, message| VerifyError { symbol: symbol.into(), span: Span::default(), message };
    let functions = module.functions.iter().map(|func| &func.symbol).duplicates();
    let kernels = module.kernels.iter().map(|kernel| &kernel.symbol).duplicates();
    if let Some(symbol) = functions.chain(kernels).next() {
        return Err(error(symbol, "the symbol is defined twice".into()));
    }
    module.functions.iter().try_for_each(|func| verify_function(module, func))?;

    let entries = module.functions.iter().filter(|func| matches!(func.kind, FunctionKind::Kernel(_)));
    let entries = entries.map(|func| (func.symbol.as_str(), func.params().len())).collect();
    module.kernels.iter().try_for_each(|kernel| {
        let plan = PlanChecker { kernel, slots: kernel.signature.slots().len(), entries: &entries };
        plan.steps(&kernel.plan.steps).map_err(|message| error(&kernel.symbol, message))
    })
}

/// Checks one function, which takes its sites from `module` but need not be in it.
pub fn verify_function(module: &Module, func: &Function) -> Result<(), VerifyError> {
    let mut checker = Checker {
        module,
        func,
        span: func.span,
        visible: EntitySet::new(),
        insts: EntitySet::new(),
        regions: EntitySet::new(),
        open_blocks: SecondaryMap::new(),
        left: EntitySet::new(),
    };
    checker.function().map_err(|message| VerifyError {
        symbol: func.symbol.clone(),
        span: checker.span,
        message,
    })
}

struct Checker<'a> {
    module: &'a Module,
    func: &'a Function,
    span: Span,
    visible: EntitySet<Value>,
    insts: EntitySet<Inst>,
    regions: EntitySet<Region>,
    /// For the body of each enclosing `Block`, that instruction.
    open_blocks: SecondaryMap<Region, Option<Inst>>,
    /// The bodies that a `Leave` names.
    left: EntitySet<Region>,
}

fn list(types: &[Type]) -> String {
    format!("({})", types.iter().format(", "))
}

impl Checker<'_> {
    fn function(&mut self) -> Checked {
        self.func.allocs.values().try_for_each(alloc)?;
        let params: Types = self.func.signature.slots().iter().map(|slot| slot.ty).collect();
        let results = match &self.func.kind {
            FunctionKind::Device(Some(result)) => result.leaves().into_iter().map(|leaf| leaf.1).collect(),
            _ => Types::new(),
        };
        self.region(self.func.body, &params, &results).map(drop)
    }

    fn types(&self, values: &[Value]) -> Types {
        values.iter().map(|&value| self.func.ty(value)).collect()
    }

    fn used(&self, values: &[Value]) -> Checked<Types> {
        let known = |value: Value| value.as_u32() < self.func.value_count() as u32;
        for &value in values {
            let visible = self.visible.contains(value) || known(value) && self.func.as_const(value).is_some();
            ensure!(visible, "{value} is not visible where it is used");
        }
        Ok(self.types(values))
    }

    /// Returns whether the region can yield.
    fn region(&mut self, region: Region, params: &[Type], yields: &[Type]) -> Checked<bool> {
        let func = self.func;
        ensure!(func.regions.is_valid(region), "{region} does not exist");
        ensure!(self.regions.insert(region), "{region} is listed twice");
        let data = &func[region];
        let found = self.types(&data.params);
        ensure!(*found == *params, "a region takes {} but is given {}", list(&found), list(params));

        self.visible.extend(data.params.iter().copied());
        let (owner, mut reachable) = (self.span, true);
        for &inst in &data.insts {
            reachable &= self.inst(inst)?;
            self.visible.extend(func[inst].results.iter().copied());
        }
        self.span = owner;
        self.terminator(&data.terminator, yields, reachable)?;
        for &value in data.insts.iter().flat_map(|&inst| &func[inst].results).chain(&data.params) {
            self.visible.remove(value);
        }
        Ok(reachable && matches!(data.terminator, Terminator::Yield(_)))
    }

    fn terminator(&mut self, terminator: &Terminator, yields: &[Type], reachable: bool) -> Checked {
        let found = self.used(terminator.args())?;
        match *terminator {
            Terminator::Yield(_) => {
                ensure!(*found == *yields, "a region yields {} in place of {}", list(&found), list(yields));
            }
            Terminator::Leave(body, _) => {
                let block = self.open_blocks[body].ok_or("`leave` names no enclosing block")?;
                let wanted = self.types(&self.func[block].results);
                ensure!(found == wanted, "`leave` passes {} in place of {}", list(&found), list(&wanted));
                if reachable {
                    self.left.insert(body);
                }
            }
            Terminator::Exit => {
                ensure!(matches!(self.func.kind, FunctionKind::Kernel(_)), "only a kernel may `exit`");
            }
            Terminator::Unreachable => ensure!(!reachable, "control can reach `unreachable`"),
        }
        Ok(())
    }

    /// Returns whether the instruction can complete.
    fn inst(&mut self, inst: Inst) -> Checked<bool> {
        ensure!(self.func.insts.is_valid(inst), "{inst} does not exist");
        ensure!(self.insts.insert(inst), "{inst} is listed twice");
        let data = &self.func[inst];
        self.span = data.span;
        let (args, results) = (self.used(&data.args)?, self.types(&data.results));
        let name = || crate::text::op_text(&data.op);
        ensure!(
            self.fits(&data.op, &args, &results),
            "`{}` cannot be {} -> {}",
            name(),
            list(&args),
            list(&results)
        );

        match (&data.op, &data.regions[..]) {
            (Op::If, &[then, otherwise]) => {
                Ok(self.region(then, &[], &results)? | self.region(otherwise, &[], &results)?)
            }
            (Op::For(_), &[body]) => self.region(body, &args[2..], &results).map(|_| true),
            (Op::Loop, &[body]) => self.region(body, &args, &args).map(|_| false),
            (Op::Block, &[body]) => {
                self.open_blocks[body] = Some(inst);
                let yields = self.region(body, &[], &results)?;
                self.open_blocks[body] = None;
                Ok(yields || self.left.contains(body))
            }
            (Op::If | Op::For(_) | Op::Loop | Op::Block, _) | (_, [_, ..]) => {
                Err(format!("`{}` cannot have {} regions", name(), data.regions.len()))
            }
            (Op::Bounds(site) | Op::Assert(site), _) => self.site(*site, &args[1..], false).map(|()| true),
            (Op::Print(site), _) => self.site(*site, &args, true).map(|()| true),
            _ => Ok(true),
        }
    }

    /// A fault's message may leave out its last values, which reach the host as `I64`s.
    fn site(&self, site: Site, given: &[Type], exact: bool) -> Checked {
        let data = self.module.sites.get(site).ok_or_else(|| format!("{site} does not exist"))?;
        let taken = data.message.0.iter().flat_map(|piece| match *piece {
            Piece::Text(_) => [None, None],
            Piece::Value(ty) | Piece::Styled(ty, _) => [Some(ty), None],
            Piece::Complex(part) => [Some(part); 2],
        });
        let taken: Types = taken.flatten().collect();
        let fits = if exact { *taken == *given } else { taken.len() <= given.len() };
        ensure!(fits, "the message of {site} takes {} but is given {}", list(&taken), list(given));
        Ok(())
    }

    fn fits(&self, op: &Op, args: &[Type], results: &[Type]) -> bool {
        use Type::{Bool, I32, I64, Ptr, U32, U64};
        let scalar = |ty: &Type| ty.space().is_none();
        let indices = |types: &[Type]| types.iter().all_equal() && matches!(types, [] | [I32 | I64, ..]);
        let run = |types: &[Type]| types.first().is_some_and(scalar) && types.iter().all_equal();
        match (op, args, results) {
            (Op::Prim(prim), _, &[result]) => args.get(prim.typed_operand()).is_some_and(|&ty| {
                let info = prim.info();
                let operands = info.operands.iter().map(|operand| operand.at(ty));
                info.class.contains(ty) && result == info.result.at(ty) && operands.eq(args.iter().copied())
            }),
            (Op::Cast, [Ptr(_)], [Ptr(Space::Generic)]) => true,
            (Op::Cast, [from], [to]) => scalar(from) && scalar(to),
            (Op::Bitcast, [Ptr(_)], [U64]) => true,
            (Op::Bitcast, [from], [to]) => scalar(from) && scalar(to) && from.bits() == to.bits(),
            (Op::Position(..) | Op::LaneId | Op::SharedBytes, [], [I64]) => true,
            (Op::Address(id), [], [Ptr(space)]) => {
                self.func.allocs.get(*id).is_some_and(|it| it.space == *space)
            }
            (Op::Element { .. }, [base @ Ptr(_), terms @ ..], [result]) => {
                base == result && terms.len() % 2 == 0 && indices(terms)
            }
            (Op::Load(access), [Bool, Ptr(_)], values) => run(values) && access.align.is_power_of_two(),
            (Op::Store(access), [Bool, Ptr(space), values @ ..], []) => {
                run(values) && access.align.is_power_of_two() && *space != Space::Constant
            }
            (
                Op::Atomic(op, ..),
                [Bool, Ptr(Space::Global | Space::Shared | Space::Generic), values @ ..],
                _,
            ) => atomic_fits(*op, values, results),
            (Op::Bounds(_), [Bool, numbers @ ..], [Bool]) => numbers.len() == 2 && indices(numbers),
            (Op::Assert(_), [Bool] | [Bool, I64] | [Bool, I64, I64], []) => true,
            (Op::Print(_), values, []) => values.iter().all(scalar),
            (Op::Fence(_) | Op::Barrier(Barrier::Plain), [], []) => true,
            (Op::Barrier(Barrier::Count), [Bool], [I32]) => true,
            (Op::Barrier(Barrier::And | Barrier::Or), [Bool], [Bool]) => true,
            (Op::Shuffle(_), [U64, value, I32, I32], [result]) => scalar(value) && value == result,
            (Op::SyncWarp, [U64], []) | (Op::ActiveMask, [], [U64]) => true,
            (Op::Ballot, [U64, Bool], [U64]) | (Op::MatchAny, [U64, U32 | U64], [U64]) => true,
            (Op::Matrix(form, Type::F16 | Type::Bf16), [U64, operands @ ..], _) => {
                let [a, b, sums] = form.counts();
                *operands == [vec![U32; a + b], vec![Type::F32; sums]].concat()
                    && *results == operands[a + b..]
            }
            (Op::Asm(_), _, _) | (Op::Extern(_), _, [] | [_]) | (Op::Variable(_), [_], []) => true,
            (Op::If, [Bool], _) | (Op::Loop, _, []) | (Op::Block, [], _) => true,
            (Op::For(_), [_, _, _, carried @ ..], _) => indices(&args[..3]) && carried == results,
            _ => false,
        }
    }
}

fn atomic_fits(op: AtomicOp, values: &[Type], results: &[Type]) -> bool {
    use AtomicOp::*;
    let counts = match op {
        Load => (0, 1),
        Store => (1, 0),
        Cas => (2, 1),
        _ => (1, 1),
    };
    let floats_too = !matches!(op, And | Or | Xor | Inc | Dec);
    let ty = values.iter().chain(results).all_equal_value();
    (values.len(), results.len()) == counts && ty.is_ok_and(|ty| ty.is_int() || floats_too && ty.is_float())
}

fn alloc(data: &AllocData) -> Checked {
    let AllocData { name, space, bytes, align, .. } = data;
    ensure!(align.is_power_of_two(), "`{name}` is not aligned to a power of two");
    let fits = match space {
        Space::Shared => data.data.is_empty(),
        Space::Local => data.data.is_empty() && bytes.is_some(),
        Space::Constant => *bytes == Some(data.data.len() as u64),
        Space::Global | Space::Generic => false,
    };
    ensure!(fits, "the size or the data of `{name}` does not suit its space");
    Ok(())
}

struct PlanChecker<'a> {
    kernel: &'a Kernel,
    slots: usize,
    /// How many slots each entry point has.
    entries: &'a rustc_hash::FxHashMap<&'a str, usize>,
}

impl PlanChecker<'_> {
    fn steps(&self, steps: &[Step]) -> Checked {
        steps.iter().try_for_each(|step| match step {
            Step::Require { condition, message, values } => {
                ensure!(message.arity() == values.len(), "a message in the plan takes other values");
                self.exprs(values.iter().chain([condition]))
            }
            Step::If { all, then, otherwise } => {
                self.exprs(all).and(self.steps(then)).and(self.steps(otherwise))
            }
            Step::Launch(launch) => {
                let entry = &launch.entry;
                let slots =
                    self.entries.get(entry.as_str()).ok_or_else(|| format!("no entry point `{entry}`"))?;
                ensure!(*slots == launch.args.len(), "`{entry}` takes {slots} arguments");
                self.exprs(itertools::chain![
                    &launch.grid,
                    &launch.block,
                    [&launch.shared_bytes],
                    &launch.args
                ])
            }
            Step::For { var, start, stop, step, body } => {
                self.exprs([&Expr::Var(*var), start, stop, step]).and(self.steps(body))
            }
            Step::Break => Ok(()),
            Step::Allocate { var, bytes: value, .. } | Step::Read { var, address: value } => {
                self.exprs([&Expr::Var(*var), value])
            }
        })
    }

    fn exprs<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Checked {
        let mut work: Vec<&Expr> = exprs.into_iter().collect();
        while let Some(expr) = work.pop() {
            match expr {
                Expr::Const(_) | Expr::SharedBytes => {}
                Expr::Slot(slot) => ensure!((*slot as usize) < self.slots, "no slot {slot}"),
                Expr::Grid(axis) | Expr::Block(axis) => ensure!(*axis < 3, "no axis {axis}"),
                Expr::Var(var) => ensure!(*var < self.kernel.plan.vars, "no variable {var}"),
                Expr::Binary(_, a, b) => work.extend([&**a, b]),
                Expr::Wrap(_, value) | Expr::BitLength(value) => work.push(value),
            }
        }
        Ok(())
    }
}
