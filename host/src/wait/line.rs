//! The waiters for one resource.

use std::collections::{BTreeMap, HashMap};
use std::sync::{PoisonError, TryLockError};
use std::task::{Poll, Waker};

use rillgate_core::semaphore::Count;
use rillgate_core::slot::TIERS;
use rillgate_core::sync::{AtomicU64, Ordering, fence, fence_after_write};
use rillgate_core::table::{Entry, Geometry};
use rillgate_core::{Clock, Key, NEVER};
use smallvec::SmallVec;

use super::{Proxy, Request, Resource, Turn};
use crate::Rejected;
use crate::clock::Alarm;
use crate::memory::Table;

cfg_select! {
    rillgate_loom => { use loom::sync::{Mutex, MutexGuard}; }
    _ => { use std::sync::{Mutex, MutexGuard}; }
}

/// The most calls that can wait on one limiter, semaphore or budget. More are rejected at once.
pub const MAX_WAITERS: usize = 1_000_000;

/// The most units that one waiter counts for, so that their sum cannot overflow.
const MAX_UNITS: u64 = u64::MAX >> 21;

/// A waiter's key, and its place in the order of arrival.
pub(super) type Ticket = (Option<Key>, u64);

struct Waiter<R: Resource> {
    request: Request<R::Want>,
    deadline: u64,
    /// When its turn was last found to come. Only a head has one.
    due: Option<u64>,
    waker: Waker,
    alarm: Option<Alarm>,
}

impl<R: Resource> Waiter<R> {
    /// The first instant that it, or anyone behind it, may be charged for. A turn that comes
    /// before its time was made by something that has only just happened, such as a release.
    fn earliest(&self, now: u64) -> u64 {
        if self.due > Some(now) { now } else { self.request.earliest }
    }
}

type Answer<R> = (Request<<R as Resource>::Want>, Result<<R as Resource>::Got, Rejected>);

struct Waiters<R: Resource> {
    waiting: BTreeMap<Ticket, Waiter<R>>,
    /// Those whose wait is over, until they are next polled.
    answered: HashMap<u64, Answer<R>>,
    arrivals: u64,
}

pub(crate) struct Line<R: Resource> {
    /// How many wait in all. While this is zero, it is all that other calls read.
    count: AtomicU64,
    /// The units that are queued with no key, and for each key, counting a cost of zero as one.
    queued: AtomicU64,
    queued_keys: Table,
    /// Nonzero while the line is owed a look by whoever has its lock next.
    owed: AtomicU64,
    waiters: Mutex<Waiters<R>>,
}

impl<R: Resource> Line<R> {
    pub fn new(geometry: &Geometry) -> Self {
        let waiters = Waiters { waiting: BTreeMap::new(), answered: HashMap::new(), arrivals: 0 };
        Self {
            count: AtomicU64::new(0),
            queued: AtomicU64::new(0),
            queued_keys: Table::new(geometry, [0; TIERS]),
            owed: AtomicU64::new(0),
            waiters: Mutex::new(waiters),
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
        if self.len() == 0 { 0 } else { self.count_queued(key) }
    }

    #[inline(never)]
    fn count_queued(&self, key: Option<Key>) -> u64 {
        key.map_or_else(
            || self.queued.held(),
            |key| Entry { memory: &self.queued_keys, key }.held(),
        )
    }

    pub fn bytes(&self) -> usize {
        self.queued_keys.bytes()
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
        self.locked(resource, |desk| {
            if let Some((request, Ok(got))) = desk.waiters.answered.remove(&ticket.1) {
                resource.give_back(&request, got);
            }
            if let Some(waiter) = desk.remove(ticket) {
                desk.spent.push(waiter.waker);
            }
            desk.serve(ticket.0, None);
        });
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
        let (now, woken, spent) = (resource.clock().now(), SmallVec::new(), SmallVec::new());
        let mut desk = Desk { line: self, resource, waiters: &mut waiters, now, woken, spent };
        let result = work(&mut desk);
        let Desk { woken, spent, .. } = desk;
        drop(waiters);
        woken.into_iter().for_each(Waker::wake);
        drop(spent);
        result
    }
}

/// A line, while its lock is held.
struct Desk<'a, R: Resource> {
    line: &'a Line<R>,
    resource: &'a R,
    waiters: &'a mut Waiters<R>,
    now: u64,
    woken: SmallVec<[Waker; 4]>,
    spent: SmallVec<[Waker; 4]>,
}

