//! Limiters of any algorithm on a manual clock, and threads that start together.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use rillgate::{Algorithm, Builder, Call, DEFAULT_MAX_KEYS, Limiter, ManualClock};

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// A builder with the options that `algorithm` requires.
pub fn builder(rate: &str, algorithm: Algorithm) -> Builder {
    let builder = Limiter::builder(rate).algorithm(algorithm);
    if algorithm == Algorithm::SmoothWarmingUp { builder.warmup(SECOND) } else { builder }
}

pub fn manual(rate: &str, algorithm: Algorithm) -> (Limiter, ManualClock) {
    sized(rate, algorithm, DEFAULT_MAX_KEYS)
}

pub fn sized(rate: &str, algorithm: Algorithm, max_keys: usize) -> (Limiter, ManualClock) {
    let clock = ManualClock::new();
    (builder(rate, algorithm).max_keys(max_keys).clock(&clock).build().unwrap(), clock)
}

/// A call with no key, and one with a key.
pub fn both_calls(limiter: &Limiter) -> [Call<'_>; 2] {
    [limiter.cost(1), limiter.key("subject")]
}

/// How many calls an idle key admits at once at `count` a second.
pub fn at_once(algorithm: Algorithm, count: usize) -> usize {
    match algorithm {
        Algorithm::LeakyBucket | Algorithm::SmoothWarmingUp => 1,
        Algorithm::SmoothBursty => count + 1,
        _ => count,
    }
}

/// How many of `tries` are admitted.
pub fn admitted(call: Call<'_>, tries: usize) -> usize {
    (0..tries).filter(|_| call.try_acquire()).count()
}

/// Starts `threads` together, giving each its number, and adds up their results.
pub fn race(threads: usize, work: impl Fn(usize) -> usize + Sync) -> usize {
    let start = Barrier::new(threads);
    let run = |number| {
        start.wait();
        work(number)
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|number| scope.spawn(move || run(number))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}
