//! One limit of the core, where each call brings its own time and its key's hash.
//!
//! Times are in milliseconds. Unlike a manual clock, they order no memory between threads.

use std::sync::Arc;

use rillgate_core::algorithm::Sliding;
use rillgate_core::limit::Verb;
use rillgate_core::live::Live;
use rillgate_core::slot::{Alone, Place, TIERS};
use rillgate_core::sync::Word;
use rillgate_core::table::{Entry, SLOTS};
use rillgate_core::{Algorithm, Grant, Key, Options, Outcome, Policy, Rate, Start, Status};

use crate::limits;
use crate::table::{Cells, Table};

/// The key that a model is about. Only its sibling shares its floor, so no other key's usage can
/// stand in for its own.
pub const KEY: Option<Key> = Some(Key(1 << 34));

/// A key whose fingerprint differs from that one only in its lowest bit.
pub const SIBLING: Option<Key> = Some(Key((1 << 34) + 1));

/// A key that arrives meanwhile.
pub const NEWCOMER: Option<Key> = Some(Key(0x900));

/// Keys that fill a level. They share the other floor with the newcomer.
pub const OTHERS: [Option<Key>; SLOTS] =
    [Some(Key(0x100)), Some(Key(0x200)), Some(Key(0x300)), Some(Key(0x400))];

/// Keys that fill one more level, with the same floor as those.
pub const ELDERS: [Option<Key>; SLOTS] =
    [Some(Key(0x500)), Some(Key(0x600)), Some(Key(0x700)), Some(Key(0x800))];

/// How long a drained key keeps its slot in a table that may still grow.
pub const GRACE: u64 = 100;

/// No key, and a key.
pub const KEYS: [Option<Key>; 2] = [None, KEY];

/// A log's rings are cut short, so that its fourth entry widens it.
const LOG_RINGS: [usize; TIERS] = [4, 8, 0, 0];

const MILLISECOND: u64 = 1_000_000;

#[derive(Clone)]
pub struct Bench(Arc<Parts>);

struct Parts {
    policy: Policy,
    live: Live,
    word: Word,
    rings: Cells,
    table: Table,
    /// The last reservation, which all keys share. A bench makes none.
    booked: Word,
}

impl Bench {
    /// `count` a second, in a table of four slots.
    pub fn new(algorithm: Algorithm, count: u64) -> Self {
        Self::with_levels(algorithm, count, 1)
    }

    /// `count` a second, in a table that grows to `levels` of four slots each.
    pub fn with_levels(algorithm: Algorithm, count: u64, levels: usize) -> Self {
        let (buckets, warmup) = (limits::buckets(algorithm), limits::warmup(algorithm));
        let options = Options { buckets, warmup, ..Options::of(algorithm) };
        let policy = Policy::new(Rate::per_second(count), options).unwrap();
        let cells =
            if algorithm == Algorithm::SlidingLog { LOG_RINGS } else { Sliding::rings(&policy) };
        let table = Table::new(levels, cells);
        let (live, rings) = (Live::new(&policy, Start::ZERO), Cells::new(cells));
        let (word, booked) = Default::default();
        Self(Arc::new(Parts { policy, live, word, rings, table, booked }))
    }

    pub fn take(&self, key: Option<Key>, cost: u64, at: u64) -> bool {
        self.run(key, Verb::Take, cost, at).allowed
    }

    /// Takes a cost that must fit.
    #[track_caller]
    pub fn grant(&self, key: Option<Key>, cost: u64, at: u64) -> Grant {
        let outcome = self.run(key, Verb::Take, cost, at);
        assert!(outcome.allowed, "{cost} was refused at {at} ms, though there was room");
        outcome.grant
    }

    /// Gives each of `keys` the next slot, in which it has used `cost`.
    pub fn seat(&self, keys: &[Option<Key>], cost: u64, at: u64) {
        for &key in keys {
            self.grant(key, cost, at);
        }
    }

    pub fn refund(&self, key: Option<Key>, grant: Grant, at: u64) {
        let (live, now) = (&self.0.live, at * MILLISECOND);
        match key {
            None => live.settle(self.alone(), &now, grant, 0),
            Some(key) => live.settle(self.entry(key), &now, grant, 0),
        }
    }

    pub fn set_rate(&self, count: u64, at: u64) {
        let policy = self.0.policy.with_rate(Rate::per_second(count), None).unwrap();
        self.0.live.set(&policy, &(at * MILLISECOND));
    }

    pub fn status(&self, key: Option<Key>, at: u64) -> Status {
        self.run(key, Verb::Peek, 1, at).status
    }

    /// How much of its limit a key has used.
    pub fn used(&self, key: Option<Key>, at: u64) -> u64 {
        let status = self.status(key, at);
        status.limit - status.remaining
    }

    /// How many slots hold usage.
    pub fn live_slots(&self, at: u64) -> usize {
        self.0.live.live_keys(&self.0.table, &(at * MILLISECOND))
    }

    /// Asserts that from `since` on, a sliding window counts these calls and nothing else. Each is
    /// a cost, the time before which it must be counted, and the time from which it must not.
    ///
    /// The costs are different powers of two, so what is used says which calls are counted.
    #[track_caller]
    pub fn assert_counts(&self, key: Option<Key>, since: u64, calls: &[(u64, u64, u64)]) {
        let ends = calls.iter().flat_map(|&(_, soonest, latest)| [soonest.max(1) - 1, latest]);
        for at in ends.filter(|&at| at > since).chain([since]) {
            let (mut must, mut may) = (0, 0);
            for &(cost, soonest, latest) in calls {
                must |= if at < soonest { cost } else { 0 };
                may |= if at < latest { cost } else { 0 };
            }
            let used = self.used(key, at);
            assert!(must & !used == 0, "freed early: {used:#b} used at {at} ms, not {must:#b}");
            assert!(used & !may == 0, "freed late: {used:#b} used at {at} ms, not {may:#b}");
        }
    }

    fn run(&self, key: Option<Key>, verb: Verb, cost: u64, at: u64) -> Outcome {
        let (live, now) = (&self.0.live, at * MILLISECOND);
        match key {
            None => live.run::<true>(self.alone(), &now, verb, cost),
            Some(key) => live.run::<true>(self.entry(key), &now, verb, cost),
        }
    }

    fn alone(&self) -> (impl Place + Copy, impl Place + Copy) {
        (Alone { word: &self.0.word, rings: &self.0.rings }, Alone::bare(&self.0.booked))
    }

    fn entry(&self, key: Key) -> (impl Place + Copy, impl Place + Copy) {
        (Entry { memory: &self.0.table, key }, Alone::bare(&self.0.booked))
    }
}
