//! An algorithm, a rate and options that have been checked together.

use core::fmt;
use core::str::FromStr;
use core::time::Duration;

use super::PolicyError;
use super::rate::{ONE, Rate, nanoseconds};
use crate::algorithm::Sliding;
use crate::time::{MICROSECOND, MILLISECOND, YEAR};

/// The largest burst, queue or window count: 2⁴⁰.
pub const MAX_COUNT: u64 = 1 << 40;

/// The most buckets in a window.
pub const MAX_BUCKETS: u32 = 1000;

/// How a rate is enforced. `N` is the rate's count and `P` its period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// Never more than `N` in any span of `P`. A unit is free again at most `P / buckets` late.
    SlidingWindow,
    /// Never more than `N` in any span of `P`. A unit is free again after `P`.
    SlidingLog,
    /// At most `N` in the current bucket and the `buckets - 1` before it.
    SlidingCounter,
    /// `N` in each aligned window of `P`. `2N` can pass across an edge.
    FixedWindow,
    /// Holds `burst` and refills continuously. A call goes when its cost is in the bucket.
    TokenBucket,
    /// Even spacing. A call goes when the calls before it have drained.
    LeakyBucket,
    /// Guava's `SmoothBursty`: stores idle time, and the next caller pays for this one.
    SmoothBursty,
    /// Guava's `SmoothWarmingUp`: starts slow and reaches the rate over `warmup`.
    SmoothWarmingUp,
}

impl Algorithm {
    /// Every algorithm.
    pub const ALL: [Self; 8] = [
        Self::SlidingWindow,
        Self::SlidingLog,
        Self::SlidingCounter,
        Self::FixedWindow,
        Self::TokenBucket,
        Self::LeakyBucket,
        Self::SmoothBursty,
        Self::SmoothWarmingUp,
    ];

    /// The name that configuration uses, such as `token_bucket`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::SlidingWindow => "sliding_window",
            Self::SlidingLog => "sliding_log",
            Self::SlidingCounter => "sliding_counter",
            Self::FixedWindow => "fixed_window",
            Self::TokenBucket => "token_bucket",
            Self::LeakyBucket => "leaky_bucket",
            Self::SmoothBursty => "smooth_bursty",
            Self::SmoothWarmingUp => "smooth_warming_up",
        }
    }

    /// Whether this counts calls in a window. Windows take no reservations.
    pub const fn is_window(self) -> bool {
        self.is_sliding() || matches!(self, Self::FixedWindow)
    }

    const fn is_sliding(self) -> bool {
        matches!(self, Self::SlidingWindow | Self::SlidingLog | Self::SlidingCounter)
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Reads a name in any letter case, with `_`, `-`, a space or nothing between its words.
impl FromStr for Algorithm {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        fn letters(text: &str) -> impl Iterator<Item = char> {
            let letters = text.chars().filter(|&c| !c.is_whitespace() && c != '_' && c != '-');
            letters.map(|c| c.to_ascii_lowercase())
        }
        let named = Self::ALL.into_iter().find(|known| letters(known.name()).eq(letters(text)));
        named.ok_or(PolicyError::UnknownAlgorithm)
    }
}

/// Everything about a limit but its rate. `None` means the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// By default `token_bucket` if there is a `burst` or the count has a fraction, and
    /// otherwise `sliding_window`.
    pub algorithm: Option<Algorithm>,
    /// What a `token_bucket` holds (by default the count), or a `smooth_bursty` stores (by
    /// default a second's worth).
    pub burst: Option<u64>,
    /// Whether a `token_bucket` is empty when it is made.
    pub start_empty: bool,
    /// How many parts a `sliding_window` or `sliding_counter` divides its period into (10).
    pub buckets: Option<u32>,
    /// How many units a reservation on a `leaky_bucket` may wait behind (any number).
    pub queue: Option<u64>,
    /// How long a `smooth_warming_up` takes to reach its rate. It has no default.
    pub warmup: Option<Duration>,
    /// How many times slower a cold `smooth_warming_up` is, in thousandths (3000).
    pub cold_factor_thousandths: Option<u32>,
}

impl Options {
    /// Every default.
    pub const DEFAULT: Self = Self {
        algorithm: None,
        burst: None,
        start_empty: false,
        buckets: None,
        queue: None,
        warmup: None,
        cold_factor_thousandths: None,
    };

