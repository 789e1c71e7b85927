//! All of the core in one function. The runner links it, to see what it pulls in.

#![no_std]

mod runtime;

use core::hint::black_box;
use core::num::NonZeroU32;

use rillgate_core::adaptive::Adaptive;
use rillgate_core::breaker::{Breaker, Circuit};
use rillgate_core::slot::Place;
use rillgate_core::*;

/// Shows that the runner finds a panic and a float where there are some.
#[unsafe(no_mangle)]
extern "C" fn careless(dividend: u32, divisor: u32) -> f32 {
    (dividend / divisor) as f32 * 0.1
}

/// A value that the compiler knows nothing about. Nothing here is ever run.
fn any<T>() -> T {
    // SAFETY: this is only linked.
    unsafe { black_box(core::ptr::dangling::<T>()).read_volatile() }
}

fn keep<T>(value: T) {
    black_box(&value);
}

macro_rules! every_call {
    ($limit:expr) => {{
        let limit = $limit;
        keep(limit.try_acquire(any::<u64>(), any()));
        keep(limit.decide(any::<u64>(), any()));
        keep(limit.peek(any::<u64>(), any()));
        keep(limit.charge(any::<u64>(), any()));
        keep(limit.reserve(any::<u64>(), any(), any()));
        limit.settle(any::<u64>(), any(), any());
        limit.reset();
    }};
}

macro_rules! every_limiter {
    ($($type:ty),*) => {$(
        if let Ok(limiter) = <$type>::try_new(any(), any()) {
            let keyed = limiter.keyed::<2>(any());
            every_call!(black_box(&limiter));
            every_call!(black_box(&keyed).key(any::<&[u8]>()));
            keyed.clear();
        }
    )*};
}

fn every_breaker_call(circuit: Circuit<'_, impl Place + Copy>) {
    keep(circuit.admit(&any::<u64>()));
    keep(circuit.record(&any::<u64>(), any(), any()));
    keep(circuit.state(any()));
    keep(circuit.force(any(), any()));
    keep(circuit.reset(any()));
}

/// Every call of every type, made at run time from arguments that could be anything.
#[unsafe(no_mangle)]
extern "C" fn everything() {
    keep(Rate::new(any(), any()));
    keep(Rates::parse(any()));
    keep(any::<&str>().parse::<Algorithm>());
    keep(any::<PolicyError>().summary());
    keep((any::<Secret>().hash(any::<&str>()), any::<Secret>().hash(any::<u64>())));
    every_limiter!(SlidingWindow, SlidingLog<11>, SlidingCounter, FixedWindow);
    every_limiter!(TokenBucket, LeakyBucket, SmoothBursty, SmoothWarmingUp);

    let (alone, keyed) = any::<(&Semaphore, &KeyedSemaphore<2>)>();
    keep((alone.try_acquire(any()), keyed.try_acquire(any::<&[u8]>(), any())));
    keep((alone.available(), keyed.available(any::<&[u8]>())));
    alone.resize(any());
    keyed.resize(any());

    if let Ok(breaker) = Breaker::new(any(), any()) {
        every_breaker_call(black_box(&CircuitBreaker::of(breaker)).circuit());
        every_breaker_call(black_box(&KeyedBreaker::<2>::of(breaker, any())).key(any::<&[u8]>()));
    }
    if let Ok(adaptive) = Adaptive::new(any()) {
        keep(black_box(&adaptive).record(any()));
        adaptive.set_limit(any());
        keep(adaptive.limit());
    }
    keep((&Ticks::with(any::<NonZeroU32>(), any::<fn() -> u32>())).now());
}
