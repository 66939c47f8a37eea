//! Gives each block its own copy of a small array that many iterations update at places that data picks.

use itertools::Itertools;
use kcc_ir::Axis::X;
use kcc_ir::{Prim, ValueType};

use super::band::{Band, Tiling, assemble, wrap};
use super::grid::THREADS;
use crate::analysis::{Access, Use};
use crate::context::{Array, Context, Role};
use crate::map::{identity, is_identity};
use crate::tree::{ArrayId, Body, Expr, Frame, Head, Mode, Stmt, Tree, What};
use crate::{Scope, Tag};

/// The most bytes of a block's copy.
const ROOM: i64 = 16 << 10;
/// With fewer updates than this, the blocks would be too few.
const WORTHWHILE: i64 = 1 << 21;
/// How many times a thread goes round, so that a block has far more updates than bins.
const ROUNDS: i64 = 16;
const BANKS: i64 = 32;

pub struct Histogram {
    array: ArrayId,
    op: Prim,
    /// The bins that a copy has room for.
    room: i64,
}

impl Histogram {
    pub fn find(cx: &Context, band: &Band, all: &[Access]) -> Option<Histogram> {
        let own = band.body.declared();
        let (array, op) = all.iter().find_map(|access| match (access.how, access.place.indices()) {
            (Use::Update(op), Some([index])) if index.varies && !own.contains(&access.array) => {
                Some((access.array, op))
            }
            _ => None,
        })?;
        let ValueType::Scalar(ty) = cx[array].element else { return None };
        let is_update = |access: &Access| {
            access.how == Use::Update(op) && access.place.indices().is_some() && access.place.ty == ty
        };
        let most = ROOM / i64::from(ty.size());
        let room = cx[array].extents[0].as_int().map_or(most, |bins| bins.min(most));
        (ty.size() >= 4 && all.iter().filter(|access| access.array == array).all(is_update))
            .then_some(Histogram { array, op, room })
    }

    /// The launches for which [`Histogram::spread`] is possible, and pays.
    pub fn condition(&self, cx: &Context, band: &Band) -> Expr {
        cx[self.array].extents[0].le(self.room).and(Expr::from(WORTHWHILE).le(band.count()))
    }

    /// The band has one loop, of which a thread takes `lanes` neighbouring iterations.
    pub fn spread(&self, cx: &mut Context, mut band: Band, path: &[Frame], lanes: i64) -> Body {
        let (whole, span) = (cx[self.array].clone(), band.heads[0].span);
        let copy =
            Array::new(&format!("{}_block", whole.name), Role::Placed(Scope::Shared), whole.element.clone());
        // With room for it, each lane counts in a bank of its own.
        let banks = if self.room * i64::from(whole.element.size()) * BANKS <= 2 * ROOM { BANKS } else { 1 };
        let copy = cx.add(Array { extents: vec![self.room.into(), banks.into()], pad: Some(0), ..copy });

        let ty = whole.element.leaves()[0].1;
        let (nothing, total) = (identity(self.op, ty), cx.scalar(ty));
        let mut each_bin = |make: &dyn Fn(Head, Expr, Expr) -> Body| {
            let head = Head::new(cx.new_var("bin"), 0, &whole.extents[0], span);
            let (bank, bin) = (Head::new(cx.new_var("bank"), 0, banks, span), Expr::from(head.var));
            let own = Expr::element(copy, ty, vec![bin.clone(), (&bin + bank.var).modulo(banks)]);
            let mut body = make(bank, own, Expr::element(self.array, ty, vec![bin]));
            let tiling = Tiling::of(cx, &head, &mut body, path, Tag::Serial, &[(THREADS, Tag::Thread(X))]);
            assemble(vec![tiling], Vec::new(), body)
        };
        let clear =
            each_bin(&|bank, own, _| wrap([bank], vec![Stmt::store(&own, &nothing, Mode::Assign, span)]));
        let merge = each_bin(&|bank, own, all| {
            let add = |to: &Expr, value: &Expr| vec![Stmt::store(to, value, Mode::Update(self.op), span)];
            let start = vec![Stmt::store(&total, &nothing, Mode::Declare, span)];
            [
                start,
                wrap([bank], add(&total, &own)),
                Stmt::when(!&is_identity(self.op, &total), add(&all, &total)),
            ]
            .concat()
        });

        let parts = [
            (cx.parameter("histogram_rounds", ROUNDS, &[4, 8, 16, 32, 64]), Tag::Serial),
            ((16 / lanes).max(2), Tag::Ilp),
            (THREADS, Tag::Thread(X)),
            (lanes, Tag::Vector),
        ];
        let Tiling { outer, parts, guard } = band.tile_last(cx, path, Tag::Block(X), &parts);
        let bank = Expr::from(parts[2].var).modulo(banks);
        band.body.rewrite(|node| {
            let bin = node.indices().filter(|_| node.array() == self.array)?[0].clone();
            Some(node.moved(copy, [bin, bank.clone()]))
        });
        let count =
            wrap(parts.into_iter().sorted_by_key(|head| !head.tag.is_thread()), Stmt::when(guard, band.body));
        vec![outer.around([vec![What::Allocate(copy).at(span)], clear, count, merge].concat())]
    }
}
