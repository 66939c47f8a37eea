//! Prints a module. Values and labels are numbered in order, so equal functions print alike.

use std::fmt::Write;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{is_plain, print_plan, slot_names};
use crate::{
    Access, AllocData, Const, FileId, ForInfo, Function, FunctionKind, Inst, LaunchBounds, Layout, Message,
    Module, Op, ParamKind, Piece, Region, Signature, Sources, Span, Terminator, Type, Unroll, Value,
    ValueType,
};

/// The whole module, with its source lines as comments.
pub fn print(module: &Module) -> String {
    let sites = module.sites.iter().map(|(site, data)| {
        let place =
            module.sources.locate(data.span).map(|place| format!("  # {}", one_line(&place.to_string())));
        let (kernel, text) = (quoted(&data.kernel), message(&data.message));
        format!("site @{} {kernel} {text}{}\n", site.as_u32(), place.unwrap_or_default())
    });
    let sites = (!module.sites.is_empty()).then(|| sites.collect::<String>());
    let kernels = module.kernels.iter().map(print_plan::kernel);
    let functions = module.functions.iter().map(|func| print_function(func, &module.sources));
    itertools::chain![sites, kernels, functions].join("\n")
}

/// One function, which need not be valid, with its source lines as comments.
pub fn print_function(func: &Function, sources: &Sources) -> String {
    let names = func.params().iter().copied().zip(slot_names(&func.signature)).collect();
    let mut printer = Printer {
        func,
        sources,
        out: Lines::default(),
        names,
        count: 0,
        labels: FxHashMap::default(),
        line: None,
    };
    let (symbol, params) = (name(&func.symbol), signature(&func.signature));
    printer.out.open(match &func.kind {
        FunctionKind::Kernel(limits) => format!("entry {symbol}{params}{}", bounds(limits)),
        FunctionKind::Device(None) => format!("device {symbol}{params}"),
        FunctionKind::Device(Some(result)) => format!("device {symbol}{params} -> {}", value_type(result)),
    });
    for (id, data) in &func.allocs {
        printer.out.line(format!("alloc @{} {}", id.as_u32(), alloc(data)));
    }
    printer.region(func.body);
    printer.out.close();
    printer.out.text
}

/// Indented text.
#[derive(Default)]
pub(super) struct Lines {
    pub text: String,
    depth: usize,
}

impl Lines {
    pub fn line(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.text, "{:indent$}{line}", "", indent = 2 * self.depth.min(40));
    }

    pub fn open(&mut self, heading: impl std::fmt::Display) {
        self.line(format_args!("{heading} {{"));
        self.depth += 1;
    }

    pub fn otherwise(&mut self) {
        self.depth -= 1;
        self.open("} else");
    }

    pub fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }
}

struct Printer<'a> {
    func: &'a Function,
    sources: &'a Sources,
    out: Lines,
    names: FxHashMap<Value, String>,
    count: u32,
    labels: FxHashMap<Region, usize>,
    /// The source line that was quoted last.
    line: Option<(FileId, u32)>,
}

impl Printer<'_> {
    fn region(&mut self, region: Region) {
        self.func[region].insts.iter().for_each(|&inst| self.inst(inst));
        let line = match &self.func[region].terminator {
            Terminator::Yield(values) if values.is_empty() => return,
            Terminator::Yield(values) => format!("yield{}", self.uses(values)),
            Terminator::Leave(body, values) => {
                let label = self.labels.get(body).map_or_else(|| body.to_string(), usize::to_string);
                format!("leave ^{label}{}", self.uses(values))
            }
            Terminator::Exit => "exit".into(),
            Terminator::Unreachable => "unreachable".into(),
        };
        self.out.line(line);
    }

    fn inst(&mut self, inst: Inst) {
        let data = &self.func[inst];
        self.quote(data.span);
        let mut line = self.definitions(&data.results);
        line += if line.is_empty() { "" } else { " = " };
        line += &op_text(&data.op);
        let Some((&first, others)) = data.regions.split_first() else {
            return self.out.line(line + &self.uses(&data.args));
        };
        if data.op == Op::Block {
            line += &format!(" ^{}", self.labels.len());
            self.labels.insert(first, self.labels.len());
        } else {
            line += &self.uses(&data.args);
        }
        if !self.func[first].params.is_empty() {
            line += &format!(" ({})", self.definitions(&self.func[first].params));
        }
        self.out.open(line);
        self.region(first);
        for &region in others {
            let data = &self.func[region];
            if !data.insts.is_empty() || data.terminator != Terminator::Yield(Default::default()) {
                self.out.otherwise();
                self.region(region);
            }
        }
        self.out.close();
    }

    fn quote(&mut self, span: Span) {
        let Some((file, line)) = self.sources.line(span) else { return };
        if self.line.replace((span.file, line)) != Some((span.file, line)) {
            let text: String = file.line(line).trim().chars().take(120).collect();
            self.out.line(one_line(&format!("# {}:{line}: {text}", file.name)));
        }
    }

    fn definitions(&mut self, values: &[Value]) -> String {
        let define = |&value| {
            self.names.insert(value, self.count.to_string());
            self.count += 1;
            format!("%{}: {}", self.count - 1, self.func.ty(value))
        };
        values.iter().map(define).join(", ")
    }

    fn uses(&self, values: &[Value]) -> String {
        let text = |&value| match (self.names.get(&value), self.func.as_const(value)) {
            (Some(name), _) => format!("%{name}"),
            (_, Some(value)) => constant(value),
            _ => format!("%undefined.{value}"),
        };
        format!("({})", values.iter().map(text).format(", "))
    }
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn constant(value: Const) -> String {
    match value.ty {
        Type::Bool => (value.bits != 0).to_string(),
        ty if ty.is_float() && value.as_float().is_nan() => format!("{:#x}:{ty}", value.bits),
        ty => format!("{value}:{ty}"),
    }
}

