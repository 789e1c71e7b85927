//! Pauses: deadlines before which every call is refused.
//!
//! A pause uses no capacity and only ever extends. The pauses of single keys are kept in a table
//! of their own, which is read only while one of them may still be running.

use crate::Key;
use crate::deadline::Deadline;
use crate::slot::Place;
use crate::sync::{AtomicU64, Ordering};
use crate::table::{self, Entry, Memory};

/// A pause that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    /// When it ends.
    pub until: u64,
    /// Whether it comes from another key, displaced from a full table of pauses.
    pub degraded: bool,
}

/// The pauses of one limiter, apart from the table that holds those of single keys.
///
/// Both words are relaxed: each is a fact by itself, and publishes nothing else.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Pauses {
    /// No pause of any kind runs past this.
    latest: AtomicU64,
    /// When the pause of every key ends.
    all: AtomicU64,
}

impl Pauses {
    /// Whether any pause may be running.
    #[inline]
    pub fn any(&self, now: u64) -> bool {
        now < self.latest.load(Ordering::Relaxed)
    }

    /// The pause that holds `key` at `now`, if any does.
    #[inline]
    pub fn get(&self, memory: &impl Memory, key: Option<Key>, now: u64) -> Option<Pause> {
        if !self.any(now) {
            return None;
        }
        let (own, has_slot) =
            key.map_or((0, true), |key| Deadline::get(&Entry { memory, key }, now));
        let all = self.all.load(Ordering::Relaxed);
        let pause = Pause { until: own.max(all), degraded: !has_slot && own > all };
        (pause.until > now).then_some(pause)
    }

    /// Pauses `key`, or with none every key, up to `until` at least.
    pub fn extend(&self, memory: &impl Memory, key: Option<Key>, now: u64, until: u64) {
        if until <= now {
            return;
        }
        self.latest.fetch_max(until, Ordering::Relaxed);
        match key {
            Some(key) => Deadline::extend(&Entry { memory, key }, now, until),
            None => _ = self.all.fetch_max(until, Ordering::Relaxed),
        }
    }

    /// Ends the pause of `key`, or with none the pause of every key at once.
    pub fn end(&self, memory: &impl Memory, key: Option<Key>) {
        match key {
            Some(key) => Entry { memory, key }.reset(),
            None => self.all.store(0, Ordering::Relaxed),
        }
    }

    /// How many keys are paused by name.
    pub fn paused_keys(memory: &impl Memory, now: u64) -> usize {
        table::live_keys(memory, &Deadline, now)
    }
}
