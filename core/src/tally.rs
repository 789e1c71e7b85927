//! A count for each key that is forgotten a period after its first hit, as Redis's `INCR` with an
//! expiry is. Other libraries' limiters are built on that, and judge the count for themselves.
//!
//! ```text
//! 91                         41 40        0
//! [ end, in microseconds 51    | count 41 ]
//! ```
//!
//! Each change is one compare-and-swap, so a caller that stops has either counted or not.

use crate::slot::{Place, Rings, State, Tenant};
use crate::time::{Clock, MICROSECOND, Origin, Start};

const COUNT_BITS: u32 = 41;

/// The highest count. More is not counted.
pub const MAX_HITS: u64 = (1 << COUNT_BITS) - 1;

/// The period of some counts. Their states are elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct Tally {
    origin: Origin,
    /// In microseconds.
    period: u64,
}

/// Where a key stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hits {
    /// How many hits it has had.
    pub count: u64,
    /// The nanoseconds until they are forgotten, or zero if no period is running.
    pub reset_after: u64,
}

fn unpack(state: State) -> (u64, u64) {
    ((state >> COUNT_BITS) as u64, state as u64 & MAX_HITS)
}

fn pack(end: u64, count: u64) -> State {
    u128::from(end) << COUNT_BITS | u128::from(count.min(MAX_HITS))
}

impl Tally {
    /// Counts that are first kept at `start`, for a `period` in nanoseconds of ten years at most.
    pub const fn new(period: u64, start: Start) -> Self {
        Self { origin: start.origin(), period: period.div_ceil(MICROSECOND) }
    }

    fn hits(&self, state: State, now: u64) -> Hits {
        let (end, count) = unpack(state);
        let reset_after = end.saturating_mul(MICROSECOND).saturating_sub(self.origin.elapsed(now));
        Hits { count: if reset_after == 0 { 0 } else { count }, reset_after }
    }

    /// Counts some hits, which start a period unless one is running.
    #[inline]
    pub fn add(&self, place: &impl Place, clock: &impl Clock, amount: u64) -> Hits {
        loop {
            let Some(slot) = place.find().or_else(|| place.find_or_claim(self, clock.now())) else {
                continue;
            };
            let now = clock.now();
            let next = match self.hits(slot.state, now) {
                Hits { reset_after: 0, .. } => {
                    pack(self.origin.elapsed(now).div_ceil(MICROSECOND) + self.period, amount)
                }
                Hits { count, .. } => pack(unpack(slot.state).0, count.saturating_add(amount)),
            };
            if slot.commit(next) {
                return self.hits(next, now);
            }
        }
    }

    /// Takes some hits off, down to zero. The period runs on.
    pub fn subtract(&self, place: &impl Place, amount: u64) {
        while let Some(slot) = place.find() {
            let (end, count) = unpack(slot.state);
            if slot.commit(pack(end, count.saturating_sub(amount))) {
                return;
            }
        }
    }

    /// Where a key stands at `now`.
    pub fn get(&self, place: &impl Place, now: u64) -> Hits {
        self.hits(place.find().map_or_else(|| place.preview(self, now).state, |it| it.state), now)
    }
}

impl Tenant for Tally {
    fn is_idle(&self, state: State, now: u64) -> bool {
        self.hits(state, now).reset_after == 0
    }

    fn burden(&self, state: State, _rings: &impl Rings) -> u128 {
        let (end, count) = unpack(state);
        u128::from(count) << u64::BITS | u128::from(end)
    }

    /// A count is dropped from a floor only for one whose period began after its own had ended.
    fn merge(&self, floor: u128, estate: u128) -> u128 {
        let ((earlier, theirs), (end, count)) =
            (unpack(floor.min(estate)), unpack(floor.max(estate)));
        pack(
            end,
            if earlier.saturating_add(self.period) <= end { count } else { count.max(theirs) },
        )
    }
}