impl<R: Resource> Desk<'_, R> {
    fn units(request: &Request<R::Want>) -> u64 {
        R::units(&request.want).clamp(1, MAX_UNITS)
    }

    fn admit(
        &mut self,
        request: Request<R::Want>,
        deadline: u64,
        waker: &Waker,
    ) -> Result<Ticket, Rejected> {
        let Self { line, resource, .. } = *self;
        if let Turn::Impossible = resource.consider(&request, self.now, false) {
            return Err(Rejected::CostTooLarge);
        }
        let (key, units) = (request.key, Self::units(&request));
        let is_counted = self.waiters.waiting.len() < MAX_WAITERS
            && resource.may_queue(&request, line.queued(key))
            && match key {
                None => line.queued.take(units, |_| true).is_ok(),
                Some(key) => Entry { memory: &line.queued_keys, key }.take(units, |_| true).is_ok(),
            };
        if !is_counted {
            return Err(self.rejection(&request));
        }
        line.count.fetch_add(1, Ordering::AcqRel);
        fence_after_write();
        self.waiters.arrivals += 1;
        let ticket = (key, self.waiters.arrivals);
        let waiter = Waiter { request, deadline, due: None, waker: waker.clone(), alarm: None };
        self.waiters.waiting.insert(ticket, waiter);
        Ok(ticket)
    }

    fn poll(&mut self, ticket: Ticket, waker: &Waker) -> Poll<Answer<R>> {
        if let Some(waiter) = self.waiters.waiting.get_mut(&ticket) {
            // Its alarm may have rung, or be for another waker, so it is set afresh.
            self.spent.push(std::mem::replace(&mut waiter.waker, waker.clone()));
            self.spent.extend(waiter.alarm.take().and_then(|it| self.resource.clock().cancel(it)));
            self.serve(ticket.0, Some(ticket));
        }
        match self.waiters.waiting.get(&ticket) {
            Some(waiter) if waiter.deadline <= self.now => {
                self.answer(ticket, None, Some(ticket));
                self.serve(ticket.0, None);
            }
            Some(_) => self.arm(ticket),
            None => {}
        }
        self.waiters.answered.remove(&ticket.1).map_or(Poll::Pending, Poll::Ready)
    }

    fn serve_all(&mut self) {
        let mut next = self.waiters.waiting.keys().next().copied();
        while let Some((key, _)) = next {
            self.serve(key, None);
            next = self.waiters.waiting.range((key, u64::MAX)..).next().map(|it| *it.0);
        }
    }

    /// Admits a key's waiters for as long as the head may go, and sets the next head's alarm.
    fn serve(&mut self, key: Option<Key>, polled: Option<Ticket>) {
        let mut may_take = self.resource.proxy() == Proxy::Anyone;
        while let Some((&ticket, head)) =
            self.waiters.waiting.range_mut((key, 0)..=(key, u64::MAX)).next()
        {
            let is_polled = polled == Some(ticket);
            // A head that was woken late for a turn within its time still has that turn.
            if head.deadline < self.now.min(head.due.unwrap_or(NEVER))
                && head.deadline != head.request.since
            {
                self.answer(ticket, None, polled);
                continue;
            }
            head.request.earliest = head.earliest(self.now);
            match self.resource.consider(&head.request, self.now, may_take || is_polled) {
                Turn::Taken(got) => self.answer(ticket, Some(Ok(got)), polled),
                Turn::Impossible => self.answer(ticket, Some(Err(Rejected::CostTooLarge)), polled),
                Turn::Ready => {
                    // Once is enough: it has yet to answer the last wake-up.
                    if head.due.replace(0) != Some(0) {
                        self.woken.push(head.waker.clone());
                    }
                    return;
                }
                Turn::At(due) => {
                    head.due = Some(due);
                    return self.arm(ticket);
                }
            }
            may_take |= is_polled && self.resource.proxy() == Proxy::Waiter;
        }
    }

    /// Sets a waiter's alarm for its turn or its deadline, whichever is first.
    fn arm(&mut self, ticket: Ticket) {
        let Some(waiter) = self.waiters.waiting.get_mut(&ticket) else { return };
        let (clock, at) = (self.resource.clock(), waiter.due.unwrap_or(NEVER).min(waiter.deadline));
        if waiter.alarm.map_or(NEVER, |alarm| alarm.at) == at {
            return;
        }
        self.spent.extend(waiter.alarm.take().and_then(|alarm| clock.cancel(alarm)));
        if at != NEVER {
            waiter.alarm = Some(clock.set_alarm(at, waiter.waker.clone(), &mut self.woken));
        }
    }

    /// Ends a wait, with `None` for one whose time is up.
    fn answer(
        &mut self,
        ticket: Ticket,
        result: Option<Result<R::Got, Rejected>>,
        polled: Option<Ticket>,
    ) {
        let Some(Waiter { request, waker, .. }) = self.remove(ticket) else { return };
        let result = result.unwrap_or_else(|| Err(self.rejection(&request)));
        self.waiters.answered.insert(ticket.1, (request, result));
        if polled == Some(ticket) { &mut self.spent } else { &mut self.woken }.push(waker);
    }

    /// Why a request that is not in the line was not admitted.
    fn rejection(&self, request: &Request<R::Want>) -> Rejected {
        match self.waiters.waiting.range((request.key, 0)..=(request.key, u64::MAX)).next() {
            Some((_, head)) => self.resource.rejection_behind(request, &head.request),
            None => self.resource.rejection(request),
        }
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Waiter<R>> {
        let waiter = self.waiters.waiting.remove(&ticket)?;
        let mut behind = self.waiters.waiting.range_mut(ticket..=(ticket.0, u64::MAX));
        if let Some((_, Waiter { request, .. })) = behind.next() {
            request.earliest = request.earliest.max(waiter.earliest(self.now));
        }
        self.spent.extend(waiter.alarm.and_then(|alarm| self.resource.clock().cancel(alarm)));
        let units = Self::units(&waiter.request);
        match ticket.0 {
            None => self.line.queued.give(units),
            Some(key) => Entry { memory: &self.line.queued_keys, key }.give(units),
        }
        self.line.count.fetch_sub(1, Ordering::AcqRel);
        Some(waiter)
    }
}
