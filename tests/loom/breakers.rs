//! A breaker's results and probes, against each other and against its changes of state.

use std::sync::{Arc, Mutex};

use rillgate::CircuitState::{self, *};
use rillgate::Verdict::{self, *};
use rillgate::{Attempt, BreakerBuilder, Circuit, CircuitBreaker, ManualClock};

use crate::explore::{admitted, explore_each, race, race_each};
use crate::host::{KEYS, SECOND};
use crate::tiny::{SECRET, TABLE};

/// One circuit. Its buckets last 1 s, it opens for 5 s, and a probe has 30 s.
#[derive(Clone)]
struct Rig {
    breaker: CircuitBreaker,
    key: Option<&'static str>,
    clock: ManualClock,
    heard: Arc<Mutex<Vec<CircuitState>>>,
}

impl Rig {
    /// No condition trips it but those that `options` sets.
    fn new(key: Option<&'static str>, options: fn(BreakerBuilder) -> BreakerBuilder) -> Self {
        let (clock, heard) = (ManualClock::new(), Arc::new(Mutex::new(Vec::new())));
        let log = Arc::clone(&heard);
        let builder = CircuitBreaker::builder().failure_rate(None).consecutive_failures(None);
        let builder = builder.on_change(move |change| log.lock().unwrap().push(change.to));
        let breaker = options(builder).clock(&clock).rig(TABLE, SECRET).build().unwrap();
        Self { breaker, key, clock, heard }
    }

    /// It has tripped, and its open time is just up.
    fn due(key: Option<&'static str>, options: fn(BreakerBuilder) -> BreakerBuilder) -> Self {
        let rig = Self::new(key, options);
        rig.call(Failure);
        rig.clock.advance(5 * SECOND);
        rig
    }

    fn circuit(&self) -> Option<Circuit<'_>> {
        self.key.map(|key| self.breaker.key(key))
    }

    fn attempt(&self) -> Option<Attempt<'static>> {
        let attempt =
            self.circuit().map_or_else(|| self.breaker.try_acquire(), Circuit::try_acquire);
        attempt.map(Attempt::into_owned)
    }

    #[track_caller]
    fn call(&self, verdict: Verdict) {
        self.attempt().expect("the call was refused").end(verdict);
    }

    fn state(&self) -> CircuitState {
        self.circuit().map_or_else(|| self.breaker.state(), |it| it.state())
    }

    /// How many times it has been heard to enter `state`.
    fn entered(&self, state: CircuitState) -> usize {
        self.heard.lock().unwrap().iter().filter(|&&to| to == state).count()
    }

    /// Admits two calls, and races their results.
    fn race_results(&self, verdicts: [Verdict; 2]) {
        let calls = verdicts.map(|verdict| (self.attempt().unwrap(), verdict));
        race_each(self, calls, |_, (attempt, verdict)| attempt.end(verdict));
    }
}

fn on_first_failure(builder: BreakerBuilder) -> BreakerBuilder {
    builder.consecutive_failures(1)
}

fn on_two_in_the_window(builder: BreakerBuilder) -> BreakerBuilder {
    builder.failure_count(2).min_calls(1)
}

#[test]
fn two_failures_in_a_row_trip_it_exactly_once() {
    explore_each(2, KEYS, |key| {
        let rig = Rig::new(key, |it| it.consecutive_failures(2));
        rig.race_results([Failure; 2]);
        assert_eq!((rig.state(), rig.entered(Open)), (Open, 1));
    });
}

#[test]
fn two_failures_in_the_window_trip_it_exactly_once() {
    explore_each(2, KEYS, |key| {
        let rig = Rig::new(key, on_two_in_the_window);
        rig.race_results([Failure; 2]);
        assert_eq!((rig.state(), rig.entered(Open)), (Open, 1));
    });
}

