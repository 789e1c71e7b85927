//! How an open breaker recovers.

use rillgate::CircuitState::{Closed, HalfOpen, Open};
use rillgate::Verdict;

use crate::support::*;

#[test]
fn the_first_call_after_the_open_time_is_admitted_with_no_timer() {
    keyed_and_not(touchy, |it| {
        it.fail(1);
        it.clock.advance(5 * SECOND - NANOSECOND);
        assert_eq!((it.state(), it.retry_after()), (Open, Some(NANOSECOND)));
        it.clock.advance(NANOSECOND);
        assert_eq!(it.state(), HalfOpen);
        it.succeed(1);
        assert_eq!(it.changes(), [(Closed, Open), (Open, HalfOpen), (HalfOpen, Closed)]);
    });
}

#[test]
fn a_stampede_gets_only_as_many_calls_as_there_are_probes() {
    for probes in [1, 3, 60] {
        keyed_and_not(
            |it| touchy(it).probes(probes),
            |it| {
                it.half_open();
                let attempts = race(100, || it.attempt());
                assert_eq!(attempts.iter().flatten().count(), probes as usize);
                assert_eq!(it.changes(), [(Closed, Open), (Open, HalfOpen)]);
            },
        );
    }
}

#[test]
fn a_lost_probe_is_replaced_after_its_timeout_and_then_counts_for_nothing() {
    for verdict in [Verdict::Success, Verdict::Failure, Verdict::Ignored] {
        keyed_and_not(touchy, |it| {
            it.half_open();
            let lost = it.admit();
            it.clock.advance(30 * SECOND - NANOSECOND);
            assert_eq!(it.retry_after(), Some(NANOSECOND));
            it.clock.advance(NANOSECOND);
            let second = it.admit();
            lost.end(verdict);
            assert_eq!((it.state(), it.retry_after()), (HalfOpen, Some(30 * SECOND)));
            second.succeed();
            assert_eq!(it.state(), Closed);
        });
    }
}

#[test]
fn a_probe_that_is_ignored_or_dropped_frees_its_place_at_once() {
    keyed_and_not(touchy, |it| {
        it.half_open();
        it.admit().ignore();
        drop(it.admit());
        let _probe = it.admit();
        assert!(it.attempt().is_err());
        assert_eq!(it.state(), HalfOpen);
    });
}

#[test]
fn a_late_result_neither_closes_it_nor_extends_the_open_time() {
    for verdict in [Verdict::Success, Verdict::Failure, Verdict::Ignored] {
        keyed_and_not(touchy, |it| {
            let [while_open, while_probing, once_closed] = [(); 3].map(|()| it.admit());
            it.fail(1);
            it.clock.advance(2 * SECOND);
            while_open.end(verdict);
            assert_eq!(it.retry_after(), Some(3 * SECOND));

            it.clock.advance(3 * SECOND);
            let probe = it.admit();
            while_probing.end(verdict);
            assert_eq!((it.state(), it.retry_after()), (HalfOpen, Some(30 * SECOND)));

            probe.succeed();
            once_closed.end(verdict);
            assert_eq!(it.state(), Closed);
        });
    }
}

#[test]
fn every_probe_must_succeed_and_one_failure_starts_the_open_time_again() {
    keyed_and_not(
        |it| touchy(it).probes(3),
        |it| {
            it.half_open();
            let [first, second, third] = [(); 3].map(|()| it.admit());
            first.succeed();
            assert!(it.attempt().is_err());
            it.clock.advance(SECOND);
            second.fail();
            third.succeed();
            assert_eq!(it.retry_after(), Some(5 * SECOND));

            it.clock.advance(5 * SECOND);
            it.succeed(2);
            assert_eq!(it.state(), HalfOpen);
            it.succeed(1);
            assert_eq!(it.state(), Closed);
        },
    );
}

#[test]
fn a_slow_probe_has_failed() {
    keyed_and_not(
        |it| touchy(it).slow_rate(0.5, SECOND),
        |it| {
            it.half_open();
            let probe = it.admit();
            it.clock.advance(2 * SECOND);
            probe.succeed();
            assert_eq!(it.retry_after(), Some(5 * SECOND));
        },
    );
}

#[test]
fn it_closes_with_an_empty_window() {
    keyed_and_not(
        |it| it.open_for(NANOSECOND),
        |it| {
            for _ in 0..100 {
                it.assert_opens_after(20);
                it.clock.advance(NANOSECOND);
                it.succeed(1);
            }
        },
    );
}
