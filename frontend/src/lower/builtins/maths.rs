//! The maths and bit functions that are rows of the op table.

use super::{Builtin, Call, builtin};
use crate::Code;
use crate::lower::frame::Dialect;
use crate::lower::number::Number;
use crate::lower::types::Ty;
use crate::lower::value::Val;
use crate::lower::{Lower, Res};
use crate::syntax::ast::{BinaryOp, CompareOp};
use kcc_ir::{Prim, Type};
use num_traits::{FromPrimitive, Signed};

macro_rules! table {
    ($($parameters:literal $run:ident: $($name:literal)*;)*) => { &[$($(builtin($name, $parameters, $run),)*)*] };
}

pub const ALL: &[Builtin] = table! {
    "x" float: "sqrt" "rsqrt" "cbrt" "exp" "exp2" "exp10" "expm1" "log2" "log10" "log1p" "sin" "cos" "tan" "sinpi" "cospi"
        "asin" "acos" "atan" "sinh" "cosh" "tanh" "asinh" "acosh" "atanh" "erf" "erfc" "gamma" "lgamma" "fabs" "_log";
    "x y" float: "atan2" "copysign" "fmod" "remainder" "nextafter" "_hypot";
    "x y z" float: "fma";
    "x base?" log: "log";
    "x" rounded: "floor" "ceil" "trunc" "rint";
    "x" to_integer: "_to_int";
    "x exponent" ldexp: "ldexp";
    "x" abs: "abs";
    "*values key? default?" extreme: "min" "max" "fmin" "fmax";
    "x" bits: "popc" "clz" "ctz" "brev";
    "a b" multiply_high: "mulhi";
    "dtype x" bitcast: "bitcast";
};

fn prim(name: &str) -> Prim {
    match name {
        "gamma" => Prim::Gamma,
        "fabs" => Prim::Abs,
        _ => Prim::from_name(name.trim_start_matches('_')).expect("the table names rows of the op table"),
    }
}

fn float(lower: &mut Lower, call: &Call) -> Res<Val> {
    let args: Vec<&Val> = call.args.iter().flatten().collect();
    let name = call.name.trim_start_matches('_');
    if let [Val::Complex(_)] = args[..]
        && matches!(name, "sqrt" | "exp" | "log" | "log10" | "sin" | "cos" | "tan" | "sinh" | "cosh" | "tanh")
    {
        return lower.call_library("complex", &format!("complex_{name}"), [args[0].clone()]);
    }
    lower.lanewise(&args, &mut |lower, vals| {
        let common = lower.common_float(vals)?;
        lower.apply(prim(call.name), vals, common)
    })
}

fn log(lower: &mut Lower, call: &Call) -> Res<Val> {
    let mut of = |val: &Val| float(lower, &Call { name: "_log", args: vec![Some(val.clone())] });
    let (natural, base) = (of(&call[0])?, call.get(1).map(of).transpose()?);
    base.map_or(Ok(natural.clone()), |base| lower.binary(BinaryOp::Div, &natural, &base))
}

fn rounded(lower: &mut Lower, call: &Call) -> Res<Val> {
    if lower.is_integer(&call[0]) { Ok(call[0].clone()) } else { float(lower, call) }
}

/// As `int`, but a weak constant stays one.
fn to_integer(lower: &mut Lower, call: &Call) -> Res<Val> {
    match &call[0] {
        Val::Int(_) => Ok(call[0].clone()),
        Val::Float(value) if let Some(whole) = i64::from_f64(*value) => Ok(whole.into()),
        val => lower.lanewise(&[val], &mut |lower, lane| lower.convert(lane[0], &Ty::INT)),
    }
}

