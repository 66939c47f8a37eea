//! A kernel in which each thread works out a column of results, and its comparison with the interpreter.

use itertools::{Itertools, iproduct};
use kcc_backend_amdgpu::Gfx;
use kcc_backend_llvm::{Job, Options};
use kcc_backend_nvptx::Sm;
use kcc_driver::{CpuOptions, Device, Program, Shape};
use kcc_ir::*;

/// How many values of each type are tried. A thread takes one pair of them.
const SAMPLES: usize = 13;
pub const THREADS: usize = SAMPLES * SAMPLES;

pub struct Sheet {
    pub b: Builder,
    /// An `I64`.
    pub thread: Value,
    inputs: Vec<u64>,
    rows: Vec<Row>,
}

struct Row {
    name: String,
    ty: Type,
    /// The relative error allowed in a float. With none, only the bits of a NaN may differ.
    tolerance: f64,
}

fn samples(ty: Type) -> [u64; SAMPLES] {
    if ty.is_float() {
        let tiny = Const { ty, bits: 3 }.as_float();
        let (inf, nan) = (f64::INFINITY, f64::NAN);
        let values = [0.0, -0.0, 1.0, -2.5, 0.3, 7.5, -300.5, 4.1e9, -1e19, tiny, inf, -inf, nan];
        return values.map(|value| Const::float(ty, value).bits);
    }
    let (bits, (least, most)) = (i64::from(ty.bits()), ty.range());
    // The last is just past a tie when it is rounded to `bf16`.
    let values = [0, 1, -1, 3, -7, 64, bits - 1, bits, least as i64, most as i64, 0x5a5a_3c3c_9696_0ff1];
    let large = [(1 << 32) + 5, (1 << 60) + (1 << 52) + 1];
    values.into_iter().chain(large).map(|value| Const::int(ty, value).bits).collect_array().unwrap()
}

impl Sheet {
    pub fn new() -> Sheet {
        let words = |name| Param::new(name, ParamKind::Pointer(ValueType::Scalar(Type::U64)));
        let signature = Signature { params: ["inputs", "results", "scratch"].map(words).into() };
        let kind = FunctionKind::Kernel(LaunchBounds { max_threads: Some(256), ..Default::default() });
        let mut b = Builder::new("sheet".into(), kind, signature, Span::default());
        let thread = b.position(Position::GlobalId, Axis::X);
        Sheet { b, thread, inputs: Vec::new(), rows: Vec::new() }
    }

    /// The thread's own `unit` bytes in a row of such cells.
    pub fn cell(&mut self, base: Value, row: usize, unit: u32) -> Value {
        let one = self.b.i64(1);
        self.b.element(base, &[(self.thread, one)], unit, (row * THREADS) as i64 * i64::from(unit))
    }

    /// Zeroed global memory, with 64 bytes for each thread.
    pub fn scratch(&self) -> Value {
        self.b.func.params()[2]
    }

    /// Memory with `unit` bytes for each thread, or for this one alone if it is local.
    pub fn allocate(&mut self, space: Space, unit: u32) -> Value {
        let bytes = u64::from(unit) * if space == Space::Local { 1 } else { THREADS as u64 };
        let (name, data, span) = ("cells".into(), [].into(), Span::default());
        let alloc =
            self.b.func.allocs.push(AllocData { name, space, bytes: Some(bytes), align: 16, data, span });
        self.b.emit(Op::Address(alloc), &[], &[Type::Ptr(space)])[0]
    }

    /// A value that the compiler cannot see.
    pub fn input(&mut self, ty: Type, of_thread: impl Fn(usize) -> u64) -> Value {
        let (cell, always) =
            (self.cell(self.b.func.params()[0], self.inputs.len() / THREADS, 8), self.b.bool(true));
        self.inputs.extend((0..THREADS).map(of_thread));
        self.b.load(always, cell, ty)
    }

