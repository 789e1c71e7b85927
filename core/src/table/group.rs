//! A cache line of slots, the tags that name their owners, and which lines a key may use.

use crate::key::{Key, scramble};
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
    /// The tag of a slot that was never used.
    pub const UNUSED: Self = Self(0);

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

    #[inline(always)]
    fn in_slot(word: &Word) -> Self {
        Self(word.high() >> (STATE_BITS - u64::BITS))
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

    /// The tag of each slot, each as it was at some moment during the call.
    #[inline(always)]
    pub(super) fn tags(&self) -> [Tag; SLOTS] {
        let [a, b, c, d] = &self.0;
        [Tag::in_slot(a), Tag::in_slot(b), Tag::in_slot(c), Tag::in_slot(d)]
    }

    /// A slot that has this tag. Which one cannot be predicted, so no branch depends on that.
    #[inline(always)]
    pub(super) fn find(&self, wanted: Tag) -> Option<(usize, &Word)> {
        let mut found = SLOTS;
        for (index, tag) in self.tags().into_iter().enumerate() {
            found = core::hint::select_unpredictable(tag == wanted, index, found);
        }
        Some((found, self.0.get(found)?))
    }

    /// Whether a slot was never used. No key has then gone past this group in its level.
    #[inline(always)]
    pub(super) fn has_unused(&self) -> bool {
        let [.., last] = &self.0;
        Tag::in_slot(last) == Tag::UNUSED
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
            (hash, done) = (scramble(hash), done + 1);
            Some((index * SLOTS, groups.get(index)?))
        },
    )
}

/// Maps a hash to `0..count` by its upper bits.
#[inline]
fn scale(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> u64::BITS) as usize
}
