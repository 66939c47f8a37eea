//! Parameters' annotations: what they mean, and what they convert and check.

use super::call::Argument;
use super::frame::{Dialect, Fixed};
use super::types::{Spec, Ty};
use super::value::{Closure, Val};
use super::{Lower, Res};
use crate::syntax::ast::{Expr, ExprKind, Function, Name};
use crate::{Code, limits};
use itertools::Itertools;
use kcc_ir::{ArrayType, Layout, Message, ParamKind, Span, Type, Value};
use std::rc::Rc;

pub(crate) enum Annotation<'a> {
    Any,
    /// A type, or a tuple of them.
    Value(Val),
    Array {
        element: Ty,
        extents: Vec<Extent<'a>>,
        layout: Layout,
    },
    Pointer(Ty),
    Const(Option<Ty>),
}

#[derive(Clone, Copy)]
pub(crate) enum Extent<'a> {
    Any,
    Known(i64),
    Written(&'a Expr),
}

/// An array's extent, and what its annotation says that it is.
pub(crate) struct Equality {
    pub actual: Value,
    pub wanted: Value,
    /// Takes those two numbers.
    pub message: Message,
}

impl Annotation<'_> {
    /// How a kernel's parameter is passed, if the annotation says.
    pub fn kind(&self) -> Option<ParamKind> {
        Some(match self {
            Annotation::Value(Val::Type(ty)) => ParamKind::Value(ty.layout()),
            Annotation::Array { element, extents, layout } => ParamKind::Array(ArrayType {
                element: element.layout(),
                rank: extents.len() as u32,
                layout: *layout,
            }),
            Annotation::Pointer(element) => ParamKind::Pointer(element.layout()),
            _ => return None,
        })
    }

    pub fn element(&self) -> Option<Ty> {
        match self {
            Annotation::Value(Val::Type(ty))
            | Annotation::Array { element: ty, .. }
            | Annotation::Pointer(ty) => Some(ty.clone()),
            _ => None,
        }
    }
}

pub(crate) fn mentions(expr: &Expr, name: &str) -> bool {
    let mut found = false;
    expr.walk(&mut |inner| found |= inner.as_name().is_some_and(|own| &**own == name));
    found
}

