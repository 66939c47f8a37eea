//! Spoilt copies of good input, which kcc must take or refuse without a panic.

use std::ops::Range;
use std::panic::catch_unwind;

use fastrand::Rng;
use itertools::Itertools;
use libtest_mimic::Trial;

use crate::{Checked, case, ensure, files, readers};

/// Values of every kind, to put where another is expected.
const ODDITIES: &str = "None () (1,2) [] 's' f'{x}' 0 -1 0.5 1j nan True 2**63 2**64 -2**63 10**400 ... f32 bool c64 \
    f32[:] vec[f32,2] vec[i8,3](1) ptr[f32] const threadIdx range(3) range(0) len sum kernel (lambda:0) \
    (k+1for(k)in(1,2)) local(f32,2) shared(i8,(2,2)) local(f32,0) local(f32,()) constant(u8,[1]) slice(1) grid(2) \
    laneid() u64(laneid()) f16(laneid()) (laneid()>0) laneid()/2 laneid()*1j *(1,2) print()";

/// Where a source's names, numbers, and calls or subscripts of names are.
fn operands(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut open, mut word) = (Vec::new(), Vec::new(), None);
    for (at, letter) in text.char_indices() {
        if letter.is_alphanumeric() || letter == '_' {
            word.get_or_insert(at);
            continue;
        }
        let start = word.take();
        found.extend(start.map(|start| start..at));
        match letter {
            '(' | '[' => open.push(start.unwrap_or(at)),
            ')' | ']' => found.extend(open.pop().map(|start| start..at + 1)),
            _ => {}
        }
    }
    found
}

fn mutate(text: &str, donor: &str, random: &mut Rng) -> Option<String> {
    let is_code = |at: &Range<usize>| {
        let word = &text[at.clone()];
        !["def", "kernel", "if", "else", "for", "in", "return", "and", "or"].contains(&word)
    };
    let kernel = text.rfind("def ").filter(|_| random.u32(..8) > 0).unwrap_or(0);
    let places = operands(text).into_iter().filter(|at| at.start > kernel).filter(is_code);
    let place = random.choice(places.collect_vec())?;
    let new = match random.u32(..8) {
        0..3 => random.choice(ODDITIES.split_whitespace().collect_vec())?.to_owned(),
        3 | 4 => text[random.choice(operands(text))?].to_owned(),
        5 => donor[random.choice(operands(donor))?].to_owned(),
        6 => random.choice(kcc::frontend::Program::prelude_names())?,
        _ => format!(
            "{}{}",
            &text[place.clone()],
            random.choice([".T", "[0]", "[::-1]", "()", ".x", ",", ":"])?
        ),
    };
    Some([&text[..place.start], &new, &text[place.end..]].concat())
}

/// Changes, drops or repeats a few bytes, or puts a word or a line in another's place.
fn scramble(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut bytes = bytes.to_vec();
    let (at, from) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
    let around = |at: usize, is_edge: fn(&u8) -> bool| {
        let start = bytes[..at].iter().rposition(is_edge).map_or(0, |edge| edge + 1);
        start..bytes[at..].iter().position(is_edge).map_or(bytes.len(), |edge| at + edge)
    };
    let (is_break, is_mark) = (|byte: &u8| *byte == b'\n', |byte: &u8| !byte.is_ascii_alphanumeric());
    let (place, new) = match random.u32(..7) {
        0 => (at..at + 1, vec![random.u8(..)]),
        1 => (at..(at + random.usize(1..9)).min(bytes.len()), Vec::new()),
        2 => (at..at, vec![bytes[from]]),
        3 => (around(at, is_break), bytes[around(from, is_break)].into()),
        4 => (around(at, is_mark), random.choice(["0", "-1", "4294967296", "9223372036854775807"])?.into()),
        _ => (around(at, is_mark), bytes[around(from, is_mark)].into()),
    };
    bytes.splice(place, new);
    Some(bytes)
}

/// `MUTANTS` says how many to try, for a longer run.
fn try_mutants(read: fn(&[u8]), make: impl Fn(&mut Rng) -> Option<Vec<u8>>) -> Checked {
    let count = std::env::var("MUTANTS").map_or(Ok(2000), |count| count.parse())?;
    let mutants = (0..count).filter_map(|seed| make(&mut Rng::with_seed(seed)));
    let panics = mutants.filter(|mutant| catch_unwind(|| read(mutant)).is_err()).take(10);
    let panics = panics.map(|mutant| String::from_utf8_lossy(&mutant).into_owned()).join("\n# ---\n");
    ensure!(panics.is_empty(), "{panics}");
    Ok(())
}

fn sources() -> Checked {
    let is_code = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let all = case::sources().iter().map(|text| text.lines().filter(is_code).join("\n") + "\n").collect_vec();
    try_mutants(readers::source, |random| {
        let (text, donor) = (random.choice(&all)?, random.choice(&all)?);
        if random.u32(..4) == 0 {
            scramble(text.as_bytes(), random)
        } else {
            Some(mutate(text, donor, random)?.into())
        }
    })
}

fn modules() -> Checked {
    let all =
        [files("ir/tests", "kir"), files("driver/tests/driver", "kir")].into_iter().flatten().collect_vec();
    try_mutants(readers::ir, |random| scramble(random.choice(&all)?.text.as_bytes(), random))
}

fn arguments() -> Checked {
    let npy = |element: &str| {
        let header = format!("{{'descr': {element}, 'fortran_order': False, 'shape': (2, 3), }}\n");
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &[7; 96]].concat()
    };
    let words = ["u32:0x1f", "-2.5e-3+1j", "(1,(2.5,True))", "rand:f32[4,4][1:-1,::2]", "x.npy[...,3]"];
    let arrays = ["'>c16'", "[('a', '<i4', (2,)), ('b', [('c', '<f8')])]"].map(npy);
    let all = words.map(Vec::from).into_iter().chain(arrays).collect_vec();
    try_mutants(readers::arguments, |random| scramble(random.choice(&all)?, random))
}

pub fn trials() -> Vec<Trial> {
    let all: [(_, fn() -> Checked); 3] = [("source", sources), ("ir", modules), ("arguments", arguments)];
    all.map(|(name, test)| Trial::test(format!("mutants::{name}"), test)).into()
}
