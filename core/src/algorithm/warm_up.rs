//! `smooth_warming_up`: Guava's limiter that starts cold.
//!
//! ```text
//! 91          31 30     29                          0
//! [ free at 61  | warm | warmth, or else a fraction 30 ]
//! ```
//!
//! A call goes once the one before it has been paid for. Its price is its time at the full rate,
//! plus a surcharge that falls to nothing as the key warms. Use warms a key, and idleness cools
//! it over `warmup`.
//!
//! Warmth is the share of Guava's stored permits that has been spent, so a change of rate
//! rescales it for free. A fully warm key has no use for those bits, and keeps a fraction of a
//! nanosecond in them: that is what makes its long-run rate exact.

use super::meter::{Meter, Time};
use super::{Mark, Mechanism, Refund, WORDS};
use crate::Policy;
use crate::key::scramble;
use crate::ratio::{Ratio, Round};
use crate::slot::{Rings, STATE_BITS, Slot, State, Tenant};
use crate::time::{NEVER, Origin, Start};

const POINT: u32 = Time::FRACTION;

/// Full warmth, and the flag that says so.
const WARM: u64 = 1 << POINT;

/// The last whole nanosecond that a state can hold, as a level.
const LAST: u128 = ((1 << (STATE_BITS - POINT - 1)) - 1) << POINT;

/// The parameters of a limiter that warms up.
#[derive(Clone, Copy, Debug)]
pub struct WarmUp {
    origin: Origin,
    time: Time,
    /// Warmth gained per unit, times 2³².
    warming: Ratio,
    /// Warmth lost per idle nanosecond.
    cooling: Ratio,
    /// The warmth above which there is no surcharge.
    threshold: u64,
    /// The surcharge still to pay in nanoseconds, per square of warmth below the threshold.
    steepness: Ratio,
}

/// A key at one instant.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    level: u128,
    /// The level at which the next call may go, and never behind `level`.
    free: u128,
    warmth: u64,
}

#[inline]
fn unpack(state: State) -> (u128, u64) {
    let (whole, low) = (state >> (POINT + 1) << POINT, state as u64 & (2 * WARM - 1));
    if low >= WARM { (whole | u128::from(low - WARM), WARM) } else { (whole, low) }
}

#[inline]
fn pack(free: u128, warmth: u64) -> State {
    let free = free.min(LAST);
    if warmth >= WARM {
        free >> POINT << (POINT + 1) | u128::from(WARM | free as u64 & (WARM - 1))
    } else {
        u128::from(whole_nanoseconds(free)) << (POINT + 1) | u128::from(warmth)
    }
}

/// A level, rounded up.
#[inline]
fn whole_nanoseconds(level: u128) -> u64 {
    ((level + u128::from(WARM - 1)) >> POINT) as u64
}

impl WarmUp {
    pub(crate) const fn new(policy: &Policy, start: Start) -> Self {
        // With cold factor c, Guava stores (c + 5) / (2c + 2) of a warm-up's worth of permits.
        // The first 4 / (c + 5) of them carry surcharges that add up to (c − 1) / (c + 1) of it.
        let (warmup, c, one) = (policy.warmup() as u128, policy.cold_factor() as u128, 1000);
        let time = Time::new(policy.rate());
        let Ratio { mantissa, shift } = time.interval;
        let stored = warmup * (c + 5 * one);
        let warming = mantissa as u128 * 2 * (c + one);
        let threshold = WARM as u128 * 4 * one / (c + 5 * one);
        let surcharges = warmup * (c - one);
        Self {
            origin: start.origin(),
            time,
            warming: Ratio::new(warming, stored, 32 - shift as i32, Round::Up),
            cooling: Ratio::new(1, warmup, POINT as i32, Round::Up),
            threshold: threshold as u64,
            steepness: Ratio::new(surcharges, (c + one) * threshold * threshold, 0, Round::Up),
        }
    }

    #[inline]
    fn catch_up(&self, state: State, now: u64) -> Reading {
        let level = u128::from(self.origin.elapsed(now)) << POINT;
        let (free, warmth) = unpack(state);
        if level <= free {
            return Reading { level, free, warmth };
        }
        // The difference of two running totals, so that short gaps lose nothing to rounding.
        let cooled = |level| self.cooling.times(whole_nanoseconds(level));
        let warmth = u128::from(warmth).saturating_sub(cooled(level) - cooled(free)) as u64;
        Reading { level, free: level, warmth }
    }