fn ldexp(lower: &mut Lower, call: &Call) -> Res<Val> {
    let (common, mut power) = (lower.common_float(&[&call[0]])?, lower.saturated(&call[1], "the exponent")?);
    if lower.real_type(&call[1]).is_some_and(|ty| ty != Type::I32 && ty.size() >= 4) {
        let (least, most) = (lower.b.i64(i32::MIN.into()), lower.b.i64(i32::MAX.into()));
        power = lower.b.binary(Prim::Max, power, least);
        power = lower.b.binary(Prim::Min, power, most);
    }
    let (value, power) = (lower.operand(&call[0], common)?, lower.b.cast(power, Type::I32));
    Ok(common.val(lower.b.binary(Prim::Ldexp, value, power)))
}

fn abs(lower: &mut Lower, call: &Call) -> Res<Val> {
    if let Some(method) = lower.method(&call[0], "__abs__") {
        return lower.call_with(&method, []);
    }
    lower.lanewise(&[&call[0]], &mut |lower, vals| match vals[0] {
        Val::Int(value) => Ok(Val::Int(value.abs())),
        Val::Float(value) => Ok(Val::Float(value.abs())),
        Val::Complex(parts) => lower
            .common_float(&[&parts[0]])
            .and_then(|common| lower.apply(Prim::Hypot, &[&parts[0], &parts[1]], common)),
        _ => lower.in_kcc(|lower| lower.common(vals)).and_then(|common| lower.apply(Prim::Abs, vals, common)),
    })
}

fn extreme(lower: &mut Lower, call: &Call) -> Res<Val> {
    let (is_least, values) = (call.name.ends_with("min"), call[0].items());
    let are_compound = matches!(values, [Val::Tuple(_) | Val::Struct(..), _, ..]);
    if are_compound || call.get(1).or(call.get(2)).is_some() {
        let (items, is_least) = (if let [items] = values { items } else { &call[0] }, lower.bool(is_least));
        return lower.call_library(
            "reductions",
            "extreme_by",
            [items, &is_least, &call[1], &call[2]].map(Val::clone),
        );
    } else if let [items] = values {
        let pick = Val::Builtin(super::find(call.name).expect("it is being called"));
        let is_least = lower.bool(is_least);
        return lower.call_library("reductions", "extreme", [items.clone(), pick, is_least]);
    } else if values.is_empty() {
        return lower
            .refuse(Code::Arguments, format!("`{}` needs two or more values, or a generator", call.name));
    }
    // Numba's ignore NaN.
    let skips_nan = call.name.starts_with('f') || lower.user_dialect() == Dialect::Numba;
    lower.lanewise(&values.iter().collect::<Vec<_>>(), &mut |lower, vals| {
        let weak: Option<Vec<_>> =
            vals.iter().map(|val| if let Val::Int(value) = val { Some(value) } else { None }).collect();
        if let Some(best) =
            weak.and_then(|all| if is_least { all.into_iter().min() } else { all.into_iter().max() })
        {
            return Ok(Val::Int(best.clone()));
        }
        let common = lower.common(vals)?;
        let prim = match (common.ty(), is_least) {
            (Type::Bool, true) => Prim::And,
            (Type::Bool, false) => Prim::Or,
            (ty, true) => {
                if skips_nan && ty.is_float() {
                    Prim::FMin
                } else {
                    Prim::Min
                }
            }
            (ty, false) => {
                if skips_nan && ty.is_float() {
                    Prim::FMax
                } else {
                    Prim::Max
                }
            }
        };
        vals[1..].iter().try_fold(vals[0].clone(), |best, val| {
            if common.ty() != Type::U64 || lower.real_type(&best) == lower.real_type(val) {
                return lower.apply(prim, &[&best, val], common);
            }
            // Comparisons are exact, so a negative number is less than any `u64`.
            let keeps = lower.compare(if is_least { CompareOp::Le } else { CompareOp::Ge }, &best, val)?;
            let (keeps, best, val) =
                (lower.truth(&keeps)?, lower.scalar(&best, Type::U64)?, lower.scalar(val, Type::U64)?);
            Ok(Val::Scalar(lower.b.select(keeps, best, val)))
        })
    })
}

