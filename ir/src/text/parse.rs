//! Parses a module's sites and functions.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lex::{Cursor, ParseError, Parsed};
use super::{parse_plan, slot_names};
use crate::{
    Access, Alloc, AllocData, Asm, AtomicOp, Axis, Barrier, Builder, Const, ForInfo, Function, FunctionKind,
    LaunchBounds, Module, Op, Order, Position, Prim, Region, Scope, Shuffle, Site, SiteData, Space,
    Terminator, Type, Unroll, Value,
};

/// Reads a module exactly as written; it is neither folded nor [verified](crate::verify). The text becomes the
/// module's one source file, called `name`.
pub fn parse(name: &str, source: &str) -> Result<Module, ParseError> {
    let mut module = Module::default();
    module.sources.add(name.into(), source.into());
    let text = &mut Cursor::new(source);
    while !text.peek().is_empty() {
        let start = text.start();
        if text.eat("site") {
            next_id(text, module.sites.len())?;
            let (kernel, message) = (text.string()?, text.message()?);
            module.sites.push(SiteData { kernel, message, span: text.span(start) });
        } else if text.eat("kernel") {
            module.kernels.push(parse_plan::kernel(text)?);
        } else {
            module.functions.push(function(text)?);
        }
    }
    Ok(module)
}

fn next_id(text: &mut Cursor, id: usize) -> Parsed {
    text.expect("@").and_then(|()| text.expect(&id.to_string()))
}

fn function(text: &mut Cursor) -> Parsed<Function> {
    let is_entry = text.eat("entry");
    if !is_entry && !text.eat("device") {
        return text.expected("`site`, `kernel`, `entry` or `device`");
    }
    let start = text.start();
    let (symbol, span, signature) = (text.name()?, text.span(start), text.signature()?);
    let kind = match is_entry {
        true => FunctionKind::Kernel(bounds(text)?),
        false if text.eat("-") => {
            FunctionKind::Device(Some(text.expect(">").and_then(|()| text.value_type())?))
        }
        false => FunctionKind::Device(None),
    };
    let b = Builder::new(symbol, kind, signature, span);
    let values = slot_names(&b.func.signature).into_iter().zip(b.func.params().iter().copied()).collect();
    let mut body = Body { b, values, labels: FxHashMap::default() };
    text.open("{")?;
    while text.eat("alloc") {
        next_id(text, body.b.func.allocs.len())?;
        body.b.func.allocs.push(alloc(text)?);
    }
    body.statements(text)?;
    Ok(body.b.func)
}

fn bounds(text: &mut Cursor) -> Parsed<LaunchBounds> {
    let mut bounds = LaunchBounds::default();
    let one = |text: &mut Cursor| text.tuple(Cursor::number).map(|[limit]| Some(limit));
    loop {
        match () {
            () if text.eat("block") => bounds.block = Some(text.tuple(Cursor::number)?),
            () if text.eat("merge") => bounds.merge = Some(text.tuple(Cursor::number)?),
            () if text.eat("max_threads") => bounds.max_threads = one(text)?,
            () if text.eat("min_blocks") => bounds.min_blocks = one(text)?,
            () if text.eat("cluster") => bounds.cluster = one(text)?,
            () => return Ok(bounds),
        }
    }
}

fn alloc(text: &mut Cursor) -> Parsed<AllocData> {
    let start = text.start();
    let (name, space) = (text.string()?, text.token("a memory space", space)?);
    let bytes = if text.eat("dynamic") { None } else { Some(text.number()?) };
    let align = text.expect("align").and_then(|()| text.number())?;
    let digits = if text.eat("data") { text.string()? } else { String::new() };
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    let Some(data) = (0..digits.len()).step_by(2).map(byte).collect() else {
        return text.error_at(start, "the data is not pairs of hexadecimal digits".into());
    };
    Ok(AllocData { name, space, bytes, align, data, span: text.span(start) })
}

fn space(name: &str) -> Option<Space> {
    let all = [Space::Global, Space::Shared, Space::Local, Space::Constant, Space::Generic];
    all.into_iter().find(|&space| Type::Ptr(space).name().strip_prefix("ptr.") == Some(name))
}

fn typed(text: &mut Cursor) -> Parsed<Type> {
    text.expect(":")?;
    text.token("a type", |name| {
        Type::from_name(name).or_else(|| space(name.strip_prefix("ptr.")?).map(Type::Ptr))
    })
}

