//! Numbers that a test's processes share without rillgate's help, and waiting for things.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::os;

/// How long something may take on a busy machine before it counts as stalled.
pub const PATIENCE: Duration = Duration::from_secs(20);

#[track_caller]
pub fn within(limit: Duration, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        let is_late = start.elapsed() > limit;
        if has_happened() {
            return;
        }
        assert!(!is_late, "it did not happen within {limit:?}");
        thread::sleep(Duration::from_micros(200));
    }
}

#[track_caller]
pub fn eventually(has_happened: impl FnMut() -> bool) {
    within(PATIENCE, has_happened);
}

/// A number that starts at zero, and is shared with forked children.
#[derive(Clone, Copy)]
pub struct Counter(pub &'static AtomicU64);

impl Counter {
    pub fn new() -> Self {
        Self::many(1)[0]
    }

    pub fn many(len: usize) -> Vec<Self> {
        Self::in_file(os::memory_file().as_fd(), len)
    }

    pub fn in_file(file: BorrowedFd<'_>, len: usize) -> Vec<Self> {
        os::map_words(file, len).iter().map(Self).collect()
    }

    pub fn get(self) -> u64 {
        self.0.load(SeqCst)
    }

    pub fn set(self, value: u64) {
        self.0.store(value, SeqCst);
    }

    /// Returns the sum.
    pub fn add(self, amount: impl Into<u64>) -> u64 {
        let amount = amount.into();
        self.0.fetch_add(amount, SeqCst) + amount
    }

    /// Returns the sum.
    pub fn raise(self) -> u64 {
        self.add(true)
    }

    #[track_caller]
    pub fn wait_for(self, least: u64) {
        eventually(|| self.get() >= least);
    }

    /// Waits until `count` callers are here.
    #[track_caller]
    pub fn meet(self, count: u64) {
        self.raise();
        self.wait_for(count);
    }
}
