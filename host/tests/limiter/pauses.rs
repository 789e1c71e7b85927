//! Many paused keys at once.

use std::time::Duration;

use rillgate::Algorithm;

use crate::support::*;

fn length(key: u32) -> Duration {
    SECOND * (1 + key % 100)
}

#[test]
fn each_of_many_paused_keys_has_its_own_deadline() {
    let (limiter, clock) = manual("1/minute", Algorithm::SlidingWindow);
    (0..50_000).for_each(|key| limiter.key(key).pause(length(key)));
    assert_eq!((limiter.stats().paused_keys, limiter.stats().keys), (50_000, 0));

    clock.advance(50 * SECOND);
    for key in 0..50_000 {
        let left = length(key).saturating_sub(50 * SECOND);
        assert_eq!(limiter.key(key).decide().retry_after(), Some(left));
    }
    assert!((50_000..60_000).all(|key| limiter.key(key).try_acquire()));
    assert_eq!((limiter.stats().paused_keys, limiter.stats().degraded), (25_000, 0));
}

#[test]
fn no_pause_ends_early_when_there_are_more_than_fit() {
    let (limiter, clock) = sized("1/minute", Algorithm::SlidingWindow, 10);
    (0..1000).for_each(|key| limiter.key(key).pause(length(key)));
    (0..1000).step_by(2).for_each(|key| limiter.key(key).reset());
    for key in (1..1000).step_by(2) {
        assert!(limiter.key(key).peek().retry_after().unwrap() >= length(key));
    }

    let bystander = limiter.key("never paused").peek();
    assert!(bystander.allowed() || bystander.degraded());
    clock.advance(100 * SECOND);
    assert!((0..1000).all(|key| limiter.key(key).peek().allowed()));
}

#[test]
fn a_flood_of_new_keys_ends_no_pause() {
    let (limiter, _) = sized("1/s", Algorithm::TokenBucket, 10);
    limiter.key("banned").pause(MINUTE);
    assert!((0..10_000).filter(|&key| limiter.key(key).try_acquire()).count() >= 10);
    assert_eq!(limiter.key("banned").decide().retry_after(), Some(MINUTE));
}

#[test]
fn pauses_that_have_ended_make_room_for_new_ones() {
    let (limiter, clock) = manual("1/s", Algorithm::SlidingWindow);
    limiter.key("first").pause(SECOND);
    let bytes = limiter.stats().bytes;
    for key in 0..50_000 {
        clock.advance(100 * MILLISECOND);
        limiter.key(key).pause(SECOND);
    }
    assert_eq!((limiter.stats().paused_keys, limiter.stats().bytes), (10, bytes));
}

#[test]
fn the_longest_of_racing_pauses_wins() {
    let (limiter, _) = manual("1/s", Algorithm::SlidingWindow);
    race(4, |thread| (0..10_000).map(|key| limiter.key(key).pause(length(thread as u32))).count());
    assert!((0..10_000).all(|key| limiter.key(key).peek().retry_after() == Some(4 * SECOND)));
}
