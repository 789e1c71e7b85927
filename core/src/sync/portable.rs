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
pub fn high(word: &AtomicU128) -> u64 {
    (load(word) >> 64) as u64
}
