//! Sheets that between them use every operation of the IR at every type.

use itertools::iproduct;
use kcc_ir::*;

use crate::sheet::Sheet;

pub type Fill = Box<dyn Fn(&mut Sheet) + Send + Sync>;

pub fn all() -> Vec<(String, Fill)> {
    let by_type = |name: &str, applies: fn(Type) -> bool, fill: fn(&mut Sheet, Type)| {
        let sheet = |ty| (format!("{name}_{ty}"), Box::new(move |sheet: &mut Sheet| fill(sheet, ty)) as Fill);
        Type::SCALARS.into_iter().filter(|&ty| applies(ty)).map(sheet).collect()
    };
    let groups: [Vec<_>; 6] = [
        by_type("arithmetic", |_| true, arithmetic),
        by_type("maths", |ty| Class::Float.contains(ty), maths),
        by_type("atomics", |ty| ty != Type::Bool, atomics),
        by_type("memory", |ty| !ty.is_signed(), memory),
        by_type("ranges", |ty| matches!(ty, Type::I32 | Type::I64), ranges),
        vec![("warps".into(), Box::new(warps) as Fill)],
    ];
    groups.into_iter().flatten().collect()
}

fn apply_table(sheet: &mut Sheet, ty: Type, operands: [Value; 3], library: bool) {
    let [condition, power] = [Type::Bool, Type::I32].map(|ty| sheet.operands(ty)[2]);
    for &prim in Prim::ALL {
        let info = prim.info();
        // Its operand must not be denormal, so it has a row of its own.
        if !info.class.contains(ty)
            || prim == Prim::RsqrtNormal
            || (info.lowering == Lowering::Library) != library
        {
            continue;
        }
        let choose = |(operand, value): (&Operand, Value)| match operand {
            Operand::T => value,
            Operand::Bool => condition,
            Operand::I32 => power,
        };
        let args: Values = info.operands.iter().zip(operands).map(choose).collect();
        let result = sheet.b.prim(prim, &args);
        sheet.approximate_row(info.name, result, if library { tolerance(ty) } else { 0.0 });
    }
}

