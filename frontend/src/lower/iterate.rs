//! Going through ranges, arrays, tuples and generators.

use super::frame::Fixed;
use super::looping::Changes;
use super::value::{Iterator, Range, Val};
use super::{Lower, Res};
use crate::syntax::ast::{BinaryOp, Clause, Expr, ExprKind, Generator};
use crate::{Code, limits};
use itertools::Itertools;
use kcc_ir::{ForInfo, Prim, Type, Value};
use std::rc::Rc;

/// What is done with each item.
pub(crate) type Each<'a> = &'a mut dyn FnMut(&mut Lower, Val) -> Res;

impl Lower {
    /// Runs `each` on every item. `target` gives the loop its name. With no `changes`, nothing may be left
    /// to run time.
    pub fn for_each(&mut self, iterable: &Val, target: &Expr, changes: Option<&Changes>, each: Each) -> Res {
        if let Val::Iterator(iterator) = iterable {
            match &**iterator {
                Iterator::Generator(generator, first, env) => {
                    let consumer = self.env;
                    let mut each = |this: &mut Lower, item| this.within(consumer, |this| each(this, item));
                    return self.in_frame(*env, None, |this| {
                        this.clauses(generator, 0, Some(first), changes, &mut each)
                    });
                }
                Iterator::Range(range)
                    if changes.is_some() && !(self.compile_time && self.trip_count(range).is_some()) =>
                {
                    let index = range.index;
                    return self.count(range, target, changes, &mut |this, at| {
                        let at = this.b.cast(at, index);
                        each(this, Val::Scalar(at))
                    });
                }
                _ => {}
            }
        }
        let length = self.length(iterable)?;
        if changes.is_none() || is_unrolled(iterable) || self.compile_time && self.is_constant(&length) {
            let count = self.int_in(&length, "the number of items", 0..=limits::UNROLL as i64)?;
            return (0..count).try_for_each(|at| {
                self.nested(|this| this.item(iterable, &at.into()).and_then(|item| each(this, item)))
            });
        }
        let (start, stop, step) = (self.b.i64(0), self.scalar(&length, Type::I64)?, self.b.i64(1));
        let range = Range { start, stop, step, info: ForInfo::default(), index: Type::I64 };
        self.count(&range, target, changes, &mut |this, at| {
            this.item(iterable, &Val::Scalar(at)).and_then(|item| each(this, item))
        })
    }

    fn count(
        &mut self,
        range: &Range,
        target: &Expr,
        changes: Option<&Changes>,
        each: &mut dyn FnMut(&mut Lower, Value) -> Res,
    ) -> Res {
        let name = target.items().first().and_then(Expr::as_name).map(|name| (**name).into());
        let info = ForInfo { name, ..range.info.clone() };
        let changes = changes.expect("only a loop's statement runs at run time");
        self.repeat(Some((range, info)), changes, &mut |this, at| {
            each(this, at.expect("a range gives an index"))
        })
    }

    fn clauses(
        &mut self,
        generator: &Generator,
        at: usize,
        first: Option<&Val>,
        changes: Option<&Changes>,
        each: Each,
    ) -> Res {
        match generator.clauses.get(at) {
            None => self.eval(&generator.element).and_then(|item| each(self, item)),
            Some(Clause::If(condition)) => {
                let condition = self.condition(condition)?;
                if changes.is_none() && self.b.func.as_int(condition).is_none() {
                    return self
                        .refuse(Code::NotConstant, "the number of items must be known at compile time");
                }
                let arm = |this: &mut Lower, taken: bool| match taken {
                    true => this.clauses(generator, at + 1, None, changes, each).map(|()| Val::None),
                    false => Ok(Val::None),
                };
                self.branch(condition, None, arm).map(drop)
            }
            Some(Clause::For { target, iterable }) => {
                let items = first.cloned().map_or_else(|| self.eval(iterable), Ok)?;
                self.at(iterable.span);
                self.for_each(&items, target, changes, &mut |this, item| {
                    // A frame for each item, so that a lambda keeps the item that it was made with.
                    this.in_frame(this.env, None, |this| {
                        this.bind_fixed(target, item)?;
                        this.clauses(generator, at + 1, None, changes, each)
                    })
                })
            }
        }
    }

    fn bind_fixed(&mut self, target: &Expr, value: Val) -> Res {
        self.at(target.span);
        match (&target.kind, self.env.frame) {
            (ExprKind::Name(name), Some(frame)) => {
                self.frames[frame].fixed.push(Fixed { name: name.clone(), value, span: target.span });
                Ok(())
            }
            (ExprKind::Tuple(targets), _) => self
                .unpack(targets, &value)?
                .into_iter()
                .try_for_each(|(target, item)| self.bind_fixed(target, item)),
            _ => self.refuse(Code::Unsupported, "a generator's target must be a name or a tuple of names"),
        }
    }

    pub fn generator(&mut self, generator: &Rc<Generator>) -> Res<Val> {
        let Some(Clause::For { iterable, .. }) = generator.clauses.first() else {
            unreachable!("the grammar starts a generator with `for`");
        };
        let first = self.eval(iterable)?;
        Ok(Val::Iterator(Rc::new(Iterator::Generator(generator.clone(), first, self.capture()))))
    }

