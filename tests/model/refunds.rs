//! The shortest forms of the refunds that are hardest to keep within the bound.

use std::time::Duration;

use rillgate::{Algorithm, Limiter, ManualClock};

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A token bucket that holds ten, and gains one a second.
fn bucket(clock: &ManualClock) -> Limiter {
    Limiter::builder("1/s")
        .algorithm(Algorithm::TokenBucket)
        .burst(10)
        .clock(clock)
        .build()
        .unwrap()
}

#[test]
fn a_second_refund_leaves_room_for_a_reservation_that_the_first_did_not_move() {
    let clock = ManualClock::new();
    let limiter = bucket(&clock);
    let first = limiter.cost(10).decide();
    let second = limiter.cost(10).reserve(None).unwrap();
    let kept = limiter.cost(1).reserve(None).unwrap();
    assert_eq!((second.wait(), kept.wait()), (seconds(10), seconds(11)));
    second.refund();
    first.refund();
    clock.set(seconds(11));
    assert!(!limiter.cost(10).try_acquire(), "eleven went at once");
}

#[test]
fn a_refund_after_the_clock_went_back_gives_nothing_that_had_refilled() {
    let clock = ManualClock::new();
    let limiter = bucket(&clock);
    let first = limiter.cost(10).decide();
    clock.set(seconds(10));
    assert!(limiter.cost(10).try_acquire());
    clock.set(seconds(0));
    first.refund();
    clock.set(seconds(10));
    assert!(!limiter.try_acquire(), "eleven went at once");
}
