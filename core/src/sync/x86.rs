//! The 128-bit atomics of x86-64, inline.
//!
//! Unless a program is compiled for a processor that is known to have them, portable-atomic
//! reaches these same instructions through an indirect call. That alone would add half to the
//! time of a decision. Here a processor that has them pays one predictable branch, and one that
//! does not is left to portable-atomic.

#![allow(unsafe_code)]

use core::arch::asm;
use core::arch::x86_64::{__cpuid, __m128i};
use core::sync::atomic::{AtomicU8, Ordering};

use portable_atomic::AtomicU128;

use super::{Word, portable};

const UNKNOWN: u8 = 0;
const CAPABLE: u8 = 1;
const INCAPABLE: u8 = 2;

/// Relaxed: every caller would work out the same.
static PROCESSOR: AtomicU8 = AtomicU8::new(UNKNOWN);

#[inline(always)]
fn is_capable() -> bool {
    PROCESSOR.load(Ordering::Relaxed) == CAPABLE
}

/// Looks for `cmpxchg16b`, and for AVX, with which Intel and AMD both promise that an aligned
/// 16-byte load is atomic. Then does `portable`.
#[cold]
#[inline(never)]
fn detect<T>(portable: impl FnOnce() -> T) -> T {
    const NEEDED: u32 = 1 << 13 | 1 << 28;
    if PROCESSOR.load(Ordering::Relaxed) == UNKNOWN {
        let is_capable = __cpuid(1).ecx & NEEDED == NEEDED && AtomicU128::is_lock_free();
        PROCESSOR.store(if is_capable { CAPABLE } else { INCAPABLE }, Ordering::Relaxed);
    }
    portable()
}

/// An acquiring load.
#[inline(always)]
pub fn load(word: &AtomicU128) -> u128 {
    if !is_capable() {
        return detect(move || portable::load(word));
    }
    let value: __m128i;
    // SAFETY: the word is live and aligned, the load is atomic on this processor, and every load
    // acquires on x86. Any sixteen bytes are a `u128`.
    unsafe {
        asm!(
            "movdqa {value}, [{word}]",
            word = in(reg) word.as_ptr(),
            value = lateout(xmm_reg) value,
            options(nostack, preserves_flags),
        );
        core::mem::transmute::<__m128i, u128>(value)
    }
}

/// A sequentially consistent compare-and-swap.
#[inline(always)]
pub fn replace(word: &AtomicU128, old: u128, new: u128) -> bool {
    if !is_capable() {
        return detect(move || portable::replace(word, old, new));
    }
    let is_done: u8;
    // SAFETY: the word is live and aligned, and this processor has the instruction. It needs rbx,
    // which the compiler reserves, so that is borrowed and put back.
    unsafe {
        asm!(
            "xchg rsi, rbx",
            "lock cmpxchg16b [rdi]",
            "mov rbx, rsi",
            "sete cl",
            in("rdi") word.as_ptr(),
            inout("rax") old as u64 => _,
            inout("rdx") (old >> 64) as u64 => _,
            inout("rsi") new as u64 => _,
            in("rcx") (new >> 64) as u64,
            lateout("cl") is_done,
            options(nostack),
        );
    }
    is_done != 0
}

/// Compares the top 32 bits of four words to each of `tops`.
#[inline(always)]
pub fn scan<const N: usize>(words: &[Word; 4], tops: [u32; N]) -> [u32; N] {
    use core::arch::x86_64::{_mm_castsi128_ps, _mm_cmpeq_epi32, _mm_movemask_ps, _mm_set1_epi32};
    let found: __m128i;
    // SAFETY: the four words are live and aligned, and SSE2 is enabled. Only four aligned bytes of
    // each load are kept, and no x86-64 processor splits an access finer than eight.
    unsafe {
        asm!(
            "movaps {found}, [{words}]",
            "movaps {upper}, [{words} + 32]",
            "shufps {found}, [{words} + 16], 0xff",
            "shufps {upper}, [{words} + 48], 0xff",
            "shufps {found}, {upper}, 0x88",
            words = in(reg) words.as_ptr(),
            found = out(xmm_reg) found,
            upper = out(xmm_reg) _,
            options(nostack, preserves_flags),
        );
        let matches = |top: u32| _mm_cmpeq_epi32(found, _mm_set1_epi32(top as i32));
        tops.map(|top| _mm_movemask_ps(_mm_castsi128_ps(matches(top))) as u32)
    }
}
