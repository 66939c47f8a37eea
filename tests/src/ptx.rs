//! What the options and hints must do to the PTX.

use kcc::{Compiler, Options};
use libtest_mimic::Trial;

use crate::{Checked, ensure};

const SOURCE: &str = "
def blend(x, weight, bias):
    return x * weight + bias

def third_less(x: u32, y: i64):
    return i64((x & 15) // 3) - y

@kernel
def mark(out: f64[::1]):
    out[0] = 4

@kernel(unchecked=True)
def choose(x: i64[::1], limit: int):
    i = grid(1)
    x[i] = selp(x[i] < limit, selp(limit % 3 == 0, x[i + 32], 8), -1)

@kernel(unchecked=True)
def drain(x: f32[::1], n: int, copies: const[int]):
    for k in range(n, unroll=False if copies == 1 else copies):
        atomic_exch(x, k, 2.5)

@kernel(unchecked=True)
def drain_seven(x: f32[::1], rolled: const[bool]):
    for k in range(7, unroll=not rolled):
        atomic_exch(x, k, 2.5)
";

/// The PTX of an instance's general entry.
fn ptx(signature: &str, level: u8) -> Checked<String> {
    let mut options = Options::default();
    (options.passes.level, options.passes.variants) = (level, false);
    let mut compiler = Compiler::from_text("hints.k", SOURCE, "sm_75".parse()?, &options);
    let instance = compiler.instance(signature)?;
    let text = compiler.compile(&[instance])?.assembly()?;
    Ok(text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .flat_map(|line| [line, "\n"])
        .collect())
}

pub fn trials() -> Vec<Trial> {
    const ANY: usize = usize::MAX;
    let counts = [
        ("unoptimised_code_keeps_a_stack_frame", "mark(f64[::1])", 0, "__local_depot", 1..=ANY),
        ("optimised_code_has_no_stack_frame", "mark(f64[::1])", 3, "__local_depot", 0..=0),
        ("unoptimised_code_does_not_fuse", "blend(f64, f64, f64)", 0, "fma.", 0..=0),
        ("optimised_code_fuses", "blend(f64, f64, f64)", 3, "fma.rn.f64", 1..=1),
        ("single_precision_stays_single", "blend(f32, f32, i64)", 3, ".f64", 0..=0),
        ("no_mul_hi_reaches_ptxas", "third_less(u32, i64)", 3, "mul.hi.u32", 0..=0),
        ("selp_does_not_branch", "choose(i64[::1], i64)", 3, "bra ", 0..=0),
        ("unroll_false_keeps_one_copy", "drain_seven(f32[::1], True)", 3, ".exch", 1..=1),
        ("unroll_true_removes_the_loop", "drain_seven(f32[::1], False)", 3, ".exch", 7..=7),
        ("unroll_false_holds_for_any_count", "drain(f32[::1], i64, 1)", 3, ".exch", 1..=1),
        ("unroll_by_five_makes_five_copies", "drain(f32[::1], i64, 5)", 3, ".exch", 5..=9),
    ];
    let trial = |(name, signature, level, word, wanted): (
        _,
        &'static str,
        _,
        &'static str,
        std::ops::RangeInclusive<usize>,
    )| {
        Trial::test(format!("ptx::{name}"), move || {
            let text = ptx(signature, level)?;
            let count = text.matches(word).count();
            ensure!(wanted.contains(&count), "`{word}` comes {count} times in:\n{text}");
            Ok(())
        })
    };
    counts.map(trial).into()
}
