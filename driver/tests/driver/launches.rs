use kcc_driver::{Arg, Device, Error, Output, Program, Shape};

use crate::{KERNELS, error, output_of};

fn open() -> (Device, Program) {
    let device = Device::open("cpu").unwrap();
    let program = Program::open(&device, KERNELS).unwrap();
    (device, program)
}

#[test]
fn the_plan_picks_a_variant_by_the_strides() {
    let (device, program) = open();
    let (store, x) = (program.kernel("store").unwrap(), device.zeros::<f32>(&[4]).unwrap());
    for (view, entry) in [(x.clone(), "store_dense"), (x.slice(0, 0..4, -1).unwrap(), "store")] {
        let args = [7.into(), view.arg(), 1.into()];
        assert_eq!(store.entries(Shape::default(), &args).unwrap(), [entry]);
        store.launch(&device.default_stream(), Shape::default(), &args).unwrap();
    }
    assert_eq!(x.to_vec().unwrap(), [0.0, 7.0, 7.0, 0.0]);
}

#[test]
fn a_plan_loops_allocates_and_reads_back() {
    let (device, program) = open();
    let (triangle, out) = (program.kernel("triangle").unwrap(), device.zeros::<i64>(&[1]).unwrap());
    for n in [10, 0, -3] {
        triangle.launch(&device.default_stream(), Shape::default(), &[n.into(), out.arg()]).unwrap();
    }
    assert_eq!(out.to_vec().unwrap(), [55]);
}

#[test]
fn unsuitable_arguments_are_refused_by_name() {
    let (device, program) = open();
    let (floats, longs) = (device.zeros::<f32>(&[4]).unwrap(), device.zeros::<i64>(&[4]).unwrap());
    let elsewhere = Device::open("cpu").unwrap().zeros::<f32>(&[4]).unwrap();
    let gaps = longs.slice(0, 0..4, 2).unwrap();
    let cases: [(&str, &[Arg], &str); 6] = [
        ("store", &[], "it takes (value, x, at), but the number of arguments is 0"),
        ("store", &[1.into(), longs.arg(), 0.into()], "`x` is f32[:], but the argument is i64[:]"),
        ("store", &[1.into(), floats.arg(), 0.5.into()], "`at` is i64, but the argument is f64"),
        ("store", &[1.into(), elsewhere.arg(), 0.into()], "is on another cpu device"),
        ("triangle", &[1.into(), gaps.arg()], "contiguous in C order"),
        ("say", &[u32::MAX.into()], "`number` is i32, which cannot hold 4294967295"),
    ];
    for (name, args, wanted) in cases {
        let found =
            error(program.kernel(name).unwrap().launch(&device.default_stream(), Shape::default(), args));
        assert!(found.contains(wanted), "{found}");
    }
}

#[test]
fn the_launch_shape_is_checked_and_an_empty_grid_does_nothing() {
    let (device, program) = open();
    let (store, x) = (program.kernel("store").unwrap(), device.zeros::<f32>(&[1]).unwrap());
    let launch = |shape| store.launch(&device.default_stream(), shape, &[1.into(), x.arg(), 0.into()]);
    assert_eq!(error(launch(Shape::new(1, 65))), "cannot launch `store`: a block of 65 is too large");
    assert!(error(launch(Shape::new(u64::MAX, 1))).contains("over the limits"));
    assert!(error(launch(Shape::default().shared(u64::MAX))).contains("dynamic shared memory"));
    launch(Shape::new(0, 1)).unwrap();
    assert_eq!(x.to_vec().unwrap(), [0.0]);
}

#[test]
fn a_fault_is_reported_once_and_the_device_goes_on() {
    let (device, program) = open();
    let (store, x) = (program.kernel("store").unwrap(), device.zeros::<f32>(&[3]).unwrap());
    let launch =
        |at: i64| store.launch(&device.default_stream(), Shape::default(), &[1.into(), x.arg(), at.into()]);
    launch(5).unwrap();
    let Err(Error::Fault(fault)) = device.synchronize() else { panic!("there is no fault") };
    assert!(fault.message.starts_with("index 5 is out of range; the extent is 3"), "{fault}");
    launch(2).unwrap();
    assert_eq!(x.to_vec().unwrap(), [0.0, 0.0, 1.0]);
}

#[test]
fn printed_lines_reach_the_sink() {
    let (device, program) = open();
    let output = output_of(&device);
    program
        .kernel("say")
        .unwrap()
        .launch(&device.default_stream(), Shape::default(), &[(-4).into()])
        .unwrap();
    device.synchronize().unwrap();
    assert_eq!(output.try_iter().collect::<Vec<_>>(), [Output::Line("got -4".into())]);
}

#[test]
fn a_damaged_manifest_is_refused_at_load() {
    let (device, program) = open();
    let damaged = |damage: fn(&mut kcc_driver::Manifest)| {
        let mut manifest = program.manifest().clone();
        damage(&mut manifest);
        error(Program::new(&device, manifest))
    };
    assert!(damaged(|manifest| manifest.format += 1).contains("the manifest has format"));
    assert!(damaged(|manifest| manifest.entries.clear()).contains("there is no entry"));
    assert!(damaged(|manifest| manifest.kernels[1].plan.vars = 1).contains("there is no variable 1"));
    assert!(damaged(|manifest| manifest.kernels[0].signature.params.clear()).contains("there is no slot"));
    assert!(error(program.kernel("stor")).contains("the program has: store, triangle, say"));
    assert!(error(Program::open(&device, "absent.ptx")).contains("cannot load absent.ptx"));
}
