//! Flattens regions into basic blocks. The fault state goes along every edge with the region's own values.
//!
//! A method that gives `None` has ended its last block, because control never gets past it.

use inkwell::IntPredicate as Int;
use inkwell::llvm_sys::{core, debuginfo};
use inkwell::values::{AsValueRef, InstructionValue};
use kcc_ir::{Function, InstData, Op, Position, Prim, Region, Terminator, Type, Unroll, Value};

use super::Lower;
use crate::code::built;
use crate::flow::Join;
use crate::{Code, Result, Val};

/// Instruction selection takes more than linear time in a block, so long ones are cut into pieces of this size.
const LONGEST_BLOCK: usize = 512;

type Flow<'c> = Result<Option<Vec<Val<'c>>>>;

impl<'c> Lower<'_, '_, 'c> {
    /// Lowers a region whose parameters are bound; gives what it yields.
    pub(super) fn region(&mut self, region: Region) -> Flow<'c> {
        let visible = self.divisions.len();
        let yielded = if self.instructions(region)? { self.terminator(region) } else { None };
        self.divisions.truncate(visible);
        Ok(yielded)
    }

    /// Says whether control gets past them.
    fn instructions(&mut self, region: Region) -> Result<bool> {
        let (code, func) = (self.code, self.func);
        for (at, &inst) in func[region].insts.iter().enumerate() {
            if at % LONGEST_BLOCK == LONGEST_BLOCK - 1 {
                let next = code.new_block();
                code.jump(next);
                code.enter(next);
            }
            let inst = &func[inst];
            self.locate(inst.span);
            let results = match &inst.op {
                Op::If => self.lower_if(inst)?,
                Op::For(info) => self.lower_for(inst, info.unroll)?,
                Op::Loop => self.lower_loop(inst)?,
                Op::Block => self.lower_block(inst.regions[0])?,
                _ => Some(self.simple(inst)?),
            };
            let Some(results) = results else { return Ok(false) };
            self.bind(&inst.results, &results);
        }
        Ok(true)
    }

    fn terminator(&mut self, region: Region) -> Option<Vec<Val<'c>>> {
        let code = self.code;
        match &self.func[region].terminator {
            Terminator::Yield(values) => return Some(self.get_all(values)),
            Terminator::Leave(body, values) => {
                let values = self.with_state(self.get_all(values));
                let target = self.blocks.iter_mut().rfind(|(block, _)| block == body);
                code.jump(target.expect("only an enclosing block is left").1.edge(code, values));
            }
            Terminator::Exit => self.end_thread(Vec::new()),
            Terminator::Unreachable => drop(built(code.builder.build_unreachable())),
        }
        None
    }

    /// Lowers a region and sends what it yields to a join.
    fn region_into(&mut self, region: Region, join: &mut Join<'c>) -> Result<()> {
        if let Some(values) = self.region(region)? {
            self.code.jump(join.edge(self.code, self.with_state(values)));
        }
        Ok(())
    }

    fn arrive(&mut self, join: Join<'c>) -> Option<Vec<Val<'c>>> {
        self.code.arrive(join).map(|values| self.take_state(values))
    }

    fn lower_if(&mut self, inst: &InstData) -> Flow<'c> {
        let (code, condition, state) = (self.code, self.get(inst.args[0]), self.with_state(Vec::new()));
        let (mut join, [then, otherwise]) = (code.new_join(), [inst.regions[0], inst.regions[1]]);
        if let ([], Terminator::Yield(values)) =
            (&self.func[otherwise].insts[..], &self.func[otherwise].terminator)
        {
            code.continue_if(condition, join.edge(code, self.with_state(self.get_all(values))));
            self.region_into(then, &mut join)?;
        } else {
            let second = code.new_block();
            code.continue_if(condition, second);
            self.region_into(then, &mut join)?;
            code.enter(second);
            self.take_state(state);
            self.region_into(otherwise, &mut join)?;
        }
        Ok(self.arrive(join))
    }

    fn lower_block(&mut self, body: Region) -> Flow<'c> {
        let code = self.code;
        self.blocks.push((body, code.new_join()));
        let yielded = self.region(body)?;
        let (_, mut join) = self.blocks.pop().expect("the block was pushed");
        if let Some(values) = yielded {
            code.jump(join.edge(code, self.with_state(values)));
        }
        Ok(self.arrive(join))
    }

    fn lower_loop(&mut self, inst: &InstData) -> Flow<'c> {
        let (code, body) = (self.code, inst.regions[0]);
        self.leave_if_faulted(None);
        let header = code.begin_loop(&self.get_all(&inst.args));
        self.bind(&self.func[body].params, &header.values());
        if let Some(next) = self.region(body)? {
            self.locate(inst.span);
            self.leave_if_faulted(Some(body));
            code.jump(header.edge(code, &next));
        }
        Ok(None)
    }

    fn lower_for(&mut self, inst: &InstData, unroll: Unroll) -> Flow<'c> {
        let (code, body, args) = (self.code, inst.regions[0], self.get_all(&inst.args));
        let range = Range::new(code, self.func, inst.args[2], [args[0], args[1], args[2]]);
        let mut after = code.new_join();
        if range.is_entered != code.bool(true) {
            code.continue_if(range.is_entered, after.edge(code, self.with_state(args[3..].into())));
        }
        let changing = self.faults.changed_by(self.func, body);
        let initial = [&args[..1], &args[3..], &self.faults.read(&changing)].concat();
        let header = code.begin_loop(&initial);
        let carried = header.values();
        let (params, state) = carried.split_at(self.func[body].params.len());
        self.bind(&self.func[body].params, params);
        self.faults.write(&changing, state);

        if let Some(values) = self.region(body)? {
            self.locate(inst.span);
            let (again, index) = range.advance(code, params[0]);
            let top = header.edge(code, &[&[index], &values[..], &self.faults.read(&changing)].concat());
            let back = code.branch(again, [top, after.edge(code, self.with_state(values))]);
            if unroll == Unroll::By(1) {
                forbid_unrolling(code, back);
            }
        }
        Ok(self.arrive(after))
    }
}

