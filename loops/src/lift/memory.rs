//! Arrays, and the places that addresses stand for.

use itertools::Itertools;
use kcc_ir::{AtomicOp, InstData, Layout, Op, ParamKind, Prim, Space, Type, ValueDef, ValueType};

use super::Lifter;
use crate::analysis::{End, bound};
use crate::context::{Array, Role};
use crate::emit::on_host;
use crate::error::Result;
use crate::source::TEMPORARY;
use crate::tree::{ArrayId, Expr, Fill, Frame, Head, Kind, Mode, Stmt, What, heads};
use crate::{Problem, SourceArray};

/// The array that stands for one of the source's.
pub fn array_id(position: usize) -> ArrayId {
    ArrayId(ArrayId::OUTPUT.0 + 1 + position as u32)
}

fn base(array: ArrayId, space: Space) -> Expr {
    Expr::node(Kind::Base(array), Vec::new(), Type::Ptr(space))
}

/// A number of bytes, as multiples of an array's strides and the rest.
struct Offset {
    along: Vec<Expr>,
    rest: Expr,
}

impl Offset {
    /// Adds `scale * term`, unless that is not linear in the array's own strides.
    fn add(&mut self, array: ArrayId, term: &Expr, scale: Expr) -> Option<()> {
        let has_stride =
            |expr: &Expr| expr.nodes().any(|node| matches!(node.kind, Kind::Stride(of, _) if of == array));
        match (&term.kind, term.as_prim()) {
            _ if !has_stride(term) => self.rest = &self.rest + term * scale,
            (Kind::Stride(_, axis), _) => self.along[*axis] = &self.along[*axis] + scale,
            (Kind::Sum { .. }, _) => {
                let (terms, constant) = term.terms();
                self.rest = &self.rest + &scale * constant;
                return terms.iter().try_for_each(|(factor, atom)| self.add(array, atom, &scale * *factor));
            }
            (_, Some((Prim::Mul, [a, b] | [b, a]))) if !has_stride(b) => {
                return self.add(array, a, times(&scale, b));
            }
            _ => return None,
        }
        Some(())
    }
}

/// A product whose constant factors stay outside, where they can be divided out again.
fn times(a: &Expr, b: &Expr) -> Expr {
    let split = |expr: &Expr| match expr.terms() {
        (terms, 0) if terms.len() == 1 => terms[0].clone(),
        _ => (1, expr.clone()),
    };
    let ((x, a), (y, b)) = (split(a), split(b));
    a * b * x.wrapping_mul(y)
}

