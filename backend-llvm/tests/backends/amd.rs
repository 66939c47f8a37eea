//! What AMD code must say, where the emulator would pass it anyway: waits, cache controls and metadata.

use std::process::Command;

use kcc_backend_amdgpu::Gfx;
use kcc_backend_llvm::{Job, Options};
use kcc_ir::SlotRole;

use crate::{assert_in_order, parse, tests};

tests!(
    a_barrier_waits_for_memory,
    fences_reach_the_caches,
    arguments_are_where_the_driver_puts_them,
    every_target_has_valid_metadata,
    resources_are_read,
    on_gfx11_a_return_follows_each_trap,
    guarded_loads_are_in_flight_together,
);

/// The assembly at `-O0` and at `-O3`.
fn assemblies(target: &str, text: &str) -> [String; 2] {
    let (gfx, module) = (Gfx::parse(target).unwrap(), parse(text));
    [false, true].map(|optimise| {
        gfx.assembly(&Job::whole(&module, &Options { optimise, ..Options::default() })).unwrap()
    })
}

const EXCHANGE: &str = "
    entry exchange(x: ptr[f32], n: i64) {
      alloc @0 \"stage\" shared 256 align 4
      %t: i64 = thread_idx<x>()
      %stage: ptr.shared = address<@0>()
      %mine: ptr.shared = element<4, 0>(%stage, %t, 1:i64)
      %angle: f32 = cast(%t)
      %sine: f32 = sin(%angle)
      store<4>(true, %mine, %sine)
      barrier<plain>()
      %other: ptr.shared = element<4, 0>(%stage, %n, 1:i64)
      %seen: f32 = load<4>(true, %other)
      store<4>(true, %x, %seen)
    }";

/// Without it, LLVM cannot always encode the blocks that come later.
fn on_gfx11_a_return_follows_each_trap() {
    let text = "
        site @0 \"last\" [i64 i64]
        entry last(n: i64) {
          %length: i64 = max(%n, 0:i64)
          %index: i64 = sub(%length, 1:i64)
          %fits: bool = bounds<@0>(true, %index, %length)
        }";
    let (gfx, module) = (Gfx::parse("gfx1100").unwrap(), parse(text));
    let options = Options { optimise: true, ..Options::default() };
    let ir = gfx.llvm_ir(&Job::whole(&module, &options)).unwrap();
    assert!(ir.contains("call void @llvm.trap()\n  ret void"), "{ir}");
    assert_in_order(&assemblies("gfx1100", text)[1], &["s_trap 2", "s_sethalt"]);
}

fn a_barrier_waits_for_memory() {
    let wanted: [(_, &[_]); 4] = [
        ("gfx90a", &["ds_write_b32", "lgkmcnt(0)", "s_barrier", "ds_read_b32"]),
        ("gfx942", &["ds_write_b32", "lgkmcnt(0)", "s_barrier", "ds_read_b32"]),
        ("gfx1100", &["ds_store_b32", "lgkmcnt(0)", "s_barrier", "buffer_gl0_inv", "ds_load_b32"]),
        (
            "gfx1201",
            &["ds_store_b32", "dscnt 0x0", "s_barrier_signal", "s_barrier_wait", "global_inv", "ds_load"],
        ),
    ];
    for (target, pieces) in wanted {
        assemblies(target, EXCHANGE).iter().for_each(|assembly| assert_in_order(assembly, pieces));
    }
}

fn fences_reach_the_caches() {
    let by_atomics = "
        entry publish(data: ptr[i32], flag: ptr[i32]) {
          store<4>(true, %data, 1:i32)
          %old: i32 = atomic<exch, acq_rel, device>(true, %flag, 1:i32)
          store<4>(true, %data, %old)
        }";
    let by_fence = by_atomics
        .replace("%old: i32 = atomic<exch, acq_rel, device>(true, %flag, 1:i32)", "fence<device>()");
    let wanted = [
        ("gfx942", ["global_store", "buffer_wbl2 sc1", "vmcnt(0)", "buffer_inv sc1", "global_store"]),
        ("gfx1100", ["global_store", "s_waitcnt_vscnt", "buffer_gl1_inv", "buffer_gl0_inv", "global_store"]),
    ];
    for (target, pieces) in wanted {
        for text in [by_atomics, &by_fence.replace("%old", "2:i32")] {
            assemblies(target, text).iter().for_each(|assembly| assert_in_order(assembly, &pieces));
        }
    }
}