/// How a `for` loop counts without wrapping.
struct Range<'c> {
    is_entered: Val<'c>,
    step: Val<'c>,
    test: Test<'c>,
}

/// What says that a loop has another iteration.
enum Test<'c> {
    /// The next index compares so with `stop`. A step of one cannot pass it.
    Next(Int, Val<'c>),
    /// This index compares so with `stop - step`, saturated.
    This(Int, Val<'c>),
    /// As `This`, with both sides complemented if the step is negative, which reverses their order.
    Flipped { flip: Val<'c>, last: Val<'c> },
}

impl<'c> Range<'c> {
    fn new(code: &Code<'c>, func: &Function, step_value: Value, [start, stop, step]: [Val<'c>; 3]) -> Self {
        let (ty, constant) = (func.ty(step_value), func.as_int(step_value));
        let (least, most) = ty.range();
        // Where the step's sign is known, only one end of the type can be passed.
        let last = |clamp, end: i128| {
            code.sub(code.intrinsic(clamp, &[stop, code.add(code.int(ty, end as i64), step)]), step)
        };
        let before = if constant.is_some_and(|step| step < 0) { Int::SGT } else { Int::SLT };
        let test = match constant {
            Some(1 | -1) => Test::Next(before, stop),
            Some(..=-2) => Test::This(before, last("llvm.smin", most)),
            _ if is_positive(func, step_value) => Test::This(before, last("llvm.smax", least)),
            _ => {
                let flip = code.ashr(step, code.int(ty, (ty.bits() - 1).into()));
                let starts_before = code.icmp(Int::SLT, code.xor(start, flip), code.xor(stop, flip));
                let is_entered = code.and(starts_before, code.icmp_with(Int::NE, step, 0));
                let last = code.xor(code.intrinsic("llvm.ssub.sat", &[stop, step]), flip);
                return Range { is_entered, step, test: Test::Flipped { flip, last } };
            }
        };
        Range { is_entered: code.icmp(before, start, stop), step, test }
    }

    /// Whether there is another iteration, and its index.
    fn advance(&self, code: &Code<'c>, index: Val<'c>) -> (Val<'c>, Val<'c>) {
        let next = || {
            built(code.builder.build_int_nsw_add(index.into_int_value(), self.step.into_int_value(), ""))
                .into()
        };
        match self.test {
            Test::Next(before, stop) => {
                let next = next();
                (code.icmp(before, next, stop), next)
            }
            Test::This(before, last) => (code.icmp(before, index, last), next()),
            Test::Flipped { flip, last } => (code.icmp(Int::SLT, code.xor(index, flip), last), next()),
        }
    }
}

/// Whether a step is plainly above zero.
fn is_positive(func: &Function, value: Value) -> bool {
    let Some(inst) = func.producer(value) else { return func.as_int(value).is_some_and(|step| step > 0) };
    match inst.op {
        Op::Position(position, _) => {
            matches!(position, Position::BlockDim | Position::GridDim | Position::GlobalSize)
        }
        Op::Cast => func.producer(inst.args[0]).is_some_and(|source| {
            matches!(source.op, Op::Position(Position::BlockDim | Position::GridDim, _))
                && func.ty(value) == Type::I32
        }),
        Op::Prim(Prim::Max) => inst.args.iter().any(|&arg| func.as_int(arg).is_some_and(|least| least > 0)),
        _ => false,
    }
}

fn forbid_unrolling(code: &Code, back_edge: InstructionValue) {
    let context = code.context;
    let option = context.metadata_node(&[context.metadata_string("llvm.loop.unroll.disable").into()]);
    // SAFETY: everything is in the one context. A loop's node must name itself, through a temporary that
    // replacing frees.
    unsafe {
        let itself = debuginfo::LLVMTemporaryMDNode(context.raw(), std::ptr::null_mut(), 0);
        let mut operands = [itself, core::LLVMValueAsMetadata(option.as_value_ref())];
        let node = core::LLVMMDNodeInContext2(context.raw(), operands.as_mut_ptr(), operands.len());
        debuginfo::LLVMMetadataReplaceAllUsesWith(itself, node);
        let node = core::LLVMMetadataAsValue(context.raw(), node);
        core::LLVMSetMetadata(back_edge.as_value_ref(), context.get_kind_id("llvm.loop"), node);
    }
}
