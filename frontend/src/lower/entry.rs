//! The functions that users launch: finding them, describing them, and giving them their parameters.

use super::annotation::{Annotation, Equality, mentions};
use super::array::Array;
use super::call::Argument;
use super::control::in_turn;
use super::decorator::{Decorator, Role};
use super::frame::Dialect;
use super::types::Ty;
use super::value::{Closure, Val};
use super::{Lower, Res, Stop};
use crate::modules::{Item, ScopeId};
use crate::syntax::ast::{ExprKind, Name, ParameterKind, StmtKind};
use crate::syntax::outline::Sketch;
use crate::{Code, Description, Instance, Parameter};
use itertools::Itertools;
use kcc_ir::{FunctionKind, KernelKind, Layout, Param, ParamKind, Signature, Terminator};
use std::rc::Rc;

/// A function that is lowered on its own.
pub(crate) struct Entry {
    pub name: String,
    pub closure: Rc<Closure>,
    pub decorator: Rc<Decorator>,
}

impl Entry {
    pub fn kind(&self) -> Option<KernelKind> {
        if let Role::Kernel(kind) = self.decorator.role { Some(kind) } else { None }
    }
}

impl Lower {
    /// Those at the top level or, if it has none, those inside a Python file's functions and classes.
    pub fn kernel_names(&mut self) -> Res<Vec<String>> {
        let mut names = self.kernels_in(self.main);
        if names.is_empty() {
            names = self.inner_scopes().into_iter().flat_map(|scope| self.kernels_in(scope)).collect();
        }
        Ok(names.iter().unique().map(Name::to_string).collect())
    }

    fn kernels_in(&mut self, scope: ScopeId) -> Vec<Name> {
        let is_kernel = |decorator: &Decorator| matches!(decorator.role, Role::Kernel(_));
        let mut names = Vec::new();
        for item in self.world.modules.scopes[scope].items.clone() {
            let Item { outline, piece, .. } = &*item;
            match item.sketch() {
                // A host function's body need not even parse.
                Sketch::Def(name) if self.is_python(scope) => {
                    let lines = outline.decorators(piece);
                    let exprs = lines.iter().filter_map(|line| {
                        if let StmtKind::Expr(expr) = &line.kind { Some(expr) } else { None }
                    });
                    let found =
                        self.quietly(|this| this.at_top_level(scope, |this| this.decorator_among(exprs)));
                    // A decorator with an error is still a kernel's, and describing it shows the error.
                    names.extend(
                        found.is_none_or(|found| found.is_some_and(|it| is_kernel(&it))).then_some(name),
                    );
                }
                Sketch::Def(name) => names.extend(self.is_kernel(scope, &name).then_some(name)),
                Sketch::Simple
                    if ["jit", "rawkernel", "kernel", "loops"]
                        .iter()
                        .any(|word| outline.mentions(piece, word)) =>
                {
                    names.extend(
                        outline.bound_names(piece).into_iter().filter(|name| self.is_kernel(scope, name)),
                    );
                }
                _ => {}
            }
        }
        names
    }

    fn is_kernel(&mut self, scope: ScopeId, name: &Name) -> bool {
        let val = self.quietly(|this| this.global(scope, name));
        matches!(val, Some(Val::Function(closure)) if closure.decorator.as_ref().is_some_and(|it| matches!(it.role, Role::Kernel(_))))
    }

    /// The scopes of a Python file's functions and classes, outermost first.
    fn inner_scopes(&mut self) -> Vec<ScopeId> {
        let (mut all, mut next) = (vec![self.main], 0);
        while let Some(&outer) = all.get(next).filter(|_| self.is_python(self.main)) {
            for item in self.world.modules.scopes[outer].items.clone() {
                if matches!(item.sketch(), Sketch::Def(_) | Sketch::Class(_)) {
                    all.push(self.scope_inside(outer, &item));
                }
            }
            next += 1;
        }
        all.split_off(1)
    }

    pub fn scope_inside(&mut self, outer: ScopeId, item: &Item) -> ScopeId {
        let scopes = &mut self.world.modules.scopes;
        let inner = item.inner.get().unwrap_or_else(|| scopes.push(scopes[outer].inside(outer, item)));
        item.inner.set(Some(inner));
        inner
    }

