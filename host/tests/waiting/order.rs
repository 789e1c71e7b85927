//! Waiters go in order of arrival, nobody overtakes them, and their number is bounded.

use std::task::{Context, Poll, Waker};

use rillgate::{Algorithm, MAX_WAITERS, Rejected, Semaphore, decide_all};

use crate::executor::{Executor, ms};
use crate::subject::{KEYS, call, drain, subjects, when_exhausted};
use crate::support::{MINUTE, SECOND, manual};

#[test]
fn waiters_go_in_order_of_arrival_whatever_their_costs() {
    when_exhausted(|subject, key, tasks| {
        for cost in [4, 1, 0, 3, 1, 2, 4, 1] {
            tasks.start(subject.acquire(key, cost, None));
        }
        assert_eq!(subject.waiters(), 8);
        drain(tasks);
        assert_eq!(tasks.order(), [0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(subject.waiters(), 0);
    });
}

#[test]
fn a_future_takes_its_place_when_it_is_first_polled() {
    when_exhausted(|subject, key, tasks| {
        let made_first = subject.acquire(key, 4, None);
        assert_eq!(subject.waiters(), 0);
        let polled_first = tasks.start(subject.acquire(key, 4, None));
        let polled_second = tasks.start(made_first);
        drain(tasks);
        assert_eq!(tasks.order(), [polled_first, polled_second]);
    });
}

#[test]
fn a_try_is_refused_for_as_long_as_anyone_waits() {
    when_exhausted(|subject, key, tasks| {
        tasks.start(subject.acquire(key, 4, None));
        tasks.start(subject.acquire(key, 4, None));
        while subject.waiters() > 0 {
            assert!(subject.try_acquire(key, 1).is_none());
            tasks.held.pop_first();
            tasks.advance(ms(50));
        }
    });
}

#[test]
fn no_call_overtakes_a_waiter_that_is_due_and_has_yet_to_run() {
    for (algorithm, key) in Algorithm::ALL.into_iter().flat_map(|it| KEYS.map(|key| (it, key))) {
        let (limiter, clock) = manual("4/s", algorithm);
        let (call, mut tasks) = (call(&limiter, key, 1), Executor::new(&clock));
        while call.try_acquire() {}
        tasks.start(call.acquire_async(None));
        clock.advance(MINUTE);

        assert!(!call.try_acquire(), "{algorithm}");
        assert!(!decide_all([call]).allowed(), "{algorithm}");
        assert!(algorithm.is_window() || !call.reserve(None).unwrap().allowed(), "{algorithm}");
        for decision in [call.decide(), call.peek()] {
            assert_eq!((decision.allowed(), decision.remaining()), (false, 0), "{algorithm}");
            assert!(decision.retry_after() > Some(ms(0)), "{algorithm}");
        }
        tasks.start(call.acquire_async(None));
        assert!(tasks.order().is_empty(), "{algorithm}");
        drain(&mut tasks);
        assert_eq!(tasks.order(), [0, 1], "{algorithm}");
    }
}

#[test]
fn waiters_on_one_key_hold_up_no_other() {
    when_exhausted(|subject, key, tasks| {
        tasks.start(subject.acquire(key, 4, None));
        assert!(subject.try_acquire(Some(""), 1).is_some());
        let other = tasks.start(subject.acquire(key.xor(Some("other")), 1, None));
        assert_eq!(tasks.order(), [other]);
    });
}

#[test]
fn each_key_keeps_an_order_of_its_own() {
    let keys = [None, Some("a"), Some("b")];
    for (subject, clock) in subjects() {
        let mut tasks = Executor::new(&clock);
        for task in 0..30 {
            tasks.start(subject.acquire(keys[task % 3], 1 + task as u64 % 4, None));
        }
        drain(&mut tasks);
        for key in 0..3 {
            let own = tasks.order().into_iter().filter(|task| task % 3 == key);
            assert!(own.eq((key..30).step_by(3)), "{subject:?}");
        }
    }
}

#[test]
fn a_stream_of_small_costs_does_not_starve_a_large_one() {
    for key in KEYS {
        let (limiter, clock) = manual("10/s", Algorithm::TokenBucket);
        let mut tasks = Executor::new(&clock);
        assert!(call(&limiter, key, 10).try_acquire());
        tasks.start(call(&limiter, key, 10).acquire_async(None));
        for _ in 0..12 {
            tasks.run_until(clock.now() + ms(100));
            tasks.start(call(&limiter, key, 1).acquire_async(None));
        }
        assert_eq!(tasks.admitted, [(0, SECOND), (1, ms(1100)), (2, ms(1200))]);
    }
}

#[test]
fn a_full_line_rejects_at_once_until_someone_leaves() {
    let semaphore = Semaphore::new(0);
    let join = || {
        let mut future = Box::pin(semaphore.acquire_async(None));
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Pending => Ok(future),
            Poll::Ready(result) => Err(result.unwrap_err()),
        }
    };
    let mut waiters: Vec<_> = (0..MAX_WAITERS).map(|_| join().unwrap()).collect();
    assert_eq!(semaphore.waiters(), 1_000_000);
    assert_eq!(join().err(), Some(Rejected::ConcurrencyLimited));
    waiters.pop();
    assert!(join().is_ok());
    drop(waiters);
    assert_eq!(semaphore.waiters(), 0);
}
