//! Prints a manifest as C: its entries and sites as tables, and each plan as a function.

use itertools::Itertools;
use kcc_ir::{Entry, Expr, Kernel, Launch, Manifest, SiteInfo, SlotRole, Step, Type};

use super::text;

/// The sizes of the fixed buffers in `templates/calls.c`, none of them 0.
pub fn limits(manifests: &[&Manifest]) -> String {
    let entries = || manifests.iter().flat_map(|manifest| &manifest.entries).map(|entry| &entry.signature);
    let bytes = entries().map(|signature| signature.buffer_size()).max().unwrap_or(0) + 8;
    let slots = entries().map(|signature| signature.slots().len()).max().unwrap_or(0) + 1;
    let kernels = manifests.iter().flat_map(|manifest| &manifest.kernels);
    let temporaries = kernels.map(|kernel| allocations(&kernel.plan.steps)).max().unwrap_or(0) + 1;
    format!(
        "enum {{ KCC_MAX_BYTES = {bytes}, KCC_MAX_SLOTS = {slots}, KCC_MAX_TEMPORARIES = {temporaries} }};"
    )
}

fn allocations(steps: &[Step]) -> usize {
    let count = |step: &Step| match step {
        Step::Allocate { .. } => 1,
        Step::If { then, otherwise, .. } => allocations(then) + allocations(otherwise),
        Step::For { body, .. } => allocations(body),
        Step::Require { .. } | Step::Launch(_) | Step::Break | Step::Read { .. } => 0,
    };
    steps.iter().map(count).sum()
}

/// Defines `kcc_program_{number}`.
pub fn print((number, manifest): (usize, &&Manifest)) -> Result<String, String> {
    let mut plans = String::new();
    for (index, kernel) in manifest.kernels.iter().enumerate() {
        plans += &plan(&format!("kcc_plan_{number}_{index}"), kernel, &manifest.entries)?;
    }
    let places = |(index, entry): (usize, &Entry)| {
        let slots = entry.signature.slots().into_iter();
        let slots =
            slots.map(|slot| format!("{{{}, {}}}, ", slot.offset, !matches!(slot.role, SlotRole::Leaf(1..))));
        format!(
            "static const kcc_place kcc_places_{number}_{index}[] = {{{}{{0, false}}}};",
            slots.format("")
        )
    };
    let entry = |(index, entry): (usize, &Entry)| {
        let (symbol, slots) = (text::literal(&entry.symbol), entry.signature.slots().len());
        let Entry { prints, cooperative, starts_early, .. } = entry;
        format!(
            "\n    {{{symbol}, {prints}, {cooperative}, {starts_early}, {slots}, kcc_places_{number}_{index}}},"
        )
    };
    let site = |SiteInfo { kernel, location, message }: &SiteInfo| {
        let (kernel, file, text) =
            (text::literal(kernel), text::literal(&location.file), text::message(message));
        format!(
            "\n    {{{kernel}, {file}, {}, {}, {}, {text}}},",
            location.line,
            location.column,
            message.arity()
        )
    };
    let parts = [
        ("n", &*number.to_string()),
        ("plans", &plans),
        (
            "plan_names",
            &(0..manifest.kernels.len()).map(|index| format!("kcc_plan_{number}_{index}, ")).join(""),
        ),
        ("places", &manifest.entries.iter().enumerate().map(places).join("\n")),
        ("entries", &manifest.entries.iter().enumerate().map(entry).join("")),
        ("sites", &manifest.sites.iter().map(site).join("")),
        ("counts", &format!("{}, {}", manifest.entries.len(), manifest.sites.len())),
        ("prints", &manifest.entries.iter().any(|entry| entry.prints).to_string()),
        ("allocates", &manifest.kernels.iter().any(|kernel| allocations(&kernel.plan.steps) > 0).to_string()),
    ];
    Ok(text::fill(include_str!("templates/program.c"), &parts))
}

fn plan(function: &str, kernel: &Kernel, entries: &[Entry]) -> Result<String, String> {
    let slots = kernel.signature.slots().into_iter().enumerate().map(|(index, slot)| {
        let name = &kernel.signature.params[slot.param].name;
        match slot.role {
            SlotRole::Leaf(0) | SlotRole::Data => format!("\nslot[{index}]: {name}"),
            SlotRole::Leaf(offset) => format!("\nslot[{index}]: {name}, {offset} bytes in"),
            SlotRole::Extent(axis) => format!("\nslot[{index}]: {name}.shape[{axis}]"),
            SlotRole::Stride(axis) => format!("\nslot[{index}]: {name}.strides[{axis}]"),
        }
    });
    let doc = text::comment(&format!("The plan of {}.{}", kernel.name, slots.format("")));
    let mut printer = Printer { entries, out: String::new(), depth: 1, temporaries: 0 };
    if kernel.plan.vars > 0 {
        printer.line(format!("int64_t var[{}] KCC_MAYBE_UNUSED = {{0}};", kernel.plan.vars));
    }
    printer.steps(&kernel.plan.steps)?;
    Ok(format!("{doc}KCC_PLAN({function}) {{\n{}    return KCC_OK;\n}}\n\n", printer.out))
}