    /// Three values, of which the first two are every pair of the type's awkward values.
    pub fn operands(&mut self, ty: Type) -> [Value; 3] {
        let samples = samples(ty);
        let choices: [fn(usize) -> usize; 3] = [|t| t / SAMPLES, |t| t, |t| t + t / SAMPLES + 5];
        choices.map(|choose| self.input(ty, |thread| samples[choose(thread) % SAMPLES]))
    }

    pub fn row(&mut self, name: impl Into<String>, value: Value) {
        self.approximate_row(name, value, 0.0);
    }

    pub fn approximate_row(&mut self, name: impl Into<String>, value: Value, tolerance: f64) {
        let (cell, always) = (self.cell(self.b.func.params()[1], self.rows.len(), 8), self.b.bool(true));
        self.b.store(always, cell, value);
        self.rows.push(Row { name: name.into(), ty: self.b.ty(value), tolerance });
    }

    pub fn finish(mut self) -> Finished {
        self.b.terminate(Terminator::Yield(Values::new()));
        let func = self.b.func;
        let kernel = Kernel {
            name: func.symbol.clone(),
            symbol: func.symbol.clone(),
            kind: KernelKind::Threads,
            doc: String::new(),
            signature: func.signature.clone(),
            temporaries: Vec::new(),
            plan: Plan::for_threads(&func.symbol, &func.signature, func.bounds(), Vec::new()),
        };
        let module = Module { kernels: vec![kernel], functions: vec![func], ..Module::default() };
        verify(&module).unwrap();
        Finished { module, inputs: self.inputs, rows: self.rows }
    }
}

pub struct Finished {
    pub module: Module,
    inputs: Vec<u64>,
    rows: Vec<Row>,
}

impl Finished {
    /// Panics unless a GPU gives what the interpreter does.
    pub fn compare_on(&self, gpu: &Device, options: &Options) {
        let (info, job) = (gpu.info(), Job::whole(&self.module, options));
        let image = match Gfx::parse(&info.target) {
            Some(gfx) => gfx.hsaco(&job).unwrap(),
            None => Sm::OLDEST.ptx(&job).unwrap().into(),
        };
        let got = self.run(gpu, &Program::load(gpu, Manifest::of(&self.module), &image).unwrap());
        let cpu = Device::cpu(CpuOptions { warp_size: info.warp_size, ..CpuOptions::default() });
        let wanted = self.run(&cpu, &Program::interpret(&cpu, self.module.clone()).unwrap());

        let cells = iproduct!(&self.rows, 0..THREADS).zip(got.iter().zip(&wanted));
        let differences = cells.filter_map(|((row, thread), (&got, &wanted))| {
            let [got, wanted] = [got, wanted].map(|bits| Const { ty: row.ty, bits });
            let (name, first, second) = (&row.name, thread / SAMPLES, thread % SAMPLES);
            let text =
                || format!("{name} in thread {thread} (samples {first}, {second}): {got}, not {wanted}");
            (!agree(got, wanted, row.tolerance)).then(|| (name, text()))
        });
        let first_of_each_row = differences.dedup_by(|a, b| a.0 == b.0).map(|(_, text)| text).join("\n");
        assert!(first_of_each_row.is_empty(), "{first_of_each_row}");
    }

    fn run(&self, device: &Device, program: &Program) -> Vec<u64> {
        let inputs = device.upload(&self.inputs).unwrap();
        let [results, scratch] =
            [self.rows.len(), 8].map(|rows| device.zeros::<u64>(&[rows * THREADS]).unwrap());
        let (kernel, args) = (program.kernel("sheet").unwrap(), [inputs.arg(), results.arg(), scratch.arg()]);
        kernel.launch(&device.default_stream(), Shape::new(1, THREADS), &args).unwrap();
        results.to_vec().unwrap()
    }
}

fn agree(got: Const, wanted: Const, tolerance: f64) -> bool {
    if got == wanted || !got.ty.is_float() {
        return got == wanted;
    }
    let least = Const { bits: 1, ..got }.as_float();
    let (got, wanted) = (got.as_float(), wanted.as_float());
    got.is_nan() && wanted.is_nan()
        || tolerance > 0.0 && wanted.is_finite() && (got - wanted).abs() <= tolerance * wanted.abs() + least
}
