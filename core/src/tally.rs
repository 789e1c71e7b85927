//! A count for each key that is forgotten a period after its first hit, as Redis's `INCR` with an
//! expiry is. Other libraries' limiters are built on that, and judge the count for themselves.
//!
//! ```text
//! 91                       50 49     41 40        0
//! [ end, in milliseconds 42  | older 9 | count 41 ]
//! ```
//!
//! Each change is one compare-and-swap, so a caller that stops has either counted or not.
//!
//! In a full table a newcomer starts from its floor's count, and for a whole period, since the hits
//! that it adds must last that long. So that a count is not handed on for ever, time is cut into
//! *eras* of one period. A count belongs to the era in which its period began, but for the part that
//! is `older`: that was inherited from the era before, and is not passed on once this one is over.

use crate::slot::{Arrival, Place, Rings, State, Tenant};
use crate::time::{Clock, MILLISECOND, Origin, Start};

const COUNT_BITS: u32 = 41;
const OLDER_BITS: u32 = 9;

/// `older` is a floating-point number with this many bits after its leading one, rounded down.
const PRECISION: u32 = 3;

/// The highest count. More is not counted.
pub const MAX_HITS: u64 = (1 << COUNT_BITS) - 1;

/// Beyond any time that an [`Origin`] reads, by more than any period.
const MAX_END: u64 = (1 << 42) - 1;

/// The period of some counts. Their states are elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct Tally {
    origin: Origin,
    /// In milliseconds, and never zero.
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

/// A state or a floor, unpacked.
#[derive(Clone, Copy)]
struct Run {
    end: u64,
    older: u64,
    count: u64,
}

impl Run {
    #[inline]
    fn unpack(state: State) -> Self {
        let code = (state >> COUNT_BITS) as u64 & ((1 << OLDER_BITS) - 1);
        let shift = (code >> PRECISION).saturating_sub(1);
        Self {
            end: (state >> (COUNT_BITS + OLDER_BITS)) as u64 & MAX_END,
            older: (code - (shift << PRECISION)) << shift,
            count: state as u64 & MAX_HITS,
        }
    }

    #[inline]
    fn pack(self) -> State {
        let count = self.count.min(MAX_HITS);
        let older = self.older.min(count);
        let shift = (older | 1).ilog2().saturating_sub(PRECISION);
        let code = (u64::from(shift) << PRECISION) + (older >> shift);
        u128::from(self.end.min(MAX_END) << OLDER_BITS | code) << COUNT_BITS | u128::from(count)
    }

    /// The part of the count that belongs to its own era.
    fn newer(self) -> u64 {
        self.count.saturating_sub(self.older)
    }
}

impl Tally {
    /// Counts that are first kept at `start`, for a `period` in nanoseconds of ten years at most.
    /// The period and the time of a first hit are rounded up to a millisecond.
    pub const fn new(period: u64, start: Start) -> Self {
        Self { origin: start.origin(), period: period.saturating_sub(1) / MILLISECOND + 1 }
    }

    #[inline]
    fn hits(&self, run: Run, now: u64) -> Hits {
        let left = (run.end * MILLISECOND).saturating_sub(self.origin.elapsed(now));
        Hits {
            count: if left == 0 { 0 } else { run.count },
            // Or the rounding would turn a wait of 60 seconds into one of 61.
            reset_after: left.min(self.period.saturating_mul(MILLISECOND)),
        }
    }

    /// A period that begins at `now`.
    fn fresh(&self, now: u64) -> Run {
        let end = self.origin.elapsed(now).div_ceil(MILLISECOND) + self.period;
        Run { end, older: 0, count: 0 }
    }

    /// One run that counts what either does.
    fn join(&self, a: Run, b: Run) -> Run {
        let (earlier, later) = if a.end <= b.end { (a, b) } else { (b, a) };
        let era = |run: Run| run.end.checked_div(self.period);
        let (count, newer) = match () {
            _ if earlier.end + self.period < later.end => (0, 0),
            _ if era(earlier) == era(later) => (earlier.count, earlier.newer()),
            _ => (earlier.newer(), 0),
        };
        let (count, newer) = (count.max(later.count), newer.max(later.newer()));
        Run { end: later.end, older: count - newer, count }
    }

    /// How a key starts that has no slot.
    fn heir(&self, Arrival { state, now }: Arrival) -> Run {
        self.join(Run::unpack(state), self.fresh(now))
    }

    /// Counts some hits, which start a period unless one is running.
    #[inline]
    pub fn add(&self, place: &impl Place, clock: &impl Clock, amount: u64) -> Hits {
        loop {
            let (slot, run, now) = if let Some(slot) = place.find() {
                let now = clock.now();
                let is_over = self.is_idle(slot.state, now);
                (slot, if is_over { self.fresh(now) } else { Run::unpack(slot.state) }, now)
            } else if let Ok((slot, arrival)) = place.claim(self, clock.now()) {
                (slot, self.heir(arrival), arrival.now)
            } else {
                continue;
            };
            let next = Run { count: run.count.saturating_add(amount).min(MAX_HITS), ..run };
            if slot.commit(next.pack()) {
                return self.hits(next, now);
            }
        }
    }

    /// Takes some hits off, down to zero. The period runs on.
    pub fn subtract(&self, place: &impl Place, amount: u64) {
        while let Some(slot) = place.find() {
            let run = Run::unpack(slot.state);
            if slot.commit(Run { count: run.count.saturating_sub(amount), ..run }.pack()) {
                return;
            }
        }
    }

    /// Where a key stands at `now`.
    pub fn get(&self, place: &impl Place, now: u64) -> Hits {
        let run = place.find().map(|slot| Run::unpack(slot.state)).unwrap_or_else(|| {
            let arrival = place.preview(self, now);
            Run { count: self.heir(arrival).count, ..Run::unpack(arrival.state) }
        });
        self.hits(run, now)
    }
}

impl Tenant for Tally {
    #[inline]
    fn is_idle(&self, state: State, now: u64) -> bool {
        self.hits(Run::unpack(state), now).reset_after == 0
    }

    fn burden(&self, state: State, _rings: &impl Rings) -> u128 {
        let Run { end, count, .. } = Run::unpack(state);
        u128::from(count) << u64::BITS | u128::from(end)
    }

    fn merge(&self, floor: u128, estate: u128) -> u128 {
        self.join(Run::unpack(floor), Run::unpack(estate)).pack()
    }
}
