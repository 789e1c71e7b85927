//! Many keys, in a table that may be full.

use rillgate::CircuitState::{Closed, Open};
use rillgate::{CircuitBreaker, ManualClock};

use crate::support::*;

/// A breaker that opens on a key's second failure in the window.
fn sized(max_keys: usize) -> (CircuitBreaker, ManualClock) {
    let clock = ManualClock::new();
    let builder = CircuitBreaker::builder().failure_rate(None).min_calls(1);
    (builder.failure_count(2).max_keys(max_keys).clock(&clock).build().unwrap(), clock)
}

fn fail(breaker: &CircuitBreaker, key: u32) {
    breaker.key(key).attempt().unwrap().fail();
}

fn assert_opens_on_second_failure(breaker: &CircuitBreaker, key: u32) {
    for state in [Closed, Open] {
        fail(breaker, key);
        assert_eq!(breaker.key(key).state(), state, "key {key}");
    }
}

#[test]
fn the_empty_key_and_no_key_are_circuits_of_their_own() {
    let breaker = CircuitBreaker::new();
    breaker.force_open();
    assert_eq!(breaker.key("").state(), Closed);
    breaker.key("").force_open().unwrap();
    breaker.reset();
    assert_eq!(breaker.clone().key("").state(), Open);
    assert_eq!((breaker.state(), breaker.key("a").state()), (Closed, Closed));
}

#[test]
fn keys_keep_their_own_windows_while_the_table_grows() {
    let (breaker, _clock) = sized(1_000_000);
    (0..20_000).chain((0..20_000).step_by(3)).for_each(|key| fail(&breaker, key));
    for key in 0..20_000_u32 {
        assert_eq!(breaker.key(key).state(), if key % 3 == 0 { Open } else { Closed });
    }
}

#[test]
fn a_reused_slot_starts_with_an_empty_window() {
    let (breaker, clock) = sized(1);
    for key in 0..200 {
        assert_opens_on_second_failure(&breaker, key);
        clock.advance(2 * 3600 * SECOND);
    }
}

#[test]
fn healthy_keys_give_up_their_slots_after_a_window() {
    let (breaker, clock) = sized(8);
    (0..1000_u32).for_each(|key| breaker.key(key).attempt().unwrap().succeed());
    clock.advance(10 * SECOND);
    assert_opens_on_second_failure(&breaker, 1000);
}

#[test]
fn a_full_table_leaves_new_keys_closed_and_forgets_no_old_one() {
    let (breaker, _clock) = sized(8);
    assert_opens_on_second_failure(&breaker, 0);
    fail(&breaker, 1);
    (2..10_000).for_each(|key| fail(&breaker, key));

    (0..100).for_each(|_| fail(&breaker, 10_000));
    let error = breaker.key(10_000_u32).force_open().unwrap_err();
    assert!(error.to_string().contains("raise max_keys"), "{error}");

    fail(&breaker, 1);
    assert_eq!([0_u32, 1].map(|key| breaker.key(key).state()), [Open, Open]);
}

#[test]
fn a_forced_key_is_never_forgotten() {
    let (breaker, clock) = sized(1);
    breaker.key("banned").force_open().unwrap();
    for key in 0..100 {
        clock.advance(86_400 * SECOND);
        fail(&breaker, key);
    }
    assert_eq!(breaker.key("banned").state(), Open);
}

#[test]
fn a_long_call_still_counts_after_its_key_gave_up_its_slot() {
    for was_reset in [false, true] {
        let (breaker, clock) = sized(1);
        breaker.key(0_u32).attempt().unwrap().succeed();
        if was_reset {
            breaker.key(0_u32).reset();
        }
        let long = breaker.key(0_u32).attempt().unwrap();
        clock.advance(10 * SECOND);
        (1..100_u32).for_each(|key| breaker.key(key).attempt().unwrap().succeed());
        clock.advance(10 * SECOND);
        long.fail();
        fail(&breaker, 0);
        assert_eq!(breaker.key(0_u32).state(), Open, "was_reset: {was_reset}");
    }
}
