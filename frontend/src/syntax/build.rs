//! The grammar's actions: they make nodes and apply the rules that a grammar states badly.

use super::ast::*;
use super::literal;
use crate::diagnostic::{Code, Diagnostic};
use crate::limits;
use itertools::Itertools;
use kcc_ir::{FileId, Span};
use std::cell::OnceCell;
use std::iter::Peekable;
use std::rc::Rc;
use unicode_normalization::UnicodeNormalization;

/// An operand with its bounds, which include any brackets around it.
type Operand = (u32, Expr, u32);

/// The state of one parse. An action that fails records the first error and carries on.
pub(crate) struct Build<'a> {
    pub(super) file: FileId,
    pub(super) text: &'a str,
    pub(super) error: OnceCell<Diagnostic>,
}

/// A name as Python compares it.
pub(super) fn normalise(name: &str) -> Name {
    if name.is_ascii() { name.into() } else { name.nfkc().collect::<String>().into() }
}

fn precedence(op: BinaryOp) -> u8 {
    match op {
        BinaryOp::Or => 1,
        BinaryOp::Xor => 2,
        BinaryOp::And => 3,
        BinaryOp::Shl | BinaryOp::Shr => 4,
        BinaryOp::Add | BinaryOp::Sub => 5,
        _ => 6,
    }
}

