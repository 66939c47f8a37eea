//! Calls. A function's body is lowered in place, with its parameters bound to the arguments.

use super::control::Jump;
use super::decorator::Role;
use super::frame::{Dialect, Env};
use super::types::{Spec, Ty};
use super::value::{Closure, Val};
use super::{Lower, Res, Stop};
use crate::modules::Origin;
use crate::syntax::ast::{self, Expr, ExprKind, Function, Name, ParameterKind};
use crate::{Code, Diagnostic, limits};
use itertools::Itertools;
use kcc_ir::Span;
use std::rc::Rc;

/// How many of the calls that lead to a problem its message shows.
const CALLS_SHOWN: usize = 6;

#[derive(Clone)]
pub(crate) struct Argument {
    pub keyword: Option<Name>,
    pub value: Val,
    pub span: Span,
}

/// A call that is being lowered.
pub(crate) struct Active {
    pub frame: usize,
    /// Where a user's function was called. `None` for a kernel, and for a function of `stdlib/`.
    site: Option<Span>,
    /// The dialect of the user's code that is nearest.
    pub dialect: Dialect,
    /// The annotation of the result.
    pub returns: Option<Val>,
}

impl Lower {
    /// Makes a function from its definition.
    pub fn define(&mut self, function: &Rc<Function>) -> Res<Val> {
        let defaults = function
            .parameters
            .iter()
            .map(|it| it.default.as_ref().map(|default| self.eval(default)).transpose());
        let defaults = defaults.try_collect()?;
        let decorator = self.decorator_among(&function.decorators)?;
        Ok(Val::Function(Rc::new(Closure {
            function: function.clone(),
            env: self.capture(),
            defaults,
            decorator,
        })))
    }

    pub fn call_expression(&mut self, callee: &Expr, written: &[ast::Argument], span: Span) -> Res<Val> {
        let callee = self.eval(callee)?;
        // The options of another tool's decorator may be anything that its host code can compute.
        let lenient = matches!(&callee, Val::Decorator(decorator) if decorator.dialect != Dialect::Kcc);
        let is_atomic = matches!(callee, Val::Builtin(builtin) if builtin.name.starts_with("atomic_"));
        if let (Val::Builtin(builtin), [only]) = (&callee, written)
            && let ("indexof", ExprKind::Index(parts)) = (builtin.name, &only.value.kind)
        {
            return self.index_of(&parts[0], &parts[1]);
        }
        let mut args = Vec::with_capacity(written.len());
        for ast::Argument { keyword, value: expr } in written {
            let keyword = keyword.as_ref().map(|keyword| keyword.name.clone());
            let is_index =
                is_atomic && keyword.as_deref().map_or(args.len() == 1, |keyword| keyword == "index");
            let values = match &expr.kind {
                ExprKind::Starred(inner) => self.eval(inner).and_then(|items| self.collect(&items))?,
                _ if lenient => self.quietly(|this| this.eval(expr)).into_iter().collect(),
                _ if is_index => vec![self.subscript(expr)?],
                _ => vec![self.eval(expr)?],
            };
            let span = if self.in_library() { self.b.span } else { expr.span };
            args.extend(values.into_iter().map(|value| Argument { keyword: keyword.clone(), value, span }));
        }
        self.at(span);
        self.call(&callee, args)
    }

    pub fn call_with(&mut self, callee: &Val, values: impl IntoIterator<Item = Val>) -> Res<Val> {
        let span = self.b.span;
        self.call(callee, values.into_iter().map(|value| Argument { keyword: None, value, span }).collect())
    }

    /// Calls a function of one of the prelude's modules.
    pub fn call_library(
        &mut self,
        module: &str,
        name: &str,
        values: impl IntoIterator<Item = Val>,
    ) -> Res<Val> {
        self.library_member(module, name).and_then(|function| self.call_with(&function, values))
    }

    fn call(&mut self, callee: &Val, mut args: Vec<Argument>) -> Res<Val> {
        match callee {
            Val::Function(closure) => self.marked_call(closure, args, 0),
            Val::Builtin(builtin) if builtin.name == "fix" => self.fix_step(args),
            Val::Builtin(builtin) => self.call_builtin(builtin, args),
            Val::Decorator(decorator) => self.apply_decorator(decorator, args),
            Val::Method(parts) => {
                args.insert(0, Argument { keyword: None, value: parts[1].clone(), span: self.b.span });
                self.call(&parts[0], args)
            }
            Val::Type(_) | Val::Spec(_) | Val::None
                if self.is_python(self.env.scope) | self.in_library()
                    && args.iter().all(|arg| matches!(arg.value, Val::Type(_) | Val::Spec(_)))
                    && (!args.is_empty() || matches!(callee, Val::None)) =>
            {
                Ok(Val::Spec(Rc::new(Spec::Signature(
                    callee.clone(),
                    args.into_iter().map(|arg| arg.value).collect(),
                ))))
            }
            Val::Type(ty) => self.construct(ty, args),
            _ => self.expected("a function or a type to call", callee),
        }
    }