    pub fn entry(&mut self, name: &str) -> Res<Entry> {
        let key = Name::from(name);
        let defines = |this: &Self, scope: ScopeId| {
            matches!(this.world.modules.scopes[scope].names.get(name), Some(crate::modules::Binding::Item(_)))
        };
        let owner = self
            .owner_of(self.main, &key)
            .or_else(|| self.inner_scopes().into_iter().find(|&scope| defines(self, scope)));
        let Some(owner) = owner else {
            let file = self
                .world
                .modules
                .sources
                .iter()
                .next()
                .map(|(_, file)| file.name.clone())
                .unwrap_or_default();
            let error = self.error(
                Code::UnknownName,
                format!("{file} has no function `{}`", crate::diagnostic::abridge(name)),
            );
            let kernels = self.kernel_names()?;
            return self.fail(error.suggest(name, kernels));
        };
        self.b.span = self.world.modules.scopes[owner].names[name].span();
        let closure = match self.global(owner, &key)? {
            Val::Function(closure) => closure,
            other => return self.expected("a kernel or a function", &other),
        };
        let decorator =
            closure.decorator.clone().unwrap_or_else(|| match self.is_python(closure.env.scope) {
                true => Decorator::new(Role::Kernel(KernelKind::Threads), self.file_dialect()),
                false => Decorator::new(Role::Device, Dialect::Kcc),
            });
        self.b.span = closure.function.name.span;
        if !matches!(decorator.role, Role::Kernel(_) | Role::Device) {
            return self
                .refuse(Code::Signature, format!("`{name}` is neither a kernel nor a device function"));
        }
        if let Some(rest) =
            closure.function.parameters.iter().find(|parameter| parameter.kind == ParameterKind::Rest)
        {
            return self.fail(self.error_at(
                Code::Signature,
                "a kernel cannot take `*` arguments",
                rest.name.span,
            ));
        }
        Ok(Entry { name: name.into(), closure, decorator })
    }

    /// The dialect of a function with no decorator goes by what its file imports.
    fn file_dialect(&self) -> Dialect {
        let imports = &self.world.modules.scopes[self.main].imports;
        let has = |name: &str| {
            imports
                .iter()
                .any(|import| import.module.iter().chain(&import.member).any(|part| &*part.name == name))
        };
        match () {
            _ if has("numba") || has("cuda") || has("roc") => Dialect::Numba,
            _ if has("cupyx") || has("jit") => Dialect::Cupy,
            _ if has("kcc") => Dialect::Kcc,
            _ => Dialect::Numba,
        }
    }

    pub fn description(&mut self, name: &str) -> Res<Description> {
        let entry = self.entry(name)?;
        let function = &entry.closure.function;
        let parameters = self.enter(&entry.closure, entry.decorator.dialect, None, |this| {
            (0..function.parameters.len())
                .map(|position| this.parameter(&entry.closure, position))
                .collect_vec()
        });
        Ok(Description {
            name: name.into(),
            kind: entry.kind(),
            span: function.name.span,
            parameters: parameters.into_iter().try_collect()?,
        })
    }

    fn parameter(&mut self, closure: &Closure, position: usize) -> Res<Parameter> {
        let (function, default) = (&closure.function, &closure.defaults[position]);
        let written = &function.parameters[position];
        let element =
            written.annotation.as_ref().filter(|_| self.env.dialect == Dialect::Kcc).map(|expr| match &expr
                .kind
            {
                ExprKind::Index(parts)
                    if matches!(parts[0].as_name().map(|it| &**it), Some("vec" | "ptr" | "const")) =>
                {
                    expr
                }
                ExprKind::Index(parts) => &parts[0],
                _ => expr,
            });
        let mut variables =
            function.type_parameters.iter().chain(function.parameters.iter().map(|each| &each.name));
        let is_open =
            element.is_some_and(|element| variables.any(|variable| mentions(element, &variable.name)));
        let annotation = match if is_open { Annotation::Any } else { self.annotation_of(closure, position)? }
        {
            Annotation::Const(ty) => crate::Annotation::Const(ty.map(|ty| ty.layout())),
            Annotation::Any if default.as_ref().is_some_and(|val| !val.is_number()) => {
                crate::Annotation::Const(None)
            }
            Annotation::Any => crate::Annotation::Generic,
            fixed => crate::Annotation::Fixed(self.passed_as(&fixed)?),
        };
        let default = default.as_ref().map(|val| match val {
            Val::Complex(parts) => {
                format!("{}+{}j", self.text(&parts[0]), self.text(&parts[1])).replace("+-", "-")
            }
            _ => self.show(val),
        });
        Ok(Parameter { name: written.name.name.to_string(), annotation, default })
    }

