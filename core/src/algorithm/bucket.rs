//! `token_bucket`, `leaky_bucket` and `smooth_bursty`: one cursor chased by a rising level.
//!
//! The state is the level at which everything taken will have drained, so what a key has used
//! is how far its cursor is ahead. A token bucket admits a call if that, with the call's own
//! price, fits its room. The other two leave the price out and let the next caller pay, and a
//! leaky bucket has no room at all.

use super::meter::{Meter, Time, Tokens};
use super::{Mark, Mechanism, Refund, WORDS};
use crate::limit::Source;
use crate::ratio::Ratio;
use crate::slot::{MAX_STATE, Rings, STATE_BITS, Slot, State, Tenant};
use crate::time::{Clock, MAX_TIME, NEVER, SECOND, Start};
use crate::{Algorithm, Policy};

/// The parameters of a bucket that counts with `M`.
#[derive(Clone, Copy, Debug)]
pub struct Bucket<M> {
    meter: M,
    /// How far a cursor may be ahead, in the meter's whole units.
    room: u64,
    /// Where an unseen key's cursor stands, in the same units: above zero if it starts empty.
    start: u64,
    /// How many units a reservation may wait behind.
    queue: u64,
    /// Whether a call must fit with its own price.
    prepaid: bool,
    /// Whether the rate is zero.
    closed: bool,
}

/// A cursor, and the level at one instant. The cursor is never behind the level.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    level: u128,
    cursor: u128,
}

impl<M: Copy> Bucket<M> {
    const fn with_room(meter: M, room: u64, policy: &Policy) -> Self {
        let prepaid = matches!(policy.algorithm(), Algorithm::TokenBucket);
        let start = if prepaid && !policy.options().start_empty { 0 } else { room };
        Self { meter, room, start, queue: policy.queue(), prepaid, closed: policy.rate().is_zero() }
    }
}

impl Bucket<Tokens> {
    pub(crate) const fn new(policy: &Policy, start: Start) -> Self {
        let is_leaky = matches!(policy.algorithm(), Algorithm::LeakyBucket);
        let meter = Tokens::new(Tokens::slope(policy.rate()), start.now);
        Self::with_room(meter, if is_leaky { 0 } else { policy.burst() }, policy)
    }
}

impl Bucket<Time> {
    pub(crate) const fn new(policy: &Policy, start: Start) -> Self {
        let meter = Time::new(policy.rate(), start);
        let room = match policy.options().burst {
            None => SECOND,
            Some(burst) => {
                let most = (MAX_TIME as u128) << Time::FRACTION;
                meter.interval.times_up_to(burst, most).div_ceil(1 << Time::FRACTION) as u64
            }
        };
        Self::with_room(meter, room, policy)
    }
}

impl<M: Meter> Bucket<M> {
    #[inline]
    fn room(&self) -> u128 {
        u128::from(self.room) << M::FRACTION
    }

    /// The part of a call's price that must fit before it goes.
    #[inline]
    fn deposit(&self, cost: u64) -> u128 {
        self.meter.price(if self.prepaid { cost } else { 0 })
    }

    /// The highest level at which any call on this cursor may have been told to go.
    fn latest_go(&self, cursor: u128, refund: &Refund) -> u128 {
        let behind = match (refund.booked_loosely, self.prepaid) {
            (true, _) => self.meter.price(1),
            (false, true) => self.room(),
            (false, false) => self.room() + self.meter.price(1),
        };
        self.meter.level(refund.booked_until).min(cursor.saturating_sub(behind))
    }
}

impl<M: Meter> Tenant for Bucket<M> {
    #[inline]
    fn is_idle(&self, state: State, now: u64) -> bool {
        state <= self.meter.level(now)
    }
}

impl<M: Meter> Mechanism for Bucket<M> {
    type Reading = Reading;

    #[inline]
    fn read(&self, state: State, _rings: &impl Rings, now: u64) -> Reading {
        let level = self.meter.level(now);
        // Whatever was ever charged was charged on top of the start.
        let cursor = if state == 0 { u128::from(self.start) << M::FRACTION } else { state };
        Reading { level, cursor: cursor.max(level) }
    }

    #[inline]
    fn admits(&self, reading: &Reading, cost: u64) -> bool {
        reading.cursor + self.deposit(cost) <= reading.level + self.room()
            && reading.cursor < MAX_STATE
            && !self.closed
    }

