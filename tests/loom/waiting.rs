//! A waiter that joins or leaves its line, against whatever makes room for it.
//!
//! No clock moves during a race, so a lost wake-up leaves a thread parked, which loom reports as
//! a deadlock.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};

use rillgate::Algorithm::*;
use rillgate::{Budget, Grant, ManualClock, Method, Semaphore, Spend};

use crate::explore::{explore, explore_each, pairs, race};
use crate::host::{KEYS, Rig};
use crate::tiny::{SECRET, TABLE, permits, semaphore, take};

type Key = Option<&'static str>;

/// A future that is in its line, and whether it has been woken.
struct Task(Pin<Box<dyn Future<Output = ()> + Send>>, Arc<Woken>);

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Task {
    /// Queues for permits, and keeps them.
    fn queue(semaphore: &Semaphore, key: Key, cost: u64) -> Self {
        let semaphore = semaphore.clone();
        let wait = async move {
            std::mem::forget(
                permits(&semaphore, key).cost(cost).acquire_async(None).await.unwrap(),
            );
        };
        let mut task = Self(Box::pin(wait), Arc::default());
        assert!(!task.poll(), "it did not have to wait");
        task
    }

    fn poll(&mut self) -> bool {
        let waker = Waker::from(Arc::clone(&self.1));
        self.0.as_mut().poll(&mut Context::from_waker(&waker)).is_ready()
    }

    #[track_caller]
    fn assert_goes(mut self) {
        assert!(self.1.0.load(Ordering::Relaxed), "it was not woken");
        assert!(self.poll(), "it was woken for nothing");
    }
}

fn wait_and_keep(semaphore: &Semaphore, key: Key) {
    std::mem::forget(permits(semaphore, key).acquire(None).unwrap());
}

#[test]
fn joining_against_a_release_loses_no_wake_up() {
    explore_each(3, KEYS, |key| {
        let semaphore = semaphore(1);
        let held = take(&semaphore, key, 1).unwrap();
        race(&semaphore, move |it| wait_and_keep(it, key), |_| held.release());
        assert_eq!((permits(&semaphore, key).available(), semaphore.waiters()), (0, 0));
    });
}

#[test]
fn joining_against_a_resize_loses_no_wake_up() {
    explore_each(3, KEYS, |key| {
        let semaphore = semaphore(1);
        let _held = take(&semaphore, key, 1).unwrap();
        race(&semaphore, move |it| wait_and_keep(it, key), |it| it.resize(3));
        assert_eq!(permits(&semaphore, key).available(), 1);
    });
}

#[test]
fn joining_against_a_resize_from_zero_is_not_told_that_its_cost_is_too_large() {
    explore_each(3, KEYS, |key| {
        race(&semaphore(0), move |it| wait_and_keep(it, key), |it| it.resize(1));
    });
}

/// The release is of another key, so only the rise of the limit from one to two makes room.
#[test]
fn joining_against_a_rise_of_an_adaptive_limit_loses_no_wake_up() {
    explore(2, || {
        let builder = Semaphore::adaptive().method(Method::Aimd).initial(1);
        let semaphore = builder.clock(&ManualClock::new()).rig(TABLE, SECRET).build().unwrap();
        let [_held, other] = KEYS.map(|key| take(&semaphore, key, 1).unwrap());
        race(&semaphore, |it| wait_and_keep(it, None), |_| other.release());
    });
}

#[test]
fn joining_against_a_refund_loses_no_wake_up() {
    explore_each(2, pairs([TokenBucket, FixedWindow, SlidingWindow], KEYS), |(algorithm, key)| {
        // A decision borrows its limiter, and has to go to another thread.
        let rig: &Rig = Box::leak(Box::new(Rig::new(algorithm, "1/s")));
        let held = rig.call(key).decide();
        race(rig, move |it| drop(it.call(key).acquire(None).unwrap()), |_| held.refund());
        assert!(!rig.call(key).try_acquire());
    });
}

#[test]
fn joining_against_a_rise_of_the_rate_loses_no_wake_up() {
    explore(2, || {
        let rig = Rig::new(FixedWindow, "1/s");
        assert!(rig.try_acquire());
        race(&rig, |it| drop(it.acquire(None).unwrap()), |it| it.set_rate("2/s").unwrap());
        assert!(!rig.try_acquire());
    });
}