impl Lower {
    /// The annotation of a function's parameter, under its dialect.
    pub fn annotation_of<'a>(&mut self, closure: &'a Closure, position: usize) -> Res<Annotation<'a>> {
        let signature = closure.decorator.as_ref().and_then(|decorator| decorator.signature.as_ref());
        match (signature, &closure.function.parameters[position].annotation) {
            (Some((_, types)), _) if types.len() == closure.function.parameters.len() => {
                self.as_annotation(types[position].clone())
            }
            (Some(_), _) => self.refuse(
                Code::Signature,
                "the signature has another number of types than the function has parameters",
            ),
            (_, Some(expr)) if self.env.dialect == Dialect::Kcc => self.annotation(expr),
            _ => Ok(Annotation::Any),
        }
    }

    fn annotation<'a>(&mut self, expr: &'a Expr) -> Res<Annotation<'a>> {
        let ExprKind::Index(parts) = &expr.kind else {
            return self.eval(expr).and_then(|val| self.as_annotation(val));
        };
        let base = self.eval(&parts[0])?;
        let Val::Type(element) = base else {
            let val = self.eval(&parts[1]).and_then(|index| self.index(&base, &index))?;
            return self.as_annotation(val);
        };
        // An extent may hold names that have no value yet.
        let items = parts[1].items();
        let is_form = |item: &Expr| matches!(item.kind, ExprKind::Slice(_) | ExprKind::Str(_));
        let forms = items.iter().map(|item| if is_form(item) { self.eval(item) } else { Ok(0.into()) });
        let forms: Vec<Val> = forms.try_collect()?;
        self.at(expr.span);
        let (rank, layout) = self.array_form(&forms)?;
        let extents =
            items[..rank].iter().map(|item| if is_form(item) { Extent::Any } else { Extent::Written(item) });
        Ok(Annotation::Array { element, extents: extents.collect(), layout })
    }

    pub fn as_annotation<'a>(&mut self, val: Val) -> Res<Annotation<'a>> {
        Ok(match &val {
            Val::Type(_) | Val::Tuple(_) => Annotation::Value(val),
            Val::Builtin(builtin) if builtin.name == "const" => Annotation::Const(None),
            Val::Spec(spec) if let Spec::Array { element, extents, layout } = &**spec => {
                let extents =
                    extents.iter().map(|extent| extent.map_or(Extent::Any, Extent::Known)).collect();
                Annotation::Array { element: element.clone(), extents, layout: *layout }
            }
            Val::Spec(spec) if let Spec::Pointer(element) = &**spec => Annotation::Pointer(element.clone()),
            Val::Spec(spec) if let Spec::Const(ty) = &**spec => Annotation::Const(ty.clone()),
            _ => return self.expected("a type such as `f32` or `f32[:]`", &val),
        })
    }

    /// The rank and the layout that the items in an array type's brackets give.
    fn array_form(&mut self, items: &[Val]) -> Res<(usize, Layout)> {
        let (axes, mut layout) = match items {
            [axes @ .., Val::Str(order)] if &**order == "C" => (axes, Layout::C),
            [axes @ .., Val::Str(order)] if &**order == "F" => (axes, Layout::F),
            _ => (items, Layout::Strided),
        };
        if axes.len() > limits::RANK {
            return self.over_limit("axes", limits::RANK);
        }
        for (axis, item) in axes.iter().enumerate() {
            let step = match item {
                Val::Slice(parts) if matches!(parts[..2], [Val::None, Val::None]) => &parts[2],
                _ if self.is_integer(item) => continue,
                _ => item,
            };
            layout = match (step, self.known_int(step), layout) {
                (Val::None, ..) if matches!(item, Val::Slice(_)) => layout,
                (_, Some(1), Layout::Strided) if axis + 1 == axes.len() => Layout::C,
                (_, Some(1), Layout::Strided) if axis == 0 => Layout::F,
                _ => {
                    let error = self.error(Code::Type, "this is not an array type");
                    return self.fail(error.note("an axis is `:` or an extent; `::1` on the last or first, or a final \"C\" or \"F\", fixes the layout"));
                }
            };
        }
        Ok((axes.len(), layout))
    }

    /// `f32[:]`, `vec[f32, 4]`, `ptr[f32]`, `const[int]` and `tuple[f32, int]`.
    pub fn subscripted_type(&mut self, base: &Val, index: &Val) -> Res<Val> {
        let spec = match (base, index.items()) {
            (Val::Type(element), items) => {
                let (rank, layout) = self.array_form(items)?;
                let known = |item: &Val| {
                    self.is_integer(item).then(|| self.int_in(item, "an extent", 0..=i64::MAX)).transpose()
                };
                Spec::Array {
                    element: element.clone(),
                    extents: items[..rank].iter().map(known).try_collect()?,
                    layout,
                }
            }
            (Val::Builtin(builtin), items) => match (builtin.name, items) {
                ("vec", [Val::Type(Ty::Scalar(lane)), lanes])
                    if let Some(lanes @ (2 | 3 | 4 | 8 | 16)) = self.known_int(lanes) =>
                {
                    return Ok(Val::Type(Ty::Vec(*lane, lanes as u32)));
                }
                ("vec", _) => {
                    return self.refuse(
                        Code::Type,
                        "`vec` takes a real type and 2, 3, 4, 8 or 16 lanes, as in `vec[f32, 4]`",
                    );
                }
                ("ptr", _) => Spec::Pointer(self.as_type(index)?),
                ("const", [Val::Type(ty)]) => Spec::Const(Some(ty.clone())),
                ("const", _) => Spec::Const(None),
                ("tuple", _) => return Ok(Val::tuple(items.to_vec())),
                _ => return self.expected("something to index", base),
            },
            _ => return self.expected("an array, a tuple or a vector to index", base),
        };
        Ok(Val::Spec(Rc::new(spec)))
    }

    /// Gives a variable the type that its annotation names.
    pub fn declare(&mut self, slot: usize, annotation: &Expr) -> Res {
        if self.env.dialect == Dialect::Kcc
            && let Annotation::Value(Val::Type(ty)) = self.annotation(annotation)?
        {
            self.frame().declared.retain(|each| each.0 != slot);
            self.frame().declared.push((slot, ty));
        }
        Ok(())
    }

    pub fn fix(&mut self, name: &Name, value: Val, span: Span) {
        self.frame().fixed.push(Fixed { name: name.clone(), value, span });
    }

    /// Binds each type parameter to an argument's element type. `elements` also says which are arrays,
    /// whose word counts first.
    pub fn infer_types(&mut self, function: &Function, elements: &[Option<(Ty, bool)>]) -> Res {
        for parameter in &function.type_parameters {
            let annotated = function.parameters.iter().zip(elements).filter_map(|(each, element)| {
                each.annotation.as_ref().filter(|it| mentions(it, &parameter.name)).zip(element.as_ref())
            });
            let ty = match annotated.min_by_key(|(_, (_, is_array))| !is_array) {
                Some((annotation, (Ty::Vec(lane, _), _))) if mentions(annotation, "vec") => Ty::Scalar(*lane),
                Some((_, (ty, _))) => ty.clone(),
                None => {
                    return self
                        .refuse(Code::Signature, format!("no argument says what `{}` is", parameter.name));
                }
            };
            self.fix(&parameter.name, Val::Type(ty), parameter.span);
        }
        Ok(())
    }

    /// Gives the parameters of the call that has been entered their values.
    pub fn bind_parameters(&mut self, closure: &Closure, args: Vec<Argument>) -> Res {
        if !closure.function.type_parameters.is_empty() {
            let element = |arg: &Argument| match &arg.value {
                Val::Array(array) => Some((array.element.clone(), true)),
                other => self.type_of(other).map(|ty| (ty, false)),
            };
            self.infer_types(&closure.function, &args.iter().map(element).collect_vec())?;
        }
        self.accept_all(closure, args).map(drop)
    }

    /// As [`Lower::bind_parameters`], once the type parameters are known. Returns what extents must equal.
    pub fn accept_all(&mut self, closure: &Closure, args: Vec<Argument>) -> Res<Vec<Equality>> {
        let mut shaped = Vec::new();
        for (slot, Argument { value, span, .. }) in args.into_iter().enumerate() {
            let (site, annotation) = (self.b.span, self.annotation_of(closure, slot)?);
            self.b.span = span;
            let value =
                self.accept(slot, &closure.function.parameters[slot].name.name, &annotation, value)?;
            self.set_variable(slot, value)?;
            if let Annotation::Array { extents, .. } = annotation {
                shaped
                    .extend(extents.into_iter().enumerate().map(|(axis, extent)| (slot, axis, extent, span)));
            }
            self.b.span = site;
        }
        shaped.retain(|each| !matches!(each.2, Extent::Any));
        let equalities = self.bind_extents(&closure.function, shaped)?;

        let signature = closure.decorator.as_ref().and_then(|decorator| decorator.signature.as_ref());
        let returns = match closure.function.returns.as_ref().filter(|_| self.env.dialect == Dialect::Kcc) {
            Some(Expr { kind: ExprKind::None, .. }) => None,
            Some(expr) => Some(self.annotation(expr)?)
                .and_then(|it| if let Annotation::Value(ty) = it { Some(ty) } else { None }),
            None => {
                signature.map(|signature| signature.0.clone()).filter(|result| !matches!(result, Val::None))
            }
        };
        self.calls.last_mut().expect("a call has been entered").returns = returns;
        Ok(equalities)
    }

    fn accept(&mut self, slot: usize, name: &str, annotation: &Annotation, val: Val) -> Res<Val> {
        let fits = match (annotation, &val) {
            (Annotation::Any, _) => true,
            (Annotation::Value(ty), _) => {
                if let (Val::Type(ty), Dialect::Kcc) = (ty, self.env.dialect) {
                    self.frame().declared.push((slot, ty.clone()));
                }
                return self.convert_result(val, ty);
            }
            (Annotation::Const(ty), _) => {
                self.frame().constants.push(slot);
                return self.accept_constant(name, ty.as_ref(), val);
            }
            (Annotation::Array { element, extents, .. }, Val::Array(array)) => {
                array.bounded && array.element == *element && array.rank() == extents.len()
            }
            (Annotation::Pointer(element), Val::Array(array)) => {
                array.element == *element && array.rank() == 1
            }
            _ => false,
        };
        match annotation.kind() {
            Some(kind) if !fits => self.expected(&format!("`{kind}` for `{name}`"), &val),
            _ => Ok(val),
        }
    }

    /// `const[int]` and `const[float]` stay weak, as top-level constants do.
    pub fn accept_constant(&mut self, name: &str, ty: Option<&Ty>, val: Val) -> Res<Val> {
        if !self.is_constant(&val) && !matches!(val, Val::Array(_)) {
            return self.refuse(
                Code::NotConstant,
                format!("`{name}` is `const`, so its argument must be known at compile time"),
            );
        }
        match ty {
            Some(Ty::Scalar(ty)) if !ty.is_float() && !self.is_integer(&val) => {
                self.expected(&format!("an integer for `{name}`"), &val)
            }
            Some(Ty::Scalar(Type::I64)) => {
                Ok(self.known_int(&val).map_or(val, |known| Val::Int(known.into())))
            }
            Some(Ty::Scalar(Type::F64)) => {
                let known = self.scalar(&val, Type::F64).map(|value| self.b.func.as_const(value))?;
                Ok(known.map_or(val, |known| Val::Float(known.as_float())))
            }
            Some(ty) => self.convert(&val, ty),
            None => Ok(val),
        }
    }
}
