//! Finds a file's kernels, and the function that a user names.

use super::decorator::{Decorator, Role};
use super::entry::Entry;
use super::frame::Dialect;
use super::value::Val;
use super::{Lower, Res};
use crate::Code;
use crate::modules::{Item, ScopeId};
use crate::syntax::ast::{Name, ParameterKind, StmtKind};
use crate::syntax::outline::Sketch;
use itertools::Itertools;
use kcc_ir::KernelKind;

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
}
