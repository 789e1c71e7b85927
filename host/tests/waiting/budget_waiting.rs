//! Waiting for a budget.

use std::time::Duration;

use rillgate::{Algorithm, Budget, ManualClock, Rejected};

use crate::budget::{request, small, standing};
use crate::executor::{Executor, limited_for, ms};
use crate::support::{MINUTE, SECOND, builder};

#[test]
fn a_call_that_waits_for_tokens_holds_no_request_and_no_place() {
    let (budget, clock) = small();
    let mut tasks = Executor::new(&clock);
    drop(request(&budget, 600).try_acquire());
    let waiter = tasks.start(request(&budget, 600).acquire_async(None));
    tasks.run_until(ms(59_999));
    assert_eq!((standing(&budget), budget.waiters()), ((2, 400, 0), 1));
    tasks.run_until(MINUTE + ms(60));
    assert_eq!(standing(&budget), (2, 400, 1));
    assert_eq!(tasks.take(waiter).wait(), tasks.times()[0]);
}

#[test]
fn a_call_that_waits_for_a_place_takes_no_rate_and_sleeps_until_one_is_free() {
    let (budget, clock) = small();
    let mut tasks = Executor::new(&clock);
    (0..4).for_each(|_| _ = tasks.start(request(&budget, 100).acquire_async(None)));
    assert_eq!(standing(&budget), (1, 800, 2));
    tasks.advance(5 * MINUTE);
    assert_eq!((standing(&budget), tasks.wake_ups()), ((3, 1000, 2), 0));
    assert_eq!(tasks.take(0).wait(), ms(0));
    tasks.run();
    assert_eq!((standing(&budget), tasks.wake_ups()), ((2, 900, 2), 1));
    assert_eq!(tasks.take(2).into_owned().wait(), 5 * MINUTE);
}

#[test]
fn places_that_come_free_together_do_not_crowd_an_evenly_spaced_rate() {
    let clock = ManualClock::new();
    let budget = Budget::builder().rate("calls", builder("200/s", Algorithm::LeakyBucket));
    let budget = budget.concurrency(4).clock(&clock).build().unwrap();
    let mut tasks = Executor::new(&clock);
    (0..8).for_each(|_| _ = tasks.start(budget.cost([("calls", 1)]).unwrap().acquire_async(None)));
    tasks.run_until(SECOND);
    tasks.held.clear();
    tasks.run_until(2 * SECOND);
    assert_eq!(tasks.times(), [0, 5, 10, 15, 1000, 1005, 1010, 1015].map(ms));
}

#[test]
fn calls_behind_one_that_gives_up_do_not_crowd_an_evenly_spaced_rate() {
    let clock = ManualClock::new();
    let rates = Budget::builder().rate("requests", builder("200/s", Algorithm::LeakyBucket));
    let rates = rates.rate("tokens", builder("100/minute", Algorithm::TokenBucket));
    let budget = rates.clock(&clock).build().unwrap();
    let mut tasks = Executor::new(&clock);
    for tokens in [50, 100, 1, 1, 1] {
        tasks.start(request(&budget, tokens).acquire_async(Some(SECOND + ms(100 - tokens))));
    }
    tasks.run_until(2 * SECOND);
    assert_eq!(tasks.times(), [0, 1000, 1005, 1010].map(ms));
}

#[test]
fn a_budget_keeps_a_leaky_buckets_queue_bound() {
    let clock = ManualClock::new();
    let budget = Budget::builder().rate("calls", builder("1/s", Algorithm::LeakyBucket).queue(3));
    let budget = budget.clock(&clock).build().unwrap();
    let mut tasks = Executor::new(&clock);
    (0..10).for_each(|_| _ = tasks.start(budget.cost([("calls", 1)]).unwrap().acquire_async(None)));
    assert_eq!((tasks.waiting(), tasks.rejected.len()), (vec![1, 2, 3], 6));
}

#[test]
fn settling_down_admits_a_waiter_and_settling_up_does_not() {
    for (real, expected) in [(400, vec![0, 1]), (401, vec![0]), (900, vec![0])] {
        let (budget, clock) = small();
        let mut tasks = Executor::new(&clock);
        (0..2).for_each(|_| _ = tasks.start(request(&budget, 600).acquire_async(None)));
        tasks.take(0).settle([("tokens", real)]).unwrap();
        tasks.run();
        assert_eq!((tasks.wake_ups(), tasks.order()), (expected.len() - 1, expected));
    }
}

