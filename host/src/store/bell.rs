//! How a release in one process reaches the waiters of another.
//!
//! A waiter marks its key as wanted and then tries again. A release gives back and then looks for
//! a mark. A fence stands between the two steps on each side, so one of them sees the other. Only
//! a release that finds a mark makes a system call, and it clears the mark, so a waiter that has
//! died costs one. A releaser that dies before it rings is made up for by the waiters' timeout.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst, fence};
use std::time::Duration;

use rillgate_core::Key;

use crate::os;

/// The mark of a key that more than one process wants.
const SEVERAL: u32 = u32::MAX;

#[derive(Debug, Default)]
#[repr(C)]
pub struct Bell {
    /// How often it has rung.
    rings: AtomicU32,
    /// For each share of the keys: zero, the number of the one process that waits, or [`SEVERAL`].
    marks: [AtomicU32; Self::SHARES],
}

impl Bell {
    const SHARES: usize = 31;

    /// Which mark stands for `key`.
    pub fn share(key: Option<Key>) -> usize {
        key.map_or(0, |key| key.0 as usize % Self::SHARES)
    }

    /// Asks to hear of `key`'s next release. `process` is a random number above zero.
    pub fn want(&self, key: Option<Key>, process: u32) {
        let add = |mark| Some(if mark == 0 || mark == process { process } else { SEVERAL });
        let _ = self.marks[Self::share(key)].fetch_update(SeqCst, SeqCst, add);
        fence(SeqCst);
    }

    /// Rings if `key` is wanted, after a fence. It returns the number of the ring and the mark.
    pub fn ring(&self, key: Option<Key>) -> Option<(u32, u32)> {
        let mark = &self.marks[Self::share(key)];
        (mark.load(SeqCst) != 0).then(|| {
            let mark = mark.swap(0, SeqCst);
            (self.strike(), mark)
        })
    }

    /// Rings if any key is wanted.
    pub fn ring_all(&self) {
        fence(SeqCst);
        if self.marks.iter().fold(0, |any, mark| any | mark.swap(0, SeqCst)) != 0 {
            self.strike();
        }
    }

    fn strike(&self) -> u32 {
        let ring = self.rings.fetch_add(1, SeqCst).wrapping_add(1);
        os::wake(&self.rings);
        ring
    }

    /// The number of the last ring.
    pub fn last(&self) -> u32 {
        self.rings.load(SeqCst)
    }

    /// Sleeps until the ring after `heard`, or for `most`.
    pub fn wait(&self, heard: u32, most: Duration) {
        os::wait(&self.rings, heard, most);
    }
}