impl Build<'_> {
    pub(super) fn span(&self, start: u32, end: u32) -> Span {
        Span { file: self.file, start, end }
    }

    pub(super) fn slice_of(&self, start: u32, end: u32) -> &str {
        &self.text[start as usize..end as usize]
    }

    pub(super) fn fail(&self, code: Code, message: impl Into<String>, span: Span) {
        self.error.get_or_init(|| Diagnostic::new(code, message, span));
    }

    pub(super) fn ident(&self, start: u32, end: u32) -> Ident {
        let text = self.slice_of(start, end);
        let fits = |&(at, c): &(usize, char)| match at {
            0 => c == '_' || unicode_ident::is_xid_start(c),
            _ => unicode_ident::is_xid_continue(c),
        };
        if let Some((at, c)) = text.char_indices().find(|c| !fits(c)) {
            let at = start + at as u32;
            let message = format!("the character `{c}` (U+{:04X}) cannot be used here", c as u32);
            self.fail(Code::Syntax, message, self.span(at, at + c.len_utf8() as u32));
        }
        Ident { name: normalise(text), span: self.span(start, end) }
    }

    pub(super) fn expr(&self, start: u32, kind: ExprKind, end: u32) -> Expr {
        let expr = Expr { kind, span: self.span(start, end), height: 0 };
        let mut below = 0;
        expr.for_each_child(&mut |child| below = below.max(child.height));
        self.above(below, expr)
    }

    /// Sets the height of `expr`, and cuts the tree off at the limit so that no walk can overflow the stack.
    fn above(&self, below: usize, expr: Expr) -> Expr {
        if below < limits::EXPRESSION_DEPTH {
            return Expr { height: expr.height.max(below + 1), ..expr };
        }
        let message = format!("this expression nests deeper than the limit of {}", limits::EXPRESSION_DEPTH);
        self.fail(Code::Limit, message, expr.span);
        Expr { kind: ExprKind::None, span: expr.span, height: 0 }
    }

    /// The only item, or else a node of `kind` that holds them all.
    pub(super) fn several(
        &self,
        start: u32,
        mut items: Vec<Expr>,
        kind: fn(Vec<Expr>) -> ExprKind,
        end: u32,
    ) -> Expr {
        if items.len() == 1 { items.remove(0) } else { self.expr(start, kind(items), end) }
    }

    pub(super) fn binary(&self, start: u32, mut left: Expr, op: BinaryOp, right: Expr, end: u32) -> Expr {
        let (span, below) = (self.span(start, end), right.height);
        let link = Link { op, right, span };
        if let ExprKind::Binary(_, links) = &mut left.kind {
            links.push(link);
            return self.above(below, Expr { span, ..left });
        }
        self.expr(start, ExprKind::Binary(Box::new(left), vec![link]), end)
    }

    pub(super) fn arithmetic(&self, first: Operand, rest: Vec<(BinaryOp, Operand)>) -> Expr {
        self.climb(first, &mut rest.into_iter().peekable(), 0).1
    }

    /// Takes into `left` the operators that bind tighter than `floor`.
    fn climb<I>(&self, mut left: Operand, rest: &mut Peekable<I>, floor: u8) -> Operand
    where
        I: Iterator<Item = (BinaryOp, Operand)>,
    {
        while let Some((op, next)) = rest.next_if(|&(op, _)| precedence(op) > floor) {
            let (_, right, end) = self.climb(next, rest, precedence(op));
            left = (left.0, self.binary(left.0, left.1, op, right, end), end);
        }
        left
    }

    pub(super) fn comparison(&self, start: u32, first: Expr, links: Vec<(CompareOp, Expr, u32)>) -> Expr {
        let Some(&(_, _, end)) = links.last() else { return first };
        let links = links.into_iter().map(|(op, right, end)| Link { op, right, span: self.span(start, end) });
        self.expr(start, ExprKind::Compare(Box::new(first), links.collect()), end)
    }

    pub(super) fn slice(&self, start: u32, parts: [Option<Expr>; 3], end: u32) -> Expr {
        let parts = parts.map(|part| part.unwrap_or_else(|| self.expr(start, ExprKind::None, end)));
        self.expr(start, ExprKind::Slice(Box::new(parts)), end)
    }

    pub(super) fn number(&self, start: u32, end: u32) -> ExprKind {
        literal::number(self.slice_of(start, end)).unwrap_or_else(|(code, message)| {
            self.fail(code, message, self.span(start, end));
            ExprKind::None
        })
    }

    pub(super) fn call(&self, callee: Expr, arguments: Vec<Argument>) -> ExprKind {
        for (before, argument) in arguments.iter().tuple_windows() {
            if before.keyword.is_some() && argument.keyword.is_none() {
                self.fail(
                    Code::Syntax,
                    "a positional argument cannot follow a keyword argument",
                    argument.value.span,
                );
            }
        }
        ExprKind::Call(Box::new(callee), arguments)
    }

    pub(super) fn generator(&self, element: Expr, clauses: Vec<Clause>) -> Rc<Generator> {
        for clause in &clauses {
            if let Clause::For { target, .. } = clause {
                self.check_target(target);
            }
        }
        Rc::new(Generator { element, clauses })
    }

    pub(super) fn lambda(&self, start: u32, parameters: Vec<Parameter>, body: Expr, end: u32) -> Expr {
        let name = Ident { name: "lambda".into(), span: self.span(start, start + "lambda".len() as u32) };
        let below = body.height;
        let body = vec![Stmt { span: body.span, kind: StmtKind::Return(Some(body)) }];
        let function = self.function(name, Vec::new(), Vec::new(), parameters, None, body);
        self.above(below, self.expr(start, ExprKind::Lambda(function), end))
    }

    /// A bare `*` or `/` among the parameters.
    pub(super) fn marker(&self, start: u32, end: u32) -> Parameter {
        let name = Ident { name: self.slice_of(start, end).into(), span: self.span(start, end) };
        let kind = if &*name.name == "*" { ParameterKind::Rest } else { ParameterKind::Plain };
        Parameter { name, kind, annotation: None, default: None }
    }

    pub(super) fn function(
        &self,
        name: Ident,
        decorators: Vec<Expr>,
        type_parameters: Vec<Ident>,
        mut parameters: Vec<Parameter>,
        returns: Option<Expr>,
        body: Vec<Stmt>,
    ) -> Rc<Function> {
        let after_star = parameters.iter_mut().skip_while(|p| p.kind != ParameterKind::Rest).skip(1);
        after_star.for_each(|parameter| parameter.kind = ParameterKind::KeywordOnly);
        parameters.iter_mut().flat_map(|parameter| &mut parameter.annotation).for_each(|it| self.unquote(it));
        parameters.retain(|parameter| !matches!(&*parameter.name.name, "*" | "/"));
        if let Some(Ident { name, span }) =
            parameters.iter().map(|p| &p.name).duplicates_by(|p| &p.name).next()
        {
            self.fail(Code::Syntax, format!("there are two parameters called `{name}`"), *span);
        }
        let mut defaulted = parameters.iter().skip_while(|parameter| parameter.default.is_none());
        if let Some(late) = defaulted.find(|p| p.default.is_none() && p.kind == ParameterKind::Plain) {
            self.fail(
                Code::Syntax,
                "a parameter without a default cannot follow one with a default",
                late.name.span,
            );
        }
        Rc::new(Function {
            name,
            decorators,
            type_parameters,
            parameters,
            returns,
            body,
            variables: OnceCell::new(),
        })
    }

    /// Replaces a string annotation by the expression in it, if it is one.
    fn unquote(&self, annotation: &mut Expr) {
        let (start, end) = (annotation.span.start as usize + 1, annotation.span.end as usize - 1);
        if matches!(&annotation.kind, ExprKind::Str(text) if self.text.get(start..end) == Some(text))
            && let Ok(Ok([Stmt { kind: StmtKind::Expr(inner), .. }])) =
                super::parse_range(self.file, self.text, start..end).map(<[Stmt; 1]>::try_from)
        {
            *annotation = inner;
        }
    }

    pub(super) fn import_from(
        &self,
        level: usize,
        module: Vec<Ident>,
        members: Vec<(Ident, Option<Ident>)>,
    ) -> StmtKind {
        let import = |(member, alias)| Import { level, module: module.clone(), member: Some(member), alias };
        StmtKind::Import(members.into_iter().map(import).collect())
    }

    /// `a = b = value`, or a lone expression.
    pub(super) fn assignment(&self, mut targets: Vec<Expr>) -> StmtKind {
        let value = targets.pop().expect("the grammar gives at least one part");
        if targets.is_empty() { StmtKind::Expr(value) } else { StmtKind::Assign { targets, value } }
    }

    pub(super) fn statement(&self, start: u32, kind: StmtKind, end: u32) -> Stmt {
        let statement = Stmt { kind, span: self.span(start, end) };
        statement.targets().iter().for_each(|target| self.check_target(target));
        if let StmtKind::Augmented { target, .. } | StmtKind::Annotated { target, .. } = &statement.kind
            && matches!(target.kind, ExprKind::Tuple(_) | ExprKind::Starred(_))
        {
            self.fail(Code::Syntax, "this kind of assignment takes a single target", target.span);
        }
        statement
    }

    fn check_target(&self, target: &Expr) {
        match &target.kind {
            ExprKind::Name(_) | ExprKind::Attribute(..) | ExprKind::Index(_) => {}
            ExprKind::Tuple(_) | ExprKind::Starred(_) => target.for_each_child(&mut |e| self.check_target(e)),
            _ => self.fail(Code::Syntax, "cannot assign to this expression", target.span),
        }
    }
}
