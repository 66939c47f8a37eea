//! The values of top-level names. Each is worked out when it is first needed.

use super::frame::Env;
use super::value::Val;
use super::{Lower, Res, Stop};
use crate::modules::{Binding, Item, Origin, ScopeId};
use crate::syntax::ast::{self, Clause, Expr, ExprKind, Function, Name, Stmt, StmtKind};
use crate::syntax::outline::Sketch;
use crate::syntax::variables::for_each_bound;
use crate::{Code, Diagnostic, syntax};
use itertools::Itertools;
use kcc_ir::{Effect, Op, Space, Span};

impl Lower {
    pub fn global(&mut self, scope: ScopeId, name: &Name) -> Res<Val> {
        let key = (scope, name.clone());
        match self.globals.get(&key) {
            Some(Some(val)) => return Ok(val.clone()),
            Some(None) => return self.refuse(Code::Cycle, format!("`{name}` depends on itself")),
            None => self.globals.insert(key.clone(), None),
        };
        let result = self.at_top_level(scope, |this| this.nested(|this| this.global_value(scope, name)));
        match &result {
            Ok(val) => self.globals.insert(key, Some(val.clone())),
            // Not remembered, since the error may be dropped with an attempt at a loop.
            Err(_) => self.globals.remove(&key),
        };
        result
    }

    /// Evaluates outside any call, into the start of the function, and lets only constants come of it.
    pub fn at_top_level<T>(&mut self, scope: ScopeId, work: impl FnOnce(&mut Self) -> Res<T>) -> Res<T> {
        let (calls, targets) = (std::mem::take(&mut self.calls), std::mem::take(&mut self.targets));
        let (naming, was_top, body) =
            (self.naming.take(), std::mem::replace(&mut self.compile_time, true), self.b.func.body);
        let (outer, start, errors) = (self.b.switch_to(body), self.b.func[body].insts.len(), self.errors());
        let result = self.within(Env::top(scope), |this| {
            let value =
                work(this).map_err(|stop| if stop == Stop::Jumped { this.never_finishes() } else { stop })?;
            if this.errors() > errors { Err(Stop::Error) } else { this.check_constant(start).map(|()| value) }
        });
        if result.is_err() {
            self.b.func.regions[body]
                .insts
                .retain(|&inst| self.b.func.insts[inst].op.effect() == Effect::Pure);
        }
        self.b.switch_to(outer);
        (self.calls, self.targets, self.naming, self.compile_time) = (calls, targets, naming, was_top);
        result
    }

    fn never_finishes(&mut self) -> Stop {
        self.report(self.error(Code::NotConstant, "this constant's computation does not finish"));
        Stop::Error
    }

    fn check_constant(&mut self, start: usize) -> Res {
        let (func, is_library) = (&self.b.func, self.in_library());
        let is_constant = |op: &Op| match op {
            // Numba's `laneid` is a value, which a Python file may import.
            Op::LaneId if self.is_python(self.env.scope) => true,
            Op::Position(..) | Op::LaneId | Op::SharedBytes => is_library,
            Op::Address(alloc) => func.allocs[*alloc].space == Space::Constant,
            _ => op.effect() <= Effect::Read || matches!(op, Op::Variable(_)),
        };
        let Some(inst) = func[func.body]
            .insts
            .iter()
            .skip(start)
            .map(|&inst| &func[inst])
            .find(|inst| !is_constant(&inst.op))
        else {
            return Ok(());
        };
        let error = match inst.op {
            Op::Assert(site) | Op::Bounds(site) => {
                let known = inst.args[1..]
                    .iter()
                    .map(|&arg| func.as_const(arg).map_or(0, |it| it.bits))
                    .collect_vec();
                Diagnostic::new(Code::Assertion, self.sites[site].1.render(&known), inst.span)
            }
            _ => Diagnostic::new(Code::NotConstant, "this has no value at compile time", inst.span)
                .help("move it into a function"),
        };
        self.fail(error)
    }

    /// The text that `-D` gives a name. It reaches an imported file unless the first file has its own such name.
    pub fn define_text(&self, scope: ScopeId, name: &str) -> Option<String> {
        let scopes = &self.world.modules.scopes;
        let (_, text) = self.world.options.defines.iter().rfind(|define| define.0 == name)?;
        let is_main = std::iter::successors(Some(scope), |&inner| scopes[inner].parent).contains(&self.main);
        let shadowed = !is_main && matches!(scopes[self.main].names.get(name), Some(Binding::Item(_)));
        (scopes[scope].origin != Origin::Library && !shadowed).then(|| text.clone())
    }

