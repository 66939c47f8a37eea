//! What a subscript means on arrays, tuples and vectors.

use super::array::Array;
use super::frame::Dialect;
use super::value::Val;
use super::{Lower, Res};
use crate::syntax::ast::{Expr, ExprKind};
use crate::{Code, limits};
use itertools::Itertools;
use kcc_ir::{Layout, Message, Prim, Type, Value};

impl Lower {
    /// Evaluates a subscript, and marks the negative indices that are written as constants.
    pub fn subscript(&mut self, expr: &Expr) -> Res<Val> {
        if let ExprKind::Tuple(items) = &expr.kind
            && !items.iter().any(|item| matches!(item.kind, ExprKind::Starred(_)))
        {
            return items.iter().map(|item| self.subscript(item)).collect::<Res<Vec<_>>>().map(Val::tuple);
        }
        let val = self.eval(expr)?;
        let is_negative = |item: &Val| self.known_int(item).is_some_and(|index| index < 0);
        if !val.items().iter().any(is_negative) || !self.is_written_constant(expr) {
            return Ok(val);
        }
        let mark = |item: &Val| match self.known_int(item).map(i64::try_from) {
            Some(Ok(index @ ..0)) => Val::FromEnd(index),
            _ => item.clone(),
        };
        Ok(if let Val::Tuple(_) = val { Val::tuple(val.items().iter().map(mark)) } else { mark(&val) })
    }

    /// Whether it names no variable, so that its meaning cannot depend on what happens to fold.
    fn is_written_constant(&self, expr: &Expr) -> bool {
        let is_variable = |name: &str| {
            self.chain(self.env).map(|frame| &self.frames[frame]).any(|frame| {
                frame.fixed(name).is_some()
                    || frame.slot(name).is_some_and(|slot| !frame.constants.contains(&slot))
            })
        };
        let mut constant = true;
        expr.walk(&mut |inner| constant &= !inner.as_name().is_some_and(|name| is_variable(name)));
        constant
    }

    /// An index as an `I64` that counts from the start.
    fn position(&mut self, index: &Val, extent: Value) -> Res<Value> {
        if let &Val::FromEnd(back) = index {
            let back = self.b.i64(back);
            return Ok(self.b.binary(Prim::Add, extent, back));
        }
        let value = self.integer(index, "an index")?;
        if self.env.dialect != Dialect::Numba || !self.real_type(index).is_some_and(Type::is_signed) {
            return Ok(value);
        }
        let zero = self.b.i64(0);
        let (negative, wrapped) =
            (self.b.binary(Prim::Lt, value, zero), self.b.binary(Prim::Add, value, extent));
        Ok(self.b.select(negative, wrapped, value))
    }

    /// Checks an index, and returns it with the guard that it leaves. `what` ends the message.
    pub fn checked(&mut self, index: &Val, extent: Value, guard: Value, what: &str) -> Res<(Value, Value)> {
        let value = self.position(index, extent)?;
        if self.unchecked {
            return Ok((value, guard));
        }
        let template = format!("index {{}} is out of range for {what}, whose length is {{}}");
        if let (Some(index), Some(extent)) = (self.b.func.as_int(value), self.b.func.as_int(extent))
            && !(0..extent).contains(&index)
        {
            self.warn_of_fault(Message::with_numbers(&template).render(&[index as u64, extent as u64]));
        }
        let site = self.site(Message::with_numbers(&template));
        Ok((value, self.b.bounds(site, guard, value, extent)))
    }

    pub fn warn_of_fault(&mut self, message: String) {
        if self.control_depth == 0 && !self.compile_time {
            self.report(
                self.error(Code::AlwaysFaults, format!("this faults whenever it runs: {message}")).warning(),
            );
        }
    }

