//! A drained slot going to a new key, while a caller of its old key is stalled.

use rillgate::Algorithm::{self, *};

use crate::bench::{Bench, GRACE, KEY, NEWCOMER, OTHERS};
use crate::explore::{admitted, explore_each, race};
use crate::limits::{COUNTING, LAYOUTS, SLIDING};

/// A full table in which the key has used `cost` at 0 ms, and has the first slot to be reused.
fn crowded(algorithm: Algorithm, count: u64, cost: u64) -> Bench {
    let bench = Bench::new(algorithm, count);
    bench.grant(KEY, cost, 0);
    bench.seat(&OTHERS[1..], 1, 0);
    bench
}

#[test]
fn a_stalled_charge_does_not_land_on_the_next_owner() {
    explore_each(3, LAYOUTS, |algorithm| {
        let bench = crowded(algorithm, 3, 1);
        race(&bench, |it| it.grant(KEY, 1, 1000), |it| it.grant(NEWCOMER, 2, 1000));
        assert_eq!([KEY, NEWCOMER].map(|key| bench.used(key, 1000)), [1, 2]);
    });
}

#[test]
fn a_stalled_caller_is_not_refused_for_what_the_next_owner_used() {
    explore_each(2, LAYOUTS, |algorithm| {
        let bench = crowded(algorithm, 1, 1);
        race(&bench, |it| it.grant(KEY, 1, 1000), |it| it.grant(NEWCOMER, 1, 1000));
        assert_eq!([KEY, NEWCOMER].map(|key| bench.used(key, 1000)), [1, 1]);
    });
}

/// The key has nothing left before 1000 ms, so that is the earliest that the stale call can count.
#[test]
fn a_stale_caller_cannot_start_its_key_afresh_in_the_past() {
    explore_each(3, COUNTING.into_iter().chain([LeakyBucket]), |algorithm| {
        let bench = crowded(algorithm, 1, 1);
        let (stale, _) = race(&bench, |it| it.take(KEY, 1, 500), |it| it.grant(NEWCOMER, 1, 1000));
        assert_eq!(admitted([stale, bench.take(KEY, 1, 1999)]), 1);
    });
}

/// Such a table judges a slot drained by an earlier time than its caller's.
#[test]
fn a_stale_caller_cannot_start_afresh_in_the_past_of_a_table_that_may_grow() {
    explore_each(2, LAYOUTS, |algorithm| {
        let bench = Bench::with_levels(algorithm, 1, 2);
        bench.grant(KEY, 1, 0);
        bench.seat(&OTHERS[1..], 1, 0);
        let (stale, _) =
            race(&bench, |it| it.take(KEY, 1, 500), |it| it.grant(NEWCOMER, 1, 1000 + GRACE));
        assert_eq!(admitted([stale, bench.take(KEY, 1, 1999)]), 1);
    });
}

#[test]
fn a_stalled_rotation_does_not_write_in_the_ring_of_the_next_owner() {
    explore_each(2, SLIDING, |algorithm| {
        let bench = crowded(algorithm, 15, 8);
        race(
            &bench,
            |it| it.grant(KEY, 1, 250),
            |it| [it.grant(NEWCOMER, 2, 1000), it.grant(NEWCOMER, 4, 1250)],
        );
        bench.assert_counts(NEWCOMER, 1250, &[(2, 2000, 2000), (4, 2250, 2250)]);
    });
}

#[test]
fn a_stalled_refund_gives_nothing_to_the_next_owner() {
    explore_each(2, COUNTING, |algorithm| {
        let bench = crowded(algorithm, 8, 1);
        let grant = bench.grant(KEY, 2, 0);
        race(&bench, move |it| it.refund(KEY, grant, 0), |it| it.grant(NEWCOMER, 4, 1000));
        assert_eq!(bench.used(NEWCOMER, 1000), 4);
    });
}
