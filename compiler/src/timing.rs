//! How long each stage takes.

use std::cell::RefCell;
use std::time::{Duration, Instant};

/// Each stage's name and its whole time, in the order of their first ends.
pub type Timings = Vec<(&'static str, Duration)>;

thread_local! {
    static RECORD: RefCell<Option<Timings>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns the times of the stages that it ran on this thread.
pub fn record<T>(work: impl FnOnce() -> T) -> (T, Timings) {
    let outer = RECORD.replace(Some(Timings::new()));
    let result = work();
    (result, RECORD.replace(outer).unwrap_or_default())
}

/// Runs one stage.
pub fn stage<T>(name: &'static str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    RECORD.with_borrow_mut(|record| {
        let Some(record) = record else { return };
        match record.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += start.elapsed(),
            None => record.push((name, start.elapsed())),
        }
    });
    result
}
