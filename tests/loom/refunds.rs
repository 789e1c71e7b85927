//! A refund against decisions, rotations and other refunds.

use std::time::Duration;

use rillgate::Algorithm::{self, *};

use crate::bench::{Bench, KEYS};
use crate::explore::{explore_each, pairs, race, race_each};
use crate::host::{self, Rig, SECOND, drain};
use crate::limits::{COUNTING, SLIDING, capacity};

/// A bucket keeps its instants to 2⁻²⁸ of a token's interval, which here is a second.
const PRECISION: Duration = Duration::from_nanos(4);

#[test]
fn a_refund_against_a_decision_leaves_exactly_the_capacity() {
    explore_each(2, pairs(Algorithm::ALL, host::KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "2/s", key);
        let ((), taken) = race(
            &rig,
            move |rig| rig.call(key).decide().refund(),
            move |rig| rig.call(key).try_acquire(),
        );
        assert!(taken || capacity(algorithm, 2) == 1);
        assert_eq!(u64::from(taken) + drain(rig.call(key)), capacity(algorithm, 2));
    });
}

#[test]
fn two_refunds_both_give_back() {
    explore_each(2, pairs(COUNTING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 7);
        let [_, grants @ ..] = [1, 2, 4].map(|cost| bench.grant(key, cost, 0));
        race_each(&bench, grants, move |it, grant| it.refund(key, grant, 0));
        assert_eq!(bench.used(key, 0), 1);
    });
}

#[test]
fn a_refund_does_not_give_back_what_has_refilled_meanwhile() {
    let algorithms = [TokenBucket, LeakyBucket, FixedWindow, SlidingWindow];
    explore_each(2, pairs(algorithms, host::KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "1/s", key);
        let ((), taken) = race(
            &rig,
            move |rig| rig.call(key).decide().refund(),
            move |rig| {
                rig.clock.advance(SECOND);
                rig.call(key).try_acquire()
            },
        );
        assert_eq!(u64::from(taken) + drain(rig.call(key)), 1);
    });
}

#[test]
fn a_refund_does_not_give_away_the_turn_of_a_reservation() {
    explore_each(3, pairs([TokenBucket, LeakyBucket], host::KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "1/s", key);
        let turn = move |rig: &Rig| rig.call(key).reserve(None).unwrap().wait();
        let ((), booked) = race(&rig, move |rig| rig.call(key).decide().refund(), turn);
        assert!(booked <= SECOND);
        assert!(turn(&rig).abs_diff(booked + SECOND) <= PRECISION);
    });
}

#[test]
fn a_refund_and_the_first_rotation_both_write_the_base() {
    explore_each(3, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 7);
        let [_, grant] = [1, 2].map(|cost| bench.grant(key, cost, 0));
        race(&bench, move |it| it.refund(key, grant, 0), move |it| it.grant(key, 4, 250));
        bench.assert_counts(key, 250, &[(1, 1000, 1000), (4, 1250, 1250)]);
    });
}

#[test]
fn a_refund_against_a_rotation_comes_out_of_its_own_bucket() {
    explore_each(3, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 7);
        bench.grant(key, 1, 0);
        let grant = bench.grant(key, 2, 250);
        race(&bench, move |it| it.refund(key, grant, 250), move |it| it.grant(key, 4, 500));
        bench.assert_counts(key, 500, &[(1, 1000, 1000), (4, 1500, 1500)]);
    });
}

#[test]
fn a_refund_against_its_own_expiry_is_not_freed_twice() {
    explore_each(3, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 7);
        let grant = bench.grant(key, 2, 0);
        bench.grant(key, 1, 250);
        race(&bench, move |it| it.refund(key, grant, 750), move |it| it.grant(key, 4, 1000));
        bench.assert_counts(key, 1000, &[(1, 1250, 1250), (4, 2000, 2000)]);
    });
}

#[test]
fn a_stalled_refund_gives_nothing_to_a_window_that_has_started_afresh() {
    explore_each(3, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 15);
        bench.grant(key, 1, 0);
        let grant = bench.grant(key, 2, 250);
        race(
            &bench,
            move |it| it.refund(key, grant, 250),
            move |it| [it.grant(key, 4, 1250), it.grant(key, 8, 1500)],
        );
        bench.assert_counts(key, 1500, &[(4, 2250, 2250), (8, 2500, 2500)]);
    });
}

/// A refund that the move overtakes may be lost, in which case its call expires as usual.
#[test]
fn a_refund_against_a_widening_log_frees_no_other_call() {
    explore_each(3, KEYS, |key| {
        let bench = Bench::new(SlidingLog, 15);
        let [.., grant] = [(1, 0), (2, 1), (4, 2)].map(|(cost, at)| bench.grant(key, cost, at));
        race(&bench, move |it| it.refund(key, grant, 2), move |it| it.grant(key, 8, 3));
        let calls = [(1, 1000, 1000), (2, 1001, 1001), (4, 0, 1002), (8, 1003, 1003)];
        bench.assert_counts(key, 3, &calls);
    });
}

#[test]
fn a_refund_gives_nothing_into_the_next_fixed_window() {
    explore_each(3, KEYS, |key| {
        let bench = Bench::new(FixedWindow, 4);
        let grant = bench.grant(key, 1, 0);
        race(&bench, move |it| it.refund(key, grant, 999), move |it| it.grant(key, 4, 1000));
        assert_eq!(bench.used(key, 1000), 4);
    });
}
