//! Start-up and a timer for Cortex-M.

use cortex_m::peripheral::{SCB, SYST};
use cortex_m_rt::{entry, exception};

#[entry]
fn start() -> ! {
    crate::main()
}

#[exception]
fn SysTick() {
    timer().disable_counter();
    SCB::clear_pendst();
    crate::race::on_timer();
}

/// Asks for one interrupt, after about this many instructions.
pub fn interrupt_after(instructions: u32) {
    let mut timer = timer();
    timer.set_clock_source(cortex_m::peripheral::syst::SystClkSource::Core);
    timer.set_reload(2 * instructions);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
}

fn timer() -> SYST {
    // SAFETY: the main loop touches the timer only while it is stopped.
    unsafe { cortex_m::Peripherals::steal() }.SYST
}
