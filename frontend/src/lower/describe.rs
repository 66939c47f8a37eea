//! What a function takes, before it is instantiated, and the instance that a `--sig` names.

use super::annotation::{Annotation, mentions};
use super::call::Argument;
use super::frame::Dialect;
use super::value::{Closure, Val};
use super::{Lower, Res};
use crate::syntax::ast::{ExprKind, ParameterKind};
use crate::{Code, Description, Instance, Parameter};
use itertools::Itertools;
use kcc_ir::ParamKind;

impl Lower {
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

    pub fn passed_as(&mut self, annotation: &Annotation) -> Res<ParamKind> {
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
}
