//! What happens under a line's lock: waiters join, are served in order, time out and leave.

use std::collections::{BTreeMap, HashMap};
use std::task::{Poll, Waker};

use rillgate_core::sync::{Ordering, fence};
use rillgate_core::{Clock, Key, NEVER};
use smallvec::SmallVec;

use super::{Line, Proxy, Request, Resource, Turn};
use crate::Rejected;
use crate::clock::Alarm;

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

pub(super) type Answer<R> =
    (Request<<R as Resource>::Want>, Result<<R as Resource>::Got, Rejected>);

pub(super) struct Waiters<R: Resource> {
    waiting: BTreeMap<Ticket, Waiter<R>>,
    /// Those whose wait is over, until they are next polled.
    answered: HashMap<u64, Answer<R>>,
    arrivals: u64,
}

impl<R: Resource> Waiters<R> {
    pub fn new() -> Self {
        Self { waiting: BTreeMap::new(), answered: HashMap::new(), arrivals: 0 }
    }
}

/// A line, while its lock is held.
pub(super) struct Desk<'a, R: Resource> {
    line: &'a Line<R>,
    resource: &'a R,
    waiters: &'a mut Waiters<R>,
    now: u64,
    /// To be woken, and to be dropped, once the lock is released.
    pub woken: SmallVec<[Waker; 4]>,
    pub spent: SmallVec<[Waker; 4]>,
}

impl<'a, R: Resource> Desk<'a, R> {
    pub fn new(line: &'a Line<R>, resource: &'a R, waiters: &'a mut Waiters<R>) -> Self {
        let (now, woken, spent) = (resource.clock().now(), SmallVec::new(), SmallVec::new());
        Self { line, resource, waiters, now, woken, spent }
    }

    fn units(request: &Request<R::Want>) -> u64 {
        R::units(&request.want).clamp(1, MAX_UNITS)
    }

    pub fn admit(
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
            && line.count_in(key, units);
        if !is_counted {
            return Err(self.rejection(&request));
        }
        self.waiters.arrivals += 1;
        let ticket = (key, self.waiters.arrivals);
        let waiter = Waiter { request, deadline, due: None, waker: waker.clone(), alarm: None };
        self.waiters.waiting.insert(ticket, waiter);
        Ok(ticket)
    }

    pub fn poll(&mut self, ticket: Ticket, waker: &Waker) -> Poll<Answer<R>> {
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
            Some(_) => {
                self.arm(ticket);
                // With no thread to hear of a release, it can only keep looking.
                if self.line.watch.as_ref().is_some_and(|watch| !watch.start()) {
                    self.woken.push(waker.clone());
                }
            }
            None => {}
        }
        self.waiters.answered.remove(&ticket.1).map_or(Poll::Pending, Poll::Ready)
    }

    pub fn leave(&mut self, ticket: Ticket) {
        if let Some((request, Ok(got))) = self.waiters.answered.remove(&ticket.1) {
            self.resource.give_back(&request, got);
            fence(Ordering::SeqCst);
            self.line.ring(ticket.0);
        }
        if let Some(waiter) = self.remove(ticket) {
            self.spent.push(waiter.waker);
        }
        self.serve(ticket.0, None);
    }

    pub fn serve_all(&mut self) {
        let mut next = self.waiters.waiting.keys().next().copied();
        while let Some((key, _)) = next {
            self.serve(key, None);
            next = self.waiters.waiting.range((key, u64::MAX)..).next().map(|it| *it.0);
        }
    }

    /// Admits a key's waiters for as long as the head may go, and sets the next head's alarm.
    pub fn serve(&mut self, key: Option<Key>, polled: Option<Ticket>) {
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
            if let Some(watch) = &self.line.watch {
                watch.want(key);
                let until = watch.defers(key, || self.now).filter(|&until| until < head.deadline);
                if until.is_some() {
                    head.due = until;
                    return self.arm(ticket);
                }
            }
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
        self.line.count_out(ticket.0, Self::units(&waiter.request));
        Some(waiter)
    }
}