    fn passed_as(&mut self, annotation: &Annotation) -> Res<ParamKind> {
        annotation.kind().map_or_else(
            || self.refuse(Code::Signature, "a kernel cannot take a tuple; use a `vec` or a struct"),
            Ok,
        )
    }

    pub fn instance_from_text(&mut self, text: &str) -> Res<Instance> {
        let expr = self.parse_text("--sig".into(), text)?;
        self.at(expr.span);
        let (name, written) = match &expr.kind {
            ExprKind::Call(callee, written) if let Some(name) = callee.as_name() => (name, written),
            _ => return self.refuse(Code::Signature, "a signature is written `name(f32[:], i32)`"),
        };
        let (entry, mut args) = (self.entry(name)?, Vec::new());
        let description = self.description(name)?;
        // A Python file's own names for types may mean something else.
        let scope = if self.is_python(self.main) { self.library("kcc")? } else { self.main };
        for each in written {
            let value = self.at_top_level(scope, |this| this.eval(&each.value))?;
            args.push(Argument {
                keyword: each.keyword.as_ref().map(|it| it.name.clone()),
                value,
                span: each.value.span,
            });
        }
        self.at(expr.span);
        let parameters = entry
            .closure
            .function
            .parameters
            .iter()
            .map(|it| (&*it.name.name, ParameterKind::Plain))
            .collect_vec();
        let mut arguments = Vec::new();
        for (arg, parameter) in self.bind(name, &parameters, args)?.into_iter().zip(&description.parameters) {
            arguments.push(match arg {
                Some(arg) => Some(self.signature_argument(arg, parameter)?),
                None if parameter.default.is_some() => None,
                None => return self.fail(self.missing(name, &parameter.name)),
            });
        }
        Ok(Instance { name: name.to_string(), arguments })
    }

    fn signature_argument(
        &mut self,
        Argument { value, span, .. }: Argument,
        parameter: &Parameter,
    ) -> Res<crate::Argument> {
        self.at(span);
        if matches!(parameter.annotation, crate::Annotation::Const(_))
            || !matches!(value, Val::Type(_) | Val::Spec(_))
        {
            let file = self.world.modules.sources.get(span.file).expect("the signature has been added");
            return Ok(crate::Argument::Const(file.text[span.start as usize..span.end as usize].into()));
        }
        let kind = self.as_annotation(value).and_then(|annotation| self.passed_as(&annotation))?;
        match &parameter.annotation {
            crate::Annotation::Fixed(own) if *own != kind => self
                .refuse(Code::Signature, format!("`{}` is declared `{own}`, not `{kind}`", parameter.name)),
            _ => Ok(crate::Argument::Typed(kind)),
        }
    }

    /// Lowers one instance into the module. `is_one_of_several` gives its symbol a suffix.
    pub fn instance(&mut self, instance: &Instance, is_one_of_several: bool) -> Res {
        let entry = self.entry(&instance.name)?;
        if entry.kind() == Some(KernelKind::Loops) {
            return self.loop_kernel(&entry, instance, is_one_of_several);
        }
        let (function, errors) = (&entry.closure.function, self.errors());
        self.unchecked |= entry.decorator.unchecked;
        self.b.func.span = function.name.span;
        self.b.func.kind = if entry.kind().is_some() {
            FunctionKind::Kernel(entry.decorator.bounds)
        } else {
            FunctionKind::Device(None)
        };
        let equalities = self.enter(&entry.closure, entry.decorator.dialect, None, |this| {
            let equalities = this.take_parameters(&entry.closure, instance)?;
            let end = match entry.kind() {
                Some(_) => {
                    this.calls.last_mut().into_iter().for_each(|call| call.returns = None);
                    this.statements_of(function).map(|()| Default::default())
                }
                None => this.function_body(&entry.closure).and_then(|result| this.device_result(&result)),
            };
            match end {
                Ok(values) => this.b.terminate(Terminator::Yield(values)),
                Err(Stop::Jumped) => {}
                Err(Stop::Error) => return Err(Stop::Error),
            }
            Ok(equalities)
        })?;
        if self.errors() > errors {
            Err(Stop::Error)
        } else {
            self.finish(&entry, instance, is_one_of_several, equalities)
        }
    }

