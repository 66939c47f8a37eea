//! What must hold of any input. Each function panics if it does not.

use std::path::Path;

use kcc_args::{Literal, Value, npy};
use kcc_frontend::limits::STACK_BYTES;
use kcc_frontend::{Annotation, Argument, Failed, Instance, Options, Parameter, Program};
use kcc_ir::text::{parse, print};
use kcc_ir::{ArrayType, Layout, Module, ParamKind, Sources, Type, ValueType, verify};

/// Any source gives IR that is valid before and after the passes, or a message that can be drawn.
pub fn source(bytes: &[u8]) {
    stacker::maybe_grow(STACK_BYTES, STACK_BYTES + (8 << 20), || {
        let text = String::from_utf8_lossy(bytes);
        let is_python = ["numba", "cupyx", "import kcc"].iter().any(|word| text.contains(word));
        let path = Path::new("no/such/folder/input").with_extension(if is_python { "py" } else { "k" });
        let mut program = Program::from_text(&path, text.into(), Options::default());
        let (checked, diagnostics) = (check(&mut program), program.diagnostics());
        for diagnostic in &diagnostics {
            let message = diagnostic.render(program.sources(), false);
            assert!(!message.starts_with("error[internal]"), "{message}");
        }
        assert_eq!(checked.is_err(), diagnostics.iter().any(|each| each.is_error()));
        if let Ok(mut module) = checked {
            assert_eq!(verify(&module), Ok(()));
            kcc_passes::optimise(&mut module, &kcc_passes::Options::default());
            assert_eq!(verify(&module), Ok(()));
        }
    })
}

/// A generic kernel is tried with an `f32` for `a` and arrays of them for the rest, since it is otherwise only skimmed.
fn check(program: &mut Program) -> Result<Module, Failed> {
    let (module, kernels) = (program.check()?, program.kernels()?);
    let Some(generic) = kernels.iter().find(|kernel| kernel.is_generic()) else { return Ok(module) };
    let vector = ArrayType { element: ValueType::Scalar(Type::F32), rank: 1, layout: Layout::Strided };
    let argument = |parameter: &Parameter| match parameter.annotation {
        Annotation::Fixed(_) => None,
        Annotation::Const(_) => Some(Argument::Const("4".into())),
        Annotation::Generic if parameter.name == "a" => {
            Some(Argument::Typed(ParamKind::Value(vector.element.clone())))
        }
        Annotation::Generic => Some(Argument::Typed(ParamKind::Array(vector.clone()))),
    };
    let arguments = generic.parameters.iter().map(argument).collect();
    program.lower(&[Instance { name: generic.name.clone(), arguments }])
}

/// Any text is refused, or read as a module. One that verifies prints as text that reads back the same.
pub fn ir(bytes: &[u8]) {
    let reprinted = |text: &str| {
        let module = parse("input.kir", text).ok().filter(|module| verify(module).is_ok())?;
        Some(print(&Module { sources: Sources::default(), ..module }))
    };
    if let Some(printed) = reprinted(&String::from_utf8_lossy(bytes)) {
        assert_eq!(reprinted(&printed), Some(printed));
    }
}

/// Any word of a command line is read or refused. So is any `.npy` file, which is then written and read again.
pub fn arguments(bytes: &[u8]) {
    match Value::parse(&String::from_utf8_lossy(bytes)) {
        Ok(Value::Literal(literal)) => drop(Literal::natural_type(&literal).map(|ty| literal.leaves(&ty))),
        Ok(Value::Array(_, subscript)) => {
            let view = kcc_args::View::new(&[3, 0, 5][..bytes.len() % 4], bytes.len() % 8 > 3, &subscript);
            assert!(view.ok().is_none_or(|view| view.offset >= 0));
        }
        Err(_) => {}
    }
    if let Ok(array) = npy::read(bytes, Some(bytes.len() as u64)) {
        drop(array.to_string());
        let mut written = Vec::new();
        npy::write(&array, &mut written).expect("memory takes it");
        assert_eq!(npy::read(&written[..], None), Ok(array));
    }
}