#[test]
fn a_new_rate_keeps_what_was_used_and_admits_or_rejects_waiters() {
    let (budget, clock) = small();
    let mut tasks = Executor::new(&clock);
    for tokens in [600, 600, 900] {
        tasks.start(request(&budget, tokens).acquire_async(None));
    }
    budget.set_rate("tokens", "1500/minute").unwrap();
    tasks.run();
    assert_eq!(standing(&budget), (1, 300, 2));
    budget.set_rate("tokens", "800/minute").unwrap();
    tasks.run();
    assert_eq!(tasks.rejected, [(2, ms(0), Rejected::CostTooLarge)]);
}

#[test]
fn a_pause_holds_waiters_to_its_end() {
    let (budget, clock) = small();
    let mut tasks = Executor::new(&clock);
    (0..3).for_each(|_| _ = tasks.start(request(&budget, 1).acquire_async(None)));
    budget.pause(SECOND);
    tasks.held.clear();
    tasks.run_until(2 * SECOND);
    assert_eq!(tasks.times(), [ms(0), ms(0), SECOND]);
}

/// Why the last of some calls with these costs is rejected after a second.
fn rejection(concurrency: u64, costs: &[u64]) -> Rejected {
    let clock = ManualClock::new();
    let budget = Budget::builder().rate("units", builder("10/minute", Algorithm::FixedWindow));
    let budget = budget.concurrency(concurrency).clock(&clock).build().unwrap();
    let mut tasks = Executor::new(&clock);
    for (index, &cost) in costs.iter().enumerate() {
        let timeout = (index + 1 == costs.len()).then_some(SECOND);
        tasks.start(budget.cost([("units", cost)]).unwrap().acquire_async(timeout));
    }
    tasks.advance(SECOND);
    tasks.rejected[0].2.clone()
}

#[test]
fn a_rejection_names_what_was_lacking() {
    assert_eq!(rejection(9, &[6, 6]), limited_for(59_000));
    assert_eq!(rejection(1, &[1, 1]), Rejected::ConcurrencyLimited);
    assert_eq!(rejection(1, &[1, 11]), Rejected::CostTooLarge);
}

#[test]
fn a_call_that_is_held_up_only_by_another_is_rejected_for_what_that_lacks() {
    assert_eq!(rejection(9, &[6, 6, 1]), limited_for(59_000));
    assert_eq!(rejection(1, &[1, 1, 1]), Rejected::ConcurrencyLimited);
}

#[test]
fn a_language_model_client_stays_within_every_limit_and_uses_the_tightest() {
    // Short replies run out of requests, long ones out of tokens, and slow ones out of places.
    let loads = [(100..200, 200..900, 500), (900..1100, 200..900, 200), (50..99, 5900..6100, 160)];
    for (tokens, latency, per_minute) in loads {
        let (clock, mut random) = (ManualClock::new(), fastrand::Rng::with_seed(per_minute));
        let rates = Budget::builder().rate("requests", "500/minute");
        let rates = rates.rate("tokens", "200_000/minute");
        let budget = rates.concurrency(16).clock(&clock).build().unwrap();
        let mut tasks = Executor::new(&clock);
        let replies: Vec<_> = (0..3000)
            .map(|_| (random.u64(tokens.clone()), ms(random.u64(latency.clone()))))
            .collect();
        replies.iter().for_each(|_| _ = tasks.start(request(&budget, 1500).acquire_async(None)));

        while clock.now() < 5 * MINUTE - ms(10) {
            tasks.advance(ms(10));
            assert!(tasks.held.len() <= 16);
            let is_over = |&task: &usize| tasks.admitted[task].1 + replies[task].1 <= clock.now();
            for task in tasks.held.keys().copied().filter(is_over).collect::<Vec<_>>() {
                tasks.take(task).settle([("tokens", replies[task].0)]).unwrap();
            }
        }

        let times: Vec<Duration> = tasks.times();
        assert_eq!(tasks.order(), Vec::from_iter(0..times.len()));
        for (first, &start) in times.iter().enumerate() {
            let minute = &replies[first..times.partition_point(|&time| time < start + MINUTE)];
            assert!(minute.len() <= 500);
            assert!(minute.iter().map(|reply| reply.0).sum::<u64>() <= 200_000);
        }
        let share = times.len() as f64 / (5 * per_minute) as f64;
        assert!(share > 0.9, "{} calls, with room for {per_minute} a minute", times.len());
    }
}
