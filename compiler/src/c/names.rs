//! Turning users' names into identifiers that are free in C and C++.

use std::collections::HashSet;

/// Keywords, and what the C library's headers may define, apart from what [`is_reserved`] has a rule for.
const RESERVED: &str = include_str!("templates/reserved.txt");

/// What every name in a generated file starts with.
pub fn prefix(name: &str) -> String {
    let name = escape(name);
    if format!("{name}_").to_lowercase().starts_with("kcc_") { format!("k{name}") } else { name }
}

/// An ASCII identifier that starts with a letter.
fn escape(name: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_ascii_alphanumeric() => c.to_string(),
        _ if c.is_ascii() => "_".into(),
        _ => format!("u{:04x}", u32::from(c)),
    };
    let name: String = name.chars().map(escape).collect();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("k{name}") }
}

fn is_reserved(name: &str) -> bool {
    let like_a_macro = name.len() > 1 && !name.contains(|c: char| c.is_ascii_lowercase());
    like_a_macro
        || ["kcc_", "KCC_", "pthread_", "sched_", "clock_", "timer_"]
            .iter()
            .any(|start| name.starts_with(start))
        || ["_t", "_r", "_unlocked"].iter().any(|end| name.ends_with(end))
        || RESERVED.split_whitespace().any(|word| word == name)
}

/// The identifiers in use in one scope.
#[derive(Clone, Default)]
pub struct Scope(HashSet<String>);

impl Scope {
    /// Takes a name that a template uses.
    pub fn reserve(&mut self, name: String) {
        self.0.insert(name);
    }

    /// Takes the name, with as many underscores after it as make it free.
    pub fn claim(&mut self, name: &str) -> String {
        let mut name = escape(name);
        if is_reserved(&name) {
            name.push('_');
        }
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}
