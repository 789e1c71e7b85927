//! The races with a critical section that keeps nothing out. They must go wrong.

#![no_std]
#![no_main]

use firmware as _;

struct Nothing;
critical_section::set_impl!(Nothing);

// SAFETY: it is not safe, which is what this program shows. Only integers are torn.
unsafe impl critical_section::Impl for Nothing {
    unsafe fn acquire() {}

    unsafe fn release((): ()) {}
}
