//! One launch: its grid, its function and the arguments that the host adds.

use std::collections::BTreeMap;

use itertools::Itertools;
use kcc_ir::{
    Alloc, AllocData, ArrayType, Axis, Builder, Expr as Host, FunctionKind, HostOp, LaunchBounds, Layout,
    MAX_GRID, MAX_STATIC_SHARED, Op, Param, ParamKind, Position, Prim, Space, Step, Terminator, Type, Value,
    ValueType,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Planner, unit_of};
use crate::analysis::{End, accesses, bound};
use crate::context::{Context, Role};
use crate::error::Result;
use crate::tree::{ArrayId, Expr, Head, Kind, Loop, Stmt, Tree, Var, What};
use crate::{Problem, Scope, Tag};

/// The blocks along an axis whose length only the device knows. Each takes every so many iterations.
const GUESSED_GRID: [i64; 3] = [1024, 32, 8];
/// Along one axis. A device would take days over these.
const MOST_BLOCKS: i64 = 1 << 48;
/// The most elements of a private array that is kept in registers.
const MAX_REGISTERS: i64 = 512;

/// A variable, or one element of an array that is kept in registers.
pub(super) type Cell = (ArrayId, i64);

pub(super) struct Emitter<'a> {
    pub cx: &'a Context,
    planner: &'a Planner<'a>,
    pub b: Builder,
    pub block: [u32; 3],
    /// Whether the launch may have fewer rows of threads than `block`.
    pub is_elastic: bool,
    pub warp_size: u32,
    args: Vec<Host>,
    pub vars: FxHashMap<Var, Value>,
    pub cells: BTreeMap<Cell, Value>,
    pub registers: FxHashSet<ArrayId>,
    buffers: FxHashMap<ArrayId, Value>,
    allocs: FxHashMap<ArrayId, Alloc>,
    /// What the current statement has worked out.
    pub known: FxHashMap<Expr, Value>,
    /// The open loops whose variables differ between the block's threads.
    pub divergent: Vec<Var>,
    /// How many open loops can repeat.
    pub repeats: usize,
}

/// How a block loop's iterations are dealt to the grid.
enum Deal {
    /// One each. If they may be too many, the host launches them in batches, and this is the first of a batch.
    OneEach {
        first: Option<u32>,
        is_exact: bool,
    },
    Strided,
}

impl Planner<'_> {
    pub(super) fn launch(&mut self, block: [u32; 3], body: &[Stmt]) -> Result<Vec<Step>> {
        let top = body[0].as_loop().filter(|_| body.len() == 1);
        let nests =
            top.into_iter().flat_map(Loop::band).take_while(|nest| nest.head.tag.is_block()).collect_vec();
        let (mut grid, mut deals, mut batches) = ([1, 1, 1].map(Host::Const), Vec::new(), Vec::new());
        for (depth, Loop { head, .. }) in nests.iter().copied().enumerate() {
            let axis = block_axis(head) as usize;
            let most = bound(&head.count(), End::Most, nests[..depth].iter().map(|nest| &nest.head));
            let Some(count) = most.as_ref().and_then(|most| self.known(most)) else {
                grid[axis] = GUESSED_GRID[axis].into();
                deals.push((head, Deal::Strided));
                continue;
            };
            // AMD counts an axis's threads in 32 bits.
            let limit = i64::from(MAX_GRID[axis].min(u32::MAX / block[axis]));
            let first = (!matches!(count, Host::Const(count) if count <= limit)).then(|| self.fresh());
            grid[axis] = first.map_or(count.clone(), |first| {
                count.clone().op(HostOp::Sub, Host::Var(first)).op(HostOp::Min, limit)
            });
            batches.extend(first.map(|first| (first, count, limit)));
            deals.push((head, Deal::OneEach { first, is_exact: most == Some(head.count()) }));
        }

        let warps = self.warps(block, body);
        let mut emitter = Emitter::new(self, block, warps.is_some(), body);
        emitter.blocks(&deals, nests.last().map_or(body, |nest| &nest.body));
        emitter.b.terminate(Terminator::Yield(Default::default()));
        let (func, args) = (emitter.b.func, emitter.args);
        let shared = func.static_bytes(Space::Shared);
        if shared > MAX_STATIC_SHARED {
            let message = format!(
                "this launch needs {shared} bytes of shared memory, over the limit of {MAX_STATIC_SHARED}"
            );
            return Err(Problem::step(message).help("stage smaller tiles").at(body[0].span));
        }
        let (entry, mut block) = (func.symbol.clone(), block.map(|size| Host::Const(size.into())));
        warps.into_iter().for_each(|warps| block[1] = warps);
        self.functions.push(func);
        let shared_bytes = unit_of(self.cx, body).map_or(0, |unit| unit.shared_bytes).into();
        let launch = Step::Launch(kcc_ir::Launch { entry, grid, block, shared_bytes, args });
        let batched = |inner, (var, stop, limit): (u32, Host, i64)| Step::For {
            var,
            start: 0.into(),
            stop,
            step: limit.into(),
            body: vec![inner],
        };
        let checks = batches.iter().map(|batch| require_an_end(&batch.1)).collect_vec();
        Ok([checks, vec![batches.into_iter().fold(launch, batched)]].concat())
    }

    /// The block's rows of threads, each a warp, if the launch picks how many.
    fn warps(&self, block: [u32; 3], body: &[Stmt]) -> Option<Host> {
        let count = body.loops().find(|nest| self.cx.elastic.contains(&nest.head.var))?.head.count();
        // A fill is shared out among all the threads that there could be.
        let fills = body.loops().any(|nest| nest.head.fill.is_some());
        (!fills && count.as_int().is_none() && block[1] > 1).then(|| self.known(&count))?
    }
}

