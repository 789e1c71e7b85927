//! One of a limiter's stacked limits, with the state of all its keys.

use crossbeam_utils::CachePadded;
use rillgate_core::algorithm::Sliding;
use rillgate_core::limit::Verb;
use rillgate_core::live::Live;
use rillgate_core::slot::{Alone, Place, TIERS};
use rillgate_core::sync::Word;
use rillgate_core::table::{self, Entry, Geometry};
use rillgate_core::{Grant, Key, Outcome, Policy, Start};

use crate::clock::Moment;
use crate::memory::{RingStore, Table};

#[derive(Debug)]
pub(crate) struct Gate {
    pub live: Live,
    pub table: Table,
    /// The state of calls with no key, on a cache line of its own.
    word: CachePadded<Word>,
    rings: RingStore,
    /// The last reservation of calls with no key, and of each key.
    booked_word: CachePadded<Word>,
    booked_table: Table,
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
    pub fn new(policy: &Policy, geometry: &Geometry, start: Start) -> Self {
        let cells = Sliding::rings(policy);
        Self {
            live: Live::new(policy, start),
            table: Table::new(geometry, cells),
            word: CachePadded::default(),
            rings: RingStore::new(1, cells),
            booked_word: CachePadded::default(),
            booked_table: Table::new(geometry, [0; TIERS]),
        }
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
        size_of::<Self>() + self.table.bytes() + self.rings.bytes() + self.booked_table.bytes()
    }
}
