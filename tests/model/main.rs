//! Seeded comparisons with an exact model.
//!
//! Each test plays random calls on random limiters, on a manual clock. A failure prints its seed,
//! the limiter and every step. `RILLGATE_SEEDS=17..18` plays one seed again, and a wide range
//! searches further than the default does.

/// One test for each algorithm named, which calls `$check` with it.
macro_rules! for_algorithms {
    ($name:ident, $check:expr) => {
        for_algorithms!($name, $check, sliding_window: SlidingWindow, sliding_log: SlidingLog,
            sliding_counter: SlidingCounter, fixed_window: FixedWindow, token_bucket: TokenBucket,
            leaky_bucket: LeakyBucket, smooth_bursty: SmoothBursty,
            smooth_warming_up: SmoothWarmingUp);
    };
    ($name:ident, $check:expr, buckets) => {
        for_algorithms!($name, $check, token_bucket: TokenBucket, leaky_bucket: LeakyBucket,
            smooth_bursty: SmoothBursty, smooth_warming_up: SmoothWarmingUp);
    };
    ($name:ident, $check:expr, $($test:ident: $algorithm:ident),+) => {
        mod $name {
            use super::*;
            $(#[test]
            fn $test() {
                $check(rillgate::Algorithm::$algorithm);
            })+
        }
    };
}

mod agreement;
mod bound;
mod config;
mod consistency;
mod exact;
mod long_run;
mod run;
mod shortest;