/// The offset and kind of each argument in the metadata.
fn arguments(assembly: &str) -> Vec<(u32, &str)> {
    let values = |key| assembly.lines().filter_map(move |line| Some(line.split_once(key)?.1.trim()));
    values(".offset:").map(|offset| offset.parse().unwrap()).zip(values(".value_kind:")).collect()
}

fn arguments_are_where_the_driver_puts_them() {
    let text = "
        entry sizes(flag: bool, half: f16, pair: vec[f32, 4], x: i64[:], last: u8) {
          alloc @0 \"pool\" shared dynamic align 16
          %pool: ptr.shared = address<@0>()
          %threads: i64 = global_size<z>()
          store<8>(true, %pool, %threads)
          store<8>(true, %x, %threads)
        }";
    let signature = parse(text).functions.remove(0).signature;
    let starts = signature.slots().into_iter().filter(|slot| !matches!(slot.role, SlotRole::Leaf(1..)));
    let (starts, hidden_at) = (starts.map(|slot| slot.offset), signature.buffer_size().next_multiple_of(8));
    for assembly in assemblies("gfx942", text) {
        let (hidden, own): (Vec<_>, Vec<_>) =
            arguments(&assembly).into_iter().partition(|(_, kind)| kind.starts_with("hidden"));
        assert!(own.iter().map(|&(offset, _)| offset).eq(starts.clone()), "{own:?}");
        for (offset, kind) in
            [(0, "block_count_x"), (8, "block_count_z"), (12, "group_size_x"), (16, "group_size_z")]
        {
            assert!(hidden.contains(&(hidden_at + offset, &format!("hidden_{kind}"))), "{hidden:?}");
        }
        // The driver fills in nothing that would need a service from the host.
        let filled =
            ["block_count", "group_size", "remainder", "global_offset", "grid_dims", "dynamic_lds_size"];
        assert!(hidden.iter().all(|(_, kind)| filled.iter().any(|name| kind.contains(name))), "{hidden:?}");
    }
}

fn every_target_has_valid_metadata() {
    let (module, options, file) =
        (parse(EXCHANGE), Options::default(), tempfile::NamedTempFile::new().unwrap());
    for gfx in Gfx::all() {
        std::fs::write(&file, gfx.hsaco(&Job::whole(&module, &options)).unwrap()).unwrap();
        let read = Command::new(concat!(env!("LLVM_TOOLS"), "/llvm-readelf"))
            .arg("--notes")
            .arg(file.path())
            .output();
        let notes = String::from_utf8(read.unwrap().stdout).unwrap();
        let lanes = format!(".wavefront_size: {}", gfx.warp_size());
        assert_in_order(&notes, &["exchange.kd", &lanes, &format!("amdgcn-amd-amdhsa--{gfx}")]);
        assert!(!notes.contains("Invalid"), "{notes}");
    }
}

fn resources_are_read() {
    let variant = EXCHANGE.replace("exchange", "\"exchange$merged\"").replace(") {", ") block(64, 1, 1) {");
    let (module, options) = (parse(&variant), Options::default());
    let used = Gfx::parse("gfx942").unwrap().resources(&Job::whole(&module, &options)).unwrap().remove(0);
    assert_eq!((used.shared_bytes, used.scratch_bytes, used.occupancy.warps), (256, 0, 8));
    assert!(used.registers > 0 && used.scalar_registers > Some(0), "{used:?}");
}

fn guarded_loads_are_in_flight_together() {
    let text = "
        entry pair(x: ptr[f32], y: ptr[f32], m: i64, n: i64) {
          %t: i64 = thread_idx<x>()
          %in_x: bool = lt(%t, %m)
          %in_y: bool = lt(%t, %n)
          %p: ptr.global = element<4, 0>(%x, %t, 1:i64)
          %q: ptr.global = element<4, 0>(%y, %t, 1:i64)
          %a: f32 = load<4>(%in_x, %p)
          %b: f32 = load<4>(%in_y, %q)
          %sum: f32 = add(%a, %b)
          store<4>(true, %p, %sum)
        }";
    let [_, optimised] = assemblies("gfx942", text);
    assert_in_order(&optimised, &["global_load_dword", "global_load_dword", "vmcnt(0)"]);
    assert!(!optimised.contains("saveexec"), "{optimised}");
}
