//! Limiters in fixed storage, made in a `const` context.

mod breaker;
mod keyed;
mod named;
mod semaphore;
mod single;
mod table;
mod ticks;

pub use breaker::{CircuitBreaker, KeyedBreaker};
pub use keyed::Keyed;
pub use named::*;
pub use semaphore::{KeyedSemaphore, Permit, Semaphore};
pub use single::Single;
pub use table::{FixedTable, SliceTable};
pub use ticks::Ticks;

use crate::limit::{Limit, Outcome, Source, Verb, reserve};
use crate::slot::{Alone, Place};
use crate::sync::AtomicU64;
use crate::time::Clock;

/// One key of a limiter in fixed storage, or the whole of one that has no keys.
#[derive(Debug)]
pub struct Handle<'a, S, P>(Limit<S, P, Alone<'a, &'a [AtomicU64]>>);

impl<S: Source, P: Place + Copy> Handle<'_, S, P> {
    /// Takes `cost` if it fits, and says whether it did. This is the fastest call.
    #[inline]
    #[must_use]
    pub fn try_acquire(&self, now: impl Clock, cost: u64) -> bool {
        self.0.run::<false>(&now, Verb::Take, cost).allowed
    }

    /// Takes `cost` if it fits, and says where the key stands.
    pub fn decide(&self, now: impl Clock, cost: u64) -> Outcome {
        self.0.run::<true>(&now, Verb::Take, cost)
    }

    /// Says whether `cost` would fit, and takes nothing.
    pub fn peek(&self, now: impl Clock, cost: u64) -> Outcome {
        self.0.run::<true>(&now, Verb::Peek, cost)
    }

    /// Takes `cost` whether or not it fits.
    pub fn charge(&self, now: impl Clock, cost: u64) -> Outcome {
        self.0.run::<true>(&now, Verb::Charge, cost)
    }

    /// Books `cost` and returns the nanoseconds to wait before going, unless that would be more
    /// than `max_wait`. A window takes no reservations, so it books only what fits now.
    #[must_use]
    pub fn reserve(&self, now: impl Clock, cost: u64, max_wait: u64) -> Option<u64> {
        reserve(&now, max_wait, |verb, now| self.0.run::<true>(&now, verb, cost))
    }

    /// Corrects an admitted call to its `real` cost. Call it once for an outcome, and see
    /// [`Clock`] for why `now` should be a function.
    pub fn settle(&self, now: impl Clock, outcome: Outcome, real: u64) {
        if outcome.is_taken {
            self.0.settle(&now, outcome.grant, real);
        }
    }

    /// Forgets all usage.
    pub fn reset(&self) {
        self.0.place.reset();
    }
}
