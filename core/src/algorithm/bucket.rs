//! `token_bucket`, `leaky_bucket` and `smooth_bursty`: one cursor chased by a rising level.
//!
//! The state is the level at which everything taken will have drained, so what a key has used
//! is how far its cursor is ahead. A token bucket is *prepaid*: it admits a call if that, with
//! the call's own price, fits its room. The other two leave the price out and let the next caller
//! pay, and a leaky bucket has no room at all.
//!
//! An unseen key's cursor is zero. A bucket that starts empty has its level start below that.

use super::meter::{Meter, Time, Tokens};
use super::{Mark, Mechanism, Refund, WORDS};
use crate::limit::Source;
use crate::slot::{MAX_STATE, Rings, STATE_BITS, Slot, State, Tenant};
use crate::time::{MAX_TIME, NEVER, SECOND, Start};
use crate::{Algorithm, Policy};

/// The parameters of a bucket that counts with `M`.
#[derive(Clone, Copy, Debug)]
pub struct Bucket<M, const PREPAID: bool> {
    meter: M,
    /// When the rate was last set.
    since: u64,
    /// The level at that instant.
    base: i128,
    /// How far a cursor may be ahead. At a rate of zero it is negative, so that nothing fits.
    room: i128,
    /// How many units a reservation may wait behind.
    queue: u64,
}

/// A state, and the level at one instant.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    level: i128,
    state: i128,
}

impl Reading {
    /// The cursor, which is never behind the level, moved on by `price`.
    #[inline(always)]
    fn cursor(&self, price: i128) -> i128 {
        self.state.max(self.level) + price
    }
}

impl<M: Copy, const PREPAID: bool> Bucket<M, PREPAID> {
    const fn with_room(meter: M, room: u128, policy: &Policy, start: Start) -> Self {
        let is_full = PREPAID && !policy.options().start_empty;
        Self {
            meter,
            since: start.now,
            base: if is_full { 0 } else { -(room as i128) },
            room: if policy.rate().is_zero() { -1 } else { room as i128 },
            queue: policy.queue(),
        }
    }
}

impl<const PREPAID: bool> Bucket<Tokens, PREPAID> {
    /// The parameters of a bucket's `policy`.
    pub const fn new(policy: &Policy, start: Start) -> Self {
        let is_leaky = matches!(policy.algorithm(), Algorithm::LeakyBucket);
        let room = Tokens::weigh(if is_leaky { 0 } else { policy.burst() });
        Self::with_room(Tokens::new(policy.rate()), room, policy, start)
    }
}

impl Bucket<Time, false> {
    /// The parameters of a bucket's `policy`.
    pub const fn new(policy: &Policy, start: Start) -> Self {
        let meter = Time::new(policy.rate());
        let room = match policy.options().burst {
            None => (SECOND as u128) << Time::FRACTION,
            Some(burst) => meter.interval.times_up_to(burst, (MAX_TIME as u128) << Time::FRACTION),
        };
        Self::with_room(meter, room, policy, start)
    }
}

impl<M: Meter, const PREPAID: bool> Bucket<M, PREPAID> {
    /// How much has drained by `now`, in all. It never falls, even across a change of rate.
    #[inline(always)]
    fn level(&self, now: u64) -> i128 {
        let Some(elapsed) = now.checked_sub(self.since) else {
            core::hint::cold_path();
            return self.base;
        };
        self.base + self.meter.drains(elapsed) as i128
    }

    /// The first instant at which the level is `level`, which it has yet to reach.
    #[inline]
    fn reaches(&self, level: i128) -> u64 {
        self.since.saturating_add(self.meter.time_for((level - self.base).max(0) as u128))
    }

    #[inline]
    fn price(&self, cost: u64) -> i128 {
        self.meter.price(cost) as i128
    }

    /// The part of a call's price that must fit before it goes.
    #[inline]
    fn deposit(&self, cost: u64) -> i128 {
        if PREPAID { self.price(cost) } else { 0 }
    }

    /// Whether the cursor has room to move. At the highest rate it runs out after 58 years.
    #[inline]
    fn is_in_range(&self, reading: &Reading, cost: u64) -> bool {
        reading.cursor(self.deposit(cost) + i128::from(!PREPAID)) >> STATE_BITS == 0
    }
}

impl<M: Meter, const PREPAID: bool> Tenant for Bucket<M, PREPAID> {
    #[inline]
    fn is_idle(&self, state: State, now: u64) -> bool {
        state as i128 <= self.level(now).max(0)
    }
}

impl<M: Meter, const PREPAID: bool> Mechanism for Bucket<M, PREPAID> {
    type Reading = Reading;

    #[inline(always)]
    fn read(&self, state: State, _rings: &impl Rings, now: u64) -> Reading {
        let level = self.level(now);
        Reading { level, state: state as i128 }
    }

    #[inline(always)]
    fn admits(&self, reading: &Reading, cost: u64) -> bool {
        // The level arrives last, so all that can be worked out without it is.
        let spare = self.room - self.deposit(cost);
        spare >= 0 && reading.state - spare <= reading.level && self.is_in_range(reading, cost)
    }