fn tolerance(ty: Type) -> f64 {
    16.0 * if ty == Type::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

fn arithmetic(sheet: &mut Sheet, ty: Type) {
    let operands = sheet.operands(ty);
    apply_table(sheet, ty, operands, false);
    for to in Type::SCALARS {
        let converted = sheet.b.cast(operands[0], to);
        sheet.row(format!("cast to {to}"), converted);
    }
    let by_constant = [Prim::FloorDiv, Prim::Mod, Prim::Shl, Prim::Shr];
    for (prim, number) in iproduct!(by_constant, [0, -1, 7, 16, -5, 64]).filter(|_| ty.is_int()) {
        let constant = sheet.b.int(ty, number);
        let result = sheet.b.binary(prim, operands[0], constant);
        sheet.row(format!("{prim:?} by {number}"), result);
    }
}

fn maths(sheet: &mut Sheet, ty: Type) {
    let operands = sheet.operands(ty);
    apply_table(sheet, ty, operands, true);
    let normal = sheet.input(ty, |thread| Const::float(ty, thread as f64 * 0.37).bits);
    let root = sheet.b.prim(Prim::RsqrtNormal, &[normal]);
    sheet.approximate_row("rsqrt_normal", root, tolerance(ty));
}

/// The thread's own `unit` bytes in a space.
fn own_cell(sheet: &mut Sheet, space: Space, unit: u32) -> Value {
    match space {
        Space::Global => sheet.cell(sheet.scratch(), 0, unit),
        Space::Local => sheet.allocate(space, unit),
        Space::Generic => {
            let [global, shared] = [Space::Global, Space::Shared].map(|space| {
                let cell = own_cell(sheet, space, unit);
                sheet.b.cast(cell, Type::Ptr(Space::Generic))
            });
            let odd = sheet.input(Type::Bool, |thread| thread as u64 % 2);
            sheet.b.select(odd, global, shared)
        }
        _ => {
            let base = sheet.allocate(space, unit);
            sheet.cell(base, 0, unit)
        }
    }
}

/// Neighbours share a word where the type is narrow.
fn atomics(sheet: &mut Sheet, ty: Type) {
    use AtomicOp::*;
    let (always, guard) = (sheet.b.bool(true), sheet.input(Type::Bool, |thread| (thread % 7 != 3).into()));
    let [old, value, other] = sheet.operands(ty);
    let ops = AtomicOp::ALL.iter().filter(|op| ty.is_int() || !matches!(op, And | Or | Xor | Inc | Dec));
    let mut modes = iproduct!(Order::ALL, Scope::ALL).cycle();
    for space in [Space::Global, Space::Shared, Space::Generic] {
        let cell = own_cell(sheet, space, ty.size());
        for (&op, (&order, &scope)) in ops.clone().zip(&mut modes) {
            let values = match op {
                Load => &[][..],
                Cas => &[value, other],
                _ => &[value],
            };
            let (args, types) =
                ([&[guard, cell], values].concat(), if op == Store { &[][..] } else { &[ty] });
            sheet.b.store(always, cell, old);
            let given = sheet.b.emit(Op::Atomic(op, order, scope), &args, types);
            // Shared memory's rows leave the old value unused.
            for &value in given.iter().filter(|_| space != Space::Shared) {
                sheet.row(format!("{op:?} in {space:?} gives"), value);
            }
            // Hardware may flush denormals in an atomic sum.
            let mut left = sheet.b.load(always, cell, ty);
            if ty == Type::F32 && matches!(op, Add | Sub) {
                let one = sheet.b.float(ty, 1.0);
                left = sheet.b.binary(Prim::Add, left, one);
            }
            sheet.row(format!("{op:?} in {space:?} leaves"), left);
        }
    }
}

/// Stores several values at once under a guard, and loads them under another.
fn memory(sheet: &mut Sheet, ty: Type) {
    let [stores, loads] =
        [3, 5].map(|period| sheet.input(Type::Bool, |thread| (thread % period != 0).into()));
    let (always, values, zero) = (sheet.b.bool(true), sheet.operands(ty), sheet.b.zero(ty));
    for space in [Space::Global, Space::Shared, Space::Local, Space::Generic] {
        let cell = own_cell(sheet, space, 64);
        for (count, align) in [(1, ty.size()), (3, ty.size()), (2, 2 * ty.size()), (7, 16)] {
            let (access, types) = (Access::aligned(align), vec![ty; count]);
            let fill = values.iter().copied().cycle().skip(count).take(count);
            sheet.b.emit(Op::Store(access), &[vec![always, cell], vec![zero; count]].concat(), &[]);
            sheet.b.emit(Op::Store(access), &[stores, cell].into_iter().chain(fill).collect::<Values>(), &[]);
            for (at, value) in sheet.b.emit(Op::Load(access), &[loads, cell], &types).into_iter().enumerate()
            {
                sheet.row(format!("value {at} of {count} in {space:?}"), value);
            }
        }
    }
}

/// Counts through ranges that end beside the type's limits.
fn ranges(sheet: &mut Sheet, ty: Type) {
    let (least, most) = (ty.range().0 as i64, ty.range().1 as i64);
    let near = |thread: usize, distance: usize| match thread % 3 {
        0 => least + distance as i64,
        1 => distance as i64 - 5,
        _ => most - distance as i64,
    };
    let mut input =
        |value: &dyn Fn(usize) -> i64| sheet.input(ty, |thread| Const::int(ty, value(thread)).bits);
    let (start, stop) =
        (input(&|thread| near(thread, thread % 11)), input(&|thread| near(thread, thread % 7)));
    let variable = input(&|thread| [1, -1, 0, 3, -4, most, least, 2][thread % 8]);
    for step in [None, Some(1), Some(-1), Some(3), Some(-3), Some(most), Some(least)] {
        let b = &mut sheet.b;
        let (stride, one, factor) =
            (step.map_or(variable, |step| b.int(ty, step)), b.int(ty, 1), b.int(ty, 31));
        let body = b.new_region();
        let (index, digest, outer) = (b.add_param(body, ty), b.add_param(body, ty), b.switch_to(body));
        let scaled = b.binary(Prim::Mul, digest, factor);
        let next = b.binary(Prim::Add, scaled, index);
        b.terminate(Terminator::Yield([next].into_iter().collect()));
        b.switch_to(outer);
        let inst = b.append(Op::For(ForInfo::default()), &[start, stop, stride, one], &[body], &[ty]);
        sheet.row(format!("step {step:?}"), sheet.b.func[inst].results[0]);
    }
}

fn warps(sheet: &mut Sheet) {
    let (all, lane) = (sheet.b.int(Type::U64, -1), sheet.b.emit(Op::LaneId, &[], &[Type::I64])[0]);
    sheet.row("lane", lane);
    let vote = sheet.input(Type::Bool, |thread| (thread % 3 == 0).into());
    let [narrow, wide] = [Type::U32, Type::U64].map(|ty| sheet.operands(ty)[1]);
    let mut row = |op: Op, args: &[Value], ty| {
        let result = sheet.b.emit(op.clone(), args, &[ty])[0];
        sheet.row(format!("{op:?}"), result);
    };
    row(Op::Ballot, &[all, vote], Type::U64);
    row(Op::MatchAny, &[all, narrow], Type::U64);
    row(Op::MatchAny, &[all, wide], Type::U64);
    row(Op::Barrier(Barrier::Count), &[vote], Type::I32);
    row(Op::Barrier(Barrier::And), &[vote], Type::Bool);
    row(Op::Barrier(Barrier::Or), &[vote], Type::Bool);

    // The last warp is not whole, and what is read from an absent lane is unspecified.
    let (whole, distance) = (sheet.b.i64(128), sheet.input(Type::I32, |thread| thread as u64 / 16 + 1));
    let (counts, then) = (sheet.b.binary(Prim::Lt, sheet.thread, whole), sheet.b.new_region());
    let outer = sheet.b.switch_to(then);
    for ty in [Type::Bool, Type::I8, Type::F16, Type::F32, Type::I64] {
        let value = sheet.operands(ty)[1];
        for (&kind, lanes) in iproduct!(Shuffle::ALL, [4, 32]) {
            let width = sheet.b.int(Type::I32, lanes);
            let moved = sheet.b.emit(Op::Shuffle(kind), &[all, value, distance, width], &[ty])[0];
            sheet.row(format!("{kind:?} of {ty} among {lanes}"), moved);
        }
    }
    sheet.b.terminate(Terminator::Yield(Values::new()));
    sheet.b.switch_to(outer);
    let otherwise = sheet.b.yielding(&[]);
    sheet.b.branch(counts, then, otherwise);
}
