//! Attributes that are not places: an array's shape, a module's names, methods.

use super::builtins;
use super::place::part_of;
use super::types::Ty;
use super::value::Val;
use super::{Lower, Res};
use crate::Code;
use crate::syntax::ast::Ident;
use kcc_ir::Axis;
use std::rc::Rc;

const OF_ARRAYS: &[&str] = &[
    "shape", "strides", "size", "ndim", "dtype", "itemsize", "nbytes", "T", "flat", "reshape", "view", "fill",
];
/// Those that `stdlib/kcc/methods.k` has.
const ARRAY_METHODS: &[&str] = &["sum", "prod", "min", "max", "any", "all", "mean", "ravel", "transpose"];

impl Lower {
    pub fn member(&mut self, val: &Val, Ident { name, span }: &Ident) -> Res<Val> {
        if let &Val::Module(scope) = val {
            return self.module_member(scope, name, *span);
        }
        if let Some(found) = self.plain_member(val, name)?.or_else(|| self.method(val, name)) {
            return Ok(found);
        }
        self.usable(val)?;
        let candidates: Vec<String> = match val {
            Val::Array(_) => OF_ARRAYS.iter().chain(ARRAY_METHODS).map(|name| name.to_string()).collect(),
            Val::Struct(class, _) => {
                let fields = class.layout.fields.iter().map(|field| field.name.clone());
                fields.chain(class.members.iter().map(|member| member.0.to_string())).collect()
            }
            _ => ["real", "imag", "conjugate"].map(String::from).into(),
        };
        self.at(*span);
        let error =
            self.error(Code::UnknownAttribute, format!("`{}` has no attribute `{name}`", self.describe(val)));
        self.fail(error.suggest(name, candidates))
    }

    fn plain_member(&mut self, val: &Val, name: &str) -> Res<Option<Val>> {
        Ok(Some(match (val, name) {
            (&Val::Position(position), _) if let Some(axis) = Axis::from_name(name) => {
                self.thread_position(position, axis)
            }
            (Val::Array(array), _) if let Some((ty, offset)) = part_of(&array.element, name) => {
                array.part(ty, offset).into()
            }
            (Val::Array(array), "dtype") => Val::Type(array.element.clone()),
            (Val::Array(array), "itemsize") => i64::from(array.element.size()).into(),
            (Val::Array(array), _) if array.bounded => match name {
                "shape" => Val::tuple(array.extents.iter().copied().map(Val::Scalar)),
                "strides" => Val::tuple(
                    array.strides.iter().map(|&it| Val::Scalar(self.scaled(it, array.unit.into()))),
                ),
                "size" => Val::Scalar(self.size(array)),
                "nbytes" => {
                    let size = self.size(array);
                    Val::Scalar(self.scaled(size, array.element.size().into()))
                }
                "ndim" => (array.rank() as i64).into(),
                "T" => array.transposed().into(),
                "flat" => Val::Flat(array.clone()),
                _ => return Ok(None),
            },
            (_, "real" | "imag") if val.is_number() => self.parts(val)[usize::from(name == "imag")].clone(),
            (Val::Vec(lanes), "dtype") => Val::Type(Ty::Scalar(self.b.ty(lanes[0]))),
            (_, "dtype") if let Some(ty) = self.type_of(val) => Val::Type(ty),
            (Val::Type(Ty::Struct(class)), _)
                if let Some(member) = class.members.iter().find(|it| &*it.0 == name) =>
            {
                member.1.clone()
            }
            (Val::Type(ty), "itemsize") => i64::from(ty.size()).into(),
            (Val::Type(_), "type") => val.clone(),
            _ => return Ok(None),
        }))
    }

    /// A method, bound to the value.
    pub fn method(&mut self, val: &Val, name: &str) -> Option<Val> {
        let function = match val {
            Val::Struct(class, _) => {
                match class.members.iter().find(|member| &*member.0 == name)?.1.clone() {
                    function @ Val::Function(_) => function,
                    constant => return Some(constant),
                }
            }
            Val::Array(_) if matches!(name, "reshape" | "view") => {
                Val::Builtin(builtins::find(&format!("_{name}"))?)
            }
            Val::Str(_) if name == "startswith" => Val::Builtin(builtins::find("_startswith")?),
            _ if val.is_real() && name == "view" => self.library_member("numbers", "view").ok()?,
            Val::Array(_) if name == "fill" => self.library_member("arrays", "assign").ok()?,
            _ if val.is_number() && name == "conjugate" => self.library_member("complex", name).ok()?,
            Val::Array(_) if ARRAY_METHODS.contains(&name) => self.library_member("methods", name).ok()?,
            _ if self.is_integer(val) && matches!(name, "bit_count" | "bit_length") => {
                self.library_member("methods", name).ok()?
            }
            _ => return None,
        };
        Some(Val::Method(Rc::new([function, val.clone()])))
    }
}