    /// Makes the function's signature, and binds the entered call's parameters to it.
    pub fn take_parameters(&mut self, closure: &Closure, instance: &Instance) -> Res<Vec<Equality>> {
        let given = |position: usize| instance.arguments.get(position).and_then(Option::as_ref);
        let element = |position| match given(position)? {
            crate::Argument::Typed(ParamKind::Value(ty)) => Some((Ty::from(ty), false)),
            crate::Argument::Typed(
                ParamKind::Pointer(ty) | ParamKind::Array(kcc_ir::ArrayType { element: ty, .. }),
            ) => Some((Ty::from(ty), true)),
            crate::Argument::Const(_) => None,
        };
        let parameters = &closure.function.parameters;
        self.infer_types(&closure.function, &(0..parameters.len()).map(element).collect_vec())?;
        let mut args = Vec::new();
        for (position, parameter) in parameters.iter().enumerate() {
            let (name, span) = (&parameter.name.name, parameter.name.span);
            let annotation = self.annotation_of(closure, position)?;
            self.b.span = span;
            let value = match (&annotation, given(position), &closure.defaults[position]) {
                (Annotation::Any | Annotation::Const(_), Some(crate::Argument::Const(text)), _) => {
                    let expr = self.parse_text(name.to_string(), text)?;
                    self.at_top_level(self.main, |this| this.eval(&expr))?
                }
                (Annotation::Any, Some(crate::Argument::Typed(kind)), _) => {
                    with_tuples(self.add_parameter(name, kind.clone(), None))
                }
                (Annotation::Any | Annotation::Const(_), _, Some(default)) => default.clone(),
                (Annotation::Any | Annotation::Const(_), ..) => {
                    return self.fail(self.missing(&closure.function.name.name, name));
                }
                _ => self
                    .passed_as(&annotation)
                    .map(|kind| self.add_parameter(name, kind, annotation.element()))?,
            };
            // A later annotation may use it, as in `vec[f32, n]`.
            self.frame().variables[position].value = Some(value.clone());
            args.push(Argument { keyword: None, value, span });
        }
        self.accept_all(closure, args)
    }

    /// Adds a parameter to the signature. An annotation's `element` knows a struct's methods.
    pub fn add_parameter(&mut self, name: &Name, kind: ParamKind, element: Option<Ty>) -> Val {
        let param = Param::new(&**name, kind.clone());
        let (slots, body) = (Signature { params: vec![param.clone()] }.slots(), self.b.func.body);
        let values = slots.iter().map(|slot| self.b.add_param(body, slot.ty)).collect_vec();
        self.b.func.signature.params.push(param);
        let (ParamKind::Value(ty)
        | ParamKind::Pointer(ty)
        | ParamKind::Array(kcc_ir::ArrayType { element: ty, .. })) = &kind;
        let element = element.unwrap_or_else(|| self.declared_type(ty));
        let array = match kind {
            ParamKind::Value(_) => return element.assemble(&mut in_turn(&values)),
            ParamKind::Pointer(_) => {
                let extents = vec![self.b.i64(0)];
                Array { bounded: false, ..self.dense_array(values[0], element, extents, Layout::C) }
            }
            ParamKind::Array(array) if array.layout == Layout::Strided => {
                let (extents, strides) = values[1..].split_at(array.rank as usize);
                Array::new(values[0], self.b.bool(true), element, extents.into(), strides.into())
            }
            ParamKind::Array(array) => self.dense_array(values[0], element, values[1..].into(), array.layout),
        };
        self.traced(Array { name: Some(name.clone()), ..array }).into()
    }

    /// A generic argument's type. A struct is the file's own class of the same fields, if it has one.
    fn declared_type(&mut self, ty: &kcc_ir::ValueType) -> Ty {
        let kcc_ir::ValueType::Struct(layout) = ty else { return Ty::from(ty) };
        let main = self.main;
        let classes = self.world.modules.scopes[main].items.iter().filter_map(|item| match item.sketch() {
            Sketch::Class(name) => Some(name),
            _ => None,
        });
        let found = classes.collect_vec().into_iter().find_map(|name| {
            match self.quietly(|this| this.global(main, &name))? {
                Val::Type(Ty::Struct(class)) if class.layout.fields == layout.fields => {
                    Some(Ty::Struct(class))
                }
                _ => None,
            }
        });
        found.unwrap_or_else(|| Ty::from(ty))
    }
}

/// A tuple travels as a struct of that name, in an argument as in a result.
fn with_tuples(val: Val) -> Val {
    match &val {
        Val::Struct(class, fields) if class.layout.name == "tuple" => {
            Val::tuple(fields.iter().cloned().map(with_tuples))
        }
        _ => val,
    }
}
