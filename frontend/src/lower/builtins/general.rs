//! Python's own built-ins, and what `stdlib/` needs to ask about values.

use super::{Builtin, Call, builtin};
use crate::lower::decorator::{Decorator, Role};
use crate::lower::frame::Dialect;
use crate::lower::looping::Changes;
use crate::lower::types::Ty;
use crate::lower::value::{Iterator, Range, Val};
use crate::lower::{Lower, Res};
use crate::syntax::ast::{Expr, ExprKind};
use crate::{Code, limits};
use kcc_ir::{ForInfo, KernelKind, Prim, Type, Unroll};
use std::rc::Rc;

pub const ALL: &[Builtin] = &[
    builtin("range", "*bounds unroll?", |lower, call| {
        lower.range(call[0].items(), &call[1]).map(|it| iterator(Iterator::Range(it)))
    }),
    builtin("len", "items", |lower, call| lower.length(&call[0])),
    builtin("enumerate", "items start?", |_, call| {
        Ok(iterator(Iterator::Enumerate(call[0].clone(), call.get(1).cloned().unwrap_or(0.into()))))
    }),
    builtin("zip", "*items", |_, call| Ok(iterator(Iterator::Zip(call[0].items().to_vec())))),
    builtin("reversed", "items", reversed),
    builtin("tuple", "items", |lower, call| lower.collect(&call[0]).and_then(|items| lower.tuple(items))),
    builtin("slice", "first second? step?", slice),
    builtin("print", "*values sep?", print),
    builtin("type", "value", type_of),
    builtin("isinstance", "value types", is_instance),
    builtin("selp", "condition yes no", select),
    builtin("vec", "*_", not_callable),
    builtin("ptr", "*_", not_callable),
    builtin("const", "*_", not_callable),
    builtin("_startswith", "text start", starts_with),
    builtin("_kind", "value", |lower, call| Ok(Val::Str(kind(lower, &call[0]).into()))),
    builtin("_is_known", "value", |lower, call| Ok(lower.bool(lower.is_constant(&call[0])))),
    builtin("_require", "condition message", require),
    builtin("_dialect", "", |lower, _| Ok(Val::Str(lower.user_dialect().name().into()))),
    builtin("_decorator", "dialect kernel", decorator),
    builtin("_sample", "items", sample),
    builtin("_count", "items", count),
    builtin("_complex", "real imag", complex),
];

fn iterator(iterator: Iterator) -> Val {
    Val::Iterator(Rc::new(iterator))
}

impl Lower {
    pub fn range(&mut self, bounds: &[Val], unroll: &Val) -> Res<Range> {
        let (zero, one) = (0.into(), 1.into());
        let (start, stop, step) = match bounds {
            [stop] => (&zero, stop, &one),
            [start, stop] => (start, stop, &one),
            [start, stop, step] => (start, stop, step),
            _ => {
                return self.refuse(
                    Code::Arguments,
                    format!("a range takes one to three bounds, not {}", bounds.len()),
                );
            }
        };
        let unroll = match (unroll, self.real_type(unroll)) {
            (Val::None, _) => Unroll::Auto,
            (_, Some(Type::Bool)) if self.int_in(unroll, "`unroll`", 0..=1)? == 1 => Unroll::Full,
            _ => Unroll::By(self.int_in(unroll, "`unroll`", 0..=limits::UNROLL as i64)?.max(1) as u32),
        };
        let index = self
            .real_type(stop)
            .filter(|ty| ty.is_int() && self.env.dialect == Dialect::Cupy)
            .unwrap_or(Type::I64);
        let (start, stop) = (self.exact(start, "a range's start")?, self.exact(stop, "a range's stop")?);
        Ok(Range {
            start,
            stop,
            step: self.step(step)?,
            info: ForInfo { unroll, ..ForInfo::default() },
            index,
        })
    }
}

fn reversed(lower: &mut Lower, call: &Call) -> Res<Val> {
    let Val::Iterator(inner) = &call[0] else {
        return lower.index(&call[0], &Val::Slice(Rc::new([Val::None, Val::None, (-1).into()])));
    };
    let Iterator::Range(range) = &**inner else {
        return lower.expected("a range, a tuple or an array", &call[0]);
    };
    let (trips, step) =
        (lower.trips(range.start, range.stop, range.step), lower.b.prim(Prim::Neg, &[range.step]));
    let (stop, span) =
        (lower.b.binary(Prim::Add, range.start, step), lower.b.binary(Prim::Mul, trips, range.step));
    let start = lower.b.binary(Prim::Add, stop, span);
    Ok(iterator(Iterator::Range(Range { start, stop, step, info: range.info.clone(), index: range.index })))
}

fn slice(_: &mut Lower, call: &Call) -> Res<Val> {
    let (start, stop) = if call.get(1).is_some() { (&call[0], &call[1]) } else { (&Val::None, &call[0]) };
    Ok(Val::Slice(Rc::new([start.clone(), stop.clone(), call[2].clone()])))
}

