//! Random nests under the automatic schedule and under random ones.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use kcc::Error;

use crate::nests::Nest;
use crate::{Data, build, device, optimised, plain, run, unoptimised};

/// `n` and `m`.
const SIZES: [[i64; 2]; 5] = [[0, 0], [1, 1], [0, 3], [5, 7], [9, 4]];
/// The steps that are tried on a nest. Each makes one more schedule.
const STEPS: usize = 9;

#[derive(Debug, Default)]
struct Tally {
    accepted: usize,
    /// For changing the result.
    unsafe_steps: usize,
    /// For anything else, such as a tile with no bound.
    impossible: usize,
    wrong: usize,
}

fn arguments(rng: &mut Rng, [n, m]: [i64; 2]) -> Vec<Data> {
    let extent = (n + m + 6) as usize;
    let shapes = [1, 1, 1, 1, 2, 2, 2].map(|rank| vec![extent; rank]);
    shapes
        .iter()
        .enumerate()
        .map(|(at, shape)| Data::random(rng, shape, if at == 0 { 0..3 } else { -9..10 }))
        .collect()
}

fn try_seed(seed: u64, tally: &mut Tally) {
    let (mut rng, device) = (Rng::with_seed(seed), device());
    let mut nest = Nest::new(&mut rng);
    let (oracle, mut accepted) = (plain(&nest.source), nest.source.clone());
    let launches = SIZES.map(|sizes| {
        let arrays = arguments(&mut rng, sizes);
        (sizes, run(&oracle, &sizes, &arrays).expect("every index is in range"), arrays)
    });
    for attempt in 0..=STEPS {
        let step = (attempt > 0).then(|| nest.step());
        let heading = if accepted.contains("@schedule") { "" } else { "@schedule(nest)\ndef plan():\n" };
        let source =
            step.as_ref().map_or(accepted.clone(), |step| format!("{accepted}{heading}    {}\n", step.0));
        let options = if rng.u8(0..8) == 0 { optimised() } else { unoptimised() };
        let fault = match catch_unwind(AssertUnwindSafe(|| build(&source, &device, &options))) {
            Err(_) => Some("the compiler panicked".into()),
            Ok(Err(Error::Source(report)))
                if step.is_some() && !report.to_string().contains("invalid IR") =>
            {
                *if report.to_string().contains("unsafe-step") {
                    &mut tally.unsafe_steps
                } else {
                    &mut tally.impossible
                } += 1;
                continue;
            }
            Ok(Err(error)) => Some(error.to_string()),
            Ok(Ok(program)) => {
                launches.iter().find_map(|(sizes, expected, arrays)| match run(&program, sizes, arrays) {
                    Ok(found) => (found != *expected).then(|| format!("wrong at {sizes:?}")),
                    Err(error) => Some(format!("at {sizes:?}: {error}")),
                })
            }
        };
        if let Some(fault) = fault {
            println!("seed {seed}, -O{}: {fault}\n{source}", options.passes.level);
            return tally.wrong += 1;
        }
        tally.accepted += 1;
        if let Some((_, loops)) = step {
            nest.accept(loops);
            accepted = source;
        }
    }
}

/// `KCC_SEEDS=0..10000` tries 100,000 schedules.
#[test]
fn accepted_schedules_keep_the_result() {
    let seeds = std::env::var("KCC_SEEDS").unwrap_or("0..40".into());
    let ends = seeds.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    let mut tally = Tally::default();
    ends.expect("KCC_SEEDS is FROM..TO").for_each(|seed| try_seed(seed, &mut tally));
    println!("{tally:?}");
    let all = tally.accepted + tally.unsafe_steps + tally.impossible;
    assert_eq!(tally.wrong, 0);
    assert!(tally.accepted * 4 > all && tally.unsafe_steps * 10 > all, "{tally:?}");
}
