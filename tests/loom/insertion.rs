//! Callers that find a key absent at the same time.

use rillgate::Algorithm::{self, *};

use crate::bench::{Bench, GRACE, KEY, NEWCOMER, OTHERS};
use crate::explore::{admitted, explore, explore_each, race, race_each};
use crate::limits::{LAYOUTS, capacity};

#[test]
fn two_first_calls_give_a_key_one_slot() {
    explore_each(2, Algorithm::ALL, |algorithm| {
        let bench = Bench::new(algorithm, 2);
        let calls = race_each(&bench, [KEY; 2], |it, key| it.take(key, 1, 5000));
        assert_eq!(admitted(calls), capacity(algorithm, 2).min(2));
        assert_eq!(bench.used(KEY, 5000), admitted(calls));
        assert_eq!(bench.live_slots(5000), 1);
    });
}

#[test]
fn two_first_calls_cannot_both_have_the_only_unit() {
    explore_each(3, LAYOUTS, |algorithm| {
        let bench = Bench::new(algorithm, 1);
        let calls = race_each(&bench, [KEY; 2], |it, key| it.take(key, 1, 0));
        assert_eq!(admitted(calls), 1);
    });
}

#[test]
fn two_keys_that_choose_one_slot_get_one_each() {
    explore_each(3, LAYOUTS, |algorithm| {
        let bench = Bench::new(algorithm, 3);
        race(&bench, |it| it.grant(KEY, 1, 0), |it| it.grant(NEWCOMER, 2, 0));
        assert_eq!([KEY, NEWCOMER].map(|key| bench.used(key, 0)), [1, 2]);
    });
}

/// The first slot has drained only for the later caller, so the earlier one takes the second.
#[test]
fn two_first_calls_that_choose_different_slots_end_in_one() {
    explore_each(3, [TokenBucket, SlidingWindow], |algorithm| {
        let bench = Bench::new(algorithm, 1);
        bench.seat(&OTHERS[..1], 1, 1);
        bench.seat(&OTHERS[1..], 1, 0);
        let calls = race_each(&bench, [1000, 1001], |it, at| it.take(KEY, 1, at));
        assert_eq!(admitted(calls), 1);
        assert_eq!(bench.live_slots(1001), 1);
    });
}

/// The later caller finds a drained slot. The earlier one finds none, and adds a level.
#[test]
fn two_first_calls_that_choose_different_levels_end_in_one() {
    explore_each(3, [TokenBucket, SlidingWindow], |algorithm| {
        let bench = Bench::with_levels(algorithm, 1, 2);
        bench.seat(&OTHERS, 1, 0);
        let calls = race_each(&bench, [999, 1000], |it, at| it.take(KEY, 1, at + GRACE));
        assert_eq!(admitted(calls), 1);
        assert_eq!(bench.live_slots(1000 + GRACE), 1);
    });
}

#[test]
fn two_first_calls_and_another_key_share_two_slots() {
    explore(1, || {
        let bench = Bench::new(TokenBucket, 1);
        let (a, [other, b]) = race(
            &bench,
            |it| it.take(KEY, 1, 0),
            |it| [NEWCOMER, KEY].map(|key| it.take(key, 1, 0)),
        );
        assert_eq!(admitted([a, b]), 1);
        assert!(other);
        assert_eq!(bench.live_slots(0), 2);
    });
}
