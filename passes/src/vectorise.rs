//! Joins loads, and stores, of neighbouring places into accesses of up to 16 bytes.
//!
//! Requires: `offsets` and then `simplify` have run.
//! Preserves: the order of any two accesses that may touch one place, unless both are loads.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use kcc_ir::{
    Access, Effect, Expr, Function, HostOp, Inst, InstData, Op, ParamKind, Prim, Region, Rewrite, Rewriter,
    Space, Type, Value, Values,
};
use rustc_hash::FxHashMap;

use crate::contract::Contract;
use crate::flow::{self, Root};

const WIDEST: u32 = 16;

/// With a contract, arguments are required to be aligned wherever that widens an access.
pub fn run(func: &Function, contract: Option<&mut Contract>) -> Function {
    let mut planner = Planner { func, alignments: alignments(func), contract, joined: FxHashMap::default() };
    func.regions_under(func.body).for_each(|region| planner.region(region));
    let mut pass = Join { r: Rewriter::new(func), joined: planner.joined };
    pass.body();
    pass.r.b.func
}

/// For each integer, how many of its low bits are surely zero, up to what matters here.
fn alignments(func: &Function) -> SecondaryMap<Value, u32> {
    let mut zeros = SecondaryMap::new();
    for inst in func.walk(func.body).map(|inst| &func[inst]) {
        let of = |at: usize| low_zeros(func, &zeros, inst.args[at]);
        let (value, count) = match inst.op {
            Op::For(_) => (func[inst.regions[0]].params[0], of(0).min(of(2))),
            Op::Prim(Prim::Add | Prim::Sub | Prim::Or) => (inst.results[0], of(0).min(of(1))),
            Op::Prim(Prim::Mul) => (inst.results[0], of(0) + of(1)),
            Op::Prim(Prim::And) => (inst.results[0], of(0).max(of(1))),
            Op::Prim(Prim::Shl) => {
                (inst.results[0], of(0) + func.as_int(inst.args[1]).map_or(0, |by| by.clamp(0, 4) as u32))
            }
            Op::Cast => (inst.results[0], of(0)),
            _ => continue,
        };
        if func.ty(value).is_int() {
            zeros[value] = count.min(WIDEST.ilog2());
        }
    }
    zeros
}

fn low_zeros(func: &Function, zeros: &SecondaryMap<Value, u32>, value: Value) -> u32 {
    func.as_int(value).map_or(zeros[value], |constant| constant.trailing_zeros().min(WIDEST.ilog2()))
}

/// What accesses must share to be joined: all but their offsets.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    guard: Value,
    /// The base and terms of an `Element`, with its unit.
    address: (Values, u32),
    ty: Type,
    invariant: bool,
}

/// Accesses by offset, each with its position in the region.
type Group = BTreeMap<i64, (usize, Inst)>;

/// A wide access, made where its first load or last store was.
struct Wide {
    members: Vec<Inst>,
    place: Place,
    offset: i64,
}

struct Planner<'a, 'c> {
    func: &'a Function,
    alignments: SecondaryMap<Value, u32>,
    contract: Option<&'c mut Contract>,
    /// `None` for the members that another's wide access stands for.
    joined: FxHashMap<Inst, Option<Wide>>,
}

impl Planner<'_, '_> {
    /// The place and offset of an access of one value.
    fn place(&self, inst: &InstData) -> Option<(Place, i64)> {
        let (access, value) = match (&inst.op, &inst.args[..], &inst.results[..]) {
            (Op::Load(access), _, &[value]) | (Op::Store(access), &[_, _, value], _) => (access, value),
            _ => return None,
        };
        let (address, offset) = match self.func.producer(inst.args[1]) {
            Some(InstData { op: Op::Element { unit, offset }, args, .. }) => {
                ((args.clone(), if args.len() > 1 { *unit } else { 0 }), *offset)
            }
            _ => ((inst.args[1..2].into(), 0), 0),
        };
        let place =
            Place { guard: inst.args[0], address, ty: self.func.ty(value), invariant: access.invariant };
        (self.space(&place) != Space::Local).then_some((place, offset))
    }

    fn space(&self, place: &Place) -> Space {
        self.func.ty(place.address.0[0]).space().unwrap_or(Space::Generic)
    }

    fn region(&mut self, region: Region) {
        const MOST_OPEN: usize = 128;
        let func = self.func;
        let [mut loads, mut stores]: [Vec<(Place, Group)>; 2] = Default::default();
        for (at, &inst) in func[region].insts.iter().enumerate() {
            let data = &func[inst];
            if matches!(data.op.effect(), Effect::Pure | Effect::Check) {
                continue;
            }
            let (own, is_load) = (self.place(data), matches!(data.op, Op::Load(_)));
            let space = if data.op.is_guarded() && data.op.effect() != Effect::Sync {
                func.ty(data.args[1]).space()
            } else {
                None
            };
            let may_touch =
                |other: Space| space.is_none_or(|own| own == other || [own, other].contains(&Space::Generic));
            let is_free = matches!(data.op, Op::Load(access) if access.invariant);
            // Another store to the same place at a new offset touches nothing of the group's.
            let extends = |place: &Place, group: &Group| {
                !is_load && own.as_ref().is_some_and(|own| own.0 == *place && !group.contains_key(&own.1))
            };
            self.close(&mut stores, false, |space, place, group| {
                !is_free && may_touch(space) && !extends(place, group)
            });
            if !is_load || loads.len() > MOST_OPEN {
                self.close(&mut loads, true, |space, place, _| {
                    is_load || (may_touch(space) && !place.invariant)
                });
            }
            if let Some((place, offset)) = own {
                let open = if is_load { &mut loads } else { &mut stores };
                let found = open.iter().position(|group| group.0 == place).unwrap_or_else(|| {
                    open.push((place, Group::new()));
                    open.len() - 1
                });
                open[found].1.entry(offset).or_insert((at, inst));
            }
        }
        self.close(&mut loads, true, |_, _, _| true);
        self.close(&mut stores, false, |_, _, _| true);
    }

