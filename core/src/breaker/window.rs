//! A closed breaker's rolling window: a counter for each kind of result in each of ten buckets.
//!
//! ```text
//! 63     36 35       0
//! [ tag 28 | count 36 ]
//! ```
//!
//! A tag is the bucket's number plus a scramble of the slot's owner and generation. A cell with
//! another tag counts as zero, and the first to write it starts it again. So nothing is ever
//! cleared, and a result is one compare-and-swap on one cell.

use crate::key::scramble;
use crate::sync::{AtomicU64, Ordering, back_off};

pub const BUCKETS: u64 = 10;

/// Fast or slow, and succeeded or failed.
const KINDS: usize = 4;

/// How many cells a breaker's window takes.
pub const CELLS: usize = BUCKETS as usize * KINDS;

const COUNT_BITS: u32 = 36;
const MAX_COUNT: u64 = (1 << COUNT_BITS) - 1;

/// What a window holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub calls: u64,
    pub failed: u64,
    pub slow: u64,
}

#[derive(Clone, Copy)]
pub struct Window<'a> {
    cells: &'a [AtomicU64],
    salt: u64,
}

impl<'a> Window<'a> {
    #[inline]
    pub fn new(cells: &'a [AtomicU64], owner: u64, generation: u16) -> Self {
        Self { cells, salt: scramble(owner << u16::BITS | u64::from(generation)) >> COUNT_BITS }
    }

    #[inline]
    fn cell(&self, bucket: u64, is_failed: bool, is_slow: bool) -> Option<(&AtomicU64, u64)> {
        let kind = usize::from(is_failed) | usize::from(is_slow) << 1;
        let cell = self.cells.get((bucket % BUCKETS) as usize * KINDS + kind)?;
        Some((cell, (self.salt + bucket) << COUNT_BITS))
    }

    /// Counts a result. Starting a cell again would wipe out a later bucket or generation if this
    /// caller were stale, so that is done only if `is_current` after the cell was read.
    #[inline(always)]
    pub fn add(&self, bucket: u64, is_failed: bool, is_slow: bool, is_current: impl Fn() -> bool) {
        let Some((cell, tag)) = self.cell(bucket, is_failed, is_slow) else { return };
        loop {
            // Acquire and release: a cell brings with it the head that it was written under.
            let old = cell.load(Ordering::Acquire);
            let new = match old ^ tag {
                ..MAX_COUNT => old + 1,
                MAX_COUNT => return,
                _ if is_current() => tag + 1,
                _ => return,
            };
            if cell.compare_exchange(old, new, Ordering::AcqRel, Ordering::Relaxed).is_ok() {
                return;
            }
            back_off();
        }
    }

    /// The totals of the window that ends with `bucket`.
    pub fn totals(&self, bucket: u64) -> Totals {
        let mut totals = Totals::default();
        for bucket in bucket.saturating_sub(BUCKETS - 1)..=bucket {
            // Failures are read before successes, so a result that comes meanwhile cannot make
            // a bucket's share of failures look higher than it ever was.
            for (is_failed, is_slow) in [(true, true), (true, false), (false, true), (false, false)]
            {
                let Some((cell, tag)) = self.cell(bucket, is_failed, is_slow) else { continue };
                let count = Some(cell.load(Ordering::Acquire) ^ tag).filter(|&it| it <= MAX_COUNT);
                let count = count.unwrap_or(0);
                totals.calls += count;
                totals.failed += if is_failed { count } else { 0 };
                totals.slow += if is_slow { count } else { 0 };
            }
        }
        totals
    }
}
