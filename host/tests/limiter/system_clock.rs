//! Limiters on real time. These hold however long the machine stalls.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use rillgate::{Algorithm, Limiter};

use crate::support::*;

#[test]
fn a_call_goes_after_sleeping_its_retry_after() {
    for algorithm in Algorithm::ALL {
        let limiter = builder("1/10ms", algorithm).build().unwrap();
        for call in both_calls(&limiter) {
            let mut refusal = std::iter::repeat_with(|| call.decide()).filter(|it| !it.allowed());
            sleep(refusal.next().unwrap().retry_after().unwrap());
            assert!(call.try_acquire(), "{algorithm}");
        }
    }
}

#[test]
fn the_rate_is_not_exceeded_in_real_time() {
    let start = Instant::now();
    let limiter = builder("1000/s", Algorithm::LeakyBucket).build().unwrap();
    let mut total = 0;
    while total < 100 {
        total += admitted(limiter.cost(1), 1);
    }
    // There are 99 gaps. One is left for the two clocks to differ by.
    assert!(start.elapsed() >= 98 * MILLISECOND, "{:?}", start.elapsed());
}

#[test]
fn a_pause_ends_after_its_length() {
    let limiter = Limiter::new("1/hour").unwrap();
    let start = Instant::now();
    limiter.pause(20 * MILLISECOND);
    while !limiter.try_acquire() {
        sleep(limiter.peek().retry_after().unwrap());
    }
    assert!(start.elapsed() >= 19 * MILLISECOND);
}

#[test]
fn fixed_windows_are_aligned_to_the_unix_epoch() {
    let since_epoch = || SystemTime::UNIX_EPOCH.elapsed().unwrap();
    for (rate, seconds) in [("1/7s", 7), ("1/hour", 3600), ("1/day", 86_400), ("1/week", 604_800)] {
        let before = since_epoch();
        let limiter = builder(rate, Algorithm::FixedWindow).build().unwrap();
        let left = limiter.decide().reset_after().unwrap();
        let slack = since_epoch() - before + MILLISECOND;

        let (earliest, latest) = (before + left - slack, before + left + 2 * slack);
        let edge = Duration::from_secs(latest.as_secs() / seconds * seconds);
        assert!(edge >= earliest, "{rate} ends between {earliest:?} and {latest:?}");
    }
}
