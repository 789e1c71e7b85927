//! A count per period.

use core::fmt;
use core::time::Duration;

use crate::ratio::{Ratio, Round};
use crate::time::{DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};

/// Counts are kept to this many decimal places.
pub(super) const DECIMALS: u32 = 18;

/// A count of one.
pub(super) const ONE: u128 = 10u128.pow(DECIMALS);

/// A count per period, such as 100 per minute. [`Rates`](crate::Rates) reads them from text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// In units of 10⁻¹⁸.
    pub(super) count: u128,
    /// In nanoseconds.
    pub(crate) period: u64,
    /// Whether the period was written in months or years.
    pub(super) calendar: bool,
}

impl Rate {
    /// `count` per `period`.
    pub const fn new(count: u64, period: Duration) -> Self {
        Self::per(count, nanoseconds(period))
    }

    /// `count` per second.
    pub const fn per_second(count: u64) -> Self {
        Self::per(count, SECOND)
    }

    /// `count` per minute.
    pub const fn per_minute(count: u64) -> Self {
        Self::per(count, MINUTE)
    }

    /// `count` per hour.
    pub const fn per_hour(count: u64) -> Self {
        Self::per(count, HOUR)
    }

    /// `count` per day.
    pub const fn per_day(count: u64) -> Self {
        Self::per(count, DAY)
    }

    const fn per(count: u64, period: u64) -> Self {
        Self { count: count as u128 * ONE, period, calendar: false }
    }

    /// The count, rounded down.
    pub const fn count(self) -> u64 {
        (self.count / ONE) as u64
    }

    /// The period.
    pub const fn period(self) -> Duration {
        Duration::from_nanos(self.period)
    }

    /// The rate exactly: so many units in so many nanoseconds.
    pub const fn fraction(self) -> (u128, u128) {
        (self.count, self.period as u128 * ONE)
    }

    /// Whether the count has no fraction.
    pub const fn is_whole(self) -> bool {
        self.count.is_multiple_of(ONE)
    }

    /// Whether this rate refuses everything.
    pub const fn is_zero(self) -> bool {
        self.count == 0
    }

    /// Units per nanosecond, times `2^scale`. Rounded up, so that a unit is there when it is due.
    pub(crate) const fn speed(self, scale: u32) -> Ratio {
        Ratio::new(self.count, self.period as u128 * ONE, scale as i32, Round::Up)
    }

    /// Nanoseconds per unit, times `2^scale`. Rounded down, for the same reason.
    pub(crate) const fn interval(self, scale: u32) -> Ratio {
        Ratio::new(self.period as u128 * ONE, self.count, scale as i32, Round::Down)
    }
}

/// A duration in nanoseconds, or the most there can be.
pub(crate) const fn nanoseconds(duration: Duration) -> u64 {
    duration.as_secs().saturating_mul(SECOND).saturating_add(duration.subsec_nanos() as u64)
}

/// Text that parses back to the same count and period: `100/minute`, `0.5/second`, `5/100ms`.
impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.count())?;
        let (mut fraction, mut places) = (self.count % ONE, DECIMALS as usize);
        if fraction != 0 {
            while fraction.is_multiple_of(10) {
                (fraction, places) = (fraction / 10, places - 1);
            }
            write!(f, ".{fraction:0places$}")?;
        }
        let units = [
            (DAY, "day", "days"),
            (HOUR, "hour", "hours"),
            (MINUTE, "minute", "minutes"),
            (SECOND, "second", "s"),
            (MILLISECOND, "ms", "ms"),
            (MICROSECOND, "us", "us"),
        ];
        let unit = units.into_iter().find(|&(length, ..)| self.period.is_multiple_of(length));
        let (length, one, many) = unit.unwrap_or((1, "ns", "ns"));
        match self.period.checked_div(length).unwrap_or(0) {
            1 => write!(f, "/{one}"),
            multiple => write!(f, "/{multiple}{many}"),
        }
    }
}
