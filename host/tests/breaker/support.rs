//! One circuit on a manual clock, with a key or with none.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::Duration;

use rillgate::{
    Attempt, BreakerBuilder, CircuitBreaker, CircuitState, Guard, ManualClock, Rejected,
};

pub const NANOSECOND: Duration = Duration::from_nanos(1);
pub const SECOND: Duration = Duration::from_secs(1);

type Changes = Vec<(CircuitState, CircuitState)>;

pub struct Subject {
    pub breaker: CircuitBreaker,
    pub clock: ManualClock,
    key: Option<&'static str>,
    changes: Arc<Mutex<Changes>>,
}

/// Runs `test` on a circuit with no key, and then on one with a key.
pub fn keyed_and_not(options: impl Fn(BreakerBuilder) -> BreakerBuilder, test: impl Fn(&Subject)) {
    for key in [None, Some("a key that is too long to be stored inline")] {
        println!("key: {key:?}");
        let (clock, changes) = (ManualClock::new(), Arc::<Mutex<Changes>>::default());
        let heard = Arc::clone(&changes);
        let builder = options(CircuitBreaker::builder()).clock(&clock).on_change(move |change| {
            assert_eq!(change.key, key.map(str::as_bytes));
            heard.lock().unwrap().push((change.from, change.to));
        });
        test(&Subject { breaker: builder.build().unwrap(), clock, key, changes });
    }
}

pub fn defaults(builder: BreakerBuilder) -> BreakerBuilder {
    builder
}

/// Trips on the first failure.
pub fn touchy(builder: BreakerBuilder) -> BreakerBuilder {
    builder.consecutive_failures(1)
}

impl Subject {
    pub fn attempt(&self) -> Result<Attempt<'_>, Rejected> {
        self.key.map_or_else(|| self.breaker.attempt(), |key| self.breaker.key(key).attempt())
    }

    pub fn admit(&self) -> Attempt<'_> {
        self.attempt().expect("the call is admitted")
    }

    /// What a call, which must be refused, is told to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.attempt().expect_err("the call is refused").retry_after()
    }

    pub fn guard(&self) -> Guard<'_> {
        self.key.map_or_else(|| self.breaker.guard(), |key| self.breaker.key(key).guard())
    }

    pub fn state(&self) -> CircuitState {
        self.key.map_or_else(|| self.breaker.state(), |key| self.breaker.key(key).state())
    }

    pub fn force_open(&self) {
        match self.key {
            None => self.breaker.force_open(),
            Some(key) => self.breaker.key(key).force_open().unwrap(),
        }
    }

    pub fn force_closed(&self) {
        match self.key {
            None => self.breaker.force_closed(),
            Some(key) => self.breaker.key(key).force_closed().unwrap(),
        }
    }

    pub fn reset(&self) {
        self.key.map_or_else(|| self.breaker.reset(), |key| self.breaker.key(key).reset());
    }

    pub fn succeed(&self, calls: usize) {
        (0..calls).for_each(|_| self.admit().succeed());
    }

    pub fn fail(&self, calls: usize) {
        (0..calls).for_each(|_| self.admit().fail());
    }

    /// Checks that exactly `calls` more failures open the circuit.
    #[track_caller]
    pub fn assert_opens_after(&self, calls: usize) {
        self.fail(calls - 1);
        assert_eq!(self.state(), CircuitState::Closed);
        self.fail(1);
        assert_eq!(self.state(), CircuitState::Open);
    }

    /// Trips a [`touchy`] circuit, and lets the default open time pass.
    pub fn half_open(&self) {
        self.fail(1);
        self.clock.advance(5 * SECOND);
    }

    /// The changes that were heard since this was last asked.
    pub fn changes(&self) -> Changes {
        std::mem::take(&mut self.changes.lock().unwrap())
    }
}

/// Starts `threads` together, and gathers their results.
pub fn race<T: Send>(threads: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    let start = Barrier::new(threads);
    let run = || {
        start.wait();
        work()
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Panics, without a message.
pub fn crash<T>() -> T {
    resume_unwind(Box::new(()))
}

#[track_caller]
pub fn assert_panics<T>(work: impl FnOnce() -> T) {
    assert!(catch_unwind(AssertUnwindSafe(work)).is_err());
}
