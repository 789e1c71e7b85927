//! The permits that are held: a plain count in one process, a ledger among several, or leases on Redis.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rillgate_core::Key;
use rillgate_core::ledger::{Lease, Ledger, MAX_HELD};
use rillgate_core::semaphore::Refusal;
use rillgate_core::slot::TIERS;
use rillgate_core::sync::Word;

use crate::clock::exact;
use crate::counts::Counts;
use crate::memory::{Placed, RecordStore, Table};
use crate::process::PerProcess;
use crate::redis::Remote;
use crate::store::{Ground, Holder, Segment};

/// How often a caller that finds permits held looks for dead holders, in nanoseconds.
const REAP_EVERY: u64 = 400_000_000;

/// Permits that were just taken.
#[derive(Clone, Copy, Default)]
pub(crate) struct Taken {
    /// How many their key then held.
    pub held: u64,
    pub lease: Lease,
}

pub(crate) struct Holdings {
    pub counts: Counts,
    /// Takes the place of `counts` on a shared store.
    books: Option<Box<Books>>,
    /// On Redis, permits are taken through this and only given back here.
    pub remote: Option<Arc<Remote>>,
}

struct Books {
    word: Placed<Word>,
    table: Table,
    records: RecordStore,
    segment: Arc<Segment>,
    holder: PerProcess<Holder>,
    /// The record that this process last freed. Relaxed: only a hint.
    hint: AtomicUsize,
}

impl Holdings {
    pub fn new(ground: &mut Ground) -> Self {
        let Ground { arena, geometry, segment, remote, .. } = ground;
        let books = arena.is_shared().then(|| {
            let (word, table) = (arena.place(), Table::new(arena, geometry, [0; TIERS]));
            let (records, holder, hint) = (RecordStore::new(arena), PerProcess::empty(), 0.into());
            Some(Box::new(Books { word, table, records, segment: segment.clone()?, holder, hint }))
        });
        Self { counts: Counts::new(geometry), books: books.flatten(), remote: remote.clone() }
    }

    /// The most that a key can hold.
    pub fn most(&self) -> u64 {
        if self.books.is_some() { MAX_HELD } else { u64::MAX }
    }

    pub fn get(&self, key: Option<Key>) -> u64 {
        self.books.as_ref().map_or_else(|| self.counts.get(key), |books| books.get(key))
    }

    /// Takes `cost` if it `fits` the number held.
    #[inline]
    pub fn take(
        &self,
        key: Option<Key>,
        cost: u64,
        fits: impl Fn(u64) -> bool,
    ) -> Result<Taken, Refusal> {
        match &self.books {
            None => Ok(Taken { held: self.counts.take(key, cost, fits)?, lease: Lease::default() }),
            Some(books) => books.take(key, cost, fits),
        }
    }

    /// Gives back what was taken, and wakes nobody.
    #[inline]
    pub fn give(&self, key: Option<Key>, cost: u64, lease: Lease) {
        match (&self.books, &self.remote) {
            (None, None) => self.counts.give(key, cost),
            (Some(books), _) => books.give(key, cost, lease),
            (_, Some(remote)) => remote.release(key, cost, lease),
        }
    }
}

impl Books {
    fn ledger(&self) -> Ledger<'_, RecordStore, Table> {
        Ledger { records: &self.records, word: &self.word, table: &self.table }
    }

    fn get(&self, key: Option<Key>) -> u64 {
        match self.ledger().held(key) {
            1.. if self.reap_if_due() => self.ledger().held(key),
            held => held,
        }
    }

    #[inline(never)]
    fn take(
        &self,
        key: Option<Key>,
        cost: u64,
        fits: impl Fn(u64) -> bool,
    ) -> Result<Taken, Refusal> {
        if cost == 0 {
            let held = Some(self.get(key)).filter(|&held| fits(held)).ok_or(Refusal::Busy)?;
            return Ok(Taken { held, ..Taken::default() });
        }
        // A new holder is often the successor of a dead one.
        let enlist = || self.segment.enlist().inspect(|_| _ = self.reap());
        let holder = self.holder.try_get(enlist).map_err(|_| Refusal::Full)?.number;
        let take =
            || self.ledger().take(holder, key, cost, self.hint.load(Ordering::Relaxed), &fits);
        let (held, lease) =
            take().or_else(|refusal| if self.reap_if_due() { take() } else { Err(refusal) })?;
        Ok(Taken { held, lease })
    }

    /// A forked child is another holder, so its copies of its parent's permits give nothing back.
    #[inline(never)]
    fn give(&self, key: Option<Key>, cost: u64, lease: Lease) {
        if let Some(holder) = self.holder.peek().filter(|_| cost > 0) {
            self.ledger().give(holder.number, key, lease);
            self.hint.store(lease.index(), Ordering::Relaxed);
        }
    }

    /// Reaps unless any process has of late. One that stops in the middle loses its turn.
    fn reap_if_due(&self) -> bool {
        let (reaped_at, order) = (&self.segment.header.reaped_at, Ordering::SeqCst);
        let (last, now) = (reaped_at.load(order), exact());
        last.abs_diff(now) >= REAP_EVERY
            && reaped_at.compare_exchange(last, now, order, order).is_ok()
            && self.reap()
    }

    #[cold]
    fn reap(&self) -> bool {
        let mut known = HashMap::new();
        let is_dead = |holder| *known.entry(holder).or_insert_with(|| self.segment.is_dead(holder));
        let has_reaped = self.ledger().reap(is_dead);
        if has_reaped {
            self.segment.bell.ring_all();
        }
        has_reaped
    }
}
