//! What refusals say, what a launch checks, and where the analysis gives up.

use itertools::Itertools;
use kcc::driver::{Arg, Shape};
use kcc::{Compiler, Options};

use crate::{Data, build, device, optimised, plain, run};

fn source(body: &str, steps: &[&str]) -> String {
    let schedule = steps.iter().map(|step| format!("    {step}\n")).join("");
    let heading = if steps.is_empty() { "" } else { "@schedule(nest)\ndef plan():\n" };
    format!("@loops\ndef nest(x: i64[n], y: i64[n]):{body}\n{heading}{schedule}")
}

fn refused(body: &str, steps: &[&str], words: &[&str]) {
    let source = source(body, steps);
    let message = build(&source, &device(), &Options::default()).err().expect("it is refused").to_string();
    let place = format!("nest.k:{}:", source.lines().count());
    assert!(words.iter().chain([&&*place]).all(|word| message.contains(word)), "{words:?} in\n{message}");
}

fn accepted(body: &str, steps: &[&str]) {
    let (oracle, program) =
        (plain(&source(body, &[])), build(&source(body, steps), &device(), &optimised()).unwrap());
    for size in [0, 1, 13] {
        let arrays = [1, 2].map(|seed| Data::random(&mut fastrand::Rng::with_seed(seed), &[size], -9..10));
        assert_eq!(run(&program, &[], &arrays).unwrap(), run(&oracle, &[], &arrays).unwrap());
    }
}

const ACROSS: &str = r#"split("i", 4, outer="block.x", inner="thread.x")"#;
const COPY: &str = "
    for i in range(n):
        y[i] = x[i] + 1";

