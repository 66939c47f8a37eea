//! A short, seeded share of what the fuzzer tries.

use std::panic::catch_unwind;

use fastrand::Rng;
use itertools::Itertools;
use kcc_fuzz::Target;

fn try_mutants(target: Target) {
    let seeds = (target.seeds)();
    let make = |random: &mut Rng| target.spoil(random.choice(&seeds)?, random.choice(&seeds)?, random);
    let mutants = (0..2000).filter_map(|seed| make(&mut Rng::with_seed(seed))).collect_vec();
    assert!(mutants.len() > 1000);
    let panics = mutants.iter().filter(|mutant| catch_unwind(|| (target.read)(mutant)).is_err()).take(10);
    let panics = panics.map(|mutant| String::from_utf8_lossy(mutant)).join("\n# ---\n");
    assert!(panics.is_empty(), "{panics}");
}

#[test]
fn source() {
    try_mutants(kcc_fuzz::SOURCE);
}

#[test]
fn ir() {
    try_mutants(kcc_fuzz::IR);
}

#[test]
fn arguments() {
    try_mutants(kcc_fuzz::ARGUMENTS);
}