    /// Parses text that is not in a file, and shows it in messages under `title`.
    pub fn parse_text(&mut self, title: String, text: &str) -> Res<Expr> {
        let file = self.world.modules.add_text(title, text);
        let source = self.world.modules.sources.get(file).expect("it was just added").clone();
        match syntax::parse_range(file, &source.text, 0..source.text.len()).map(<[Stmt; 1]>::try_from) {
            Ok(Ok([Stmt { kind: StmtKind::Expr(expr), .. }])) => Ok(expr),
            Ok(_) => self.fail(Diagnostic::new(
                Code::Syntax,
                "expected one expression",
                Span { file, start: 0, end: source.text.len() as u32 },
            )),
            Err(error) => self.fail(error),
        }
    }

    fn global_value(&mut self, scope: ScopeId, name: &Name) -> Res<Val> {
        let binding = self.world.modules.scopes[scope].names.get(name).cloned();
        if let Some(text) = self.define_text(scope, name) {
            self.world.defines_used.insert(name.to_string());
            let val = self.parse_text(format!("-D {name}"), &text).and_then(|expr| self.eval(&expr))?;
            let Some(Binding::Item(item)) = binding else { return Ok(val) };
            let statement =
                item.statements().unwrap_or_default().iter().find(|statement| binds(statement, name));
            return statement.map_or(Ok(val.clone()), |statement| self.annotated_constant(statement, val));
        }
        match binding.expect("the scope has the name") {
            Binding::Import(import) => self.import(scope, &import),
            Binding::Host(span) => self.host_value(name, span),
            Binding::Item(item) if self.is_python(scope) && matches!(item.sketch(), Sketch::Simple) => {
                let changed = self.world.modules.scopes[scope].changed.get(name).copied();
                match (self.quietly(|this| this.item_value(&item, name)), changed) {
                    (Some(Val::Array(_) | Val::Tuple(_)), Some(change)) => self.host_value(name, change),
                    (Some(val), _) => Ok(val),
                    (None, _) => self.host_value(name, item.span()),
                }
            }
            // Any Python class but a struct is a namespace, as of an enum's members.
            Binding::Item(item)
                if self.is_python(scope)
                    && matches!(item.sketch(), Sketch::Class(_))
                    && item.outline.decorators(&item.piece).is_empty() =>
            {
                Ok(Val::Module(self.scope_inside(scope, &item)))
            }
            Binding::Item(item) => self.item_value(&item, name),
        }
    }

    pub fn is_python(&self, scope: ScopeId) -> bool {
        self.world.modules.scopes[scope].origin == Origin::Python
    }

    fn host_value(&mut self, name: &str, span: Span) -> Res<Val> {
        let error = self.error(Code::HostValue, format!("only the host program knows the value of `{name}`"));
        self.fail(error.label(span, "it comes from here").help(format!("give it with `-D {name}=VALUE`")))
    }

    fn item_value(&mut self, item: &Item, name: &Name) -> Res<Val> {
        let statements = item.statements().map_err(Diagnostic::clone).or_else(|error| self.fail(error))?;
        let Some(statement) = statements.iter().rfind(|statement| binds(statement, name)) else {
            return self.host_value(name, item.span());
        };
        self.at(statement.span);
        self.naming = Some(name.clone());
        match &statement.kind {
            StmtKind::Def(function) => self.define(function),
            StmtKind::Class(class) => self.define_class(class),
            StmtKind::Annotated { value: Some(value), .. } => {
                self.eval(value).and_then(|val| self.annotated_constant(statement, val))
            }
            StmtKind::Assign { targets, value } => {
                let val = self.eval(value)?;
                let mut pending = targets.iter().map(|target| (target, val.clone())).collect_vec();
                while let Some((target, val)) = pending.pop() {
                    match &target.kind {
                        ExprKind::Name(own) if own == name => return Ok(val),
                        ExprKind::Tuple(targets) => pending.extend(self.unpack(targets, &val)?),
                        _ => {}
                    }
                }
                self.refuse(Code::Unsupported, "a constant cannot be defined with `:=`")
            }
            _ => self.host_value(name, statement.span),
        }
    }