    /// `algorithm`, with its defaults.
    pub const fn of(algorithm: Algorithm) -> Self {
        Self { algorithm: Some(algorithm), ..Self::DEFAULT }
    }
}

/// One limit, known to be valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    algorithm: Algorithm,
    rate: Rate,
    options: Options,
}

/// Returns the error unless the condition holds. `?` is not available in a `const fn`.
macro_rules! ensure {
    ($condition:expr, $error:expr) => {
        if !$condition {
            return Err($error);
        }
    };
}

/// `Option::unwrap_or`, for a `const fn`.
const fn or<T: Copy>(option: Option<T>, default: T) -> T {
    match option {
        Some(value) => value,
        None => default,
    }
}

impl Policy {
    /// Checks that `rate` and `options` make a limit.
    // Inlined, so that firmware links only the checks of the algorithm and options that it has.
    #[inline(always)]
    pub const fn new(rate: Rate, options: Options) -> Result<Self, PolicyError> {
        let algorithm = match options.algorithm {
            Some(algorithm) => algorithm,
            None if options.burst.is_some() || !rate.is_whole() => Algorithm::TokenBucket,
            None => Algorithm::SlidingWindow,
        };
        let policy = Self { algorithm, rate, options };
        match (policy.check_rate(), policy.check_use(), policy.check_options()) {
            (Err(error), ..) | (_, Err(error), _) | (.., Err(error)) => Err(error),
            _ if algorithm.is_window() => policy.check_window(),
            _ => Ok(policy),
        }
    }

    /// This limit at another rate and, if one is given, another burst.
    pub const fn with_rate(&self, mut rate: Rate, burst: Option<u64>) -> Result<Self, PolicyError> {
        if self.algorithm.is_window() && rate.period != self.rate.period {
            // Nothing per second is nothing per minute too, so `0/s` can switch off any limit.
            ensure!(rate.is_zero(), PolicyError::PeriodChanged { from: self.rate });
            rate = Rate { count: 0, ..self.rate };
        }
        let burst = if burst.is_some() { burst } else { self.options.burst };
        Self::new(rate, Options { algorithm: Some(self.algorithm), burst, ..self.options })
    }

    /// The algorithm, given or chosen by default.
    pub const fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The rate.
    pub const fn rate(&self) -> Rate {
        self.rate
    }

    /// The options as they were given.
    pub const fn options(&self) -> &Options {
        &self.options
    }

    /// All that is fixed for a limit's life but its algorithm, with defaults filled in. Limits of
    /// one algorithm and shape read each other's states.
    pub const fn shape(&self) -> [u64; 7] {
        let has_burst = self.options.burst.is_some();
        [
            if self.algorithm.is_window() { self.rate.period } else { 0 },
            self.buckets() as u64,
            self.queue(),
            self.warmup(),
            self.cold_factor() as u64,
            self.options.start_empty as u64,
            // With a burst it counts in tokens, and without one in time.
            (has_burst && matches!(self.algorithm, Algorithm::SmoothBursty)) as u64,
        ]
    }

    /// All that can change, as plain words: the count, the period, and the burst or zero.
    pub const fn setting(&self) -> [u64; 4] {
        let Rate { count, period, .. } = self.rate;
        [count as u64, (count >> 64) as u64, period, or(self.options.burst, 0)]
    }

    /// This limit with another [`setting`](Self::setting).
    pub const fn with_setting(&self, setting: [u64; 4]) -> Result<Self, PolicyError> {
        let [low, high, period, burst] = setting;
        let rate = Rate { count: (high as u128) << 64 | low as u128, period, calendar: false };
        let burst = if burst == 0 { None } else { Some(burst) };
        Self::new(rate, Options { algorithm: Some(self.algorithm), burst, ..self.options })
    }

    /// No less than the nanoseconds in which a key that is not in debt drains. A rate of zero,
    /// which drains nothing, counts as a count of one.
    pub fn drain_time(&self) -> u64 {
        let periods = (u128::from(self.burst()) * ONE).checked_div(self.rate.count).unwrap_or(0);
        let time = (periods + 1).saturating_mul(self.rate.period.into());
        u64::try_from(time).unwrap_or(u64::MAX).saturating_add(self.warmup())
    }

