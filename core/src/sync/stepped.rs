//! The hardware's atomics, with a hook before every step.
//!
//! A test can run other callers from inside the hook, as an interrupt would, and so stop a
//! caller at exactly the step it chooses.

use core::sync::atomic::Ordering;
use std::{boxed::Box, cell::Cell, thread_local};

#[allow(dead_code)]
#[path = "native.rs"]
mod native;

pub use native::{IS_SMALL, fence, fence_after_write};

thread_local! {
    static HOOK: Cell<Option<Box<dyn FnMut()>>> = const { Cell::new(None) };
}

/// Sets the function that runs before each of this thread's atomic steps. It is not called for
/// the steps that it takes itself, though it may set another hook for those.
pub fn set_hook(hook: Option<Box<dyn FnMut()>>) {
    HOOK.set(hook);
}

fn step() {
    if let Some(mut hook) = HOOK.take() {
        hook();
        HOOK.set(Some(hook));
    }
}

macro_rules! stepped {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        /// One step.
        pub fn $name(&self, $($argument: $type),*) -> $result {
            step();
            self.0.$name($($argument),*)
        }
    )*};
}

/// A 128-bit atomic.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Word(native::Word);

impl Word {
    /// A word of zeros.
    pub const fn new() -> Self {
        Self(native::Word::new())
    }

    /// Whether another process could share a word.
    pub fn is_native() -> bool {
        native::Word::is_native()
    }

    /// The two halves of the word, a step apart.
    pub fn glimpse(&self) -> u128 {
        self.load() >> 64 << 64 | u128::from(self.load() as u64)
    }

    stepped! {
        fn load() -> u128;
        fn top() -> u32;
        fn replace(old: u128, new: u128) -> bool;
    }
}

/// A 64-bit atomic.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct AtomicU64(native::AtomicU64);

impl AtomicU64 {
    /// An atomic that holds `value`.
    pub const fn new(value: u64) -> Self {
        Self(native::AtomicU64::new(value))
    }

    stepped! {
        fn load(order: Ordering) -> u64;
        fn store(value: u64, order: Ordering) -> ();
        fn fetch_add(value: u64, order: Ordering) -> u64;
        fn fetch_sub(value: u64, order: Ordering) -> u64;
        fn fetch_max(value: u64, order: Ordering) -> u64;
        fn compare_exchange(old: u64, new: u64, won: Ordering, lost: Ordering) -> Result<u64, u64>;
    }
}

/// An atomic pointer.
#[derive(Debug)]
#[repr(transparent)]
pub struct AtomicPtr<T>(native::AtomicPtr<T>);

impl<T> AtomicPtr<T> {
    /// An atomic that holds `pointer`.
    pub const fn new(pointer: *mut T) -> Self {
        Self(native::AtomicPtr::new(pointer))
    }

    stepped! {
        fn load(order: Ordering) -> *mut T;
        fn compare_exchange(old: *mut T, new: *mut T, won: Ordering, lost: Ordering)
            -> Result<*mut T, *mut T>;
    }
}

/// Nothing runs at the same time, so there is nobody to stand aside for.
pub fn back_off() {}