/// They write different cells, and neither is enough without the other.
#[test]
fn a_failure_and_a_success_that_reach_min_calls_together_trip_it() {
    explore_each(2, KEYS, |key| {
        let rig = Rig::new(key, |it| it.failure_count(1).min_calls(3));
        rig.call(Success);
        rig.race_results([Failure, Success]);
        assert_eq!((rig.state(), rig.entered(Open)), (Open, 1));
    });
}

#[test]
fn a_stampede_gets_one_probe() {
    explore_each(3, KEYS, |key| {
        let rig = Rig::due(key, on_first_failure);
        let probes = race_each(&rig, [(); 3], |it, ()| it.attempt());
        assert_eq!((admitted(probes.iter().map(Option::is_some)), rig.entered(HalfOpen)), (1, 1));
    });
}

#[test]
fn two_probes_that_pass_together_close_it_once() {
    explore_each(3, KEYS, |key| {
        let rig = Rig::due(key, |it| on_first_failure(it).probes(2));
        rig.race_results([Success; 2]);
        assert_eq!((rig.state(), rig.entered(Closed)), (Closed, 1));
    });
}

#[test]
fn a_late_success_against_a_trip_is_not_taken_for_the_probe() {
    explore_each(3, KEYS, |key| {
        let rig = Rig::new(key, on_first_failure);
        let late = rig.attempt().unwrap();
        rig.call(Success);
        let trip_and_probe = |it: &Rig| {
            it.call(Failure);
            it.clock.advance(5 * SECOND);
            it.attempt().unwrap()
        };
        let ((), _probe) = race(&rig, |_| late.succeed(), trip_and_probe);
        assert_eq!(rig.state(), HalfOpen);
        assert!(rig.attempt().is_none());
    });
}

#[test]
fn a_late_failure_against_a_close_is_not_in_the_new_window() {
    explore_each(2, KEYS, |key| {
        let rig = Rig::new(key, on_two_in_the_window);
        let late = rig.attempt().unwrap();
        rig.call(Success);
        let close_and_fail = |it: &Rig| {
            it.circuit().map_or_else(|| it.breaker.reset(), |it| it.reset());
            it.call(Failure);
        };
        race(&rig, |_| late.fail(), close_and_fail);
        assert_eq!(rig.state(), Closed, "the late failure was counted");
        rig.call(Failure);
        assert_eq!(rig.state(), Open, "the late failure wiped out a new one");
    });
}

/// The stalled failure counts either at 0 s, and is gone by 10 s, or at 10 s.
#[test]
fn a_result_against_the_reuse_of_its_bucket_wipes_out_nothing() {
    explore_each(2, KEYS, |key| {
        let rig = Rig::new(key, |it| it.failure_count(3).min_calls(1));
        let stalled = rig.attempt().unwrap();
        rig.call(Success);
        let lap_and_fail = |it: &Rig| {
            it.clock.advance(10 * SECOND);
            it.call(Failure);
        };
        race(&rig, |_| stalled.fail(), lap_and_fail);
        assert_eq!(rig.state(), Closed);
        [rig.attempt(), rig.attempt()].into_iter().flatten().for_each(Attempt::fail);
        assert_eq!(rig.state(), Open);
    });
}

#[test]
fn a_probe_that_fails_against_its_timeout_is_heard_or_replaced_but_not_both() {
    explore_each(4, KEYS, |key| {
        let rig = Rig::due(key, on_first_failure);
        let probe = rig.attempt().unwrap();
        rig.clock.advance(30 * SECOND);
        let ((), next) = race(&rig, |_| probe.fail(), Rig::attempt);
        assert_eq!(rig.state(), if next.is_some() { HalfOpen } else { Open });
    });
}

#[test]
fn a_probe_that_is_dropped_against_its_timeout_does_not_free_the_place_of_the_next() {
    explore_each(4, KEYS, |key| {
        let rig = Rig::due(key, on_first_failure);
        let probe = rig.attempt().unwrap();
        rig.clock.advance(30 * SECOND);
        let ((), next) = race(&rig, |_| drop(probe), Rig::attempt);
        assert!(next.is_some() && rig.attempt().is_none());
    });
}
