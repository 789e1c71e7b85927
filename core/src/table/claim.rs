//! Giving a key one slot, and never two.
//!
//! Two callers may find the same key absent and choose different slots. So a slot is first only
//! *claimed*: it carries the key's fingerprint and, for a state, a ticket that no other claim
//! has. The claimant then looks through all the key's groups again:
//!
//! - If the key owns a slot, it withdraws the claim and uses that.
//! - If it meets a later ticket for the key, it withdraws that claim.
//! - If it meets an earlier one, it withdraws its own and carries on with the earlier.
//!
//! Only a claim that has come through with no rival left may be committed, and withdrawing and
//! committing are the same compare-and-swap on the same word, so only one can happen.
//!
//! A caller that stops for ever leaves a claim behind. The key's next caller finishes it, and
//! any other key may take the slot if it has no other choice.

use super::group::{Group, Tag, VACANT};
use super::{Entry, Memory, SlotRings};
use crate::slot::{Slot, Tenant};
use crate::sync::{Ordering, fence};

type TableSlot<'a, M> = Slot<'a, SlotRings<'a, M>>;

impl<'a, M: Memory> Entry<'a, M> {
    /// Claims the best slot that there is. `None` means that a race was lost, or that there is
    /// no memory for even one level.
    pub(super) fn stake(&self, tenant: &impl Tenant, now: u64) -> Option<TableSlot<'a, M>> {
        let mut slot = loop {
            let depth = self.memory.depth();
            if let Some(free) = (0..depth).rev().find_map(|level| self.free(level, tenant, now)) {
                break free;
            }
            if !self.memory.grow(depth) {
                break self.displace(depth, tenant)?;
            }
        };
        // Relaxed: a ticket need only be unique.
        let ticket = self.memory.header().tickets.fetch_add(1, Ordering::Relaxed);
        slot.owner = Tag::of(self.key).claimed().word(0);
        if !slot.commit(ticket.into()) {
            return None;
        }
        (slot.seen, slot.state) = (slot.owner | u128::from(ticket), ticket.into());
        Some(slot)
    }

    /// Returns the one claim for the key that may be committed. `None` means: look again.
    pub(super) fn secure(&self, mut claim: TableSlot<'a, M>) -> Option<TableSlot<'a, M>> {
        let tag = Tag::of(self.key);
        loop {
            // Pairs with this fence in a rival's call: of two claims, each made before its own
            // fence, at least one is seen after the other's, and so is the level that it is in.
            fence(Ordering::SeqCst);
            let Some(mut rival) = self.rival(&claim) else { return Some(claim) };
            let is_owner = Tag::in_word(rival.seen) == tag;
            if !is_owner && rival.state > claim.state {
                rival.word.replace(rival.seen, VACANT);
                continue;
            }
            if !claim.word.replace(claim.seen, VACANT) || is_owner {
                return None;
            }
            // Callers that share a claim may inherit different floors, and would fill its ring
            // with different cells. So only the one that made it may use the ring.
            rival.rings.may_make = false;
            claim = rival;
        }
    }

    /// Another slot that the key owns or has claimed.
    fn rival(&self, claim: &TableSlot<'a, M>) -> Option<TableSlot<'a, M>> {
        let claimed = Tag::of(self.key).claimed();
        for level in (0..self.memory.depth()).rev() {
            for (first, group) in self.groups(level) {
                let tags = group.tags();
                for (index, (tag, word)) in tags.into_iter().zip(group.words()).enumerate() {
                    if tag.claimed() == claimed && !core::ptr::eq(word, claim.word) {
                        let rival = self.slot(level, first + index, word);
                        if Tag::in_word(rival.seen).claimed() == claimed {
                            return Some(rival);
                        }
                    }
                }
                if Group::has_unused(tags) {
                    break;
                }
            }
        }
        None
    }

    fn slots(&self, level: usize) -> impl Iterator<Item = TableSlot<'a, M>> {
        self.groups(level).flat_map(move |(first, group)| {
            let words = group.words().iter().enumerate();
            words.map(move |(index, word)| self.slot(level, first + index, word))
        })
    }

    /// A slot of this level that nobody is using.
    ///
    /// One that was never used comes first. That spares a drained key the cost of coming back,
    /// and it lets a search stop at the first group that still has such a slot.
    fn free(&self, level: usize, tenant: &impl Tenant, now: u64) -> Option<TableSlot<'a, M>> {
        for (first, group) in self.groups(level) {
            if Group::has_unused(group.tags()) {
                let mut words = group.words().iter().enumerate();
                let unused = words.find(|(_, word)| word.high() == 0);
                let slot = unused.map(|(index, word)| self.slot(level, first + index, word));
                if let Some(slot) = slot {
                    // If it was taken meanwhile, the claim fails and the caller looks again.
                    return Some(Slot { seen: 0, ..slot });
                }
            }
        }
        let is_idle = |slot: &TableSlot<'a, M>| {
            Tag::in_word(slot.seen).is_owner() && tenant.is_idle(slot.state, now)
        };
        let slot = self.slots(level).find(|slot| slot.seen == VACANT || is_idle(slot))?;
        // The claim that follows releases this, whether it is written here or only read.
        let horizon = &self.memory.header().horizon;
        if !tenant.is_idle(slot.state, horizon.load(Ordering::Acquire)) {
            horizon.fetch_max(now, Ordering::AcqRel);
        }
        Some(slot)
    }

    /// The least used slot, with its usage left to a floor. Failing that, a claimed one.
    fn displace(&self, depth: usize, tenant: &impl Tenant) -> Option<TableSlot<'a, M>> {
        let slots = (0..depth).flat_map(|level| self.slots(level));
        let slot = slots.min_by_key(|slot| match Tag::in_word(slot.seen) {
            tag if tag.is_owner() => tenant.burden(slot.state),
            _ if slot.seen == VACANT => 0,
            _ => u128::MAX,
        })?;
        let owner = Tag::in_word(slot.seen);
        if owner.is_owner() {
            let estate = tenant.estate(slot.state, &slot.rings);
            if !slot.is_unchanged() {
                return None;
            }
            let merged = |floor| Some(tenant.merge(floor, estate)).filter(|&next| next != floor);
            self.floor(owner)?.update(merged);
        }
        Some(slot)
    }
}
