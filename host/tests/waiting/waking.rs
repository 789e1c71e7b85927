//! What wakes a rate limiter's waiters, and what holds them back.

use std::time::Duration;

use rillgate::Algorithm::{self, *};
use rillgate::{Call, Limiter, Rejected};

use crate::executor::{Executor, limited_for, ms};
use crate::rates::token_bucket;
use crate::subject::{KEYS, call};
use crate::support::{MINUTE, SECOND, YEAR, manual};

/// Checks on every algorithm that a waiter which `hold` keeps back goes as soon as `free` is done.
fn assert_frees(hold: impl Fn(&Limiter, Call<'_>), free: impl Fn(&Limiter, Call<'_>)) {
    for (algorithm, key) in Algorithm::ALL.into_iter().flat_map(|it| KEYS.map(|key| (it, key))) {
        let (limiter, clock) = manual("1/hour", algorithm);
        let (call, mut tasks) = (call(&limiter, key, 1), Executor::new(&clock));
        clock.advance(SECOND);
        hold(&limiter, call);
        tasks.start(call.acquire_async(None));
        tasks.advance(SECOND);
        free(&limiter, call);
        tasks.run();
        assert_eq!(tasks.admitted, [(0, 2 * SECOND)], "{algorithm}, key {key:?}");
    }
}

fn use_up(_: &Limiter, call: Call<'_>) {
    assert!(call.try_acquire());
}

#[test]
fn a_reset_wakes_a_waiter() {
    assert_frees(use_up, |_, call| call.reset());
    assert_frees(|_, call| call.pause(Duration::MAX), |_, call| call.reset());
}

#[test]
fn a_clear_wakes_a_waiter() {
    assert_frees(use_up, |limiter, _| limiter.clear());
    assert_frees(|_, call| call.pause(YEAR), |limiter, _| limiter.clear());
}

#[test]
fn ending_a_pause_of_every_key_wakes_the_waiters_of_each() {
    assert_frees(|limiter, _| limiter.pause(YEAR), |limiter, _| limiter.reset());
}

#[test]
fn a_clear_wakes_the_waiters_of_all_keys() {
    let (limiter, clock) = manual("1/hour", SlidingWindow);
    let mut tasks = Executor::new(&clock);
    (0..300u64).for_each(|task| _ = tasks.start(limiter.key(task % 100).acquire_async(None)));
    limiter.clear();
    tasks.run();
    assert_eq!(tasks.waiting(), Vec::from_iter(200..300));
    assert_eq!(tasks.wake_ups(), 100);
}

#[test]
fn a_refund_wakes_a_waiter() {
    for (algorithm, key) in Algorithm::ALL.into_iter().flat_map(|it| KEYS.map(|key| (it, key))) {
        let (limiter, clock) = manual("1/hour", algorithm);
        let (call, mut tasks) = (call(&limiter, key, 1), Executor::new(&clock));
        let first = call.decide();
        (0..3).for_each(|_| _ = tasks.start(call.acquire_async(None)));
        first.refund();
        tasks.run();
        assert_eq!((tasks.order(), tasks.wake_ups()), (vec![0], 1), "{algorithm}");
        tasks.take(0).refund();
        tasks.run();
        assert_eq!((tasks.order(), tasks.wake_ups()), (vec![0, 1], 2), "{algorithm}");
    }
}

#[test]
fn settling_for_less_wakes_only_those_it_admits() {
    for algorithm in [SlidingWindow, SlidingLog, SlidingCounter, FixedWindow, TokenBucket] {
        let (limiter, clock) = manual("10/hour", algorithm);
        let mut tasks = Executor::new(&clock);
        let all = limiter.cost(10).decide();
        (0..5).for_each(|_| _ = tasks.start(limiter.cost(2).acquire_async(None)));
        all.settle(5);
        tasks.run();
        assert_eq!((tasks.order(), tasks.wake_ups()), (vec![0, 1], 2), "{algorithm}");
    }
}

#[test]
fn a_refund_that_is_not_enough_brings_the_turn_forward_and_wakes_nobody() {
    let (limiter, clock) = token_bucket("1/s", 5);
    let mut tasks = Executor::new(&clock);
    let all = limiter.cost(5).decide();
    tasks.start(limiter.cost(5).acquire_async(None));
    all.settle(2);
    tasks.run_until(6 * SECOND);
    assert_eq!((tasks.times(), tasks.wake_ups()), (vec![2 * SECOND], 1));
}

#[test]
fn a_charge_puts_a_waiter_back() {
    let (limiter, clock) = token_bucket("1/s", 1);
    let mut tasks = Executor::new(&clock);
    assert!(limiter.try_acquire());
    tasks.start(limiter.acquire_async(None));
    limiter.cost(2).charge();
    tasks.run_until(4 * SECOND);
    assert_eq!(tasks.times(), [3 * SECOND]);
}