/// Refuses more blocks than would ever be run, before rounding their number up can wrap it.
fn require_an_end(blocks: &Host) -> Step {
    let whole = if let Host::Binary(HostOp::FloorDiv, rounded, tile) = blocks
        && let Host::Binary(HostOp::Add, length, extra) = &**rounded
        && matches!(**extra, Host::Const(1..))
    {
        length.as_ref().clone().op(HostOp::FloorDiv, tile.as_ref().clone())
    } else {
        blocks.clone()
    };
    let message = "a loop needs over 2^48 blocks, and would never end";
    super::require(whole.op(HostOp::Le, MOST_BLOCKS), message, Vec::new())
}

fn block_axis(head: &Head) -> Axis {
    if let Tag::Block(axis) = head.tag { axis } else { unreachable!("a block loop") }
}

/// Whether the emitter writes out each iteration of a loop.
pub(super) fn is_unrolled(head: &Head) -> bool {
    (head.tag.is_interleaved() || head.tag == Tag::Unroll) && head.lo.as_int().and(head.hi.as_int()).is_some()
}

/// The small private arrays whose every index is a constant once loops are unrolled.
fn registers(cx: &Context, body: &[Stmt]) -> FxHashSet<ArrayId> {
    let mut found = body.declared();
    found.retain(|&id| {
        let is_small = cx[id].storage().1.as_int().is_some_and(|elements| elements <= MAX_REGISTERS);
        cx[id].role == Role::Placed(Scope::Private) && !cx[id].pinned && is_small
    });
    if found.is_empty() {
        return found;
    }
    let unrolled = body
        .loops()
        .filter(|nest| is_unrolled(&nest.head) && !nest.breaks())
        .map(|nest| nest.head.var)
        .collect_vec();
    let is_constant = |node: &Expr| match node.kind {
        Kind::Var(var) => unrolled.contains(&var),
        Kind::Const(_) | Kind::Sum { .. } | Kind::Op(Op::Prim(Prim::FloorDiv | Prim::Mod)) => true,
        _ => false,
    };
    for access in accesses(body, &[]) {
        let is_whole = cx[access.array].element == ValueType::Scalar(access.place.ty);
        if !is_whole
            || !access
                .place
                .indices()
                .is_some_and(|indices| indices.iter().flat_map(Expr::nodes).all(is_constant))
        {
            found.remove(&access.array);
        }
    }
    found
}

impl<'a> Emitter<'a> {
    fn new(planner: &'a Planner<'a>, block: [u32; 3], is_elastic: bool, body: &[Stmt]) -> Self {
        let whole = &planner.source.function;
        let symbol = format!("{}${}", whole.symbol, planner.functions.len());
        let registers = registers(planner.cx, body);
        let held = registers.iter().filter_map(|&array| planner.cx[array].bytes()).max().unwrap_or(0);
        // Where the schedule gives a thread several iterations, the passes need not give it more.
        let is_merged = held > 16
            || unit_of(planner.cx, body).is_some()
            || body.has_tag(Tag::is_interleaved)
            || body.walk().any(Stmt::is_exchange);
        let merge = is_merged.then_some([1; 3]);
        // Such a tile is just over the 128 registers that let a second block hide the first one's barriers.
        let min_blocks = (held == 256 && block.iter().product::<u32>() == 256).then_some(2);
        let is_crowded = body.loops().any(|nest| planner.cx.crowded.contains(&nest.head.var));
        let resident = planner.source.resident_threads.filter(|_| is_crowded);
        let min_blocks = min_blocks.or(resident.map(|threads| threads / block.iter().product::<u32>()));
        let (fixed, max_threads) =
            if is_elastic { (None, Some(block.iter().product())) } else { (Some(block), None) };
        let kind = FunctionKind::Kernel(LaunchBounds {
            block: fixed,
            max_threads,
            min_blocks,
            merge,
            cluster: None,
        });
        let (vars, cells, buffers, allocs, known, divergent) = Default::default();
        Emitter {
            cx: planner.cx,
            planner,
            b: Builder::new(symbol, kind, whole.signature.clone(), whole.span),
            block,
            is_elastic,
            warp_size: planner.source.warp_size,
            args: (0..whole.params().len() as u32).map(Host::Slot).collect(),
            registers,
            repeats: 0,
            vars,
            cells,
            buffers,
            allocs,
            known,
            divergent,
        }
    }