    fn annotated_constant(&mut self, statement: &Stmt, val: Val) -> Res<Val> {
        match &statement.kind {
            StmtKind::Annotated { annotation, .. } if !self.is_python(self.env.scope) => {
                self.eval(annotation).and_then(|ty| self.convert_result(val, &ty))
            }
            _ => Ok(val),
        }
    }

    /// Evaluates the imports, constants and assertions of a `.k` file, and of those that it imports.
    pub fn check_top_level(&mut self) -> Res {
        let mut next = 0;
        while let Some((id, scope)) = self.world.modules.scopes.iter().nth(next).filter(|_| !self.fatal) {
            next += 1;
            let defined =
                self.world.options.defines.iter().filter(|define| scope.names.contains_key(&*define.0));
            self.world.defines_used.extend(defined.map(|define| define.0.clone()));
            if scope.origin != Origin::Kernel {
                continue;
            }
            let (imports, items) = (scope.imports.clone(), scope.items.clone());
            for import in imports {
                let _ = self.at_top_level(id, |this| match &*import.bound().name {
                    "*" => {
                        let module = this.world.modules.import(id, &import, import.module.len());
                        this.loaded(module).map(drop)
                    }
                    _ => this.import(id, &import).map(drop),
                });
            }
            for statement in items.iter().flat_map(|item| item.statements().unwrap_or_default()) {
                self.b.span = statement.span;
                let _ = self.check_statement(id, statement);
            }
        }
        Ok(())
    }

    fn check_statement(&mut self, scope: ScopeId, statement: &Stmt) -> Res {
        if let StmtKind::Assert(condition, message) = &statement.kind {
            return self.at_top_level(scope, |this| this.assert(condition, message.as_ref()));
        }
        let mut names = Vec::new();
        for_each_bound(statement, &mut |name, _| names.extend((&**name != "*").then_some(name)));
        names.into_iter().try_for_each(|name| self.global(scope, name).map(drop))
    }

    /// Looks for unknown names in functions that no kernel has instantiated.
    pub fn check_names(&mut self) -> Res {
        let scope = &self.world.modules.scopes[self.main];
        let items = if scope.origin == Origin::Kernel { scope.items.clone() } else { Vec::new() };
        for statement in items.iter().flat_map(|item| item.statements().unwrap_or_default()) {
            if let StmtKind::Def(function) = &statement.kind
                && !self.world.instantiated.contains(&function.name.span)
            {
                free_names(function).into_iter().for_each(|(name, span)| {
                    self.b.span = span;
                    let _ = self.lookup(name, span);
                });
            }
        }
        Ok(())
    }
}

fn binds(statement: &Stmt, name: &str) -> bool {
    let mut found = false;
    for_each_bound(statement, &mut |bound, _| found |= &**bound == name);
    found
}

/// The names that a function reads and does not bind. A branch may be one that is never checked, so its
/// statements are left out; so are inner functions.
fn free_names(function: &Function) -> Vec<(&Name, Span)> {
    let mut own: Vec<&Name> =
        function.variables().slots.keys().chain(function.type_parameters.iter().map(|it| &it.name)).collect();
    for annotation in function.parameters.iter().filter_map(|parameter| parameter.annotation.as_ref()) {
        annotation.walk(&mut |inner| own.extend(inner.as_name()));
    }
    let (mut used, mut pending) = (Vec::new(), function.body.iter().collect_vec());
    ast::walk(&function.body, &mut |statement| {
        statement.operands().into_iter().for_each(|operand| {
            operand.walk(&mut |inner| {
                if let ExprKind::Generator(generator) | ExprKind::Comprehension(generator) = &inner.kind {
                    let targets = generator.clauses.iter().filter_map(|it| {
                        if let Clause::For { target, .. } = it { Some(target) } else { None }
                    });
                    targets.for_each(|target| target.for_each_bound(&mut |name, _| own.push(name)));
                }
            })
        })
    });
    while let Some(statement) = pending.pop() {
        for expr in statement.operands().into_iter().chain(statement.targets()) {
            expr.walk(&mut |inner| used.extend(inner.as_name().map(|name| (name, inner.span))));
        }
        if !matches!(statement.kind, StmtKind::If { .. }) {
            pending.extend(statement.blocks().into_iter().flatten());
        }
    }
    let own: rustc_hash::FxHashSet<&Name> = own.into_iter().collect();
    used.into_iter().filter(|(name, _)| !own.contains(name)).sorted_by_key(|used| used.1).collect()
}