#[test]
fn a_refusal_shows_the_accesses_and_the_step_that_helps() {
    let lagged = "
    for i in range(1, n):
        x[i] = 2 * i
        y[i] = x[i - 1]";
    refused(
        lagged,
        &[r#"tag("i", "block.x")"#],
        &["(i = 1) writes `x[i]`", "(i = 2) reads `x[i - 1]`", r#"fission("i")"#],
    );
    accepted(lagged, &[r#"fission("i")"#, ACROSS]);

    let ahead = "
    for i in range(n):
        x[i] = 2 * i
    for j in range(n - 1):
        y[j] = x[j + 1]";
    refused(ahead, &[r#"fuse("i", "j")"#], &["`x[j + 1]`", r#"shift("j", 1)"#]);
    accepted(ahead, &[r#"shift("j", 1)"#, r#"fuse("i", "j")"#]);
}

#[test]
fn a_function_is_tabulated() {
    let body = "
    def energy(k):
        return x[k] * x[k] + k
    for i in range(n - 1):
        y[i] = energy(i + 1) - energy(i)";
    accepted(body, &[ACROSS, r#"precompute("energy", over=["i_inner"])"#]);
}

#[test]
fn steps_that_make_no_sense() {
    refused(COPY, &[r#"split("row", 4)"#], &["no loop `row`", "`i`"]);
    refused(COPY, &[r#"split("i", 0)"#], &["factor"]);
    refused(COPY, &[r#"tag("i", "thread.x")"#], &["no bound"]);
    refused(COPY, &["block(64, 64)"], &["1024"]);
    refused(COPY, &["x[0] = 1"], &["a schedule can compute only"]);
    refused(COPY, &["fix(x=1)"], &["an extent or an integer"]);
}

#[test]
fn the_launch_checks_overlap_and_promises() {
    let device = device();
    let all = device.upload(&[0i64; 16]).unwrap();
    let launch = |steps: &[&str], views: [(std::ops::Range<usize>, isize); 2]| {
        let views = views.map(|(range, step)| all.slice(0, range, step).unwrap());
        let args: Vec<Arg> = views.iter().map(|view| view.arg()).collect();
        let kernel =
            build(&source(COPY, steps), &device, &Options::default()).unwrap().0.kernel("nest").unwrap();
        kernel.launch(&device.default_stream(), Shape::new(1, 1), &args).map_err(|error| error.to_string())
    };
    assert!(launch(&[], [(0..8, 1), (1..9, 1)]).unwrap_err().contains("`x` and `y` overlap"));
    assert!(launch(&["fix(n=7)"], [(0..8, 1), (8..16, 1)]).unwrap_err().contains("`n` is 8"));
    assert!(launch(&["assume(n % 3 == 0)"], [(0..8, 1), (8..16, 1)]).unwrap_err().contains("n % 3 == 0"));
    launch(&[], [(0..16, 1), (0..16, 1)]).unwrap();
    launch(&[], [(0..16, 2), (1..16, 2)]).unwrap();
    assert_eq!(all.to_vec().unwrap(), [1, 2].repeat(8));
}

#[test]
fn an_output_takes_its_type_and_shape_from_its_stores() {
    let source = "
@loops
def nest(x: f32[n], out):
    for i in range(n):
        out[2 * i, 2] += x[i] * 0.5
";
    let (device, options) = (device(), Options::default());
    let mut compiler =
        Compiler::from_text("nest.k", source, kcc::Target::of(device.info()).unwrap(), &options);
    let kernel = compiler
        .compile(&[kcc::Instance::of("nest")])
        .unwrap()
        .load(&device)
        .unwrap()
        .kernel("nest")
        .unwrap();
    assert_eq!(kernel.info().signature.params[1].kind.to_string(), "f32[:, ::1]");
    let x = device.upload(&[0f32; 5]).unwrap();
    assert_eq!(kernel.left_out_shapes(&[Some(x.arg()), None]).unwrap(), [[9, 3]]);
}

#[test]
fn a_nest_that_is_too_hard_stays_in_order() {
    let vars = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let loops = vars
        .iter()
        .enumerate()
        .map(|(at, var)| format!("\n{}for {var} in range(n // {}):", "    ".repeat(at + 1), at + 5));
    let index = |seed: usize| {
        let terms = vars.iter().enumerate().map(|(at, var)| {
            format!("({} * {var} + {}) // {} % {}", 97 + seed * at, vars[(at + 3) % 8], 3 + at, 31 + seed)
        });
        format!("({terms}) % 13", terms = { terms }.join(" + "))
    };
    let body = format!(
        "{}\n{}if n > 12: x[{}] = x[{}] + 1",
        { loops }.join(""),
        "    ".repeat(9),
        index(2),
        index(6)
    );
    accepted(&body, &[]);
    refused(&body, &[r#"tag("a", "block.x")"#], &["`a` cannot be tagged"]);
}

#[test]
fn updates_that_meet_across_an_outer_interleaved_loop() {
    let body = "
    for i in range(n):
        for j in range(n):
            y[j] += x[i]";
    accepted(body, &[r#"split("j", 2, outer="block.x", inner="ilp")"#, r#"split("i", 4, inner="ilp")"#]);
}

#[test]
fn the_automatic_schedule_keeps_what_the_first_one_assumes() {
    let source = "
@loops
def nest(x: i64[n]):
    for i in range(n):
        x[i] = n

@schedule(nest)
def even():
    assume(n % 2 == 0)
    tag('missing', 'block.x')
";
    let options = kcc::Options { schedule: Some("auto".into()), ..Default::default() };
    let program = crate::build(source, &crate::device(), &options).unwrap();
    let launch = |n| crate::run(&program, &[], &[crate::Data { shape: vec![n], values: vec![0; n] }]);
    assert_eq!(launch(2).unwrap(), [[2, 2]]);
    assert!(launch(3).unwrap_err().to_string().contains("n % 2"));
}

#[test]
fn a_flat_index_reaches_every_row() {
    let source = "
@loops
def nest(g: i64[:, ::1]):
    for i in range(1, len(g)):
        g[i, 0] = g.flat[2 * i - 2] + g[i, 1] + 1
";
    let program = crate::build(source, &crate::device(), &crate::optimised()).unwrap();
    let after = crate::run(&program, &[], &[crate::Data { shape: vec![3, 2], values: vec![0; 6] }]);
    assert_eq!(after.unwrap(), [[0, 0, 1, 0, 2, 0]]);
}

#[test]
fn a_range_that_would_never_end_is_refused() {
    let source = "
@loops
def nest(n: int, x: i64[:]):
    for i in range(n):
        x[i] = 1
";
    let program = crate::build(source, &crate::device(), &crate::optimised()).unwrap();
    let after = crate::run(&program, &[i64::MAX], &[crate::Data { shape: vec![3], values: vec![0; 3] }]);
    assert!(after.unwrap_err().to_string().contains("never end"));
}
