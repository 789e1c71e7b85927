//! `fixed_window`: a count that starts again with each window.
//!
//! ```text
//! 91        41 40       0
//! [ window 51 | used 41 ]
//! ```
//!
//! A caller with a stale time is counted in the latest window, never in its own.

use super::{Mark, Mechanism, Refund, WORDS, behind_in_window};
use crate::Policy;
use crate::ratio::{Ratio, Round};
use crate::slot::{Rings, Slot, State, Tenant};
use crate::time::{NEVER, Origin, Start};

const USED_BITS: u32 = 41;
const MAX_USED: u64 = (1 << USED_BITS) - 1;

/// The parameters of a fixed window.
#[derive(Clone, Copy, Debug)]
pub struct Fixed {
    origin: Origin,
    period: u64,
    /// Windows per nanosecond.
    pace: Ratio,
    limit: u64,
}

/// A window, and what is used of it.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    window: u64,
    used: u64,
}

impl Reading {
    #[inline]
    fn unpack(state: State) -> Self {
        Self { window: (state >> USED_BITS) as u64, used: state as u64 & MAX_USED }
    }

    #[inline]
    fn pack(self) -> State {
        u128::from(self.window) << USED_BITS | u128::from(self.used)
    }
}

impl Fixed {
    /// The parameters of a fixed window's `policy`.
    pub const fn new(policy: &Policy, start: Start) -> Self {
        let (period, limit) = (policy.rate().period, policy.rate().count());
        let pace = Ratio::new(1, period as u128, 0, Round::Up);
        Self { origin: start.aligned(period), period, pace, limit }
    }

    #[inline]
    fn catch_up(&self, state: State, now: u64) -> Reading {
        let window = self.pace.shrinks(self.origin.elapsed(now));
        let last = Reading::unpack(state);
        if last.window < window { Reading { window, used: 0 } } else { last }
    }

    #[inline]
    fn end(&self, reading: &Reading) -> u64 {
        self.origin.after(reading.window.saturating_add(1).saturating_mul(self.period))
    }
}

impl Tenant for Fixed {
    #[inline]
    fn is_idle(&self, state: State, now: u64) -> bool {
        // An emptied window still keeps stale callers out of the ones before it.
        let reading = self.catch_up(state, now);
        reading.used == 0 && reading.window == self.catch_up(0, now).window
    }
}

impl Mechanism for Fixed {
    type Reading = Reading;

    #[inline]
    fn read(&self, state: State, _rings: &impl Rings, now: u64) -> Reading {
        self.catch_up(state, now)
    }

    #[inline]
    fn admits(&self, reading: &Reading, cost: u64) -> bool {
        reading.used.saturating_add(cost) <= self.limit && self.limit != 0
    }

    #[inline]
    fn charge<R: Rings>(&self, reading: &Reading, _: &Slot<'_, R>, cost: u64) -> Option<State> {
        Some(Reading { used: reading.used.saturating_add(cost).min(MAX_USED), ..*reading }.pack())
    }

    #[inline]
    fn mark(&self, reading: &Reading, _next: State) -> Mark {
        Mark::of(reading.window)
    }

    fn refund<R: Rings>(&self, slot: &Slot<'_, R>, refund: &Refund) -> bool {
        let Reading { window, used } = Reading::unpack(slot.state);
        window != refund.mark.number()
            || used == MAX_USED
            || slot.commit(Reading { window, used: used.saturating_sub(refund.units) }.pack())
    }

    #[inline]
    fn limit(&self) -> u64 {
        self.limit
    }

    #[inline]
    fn remaining(&self, reading: &Reading) -> u64 {
        self.limit.saturating_sub(reading.used)
    }

    #[inline]
    fn ready_at(&self, reading: &Reading, _rings: &impl Rings, cost: u64) -> u64 {
        if cost.max(1) > self.limit { NEVER } else { self.end(reading) }
    }

    #[inline]
    fn reset_at(&self, reading: &Reading, _rings: &impl Rings) -> u64 {
        if reading.used == 0 { 0 } else { self.end(reading) }
    }

    fn behind(
        &self,
        reading: &Reading,
        rings: &impl Rings,
        now: u64,
        ahead: u64,
        cost: u64,
    ) -> (u64, u64) {
        behind_in_window(self, reading, rings, (now, self.period), (ahead, cost))
    }

    fn to_words(&self) -> [u64; WORDS] {
        let Self { origin, period, pace, limit } = *self;
        [origin.0 as u64, period, pace.mantissa, pace.shift as u64, limit, 0, 0, 0]
    }

    #[inline]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        let pace = Ratio { mantissa: word(2), shift: word(3) as i8 };
        Self { origin: Origin(word(0) as i64), period: word(1), pace, limit: word(4) }
    }
}
