//! The functions that a schedule calls. Each records one step.

use crate::Code;
use crate::lower::builtins::{Builtin, Call, builtin};
use crate::lower::call::Argument;
use crate::lower::value::Val;
use crate::lower::{Lower, Res};
use itertools::Itertools;
use kcc_ir::{Op, Prim, Type};
use kcc_loops::{Action, Scope, Step, Tag};

pub(crate) const STEPS: &[Builtin] = &[
    builtin("split", "loop factor outer? inner? peel?", step),
    builtin("tag", "loop tag", step),
    builtin("block", "x y? z?", step),
    builtin("reorder", "*loops", step),
    builtin("collapse", "outer inner name", step),
    builtin("fuse", "a b", step),
    builtin("fission", "loop", step),
    builtin("shift", "loop by", step),
    builtin("prefetch", "array over scope?", step),
    builtin("inline", "temporary", step),
    builtin("precompute", "name over scope?", step),
    builtin("scope", "temporary where", step),
    builtin("layout", "temporary order? pad?", step),
    builtin("assume", "condition", step),
    // Its keywords are the kernel's names, so calls go to `fix_step`.
    builtin("fix", "", |_, _| Ok(Val::None)),
    builtin("choice", "first *others", super::choices::choice),
];

fn step(lower: &mut Lower, call: &Call) -> Res<Val> {
    let action = Reader { lower, call }.action()?;
    lower.record(call.name, action)
}

struct Reader<'a> {
    lower: &'a mut Lower,
    call: &'a Call,
}

impl Reader<'_> {
    fn action(&mut self) -> Res<Action> {
        Ok(match self.call.name {
            "split" => Action::Split {
                name: self.name(0)?,
                factor: self.number(1, "the factor", 0)?,
                outer: self.optional(2, Self::tag)?,
                inner: self.optional(3, Self::tag)?,
                peel: self.number(4, "`peel`", 0)? != 0,
            },
            "tag" => Action::Tag { name: self.name(0)?, tag: self.tag(1)? },
            "block" => Action::Block([
                self.number(0, "`x`", 1)?,
                self.number(1, "`y`", 1)?,
                self.number(2, "`z`", 1)?,
            ]),
            "reorder" => Action::Reorder(self.names(0)?),
            "collapse" => {
                Action::Collapse { outer: self.name(0)?, inner: self.name(1)?, name: self.name(2)? }
            }
            "fuse" => Action::Fuse { first: self.name(0)?, second: self.name(1)? },
            "fission" => Action::Fission(self.name(0)?),
            "shift" => Action::Shift { name: self.name(0)?, by: self.number(1, "the shift", 0)? },
            "prefetch" => {
                let scope = self.optional(2, Self::scope)?.unwrap_or(Scope::Shared);
                Action::Prefetch { array: self.name(0)?, over: self.names(1)?, scope }
            }
            "inline" => Action::Inline(self.name(0)?),
            "precompute" => Action::Precompute {
                name: self.name(0)?,
                over: self.names(1)?,
                scope: self.optional(2, Self::scope)?,
            },
            "scope" => Action::Scope { temporary: self.name(0)?, scope: self.scope(1)? },
            "layout" => {
                let order =
                    |this: &mut Self, at| {
                        this.lower
                            .choice(&this.call[at], "`order`", &[false, true], |f| if f { "F" } else { "C" })
                    };
                let fortran = self.optional(1, order)?.unwrap_or(false);
                Action::Layout { temporary: self.name(0)?, fortran, pad: self.number(2, "`pad`", 0)? }
            }
            _ => self.assumption()?,
        })
    }

    fn optional<T>(&mut self, at: usize, read: impl FnOnce(&mut Self, usize) -> Res<T>) -> Res<Option<T>> {
        if let Val::None = self.call[at] { Ok(None) } else { read(self, at).map(Some) }
    }

    fn name(&mut self, at: usize) -> Res<String> {
        self.lower.string(&self.call[at], "a name").map(|name| name.to_string())
    }

    fn names(&mut self, at: usize) -> Res<Vec<String>> {
        self.call[at]
            .items()
            .iter()
            .map(|item| self.lower.string(item, "a loop").map(|name| name.to_string()))
            .try_collect()
    }

    fn number(&mut self, at: usize, what: &str, default: i64) -> Res<i64> {
        self.call.get(at).map_or(Ok(default), |val| self.lower.int_in(val, what, i64::MIN..=i64::MAX))
    }

    fn tag(&mut self, at: usize) -> Res<Tag> {
        self.lower.choice(&self.call[at], "a tag", &Tag::ALL, Tag::name)
    }

    fn scope(&mut self, at: usize) -> Res<Scope> {
        self.lower.choice(&self.call[at], "a scope", &Scope::ALL, Scope::name)
    }

    fn assumption(&mut self) -> Res<Action> {
        let (holds, always) = (self.lower.truth(&self.call[0])?, self.lower.b.bool(true));
        // An instruction of its own, which does not fold away.
        let inst = self.lower.b.append(Op::Prim(Prim::And), &[holds, always], &[], &[Type::Bool]);
        Ok(Action::Assume {
            condition: self.lower.b.func[inst].results[0],
            text: self.lower.source_text(self.lower.b.span),
        })
    }
}

impl Lower {
    fn record(&mut self, name: &str, action: Action) -> Res<Val> {
        let is_certain = self.control_depth == 0 && !self.compile_time;
        let Some(kernel) = self.loop_kernel.as_mut().filter(|kernel| kernel.steps.is_some()) else {
            return self
                .refuse(Code::Unsupported, format!("`{name}` is a step, so it belongs in a `@schedule`"));
        };
        if !is_certain {
            return self.refuse(Code::NotConstant, "whether a step is taken must be known at compile time");
        }
        if let Action::Precompute { name, .. } = &action {
            kernel.tabulated.push(name.as_str().into());
        }
        kernel.steps.get_or_insert_default().push(Step { action, span: self.b.span });
        Ok(Val::None)
    }

    /// `fix(n=200)`.
    pub fn fix_step(&mut self, args: Vec<Argument>) -> Res<Val> {
        for Argument { keyword, value, span } in args {
            let Some(name) = keyword else {
                return self.refuse(Code::Arguments, "`fix` takes names, as in `fix(n=200)`");
            };
            let to = self.int_in(&value, "a fixed value", i64::MIN..=i64::MAX)?;
            match self.lookup(&name, span)? {
                Val::Scalar(value) if self.b.ty(value).is_int() && self.b.func.as_const(value).is_none() => {
                    self.record("fix", Action::Fix { name: name.to_string(), value, to })?;
                }
                other => {
                    return self.expected(&format!("an extent or an integer argument for `{name}`"), &other);
                }
            }
        }
        Ok(Val::None)
    }
}
