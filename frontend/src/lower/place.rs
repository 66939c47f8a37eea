//! Subscripts and attributes as places, which can be read or assigned. Only the part that is named is touched.

use super::array::Array;
use super::frame::Variable;
use super::types::Ty;
use super::value::Val;
use super::{Lower, Res};
use crate::Code;
use crate::syntax::ast::{Expr, ExprKind, Ident};
use kcc_ir::Op;

pub(crate) enum Place {
    Value(Val),
    /// One element in memory, not yet loaded.
    Cell(Array),
    /// A variable of the current call, or a part of one.
    Variable {
        slot: usize,
        path: Vec<Key>,
        value: Val,
    },
}

pub(crate) enum Key {
    Index(Val),
    Field(usize),
}

impl Lower {
    pub fn place(&mut self, expr: &Expr) -> Res<Place> {
        match &expr.kind {
            ExprKind::Index(parts) => {
                let base = self.nested(|this| this.place(&parts[0]))?;
                let index = self.subscript(&parts[1])?;
                self.at(expr.span);
                self.index_place(base, index)
            }
            ExprKind::Attribute(base, name) => {
                let base = self.nested(|this| this.place(base))?;
                self.at(expr.span);
                self.attribute_place(base, name)
            }
            _ => {
                let value = self.eval(expr)?;
                Ok(match expr.as_name().and_then(|name| self.own_slot(name)) {
                    Some(slot) => Place::Variable { slot, path: Vec::new(), value },
                    None => Place::Value(value),
                })
            }
        }
    }

    /// The slot of a variable that can be assigned from here.
    pub fn own_slot(&self, name: &str) -> Option<usize> {
        let frame =
            self.calls.last().map(|call| call.frame).filter(|&frame| self.env.frame == Some(frame))?;
        self.frames[frame].slot(name)
    }

    pub fn read(&mut self, place: &Place) -> Val {
        match place {
            Place::Value(value) | Place::Variable { value, .. } => value.clone(),
            Place::Cell(cell) => self.load(cell),
        }
    }

    pub fn index(&mut self, val: &Val, index: &Val) -> Res<Val> {
        self.index_place(Place::Value(val.clone()), index.clone()).map(|place| self.read(&place))
    }

    fn index_place(&mut self, base: Place, index: Val) -> Res<Place> {
        // NumPy's way to name a record's field.
        if let (
            Val::Str(name),
            Place::Cell(_) | Place::Variable { value: Val::Struct(..) | Val::Array(_), .. },
        ) = (&index, &base)
        {
            return self.attribute_place(base, &Ident { name: (**name).into(), span: self.b.span });
        }
        if let Place::Cell(cell @ Array { element: Ty::Vec(lane, lanes), .. }) = &base {
            let mut lanes_view = self.with_unit_dividing(cell, lane.size());
            lanes_view.extents = vec![self.b.i64((*lanes).into())];
            lanes_view.strides = vec![self.b.i64((lane.size() / lanes_view.unit).into())];
            (lanes_view.element, lanes_view.align) = (Ty::Scalar(*lane), cell.align.min(lane.size()));
            return self.index_place(Place::Value(lanes_view.into()), index);
        }
        let item = match &self.read(&base) {
            Val::Array(array) => {
                let view = self.view(array, &index)?;
                return Ok(if view.rank() == 0 { Place::Cell(view) } else { Place::Value(view.into()) });
            }
            Val::Flat(array) => return self.flat_view(array, &index).map(Place::Cell),
            Val::Tuple(tuple) => self.pick(&tuple.items, &index)?,
            Val::Vec(lanes) => {
                self.pick(&lanes.iter().copied().map(Val::Scalar).collect::<Vec<_>>(), &index)?
            }
            Val::Str(text) => {
                let letters: Vec<Val> =
                    text.chars().map(|letter| Val::Str(letter.to_string().into())).collect();
                let picked = self.pick(&letters, &index)?;
                Val::Str(picked.items().iter().map(|letter| self.text(letter)).collect::<String>().into())
            }
            other => return self.subscripted_type(other, &index).map(Place::Value),
        };
        Ok(descend(base, Key::Index(index), item))
    }

