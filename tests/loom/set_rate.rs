//! A change of rate against decisions. Writers take turns, so each model has one.

use rillgate::Algorithm::{self, *};

use crate::bench::{Bench, KEY, NEWCOMER, OTHERS};
use crate::explore::{admitted, explore, explore_each, pairs, race};
use crate::host::{KEYS, Rig, SECOND, builder, drain};
use crate::limits::LAYOUTS;

#[test]
fn a_higher_rate_keeps_what_a_racing_call_used() {
    explore_each(2, pairs(LAYOUTS, KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "1/s", key);
        race(
            &rig,
            |rig| rig.set_rate("3/s").unwrap(),
            move |rig| assert!(rig.call(key).try_acquire()),
        );
        assert_eq!(drain(rig.call(key)), 2);
    });
}

#[test]
fn a_call_under_the_old_limit_cannot_follow_one_under_the_new() {
    explore_each(2, pairs(LAYOUTS, KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "2/s", key);
        let (after, during) = race(
            &rig,
            move |rig| {
                rig.set_rate("1/s").unwrap();
                rig.call(key).try_acquire()
            },
            move |rig| rig.call(key).try_acquire(),
        );
        assert_eq!(admitted([after, during]), 1);
    });
}

#[test]
fn setting_the_same_rate_frees_nothing() {
    explore_each(2, Algorithm::ALL, |algorithm| {
        let rig = Rig::rested(algorithm, "1/s", None);
        drain(rig.cost(1));
        race(&rig, |rig| rig.set_rate("1/s").unwrap(), |rig| assert!(!rig.try_acquire()));
        assert!(!rig.try_acquire());
    });
}

/// The second change writes over the copy that a stalled reader is in the middle of.
#[test]
fn a_reader_never_sees_parts_of_two_rates() {
    explore(1, || {
        let rig = Rig::rested(TokenBucket, "2/s", None);
        assert!(rig.cost(2).try_acquire());
        let (_, seen) = race(
            &rig,
            |rig| ["4/s", "8/s"].map(|rate| rig.set_rate(rate).unwrap()),
            |rig| {
                let decision = rig.peek();
                (decision.limit(), decision.remaining(), decision.reset_after().unwrap())
            },
        );
        let whole = [(2, 0, SECOND), (4, 2, SECOND / 2), (8, 6, SECOND / 4)];
        assert!(whole.contains(&seen), "{seen:?}");
    });
}

/// Whenever the change falls, the bucket is full after a second, and empty after the call.
#[test]
fn the_level_does_not_jump_when_the_clock_advances_during_a_change() {
    let changes = [("1/s", "8/s", SECOND / 8), ("8/s", "1/s", SECOND)];
    explore_each(2, pairs(changes, KEYS), |((old, new, interval), key)| {
        let rig = Rig::build(builder(TokenBucket, old).burst(1), 1);
        assert!(rig.call(key).try_acquire());
        race(
            &rig,
            move |rig| rig.set_rate(new).unwrap(),
            move |rig| {
                rig.clock.advance(SECOND);
                assert!(rig.call(key).try_acquire());
            },
        );
        assert_eq!(rig.call(key).peek().retry_after(), Some(interval));
    });
}

/// The newcomer moves the table's time on to 3000 ms, which the stalled caller then decides at.
/// On the old rate that instant is 14 tokens further on than it really is.
#[test]
fn a_first_call_does_not_apply_the_old_rate_to_a_later_time() {
    explore(1, || {
        let bench = Bench::new(TokenBucket, 8);
        bench.seat(&OTHERS, 1, 0);
        race(
            &bench,
            |it| it.grant(KEY, 1, 1000),
            |it| {
                it.set_rate(1, 1000);
                it.grant(NEWCOMER, 1, 3000)
            },
        );
        assert_eq!(bench.used(KEY, 4000), 0);
    });
}
