//! Forcing and resetting, hearing of changes, and attempts that end by themselves.

use std::sync::{Arc, OnceLock};
use std::thread;

use rillgate::CircuitBreaker;
use rillgate::CircuitState::{Closed, HalfOpen, Open};

use crate::support::*;

#[test]
fn forced_open_it_refuses_until_it_is_reset() {
    keyed_and_not(defaults, |it| {
        let earlier = it.admit();
        it.force_open();
        it.force_open();
        earlier.succeed();
        it.clock.advance(1_000_000 * SECOND);
        assert_eq!((it.state(), it.retry_after()), (Open, None));
        it.reset();
        assert_eq!(it.changes(), [(Closed, Open), (Open, Closed)]);
        it.assert_opens_after(20);
    });
}

#[test]
fn forced_closed_it_counts_nothing_until_it_is_reset() {
    keyed_and_not(touchy, |it| {
        it.fail(1);
        it.force_closed();
        it.fail(100);
        let forced = it.admit();
        it.reset();
        forced.fail();
        assert_eq!(it.changes(), [(Closed, Open), (Open, Closed)]);
        it.assert_opens_after(1);
    });
}

#[test]
fn a_reset_forgets_results_and_calls_in_flight() {
    keyed_and_not(defaults, |it| {
        it.fail(19);
        let earlier = it.admit();
        it.reset();
        earlier.fail();
        assert_eq!(it.changes(), []);
        it.assert_opens_after(20);
    });
}

#[test]
fn threads_that_fail_together_announce_one_trip() {
    keyed_and_not(
        |it| it.consecutive_failures(None),
        |it| {
            for _ in 0..50 {
                race(4, || (0..20).flat_map(|_| it.attempt()).for_each(|call| call.fail()));
                it.reset();
                assert_eq!(it.changes(), [(Closed, Open), (Open, Closed)]);
            }
        },
    );
}

#[test]
fn among_threads_each_state_is_heard_to_be_left_as_often_as_entered() {
    keyed_and_not(
        |it| touchy(it).open_for(NANOSECOND).probes(2),
        |it| {
            race(4, || {
                for round in 0..20_000 {
                    it.clock.advance(NANOSECOND);
                    let _ = it.guard().call(|| if round % 5 == 0 { Err(()) } else { Ok(()) });
                }
            });
            it.reset();
            let changes = it.changes();
            for state in [Closed, Open, HalfOpen] {
                let left = changes.iter().filter(|change| change.0 == state).count();
                assert!(left > 0);
                assert_eq!(changes.iter().filter(|change| change.1 == state).count(), left);
            }
        },
    );
}

#[test]
fn a_listener_may_use_its_breaker() {
    let handle = Arc::new(OnceLock::<CircuitBreaker>::new());
    let weak = Arc::downgrade(&handle);
    let builder = touchy(CircuitBreaker::builder())
        .on_change(move |_| weak.upgrade().unwrap().get().unwrap().reset());
    let breaker = handle.get_or_init(|| builder.build().unwrap());
    breaker.attempt().unwrap().fail();
    assert_eq!(breaker.state(), Closed);
}

#[test]
fn a_dropped_attempt_is_ignored_and_one_dropped_by_a_panic_has_failed() {
    keyed_and_not(touchy, |it| {
        drop(it.admit());
        assert_eq!(it.state(), Closed);
        assert_panics(|| {
            let _attempt = it.admit();
            crash::<()>();
        });
        assert_eq!(it.state(), Open);
    });
}

#[test]
fn an_owned_attempt_keeps_its_place_as_a_probe_and_reports_from_another_thread() {
    keyed_and_not(touchy, |it| {
        it.half_open();
        let probe = it.admit().into_owned();
        assert!(it.attempt().is_err());
        thread::spawn(move || probe.succeed()).join().unwrap();
        assert_eq!(it.changes(), [(Closed, Open), (Open, HalfOpen), (HalfOpen, Closed)]);
    });
}
