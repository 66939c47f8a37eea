//! Finds what a name means: a variable, a top-level value, an import, or a name of the prelude.

use super::frame::{Env, Variable};
use super::value::Val;
use super::{Lower, Res, Stop, World, builtins};
use crate::modules::{Binding, Loaded, Origin, ScopeId};
use crate::syntax::ast::{Import, Name};
use crate::{Code, Diagnostic, Use};
use itertools::Itertools;
use kcc_ir::Span;

/// Every name of the prelude, sorted.
pub(crate) fn prelude_names(world: &mut World) -> Vec<String> {
    let library = world.modules.library("kcc").and_then(Result::ok);
    let written = library
        .iter()
        .flat_map(|&scope| world.modules.scopes[scope].names.keys())
        .map(|name| name.to_string());
    builtins::names()
        .map(String::from)
        .chain(written)
        .filter(|name| !name.starts_with('_'))
        .sorted()
        .dedup()
        .collect()
}

/// What to write in place of a Python built-in that kernels lack.
fn replacement(name: &str) -> Option<&'static str> {
    Some(match name {
        "list" | "dict" | "set" | "bytearray" => {
            "a kernel has tuples, and arrays made by `local(...)` or `shared(...)`"
        }
        "map" | "filter" => "write a generator expression, such as `f(x) for x in items if x > 0`",
        "cuda" | "jit" | "roc" => "kcc's names need no prefix: write `grid(1)` and `syncthreads()`",
        "np" => "add `import numpy as np`",
        "math" => "add `import math`, or call the function with no prefix",
        "property" | "staticmethod" | "classmethod" => "write a plain method, or a function beside the class",
        "dataclass" => "write `@struct`",
        "clamp" | "clip" => "write `min(max(x, low), high)`",
        "next" | "iter" => "write a `for` loop that ends with `break` or `return`",
        "str" | "repr" => "`print` and f-strings take numbers as they are",
        _ => return None,
    })
}

impl Lower {
    pub fn lookup(&mut self, name: &Name, span: Span) -> Res<Val> {
        let (val, definition) = match self.lookup_local(name)? {
            Some(found) => found,
            None => match self.lookup_outer(self.env.scope, name)? {
                Some(found) => found,
                None => return self.unknown_name(name),
            },
        };
        self.record_use(span, &val, definition);
        Ok(val)
    }

    fn lookup_local(&mut self, name: &str) -> Res<Option<(Val, Option<Span>)>> {
        let has = |&frame: &usize| {
            self.frames[frame].fixed(name).is_some() || self.frames[frame].slot(name).is_some()
        };
        let Some(frame) = self.chain(self.env).find(has).map(|frame| &self.frames[frame]) else {
            return Ok(None);
        };
        if let Some(fixed) = frame.fixed(name) {
            return Ok(Some((fixed.value.clone(), Some(fixed.span))));
        }
        let (slot, function) = frame.slot(name).zip(frame.function.as_ref()).expect("the frame has the name");
        let (Variable { value, partial }, bound) =
            (frame.variables[slot].clone(), function.variables().names[slot].span);
        match partial {
            Some(meeting) if !self.in_library() => {
                let warning = self.error(
                    Code::MaybeUnassigned,
                    format!("`{name}` may have no value here, and then reads as zero"),
                );
                self.report(
                    warning
                        .label(meeting, "some paths through this do not assign it")
                        .help("give it a value first")
                        .warning(),
                );
            }
            None if value.is_none() => {
                let error = self.error(Code::Unassigned, format!("`{name}` is used before it is assigned"));
                return self.fail(error.label(bound, "this makes it a variable of the function"));
            }
            _ => {}
        }
        Ok(Some((value.unwrap_or(0.into()), Some(bound))))
    }

    /// A name of a scope, of those around it, or of the prelude.
    pub fn lookup_outer(&mut self, scope: ScopeId, name: &Name) -> Res<Option<(Val, Option<Span>)>> {
        if let Some(owner) = self.owner_of(scope, name) {
            let definition = self.world.modules.scopes[owner].names.get(name).map(Binding::span);
            return self.global(owner, name).map(|val| Some((val, definition)));
        }
        let is_library = self.world.modules.scopes[scope].origin == Origin::Library;
        if !is_library && self.define_text(scope, name).is_some() {
            return self.global(self.main, name).map(|val| Some((val, None)));
        }
        if name.starts_with('_') && !is_library {
            return Ok(None);
        }
        Ok(self.prelude(name)?.map(|val| (val, None)))
    }

    /// The scope that binds a name: this one, one around it, or one that they import everything from.
    pub fn owner_of(&mut self, scope: ScopeId, name: &Name) -> Option<ScopeId> {
        let mut pending =
            std::iter::successors(Some(scope), |&inner| self.world.modules.scopes[inner].parent)
                .collect_vec();
        let mut at = 0;
        while let Some(&next) = pending.get(at) {
            let scope = &self.world.modules.scopes[next];
            if scope.names.contains_key(name) {
                return Some(next);
            }
            let starred =
                scope.imports.iter().rev().filter(|it| &*it.bound().name == "*" && !name.starts_with('_'));
            for import in starred.cloned().collect_vec() {
                let module = self.world.modules.import(next, &import, import.module.len()).ok();
                pending.extend(module.filter(|module| !pending.contains(module)));
            }
            at += 1;
        }
        None
    }

