//! Allocations, addresses, loads and stores.

use std::ops::Range;
use std::sync::Arc;

use inkwell::IntPredicate;
use inkwell::llvm_sys::core;
use inkwell::module::Linkage;
use inkwell::values::{AsValueRef, InstructionOpcode as Opcode};
use kcc_ir::{Access, AllocData, InstData, Op, Space, Type, Value};

use super::Lower;
use crate::{Code, Transfer, Ty, Val};

/// The widest access, in bytes.
const WIDEST: u32 = 16;

/// A scalar as the integer that memory holds.
pub fn to_memory<'c>(code: &Code<'c>, value: Val<'c>, ty: Type) -> Val<'c> {
    code.to_word(value, ty, 8 * ty.size())
}

/// The scalar that an integer from memory stands for.
pub fn of_memory<'c>(code: &Code<'c>, word: Val<'c>, ty: Type) -> Val<'c> {
    if ty == Type::Bool { code.icmp_with(IntPredicate::NE, word, 0) } else { code.bitcast(word, code.ty(ty)) }
}

/// The type of a scalar inside a word. Floats stay floats, so that pairs of them convert together.
fn lane_type<'c>(code: &Code<'c>, ty: Type) -> Ty<'c> {
    code.ty(if ty == Type::Bool { Type::U8 } else { ty })
}

impl<'c> Lower<'_, '_, 'c> {
    /// Makes the allocations that the function uses.
    pub(super) fn allocate(&mut self) {
        let func = self.func;
        for inst in func.walk(func.body) {
            if let Op::Address(alloc) = func[inst].op
                && self.allocs[alloc].is_none()
            {
                let data = &func.allocs[alloc];
                let name: String =
                    data.name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
                self.allocs[alloc] =
                    Some(self.allocation(data, &format!("{}${name}{}", func.symbol, alloc.as_u32())));
            }
        }
    }