    /// All the items of something whose length is known now.
    pub fn collect(&mut self, iterable: &Val) -> Res<Vec<Val>> {
        if let Val::Tuple(tuple) = iterable {
            return Ok(tuple.items.clone());
        }
        let (mut items, target) = (Vec::new(), Expr { kind: ExprKind::None, span: self.b.span, height: 0 });
        self.for_each(iterable, &target, None, &mut |this, item| {
            items.push(item);
            if items.len() > limits::ITEMS {
                this.over_limit("items in a tuple", limits::ITEMS)
            } else {
                Ok(())
            }
        })?;
        Ok(items)
    }

    /// Pairs each target with its item.
    pub fn unpack<'a>(&mut self, targets: &'a [Expr], value: &Val) -> Res<Vec<(&'a Expr, Val)>> {
        let star = targets.iter().position(|target| matches!(target.kind, ExprKind::Starred(_)));
        let mut items = match value {
            Val::Array(array)
                if array.rank() > 0 && star.is_none() && self.b.func.as_int(array.extents[0]).is_none() =>
            {
                let count = self.b.i64(targets.len() as i64);
                let fits = self.b.binary(Prim::Eq, array.extents[0], count);
                self.check(fits, "cannot unpack {} items into {} targets", &[array.extents[0], count]);
                (0..targets.len() as i64).map(|at| self.item(value, &at.into())).try_collect()?
            }
            Val::Tuple(_) | Val::Vec(_) | Val::Array(_) | Val::Iterator(_) => self.collect(value)?,
            _ => return self.expected(&format!("a tuple of {} to unpack", targets.len()), value),
        };
        let found = items.len();
        if let Some(star) = star.filter(|_| found + 1 >= targets.len()) {
            let rest = Val::tuple(items.drain(star..star + found + 1 - targets.len()));
            items.insert(star, rest);
        }
        if items.len() != targets.len() {
            return self
                .refuse(Code::Type, format!("cannot unpack {found} items into {} targets", targets.len()));
        }
        let plain =
            |target: &'a Expr| if let ExprKind::Starred(inner) = &target.kind { inner } else { target };
        Ok(targets.iter().map(plain).zip(items).collect())
    }

    pub fn length(&mut self, val: &Val) -> Res<Val> {
        match val {
            Val::Tuple(tuple) => Ok((tuple.items.len() as i64).into()),
            Val::Vec(lanes) => Ok((lanes.len() as i64).into()),
            Val::Str(text) => Ok((text.chars().count() as i64).into()),
            Val::Array(array) if array.bounded && array.rank() > 0 => Ok(Val::Scalar(array.extents[0])),
            Val::Flat(array) => Ok(Val::Scalar(self.size(array))),
            Val::Iterator(iterator) => match &**iterator {
                Iterator::Range(range) => Ok(Val::Scalar(self.trips(range.start, range.stop, range.step))),
                Iterator::Enumerate(items, _) => self.length(items),
                Iterator::Zip(all) => {
                    let lengths =
                        all.iter().map(|items| self.length(items).and_then(|it| self.scalar(&it, Type::I64)));
                    let lengths: Vec<Value> = lengths.try_collect()?;
                    Ok(lengths
                        .into_iter()
                        .reduce(|a, b| self.b.binary(Prim::Min, a, b))
                        .map_or(0.into(), Val::Scalar))
                }
                Iterator::Generator(..) => {
                    let error = self.error(
                        Code::Unsupported,
                        "a generator has no length, and cannot be zipped or enumerated",
                    );
                    self.fail(error.help("apply `zip` or `enumerate` inside its `for` clause"))
                }
            },
            _ => self.expected("a range, a tuple, a vector or an array with axes", val),
        }
    }

    /// The item at a position that is within the length.
    fn item(&mut self, iterable: &Val, at: &Val) -> Res<Val> {
        let Val::Iterator(iterator) = iterable else { return self.index(iterable, at) };
        match &**iterator {
            Iterator::Range(range) => {
                let offset = self.binary(BinaryOp::Mul, at, &Val::Scalar(range.step))?;
                let item = self.binary(BinaryOp::Add, &Val::Scalar(range.start), &offset)?;
                Ok(self
                    .known_int(&item)
                    .filter(|_| matches!(at, Val::Int(_)))
                    .map_or(item, |known| Val::Int(known.into())))
            }
            Iterator::Enumerate(items, start) => {
                Ok(Val::tuple([self.binary(BinaryOp::Add, at, start)?, self.item(items, at)?]))
            }
            Iterator::Zip(all) => {
                all.iter().map(|items| self.item(items, at)).collect::<Res<Vec<_>>>().map(Val::tuple)
            }
            Iterator::Generator(..) => unreachable!("it has no length"),
        }
    }
}

/// The items of a tuple may differ in type, so each gets its own copy of the body.
fn is_unrolled(iterable: &Val) -> bool {
    match iterable {
        Val::Tuple(_) | Val::Vec(_) | Val::Str(_) => true,
        Val::Iterator(iterator) => match &**iterator {
            Iterator::Enumerate(items, _) => is_unrolled(items),
            Iterator::Zip(all) => all.iter().all(is_unrolled),
            _ => false,
        },
        _ => false,
    }
}
