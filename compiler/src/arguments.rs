//! Matches a command line's arguments with a kernel's parameters.

use kcc_args::{Arguments, missing};
use kcc_frontend::{Annotation, Argument, Description, Instance};
use kcc_ir::{KernelKind, ParamKind, ValueType};

use crate::Result;

/// Reads each parameter's value from the `NAME=VALUE` words, and tells the instance what it takes from them.
pub fn read_arguments(
    kernel: &Description,
    words: &[(String, String)],
    instance: &mut Instance,
) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    instance.arguments.resize(kernel.parameters.len(), None);
    for (parameter, argument) in kernel.parameters.iter().zip(&mut instance.arguments) {
        let name = &parameter.name;
        let given = words.iter().rfind(|(given, _)| given == name).map(|(_, text)| text);
        let kind = match (&parameter.annotation, &*argument) {
            (Annotation::Const(_), _) | (_, Some(Argument::Const(_))) => {
                *argument = given.cloned().map(Argument::Const).or(argument.take());
                if argument.is_none() && parameter.default.is_none() {
                    return Err(missing(name, None).into());
                }
                continue;
            }
            (Annotation::Fixed(kind), _) | (_, Some(Argument::Typed(kind))) => Some(kind.clone()),
            (Annotation::Generic, None) => None,
        };
        let Some(text) = given.or(parameter.default.as_ref()) else {
            // A loop kernel makes the outputs that are left out.
            if kernel.kind == Some(KernelKind::Loops) {
                continue;
            }
            return Err(missing(name, kind.as_ref()).into());
        };
        arguments.load(name, text, kind.as_ref().map(element_of))?;
        if kind.is_none() {
            *argument = arguments.natural_type(name)?.map(Argument::Typed);
        }
    }
    Ok(arguments)
}

fn element_of(kind: &ParamKind) -> &ValueType {
    match kind {
        ParamKind::Value(element) | ParamKind::Pointer(element) => element,
        ParamKind::Array(array) => &array.element,
    }
}
