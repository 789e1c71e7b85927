//! A pause against other pauses, and against decisions.

use std::time::Duration;

use rillgate::Algorithm::TokenBucket;

use crate::explore::{explore, explore_each, race, race_each};
use crate::host::{KEYS, Rig, SECOND, drain};

fn wait(rig: &Rig, key: Option<&str>) -> Duration {
    rig.call(key).peek().retry_after().unwrap()
}

/// A table of pauses that is full, in which the pause of "a" is the first to end.
fn full_of_pauses() -> Rig {
    let rig = Rig::new(TokenBucket, "1/s");
    for (key, seconds) in [("a", 2), ("b", 9), ("c", 9), ("d", 9)] {
        rig.key(key).pause(seconds * SECOND);
    }
    rig
}

#[test]
fn the_longer_of_two_first_pauses_holds() {
    explore_each(2, KEYS, |key| {
        let rig = Rig::new(TokenBucket, "1/s");
        race_each(&rig, [2, 5], move |rig, seconds| rig.call(key).pause(seconds * SECOND));
        assert_eq!(rig.stats().paused_keys, usize::from(key.is_some()));
        rig.clock.advance(4 * SECOND);
        assert_eq!(wait(&rig, key), SECOND);
    });
}

#[test]
fn the_longer_of_two_extensions_holds() {
    explore_each(3, KEYS, |key| {
        let rig = Rig::new(TokenBucket, "1/s");
        rig.call(key).pause(SECOND);
        race_each(&rig, [2, 5], move |rig, seconds| rig.call(key).pause(seconds * SECOND));
        rig.clock.advance(4 * SECOND);
        assert_eq!(wait(&rig, key), SECOND);
    });
}

#[test]
fn pauses_of_two_keys_keep_their_own_deadlines() {
    explore(2, || {
        let rig = Rig::new(TokenBucket, "1/s");
        race_each(&rig, [("x", 2), ("y", 5)], |rig, (key, seconds)| {
            rig.key(key).pause(seconds * SECOND);
        });
        let waits = ["x", "y", "z"].map(|key| wait(&rig, Some(key)).as_secs());
        assert_eq!(waits, [2, 5, 0]);
    });
}

#[test]
fn a_call_that_a_pause_refuses_takes_nothing() {
    explore_each(3, KEYS, |key| {
        let rig = Rig::rested(TokenBucket, "2/hour", key);
        let ((), taken) = race(
            &rig,
            move |rig| {
                rig.call(key).pause(SECOND);
                assert!(!rig.call(key).try_acquire());
            },
            move |rig| rig.call(key).decide().allowed(),
        );
        rig.clock.advance(SECOND);
        assert_eq!(u64::from(taken) + drain(rig.call(key)), 1);
    });
}

#[test]
fn a_key_stays_paused_while_its_pause_is_displaced() {
    explore(3, || {
        let rig = full_of_pauses();
        race(&rig, |rig| rig.key("x").pause(SECOND), |rig| assert!(!rig.key("a").try_acquire()));
        assert_eq!(wait(&rig, Some("a")), 2 * SECOND);
    });
}

#[test]
fn an_extension_is_not_lost_to_a_displacement() {
    explore(2, || {
        let rig = full_of_pauses();
        race(&rig, |rig| rig.key("x").pause(3 * SECOND), |rig| rig.key("a").pause(5 * SECOND));
        assert!(wait(&rig, Some("a")) >= 5 * SECOND);
        assert!(wait(&rig, Some("x")) >= 3 * SECOND);
    });
}
