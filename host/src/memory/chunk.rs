//! Zeroed memory that any caller may allocate, the first to finish winning.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::{ptr, slice};

use rillgate_core::sync::{AtomicPtr, AtomicU64, Ordering, Word};
use rillgate_core::table::Group;

use super::pages;

/// A type that a [`Chunk`] can hold.
///
/// # Safety
///
/// All zeros must be its default value, and it must need no drop.
pub unsafe trait Zeroed: Default + Sync {}

// SAFETY: these are atomic integers and arrays of them.
unsafe impl Zeroed for AtomicU64 {}
// SAFETY: as above.
unsafe impl Zeroed for Word {}
// SAFETY: as above.
unsafe impl Zeroed for Group {}

/// A slice that does not exist until it is needed, and then never moves.
#[derive(Debug)]
pub struct Chunk<T: Zeroed> {
    /// The allocation, or null. Its release pairs with every acquire of it, for the zeros.
    start: AtomicPtr<u8>,
    len: usize,
    items: PhantomData<T>,
}

impl<T: Zeroed> Chunk<T> {
    pub fn new(len: usize) -> Self {
        Self { start: AtomicPtr::new(ptr::null_mut()), len, items: PhantomData }
    }

    /// The slice, which is empty until it is made.
    #[inline]
    pub fn get(&self) -> &[T] {
        let start = self.start.load(Ordering::Acquire);
        if start.is_null() {
            return &[];
        }
        // SAFETY: `make` allocated and initialised `len` items there, and they last until drop.
        unsafe { slice::from_raw_parts(Self::align(start), self.len) }
    }

    /// Makes the slice unless it exists, and says whether it does now. `dense` says that nearly
    /// all of it will be touched, so that huge pages would waste nothing.
    #[cold]
    pub fn make(&self, dense: bool) -> bool {
        if !self.get().is_empty() {
            return true;
        }
        let start =
            if self.len == 0 { ptr::null_mut() } else { pages::allocate(self.size(), dense) };
        if start.is_null() {
            return false;
        }
        if cfg!(rillgate_loom) {
            for index in 0..self.len {
                // SAFETY: this is inside the allocation. Zeros are not one of loom's atomics.
                unsafe { Self::align(start).add(index).write(T::default()) };
            }
        }
        let null = ptr::null_mut();
        if self.start.compare_exchange(null, start, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: it was allocated above, and nobody else has seen it.
            unsafe { pages::free(start, self.size()) };
        }
        true
    }

    /// How many bytes are allocated.
    pub fn bytes(&self) -> usize {
        size_of_val(self.get())
    }

    /// Room for the items at any alignment.
    fn size(&self) -> usize {
        size_of::<T>().saturating_mul(self.len).saturating_add(align_of::<T>())
    }

    #[inline]
    fn align(start: *mut u8) -> *mut T {
        start.map_addr(|address| (address + align_of::<T>() - 1) & !(align_of::<T>() - 1)).cast()
    }
}

impl<T: Zeroed> Drop for Chunk<T> {
    fn drop(&mut self) {
        let start = self.start.load(Ordering::Acquire);
        if !start.is_null() {
            // SAFETY: `make` allocated it with this size, and no slice outlives `self`.
            unsafe { pages::free(start, self.size()) };
        }
    }
}