/// The type of an integer at its own width.
fn own_width(lower: &mut Lower, val: &Val) -> Res<Type> {
    match lower.real_type(val) {
        Some(Type::Bool) => Ok(Type::U8),
        Some(ty) if ty.is_int() => Ok(ty),
        _ => lower.expected("an integer", val),
    }
}

fn bits(lower: &mut Lower, call: &Call) -> Res<Val> {
    lower.lanewise(&[&call[0]], &mut |lower, vals| {
        let result =
            own_width(lower, vals[0]).and_then(|ty| lower.apply(prim(call.name), vals, Number::Typed(ty)))?;
        if call.name == "brev" { Ok(result) } else { lower.convert(&result, &Ty::INT) }
    })
}

fn multiply_high(lower: &mut Lower, call: &Call) -> Res<Val> {
    lower.lanewise(&[&call[0], &call[1]], &mut |lower, vals| {
        let (a, b) = (own_width(lower, vals[0])?, own_width(lower, vals[1])?);
        let fits = |val: &Val, ty: Type| {
            matches!(val, Val::Int(_))
                && lower.known_int(val).is_some_and(|it| (ty.range().0..=ty.range().1).contains(&it))
        };
        let common = match () {
            _ if a == b || fits(vals[1], a) => Number::Typed(a),
            _ if fits(vals[0], b) => Number::Typed(b),
            _ => lower.common(vals)?,
        };
        lower.apply(Prim::MulHi, vals, common)
    })
}

fn bitcast(lower: &mut Lower, call: &Call) -> Res<Val> {
    let to = lower.as_type(&call[0])?;
    // A weak number takes the width that is asked for.
    let val = match (&call[1], &to) {
        (Val::Int(_), Ty::Scalar(ty)) => {
            lower.convert(&call[1], &Ty::Scalar(Type::int(8 * ty.size(), false)))?
        }
        (Val::Float(_) | Val::Weak(_), _) if to.size() == 4 => {
            lower.convert(&call[1], &Ty::Scalar(Type::F32))?
        }
        (Val::Float(_) | Val::Weak(_), _) if to.size() == 2 => {
            lower.convert(&call[1], &Ty::Scalar(Type::F16))?
        }
        (val, _) => lower.harden(val)?,
    };
    let from = lower.type_of(&val).unwrap_or(Ty::INT);
    if from.size() != to.size() {
        let message = format!(
            "`{from}` has {} bytes and `{to}` has {}, so their bits cannot be the same",
            from.size(),
            to.size()
        );
        return lower.refuse(Code::Type, message);
    }
    let mut leaves = Vec::new();
    val.leaves(&mut leaves);
    let (sources, mut places) = (from.layout().leaves(), to.layout().leaves().into_iter());
    let b = &mut lower.b;
    Ok(to.assemble(&mut |ty| {
        let (start, unsigned) = (places.next().map_or(0, |place| place.0), Type::int(8 * ty.size(), false));
        let overlaps = |(at, source): &(u32, Type)| *at < start + ty.size() && start < at + source.size();
        let mut bits = b.zero(unsigned);
        for (&(at, source), &leaf) in sources.iter().zip(&leaves).filter(|pair| overlaps(pair.0)) {
            if source.size() == ty.size() && source != Type::Bool && ty != Type::Bool {
                return b.bitcast(leaf, ty);
            }
            let own = Type::int(8 * source.size(), false);
            let whole = if source == Type::Bool { b.cast(leaf, own) } else { b.bitcast(leaf, own) };
            let (down, up) = (
                b.int(own, (8 * start.saturating_sub(at)).into()),
                b.int(unsigned, (8 * at.saturating_sub(start)).into()),
            );
            let lowered = b.binary(Prim::Shr, whole, down);
            let piece = b.cast(lowered, unsigned);
            let placed = b.binary(Prim::Shl, piece, up);
            bits = b.binary(Prim::Or, bits, placed);
        }
        if ty == Type::Bool { b.cast(bits, ty) } else { b.bitcast(bits, ty) }
    }))
}
