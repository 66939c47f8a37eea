//! What users see: each kernel's function, and the types that it takes.

use itertools::Itertools;
use kcc_ir::{ArrayType, Kernel, KernelKind, Layout, Manifest, ParamKind, SlotRole, Type, ValueType};

use super::names::Scope;
use super::text;

/// What `templates/header.h` declares for every file.
const HELPERS: [&str; 6] = ["load", "unload", "synchronize", "set_printer", "last_error", "last_fault"];

pub struct Interface<'a> {
    types: Types,
    launchers: Vec<Launcher<'a>>,
}

struct Launcher<'a> {
    kernel: &'a Kernel,
    prototype: String,
    /// The parameters' names in C.
    names: Vec<String>,
}

impl<'a> Interface<'a> {
    pub fn new(prefix: &str, manifests: &[&'a Manifest]) -> Result<Interface<'a>, String> {
        let first = manifests.first().ok_or("C launchers need code for at least one target")?;
        let outline = |manifest: &'a Manifest| {
            let kinds =
                |kernel: &'a Kernel| kernel.signature.params.iter().map(|param| &param.kind).collect_vec();
            manifest.kernels.iter().map(|kernel| (&kernel.symbol, kinds(kernel))).collect_vec()
        };
        if !manifests.iter().map(|manifest| outline(manifest)).all_equal() {
            return Err("the kernels' parameters differ between the targets; build each on its own".into());
        }

        let mut types = Types { prefix: prefix.into(), globals: Scope::default(), defined: Vec::new() };
        HELPERS.iter().for_each(|helper| types.globals.reserve(format!("{prefix}_{helper}")));
        let mut launchers = Vec::new();
        for (index, kernel) in first.kernels.iter().enumerate() {
            let read_only =
                |at: usize| manifests.iter().all(|each| each.kernels[index].signature.params[at].read_only);
            launchers.push(Launcher::new(kernel, read_only, &mut types));
        }
        Ok(Interface { types, launchers })
    }

    pub fn types(&self) -> String {
        self.types.defined.iter().map(|ty| &ty.definition).join("\n")
    }

    pub fn prototypes(&self) -> String {
        let documented = |Launcher { kernel, prototype, .. }: &Launcher| {
            let params =
                kernel.signature.params.iter().map(|param| format!("{}: {}", param.name, param.kind));
            let doc = format!("{}({})\n\n{}", kernel.name, params.format(", "), kernel.doc.trim());
            format!("{}{prototype};\n", text::comment(doc.trim_end()))
        };
        self.launchers.iter().map(documented).join("\n")
    }

    pub fn definitions(&self) -> String {
        self.launchers.iter().enumerate().map(|(index, launcher)| launcher.definition(index)).join("\n")
    }
}

impl<'a> Launcher<'a> {
    fn new(kernel: &'a Kernel, read_only: impl Fn(usize) -> bool, types: &mut Types) -> Launcher<'a> {
        let function = types.globals.claim(&format!("{}_{}", types.prefix, kernel.symbol));
        let params = &kernel.signature.params;
        let declared =
            params.iter().enumerate().map(|(at, param)| types.parameter(&param.kind, read_only(at)));
        let declared = declared.collect_vec();

        let mut scope = types.globals.clone();
        let own =
            if kernel.kind == KernelKind::Threads { &["void *", "kcc_shape "][..] } else { &["void *"] };
        let own = own.iter().zip(["stream", "shape"]).map(|(ty, name)| format!("{ty}{}", scope.claim(name)));
        let own = own.collect_vec();
        let names = params.iter().map(|param| scope.claim(&param.name)).collect_vec();
        let all = own.into_iter().chain(declared.iter().zip(&names).map(|(ty, name)| format!("{ty}{name}")));
        Launcher { kernel, prototype: format!("int {function}({})", all.format(", ")), names }
    }

    fn definition(&self, index: usize) -> String {
        let Launcher { kernel, prototype, names } = self;
        let slots = kernel.signature.slots().into_iter().map(|slot| {
            let name = &names[slot.param];
            match (slot.role, &kernel.signature.params[slot.param].kind) {
                (SlotRole::Leaf(offset), _) if slot.ty == Type::Bool => {
                    format!("kcc_bits(&{name}, {offset}, 1) != 0")
                }
                (SlotRole::Leaf(offset), _) => format!("kcc_bits(&{name}, {offset}, {})", slot.ty.size()),
                (SlotRole::Data, ParamKind::Pointer(_)) => format!("kcc_address({name})"),
                (SlotRole::Data, _) => format!("kcc_address({name}.data)"),
                (SlotRole::Extent(axis), _) => format!("{name}.shape[{axis}]"),
                (SlotRole::Stride(axis), _) => format!("{name}.strides[{axis}]"),
            }
        });
        let checks = kernel.signature.params.iter().zip(names).filter_map(|(param, name)| {
            let what = text::literal(&format!("parameter `{}` is {}", param.name, param.kind));
            let call = match &param.kind {
                ParamKind::Value(_) => return None,
                ParamKind::Pointer(element) => {
                    format!("pointer(&kcc_this, {what}, {name}, {})", element.align())
                }
                ParamKind::Array(ArrayType { element, rank, layout }) => {
                    let axes = if *rank == 0 {
                        "NULL, NULL".into()
                    } else {
                        format!("{name}.shape, {name}.strides")
                    };
                    let layout = match layout {
                        Layout::Strided => "KCC_STRIDED",
                        Layout::C => "KCC_C_ORDER",
                        Layout::F => "KCC_F_ORDER",
                    };
                    format!(
                        "array(&kcc_this, {what}, {name}.data, {}, {rank}, {axes}, {layout})",
                        element.align()
                    )
                }
            };
            Some(format!("\n    KCC_TRY(kcc_check_{call});"))
        });
        let parts = [
            ("prototype", &**prototype),
            ("slots", &slots.map(|slot| format!("{slot},\n        ")).chain(["0".into()]).join("")),
            ("name", &text::literal(&kernel.name)),
            ("shape", if kernel.kind == KernelKind::Threads { "shape" } else { "kcc_shape_1d(1, 1)" }),
            ("checks", &checks.collect::<String>()),
            ("index", &index.to_string()),
        ];
        text::fill(include_str!("templates/launcher.c"), &parts)
    }
}

/// The types declared so far, each after those that it uses.
struct Types {
    prefix: String,
    globals: Scope,
    defined: Vec<Defined>,
}

struct Defined {
    /// The element or value and, for an array, its rank and whether it is read-only.
    key: (ValueType, Option<(u32, bool)>),
    name: String,
    definition: String,
}

impl Types {
    /// The text that goes before a parameter's name.
    fn parameter(&mut self, kind: &ParamKind, read_only: bool) -> String {
        match kind {
            ParamKind::Value(ty) => self.value(ty) + " ",
            ParamKind::Pointer(element) => self.pointer(element, read_only),
            ParamKind::Array(array) => self.view(&array.element, array.rank, read_only) + " ",
        }
    }

