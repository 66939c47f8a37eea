//! Decorators, which say what a function is for and whose rules it follows.

use super::call::Argument;
use super::frame::{Dialect, Env};
use super::types::Spec;
use super::value::{Closure, Val};
use super::{Lower, Res};
use crate::Code;
use crate::syntax::ast::{Expr, ParameterKind};
use kcc_ir::{KernelKind, LaunchBounds, MAX_BLOCK, MAX_BLOCK_THREADS};
use std::rc::Rc;

/// The most threads that `merge=` may give one real thread along an axis.
const MOST_MERGED: i64 = 16;

#[derive(Clone)]
pub(crate) enum Role {
    Kernel(KernelKind),
    Device,
    Extern,
    Struct,
    /// With the loop kernel that it is for.
    Schedule(Option<Val>),
}

#[derive(Clone)]
pub(crate) struct Decorator {
    pub role: Role,
    pub dialect: Dialect,
    pub bounds: LaunchBounds,
    pub unchecked: bool,
    /// Numba's types for the result and the parameters.
    pub signature: Option<(Val, Vec<Val>)>,
}

impl Decorator {
    pub fn new(role: Role, dialect: Dialect) -> Rc<Decorator> {
        Rc::new(Decorator {
            role,
            dialect,
            bounds: LaunchBounds::default(),
            unchecked: false,
            signature: None,
        })
    }
}

