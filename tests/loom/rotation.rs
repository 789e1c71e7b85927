//! A window moving on to its next bucket, against other decisions.

use rillgate::Algorithm::{FixedWindow, SlidingLog};

use crate::bench::{Bench, KEYS};
use crate::explore::{admitted, explore_each, pairs, race, race_each};
use crate::limits::SLIDING;

#[test]
fn two_callers_open_the_same_bucket() {
    explore_each(3, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 7);
        bench.grant(key, 1, 0);
        race_each(&bench, [2, 4], move |it, cost| it.grant(key, cost, 250));
        bench.assert_counts(key, 250, &[(1, 1000, 1000), (2, 1250, 1250), (4, 1250, 1250)]);
    });
}

#[test]
fn two_callers_open_different_buckets() {
    explore_each(3, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 7);
        bench.grant(key, 1, 0);
        race(&bench, move |it| it.grant(key, 2, 250), move |it| it.grant(key, 4, 500));
        bench.assert_counts(key, 500, &[(1, 1000, 1000), (2, 1250, 1500), (4, 1500, 1500)]);
    });
}

#[test]
fn a_laggard_in_the_old_bucket_is_counted_once() {
    explore_each(3, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 7);
        bench.grant(key, 1, 0);
        race(&bench, move |it| it.grant(key, 2, 0), move |it| it.grant(key, 4, 250));
        bench.assert_counts(key, 250, &[(1, 1000, 1000), (2, 1000, 1250), (4, 1250, 1250)]);
    });
}

#[test]
fn a_laggard_and_a_rotation_cannot_both_have_the_last_unit() {
    explore_each(3, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 2);
        bench.grant(key, 1, 0);
        let calls = race_each(&bench, [0, 250], move |it, at| it.take(key, 1, at));
        assert_eq!(admitted(calls), 1);
        assert_eq!(bench.used(key, 999), 2);
    });
}

/// The stalled caller holds a head without the 2, and is about to make a checkpoint of it.
#[test]
fn a_stalled_rotation_does_not_overwrite_a_newer_checkpoint() {
    explore_each(2, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 15);
        bench.grant(key, 1, 0);
        let (_, seen) = race(
            &bench,
            move |it| it.grant(key, 8, 250),
            move |it| {
                it.grant(key, 2, 0);
                let seen = it.used(key, 0);
                it.grant(key, 4, 250);
                seen
            },
        );
        // Unless the 8 went first and made it a laggard, the 2 is freed with the 1.
        let latest = if seen & 8 == 0 { 1000 } else { 1250 };
        let calls = [(1, 1000, 1000), (2, 1000, latest), (4, 1250, 1250), (8, 1250, 1250)];
        bench.assert_counts(key, 250, &calls);
    });
}

#[test]
fn rotations_that_reuse_expired_cells_admit_only_what_has_expired() {
    explore_each(2, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 4);
        for at in [0, 250, 500, 750, 1000] {
            bench.grant(key, 1, at);
        }
        let (stalled, [first, second]) = race(
            &bench,
            move |it| it.take(key, 1, 1250),
            move |it| [1250, 1500].map(|at| it.take(key, 1, at)),
        );
        assert_eq!(admitted([stalled, first]), 1);
        assert!(second);
        assert_eq!([1749, 1750, 2000, 2500].map(|at| bench.used(key, at)), [4, 3, 2, 0]);
    });
}

/// Each call takes what has just expired, so there is never room at 1000 ms.
#[test]
fn a_stalled_peek_is_not_misled_by_reused_cells() {
    explore_each(2, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 4);
        for at in [0, 250, 500, 750, 1000] {
            bench.grant(key, 1, at);
        }
        let (used, _) = race(
            &bench,
            move |it| it.used(key, 1000),
            move |it| [1250, 1500].map(|at| it.grant(key, 1, at)),
        );
        assert_eq!(used, 4);
    });
}

#[test]
fn a_laggard_does_not_revive_a_window_that_has_started_afresh() {
    explore_each(2, pairs(SLIDING, KEYS), |(algorithm, key)| {
        let bench = Bench::new(algorithm, 15);
        bench.grant(key, 8, 0);
        race(
            &bench,
            move |it| it.grant(key, 1, 250),
            move |it| [it.grant(key, 2, 1000), it.grant(key, 4, 1250)],
        );
        bench.assert_counts(key, 1250, &[(1, 1250, 2250), (2, 2000, 2000), (4, 2250, 2250)]);
    });
}

#[test]
fn two_callers_widen_a_log() {
    explore_each(2, KEYS, |key| {
        let bench = Bench::new(SlidingLog, 31);
        for (cost, at) in [(1, 0), (2, 1), (4, 2)] {
            bench.grant(key, cost, at);
        }
        race(&bench, move |it| it.grant(key, 8, 3), move |it| it.grant(key, 16, 4));
        let calls =
            [(1, 1000, 1000), (2, 1001, 1001), (4, 1002, 1002), (8, 1003, 1004), (16, 1004, 1004)];
        bench.assert_counts(key, 4, &calls);
    });
}

#[test]
fn a_laggard_gets_nothing_more_from_a_full_fixed_window() {
    explore_each(3, KEYS, |key| {
        let bench = Bench::new(FixedWindow, 2);
        bench.grant(key, 2, 0);
        let (laggard, [first, second]) = race(
            &bench,
            move |it| it.take(key, 1, 999),
            move |it| [1000; 2].map(|at| it.take(key, 1, at)),
        );
        assert_eq!(admitted([laggard, first, second]), 2);
        assert_eq!(bench.used(key, 1999), 2);
    });
}

#[test]
fn a_laggard_does_not_turn_a_fixed_window_back() {
    explore_each(3, KEYS, |key| {
        let bench = Bench::new(FixedWindow, 7);
        bench.grant(key, 1, 0);
        race(&bench, move |it| it.grant(key, 2, 999), move |it| it.grant(key, 4, 1000));
        bench.assert_counts(key, 1000, &[(2, 1000, 2000), (4, 2000, 2000)]);
    });
}
