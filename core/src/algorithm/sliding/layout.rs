//! How a sliding window's head and its floor are packed.
//!
//! ```text
//! head   [ tick | total | tier 2 | len | start ]
//! floor  [ tick | all | recent ]
//! ```
//!
//! A short period needs many bits for 70 years of ticks but can count only so much, and a long
//! one is the reverse. So each limit divides the bits for itself, once.

use super::ring::TOTAL_BITS;
use crate::slot::{STATE_BITS, State};

const TIER_BITS: u32 = 2;

/// The newest entry of a window, and where its older ones are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Head {
    /// When the latest call was admitted.
    pub tick: u64,
    /// All that the key has been charged since it was last idle. It wraps.
    pub total: u64,
    /// Which of the slot's rings is in use.
    pub tier: usize,
    /// How many checkpoints there are, the base included. With none, the base is zero.
    pub len: usize,
    /// The cell that holds the base.
    pub start: usize,
}

/// A bound on what some displaced keys had used.
#[derive(Clone, Copy, Debug)]
pub struct Floor {
    /// The latest admission of any of them.
    pub tick: u64,
    /// The most that any had used.
    pub all: u64,
    /// The most that any had used since the last whole period began. The rest expires sooner,
    /// which lets a floor fall while keys keep inheriting it and handing it back.
    pub recent: u64,
}

/// The widths of the fields.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub index_bits: u8,
    pub total_bits: u8,
}

impl Layout {
    /// The widest total that leaves room for `last_tick` and for a ring of `cells`.
    pub const fn new(last_tick: u64, cells: usize) -> Self {
        const fn least(a: u32, b: u32) -> u32 {
            if a < b { a } else { b }
        }
        // Four bits at least, which also leaves a floor room for two totals.
        let index_bits = usize::BITS - ((cells - 1) | 0b1000).leading_zeros();
        let tick_bits = u64::BITS - last_tick.leading_zeros();
        let below_tick = least(STATE_BITS - tick_bits, u64::BITS - 1);
        let total_bits = least(below_tick - 2 * index_bits - TIER_BITS, TOTAL_BITS);
        Self { index_bits: index_bits as u8, total_bits: total_bits as u8 }
    }

    #[inline]
    pub const fn total_mask(self) -> u64 {
        1u64.wrapping_shl(self.total_bits as u32).wrapping_sub(1)
    }

    #[inline]
    fn total_shift(self) -> u32 {
        (2 * u32::from(self.index_bits) + TIER_BITS) & 63
    }

    #[inline]
    fn tick_shift(self) -> u32 {
        (self.total_shift() + u32::from(self.total_bits)) & 63
    }

    #[inline]
    pub fn unpack(self, state: State) -> Head {
        let (low, bits) = (state as u64, u32::from(self.index_bits) & 15);
        let index = |bits_below: u32| (low >> bits_below) as usize & ((1 << bits) - 1);
        Head {
            tick: (state >> self.tick_shift()) as u64,
            total: low >> self.total_shift() & self.total_mask(),
            tier: (low >> (2 * bits)) as usize & ((1 << TIER_BITS) - 1),
            len: index(bits),
            start: index(0),
        }
    }

    #[inline]
    pub fn pack(self, head: Head) -> State {
        let bits = u32::from(self.index_bits) & 15;
        let ring = ((head.tier << bits | head.len) << bits | head.start) as u64;
        let low = (head.total & self.total_mask()) << self.total_shift() | ring;
        u128::from(head.tick) << self.tick_shift() | u128::from(low)
    }

    pub fn unpack_floor(self, floor: u128) -> Floor {
        let field = |index: u32| floor.wrapping_shr(index * u32::from(self.total_bits)) as u64;
        let mask = self.total_mask();
        Floor { tick: field(2), all: field(1) & mask, recent: field(0) & mask }
    }

    pub fn pack_floor(self, floor: Floor) -> u128 {
        let fields = [floor.tick, floor.all, floor.recent].into_iter();
        fields.fold(0, |packed, field| {
            packed.wrapping_shl(self.total_bits.into()) | u128::from(field)
        })
    }
}