impl Lifter<'_> {
    pub(super) fn declare_arrays(&mut self) {
        let slots = self.func.signature.slots();
        for array in &self.source.arrays {
            let slot = match self.func.def(array.data) {
                ValueDef::Param(_, slot) => Some(slot),
                _ => None,
            };
            let role = slot.map_or(Role::Temporary, Role::Param);
            let id = self.cx.add(Array::new(&array.name, role, array.element.clone()));
            if let Some(slot) = slot {
                let kind = &self.func.signature.params[slots[slot as usize].param].kind;
                self.cx[id].fortran = matches!(kind, ParamKind::Array(array) if array.layout == Layout::F);
                self.cx[id].extents = self.get_all(&array.extents);
                self.values.insert(array.data, base(id, Space::Global));
            }
        }
    }

    /// The arguments' shapes, once their annotations have been lifted.
    pub(super) fn describe_arguments(&mut self) {
        for (position, array) in self.source.arrays.iter().enumerate() {
            let id = array_id(position);
            if !self.cx[id].is_param() {
                continue;
            }
            let extents = self.get_all(&array.extents);
            let stride =
                |axis| self.strides[&Expr::node(Kind::Stride(id, axis), Vec::new(), Type::I64)].clone();
            (self.cx[id].extents, self.cx[id].strides) = if self.flat.contains(&id) {
                (vec![Expr::product(&extents)], vec![1.into()])
            } else {
                (extents, (0..array.strides.len()).map(stride).collect())
            };
        }
    }

    fn is_dense(&self, array: ArrayId) -> bool {
        let Role::Param(slot) = self.cx[array].role else { return true };
        let signature = &self.func.signature;
        let kind = &signature.params[signature.slots()[slot as usize].param].kind;
        matches!(kind, ParamKind::Array(array) if array.layout != Layout::Strided)
    }

    /// One of the instructions that [`SourceArray`] adds.
    pub(super) fn marker(&mut self, inst: &InstData, args: Vec<Expr>) -> Result<()> {
        let result = inst.results[0];
        let is_it = |array: &&SourceArray| array.data == result || array.strides.contains(&result);
        let (position, array) =
            self.source.arrays.iter().find_position(is_it).expect("the source lists its arrays");
        let id = array_id(position);
        if inst.op == Op::Extern(TEMPORARY.into()) {
            self.values.insert(result, base(id, Space::Global));
            return self.temporary(id, array, args);
        }
        let axis = array.strides.iter().position(|&stride| stride == result).expect("it is a stride");
        let opaque = Expr::node(Kind::Stride(id, axis), Vec::new(), Type::I64);
        self.strides.insert(opaque.clone(), args[0].clone());
        self.values.insert(result, if self.flat.contains(&id) { args[0].clone() } else { opaque });
        Ok(())
    }

    fn temporary(&mut self, id: ArrayId, array: &SourceArray, mut extents: Vec<Expr>) -> Result<()> {
        let varies = |extent: &Expr| on_host(extent, &|_| None).is_none();
        if extents.len() > 1 && extents.iter().any(varies) {
            self.flat.insert(id);
        }
        let room: Vec<Expr> =
            extents.iter().map(|extent| self.room_for(extent, &array.name)).try_collect()?;
        self.cx[id].extents = if self.flat.contains(&id) { vec![Expr::product(&room)] } else { room };
        self.push(What::Allocate(id));
        if array.zeroed {
            if self.flat.contains(&id) {
                extents = vec![Expr::product(&extents)];
            }
            self.clear(id, array, &extents);
        }
        Ok(())
    }

    /// An extent that the host knows and that is enough in every iteration.
    fn room_for(&mut self, extent: &Expr, name: &str) -> Result<Expr> {
        let most = bound(extent, End::Most, heads(&self.path));
        if let Some(most) = most.filter(|most| on_host(most, &|_| None).is_some()) {
            return Ok(most.greatest(0));
        }
        if heads(&self.path).next().is_some() {
            let message = format!("the size of `{name}` has no bound that is known before the loops start");
            return Err(Problem::new("temporary-size", self.span, message)
                .help("give it its greatest size, or make it outside the loops"));
        }
        let var = self.cx.new_var(&format!("{name}_size"));
        self.cx.fetched.push(var);
        self.push(What::Fetch { var, value: extent.clone() });
        Ok(Expr::from(var).greatest(0))
    }

    fn clear(&mut self, id: ArrayId, array: &SourceArray, extents: &[Expr]) {
        let loops =
            extents.iter().map(|extent| Head::new(self.cx.new_var(""), 0, extent, self.span)).collect_vec();
        let zero = |(offset, ty): (u32, Type)| {
            let indices = loops.iter().map(|head| head.var.into());
            let args = [true.into(), i64::from(offset).into()].into_iter().chain(indices).collect();
            let place = Expr::node(Kind::Element { array: id, align: ty.size() }, args, ty);
            Stmt::store(&place, Expr::zero(ty), Mode::Assign, self.span)
        };
        let stores = array.element.leaves().into_iter().map(zero).collect();
        let nest = loops.iter().enumerate().rev().fold(stores, |body, (depth, head)| {
            vec![Head { fill: (depth == 0).then_some(Fill::Free), ..head.clone() }.around(body)]
        });
        self.out.extend(nest);
    }

    /// Notes the arrays whose addresses a value holds.
    pub(super) fn pin(&mut self, value: &Expr) {
        for node in value.ty.space().map(|_| value.nodes()).into_iter().flatten() {
            if let Kind::Base(array) = node.kind {
                self.cx[array].pinned = true;
            }
        }
    }

    pub(super) fn memory(&mut self, inst: &InstData, args: &[Expr]) -> Result<()> {
        let types = |values: &[kcc_ir::Value]| values.iter().map(|&value| self.func.ty(value)).collect_vec();
        match inst.op {
            Op::Load(access) => {
                for (place, &result) in
                    self.places(args, &types(&inst.results), access.align).iter().zip(&inst.results)
                {
                    let loaded = self.hold(place);
                    self.bind(result, loaded);
                }
            }
            Op::Store(access) => {
                for (place, value) in
                    self.places(args, &types(&inst.args[2..]), access.align).iter().zip(&args[2..])
                {
                    self.store(place, value.clone(), Mode::Assign);
                }
            }
            Op::Atomic(op, ..) => {
                let ty = inst.results.first().map_or_else(|| args[2].ty, |&old| self.func.ty(old));
                let place = self.places(args, &[ty], ty.size()).remove(0);
                let old = self.hold(&place);
                if let Some(new) = after_atomic(op, &old, &args[2..]) {
                    self.store(&place, new, Mode::Assign);
                }
                self.values.extend(inst.results.first().map(|&result| (result, old)));
            }
            _ => self.address(inst)?,
        }
        Ok(())
    }

    fn address(&mut self, inst: &InstData) -> Result<()> {
        let Op::Address(alloc) = inst.op else { unreachable!("an instruction on memory") };
        let data = &self.func.allocs[alloc];
        let (role, space) = match (data.space, data.bytes) {
            (Space::Constant, _) => (Role::Constant(alloc), Space::Constant),
            (Space::Local, Some(_)) => (Role::Temporary, Space::Global),
            _ => {
                let problem =
                    Problem::new("threads-in-loops", self.span, "a loop kernel has no `shared` arrays");
                return Err(
                    problem.help("make a temporary with `empty`, and place it with `scope` in a schedule")
                );
            }
        };
        let extents = vec![(data.bytes.unwrap_or(0).div_ceil(data.align.into()) as i64).into()];
        let word = Type::int(8 * data.align.min(8), false);
        let element =
            if data.align > 8 { ValueType::Vec(word, data.align / 8) } else { ValueType::Scalar(word) };
        let id = self.cx.add(Array { extents, ..Array::new(&data.name, role, element) });
        if role == Role::Temporary {
            self.push(What::Allocate(id));
        }
        self.values.insert(inst.results[0], base(id, space));
        Ok(())
    }

    /// The places of consecutive values at `(guard, pointer)`.
    fn places(&mut self, args: &[Expr], types: &[Type], align: u32) -> Vec<Expr> {
        let place = |(at, &ty): (u32, &Type)| {
            let skip = at * ty.size();
            let kind = Kind::Op(Op::Element { unit: 1, offset: skip.into() });
            let pointer =
                if at == 0 { args[1].clone() } else { Expr::node(kind, vec![args[1].clone()], args[1].ty) };
            self.place(&args[0], &pointer, ty, 1 << (align | skip).trailing_zeros())
        };
        (0..).zip(types).map(place).collect()
    }

    fn place(&mut self, guard: &Expr, pointer: &Expr, ty: Type, align: u32) -> Expr {
        let chain = std::iter::successors(Some(pointer), |link| {
            matches!(link.kind, Kind::Op(Op::Element { .. })).then(|| &link.args[0])
        });
        let chain = chain.collect_vec();
        let array =
            if let Kind::Base(array) = chain[chain.len() - 1].kind { array } else { ArrayId::UNKNOWN };
        let indexed = (array != ArrayId::UNKNOWN).then(|| self.indices(array, &chain, guard, ty)).flatten();
        if let Some(indexed) = indexed {
            return Expr::node(Kind::Element { array, align }, [vec![guard.clone()], indexed].concat(), ty);
        }
        self.pin(pointer);
        Expr::node(Kind::Raw { array, align }, vec![guard.clone(), pointer.clone()], ty)
    }

    /// The offset into the element, then the indices.
    fn indices(&mut self, array: ArrayId, chain: &[&Expr], guard: &Expr, ty: Type) -> Option<Vec<Expr>> {
        let size = i64::from(self.cx[array].element.size());
        // An array that is found to be flat keeps its axes until the kernel is lifted again.
        let rank = self.cx[array].extents.len();
        let mut offset = Offset { along: vec![0.into(); rank], rest: 0.into() };
        for link in chain {
            let Kind::Op(Op::Element { unit, offset: bytes }) = link.kind else { continue };
            offset.rest = &offset.rest + bytes;
            for (index, stride) in link.args[1..].iter().tuples() {
                let term = times(&index.cast(Type::I64), &stride.cast(Type::I64));
                offset.add(array, &term, i64::from(unit).into())?;
            }
        }
        let mut indices: Vec<Expr> =
            offset.along.iter().map(|bytes| bytes.divided_exactly(size)).collect::<Option<_>>()?;
        let mut inner = offset.rest;
        if rank == 1 && self.is_dense(array) {
            let (terms, constant) = inner.terms();
            let whole = terms
                .into_iter()
                .filter(|term| term.0 % size == 0)
                .map(|(factor, atom)| (factor / size, atom));
            let whole = Expr::sum(whole, constant.div_euclid(size));
            (inner, indices[0]) = (inner - &whole * size, &indices[0] + whole);
        }
        if !self.stays_inside(&inner, guard, size - i64::from(ty.size())) {
            if rank > 1 && self.is_dense(array) {
                self.flat.insert(array);
            }
            return None;
        }
        indices.insert(0, inner);
        Some(indices)
    }

    /// Whether an offset is from 0 to `most` wherever the guard holds.
    fn stays_inside(&self, offset: &Expr, guard: &Expr, most: i64) -> bool {
        if let Some(offset) = offset.as_int() {
            return (0..=most).contains(&offset);
        }
        let declared = |stmt: &Stmt| match &stmt.what {
            What::Store { place, value, mode: Mode::Declare } if place == guard => {
                Some(Frame::If(value.clone()))
            }
            _ => None,
        };
        let path = self.path.iter().cloned().chain(self.out.iter().rev().find_map(declared)).collect_vec();
        self.cx.proves(&offset.within(0, most + 1), &path)
    }
}

