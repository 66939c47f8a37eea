//! Shares out work on a module's functions among the processor's cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::Function;

/// A part ends once it has this many instructions, which take several times as long as starting a thread or LLVM.
const PART_SIZE: usize = 400;
/// The stages recurse into regions.
const STACK_BYTES: usize = 128 << 20;

/// Gives, in order, what `work` makes of each part's number and functions. There is at least one part, and how the
/// functions are divided does not depend on the machine.
pub fn in_parts<'f, T: Send>(
    functions: &[&'f Function],
    work: impl Fn(usize, &[&'f Function]) -> T + Sync,
) -> Vec<T> {
    let (parts, next) = (divide(functions), AtomicUsize::new(0));
    let share = || {
        let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&part| part < parts.len());
        std::iter::from_fn(claim).map(|part| (part, work(part, parts[part]))).collect::<Vec<_>>()
    };
    let cores = if parts.len() > 1 { thread::available_parallelism().map_or(1, usize::from) } else { 1 };
    let mut done = thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, share).ok();
        let helpers: Vec<_> = (1..cores.min(parts.len())).map_while(spawn).collect();
        let mut done = share();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|&(part, _)| part);
    done.into_iter().map(|(_, made)| made).collect()
}

fn divide<'a, 'f>(functions: &'a [&'f Function]) -> Vec<&'a [&'f Function]> {
    let (mut parts, mut start, mut size) = (Vec::new(), 0, 0);
    for (at, func) in functions.iter().enumerate() {
        if size >= PART_SIZE {
            parts.push(&functions[start..at]);
            (start, size) = (at, 0);
        }
        size += func.walk(func.body).count();
    }
    parts.push(&functions[start..]);
    parts
}
