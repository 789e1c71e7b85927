//! Each algorithm as a value, so that a program links only those that it names.

use rillgate_core::algorithm::{Bucket, Fixed, Mechanism, Sliding, Time, Tokens, WORDS, WarmUp};
use rillgate_core::{Algorithm, Policy, Start};

use super::keys::{Keys, MakeKeys};
use super::limiter::{Act, act, act_keyed};

/// A rate algorithm. Those that end in _keyed also take keys, and more flash.
pub struct rillgate_core_algorithm {
    pub(super) algorithm: Algorithm,
    pub(super) parameters: fn(&Policy) -> [u64; WORDS],
    pub(super) act: Act,
    pub(super) keys: Option<MakeKeys>,
}

macro_rules! algorithm {
    ($algorithm:ident, $mechanism:ty) => {
        algorithm!($algorithm, $mechanism, act, None)
    };
    (keyed $algorithm:ident, $mechanism:ty) => {
        algorithm!($algorithm, $mechanism, act_keyed, Some(Keys::new))
    };
    ($algorithm:ident, $mechanism:ty, $act:ident, $keys:expr) => {
        rillgate_core_algorithm {
            algorithm: Algorithm::$algorithm,
            parameters: |policy| <$mechanism>::new(policy, Start::ZERO).to_words(),
            act: $act::<$mechanism>,
            keys: $keys,
        }
    };
}

/// Never more than the count in any span of the period.
#[unsafe(no_mangle)]
pub static rillgate_core_sliding_window: rillgate_core_algorithm =
    algorithm!(SlidingWindow, Sliding);
/// The same, for each key.
#[unsafe(no_mangle)]
pub static rillgate_core_sliding_window_keyed: rillgate_core_algorithm =
    algorithm!(keyed SlidingWindow, Sliding);

/// The same, with each unit free again after exactly one period.
#[unsafe(no_mangle)]
pub static rillgate_core_sliding_log: rillgate_core_algorithm = algorithm!(SlidingLog, Sliding);
/// The same, for each key.
#[unsafe(no_mangle)]
pub static rillgate_core_sliding_log_keyed: rillgate_core_algorithm =
    algorithm!(keyed SlidingLog, Sliding);

/// At most the count in the last `buckets` aligned buckets.
#[unsafe(no_mangle)]
pub static rillgate_core_sliding_counter: rillgate_core_algorithm =
    algorithm!(SlidingCounter, Sliding);
/// The same, for each key.
#[unsafe(no_mangle)]
pub static rillgate_core_sliding_counter_keyed: rillgate_core_algorithm =
    algorithm!(keyed SlidingCounter, Sliding);

/// The count in each period, starting from time zero.
#[unsafe(no_mangle)]
pub static rillgate_core_fixed_window: rillgate_core_algorithm = algorithm!(FixedWindow, Fixed);
/// The same, for each key.
#[unsafe(no_mangle)]
pub static rillgate_core_fixed_window_keyed: rillgate_core_algorithm =
    algorithm!(keyed FixedWindow, Fixed);

/// Holds a burst, and refills continuously.
#[unsafe(no_mangle)]
pub static rillgate_core_token_bucket: rillgate_core_algorithm =
    algorithm!(TokenBucket, Bucket<Tokens, true>);
/// The same, for each key.
#[unsafe(no_mangle)]
pub static rillgate_core_token_bucket_keyed: rillgate_core_algorithm =
    algorithm!(keyed TokenBucket, Bucket<Tokens, true>);

/// Even spacing.
#[unsafe(no_mangle)]
pub static rillgate_core_leaky_bucket: rillgate_core_algorithm =
    algorithm!(LeakyBucket, Bucket<Tokens, false>);
/// The same, for each key.
#[unsafe(no_mangle)]
pub static rillgate_core_leaky_bucket_keyed: rillgate_core_algorithm =
    algorithm!(keyed LeakyBucket, Bucket<Tokens, false>);

/// Guava's SmoothBursty, empty at time zero.
#[unsafe(no_mangle)]
pub static rillgate_core_smooth_bursty: rillgate_core_algorithm =
    algorithm!(SmoothBursty, Bucket<Time, false>);
/// The same, for each key.
#[unsafe(no_mangle)]
pub static rillgate_core_smooth_bursty_keyed: rillgate_core_algorithm =
    algorithm!(keyed SmoothBursty, Bucket<Time, false>);

/// Guava's SmoothWarmingUp.
#[unsafe(no_mangle)]
pub static rillgate_core_smooth_warming_up: rillgate_core_algorithm =
    algorithm!(SmoothWarmingUp, WarmUp);
/// The same, for each key.
#[unsafe(no_mangle)]
pub static rillgate_core_smooth_warming_up_keyed: rillgate_core_algorithm =
    algorithm!(keyed SmoothWarmingUp, WarmUp);