struct Printer<'a> {
    entries: &'a [Entry],
    out: String,
    depth: usize,
    /// How many `Allocate` steps have been printed.
    temporaries: usize,
}

impl Printer<'_> {
    fn line(&mut self, text: impl AsRef<str>) {
        self.out += &format!("{}{}\n", "    ".repeat(self.depth), text.as_ref());
    }

    fn block(
        &mut self,
        head: String,
        body: impl FnOnce(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        self.line(head + "{");
        self.depth += 1;
        body(self)?;
        self.depth -= 1;
        self.line("}");
        Ok(())
    }

    fn steps(&mut self, steps: &[Step]) -> Result<(), String> {
        steps.iter().try_for_each(|step| self.step(step))
    }

    fn step(&mut self, step: &Step) -> Result<(), String> {
        match step {
            Step::Require { condition, message, values } => {
                self.block(format!("if (!{}) ", expr(condition)), |this| {
                    this.line(array("values", values.iter().map(expr)));
                    this.line(format!("return kcc_refuse_with(call, {}, values);", text::message(message)));
                    Ok(())
                })?
            }
            Step::If { all, then, otherwise } => {
                let between = format!(" &&\n{}", "    ".repeat(self.depth + 1));
                let all = if all.is_empty() { "true".into() } else { all.iter().map(test).join(&between) };
                self.block(format!("if ({all}) "), |this| this.steps(then))?;
                if !otherwise.is_empty() {
                    self.block("else ".into(), |this| this.steps(otherwise))?;
                }
            }
            Step::Launch(launch) => self.block(String::new(), |this| this.launch(launch))?,
            Step::For { var, start, stop, step, body } => {
                let (range, bounds) =
                    (format!("range{}", self.depth), [start, stop, step].map(expr).join(", "));
                let head =
                    format!("for (kcc_range {range} = {{{bounds}}}; kcc_next(&{range}, &var[{var}]);) ");
                self.block(head, |this| this.steps(body))?;
            }
            Step::Break => self.line("break;"),
            Step::Allocate { var, bytes, zeroed } => {
                let (number, bytes) = (self.temporaries, expr(bytes));
                self.line(format!("KCC_TRY(kcc_allocate(call, {number}, {bytes}, {zeroed}, &var[{var}]));"));
                self.temporaries += 1;
            }
            Step::Read { var, address } => {
                self.line(format!("KCC_TRY(kcc_read(call, {}, &var[{var}]));", expr(address)))
            }
        }
        Ok(())
    }

    fn launch(&mut self, launch: &Launch) -> Result<(), String> {
        let found = self.entries.iter().find_position(|entry| entry.symbol == launch.entry);
        let (index, entry) =
            found.ok_or_else(|| format!("a plan launches `{}`, which is not there", launch.entry))?;
        let [grid, block] = [&launch.grid, &launch.block].map(|axes| axes.iter().map(expr).join(", "));
        self.line(format!(
            "const kcc_shape to = {{{{{grid}}}, {{{block}}}, {}}};",
            expr(&launch.shared_bytes)
        ));
        // Wider slots lose their spare bytes when they are packed.
        let args = launch.args.iter().zip(entry.signature.slots());
        let args = args
            .map(|(arg, slot)| if slot.ty == Type::Bool { format!("{} & 1", expr(arg)) } else { expr(arg) });
        self.line(array("args", args));
        self.line(format!("KCC_TRY(kcc_launch(call, {index} /* {} */, &to, args));", entry.symbol));
        Ok(())
    }
}

fn array(name: &str, mut values: impl Iterator<Item = String>) -> String {
    let values = values.join(", ");
    format!("const int64_t {name}[] = {{{}}};", if values.is_empty() { "0" } else { &values })
}

/// Compilers warn of a constant beside `&&`.
fn test(condition: &Expr) -> String {
    if let Expr::Const(value) = condition { (*value != 0).to_string() } else { expr(condition) }
}

/// Operations are calls into `templates/calls.c`, since C's own overflow and round differently.
fn expr(value: &Expr) -> String {
    match value {
        Expr::Const(i64::MIN) => "INT64_MIN".into(),
        Expr::Const(value) => value.to_string(),
        Expr::Slot(slot) => format!("slot[{slot}]"),
        Expr::Grid(axis) => format!("shape->grid[{axis}]"),
        Expr::Block(axis) => format!("shape->block[{axis}]"),
        Expr::SharedBytes => "shape->shared_bytes".into(),
        Expr::Var(var) => format!("var[{var}]"),
        Expr::Binary(op, a, b) => {
            format!("kcc_{}({}, {})", format!("{op:?}").to_lowercase(), expr(a), expr(b))
        }
        Expr::Wrap(ty, value) => format!("kcc_wrap({}, {}, {})", expr(value), ty.bits(), ty.is_signed()),
        Expr::BitLength(value) => format!("kcc_bit_length({})", expr(value)),
    }
}
