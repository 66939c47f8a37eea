//! Spoilt copies of good input.

use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use itertools::Itertools;

/// Values of every kind, to put where another is expected.
const ODDITIES: &str = "None () (1,2) [] 's' f'{x}' 0 -1 0.5 1j nan True 2**63 2**64 -2**63 10**400 ... f32 bool c64 \
    f32[:] vec[f32,2] vec[i8,3](1) ptr[f32] const threadIdx range(3) range(0) len sum kernel (lambda:0) \
    (k+1for(k)in(1,2)) local(f32,2) shared(i8,(2,2)) local(f32,0) local(f32,()) constant(u8,[1]) slice(1) grid(2) \
    laneid() u64(laneid()) f16(laneid()) (laneid()>0) laneid()/2 laneid()*1j *(1,2) print()";

static PRELUDE: LazyLock<Vec<String>> = LazyLock::new(kcc_frontend::Program::prelude_names);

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

/// Puts another operand in the place of one, which mostly leaves a source that parses.
pub fn swap_operand(text: &str, donor: &str, random: &mut Rng) -> Option<String> {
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
        6 => random.choice(&*PRELUDE)?.clone(),
        _ => format!(
            "{}{}",
            &text[place.clone()],
            random.choice([".T", "[0]", "[::-1]", "()", ".x", ",", ":"])?
        ),
    };
    Some([&text[..place.start], &new, &text[place.end..]].concat())
}

/// Changes, drops or repeats a few bytes, or puts a word or a line in another's place.
pub fn scramble(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut bytes = bytes.to_vec();
    let (at, from) = (random.choice(0..bytes.len())?, random.usize(..bytes.len()));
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
