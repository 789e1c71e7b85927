//! A cache line of slots, the tags that name their owners, and which lines a key may use.

use crate::Key;
use crate::slot::{STATE_BITS, State};
use crate::sync::Word;

/// Slots in a group.
pub const SLOTS: usize = 4;

const FINGERPRINT_BITS: u32 = u128::BITS - STATE_BITS - 1;
const CLAIMED: u64 = 1 << FINGERPRINT_BITS;

/// A slot that was used once and is free again. One that was never used is all zeros, and
/// nothing ever puts a slot back to that.
pub(super) const VACANT: u128 = Tag(CLAIMED).word(0);

/// What stands above the state in a slot: a fingerprint, which is never zero, and a flag for a
/// slot that is only claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tag(u64);

impl Tag {
    /// The tag of a slot that `key` owns.
    #[inline]
    pub fn of(key: Key) -> Self {
        Self((key.0 & (CLAIMED - 1)).max(1))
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

    pub(super) fn words(&self) -> &[Word; SLOTS] {
        &self.0
    }

    #[inline(always)]
    pub(super) fn tags(&self) -> [Tag; SLOTS] {
        let tag = |word: &Word| Tag(word.high() >> (STATE_BITS - u64::BITS));
        let [a, b, c, d] = &self.0;
        [tag(a), tag(b), tag(c), tag(d)]
    }

    /// The slot with this tag. Which one it is cannot be predicted, so no branch depends on that.
    #[inline(always)]
    pub(super) fn find(&self, tags: [Tag; SLOTS], wanted: Tag) -> Option<(usize, &Word)> {
        let mut found = SLOTS;
        for (index, tag) in tags.into_iter().enumerate() {
            found = core::hint::select_unpredictable(tag == wanted, index, found);
        }
        Some((found, self.0.get(found)?))
    }

    /// Whether a slot here was never used. No key has then gone past this group in its level.
    #[inline]
    pub(super) fn has_unused([.., last]: [Tag; SLOTS]) -> bool {
        last == Tag(0)
    }
}

/// The indices of the groups that a key may use in one level.
pub(super) struct Probes {
    hash: u64,
    step: u64,
    groups: usize,
    left: usize,
}

impl Probes {
    /// Enough that a table grows at about three quarters full.
    const USUAL: usize = 4;
    /// Enough that the last level takes `max_keys` without displacing any.
    const LAST: usize = 8;

    #[inline]
    pub fn new(key: Key, level: usize, groups: usize, is_last: bool) -> Self {
        let left = groups.min(if is_last { Self::LAST } else { Self::USUAL });
        Self { hash: key.0.rotate_left(8 * level as u32), step: key.0, groups, left }
    }
}

impl Iterator for Probes {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        if self.groups <= Self::LAST {
            // Too few to leave to chance: take them in turn.
            return Some(self.left);
        }
        let index = scale(self.hash, self.groups);
        self.hash = (self.hash ^ self.step >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Some(index)
    }
}

/// Maps a hash to `0..count` by its upper bits.
#[inline]
fn scale(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> u64::BITS) as usize
}
