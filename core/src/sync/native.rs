//! The hardware's atomics.

pub use portable_atomic::{AtomicPtr, AtomicU64, fence};
use portable_atomic::{AtomicU128, Ordering};

/// A 128-bit atomic. Loads acquire and writes release, so whoever sees a word also sees the
/// rings, floors and horizon that its writer prepared for it.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Word(AtomicU128);

impl Word {
    /// A word of zeros.
    pub const fn new() -> Self {
        Self(AtomicU128::new(0))
    }

    /// The whole word.
    #[inline]
    pub fn load(&self) -> u128 {
        self.0.load(Ordering::Acquire)
    }

    /// The upper half.
    #[inline]
    #[cfg(not(target_arch = "x86_64"))]
    pub fn high(&self) -> u64 {
        (self.load() >> 64) as u64
    }

    /// The upper half. A whole load is an indirect call here, too slow for scanning a table.
    #[inline]
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    pub fn high(&self) -> u64 {
        let high;
        // SAFETY: the address is the aligned upper half of a live word. The processor makes an
        // aligned eight-byte load atomic, and an acquire, against a write of any width. Rust's
        // own atomics may not mix widths, hence the assembly.
        unsafe {
            core::arch::asm!(
                "mov {high}, qword ptr [{word} + 8]",
                word = in(reg) self.0.as_ptr(),
                high = lateout(reg) high,
                options(nostack, readonly, preserves_flags),
            );
        }
        high
    }

    /// Writes `new` if the word still holds `old`, and says whether it did.
    #[inline]
    pub fn replace(&self, old: u128, new: u128) -> bool {
        self.0.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}

/// Stands aside after a lost race, so that the winner keeps its cache line for a few calls.
/// This waits for nobody: it ends after a fixed count. A microcontroller has no line to lose.
#[inline]
pub fn back_off() {
    if cfg!(target_pointer_width = "64") {
        for _ in 0..64 {
            core::hint::spin_loop();
        }
    }
}
