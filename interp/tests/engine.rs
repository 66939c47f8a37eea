//! What only hand-written IR can ask of the interpreter. The `tests` crate covers the rest from source.

use kcc_interp::{Dispatch, Kind, Memory, Options, launch};

/// Runs a body that has `%x`, 64 zeroed `i64`s, the thread's index `%t` and its element `%mine`.
fn run(body: &str, blocks: u32, threads: u32) -> Result<Vec<i64>, Kind> {
    let text = format!(
        "entry f(x: ptr[i64]) {{
           alloc @0 \"table\" constant 8 align 8 data \"0100000000000000\"
           %t: i64 = global_id<x>()
           %mine: ptr.global = element<8, 0>(%x, %t, 1:i64)
           {body}
         }}"
    );
    let module = kcc_ir::text::parse("test.kir", &text).unwrap();
    kcc_ir::verify(&module).unwrap();
    let mut memory = Memory::new();
    let address = memory.allocate(512).unwrap();
    let (function, grid, block) = (&module.functions[0], [blocks, 1, 1], [threads, 1, 1]);
    let dispatch = Dispatch { module: &module, function, slots: &[address], grid, block, shared_bytes: 0 };
    let outcome = launch(&mut memory, &dispatch, &Options::default());
    let words = memory.bytes(address, 512).expect("the memory outlives any error").as_chunks().0;
    let words = words.iter().map(|&word| i64::from_le_bytes(word)).take((blocks * threads) as usize);
    outcome.error.map_or_else(|| Ok(words.collect()), |finding| Err(finding.kind))
}

#[test]
fn carried_values_swap_and_each_thread_keeps_its_own_results() {
    let fibonacci = "
        %a: i64, %b: i64 = for(0:i64, %t, 1:i64, 0:i64, 1:i64) (%i: i64, %p: i64, %q: i64) {
          %sum: i64 = add(%p, %q)
          yield(%q, %sum)
        }
        %c: i64, %d: i64 = for(0:i64, %t, 1:i64, %a, 100:i64) (%j: i64, %r: i64, %s: i64) { yield(%s, %r) }
        store<8>(true, %mine, %c)";
    assert_eq!(run(fibonacci, 1, 9), Ok(vec![0, 100, 1, 100, 3, 100, 8, 100, 21]));
}

#[test]
fn a_counted_loop_never_wraps() {
    let count = |range: &str| {
        let body = format!(
            "%n: i64 = for({range}, 0:i64) (%i: i32, %k: i64) {{ %m: i64 = add(%k, 1:i64) yield(%m) }}
             store<8>(true, %mine, %n)"
        );
        run(&body, 1, 1).unwrap()[0]
    };
    assert_eq!(count("2147483640:i32, 2147483647:i32, 5:i32"), 2);
    assert_eq!(count("-2147483640:i32, -2147483648:i32, -5:i32"), 2);
    assert_eq!(count("0:i32, 9:i32, 0:i32"), 0);
}

#[test]
fn narrow_indices_wrap_before_they_are_scaled() {
    let body = "%p: ptr.global = element<8, 16>(%x, 2147483647:i32, 2:i32) store<8>(true, %p, 7:i64)";
    assert_eq!(run(body, 1, 1), Ok(vec![7]));
}

#[test]
fn a_false_guard_touches_nothing_and_gives_zero() {
    let body = "
        %odd: bool = cast(%t)
        %own: ptr.constant = address<@0>()
        %before: ptr.constant = element<8, -8>(%own, %t, 1:i64)
        %v: i64 = load<8>(%odd, %before)
        store<8>(true, %mine, %v)";
    assert_eq!(run(body, 1, 2), Ok(vec![0, 1]));
}

#[test]
fn broken_claims_and_stray_pointers_are_found() {
    let cases = [
        ("%v: i64 = load<8, invariant>(true, %mine) store<8>(true, %mine, 1:i64)", Kind::BrokenClaim),
        ("store<8>(true, %mine, 1:i64) %v: i64 = load<8, invariant>(true, %mine)", Kind::BrokenClaim),
        ("%v: i64, %w: i64 = load<16>(true, %mine)", Kind::Misaligned),
        ("%p: ptr.global = element<8, 504>(%x) %v: i64, %w: i64 = load<8>(true, %p)", Kind::Wild),
        ("%p: ptr.global = element<8, -8>(%x) store<8>(true, %p, 1:i64)", Kind::Wild),
        ("%c: ptr.constant = address<@0>() %p: ptr.generic = cast(%c) store<8>(true, %p, 1:i64)", Kind::Wild),
        ("loop() { %v: i64 = atomic<load, relaxed, device>(true, %x) }", Kind::Deadlock),
        ("asm<\"trap;\", \"\">()", Kind::Unsupported),
    ];
    for (body, kind) in cases {
        assert_eq!(run(body, 2, 2), Err(kind), "{body}");
    }
    assert_eq!(run("", 1, 1025), Err(Kind::Refused));
}

#[test]
fn an_invariant_load_may_share_an_allocation_with_stores() {
    let body = "%p: ptr.global = element<8, 256>(%mine) %v: i64 = load<8, invariant>(true, %p) store<8>(true, %mine, %t)";
    assert_eq!(run(body, 2, 2), Ok(vec![0, 1, 2, 3]));
}

#[test]
fn threads_may_wait_for_later_threads_and_blocks() {
    let count_down = "
        %turn: i64 = sub(11:i64, %t)
        %counter: ptr.global = element<8, 504>(%x)
        block ^0 {
          loop() {
            %now: i64 = atomic<load, acquire, device>(true, %counter)
            %ready: bool = eq(%now, %turn)
            if(%ready) { leave ^0() }
          }
          unreachable
        }
        %old: i64 = load<8>(true, %x)
        %new: i64 = add(%old, %t)
        store<8>(true, %x, %new)
        %ignored: i64 = atomic<add, release, device>(true, %counter, 1:i64)";
    assert_eq!(run(count_down, 4, 3).unwrap()[0], 66);
    assert_eq!(run(&count_down.replace("acquire", "relaxed"), 4, 3), Err(Kind::Race));
}