/// An operation's name and attributes.
pub(crate) fn op_text(op: &Op) -> String {
    let access =
        |access: &Access| format!("{}{}", access.align, if access.invariant { ", invariant" } else { "" });
    let (name, attributes) = match op {
        Op::Prim(prim) => (prim.info().name, String::new()),
        Op::Cast => ("cast", String::new()),
        Op::Bitcast => ("bitcast", String::new()),
        Op::Position(position, axis) => (position.name(), axis.name().into()),
        Op::LaneId => ("lane_id", String::new()),
        Op::SharedBytes => ("shared_bytes", String::new()),
        Op::Address(alloc) => ("address", format!("@{}", alloc.as_u32())),
        Op::Element { unit, offset } => ("element", format!("{unit}, {offset}")),
        Op::Load(how) => ("load", access(how)),
        Op::Store(how) => ("store", access(how)),
        Op::Atomic(op, order, scope) => ("atomic", [op.name(), order.name(), scope.name()].join(", ")),
        Op::Fence(scope) => ("fence", scope.name().into()),
        Op::Bounds(site) => ("bounds", format!("@{}", site.as_u32())),
        Op::Assert(site) => ("assert", format!("@{}", site.as_u32())),
        Op::Print(site) => ("print", format!("@{}", site.as_u32())),
        Op::Barrier(kind) => ("barrier", kind.name().into()),
        Op::SyncWarp => ("sync_warp", String::new()),
        Op::Shuffle(kind) => ("shuffle", kind.name().into()),
        Op::Matrix(form, ty) => ("matrix", format!("{}, {ty}", form.name())),
        Op::Ballot => ("ballot", String::new()),
        Op::MatchAny => ("match_any", String::new()),
        Op::ActiveMask => ("active_mask", String::new()),
        Op::Asm(asm) => (
            if asm.library { "library_asm" } else { "asm" },
            format!("{}, {}", quoted(&asm.template), quoted(&asm.constraints)),
        ),
        Op::Extern(symbol) => ("extern", quoted(symbol)),
        Op::Variable(variable) => ("variable", quoted(variable)),
        Op::If => ("if", String::new()),
        Op::For(info) => ("for", loop_attributes(info)),
        Op::Loop => ("loop", String::new()),
        Op::Block => ("block", String::new()),
    };
    if attributes.is_empty() { name.into() } else { format!("{name}<{attributes}>") }
}

fn loop_attributes(info: &ForInfo) -> String {
    let unroll = match info.unroll {
        Unroll::Auto => None,
        Unroll::Full => Some("unroll full".into()),
        Unroll::By(copies) => Some(format!("unroll {copies}")),
    };
    itertools::chain![info.name.as_deref().map(quoted), unroll, info.parallel.then(|| "parallel".into())]
        .join(", ")
}

fn alloc(data: &AllocData) -> String {
    let space = Type::Ptr(data.space).name().trim_start_matches("ptr.");
    let size = data.bytes.map_or("dynamic".into(), |bytes| bytes.to_string());
    let mut text = format!("{} {space} {size} align {}", quoted(&data.name), data.align);
    if !data.data.is_empty() {
        let _ = write!(text, " data \"{:02x}\"", data.data.iter().format(""));
    }
    text
}

fn bounds(bounds: &LaunchBounds) -> String {
    let shapes = [("block", bounds.block), ("merge", bounds.merge)];
    let shapes = shapes.map(|(name, shape)| shape.map(|[x, y, z]| format!(" {name}({x}, {y}, {z})")));
    let limits =
        [("max_threads", bounds.max_threads), ("min_blocks", bounds.min_blocks), ("cluster", bounds.cluster)];
    let limits = limits.map(|(name, limit)| limit.map(|limit| format!(" {name}({limit})")));
    shapes.into_iter().chain(limits).flatten().collect()
}

pub(super) fn signature(signature: &Signature) -> String {
    let params = signature.params.iter().map(|param| {
        let kind = match &param.kind {
            ParamKind::Value(ty) => value_type(ty),
            ParamKind::Pointer(element) => format!("ptr[{}]", value_type(element)),
            ParamKind::Array(array) => {
                let axes = (0..array.rank).map(|_| ":").chain(match array.layout {
                    Layout::Strided => None,
                    Layout::C => Some("C"),
                    Layout::F => Some("F"),
                });
                format!("{}[{}]", value_type(&array.element), axes.format(", "))
            }
        };
        format!("{}: {kind}{}", name(&param.name), if param.read_only { " read_only" } else { "" })
    });
    format!("({})", params.format(", "))
}

fn value_type(ty: &ValueType) -> String {
    let ValueType::Struct(layout) = ty else { return ty.to_string() };
    let fields =
        layout.fields.iter().map(|field| format!("{}: {}", name(&field.name), value_type(&field.ty)));
    format!("struct {}({})", name(&layout.name), fields.format(", "))
}

pub(super) fn message(message: &Message) -> String {
    let pieces = message.0.iter().map(|piece| match piece {
        Piece::Text(text) => quoted(text),
        Piece::Value(ty) => ty.to_string(),
        Piece::Styled(ty, style) => format!("{ty}:{}", quoted(&style.to_string())),
        Piece::Complex(part) => ValueType::Complex(*part).to_string(),
    });
    format!("[{}]", pieces.format(" "))
}

pub(super) fn name(text: &str) -> String {
    if is_plain(text) { text.into() } else { quoted(text) }
}

/// A string in JSON's syntax.
pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
