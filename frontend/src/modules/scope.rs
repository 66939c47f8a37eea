//! The names of a file, or of a function or class in it, found without evaluating anything.

use crate::syntax::ast::{ExprKind, Import, Name, Stmt, StmtKind};
use crate::syntax::outline::{Outline, Piece, Sketch};
use crate::syntax::variables::for_each_bound;
use crate::{Code, Diagnostic};
use kcc_ir::Span;
use rustc_hash::FxHashMap;
use std::cell::{Cell, OnceCell};
use std::path::PathBuf;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ScopeId(u32);
cranelift_entity::entity_impl!(ScopeId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A user's `.k` file, all of which is parsed and checked.
    Kernel,
    /// A `.py` file, most of which is host code.
    Python,
    /// A file of `stdlib/`.
    Library,
}

/// A statement that is parsed when it is first needed.
pub(crate) struct Item {
    pub outline: Rc<Outline>,
    pub piece: Piece,
    parsed: OnceCell<Result<Vec<Stmt>, Diagnostic>>,
    /// The scope of a `def`'s or `class`'s body, once it has been made.
    pub inner: Cell<Option<ScopeId>>,
}

impl Item {
    pub fn statements(&self) -> Result<&[Stmt], &Diagnostic> {
        self.parsed.get_or_init(|| self.outline.parse(&self.piece)).as_deref()
    }

    pub fn sketch(&self) -> Sketch {
        self.outline.sketch(&self.piece)
    }

    pub fn span(&self) -> Span {
        self.outline.span(&self.piece)
    }
}

#[derive(Clone)]
pub(crate) enum Binding {
    /// A `def`, a `class` or an assignment.
    Item(Rc<Item>),
    Import(Rc<Import>),
    /// Only running the host code would tell the value.
    Host(Span),
}

impl Binding {
    pub fn span(&self) -> Span {
        match self {
            Binding::Item(item) => item.span(),
            Binding::Import(import) => import.bound().span,
            Binding::Host(span) => *span,
        }
    }
}

pub(crate) struct Scope {
    pub origin: Origin,
    /// Where its imports are looked for first.
    pub folder: PathBuf,
    pub is_package: bool,
    /// The scope around a function or class.
    pub parent: Option<ScopeId>,
    pub names: FxHashMap<Name, Binding>,
    /// Every import, those of `*` included.
    pub imports: Vec<Rc<Import>>,
    /// The other statements, in order.
    pub items: Vec<Rc<Item>>,
    /// Names that the host code may change a part of, and where.
    pub changed: FxHashMap<Name, Span>,
}

impl Scope {
    fn new(origin: Origin, folder: PathBuf, is_package: bool, parent: Option<ScopeId>) -> Scope {
        let (names, imports, items, changed) = Default::default();
        Scope { origin, folder, is_package, parent, names, imports, items, changed }
    }

    pub(super) fn of_folder(folder: PathBuf) -> Scope {
        Scope::new(Origin::Kernel, folder, true, None)
    }

    pub(super) fn of_file(
        outline: Rc<Outline>,
        origin: Origin,
        folder: PathBuf,
        is_package: bool,
    ) -> Result<Scope, Vec<Diagnostic>> {
        let mut scope = Scope::new(origin, folder, is_package, None);
        let mut errors = Vec::new();
        for piece in outline.top_level() {
            match origin {
                Origin::Kernel => errors.extend(scope.add_checked(item(&outline, piece)).err()),
                _ => scope.add_sketched(item(&outline, piece)),
            }
        }
        if origin == Origin::Python {
            scope.note_changes_in_functions();
        }
        if errors.is_empty() { Ok(scope) } else { Err(errors) }
    }

    /// The scope of the body of `definition`, a `def` or `class` of this scope, whose id is `id`.
    pub fn inside(&self, id: ScopeId, definition: &Item) -> Scope {
        let mut scope = Scope::new(self.origin, self.folder.clone(), false, Some(id));
        let Item { outline, piece, .. } = definition;
        scope.names.extend(
            outline.bound_names(piece).into_iter().map(|name| (name, Binding::Host(definition.span()))),
        );
        outline.inside(piece).into_iter().for_each(|inner| scope.add_sketched(item(outline, inner)));
        scope
    }

    fn add_imports(&mut self, statement: &Stmt) {
        let StmtKind::Import(imports) = &statement.kind else { return };
        let for_python_alone =
            |import: &Import| import.module.first().is_some_and(|first| &*first.name == "__future__");
        for import in imports.iter().filter(|import| !for_python_alone(import)).cloned().map(Rc::new) {
            // The first of several holds: a later one is usually the fallback in an `except`.
            if &*import.bound().name != "*" {
                self.names.entry(import.bound().name.clone()).or_insert(Binding::Import(import.clone()));
            }
            self.imports.push(import);
        }
    }

