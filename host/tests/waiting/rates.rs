//! When a rate limiter's waiters go, and what they are told.

use std::time::Duration;

use rillgate::Algorithm::{self, *};
use rillgate::{Limiter, ManualClock, Rejected};

use crate::executor::{Executor, limited_for, ms};
use crate::subject::{KEYS, call};
use crate::support::{MINUTE, SECOND, YEAR, builder, manual};

pub fn token_bucket(rate: &str, burst: u64) -> (Limiter, ManualClock) {
    let clock = ManualClock::new();
    (Limiter::builder(rate).burst(burst).clock(&clock).build().unwrap(), clock)
}

#[test]
fn each_algorithm_releases_its_waiters_on_its_own_schedule() {
    // Five callers at 250 ms. The sliding log may be a millisecond late, and the warm-up's two
    // stored permits cost 1 s and 0.5 s.
    let schedules: [(Algorithm, [u64; 5], u64); 8] = [
        (SlidingWindow, [250, 250, 1250, 1250, 2250], 2),
        (SlidingLog, [250, 250, 1250, 1250, 2250], 2),
        (SlidingCounter, [250, 250, 1200, 1200, 2200], 0),
        (FixedWindow, [250, 250, 1000, 1000, 2000], 0),
        (TokenBucket, [250, 250, 750, 1250, 1750], 0),
        (LeakyBucket, [250, 750, 1250, 1750, 2250], 0),
        (SmoothBursty, [250, 500, 1000, 1500, 2000], 0),
        (SmoothWarmingUp, [250, 1250, 1750, 2250, 2750], 1),
    ];
    for (algorithm, schedule, slack) in schedules {
        for key in KEYS {
            let (limiter, clock) = manual("2/s", algorithm);
            let mut tasks = Executor::new(&clock);
            clock.advance(ms(250));
            (0..5).for_each(|_| _ = tasks.start(call(&limiter, key, 1).acquire_async(None)));
            tasks.run_until(ms(3000));
            assert_eq!(tasks.order(), [0, 1, 2, 3, 4]);
            for (task, time) in tasks.admitted.clone() {
                let expected = ms(schedule[task])..=ms(schedule[task] + slack);
                assert!(expected.contains(&time), "{algorithm}: {task} went at {time:?}");
                let decision = tasks.take(task);
                assert!(decision.allowed());
                assert_eq!(
                    (decision.wait(), decision.retry_after()),
                    (time - ms(250), Some(ms(0)))
                );
            }
        }
    }
}

#[test]
fn a_waiter_sleeps_only_for_what_the_bucket_lacks() {
    let (limiter, clock) = token_bucket("1/s", 3);
    let mut tasks = Executor::new(&clock);
    assert!(limiter.try_acquire());
    tasks.start(limiter.cost(3).acquire_async(None));
    tasks.advance(SECOND - Duration::from_nanos(1));
    assert_eq!(tasks.wake_ups(), 0);
    tasks.advance(Duration::from_nanos(1));
    assert_eq!(tasks.admitted, [(0, SECOND)]);
}

#[test]
fn ten_thousand_waiters_are_woken_once_each() {
    for algorithm in Algorithm::ALL {
        let (limiter, clock) = match algorithm {
            TokenBucket => token_bucket("100/s", 1),
            _ => manual("100/s", algorithm),
        };
        let mut tasks = Executor::new(&clock);
        while limiter.try_acquire() {}
        (0..10_000).for_each(|_| _ = tasks.start(limiter.acquire_async(None)));
        tasks.run_until(102 * SECOND);
        assert_eq!((tasks.admitted.len(), tasks.wake_ups()), (10_000, 10_000), "{algorithm}");
    }
}

#[test]
fn a_timer_that_fires_early_admits_nobody_early() {
    for algorithm in [SlidingCounter, FixedWindow, TokenBucket, LeakyBucket, SmoothBursty] {
        let (limiter, clock) = manual("1/s", algorithm);
        let mut tasks = Executor::new(&clock);
        assert!(limiter.try_acquire());
        let task = tasks.start(limiter.acquire_async(None));
        clock.advance(ms(985));
        assert!(!tasks.poll(task), "{algorithm}");
        tasks.run_until(2 * SECOND);
        assert_eq!(tasks.admitted, [(task, SECOND)], "{algorithm}");
    }
}

#[test]
fn of_ten_callers_with_a_timeout_three_go_and_seven_fail() {
    let (limiter, clock) = token_bucket("1/s", 1);
    let mut tasks = Executor::new(&clock);
    (0..10).for_each(|_| _ = tasks.start(limiter.acquire_async(Some(ms(2500)))));
    tasks.run_until(3 * SECOND);
    assert_eq!(tasks.admitted, [(0, ms(0)), (1, SECOND), (2, 2 * SECOND)]);
    assert_eq!(tasks.rejected.iter().map(|it| it.1).collect::<Vec<_>>(), [ms(2500); 7]);
    assert!(limiter.try_acquire());
}

#[test]
fn a_turn_that_comes_within_the_timeout_is_kept_even_if_the_timer_is_late() {
    for now in [SECOND, ms(1010)] {
        let (limiter, clock) = token_bucket("1/s", 1);
        let mut tasks = Executor::new(&clock);
        assert!(limiter.try_acquire());
        tasks.start(limiter.acquire_async(Some(SECOND)));
        tasks.advance(now);
        assert_eq!(tasks.admitted, [(0, now)]);
    }
}