    #[inline]
    fn charge<R: Rings>(&self, reading: &Reading, _: &Slot<'_, R>, cost: u64) -> Option<State> {
        let next = reading.cursor + self.meter.price(cost);
        Some(if next >> STATE_BITS == 0 { next } else { MAX_STATE })
    }

    #[inline]
    fn mark(&self, reading: &Reading, _next: State) -> Mark {
        Mark::new(reading.level, 0)
    }

    fn refund<R: Rings>(&self, slot: &Slot<'_, R>, refund: &Refund) -> bool {
        // What has drained since the grant is no longer its to give back. Nor is what will have
        // drained by the last reservation, which keeps its place in time.
        let mut level = self.meter.level(refund.now);
        if refund.booked_until > refund.now {
            level = level.max(self.latest_go(slot.state, refund));
        }
        let drained = level.saturating_sub(refund.mark.parts().0);
        let give = self.meter.price(refund.units).saturating_sub(drained);
        // A cursor that hit its ceiling has lost count of the debt.
        let is_void = give == 0 || slot.state == MAX_STATE;
        let start = u128::from(self.start) << M::FRACTION;
        is_void || slot.commit(slot.state.saturating_sub(give).max(start))
    }

    #[inline]
    fn limit(&self) -> u64 {
        self.remaining(&Reading { level: 0, cursor: 0 })
    }

    #[inline]
    fn remaining(&self, reading: &Reading) -> u64 {
        if !self.admits(reading, 0) {
            return 0;
        }
        let free = reading.level + self.room() - reading.cursor;
        self.meter.buys(free).saturating_add(u64::from(!self.prepaid))
    }

    #[inline]
    fn ready_at(&self, reading: &Reading, _rings: &impl Rings, cost: u64) -> u64 {
        let deposit = self.deposit(cost);
        if self.closed || deposit > self.room() || reading.cursor >= MAX_STATE {
            return NEVER;
        }
        self.meter.reaches((reading.cursor + deposit).saturating_sub(self.room()))
    }

    #[inline]
    fn reset_at(&self, reading: &Reading, _rings: &impl Rings) -> u64 {
        if reading.cursor == reading.level { 0 } else { self.meter.reaches(reading.cursor) }
    }

    #[inline]
    fn bookable_at(&self, reading: &Reading) -> u64 {
        let level = reading.cursor.saturating_sub(self.meter.price(self.queue));
        if self.queue == u64::MAX || level <= reading.level { 0 } else { self.meter.reaches(level) }
    }

    fn succeed(self, old: &Self, at: u64) -> Self {
        Self { meter: self.meter.succeed(&old.meter, at), start: old.start, ..self }
    }

    fn to_words(&self) -> [u64; WORDS] {
        let [a, b, c, d] = self.meter.to_words();
        let flags = u64::from(self.prepaid) << 62 | u64::from(self.closed) << 63;
        [a, b, c, d | flags, self.room, self.start, self.queue, 0]
    }

    #[inline]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        let packed = word(3);
        Self {
            meter: M::from_words([word(0), word(1), word(2), packed]),
            room: word(4),
            start: word(5),
            queue: word(6),
            prepaid: packed >> 62 & 1 != 0,
            closed: packed >> 63 != 0,
        }
    }
}

/// A token bucket that starts at time zero and never changes, in the fewest bytes.
#[derive(Clone, Copy, Debug)]
pub struct Steady {
    slope: Ratio,
    burst: u64,
    start: u64,
}

impl Steady {
    #[cfg(not(rillgate_loom))]
    pub(crate) const fn new(policy: &Policy, _start: Start) -> Self {
        let burst = policy.burst();
        let start = if policy.options().start_empty { burst } else { 0 };
        Self { slope: Tokens::slope(policy.rate()), burst, start }
    }
}

impl Source for Steady {
    type Mechanism = Bucket<Tokens>;

    #[inline]
    fn load(&self, _clock: &impl Clock) -> Option<(Bucket<Tokens>, u64)> {
        let bucket = Bucket {
            meter: Tokens::new(self.slope, 0),
            room: self.burst,
            start: self.start,
            queue: u64::MAX,
            prepaid: true,
            closed: self.slope.mantissa == 0,
        };
        Some((bucket, 0))
    }
}
