//! Moves a lowered function into the module, with its symbol and its launch plan.

use super::annotation::Equality;
use super::entry::Entry;
use super::types::Ty;
use super::value::Val;
use super::{Lower, Res};
use crate::syntax::ast::{ExprKind, Function, StmtKind};
use crate::{Argument, Code, Instance, limits};
use cranelift_entity::PrimaryMap;
use itertools::Itertools;
use kcc_ir::{Expr, FunctionKind, Host, HostOp, Kernel, Launch, MAX_STATIC_SHARED, Op, ParamKind, Plan};
use kcc_ir::{SiteData, Space, Step, StructType, ValueType, Values};
use rustc_hash::FxHashMap;

/// Names that an assembler, or the code that kcc adds, has taken.
const RESERVED: &[&str] = &["_", "WARP_SZ", kcc_ir::report::SYMBOL, "vprintf"];

impl Lower {
    /// Sets a device function's result type, and gives the values to yield.
    pub fn device_result(&mut self, result: &Val) -> Res<Values> {
        let mut leaves = Vec::new();
        let ty = if let Val::None = result { None } else { Some(self.flatten(result, &mut leaves)?) };
        self.b.func.kind = FunctionKind::Device(ty);
        Ok(leaves.into())
    }

    /// A tuple is returned as a struct.
    fn flatten(&mut self, val: &Val, leaves: &mut Vec<kcc_ir::Value>) -> Res<ValueType> {
        if let Val::Tuple(tuple) = val {
            let fields: Vec<ValueType> =
                tuple.items.iter().map(|item| self.flatten(item, leaves)).try_collect()?;
            let fields = fields.into_iter().enumerate().map(|(at, ty)| (format!("item{at}"), ty));
            return Ok(ValueType::Struct(StructType::new("tuple".into(), fields).into()));
        }
        let val = self.harden(val)?;
        val.leaves(leaves);
        Ok(self.type_of(&val).unwrap_or(Ty::INT).layout())
    }

    pub fn finish(
        &mut self,
        entry: &Entry,
        instance: &Instance,
        is_one_of_several: bool,
        equalities: Vec<Equality>,
    ) -> Res {
        let mut func = self.take_function(&entry.name)?;
        func.symbol = self.symbol(instance, is_one_of_several);
        if let Some(kind) = entry.kind() {
            let (checks, extents) = launch_checks(&func, equalities);
            let plan =
                Plan { extents, ..Plan::for_threads(&func.symbol, &func.signature, func.bounds(), checks) };
            let (name, symbol, signature) = (entry.name.clone(), func.symbol.clone(), func.signature.clone());
            let doc = docstring(&entry.closure.function);
            self.world.module.kernels.push(Kernel {
                name,
                symbol,
                kind,
                doc,
                signature,
                temporaries: Vec::new(),
                plan,
            });
        }
        self.world.module.functions.push(func);
        Ok(())
    }

    /// The function, without the allocations and sites of attempts that were dropped.
    pub fn take_function(&mut self, kernel: &str) -> Res<kcc_ir::Function> {
        let (statements, empty) = (self.b.current(), Lower::builder());
        let mut func = std::mem::replace(&mut self.b, empty).func;
        let (body, rest) = (func.body, std::mem::take(&mut func.regions[statements]));
        func.regions[body].insts.extend(rest.insts);
        func.regions[body].terminator = rest.terminator;

        let (mut allocs, mut renamed) = (PrimaryMap::new(), FxHashMap::default());
        for inst in func.walk(body).collect_vec() {
            match &mut func.insts[inst].op {
                Op::Address(alloc) => {
                    *alloc =
                        *renamed.entry(*alloc).or_insert_with(|| allocs.push(func.allocs[*alloc].clone()))
                }
                Op::Bounds(site) | Op::Assert(site) | Op::Print(site) => {
                    let (span, message) = self.sites[*site].clone();
                    *site = self.world.module.sites.push(SiteData { kernel: kernel.into(), span, message });
                }
                _ => {}
            }
        }
        func.allocs = allocs;
        for (space, name, most) in
            [(Space::Shared, "shared", MAX_STATIC_SHARED), (Space::Local, "local", limits::LOCAL_BYTES)]
        {
            let bytes = func.static_bytes(space);
            if let Some(largest) =
                func.allocs.values().filter(|it| it.space == space && bytes > most).max_by_key(|it| it.bytes)
            {
                let message = format!(
                    "this kernel has {bytes} bytes of {name} memory, which is over the limit of {most}"
                );
                let error = crate::Diagnostic::new(Code::Limit, message, largest.span);
                return self.fail(if space == Space::Shared {
                    error.help("`shared(T, None)` can be larger; the launch gives its size")
                } else {
                    error
                });
            }
        }
        self.b.span = func.span;
        Ok(func)
    }

    /// An ASCII identifier that no other function of the module has.
    pub fn symbol(&self, instance: &Instance, is_one_of_several: bool) -> String {
        let escape = |letter: char| {
            if letter.is_ascii() { letter.to_string() } else { format!("_u{:04x}", u32::from(letter)) }
        };
        let mut stem: String = instance.name.chars().map(escape).collect();
        for argument in instance.arguments.iter().flatten().filter(|_| is_one_of_several) {
            let text = match argument {
                Argument::Typed(ParamKind::Array(array)) => format!("{} {}d", array.element, array.rank),
                Argument::Typed(kind) => kind.to_string(),
                Argument::Const(text) => crate::diagnostic::abridge(text).replace('-', "m"),
            };
            text.split(|letter: char| !letter.is_ascii_alphanumeric())
                .filter(|word| !word.is_empty())
                .for_each(|word| stem += &format!("_{word}"));
        }
        let module = &self.world.module;
        let is_free = |symbol: &String| {
            !RESERVED.contains(&&**symbol)
                && module.function(symbol).is_none()
                && module.kernels.iter().all(|it| it.symbol != *symbol)
        };
        let numbered = (2..).map(|count| format!("{stem}_{count}"));
        std::iter::once(stem.clone()).chain(numbered).find(is_free).expect("the numbers never run out")
    }
}

/// What the launcher checks of the extents, and how it works out those of an array that is left out.
pub(crate) fn launch_checks(
    func: &kcc_ir::Function,
    equalities: Vec<Equality>,
) -> (Vec<Step>, Vec<(u32, Expr)>) {
    let (mut checks, mut extents) = (Vec::new(), Vec::new());
    if equalities.is_empty() {
        return (checks, extents);
    }
    let host = Host::new(func, &Launch::direct(String::new(), &func.signature));
    for Equality { actual, wanted, message } in
        equalities.into_iter().filter(|it| host.knows(it.actual) && host.knows(it.wanted))
    {
        let (actual, wanted) = (host.expr(actual), host.expr(wanted));
        for (slot, value) in [(&actual, &wanted), (&wanted, &actual)] {
            if let &Expr::Slot(slot) = slot {
                extents.push((slot, value.clone()));
            }
        }
        checks.push(Step::Require {
            condition: actual.clone().op(HostOp::Eq, wanted.clone()),
            message,
            values: vec![actual, wanted],
        });
    }
    (checks, extents)
}

/// Without the indentation of its later lines.
pub(crate) fn docstring(function: &Function) -> String {
    let Some(StmtKind::Expr(expr)) = function.body.first().map(|first| &first.kind) else {
        return String::new();
    };
    let ExprKind::Str(text) = &expr.kind else { return String::new() };
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let margin = text.lines().skip(1).filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    text.lines().map(|line| &line[margin.min(indent(line))..]).join("\n").trim().into()
}
