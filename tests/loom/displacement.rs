//! A live key losing its slot in a full table, against its own calls.
//!
//! Without its sibling the key has a floor to itself, and comes back with just what it had used.

use rillgate::Algorithm::{self, *};

use crate::bench::{Bench, ELDERS, KEY, NEWCOMER, OTHERS, SIBLING};
use crate::explore::{admitted, explore, explore_each, race, race_each};
use crate::limits::LAYOUTS;

/// A table full of live keys, of which the key is least used. It has 1 of 4 used, and they have 3.
fn full(algorithm: Algorithm) -> Bench {
    let bench = Bench::new(algorithm, 4);
    bench.grant(KEY, 1, 0);
    bench.seat(&OTHERS[1..], 3, 0);
    bench
}

#[test]
fn a_key_that_is_being_displaced_keeps_its_own_call() {
    explore_each(2, LAYOUTS, |algorithm| {
        let bench = full(algorithm);
        race(&bench, |it| it.grant(KEY, 1, 0), |it| it.take(NEWCOMER, 1, 0));
        assert_eq!(bench.used(KEY, 0), 2);
    });
}

/// Each key's second call writes a ring, which must be the one of its own slot and level.
#[test]
fn a_displacement_in_the_newest_level_leaves_the_older_one_alone() {
    explore_each(2, [SlidingWindow, FixedWindow], |algorithm| {
        let bench = Bench::with_levels(algorithm, 8, 2);
        for at in [0, 250] {
            bench.seat(&ELDERS, 1, at);
            bench.grant(KEY, 2, at);
            bench.seat(&OTHERS[1..], 4, at);
        }
        race(&bench, |it| it.grant(KEY, 1, 250), |it| it.take(NEWCOMER, 1, 250));
        assert_eq!(bench.used(KEY, 250), 5);
        assert_eq!(ELDERS.map(|key| bench.used(key, 250)), [2; 4]);
    });
}

#[test]
fn a_throttled_key_is_refused_at_every_step_of_its_displacement() {
    explore_each(3, Algorithm::ALL, |algorithm| {
        let bench = Bench::new(algorithm, 1);
        bench.grant(KEY, 1, 0);
        bench.seat(&OTHERS[1..], 1, 0);
        race(&bench, |it| assert!(!it.take(KEY, 1, 0)), |it| it.grant(NEWCOMER, 1, 0));
        assert!(!bench.take(KEY, 1, 0));
    });
}

/// Unlike a call that goes on to claim a slot, a peek passes no fence.
#[test]
fn a_peek_that_finds_its_slot_gone_sees_the_floor() {
    explore_each(3, LAYOUTS, |algorithm| {
        let (used, _) = race(&full(algorithm), |it| it.used(KEY, 0), |it| it.grant(NEWCOMER, 1, 0));
        assert_eq!(used, 1);
    });
}

#[test]
fn two_callers_bring_a_displaced_key_back_once() {
    explore_each(2, LAYOUTS, |algorithm| {
        let bench = full(algorithm);
        bench.grant(NEWCOMER, 1, 0);
        let calls = race_each(&bench, [KEY; 2], |it, key| it.take(key, 2, 0));
        assert_eq!(admitted(calls), 1);
        assert_eq!(bench.used(KEY, 0), 3);
    });
}

/// The first key stops being the least used, so the two newcomers may choose different victims.
#[test]
fn two_displacements_into_one_floor_forget_neither_key() {
    explore(2, || {
        let bench = Bench::new(TokenBucket, 8);
        for (key, cost) in OTHERS.into_iter().zip([1, 2, 7, 7]) {
            bench.grant(key, cost, 0);
        }
        race(
            &bench,
            |it| it.grant(KEY, 6, 0),
            |it| [it.grant(OTHERS[0], 3, 0), it.grant(SIBLING, 1, 0)],
        );
        for (key, used) in [(OTHERS[0], 4), (OTHERS[1], 2), (KEY, 6), (SIBLING, 1)] {
            assert!(bench.used(key, 0) >= used, "{key:?} was forgotten");
        }
    });
}

