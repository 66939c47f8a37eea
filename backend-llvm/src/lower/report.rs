//! Writes faults and printed lines for the host, as `kcc_ir::report` lays them out.

use std::mem::offset_of;

use inkwell::values::{GlobalValue, InstructionOpcode as Opcode};
use inkwell::{GlobalVisibility, IntPredicate as Int};
use kcc_ir::report::{Fault, Header, PRINT_OVERFLOW, SYMBOL};
use kcc_ir::{AtomicOp, Order, Scope, Site, Space, Type, Value};

use super::{Lower, atomic};
use crate::{Address, Atomic, Code, Val};

/// Declares the global that points at the header, or defines it as null.
pub fn declare_pointer<'c>(code: &Code<'c>, define: bool) -> GlobalValue<'c> {
    let ty = code.context.i64_type();
    let global = code.module.add_global(ty, Some(code.target.address_space(Space::Global).into()), SYMBOL);
    global.set_alignment(8);
    global.set_visibility(GlobalVisibility::Protected);
    if define {
        global.set_initializer(&ty.const_zero());
        global.set_externally_initialized(true);
    }
    global
}

/// A structure in global memory.
#[derive(Clone, Copy)]
struct Record<'a, 'c>(&'a Code<'c>, Address<'c>);

impl<'a, 'c> Record<'a, 'c> {
    fn at(code: &'a Code<'c>, address: Val<'c>) -> Self {
        let base = code.convert(Opcode::IntToPtr, address, code.ty(Type::Ptr(Space::Global)));
        Record(code, Address { space: Space::Global, base, offset: 0 })
    }

    fn load(self, field: usize) -> Val<'c> {
        self.0.load(self.0.int_type(64), self.0.pointer(self.1.plus(field as i64)), 8)
    }

    fn store(self, field: usize, word: Val<'c>) {
        self.0.store(self.0.pointer(self.1.plus(field as i64)), word, 8);
    }

    fn atomic(self, field: usize, op: AtomicOp, ty: Type, values: &[Val<'c>]) -> Val<'c> {
        let atomic = Atomic { op, ty, ..self.relaxed(field) };
        atomic::perform(self.0, &atomic, values).expect("the operation gives the old value")
    }

    /// Stores a word that the host sees only after the earlier ones.
    fn publish(self, field: usize, word: Val<'c>) {
        atomic::perform(
            self.0,
            &Atomic { order: Order::Release, scope: Scope::System, ..self.relaxed(field) },
            &[word],
        );
    }

    fn relaxed(self, field: usize) -> Atomic<'c> {
        let (guard, address) = (self.0.bool(true), self.1.plus(field as i64));
        Atomic {
            op: AtomicOp::Store,
            order: Order::Relaxed,
            scope: Scope::Device,
            ty: Type::U64,
            guard,
            address,
            used: true,
        }
    }
}

impl<'a, 'c> Lower<'_, 'a, 'c> {
    /// The header's address, and whether there is one.
    fn header(&self) -> (Val<'c>, Val<'c>) {
        let address = self.code.load(self.code.int_type(64), self.unit.report.as_pointer_value().into(), 8);
        (address, self.code.icmp_with(Int::NE, address, 0))
    }

    /// Whether any thread has reported a fault.
    pub(super) fn is_claimed(&self) -> Val<'c> {
        let (code, (header, exists)) = (self.code, self.header());
        let read =
            || Record::at(code, header).atomic(offset_of!(Header, claimed), AtomicOp::Load, Type::U32, &[]);
        code.icmp_with(Int::NE, code.guarded(exists, code.int_type(32), read), 0)
    }

    /// Reports a fault, unless another is first. `decode` gives its site plus one, and its values.
    pub(super) fn write_fault(&self, decode: impl FnOnce() -> (Val<'c>, [Option<Val<'c>>; 2])) {
        let (code, (header, exists)) = (self.code, self.header());
        code.only_if(code.not(exists), || code.call_void("llvm.trap", &[]));
        let header = Record::at(code, header);
        let claimed = header.atomic(offset_of!(Header, claimed), AtomicOp::Exch, Type::U32, &[code.i32(1)]);
        code.only_if(code.icmp_with(Int::EQ, claimed, 0), || {
            let (fault, (site, values)) =
                (Record::at(code, header.load(offset_of!(Header, fault))), decode());
            for (at, value) in values.into_iter().flatten().enumerate() {
                fault.store(offset_of!(Fault, values) + 8 * at, value);
            }
            fault.publish(offset_of!(Fault, site), site);
        });
    }

    /// `Op::Print`.
    pub(super) fn print(&self, site: Site, values: &[Value]) {
        let (code, (address, exists)) = (self.code, self.header());
        let word = |value: i64| code.int(Type::U64, value);
        code.only_if(exists, || {
            let (header, length) = (Record::at(code, address), word(1 + values.len() as i64));
            let start = header.atomic(offset_of!(Header, used), AtomicOp::Add, Type::U64, &[length]);
            let capacity = header.load(offset_of!(Header, capacity));
            code.only_if(code.icmp(Int::ULT, start, capacity), || {
                let record = Record::at(code, code.add(address, code.mul(start, word(8))));
                let fits = code.icmp(Int::ULE, code.add(start, length), capacity);
                let first = code.select(fits, word(site.as_u32().into()), word(PRINT_OVERFLOW as i64));
                record.store(size_of::<Header>(), first);
                code.only_if(fits, || {
                    for (at, &value) in (1..).zip(values) {
                        record.store(
                            size_of::<Header>() + 8 * at,
                            code.to_word(self.get(value), self.func.ty(value), 64),
                        );
                    }
                });
            });
        });
    }
}
