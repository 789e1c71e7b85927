//! Zeroed bytes, of which the untouched pages cost nothing.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};

/// Allocates `size` zeros with no particular alignment, or returns null. `dense` says that nearly
/// all of them will be touched.
///
/// Asked for more than its usual alignment, the system allocator would write the zeros itself.
pub fn allocate(size: usize, dense: bool) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if size >= mapped::HUGE {
        return mapped::allocate(size, dense);
    }
    let _ = dense;
    match Layout::array::<u8>(size) {
        // SAFETY: the layout's size is above zero.
        Ok(layout) if size > 0 => unsafe { alloc::alloc_zeroed(layout) },
        _ => std::ptr::null_mut(),
    }
}

/// # Safety
///
/// `start` must come from [`allocate`] with this `size`, and never be used again.
pub unsafe fn free(start: *mut u8, size: usize) {
    #[cfg(target_os = "linux")]
    if size >= mapped::HUGE {
        // SAFETY: the caller gives up a whole mapping, and unmapping that cannot fail.
        let _ = unsafe { rustix::mm::munmap(start.cast(), size) };
        return;
    }
    // SAFETY: the caller gives up an allocation that was made with this layout.
    unsafe { alloc::dealloc(start, Layout::from_size_align_unchecked(size, 1)) };
}

/// A table is read at random, so on small pages nearly every call to a large one misses the TLB
/// as well as the cache. Memory that the allocator has used before cannot be given huge ones.
#[cfg(target_os = "linux")]
mod mapped {
    use std::ptr::null_mut;

    use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap_anonymous};

    pub const HUGE: usize = 2 << 20;

    pub fn allocate(size: usize, dense: bool) -> *mut u8 {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let advice = if dense { Advice::LinuxHugepage } else { Advice::LinuxNoHugepage };
        // SAFETY: a new private mapping overlaps nothing, and the advice leaves its contents
        // alone. It is only advice, so a refusal changes nothing.
        unsafe {
            let start = mmap_anonymous(null_mut(), size, access, MapFlags::PRIVATE);
            start.inspect(|&start| _ = madvise(start, size, advice)).unwrap_or(null_mut()).cast()
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::{allocate, free, mapped::HUGE};

    fn is_mapped(start: *mut u8) -> bool {
        // SAFETY: this advice changes no contents, and fails on a range that is not mapped.
        unsafe { rustix::mm::madvise(start.cast(), 100 * HUGE, rustix::mm::Advice::Normal) }.is_ok()
    }

    #[test]
    fn a_large_allocation_is_zeros_and_goes_back_to_the_system() {
        let size = 100 * HUGE;
        let start = allocate(size, false);
        assert!(is_mapped(start));
        // SAFETY: this is the allocation's last byte, and nothing touches it once it is freed.
        unsafe {
            assert_eq!(start.add(size - 1).read(), 0);
            free(start, size);
        }
        assert!(!is_mapped(start));
    }
}
