//! One of a limiter's stacked limits, with the state of all its keys.

use crossbeam_utils::CachePadded;
use rillgate_core::algorithm::Sliding;
use rillgate_core::limit::Verb;
use rillgate_core::live::Live;
use rillgate_core::slot::{Alone, Place};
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
        }
    }

    #[inline]
    pub fn alone(&self) -> Alone<'_, &RingStore> {
        Alone { word: &self.word, rings: &self.rings }
    }

    #[inline]
    pub fn entry(&self, key: Key) -> Entry<'_, Table> {
        Entry { memory: &self.table, key }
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
        match key {
            None => self.alone().reset(),
            Some(key) => self.entry(key).reset(),
        }
    }

    pub fn clear(&self) {
        self.reset(None);
        table::clear(&self.table);
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.table.bytes() + self.rings.bytes()
    }
}
