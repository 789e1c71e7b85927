//! The 128-bit atomics of x86-64, inline.
//!
//! Unless a program is compiled for a processor that is known to have them, portable-atomic
//! reaches these same instructions through an indirect call, which would add half to the time of
//! a decision. So this assumes `cmpxchg16b`, as the Windows and macOS targets do: only the
//! earliest x86-64 processors lacked it.

#![allow(unsafe_code)]

use core::arch::asm;
use core::arch::x86_64::{__cpuid, __m128i};
use core::sync::atomic::{AtomicU8, Ordering};

use portable_atomic::AtomicU128;

const UNKNOWN: u8 = 0;
const PRESENT: u8 = 1;
const ABSENT: u8 = 2;

/// Whether there is AVX, with which Intel and AMD both promise that an aligned 16-byte load is
/// atomic. Relaxed: every caller would work out the same.
static AVX: AtomicU8 = AtomicU8::new(UNKNOWN);

/// An acquiring load.
#[inline(always)]
pub fn load(word: &AtomicU128) -> u128 {
    if AVX.load(Ordering::Relaxed) != PRESENT {
        core::hint::cold_path();
        if AVX.load(Ordering::Relaxed) == UNKNOWN {
            AVX.store(if __cpuid(1).ecx & 1 << 28 == 0 { ABSENT } else { PRESENT }, Ordering::Relaxed);
        }
        return exchange(word, 0, 0).0;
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
    exchange(word, old, new).1
}

/// What the word held, and whether that was `old` and so has been replaced.
#[inline(always)]
fn exchange(word: &AtomicU128, old: u128, new: u128) -> (u128, bool) {
    let (low, high, is_done): (u64, u64, u8);
    // SAFETY: the word is live and aligned. The instruction needs rbx, which the compiler
    // reserves, so that is borrowed and put back.
    unsafe {
        asm!(
            "xchg r8, rbx",
            "lock cmpxchg16b [r9]",
            "mov rbx, r8",
            "sete cl",
            in("r9") word.as_ptr(),
            inout("rax") old as u64 => low,
            inout("rdx") (old >> 64) as u64 => high,
            inout("r8") new as u64 => _,
            in("rcx") (new >> 64) as u64,
            lateout("cl") is_done,
            options(nostack),
        );
    }
    (u128::from(high) << 64 | u128::from(low), is_done != 0)
}

/// An acquiring load of each half.
#[inline(always)]
pub fn glimpse(word: &AtomicU128) -> u128 {
    let (high, low): (u64, u64);
    // SAFETY: as in `top`, for eight bytes at a time.
    unsafe {
        asm!(
            "mov {high}, [{word} + 8]",
            "mov {low}, [{word}]",
            word = in(reg) word.as_ptr(),
            high = out(reg) high,
            low = lateout(reg) low,
            options(nostack, preserves_flags),
        );
    }
    u128::from(high) << 64 | u128::from(low)
}

/// An acquiring load of the top 32 bits.
#[inline(always)]
pub fn top(word: &AtomicU128) -> u32 {
    let top;
    // SAFETY: these are four aligned bytes of a live word, and on every x86-64 processor such a
    // load is atomic against a write of any width. Rust's own atomics may not mix widths.
    unsafe {
        asm!(
            "mov {top:e}, [{word} + 12]",
            word = in(reg) word.as_ptr(),
            top = lateout(reg) top,
            options(nostack, preserves_flags),
        );
    }
    top
}
