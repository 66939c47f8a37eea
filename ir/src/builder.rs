//! Builds a function, folding constants and identities as it goes.
//!
//! A structured instruction is built inside out: make its regions with [`Builder::new_region`], fill them
//! after [`Builder::switch_to`], and [`Builder::append`] the instruction once its result types are known. A
//! region may be entered again to add instructions, which always come before its terminator.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use crate::{
    Access, Axis, Const, Function, FunctionKind, Inst, InstData, Op, Position, Prim, Region, RegionData,
    Signature, Site, Span, Terminator, Type, Value, ValueDef, Values, fold,
};

pub struct Builder {
    pub func: Function,
    /// Given to each new instruction.
    pub span: Span,
    current: Region,
    constants: FxHashMap<Const, Value>,
}

impl Builder {
    /// Starts in the body, which has a parameter for each slot of the signature.
    pub fn new(symbol: String, kind: FunctionKind, signature: Signature, span: Span) -> Builder {
        let mut regions = PrimaryMap::new();
        let body = regions.push(RegionData::default());
        let slots = signature.slots();
        let (allocs, insts, values) = Default::default();
        let func = Function { symbol, kind, signature, span, body, allocs, regions, insts, values };
        let mut builder = Builder { func, span, current: body, constants: FxHashMap::default() };
        for slot in slots {
            builder.add_param(body, slot.ty);
        }
        builder
    }

    pub fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }

    /// The region that new instructions go into.
    pub fn current(&self) -> Region {
        self.current
    }

    /// Sends new instructions to the end of `region`; returns the region that had them.
    pub fn switch_to(&mut self, region: Region) -> Region {
        std::mem::replace(&mut self.current, region)
    }

    /// An empty region that ends in `Unreachable`.
    pub fn new_region(&mut self) -> Region {
        self.func.regions.push(RegionData::default())
    }

    pub fn add_param(&mut self, region: Region, ty: Type) -> Value {
        let position = self.func[region].params.len() as u32;
        let value = self.func.values.push((ty, ValueDef::Param(region, position)));
        self.func.regions[region].params.push(value);
        value
    }

    /// Sets the current region's terminator.
    pub fn terminate(&mut self, terminator: Terminator) {
        self.func.regions[self.current].terminator = terminator;
    }

    /// Adds an instruction exactly as given.
    pub fn append(&mut self, op: Op, args: &[Value], regions: &[Region], result_types: &[Type]) -> Inst {
        let inst = self.func.insts.next_key();
        let results =
            (0..).zip(result_types).map(|(at, &ty)| self.func.values.push((ty, ValueDef::Result(inst, at))));
        let results = results.collect();
        self.func.insts.push(InstData {
            op,
            args: args.into(),
            regions: regions.into(),
            results,
            span: self.span,
        });
        self.func.regions[self.current].insts.push(inst);
        inst
    }

    /// Adds an [`Op::If`] whose arms are filled; returns its results, which have the types that `yes` yields.
    pub fn branch(&mut self, condition: Value, yes: Region, no: Region) -> Values {
        let types: Vec<Type> = self.func[yes].terminator.args().iter().map(|&value| self.ty(value)).collect();
        let inst = self.append(Op::If, &[condition], &[yes, no], &types);
        self.func[inst].results.clone()
    }

    /// A region that only yields values.
    pub fn yielding(&mut self, values: &[Value]) -> Region {
        let terminator = Terminator::Yield(values.into());
        self.func.regions.push(RegionData { terminator, ..RegionData::default() })
    }

    /// Adds an instruction that has no regions, unless it folds away; returns its results.
    pub fn emit(&mut self, op: Op, args: &[Value], result_types: &[Type]) -> Values {
        fold::simplify(self, &op, args, result_types).unwrap_or_else(|| {
            let inst = self.append(op, args, &[], result_types);
            self.func[inst].results.clone()
        })
    }

    pub fn constant(&mut self, constant: Const) -> Value {
        let values = &mut self.func.values;
        *self
            .constants
            .entry(constant)
            .or_insert_with(|| values.push((constant.ty, ValueDef::Const(constant))))
    }

    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.constant(Const::int(ty, value))
    }

    pub fn i64(&mut self, value: i64) -> Value {
        self.int(Type::I64, value)
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.constant(Const::bool(value))
    }

    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(Const::float(ty, value))
    }

    /// Zero, false or null.
    pub fn zero(&mut self, ty: Type) -> Value {
        self.constant(Const { ty, bits: 0 })
    }

    pub fn prim(&mut self, prim: Prim, args: &[Value]) -> Value {
        let ty = prim.info().result.at(self.ty(args[prim.typed_operand()]));
        self.emit(Op::Prim(prim), args, &[ty])[0]
    }

    pub fn binary(&mut self, prim: Prim, a: Value, b: Value) -> Value {
        self.prim(prim, &[a, b])
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.prim(Prim::Not, &[value])
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.prim(Prim::Select, &[condition, a, b])
    }

    pub fn cast(&mut self, value: Value, to: Type) -> Value {
        self.emit(Op::Cast, &[value], &[to])[0]
    }

    pub fn bitcast(&mut self, value: Value, to: Type) -> Value {
        self.emit(Op::Bitcast, &[value], &[to])[0]
    }

    pub fn position(&mut self, position: Position, axis: Axis) -> Value {
        self.emit(Op::Position(position, axis), &[], &[Type::I64])[0]
    }

    /// An [`Op::Element`] of `(index, stride)` terms.
    pub fn element(&mut self, base: Value, terms: &[(Value, Value)], unit: u32, offset: i64) -> Value {
        let flat = terms.iter().flat_map(|&(index, stride)| [index, stride]);
        let args: Values = std::iter::once(base).chain(flat).collect();
        self.emit(Op::Element { unit, offset }, &args, &[self.ty(base)])[0]
    }

    pub fn bounds(&mut self, site: Site, guard: Value, index: Value, extent: Value) -> Value {
        self.emit(Op::Bounds(site), &[guard, index, extent], &[Type::Bool])[0]
    }

    /// Loads one value from its natural alignment.
    pub fn load(&mut self, guard: Value, pointer: Value, ty: Type) -> Value {
        self.emit(Op::Load(Access::aligned(ty.size())), &[guard, pointer], &[ty])[0]
    }

    /// Stores one value at its natural alignment.
    pub fn store(&mut self, guard: Value, pointer: Value, value: Value) {
        self.emit(Op::Store(Access::aligned(self.ty(value).size())), &[guard, pointer, value], &[]);
    }
}
