//! What a program with no standard library must have.

/// Nothing reaches this: the tests find no trace of it in a linked library.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}

#[cfg(target_os = "none")]
mod section {
    unsafe extern "C" {
        /// Firmware defines this. It keeps out every interrupt, task and core that uses the library,
        /// until rillgate_leave_critical is given its result. It may be called with interrupts off.
        fn rillgate_enter_critical() -> u32;

        /// Firmware defines this too.
        fn rillgate_leave_critical(saved: u32);
    }

    struct Firmware;
    critical_section::set_impl!(Firmware);

    // SAFETY: the header asks the firmware for just what this trait does.
    unsafe impl critical_section::Impl for Firmware {
        unsafe fn acquire() -> u32 {
            rillgate_enter_critical()
        }

        unsafe fn release(saved: u32) {
            rillgate_leave_critical(saved);
        }
    }
}
