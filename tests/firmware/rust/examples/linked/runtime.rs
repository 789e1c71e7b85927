//! What a library that is only linked, and never run, must have.

use cortex_m as _; // for its critical section

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        /// A name that no optimisation can remove from a program that may panic.
        safe fn a_panic_is_reachable() -> !;
    }
    a_panic_is_reachable()
}
