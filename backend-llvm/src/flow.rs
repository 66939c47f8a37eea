//! Branches, joins and loops, with the phis that they need.

use inkwell::basic_block::BasicBlock;
use inkwell::values::{FunctionValue, InstructionValue, PhiValue};

use crate::code::built;
use crate::{Code, Ty, Val};

/// A block that is reached from earlier ones, each passing the same number of values.
pub(crate) struct Join<'c> {
    pub block: BasicBlock<'c>,
    incoming: Vec<(BasicBlock<'c>, Vec<Val<'c>>)>,
}

/// The top of a loop.
pub(crate) struct Header<'c> {
    pub block: BasicBlock<'c>,
    phis: Vec<PhiValue<'c>>,
}

impl<'c> Join<'c> {
    /// Notes that the current block will branch here with these values; gives the block to branch to.
    pub fn edge(&mut self, code: &Code<'c>, values: Vec<Val<'c>>) -> BasicBlock<'c> {
        self.incoming.push((code.block(), values));
        self.block
    }
}

impl<'c> Header<'c> {
    pub fn values(&self) -> Vec<Val<'c>> {
        self.phis.iter().map(|phi| phi.as_basic_value()).collect()
    }

    /// As [`Join::edge`].
    pub fn edge(&self, code: &Code<'c>, values: &[Val<'c>]) -> BasicBlock<'c> {
        for (phi, value) in self.phis.iter().zip(values) {
            phi.add_incoming(&[(value, code.block())]);
        }
        self.block
    }
}

impl<'c> Code<'c> {
    pub(crate) fn block(&self) -> BasicBlock<'c> {
        self.builder.get_insert_block().expect("the builder is in a block")
    }

    /// The function that is being built.
    pub fn function(&self) -> FunctionValue<'c> {
        self.block().get_parent().expect("a block is in a function")
    }

    pub(crate) fn new_block(&self) -> BasicBlock<'c> {
        self.context.append_basic_block(self.function(), "")
    }

    /// Carries on in `block`, which is laid out next.
    pub(crate) fn enter(&self, block: BasicBlock<'c>) {
        block.move_after(self.block()).expect("both blocks are in a function");
        self.builder.position_at_end(block);
    }

    pub(crate) fn jump(&self, to: BasicBlock<'c>) -> InstructionValue<'c> {
        built(self.builder.build_unconditional_branch(to))
    }

    pub(crate) fn branch(&self, condition: Val<'c>, [yes, no]: [BasicBlock<'c>; 2]) -> InstructionValue<'c> {
        built(self.builder.build_conditional_branch(condition.into_int_value(), yes, no))
    }

    /// Carries on where `condition` holds, and goes to `otherwise` where it does not.
    pub(crate) fn continue_if(&self, condition: Val<'c>, otherwise: BasicBlock<'c>) {
        let next = self.new_block();
        self.branch(condition, [next, otherwise]);
        self.enter(next);
    }

    pub(crate) fn new_join(&self) -> Join<'c> {
        Join { block: self.new_block(), incoming: Vec::new() }
    }

    /// Carries on at a join, and gives its values, unless nothing reaches it.
    pub(crate) fn arrive(&self, Join { block, incoming }: Join<'c>) -> Option<Vec<Val<'c>>> {
        let Some((_, first)) = incoming.first() else {
            // SAFETY: nothing branches to the block.
            unsafe { block.delete() }.expect("the block is in a function");
            return None;
        };
        self.enter(block);
        let merge = |(at, &value): (usize, &Val<'c>)| {
            if incoming.iter().all(|(_, values)| values[at] == value) {
                return value;
            }
            let phi = built(self.builder.build_phi(value.get_type(), ""));
            incoming.iter().for_each(|(from, values)| phi.add_incoming(&[(&values[at], *from)]));
            phi.as_basic_value()
        };
        Some(first.iter().enumerate().map(merge).collect())
    }

    /// Starts a loop that carries values.
    pub(crate) fn begin_loop(&self, initial: &[Val<'c>]) -> Header<'c> {
        let (before, block) = (self.block(), self.new_block());
        self.jump(block);
        self.enter(block);
        let phi = |value: &Val<'c>| {
            let phi = built(self.builder.build_phi(value.get_type(), ""));
            phi.add_incoming(&[(value, before)]);
            phi
        };
        Header { block, phis: initial.iter().map(phi).collect() }
    }

    /// What `then` gives where `condition` holds, and `otherwise` elsewhere.
    pub fn when(
        &self,
        condition: Val<'c>,
        otherwise: Vec<Val<'c>>,
        then: impl FnOnce() -> Vec<Val<'c>>,
    ) -> Vec<Val<'c>> {
        if condition == self.bool(true) {
            return then();
        }
        let mut join = self.new_join();
        self.continue_if(condition, join.edge(self, otherwise));
        let values = then();
        self.jump(join.edge(self, values));
        self.arrive(join).expect("both arms reach the join")
    }

    /// Runs `then` only where `condition` holds.
    pub fn only_if(&self, condition: Val<'c>, then: impl FnOnce()) {
        self.when(condition, Vec::new(), || {
            then();
            Vec::new()
        });
    }

    /// What `then` gives where `guard` holds, and zero elsewhere.
    pub fn guarded(&self, guard: Val<'c>, ty: Ty<'c>, then: impl FnOnce() -> Val<'c>) -> Val<'c> {
        self.when(guard, vec![ty.const_zero()], || vec![then()])[0]
    }

    /// Runs `body` on `initial`, then on its own last values while it also gives true; gives its last values.
    pub fn repeat(
        &self,
        initial: &[Val<'c>],
        body: impl FnOnce(&[Val<'c>]) -> (Val<'c>, Vec<Val<'c>>),
    ) -> Vec<Val<'c>> {
        let header = self.begin_loop(initial);
        let (again, values) = body(&header.values());
        let after = self.new_block();
        self.branch(again, [header.edge(self, &values), after]);
        self.enter(after);
        values
    }
}
