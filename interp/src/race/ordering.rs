//! Which earlier accesses come before what a thread does now.
//!
//! One counter tells the time for the whole dispatch. It ticks when a block takes its turn and whenever
//! threads synchronise. Barriers and whole-warp syncs each cost one stored time; only fences, releases and
//! partial syncs need vector clocks.

use std::mem;

use kcc_ir::{Order, Scope};
use rustc_hash::FxHashMap;

use super::Stamp;
use super::clock::Clock;
use crate::lanes::bits;

/// What has been released through each address.
type Channels = FxHashMap<u64, Clock>;

#[derive(Default)]
pub struct Timeline {
    now: u64,
    /// When each turn began, and whose it was.
    turns: Vec<(u64, u64)>,
    channels: Channels,
}

impl Timeline {
    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn block_at(&self, time: u64) -> u64 {
        self.turns[self.turns.partition_point(|turn| turn.0 <= time) - 1].1
    }

    fn tick(&mut self) -> u64 {
        self.now += 1;
        self.now
    }
}

/// How an earlier access stands to a thread: before it, or else unordered and this far away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    Before,
    SameWarp,
    SameBlock,
    OtherBlock,
}

/// In a pair of clocks, the first is for the block's own threads and the second for the whole device's.
fn reach(scope: Scope) -> usize {
    if scope == Scope::Block { 1 } else { 2 }
}

#[derive(Clone, Default)]
struct Knowledge {
    /// Accesses by each key's threads before its time come before the thread's.
    known: Clock,
    /// What was known at the last fence, which a later atomic write passes on.
    fenced: [Clock; 2],
    /// What atomic reads have picked up, which a later fence makes known.
    pending: [Clock; 2],
}

impl Knowledge {
    fn join(&mut self, other: &Knowledge) {
        self.known.join(&other.known);
        for side in 0..2 {
            self.fenced[side].join(&other.fenced[side]);
            self.pending[side].join(&other.pending[side]);
        }
    }
}

/// As much of an [`Ordering`] as barriers give.
#[derive(Clone, Copy)]
pub struct Window {
    pub start: Stamp,
    /// From here on every access is the block's own.
    pub turn: Stamp,
    pub barrier: Stamp,
    /// Whether there is no more to it.
    pub is_whole: bool,
}

/// The ordering as one block sees it.
#[derive(Default)]
pub struct Ordering {
    block: u64,
    width: usize,
    warp_size: usize,
    /// When the block started.
    start: u64,
    /// Every access since this time is the block's own.
    turn: u64,
    barrier: u64,
    /// When each whole warp last synchronised.
    warps: [u64; 32],
    /// What the last barrier shared among all the threads.
    common: Knowledge,
    /// What each thread has learnt since; empty while none has learnt anything.
    threads: Vec<Knowledge>,
    channels: Channels,
    /// By address and by lane, or `None` for the first of them: accesses that were bound to leave or to
    /// find the value that is there, whenever the write that put it there happened.
    witnesses: FxHashMap<(u64, Option<usize>), Stamp>,
}

impl Ordering {
    pub fn start(block: u64, width: usize, warp_size: usize, timeline: &mut Timeline) -> Ordering {
        let now = timeline.tick();
        timeline.turns.push((now, block));
        Ordering { block, width, warp_size, start: now, turn: now, barrier: now, ..Ordering::default() }
    }

    pub fn resume(&mut self, timeline: &mut Timeline) {
        if timeline.block_at(timeline.now) != self.block {
            self.turn = timeline.tick();
            timeline.turns.push((self.turn, self.block));
        }
    }

    #[inline(always)]
    pub fn window(&self, barriers_only: bool) -> Window {
        let [start, turn, barrier] = [self.start, self.turn, self.barrier].map(|time| Stamp::new(time, 0, 0));
        Window { start, turn, barrier, is_whole: barriers_only && turn == start }
    }

    #[inline(always)]
    pub fn is_since_start(&self, access: Stamp) -> bool {
        access.time() >= self.start
    }

    /// `shared` says that the access was to shared memory, where only the block's own accesses count.
    #[inline(always)]
    pub fn relation(&self, access: Stamp, lane: usize, shared: bool, timeline: &Timeline) -> Relation {
        let time = access.time();
        if !shared && time < self.turn {
            if access == Stamp::NONE {
                return Relation::Before;
            }
            if time < self.start || timeline.block_at(time) != self.block {
                let known = self.has_clocks() && self.knows(lane, timeline.block_at(time), access);
                return if known { Relation::Before } else { Relation::OtherBlock };
            }
        }
        if time < self.barrier || access.lane() == lane {
            return Relation::Before;
        }
        let same_warp = access.lane() ^ lane < self.warp_size;
        if same_warp && time < self.warps[self.warp_of(lane)]
            || self.has_clocks() && self.knows(lane, self.block, access)
        {
            return Relation::Before;
        }
        if same_warp { Relation::SameWarp } else { Relation::SameBlock }
    }

