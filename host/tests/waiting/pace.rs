//! Late timers cost a bucket none of its rate, and a stall takes no window over its bound.

use std::time::Duration;

use rillgate::Algorithm::{self, *};
use rillgate::{Limiter, ManualClock};

use crate::executor::{Executor, ms};
use crate::subject::{KEYS, Key, call};
use crate::support::{SECOND, builder, manual};

const BUCKETS: [Algorithm; 4] = [TokenBucket, LeakyBucket, SmoothBursty, SmoothWarmingUp];

/// A bucket with as little stored as it can have, so that only backdating can keep its rate.
fn tight(per_second: u64, algorithm: Algorithm) -> (Limiter, ManualClock) {
    let (builder, clock) = (builder(&format!("{per_second}/s"), algorithm), ManualClock::new());
    let builder = match algorithm {
        TokenBucket | SmoothBursty => builder.burst(1),
        SmoothWarmingUp => builder.warmup(ms(100)),
        _ => builder,
    };
    (builder.clock(&clock).build().unwrap(), clock)
}

/// What a queue that is never empty is given in a second, after half a second to warm up.
fn delivered(per_second: u64, algorithm: Algorithm, key: Key) -> f64 {
    let (limiter, clock) = tight(per_second, algorithm);
    let (mut tasks, mut random) = (Executor::new(&clock), fastrand::Rng::with_seed(per_second));
    let (backlog, mut started) = (per_second as usize / 50 + 5, 0);
    let mut run_until = |end: Duration| {
        while clock.now() < end {
            while started < tasks.admitted.len() + backlog {
                started = 1 + tasks.start(call(&limiter, key, 1).acquire_async(None));
            }
            tasks.advance(Duration::from_micros(random.u64(1_000..=15_000)));
            tasks.held.clear();
            assert!(tasks.admitted.len() < started, "the queue ran dry");
        }
        (tasks.admitted.len(), clock.now())
    };
    let (before, start) = run_until(ms(500));
    let (after, end) = run_until(start + SECOND.max(500 * SECOND / per_second as u32));
    (after - before) as f64 / (end - start).as_secs_f64()
}

#[test]
fn a_bucket_delivers_its_rate_in_spite_of_coarse_timers() {
    for (algorithm, key) in BUCKETS.into_iter().flat_map(|it| KEYS.map(|key| (it, key))) {
        for per_second in [10, 73, 1_000, 7_919, 50_000] {
            let delivered = delivered(per_second, algorithm, key);
            let error = delivered / per_second as f64 - 1.0;
            assert!(error.abs() < 0.01, "{algorithm} at {per_second}/s gave {delivered}/s");
        }
    }
}

#[test]
fn a_late_timer_is_made_up_for_by_twenty_milliseconds_at_most() {
    // One call for each millisecond that is made up for, and the one that is due now.
    for (stall, expected) in [(5, 5), (21, 21), (22, 21), (60_000, 21)] {
        for (algorithm, key) in BUCKETS.into_iter().flat_map(|it| KEYS.map(|key| (it, key))) {
            let (limiter, clock) = tight(1000, algorithm);
            let mut tasks = Executor::new(&clock);
            (0..400).for_each(|_| _ = tasks.start(call(&limiter, key, 1).acquire_async(None)));
            tasks.run_until(ms(300));
            let before = tasks.admitted.len();
            tasks.advance(ms(stall));
            let burst = tasks.admitted.len() - before;
            let allowed = match algorithm {
                // Its turns are off the millisecond, and it cools in a stall.
                SmoothWarmingUp => 1..=expected,
                // It may also spend the one permit that it stores.
                SmoothBursty => expected..=expected + 1,
                _ => expected..=expected,
            };
            assert!(allowed.contains(&burst), "{algorithm}: {burst} after {stall} ms");
        }
    }
}

#[test]
fn a_waiter_is_never_charged_for_a_time_before_it_came() {
    let (limiter, clock) = tight(1000, LeakyBucket);
    let mut tasks = Executor::new(&clock);
    (0..2).for_each(|_| _ = tasks.start(limiter.acquire_async(None)));
    clock.advance(ms(15));
    (0..20).for_each(|_| _ = tasks.start(limiter.acquire_async(None)));
    tasks.run();
    assert_eq!(tasks.times(), [0, 15, 15].map(ms));
}

#[test]
fn a_stalled_event_loop_never_takes_a_window_over_its_bound() {
    for algorithm in Algorithm::ALL.into_iter().filter(|it| it.is_window()) {
        for seed in 0..20 {
            let (limiter, clock) = manual("5/s", algorithm);
            let (mut tasks, mut random) = (Executor::new(&clock), fastrand::Rng::with_seed(seed));
            let call = call(&limiter, KEYS[seed as usize % 2], 1);
            (0..100).for_each(|_| _ = tasks.start(call.acquire_async(None)));
            // The loop may stall between any two polls.
            while tasks.admitted.len() < 100 {
                clock.advance(ms([0, 0, 1, 15, 400, 2500][random.usize(..6)]));
                tasks.step();
            }
            for six in tasks.times().windows(6) {
                let (first, last) = (six[0].as_millis(), six[5].as_millis());
                let is_within_bound = match algorithm {
                    FixedWindow => last / 1000 > first / 1000,
                    SlidingCounter => last / 100 - first / 100 >= 10,
                    _ => last - first >= 1000,
                };
                assert!(is_within_bound, "{algorithm}, seed {seed}: {six:?}");
            }
        }
    }
}
