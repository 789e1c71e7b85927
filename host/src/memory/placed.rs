//! One value, on the heap or in a mapping.

#![allow(unsafe_code)]

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use rillgate_core::adaptive::Findings;
use rillgate_core::ledger::Record;
use rillgate_core::live::Published;
use rillgate_core::pause::Pauses;
use rillgate_core::sync::{AtomicU64, Word};
use rillgate_core::table::{Group, Header};

use super::Mapping;

/// What everything is aligned to, so that no two things share a cache line or its twin.
pub const LINE: usize = 128;

/// A type that can be kept in zeroed or shared memory.
///
/// # Safety
///
/// It must be made of atomic integers alone, in a fixed layout, and be aligned to [`LINE`] at most.
/// Any bytes are then a value, and another process may change them. Zeros must be its default.
pub unsafe trait Plain: Default + Sync {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: each is an atomic integer, or a `repr(C)` struct of them.
        unsafe impl Plain for $type {}
    )*};
}

plain!(AtomicU64, Word, Group, Header, Published, Pauses, Findings, Record);
plain!(crate::gate::Setting, crate::breaker::Cells, crate::store::Header, crate::store::Bell);

#[repr(C, align(128))]
struct Padded<T>(T);

/// A value that never moves, with its cache lines to itself.
pub struct Placed<T: Plain> {
    value: NonNull<T>,
    /// `None` on the heap.
    mapping: Option<Arc<Mapping>>,
}

// SAFETY: it owns or keeps alive a `T`, which is only atomics.
unsafe impl<T: Plain> Send for Placed<T> {}
// SAFETY: as above.
unsafe impl<T: Plain> Sync for Placed<T> {}

impl<T: Plain> Placed<T> {
    /// How much memory one takes.
    pub const BYTES: usize = size_of::<Padded<T>>();

    pub(super) fn on_heap() -> Self {
        Self {
            value: NonNull::from(Box::leak(Box::new(Padded(T::default())))).cast(),
            mapping: None,
        }
    }

    /// The value at `offset`, in the part of a mapping that has been backed from the start.
    pub fn in_mapping(mapping: &Arc<Mapping>, offset: usize) -> Self {
        assert!(offset.is_multiple_of(LINE) && offset + size_of::<T>() <= mapping.fixed());
        let value = NonNull::new(mapping.at(offset).cast()).expect("no mapping is at null");
        Self { value, mapping: Some(mapping.clone()) }
    }
}

impl<T: Plain> Deref for Placed<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the memory lasts as long as `self`, is aligned, and holds a `T` whatever its bytes.
        unsafe { self.value.as_ref() }
    }
}

impl<T: Plain> Borrow<T> for Placed<T> {
    #[inline(always)]
    fn borrow(&self) -> &T {
        self
    }
}

impl<T: Plain> Drop for Placed<T> {
    fn drop(&mut self) {
        if self.mapping.is_none() {
            // SAFETY: `on_heap` leaked this box, and no reference outlives `self`.
            drop(unsafe { Box::from_raw(self.value.cast::<Padded<T>>().as_ptr()) });
        }
    }
}

impl<T: Plain + fmt::Debug> fmt::Debug for Placed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
