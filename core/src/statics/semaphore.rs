//! Semaphores in fixed storage.

use super::FixedTable;
use crate::semaphore::{Count, fits};
use crate::sync::{AtomicU64, Ordering};
use crate::table::Entry;
use crate::{AsKey, Secret};

/// Permits that are held. Dropping this gives them back.
#[derive(Debug)]
#[must_use]
pub struct Permit<C: Count> {
    count: C,
    cost: u64,
}

impl<C: Count> Permit<C> {
    #[inline]
    fn take(count: C, cost: u64, capacity: &AtomicU64) -> Option<Self> {
        count.take(cost, |held| fits(held, cost, capacity.load(Ordering::Relaxed))).ok()?;
        Some(Self { count, cost })
    }
}

impl<C: Count> Drop for Permit<C> {
    #[inline]
    fn drop(&mut self) {
        self.count.give(self.cost);
    }
}

/// A weighted semaphore that never waits.
///
/// ```
/// static DMA: rillgate_core::Semaphore = rillgate_core::Semaphore::new(2);
///
/// let both = DMA.try_acquire(2);
/// assert!(both.is_some() && DMA.try_acquire(1).is_none());
/// drop(both);
/// assert_eq!(DMA.available(), 2);
/// ```
#[derive(Debug)]
#[repr(C)]
pub struct Semaphore {
    /// Relaxed: it publishes nothing else.
    capacity: AtomicU64,
    held: AtomicU64,
}

impl Semaphore {
    /// A semaphore with all its permits free.
    pub const fn new(capacity: u64) -> Self {
        Self { capacity: AtomicU64::new(capacity), held: AtomicU64::new(0) }
    }

    /// Takes `cost` permits, if they are free.
    #[inline]
    pub fn try_acquire(&self, cost: u64) -> Option<Permit<&AtomicU64>> {
        Permit::take(&self.held, cost, &self.capacity)
    }

    /// How many permits are free.
    pub fn available(&self) -> u64 {
        self.capacity.load(Ordering::Relaxed).saturating_sub(self.held.held())
    }

    /// Changes the capacity. Permits that are held stay held.
    pub fn resize(&self, capacity: u64) {
        self.capacity.store(capacity, Ordering::Relaxed);
    }
}

/// A [`Semaphore`] for each key, in a table of `4 × GROUPS` slots. A key takes a slot while it
/// holds permits, and is refused if it can have none.
#[derive(Debug)]
#[repr(C)]
pub struct KeyedSemaphore<const GROUPS: usize> {
    table: FixedTable<0, GROUPS>,
    capacity: AtomicU64,
}

impl<const GROUPS: usize> KeyedSemaphore<GROUPS> {
    /// A table with `capacity` permits for each key.
    pub const fn new(capacity: u64, secret: Secret) -> Self {
        Self { table: FixedTable::new(secret), capacity: AtomicU64::new(capacity) }
    }

    /// Takes `cost` of a key's permits, if they are free.
    pub fn try_acquire(
        &self,
        key: impl AsKey,
        cost: u64,
    ) -> Option<Permit<Entry<'_, FixedTable<0, GROUPS>>>> {
        Permit::take(self.table.entry(key), cost, &self.capacity)
    }

    /// How many of a key's permits are free.
    pub fn available(&self, key: impl AsKey) -> u64 {
        self.capacity.load(Ordering::Relaxed).saturating_sub(self.table.entry(key).held())
    }

    /// Changes every key's capacity. Permits that are held stay held.
    pub fn resize(&self, capacity: u64) {
        self.capacity.store(capacity, Ordering::Relaxed);
    }
}
