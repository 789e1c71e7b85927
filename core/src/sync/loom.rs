//! loom's atomics.

use core::sync::atomic::Ordering;
use std::{cell::RefCell, thread_local, vec, vec::Vec};

pub use loom::sync::atomic::{AtomicPtr, AtomicU64, fence};

/// Whether small code matters more than a shortcut.
pub const IS_SMALL: bool = false;

thread_local! {
    /// Every 128-bit value seen so far. All the threads of a model run on one real thread.
    static VALUES: RefCell<Vec<u128>> = RefCell::new(vec![0]);
}

/// loom has no 128-bit atomic, so this one holds a number that stands for its value. Equal
/// values get equal numbers, which keeps a word that changes and changes back observable.
#[derive(Debug, Default)]
pub struct Word(AtomicU64);

fn number_of(value: u128) -> u64 {
    VALUES.with_borrow_mut(|values| {
        values.iter().position(|&known| known == value).unwrap_or_else(|| {
            values.push(value);
            values.len() - 1
        }) as u64
    })
}

impl Word {
    /// No other process could share one of these.
    pub fn is_native() -> bool {
        false
    }

    /// The whole word.
    pub fn load(&self) -> u128 {
        let number = self.0.load(Ordering::Acquire);
        VALUES.with_borrow(|values| values[number as usize])
    }

    /// The whole word: only the stepped atomics mix two values.
    pub fn glimpse(&self) -> u128 {
        self.load()
    }

    /// The top 32 bits.
    pub fn top(&self) -> u32 {
        (self.load() >> 96) as u32
    }

    /// Writes `new` if the word still holds `old`, and says whether it did.
    pub fn replace(&self, old: u128, new: u128) -> bool {
        let (old, new) = (number_of(old), number_of(new));
        self.0.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}

/// Does not yield: no caller may need another to make progress.
pub fn back_off() {}

/// A sequentially consistent fence, straight after a read-modify-write.
pub fn fence_after_write() {
    fence(Ordering::SeqCst);
}