/// A name that is being defined, with its place and type.
type Definition<'a> = (usize, &'a str, Type);

fn definition<'a>(text: &mut Cursor<'a>) -> Parsed<Definition<'a>> {
    let start = text.start();
    text.expect("%")?;
    Ok((start, text.word()?, typed(text)?))
}

/// Names last to the end of the function, which leaves it to the verifier to refuse a use out of scope.
struct Body {
    b: Builder,
    values: FxHashMap<String, Value>,
    labels: FxHashMap<u32, Region>,
}

impl Body {
    /// Fills the current region, up to and including its closing brace.
    fn statements(&mut self, text: &mut Cursor) -> Parsed {
        while !["}", "yield", "leave", "exit", "unreachable"].contains(&text.peek()) {
            self.inst(text)?;
        }
        let terminator = self.terminator(text)?;
        self.b.terminate(terminator);
        text.close("}")
    }

    fn terminator(&mut self, text: &mut Cursor) -> Parsed<Terminator> {
        Ok(match () {
            () if text.eat("yield") => Terminator::Yield(self.uses(text)?.into()),
            () if text.eat("leave") => {
                text.expect("^")?;
                let body =
                    text.token("a block's label", |label| self.labels.get(&label.parse().ok()?).copied())?;
                Terminator::Leave(body, self.uses(text)?.into())
            }
            () if text.eat("exit") => Terminator::Exit,
            () if text.eat("unreachable") => Terminator::Unreachable,
            () => Terminator::Yield(Default::default()),
        })
    }

    fn inst(&mut self, text: &mut Cursor) -> Parsed {
        let start = text.start();
        let results = results(text)?;
        let op = op(text)?;
        let args = if op == Op::Block { Vec::new() } else { self.uses(text)? };
        let span = text.span(start);
        let regions = self.regions(text, &op)?;
        self.b.span = span;
        let types: Vec<Type> = results.iter().map(|result| result.2).collect();
        let inst = self.b.append(op, &args, &regions, &types);
        let values = self.b.func[inst].results.clone();
        results.into_iter().zip(values).try_for_each(|(result, value)| self.define(text, result, value))
    }

    fn regions(&mut self, text: &mut Cursor, op: &Op) -> Parsed<SmallVec<[Region; 2]>> {
        let count = usize::from(op.effect() == crate::Effect::Control) + usize::from(*op == Op::If);
        let regions: SmallVec<[Region; 2]> = (0..count).map(|_| self.b.new_region()).collect();
        for (position, &region) in regions.iter().enumerate() {
            let outer = self.b.switch_to(region);
            if position == 0 || text.eat("else") {
                self.heading(text, *op == Op::Block)?;
                self.statements(text)?;
            } else {
                self.b.terminate(Terminator::Yield(Default::default()));
            }
            self.b.switch_to(outer);
        }
        Ok(regions)
    }

    /// The current region's label, parameters and opening brace.
    fn heading(&mut self, text: &mut Cursor, labelled: bool) -> Parsed {
        if labelled {
            self.labels.insert(text.id("^")?, self.b.current());
        }
        if text.peek() == "(" {
            for param in text.list("()", definition)? {
                let value = self.b.add_param(self.b.current(), param.2);
                self.define(text, param, value)?;
            }
        }
        text.open("{")
    }

    fn define(&mut self, text: &Cursor, (at, name, _): Definition, value: Value) -> Parsed {
        match self.values.insert(name.into(), value) {
            Some(_) => text.error_at(at, format!("`%{name:.40}` is defined twice")),
            None => Ok(()),
        }
    }

    fn uses(&mut self, text: &mut Cursor) -> Parsed<Vec<Value>> {
        text.list("()", |text| match text.eat("%") {
            true => text.token("a value that is defined", |name| self.values.get(name).copied()),
            false => constant(text).map(|constant| self.b.constant(constant)),
        })
    }
}

fn results<'a>(text: &mut Cursor<'a>) -> Parsed<Vec<Definition<'a>>> {
    let mut results = Vec::new();
    while text.peek() == "%" {
        results.push(definition(text)?);
        if !text.eat(",") {
            return text.expect("=").map(|()| results);
        }
    }
    Ok(results)
}