    /// The view that a subscript selects; of rank 0 if it is an element.
    pub fn view(&mut self, array: &Array, subscript: &Val) -> Res<Array> {
        let items = subscript.items();
        let taken = items.iter().filter(|item| !matches!(item, Val::None | Val::Ellipsis)).count();
        self.note_indices(array, taken);
        if taken > array.rank() || items.iter().filter(|item| matches!(item, Val::Ellipsis)).count() > 1 {
            let (rank, ty) = (array.rank(), array.type_name());
            return self
                .refuse(Code::Index, format!("too many indices: `{ty}` takes at most {rank}, not {taken}"));
        }
        let mut view = Array { extents: Vec::new(), strides: Vec::new(), ..array.clone() };
        let mut axes = array.extents.iter().copied().zip(array.strides.iter().copied()).enumerate();
        let mut kept = Vec::new();
        for item in items {
            if let Val::None = item {
                kept.push((self.b.i64(1), self.b.i64(0)));
                continue;
            } else if let Val::Ellipsis = item {
                kept.extend(axes.by_ref().take(array.rank() - taken).map(|axis| axis.1));
                continue;
            }
            let (axis, (extent, stride)) = axes.next().expect("the indices were counted");
            let index = match item {
                Val::Slice(_) if !array.bounded => {
                    return self.refuse(Code::Index, "a pointer has no length to slice");
                }
                Val::Slice(parts) => {
                    let [start, length, step] = self.slice(parts, extent)?;
                    kept.push((length, self.b.binary(Prim::Mul, stride, step)));
                    start
                }
                &Val::FromEnd(index) if !array.bounded => self.b.i64(index),
                _ if !array.bounded => self.integer(item, "an index")?,
                _ => {
                    let name = array.name.as_ref().map_or("the array".into(), |name| format!("`{name}`"));
                    let what = if array.rank() == 1 { name } else { format!("axis {axis} of {name}") };
                    let (index, guard) = self.checked(item, extent, view.guard, &what)?;
                    view.guard = guard;
                    index
                }
            };
            if !matches!(item, Val::Slice(_)) || self.b.func.as_int(index) != Some(0) {
                view.terms.push((index, stride));
            }
        }
        (view.extents, view.strides) = kept.into_iter().chain(axes.map(|axis| axis.1)).unzip();
        if view.rank() > limits::RANK {
            return self.over_limit("axes", limits::RANK);
        }
        // Leading indices, and then one slice with no step, leave no gaps.
        let rest = items
            .iter()
            .skip_while(|item| self.is_integer(item) || matches!(item, Val::FromEnd(_)))
            .collect_vec();
        let is_plain = |item: &Val| matches!(item, Val::Slice(parts) if matches!(parts[2], Val::None));
        if array.layout != Layout::C || rest.len() > 1 || !rest.into_iter().all(is_plain) {
            view.layout = Layout::Strided;
        }
        Ok(view)
    }

    /// The element at a position in C order.
    pub fn flat_view(&mut self, array: &Array, index: &Val) -> Res<Array> {
        let mut cell = Array { extents: Vec::new(), strides: Vec::new(), ..array.clone() };
        let (size, name) = (
            self.size(array),
            array.name.as_ref().map_or("the array".into(), |name| format!("`{name}.flat`")),
        );
        let (mut rest, guard) = self.checked(index, size, array.guard, &name)?;
        let mut terms = Vec::new();
        for axis in (0..array.rank()).rev() {
            if axis == 0 {
                terms.push((rest, array.strides[axis]));
                break;
            }
            if array.layout == Layout::C {
                // Not the last axis's own stride: a loop kernel takes an index along that to stay in its row.
                terms.push((rest, self.b.i64((array.element.size() / array.unit).into())));
                break;
            }
            terms.push((self.b.binary(Prim::Mod, rest, array.extents[axis]), array.strides[axis]));
            rest = self.b.binary(Prim::FloorDiv, rest, array.extents[axis]);
        }
        cell.terms.extend(terms.into_iter().rev());
        Ok(Array { guard, ..cell })
    }

    /// The start, length and step of a slice, by Python's rules.
    fn slice(&mut self, [start, stop, step]: &[Val; 3], extent: Value) -> Res<[Value; 3]> {
        let (zero, one, minus_one) = (self.b.i64(0), self.b.i64(1), self.b.i64(-1));
        if let (Val::None, Val::None, Val::None) = (start, stop, step) {
            return Ok([zero, extent, one]);
        }
        let step = if let Val::None = step { one } else { self.step(step)? };
        let backwards = self.b.binary(Prim::Lt, step, zero);
        let least = self.b.select(backwards, minus_one, zero);
        let most = self.b.binary(Prim::Add, extent, least);
        let mut bound = |val: &Val, forwards: Value, otherwise: Value| {
            if let Val::None = val {
                return Ok(self.b.select(backwards, otherwise, forwards));
            }
            let given = self.saturated(val, "a slice's bound")?;
            let (negative, from_end) =
                (self.b.binary(Prim::Lt, given, zero), self.b.binary(Prim::Add, given, extent));
            let (raised, lowered) =
                (self.b.binary(Prim::Max, from_end, least), self.b.binary(Prim::Min, given, most));
            Ok(self.b.select(negative, raised, lowered))
        };
        let (start, stop) = (bound(start, least, most)?, bound(stop, most, least)?);
        Ok([start, self.trips(start, stop, step), step])
    }

