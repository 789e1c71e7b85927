//! `sliding_window`, `sliding_log` and `sliding_counter`: a running total and its checkpoints.
//!
//! Time is cut into ticks. The head holds the total charged so far and the tick of the latest
//! admission. The first caller in a new bucket copies the head into the [`ring`], and a period
//! after its tick that checkpoint expires and becomes the *base*. What a key has used is its
//! total less its base.
//!
//! | | Ticks in a period | A call's tick | A bucket |
//! |---|---|---|---|
//! | `sliding_window` | 1000 | rounded up | 1000 / `buckets` ticks |
//! | `sliding_log` | 1000 | rounded up | one tick |
//! | `sliding_counter` | `buckets` | rounded down | one tick |
//!
//! A log moves to a wider ring when its own is full. Where there is none to be had, the newest
//! entry takes in the call instead, which frees some units late and none early.

mod layout;
mod refund;
mod ring;

use layout::{Floor, Head, Layout};
use ring::{Checkpoint, Ring};

use super::{Mark, Mechanism, Refund, WORDS, behind_in_window};
use crate::limit::out_of_line;
use crate::ratio::{Ratio, Round};
use crate::slot::{Rings, Slot, State, TIERS, Tenant};
use crate::time::{MAX_TIME, NEVER, Origin, Start};
use crate::{Algorithm, MAX_COUNT, Policy};

/// Ticks in a period, and so the 0.1% by which a unit may be freed late.
const TICKS: u64 = 1000;

/// The rings of a log. The last holds a checkpoint for every tick, the base and a spare.
const LOG_RINGS: [usize; TIERS] = [16, 64, 256, TICKS as usize + 2];

/// The parameters of a sliding window, log or counter.
#[derive(Clone, Copy, Debug)]
pub struct Sliding {
    origin: Origin,
    /// Ticks per nanosecond.
    pace: Ratio,
    /// What is added to a call's time before it is rounded down to a tick.
    lead: u64,
    /// Ticks in a period.
    span: u16,
    /// Buckets in [`TICKS`] ticks.
    buckets: u16,
    layout: Layout,
    limit: u64,
}

/// A window at one instant.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    head: Head,
    /// How many checkpoints have expired, which is also the index of the new base.
    expired: usize,
    used: u64,
    /// The tick that a call admitted now would get.
    stamp: u64,
}

impl Sliding {
    /// The parameters of a sliding algorithm's `policy`.
    pub const fn new(policy: &Policy, start: Start) -> Self {
        let (period, buckets) = (policy.rate().period, policy.buckets() as u64);
        let (span, buckets, lead) = match policy.algorithm() {
            Algorithm::SlidingCounter => (buckets, TICKS, 0),
            Algorithm::SlidingLog => (TICKS, TICKS, period / TICKS - 1),
            _ => (TICKS, buckets, period / TICKS - 1),
        };
        let pace = Ratio::new(span as u128, period as u128, 0, Round::Up);
        let cells = match Self::rings(policy) {
            [cells, .., 0] | [.., cells] => cells,
        };
        Self {
            origin: start.aligned(period),
            pace,
            lead,
            span: span as u16,
            buckets: buckets as u16,
            layout: Layout::new(pace.shrinks(MAX_TIME + lead), cells),
            limit: policy.rate().count(),
        }
    }

    /// How many cells a slot's ring of each tier has under `policy`, or zero for no such ring.
    /// Beside its live checkpoints a ring holds the base, and a spare cell to write the next in.
    #[inline(always)]
    pub const fn rings(policy: &Policy) -> [usize; TIERS] {
        match policy.algorithm() {
            Algorithm::SlidingWindow => [policy.buckets() as usize + 2, 0, 0, 0],
            Algorithm::SlidingCounter => [policy.buckets() as usize + 1, 0, 0, 0],
            Algorithm::SlidingLog => LOG_RINGS,
            _ => [0; TIERS],
        }
    }

    /// The fewest and the most cells that suit `policy` in one ring, which cannot widen.
    #[inline(always)]
    pub const fn cells(policy: &Policy) -> (usize, usize) {
        match Self::rings(policy) {
            [only, .., 0] => (only, only),
            [.., widest] => match policy.rate().count() {
                count @ ..=TICKS => (count as usize + 1, widest),
                _ => (widest, widest),
            },
        }
    }

    /// Checks that one ring of `cells` suits `policy`.
    #[cfg(not(rillgate_loom))]
    #[inline(always)]
    pub(crate) const fn check_cells(
        policy: &Policy,
        cells: usize,
    ) -> Result<(), crate::PolicyError> {
        let (least, most) = Self::cells(policy);
        if least <= cells && cells <= most {
            Ok(())
        } else {
            Err(crate::PolicyError::Cells { least })
        }
    }

    /// The highest count that the period and buckets of `policy` leave room for.
    pub(crate) const fn most(policy: &Policy) -> u64 {
        let half = Self::new(policy, Start::ZERO).layout.total_mask() / 2 + 1;
        if half < MAX_COUNT { half } else { MAX_COUNT }
    }

