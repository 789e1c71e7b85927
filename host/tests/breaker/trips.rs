//! When a closed breaker opens.

use std::sync::Barrier;
use std::time::Duration;

use rillgate::CircuitState::{Closed, Open};
use rillgate::{BreakerBuilder, Verdict};

use crate::support::*;

fn on_three_failures(builder: BreakerBuilder) -> BreakerBuilder {
    builder.failure_rate(None).consecutive_failures(None).failure_count(3).min_calls(1)
}

#[test]
fn by_default_half_of_twenty_calls_open_it_for_five_seconds() {
    keyed_and_not(defaults, |it| {
        it.succeed(10);
        it.assert_opens_after(10);
        assert_eq!(it.retry_after(), Some(5 * SECOND));
    });
}

#[test]
fn by_default_twenty_failures_in_a_row_open_it_however_far_apart() {
    keyed_and_not(defaults, |it| {
        for _ in 0..19 {
            it.fail(1);
            it.clock.advance(60 * SECOND);
        }
        it.assert_opens_after(1);
    });
}

#[test]
fn a_failure_rate_trips_exactly_when_it_is_reached() {
    for percent in 1..=100 {
        let share = percent as f64 / 100.0;
        keyed_and_not(
            |it| it.failure_rate(share).min_calls(1).consecutive_failures(None),
            |it| {
                it.succeed(100 - percent);
                it.assert_opens_after(if percent == 100 { 1 } else { percent });
            },
        );
    }
}

#[test]
fn a_rate_of_two_thirds_trips_on_two_calls_of_three() {
    keyed_and_not(
        |it| it.failure_rate(2.0 / 3.0).min_calls(3),
        |it| {
            it.succeed(1);
            it.assert_opens_after(2);
        },
    );
}

#[test]
fn a_rate_of_one_trips_only_when_every_call_fails() {
    let options = |it: BreakerBuilder| it.failure_rate(1.0).consecutive_failures(None);
    keyed_and_not(options, |it| it.assert_opens_after(20));
    keyed_and_not(options, |it| {
        it.succeed(1);
        it.fail(1000);
        assert_eq!(it.state(), Closed);
    });
}

#[test]
fn a_success_that_brings_the_window_to_min_calls_trips_it() {
    for pause in [Duration::ZERO, 9 * SECOND] {
        keyed_and_not(defaults, |it| {
            it.fail(10);
            it.clock.advance(pause);
            it.succeed(9);
            assert_eq!(it.state(), Closed);
            it.succeed(1);
            assert_eq!(it.state(), Open);
        });
    }
}

#[test]
fn a_failure_count_trips_among_any_number_of_successes() {
    keyed_and_not(on_three_failures, |it| {
        it.fail(1);
        it.succeed(1000);
        it.assert_opens_after(2);
    });
}

#[test]
fn a_failure_count_waits_for_min_calls() {
    keyed_and_not(|it| on_three_failures(it).min_calls(7), |it| it.assert_opens_after(7));
}

#[test]
fn a_success_ends_a_run_of_failures_and_an_ignored_call_does_not() {
    keyed_and_not(
        |it| it.consecutive_failures(3),
        |it| {
            it.fail(2);
            it.succeed(1);
            it.fail(2);
            it.admit().ignore();
            it.assert_opens_after(1);
        },
    );
}

#[test]
fn a_slow_rate_counts_successes_and_failures_that_took_longer_than_slow_after() {
    keyed_and_not(
        |it| it.slow_rate(0.5, SECOND).min_calls(4),
        |it| {
            let slow = SECOND + NANOSECOND;
            for (took, verdict, state) in [
                (slow, Verdict::Success, Closed),
                (slow, Verdict::Ignored, Closed),
                (SECOND, Verdict::Success, Closed),
                (SECOND, Verdict::Success, Closed),
                (slow, Verdict::Failure, Open),
            ] {
                let attempt = it.admit();
                it.clock.advance(took);
                attempt.end(verdict);
                assert_eq!(it.state(), state);
            }
        },
    );
}

#[test]
fn failures_count_until_the_window_has_passed() {
    for (pause, needed) in [(10 * SECOND - NANOSECOND, 1), (10 * SECOND, 3), (100 * SECOND, 3)] {
        keyed_and_not(on_three_failures, |it| {
            it.fail(2);
            it.clock.advance(pause);
            it.assert_opens_after(needed);
        });
    }
}

#[test]
fn successes_that_roll_off_no_longer_hide_failures() {
    keyed_and_not(defaults, |it| {
        it.succeed(100);
        it.clock.advance(5 * SECOND);
        it.fail(19);
        it.clock.advance(5 * SECOND);
        it.succeed(1);
        assert_eq!(it.state(), Open);
    });
}

#[test]
fn a_clock_that_goes_back_loses_no_failure() {
    keyed_and_not(on_three_failures, |it| {
        it.clock.set(100 * SECOND);
        it.fail(2);
        it.clock.set(50 * SECOND);
        it.assert_opens_after(1);
    });
}

#[test]
fn the_shortest_window_still_works_after_fifty_years() {
    keyed_and_not(
        |it| on_three_failures(it).window(SECOND / 100),
        |it| {
            it.fail(2);
            it.clock.advance(50 * 365 * 86_400 * SECOND);
            it.assert_opens_after(3);
            assert_eq!(it.retry_after(), Some(5 * SECOND));
        },
    );
}

#[test]
fn no_failure_is_lost_or_counted_twice_among_threads() {
    keyed_and_not(
        |it| on_three_failures(it).failure_count(40_001),
        |it| {
            race(8, || it.fail(5000));
            it.assert_opens_after(1);
        },
    );
}

#[test]
fn calls_in_a_closed_breaker_run_at_the_same_time() {
    keyed_and_not(defaults, |it| {
        let all_inside = Barrier::new(10);
        let results = race(10, || it.guard().call(|| Ok::<_, ()>(all_inside.wait())));
        assert!(results.iter().all(Result::is_ok));
    });
}