    /// Adds a top-level statement of a `.k` file.
    fn add_checked(&mut self, item: Rc<Item>) -> Result<(), Diagnostic> {
        for statement in item.statements().map_err(Diagnostic::clone)? {
            check_top_level(statement)?;
            if let StmtKind::Import(_) = statement.kind {
                self.add_imports(statement);
                continue;
            }
            let mut duplicate = None;
            for_each_bound(statement, &mut |name, span| {
                if let Some(Binding::Item(first)) =
                    self.names.insert(name.clone(), Binding::Item(item.clone()))
                    && &**name != "_"
                {
                    let error = Diagnostic::new(Code::Duplicate, format!("`{name}` is defined twice"), span);
                    duplicate = Some(error.label(first.span(), "first defined here"));
                }
            });
            duplicate.map_or(Ok(()), Err)?;
        }
        self.items.push(item);
        Ok(())
    }

    /// Adds a statement of which only an import is parsed now.
    fn add_sketched(&mut self, this: Rc<Item>) {
        let Item { outline, piece, .. } = &*this;
        match this.sketch() {
            Sketch::Import => {
                return this.statements().unwrap_or_default().iter().for_each(|s| self.add_imports(s));
            }
            Sketch::Def(name) | Sketch::Class(name) => {
                drop(self.names.insert(name, Binding::Item(this.clone())))
            }
            Sketch::Compound => {
                self.names.extend(
                    outline.bound_names(piece).into_iter().map(|name| (name, Binding::Host(this.span()))),
                );
                return outline
                    .inside(piece)
                    .into_iter()
                    .for_each(|inner| self.add_sketched(item(outline, inner)));
            }
            Sketch::Simple => {
                self.changed.extend(outline.changed_in_place(piece).map(|name| (name, this.span())));
                outline.bound_names(piece).into_iter().for_each(|name| self.assign(name, &this));
            }
        }
        self.items.push(this);
    }

    /// A name that is given two different values has neither, as far as a kernel can know.
    fn assign(&mut self, name: Name, item: &Rc<Item>) {
        let text = |item: &Item| item.outline.text(item.span()).to_owned();
        let binding = match self.names.get(&name) {
            None => Binding::Item(item.clone()),
            Some(Binding::Item(first)) if text(first) == text(item) => return,
            // `f = jit(f)` decorates the function, and `cuda = None` is the fallback for a failed import.
            Some(Binding::Item(first)) if matches!(first.sketch(), Sketch::Def(_)) => return,
            Some(Binding::Import(_)) if text(item).ends_with("None") => return,
            Some(Binding::Import(_)) if decorates(&text(item), &name) => return,
            Some(_) => Binding::Host(item.span()),
        };
        self.names.insert(name, binding);
    }

    /// Notes the top-level names that a function assigns under `global`, or changes a part of.
    fn note_changes_in_functions(&mut self) {
        for function in
            self.items.iter().filter(|item| matches!(item.sketch(), Sketch::Def(_) | Sketch::Class(_)))
        {
            let outline = &function.outline;
            let declared = outline.declared_global(&function.piece);
            let mut own = outline.bound_names(&function.piece);
            let mut pending = outline.inside(&function.piece);
            pending.reverse();
            while let Some(piece) = pending.pop() {
                for name in outline.bound_names(&piece) {
                    if declared.contains(&name) {
                        self.names.insert(name, Binding::Host(outline.span(&piece)));
                    } else if self.names.contains_key(&name) {
                        own.push(name);
                    }
                }
                let changed = outline.changed_in_place(&piece).filter(|name| !own.contains(name));
                self.changed.extend(changed.map(|name| (name, outline.span(&piece))));
                pending.extend(outline.inside(&piece).into_iter().rev());
            }
        }
    }
}

/// Whether an assignment is like `f = cuda.jit(f, device=True)` or `f = cuda.jit(device=True)(f)`.
fn decorates(assignment: &str, name: &str) -> bool {
    let text: String = assignment.split_whitespace().collect();
    text.contains("jit(") && (text.contains(&format!("jit({name},")) || text.ends_with(&format!("({name})")))
}

fn item(outline: &Rc<Outline>, piece: Piece) -> Rc<Item> {
    Rc::new(Item { outline: outline.clone(), piece, parsed: OnceCell::new(), inner: Cell::new(None) })
}

fn check_top_level(statement: &Stmt) -> Result<(), Diagnostic> {
    let help = match &statement.kind {
        StmtKind::Expr(value) if matches!(value.kind, ExprKind::Str(_)) => return Ok(()),
        StmtKind::Assign { .. } | StmtKind::Annotated { value: Some(_), .. } => {
            let is_part = |kind: &ExprKind| matches!(kind, ExprKind::Index(_) | ExprKind::Attribute(..));
            if !statement.targets().iter().any(|target| target.items().iter().any(|item| is_part(&item.kind)))
            {
                return Ok(());
            }
            "a constant cannot be changed; give it its whole value at once"
        }
        StmtKind::Def(_)
        | StmtKind::Class(_)
        | StmtKind::Import(_)
        | StmtKind::Assert(..)
        | StmtKind::Global(_)
        | StmtKind::Pass => {
            return Ok(());
        }
        StmtKind::If { .. } => "choose a constant with `NAME = a if condition else b`",
        _ => {
            "the top level holds imports, constants, assertions, functions and structs; move this into a function"
        }
    };
    Err(Diagnostic::new(Code::Unsupported, "this statement cannot be at the top level", statement.span)
        .help(help))
}
