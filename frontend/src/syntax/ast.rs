//! The syntax tree. Chains of operators and of `elif`s are flat, so its depth is that of real nesting.

use super::variables::Variables;
use kcc_ir::Span;
use num_bigint::BigInt;
use std::cell::OnceCell;
use std::rc::Rc;

pub(crate) type Name = Rc<str>;

#[derive(Clone, Debug)]
pub(crate) struct Ident {
    pub name: Name,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    Pow,
    Shl,
    Shr,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    pub const ALL: [Self; 12] = {
        use BinaryOp::*;
        [Add, Sub, Mul, Div, FloorDiv, Mod, Pow, Shl, Shr, And, Or, Xor]
    };

    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Is,
    IsNot,
    In,
    NotIn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnaryOp {
    Plus,
    Minus,
    Invert,
    Not,
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// The depth of the tree below, which the parser keeps within the limit.
    pub height: usize,
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    Name(Name),
    None,
    Ellipsis,
    Bool(bool),
    Int(BigInt),
    Float(f64),
    Imaginary(f64),
    Str(Name),
    /// An f-string: text and fields, in order.
    Format(Vec<Expr>),
    /// A field of an f-string that has a format.
    Styled(Box<Expr>, kcc_ir::Style),
    /// A tuple or a list.
    Tuple(Vec<Expr>),
    Starred(Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    /// Operations applied from left to right.
    Binary(Box<Expr>, Vec<Link<BinaryOp>>),
    Compare(Box<Expr>, Vec<Link<CompareOp>>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// The condition, then the values if it holds and if it does not.
    Conditional(Box<[Expr; 3]>),
    Walrus(Box<[Expr; 2]>),
    Attribute(Box<Expr>, Ident),
    Index(Box<[Expr; 2]>),
    /// Start, stop and step; a missing one is `None`.
    Slice(Box<[Expr; 3]>),
    Call(Box<Expr>, Vec<Argument>),
    Lambda(Rc<Function>),
    Generator(Rc<Generator>),
    /// A list comprehension, which is unrolled into a tuple.
    Comprehension(Rc<Generator>),
}

/// One operator of a chain and its right operand. `span` covers the chain up to here.
#[derive(Debug)]
pub(crate) struct Link<Op> {
    pub op: Op,
    pub right: Expr,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) struct Argument {
    pub keyword: Option<Ident>,
    pub value: Expr,
}

#[derive(Debug)]
pub(crate) struct Generator {
    pub element: Expr,
    pub clauses: Vec<Clause>,
}

#[derive(Debug)]
pub(crate) enum Clause {
    For { target: Expr, iterable: Expr },
    If(Expr),
}

#[derive(Debug)]
pub(crate) struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Debug)]
pub(crate) enum StmtKind {
    Pass,
    Global(Vec<Ident>),
    Break,
    Continue,
    Expr(Expr),
    Return(Option<Expr>),
    Raise(Option<Expr>),
    Assert(Expr, Option<Expr>),
    Assign { targets: Vec<Expr>, value: Expr },
    Augmented { target: Expr, op: BinaryOp, value: Expr },
    Annotated { target: Expr, annotation: Expr, value: Option<Expr> },
    If { arms: Vec<(Expr, Vec<Stmt>)>, otherwise: Vec<Stmt> },
    While { condition: Expr, body: Vec<Stmt>, otherwise: Vec<Stmt> },
    For { target: Expr, iterable: Expr, body: Vec<Stmt>, otherwise: Vec<Stmt> },
    Def(Rc<Function>),
    Class(Rc<Class>),
    Import(Vec<Import>),
}

/// One name that an `import` or `from ... import` binds.
#[derive(Clone, Debug)]
pub(crate) struct Import {
    /// The number of leading dots.
    pub level: usize,
    pub module: Vec<Ident>,
    /// What `from` takes from the module; `*` for everything.
    pub member: Option<Ident>,
    pub alias: Option<Ident>,
}

impl Import {
    pub fn bound(&self) -> &Ident {
        self.alias.as_ref().or(self.member.as_ref()).unwrap_or_else(|| &self.module[0])
    }
}

/// A `def` or a lambda.
#[derive(Debug)]
pub(crate) struct Function {
    pub name: Ident,
    pub decorators: Vec<Expr>,
    pub type_parameters: Vec<Ident>,
    pub parameters: Vec<Parameter>,
    pub returns: Option<Expr>,
    pub body: Vec<Stmt>,
    pub variables: OnceCell<Variables>,
}

#[derive(Debug)]
pub(crate) struct Parameter {
    pub name: Ident,
    pub kind: ParameterKind,
    pub annotation: Option<Expr>,
    pub default: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParameterKind {
    Plain,
    /// `*name`, which takes the remaining positional arguments.
    Rest,
    KeywordOnly,
}

#[derive(Debug)]
pub(crate) struct Class {
    pub name: Ident,
    pub decorators: Vec<Expr>,
    pub body: Vec<Stmt>,
}

impl Expr {
    pub fn as_name(&self) -> Option<&Name> {
        match &self.kind {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// The items of a tuple, or else the expression itself.
    pub fn items(&self) -> &[Expr] {
        match &self.kind {
            ExprKind::Tuple(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Visits the expressions directly below this one. A lambda's body is not among them.
    pub fn for_each_child<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        use ExprKind::*;
        match &self.kind {
            Name(_) | None | Ellipsis | Bool(_) | Int(_) | Float(_) | Imaginary(_) | Str(_) => {}
            Format(items) | Tuple(items) | And(items) | Or(items) => items.iter().for_each(visit),
            Starred(inner) | Styled(inner, _) | Unary(_, inner) | Attribute(inner, _) => visit(inner),
            Binary(first, links) => {
                [&**first].into_iter().chain(links.iter().map(|l| &l.right)).for_each(visit)
            }
            Compare(first, links) => {
                [&**first].into_iter().chain(links.iter().map(|l| &l.right)).for_each(visit)
            }
            Conditional(parts) | Slice(parts) => parts.iter().for_each(visit),
            Walrus(parts) | Index(parts) => parts.iter().for_each(visit),
            Call(callee, arguments) => {
                [&**callee].into_iter().chain(arguments.iter().map(|a| &a.value)).for_each(visit)
            }
            Lambda(function) => function.parameters.iter().filter_map(|p| p.default.as_ref()).for_each(visit),
            Generator(generator) | Comprehension(generator) => {
                for clause in &generator.clauses {
                    match clause {
                        Clause::For { target, iterable } => {
                            [iterable, target].into_iter().for_each(&mut *visit)
                        }
                        Clause::If(condition) => visit(condition),
                    }
                }
                visit(&generator.element);
            }
        }
    }

    /// Visits this expression and all below it.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        visit(self);
        self.for_each_child(&mut |child| child.walk(visit));
    }

    /// Visits the names that assigning to this target binds.
    pub fn for_each_bound<'a>(&'a self, visit: &mut dyn FnMut(&'a Name, Span)) {
        match &self.kind {
            ExprKind::Name(name) => visit(name, self.span),
            ExprKind::Tuple(_) | ExprKind::Starred(_) => {
                self.for_each_child(&mut |e| e.for_each_bound(visit))
            }
            _ => {}
        }
    }

    /// The variable at the root of `v.x[0]`.
    pub fn root(&self) -> Option<&Name> {
        match &self.kind {
            ExprKind::Attribute(base, _) => base.root(),
            ExprKind::Index(parts) => parts[0].root(),
            _ => self.as_name(),
        }
    }
}

impl Stmt {
    /// The blocks directly inside this statement, apart from the body of a `def` or `class`.
    pub fn blocks(&self) -> Vec<&[Stmt]> {
        match &self.kind {
            StmtKind::If { arms, otherwise } => {
                arms.iter().map(|arm| &arm.1[..]).chain([&otherwise[..]]).collect()
            }
            StmtKind::While { body, otherwise, .. } | StmtKind::For { body, otherwise, .. } => {
                vec![body, otherwise]
            }
            _ => Vec::new(),
        }
    }

    /// What this statement itself assigns to.
    pub fn targets(&self) -> &[Expr] {
        match &self.kind {
            StmtKind::Assign { targets, .. } => targets,
            StmtKind::Augmented { target, .. }
            | StmtKind::Annotated { target, .. }
            | StmtKind::For { target, .. } => std::slice::from_ref(target),
            _ => &[],
        }
    }

    /// The expressions that this statement itself evaluates, apart from its targets.
    pub fn operands(&self) -> Vec<&Expr> {
        match &self.kind {
            StmtKind::Expr(value)
            | StmtKind::Assign { value, .. }
            | StmtKind::Augmented { value, .. }
            | StmtKind::While { condition: value, .. }
            | StmtKind::For { iterable: value, .. } => vec![value],
            StmtKind::Return(value) | StmtKind::Raise(value) => value.iter().collect(),
            StmtKind::Assert(first, second)
            | StmtKind::Annotated { annotation: first, value: second, .. } => {
                [first].into_iter().chain(second).collect()
            }
            StmtKind::If { arms, .. } => arms.iter().map(|arm| &arm.0).collect(),
            StmtKind::Def(function) => {
                function.parameters.iter().filter_map(|p| p.default.as_ref()).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Visits every statement of `body`, nested ones too.
pub(crate) fn walk<'a>(body: &'a [Stmt], visit: &mut dyn FnMut(&'a Stmt)) {
    for statement in body {
        visit(statement);
        statement.blocks().into_iter().for_each(|block| walk(block, visit));
    }
}
