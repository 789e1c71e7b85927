//! Counts of permits that are held, alone or for each key.
//!
//! The capacity is not part of the count, so resizing touches no key. A caller that stops for
//! ever has either taken its permits or not, and blocks nobody by anything but holding them.

use crate::slot::{Place, State, Tenant};
use crate::sync::{AtomicU64, Ordering, back_off};
use crate::table::{Entry, Memory};

/// Why permits were not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Too many are held.
    Busy,
    /// The key has no slot, and the table is full of keys that hold permits.
    Full,
}

/// A number of permits held. Taking acquires and giving back releases, as with a lock.
pub trait Count: Copy {
    /// How many are held.
    fn held(self) -> u64;

    /// Adds `cost` if `fits` the number held, and returns the sum. What fits must not overflow.
    fn take(self, cost: u64, fits: impl Fn(u64) -> bool) -> Result<u64, Refusal>;

    /// Gives back a `cost` that was taken.
    fn give(self, cost: u64);
}

/// Whether `cost` more fits beside `held`. A capacity of zero refuses everything.
#[inline]
pub fn fits(held: u64, cost: u64, capacity: u64) -> bool {
    held.checked_add(cost).is_some_and(|sum| sum <= capacity) && capacity != 0
}

impl Count for &AtomicU64 {
    #[inline]
    fn held(self) -> u64 {
        self.load(Ordering::Acquire)
    }

    #[inline(always)]
    fn take(self, cost: u64, fits: impl Fn(u64) -> bool) -> Result<u64, Refusal> {
        loop {
            let held = self.held();
            if !fits(held) {
                return Err(Refusal::Busy);
            }
            if self.compare_exchange(held, held + cost, Ordering::AcqRel, Ordering::Relaxed).is_ok()
            {
                return Ok(held + cost);
            }
            core::hint::cold_path();
            back_off();
        }
    }

    #[inline]
    fn give(self, cost: u64) {
        self.fetch_sub(cost, Ordering::AcqRel);
    }
}

/// A state that is a number of permits held. Time does not drain it, so nothing could take it
/// out of a floor again, and its slot is never given to another key.
#[derive(Debug)]
pub struct Held;

impl Tenant for Held {
    const PINNED: bool = true;

    #[inline]
    fn is_idle(&self, state: State, _now: u64) -> bool {
        state == 0
    }
}

impl<M: Memory> Count for Entry<'_, M> {
    #[inline]
    fn held(self) -> u64 {
        self.find().map_or(0, |slot| slot.state as u64)
    }

    #[inline]
    fn take(self, cost: u64, fits: impl Fn(u64) -> bool) -> Result<u64, Refusal> {
        loop {
            let slot = match self.find() {
                Some(slot) => slot,
                None if !fits(0) => return Err(Refusal::Busy),
                None if cost == 0 => return Ok(0),
                None => self.find_or_claim(&Held, 0).ok_or(Refusal::Full)?,
            };
            let held = slot.state as u64;
            if !fits(held) {
                self.withdraw(&slot);
                return Err(Refusal::Busy);
            }
            if slot.commit((held + cost).into()) {
                return Ok(held + cost);
            }
            back_off();
        }
    }

    #[inline]
    fn give(self, cost: u64) {
        while self.find().is_some_and(|slot| !slot.commit(slot.state.saturating_sub(cost.into()))) {
        }
    }
}