impl Lower {
    /// The one that kcc knows. A Python file may have others, which are the host's business.
    pub fn decorator_among<'a>(
        &mut self,
        exprs: impl IntoIterator<Item = &'a Expr>,
    ) -> Res<Option<Rc<Decorator>>> {
        let mut found = None;
        for expr in exprs {
            let callee =
                if let crate::syntax::ast::ExprKind::Call(callee, _) = &expr.kind { callee } else { expr };
            if self.is_python(self.env.scope)
                && !matches!(self.quietly(|this| this.eval(callee)), Some(Val::Decorator(_)))
            {
                continue;
            }
            match self.eval(expr)? {
                Val::Decorator(_) if found.is_some() => {
                    return self.refuse(Code::Signature, "a definition takes one decorator");
                }
                Val::Decorator(decorator) => found = Some(decorator),
                other => {
                    return self.expected("`kernel`, `loops`, `schedule(...)`, `struct` or `extern`", &other);
                }
            }
        }
        Ok(found)
    }

    /// A decorator that is called: on a function, or on its own options.
    pub fn apply_decorator(&mut self, decorator: &Decorator, mut args: Vec<Argument>) -> Res<Val> {
        let mut decorator = decorator.clone();
        let is_target = |arg: &Argument| arg.keyword.is_none() && matches!(arg.value, Val::Function(_));
        let target = args.first().is_some_and(is_target).then(|| args.remove(0).value);
        match (&decorator.role, decorator.dialect) {
            (Role::Schedule(None), _) if target.is_some() && args.is_empty() => {
                return Ok(Val::Decorator(Rc::new(Decorator { role: Role::Schedule(target), ..decorator })));
            }
            (Role::Kernel(_), Dialect::Kcc) => self.kernel_options(&mut decorator, args)?,
            (_, Dialect::Kcc) if args.is_empty() => {}
            (_, Dialect::Kcc) => {
                return self.refuse(Code::Arguments, "this decorator does not take these arguments");
            }
            _ => args.into_iter().try_for_each(|arg| self.foreign_option(&mut decorator, arg))?,
        }
        let Some(Val::Function(closure)) = target else { return Ok(Val::Decorator(Rc::new(decorator))) };
        let (function, defaults) = (closure.function.clone(), closure.defaults.clone());
        Ok(Val::Function(Rc::new(Closure {
            function,
            env: closure.env,
            defaults,
            decorator: Some(Rc::new(decorator)),
        })))
    }

    fn kernel_options(&mut self, decorator: &mut Decorator, args: Vec<Argument>) -> Res {
        let is_loops = matches!(decorator.role, Role::Kernel(KernelKind::Loops));
        let options = ["unchecked", "block", "max_threads", "min_blocks", "merge", "cluster"]
            .map(|name| (name, ParameterKind::KeywordOnly));
        let given = if is_loops {
            self.bind("loops", &options[..1], args)
        } else {
            self.bind("kernel", &options, args)
        }?;
        let (bounds, most) = (&mut decorator.bounds, i64::from(MAX_BLOCK_THREADS));
        for (arg, (name, _)) in given.into_iter().zip(options) {
            let Some(Argument { value, span, .. }) = arg else { continue };
            self.at(span);
            match name {
                "unchecked" => decorator.unchecked = self.int_in(&value, "`unchecked`", 0..=1)? == 1,
                "block" => {
                    bounds.block =
                        Some(self.dimensions(&value, "the block's size", MAX_BLOCK.map(i64::from))?)
                }
                "merge" => bounds.merge = Some(self.dimensions(&value, "`merge`", [MOST_MERGED; 3])?),
                "cluster" => {
                    bounds.cluster = Some(self.int_in(&value, "`cluster`", 1..=8)? as u32);
                    // Merging could change the grid.
                    bounds.merge = Some([1; 3]);
                }
                "max_threads" => {
                    bounds.max_threads = Some(self.int_in(&value, "`max_threads`", 1..=most)? as u32)
                }
                _ => bounds.min_blocks = Some(self.int_in(&value, "`min_blocks`", 1..=32)? as u32),
            }
        }
        let (threads, most) = (
            bounds.block.map_or(1, |block| block.iter().product()),
            bounds.max_threads.unwrap_or(MAX_BLOCK_THREADS),
        );
        if threads > most {
            return self.refuse(
                Code::Signature,
                format!("a block of {threads} threads is over the limit of {most}"),
            );
        }
        Ok(())
    }

    fn dimensions(&mut self, val: &Val, what: &str, most: [i64; 3]) -> Res<[u32; 3]> {
        if !(1..=3).contains(&val.items().len()) {
            return self.expected(&format!("one to three numbers for {what}"), val);
        }
        let mut sizes = [1; 3];
        for ((size, item), most) in sizes.iter_mut().zip(val.items()).zip(most) {
            *size = self.int_in(item, what, 1..=most)? as u32;
        }
        Ok(sizes)
    }

    /// Of Numba's and CuPy's options, only a few change what a function means.
    fn foreign_option(
        &mut self,
        decorator: &mut Decorator,
        Argument { keyword, value, .. }: Argument,
    ) -> Res {
        match keyword.as_deref() {
            Some("device") if self.known_int(&value) == Some(1) => decorator.role = Role::Device,
            Some("launch_bounds") => {
                let most = value.items().first().and_then(|most| self.known_int(most));
                decorator.bounds.max_threads = most
                    .and_then(|most| u32::try_from(most).ok())
                    .filter(|most| (1..=MAX_BLOCK_THREADS).contains(most));
            }
            None | Some("func_or_sig" | "signature") if decorator.dialect == Dialect::Numba => {
                decorator.signature = self.numba_signature(value)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Several signatures leave a function generic.
    fn numba_signature(&mut self, val: Val) -> Res<Option<(Val, Vec<Val>)>> {
        let is_type = |val: &Val| {
            matches!(val, Val::Type(_))
                || matches!(val, Val::Spec(spec) if !matches!(**spec, Spec::Signature(..)))
        };
        match &val {
            Val::Str(text) => {
                let (expr, types) =
                    (self.parse_text("signature".into(), text)?, self.library("numba/types")?);
                let written = self.within(Env::top(types), |this| this.eval(&expr))?;
                self.numba_signature(written)
            }
            Val::Spec(spec) if let Spec::Signature(result, parameters) = &**spec => {
                Ok(Some((result.clone(), parameters.clone())))
            }
            _ if val.items().iter().all(is_type) => Ok(Some((Val::None, val.items().to_vec()))),
            Val::Tuple(list) if list.items.len() == 1 => self.numba_signature(list.items[0].clone()),
            _ => Ok(None),
        }
    }
}
