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

use super::group::{Tag, VACANT};
use super::{Entry, Memory, TableSlot};
use crate::slot::{MAX_STATE, Tenant};
use crate::sync::{Ordering, fence};

impl<'a, M: Memory> Entry<'a, M> {
    /// Claims the best slot that there is. `None` means that a race was lost, or that there is
    /// no memory for even one level.
    #[inline(always)]
    pub(super) fn stake(&self, tenant: &impl Tenant, now: u64) -> Option<TableSlot<'a, M>> {
        let mut slot = 'found: loop {
            let depth = self.memory.depth();
            for level in (0..depth).rev() {
                if let Some(free) = self.free(level, tenant, now) {
                    break 'found free;
                }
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
    #[inline(always)]
    pub(super) fn secure(&self, mut claim: TableSlot<'a, M>) -> Option<TableSlot<'a, M>> {
        let tag = Tag::of(self.key);
        loop {
            // Pairs with this fence in a rival's call: of two claims, each made before its own
            // fence, at least one is seen after the other's, and so is the level that it is in.
            fence(Ordering::SeqCst);
            let Some(mut rival) = self.search([tag, tag.claimed()], Some(claim.word)) else {
                return Some(claim);
            };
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

    /// A slot of this level that nobody is using.
    ///
    /// One that was never used comes first. That spares a drained key the cost of coming back,
    /// and it lets a search stop at the first group that still has such a slot.
    #[inline(always)]
    fn free(&self, level: usize, tenant: &impl Tenant, now: u64) -> Option<TableSlot<'a, M>> {
        for (first, group) in self.groups(level) {
            if let Some(index) = group.unused() {
                return Some(self.slot(level, first + index, group.words().get(index)?, 0));
            }
        }
        for (first, group) in self.groups(level) {
            for (index, word) in group.words().iter().enumerate() {
                let seen = word.load();
                let is_idle = |now| tenant.is_idle(seen & MAX_STATE, now);
                if seen == VACANT || Tag::in_word(seen).is_owner() && is_idle(now) {
                    // The claim that follows releases this, whether it is written or only read.
                    let horizon = &self.memory.header().horizon;
                    if !is_idle(horizon.load(Ordering::Acquire)) {
                        horizon.fetch_max(now, Ordering::AcqRel);
                    }
                    return Some(self.slot(level, first + index, word, seen));
                }
            }
        }
        None
    }

    /// The least used slot, with its usage left to a floor. Failing that, a claimed one.
    #[inline(never)]
    fn displace(&self, depth: usize, tenant: &impl Tenant) -> Option<TableSlot<'a, M>> {
        let mut least = None;
        for level in 0..depth {
            for (first, group) in self.groups(level) {
                for (index, word) in group.words().iter().enumerate() {
                    let seen = word.load();
                    let burden = match seen {
                        _ if Tag::in_word(seen).is_owner() => tenant.burden(seen & MAX_STATE),
                        VACANT => 0,
                        _ => u128::MAX,
                    };
                    if least.as_ref().is_none_or(|&(least, _)| burden < least) {
                        least = Some((burden, self.slot(level, first + index, word, seen)));
                    }
                }
            }
        }
        let (_, slot) = least?;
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
