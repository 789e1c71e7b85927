//! Decisions over several limits, which must take from all or from none.

use std::time::Duration;

use rillgate::Algorithm::TokenBucket;
use rillgate::{Call, decide_all};

use crate::explore::{admitted, explore, explore_each, pairs, race, race_each};
use crate::host::{KEYS, REST, Rig, SECOND};
use crate::limits::LAYOUTS;

fn remaining(call: Call<'_>) -> Vec<u64> {
    call.peek().limits().map(|limit| limit.remaining).collect()
}

/// Two limiters of one a second, in the order in which a decision takes from them.
fn two_limiters() -> [Rig; 2] {
    let rigs = [(); 2].map(|()| Rig::new(TokenBucket, "1/s"));
    rigs.iter().for_each(|rig| rig.clock.advance(REST));
    rigs
}

#[test]
fn the_loser_of_the_second_limit_gives_the_first_back() {
    explore_each(2, pairs(LAYOUTS, KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "2/s; 1/s", key);
        let (tried, decided) = race(
            &rig,
            move |rig| rig.call(key).try_acquire(),
            move |rig| rig.call(key).decide().allowed(),
        );
        assert_eq!(admitted([tried, decided]), 1);
        assert_eq!(remaining(rig.call(key)), [1, 0]);
    });
}

#[test]
fn a_call_that_cannot_fit_the_second_limit_never_holds_the_first() {
    explore_each(3, pairs(LAYOUTS, KEYS), |(algorithm, key)| {
        let rig = Rig::rested(algorithm, "2/s; 1/s", key);
        let calls =
            race_each(&rig, [2, 1], move |rig, cost| rig.call(key).cost(cost).try_acquire());
        assert_eq!(calls, [false, true]);
    });
}

#[test]
fn stacked_reservations_get_different_turns() {
    explore_each(2, KEYS, |key| {
        let rig = Rig::rested(TokenBucket, "2/s; 1/s", key);
        let mut waits =
            race_each(&rig, [key; 2], |rig, key| rig.call(key).reserve(None).unwrap().wait());
        waits.sort();
        assert_eq!(waits, [Duration::ZERO, SECOND]);
    });
}

#[test]
fn of_two_decisions_over_limiters_in_opposite_orders_one_wins() {
    explore(3, || {
        let rigs = two_limiters();
        let calls = race_each(&rigs, [[0, 1], [1, 0]], |rigs, order| {
            decide_all(order.map(|index| rigs[index].cost(1))).allowed()
        });
        assert_eq!(admitted(calls), 1);
        assert!(rigs.iter().all(|rig| !rig.try_acquire()));
    });
}

#[test]
fn of_two_decisions_over_new_keys_in_opposite_orders_one_wins() {
    explore(2, || {
        let rig = Rig::rested(TokenBucket, "1/s", Some("resident"));
        let calls = race_each(&rig, [["x", "y"], ["y", "x"]], |rig, keys| {
            decide_all(keys.map(|key| rig.key(key))).allowed()
        });
        assert_eq!(admitted(calls), 1);
        assert!(!rig.key("x").try_acquire() && !rig.key("y").try_acquire());
    });
}

#[test]
fn a_decision_that_loses_one_limiter_gives_the_other_back() {
    explore(3, || {
        let rigs = two_limiters();
        let (both, single) = race(
            &rigs,
            |rigs| decide_all(rigs.iter().map(|rig| rig.cost(1))).allowed(),
            |[_, second]| second.try_acquire(),
        );
        assert_eq!(admitted([both, single]), 1);
        assert_eq!(rigs[0].try_acquire(), single);
    });
}
