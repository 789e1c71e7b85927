//! A cache line of slots, the tags that name their owners, and which lines a key may use.

use core::num::NonZeroU32;

use crate::Key;
use crate::slot::{STATE_BITS, State};
use crate::sync::Word;

/// Slots in a group.
pub const SLOTS: usize = 4;

const FINGERPRINT_BITS: u32 = u128::BITS - STATE_BITS - 1;
const CLAIMED: u64 = 1 << FINGERPRINT_BITS;

/// How many bits of a tag a scan does not see.
const BELOW_TOP: u32 = FINGERPRINT_BITS + 1 - u32::BITS;

/// A slot that was used once and is free again. One that was never used is all zeros, and
/// nothing ever puts a slot back to that.
pub(super) const VACANT: u128 = Tag(CLAIMED).word(0);

/// What stands above the state in a slot: a fingerprint, and a flag for a slot that is only
/// claimed. Its top 32 bits are zero only in a slot that was never used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tag(u64);

impl Tag {
    /// The tag of a slot that `key` owns.
    #[inline]
    pub fn of(key: Key) -> Self {
        Self((key.0 & (CLAIMED - 1)).max(1 << BELOW_TOP))
    }

    #[inline]
    pub fn in_word(word: u128) -> Self {
        Self((word >> STATE_BITS) as u64)
    }

    /// The tag of a slot that is claimed for the same key.
    #[inline]
    pub fn claimed(self) -> Self {
        Self(self.0 | CLAIMED)
    }

    /// Whether a key owns the slot.
    #[inline]
    pub fn is_owner(self) -> bool {
        (1..CLAIMED).contains(&self.0)
    }

    #[inline]
    pub const fn word(self, state: State) -> u128 {
        (self.0 as u128) << STATE_BITS | state
    }

    #[inline]
    fn top(self) -> u32 {
        (self.0 >> BELOW_TOP) as u32
    }

    /// One of `count` things, by an owner's fingerprint.
    pub fn pick(self, count: usize) -> usize {
        scale(self.0 << (u64::BITS - FINGERPRINT_BITS), count)
    }
}

/// Slots that share a cache line. They are first used in order.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Group([Word; SLOTS]);

impl Group {
    /// A group that was never used.
    #[cfg(not(rillgate_loom))]
    pub const fn new() -> Self {
        Self([const { Word::new() }; SLOTS])
    }

    #[inline]
    pub(super) fn words(&self) -> &[Word; SLOTS] {
        &self.0
    }

    /// The slots that seem to have one of two tags, and those that were never used. A match
    /// must be confirmed by loading the whole word.
    #[inline(always)]
    pub(super) fn scan(&self, tags: [Tag; 2]) -> (Matches, Matches) {
        let [first, second, unused] = Word::scan(&self.0, [tags[0].top(), tags[1].top(), 0]);
        (Matches(first | second), Matches(unused))
    }

    /// The first slot that was never used.
    #[inline]
    pub(super) fn unused(&self) -> Option<usize> {
        let [unused] = Word::scan(&self.0, [0]);
        Matches(unused).next()
    }
}

/// Some of the slots of a group.
pub(super) struct Matches(u32);

impl Iterator for Matches {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let index = NonZeroU32::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(index as usize % SLOTS)
    }
}

/// Enough groups that a table grows at about three quarters full.
const PROBES: usize = 4;

/// Enough groups that the last level takes `max_keys` without displacing any.
const LAST_PROBES: usize = 8;

/// The groups that a key may use in one level, in order, each with the number of its first slot.
///
/// The first comes from the upper bits of the key's hash, and the fingerprint from the lower, so
/// two keys are confused only if over fifty bits agree in a table of a million.
#[inline(always)]
pub(super) fn probe(
    groups: &[Group],
    key: Key,
    is_last: impl Fn() -> bool,
) -> impl Iterator<Item = (usize, &Group)> {
    let (mut hash, mut done) = (key.0, 0);
    core::iter::from_fn(
        #[inline(always)]
        move || {
            if done >= PROBES && (done >= LAST_PROBES || !is_last()) {
                return None;
            }
            // Too few groups to leave to chance are taken in turn.
            let index = if groups.len() <= LAST_PROBES { done } else { scale(hash, groups.len()) };
            (hash, done) = (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15), done + 1);
            Some((index * SLOTS, groups.get(index)?))
        },
    )
}

/// Maps a hash to `0..count` by its upper bits.
#[inline]
fn scale(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> u64::BITS) as usize
}
