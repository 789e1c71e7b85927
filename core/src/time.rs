//! Time, which the caller supplies as nanoseconds on any monotonic scale.

/// The instant of something that will never happen.
pub const NEVER: u64 = u64::MAX;

/// How long a limiter keeps time after it is made: 70 years. Nothing more is freed after that.
pub const MAX_TIME: u64 = 70 * YEAR;

pub(crate) const MICROSECOND: u64 = 1_000;
pub(crate) const MILLISECOND: u64 = 1_000 * MICROSECOND;
pub(crate) const SECOND: u64 = 1_000 * MILLISECOND;
pub(crate) const MINUTE: u64 = 60 * SECOND;
pub(crate) const HOUR: u64 = 60 * MINUTE;
pub(crate) const DAY: u64 = 24 * HOUR;
pub(crate) const YEAR: u64 = 365 * DAY;

/// Where a call gets its time: a `u64` of nanoseconds, or a function that reads one.
///
/// A stale time never lets a decision exceed its limit. A refund is different: it must know of
/// every decision before it, so give it a function whenever other threads or interrupts share
/// the limiter. So must every call on a [`Live`](crate::live::Live) limit whose rate may change.
pub trait Clock {
    /// The time of this call.
    fn now(&self) -> u64;

    /// A fresh reading, no earlier than any that another caller has already used.
    fn latest(&self) -> u64 {
        self.now()
    }
}

impl Clock for u64 {
    #[inline]
    fn now(&self) -> u64 {
        *self
    }
}

impl<F: Fn() -> u64> Clock for F {
    #[inline]
    fn now(&self) -> u64 {
        self()
    }
}

/// When a limiter was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Start {
    /// The limiter's clock at that moment.
    pub now: u64,
    /// The same moment, counted from the zero that windows are aligned to.
    pub wall: u64,
}

impl Start {
    /// A limiter that has existed since its clock read zero.
    pub const ZERO: Self = Self { now: 0, wall: 0 };

    /// The moment itself, as an origin.
    pub(crate) const fn origin(self) -> Origin {
        Origin(self.now as i64)
    }

    /// The start of the aligned `period` that this moment falls in.
    pub(crate) const fn aligned(self, period: u64) -> Origin {
        let phase = match self.wall.checked_rem(period) {
            Some(phase) => phase,
            None => 0,
        };
        Origin(self.now.wrapping_sub(phase) as i64)
    }
}

/// The instant that a state counts its time from. It may precede the clock's zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin(pub i64);

impl Origin {
    /// The time from here to `now`, held between zero and [`MAX_TIME`].
    #[inline]
    pub fn elapsed(self, now: u64) -> u64 {
        let elapsed = now.wrapping_sub(self.0 as u64);
        if elapsed <= MAX_TIME {
            return elapsed;
        }
        core::hint::cold_path();
        if i128::from(now) < self.0.into() { 0 } else { MAX_TIME }
    }

    /// The instant at which `elapsed` will have passed.
    #[inline]
    pub fn after(self, elapsed: u64) -> u64 {
        if elapsed > MAX_TIME {
            return NEVER;
        }
        elapsed.saturating_add_signed(self.0)
    }
}
