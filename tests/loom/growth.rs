//! Callers that need memory which is not allocated yet.

use rillgate::Algorithm::{SlidingLog, SlidingWindow, TokenBucket};

use crate::explore::{admitted, explore, race, race_each};
use crate::host::{RESIDENTS, Rig, SECOND, builder};

/// A table whose first level is full of keys that have used one of their two.
fn about_to_grow() -> Rig {
    let rig = Rig::build(builder(TokenBucket, "2/s"), 2);
    assert!(RESIDENTS.into_iter().all(|key| rig.key(key).try_acquire()));
    assert_eq!(rig.stats().slots, 4);
    rig
}

#[track_caller]
fn assert_holds(rig: &Rig, keys: usize, slots: usize) {
    let stats = rig.stats();
    assert_eq!((stats.keys, stats.slots, stats.degraded), (keys, slots, 0));
}

#[test]
fn two_keys_allocate_the_first_level() {
    explore(2, || {
        let rig = Rig::new(TokenBucket, "1/s");
        race_each(&rig, ["x", "y"], |rig, key| assert!(rig.key(key).try_acquire()));
        assert!(!rig.key("x").try_acquire() && !rig.key("y").try_acquire());
        assert_holds(&rig, 2, 4);
    });
}

#[test]
fn two_keys_add_one_level() {
    explore(2, || {
        let rig = about_to_grow();
        race_each(&rig, ["x", "y"], |rig, key| assert!(rig.key(key).cost(2).try_acquire()));
        assert!(!rig.key("x").try_acquire() && !rig.key("y").try_acquire());
        assert_holds(&rig, 6, 8);
    });
}

#[test]
fn two_first_calls_of_one_key_add_one_level() {
    explore(2, || {
        let rig = about_to_grow();
        let calls = race_each(&rig, ["x"; 2], |rig, key| rig.key(key).cost(2).try_acquire());
        assert_eq!(admitted(calls), 1);
        assert_holds(&rig, 5, 8);
    });
}

#[test]
fn a_resident_keeps_its_usage_while_the_table_grows() {
    explore(3, || {
        let rig = about_to_grow();
        let (resident, newcomer) = race(
            &rig,
            |rig| ["a"; 2].map(|key| rig.key(key).try_acquire()),
            |rig| rig.key("x").try_acquire(),
        );
        assert_eq!((resident, newcomer), ([true, false], true));
        assert_holds(&rig, 5, 8);
    });
}

#[test]
fn two_keys_allocate_the_rings_of_their_level() {
    explore(3, || {
        let rig = Rig::new(SlidingWindow, "3/s");
        assert!(rig.key("x").try_acquire() && rig.key("y").try_acquire());
        rig.clock.advance(SECOND / 2);
        race_each(&rig, ["x", "y"], |rig, key| assert!(rig.key(key).cost(2).try_acquire()));
        rig.clock.advance(SECOND / 2);
        assert_eq!(["x", "y"].map(|key| rig.key(key).peek().remaining()), [1, 1]);
    });
}

/// The first ring of a log holds fifteen entries.
#[test]
fn two_keys_allocate_wider_rings_for_their_logs() {
    explore(3, || {
        let (rig, keys, tick) = (Rig::new(SlidingLog, "16/s"), ["x", "y"], SECOND / 1000);
        for _ in 0..15 {
            assert!(keys.into_iter().all(|key| rig.key(key).try_acquire()));
            rig.clock.advance(tick);
        }
        let narrow = rig.stats().bytes;
        race_each(&rig, keys, |rig, key| assert!(rig.key(key).try_acquire()));
        assert!(rig.stats().bytes > narrow);
        for (ticks, free) in [(0, 1), (7, 8), (14, 15), (15, 16)] {
            rig.clock.set(SECOND + ticks * tick);
            assert_eq!(keys.map(|key| rig.key(key).peek().remaining()), [free; 2]);
        }
    });
}