fn constant(text: &mut Cursor) -> Parsed<Const> {
    if let Some(truth) = text.accept(|token| token.parse().ok()) {
        return Ok(Const::bool(truth));
    }
    let start = text.start();
    let (digits, ty) = (text.word()?, typed(text)?);
    let fits = |value: &i128| (ty.range().0..=ty.range().1).contains(value);
    let bits = match digits.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().filter(|&bits| ty.wrap(bits) == bits),
        None if ty.is_float() => digits.parse().ok().map(|value| Const::float(ty, value).bits),
        None => digits.parse().ok().filter(fits).map(|value: i128| ty.wrap(value as u64)),
    };
    match bits {
        Some(bits) if bits == 0 || ty.space().is_none() => Ok(Const { ty, bits }),
        _ => text.error_at(start, format!("`{digits:.40}` is not a value of type {ty}")),
    }
}

fn op(text: &mut Cursor) -> Parsed<Op> {
    let start = text.start();
    let name = text.token("an instruction", |name| name.starts_with(char::is_alphabetic).then_some(name))?;
    let plain = match name {
        "cast" => Op::Cast,
        "bitcast" => Op::Bitcast,
        "lane_id" => Op::LaneId,
        "shared_bytes" => Op::SharedBytes,
        "sync_warp" => Op::SyncWarp,
        "ballot" => Op::Ballot,
        "match_any" => Op::MatchAny,
        "active_mask" => Op::ActiveMask,
        "if" => Op::If,
        "for" => Op::For(loop_attributes(text)?),
        "loop" => Op::Loop,
        "block" => Op::Block,
        _ if let Some(prim) = Prim::from_name(name) => Op::Prim(prim),
        _ if text.eat("<")
            && let Some(op) = with_attributes(text, name)? =>
        {
            text.expect(">").map(|()| op)?
        }
        _ => return text.error_at(start, format!("`{name:.40}` is no operation, or lacks its attributes")),
    };
    Ok(plain)
}

fn with_attributes(text: &mut Cursor, name: &str) -> Parsed<Option<Op>> {
    let site = |text: &mut Cursor| text.id("@").map(Site::from_u32);
    let scope = |text: &mut Cursor| text.token("a scope", Scope::from_name);
    let access = |text: &mut Cursor| {
        let (align, invariant) = (text.number()?, text.eat(","));
        if invariant {
            text.expect("invariant")?;
        }
        Ok(Access { align, invariant })
    };
    Ok(Some(match name {
        "address" => Op::Address(Alloc::new(text.id("@")? as usize)),
        "element" => Op::Element { unit: text.number()?, offset: after_comma(text)?.number()? },
        "load" => Op::Load(access(text)?),
        "store" => Op::Store(access(text)?),
        "atomic" => Op::Atomic(
            text.token("an atomic operation", AtomicOp::from_name)?,
            after_comma(text)?.token("an order", Order::from_name)?,
            scope(after_comma(text)?)?,
        ),
        "fence" => Op::Fence(scope(text)?),
        "bounds" => Op::Bounds(site(text)?),
        "assert" => Op::Assert(site(text)?),
        "print" => Op::Print(site(text)?),
        "barrier" => Op::Barrier(text.token("a kind of barrier", Barrier::from_name)?),
        "shuffle" => Op::Shuffle(text.token("a kind of shuffle", Shuffle::from_name)?),
        "matrix" => {
            let form = text.token("a matrix instruction", crate::Matrix::from_name)?;
            Op::Matrix(form, after_comma(text)?.token("a type", crate::Type::from_name)?)
        }
        "asm" | "library_asm" => {
            let (template, constraints) = (text.string()?, after_comma(text)?.string()?);
            Op::Asm(Arc::new(Asm { template, constraints, library: name != "asm" }))
        }
        "extern" => Op::Extern(text.string()?.into()),
        "variable" => Op::Variable(text.string()?.into()),
        _ => match Position::from_name(name) {
            Some(position) => Op::Position(position, text.token("an axis", Axis::from_name)?),
            None => return Ok(None),
        },
    }))
}

fn after_comma<'c, 'a>(text: &'c mut Cursor<'a>) -> Parsed<&'c mut Cursor<'a>> {
    text.expect(",").map(|()| text)
}

fn loop_attributes(text: &mut Cursor) -> Parsed<ForInfo> {
    let mut info = ForInfo::default();
    if text.peek() == "<" {
        text.list("<>", |text| {
            match () {
                () if text.eat("parallel") => info.parallel = true,
                () if !text.eat("unroll") => info.name = Some(text.string()?.into()),
                () if text.eat("full") => info.unroll = Unroll::Full,
                () => info.unroll = Unroll::By(text.number()?),
            }
            Ok(())
        })?;
    }
    Ok(info)
}
