//! One of a limiter's stacked limits, with the state of all its keys.

use std::sync::atomic::{AtomicU64, Ordering};

use rillgate_core::algorithm::Sliding;
use rillgate_core::limit::Verb;
use rillgate_core::live::{Live, Published};
use rillgate_core::slot::{Alone, Place, TIERS};
use rillgate_core::sync::Word;
use rillgate_core::table::{self, Entry};
use rillgate_core::{Grant, Key, Outcome, Policy};

use crate::clock::Moment;
use crate::memory::{Arena, Need, Placed, RingStore, Table};
use crate::store::Ground;

#[derive(Debug)]
pub(crate) struct Gate {
    pub live: Live<Placed<Published>>,
    pub table: Table,
    /// The state of calls with no key.
    word: Placed<Word>,
    rings: RingStore,
    /// The last reservation of calls with no key, and of each key.
    booked_word: Placed<Word>,
    booked_table: Table,
    pub opened_with: Policy,
    setting: Placed<Setting>,
    /// Which part of a record on Redis it is.
    pub part: usize,
}

/// The [`Policy::setting`] in force. Relaxed: it is written and relied on only in a writer's turn.
#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Setting([AtomicU64; 4]);

impl Setting {
    fn write(&self, policy: &Policy) {
        self.0
            .iter()
            .zip(policy.setting())
            .for_each(|(word, it)| word.store(it, Ordering::Relaxed));
    }
}

/// A limiter's gates, in the order written. The first is inline, one load nearer to a decision.
#[derive(Debug)]
pub(crate) struct Gates {
    pub first: Gate,
    pub rest: Box<[Gate]>,
}

impl Gates {
    pub fn iter(&self) -> impl Iterator<Item = &Gate> {
        std::iter::once(&self.first).chain(&self.rest)
    }
}

impl Gate {
    pub fn new(policy: &Policy, ground: &mut Ground) -> Self {
        let Ground { arena, geometry, start, is_new, limits, .. } = ground;
        let part = std::mem::replace(limits, *limits + 1);
        let (published, setting) = (arena.place::<Published>(), arena.place::<Setting>());
        let live = if *is_new {
            setting.write(policy);
            Live::new_in(published, policy, *start)
        } else {
            arena.require(|| published.is_intact());
            Live::over(published, policy, *start)
        };
        let cells = Sliding::rings(policy);
        let (word, rings) = (arena.place(), RingStore::new(arena, 1, cells, Need::Now));
        let table = Table::new(arena, geometry, cells);
        // A window takes no reservations, so these stay empty.
        let arena = if policy.algorithm().is_window() { &mut Arena::Heap } else { arena };
        let (booked_word, booked_table) = (arena.place(), Table::new(arena, geometry, [0; TIERS]));
        Self {
            live,
            table,
            word,
            rings,
            booked_word,
            booked_table,
            opened_with: *policy,
            setting,
            part,
        }
    }

    /// The policy in force, which another process may have set.
    pub fn policy(&self) -> Policy {
        let setting = self.setting.0.each_ref().map(|word| word.load(Ordering::Relaxed));
        let policy = self.opened_with.with_setting(setting).ok();
        // Only a damaged setting has another period.
        let has_period = |it: &Policy| it.shape()[0] == self.opened_with.shape()[0];
        policy.filter(has_period).unwrap_or(self.opened_with)
    }

    /// Whether `policy`, which has its shape, is the one in force.
    pub fn has_setting(&self, policy: &Policy) -> bool {
        self.setting.0.each_ref().map(|word| word.load(Ordering::Relaxed)) == policy.setting()
    }

    /// Puts a policy in force, in a writer's turn.
    pub fn set(&self, policy: &Policy, moment: Moment<'_>) {
        self.live.set(policy, &moment);
        self.setting.write(policy);
    }

    /// The places of the state and the last reservation of calls with no key.
    #[inline(always)]
    pub fn alone(&self) -> (impl Place + Copy, impl Place + Copy) {
        (Alone { word: &self.word, rings: &self.rings }, Alone::bare(&self.booked_word))
    }

    /// The places of a key's state and its last reservation.
    #[inline(always)]
    pub fn entry(&self, key: Key) -> (impl Place + Copy, impl Place + Copy) {
        (Entry { memory: &self.table, key }, Entry { memory: &self.booked_table, key })
    }

    #[inline(always)]
    pub fn run<const REPORT: bool>(
        &self,
        key: Option<Key>,
        moment: Moment<'_>,
        verb: Verb,
        cost: u64,
    ) -> Outcome {
        match key {
            None => self.live.run::<REPORT>(self.alone(), &moment, verb, cost),
            Some(key) => self.live.run::<REPORT>(self.entry(key), &moment, verb, cost),
        }
    }

    pub fn settle(&self, key: Option<Key>, moment: Moment<'_>, grant: Grant, real: u64) {
        match key {
            None => self.live.settle(self.alone(), &moment, grant, real),
            Some(key) => self.live.settle(self.entry(key), &moment, grant, real),
        }
    }

    pub fn reset(&self, key: Option<Key>) {
        fn reset((state, booked): (impl Place, impl Place)) {
            state.reset();
            booked.reset();
        }
        match key {
            None => reset(self.alone()),
            Some(key) => reset(self.entry(key)),
        }
    }

    pub fn clear(&self) {
        self.reset(None);
        table::clear(&self.table);
        table::clear(&self.booked_table);
    }

    pub fn bytes(&self) -> usize {
        let placed =
            Placed::<Published>::BYTES + Placed::<Setting>::BYTES + 2 * Placed::<Word>::BYTES;
        size_of::<Self>()
            + placed
            + self.table.bytes()
            + self.rings.bytes()
            + self.booked_table.bytes()
    }
}
