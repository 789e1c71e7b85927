//! A call that a breaker has admitted.

use std::{fmt, thread};

use rillgate_core::breaker::{Ticket, Verdict};

use super::Circuit;

/// A call that a breaker has admitted. Say how it ended.
///
/// One that is dropped without that is ignored, as a cancelled call should be, and frees its
/// place as a probe. One that is dropped by a panic has failed.
#[must_use = "say how the call ended"]
pub struct Attempt<'a> {
    pub(super) circuit: Circuit<'a>,
    /// `None` once the result is in.
    pub(super) ticket: Option<Ticket>,
}

impl Attempt<'_> {
    /// The service did its job.
    #[inline]
    pub fn succeed(self) {
        self.end(Verdict::Success);
    }

    /// It did not.
    #[inline]
    pub fn fail(self) {
        self.end(Verdict::Failure);
    }

    /// The call says nothing about the service.
    #[inline]
    pub fn ignore(self) {
        self.end(Verdict::Ignored);
    }

    /// Reports any of the three.
    #[inline(always)]
    pub fn end(mut self, verdict: Verdict) {
        if let Some(ticket) = self.ticket.take() {
            self.circuit.record(ticket, verdict);
        }
    }

    /// The same attempt, with handles of its own, to move to another task.
    pub fn into_owned(mut self) -> Attempt<'static> {
        Attempt { circuit: self.circuit.clone().into_owned(), ticket: self.ticket.take() }
    }
}

impl Drop for Attempt<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            let verdict = if thread::panicking() { Verdict::Failure } else { Verdict::Ignored };
            self.circuit.record(ticket, verdict);
        }
    }
}

impl fmt::Debug for Attempt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attempt").finish_non_exhaustive()
    }
}