    /// The most that a key can owe. Above it lie the differences that are really negative.
    #[inline]
    fn max_used(&self) -> u64 {
        self.layout.total_mask() / 4 * 3
    }

    /// What was charged after the total stood at `since`.
    #[inline]
    fn since(&self, head: &Head, since: u64) -> u64 {
        let used = head.total.wrapping_sub(since) & self.layout.total_mask();
        if used > self.max_used() { 0 } else { used }
    }

    #[inline]
    fn tick(&self, now: u64) -> u64 {
        self.pace.shrinks(self.origin.elapsed(now))
    }

    /// The tick at which what was admitted in `tick` is free.
    #[inline]
    fn expiry(&self, tick: u64) -> u64 {
        tick.wrapping_add(self.span.into())
    }

    /// The instant at which what was admitted in `tick` is free.
    #[inline]
    fn free_at(&self, tick: u64) -> u64 {
        self.origin.after(self.pace.reach(self.expiry(tick).into()))
    }

    #[inline]
    fn bucket(&self, tick: u64) -> u64 {
        tick * u64::from(self.buckets) / TICKS
    }

    /// The instant at which no more than `most` is used.
    fn falls_to(&self, reading: &Reading, rings: &impl Rings, most: u64) -> u64 {
        let Reading { head, expired, .. } = *reading;
        let ring = Ring::of(head, rings);
        // Later checkpoints leave less in use, so bisect. Most often the oldest is enough.
        let (mut low, mut high, mut index) = (expired + 1, head.len, expired + 1);
        let mut tick = head.tick;
        while low < high {
            let checkpoint = ring.get(index);
            if self.since(&head, checkpoint.total) <= most {
                (high, tick) = (index, checkpoint.tick);
            } else {
                low = index + 1;
            }
            index = low.midpoint(high);
        }
        self.free_at(tick)
    }

    /// Copies the head into the ring, if it has anything of its own and there is room.
    fn checkpoint<R: Rings>(&self, reading: &Reading, slot: &Slot<'_, R>) -> Option<Head> {
        let head = reading.head;
        let mut ring = Ring::of(head, &slot.rings);
        // Only in damaged shared memory does a head reach outside its ring.
        let is_damaged = head.len != 0 && head.len.max(head.start + 1) > ring.cells.len();
        if is_damaged || self.since(&head, ring.get(head.len.saturating_sub(1)).total) == 0 {
            return Some(head);
        }
        let needed = head.len.max(1) - reading.expired + 2;
        if needed > ring.cells.len() {
            let tier = if head.len == 0 { 0 } else { head.tier + 1 };
            let wider = slot.rings.make(tier);
            if needed > wider.len() {
                return Some(head);
            }
            ring = ring.move_to(wider, tier, slot)?;
        }
        ring.put(ring.head.len, Checkpoint { tick: head.tick, total: ring.head.total }, slot)?;
        Some(Head { len: ring.head.len + 1, ..ring.head })
    }

    /// The end of the last whole period before `tick`, which is where a floor's `recent` starts.
    fn boundary(&self, tick: u64) -> Option<u64> {
        let before = tick.checked_sub(1)?;
        Some(before - before.checked_rem(self.span.into())?)
    }
}

impl Tenant for Sliding {
    const RINGED: bool = true;

    #[inline]
    fn is_idle(&self, state: State, now: u64) -> bool {
        state == 0 || self.expiry(self.layout.unpack(state).tick) <= self.tick(now)
    }

    #[inline]
    fn burden(&self, state: State, rings: &impl Rings) -> u128 {
        let head = self.layout.unpack(state);
        let used = self.since(&head, Ring::of(head, rings).get(0).total);
        u128::from(used) << 64 | u128::from(head.tick)
    }

    fn estate(&self, state: State, rings: &impl Rings) -> u128 {
        let head = self.layout.unpack(state);
        let (ring, boundary) = (Ring::of(head, rings), self.boundary(head.tick));
        let base = ring.get(0);
        let checkpoints = (1..head.len).map(|index| ring.get(index));
        let older = checkpoints.take_while(|older| Some(older.tick) <= boundary).last();
        let recent = self.since(&head, older.unwrap_or(base).total);
        let all = self.since(&head, base.total).max(recent);
        self.layout.pack_floor(Floor { tick: head.tick, all, recent })
    }

    fn merge(&self, floor: u128, estate: u128) -> u128 {
        let earlier = self.layout.unpack_floor(floor.min(estate));
        let mut later = self.layout.unpack_floor(floor.max(estate));
        let boundary = self.boundary(later.tick);
        if self.boundary(earlier.tick) == boundary {
            later.all = later.all.max(earlier.all);
            later.recent = later.recent.max(earlier.recent);
        } else if Some(self.expiry(earlier.tick)) > boundary {
            later.all = later.all.max(earlier.recent);
        }
        self.layout.pack_floor(later)
    }

