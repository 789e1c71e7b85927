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
//! any other key may take the slot once the claim is old, or as the last choice of a displacement.

use super::group::{Tag, VACANT};
use super::{Entry, Memory, TableSlot};
use crate::slot::{MAX_STATE, Tenant, Unclaimed};
use crate::sync::{Ordering, fence};

/// How long a drained key keeps its slot while the table may grow, in nanoseconds. Without this,
/// busy keys that drain between calls would take each other's slots on every call.
const GRACE: u64 = 100_000_000;

/// How many groups are searched for the least used slot.
const VICTIM_GROUPS: usize = 8;

/// How many later claims show that a claim's maker has stopped.
const PATIENCE: u64 = 1024;

impl<'a, M: Memory> Entry<'a, M> {
    /// Claims the best slot that there is.
    #[inline(always)]
    pub(super) fn stake<T: Tenant>(
        &self,
        tenant: &T,
        now: u64,
    ) -> Result<TableSlot<'a, M>, Unclaimed> {
        let mut may_grow = true;
        let mut slot = 'found: loop {
            let depth = self.memory.depth();
            may_grow &= depth < self.memory.max_depth();
            let idle_by = if may_grow { now.saturating_sub(GRACE) } else { now };
            for level in (0..depth).rev() {
                if let Some(free) = self.free(level, tenant, idle_by) {
                    break 'found free;
                }
            }
            if !may_grow {
                if T::PINNED {
                    return self.join();
                }
                break self.displace(depth, tenant).ok_or(Unclaimed::Lost)?;
            }
            may_grow = self.memory.grow(depth);
        };
        // Relaxed: a ticket need only be unique.
        let ticket = self.memory.header().tickets.fetch_add(1, Ordering::Relaxed);
        slot.owner = Tag::of(self.key).claimed().word(0);
        if !slot.commit(ticket.into()) {
            return Err(Unclaimed::Lost);
        }
        (slot.seen, slot.state) = (slot.owner | u128::from(ticket), ticket.into());
        Ok(slot)
    }

    /// In a full table, the claim that another caller has made for the same key.
    #[cold]
    fn join(&self) -> Result<TableSlot<'a, M>, Unclaimed> {
        // A claim ages by tickets, so one whose maker has died must age while none are made.
        self.memory.header().tickets.fetch_add(1, Ordering::Relaxed);
        // A floor is no slot, so this search leaves none out.
        let mut rival = self.search(self.floor(Tag::of(self.key))).ok_or(Unclaimed::Full)?;
        rival.rings.may_make = false;
        if Tag::in_word(rival.seen).is_owner() { Err(Unclaimed::Lost) } else { Ok(rival) }
    }

    /// Returns the one claim for the key that may be committed. `None` means: look again.
    #[inline(always)]
    pub(super) fn secure(&self, mut claim: TableSlot<'a, M>) -> Option<TableSlot<'a, M>> {
        let tag = Tag::of(self.key);
        loop {
            // Pairs with this fence in a rival's call: of two claims, each made before its own
            // fence, at least one is seen after the other's, and so is the level that it is in.
            fence(Ordering::SeqCst);
            let Some(mut rival) = self.search(Some(claim.word)) else {
                return Some(claim);
            };
            let is_owner = Tag::in_word(rival.seen) == tag;
            if !is_owner && rival.state > claim.state {
                rival.word.replace(rival.seen, VACANT);
                continue;
            }
            // Carry on even if the rival withdrew it first: a new claim would meet the same end.
            claim.word.replace(claim.seen, VACANT);
            if is_owner {
                return None;
            }
            // Callers that share a claim may inherit different floors, and would fill its ring
            // with different cells. So only the one that made it may use the ring.
            rival.rings.may_make = false;
            claim = rival;
        }
    }

    /// A slot of this level that nobody has been using since `now`.
    ///
    /// One that was never used comes first. That spares a drained key the cost of coming back,
    /// and it lets a search stop at the first group that still has such a slot.
    #[inline(always)]
    fn free(&self, level: usize, tenant: &impl Tenant, now: u64) -> Option<TableSlot<'a, M>> {
        for (first, group) in self.groups(level) {
            if group.has_unused()
                && let Some(index) = group.words().iter().position(|word| word.top() == 0)
            {
                // Damage to shared memory may have left something below the top.
                let word = group.words().get(index)?;
                let seen = Some(word.load()).filter(|seen| seen >> 96 == 0).unwrap_or(0);
                return Some(self.slot(level, first + index, word, seen));
            }
        }
        for (first, group) in self.groups(level) {
            for (index, word) in group.words().iter().enumerate() {
                let seen = word.load();
                let is_idle = |now| tenant.is_idle(seen & MAX_STATE, now);
                if !Tag::in_word(seen).is_owner() {
                    if seen == VACANT || self.is_abandoned(seen) {
                        return Some(self.slot(level, first + index, word, seen));
                    }
                } else if is_idle(now) {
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

    fn is_abandoned(&self, claim: u128) -> bool {
        self.memory.header().tickets.load(Ordering::Relaxed).saturating_sub(claim as u64) > PATIENCE
    }

    /// The least used slot of the newest level, with its usage left to a floor. Failing that, a
    /// claimed one.
    #[inline(never)]
    fn displace(&self, depth: usize, tenant: &impl Tenant) -> Option<TableSlot<'a, M>> {
        let (level, mut least) = (depth.checked_sub(1)?, None);
        let own_floor = self.floor(Tag::of(self.key))?;
        for (first, group) in self.groups(level).take(VICTIM_GROUPS) {
            for (index, word) in group.words().iter().enumerate() {
                let slot = self.slot(level, first + index, word, word.load());
                let tag = Tag::in_word(slot.seen);
                let rank = match slot.seen {
                    VACANT => (0, 0),
                    _ if !tag.is_owner() => (2, 0),
                    // A newcomer would inherit what it leaves in its own floor, so those come later.
                    _ => {
                        let is_kin = core::ptr::eq(self.floor(tag)?, own_floor);
                        (u8::from(is_kin), tenant.burden(slot.state, &slot.rings))
                    }
                };
                if least.as_ref().is_none_or(|&(least, _)| rank < least) {
                    least = Some((rank, slot));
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
            self.memory.header().has_displaced.store(1, Ordering::Relaxed);
            let merged = |floor| Some(tenant.merge(floor, estate)).filter(|&next| next != floor);
            self.floor(owner)?.update(merged);
        }
        Some(slot)
    }
}
