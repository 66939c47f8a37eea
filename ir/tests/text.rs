//! The text form and the verifier.

use kcc_ir::text::{parse, print};
use kcc_ir::{Module, Sources, verify};

const EVERYTHING: &str = include_str!("everything.kir");

fn parsed(text: &str) -> Module {
    parse("test.kir", text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[test]
fn every_construct_is_valid_and_prints_as_it_was_written() {
    let module = parsed(EVERYTHING);
    assert_eq!(verify(&module), Ok(()));
    assert_eq!(print(&Module { sources: Sources::default(), ..module }), EVERYTHING);
}

#[test]
fn source_lines_become_comments_that_parse() {
    let commented = print(&parsed(EVERYTHING));
    assert!(commented.contains("  # test.kir:27: %0: i64 = global_id<y>()\n"), "{commented}");
    assert_eq!(print(&Module { sources: Sources::default(), ..parsed(&commented) }), EVERYTHING);
}

#[test]
fn damaged_text_is_refused_or_read_without_a_panic() {
    let letters: Vec<char> = EVERYTHING.chars().collect();
    let mut refused = 0;
    for at in (0..letters.len()).step_by(3) {
        let mut damaged = letters.clone();
        damaged[at] = letters[at * 7919 % letters.len()];
        match parse("test.kir", &String::from_iter(damaged)) {
            Ok(module) => drop((verify(&module), print(&module))),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 500, "{refused}");
}

#[test]
fn errors_say_where_and_what() {
    let error = |text: &str| parse("test.kir", text).unwrap_err().to_string();
    assert_eq!(
        error("entry f() {\n  %0: i64 = neg(%9)"),
        "2:18: expected a value that is defined, found `9`"
    );
    assert_eq!(error("entry f() { sync_warp(256:u8) }"), "1:23: `256` is not a value of type u8");
    assert!(error(&format!("entry f() {{ {}", "loop() {".repeat(100_000))).contains("nested"));
    assert!(
        error(&format!("kernel k \"k\" loops() {{ require {}", "i8(".repeat(100_000))).contains("nested")
    );
}

#[test]
fn each_rule_rejects_an_input() {
    let plan = |steps: &str| format!("entry f() {{}} kernel k \"k\" loops() {{ {steps} }}");
    let launch = |entry: &str, args: &str| {
        plan(&format!("launch {entry} grid(1,1,1) block(1,1,1) shared(0) args({args})"))
    };
    let body = |text: &str| format!("site @0 \"f\" [i64] entry f(x: f32[]) {{ {text} }}");
    let cases = [
        ("entry f() {} entry f() {}".into(), "defined twice"),
        (body(r#"alloc @0 "a" shared 4 align 3"#), "power of two"),
        (body(r#"alloc @0 "a" local dynamic align 4"#), "does not suit"),
        (body(r#"alloc @0 "a" constant 2 align 1 data "00""#), "does not suit"),
        (body("if(true) { %a: i64 = lane_id() } %b: i64 = neg(%a)"), "not visible"),
        (body("%a: i64 = add(1:i64, 1:i32)"), "`add` cannot be (i64, i32) -> (i64)"),
        (body("%a: f16 = neg(1:f16)"), "cannot be"),
        (body("%a: ptr.shared = address<@0>()"), "cannot be"),
        (body("%a: f32, %b: i32 = load<4>(true, %x)"), "cannot be"),
        (body("%a: f32 = atomic<xor, relaxed, device>(true, %x, 1:f32)"), "cannot be"),
        (body("for(0:i64, 1:i64, 1:i64) { }"), "takes () but is given (i64)"),
        (body("print<@1>()"), "does not exist"),
        (body("print<@0>(1:i32)"), "takes (i64) but is given (i32)"),
        (body("assert<@0>(true)"), "takes (i64) but is given ()"),
        (body("%a: i64 = if(true) { yield(1:i64) }"), "yields () in place of (i64)"),
        (body("block ^0 { } leave ^0()"), "no enclosing block"),
        (body("block ^0 { leave ^0(true) }"), "passes (bool) in place of ()"),
        ("device f() { exit }".into(), "only a kernel"),
        (body("block ^0 { loop() { leave ^0() } unreachable } unreachable"), "can reach"),
        (launch("g", ""), "no entry point"),
        (launch("f", "1"), "takes 0 arguments"),
        (plan("if($0) { }"), "no slot"),
        (plan("%0 = read(0)"), "no variable"),
        (plan("require 1 [i64]()"), "other values"),
    ];
    for (text, wanted) in cases {
        let error = verify(&parsed(&text)).expect_err(&text);
        assert!(error.message.contains(wanted), "{text}: {error}");
    }
}

#[test]
fn rules_that_text_cannot_break_are_checked_too() {
    let error = |change: fn(&mut kcc_ir::Function)| {
        let mut module = parsed("entry f(n: i64) { fence<block>() }");
        change(&mut module.functions[0]);
        verify(&module).unwrap_err().message
    };
    assert!(error(|func| func.signature.params.clear()).contains("takes (i64) but is given ()"));
    assert!(error(|func| func.regions[func.body].insts.extend_from_within(..)).contains("listed twice"));
}
