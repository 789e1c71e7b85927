//! Fair waiting, written once for rates, semaphores and budgets, and free of any runtime.
//!
//! Each key's waiters stand in a [`Line`] in order of arrival, and only the head is considered.
//! They hold no reservation, so one that leaves has nothing to undo. A waiter is a plain future,
//! woken by a release or by an alarm on its clock. Threads drive the same future by parking.
//!
//! Calls that do not wait never wait for the line's lock. They read a lock-free count of what is
//! queued for their key, and are refused if there is any, so that nobody is overtaken.
//!
//! No wake-up is lost. A waiter counts itself and then tries again; a release gives back and then
//! reads the count; and a fence stands between the two steps on each side. So either the waiter
//! finds the room, or the release finds the waiter.

mod desk;
mod future;
mod line;
mod watch;

pub use desk::MAX_WAITERS;
pub use future::block_on;
pub(crate) use future::{Wait, is_blocking};
pub(crate) use line::Line;

use rillgate_core::Key;

use crate::Rejected;
use crate::clock::Source;

/// Who may take a waiter's turn for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Proxy {
    /// Nobody: it is charged as it goes. A window's bound then holds for the times at which its
    /// waiters resume, however long their event loop was stalled.
    Nobody,
    /// A waiter ahead of it, as that goes. One wake-up then clears all who are due, so a bucket
    /// keeps a rate that is higher than threads can wake each other at.
    Waiter,
    /// Anyone who makes room.
    Anyone,
}

/// Where a request stands.
pub(crate) enum Turn<G> {
    /// It has been charged.
    Taken(G),
    /// It would be admitted, but was not to be charged.
    Ready,
    /// It must wait until this instant, or with [`NEVER`](rillgate_core::NEVER) for a release.
    At(u64),
    /// It can never be admitted.
    Impossible,
}

impl<G> Turn<G> {
    /// Goes on from a turn that was taken.
    pub fn and_then<H>(self, next: impl FnOnce(G) -> Turn<H>) -> Turn<H> {
        match self {
            Self::Taken(got) => next(got),
            Self::Ready => Turn::Ready,
            Self::At(at) => Turn::At(at),
            Self::Impossible => Turn::Impossible,
        }
    }
}

/// A request, as a line holds it.
#[derive(Clone, Copy)]
pub(crate) struct Request<W> {
    pub key: Option<Key>,
    pub want: W,
    /// When it began to wait.
    pub since: u64,
    /// It was not due before this instant, so it is never charged for an earlier one.
    pub earliest: u64,
}

/// Something that can be waited for.
pub(crate) trait Resource: Sized + Send + Sync + 'static {
    /// What a waiter asks for.
    type Want: Copy;
    /// What it is given.
    type Got;

    fn line(&self) -> &Line<Self>;

    fn clock(&self) -> &Source;

    fn proxy(&self) -> Proxy;

    /// How many units a want puts in its queue.
    fn units(want: &Self::Want) -> u64;

    /// Considers a request as though nobody waited, and charges it if it fits and `may_take`.
    fn consider(&self, request: &Request<Self::Want>, now: u64, may_take: bool) -> Turn<Self::Got>;

    /// Whether a request may queue behind `ahead` units.
    fn may_queue(&self, _request: &Request<Self::Want>, _ahead: u64) -> bool {
        true
    }

    /// Why a request was not admitted. Any that are ahead of it are still in the line.
    fn rejection(&self, request: &Request<Self::Want>) -> Rejected;

    /// The same, for a request that `head` stands before.
    fn rejection_behind(
        &self,
        request: &Request<Self::Want>,
        _head: &Request<Self::Want>,
    ) -> Rejected {
        self.rejection(request)
    }

    /// Undoes a turn that was taken for a waiter which then left. It must wake nobody.
    fn give_back(&self, request: &Request<Self::Want>, got: Self::Got);
}
