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
use crate::ratio::{Ratio, Round, upper};
use crate::slot::{Rings, STATE_BITS, Slot, State, Tenant};
use crate::time::{NEVER, Origin, Start};

const POINT: u32 = Time::FRACTION;

/// Full warmth, and the flag that says so.
const WARM: u64 = 1 << POINT;

/// The last nanosecond that a state can hold.
const LAST: u64 = (1 << (STATE_BITS - POINT - 1)) - 1;

/// The parameters of a limiter that warms up.
#[derive(Clone, Copy, Debug)]
pub struct WarmUp {
    origin: Origin,
    time: Time,
    /// In nanoseconds.
    warmup: u64,
    /// Warmth gained per unit, times 2³².
    warming: Ratio,
    /// Warmth lost per idle nanosecond: a whole part, and a fraction of 2⁶⁴.
    cooling: (u64, u64),
    /// 2⁶³ over the warmth at which the surcharge ends.
    steepness: u64,
    /// What all the surcharges add up to, in quarters of a nanosecond.
    surcharges: u64,
}

/// One key's state.
#[derive(Clone, Copy, Debug)]
struct Turn {
    /// When the next call may go, in whole nanoseconds and a fraction.
    free: u64,
    fraction: u64,
    warmth: u64,
}

impl Turn {
    #[inline]
    fn unpack(state: State) -> Self {
        let (free, low) = ((state >> (POINT + 1)) as u64, state as u64 & (2 * WARM - 1));
        Self { free, fraction: low.saturating_sub(WARM), warmth: low.min(WARM) }
    }

    #[inline]
    fn pack(self) -> State {
        let (free, low) = match self.warmth {
            WARM.. => (self.free, WARM | self.fraction),
            warmth => (self.due(), warmth),
        };
        u128::from(free.min(LAST)) << (POINT + 1) | u128::from(low)
    }

    /// The first whole nanosecond at which the next call may go.
    #[inline]
    fn due(self) -> u64 {
        self.free.saturating_add(u64::from(self.fraction != 0))
    }
}

/// A key at one instant. Its turn is never in the past.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    turn: Turn,
    is_due: bool,
}