/// What an atomic operation stores when nothing runs beside it.
fn after_atomic(op: AtomicOp, old: &Expr, operands: &[Expr]) -> Option<Expr> {
    let (ty, value) = (old.ty, operands.last()?);
    let wide = if ty.is_float() && ty.size() == 2 { Type::F32 } else { ty };
    let apply = |prim| old.cast(wide).binary(prim, value.cast(wide)).cast(ty);
    let bits = |value: &Expr| value.bitcast(Type::int(8 * ty.size(), false));
    let one = || Expr::from(1).cast(ty);
    Some(match op {
        AtomicOp::Load | AtomicOp::Store | AtomicOp::Exch => value.clone(),
        AtomicOp::Cas => bits(old).equals(bits(&operands[0])).select(value, old),
        AtomicOp::Add => apply(Prim::Add),
        AtomicOp::Sub => apply(Prim::Sub),
        AtomicOp::Min => apply(if ty.is_float() { Prim::FMin } else { Prim::Min }),
        AtomicOp::Max => apply(if ty.is_float() { Prim::FMax } else { Prim::Max }),
        AtomicOp::And => apply(Prim::And),
        AtomicOp::Or => apply(Prim::Or),
        AtomicOp::Xor => apply(Prim::Xor),
        AtomicOp::Inc => bits(value).le(bits(old)).select(Expr::zero(ty), old + one()),
        AtomicOp::Dec => old.equals(Expr::zero(ty)).or(bits(value).lt(bits(old))).select(value, old - one()),
    })
}
