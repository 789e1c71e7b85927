//! A waiter that is dropped or times out leaves nothing behind.

use rillgate::{Algorithm, Budget, Limiter, ManualClock, Rejected};

use crate::executor::{Executor, ms};
use crate::subject::{KEYS, Subject, call, drain, subjects, when_exhausted};
use crate::support::{MINUTE, SECOND, manual};

#[test]
fn the_rest_go_in_order_whichever_waiters_are_dropped() {
    for dropped in 0..8 {
        when_exhausted(|subject, key, tasks| {
            let all = [(); 3].map(|()| tasks.start(subject.acquire(key, 2, None)));
            let (gone, kept): (Vec<_>, _) = all.iter().partition(|&task| dropped >> task & 1 == 1);
            gone.into_iter().for_each(|task| tasks.cancel(task));
            assert_eq!(subject.waiters(), kept.len() as u64);
            drain(tasks);
            assert_eq!(tasks.order(), kept);
        });
    }
}

/// How a waiter's stay in the line ends.
#[derive(Clone, Copy, Debug)]
enum Exit {
    DroppedAsleep,
    DroppedAwake,
    TimedOut,
}

#[test]
fn later_calls_fare_as_if_a_waiter_that_left_had_never_come() {
    let later_times = |key, exit: Option<Exit>| {
        let run = |(subject, clock): &(Subject, ManualClock)| {
            let mut tasks = Executor::new(clock);
            let held: Vec<_> = std::iter::from_fn(|| subject.try_acquire(key, 1)).collect();
            if let Some(exit) = exit {
                let timeout = matches!(exit, Exit::TimedOut).then_some(ms(10));
                tasks.start(subject.acquire(key, 3, timeout));
            }
            tasks.run_until(ms(10));
            if matches!(exit, Some(Exit::DroppedAsleep)) {
                tasks.cancel(0);
            }
            drop(held);
            clock.advance(ms(1100));
            tasks.cancel(0);
            assert_eq!(subject.waiters(), 0);
            (0..8).for_each(|_| _ = tasks.start(subject.acquire(key, 2, None)));
            drain(&mut tasks);
            (format!("{subject:?}"), tasks.times())
        };
        subjects().iter().map(run).collect::<Vec<_>>()
    };
    for key in KEYS {
        for exit in [Exit::DroppedAsleep, Exit::DroppedAwake, Exit::TimedOut] {
            assert_eq!(later_times(key, Some(exit)), later_times(key, None), "{exit:?}");
        }
    }
}

#[test]
fn a_waiter_that_is_dropped_once_woken_passes_its_turn_on() {
    for key in KEYS {
        for (subject, clock) in subjects() {
            let mut tasks = Executor::new(&clock);
            let held: Vec<_> = std::iter::from_fn(|| subject.try_acquire(key, 1)).collect();
            let [first, second] = [(); 2].map(|()| tasks.start(subject.acquire(key, 4, None)));
            drop(held);
            clock.advance(MINUTE);
            tasks.cancel(first);
            tasks.run();
            assert_eq!(tasks.admitted, [(second, MINUTE)], "{subject:?}");
        }
    }
}

#[test]
fn dropping_a_large_head_lets_a_small_cost_go_at_once() {
    let (limiter, clock) = manual("10/s", Algorithm::TokenBucket);
    let mut tasks = Executor::new(&clock);
    assert!(limiter.cost(8).try_acquire());
    let [large, small] = [10, 2].map(|cost| tasks.start(limiter.cost(cost).acquire_async(None)));
    tasks.cancel(large);
    tasks.run();
    assert_eq!(tasks.admitted, [(small, ms(0))]);
}

#[test]
fn a_large_head_that_times_out_lets_a_small_cost_go_at_once() {
    let (limiter, clock) = manual("10/s", Algorithm::SlidingLog);
    let mut tasks = Executor::new(&clock);
    assert!(limiter.cost(8).try_acquire());
    tasks.start(limiter.cost(10).acquire_async(Some(ms(300))));
    let small = tasks.start(limiter.cost(2).acquire_async(None));
    tasks.run_until(SECOND);
    assert_eq!(tasks.admitted, [(small, ms(300))]);
}

#[test]
fn a_turn_that_was_taken_for_a_waiter_goes_back_when_it_is_dropped() {
    for key in KEYS {
        let (limiter, clock) = manual("10/s", Algorithm::TokenBucket);
        let mut tasks = Executor::new(&clock);
        let all = call(&limiter, key, 10).decide();
        let [first, second] =
            [3, 5].map(|cost| tasks.start(call(&limiter, key, cost).acquire_async(None)));
        all.refund();
        assert!(tasks.poll(first));
        assert_eq!(call(&limiter, key, 1).peek().remaining(), 2);
        tasks.cancel(second);
        assert_eq!(call(&limiter, key, 1).peek().remaining(), 7);
    }
}

#[test]
fn a_turn_that_came_from_a_refund_goes_back_whole_however_long_was_waited() {
    let (limiter, clock) = manual("1000/s", Algorithm::TokenBucket);
    let mut tasks = Executor::new(&clock);
    let all = limiter.cost(1000).decide();
    let [first, second] =
        [300, 500].map(|cost| tasks.start(limiter.cost(cost).acquire_async(None)));
    tasks.run_until(ms(100));
    all.refund();
    assert!(tasks.poll(first));
    tasks.cancel(second);
    assert_eq!(limiter.peek().remaining(), 700);
}

#[test]
fn a_budget_gets_back_every_part_of_a_turn_that_was_taken_for_a_dropped_waiter() {
    let clock = ManualClock::new();
    let budget = Budget::builder().rate("units", Limiter::builder("10/s").burst(10));
    let budget = budget.concurrency(2).clock(&clock).build().unwrap();
    let spend = |cost| budget.cost([("units", cost)]).unwrap();
    let mut tasks = Executor::new(&clock);
    let all = spend(10).try_acquire().unwrap();
    let [first, second] = [3, 5].map(|cost| tasks.start(spend(cost).acquire_async(None)));
    all.refund();
    assert!(tasks.poll(first));
    assert_eq!((budget.remaining("units"), budget.in_flight()), (Ok(2), 2));
    tasks.cancel(second);
    assert_eq!((budget.remaining("units"), budget.in_flight()), (Ok(7), 1));
}

#[test]
fn a_wait_fails_at_its_timeout_and_not_before_wherever_it_stands() {
    when_exhausted(|subject, key, tasks| {
        for timeout in [30, 10, 0, 20] {
            tasks.start(subject.acquire(key, 4, Some(ms(timeout))));
        }
        tasks.run_until(ms(40));
        let ends: Vec<_> = tasks.rejected.iter().map(|&(task, time, _)| (task, time)).collect();
        assert_eq!(ends, [(2, ms(0)), (1, ms(10)), (3, ms(20)), (0, ms(30))]);
        assert!(tasks.rejected.iter().all(|(.., why)| *why != Rejected::CostTooLarge));
        assert_eq!(subject.waiters(), 0);
    });
}

#[test]
fn a_dropped_waiter_is_never_woken() {
    when_exhausted(|subject, key, tasks| {
        let task = tasks.start(subject.acquire(key, 1, Some(SECOND)));
        tasks.cancel(task);
        tasks.held.clear();
        tasks.advance(MINUTE);
        assert_eq!(tasks.wake_ups(), 0);
    });
}
