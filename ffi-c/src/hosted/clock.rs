//! A clock for tests.

use std::mem::MaybeUninit;
use std::time::Duration;

use rillgate::ManualClock;

use super::{answer, close, guard, nanoseconds, open};
use crate::pointers::need;
use crate::status::rillgate_status;

/// A clock for tests, which moves only when told to. Moving it wakes the waiters whose time has come.
pub struct rillgate_clock(pub(super) ManualClock);

/// Makes a clock that shows zero.
#[unsafe(no_mangle)]
pub extern "C" fn rillgate_clock_open(
    clock: Option<&mut MaybeUninit<*mut rillgate_clock>>,
) -> rillgate_status {
    open(clock, || Ok(rillgate_clock(ManualClock::new())))
}

/// Frees the handle, which may be NULL. Whatever was opened with the clock goes on using it.
#[unsafe(no_mangle)]
pub extern "C" fn rillgate_clock_close(clock: Option<Box<rillgate_clock>>) {
    close(clock);
}

/// Moves the clock forward.
#[unsafe(no_mangle)]
pub extern "C" fn rillgate_clock_advance(
    clock: Option<&rillgate_clock>,
    by: u64,
) -> rillgate_status {
    guard(|| {
        need!(clock).0.advance_ns(by);
        Ok(())
    })
}

/// Puts the clock at a time, which may be earlier than it shows. Refunds and changes of rate still
/// count from the latest time that it has shown, so start each test on a new clock.
#[unsafe(no_mangle)]
pub extern "C" fn rillgate_clock_set(clock: Option<&rillgate_clock>, to: u64) -> rillgate_status {
    guard(|| {
        need!(clock).0.set(Duration::from_nanos(to));
        Ok(())
    })
}

/// Reads the clock.
#[unsafe(no_mangle)]
pub extern "C" fn rillgate_clock_now(
    clock: Option<&rillgate_clock>,
    now: Option<&mut MaybeUninit<u64>>,
) -> rillgate_status {
    answer(now, || Ok(nanoseconds(Some(need!(clock).0.now()))))
}
