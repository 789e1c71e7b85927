//! Small uses of the core. The runner links each alone, to measure it.

#![no_std]

mod runtime;

use core::hint::black_box;
use core::time::Duration;

use rillgate_core::algorithm::{Sliding, Steady};
use rillgate_core::breaker::Verdict;
use rillgate_core::*;

const RATE: Rate = Rate::per_second(10);
const SECRET: Secret = Secret::new(0x5eed);

/// An exported function with one static, which has a section to itself so that it is linked alone.
macro_rules! parts {
    ($($name:ident: $type:ty = $new:expr, |$it:ident, $now:pat_param, $cost:pat_param| $call:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($now: u64, $cost: u64) -> bool {
            #[unsafe(link_section = concat!(".data.", stringify!($name)))]
            static IT: $type = $new;
            let $it = &IT;
            $call
        }
    )*};
}

macro_rules! limiters {
    ($($name:ident: $type:ty = $new:expr;)*) => {
        parts! { $($name: $type = $new, |it, now, cost| it.try_acquire(now, cost);)* }
    };
}

limiters! {
    sliding_window: SlidingWindow = SlidingWindow::new(RATE);
    sliding_log: SlidingLog<11> = SlidingLog::new(RATE);
    sliding_counter: SlidingCounter = SlidingCounter::new(RATE);
    fixed_window: FixedWindow = FixedWindow::new(RATE);
    token_bucket: TokenBucket = TokenBucket::new(RATE, 10);
    leaky_bucket: LeakyBucket = LeakyBucket::new(RATE);
    smooth_bursty: SmoothBursty = SmoothBursty::new(RATE);
    smooth_warming_up: SmoothWarmingUp = SmoothWarmingUp::new(RATE, Duration::from_secs(1));
}

parts! {
    token_bucket_keyed: Keyed<Steady, 0, 4> = TokenBucket::new(RATE, 10).keyed(SECRET),
        |it, now, cost| it.key(black_box(&b"key"[..])).try_acquire(now, cost);
    sliding_window_keyed: Keyed<Sliding, 12, 4> = <SlidingWindow>::new(RATE).keyed(SECRET),
        |it, now, cost| it.key(black_box(&b"key"[..])).try_acquire(now, cost);
    semaphore: Semaphore = Semaphore::new(10), |it, _, cost| it.try_acquire(cost).is_some();
    breaker: CircuitBreaker = CircuitBreaker::new(breaker::BreakerOptions::DEFAULT), |it, now, _| {
        let circuit = it.circuit();
        circuit.admit(&now).map(|(ticket, _)| circuit.record(&now, ticket, Verdict::Failure)).is_ok()
    };
    ticks: Ticks = Ticks::new(32_768, || black_box(0)), |it, now, _| it.now() > now;
}
