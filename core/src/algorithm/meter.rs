//! The two units that a [`Bucket`](super::Bucket) can count in.
//!
//! They differ only when the rate changes: a debt in [`Tokens`] is paid off at the new rate, and
//! a debt in [`Time`] at the old one, as Guava has it.

use crate::Rate;
use crate::ratio::Ratio;
use crate::slot::MAX_STATE;
use crate::time::{NEVER, Origin, Start};

/// Turns time and cost into one fixed-point unit.
pub trait Meter: Copy {
    /// How many bits follow the point.
    const FRACTION: u32;

    /// How much has drained by `now`, in all. It never falls, even across a change of rate.
    fn level(&self, now: u64) -> u128;

    /// The first instant at which the level is `level` or more.
    fn reaches(&self, level: u128) -> u64;

    /// What `cost` weighs.
    fn price(&self, cost: u64) -> u128;

    /// The most cost that `amount` pays for.
    fn buys(&self, amount: u128) -> u64;

    /// This meter, going on from where `old` stood at the instant `at`.
    fn succeed(self, _old: &Self, _at: u64) -> Self {
        self
    }

    /// The parameters as plain words. The upper 24 bits of the last are left free.
    fn to_words(&self) -> [u64; 4];

    /// The parameters again.
    fn from_words(words: [u64; 4]) -> Self;
}

/// Counts in tokens. Time becomes tokens with one multiplication, so no interval is rounded,
/// and a change of rate is a change of slope.
#[derive(Clone, Copy, Debug)]
pub struct Tokens {
    /// When the slope last changed.
    since: u64,
    /// The level at that instant.
    base: u128,
    slope: Ratio,
}

impl Tokens {
    pub(super) const fn slope(rate: Rate) -> Ratio {
        rate.speed(Self::FRACTION)
    }

    #[inline]
    pub(super) const fn new(slope: Ratio, since: u64) -> Self {
        Self { since, base: 0, slope }
    }
}

impl Meter for Tokens {
    const FRACTION: u32 = 28;

    #[inline]
    fn level(&self, now: u64) -> u128 {
        self.base + self.slope.times(now.saturating_sub(self.since))
    }

    #[inline]
    fn reaches(&self, level: u128) -> u64 {
        match level.checked_sub(self.base) {
            None | Some(0) => 0,
            Some(_) if level >= MAX_STATE => NEVER,
            Some(ahead) => self.since.saturating_add(self.slope.reach(ahead)),
        }
    }

    #[inline]
    fn price(&self, cost: u64) -> u128 {
        u128::from(cost) << Self::FRACTION
    }

    #[inline]
    fn buys(&self, amount: u128) -> u64 {
        (amount >> Self::FRACTION) as u64
    }

    fn succeed(self, old: &Self, at: u64) -> Self {
        Self { since: at.max(old.since), base: old.level(at).min(MAX_STATE), ..self }
    }

    fn to_words(&self) -> [u64; 4] {
        let packed = u64::from(self.slope.shift as u8) << 32 | (self.base >> 64) as u64;
        [self.since, self.slope.mantissa, self.base as u64, packed]
    }

    #[inline]
    fn from_words([since, mantissa, base, packed]: [u64; 4]) -> Self {
        let base = u128::from(packed as u32) << 64 | u128::from(base);
        Self { since, base, slope: Ratio { mantissa, shift: (packed >> 32) as i8 } }
    }
}

/// Counts in nanoseconds. A cost weighs the time that it takes to drain.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    origin: Origin,
    pub(super) interval: Ratio,
}

impl Time {
    pub(super) const fn new(rate: Rate, start: Start) -> Self {
        Self { origin: start.origin(), interval: rate.interval(Self::FRACTION) }
    }
}

impl Meter for Time {
    const FRACTION: u32 = 30;

    #[inline]
    fn level(&self, now: u64) -> u128 {
        u128::from(self.origin.elapsed(now)) << Self::FRACTION
    }

    #[inline]
    fn reaches(&self, level: u128) -> u64 {
        self.origin.after(level.div_ceil(1 << Self::FRACTION).try_into().unwrap_or(NEVER))
    }

    #[inline]
    fn price(&self, cost: u64) -> u128 {
        self.interval.times_up_to(cost, MAX_STATE)
    }

    #[inline]
    fn buys(&self, amount: u128) -> u64 {
        self.interval.reach(amount + 1) - 1
    }

    fn to_words(&self) -> [u64; 4] {
        [self.origin.0 as u64, self.interval.mantissa, 0, u64::from(self.interval.shift as u8)]
    }

    #[inline]
    fn from_words([origin, mantissa, _, shift]: [u64; 4]) -> Self {
        Self { origin: Origin(origin as i64), interval: Ratio { mantissa, shift: shift as i8 } }
    }
}
