//! Launches compiled kernels on any device: a plain call, a fault, and eight threads at once.
//!
//! ```sh
//! kcc build ../kernels.k --target native --emit ptx,json
//! cargo run --release -- cuda kernels.ptx
//! ```

use kcc_driver::{Device, Error, Program, Result, Shape};

const THREADS: usize = 8;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [device, code, rest @ ..] = &args[..] else { return Err("usage: DEVICE CODE [LAUNCHES]".into()) };
    let launches = rest.first().map_or(Ok(100_000), |text| text.parse())?;

    let device = Device::open(device)?;
    let program = Program::open(&device, code)?;
    add_vectors(&device, &program)?;
    survive_a_fault(&device, &program)?;
    launch_from_threads(&device, &program, launches)?;
    Ok(())
}

fn add_vectors(device: &Device, program: &Program) -> Result<()> {
    let host: Vec<f32> = (0..1000u16).map(f32::from).collect();
    let (x, y) = (device.upload(&host)?, device.upload(&host)?);
    let stream = device.create_stream()?;
    program.kernel("saxpy")?.launch(&stream, Shape::new(4, 256), &[2.0.into(), x.arg(), y.arg()])?;

    let y = y.to_vec()?;
    assert!(host.iter().zip(&y).all(|(x, y)| *y == 3.0 * x));
    println!("saxpy: y[999] = {}", y[999]);
    Ok(())
}

fn survive_a_fault(device: &Device, program: &Program) -> Result<()> {
    let (gather, stream) = (program.kernel("gather")?, device.default_stream());
    let (table, out) = (device.upload(&[10.0f32, 20.0, 30.0])?, device.zeros::<f32>(&[2])?);
    let look_up = |index: [i32; 2]| {
        gather.launch(&stream, Shape::new(1, 32), &[table.arg(), device.upload(&index)?.arg(), out.arg()])?;
        out.to_vec()
    };

    let Err(Error::Fault(fault)) = look_up([1, 7]) else { panic!("index 7 is out of range") };
    assert!(fault.message.starts_with("index 7 is out of range for `table`, whose length is 3"));
    println!("fault: {fault}");
    let found = look_up([2, 0])?;
    assert_eq!(found, [30.0, 10.0]);
    println!("next launch: {found:?}");
    Ok(())
}

fn launch_from_threads(device: &Device, program: &Program, launches: u64) -> Result<()> {
    let (tally, counts) = (program.kernel("tally")?, device.zeros::<u64>(&[THREADS])?);
    let work = |which: usize| {
        let (stream, args) = (device.create_stream()?, [counts.arg(), which.into()]);
        (0..launches).try_for_each(|_| tally.launch(&stream, Shape::new(1, 1), &args))?;
        stream.synchronize()
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..THREADS).map(|which| scope.spawn(move || work(which))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker does not panic"))
    })?;

    assert_eq!(counts.to_vec()?, [launches; THREADS]);
    println!("{THREADS} threads x {launches} launches: none lost");
    Ok(())
}
