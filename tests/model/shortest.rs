//! The shortest forms of the cases that seeded runs reach only now and then.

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
fn a_refund_lets_no_call_on_credit_overtake_a_reservation() {
    let clock = ManualClock::new();
    let builder = Limiter::builder("1/s").algorithm(Algorithm::SmoothBursty).burst(10);
    let limiter = builder.clock(&clock).build().unwrap();
    clock.set(seconds(10));
    let first = limiter.cost(12).decide();
    assert_eq!(limiter.reserve(None).unwrap().wait(), seconds(2));
    first.refund();
    assert!(!limiter.cost(100).try_acquire(), "the reservation goes without paying for this");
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

#[test]
fn a_refund_after_a_change_of_rate_gives_back_only_the_time_that_was_charged() {
    let clock = ManualClock::new();
    let builder = Limiter::builder("1000/s").algorithm(Algorithm::SmoothBursty);
    let limiter = builder.clock(&clock).build().unwrap();
    clock.set(seconds(1));
    let first = limiter.cost(1000).decide();
    assert!(limiter.cost(5000).try_acquire());
    limiter.set_rate("10/s").unwrap();
    first.refund();
    assert_eq!(limiter.peek().retry_after(), Some(seconds(4)));
}

#[test]
fn a_reservation_for_later_than_a_limit_can_count_is_answered() {
    let (clock, century) = (ManualClock::new(), seconds(100 * 365 * 86_400));
    let builder = Limiter::builder("1e10/s").algorithm(Algorithm::LeakyBucket);
    let limiter = builder.clock(&clock).build().unwrap();
    limiter.pause(century);
    // On a thread of its own, so that a call that spins fails this test and holds up no other.
    let (sender, answer) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        sender.send(limiter.reserve(None).map(|it| (it.allowed(), it.wait())))
    });
    let (allowed, wait) = answer.recv_timeout(seconds(20)).expect("no answer").unwrap();
    assert!(!allowed || wait == century);
}
