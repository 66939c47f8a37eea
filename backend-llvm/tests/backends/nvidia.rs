//! What the PTX must say.

use kcc_backend_llvm::{Job, Options};
use kcc_backend_nvptx::Sm;

use crate::{assert_in_order, parse, tests};

tests!(
    checks_do_not_branch,
    aligned_accesses_are_wide,
    unused_atomics_do_not_wait,
    atomics_keep_their_order_and_scope,
    a_load_after_a_barrier_is_kept,
    line_tables_leave_the_code_alone,
    parts_join_into_one_module,
    misfit_assembly_is_refused,
    sines_share_their_stack,
    a_wide_shift_tests_its_whole_count,
);

/// The PTX, once `ptxas` has accepted it.
fn ptx_with(text: &str, options: &Options) -> String {
    let module = parse(text);
    let job = Job::whole(&module, options);
    let ptx = Sm::OLDEST.ptx(&job).unwrap();
    Sm::OLDEST.cubin(&job, &ptx).unwrap();
    ptx
}

/// The PTX without its comments, which quote the input.
fn ptx(text: &str) -> String {
    let ptx = ptx_with(text, &Options::default());
    ptx.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

const GATHER: &str = r#"
    site @0 "gather" ["index " i64 " of " i64]
    entry gather(at: ptr[i64], x: f32[:, C], count: i64) {
      for(0:i64, %count, 1:i64) (%k: i64) {
        %p: ptr.global = element<8, 0>(%at, %k, 1:i64)
        %index: i64 = load<8>(true, %p)
        %inside: bool = bounds<@0>(true, %index, %x.extent0)
        %q: ptr.global = element<4, 0>(%x, %index, 1:i64)
        %value: f32 = load<4, invariant>(%inside, %q)
        store<4>(%inside, %p, %value)
      }
    }"#;

fn checks_do_not_branch() {
    let ptx = ptx(GATHER);
    let body = &ptx[ptx.find("ld.global.b64").unwrap()..ptx.find("st.global.b32").unwrap()];
    assert!(!body.contains("bra"), "{ptx}");
    let predicated = |name| ptx.lines().any(|line| line.trim().starts_with("@%p") && line.contains(name));
    assert!(predicated("ld.global.nc.b32") && predicated("st.global.b32"), "{ptx}");
}

fn aligned_accesses_are_wide() {
    let ptx = ptx("
        entry copy(x: ptr[f32], y: ptr[f32], wanted: bool) {
          %a: f32, %b: f32, %c: f32, %d: f32 = load<16, invariant>(true, %x)
          store<16>(%wanted, %y, %d, %c, %b, %a, %a, %b)
        }");
    assert_in_order(&ptx, &["ld.global.nc.v4.b32", "st.global.v4.b32", "st.global.v2.b32"]);
}

fn unused_atomics_do_not_wait() {
    let ptx = ptx("
        entry count(x: ptr[i32]) {
          %ticket: i32 = atomic<add, relaxed, device>(true, %x, 1:i32)
          %unused: i32 = atomic<max, relaxed, device>(true, %x, %ticket)
        }");
    assert_in_order(&ptx, &["atom.relaxed.gpu.global.add.u32", "red.relaxed.gpu.global.max.s32"]);
}

fn atomics_keep_their_order_and_scope() {
    let ptx = ptx("
        entry hand_over(x: ptr[i32]) {
          %a: i32 = atomic<add, acq_rel, system>(true, %x, 1:i32)
          %b: i32 = atomic<load, acquire, block>(true, %x)
          %c: i32 = atomic<cas, acquire, device>(true, %x, %a, %b)
          atomic<store, release, device>(true, %x, %c)
          fence<device>()
        }");
    let wanted = ["atom.acq_rel.sys", "ld.acquire.cta", "atom.acquire.gpu", "st.release.gpu", "fence.sc.gpu"];
    assert_in_order(&ptx, &wanted);
}

fn a_load_after_a_barrier_is_kept() {
    let ptx = ptx("
        entry relay(x: ptr[i32], y: ptr[i32]) {
          store<4>(true, %x, 1:i32)
          barrier<plain>()
          %seen: i32 = load<4>(true, %x)
          store<4>(true, %y, %seen)
        }");
    assert_in_order(&ptx, &["st.global", "barrier.sync", "ld.global"]);
}

fn line_tables_leave_the_code_alone() {
    let with = ptx_with(GATHER, &Options { line_tables: true, ..Options::default() });
    assert_in_order(&with, &["// test.kir:6: %index: i64 = load", ".loc\t1 6 0", ".file\t1 \"test.kir\""]);
    let code = with.lines().filter(|line| !line.starts_with("\t.loc\t") && !line.starts_with("\t.file\t"));
    assert!(code.eq(ptx_with(GATHER, &Options::default()).lines()), "{with}");
}

/// The slow path of an `f64` sine stays a function, which each part has a copy of.
fn parts_join_into_one_module() {
    let step = |at: usize| format!("%v{}: f64 = add(%v{at}, %v0)\n", at + 1);
    let steps: String = (0..400).map(step).collect();
    let entry = |name| {
        format!(
            "entry {name}(x: ptr[f64], a: f64) {{\n%v0: f64 = sin(%a)\n{steps}store<8>(true, %x, %v400)\n}}\n"
        )
    };
    let ptx = ptx(&(entry("first") + &entry("second") + GATHER));
    assert_in_order(&ptx, &[".entry first", "slowpathd$1", ".entry second", ".entry gather"]);
    assert_eq!(ptx.matches(".version").count(), 1);
}

fn misfit_assembly_is_refused() {
    let module = parse(r#"entry raw(n: i64) { %copy: i32 = asm<"mov.u32 $0, $1;", "=r,r">(%n) }"#);
    let error = Sm::OLDEST.ptx(&Job::whole(&module, &Options::default())).unwrap_err();
    assert!(error.message.contains("32 bits, but its operand is `i64`") && error.span.is_some(), "{error}");
}

fn sines_share_their_stack() {
    for (count, calls) in [(10, 0), (200, 200)] {
        let sines: String = (0..count).map(|at| format!("%v{}: f32 = sin(%v{at})\n", at + 1)).collect();
        let ptx =
            ptx(&format!("entry wave(x: ptr[f32], v0: f32) {{\n{sines}store<4>(true, %x, %v{count})\n}}"));
        let frames: Vec<_> = ptx.lines().filter(|line| line.trim_start().starts_with(".local")).collect();
        assert!(matches!(frames[..], [only] if only.ends_with("[28];")), "{frames:?}");
        assert_eq!(ptx.matches("call.uni").count(), calls);
    }
}

fn a_wide_shift_tests_its_whole_count() {
    for shift in ["shl", "shr"] {
        let body = format!("%moved: u64 = {shift}(%x, %count)\nstore<8>(true, %out, %moved)");
        let ptx = ptx(&format!("entry shift(out: ptr[u64], x: u64, count: u64) {{\n{body}\n}}"));
        assert_in_order(&ptx, &["setp.lt.u64", "selp.b64"]);
    }
}