#[test]
fn a_turn_that_comes_after_the_timeout_is_not_taken_because_the_timer_is_late() {
    let (limiter, clock) = token_bucket("1/s", 1);
    let mut tasks = Executor::new(&clock);
    assert!(limiter.try_acquire());
    tasks.start(limiter.acquire_async(Some(ms(995))));
    tasks.advance(ms(1005));
    assert_eq!(tasks.rejected, [(0, ms(1005), limited_for(0))]);
    assert!(limiter.try_acquire());
}

#[test]
fn a_rejection_says_when_to_retry_and_counts_those_who_still_wait() {
    let (limiter, clock) = token_bucket("1/s", 1);
    let mut tasks = Executor::new(&clock);
    assert!(limiter.try_acquire());
    tasks.start(limiter.acquire_async(Some(ms(0))));
    tasks.start(limiter.acquire_async(None));
    tasks.start(limiter.acquire_async(Some(ms(300))));
    tasks.run_until(ms(1999));
    assert_eq!(tasks.rejected, [(0, ms(0), limited_for(1000)), (2, ms(300), limited_for(1700))]);
    assert_eq!(tasks.rejected[1].2.retry_after(), Some(ms(1700)));
    assert_eq!(tasks.rejected[1].2.to_string(), "rate limited: try again in 1.7s");
    assert!(!limiter.try_acquire());
    clock.advance(ms(1));
    assert!(limiter.try_acquire());
}

#[test]
fn nothing_remains_for_a_new_call_while_others_still_wait() {
    let (limiter, clock) = manual("5/s", FixedWindow);
    let mut tasks = Executor::new(&clock);
    assert!(limiter.cost(5).try_acquire());
    let [small, _large] = [1, 5].map(|cost| tasks.start(limiter.cost(cost).acquire_async(None)));
    tasks.run_until(SECOND);
    assert!(!limiter.try_acquire());
    assert_eq!(tasks.take(small).remaining(), 0);
}

#[test]
fn a_cost_that_can_never_fit_is_rejected_at_once_whatever_else_is_in_its_way() {
    for algorithm in [SlidingWindow, SlidingLog, SlidingCounter, FixedWindow, TokenBucket] {
        let (limiter, clock) = manual("3/2s", algorithm);
        let mut tasks = Executor::new(&clock);
        tasks.start(limiter.cost(4).acquire_async(None));
        assert_eq!(limiter.peek().remaining(), 3);
        assert!(limiter.cost(3).try_acquire());
        tasks.start(limiter.acquire_async(None));
        tasks.start(limiter.cost(u64::MAX).acquire_async(None));
        for pause in [MINUTE, Duration::MAX] {
            limiter.pause(pause);
            tasks.start(limiter.cost(4).acquire_async(None));
        }
        let expected = [0, 2, 3, 4].map(|task| (task, ms(0), Rejected::CostTooLarge));
        assert_eq!(tasks.rejected, expected, "{algorithm}");
    }
}

#[test]
fn a_leaky_bucket_queues_as_many_units_as_it_was_told_to() {
    for key in KEYS {
        let clock = ManualClock::new();
        let limiter = builder("1/s", LeakyBucket).queue(3).clock(&clock).build().unwrap();
        let (call, mut tasks) = (call(&limiter, key, 1), Executor::new(&clock));
        (0..10).for_each(|_| _ = tasks.start(call.acquire_async(None)));
        let overflow: Vec<_> = (4..10).map(|task| (task, ms(0), limited_for(4000))).collect();
        assert_eq!(tasks.rejected, overflow);

        tasks.run_until(SECOND);
        let [fits, overflows] = [(); 2].map(|()| tasks.start(call.acquire_async(None)));
        tasks.cancel(2);
        let replaces = tasks.start(call.acquire_async(None));
        tasks.run_until(5 * SECOND);
        assert_eq!(tasks.rejected[6..], [(overflows, SECOND, limited_for(4000))]);
        assert_eq!(tasks.order(), [0, 1, 3, fits, replaces]);
        assert_eq!(tasks.times(), [0, 1000, 2000, 3000, 4000].map(ms));
    }
}

#[test]
fn a_leaky_bucket_counts_reservations_and_costs_in_its_queue() {
    let clock = ManualClock::new();
    let limiter = builder("1/s", LeakyBucket).queue(4).clock(&clock).build().unwrap();
    let mut tasks = Executor::new(&clock);
    (0..2).for_each(|_| assert!(limiter.reserve(None).unwrap().allowed()));
    for cost in [2, 1, 1] {
        tasks.start(limiter.cost(cost).acquire_async(None));
    }
    tasks.run_until(6 * SECOND);
    assert_eq!(tasks.admitted, [(0, 2 * SECOND), (1, 4 * SECOND)]);
    assert_eq!(tasks.rejected, [(2, ms(0), limited_for(5000))]);
}

#[test]
fn a_waiter_on_stacked_limits_takes_from_none_until_all_have_room() {
    let (limiter, clock) = manual("2/s; 3/10s", FixedWindow);
    let mut tasks = Executor::new(&clock);
    (0..6).for_each(|_| _ = tasks.start(limiter.acquire_async(None)));
    tasks.run_until(12 * SECOND);
    assert_eq!(tasks.times(), [0, 0, 1000, 10_000, 10_000, 11_000].map(ms));
}

#[test]
fn a_wait_of_a_month_does_not_end_early_and_the_longest_timeout_never_does() {
    let (limiter, clock) = token_bucket("1/30days", 1);
    let mut tasks = Executor::new(&clock);
    assert!(limiter.try_acquire());
    tasks.start(limiter.acquire_async(Some(Duration::MAX)));
    tasks.advance(YEAR / 365 * 29);
    assert_eq!(tasks.wake_ups(), 0);
    tasks.advance(YEAR / 365 + SECOND);
    assert_eq!(tasks.order(), [0]);
}