#[test]
fn a_refund_against_a_displacement_frees_only_its_own_call() {
    explore_each(2, LAYOUTS, |algorithm| {
        let bench = Bench::new(algorithm, 8);
        let [_, grant] = [1, 2].map(|cost| bench.grant(KEY, cost, 0));
        bench.seat(&OTHERS[1..], 8, 0);
        race(&bench, move |it| it.refund(KEY, grant, 0), |it| it.grant(NEWCOMER, 4, 0));
        // A floor is never lowered, so the refund may be lost.
        assert!(matches!(bench.used(KEY, 0), 1 | 3));
        assert_eq!(bench.used(NEWCOMER, 0), 4);
    });
}

/// The 1 and the 2 lie in different periods, so coming back writes a checkpoint between them.
#[test]
fn two_callers_that_inherit_a_ring_free_nothing_early() {
    explore_each(2, [SlidingWindow, SlidingCounter], |algorithm| {
        let bench = Bench::new(algorithm, 15);
        bench.grant(KEY, 1, 1000);
        bench.grant(KEY, 2, 1250);
        bench.seat(&OTHERS, 15, 1250);
        race_each(&bench, [4, 8], |it, cost| it.grant(KEY, cost, 1500));
        // One caller may displace the key again after the other, which frees older calls late.
        let calls = [(1, 2000, 2500), (2, 2250, 2500), (4, 2500, 2500), (8, 2500, 2500)];
        bench.assert_counts(KEY, 1500, &calls);
    });
}

/// The second caller displaces the sibling, and so inherits more than the first on the same claim.
#[test]
fn callers_that_inherit_different_floors_do_not_share_a_ring() {
    explore(2, || {
        let bench = Bench::new(SlidingCounter, 64);
        for (key, older) in [(KEY, 1), (SIBLING, 12)] {
            bench.grant(key, older, 1000);
            bench.grant(key, 2, 1250);
        }
        bench.seat(&OTHERS[2..], 64, 1250);
        bench.grant(NEWCOMER, 10, 1250);
        race_each(&bench, [KEY; 2], |it, key| it.grant(key, 16, 1250));
        assert!(bench.used(KEY, 2249) >= 2 + 16 + 16);
    });
}

/// The newcomer's calls fall within a period of the grant, so only the owner tells them apart.
#[test]
fn a_stalled_refund_does_not_reach_the_ring_of_the_key_that_displaced_it() {
    explore(2, || {
        let bench = Bench::new(SlidingWindow, 15);
        bench.grant(KEY, 1, 0);
        let grant = bench.grant(KEY, 2, 250);
        bench.seat(&OTHERS[1..], 15, 250);
        race(
            &bench,
            move |it| it.refund(KEY, grant, 250),
            |it| [it.grant(NEWCOMER, 4, 250), it.grant(NEWCOMER, 8, 500)],
        );
        bench.assert_counts(NEWCOMER, 500, &[(4, 1250, 1250), (8, 1500, 1500)]);
    });
}

/// The refund has two checkpoints and the base to raise. If the key is displaced after the first,
/// it comes back to the same slot with a new ring, in which that much is given back already.
#[test]
fn a_stalled_refund_is_not_repeated_in_the_ring_that_its_key_comes_back_with() {
    explore(2, || {
        let bench = Bench::new(SlidingWindow, 64);
        let calls = [(1, 500), (2, 750), (8, 1250), (4, 1250)];
        let [.., grant] = calls.map(|(cost, at)| bench.grant(KEY, cost, at));
        bench.seat(&OTHERS[1..], 64, 1250);
        race(
            &bench,
            move |it| it.refund(KEY, grant, 1250),
            |it| [it.grant(NEWCOMER, 1, 1250), it.grant(KEY, 16, 1250)],
        );
        let used = bench.used(KEY, 2249);
        assert!(used >= 8 + 16, "only {used} is counted");
    });
}