    /// The step of a range or a slice, which must not be zero.
    pub fn step(&mut self, val: &Val) -> Res<Value> {
        if matches!(val, Val::Int(_)) && self.known_int(val) == Some(0) {
            return self.refuse(Code::Arguments, "a step cannot be zero");
        }
        let (step, zero) = (self.saturated(val, "a step")?, self.b.i64(0));
        let moves = self.b.binary(Prim::Ne, step, zero);
        self.check(moves, "the step is zero", &[]);
        Ok(step)
    }

    /// The length of `range(start, stop, step)`.
    pub fn trips(&mut self, start: Value, stop: Value, step: Value) -> Value {
        let trips = if self.b.func.as_int(step) == Some(1) {
            self.b.binary(Prim::Sub, stop, start)
        } else {
            let behind = self.b.binary(Prim::Sub, start, stop);
            let negated = self.b.binary(Prim::FloorDiv, behind, step);
            self.b.prim(Prim::Neg, &[negated])
        };
        let zero = self.b.i64(0);
        self.b.binary(Prim::Max, trips, zero)
    }

    /// The position in a tuple or a vector that a known index names. `None` if it is left to run time.
    fn known_position(&mut self, index: &Val, length: usize) -> Res<Option<usize>> {
        let position = match *index {
            Val::FromEnd(back) => i128::from(back) + length as i128,
            _ => match self.known_int(index) {
                Some(position) => position,
                None => return Ok(None),
            },
        };
        match usize::try_from(position) {
            Ok(position) if position < length => Ok(Some(position)),
            // A variable's value is checked at run time, even if it happens to be known.
            _ if length > 0 && !matches!(index, Val::Int(_) | Val::FromEnd(_)) => Ok(None),
            _ if length > 0 && position < 0 && matches!(index, Val::Int(_)) => Ok(None),
            _ => self.refuse(Code::Index, format!("this index is out of range for {length} items")),
        }
    }

    /// Whether a run-time index names each item.
    fn hits(&mut self, index: &Val, length: usize) -> Res<Vec<Value>> {
        let (extent, always) = (self.b.i64(length as i64), self.b.bool(true));
        let (index, _) = self.checked(index, extent, always, "a tuple or vector")?;
        let hit = |at: usize| {
            let at = self.b.i64(at as i64);
            self.b.binary(Prim::Eq, index, at)
        };
        Ok((0..length).map(hit).collect())
    }

    /// An item, or a slice, of a tuple's or a vector's items.
    pub fn pick(&mut self, items: &[Val], index: &Val) -> Res<Val> {
        if let Val::Slice(parts) = index {
            let extent = self.b.i64(items.len() as i64);
            let known = self.slice(parts, extent)?.map(|part| self.b.func.as_int(part));
            let [Some(start), Some(length), Some(step)] = known else {
                return self.refuse(Code::NotConstant, "a slice of a tuple must be known at compile time");
            };
            return Ok(Val::tuple((0..length).map(|at| items[(start + at * step) as usize].clone())));
        }
        if let Some(position) = self.known_position(index, items.len())? {
            return Ok(items[position].clone());
        }
        let Some((last, others)) = items.split_last() else {
            return self.refuse(Code::Index, "this tuple is empty");
        };
        let hits = self.hits(index, items.len())?;
        others.iter().zip(hits).try_rfold(last.clone(), |rest, (item, hit)| self.select(hit, item, &rest))
    }

    /// The items, with one of them changed.
    pub fn replace(
        &mut self,
        items: &[Val],
        index: &Val,
        change: &mut dyn FnMut(&mut Self, &Val) -> Res<Val>,
    ) -> Res<Vec<Val>> {
        let mut items = items.to_vec();
        if let Some(position) = self.known_position(index, items.len())? {
            items[position] = change(self, &items[position])?;
            return Ok(items);
        }
        for (hit, item) in self.hits(index, items.len())?.into_iter().zip(&mut items) {
            let changed = change(self, item)?;
            *item = self.select(hit, &changed, item)?;
        }
        Ok(items)
    }
}