impl WarmUp {
    /// The parameters of a warming limiter's `policy`.
    pub const fn new(policy: &Policy, start: Start) -> Self {
        // With cold factor c, Guava stores (c + 5) / (2c + 2) of a warm-up's worth of permits.
        // The first 4 / (c + 5) of them carry surcharges that add up to (c − 1) / (c + 1) of it.
        let (warmup, c, one) = (policy.warmup() as u128, policy.cold_factor() as u128, 1000);
        let time = Time::new(policy.rate());
        let Ratio { mantissa, shift } = time.interval;
        let (spent, stored) = (mantissa as u128 * 2 * (c + one), warmup * (c + 5 * one));
        let cooling = ((WARM as u128) << 64).div_ceil(if warmup == 0 { 1 } else { warmup });
        Self {
            origin: start.origin(),
            time,
            warmup: warmup as u64,
            warming: Ratio::new(spent, stored, 32 - shift as i32, Round::Up),
            cooling: ((cooling >> 64) as u64, cooling as u64),
            steepness: ((c + 5 * one) << 33).div_ceil(4 * one) as u64,
            surcharges: (4 * warmup * (c - one) / (c + one)) as u64,
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn catch_up(&self, state: State, now: u64) -> Reading {
        let (now, turn) = (self.origin.elapsed(now), Turn::unpack(state));
        let Some(idle) = now.checked_sub(turn.due()) else {
            return Reading { turn, is_due: false };
        };
        // The difference of two running totals, so that short gaps lose nothing to rounding.
        let cooled =
            |at: u64| at.wrapping_mul(self.cooling.0).wrapping_add(upper(at, self.cooling.1));
        let lost =
            if idle < self.warmup { cooled(now).wrapping_sub(cooled(turn.due())) } else { WARM };
        let turn = Turn { free: now, fraction: 0, warmth: turn.warmth.saturating_sub(lost) };
        Reading { turn, is_due: true }
    }

    /// What warming up from here will cost on top of the full rate, in nanoseconds.
    #[inline]
    fn surcharge(&self, warmth: u64) -> u64 {
        let done = upper(warmth << 32, self.steepness);
        let left = (1u64 << 31).saturating_sub(done);
        upper(left * left, self.surcharges)
    }

    #[inline(always)]
    fn take(&self, turn: Turn, cost: u64) -> State {
        // A small cost may earn less than one step of warmth. Rounding by a scramble of the
        // instant has no bias, where rounding to the nearest step might never warm at all.
        let rounding = scramble(turn.free) >> 32;
        let gain = (self.warming.times_up_to(cost, 1 << 62) as u64 + rounding) >> 32;
        let warmth = turn.warmth + gain;
        let price = self.time.price(cost) + u128::from(turn.fraction);
        let surcharge = self.surcharge(turn.warmth) - self.surcharge(warmth);
        let free = turn.free.saturating_add((price >> POINT) as u64 + surcharge);
        Turn { free, fraction: price as u64 % WARM, warmth }.pack()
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
        reading.is_due && reading.turn.warmth == 0
    }

    /// The debt without the warmth: a colder key is never given more.
    fn estate(&self, state: State, _rings: &impl Rings) -> u128 {
        Turn { warmth: 0, ..Turn::unpack(state) }.pack()
    }
}

impl Mechanism for WarmUp {
    type Reading = Reading;

    #[inline(always)]
    fn read(&self, state: State, _rings: &impl Rings, now: u64) -> Reading {
        self.catch_up(state, now)
    }

    #[inline]
    fn admits(&self, reading: &Reading, _cost: u64) -> bool {
        reading.is_due && !self.is_closed()
    }

    #[inline(always)]
    fn charge<R: Rings>(&self, reading: &Reading, _: &Slot<'_, R>, cost: u64) -> Option<State> {
        Some(self.take(reading.turn, cost))
    }

    #[inline]
    fn mark(&self, reading: &Reading, next: State) -> Mark {
        Mark { wide: next, narrow: [reading.turn.due(), reading.turn.warmth] }
    }

    /// Makes the call again at its true cost. Once a later call has gone, the time is spent.
    fn refund<R: Rings>(&self, slot: &Slot<'_, R>, refund: &Refund) -> bool {
        let Mark { wide: left, narrow: [free, warmth] } = refund.mark;
        if slot.state != left || self.is_closed() {
            return true;
        }
        let next = self.take(Turn { free, fraction: 0, warmth }, refund.cost - refund.units);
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
    fn ready_at(&self, reading: &Reading, rings: &impl Rings, _cost: u64) -> u64 {
        if self.is_closed() { NEVER } else { self.reset_at(reading, rings) }
    }

    #[inline]
    fn reset_at(&self, reading: &Reading, _rings: &impl Rings) -> u64 {
        self.origin.after(reading.turn.due())
    }

    fn bookable_at(&self, _reading: &Reading) -> u64 {
        0
    }

    fn behind(
        &self,
        reading: &Reading,
        rings: &impl Rings,
        _now: u64,
        ahead: u64,
        cost: u64,
    ) -> (u64, u64) {
        let queued = Reading { turn: Turn::unpack(self.take(reading.turn, ahead)), is_due: false };
        (self.ready_at(&queued, rings, cost), 0)
    }

    fn to_words(&self) -> [u64; WORDS] {
        let Self { origin, time, warmup, warming, cooling, steepness, surcharges } = *self;
        let [interval, shift] = time.to_words();
        let packed = shift | u64::from(warming.shift as u8) << 8 | cooling.0 << 32;
        [
            origin.0 as u64,
            interval,
            warmup,
            warming.mantissa,
            cooling.1,
            steepness,
            surcharges,
            packed,
        ]
    }

    #[inline(always)]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        let packed = word(7);
        Self {
            origin: Origin(word(0) as i64),
            time: Time::from_words([word(1), packed]),
            warmup: word(2),
            warming: Ratio { mantissa: word(3), shift: (packed >> 8) as i8 },
            cooling: (packed >> 32, word(4)),
            steepness: word(5),
            surcharges: word(6),
        }
    }
}
