//! One limit with no keys, in fixed storage.

use super::Handle;
use crate::limit::{Limit, Outcome, Source};
use crate::slot::Alone;
use crate::sync::{AtomicU64, Word};
use crate::time::Clock;

/// One limit with no keys. The types named for an algorithm, such as
/// [`TokenBucket`](crate::TokenBucket), are this with its parameters filled in.
#[derive(Debug)]
#[repr(C)]
pub struct Single<S, const CELLS: usize> {
    word: Word,
    booked: Word,
    pub(super) source: S,
    cells: [AtomicU64; CELLS],
}

impl<S, const CELLS: usize> Single<S, CELLS>
where
    for<'a> &'a S: Source,
{
    pub(super) const fn new(source: S) -> Self {
        let cells = [const { AtomicU64::new(0) }; CELLS];
        Self { word: Word::new(), booked: Word::new(), source, cells }
    }

    #[inline]
    fn handle(&self) -> Handle<'_, &S, Alone<'_, &[AtomicU64]>> {
        let place = Alone { word: &self.word, rings: self.cells.as_slice() };
        Handle(Limit { source: &self.source, booked: Alone::bare(&self.booked), place })
    }

    /// Takes `cost` if it fits, and says whether it did. This is the fastest call.
    #[inline]
    #[must_use]
    pub fn try_acquire(&self, now: impl Clock, cost: u64) -> bool {
        self.handle().try_acquire(now, cost)
    }

    /// See [`Handle::decide`].
    pub fn decide(&self, now: impl Clock, cost: u64) -> Outcome {
        self.handle().decide(now, cost)
    }

    /// See [`Handle::peek`].
    pub fn peek(&self, now: impl Clock, cost: u64) -> Outcome {
        self.handle().peek(now, cost)
    }

    /// See [`Handle::charge`].
    pub fn charge(&self, now: impl Clock, cost: u64) -> Outcome {
        self.handle().charge(now, cost)
    }

    /// See [`Handle::reserve`].
    #[must_use]
    pub fn reserve(&self, now: impl Clock, cost: u64, max_wait: u64) -> Option<u64> {
        self.handle().reserve(now, cost, max_wait)
    }

    /// See [`Handle::settle`].
    pub fn settle(&self, now: impl Clock, outcome: Outcome, real: u64) {
        self.handle().settle(now, outcome, real);
    }

    /// Forgets all usage.
    pub fn reset(&self) {
        self.handle().reset();
    }
}
