//! A change of rate against decisions. Writers take turns, so each model has one.

use rillgate::Algorithm::{self, *};

use crate::bench::Bench;
use crate::explore::{admitted, explore, explore_each, pairs, race};
use crate::host::{KEYS, RESIDENTS, Rig, SECOND, builder, drain};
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

#[test]
fn a_reader_that_meets_a_change_under_way_sees_one_whole_rate() {
    explore(2, || {
        let rig = Rig::rested(TokenBucket, "2/s", None);
        assert!(rig.cost(2).try_acquire());
        let ((), seen) = race(
            &rig,
            |rig| rig.set_rate("4/s").unwrap(),
            |rig| {
                let decision = rig.peek();
                (decision.limit(), decision.remaining(), decision.reset_after().unwrap())
            },
        );
        assert!([(2, 0, SECOND), (4, 2, SECOND / 2)].contains(&seen), "{seen:?}");
    });
}

/// The second change writes over the first copy. This takes no preemption: the reader has not
/// synchronised with the writer, so it may see the first version and any mix of that copy's words.
#[test]
fn a_slow_reader_never_sees_parts_of_two_rates() {
    explore(0, || {
        let bench = Bench::new(TokenBucket, 2);
        bench.grant(None, 2, 5000);
        let (_, status) = race(
            &bench,
            |it| [4, 8].map(|count| it.set_rate(count, 5000)),
            |it| it.status(None, 5000),
        );
        let seen = (status.limit, status.remaining, status.reset_after / 1_000_000);
        assert!([(2, 0, 1000), (4, 2, 500), (8, 6, 250)].contains(&seen), "{seen:?}");
    });
}

/// A caller works on what it has read before it checks the version, and a mix of two far apart
/// rates is no valid rate at all.
#[test]
fn a_decision_survives_reading_parts_of_two_extreme_rates() {
    const FASTEST: u64 = 10_000_000_000;
    let algorithms = [TokenBucket, LeakyBucket, SmoothBursty, SmoothWarmingUp];
    let changes = [(1, FASTEST), (FASTEST, 1), (FASTEST, 0), (0, FASTEST)];
    explore_each(0, pairs(algorithms, changes), |(algorithm, (first, last))| {
        let bench = Bench::new(algorithm, first);
        let (_, taken) = race(
            &bench,
            move |it| [5, last].map(|count| it.set_rate(count, 5000)),
            |it| it.take(None, 1, 5000),
        );
        assert!(taken || first == 0 || last == 0);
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

/// By reusing a slot, the other key moves the table's time on to 3 s, and the stalled caller then
/// decides at that time. On the old rate it is 14 tokens further on than it really is.
#[test]
fn a_first_call_does_not_apply_the_old_rate_to_a_later_time() {
    explore(1, || {
        let rig = Rig::new(TokenBucket, "8/s");
        assert!(RESIDENTS.into_iter().all(|key| rig.key(key).try_acquire()));
        rig.clock.advance(SECOND);
        // The first slot drains only for the later caller, so the two want different ones.
        assert!(rig.key(RESIDENTS[0]).try_acquire());
        race(
            &rig,
            |rig| assert!(rig.key("x").try_acquire()),
            |rig| {
                rig.set_rate("1/s").unwrap();
                rig.clock.advance(2 * SECOND);
                assert!(rig.key("y").try_acquire());
            },
        );
        rig.clock.advance(SECOND);
        assert!(rig.key("x").try_acquire());
    });
}
