//! The system clock, read from the processor's time-stamp counter in under half the time.
//!
//! The counter only fills in between readings of the operating system's clock, so it cannot
//! drift from that. A call that finds the last such reading too old takes another, and draws a
//! new line through it. There is no thread and no calibration to wait for: the first lines are
//! short, and each can be as long as the span that its slope was measured over, up to 100 ms.
//!
//! A line is drawn to lag the true time, by about as long as a reading took and 2,000 ticks at
//! most. It leads only if the system clock is slowed while it is followed, and then by no more
//! than that slowing adds up to in 100 ms: 50 µs at the most that NTP applies.
//!
//! While a line is being drawn, other callers ask the operating system. So a caller that stops
//! for ever in the middle makes the others slower, and blocks none of them.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};

use super::system::exact;

/// The longest that a line is followed, both in nanoseconds and in ticks.
const LONGEST: u64 = 100_000_000;

/// The shortest span that a slope is measured over, in nanoseconds.
const SHORTEST: u64 = 100_000;

/// The most ticks that a reading of the system clock may take and still be used.
const PROMPT: u64 = 2_000;

/// In `end` while a caller draws a line.
const DRAWING: u64 = 1;

/// The line that is followed. `end` changes with every line, so a reader that finds it unchanged
/// after reading the rest has a whole one.
#[repr(align(64))]
struct Line {
    /// The tick at which the line ends, or zero before the first.
    end: AtomicU64,
    /// The time at that tick.
    time: AtomicU64,
    /// How many ticks the line covers.
    length: AtomicU64,
    /// Nanoseconds per tick, times 2³².
    slope: AtomicU64,
    /// The last reading of the system clock, and a tick just before it. Only whoever is drawing
    /// touches these.
    last_time: AtomicU64,
    last_tick: AtomicU64,
}

static LINE: Line = Line {
    end: AtomicU64::new(0),
    time: AtomicU64::new(0),
    length: AtomicU64::new(0),
    slope: AtomicU64::new(0),
    last_time: AtomicU64::new(0),
    last_tick: AtomicU64::new(0),
};

/// The time, unless the line has ended or is being drawn.
#[inline(always)]
pub fn glance() -> Option<u64> {
    let tick = tick();
    // Acquire and the fence pair with the release store and the fence in `draw`.
    let end = LINE.end.load(Ordering::Acquire);
    let [time, length, slope] =
        [&LINE.time, &LINE.length, &LINE.slope].map(|word| word.load(Ordering::Relaxed));
    fence(Ordering::Acquire);
    if LINE.end.load(Ordering::Relaxed) != end {
        return None;
    }
    let left = end.wrapping_sub(tick);
    (left < length).then(|| time - ((left * slope) >> 32))
}

#[inline(always)]
#[allow(unsafe_code)]
fn tick() -> u64 {
    // SAFETY: every x86-64 processor has this instruction, and it touches no memory.
    unsafe { core::arch::x86_64::_rdtsc() }
}

/// A tick that is read after everything before it and before everything after it.
#[allow(unsafe_code)]
fn ordered_tick() -> u64 {
    // SAFETY: every x86-64 processor has SSE2, and this only orders instructions.
    let barrier = || unsafe { core::arch::x86_64::_mm_lfence() };
    barrier();
    let tick = tick();
    barrier();
    tick
}

/// Whether the counter runs at one speed and agrees between cores. Linux checks that, and stops
/// offering the counter as a clock source if it does not.
fn is_trustworthy() -> bool {
    // Relaxed: only whoever is drawing touches it. A `LazyLock` could be forked halfway.
    static IS_TRUSTED: AtomicBool = AtomicBool::new(false);
    if !IS_TRUSTED.load(Ordering::Relaxed) {
        let power = raw_cpuid::CpuId::new().get_advanced_power_mgmt_info();
        let sources = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
        let is_offered = |names: String| names.split_whitespace().any(|name| name == "tsc");
        let is_trusted = power.is_some_and(|power| power.has_invariant_tsc())
            && std::fs::read_to_string(sources).map_or(true, is_offered);
        IS_TRUSTED.store(is_trusted, Ordering::Relaxed);
    }
    IS_TRUSTED.load(Ordering::Relaxed)
}

/// Starts again in a child, if a thread that it does not have was drawing.
#[cfg(unix)]
pub fn after_fork() {
    if LINE.end.load(Ordering::Relaxed) == DRAWING {
        LINE.last_tick.store(0, Ordering::Relaxed);
        LINE.end.store(0, Ordering::Relaxed);
    }
}

/// The time, when a glance did not give it.
#[cold]
pub fn renew() -> u64 {
    let end = LINE.end.load(Ordering::Relaxed);
    let is_ours = end != DRAWING
        && LINE.end.compare_exchange(end, DRAWING, Ordering::Acquire, Ordering::Relaxed).is_ok();
    // Leaving `DRAWING` in place sends every later call to the operating system.
    if is_ours && is_trustworthy() { draw(end) } else { exact() }
}

fn draw(old_end: u64) -> u64 {
    let (before, now, after) = (ordered_tick(), exact(), ordered_tick());
    let last_tick = LINE.last_tick.load(Ordering::Relaxed);
    let span = now.saturating_sub(LINE.last_time.load(Ordering::Relaxed));
    if after.wrapping_sub(before) > PROMPT || last_tick != 0 && span < SHORTEST {
        LINE.end.store(old_end, Ordering::Release);
        return now;
    }
    LINE.last_time.store(now, Ordering::Relaxed);
    LINE.last_tick.store(before, Ordering::Relaxed);
    // The ticks bracket both readings, so the slope errs low. There is none on the first call,
    // nor for a counter that went back or that ticks slower than once a nanosecond.
    let ticks = after.checked_sub(last_tick).filter(|&ticks| last_tick != 0 && ticks > span);
    let slope = ticks.map_or(0, |ticks| ((u128::from(span) << 32) / u128::from(ticks)) as u64);
    let length = (span.min(LONGEST) << 32).checked_div(slope).unwrap_or(0);
    // If the counter ran on while the machine slept, the slope is far too low. Bounding the ticks
    // as well keeps such a line from being followed for hours.
    let length = length.min(LONGEST);
    fence(Ordering::Release);
    LINE.time.store(now + ((length * slope) >> 32), Ordering::Relaxed);
    LINE.length.store(length, Ordering::Relaxed);
    LINE.slope.store(slope, Ordering::Relaxed);
    LINE.end.store(after + length, Ordering::Release);
    now
}