    /// What the rate allows in `span`, held to between 1 and the most that one call can cost.
    pub fn portion(&self, span: Duration) -> u64 {
        let share = self.rate.speed(0).times_up_to(nanoseconds(span), u64::MAX.into()) as u64;
        let has_most = self.algorithm.is_window() || self.algorithm == Algorithm::TokenBucket;
        share.min(if has_most { self.burst() } else { u64::MAX }).max(1)
    }

    /// What a token bucket holds.
    #[inline(always)]
    pub const fn burst(&self) -> u64 {
        match self.options.burst {
            Some(burst) => burst,
            None if self.rate.count < ONE => 1,
            None => self.rate.count(),
        }
    }

    /// How many parts a sliding window or counter divides its period into.
    pub const fn buckets(&self) -> u32 {
        or(self.options.buckets, 10)
    }

    pub(crate) const fn queue(&self) -> u64 {
        or(self.options.queue, u64::MAX)
    }

    /// The warm-up in nanoseconds, or zero.
    pub const fn warmup(&self) -> u64 {
        nanoseconds(or(self.options.warmup, Duration::ZERO))
    }

    /// The cold factor, in thousandths.
    pub const fn cold_factor(&self) -> u32 {
        or(self.options.cold_factor_thousandths, 3000)
    }

    const fn check_rate(&self) -> Result<(), PolicyError> {
        let Rate { count, period, .. } = self.rate;
        ensure!(period != 0 && period <= 10 * YEAR, PolicyError::Period);
        let one_a_nanosecond = period as u128 * ONE;
        ensure!(count <= 10 * one_a_nanosecond, PolicyError::TooFast);
        let in_a_year = (count + 1).saturating_mul(YEAR as u128);
        ensure!(count == 0 || in_a_year > one_a_nanosecond, PolicyError::TooSlow);
        Ok(())
    }

    #[inline(always)]
    const fn check_use(&self) -> Result<(), PolicyError> {
        use Algorithm::*;
        let (algorithm, options) = (self.algorithm, &self.options);
        macro_rules! only {
            ($option:literal if $given:expr, $first:ident $(| $second:ident)?) => {
                ensure!(
                    !$given || matches!(algorithm, $first $(| $second)?),
                    PolicyError::Unused { option: $option, algorithm, users: &[$first $(, $second)?] }
                )
            };
        }
        only!("burst" if options.burst.is_some(), TokenBucket | SmoothBursty);
        only!("start_empty" if options.start_empty, TokenBucket);
        only!("buckets" if options.buckets.is_some(), SlidingWindow | SlidingCounter);
        only!("queue" if options.queue.is_some(), LeakyBucket);
        only!("warmup" if options.warmup.is_some(), SmoothWarmingUp);
        only!("cold_factor" if options.cold_factor_thousandths.is_some(), SmoothWarmingUp);
        Ok(())
    }

    #[inline(always)]
    const fn check_options(&self) -> Result<(), PolicyError> {
        if self.options.burst.is_some() || matches!(self.algorithm, Algorithm::TokenBucket) {
            ensure!(matches!(self.burst(), 1..=MAX_COUNT), PolicyError::Burst);
        }
        ensure!(matches!(self.buckets(), 1..=MAX_BUCKETS), PolicyError::Buckets);
        ensure!(or(self.options.queue, 0) <= MAX_COUNT, PolicyError::Queue);
        if matches!(self.algorithm, Algorithm::SmoothWarmingUp) {
            ensure!(matches!(self.warmup(), 1..=YEAR), PolicyError::Warmup);
            ensure!(matches!(self.cold_factor(), 1_000..=1_000_000), PolicyError::ColdFactor);
        }
        Ok(())
    }

    const fn check_window(self) -> Result<Self, PolicyError> {
        let (algorithm, rate) = (self.algorithm, self.rate);
        ensure!(rate.is_whole(), PolicyError::Fraction { algorithm });
        let most = if algorithm.is_sliding() {
            let is_fine = rate.period >= 2 * MILLISECOND && rate.period.is_multiple_of(MICROSECOND);
            ensure!(is_fine, PolicyError::SlidingPeriod { algorithm });
            Sliding::most(&self)
        } else {
            ensure!(!rate.calendar, PolicyError::Calendar);
            ensure!(rate.period >= MICROSECOND, PolicyError::FixedPeriod);
            MAX_COUNT
        };
        ensure!(rate.count() <= most, PolicyError::Count { algorithm, most });
        Ok(self)
    }
}
