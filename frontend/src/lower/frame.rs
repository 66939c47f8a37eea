//! Where names get their values: a chain of frames that ends in a module's scope.

use super::Lower;
use super::types::Ty;
use super::value::Val;
use crate::modules::{Origin, ScopeId};
use crate::syntax::ast::{Function, Name};
use kcc_ir::Span;
use std::rc::Rc;

/// Whose rules for numbers and negative indices hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    Kcc,
    Numba,
    Cupy,
}

impl Dialect {
    pub const ALL: [Dialect; 3] = [Dialect::Kcc, Dialect::Numba, Dialect::Cupy];

    pub fn name(self) -> &'static str {
        ["kcc", "numba", "cupy"][self as usize]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Env {
    pub scope: ScopeId,
    /// An index into the lowering's frames.
    pub frame: Option<usize>,
    pub dialect: Dialect,
}

impl Env {
    pub fn top(scope: ScopeId) -> Env {
        Env { scope, frame: None, dialect: Dialect::Kcc }
    }
}

/// A variable's state on the path in hand.
#[derive(Clone, Default)]
pub(crate) struct Variable {
    pub value: Option<Val>,
    /// Where paths met on some of which it had no value.
    pub partial: Option<Span>,
}

impl From<Val> for Variable {
    fn from(value: Val) -> Variable {
        Variable { value: Some(value), partial: None }
    }
}

/// A name that cannot be assigned: an extent, a type parameter or a generator's variable.
pub(crate) struct Fixed {
    pub name: Name,
    pub value: Val,
    pub span: Span,
}

/// The names of one call, or of one generator.
#[derive(Default)]
pub(crate) struct Frame {
    pub function: Option<Rc<Function>>,
    /// By slot.
    pub variables: Vec<Variable>,
    /// The slots whose annotation gives them a type.
    pub declared: Vec<(usize, Ty)>,
    /// The slots of `const` parameters.
    pub constants: Vec<usize>,
    pub fixed: Vec<Fixed>,
    pub parent: Option<usize>,
    /// A function or a generator refers to it, so it must outlive its call.
    pub captured: bool,
}

impl Frame {
    pub fn slot(&self, name: &str) -> Option<usize> {
        self.function.as_ref()?.variables().slots.get(name).copied()
    }

    pub fn fixed(&self, name: &str) -> Option<&Fixed> {
        self.fixed.iter().rev().find(|fixed| &*fixed.name == name)
    }
}

impl Lower {
    pub fn in_library(&self) -> bool {
        self.world.modules.scopes[self.env.scope].origin == Origin::Library
    }

    /// Runs `work` with other names in view.
    pub fn within<T>(&mut self, env: Env, work: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, span) = (std::mem::replace(&mut self.env, env), self.b.span);
        let result = work(self);
        (self.env, self.b.span) = (outer, span);
        result
    }

    pub fn in_kcc<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.within(Env { dialect: Dialect::Kcc, ..self.env }, work)
    }

    /// Runs `work` in a new frame inside `parent`.
    pub fn in_frame<T>(
        &mut self,
        parent: Env,
        function: Option<Rc<Function>>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let variables =
            vec![Variable::default(); function.as_ref().map_or(0, |it| it.variables().names.len())];
        let index = self.frames.len();
        self.frames.push(Frame { function, variables, parent: parent.frame, ..Frame::default() });
        let result = self.within(Env { frame: Some(index), ..parent }, work);
        if self.frames.len() == index + 1 && !self.frames[index].captured {
            self.frames.pop();
        }
        result
    }

    /// The names in view, for something that will be evaluated later.
    pub fn capture(&mut self) -> Env {
        if let Some(frame) = self.env.frame {
            self.frames[frame].captured = true;
        }
        self.env
    }

    /// The frames whose names `env` sees, innermost first.
    pub fn chain(&self, env: Env) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(env.frame, |&frame| self.frames[frame].parent)
    }

    /// The frame of the innermost call: the only one whose variables can change.
    pub fn frame(&mut self) -> &mut Frame {
        let index = self.calls.last().expect("statements run inside a call").frame;
        &mut self.frames[index]
    }

    /// The variables of the innermost call, if there is one.
    pub fn variables(&self) -> &[Variable] {
        self.calls.last().map_or(&[], |call| &self.frames[call.frame].variables)
    }

    pub fn set_variables(&mut self, variables: Vec<Variable>) {
        if !self.calls.is_empty() {
            self.frame().variables = variables;
        }
    }
}
