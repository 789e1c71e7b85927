//! Why a rate and its options do not make a limit.

use core::fmt;

use super::{Algorithm, Rate};

/// A mistake in a limit's configuration. Its text names the option and says what to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it")]
pub enum PolicyError {
    UnknownAlgorithm,
    Period,
    TooFast,
    TooSlow,
    Unused { option: &'static str, algorithm: Algorithm, users: &'static [Algorithm] },
    Burst,
    Buckets,
    Queue,
    Warmup,
    ColdFactor,
    Fraction { algorithm: Algorithm },
    SlidingPeriod { algorithm: Algorithm },
    FixedPeriod,
    Calendar,
    Count { algorithm: Algorithm, most: u64 },
    PeriodChanged { from: Rate },
    Cells { least: usize },
}

impl PolicyError {
    /// The message without its particulars, which is all that a `const` context can print.
    pub const fn summary(&self) -> &'static str {
        match self {
            Self::UnknownAlgorithm => "there is no such algorithm",
            Self::Period => "the period is out of range: write one above zero, of 10 years at most",
            Self::TooFast => "the rate is too high: write 10_000_000_000/s or less",
            Self::TooSlow => {
                "the rate is too low: write 1/year or more, or 0/s to refuse everything"
            }
            Self::Unused { .. } => "an option is given that the algorithm does not use",
            Self::Burst => "burst is out of range: write a whole number from 1 to 2^40",
            Self::Buckets => "buckets is out of range: write a whole number from 1 to 1000",
            Self::Queue => "queue is out of range: write a whole number from 0 to 2^40",
            Self::Warmup => {
                "smooth_warming_up needs a warmup: write a duration above zero, of a year at most"
            }
            Self::ColdFactor => "cold_factor is out of range: write a number from 1 to 1000",
            Self::Fraction { .. } => "a window needs a whole count",
            Self::SlidingPeriod { .. } => "a sliding period is 2 ms or more, in whole microseconds",
            Self::FixedPeriod => {
                "the period is too short for fixed_window: write 1us or more, or use token_bucket"
            }
            Self::Calendar => {
                "fixed_window does not follow the calendar: write 30days or 365days for a window \
                 of that length, or use sliding_window"
            }
            Self::Count { .. } => "the count is too high for a window of this period",
            Self::PeriodChanged { .. } => "a window's period cannot change",
            Self::Cells { .. } => {
                "CELLS does not suit the limit: write buckets + 2 for a window, buckets + 1 for a \
                 counter, and the count + 1, up to 1002, for a log"
            }
        }
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UnknownAlgorithm => {
                write!(f, "{}: write {}", self.summary(), AnyOf(&Algorithm::ALL))
            }
            Self::Unused { option, algorithm, users } => write!(
                f,
                "{option} is not an option of {algorithm}: leave it out, or set algorithm to {}",
                AnyOf(users)
            ),
            Self::Fraction { algorithm } => write!(
                f,
                "{algorithm} needs a whole count: write 1/2s for 0.5/s, or use token_bucket"
            ),
            Self::SlidingPeriod { algorithm } => write!(
                f,
                "the period does not suit {algorithm}: write 2ms or more, in whole microseconds, \
                 or use token_bucket"
            ),
            Self::Count { algorithm, most } => write!(
                f,
                "the count is too high for {algorithm} over this period: write {most} or less, or \
                 use token_bucket"
            ),
            Self::PeriodChanged { from } => write!(
                f,
                "{}: write the new count over the period of {from}, or make a new limiter",
                self.summary()
            ),
            Self::Cells { least } => write!(f, "CELLS does not suit the limit: write {least}"),
            _ => f.write_str(self.summary()),
        }
    }
}

impl core::error::Error for PolicyError {}

/// Prints `a, b or c`.
struct AnyOf(&'static [Algorithm]);

impl fmt::Display for AnyOf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, algorithm) in self.0.iter().enumerate() {
            let joint = match self.0.len() - index {
                1 => "",
                2 => " or ",
                _ => ", ",
            };
            write!(f, "{algorithm}{joint}")?;
        }
        Ok(())
    }
}
