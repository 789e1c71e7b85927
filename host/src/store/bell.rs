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

/// In a mark, for more than one process or more than one key.
const SEVERAL: u16 = u16::MAX;

/// Who waits, and for what. Zero is nobody.
#[derive(Clone, Copy)]
struct Mark {
    process: u16,
    key: u16,
}

impl Mark {
    fn new(key: Option<Key>, process: u16) -> Self {
        Self { process, key: key.map_or(0, |key| (key.0 >> 48) as u16) }
    }

    fn unpack(word: u32) -> Option<Self> {
        (word != 0).then_some(Self { process: (word >> 16) as u16, key: word as u16 })
    }

    fn pack(self) -> u32 {
        u32::from(self.process) << 16 | u32::from(self.key)
    }

    fn merge(self, other: Self) -> Self {
        let either = |a, b| if a == b { a } else { SEVERAL };
        Self { process: either(self.process, other.process), key: either(self.key, other.key) }
    }
}

#[derive(Debug, Default)]
#[repr(C)]
pub struct Bell {
    /// How often it has rung.
    rings: AtomicU32,
    /// A [`Mark`] for each share of the keys.
    marks: [AtomicU32; 31],
}

impl Bell {
    fn mark(&self, key: Option<Key>) -> &AtomicU32 {
        &self.marks[key.map_or(0, |key| key.0 as usize % self.marks.len())]
    }

    /// Asks to hear of `key`'s next release. `process` is a random number above zero.
    pub fn want(&self, key: Option<Key>, process: u16) {
        let own = Mark::new(key, process);
        let add = |word| Some(Mark::unpack(word).map_or(own, |mark| mark.merge(own)).pack());
        let _ = self.mark(key).fetch_update(SeqCst, SeqCst, add);
        fence(SeqCst);
    }

    /// Rings if `key` may be wanted, after a fence. It returns the number of the ring, and that of the
    /// process that was listening, unless there were several.
    pub fn ring(&self, key: Option<Key>) -> Option<(u32, u16)> {
        let own = Mark::new(key, 0);
        let clear = |word| [own.key, SEVERAL].contains(&Mark::unpack(word)?.key).then_some(0);
        let mark = Mark::unpack(self.mark(key).fetch_update(SeqCst, SeqCst, clear).ok()?)?;
        Some((self.strike(), mark.process))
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