    fn allocation(&mut self, data: &AllocData, name: &str) -> Val<'c> {
        let code = self.code;
        // PTX has no empty variables.
        let bytes = data.bytes.map_or(0, |bytes| bytes.max(1) as u32);
        let global = |contents| {
            let global = code.global(name, data.space, bytes, contents);
            global.set_alignment(if data.bytes.is_some() { data.align } else { WIDEST });
            if data.bytes.is_none() {
                // SAFETY: the value is a global variable, and null makes it a declaration.
                unsafe { core::LLVMSetInitializer(global.as_value_ref(), std::ptr::null_mut()) };
                global.set_linkage(Linkage::External);
            }
            global.as_pointer_value().into()
        };
        match data.space {
            Space::Local => self.stack_slot(code.bytes_type(bytes), data.align),
            Space::Constant => {
                let contents = if data.data.is_empty() { &[0] } else { &data.data[..] };
                *self
                    .unit
                    .tables
                    .entry((data.data.clone(), data.align))
                    .or_insert_with(|| global(Some(contents)))
            }
            _ => global(None),
        }
    }

    fn stack_slot(&self, ty: Ty<'c>, align: u32) -> Val<'c> {
        let entry = self.code.function().get_first_basic_block().expect("the function has a body");
        let builder = self.code.context.create_builder();
        match entry.get_first_instruction() {
            Some(first) => builder.position_before(&first),
            None => builder.position_at_end(entry),
        }
        let slot = crate::code::built(builder.build_alloca(ty, ""));
        // SAFETY: the value is an alloca.
        unsafe { core::LLVMSetAlignment(slot.as_value_ref(), align) };
        slot.into()
    }

    /// `Op::Variable`.
    pub(super) fn variable(&mut self, name: &Arc<str>, value: Value) {
        let (code, ty) = (self.code, self.func.ty(value));
        let stored = if ty == Type::Bool { to_memory(code, self.get(value), ty) } else { self.get(value) };
        let key = (name.clone(), ty);
        let slot = self
            .variables
            .get(&key)
            .copied()
            .unwrap_or_else(|| self.stack_slot(stored.get_type(), ty.size()));
        self.variables.insert(key, slot);
        code.store(slot, stored, ty.size()).set_volatile(true).expect("the instruction is a store");
    }

    /// `Op::Element`, less its constant offset, which each use adds.
    pub(super) fn element(&mut self, inst: &InstData, unit: u32, offset: i64) -> Val<'c> {
        let (code, base) = (self.code, self.address(inst.args[0]).plus(offset));
        self.offsets[inst.results[0]] = base.offset;
        let product = |term: &[Value]| match self.func.as_int(term[1]) {
            Some(1) => self.get(term[0]),
            _ => code.mul(self.get(term[0]), self.get(term[1])),
        };
        let sum = inst.args[1..].chunks(2).map(product).reduce(|sum, term| code.add(sum, term));
        // LLVM sign-extends the index.
        sum.map_or(base.base, |sum| code.advance(base.base, unit, sum))
    }

    /// Divides an access of `count` values into the widest that its alignment allows.
    fn transfers(
        &self,
        inst: &InstData,
        access: Access,
        ty: Type,
        count: usize,
    ) -> Vec<(Range<usize>, Transfer<'c>)> {
        let (guard, address, size) = (self.get(inst.args[0]), self.address(inst.args[1]), ty.size());
        let invariant = access.invariant || address.space == Space::Constant;
        let (mut transfers, mut done) = (Vec::new(), 0);
        while done < count {
            let left = (count - done) as u32 * size;
            let bytes = (1 << left.min(access.align).min(WIDEST).ilog2()).max(size);
            let word_bytes = size.max(bytes.min(4));
            let address = address.plus((done as u32 * size).into());
            let values = done..done + (bytes / size) as usize;
            done = values.end;
            transfers.push((
                values,
                Transfer { guard, address, word_bits: 8 * word_bytes, words: bytes / word_bytes, invariant },
            ));
        }
        transfers
    }

    pub(super) fn load(&self, inst: &InstData, access: Access) -> Vec<Val<'c>> {
        let (code, ty) = (self.code, self.func.ty(inst.results[0]));
        let mut values = Vec::with_capacity(inst.results.len());
        for (_, transfer) in self.transfers(inst, access, ty, inst.results.len()) {
            let lanes = code.packed_type(lane_type(code, ty), transfer.word_bits / 8 / ty.size());
            for word in load_words(code, &transfer) {
                values.extend(
                    code.unpack(code.bitcast(word, lanes)).into_iter().map(|lane| of_memory(code, lane, ty)),
                );
            }
        }
        values
    }

    pub(super) fn store(&self, inst: &InstData, access: Access) {
        let (code, values) = (self.code, &inst.args[2..]);
        let ty = self.func.ty(values[0]);
        for (range, transfer) in self.transfers(inst, access, ty, values.len()) {
            let word = |lanes| code.bitcast(self.pack_word(lanes, ty), code.int_type(transfer.word_bits));
            let words: Vec<_> =
                values[range].chunks((transfer.word_bits / 8 / ty.size()) as usize).map(word).collect();
            store_words(code, &transfer, &words);
        }
    }

    fn pack_word(&self, lanes: &[Value], ty: Type) -> Val<'c> {
        let (code, func) = (self.code, self.func);
        let unrounded = |&lane: &Value| {
            let cast =
                func.producer(lane).filter(|inst| inst.op == Op::Cast && func.ty(inst.args[0]) == Type::F32);
            cast.map(|cast| self.get(cast.args[0]))
        };
        // Rounding a pair to 16-bit floats is one instruction.
        if let (true, [low, high]) = (ty.is_float(), lanes)
            && let (Some(low), Some(high)) = (unrounded(low), unrounded(high))
        {
            return code.convert(Opcode::FPTrunc, code.pack(&[low, high]), code.packed_type(code.ty(ty), 2));
        }
        let lane = |&value| code.bitcast(to_memory(code, self.get(value), ty), lane_type(code, ty));
        code.pack(&lanes.iter().map(lane).collect::<Vec<_>>())
    }
}

fn load_words<'c>(code: &Code<'c>, transfer: &Transfer<'c>) -> Vec<Val<'c>> {
    if transfer.guard != code.bool(true)
        && let Some(words) = code.target.predicated_load(code, transfer)
    {
        return words;
    }
    let read = || transfer.read(code, code.pointer(transfer.address));
    code.unpack(code.guarded(transfer.guard, transfer.ty(code), read))
}

fn store_words<'c>(code: &Code<'c>, transfer: &Transfer<'c>, words: &[Val<'c>]) {
    if transfer.guard == code.bool(true) || !code.target.predicated_store(code, transfer, words) {
        code.only_if(transfer.guard, || {
            code.store(
                code.pointer(transfer.address),
                code.pack(words),
                transfer.words * transfer.word_bits / 8,
            );
        });
    }
}
