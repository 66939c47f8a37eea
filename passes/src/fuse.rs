//! Fuses a product into each sum that uses it.
//!
//! The back ends do so only where no branch lies between the two, which misses the test of a `while` loop.
//! Preserves: everything but the rounding of the products that it fuses.

use kcc_ir::{Function, Inst, Op, Prim, Region, Rewrite, Rewriter, ValueDef};
use rustc_hash::FxHashMap;

/// `None` if the back end would find them all.
pub fn run(func: &Function) -> Option<Function> {
    let mut fused = FxHashMap::default();
    func.regions_under(func.body).for_each(|region| find(func, region, &mut fused));
    if fused.is_empty() {
        return None;
    }
    let mut pass = Fuse { r: Rewriter::new(func), fused };
    pass.body();
    Some(pass.r.b.func)
}

/// Notes the sums of a region whose product comes before one of its branches, and which operand that is.
fn find(func: &Function, region: Region, fused: &mut FxHashMap<Inst, usize>) {
    let (mut products, mut branches) = (FxHashMap::default(), 0);
    for &inst in &func[region].insts {
        let data = &func[inst];
        match data.op {
            Op::If => branches += 1,
            Op::Prim(Prim::Mul) if func.ty(data.args[0]).is_float() => products.extend([(inst, branches)]),
            Op::Prim(Prim::Add | Prim::Sub) => {
                let made = |at: usize| match func.def(data.args[at]) {
                    ValueDef::Result(product, _) => products.get(&product).map(|&before| (at, before)),
                    _ => None,
                };
                let (first, second) = (made(0), made(1));
                if first.into_iter().chain(second).all(|product| product.1 < branches) {
                    fused.extend(first.or(second).map(|product| (inst, product.0)));
                }
            }
            _ => {}
        }
    }
}

struct Fuse<'a> {
    r: Rewriter<'a>,
    fused: FxHashMap<Inst, usize>,
}

impl<'a> Rewrite<'a> for Fuse<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let (old, Some(&at)) = (self.r.old, self.fused.get(&inst)) else { return self.copy(inst) };
        let (sum, product) = (&old[inst], old.producer(old[inst].args[at]).expect("it was found as one"));
        let mut args = self.r.get_all(&[product.args[0], product.args[1], sum.args[1 - at]]);
        if sum.op == Op::Prim(Prim::Sub) {
            let negated = if at == 0 { 2 } else { 0 };
            args[negated] = self.r.b.prim(Prim::Neg, &[args[negated]]);
        }
        let result = self.r.b.prim(Prim::Fma, &args);
        self.r.bind(sum.results[0], result);
    }
}
