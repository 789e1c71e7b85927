//! A breaker whose caller is stopped as it reports a result or takes a probe.

use std::cell::RefCell;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use rillgate::CircuitState::{self, *};
use rillgate::Verdict::{self, *};
use rillgate::{Attempt, BreakerBuilder, CircuitBreaker, ManualClock, StateChange};

use crate::steps::{KEY, KEYS, Key, SECRET, Script, TABLE};
use crate::stop::Ending;

/// One circuit. Its buckets last 1 s, it opens for 5 s, and a probe has 30 s.
struct Rig {
    breaker: CircuitBreaker,
    key: Key,
    clock: ManualClock,
    trips: Arc<AtomicUsize>,
    /// The attempts that are under way.
    out: RefCell<Vec<Attempt<'static>>>,
}

impl Rig {
    fn new(key: Key, builder: BreakerBuilder) -> Self {
        let (clock, trips) = (ManualClock::new(), Arc::new(AtomicUsize::new(0)));
        let counter = Arc::clone(&trips);
        let count = move |it: StateChange| _ = counter.fetch_add((it.to == Open).into(), Relaxed);
        let breaker = builder.on_change(count).clock(&clock).rig(TABLE, SECRET).build().unwrap();
        Self { breaker, key, clock, trips, out: RefCell::default() }
    }

    /// Three failures in its window trip it.
    fn counting(key: Key) -> Self {
        Self::new(key, CircuitBreaker::builder().failure_rate(None).failure_count(3).min_calls(1))
    }

    /// It has tripped, and its open time is just up.
    fn due(key: Key) -> Self {
        let rig = Self::counting(key);
        rig.fail_until_refused();
        rig.advance(5);
        rig
    }

    fn advance(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    fn attempt(&self) -> Option<Attempt<'_>> {
        self.key.map_or_else(|| self.breaker.try_acquire(), |it| self.breaker.key(it).try_acquire())
    }

    fn state(&self) -> CircuitState {
        self.key.map_or_else(|| self.breaker.state(), |key| self.breaker.key(key).state())
    }

    #[track_caller]
    fn call(&self, verdict: Verdict) {
        self.attempt().expect("the call was refused").end(verdict);
    }

    /// Starts a call if it is admitted, and says whether it was.
    fn begin(&self) -> bool {
        let attempt = self.attempt().map(Attempt::into_owned);
        attempt.map(|it| self.out.borrow_mut().push(it)).is_some()
    }

    /// The same rig, with a call under way.
    fn busy(self) -> Self {
        assert!(self.begin());
        self
    }

    fn end(&self, verdict: Verdict) {
        let attempt = self.out.borrow_mut().remove(0);
        attempt.end(verdict);
    }

    fn fail_until_refused(&self) -> usize {
        iter::from_fn(|| self.attempt()).take(100).map(Attempt::fail).count()
    }

    /// Whatever is open or out now, a good call closes it in time, and it then has an empty window.
    fn assert_recovers(&self) {
        self.advance(30);
        self.call(Success);
        assert_eq!((self.state(), self.fail_until_refused()), (Closed, 3));
    }
}

/// The first failure of a circuit.
const FAILURE: Script<Rig> = Script {
    prepare: |key| Rig::counting(key).busy(),
    victim: |rig| rig.end(Failure),
    others: |rig| assert!(matches!(rig.fail_until_refused(), 2 | 3)),
    check: |rig, _| {
        assert_eq!((rig.state(), rig.trips.load(Relaxed)), (Open, 1));
        rig.assert_recovers();
    },
};

#[test]
fn a_stopped_first_failure_delays_a_trip_by_one_call_at_most() {
    FAILURE.play(KEYS);
}

#[test]
fn a_stopped_claim_on_the_last_slot_does_not_keep_its_own_key_from_tripping() {
    let prepare = |key| {
        let rig = Rig::counting(key).busy();
        (0..3u64).for_each(|key| rig.breaker.key(key).force_closed().unwrap());
        rig
    };
    Script { prepare, ..FAILURE }.play([KEY]);
}

