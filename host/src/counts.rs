//! A lock-free count for each key, and one for no key.

use crossbeam_utils::CachePadded;
use rillgate_core::Key;
use rillgate_core::semaphore::{Count, Refusal};
use rillgate_core::slot::TIERS;
use rillgate_core::sync::AtomicU64;
use rillgate_core::table::{Entry, Geometry};

use crate::memory::{Arena, Table};

/// The permits that a semaphore's keys hold, or the units that a line's keys have queued.
///
/// The keyed calls are out of line, so that the table's search does not weigh on those with no key.
pub(crate) struct Counts {
    alone: CachePadded<AtomicU64>,
    table: Table,
}

impl Counts {
    pub fn new(geometry: &Geometry) -> Self {
        Self {
            alone: CachePadded::default(),
            table: Table::new(&mut Arena::Heap, geometry, [0; TIERS]),
        }
    }

    /// See [`Count::held`].
    #[inline(never)]
    pub fn get(&self, key: Option<Key>) -> u64 {
        key.map_or_else(|| self.alone.held(), |key| self.entry(key).held())
    }

    /// See [`Count::take`].
    #[inline(always)]
    pub fn take(
        &self,
        key: Option<Key>,
        cost: u64,
        fits: impl Fn(u64) -> bool,
    ) -> Result<u64, Refusal> {
        match key {
            None => self.alone.take(cost, fits),
            Some(key) => self.take_keyed(key, cost, fits),
        }
    }

    /// See [`Count::give`].
    #[inline(always)]
    pub fn give(&self, key: Option<Key>, cost: u64) {
        match key {
            None => self.alone.give(cost),
            Some(key) => self.give_keyed(key, cost),
        }
    }

    pub fn bytes(&self) -> usize {
        self.table.bytes()
    }

    #[inline(never)]
    fn take_keyed(&self, key: Key, cost: u64, fits: impl Fn(u64) -> bool) -> Result<u64, Refusal> {
        self.entry(key).take(cost, fits)
    }

    #[inline(never)]
    fn give_keyed(&self, key: Key, cost: u64) {
        self.entry(key).give(cost);
    }

    #[inline]
    fn entry(&self, key: Key) -> Entry<'_, Table> {
        Entry { memory: &self.table, key }
    }
}
