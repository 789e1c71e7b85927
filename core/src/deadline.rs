//! An instant kept for a key, which only ever moves later: the end of its pause, or its last
//! reservation.

use crate::slot::{Place, State, Tenant};

/// A state that is an instant, and has drained once that has come.
pub(crate) struct Deadline;

impl Tenant for Deadline {
    fn is_idle(&self, state: State, now: u64) -> bool {
        state <= now.into()
    }
}

impl Deadline {
    /// The instant, and whether it is the key's own and not inherited in a full table.
    pub fn get(place: &impl Place, now: u64) -> (u64, bool) {
        match place.find() {
            Some(slot) => (slot.state as u64, true),
            None => (place.preview(&Self, now).state as u64, false),
        }
    }

    /// Moves the instant to `until`, unless it is later already.
    #[inline(never)]
    pub fn extend(place: &impl Place, now: u64, until: u64) {
        loop {
            let slot = place.find_or_claim(&Self, now);
            if slot.is_some_and(|slot| slot.commit(slot.state.max(until.into()))) {
                return;
            }
        }
    }
}
