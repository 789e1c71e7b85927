//! A cache line of slots, the tags that name their owners, and which lines a key may use.

use crate::key::{Key, scramble};
use crate::ratio::upper;
use crate::slot::{STATE_BITS, State};
use crate::sync::Word;

/// Slots in a group.
pub const SLOTS: usize = 4;

const FINGERPRINT_BITS: u32 = u128::BITS - STATE_BITS - 1;
const CLAIMED: u64 = 1 << FINGERPRINT_BITS;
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

    /// The part that [`Word::top`] reads.
    #[inline]
    pub fn top(self) -> u32 {
        (self.0 >> BELOW_TOP) as u32
    }

    /// One of `count` things, by an owner's fingerprint.
    pub fn pick(self, count: usize) -> usize {
        scale(self.0 << (u64::BITS - FINGERPRINT_BITS), count)
    }
}

/// Slots that share a cache line. They are first used in order.
#[derive(Debug, Default)]
#[repr(C)]
#[cfg_attr(target_pointer_width = "64", repr(align(64)))]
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

    /// The slot that seems to have this tag, or else any. Which one it is cannot be predicted,
    /// so no branch depends on that.
    #[inline(always)]
    pub(super) fn guess(&self, tag: Tag) -> (usize, &Word) {
        let [first, rest @ ..] = &self.0;
        let mut found = (0, first);
        for (index, word) in rest.iter().enumerate() {
            found =
                core::hint::select_unpredictable(word.top() == tag.top(), (index + 1, word), found);
        }
        found
    }

    /// Whether a slot was never used. No key has then gone past this group in its level.
    #[inline(always)]
    pub(super) fn has_unused(&self) -> bool {
        let [.., last] = &self.0;
        last.top() == 0
    }
}

/// Enough groups that a table grows at about three quarters full.
const PROBES: usize = 4;

/// Enough groups that the last level takes `max_keys` without displacing any.
const LAST_PROBES: usize = 16;

/// The groups that a key may use in one level, in order, each with the number of its first slot.
///
/// The first comes from the upper bits of the key's hash, and the fingerprint from the lower, so
/// two keys are confused only if over fifty bits agree in a table of a million.
#[derive(Clone, Copy)]
pub(super) struct Probes<'a> {
    groups: &'a [Group],
    hash: u64,
    left: usize,
}

impl<'a> Probes<'a> {
    #[inline(always)]
    pub fn new(groups: &'a [Group], key: Key, is_last: bool) -> Self {
        let left = if is_last { LAST_PROBES } else { PROBES };
        Self { groups, hash: key.0, left: if groups.len() == 1 { 1 } else { left } }
    }

    /// The first of them.
    #[inline(always)]
    pub fn home(groups: &'a [Group], key: Key) -> Option<(usize, &'a Group)> {
        let index = scale(key.0, groups.len());
        Some((index * SLOTS, groups.get(index)?))
    }
}

impl<'a> Iterator for Probes<'a> {
    type Item = (usize, &'a Group);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let group = Self::home(self.groups, Key(self.hash));
        self.hash = scramble(self.hash);
        group
    }
}

/// Maps a hash to `0..count` by its upper bits.
#[inline]
fn scale(hash: u64, count: usize) -> usize {
    upper(hash, count as u64) as usize
}
