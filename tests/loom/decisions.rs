//! Decision against decision, on one state.

use rillgate::Algorithm::{self, *};

use crate::bench::{self, Bench};
use crate::explore::{admitted, explore_each, pairs, race, race_each};
use crate::host::{KEYS, Rig, SECOND, builder, drain};
use crate::limits::{COUNTING, capacity};

#[test]
fn two_callers_get_exactly_the_capacity() {
    explore_each(3, pairs(Algorithm::ALL, KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "2/s", key);
        let calls = race_each(&rig, [key; 2], |rig, key| {
            [rig.call(key).try_acquire(), rig.call(key).decide().allowed()]
        });
        assert_eq!(admitted(calls.concat()), capacity(algorithm, 2));
    });
}

#[test]
fn three_callers_get_exactly_the_capacity() {
    explore_each(2, pairs(Algorithm::ALL, KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "2/s", key);
        let calls = race_each(&rig, [key; 3], |rig, key| rig.call(key).try_acquire());
        assert_eq!(admitted(calls), capacity(algorithm, 2));
        assert_eq!(drain(rig.call(key)), 0);
    });
}

#[test]
fn a_cost_that_does_not_fit_never_crowds_out_one_that_does() {
    explore_each(3, pairs(COUNTING, KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "3/s", key);
        let (large, [other_large, small]) = race(
            &rig,
            move |rig| rig.call(key).cost(2).try_acquire(),
            move |rig| [2, 1].map(|cost| rig.call(key).cost(cost).try_acquire()),
        );
        assert_eq!(admitted([large, other_large]), 1);
        assert!(small);
    });
}

#[test]
fn a_charge_and_a_decision_are_both_counted() {
    explore_each(3, pairs(COUNTING, KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "4/s", key);
        race(
            &rig,
            move |rig| assert!(rig.call(key).try_acquire()),
            move |rig| drop(rig.call(key).cost(2).charge()),
        );
        assert_eq!(drain(rig.call(key)), 1);
    });
}

#[test]
fn reservations_get_different_turns_until_the_queue_is_full() {
    explore_each(1, KEYS, |key| {
        let rig = Rig::build(builder(LeakyBucket, "1/s").queue(2), 1);
        assert!(rig.call(key).try_acquire());
        let mut waits = race_each(&rig, [key; 3], |rig, key| {
            let decision = rig.call(key).reserve(None).unwrap();
            decision.allowed().then(|| decision.wait())
        });
        waits.sort();
        assert_eq!(waits, [None, Some(SECOND), Some(2 * SECOND)]);
    });
}

#[test]
fn a_stale_caller_does_not_turn_a_bucket_back() {
    explore_each(3, pairs([TokenBucket, LeakyBucket], bench::KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 1);
        bench.grant(key, 1, 0);
        race(&bench, move |it| it.take(key, 1, 9000), move |it| it.grant(key, 1, 10_000));
        assert!(!bench.take(key, 1, 10_999));
        assert!(bench.take(key, 1, 11_000));
    });
}
