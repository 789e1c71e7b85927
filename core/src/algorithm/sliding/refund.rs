//! Giving units back to a sliding window.
//!
//! Lowering the head's total would take the units from the newest bucket, and the grant's own
//! bucket would then free them a second time. So a refund raises every checkpoint older than the
//! grant. Each cell goes straight to its final value, so a refund that stops halfway, or that a
//! move to a wider ring overtakes, has given back too little and never too much.

use super::Sliding;
use super::layout::Head;
use super::ring::{self, Checkpoint, Ring};
use crate::algorithm::{Mechanism, Refund};
use crate::slot::{Rings, Slot};

impl Sliding {
    /// False means: nothing given back yet, look again.
    pub(super) fn give_back<R: Rings>(&self, slot: &Slot<'_, R>, refund: &Refund) -> bool {
        let granted = refund.mark.number();
        let is_counted = |head: &Head| (granted..self.expiry(granted)).contains(&head.tick);
        let head = self.layout.unpack(slot.state);
        let used = self.read(slot.state, &slot.rings, refund.now).used;
        if !slot.is_unchanged() {
            return false;
        }
        if used == 0 || used == self.max_used() || !is_counted(&head) {
            return true;
        }
        let ring = Ring::of(head, &slot.rings);
        if head.len == 0 {
            // There is no base to raise until it is written out.
            let cells = slot.rings.make(0);
            if let Some(ring) = ring.move_to(cells, 0, slot) {
                let _ = slot.commit(self.layout.pack(ring.head));
            }
            return cells.is_empty();
        }
        // A key that was displaced comes back with a new ring, which may have part of this refund
        // in it already. Its total is then scrambled afresh, and but for one time in 1,024
        // lands far from the old one. Busy traffic moves it too, so only a full table goes by this.
        let mask = self.layout.total_mask();
        let is_same_ring = |now: &Head| {
            let is_near = now.total.wrapping_sub(head.total) & mask <= mask >> 10;
            now.tier == head.tier && (is_near || !slot.rings.may_be_displaced())
        };
        // Newest first, so that no entry ever seems lighter than it is.
        for position in (0..head.len).rev().map(|index| ring.position(index)) {
            let Some(cell) = ring.cells.get(position) else { break };
            loop {
                let old = ring::load(cell);
                let latest = slot.reload().map(|state| self.layout.unpack(state));
                let Some(latest) = latest.filter(|now| is_counted(now) && is_same_ring(now)) else {
                    return true;
                };
                let lap = if position < latest.start { ring.cells.len() } else { 0 };
                let index = (position + lap).wrapping_sub(latest.start);
                let Checkpoint { tick, total } = Checkpoint::unpack(old, &latest);
                let is_older = index < latest.len && (index == 0 || tick < granted);
                let raised = Checkpoint { tick, total: total + refund.units.min(used) };
                if !is_older || raised.replace(cell, old) {
                    break;
                }
            }
        }
        true
    }
}