    /// Matches arguments to parameters. The one for `*name` is always there, as a tuple.
    pub fn bind(
        &mut self,
        callee: &str,
        parameters: &[(&str, ParameterKind)],
        args: Vec<Argument>,
    ) -> Res<Vec<Option<Argument>>> {
        let plain = parameters.iter().take_while(|parameter| parameter.1 == ParameterKind::Plain).count();
        let takes_rest = parameters.get(plain).is_some_and(|parameter| parameter.1 == ParameterKind::Rest);
        let (mut bound, mut rest, given) = (vec![None; parameters.len()], Vec::new(), args.len());
        for (position, arg) in args.into_iter().enumerate() {
            let named = |keyword: &Name| {
                parameters.iter().position(|it| it.0 == &**keyword && it.1 != ParameterKind::Rest)
            };
            let error = match (&arg.keyword, arg.keyword.as_ref().map_or(Some(position), named)) {
                (None, _) if position >= plain && takes_rest => {
                    rest.push(arg.value);
                    continue;
                }
                (None, _) if position >= plain => Diagnostic::new(
                    Code::Arguments,
                    format!("`{callee}` takes at most {plain} arguments, not {given}"),
                    arg.span,
                ),
                (_, Some(at)) if bound[at].is_none() => {
                    bound[at] = Some(arg);
                    continue;
                }
                (_, Some(at)) => Diagnostic::new(
                    Code::Arguments,
                    format!("`{}` is given twice", parameters[at].0),
                    arg.span,
                ),
                (keyword, None) => {
                    let keyword = keyword.as_deref().unwrap_or_default();
                    let error = Diagnostic::new(
                        Code::Arguments,
                        format!("`{callee}` has no parameter `{keyword}`"),
                        arg.span,
                    );
                    error.suggest(keyword, parameters.iter().map(|parameter| parameter.0))
                }
            };
            return self.fail(error);
        }
        if takes_rest {
            bound[plain] = Some(Argument { keyword: None, value: self.tuple(rest)?, span: self.b.span });
        }
        Ok(bound)
    }

    pub fn missing(&self, callee: &str, parameter: &str) -> Diagnostic {
        self.error(Code::Arguments, format!("`{callee}` needs an argument for `{parameter}`"))
    }

    /// The dialect of the user's code that is nearest.
    pub fn user_dialect(&self) -> Dialect {
        self.calls.last().filter(|_| self.in_library()).map_or(self.env.dialect, |call| call.dialect)
    }

    pub fn inline(&mut self, closure: &Rc<Closure>, args: Vec<Argument>) -> Res<Val> {
        let Closure { function, defaults, .. } = &**closure;
        let (name, site) = (&function.name.name, self.b.span);
        if self.calls.len() >= limits::CALL_DEPTH {
            self.fatal = true;
            let message = format!(
                "the recursion in `{name}` goes deeper than the limit of {} calls",
                limits::CALL_DEPTH
            );
            let error = self
                .error(Code::Recursion, message)
                .note("every call is inlined, so recursion must end at compile time");
            return self.fail(error.help("use a loop, or count down a `const[int]` parameter"));
        }
        let origin = self.world.modules.scopes[closure.env.scope].origin;
        let parameters = function.parameters.iter().map(|it| (&*it.name.name, it.kind)).collect_vec();
        let mut bound = Vec::with_capacity(parameters.len());
        for ((arg, default), (parameter, _)) in
            self.bind(name, &parameters, args)?.into_iter().zip(defaults).zip(parameters)
        {
            let Some(mut arg) =
                arg.or_else(|| default.clone().map(|value| Argument { keyword: None, value, span: site }))
            else {
                let error = self.missing(name, parameter);
                return self.fail(if origin == Origin::Library {
                    error
                } else {
                    error.label(function.name.span, "defined here")
                });
            };
            // The library computes by kcc's rules, under which the caller's literal would otherwise be weak.
            if origin == Origin::Library
                && self.env.dialect != Dialect::Kcc
                && matches!(arg.value, Val::Float(_))
            {
                arg.value = self.harden(&arg.value)?;
            }
            bound.push(arg);
        }

        let dialect = match (&closure.decorator, origin) {
            (Some(decorator), _) => decorator.dialect,
            (None, Origin::Python) if closure.env.frame.is_none() => self.user_dialect(),
            _ => closure.env.dialect,
        };
        let errors = self.errors();
        let result = self.enter(closure, dialect, (origin != Origin::Library).then_some(site), |this| {
            this.bind_parameters(closure, bound)?;
            if closure.decorator.as_ref().is_some_and(|decorator| matches!(decorator.role, Role::Extern)) {
                return this.call_extern(function, site);
            }
            this.function_body(closure)
        });
        if self.errors() > errors { Err(Stop::Error) } else { result }
    }