    /// Ends the groups that pass a test, and joins what can be joined in them.
    fn close(
        &mut self,
        open: &mut Vec<(Place, Group)>,
        are_loads: bool,
        test: impl Fn(Space, &Place, &Group) -> bool,
    ) {
        let ended: Vec<_> =
            open.extract_if(.., |(place, group)| test(self.space(place), place, group)).collect();
        for (place, mut group) in ended {
            while let Some((&offset, _)) = group.first_key_value() {
                let (size, count) = (i64::from(place.ty.size()), self.widest(&place, &group, offset));
                let members: Vec<_> =
                    (0..count).filter_map(|at| group.remove(&(offset + at * size))).collect();
                let positions = members.iter().copied();
                if let Some((_, leader)) =
                    if are_loads { positions.min() } else { positions.max() }.filter(|_| count > 1)
                {
                    let members: Vec<Inst> = members.iter().map(|member| member.1).collect();
                    self.joined.extend(members.iter().map(|&member| (member, None)));
                    self.joined.insert(leader, Some(Wide { members, place: place.clone(), offset }));
                }
            }
        }
    }

    /// How many of a group's accesses, from an offset on, make one aligned access.
    fn widest(&mut self, place: &Place, group: &Group, offset: i64) -> i64 {
        let size = i64::from(place.ty.size());
        let run = (0..i64::from(WIDEST) / size)
            .take_while(|at| group.contains_key(&offset.wrapping_add(at * size)))
            .count();
        let (terms, unit) = (&place.address.0[1..], place.address.1);
        let zeros = |term: &[Value]| {
            term.iter().map(|&factor| low_zeros(self.func, &self.alignments, factor)).sum::<u32>()
        };
        let limits = terms.chunks(2).map(|term| zeros(term) + unit.trailing_zeros());
        let bits = limits.fold((run as i64 * size).ilog2().min(offset.trailing_zeros()), u32::min);
        if 1 << bits <= size {
            1
        } else {
            (i64::from(self.align_base(place.address.0[0], 1 << bits)) / size).max(1)
        }
    }

    /// A base pointer's alignment, up to what is wanted.
    fn align_base(&mut self, base: Value, wanted: u32) -> u32 {
        let func = self.func;
        let is_root = func.producer(base).is_none_or(|inst| matches!(inst.op, Op::Address(_)));
        match flow::root(func, base).filter(|_| is_root) {
            Some(Root::Alloc(alloc)) => wanted.min(func.allocs[alloc].align),
            Some(Root::Slot(slot)) => {
                let mut params = func.signature.params.iter().zip(func.signature.slot_ranges());
                let known = match params.find(|param| param.1.start == slot).map(|param| &param.0.kind) {
                    Some(ParamKind::Array(array)) => array.element.align(),
                    _ => 1,
                };
                let Some(contract) = self.contract.as_mut().filter(|_| known < wanted) else {
                    return wanted.min(known);
                };
                contract.require(
                    Expr::Slot(slot as u32).op(HostOp::And, i64::from(wanted) - 1).op(HostOp::Eq, 0),
                );
                wanted
            }
            None => 1,
        }
    }
}

struct Join<'a> {
    r: Rewriter<'a>,
    joined: FxHashMap<Inst, Option<Wide>>,
}

impl<'a> Rewrite<'a> for Join<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let Some(wide) = self.joined.remove(&inst) else { return self.copy(inst) };
        let Some(Wide { members, place, offset }) = wide else { return };
        let (old, address) = (self.r.old, self.r.get_all(&place.address.0));
        let element = Op::Element { unit: place.address.1.max(1), offset };
        let pointer = self.r.b.emit(element, &address, &[self.r.b.ty(address[0])])[0];
        let access = Access { align: members.len() as u32 * place.ty.size(), invariant: place.invariant };
        let mut args = Values::from_slice(&[self.r.get(place.guard), pointer]);
        if let Op::Load(_) = old[inst].op {
            let results: Values = members.iter().map(|&member| old[member].results[0]).collect();
            let loaded = self.r.b.emit(Op::Load(access), &args, &self.r.types(&results));
            self.r.bind_all(&results, &loaded);
        } else {
            args.extend(members.iter().map(|&member| self.r.get(old[member].args[2])));
            self.r.b.emit(Op::Store(access), &args, &[]);
        }
    }
}
