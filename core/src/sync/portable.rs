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

#[allow(dead_code, reason = "x86-64 has a faster way")]
#[inline]
pub fn scan<const N: usize>(words: &[super::Word; 4], tops: [u32; N]) -> [u32; N] {
    crate::sync::scan(words.each_ref().map(super::Word::load), tops)
}