    /// Runs `work` as a call of a function, whose variables have no values yet.
    pub fn enter<T>(
        &mut self,
        closure: &Closure,
        dialect: Dialect,
        site: Option<Span>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let nearest = self.user_dialect();
        self.in_frame(Env { dialect, ..closure.env }, Some(closure.function.clone()), |this| {
            let (frame, dialect) = (this.frames.len() - 1, if this.in_library() { nearest } else { dialect });
            this.calls.push(Active { frame, site, dialect, returns: None });
            let result = work(this);
            this.calls.pop();
            result
        })
    }

    /// Lowers the body of the function that has been entered, and gives what it returns.
    pub fn function_body(&mut self, closure: &Closure) -> Res<Val> {
        let nothing = Default::default();
        self.at(closure.function.name.span);
        self.labelled(Jump::Return, Some(&nothing), |this| {
            this.statements_of(&closure.function).map(|()| Val::None)
        })
    }

    pub fn statements_of(&mut self, function: &Function) -> Res {
        if !self.in_library() {
            self.world.instantiated.insert(function.name.span);
        }
        self.block(&function.body)
    }

    /// Converts a value to a type, or each item to its own. Other annotations leave it as it is.
    pub fn convert_result(&mut self, val: Val, annotation: &Val) -> Res<Val> {
        match annotation {
            Val::Type(ty) => self.convert(&val, ty),
            Val::Tuple(types) if matches!(&val, Val::Tuple(items) if items.items.len() == types.items.len()) =>
            {
                let items = val
                    .items()
                    .iter()
                    .zip(&types.items)
                    .map(|(item, ty)| self.convert_result(item.clone(), ty));
                items.collect::<Res<Vec<_>>>().map(Val::tuple)
            }
            Val::Tuple(types) => self.expected(&format!("a tuple of {}", types.items.len()), &val),
            _ => Ok(val),
        }
    }

    /// A type, called on a value or on its parts.
    fn construct(&mut self, ty: &Ty, args: Vec<Argument>) -> Res<Val> {
        if let Ty::Struct(class) = ty {
            return self.construct_struct(class, args);
        }
        let values = self
            .bind(&ty.to_string(), &[("parts", ParameterKind::Rest)], args)?
            .swap_remove(0)
            .map(|all| all.value);
        let values = values.unwrap_or(Val::None);
        match (ty, values.items()) {
            (_, []) => self.convert(&0.into(), ty),
            (&Ty::Scalar(lane), [vector @ Val::Vec(lanes)]) => {
                self.convert(vector, &Ty::Vec(lane, lanes.len() as u32))
            }
            (Ty::Scalar(float), [Val::Str(text)])
                if float.is_float()
                    && let Ok(number) = text.parse() =>
            {
                self.convert(&Val::Float(number), ty)
            }
            (_, [value]) => self.convert(value, ty),
            (Ty::Complex(_), [real, imaginary]) if real.is_real() && imaginary.is_real() => {
                self.convert(&Val::complex(real.clone(), imaginary.clone()), ty)
            }
            (Ty::Vec(_, lanes), items) if items.len() == *lanes as usize => self.convert(&values, ty),
            (_, items) => self
                .refuse(Code::Arguments, format!("`{ty}` cannot be made from these {} values", items.len())),
        }
    }

    /// Adds the calls that lead to a problem, innermost first.
    pub fn with_calls(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        let calls = self.calls.iter().rev().filter_map(|call| Some((call.site?, &self.frames[call.frame])));
        for (site, frame) in calls.unique_by(|call| call.0).take(CALLS_SHOWN) {
            let Some(function) = frame.function.as_ref().filter(|_| site != diagnostic.span) else {
                continue;
            };
            let values = frame.variables.iter().take(function.parameters.len());
            let types =
                values.map(|it| it.value.as_ref().map_or("_".into(), |val| self.describe(val))).join(", ");
            diagnostic = diagnostic.label(
                site,
                format!("in this call, of `{}({})`", function.name.name, crate::diagnostic::abridge(&types)),
            );
        }
        diagnostic
    }
}
