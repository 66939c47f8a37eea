//! Copies the library's product kernel into a launch, with the loops' own statements for each of its results.

use kcc_ir::{Builder, FunctionKind, Inst, Op, Prim, Rewrite, Rewriter, Value};

use super::launch::Emitter;
use crate::MatrixUnit;
use crate::context::Context;
use crate::source::{PRODUCT, RESULT};
use crate::tree::{Expr, Loop, Mode, Stmt, Tree, What};

fn as_product(stmt: &Stmt) -> Option<(&[Expr], &[Expr])> {
    match &stmt.what {
        What::Effect { op: Op::Extern(name), args, results } if &**name == PRODUCT => Some((args, results)),
        _ => None,
    }
}

/// The matrix unit that a launch's body uses.
pub fn unit_of<'a>(cx: &'a Context, body: &[Stmt]) -> Option<&'a MatrixUnit> {
    let (args, _) = body.walk().find_map(as_product)?;
    Some(&cx.units[args[0].as_int()? as usize])
}

struct Inliner<'a, 'e> {
    r: Rewriter<'a>,
    emitter: &'a mut Emitter<'e>,
    /// The loops over the layers, rows and columns, and where each starts.
    loops: [(&'a Loop, Value); 3],
}

impl Emitter<'_> {
    pub fn product(&mut self, unit: &MatrixUnit, body: &[Stmt]) {
        let (args, _) = body.walk().find_map(as_product).expect("the launch has a product");
        self.known.clear();
        let (values, nests) = (self.values(args), body.loops().collect::<Vec<_>>());
        let loops = [0, 1, 2].map(|at| (nests[at], self.evaluate(&nests[at].head.lo)));
        if let FunctionKind::Kernel(bounds) = &mut self.b.func.kind {
            bounds.cluster = Some(unit.cluster as u32).filter(|&blocks| blocks > 1);
            // Without it, `ptxas` ignores the kernel's own dealing of registers.
            bounds.min_blocks = bounds.cluster.map(|_| 1);
        }
        let spare = Builder::new(String::new(), self.b.func.kind.clone(), Default::default(), self.b.span);
        let mut r = Rewriter::into(&unit.function, std::mem::replace(&mut self.b, spare));
        r.bind_all(unit.function.params(), &values[1..]);
        let mut inliner = Inliner { r, emitter: self, loops };
        inliner.splice(unit.function.body);
        self.b = inliner.r.b;
    }
}

impl<'a> Rewrite<'a> for Inliner<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.r.old[inst];
        if !matches!(&data.op, Op::Extern(name) if &**name == RESULT) {
            return self.copy(inst);
        }
        let (given, emitter) = (self.r.get_all(&data.args), &mut *self.emitter);
        std::mem::swap(&mut emitter.b, &mut self.r.b);
        for (&(nest, start), &offset) in self.loops.iter().zip(&given) {
            let index = emitter.b.binary(Prim::Add, start, offset);
            emitter.vars.insert(nest.head.var, index);
        }
        let body = &self.loops[2].0.body;
        let (at, (_, results)) =
            body.iter().enumerate().find_map(|(at, stmt)| Some((at, as_product(stmt)?))).expect("it is here");
        results
            .iter()
            .zip(&given[3..])
            .for_each(|(place, &value)| emitter.store(place, value, Mode::Declare));
        emitter.scoped(&body[at + 1..], None);
        emitter.forget(body);
        std::mem::swap(&mut emitter.b, &mut self.r.b);
    }
}