    fn pointer(&mut self, element: &ValueType, read_only: bool) -> String {
        format!("{}{} *", if read_only { "const " } else { "" }, self.value(element))
    }

    fn find(&self, ty: &ValueType, view: Option<(u32, bool)>) -> Option<String> {
        self.defined.iter().find(|each| each.key.0 == *ty && each.key.1 == view).map(|each| each.name.clone())
    }

    /// Names a type. Those that hold no struct are the same in every generated header, and share a name.
    fn name(&mut self, ty: &ValueType, before: &str, after: &str) -> String {
        match ty {
            ValueType::Struct(_) => self.globals.claim(&format!("{}_{before}{ty}{after}", self.prefix)),
            ValueType::Vec(lane, lanes) => format!("kcc_{before}{lane}x{lanes}{after}"),
            ValueType::Scalar(_) | ValueType::Complex(_) => format!("kcc_{before}{ty}{after}"),
        }
    }

    fn define(&mut self, key: (ValueType, Option<(u32, bool)>), name: String, text: &str) -> String {
        let definition = format!("#ifndef KCC_HAS_{name}\n#define KCC_HAS_{name}\n{text}#endif\n");
        self.defined.push(Defined { key, name: name.clone(), definition });
        name
    }

    fn value(&mut self, ty: &ValueType) -> String {
        if let Some(name) = self.find(ty, None) {
            return name;
        }
        let fields = match ty {
            ValueType::Scalar(Type::F16 | Type::Bf16) => vec!["uint16_t bits".into()],
            ValueType::Scalar(scalar) => return scalar_name(*scalar),
            ValueType::Complex(part) => vec![format!("{} real, imag", scalar_name(*part))],
            ValueType::Vec(lane, lanes) => {
                vec![format!("{} lanes[{lanes}]", self.value(&ValueType::Scalar(*lane)))]
            }
            ValueType::Struct(layout) if layout.fields.is_empty() => vec!["char unused".into()],
            ValueType::Struct(layout) => {
                let types = layout.fields.iter().map(|field| self.value(&field.ty)).collect_vec();
                let mut scope = self.globals.clone();
                types
                    .iter()
                    .zip(&layout.fields)
                    .map(|(ty, field)| format!("{ty} {}", scope.claim(&field.name)))
                    .collect()
            }
        };
        let name = self.name(ty, "", "");
        let aligned = match ty {
            ValueType::Complex(_) | ValueType::Vec(..) => {
                format!("__attribute__((aligned({}))) ", ty.align())
            }
            _ => String::new(),
        };
        let text =
            format!("typedef struct {aligned}{name} {{\n    {};\n}} {name};\n", fields.join(";\n    "));
        self.define((ty.clone(), None), name, &text)
    }

    fn view(&mut self, element: &ValueType, rank: u32, read_only: bool) -> String {
        if let Some(name) = self.find(element, Some((rank, read_only))) {
            return name;
        }
        let pointer = self.pointer(element, read_only);
        let name = self.name(element, if read_only { "const_" } else { "" }, &format!("_{rank}d"));
        let maker = self.name(element, if read_only { "const_" } else { "" }, &format!("_{rank}d_of"));
        let extents = |axes: std::ops::Range<u32>| axes.map(|axis| format!("n{axis}"));
        let stride =
            |axis: u32| if axis + 1 == rank { "1".into() } else { extents(axis + 1..rank).join(" * ") };
        let parts = [
            ("name", &*name),
            ("maker", &maker),
            ("data", &format!("{pointer}data")),
            ("rank", &rank.to_string()),
            ("extents", &extents(0..rank).map(|extent| format!("int64_t {extent}")).join(", ")),
            ("shape", &extents(0..rank).join(", ")),
            ("strides", &(0..rank).map(stride).join(", ")),
        ];
        let template =
            if rank == 0 { include_str!("templates/view_0d.h") } else { include_str!("templates/view.h") };
        let text = text::fill(template, &parts);
        self.define((element.clone(), Some((rank, read_only))), name, &text)
    }
}

fn scalar_name(ty: Type) -> String {
    match ty {
        Type::Bool => "bool".into(),
        Type::F32 => "float".into(),
        Type::F64 => "double".into(),
        _ => format!("{}int{}_t", if ty.is_signed() { "" } else { "u" }, ty.bits()),
    }
}
