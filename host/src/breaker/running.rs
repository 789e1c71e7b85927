//! A guarded call that has been admitted.

use std::future::poll_fn;
use std::{fmt, thread};

use rillgate_core::breaker::Verdict;
use rillgate_core::{Clock, NEVER};

use super::Attempt;
use crate::Permit;
use crate::clock::{Sleep, Source};

/// A call that a [`Guard`](crate::Guard) has admitted, for work that is neither a function nor a
/// future. One that is dropped is ignored, and one that is dropped by a panic has failed.
#[must_use = "say how the call ended"]
pub struct Running<'a> {
    pub(super) attempt: Attempt<'a>,
    pub(super) permit: Unreported<'a>,
    pub(super) deadline: u64,
}

/// A permit that tells an adaptive limit nothing if its call is cancelled.
pub(super) struct Unreported<'a>(pub Option<Permit<'a>>);

impl Drop for Unreported<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(permit) = self.0.take().filter(|_| !thread::panicking()) {
            permit.ignore();
        }
    }
}

impl Running<'_> {
    #[inline]
    fn clock(&self) -> &Source {
        &self.attempt.circuit.breaker.0.clock
    }

    /// Ends the call, and returns the verdict that counted: a failure, if it is past its timeout.
    #[inline]
    pub fn end(mut self, verdict: Verdict) -> Verdict {
        let is_late = self.deadline != NEVER && self.clock().now() > self.deadline;
        let verdict = if is_late { Verdict::Failure } else { verdict };
        if let Some(permit) = self.permit.0.take() {
            permit.end(verdict);
        }
        self.attempt.end(verdict);
        verdict
    }

    /// A future that is ready when the call's time is up, and with no timeout never.
    pub fn expiry(&self) -> impl Future<Output = ()> + Send + use<> {
        let (clock, deadline) = (self.clock().clone(), self.deadline);
        async move {
            let mut sleep = Sleep::until(&clock, deadline);
            poll_fn(|context| sleep.poll(context.waker())).await;
        }
    }

    /// The same call, with handles of its own, to move to another task.
    pub fn into_owned(mut self) -> Running<'static> {
        let permit = Unreported(self.permit.0.take().map(Permit::into_owned));
        Running { attempt: self.attempt.into_owned(), permit, deadline: self.deadline }
    }
}

impl fmt::Debug for Running<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Running").finish_non_exhaustive()
    }
}
