//! Circuit breakers in fixed storage.

use super::FixedTable;
use crate::breaker::{Breaker, BreakerOptions, CELLS, Circuit};
use crate::slot::Alone;
use crate::sync::{AtomicU64, Word};
use crate::table::Entry;
use crate::{AsKey, Secret, Start};

#[allow(clippy::panic, reason = "this is how a const constructor fails the build")]
const fn checked(options: BreakerOptions) -> Breaker {
    match Breaker::new(options, Start::ZERO) {
        Ok(breaker) => breaker,
        Err(error) => panic!("{}", error.0),
    }
}

/// One circuit breaker.
///
/// ```
/// use rillgate_core::CircuitBreaker;
/// use rillgate_core::breaker::{BreakerOptions, Verdict};
///
/// static SENSOR: CircuitBreaker =
///     CircuitBreaker::new(BreakerOptions { consecutive_failures: 1, ..BreakerOptions::DEFAULT });
///
/// let now = 0;
/// let (ticket, _) = SENSOR.circuit().admit(&now).unwrap();
/// SENSOR.circuit().record(&now, ticket, Verdict::Failure);
/// assert!(SENSOR.circuit().admit(&now).is_err());
/// ```
#[derive(Debug)]
#[repr(C)]
pub struct CircuitBreaker {
    word: Word,
    cells: [AtomicU64; CELLS],
    breaker: Breaker,
}

impl CircuitBreaker {
    /// A closed breaker. Bad options panic, which in a `static` fails the build.
    pub const fn new(options: BreakerOptions) -> Self {
        Self::of(checked(options))
    }

    /// A closed breaker, from options that [`Breaker::new`] has checked.
    pub const fn of(breaker: Breaker) -> Self {
        Self { word: Word::new(), cells: [const { AtomicU64::new(0) }; CELLS], breaker }
    }

    /// The breaker's calls.
    #[inline]
    pub fn circuit(&self) -> Circuit<'_, Alone<'_, &[AtomicU64]>> {
        Circuit { breaker: &self.breaker, place: Alone { word: &self.word, rings: &self.cells } }
    }
}

/// A [`CircuitBreaker`] for each key, in a table of `4 × GROUPS` slots. A key that can have no
/// slot stays closed.
#[derive(Debug)]
#[repr(C)]
pub struct KeyedBreaker<const GROUPS: usize> {
    table: FixedTable<CELLS, GROUPS>,
    breaker: Breaker,
}

impl<const GROUPS: usize> KeyedBreaker<GROUPS> {
    /// A table of closed breakers. Bad options panic, which in a `static` fails the build.
    pub const fn new(options: BreakerOptions, secret: Secret) -> Self {
        Self::of(checked(options), secret)
    }

    /// A table of closed breakers, from options that [`Breaker::new`] has checked.
    pub const fn of(breaker: Breaker, secret: Secret) -> Self {
        Self { table: FixedTable::new(secret), breaker }
    }

    /// One key's breaker.
    #[inline]
    pub fn key(&self, key: impl AsKey) -> Circuit<'_, Entry<'_, FixedTable<CELLS, GROUPS>>> {
        Circuit { breaker: &self.breaker, place: self.table.entry(key) }
    }
}
