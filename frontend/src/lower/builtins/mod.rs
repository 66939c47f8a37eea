//! The prelude's names that cannot be written in the kernel language. Only `stdlib/` sees those that start
//! with an underscore.

mod foreign;
mod general;
mod maths;
mod memory;
mod threads;

use super::call::Argument;
use super::decorator::{Decorator, Role};
use super::frame::Dialect;
use super::loop_kernels::{BUILTINS, STEPS};
use super::types::Ty;
use super::value::Val;
use super::{Lower, Res};
use crate::syntax::ast::ParameterKind;
use itertools::Itertools;
use kcc_ir::{KernelKind, Position, Type};

pub(crate) struct Builtin {
    pub name: &'static str,
    /// Separated by spaces. `name?` may be left out, and `*name` takes the rest; what follows it needs a keyword.
    parameters: &'static str,
    run: fn(&mut Lower, &Call) -> Res<Val>,
}

pub(crate) const fn builtin(
    name: &'static str,
    parameters: &'static str,
    run: fn(&mut Lower, &Call) -> Res<Val>,
) -> Builtin {
    Builtin { name, parameters, run }
}

/// A built-in function's name, and an argument for each of its parameters.
pub(crate) struct Call {
    pub name: &'static str,
    args: Vec<Option<Val>>,
}

impl Call {
    /// An argument that may be left out.
    pub fn get(&self, position: usize) -> Option<&Val> {
        self.args.get(position)?.as_ref()
    }
}

impl std::ops::Index<usize> for Call {
    type Output = Val;

    /// One that was left out is `None`.
    fn index(&self, position: usize) -> &Val {
        self.get(position).unwrap_or(&Val::None)
    }
}

const TABLES: &[&[Builtin]] =
    &[general::ALL, threads::ALL, memory::ALL, maths::ALL, foreign::ALL, BUILTINS, STEPS];

const VALUES: &[&str] = &[
    "threadIdx",
    "blockIdx",
    "blockDim",
    "gridDim",
    "warpsize",
    "target",
    "inf",
    "nan",
    "kernel",
    "loops",
    "schedule",
    "struct",
    "extern",
    "int",
    "float",
    "complex",
    "c64",
    "c128",
];

pub(crate) fn find(name: &str) -> Option<&'static Builtin> {
    TABLES.iter().copied().flatten().find(|builtin| builtin.name == name)
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    let functions = TABLES.iter().copied().flatten().map(|builtin| builtin.name);
    functions.chain(VALUES.iter().copied()).chain(Type::SCALARS.map(Type::name))
}

impl Lower {
    pub fn builtin_value(&mut self, name: &str) -> Option<Val> {
        let decorator = |role| Val::Decorator(Decorator::new(role, Dialect::Kcc));
        Some(match name {
            "threadIdx" => Val::Position(Position::ThreadIdx),
            "blockIdx" => Val::Position(Position::BlockIdx),
            "blockDim" => Val::Position(Position::BlockDim),
            "gridDim" => Val::Position(Position::GridDim),
            "warpsize" => i64::from(self.world.options.warp_size).into(),
            "target" => Val::Str(self.world.options.target.as_str().into()),
            "inf" => Val::Float(f64::INFINITY),
            "nan" => Val::Float(f64::NAN),
            "kernel" => decorator(Role::Kernel(KernelKind::Threads)),
            "loops" => decorator(Role::Kernel(KernelKind::Loops)),
            "schedule" => decorator(Role::Schedule(None)),
            "struct" => decorator(Role::Struct),
            "extern" => decorator(Role::Extern),
            _ => return Ty::from_name(name).map(Val::Type).or_else(|| find(name).map(Val::Builtin)),
        })
    }

    pub fn call_builtin(&mut self, builtin: &Builtin, args: Vec<Argument>) -> Res<Val> {
        let (words, mut kind) = (builtin.parameters.split_whitespace().collect_vec(), ParameterKind::Plain);
        let parameter = |word: &&'static str| match word.strip_prefix('*') {
            Some(rest) => {
                kind = ParameterKind::KeywordOnly;
                (rest, ParameterKind::Rest)
            }
            None => (word.trim_end_matches('?'), kind),
        };
        let (parameters, name) =
            (words.iter().map(parameter).collect_vec(), builtin.name.trim_start_matches('_'));
        let args =
            self.bind(name, &parameters, args)?.into_iter().map(|arg| arg.map(|arg| arg.value)).collect_vec();
        if let Some((word, _)) =
            words.iter().zip(&args).find(|(word, arg)| arg.is_none() && !word.ends_with('?'))
        {
            return self.fail(self.missing(name, word));
        }
        (builtin.run)(self, &Call { name: builtin.name, args })
    }

    /// One of a fixed set of strings.
    pub fn choice<T: Copy>(
        &mut self,
        val: &Val,
        what: &str,
        all: &[T],
        name: fn(T) -> &'static str,
    ) -> Res<T> {
        let given = self.string(val, what)?;
        let listed = all.iter().map(|&each| format!("{:?}", name(each))).join(", ");
        let message = format!("{what} must be one of {listed}, not {}", self.show(val));
        all.iter()
            .copied()
            .find(|&each| name(each) == &*given)
            .map_or_else(|| self.refuse(crate::Code::Arguments, message), Ok)
    }
}