#[test]
fn a_new_rate_retimes_a_buckets_waiters() {
    // Half a token is in the bucket at the change.
    for (rate, times) in [("10/s", [550, 650]), ("1/2s", [1500, 3500])] {
        for key in KEYS {
            let (limiter, clock) = token_bucket("1/s", 1);
            let mut tasks = Executor::new(&clock);
            (0..3).for_each(|_| _ = tasks.start(call(&limiter, key, 1).acquire_async(None)));
            tasks.run_until(ms(500));
            limiter.set_rate(rate).unwrap();
            tasks.run_until(4 * SECOND);
            assert_eq!(tasks.times()[1..], times.map(ms), "{rate}");
        }
    }
}

#[test]
fn a_higher_limit_admits_a_windows_waiters_at_once() {
    for algorithm in Algorithm::ALL.into_iter().filter(|it| it.is_window()) {
        let (limiter, clock) = manual("2/minute", algorithm);
        let mut tasks = Executor::new(&clock);
        (0..10).for_each(|_| _ = tasks.start(limiter.key("subject").acquire_async(None)));
        limiter.set_rate("5/minute").unwrap();
        tasks.run();
        assert_eq!((tasks.order(), tasks.wake_ups()), (vec![0, 1, 2, 3, 4], 3), "{algorithm}");
    }
}

#[test]
fn a_lower_limit_rejects_a_waiter_that_can_no_longer_fit() {
    let (limiter, clock) = manual("5/s", FixedWindow);
    let mut tasks = Executor::new(&clock);
    for cost in [5, 4, 1, 4] {
        tasks.start(limiter.cost(cost).acquire_async(None));
    }
    limiter.set_rate("3/s").unwrap();
    tasks.run_until(SECOND);
    let too_large = Rejected::CostTooLarge;
    assert_eq!(tasks.rejected, [(1, ms(0), too_large.clone()), (3, SECOND, too_large)]);
    assert_eq!(tasks.admitted, [(0, ms(0)), (2, SECOND)]);
}

#[test]
fn switching_a_limit_off_rejects_its_waiters() {
    for algorithm in Algorithm::ALL {
        let (limiter, clock) = manual("1/s", algorithm);
        let mut tasks = Executor::new(&clock);
        (0..3).for_each(|_| _ = tasks.start(limiter.acquire_async(None)));
        limiter.set_rate("0/s").unwrap();
        tasks.run();
        let expected = [1, 2].map(|task| (task, ms(0), Rejected::CostTooLarge));
        assert_eq!(tasks.rejected, expected, "{algorithm}");
    }
}

#[test]
fn a_pause_holds_a_waiter_to_its_end_whether_it_began_before_or_after() {
    for (algorithm, key) in Algorithm::ALL.into_iter().flat_map(|it| KEYS.map(|key| (it, key))) {
        let (limiter, clock) = manual("1/s", algorithm);
        let (call, mut tasks) = (call(&limiter, key, 1), Executor::new(&clock));
        call.pause(SECOND);
        tasks.start(call.acquire_async(None));
        tasks.run_until(SECOND);
        while call.try_acquire() {}
        tasks.start(call.acquire_async(None));
        tasks.run_until(ms(1500));
        call.pause(ms(3500));
        call.pause(SECOND);
        tasks.run_until(6 * SECOND);
        assert_eq!(tasks.times(), [SECOND, 5 * SECOND], "{algorithm}");
    }
}

#[test]
fn a_pause_is_not_made_up_for_by_a_burst_at_its_end() {
    for is_cut_short in [false, true] {
        let (limiter, clock) = manual("1000/s", LeakyBucket);
        let mut tasks = Executor::new(&clock);
        limiter.pause(if is_cut_short { MINUTE } else { SECOND });
        (0..3).for_each(|_| _ = tasks.start(limiter.acquire_async(None)));
        tasks.advance(SECOND);
        if is_cut_short {
            limiter.reset();
        }
        tasks.run_until(ms(1010));
        assert_eq!(tasks.times(), [1000, 1001, 1002].map(ms), "cut short: {is_cut_short}");
    }
}

#[test]
fn a_wait_that_times_out_in_a_pause_is_told_when_the_pause_ends() {
    let never = Rejected::RateLimited { retry_after: None };
    for (pause, expected) in [(MINUTE, limited_for(59_000)), (Duration::MAX, never)] {
        let (limiter, clock) = token_bucket("1/s", 1);
        let mut tasks = Executor::new(&clock);
        limiter.pause(pause);
        tasks.start(limiter.acquire_async(Some(SECOND)));
        tasks.run_until(SECOND);
        assert_eq!(tasks.rejected, [(0, SECOND, expected)]);
    }
}

#[test]
fn setting_the_clock_forward_wakes_a_waiter_and_setting_it_back_admits_nobody() {
    let (limiter, clock) = token_bucket("1/s", 1);
    let mut tasks = Executor::new(&clock);
    clock.set(10 * SECOND);
    (0..2).for_each(|_| _ = tasks.start(limiter.acquire_async(None)));
    for time in [5_000, 10_999] {
        clock.set(ms(time));
        assert!(!tasks.poll(1));
    }
    clock.set(11 * SECOND);
    tasks.run();
    assert_eq!(tasks.times(), [10 * SECOND, 11 * SECOND]);
}
