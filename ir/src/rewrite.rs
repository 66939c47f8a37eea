//! Copies one function into another, for passes that change some instructions on the way.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

use crate::{Builder, Function, Inst, Op, Region, Terminator, Type, Value, Values};

/// What each old value has become.
#[derive(Clone)]
pub struct Bindings(SecondaryMap<Value, PackedOption<Value>>);

/// The state of a copy: the new function, and what each old value and region has become.
///
/// A region may be copied several times, as unrolling does; the latest copy's values are the ones found.
pub struct Rewriter<'a> {
    pub old: &'a Function,
    pub b: Builder,
    /// A pass that makes several copies side by side swaps these.
    pub bindings: Bindings,
    regions: SecondaryMap<Region, PackedOption<Region>>,
}

impl<'a> Rewriter<'a> {
    /// Starts a function with the same symbol, signature and allocations as `old`.
    pub fn new(old: &'a Function) -> Self {
        Self::into(old, Builder::new(old.symbol.clone(), old.kind.clone(), old.signature.clone(), old.span))
    }

    /// Copies into a fresh builder, whose first parameters stand for those of `old`.
    pub fn into(old: &'a Function, mut b: Builder) -> Self {
        b.func.allocs = old.allocs.clone();
        let params = b.func[b.func.body].params.clone();
        let bindings = Bindings(SecondaryMap::with_capacity(old.value_count()));
        let mut rewriter = Rewriter { old, b, bindings, regions: SecondaryMap::new() };
        rewriter.bind_all(old.params(), &params);
        rewriter
    }

    /// What an old value has become.
    pub fn get(&mut self, old: Value) -> Value {
        match self.old.as_const(old) {
            Some(constant) => self.b.constant(constant),
            None => self.bindings.0[old].expect("a value is defined before it is used"),
        }
    }

    pub fn get_all(&mut self, old: &[Value]) -> Values {
        old.iter().map(|&value| self.get(value)).collect()
    }

    pub fn bind(&mut self, old: Value, new: Value) {
        self.bindings.0[old] = new.into();
    }

    pub fn bind_all(&mut self, old: &[Value], new: &[Value]) {
        for (&old, &new) in old.iter().zip(new) {
            self.bind(old, new);
        }
    }

    /// The types of old values.
    pub fn types(&self, old: &[Value]) -> SmallVec<[Type; 4]> {
        old.iter().map(|&value| self.old.ty(value)).collect()
    }

    /// A new, empty region that stands for `old`, with its parameters.
    pub fn open(&mut self, old: Region) -> Region {
        self.open_with(old, &self.old[old].params)
    }

    /// As [`Rewriter::open`], with only some of the old parameters.
    pub fn open_with(&mut self, old: Region, params: &[Value]) -> Region {
        let new = self.b.new_region();
        self.regions[old] = new.into();
        for &param in params {
            let value = self.b.add_param(new, self.old.ty(param));
            self.bind(param, value);
        }
        new
    }

    /// What an old block's body has become.
    pub fn region_for(&self, old: Region) -> Region {
        self.regions[old].expect("a block is opened before it is left")
    }

    /// Adds a structured instruction whose results stand for the old `results`.
    pub fn finish(&mut self, op: Op, args: &[Value], regions: &[Region], results: &[Value]) {
        let inst = self.b.append(op, args, regions, &self.types(results));
        let new = self.b.func[inst].results.clone();
        self.bind_all(results, &new);
    }

    /// What an old region's terminator has become.
    pub fn terminator(&mut self, old: Region) -> Terminator {
        match &self.old[old].terminator {
            Terminator::Yield(values) => Terminator::Yield(self.get_all(values)),
            Terminator::Leave(block, values) => {
                Terminator::Leave(self.region_for(*block), self.get_all(values))
            }
            other => other.clone(),
        }
    }
}

/// A pass that copies a function. It overrides [`Rewrite::inst`], and calls [`Rewrite::copy`] for the
/// instructions that it leaves alone.
pub trait Rewrite<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a>;

    /// Emits what stands for an old instruction, and binds its results.
    fn inst(&mut self, inst: Inst) {
        self.copy(inst);
    }

    /// Emits an old region's instructions into the current region; returns how they end.
    fn splice(&mut self, region: Region) -> Terminator {
        let old = self.rewriter().old;
        for &inst in &old[region].insts {
            self.rewriter().b.span = old[inst].span;
            self.inst(inst);
        }
        self.terminator(region)
    }

    /// What an old region's terminator becomes, once its instructions are emitted.
    fn terminator(&mut self, region: Region) -> Terminator {
        Rewriter::terminator(self.rewriter(), region)
    }

    /// Makes a region that stands for an old one.
    fn region(&mut self, region: Region) -> Region {
        let new = self.rewriter().open(region);
        self.fill(new, region);
        new
    }

    /// Completes the region `new` with the instructions and terminator of `old`.
    fn fill(&mut self, new: Region, old: Region) {
        let (outer, span) = (self.rewriter().b.switch_to(new), self.rewriter().b.span);
        let terminator = self.splice(old);
        let b = &mut self.rewriter().b;
        b.terminate(terminator);
        b.switch_to(outer);
        b.span = span;
    }

    /// Emits an old instruction with its operands and regions rewritten.
    fn copy(&mut self, inst: Inst) {
        let data = &self.rewriter().old[inst];
        let args = self.rewriter().get_all(&data.args);
        let regions: SmallVec<[Region; 2]> = data.regions.iter().map(|&region| self.region(region)).collect();
        let rewriter = self.rewriter();
        if regions.is_empty() {
            let results = rewriter.b.emit(data.op.clone(), &args, &rewriter.types(&data.results));
            rewriter.bind_all(&data.results, &results);
        } else {
            rewriter.finish(data.op.clone(), &args, &regions, &data.results);
        }
    }

    /// Rewrites the whole body. The result is the rewriter's `b.func`.
    fn body(&mut self) {
        let (new, old) = (self.rewriter().b.func.body, self.rewriter().old.body);
        self.fill(new, old);
    }
}

impl<'a> Rewrite<'a> for Rewriter<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        self
    }
}