    fn inherit<R: Rings>(&self, floor: u128, slot: Option<&Slot<'_, R>>) -> State {
        let Floor { tick, all, recent } = self.layout.unpack_floor(floor);
        let head = Head { tick, total: all, ..Head::default() };
        // Without a ring to tell the older units from the recent, all count as recent.
        let told_apart = slot.filter(|_| all > recent).and_then(|slot| {
            let cells = Some(slot.rings.make(0)).filter(|cells| cells.len() > 2)?;
            let ring = Ring::of(head, &slot.rings).move_to(cells, 0, slot)?;
            let total = ring.head.total.wrapping_sub(recent);
            ring.put(1, Checkpoint { tick: self.boundary(tick)?, total }, slot)?;
            Some(Head { len: 2, ..ring.head })
        });
        self.layout.pack(told_apart.unwrap_or(head))
    }
}

impl Mechanism for Sliding {
    type Reading = Reading;

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn read(&self, state: State, rings: &impl Rings, now: u64) -> Reading {
        let head = self.layout.unpack(state);
        let tick = self.tick(now);
        let stamp = self.pace.shrinks(self.origin.elapsed(now) + self.lead);
        if self.expiry(head.tick) <= tick {
            let head = Head { tick: stamp, ..Head::default() };
            return Reading { head, expired: 0, used: 0, stamp };
        }
        let ring = Ring::of(head, rings);
        let mut expired = 0;
        while expired + 1 < head.len && self.expiry(ring.get(expired + 1).tick) <= tick {
            expired += 1;
        }
        let used = self.since(&head, ring.get(expired).total);
        Reading { head, expired, used, stamp: stamp.max(head.tick) }
    }

    #[inline]
    fn admits(&self, reading: &Reading, cost: u64) -> bool {
        reading.used.saturating_add(cost) <= self.limit && self.limit != 0
    }

    #[inline(always)]
    fn charge<R: Rings>(&self, reading: &Reading, slot: &Slot<'_, R>, cost: u64) -> Option<State> {
        let Reading { mut head, expired, used, stamp } = *reading;
        if stamp != head.tick && self.bucket(stamp) != self.bucket(head.tick) {
            let (sliding, reading, slot) = (*self, *reading, *slot);
            head = out_of_line(move || sliding.checkpoint(&reading, &slot))?;
        }
        if expired != 0 {
            head.start = Ring::of(head, &slot.rings).position(expired);
            head.len -= expired;
        }
        let total = head.total + cost.min(self.max_used() - used);
        Some(self.layout.pack(Head { tick: stamp, total, ..head }))
    }

    #[inline]
    fn mark(&self, reading: &Reading, _next: State) -> Mark {
        Mark::of(reading.stamp)
    }

    fn refund<R: Rings>(&self, slot: &Slot<'_, R>, refund: &Refund) -> bool {
        self.give_back(slot, refund)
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
    fn ready_at(&self, reading: &Reading, rings: &impl Rings, cost: u64) -> u64 {
        if cost.max(1) > self.limit {
            NEVER
        } else {
            self.falls_to(reading, rings, self.limit - cost)
        }
    }

    #[inline]
    fn reset_at(&self, reading: &Reading, rings: &impl Rings) -> u64 {
        let head = reading.head;
        let newest = Ring::of(head, rings).get(head.len.saturating_sub(1));
        match (reading.used, self.since(&head, newest.total)) {
            (0, _) => 0,
            (_, 0) => self.falls_to(reading, rings, 0),
            _ => self.free_at(head.tick),
        }
    }

    fn behind(
        &self,
        reading: &Reading,
        rings: &impl Rings,
        now: u64,
        ahead: u64,
        cost: u64,
    ) -> (u64, u64) {
        let period = self.pace.reach(self.span.into());
        behind_in_window(self, reading, rings, (now, period), (ahead, cost))
    }

    fn to_words(&self) -> [u64; WORDS] {
        let Self { origin, pace, lead, span, buckets, layout, limit } = *self;
        let bytes = [pace.shift as u8, layout.index_bits, layout.total_bits, 0];
        let packed = u64::from(u32::from_le_bytes(bytes));
        let packed = packed | u64::from(span) << 32 | u64::from(buckets) << 48;
        [origin.0 as u64, pace.mantissa, lead, limit, packed, 0, 0, 0]
    }

    #[inline]
    fn from_words(word: impl Fn(usize) -> u64) -> Self {
        let packed = word(4);
        let [shift, index_bits, total_bits, ..] = packed.to_le_bytes();
        Self {
            origin: Origin(word(0) as i64),
            pace: Ratio { mantissa: word(1), shift: shift as i8 },
            lead: word(2),
            span: (packed >> 32) as u16,
            buckets: (packed >> 48) as u16,
            layout: Layout { index_bits, total_bits },
            limit: word(3),
        }
    }
}