#[test]
fn a_trip_that_a_stopped_failure_was_to_make_is_made_once_by_the_next() {
    let prepare = |key| {
        let rig = Rig::counting(key).busy();
        (0..2).for_each(|_| rig.call(Failure));
        rig
    };
    Script { prepare, others: |rig| assert!(rig.fail_until_refused() <= 1), ..FAILURE }.play(KEYS);
}

#[test]
fn a_failure_stopped_through_a_trip_and_a_close_leaves_the_new_window_alone() {
    Script {
        others: |rig: &Rig| {
            rig.fail_until_refused();
            rig.advance(10);
            [Success, Failure].into_iter().for_each(|verdict| rig.call(verdict));
        },
        check: |rig, _| assert_eq!(rig.fail_until_refused(), 2),
        ..FAILURE
    }
    .play(KEYS);
}

/// The stopped failure may count at 10 s, if it had yet to choose its bucket.
#[test]
fn a_failure_stopped_for_a_lap_of_the_window_wipes_out_nothing() {
    Script {
        others: |rig: &Rig| {
            rig.advance(10);
            rig.call(Failure);
        },
        check: |rig, _| assert!(matches!(rig.fail_until_refused(), 1 | 2)),
        ..FAILURE
    }
    .play(KEYS);
}

/// No window ever holds more than one failure in three calls.
#[test]
fn a_judgement_stopped_while_a_bucket_is_reused_does_not_count_its_failures_alone() {
    Script {
        prepare: |key| {
            let rig = Rig::new(key, CircuitBreaker::builder().min_calls(1));
            [Success, Success, Failure].into_iter().for_each(|verdict| rig.call(verdict));
            rig.advance(9);
            rig.busy()
        },
        victim: |rig| rig.end(Success),
        others: |rig| {
            rig.advance(1);
            rig.call(Success);
        },
        check: |rig, _| assert_eq!(rig.state(), Closed),
    }
    .play(KEYS);
}

#[test]
fn a_failure_stopped_while_its_slot_is_reused_leaves_the_next_owner_alone() {
    Script {
        prepare: |key| {
            let rig = Rig::counting(key).busy();
            rig.call(Success);
            rig
        },
        others: |rig| {
            rig.advance(2 * 3600);
            (0..4u64).for_each(|key| rig.breaker.key(key).try_acquire().unwrap().fail());
        },
        check: |rig, _| {
            let failures = [0u64, 1, 2].map(|key| {
                let attempts = iter::from_fn(|| rig.breaker.key(key).try_acquire());
                attempts.take(100).map(Attempt::fail).count()
            });
            assert_eq!(failures, [2; 3]);
            let last = iter::from_fn(|| rig.breaker.key(3u64).try_acquire()).take(100);
            // It has no slot if the victim's key was made live again first.
            assert!(matches!(last.map(Attempt::fail).count(), 2 | 100));
        },
        ..FAILURE
    }
    .play([KEY]);
}

#[test]
fn a_caller_stopped_as_it_takes_the_probe_leaves_one_probe_in_all() {
    Script {
        prepare: Rig::due,
        victim: |rig| _ = rig.begin(),
        others: |rig| _ = [rig.begin(), rig.begin()],
        check: |rig, ending| {
            let probes = rig.out.borrow().len();
            assert!(probes == 1 || probes == 0 && ending == Ending::NeverResumes, "{probes}");
            rig.assert_recovers();
        },
    }
    .play(KEYS);
}

#[test]
fn a_probe_stopped_as_it_reports_is_replaced_and_then_not_heard() {
    for victim in
        [|it: &Rig| it.end(Success), |it: &Rig| it.end(Failure), |it: &Rig| it.end(Ignored)]
    {
        Script {
            prepare: |key| Rig::due(key).busy(),
            victim,
            others: |rig| {
                rig.advance(30);
                assert!(rig.begin());
            },
            check: |rig, _| {
                assert_eq!((rig.state(), rig.begin()), (HalfOpen, false));
                rig.assert_recovers();
            },
        }
        .play(KEYS);
    }
}