    #[inline(always)]
    fn charge<R: Rings>(&self, reading: &Reading, _: &Slot<'_, R>, cost: u64) -> Option<State> {
        let next = reading.cursor(self.price(cost));
        Some(if next >> STATE_BITS == 0 { next as State } else { MAX_STATE })
    }

    #[inline]
    fn mark(&self, reading: &Reading, _next: State) -> Mark {
        Mark { wide: reading.level as u128, narrow: self.meter.to_words() }
    }

    fn refund<R: Rings>(&self, slot: &Slot<'_, R>, refund: &Refund) -> bool {
        // The units are worth what was paid for them, less what has drained since.
        let (granted, paid) = (refund.mark.wide as i128, M::from_words(refund.mark.narrow));
        let worth = |level: i128| paid.price(refund.units) as i128 - (level - granted).max(0);
        let (cursor, level) = (slot.state as i128, self.level(refund.now));
        let mut give = worth(level);
        if refund.booked_until > refund.now {
            // A reservation keeps its place in time, so what will have drained by then is gone
            // too. The cursor is at least one unit past the last of them.
            let booked = self.level(refund.booked_until);
            give = give.min(worth(booked.min(cursor - self.price(1))));
            // Nor may a call on credit now overtake a reservation, which would not pay for it.
            if !PREPAID && self.room > 0 && cursor > level + self.room {
                give = give.min(cursor - self.room - booked);
            }
        }
        // A cursor that hit its ceiling has lost count of the debt.
        give <= 0 || slot.state == MAX_STATE || slot.commit(slot.state.saturating_sub(give as u128))
    }

    #[inline]
    fn limit(&self) -> u64 {
        self.remaining(&Reading { level: 0, state: 0 })
    }

    #[inline]
    fn remaining(&self, reading: &Reading) -> u64 {
        if !self.admits(reading, 1) {
            return 0;
        }
        let free = reading.level + self.room - reading.cursor(0);
        self.meter.buys(free as u128).saturating_add(u64::from(!PREPAID))
    }

    #[inline]
    fn ready_at(&self, reading: &Reading, _rings: &impl Rings, cost: u64) -> u64 {
        if self.deposit(cost) > self.room || !self.is_in_range(reading, cost) {
            return NEVER;
        }
        self.reaches(reading.cursor(self.deposit(cost) - self.room))
    }

    #[inline]
    fn reset_at(&self, reading: &Reading, _rings: &impl Rings) -> u64 {
        if reading.state > reading.level { self.reaches(reading.state) } else { 0 }
    }

    #[inline]
    fn bookable_at(&self, reading: &Reading) -> u64 {
        let level = reading.state - self.price(self.queue);
        if self.queue == u64::MAX || level <= reading.level { 0 } else { self.reaches(level) }
    }

    fn behind(
        &self,
        reading: &Reading,
        rings: &impl Rings,
        _now: u64,
        ahead: u64,
        cost: u64,
    ) -> (u64, u64) {
        let queued = Reading { state: reading.cursor(self.price(ahead)), ..*reading };
        (self.ready_at(&queued, rings, cost), self.bookable_at(&queued))
    }

    fn succeed(self, old: &Self, at: u64) -> Self {
        Self { since: at.max(old.since), base: old.level(at), ..self }
    }

    fn to_words(&self) -> [u64; WORDS] {
        let Self { meter, since, base, room, queue } = *self;
        let ([a, b], high) = (meter.to_words(), |wide: i128| (wide >> 64) as u64);
        [since, a, b, base as u64, high(base), room as u64, high(room), queue]
    }

    #[inline(always)]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        let wide = |low| i128::from(word(low)) | i128::from(word(low + 1)) << 64;
        Self {
            since: word(0),
            meter: M::from_words([word(1), word(2)]),
            base: wide(3),
            room: wide(5),
            queue: word(7),
        }
    }
}

/// A token bucket that starts at time zero and never changes, in the fewest bytes.
#[derive(Clone, Copy, Debug)]
pub struct Steady {
    meter: Tokens,
    /// Zero at a rate of zero.
    burst: u64,
    starts_empty: bool,
}

impl Steady {
    #[cfg(not(rillgate_loom))]
    pub(crate) const fn new(policy: &Policy, _start: Start) -> Self {
        let burst = if policy.rate().is_zero() { 0 } else { policy.burst() };
        Self {
            meter: Tokens::new(policy.rate()),
            burst,
            starts_empty: policy.options().start_empty,
        }
    }

    /// A full bucket from numbers that are known to be valid.
    #[cfg(not(rillgate_loom))]
    pub(crate) const fn whole(count: u64, period: u64, burst: u64) -> Self {
        let burst = if count == 0 { 0 } else { burst };
        Self { meter: Tokens::whole(count, period), burst, starts_empty: false }
    }
}

impl Source for &Steady {
    type Mechanism = Bucket<Tokens, true>;

    #[inline(always)]
    fn glance(self) -> Option<(Self::Mechanism, u64)> {
        let (mut base, mut room) = (0, Tokens::weigh(self.burst) as i128);
        if self.starts_empty || self.burst == 0 {
            core::hint::cold_path();
            (base, room) = (-room, if self.burst == 0 { -1 } else { room });
        }
        Some((Bucket { meter: self.meter, since: 0, base, room, queue: u64::MAX }, 0))
    }
}
