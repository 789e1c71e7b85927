//! Limits the log lines of an interrupt that has something to say every millisecond.

#![no_std]
#![no_main]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{entry, exception};
use rillgate_core::{Rate, Ticks, TokenBucket};
use semihosting::println;

/// A second before the counter wraps.
const BOOT: u32 = 1000_u32.wrapping_neg();

static MILLIS: AtomicU32 = AtomicU32::new(BOOT);
static CLOCK: Ticks = Ticks::new(1000, || MILLIS.load(Relaxed));
// Two lines a second, and three in a burst.
static LOG: TokenBucket = TokenBucket::new(Rate::per_second(2), 3);

#[exception]
fn SysTick() {
    let millis = MILLIS.load(Relaxed);
    if LOG.try_acquire(&CLOCK, 1) {
        println!("overrun at {millis} ms");
    }
    MILLIS.store(millis.wrapping_add(1), Relaxed);
}

#[entry]
fn main() -> ! {
    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(16_000 - 1);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
    while MILLIS.load(Relaxed).wrapping_sub(BOOT) < 2200 {
        cortex_m::asm::wfi();
    }
    semihosting::process::exit(0)
}