fn print(lower: &mut Lower, call: &Call) -> Res<Val> {
    let separator = call.get(1).map_or(Ok(" ".into()), |text| lower.string(text, "`sep`"))?;
    lower.print(call[0].items(), &separator).map(|()| Val::None)
}

fn type_of(lower: &mut Lower, call: &Call) -> Res<Val> {
    lower
        .type_of(&call[0])
        .map_or_else(|| lower.expected("a number, a vector or a struct", &call[0]), |ty| Ok(Val::Type(ty)))
}

fn is_instance(lower: &mut Lower, call: &Call) -> Res<Val> {
    let own = lower.type_of(&call[0]);
    let found = call[1].items().iter().any(|ty| match ty {
        Val::Builtin(builtin) => builtin.name == kind(lower, &call[0]),
        _ => matches!(ty, Val::Type(ty) if Some(ty) == own.as_ref()),
    });
    Ok(lower.bool(found))
}

fn select(lower: &mut Lower, call: &Call) -> Res<Val> {
    let choose = |lower: &mut Lower, vals: &[&Val]| {
        let condition = lower.truth(vals[0])?;
        lower.select(condition, vals[1], vals[2])
    };
    let vals = [&call[0], &call[1], &call[2]];
    if let Val::Vec(_) = call[0] { lower.lanewise(&vals, &mut { choose }) } else { choose(lower, &vals) }
}

fn not_callable(lower: &mut Lower, call: &Call) -> Res<Val> {
    lower.refuse(Code::Type, format!("`{0}` takes square brackets, as in `{0}[...]`", call.name))
}

fn starts_with(lower: &mut Lower, call: &Call) -> Res<Val> {
    let (text, mut found) = (lower.string(&call[0], "the text")?, false);
    for start in call[1].items() {
        found |= text.starts_with(&*lower.string(start, "the start")?);
    }
    Ok(lower.bool(found))
}

/// Of a value, or of a type's values.
fn kind(lower: &Lower, val: &Val) -> &'static str {
    match (val, if let Val::Type(ty) = val { Some(ty.clone()) } else { lower.type_of(val) }) {
        (_, Some(Ty::Scalar(Type::Bool))) => "bool",
        (_, Some(Ty::Scalar(ty))) if ty.is_float() => "float",
        (_, Some(Ty::Scalar(ty))) if ty.is_signed() => "signed",
        (_, Some(Ty::Scalar(_))) => "unsigned",
        (_, Some(Ty::Complex(_))) => "complex",
        (_, Some(Ty::Vec(..))) => "vec",
        (_, Some(Ty::Struct(_))) => "struct",
        (Val::Tuple(_), _) => "tuple",
        (Val::Array(_), _) => "array",
        _ => "other",
    }
}

/// A compile-time error, at the user's call.
fn require(lower: &mut Lower, call: &Call) -> Res<Val> {
    let holds = lower.truth(&call[0])?;
    if lower.b.func.as_int(holds) == Some(1) {
        Ok(Val::None)
    } else {
        lower.refuse(Code::Arguments, lower.text(&call[1]))
    }
}

fn decorator(lower: &mut Lower, call: &Call) -> Res<Val> {
    let dialect = lower.choice(&call[0], "the dialect", &Dialect::ALL, Dialect::name)?;
    let role =
        if lower.known_int(&call[1]) == Some(1) { Role::Kernel(KernelKind::Threads) } else { Role::Device };
    Ok(Val::Decorator(Decorator::new(role, dialect)))
}

/// A value of the type that the items have, good only for asking about. `None` if there are none.
fn sample(lower: &mut Lower, call: &Call) -> Res<Val> {
    let target = Expr { kind: ExprKind::None, span: lower.b.span, height: 0 };
    let (changes, mut found) = (Changes { slots: Vec::new(), live: None }, Val::None);
    lower.dry_run(|lower| {
        lower.for_each(&call[0], &target, Some(&changes), &mut |_, item| {
            found = item;
            Ok(())
        })
    });
    Ok(found)
}

/// The number of items, if that is known without going through them.
fn count(lower: &mut Lower, call: &Call) -> Res<Val> {
    match &call[0] {
        Val::Iterator(inner) if let Iterator::Generator(generator, first, _) = &**inner => {
            match generator.clauses.len() {
                1 => count(lower, &Call { name: call.name, args: vec![Some(first.clone())] }),
                _ => Ok(Val::None),
            }
        }
        items => lower.length(items),
    }
}

/// A complex number that is weak if both parts are.
fn complex(lower: &mut Lower, call: &Call) -> Res<Val> {
    let common = lower.common_float(&[&call[0], &call[1]])?;
    lower.retyped_number(&Val::complex(call[0].clone(), call[1].clone()), common)
}