    fn attribute_place(&mut self, base: Place, name: &Ident) -> Res<Place> {
        if let Place::Cell(cell) = &base
            && let Some((ty, offset)) = part_of(&cell.element, &name.name)
        {
            return Ok(Place::Cell(cell.part(ty, offset)));
        }
        let val = self.read(&base);
        Ok(match &val {
            Val::Struct(class, fields) if let Some(at) = class.field(&name.name) => {
                descend(base, Key::Field(at), fields[at].clone())
            }
            Val::Vec(lanes) if let Some(at) = lane_named(&name.name, lanes.len() as u32) => {
                descend(base, Key::Index(i64::from(at).into()), Val::Scalar(lanes[at as usize]))
            }
            _ => Place::Value(self.member(&val, name)?),
        })
    }

    /// Returns the slot of the variable, if a part of one was changed.
    pub fn write(&mut self, place: Place, target: &Expr, val: &Val) -> Res<Option<usize>> {
        self.at(target.span);
        match place {
            Place::Cell(cell) => self.store(&cell, val).map(|()| None),
            Place::Value(view @ Val::Array(_)) => {
                self.call_library("arrays", "assign", [view, val.clone()]).map(|_| None)
            }
            Place::Variable { slot, path, .. } => {
                let whole = self.variables()[slot].value.clone().unwrap_or(Val::Poison);
                let changed = self.with_part(&whole, &path, val)?;
                self.set_variable(slot, changed).map(|()| Some(slot))
            }
            Place::Value(_) => {
                let error = self.error(Code::ReadOnly, "this cannot be assigned");
                self.fail(error.note("only an array's elements and a function's own variables can change"))
            }
        }
    }

    fn with_part(&mut self, whole: &Val, path: &[Key], val: &Val) -> Res<Val> {
        let Some((key, rest)) = path.split_first() else { return Ok(val.clone()) };
        match (whole, key) {
            (Val::Struct(class, fields), &Key::Field(at)) => {
                let (changed, mut fields) = (self.with_part(&fields[at], rest, val)?, fields.to_vec());
                fields[at] = self.convert(&changed, &class.fields[at])?;
                Ok(Val::Struct(class.clone(), fields.into()))
            }
            (Val::Tuple(tuple), Key::Index(index)) => {
                let items =
                    self.replace(&tuple.items, index, &mut |this, item| this.with_part(item, rest, val))?;
                self.tuple(items)
            }
            (Val::Vec(lanes), Key::Index(index)) => {
                let (lane, items) =
                    (self.b.ty(lanes[0]), lanes.iter().copied().map(Val::Scalar).collect::<Vec<_>>());
                let items =
                    self.replace(&items, index, &mut |this, _| this.convert(val, &Ty::Scalar(lane)))?;
                self.convert(&Val::tuple(items), &Ty::Vec(lane, lanes.len() as u32))
            }
            _ => self.expected("a tuple, a vector or a struct", whole),
        }
    }

    /// Assigns a whole variable of the current call.
    pub fn set_variable(&mut self, slot: usize, mut val: Val) -> Res {
        if let Some((_, ty)) = self.frame().declared.iter().find(|each| each.0 == slot).cloned() {
            val = self.convert(&val, &ty)?;
        }
        if self.world.options.variables
            && let Val::Scalar(value) | Val::Weak(value) = val
            && !self.in_library()
            && let Some(function) = self.frame().function.clone()
        {
            self.b.emit(Op::Variable((*function.variables().names[slot].name).into()), &[value], &[]);
        }
        self.name_temporary(slot, &val);
        self.frame().variables[slot] = Variable::from(val);
        Ok(())
    }
}

fn descend(base: Place, key: Key, value: Val) -> Place {
    let Place::Variable { slot, mut path, .. } = base else { return Place::Value(value) };
    path.push(key);
    Place::Variable { slot, path, value }
}

fn lane_named(name: &str, lanes: u32) -> Option<u32> {
    ["x", "y", "z", "w"].iter().position(|lane| *lane == name).map(|at| at as u32).filter(|&at| at < lanes)
}

/// The type and the offset of a named part of an element.
pub(crate) fn part_of(element: &Ty, name: &str) -> Option<(Ty, u32)> {
    match (element, name) {
        (Ty::Struct(class), _) => {
            class.field(name).map(|at| (class.fields[at].clone(), class.layout.fields[at].offset))
        }
        (&Ty::Complex(part), "real") => Some((Ty::Scalar(part), 0)),
        (&Ty::Complex(part), "imag") => Some((Ty::Scalar(part), part.size())),
        (&Ty::Vec(lane, lanes), _) => lane_named(name, lanes).map(|at| (Ty::Scalar(lane), at * lane.size())),
        _ => None,
    }
}
