//! A vector clock that is cheap to copy and to join: a persistent radix tree (Okasaki and Gill, "Fast
//! Mergeable Integer Maps", 1998). Joining two versions of one clock costs only their difference, so a lock
//! that passes through a million threads stays quick.

use std::rc::Rc;

/// A time for each key; 0 for a key that was never raised.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

struct Node {
    /// Any key under this node. They all agree above `bit`.
    key: u64,
    /// The highest bit in which the keys under this node differ; 0 in a leaf.
    bit: u64,
    time: u64,
    children: Option<[Rc<Node>; 2]>,
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, key: u64) -> u64 {
        let Some(mut node) = self.0.as_ref() else { return 0 };
        while let Some(children) = &node.children {
            node = &children[usize::from(key & node.bit != 0)];
        }
        if node.key == key { node.time } else { 0 }
    }

    pub fn raise(&mut self, key: u64, time: u64) {
        if self.get(key) < time {
            self.join(&Clock(Some(Rc::new(Node { key, bit: 0, time, children: None }))));
        }
    }

    /// Takes the later time for every key.
    pub fn join(&mut self, other: &Clock) {
        if let Some(theirs) = &other.0 {
            self.0 = Some(self.0.as_ref().map_or_else(|| theirs.clone(), |ours| join(ours, theirs)));
        }
    }
}

/// Returns one of its arguments wherever that is the answer, which is what keeps trees shared.
fn join(a: &Rc<Node>, b: &Rc<Node>) -> Rc<Node> {
    if Rc::ptr_eq(a, b) {
        return a.clone();
    }
    let (a, b) = if a.bit > b.bit { (a, b) } else { (b, a) };
    let apart = (a.key ^ b.key).checked_ilog2().map_or(0, |top| 1 << top);
    let branch = |bit, children| Rc::new(Node { key: a.key, bit, time: 0, children: Some(children) });
    if apart > a.bit {
        return branch(apart, if a.key & apart == 0 { [a, b] } else { [b, a] }.map(Rc::clone));
    }
    let Some(ours) = &a.children else { return if a.time >= b.time { a } else { b }.clone() };
    let mut joined = ours.clone();
    match &b.children {
        Some(theirs) if a.bit == b.bit => joined = [0, 1].map(|side| join(&ours[side], &theirs[side])),
        _ => {
            let side = usize::from(b.key & a.bit != 0);
            joined[side] = join(&ours[side], b);
        }
    }
    let is_answer = |node: &&Rc<Node>| {
        node.children.as_ref().is_some_and(|old| (0..2).all(|side| Rc::ptr_eq(&old[side], &joined[side])))
    };
    [a, b].into_iter().find(is_answer).cloned().unwrap_or_else(|| branch(a.bit, joined))
}

#[cfg(test)]
mod tests {
    use super::Clock;

    #[test]
    fn joins_agree_with_plain_arrays() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut clocks = vec![(Clock::default(), [0; 48]); 6];
        let key = |at: usize| (at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (at % 3 * 20);
        for time in 0..3000 {
            let (other, plain_other) = clocks[random.usize(..6)].clone();
            let (clock, plain) = &mut clocks[random.usize(..6)];
            let (at, time) = (random.usize(..48), random.u64(..=time));
            clock.raise(key(at), time);
            plain[at] = plain[at].max(time);
            if random.bool() {
                clock.join(&other);
                *plain = std::array::from_fn(|at| plain[at].max(plain_other[at]));
            }
            assert_eq!(std::array::from_fn(|at| clock.get(key(at))), *plain);
        }
    }
}
