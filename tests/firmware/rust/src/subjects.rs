//! What is raced. c/subjects.c has the same, and runner/races.rs works out their totals.

use core::sync::atomic::Ordering::SeqCst;
use core::time::Duration;

use rillgate_core::algorithm::Sliding;
use rillgate_core::breaker::{BreakerOptions, Verdict};
use rillgate_core::*;

use crate::race::{CLOCK, HERTZ, ROUND, Subject};

const FIVE: Rate = Rate::per_second(5);
const THREE: Rate = Rate::per_second(3);

const fn subject(name: &'static str, call: fn() -> bool) -> Subject {
    Subject { name, call, stride: HERTZ, is_hurried: false }
}

macro_rules! limiter {
    ($name:literal, $type:ty $(, $argument:expr)*) => {
        subject($name, || {
            static LIMITER: $type = <$type>::new($($argument),*);
            LIMITER.try_acquire(&CLOCK, 1)
        })
    };
}

pub static ALL: [Subject; 13] = [
    limiter!("sliding_window", SlidingWindow, FIVE),
    limiter!("sliding_log", SlidingLog<6>, FIVE),
    limiter!("sliding_counter", SlidingCounter, FIVE),
    limiter!("fixed_window", FixedWindow, FIVE),
    limiter!("token_bucket", TokenBucket, THREE, 7),
    limiter!("leaky_bucket", LeakyBucket, Rate::per_second(1)),
    limiter!("smooth_bursty", SmoothBursty, THREE),
    limiter!(
        "smooth_warming_up",
        SmoothWarmingUp,
        Rate::new(10, Duration::from_secs(9)),
        Duration::from_millis(1800)
    ),
    subject("keyed", any_key),
    subject("semaphore", keep_a_permit),
    subject("breaker_probes", || TRIPPED.circuit().admit(&&CLOCK).is_ok()),
    Subject { is_hurried: true, ..subject("breaker_failures", || fail(&COUNTING, &CLOCK)) },
    Subject {
        stride: 2048 * HERTZ,
        ..limiter!("ticks", TokenBucket, Rate::new(1, Duration::from_secs(2048)), 100)
    },
];

static TRIPPED: CircuitBreaker = CircuitBreaker::new(BreakerOptions {
    consecutive_failures: 1,
    probes: 3,
    probe_timeout: Duration::from_secs(1),
    ..BreakerOptions::DEFAULT
});

static COUNTING: CircuitBreaker = CircuitBreaker::new(BreakerOptions {
    failure_rate: 0,
    consecutive_failures: 0,
    failure_count: 10_000,
    window: Duration::from_secs(3600),
    ..BreakerOptions::DEFAULT
});

pub fn prepare() {
    fail(&TRIPPED, 0);
}

fn fail(breaker: &CircuitBreaker, now: impl Clock) -> bool {
    let circuit = breaker.circuit();
    circuit.admit(&now).map(|(ticket, _)| circuit.record(&now, ticket, Verdict::Failure)).is_ok()
}

fn any_key() -> bool {
    static KEYED: Keyed<Sliding, 12, 2> =
        <SlidingWindow>::new(Rate::per_second(2)).keyed(Secret::new(0x5eed));
    ["a", "b", "c"].iter().any(|key| KEYED.key(key).try_acquire(&CLOCK, 1))
}

/// Borrows a permit and returns it, then takes one for good. Each round adds four.
fn keep_a_permit() -> bool {
    static PERMITS: Semaphore = Semaphore::new(0);
    PERMITS.resize(4 * u64::from(ROUND.load(SeqCst) + 1));
    drop(PERMITS.try_acquire(1));
    PERMITS.try_acquire(1).map(core::mem::forget).is_some()
}
