//! Inline assembly, and calls of functions in linked bitcode.

use super::{Builtin, Call, builtin};
use crate::Code;
use crate::lower::control::in_turn;
use crate::lower::types::Ty;
use crate::lower::value::Val;
use crate::lower::{Lower, Res};
use crate::syntax::ast::Function;
use itertools::Itertools;
use kcc_ir::{Asm, Op, Space, Span, Type, Value};
use std::sync::Arc;

pub const ALL: &[Builtin] = &[builtin("asm", "template *operands result? update?", assemble)];

impl Lower {
    fn require_gpu(&mut self, what: &str) -> Res {
        if self.world.options.target != "cpu" {
            return Ok(());
        }
        let error = self.error(Code::Target, format!("{what} cannot run on `cpu`"));
        self.fail(error.help(
            "put it under a test such as `if target.startswith(\"sm_\"):`, with plain code in the `else`",
        ))
    }

    /// The scalars of a value. An array is the generic address of its first element.
    fn operands(&mut self, val: &Val, out: &mut Vec<Value>) -> Res {
        if let Val::Array(array) = val {
            let address = self.address(array, 0);
            out.push(self.b.cast(address, Type::Ptr(Space::Generic)));
            return Ok(());
        }
        self.harden(val).map(|val| val.leaves(out))
    }

    /// The body of an `@extern` function, whose parameters have their values.
    pub fn call_extern(&mut self, function: &Function, site: Span) -> Res<Val> {
        self.b.span = site;
        self.require_gpu("an `extern` function")?;
        let mut args = Vec::new();
        let parameters = self.variables()[..function.parameters.len()].to_vec();
        for variable in parameters {
            self.operands(&variable.value.unwrap_or(Val::Poison), &mut args)?;
        }
        let result = match self.calls.last().and_then(|call| call.returns.clone()) {
            Some(Val::Type(Ty::Scalar(ty))) => Some(ty),
            Some(other) => return self.expected("a real type for an `extern` function's result", &other),
            None => None,
        };
        let results = self.b.emit(Op::Extern((*function.name.name).into()), &args, result.as_slice());
        Ok(results.first().map_or(Val::None, |&value| Val::Scalar(value)))
    }
}

/// The kind of register that holds a type.
fn register(ty: Type, is_amd: bool) -> Option<char> {
    match (ty, ty.size()) {
        (Type::Bool, _) if !is_amd => Some('b'),
        (_, 1) => None,
        _ if is_amd => Some('v'),
        (Type::F32, _) => Some('f'),
        (Type::F64, _) => Some('d'),
        (_, 2) => Some('h'),
        (_, 4) => Some('r'),
        _ => Some('l'),
    }
}

fn assemble(lower: &mut Lower, call: &Call) -> Res<Val> {
    lower.require_gpu("`asm`")?;
    let (template, mut args) = (lower.string(&call[0], "the template")?, Vec::new());
    call[1].items().iter().try_for_each(|operand| lower.operands(operand, &mut args))?;
    let (shape, mut updated) = (call.get(3).or(call.get(2)), Vec::new());
    let mut wanted = Vec::new();
    for item in shape.map_or(&[][..], Val::items) {
        wanted.push(match (call.get(2), call.get(3)) {
            (Some(_), Some(_)) => {
                return lower.refuse(Code::Arguments, "`asm` takes `result` or `update`, not both");
            }
            (Some(_), None) => lower.as_type(item)?,
            _ => {
                lower.harden(item)?.leaves(&mut updated);
                lower.type_of(item).unwrap_or(Ty::INT)
            }
        });
    }
    let results = wanted.iter().flat_map(|ty| ty.layout().leaves()).map(|leaf| leaf.1).collect_vec();

    let is_amd = lower.world.options.target.starts_with("gfx");
    let outputs = results.iter().map(|&ty| register(ty, is_amd).map(|kind| format!("=&{kind}")));
    let inputs = args.iter().map(|&arg| register(lower.b.ty(arg), is_amd).map(String::from));
    let Some(mut constraints) = outputs.chain(inputs).collect::<Option<Vec<_>>>() else {
        return lower.refuse(
            Code::Type,
            "this target has no register for an 8-bit `asm` operand; convert it to `u32`",
        );
    };
    // LLVM ends the process at a bad template.
    let is_operand = |after: &str| {
        let digits = after.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or("");
        digits.parse::<usize>().is_ok_and(|position| position < constraints.len())
    };
    if !template.is_ascii()
        || template.contains('\0')
        || !template.replace("$$", " ").split('$').skip(1).all(is_operand)
    {
        let message = format!(
            "the template must be ASCII, and each `$` must number one of its {} operands",
            constraints.len()
        );
        return lower.fail(
            lower
                .error(Code::Arguments, message)
                .note("the results come first, from `$0`; `$$` is a dollar sign"),
        );
    }
    // Each of these starts in its result's register.
    constraints.extend((0..updated.len()).map(|result| result.to_string()));
    args.extend(updated);
    let asm = Asm {
        template: template.to_string(),
        constraints: constraints.join(","),
        library: lower.in_library(),
    };
    let values = lower.b.emit(Op::Asm(Arc::new(asm)), &args, &results);
    let mut next = in_turn(&values);
    let mut made = wanted.iter().map(|ty| ty.assemble(&mut next)).collect_vec();
    Ok(if let Some(Val::Tuple(_)) = shape { Val::tuple(made) } else { made.pop().unwrap_or(Val::None) })
}
