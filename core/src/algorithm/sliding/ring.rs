//! The ring of checkpoints behind a head.
//!
//! ```text
//! 63      54 53     42 41        0
//! [ turn 10 | tick 12 | total 42 ]
//! ```
//!
//! A checkpoint is a copy of an earlier head. It keeps only the low bits of its tick, since a
//! live one is never far behind the head.
//!
//! The head alone says which cells count. A caller fills a cell that does not count yet, then
//! commits a head that takes it in. One that stops for ever in between leaves a cell that nobody
//! reads. One that resumes late must not spoil the cell, so every write is a compare-and-swap
//! from a value read while the head stood still, and every write changes the `turn`. To be
//! fooled, it would have to sleep through a multiple of 1,024 writes to the cell, the last of them
//! of the very tick and total that it saw.

use super::layout::Head;
use crate::key::scramble;
use crate::slot::{Rings, Slot};
use crate::sync::{AtomicU64, Ordering};

pub const TOTAL_BITS: u32 = 42;
const TICK_BITS: u32 = 12;
const TOTAL_MASK: u64 = (1 << TOTAL_BITS) - 1;
const TICK_MASK: u64 = (1 << TICK_BITS) - 1;
const TURN: u64 = 1 << (TOTAL_BITS + TICK_BITS);

/// The running total as of a tick.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checkpoint {
    pub tick: u64,
    pub total: u64,
}

impl Checkpoint {
    #[inline]
    pub fn unpack(bits: u64, head: &Head) -> Self {
        let age = head.tick.wrapping_sub(bits >> TOTAL_BITS) & TICK_MASK;
        Self { tick: head.tick.saturating_sub(age), total: bits & TOTAL_MASK }
    }

    /// Writes this over `old`, if the cell still holds that.
    #[inline]
    pub fn replace(self, cell: &AtomicU64, old: u64) -> bool {
        let turn = (old & !(TURN - 1)).wrapping_add(TURN);
        let new = turn | (self.tick & TICK_MASK) << TOTAL_BITS | self.total & TOTAL_MASK;
        // Release: whoever reads this cell then sees the head that it was written under, or a
        // later one, so a reader of an older head finds out that its slot has changed.
        cell.compare_exchange(old, new, Ordering::Release, Ordering::Relaxed).is_ok()
    }
}

/// Pairs with [`Checkpoint::replace`].
#[inline]
pub fn load(cell: &AtomicU64) -> u64 {
    cell.load(Ordering::Acquire)
}

/// A head's checkpoints, counted from its base.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    pub cells: &'a [AtomicU64],
    pub head: Head,
}

impl<'a> Ring<'a> {
    #[inline]
    pub fn of(head: Head, rings: &'a impl Rings) -> Self {
        Self { cells: if head.len == 0 { &[] } else { rings.get(head.tier) }, head }
    }

    /// The cell that is `index` after the base.
    #[inline]
    pub fn position(&self, index: usize) -> usize {
        let position = self.head.start + index;
        position.checked_sub(self.cells.len()).unwrap_or(position)
    }

    /// The checkpoint that is `index` after the base. Without a ring, the base is zero.
    #[inline]
    pub fn get(&self, index: usize) -> Checkpoint {
        let cell = self.cells.get(self.position(index));
        cell.map_or_else(Checkpoint::default, |cell| Checkpoint::unpack(load(cell), &self.head))
    }

    /// Fills a cell that `slot` does not count yet. `None` means that the slot changed.
    #[inline]
    pub fn put<R>(&self, index: usize, checkpoint: Checkpoint, slot: &Slot<'_, R>) -> Option<()> {
        let cell = self.cells.get(self.position(index))?;
        loop {
            let old = load(cell);
            if !slot.is_unchanged() {
                return None;
            }
            if checkpoint.replace(cell, old) {
                return Some(());
            }
        }
    }

    /// The same checkpoints in other `cells`, which must have room. `None` means that the slot
    /// changed.
    ///
    /// A head with no checkpoints gets its base written out, and both move by a scramble of the
    /// head. Otherwise every life of a slot would start on the same totals, and a caller that
    /// slept through one could take the next for it.
    pub fn move_to<R>(
        &self,
        cells: &'a [AtomicU64],
        tier: usize,
        slot: &Slot<'_, R>,
    ) -> Option<Self> {
        let len = self.head.len.max(1);
        let Head { tick, total, .. } = self.head;
        let offset = if self.head.len == 0 {
            scramble(scramble(tick) ^ total) >> (u64::BITS - TOTAL_BITS)
        } else {
            0
        };
        let moved = Self { cells, head: Head { tick, total: total + offset, tier, len, start: 0 } };
        for index in 0..len {
            let checkpoint = self.get(index);
            moved.put(
                index,
                Checkpoint { total: checkpoint.total + offset, ..checkpoint },
                slot,
            )?;
        }
        Some(moved)
    }
}
