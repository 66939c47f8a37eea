//! Lowers a function that users launch or link, and gives it its parameters.

use super::annotation::{Annotation, Equality};
use super::array::Array;
use super::call::Argument;
use super::control::in_turn;
use super::decorator::{Decorator, Role};
use super::types::Ty;
use super::value::{Closure, Val};
use super::{Lower, Res, Stop};
use crate::Instance;
use crate::syntax::ast::Name;
use crate::syntax::outline::Sketch;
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
