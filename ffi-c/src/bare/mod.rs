//! The freestanding library: the core, in the caller's storage and at the caller's time.

pub mod algorithms;
pub mod breaker;
pub mod bucket;
mod keys;
pub mod limiter;
#[cfg(not(feature = "hosted"))]
mod runtime;
pub mod semaphore;
pub mod ticks;

use crate::pointers::{Bad, Out, need};
use crate::status::{RILLGATE_BAD_ARGUMENT, RILLGATE_BAD_CONFIG, RILLGATE_OK, rillgate_status};

/// Why a call failed. Its text is linked only into a program that asks for an explanation.
struct Refused(rillgate_status, &'static str);

impl From<Bad> for Refused {
    #[inline(always)]
    fn from(Bad(text): Bad) -> Self {
        Self(RILLGATE_BAD_ARGUMENT, text)
    }
}

impl Refused {
    #[inline(always)]
    fn config(text: &'static str) -> Self {
        Self(RILLGATE_BAD_CONFIG, text)
    }
}

#[inline(always)]
fn status(call: impl FnOnce() -> Result<(), Refused>) -> rillgate_status {
    call().map_or_else(|Refused(status, _)| status, |()| RILLGATE_OK)
}

#[inline(always)]
fn ask(call: impl FnOnce() -> Result<bool, Refused>) -> bool {
    call().unwrap_or(false)
}

/// Writes what `find` finds.
#[inline(always)]
fn answer<T>(result: Out<'_, T>, find: impl FnOnce() -> Result<T, Refused>) -> rillgate_status {
    status(|| {
        need!(result).write(find()?);
        Ok(())
    })
}
