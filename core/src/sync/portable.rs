//! The 128-bit atomics of any target, through portable-atomic.

use portable_atomic::{AtomicU128, Ordering};

#[inline]
pub fn load(word: &AtomicU128) -> u128 {
    word.load(Ordering::Acquire)
}

#[inline]
pub fn replace(word: &AtomicU128, old: u128, new: u128) -> bool {
    word.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
}

#[inline]
pub fn top(word: &AtomicU128) -> u32 {
    (load(word) >> 96) as u32
}

pub use load as glimpse;
