//! Atomics for a microcontroller, which has none so wide: each step is a critical section.
//!
//! A lock would deadlock an interrupt handler that met it held. The program's own critical section
//! is right for its cores and its privilege level, and lasts here for one load or one store.

use core::cell::Cell;
use core::fmt;
use core::sync::atomic::Ordering;

pub use core::sync::atomic::fence;
use critical_section::Mutex;

/// Whether small code matters more than a shortcut.
pub const IS_SMALL: bool = true;

/// An integer that is read and written whole. A critical section orders everything.
#[repr(transparent)]
pub struct Masked<T>(Mutex<Cell<T>>);

impl<T: Copy + PartialEq> Masked<T> {
    #[inline(never)]
    fn get(&self) -> T {
        critical_section::with(|section| self.0.borrow(section).get())
    }

    /// Applies `change`, and returns what was there.
    #[inline]
    fn swap(&self, change: impl FnOnce(T) -> T) -> T {
        critical_section::with(|section| {
            let cell = self.0.borrow(section);
            cell.replace(change(cell.get()))
        })
    }

    #[inline(never)]
    fn exchange(&self, old: T, new: T) -> T {
        self.swap(|seen| if seen == old { new } else { seen })
    }
}

impl<T: Default> Default for Masked<T> {
    fn default() -> Self {
        Self(Mutex::new(Cell::default()))
    }
}

impl<T: Copy + PartialEq + fmt::Debug> fmt::Debug for Masked<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// A 128-bit atomic.
pub type Word = Masked<u128>;

impl Word {
    /// A word of zeros.
    pub const fn new() -> Self {
        Self(Mutex::new(Cell::new(0)))
    }

    /// No other process could share one of these.
    pub fn is_native() -> bool {
        false
    }

    /// The whole word.
    #[inline]
    pub fn load(&self) -> u128 {
        self.get()
    }

    /// Writes `new` if the word still holds `old`, and says whether it did.
    #[inline]
    pub fn replace(&self, old: u128, new: u128) -> bool {
        self.exchange(old, new) == old
    }

    /// The whole word.
    #[inline]
    pub fn glimpse(&self) -> u128 {
        self.get()
    }

    /// The top 32 bits.
    #[inline]
    pub fn top(&self) -> u32 {
        (self.get() >> 96) as u32
    }
}

/// A 64-bit atomic.
pub type AtomicU64 = Masked<u64>;

#[allow(missing_docs, reason = "these are the standard atomic's")]
impl AtomicU64 {
    pub const fn new(value: u64) -> Self {
        Self(Mutex::new(Cell::new(value)))
    }

    pub fn load(&self, _: Ordering) -> u64 {
        self.get()
    }

    pub fn store(&self, value: u64, _: Ordering) {
        self.swap(|_| value);
    }

    pub fn fetch_add(&self, value: u64, _: Ordering) -> u64 {
        self.swap(|seen| seen.wrapping_add(value))
    }

    pub fn fetch_sub(&self, value: u64, _: Ordering) -> u64 {
        self.swap(|seen| seen.wrapping_sub(value))
    }

    pub fn fetch_max(&self, value: u64, _: Ordering) -> u64 {
        self.swap(|seen| seen.max(value))
    }

    pub fn compare_exchange(&self, old: u64, new: u64, _: Ordering, _: Ordering) -> Result<u64, u64> {
        let seen = self.exchange(old, new);
        if seen == old { Ok(seen) } else { Err(seen) }
    }
}

/// A microcontroller has no cache line to lose.
pub fn back_off() {}

/// The write's critical section was a fence.
pub fn fence_after_write() {}
