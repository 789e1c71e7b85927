//! A clock from a 32-bit counter that wraps.

use core::mem::MaybeUninit;
use core::num::NonZeroU32;

use rillgate_core::Ticks;

use super::{Refused, status};
use crate::pointers::{Home, need};
use crate::status::rillgate_status;

/// Reads a counter that counts up and wraps.
pub type rillgate_core_counter = Option<unsafe extern "C" fn() -> u32>;

/// Turns a wrapping 32-bit counter into nanoseconds that never go back. Read it at least once in every
/// turn of the counter. A whole turn with no reading is lost, which makes it slow and never fast.
#[repr(C, align(16))]
pub struct rillgate_core_ticks {
    opaque: [u64; 4],
}

// SAFETY: it is integers and a function that may be NULL.
unsafe impl Home for rillgate_core_ticks {
    type Tenant = Ticks<rillgate_core_counter>;
}

/// Makes a clock over a `counter` that counts `hertz` times a second.
#[unsafe(no_mangle)]
pub extern "C" fn rillgate_core_ticks_init(
    ticks: Option<&mut MaybeUninit<rillgate_core_ticks>>,
    hertz: u32,
    counter: rillgate_core_counter,
) -> rillgate_status {
    status(|| {
        let hertz = NonZeroU32::new(hertz).ok_or(Refused::config("hertz is zero"))?;
        Home::settle(need!(ticks), Ticks::with(hertz, Some(need!(counter))));
        Ok(())
    })
}

/// The nanoseconds since the counter's first zero. It is 0 if `ticks` is NULL or all zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_ticks_now(ticks: *mut rillgate_core_ticks) -> u64 {
    let read = |counter: &rillgate_core_counter| counter.map_or(0, |counter| counter());
    Home::tenant(ticks).map_or(0, |ticks| ticks.now_by(read))
}
