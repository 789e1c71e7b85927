//! The waiters for one resource: the counts that other calls read, and the lock around the rest.

use std::sync::{PoisonError, TryLockError};
use std::task::{Poll, Waker};

use rillgate_core::Key;
use rillgate_core::sync::{AtomicU64, Ordering, fence, fence_after_write};
use rillgate_core::table::Geometry;

use super::desk::{Answer, Desk, Ticket, Waiters};
use super::{Request, Resource};
use crate::Rejected;
use crate::clock::wake;
use crate::counts::Counts;

cfg_select! {
    rillgate_loom => { use loom::sync::{Mutex, MutexGuard}; }
    _ => { use std::sync::{Mutex, MutexGuard}; }
}

pub(crate) struct Line<R: Resource> {
    /// How many wait in all. While this is zero, it is all that other calls read.
    count: AtomicU64,
    /// The units that are queued, counting a cost of zero as one.
    queued: Counts,
    /// Nonzero while the line is owed a look by whoever has its lock next.
    owed: AtomicU64,
    waiters: Mutex<Waiters<R>>,
}

impl<R: Resource> Line<R> {
    pub fn new(geometry: &Geometry) -> Self {
        Self {
            count: AtomicU64::new(0),
            queued: Counts::new(geometry),
            owed: AtomicU64::new(0),
            waiters: Mutex::new(Waiters::new()),
        }
    }

    /// How many calls are waiting.
    #[inline(always)]
    pub fn len(&self) -> u64 {
        self.count.load(Ordering::Acquire)
    }

    /// How many units are queued for `key`.
    #[inline(always)]
    pub fn queued(&self, key: Option<Key>) -> u64 {
        if self.len() == 0 { 0 } else { self.queued.get(key) }
    }

    /// Counts a waiter in, unless its key can have no slot. A fence follows.
    pub(super) fn count_in(&self, key: Option<Key>, units: u64) -> bool {
        let counted = self.queued.take(key, units, |_| true);
        self.count.fetch_add(counted.is_ok().into(), Ordering::AcqRel);
        fence_after_write();
        counted.is_ok()
    }

    pub(super) fn count_out(&self, key: Option<Key>, units: u64) {
        self.queued.give(key, units);
        self.count.fetch_sub(1, Ordering::AcqRel);
    }

    pub fn bytes(&self) -> usize {
        self.queued.bytes()
    }

    /// Lets a key's waiters go, straight after a read-modify-write that made room for them.
    #[inline(always)]
    pub fn released(&self, resource: &R, key: Option<Key>) {
        fence_after_write();
        if self.queued(key) != 0 {
            self.serve(resource, key);
        }
    }

    /// Lets a key's waiters go, after anything that may have made room for them.
    pub fn wake(&self, resource: &R, key: Option<Key>) {
        fence(Ordering::SeqCst);
        self.released(resource, key);
    }

    #[inline(never)]
    fn serve(&self, resource: &R, key: Option<Key>) {
        self.locked(resource, |desk| desk.serve(key, None));
    }

    /// Lets the waiters of every key go, after anything that may have made room for them.
    pub fn wake_all(&self, resource: &R) {
        fence(Ordering::SeqCst);
        if self.len() == 0 {
            return;
        }
        self.locked(resource, |desk| desk.serve_all());
    }

    /// [`wake`](Self::wake) for a decision, which must not wait for the lock. If that is held,
    /// its holder does the waking.
    pub fn nudge(&self, resource: &R, key: Option<Key>) {
        fence(Ordering::SeqCst);
        if self.queued(key) != 0 {
            self.owed.fetch_add(1, Ordering::AcqRel);
            self.catch_up(resource);
        }
    }

    fn catch_up(&self, resource: &R) {
        loop {
            // Pairs with itself: a nudge finds the lock free, or its holder finds the nudge.
            fence(Ordering::SeqCst);
            if self.owed.load(Ordering::Acquire) == 0 {
                return;
            }
            let waiters = match self.waiters.try_lock() {
                Ok(waiters) => waiters,
                Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
                Err(TryLockError::WouldBlock) => return,
            };
            self.owed.fetch_sub(self.owed.load(Ordering::Acquire), Ordering::AcqRel);
            self.at_desk(waiters, resource, |desk| desk.serve_all());
        }
    }

    /// Joins the line, and is polled once.
    pub(super) fn join(
        &self,
        resource: &R,
        request: Request<R::Want>,
        deadline: u64,
        waker: &Waker,
    ) -> Result<(Ticket, Poll<Answer<R>>), Rejected> {
        self.locked(resource, |desk| {
            let ticket = desk.admit(request, deadline, waker)?;
            Ok((ticket, desk.poll(ticket, waker)))
        })
    }

    pub(super) fn poll(&self, resource: &R, ticket: Ticket, waker: &Waker) -> Poll<Answer<R>> {
        self.locked(resource, |desk| desk.poll(ticket, waker))
    }

    /// Leaves the line without an answer, and leaves nothing behind.
    pub(super) fn leave(&self, resource: &R, ticket: Ticket) {
        self.locked(resource, |desk| desk.leave(ticket));
    }

    /// Runs `work` under the lock. A waker may run anything, so none is woken or dropped there.
    fn locked<T>(&self, resource: &R, work: impl FnOnce(&mut Desk<'_, R>) -> T) -> T {
        let waiters = self.waiters.lock().unwrap_or_else(PoisonError::into_inner);
        let result = self.at_desk(waiters, resource, work);
        self.catch_up(resource);
        result
    }

    fn at_desk<T>(
        &self,
        mut waiters: MutexGuard<'_, Waiters<R>>,
        resource: &R,
        work: impl FnOnce(&mut Desk<'_, R>) -> T,
    ) -> T {
        let mut desk = Desk::new(self, resource, &mut waiters);
        let result = work(&mut desk);
        let Desk { woken, spent, .. } = desk;
        drop(waiters);
        wake(woken);
        drop(spent);
        result
    }
}