    /// The built-in names come first, so that most kernels never read `stdlib/`.
    fn prelude(&mut self, name: &Name) -> Res<Option<Val>> {
        if let Some(val) = self.builtin_value(name) {
            return Ok(Some(val));
        }
        let prelude = self.library("kcc")?;
        self.world.modules.scopes[prelude]
            .names
            .contains_key(name)
            .then(|| self.global(prelude, name))
            .transpose()
    }

    fn unknown_name<T>(&mut self, name: &str) -> Res<T> {
        let error = self.error(Code::UnknownName, format!("cannot find the name `{name}`"));
        if let Some(help) = replacement(name) {
            return self.fail(error.help(help));
        }
        let mut candidates = prelude_names(&mut self.world);
        for frame in self.chain(self.env).map(|frame| &self.frames[frame]) {
            let variables = frame.function.iter().flat_map(|function| function.variables().slots.keys());
            candidates.extend(
                variables.chain(frame.fixed.iter().map(|fixed| &fixed.name)).map(|name| name.to_string()),
            );
        }
        candidates
            .extend(self.world.modules.scopes[self.env.scope].names.keys().map(|name| name.to_string()));
        self.fail(error.suggest(name, candidates))
    }

    pub fn loaded(&mut self, loaded: Loaded) -> Res<ScopeId> {
        loaded.map_err(|errors| {
            self.world.diagnostics.extend(errors);
            Stop::Error
        })
    }

    pub fn library(&mut self, stem: &str) -> Res<ScopeId> {
        let loaded =
            self.world.modules.library(stem).expect("`stdlib/` has the modules that the compiler names");
        self.loaded(loaded)
    }

    /// A name of one of the prelude's modules.
    pub fn library_member(&mut self, module: &str, name: &str) -> Res<Val> {
        let scope = self.library(&format!("kcc/{module}"))?;
        self.global(scope, &name.into())
    }

    pub fn import(&mut self, scope: ScopeId, import: &Import) -> Res<Val> {
        let whole = self.world.modules.import(scope, import, import.module.len());
        let whole = self.loaded(whole)?;
        let Some(member) = &import.member else {
            let bound =
                if import.alias.is_some() { Ok(whole) } else { self.world.modules.import(scope, import, 1) };
            return self.loaded(bound).map(Val::Module);
        };
        // In a package's own file, `from . import name` would otherwise find itself.
        if let Some(module) =
            (whole == scope).then(|| self.world.modules.submodule(whole, &member.name)).flatten()
        {
            return self.loaded(module).map(Val::Module);
        }
        self.within(Env::top(scope), |this| this.module_member(whole, &member.name, member.span))
    }

    pub fn module_member(&mut self, module: ScopeId, name: &Name, span: Span) -> Res<Val> {
        self.at(span);
        if let Some(owner) = self.owner_of(module, name) {
            let (val, definition) =
                (self.global(owner, name)?, self.world.modules.scopes[owner].names[name].span());
            self.record_use(span, &val, Some(definition));
            return Ok(val);
        }
        let is_prelude = module == self.library("kcc")?;
        if let Some(val) = (is_prelude && (self.in_library() || !name.starts_with('_')))
            .then(|| self.builtin_value(name))
            .flatten()
        {
            return Ok(val);
        }
        if let Some(inner) = self.world.modules.submodule(module, name) {
            return self.loaded(inner).map(Val::Module);
        }
        let scope = &self.world.modules.scopes[module];
        let mut error = self.error(Code::UnknownAttribute, format!("this module has no `{name}`"));
        if scope.origin == Origin::Library {
            error = error.note(format!(
                "if its namesake on the host has `{name}`, kcc does not support that in kernels"
            ));
        }
        let own = scope.names.keys().map(|name| name.to_string()).collect_vec();
        let candidates = if is_prelude { prelude_names(&mut self.world) } else { own };
        self.fail(error.suggest(name, candidates))
    }

    pub fn record_use(&mut self, span: Span, val: &Val, definition: Option<Span>) {
        if self.world.options.record_uses && !self.in_library() {
            let (ty, shown) = (self.describe(val), self.show(val));
            let description =
                if ty == shown || matches!(val, Val::Type(_)) { ty } else { format!("{ty} = {shown}") };
            let definition =
                if let Val::Function(it) = val { Some(it.function.name.span) } else { definition };
            self.world.uses.push(Use { span, description, definition });
        }
    }

    pub fn source_text(&self, span: Span) -> String {
        let file = self.world.modules.sources.get(span.file);
        crate::diagnostic::abridge(file.map_or("", |file| &file.text[span.start as usize..span.end as usize]))
    }

    pub fn error_at(&self, code: Code, message: impl Into<String>, span: Span) -> Diagnostic {
        Diagnostic::new(code, message, if self.in_library() { self.b.span } else { span })
    }
}
