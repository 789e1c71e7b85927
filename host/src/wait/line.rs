//! The waiters for one resource: the counts that other calls read, and the lock around the rest.

use std::sync::{PoisonError, TryLockError, Weak};
use std::task::{Poll, Waker};

use rillgate_core::sync::{AtomicU64, Ordering, fence, fence_after_write};
use rillgate_core::table::Geometry;
use rillgate_core::{Clock, Key};

use super::desk::{Answer, Desk, Ticket, Waiters};
use super::watch::Watch;
use super::{Request, Resource};
use crate::Rejected;
use crate::clock::wake;
use crate::counts::Counts;
use crate::process::{self, PerProcess};
use crate::store::Ground;

cfg_select! {
    rillgate_loom => { use loom::sync::{Mutex, MutexGuard}; }
    _ => { use std::sync::{Mutex, MutexGuard}; }
}

pub(crate) struct Line<R: Resource> {
    /// How many wait in all, under the generation of the process that they wait in:
    /// `[ generation 32 | count 32 ]`. While the count is zero, it is all that other calls read.
    count: AtomicU64,
    /// `None` unless other processes share the resource.
    pub(super) watch: Option<Box<Watch<R>>>,
    queue: PerProcess<Queue<R>>,
    geometry: Geometry,
}

struct Queue<R: Resource> {
    /// The units that are queued, counting a cost of zero as one.
    queued: Counts,
    /// Nonzero while the line is owed a look by whoever has its lock next.
    owed: AtomicU64,
    waiters: Mutex<Waiters<R>>,
}

impl<R: Resource> Queue<R> {
    fn new(geometry: &Geometry) -> Self {
        let waiters = Mutex::new(Waiters::new());
        Self { queued: Counts::new(geometry), owed: AtomicU64::new(0), waiters }
    }
}

impl<R: Resource> Line<R> {
    /// The line of `resource`.
    pub fn new(ground: &Ground, resource: &Weak<R>) -> Self {
        Self {
            count: AtomicU64::new(process::generation() << 32),
            watch: Watch::new(ground, resource),
            queue: PerProcess::new(Queue::new(&ground.geometry)),
            geometry: ground.geometry,
        }
    }

    fn queue(&self) -> &Queue<R> {
        self.queue.get(|| Queue::new(&self.geometry))
    }

    /// Whether it is certain at a glance that nobody waits.
    #[inline(always)]
    pub fn is_clear(&self) -> bool {
        self.count.load(Ordering::Acquire) as u32 == 0
    }

    /// How many calls are waiting. A forked child disowns its parent's here.
    pub fn len(&self) -> u64 {
        let (count, none) = (self.count.load(Ordering::Acquire), process::generation() << 32);
        if count >> 32 == none >> 32 {
            return count - none;
        }
        let _ = self.count.compare_exchange(count, none, Ordering::AcqRel, Ordering::Acquire);
        0
    }

    /// How many units are queued for `key`.
    #[inline(always)]
    pub fn queued(&self, key: Option<Key>) -> u64 {
        if self.is_clear() { 0 } else { self.count_queued(key) }
    }

    #[inline(never)]
    fn count_queued(&self, key: Option<Key>) -> u64 {
        if self.len() == 0 { 0 } else { self.queue().queued.get(key) }
    }

    /// Counts a waiter in, unless its key can have no slot. A fence follows.
    pub(super) fn count_in(&self, key: Option<Key>, units: u64) -> bool {
        // This disowns a parent's count before adding to it.
        self.len();
        let counted = self.queue().queued.take(key, units, |_| true);
        self.count.fetch_add(counted.is_ok().into(), Ordering::AcqRel);
        fence_after_write();
        counted.is_ok()
    }

    pub(super) fn count_out(&self, key: Option<Key>, units: u64) {
        self.queue().queued.give(key, units);
        self.count.fetch_sub(1, Ordering::AcqRel);
    }

    pub fn bytes(&self) -> usize {
        self.queue().queued.bytes()
    }

    /// Whether a call that can wait should leave `key` to another process for now.
    #[inline(always)]
    pub fn defers(&self, resource: &R, key: Option<Key>) -> bool {
        self.watch.as_ref().is_some_and(|it| it.defers(key, || resource.clock().now()).is_some())
    }

    /// Lets a key's waiters go, straight after a read-modify-write that gave permits back.
    pub fn released(&self, resource: &R, key: Option<Key>) {
        if let Some(watch) = &self.watch {
            fence_after_write();
            watch.hand_over(key);
        }
        self.released_here(resource, key);
    }

    /// The same for this process's waiters alone.
    #[inline(always)]
    pub fn released_here(&self, resource: &R, key: Option<Key>) {
        fence_after_write();
        if self.queued(key) != 0 {
            self.serve(resource, key);
        }
    }

    /// Lets a key's waiters go, after anything that may have made room for them.
    pub fn wake(&self, resource: &R, key: Option<Key>) {
        fence(Ordering::SeqCst);
        self.ring(key);
        if self.queued(key) != 0 {
            self.serve(resource, key);
        }
    }

    /// Tells other processes that `key` may have room, after a fence.
    pub(super) fn ring(&self, key: Option<Key>) {
        self.watch.as_ref().and_then(|watch| watch.bell().ring(key));
    }

    #[inline(never)]
    fn serve(&self, resource: &R, key: Option<Key>) {
        self.locked(resource, |desk| desk.serve(key, None));
    }

    /// Lets the waiters of every key go, after anything that may have made room for them.
    pub fn wake_all(&self, resource: &R) {
        fence(Ordering::SeqCst);
        self.watch.as_ref().inspect(|watch| watch.bell().ring_all());
        if self.len() != 0 {
            self.locked(resource, |desk| desk.serve_all());
        }
    }

    /// Serves every key for the watch's thread, and says whether any call still waits. If none
    /// does and the thread `may_stop`, it must.
    pub(super) fn serve_watched(&self, resource: &R, may_stop: bool) -> bool {
        self.locked(resource, |desk| {
            desk.serve_all();
            let is_busy = self.len() != 0;
            self.watch.as_ref().filter(|_| may_stop && !is_busy).inspect(|watch| watch.stop());
            is_busy
        })
    }

    /// [`wake`](Self::wake) for a decision, which must not wait for the lock. If that is held,
    /// its holder does the waking. Other processes find out at their next tick.
    pub fn nudge(&self, resource: &R, key: Option<Key>) {
        fence(Ordering::SeqCst);
        if self.queued(key) != 0 {
            self.queue().owed.fetch_add(1, Ordering::AcqRel);
            self.catch_up(resource);
        }
    }

    fn catch_up(&self, resource: &R) {
        loop {
            // Pairs with itself: a nudge finds the lock free, or its holder finds the nudge.
            fence(Ordering::SeqCst);
            if self.queue().owed.load(Ordering::Acquire) == 0 {
                return;
            }
            let waiters = match self.queue().waiters.try_lock() {
                Ok(waiters) => waiters,
                Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
                Err(TryLockError::WouldBlock) => return,
            };
            self.queue()
                .owed
                .fetch_sub(self.queue().owed.load(Ordering::Acquire), Ordering::AcqRel);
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
        let waiters = self.queue().waiters.lock().unwrap_or_else(PoisonError::into_inner);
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
