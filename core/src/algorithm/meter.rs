//! The two units that a [`Bucket`](super::Bucket) can count in.
//!
//! They differ only when the rate changes: a debt in [`Tokens`] is paid off at the new rate, and
//! a debt in [`Time`] at the old one, as Guava has it.

use crate::Rate;
use crate::ratio::Ratio;
use crate::slot::MAX_STATE;
use crate::time::{MAX_TIME, NEVER};

/// Turns time and cost into one fixed-point unit.
pub trait Meter: Copy {
    /// How much drains in `elapsed` nanoseconds.
    fn drains(&self, elapsed: u64) -> u128;

    /// The least time in which `amount` drains, or [`NEVER`].
    fn time_for(&self, amount: u128) -> u64;

    /// What `cost` weighs. It is no more than the highest state.
    fn price(&self, cost: u64) -> u128;

    /// The most cost that `amount` pays for.
    fn buys(&self, amount: u128) -> u64;

    /// The parameters as plain words.
    fn to_words(&self) -> [u64; 2];

    /// The parameters again.
    fn from_words(words: [u64; 2]) -> Self;
}

/// Counts in 2⁻²⁸ of a token. Time becomes tokens by multiplication, so no interval is rounded,
/// and a change of rate is a change of slope.
#[derive(Clone, Copy, Debug)]
pub struct Tokens {
    /// What drains in a nanosecond, times 2⁹⁶, low half first. A fixed point spares the fastest
    /// path a shift by a variable count, which takes longer than the second multiplication.
    slope: [u64; 2],
}

impl Tokens {
    const FRACTION: u32 = 28;
    const POINT: i8 = 96;

    pub(super) const fn new(rate: Rate) -> Self {
        let Ratio { mantissa, shift } = rate.speed(Self::FRACTION);
        let slope = (mantissa as u128).wrapping_shl((Self::POINT - shift) as u32);
        Self { slope: [slope as u64, (slope >> 64) as u64] }
    }

    /// The same bits as [`new`](Self::new) gives, in far less code, for a valid whole rate.
    #[cfg(not(rillgate_loom))]
    pub(super) const fn whole(count: u64, period: u64) -> Self {
        // Long division of count × 2¹²⁴ by the period, rounded up at the 64th digit.
        let divisor = period << (u128::BITS - Self::FRACTION - Self::POINT as u32);
        let (mut slope, mut rest, mut digits) = (0u128, count, u128::BITS);
        while digits > 0 {
            (slope, rest, digits) = (slope << 1, rest << 1, digits - 1);
            if rest >= divisor {
                (slope, rest) = (slope | 1, rest - divisor);
            }
            if slope as u64 >> 63 != 0 && rest != 0 {
                (slope, rest) = (slope + 1, 0);
            }
        }
        Self { slope: [slope as u64, (slope >> 64) as u64] }
    }

    /// [`Meter::price`], for a `const fn`.
    #[inline]
    pub(super) const fn weigh(cost: u64) -> u128 {
        (cost as u128) << Self::FRACTION
    }
}

impl Meter for Tokens {
    #[cfg_attr(target_os = "none", inline(never))]
    #[cfg_attr(not(target_os = "none"), inline)]
    fn drains(&self, elapsed: u64) -> u128 {
        let [low, high] = self.slope.map(|half| u128::from(half) * u128::from(elapsed));
        (high + (low >> 64)) >> (Self::POINT - 64)
    }

    #[inline]
    fn time_for(&self, amount: u128) -> u64 {
        let [low, high] = self.slope;
        let excess = u64::BITS - high.leading_zeros();
        let mantissa = ((u128::from(high) << 64 | u128::from(low)) >> excess) as u64;
        Ratio { mantissa, shift: Self::POINT - excess as i8 }.reach(amount)
    }

    #[inline]
    fn price(&self, cost: u64) -> u128 {
        Self::weigh(cost)
    }

    #[inline]
    fn buys(&self, amount: u128) -> u64 {
        (amount >> Self::FRACTION) as u64
    }

    fn to_words(&self) -> [u64; 2] {
        self.slope
    }

    #[inline]
    fn from_words(slope: [u64; 2]) -> Self {
        Self { slope }
    }
}

/// Counts in 2⁻³⁰ of a nanosecond. A cost weighs the time that it takes to drain.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    pub(super) interval: Ratio,
}

impl Time {
    pub(super) const FRACTION: u32 = 30;

    pub(super) const fn new(rate: Rate) -> Self {
        Self { interval: rate.interval(Self::FRACTION) }
    }
}

impl Meter for Time {
    #[inline]
    fn drains(&self, elapsed: u64) -> u128 {
        u128::from(elapsed.min(MAX_TIME)) << Self::FRACTION
    }

    #[inline]
    fn time_for(&self, amount: u128) -> u64 {
        let time = amount.div_ceil(1 << Self::FRACTION);
        if time > MAX_TIME.into() { NEVER } else { time as u64 }
    }

    #[inline]
    fn price(&self, cost: u64) -> u128 {
        self.interval.times_up_to(cost, MAX_STATE)
    }

    #[inline]
    fn buys(&self, amount: u128) -> u64 {
        self.interval.reach(amount + 1) - 1
    }

    fn to_words(&self) -> [u64; 2] {
        [self.interval.mantissa, u64::from(self.interval.shift as u8)]
    }

    #[inline]
    fn from_words([mantissa, shift]: [u64; 2]) -> Self {
        Self { interval: Ratio { mantissa, shift: shift as i8 } }
    }
}