    fn blocks(&mut self, deals: &[(&Head, Deal)], body: &[Stmt]) {
        let Some(((head, deal), inner)) = deals.split_first() else {
            return match unit_of(self.cx, body) {
                Some(unit) => self.product(unit, body),
                None => self.scoped(body, None),
            };
        };
        self.b.span = head.span;
        let chain = |stmt: &Stmt| if let What::Scan(scan) = &stmt.what { scan.chain } else { None };
        if let Some(chain) = body.iter().find_map(chain) {
            let tile = self.ticket(chain, &head.hi);
            self.vars.insert(head.var, tile);
            return self.scoped(body, None);
        }
        let (axis, lo) = (block_axis(head), self.evaluate(&head.lo));
        let place = self.b.position(Position::BlockIdx, axis);
        let index = self.b.binary(Prim::Add, lo, place);
        let &Deal::OneEach { first, is_exact } = deal else {
            let range = [index, self.evaluate(&head.hi), self.b.position(Position::GridDim, axis)];
            return self.counted(head, range, &[], |this| {
                this.blocks(inner, body);
                // The next iteration uses the same shared memory.
                if !this.allocs.is_empty() {
                    this.barrier();
                }
            });
        };
        let first = first.map(|first| self.integer(kcc_ir::FIRST_BLOCK[axis as usize], first));
        let index = first.map_or(index, |first| self.b.binary(Prim::Add, index, first));
        self.vars.insert(head.var, index);
        let exists = self.evaluate(&if is_exact { true.into() } else { Expr::from(head.var).lt(&head.hi) });
        self.when(exists, |this| this.blocks(inner, body));
    }

    /// Adds a parameter; gives its first slot.
    fn parameter(&mut self, name: &str, kind: ParamKind, slots: Vec<(Type, Host)>) -> Value {
        self.b.func.signature.params.push(Param::new(format!("{name}{}", self.args.len()), kind));
        let (body, first) = (self.b.func.body, self.args.len());
        for (ty, value) in slots {
            self.b.add_param(body, ty);
            self.args.push(value);
        }
        self.b.func.params()[first]
    }

    fn integer(&mut self, name: &str, var: u32) -> Value {
        self.parameter(
            name,
            ParamKind::Value(ValueType::Scalar(Type::I64)),
            vec![(Type::I64, Host::Var(var))],
        )
    }

    /// The value of a loop's variable, which the host passes if the loop is its own.
    pub fn var(&mut self, var: Var) -> Value {
        if !self.vars.contains_key(&var) {
            let passed = self.integer("kcc_host", self.planner.vars[&var]);
            self.vars.insert(var, passed);
        }
        self.vars[&var]
    }

    pub fn alloc(&mut self, name: &str, space: Space, bytes: u64, align: u32) -> Alloc {
        let data = AllocData {
            name: name.into(),
            space,
            bytes: Some(bytes),
            align,
            data: [].into(),
            span: self.b.span,
        };
        self.b.func.allocs.push(data)
    }

    pub fn address_of(&mut self, alloc: Alloc) -> Value {
        self.b.emit(Op::Address(alloc), &[], &[Type::Ptr(self.b.func.allocs[alloc].space)])[0]
    }

    /// The address of an array's first element.
    pub fn base(&mut self, id: ArrayId) -> Value {
        let array = &self.cx[id];
        if let Some(&alloc) = self.allocs.get(&id) {
            return self.address_of(alloc);
        }
        let alloc = match array.role {
            Role::Param(slot) => return self.b.func.params()[slot as usize],
            Role::Placed(Scope::Global) => return self.buffer(id),
            Role::Constant(alloc) => {
                self.b.func.allocs.push(self.planner.source.function.allocs[alloc].clone())
            }
            Role::Placed(scope) => {
                let space = if scope == Scope::Shared { Space::Shared } else { Space::Local };
                self.alloc(&array.name, space, array.bytes().expect("it was placed by its size").max(1), 16)
            }
            _ => unreachable!("every array has been placed"),
        };
        self.allocs.insert(id, alloc);
        self.address_of(alloc)
    }

    fn buffer(&mut self, id: ArrayId) -> Value {
        if !self.buffers.contains_key(&id) {
            let array = &self.cx[id];
            let kind =
                ParamKind::Array(ArrayType { element: array.element.clone(), rank: 1, layout: Layout::C });
            let length = self.planner.known(&array.storage().1).expect("the host allocated it");
            let data = (Type::Ptr(Space::Global), Host::Var(self.planner.buffers[&id]));
            let passed = self.parameter("kcc_temporary", kind, vec![data, (Type::I64, length)]);
            self.buffers.insert(id, passed);
        }
        self.buffers[&id]
    }
}