#[test]
fn a_try_against_a_release_does_not_overtake_a_waiter() {
    explore_each(3, KEYS, |key| {
        let semaphore = semaphore(1);
        let held = take(&semaphore, key, 1).unwrap();
        let waiter = Task::queue(&semaphore, key, 1);
        race(&semaphore, move |it| assert!(take(it, key, 1).is_none()), |_| held.release());
        waiter.assert_goes();
    });
}

#[test]
fn cancellation_against_a_release_loses_no_permit() {
    explore_each(3, KEYS, |key| {
        let semaphore = semaphore(1);
        let held = take(&semaphore, key, 1).unwrap();
        let waiter = Task::queue(&semaphore, key, 1);
        race(&semaphore, |_| drop(waiter), |_| held.release());
        assert_eq!((permits(&semaphore, key).available(), semaphore.waiters()), (1, 0));
    });
}

#[test]
fn cancellation_against_a_release_passes_the_permit_to_the_next_waiter() {
    explore_each(3, KEYS, |key| {
        let semaphore = semaphore(1);
        let held = take(&semaphore, key, 1).unwrap();
        let [first, second] = [1, 1].map(|cost| Task::queue(&semaphore, key, cost));
        race(&semaphore, |_| drop(first), |_| held.release());
        second.assert_goes();
        assert_eq!((permits(&semaphore, key).available(), semaphore.waiters()), (0, 0));
    });
}

#[test]
fn joining_against_the_cancellation_of_a_larger_waiter_loses_no_wake_up() {
    explore_each(3, KEYS, |key| {
        let semaphore = semaphore(2);
        let _held = take(&semaphore, key, 1).unwrap();
        let larger = Task::queue(&semaphore, key, 2);
        race(&semaphore, move |it| wait_and_keep(it, key), |_| drop(larger));
    });
}

/// Three tokens a second, and this many calls at once.
fn budget(concurrency: u64) -> Budget {
    let tokens = crate::host::builder(TokenBucket, "3/s");
    let builder = Budget::builder().rate("tokens", tokens).concurrency(concurrency);
    builder.clock(&ManualClock::new()).rig(TABLE, SECRET).build().unwrap()
}

fn spend(budget: &Budget, key: Key, tokens: u64) -> Spend<'_> {
    let costs = [("tokens", tokens)];
    key.map_or_else(|| budget.cost(costs), |key| budget.key(key).cost(costs)).unwrap()
}

fn grant(budget: &Budget, key: Key, tokens: u64) -> Grant<'static> {
    spend(budget, key, tokens).acquire(None).unwrap().into_owned()
}

#[test]
fn joining_a_budget_against_the_end_of_a_call_loses_no_wake_up() {
    explore_each(2, KEYS, |key| {
        let budget = budget(1);
        let held = grant(&budget, key, 1);
        race(&budget, move |it| drop(grant(it, key, 1)), |_| drop(held));
        assert!(spend(&budget, key, 2).try_acquire().is_none());
        assert!(spend(&budget, key, 1).try_acquire().is_some());
    });
}

#[test]
fn joining_a_budget_against_a_settlement_loses_no_wake_up() {
    explore_each(2, KEYS, |key| {
        let budget = budget(2);
        let held = grant(&budget, key, 3);
        let settle = |_: &Budget| held.settle([("tokens", 1)]).unwrap();
        race(&budget, move |it| drop(grant(it, key, 2)), settle);
        assert!(spend(&budget, key, 1).try_acquire().is_none());
    });
}

/// Both see two tokens free. The try may hold the only place while it loses them.
#[test]
fn joining_a_budget_against_a_try_that_is_undone_loses_no_wake_up() {
    explore(3, || {
        let budget = budget(1);
        let twice = |it: &Budget| {
            drop(spend(it, None, 2).try_acquire());
            drop(grant(it, None, 0));
        };
        race(&budget, twice, |it| drop(spend(it, None, 2).try_acquire()));
        assert_eq!((budget.in_flight(), budget.remaining("tokens").unwrap()), (0, 1));
    });
}
