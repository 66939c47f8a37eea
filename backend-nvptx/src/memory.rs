//! The accesses that LLVM cannot write, as inline PTX.
//!
//! LLVM has no predicated access, and a branch round each one stops ptxas from batching them. Its `atomicrmw`
//! drops the order and the scope.

use kcc_backend_llvm::{Address, Atomic, Code, Transfer, Val};
use kcc_ir::{AtomicOp, Order, Scope, Space, Type};

use crate::Sm;

/// One instruction's operands: first its results, then its inputs.
struct Instruction<'a, 'c> {
    code: &'a Code<'c>,
    /// The width of the registers that hold data. PTX has none of 8 bits.
    bits: u32,
    results: u32,
    constraints: Vec<String>,
    args: Vec<Val<'c>>,
}

fn register_class(bits: u32) -> &'static str {
    match bits {
        1 => "b",
        16 => "h",
        32 => "r",
        _ => "l",
    }
}

fn vector(operands: impl Iterator<Item = String>) -> String {
    let operands: Vec<_> = operands.collect();
    if let [only] = &operands[..] { only.clone() } else { format!("{{{}}}", operands.join(", ")) }
}

impl<'a, 'c> Instruction<'a, 'c> {
    fn new(code: &'a Code<'c>, bits: u32, results: u32) -> Self {
        let bits = bits.max(16);
        // Results are zeroed before the inputs are read.
        let constraints = (0..results).map(|_| format!("=&{}", register_class(bits))).collect();
        Instruction { code, bits, results, constraints, args: Vec::new() }
    }

    fn input(&mut self, value: Val<'c>, bits: u32) -> String {
        self.args.push(value);
        self.constraints.push(register_class(bits).into());
        format!("${}", self.constraints.len() - 1)
    }

    fn data(&mut self, word: Val<'c>) -> String {
        self.input(self.code.resize(word, self.bits, false), self.bits)
    }

    fn address(&mut self, address: Address<'c>) -> String {
        let bits = if address.space == Space::Shared { 32 } else { 64 };
        match i32::try_from(address.offset) {
            Ok(offset) if offset != 0 => format!("[{}+{offset}]", self.input(address.base, bits)),
            _ => format!("[{}]", self.input(self.code.pointer(address), bits)),
        }
    }

    fn outputs(&self) -> String {
        vector((0..self.results).map(|at| format!("${at}")))
    }

    /// Runs the instruction where `guard` holds; elsewhere its results are zero.
    fn run(mut self, guard: Val<'c>, text: &str) -> Vec<Val<'c>> {
        let code = self.code;
        let template = if guard == code.bool(true) {
            text.into()
        } else {
            let zeros: String =
                (0..self.results).map(|at| format!("mov.b{} ${at}, 0;\n\t", self.bits)).collect();
            format!("{zeros}@{} {text}", self.input(guard, 1))
        };
        let results = vec![code.int_type(self.bits); self.results as usize];
        code.asm(&template, &self.constraints.join(","), &results, &self.args)
    }
}

fn state_space(space: Space) -> &'static str {
    match space {
        Space::Global | Space::Constant => ".global",
        Space::Shared => ".shared",
        Space::Local | Space::Generic => "",
    }
}

/// The end of a load's or store's name. Local arrays have none: assembly would keep them out of registers.
fn shape(transfer: &Transfer) -> Option<String> {
    let lanes = if transfer.words > 1 { format!(".v{}", transfer.words) } else { String::new() };
    (transfer.address.space != Space::Local).then(|| format!("{lanes}.b{}", transfer.word_bits))
}

pub fn load<'c>(code: &Code<'c>, transfer: &Transfer<'c>) -> Option<Vec<Val<'c>>> {
    let (shape, space) = (shape(transfer)?, state_space(transfer.address.space));
    let cache = if transfer.invariant && space == ".global" { ".nc" } else { "" };
    let mut load = Instruction::new(code, transfer.word_bits, transfer.words);
    let text = format!("ld{space}{cache}{shape} {}, {};", load.outputs(), load.address(transfer.address));
    let words = load.run(transfer.guard, &text);
    Some(words.into_iter().map(|word| code.resize(word, transfer.word_bits, false)).collect())
}

pub fn store<'c>(code: &Code<'c>, transfer: &Transfer<'c>, words: &[Val<'c>]) -> Option<()> {
    let (shape, space) = (shape(transfer)?, state_space(transfer.address.space));
    let mut store = Instruction::new(code, transfer.word_bits, 0);
    let address = store.address(transfer.address);
    let text = format!("st{space}{shape} {address}, {};", vector(words.iter().map(|&word| store.data(word))));
    store.run(transfer.guard, &text);
    Some(())
}

/// The end of an atomic instruction's name, if the architecture has one.
fn atomic_name(sm: Sm, op: AtomicOp, ty: Type) -> Option<String> {
    use AtomicOp::*;
    let kind = match (op, ty) {
        (Add, Type::F16) => return Some("add.noftz.f16".into()),
        (Add, Type::Bf16) if sm.capability() >= 90 => return Some("add.noftz.bf16".into()),
        _ if ty.bits() < 32 => return None,
        (Exch | And | Or | Xor, _) => 'b',
        (Add, _) if ty.is_float() => 'f',
        _ if ty.is_float() => return None,
        (Min | Max, _) if ty.is_signed() => 's',
        (Inc | Dec, _) if ty.bits() == 64 => return None,
        _ => 'u',
    };
    Some(format!("{}.{kind}{}", op.name(), ty.bits()))
}

pub fn atomic<'c>(code: &Code<'c>, sm: Sm, atomic: &Atomic<'c>, value: Val<'c>) -> Option<Val<'c>> {
    let (ty, name) = (atomic.ty, atomic_name(sm, atomic.op, atomic.ty)?);
    let scope = match atomic.scope {
        Scope::Block => "cta",
        Scope::Device => "gpu",
        Scope::System => "sys",
    };
    // `red` does not wait for the old value, but it can neither acquire nor exchange.
    let reduces = !atomic.used
        && matches!(atomic.order, Order::Relaxed | Order::Release)
        && atomic.op != AtomicOp::Exch;
    let mut update = Instruction::new(code, ty.bits(), u32::from(!reduces));
    let (opcode, result) = if reduces { ("red", "") } else { ("atom", "$0, ") };
    let (order, space) = (atomic.order.name(), state_space(atomic.address.space));
    let (address, value) = (update.address(atomic.address), update.data(code.to_word(value, ty, ty.bits())));
    let old = update
        .run(atomic.guard, &format!("{opcode}.{order}.{scope}{space}.{name} {result}{address}, {value};"));
    Some(old.first().map_or(code.ty(ty).const_zero(), |&old| code.of_word(old, ty)))
}
