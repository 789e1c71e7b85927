//! Permits that can be taken back from a holder that has died, and only once.
//!
//! Each lot of permits has a [`Record`] of who holds it. A count and a record are two writes, so
//! the count's own compare-and-swap also leaves a *note* of which record it was for:
//!
//! ```text
//! count    [ held 40 | record 20 | stamp 32 ]
//! record   [ holder 32 | stamp 32 ]  [ key ]  [ keyed 1 | cost 63 ]
//! ```
//!
//! A record's stamp only counts up, through *pending*, *held* and *free*. A note says that its
//! record has reached a stamp, and whoever replaces a note first copies it there. So the records
//! and the latest notes always tell the whole truth, wherever a holder was killed.
//!
//! No two notes are alike, so a compare-and-swap that succeeds shows that the count stood still.
//! That is why any number of callers may give back the same record, and one of them does. To be
//! fooled, a caller would have to sleep through an exact multiple of 2³⁰ uses of one record.

use crate::key::{Key, scramble};
use crate::ratio::upper;
use crate::semaphore::Refusal;
use crate::slot::{Alone, Place, State, Tenant};
use crate::sync::{AtomicU64, Ordering, Word, back_off};
use crate::table::{Entry, Memory};

/// The most permits that one key can hold.
pub const MAX_HELD: u64 = (1 << 40) - 1;

/// The most lots of permits that can be held at once, on all keys.
pub const MAX_RECORDS: usize = 1 << 20;

/// How many records are tried at random before more are asked for.
const PROBES: usize = 32;

const KEYED: u64 = 1 << 63;

/// The last two bits of a stamp. A record that was never used is at zero, and is free too.
const PENDING: u32 = 1;
const HELD: u32 = 2;
const FREE: u32 = 3;

/// Who holds one lot of permits. All zeros is a free record.
///
/// Every write releases and every read acquires. So whoever reads a key or cost from a later use
/// then finds that the stamp has moved on.
#[derive(Debug, Default)]
#[repr(C, align(32))]
pub struct Record {
    mark: AtomicU64,
    key: AtomicU64,
    cost: AtomicU64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Mark {
    holder: u32,
    stamp: u32,
}

impl Mark {
    fn pack(self) -> u64 {
        u64::from(self.holder) << 32 | u64::from(self.stamp)
    }

    fn phase(self) -> u32 {
        self.stamp & FREE
    }

    fn next(self) -> Self {
        Self { stamp: self.stamp.wrapping_add(1), ..self }
    }
}

impl Record {
    fn mark(&self) -> Mark {
        let word = self.mark.load(Ordering::Acquire);
        Mark { holder: (word >> 32) as u32, stamp: word as u32 }
    }

    fn key(&self) -> Option<Key> {
        let is_keyed = self.cost.load(Ordering::Acquire) & KEYED != 0;
        is_keyed.then(|| Key(self.key.load(Ordering::Acquire)))
    }

    fn replace(&self, old: Mark, new: Mark) -> bool {
        let (old, new) = (old.pack(), new.pack());
        self.mark.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    /// Frees a record whose permits were never taken.
    fn abandon(&self, pending: Mark) -> bool {
        self.replace(pending, pending.next().next())
    }
}

/// Where records are kept. They start as zeros, and never move.
pub trait Records {
    /// How many there are by now, up to [`MAX_RECORDS`]. Reading it acquires them.
    fn count(&self) -> usize;

    /// One of them.
    fn get(&self, index: usize) -> Option<&Record>;

    /// Makes more than `count`, and says whether there are. It must not wait for another caller.
    fn grow(&self, count: usize) -> bool;
}

/// One use of one record: what a holder needs to give its permits back.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lease {
    index: u32,
    stamp: u32,
}

impl Lease {
    /// A lease that is kept in no ledger, and only carries a number as its index.
    pub fn numbered(index: u32) -> Self {
        Self { index, stamp: 0 }
    }

    /// Which record it is.
    pub fn index(self) -> usize {
        self.index as usize
    }
}

/// A count, and the note of its last change.
#[derive(Clone, Copy)]
struct Tally {
    held: u64,
    note: Lease,
}

impl Tally {
    fn unpack(state: State) -> Self {
        let index = (state >> 32) as u32 % MAX_RECORDS as u32;
        Self { held: (state >> 52) as u64, note: Lease { index, stamp: state as u32 } }
    }

    fn pack(self) -> State {
        let Lease { index, stamp } = self.note;
        u128::from(self.held) << 52 | u128::from(index) << 32 | u128::from(stamp)
    }
}

/// A semaphore's counts, and the records of who holds them.
#[derive(Debug)]
pub struct Ledger<'a, R, M> {
    /// The records.
    pub records: &'a R,
    /// The count of calls with no key.
    pub word: &'a Word,
    /// The counts of keys.
    pub table: &'a M,
}

/// Evaluates `$body` with `$place` as the place of a key's count.
macro_rules! at {
    ($ledger:ident, $key:expr, |$place:ident| $body:expr) => {
        match $key {
            None => {
                let $place = Alone::bare($ledger.word);
                $body
            }
            Some(key) => {
                let $place = Entry { memory: $ledger.table, key };
                $body
            }
        }
    };
}

impl<R: Records, M> Tenant for Ledger<'_, R, M> {
    const PINNED: bool = true;

    /// A slot that was reused before its note was copied would lose the note.
    fn is_idle(&self, state: State, _now: u64) -> bool {
        let Tally { held, note } = Tally::unpack(state);
        held == 0 && self.behind(note).is_none()
    }
}