    /// What warming up from here will cost on top of the full rate, in nanoseconds.
    #[inline]
    fn surcharge(&self, warmth: u64) -> u128 {
        let below = self.threshold.saturating_sub(warmth);
        self.steepness.times(below * below)
    }

    #[inline]
    fn take(&self, free: u128, warmth: u64, cost: u64) -> State {
        // A small cost may earn less than one step of warmth. Rounding by a scramble of the
        // instant has no bias, where rounding to the nearest step might never warm at all.
        let rounding = scramble(whole_nanoseconds(free)) >> 32;
        let gain = (self.warming.times_up_to(cost, 1 << 62) as u64 + rounding) >> 32;
        let surcharge = self.surcharge(warmth) - self.surcharge(warmth + gain);
        pack(free + self.time.price(cost) + (surcharge << POINT), warmth + gain)
    }

    #[inline]
    fn is_closed(&self) -> bool {
        self.time.interval.mantissa == 0
    }
}

impl Tenant for WarmUp {
    #[inline]
    fn is_idle(&self, state: State, now: u64) -> bool {
        let reading = self.catch_up(state, now);
        reading.free == reading.level && reading.warmth == 0
    }

    /// The debt without the warmth: a colder key is never given more.
    fn estate(&self, state: State, _rings: &impl Rings) -> u128 {
        pack(unpack(state).0, 0)
    }
}

impl Mechanism for WarmUp {
    type Reading = Reading;

    #[inline]
    fn read(&self, state: State, _rings: &impl Rings, now: u64) -> Reading {
        self.catch_up(state, now)
    }

    #[inline]
    fn admits(&self, reading: &Reading, _cost: u64) -> bool {
        reading.free == reading.level && !self.is_closed()
    }

    #[inline]
    fn charge<R: Rings>(&self, reading: &Reading, _: &Slot<'_, R>, cost: u64) -> Option<State> {
        Some(self.take(reading.free, reading.warmth, cost))
    }

    #[inline]
    fn mark(&self, reading: &Reading, next: State) -> Mark {
        Mark { wide: next, narrow: [whole_nanoseconds(reading.free), reading.warmth] }
    }

    /// Makes the call again at its true cost. Once a later call has gone, the time is spent.
    fn refund<R: Rings>(&self, slot: &Slot<'_, R>, refund: &Refund) -> bool {
        let Mark { wide: left, narrow: [went, warmth] } = refund.mark;
        if slot.state != left || self.is_closed() {
            return true;
        }
        let next = self.take(u128::from(went) << POINT, warmth, refund.cost - refund.units);
        next >= slot.state || slot.commit(next)
    }

    #[inline]
    fn limit(&self) -> u64 {
        u64::from(!self.is_closed())
    }

    #[inline]
    fn remaining(&self, reading: &Reading) -> u64 {
        u64::from(self.admits(reading, 1))
    }

    #[inline]
    fn ready_at(&self, reading: &Reading, _rings: &impl Rings, _cost: u64) -> u64 {
        if self.is_closed() { NEVER } else { self.origin.after(self.time.time_for(reading.free)) }
    }

    #[inline]
    fn reset_at(&self, reading: &Reading, _rings: &impl Rings) -> u64 {
        self.origin.after(self.time.time_for(reading.free))
    }

    fn bookable_at(&self, _reading: &Reading) -> u64 {
        0
    }

    fn to_words(&self) -> [u64; WORDS] {
        let (origin, [interval, interval_shift]) = (self.origin.0 as u64, self.time.to_words());
        let Self { warming, cooling, steepness, threshold, .. } = *self;
        let shift = |ratio: Ratio, byte: u32| u64::from(ratio.shift as u8) << (8 * byte);
        let packed = interval_shift | shift(warming, 1) | shift(cooling, 2) | shift(steepness, 3);
        let packed = packed | threshold << 32;
        [origin, interval, warming.mantissa, cooling.mantissa, steepness.mantissa, packed, 0, 0]
    }

    #[inline]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        let packed = word(5);
        let ratio =
            |index, byte: u32| Ratio { mantissa: word(index), shift: (packed >> (8 * byte)) as i8 };
        Self {
            origin: Origin(word(0) as i64),
            time: Time::from_words([word(1), packed]),
            warming: ratio(2, 1),
            cooling: ratio(3, 2),
            steepness: ratio(4, 3),
            threshold: packed >> 32,
        }
    }
}