    #[inline(always)]
    fn warp_of(&self, lane: usize) -> usize {
        (lane >> self.warp_size.trailing_zeros()) % 32
    }

    #[inline(always)]
    fn has_clocks(&self) -> bool {
        !self.threads.is_empty() || !self.common.known.is_empty()
    }

    /// A clock's keys for a thread's block, its warp and itself.
    fn keys(&self, block: u64, lane: usize) -> [u64; 3] {
        [2047, 1024 + self.warp_of(lane), lane].map(|low| block << 11 | low as u64)
    }

    fn knows(&self, lane: usize, block: u64, access: Stamp) -> bool {
        let keys = self.keys(block, access.lane());
        let mut sources = [Some(&self.common), self.threads.get(lane)].into_iter().flatten();
        sources.any(|source| keys.iter().any(|&key| access.time() < source.known.get(key)))
    }

    fn thread(&mut self, lane: usize) -> &mut Knowledge {
        self.threads.resize_with(self.width, Knowledge::default);
        &mut self.threads[lane]
    }

    /// Everything that comes before a thread's next access.
    fn past(&mut self, lane: usize, timeline: &mut Timeline) -> Clock {
        let mut clock = self.thread(lane).known.clone();
        clock.join(&self.common.known);
        let times = [self.barrier, self.warps[self.warp_of(lane)], timeline.tick()];
        self.keys(self.block, lane).into_iter().zip(times).for_each(|(key, time)| clock.raise(key, time));
        clock
    }

    pub fn barrier(&mut self, timeline: &mut Timeline) {
        self.barrier = timeline.tick();
        self.threads.drain(..).for_each(|thread| self.common.join(&thread));
    }

    /// Synchronises the lanes of a mask in the warp that starts at `first`. `whole` says that no other is alive.
    pub fn sync_warp(&mut self, first: usize, mask: u64, whole: bool, timeline: &mut Timeline) {
        let now = timeline.tick();
        if whole {
            self.warps[self.warp_of(first)] = now;
            if self.threads.is_empty() {
                return;
            }
        }
        let mut all = Knowledge::default();
        for lane in bits(mask).map(|bit| first + bit) {
            all.join(self.thread(lane));
            if !whole {
                all.known.raise(self.keys(self.block, lane)[2], now);
            }
        }
        bits(mask).for_each(|bit| *self.thread(first + bit) = all.clone());
    }

    pub fn fence(&mut self, lane: usize, scope: Scope, timeline: &mut Timeline) {
        let mut thread = mem::take(self.thread(lane));
        for side in 0..reach(scope) {
            thread.known.join(&thread.pending[side]);
            thread.known.join(&self.common.pending[side]);
        }
        self.threads[lane] = thread;
        let past = self.past(lane, timeline);
        self.threads[lane].fenced[..reach(scope)].iter_mut().for_each(|fenced| fenced.join(&past));
    }

    /// The reading half of an atomic.
    pub fn receive(&mut self, lane: usize, address: u64, order: Order, scope: Scope, timeline: &Timeline) {
        for side in 0..reach(scope) {
            if let Some(sent) = [&self.channels, &timeline.channels][side].get(&address).cloned() {
                let thread = self.thread(lane);
                let acquires = matches!(order, Order::Acquire | Order::AcqRel);
                if acquires { &mut thread.known } else { &mut thread.pending[side] }.join(&sent);
            }
        }
    }

    /// The writing half of an atomic.
    pub fn send(&mut self, lane: usize, address: u64, order: Order, scope: Scope, timeline: &mut Timeline) {
        let releases = matches!(order, Order::Release | Order::AcqRel);
        let past = if releases { self.past(lane, timeline) } else { Clock::default() };
        for side in 0..reach(scope) {
            let fenced = self.threads.get(lane).map(|thread| &thread.fenced[side]);
            let sent = [Some(&past), Some(&self.common.fenced[side]), fenced];
            let channels = if side == 0 { &mut self.channels } else { &mut timeline.channels };
            for clock in sent.into_iter().flatten().filter(|clock| !clock.is_empty()) {
                channels.entry(address).or_default().join(clock);
            }
        }
    }

    /// Notes that an access vouches for what `write` left at an address.
    pub fn vouch(&mut self, address: u64, write: Stamp, access: Stamp) {
        for lane in [None, Some(access.lane())] {
            let witness = self.witnesses.entry((address, lane)).or_default();
            if witness.time() < write.time() {
                *witness = access;
            }
        }
    }

    /// Whether an access that comes before the thread's vouches for what `write` left at an address.
    pub fn is_vouched(&self, address: u64, write: Stamp, lane: usize, timeline: &Timeline) -> bool {
        let mut witnesses =
            [None, Some(lane)].into_iter().filter_map(|by| self.witnesses.get(&(address, by)));
        witnesses.any(|&witness| {
            witness.time() >= write.time() && self.relation(witness, lane, true, timeline) == Relation::Before
        })
    }
}
