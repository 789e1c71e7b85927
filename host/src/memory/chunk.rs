//! Zeroed memory that any caller may make, the first to finish winning.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::{ptr, slice};

use rillgate_core::sync::{AtomicPtr, Ordering};

use super::mapping::Extent;
use super::pages;
use super::placed::Plain;

/// A slice that does not exist until it is needed, and then never moves.
#[derive(Debug)]
pub struct Chunk<T: Plain> {
    /// The allocation, or null. Its release pairs with every acquire of it, for the zeros.
    start: AtomicPtr<u8>,
    len: usize,
    /// Its place in a mapping, or `None` on the heap.
    extent: Option<Box<Extent>>,
    items: PhantomData<T>,
}

impl<T: Plain> Chunk<T> {
    /// An `extent` must have room for `len` items.
    pub(super) fn new(len: usize, extent: Option<Extent>) -> Self {
        let (start, extent) = (AtomicPtr::new(ptr::null_mut()), extent.map(Box::new));
        Self { start, len, extent, items: PhantomData }
    }

    /// The slice, which is empty until it is made.
    #[inline]
    pub fn get(&self) -> &[T] {
        let mut start = self.start.load(Ordering::Acquire);
        if start.is_null() {
            match self.extent.as_deref().and_then(|extent| self.discover(extent)) {
                Some(found) => start = found,
                None => return &[],
            }
        }
        // SAFETY: there is memory for `len` items there, which any bytes are, until drop.
        unsafe { slice::from_raw_parts(Self::align(start), self.len) }
    }

    /// The address of an extent that another process may have made.
    #[cold]
    fn discover(&self, extent: &Extent) -> Option<*mut u8> {
        let (start, null) = (extent.start()?, ptr::null_mut());
        let _ = self.start.compare_exchange(null, start, Ordering::AcqRel, Ordering::Acquire);
        Some(start)
    }

    /// Makes the slice unless it exists, and says whether it does now. `dense` says that nearly
    /// all of it will be touched, so that huge pages would waste nothing.
    #[cold]
    pub fn make(&self, dense: bool) -> bool {
        if !self.get().is_empty() {
            return true;
        }
        if let Some(extent) = &self.extent {
            extent.make(dense);
            return !self.get().is_empty();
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

impl<T: Plain> Drop for Chunk<T> {
    fn drop(&mut self) {
        let start = self.start.load(Ordering::Acquire);
        if !start.is_null() && self.extent.is_none() {
            // SAFETY: `make` allocated it with this size, and no slice outlives `self`.
            unsafe { pages::free(start, self.size()) };
        }
    }
}
