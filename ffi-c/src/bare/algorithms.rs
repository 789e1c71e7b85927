//! Each algorithm as a value, so that a program links only those that it names.

use rillgate_core::algorithm::{Bucket, Fixed, Mechanism, Sliding, Time, Tokens, WORDS, WarmUp};
use rillgate_core::{Algorithm, Policy, Start};

use super::limiter::{Act, act};

/// One of the eight below. The hosted algorithm of the same name says what it does.
pub struct rillgate_core_algorithm {
    pub(super) algorithm: Algorithm,
    pub(super) parameters: fn(&Policy) -> [u64; WORDS],
    pub(super) act: Act,
}

macro_rules! algorithm {
    ($algorithm:ident, $mechanism:ty) => {
        rillgate_core_algorithm {
            algorithm: Algorithm::$algorithm,
            parameters: |policy| <$mechanism>::new(policy, Start::ZERO).to_words(),
            act: act::<$mechanism>,
        }
    };
}

/// Never more than the count in any span of the period.
#[unsafe(no_mangle)]
pub static rillgate_core_sliding_window: rillgate_core_algorithm =
    algorithm!(SlidingWindow, Sliding);

/// The same, with each unit free again after exactly one period.
#[unsafe(no_mangle)]
pub static rillgate_core_sliding_log: rillgate_core_algorithm = algorithm!(SlidingLog, Sliding);

/// At most the count in the last `buckets` aligned buckets.
#[unsafe(no_mangle)]
pub static rillgate_core_sliding_counter: rillgate_core_algorithm =
    algorithm!(SlidingCounter, Sliding);

/// The count in each period, starting from time zero.
#[unsafe(no_mangle)]
pub static rillgate_core_fixed_window: rillgate_core_algorithm = algorithm!(FixedWindow, Fixed);

/// Holds a burst, and refills continuously.
#[unsafe(no_mangle)]
pub static rillgate_core_token_bucket: rillgate_core_algorithm =
    algorithm!(TokenBucket, Bucket<Tokens, true>);

/// Even spacing.
#[unsafe(no_mangle)]
pub static rillgate_core_leaky_bucket: rillgate_core_algorithm =
    algorithm!(LeakyBucket, Bucket<Tokens, false>);

/// Guava's SmoothBursty, empty at time zero.
#[unsafe(no_mangle)]
pub static rillgate_core_smooth_bursty: rillgate_core_algorithm =
    algorithm!(SmoothBursty, Bucket<Time, false>);

/// Guava's SmoothWarmingUp.
#[unsafe(no_mangle)]
pub static rillgate_core_smooth_warming_up: rillgate_core_algorithm =
    algorithm!(SmoothWarmingUp, WarmUp);
