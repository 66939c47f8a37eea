//! `@struct` classes.

use super::call::Argument;
use super::decorator::Role;
use super::operator::OPERATOR_METHODS;
use super::types::{Class, Ty};
use super::value::Val;
use super::{Lower, Res};
use crate::syntax::ast::{self, ExprKind, ParameterKind, StmtKind};
use crate::{Code, limits};
use itertools::Itertools;
use kcc_ir::StructType;
use std::rc::Rc;
use std::sync::Arc;

/// Whether Python would call a method of this name by itself, where kcc would carry on without it.
fn would_be_ignored(name: &str) -> bool {
    let Some(bare) = name.strip_prefix("__").and_then(|rest| rest.strip_suffix("__")) else { return false };
    ["init", "post_init", "new", "setattr", "getattribute"].contains(&bare)
        || bare.strip_prefix('i').is_some_and(|rest| OPERATOR_METHODS.contains(&rest))
}

impl Lower {
    pub fn define_class(&mut self, class: &ast::Class) -> Res<Val> {
        let name = &class.name.name;
        if !self
            .decorator_among(&class.decorators)?
            .is_some_and(|decorator| matches!(decorator.role, Role::Struct))
        {
            let error = self.error_at(
                Code::Unsupported,
                format!("a kernel cannot use the class `{name}`"),
                class.name.span,
            );
            return self.fail(error.help("mark it `@struct`, and annotate its fields"));
        }
        let (mut names, mut fields, mut defaults, mut members) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for statement in &class.body {
            self.at(statement.span);
            match (&statement.kind, statement.targets().first().and_then(|target| target.as_name())) {
                (StmtKind::Annotated { annotation, value, .. }, Some(field)) => {
                    if names.contains(&field.to_string()) {
                        return self.refuse(Code::Duplicate, format!("the field `{field}` is defined twice"));
                    }
                    names.push(field.to_string());
                    let ty = self.eval(annotation)?;
                    if let Val::Spec(_) = ty {
                        let error = self.error(Code::Type, "a field cannot be an array or a pointer");
                        return self.fail(error.help(
                            "use a vector, such as `vec[f32, 4]`, or pass the array beside the struct",
                        ));
                    }
                    fields.push(self.as_type(&ty)?);
                    defaults.push(value.as_ref().map(|value| self.eval(value)).transpose()?);
                    if fields.iter().map(Ty::size).sum::<u32>() > limits::STRUCT_BYTES {
                        return self.over_limit("bytes in a struct", limits::STRUCT_BYTES);
                    }
                }
                (StmtKind::Assign { value, .. }, Some(constant)) => {
                    members.push((constant.clone(), self.eval(value)?))
                }
                (StmtKind::Def(method), _) if would_be_ignored(&method.name.name) => {
                    let message = format!("a struct cannot have `{}`", method.name.name);
                    let help = "a struct is made from its fields, and `a += b` is `a = a + b`; write a function for anything else";
                    return self.fail(self.error_at(Code::Unsupported, message, method.name.span).help(help));
                }
                (StmtKind::Def(method), _) => members.push((method.name.name.clone(), self.define(method)?)),
                (StmtKind::Expr(ast::Expr { kind: ExprKind::Str(_), .. }) | StmtKind::Pass, _) => {}
                _ => {
                    return self
                        .refuse(Code::Unsupported, "a struct holds annotated fields, constants and methods");
                }
            }
        }
        if fields.is_empty() {
            return self.fail(self.error_at(
                Code::Type,
                format!("`{name}` has no annotated field"),
                class.name.span,
            ));
        }
        let layout = StructType::new(name.to_string(), names.into_iter().zip(fields.iter().map(Ty::layout)));
        Ok(Val::Type(Ty::Struct(Rc::new(Class { layout: Arc::new(layout), fields, defaults, members }))))
    }

    pub fn construct_struct(&mut self, class: &Rc<Class>, args: Vec<Argument>) -> Res<Val> {
        let name = &class.layout.name;
        let parameters =
            class.layout.fields.iter().map(|field| (&*field.name, ParameterKind::Plain)).collect_vec();
        let mut fields = Vec::new();
        for (at, arg) in self.bind(name, &parameters, args)?.into_iter().enumerate() {
            let Some(value) = arg.map(|arg| arg.value).or_else(|| class.defaults[at].clone()) else {
                return self.fail(self.missing(name, parameters[at].0));
            };
            fields.push(self.convert(&value, &class.fields[at])?);
        }
        Ok(Val::Struct(class.clone(), fields.into()))
    }
}
