//! A type for each algorithm.
//!
//! Each counts its time from zero, and dereferences to a [`Single`], which has the calls.

use core::ops::Deref;
use core::time::Duration;

use super::{Keyed, Single};
use crate::algorithm::{Bucket, Fixed, Sliding, Steady, Time, Tokens, WarmUp};
use crate::time::YEAR;
use crate::{Algorithm, MAX_COUNT, Options, Policy, PolicyError, Rate, Secret, Start};

macro_rules! named {
    ($(
        $(#[$doc:meta])*
        $name:ident $(<$CELLS:ident $(= $default:literal)?>)? ($source:ty, $cells:tt);
        fn new($rate:ident $(, $option:ident: $type:ty)*)
    )*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        #[repr(transparent)]
        pub struct $name $(<const $CELLS: usize $(= $default)?>)? (Single<$source, $cells>);

        impl $(<const $CELLS: usize>)? $name $(<$CELLS>)? {
            /// Makes the limiter, with defaults for the other options.
            ///
            /// # Panics
            ///
            /// If the configuration is bad, which in a `static` fails the build. Use
            /// [`try_new`](Self::try_new) at run time.
            pub const fn new($rate: Rate $(, $option: $type)*) -> Self {
                Self::with($rate, Options { $($option: Some($option),)* ..Options::DEFAULT })
            }

            /// Makes the limiter with any options. It panics as [`new`](Self::new) does.
            #[allow(clippy::panic, reason = "this is how a const constructor fails the build")]
            pub const fn with(rate: Rate, options: Options) -> Self {
                match Self::try_new(rate, options) {
                    Ok(limiter) => limiter,
                    Err(error) => panic!("{}", error.summary()),
                }
            }

            /// Makes the limiter, or says what is wrong. `options.algorithm` is not read.
            pub const fn try_new(rate: Rate, options: Options) -> Result<Self, PolicyError> {
                match policy(Algorithm::$name, rate, options, $cells) {
                    Ok(policy) => Ok(Self(Single::new(<$source>::new(&policy, Start::ZERO)))),
                    Err(error) => Err(error),
                }
            }

            /// See [`Single::keyed`].
            pub const fn keyed<const GROUPS: usize>(
                &self,
                secret: Secret,
            ) -> Keyed<$source, $cells, GROUPS> {
                self.0.keyed(secret)
            }
        }

        impl $(<const $CELLS: usize>)? Deref for $name $(<$CELLS>)? {
            type Target = Single<$source, $cells>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    )*};
}

named! {
    /// Never more than the count in any span of the period. `CELLS` is `buckets + 2`.
    SlidingWindow<CELLS = 12>(Sliding, CELLS);
    fn new(rate)

    /// The same bound as [`SlidingWindow`], with each unit free after exactly one period. `CELLS`
    /// is the count plus one, and need never be above 1002.
    SlidingLog<CELLS>(Sliding, CELLS);
    fn new(rate)

    /// At most the count in the last `buckets` aligned buckets. `CELLS` is `buckets + 1`.
    SlidingCounter<CELLS = 11>(Sliding, CELLS);
    fn new(rate)

    /// The count in each period, starting from time zero.
    FixedWindow(Fixed, 0);
    fn new(rate)

    /// Holds `burst` and refills continuously.
    TokenBucket(Steady, 0);
    fn new(rate, burst: u64)

    /// Even spacing, with no burst.
    LeakyBucket(Bucket<Tokens, false>, 0);
    fn new(rate)

    /// Guava's `SmoothBursty`: empty at time zero, and stores up to a second of permits.
    SmoothBursty(Bucket<Time, false>, 0);
    fn new(rate)

    /// Guava's `SmoothWarmingUp`: starts cold and reaches its rate over `warmup`.
    SmoothWarmingUp(WarmUp, 0);
    fn new(rate, warmup: Duration)
}

impl TokenBucket {
    /// What [`new`](Self::new) makes of `count` per `period` nanoseconds, or `None` where it would
    /// panic. At run time this takes much less flash than [`try_new`](Self::try_new).
    #[inline]
    pub const fn from_integers(count: u64, period: u64, burst: u64) -> Option<Self> {
        let is_valid = (period != 0 && period <= 10 * YEAR)
            && count <= 10 * period
            && (count == 0 || count >= 10 || count * YEAR >= period)
            && matches!(burst, 1..=MAX_COUNT);
        if is_valid { Some(Self(Single::new(Steady::whole(count, period, burst)))) } else { None }
    }
}

/// A policy for `algorithm` whose ring fits in `cells`.
#[inline(always)]
const fn policy(
    algorithm: Algorithm,
    rate: Rate,
    options: Options,
    cells: usize,
) -> Result<Policy, PolicyError> {
    match Policy::new(rate, Options { algorithm: Some(algorithm), ..options }) {
        Ok(policy) => match Sliding::check_cells(&policy, cells) {
            Ok(()) => Ok(policy),
            Err(error) => Err(error),
        },
        error => error,
    }
}
