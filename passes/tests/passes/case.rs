//! Compiles a kernel with and without the passes, and launches both.

use std::path::Path;

use kcc_driver::{
    Arg, Array, Const, CpuOptions, Device, Dims, Error, Memory, Program, Shape, Type, ValueType,
};
use kcc_frontend::Instance;
use kcc_ir::{Function, InstData, Module, Op, ParamKind, cast};
use kcc_passes::Options;

pub struct Case {
    plain: Module,
    optimised: Module,
}

impl Case {
    /// The kernel is called `k`. Threads are merged in launches of any size.
    pub fn new(source: &str) -> Case {
        Case::with(source, &Options { merge_from: 0, ..Options::default() })
    }

    pub fn with(source: &str, options: &Options) -> Case {
        let mut program =
            kcc_frontend::Program::from_text(Path::new("k.k"), source.into(), Default::default());
        let plain =
            program.lower(&[Instance::of("k")]).unwrap_or_else(|_| panic!("{:#?}", program.diagnostics()));
        let mut optimised = plain.clone();
        kcc_passes::optimise(&mut optimised, options);
        kcc_ir::verify(&optimised).unwrap();
        Case { plain, optimised }
    }

    pub fn module(&self) -> &Module {
        &self.optimised
    }

    /// `general`, `dense` or `merged`.
    pub fn entry(&self, name: &str) -> Option<&Function> {
        self.optimised.function(&if name == "general" { "k".into() } else { format!("k${name}") })
    }

    pub fn count(&self, entry: &str, test: impl Fn(&Function, &InstData) -> bool) -> usize {
        let func = self.entry(entry).unwrap_or_else(|| panic!("there is no {entry} entry"));
        func.walk(func.body).filter(|&inst| test(func, &func[inst])).count()
    }

    pub fn checks(&self, entry: &str) -> usize {
        self.count(entry, |_, inst| matches!(inst.op, Op::Bounds(_) | Op::Assert(_)))
    }

    /// How many loads give this many values.
    pub fn loads(&self, entry: &str, width: usize) -> usize {
        self.count(entry, |_, inst| matches!(inst.op, Op::Load(_)) && inst.results.len() == width)
    }

    /// Asserts that both versions do the same. Gives the entry that ran, with ` faults` after it if they fault.
    ///
    /// An argument is a number, `=N` for the same array as argument `N`, or a shape such as `[4,5]`, which may
    /// be followed by `+` (starts one element late), `*` (every second element) or `T` (transposed).
    pub fn run(&self, grid: impl Into<Dims>, block: impl Into<Dims>, args: &str) -> String {
        let shape = Shape::new(grid, block);
        let (expected, (entry, found)) =
            (launch(&self.plain, shape, args).1, launch(&self.optimised, shape, args));
        assert!(expected == found, "{entry} differs on {args}: {:?} and {:?}", expected.err(), found.err());
        entry + if found.is_err() { " faults" } else { "" }
    }
}

/// The entry, and the arrays' contents or the line of the fault.
fn launch(module: &Module, shape: Shape, args: &str) -> (String, Result<Vec<Vec<u8>>, u32>) {
    let device = Device::cpu(CpuOptions::default());
    let kernel = Program::interpret(&device, module.clone()).unwrap().kernel("k").unwrap();
    let mut arrays: Vec<Option<Array>> = Vec::new();
    for (text, param) in args.split(' ').zip(&kernel.info().signature.params) {
        arrays.push(match (&param.kind, text.strip_prefix('=')) {
            (_, Some(other)) => arrays[other.parse::<usize>().unwrap()].clone(),
            (ParamKind::Array(ty), _) => Some(array(&device, &ty.element, text, arrays.len() as u64)),
            _ => None,
        });
    }
    let number = |text: &str| Arg::from(text.parse::<i64>().unwrap());
    let args: Vec<Arg> = args
        .split(' ')
        .zip(&arrays)
        .map(|(text, array)| array.as_ref().map_or_else(|| number(text), Array::arg))
        .collect();
    let entry = kernel.entries(shape, &args).unwrap()[0].strip_prefix("k$").unwrap_or("general").to_owned();
    let contents = |array: &Array| {
        let mut bytes = vec![0; array.size() * array.element().size() as usize];
        array.read(&mut bytes).map(|()| bytes).unwrap()
    };
    match kernel.launch(&device.default_stream(), shape, &args).and_then(|()| device.synchronize()) {
        Ok(()) => (entry, Ok(arrays.iter().flatten().map(contents).collect())),
        Err(Error::Fault(fault)) => (entry, Err(fault.location.line)),
        Err(other) => panic!("{other}"),
    }
}

/// Holds whole numbers under 8, so that sums are exact in any order.
fn array(device: &Device, element: &ValueType, text: &str, seed: u64) -> Array {
    let (extents, form) = text[1..].split_once(']').unwrap();
    let shape: Vec<usize> = extents.split(',').map(|extent| extent.parse().unwrap()).collect();
    let mut strides = vec![if form == "*" { 2 } else { 1 }; shape.len()];
    let mut axes: Vec<usize> = (0..shape.len()).collect();
    if form != "T" {
        axes.reverse();
    }
    axes.windows(2).for_each(|pair| strides[pair[1]] = strides[pair[0]] * shape[pair[0]] as isize);

    let (count, size) = (shape.iter().product::<usize>(), element.size() as usize);
    let memory = Memory::zeroed(device, (2 * count + 1) * size).unwrap();
    let array =
        Array::new(&memory, element.clone(), if form == "+" { size } else { 0 }, &shape, &strides).unwrap();
    let (mut bytes, mut state) = (vec![0; count * size], seed);
    for (item, (offset, ty)) in itertools::iproduct!(0..count, element.leaves()) {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let value = Const { ty, bits: cast(Type::U64, ty, state >> 61) };
        bytes[item * size + offset as usize..][..ty.size() as usize]
            .copy_from_slice(&value.bits.to_le_bytes()[..ty.size() as usize]);
    }
    array.write(&bytes).unwrap();
    array
}