impl<R: Records, M> Ledger<'_, R, M> {
    /// The record that a note is for, if it has yet to reach the note's stamp.
    fn behind(&self, note: Lease) -> Option<(&Record, Mark)> {
        let record = self.records.get(note.index())?;
        let mark = record.mark();
        (mark.next().stamp == note.stamp && matches!(mark.phase(), PENDING | HELD))
            .then_some((record, mark))
    }

    /// Copies the note in `key`'s count to its record. A quiet key's note may outlast a whole turn
    /// of the stamp, but the record is then another key's.
    fn copy(&self, note: Lease, key: Option<Key>) {
        if let Some((record, mark)) = self.behind(note).filter(|it| it.0.key() == key) {
            record.replace(mark, mark.next());
        }
    }

    /// Makes a free record pending for `holder`, trying the one at `hint` first. Takes that keep
    /// their records must differ in `seed`, or they would all try the same few.
    fn open(&self, holder: u32, hint: usize, seed: u64) -> Option<(usize, &Record, Mark)> {
        let try_open = |index| {
            let record = self.records.get(index)?;
            let old = record.mark();
            let new = Mark { holder, stamp: old.stamp.wrapping_add(1) | PENDING };
            let is_free = !matches!(old.phase(), PENDING | HELD);
            (is_free && record.replace(old, new)).then_some((index, record, new))
        };
        let mut random = scramble(seed ^ u64::from(holder)) >> 1;
        try_open(hint).or_else(|| {
            loop {
                let count = self.records.count();
                let opened = (0..count.min(PROBES)).find_map(|_| {
                    random = scramble(random + 1) >> 1;
                    try_open(upper(random << 1, count as u64) as usize)
                });
                if opened.is_some() || !self.records.grow(count) {
                    return opened.or_else(|| (0..count).find_map(try_open));
                }
            }
        })
    }
}

impl<R: Records, M: Memory> Ledger<'_, R, M> {
    fn state(&self, key: Option<Key>) -> State {
        at!(self, key, |place| place.find().map_or(0, |slot| slot.state))
    }

    /// How many permits `key` holds.
    pub fn held(&self, key: Option<Key>) -> u64 {
        Tally::unpack(self.state(key)).held
    }

    /// Takes a `cost` above zero for `holder` if it `fits` the number held, and returns the sum.
    /// `hint` is a record that is likely to be free.
    pub fn take(
        &self,
        holder: u32,
        key: Option<Key>,
        cost: u64,
        hint: usize,
        fits: impl Fn(u64) -> bool,
    ) -> Result<(u64, Lease), Refusal> {
        let fits = |held: u64| held.saturating_add(cost) <= MAX_HELD && fits(held);
        let state = self.state(key);
        if !fits(Tally::unpack(state).held) {
            return Err(Refusal::Busy);
        }
        let seed = state as u64 ^ key.map_or(0, |key| key.0);
        let (index, record, pending) = self.open(holder, hint, seed).ok_or(Refusal::Full)?;
        record.key.store(key.map_or(0, |key| key.0), Ordering::Release);
        record.cost.store(cost | key.map_or(0, |_| KEYED), Ordering::Release);
        let lease = Lease { index: index as u32, stamp: pending.next().stamp };
        let taken = at!(self, key, |place| self.add(&place, key, cost, lease, fits));
        match taken {
            Ok(_) => record.replace(pending, pending.next()),
            Err(_) => record.abandon(pending),
        };
        Ok((taken?, lease))
    }

    fn add(
        &self,
        place: &impl Place,
        key: Option<Key>,
        cost: u64,
        lease: Lease,
        fits: impl Fn(u64) -> bool,
    ) -> Result<u64, Refusal> {
        loop {
            let slot = place.find_or_claim(self, 0).ok_or(Refusal::Full)?;
            let Tally { held, note } = Tally::unpack(slot.state);
            if !fits(held) {
                place.withdraw(&slot);
                return Err(Refusal::Busy);
            }
            self.copy(note, key);
            if slot.commit(Tally { held: held + cost, note: lease }.pack()) {
                return Ok(held + cost);
            }
            back_off();
        }
    }

    /// Gives a lease's permits back, unless they are back already or are not `holder`'s.
    pub fn give(&self, holder: u32, key: Option<Key>, lease: Lease) {
        let Some(record) = self.records.get(lease.index()) else { return };
        let mark = Mark { holder, stamp: lease.stamp };
        let note = Lease { stamp: mark.next().stamp, ..lease };
        at!(self, key, |place| {
            while let Some(slot) = place.find() {
                let tally = Tally::unpack(slot.state);
                self.copy(tally.note, key);
                let held = tally.held.saturating_sub(record.cost.load(Ordering::Acquire) & !KEYED);
                if record.mark() != mark {
                    return;
                }
                if slot.commit(Tally { held, note }.pack()) {
                    break;
                }
                back_off();
            }
        });
        record.replace(mark, mark.next());
    }

    /// Gives back all that dead holders had, and says whether they had any. A holder that
    /// `is_dead` must have taken its last step.
    pub fn reap(&self, mut is_dead: impl FnMut(u32) -> bool) -> bool {
        let mut has_reaped = false;
        for index in 0..self.records.count() {
            let Some(record) = self.records.get(index) else { break };
            let Mark { holder, stamp } = record.mark();
            if !matches!(stamp & FREE, PENDING | HELD) || !is_dead(holder) {
                continue;
            }
            // It may have gone on to another use between that reading and its death.
            let (mut mark, key) = (record.mark(), record.key());
            if mark.holder != holder {
                continue;
            }
            if mark.phase() == PENDING {
                self.copy(Tally::unpack(self.state(key)).note, key);
                if record.abandon(mark) {
                    continue;
                }
                mark = mark.next();
            }
            if mark.phase() == HELD {
                self.give(holder, key, Lease { index: index as u32, stamp: mark.stamp });
                has_reaped = true;
            }
        }
        has_reaped
    }
}
