//! Permits that are held.

use std::borrow::Cow;
use std::{fmt, mem, thread};

use rillgate_core::adaptive::{Adaptive, Findings, Sample};
use rillgate_core::breaker::Verdict;
use rillgate_core::ledger::Lease;
use rillgate_core::{Clock, Key};

use super::Semaphore;
use super::pool::Started;
use crate::memory::Placed;

/// Permits that are held. They go back when this is dropped, by a panic too.
///
/// To an [adaptive](Semaphore::adaptive) semaphore, a drop is a success and a panic a failure.
#[must_use = "dropping a permit releases it"]
pub struct Permit<'a> {
    pub(super) semaphore: Cow<'a, Semaphore>,
    pub(super) key: Option<Key>,
    pub(super) cost: u64,
    pub(super) lease: Lease,
    pub(super) started: Started,
    pub(super) verdict: Verdict,
}

impl Permit<'_> {
    /// Gives the permits back.
    #[inline]
    pub fn release(self) {}

    /// Gives the permits back after a failure that overload could cause, such as a timeout.
    pub fn fail(self) {
        self.end(Verdict::Failure);
    }

    /// Gives the permits back after a call that says nothing of the service's load.
    pub fn ignore(self) {
        self.end(Verdict::Ignored);
    }

    /// Gives the permits back after a call that ended in any of the three ways.
    #[inline]
    pub fn end(mut self, verdict: Verdict) {
        self.verdict = verdict;
    }

    /// The same permits, with a handle of their own on the semaphore, to move to another task.
    #[inline]
    pub fn into_owned(mut self) -> Permit<'static> {
        let semaphore = Cow::Owned(Semaphore::clone(&self.semaphore));
        let verdict = mem::replace(&mut self.verdict, Verdict::Ignored);
        let (key, cost, started) = (self.key, mem::take(&mut self.cost), self.started);
        Permit { semaphore, key, cost, lease: self.lease, started, verdict }
    }
}

/// Tells an adaptive limit how a permit ended, and says whether the limit may have moved.
#[cold]
fn report(
    adaptive: &Adaptive<Placed<Findings>>,
    clock: &impl Clock,
    started: Started,
    verdict: Verdict,
) -> bool {
    let is_unwinding = thread::panicking() && verdict == Verdict::Success;
    let verdict = if is_unwinding { Verdict::Failure } else { verdict };
    let (round, held) = (started.round.into(), started.held.into());
    adaptive.record(Sample {
        round,
        held,
        latency: clock.now().saturating_sub(started.at),
        verdict,
    })
}

impl Drop for Permit<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        let pool = &*self.semaphore.0;
        let has_moved = pool
            .adaptive
            .as_ref()
            .is_some_and(|it| report(it, &pool.clock, self.started, self.verdict));
        pool.held.give(self.key, self.cost, self.lease);
        if has_moved { pool.line.wake_all(pool) } else { pool.line.released(pool, self.key) }
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("cost", &self.cost).finish_non_exhaustive()
    }
}
