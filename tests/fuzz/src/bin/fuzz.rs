//! libFuzzer on the target that `FUZZ_TARGET` names. `scripts/fuzz` builds and starts it.

#![no_main]

use std::sync::LazyLock;

use fastrand::Rng;
use kcc_fuzz::{ARGUMENTS, IR, SOURCE, Target};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = [SOURCE, IR, ARGUMENTS].into_iter().find(|target| target.name == name);
    found.expect("FUZZ_TARGET is source, ir or arguments")
});
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| (TARGET.seeds)());

fuzz_target!(init: plant_seeds(), |bytes: &[u8]| (TARGET.read)(bytes));

// Half of the changes are libFuzzer's own. The rest know the shape of the input, and so get further.
fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    let random = &mut Rng::with_seed(seed.into());
    let donor = random.choice(&*SEEDS).filter(|_| random.bool());
    match donor.and_then(|donor| TARGET.spoil(&buffer[..size], donor, random)) {
        Some(spoilt) if spoilt.len() <= most => {
            buffer[..spoilt.len()].copy_from_slice(&spoilt);
            spoilt.len()
        }
        _ => fuzzer_mutate(buffer, size, most),
    }
});

fn plant_seeds() {
    std::fs::create_dir_all("corpus").expect("the current folder is writable");
    for (number, seed) in SEEDS.iter().enumerate() {
        std::fs::write(format!("corpus/seed-{number}"), seed).expect("the corpus is writable");
    }
}
