//! When a breaker trips, and how it recovers.

use core::fmt;
use core::time::Duration;

use super::head::{MAX_PROBES, MAX_STREAK};
use super::window::{BUCKETS, Totals};
use crate::config::nanoseconds;
use crate::ratio::{Ratio, Round};
use crate::time::{MILLISECOND, Origin, Start, YEAR};

/// A rate of 100%.
pub const MILLION: u32 = 1_000_000;

/// A breaker's options. It trips on whichever of its four conditions holds first, and a
/// condition that is zero is off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BreakerOptions {
    /// The share of the window's calls that failed, in millionths.
    pub failure_rate: u32,
    /// How many of the window's calls failed.
    pub failure_count: u32,
    /// The share of the window's calls that were slow, in millionths.
    pub slow_rate: u32,
    /// How many calls failed in a row, however long they took and however few they are.
    pub consecutive_failures: u32,
    /// A call that takes longer than this is slow. It goes with `slow_rate`.
    pub slow_after: Option<Duration>,
    /// How many calls the window must hold before it is judged.
    pub min_calls: u32,
    /// How far back calls count. It moves in tenths.
    pub window: Duration,
    /// How long a breaker that has tripped refuses every call.
    pub open_for: Duration,
    /// How many calls are then let through, all of which must succeed for it to close.
    pub probes: u32,
    /// How long a probe may go without a result before another takes its place.
    pub probe_timeout: Duration,
}

impl BreakerOptions {
    /// Hystrix's defaults: half of at least 20 calls in 10 s, and open for 5 s. Twenty failures
    /// in a row trip it too, which protects callers too slow to fill the window.
    pub const DEFAULT: Self = Self {
        failure_rate: MILLION / 2,
        failure_count: 0,
        slow_rate: 0,
        consecutive_failures: 20,
        slow_after: None,
        min_calls: 20,
        window: Duration::from_secs(10),
        open_for: Duration::from_secs(5),
        probes: 1,
        probe_timeout: Duration::from_secs(30),
    };
}

/// A bad option. Its text names the option and says what to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OptionError(pub &'static str);

impl fmt::Display for OptionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl core::error::Error for OptionError {}

/// A breaker's options, known to be valid. Its keys' states are elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct Breaker {
    pub(super) options: BreakerOptions,
    pub(super) origin: Origin,
    /// Buckets per nanosecond.
    pace: Ratio,
}

impl Breaker {
    /// Checks the options of a breaker that is made at `start`.
    pub const fn new(options: BreakerOptions, start: Start) -> Result<Self, OptionError> {
        let window = nanoseconds(options.window);
        let problem = if options.failure_rate > MILLION {
            "failure_rate is out of range: write a share above 0 and up to 1, such as 0.5"
        } else if options.slow_rate > MILLION {
            "slow_rate is out of range: write a share above 0 and up to 1, such as 0.5"
        } else if options.slow_after.is_some() != (options.slow_rate > 0) {
            "slow_after and slow_rate go together: write both, or neither"
        } else if options.consecutive_failures > MAX_STREAK {
            "consecutive_failures is out of range: write a million or less"
        } else if options.min_calls == 0 {
            "min_calls is out of range: write 1 or more"
        } else if window < BUCKETS * MILLISECOND || window > YEAR {
            "window is out of range: write a duration from 10 ms to a year"
        } else if !matches!(nanoseconds(options.open_for), 1..=YEAR) {
            "open_for is out of range: write a duration above zero, of a year at most"
        } else if !matches!(options.probes, 1..=MAX_PROBES) {
            "probes is out of range: write a whole number from 1 to 60"
        } else if !matches!(nanoseconds(options.probe_timeout), 1..=YEAR) {
            "probe_timeout is out of range: write a duration above zero, of a year at most"
        } else {
            let pace = Ratio::new(BUCKETS as u128, window as u128, 0, Round::Up);
            return Ok(Self { options, origin: start.origin(), pace });
        };
        Err(OptionError(problem))
    }

    /// The same breaker, made at another `start`.
    pub const fn made_at(self, start: Start) -> Self {
        Self { origin: start.origin(), ..self }
    }

    /// The options.
    pub const fn options(&self) -> &BreakerOptions {
        &self.options
    }

    #[inline]
    pub(super) fn bucket(&self, now: u64) -> u64 {
        self.pace.shrinks(self.origin.elapsed(now))
    }

    /// `duration` after `now`, counted from the origin.
    pub(super) fn deadline(&self, now: u64, duration: Duration) -> u64 {
        self.origin.elapsed(now) + nanoseconds(duration)
    }

    /// Whether a window with these totals trips the breaker.
    pub(super) fn is_tripped_by(&self, Totals { calls, failed, slow }: Totals) -> bool {
        let BreakerOptions { failure_rate, failure_count, slow_rate, min_calls, .. } = self.options;
        let reaches = |part: u64, rate: u32| {
            rate != 0 && part * u64::from(MILLION) >= calls * u64::from(rate)
        };
        calls >= min_calls.into()
            && (reaches(failed, failure_rate)
                || reaches(slow, slow_rate)
                || failure_count != 0 && failed >= failure_count.into())
    }
}
