//! A circuit breaker.

use core::ffi::c_char;
use core::mem::MaybeUninit;
use core::time::Duration;

use rillgate_core::breaker::{Breaker, BreakerOptions, Ticket, Verdict};
use rillgate_core::{CircuitBreaker, Start};

use super::{Refused, answer, ask, status};
use crate::pointers::{self, Growing, Home, Out, Pocket, need};
use crate::status::{RILLGATE_OFF, given, is_forced_open, rillgate_state, rillgate_status};

/// One circuit breaker. Call rillgate_core_breaker_init first.
#[repr(C, align(16))]
pub struct rillgate_core_breaker {
    opaque: [u64; 58],
}

// SAFETY: it is integers, and a duration that may be absent.
unsafe impl Home for rillgate_core_breaker {
    type Tenant = CircuitBreaker;
}

/// A breaker's options. They are the hosted ones, with shares in millionths.
#[repr(C)]
#[allow(missing_docs)]
pub struct rillgate_core_breaker_options {
    pub size: usize,
    pub failure_rate_millionths: i32,
    pub slow_rate_millionths: u32,
    pub slow_after: u64,
    pub failure_count: u32,
    pub consecutive_failures: i32,
    pub min_calls: u32,
    pub probes: u32,
    pub window: u64,
    pub open_for: u64,
    pub probe_timeout: u64,
}

// SAFETY: its size is first, and every field may be zero.
unsafe impl Growing for rillgate_core_breaker_options {}

/// A call that a breaker has admitted. Say how it ended. Saying so twice, or when it is zeroed or
/// refused, does nothing.
#[repr(C)]
pub struct rillgate_core_attempt {
    opaque: [u64; 4],
}

// SAFETY: it is an array of `u64`, with a tag of its own.
unsafe impl Pocket for rillgate_core_attempt {
    type Value = (&'static CircuitBreaker, Ticket);
    const TAG: u64 = u64::from_le_bytes(*b"rgc.atmp");
}

#[inline(always)]
fn check(it: &rillgate_core_breaker_options) -> Result<Breaker, Refused> {
    let default = BreakerOptions::DEFAULT;
    let switch = |option, default| match option {
        0 => default,
        RILLGATE_OFF => 0,
        _ => option as u32,
    };
    let time = |option| given(option).map(Duration::from_nanos);
    let options = BreakerOptions {
        failure_rate: switch(it.failure_rate_millionths, default.failure_rate),
        failure_count: it.failure_count,
        slow_rate: it.slow_rate_millionths,
        consecutive_failures: switch(it.consecutive_failures, default.consecutive_failures),
        slow_after: time(it.slow_after),
        min_calls: given(it.min_calls).unwrap_or(default.min_calls),
        window: time(it.window).unwrap_or(default.window),
        open_for: time(it.open_for).unwrap_or(default.open_for),
        probes: given(it.probes).unwrap_or(default.probes),
        probe_timeout: time(it.probe_timeout).unwrap_or(default.probe_timeout),
    };
    Breaker::new(options, Start::ZERO).map_err(|error| Refused::config(error.0))
}

unsafe fn end(
    attempt: Out<'_, rillgate_core_attempt>,
    verdict: Verdict,
    now: u64,
) -> rillgate_status {
    status(|| {
        if let Some((breaker, ticket)) = Pocket::take(need!(attempt)) {
            breaker.circuit().record(&now, ticket, verdict);
        }
        Ok(())
    })
}

/// Makes a closed breaker, whose time starts at zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_init(
    breaker: Option<&mut MaybeUninit<rillgate_core_breaker>>,
    options: *const rillgate_core_breaker_options,
) -> rillgate_status {
    status(|| {
        Home::settle(need!(breaker), CircuitBreaker::of(check(&pointers::options(options)?)?));
        Ok(())
    })
}

/// Writes what is wrong with a breaker's options, or "", into a buffer of `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_explain(
    options: *const rillgate_core_breaker_options,
    buffer: *mut c_char,
    size: usize,
) {
    let checked = pointers::options(options).map_err(Refused::from).and_then(|it| check(&it));
    pointers::copy_text(checked.err().map_or("", |Refused(_, text)| text), buffer, size);
}

/// Admits a call at the time `now`, unless the circuit is open or has all its probes out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_try_acquire(
    breaker: *mut rillgate_core_breaker,
    now: u64,
    attempt: Option<&mut MaybeUninit<rillgate_core_attempt>>,
) -> bool {
    ask(|| {
        let (attempt, breaker) = (Pocket::empty(need!(attempt)), Home::tenant(breaker)?);
        Ok(Pocket::put(
            attempt,
            breaker.circuit().admit(&now).ok().map(|(ticket, _)| (breaker, ticket)),
        ))
    })
}

/// Finds the circuit's state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_state(
    breaker: *mut rillgate_core_breaker,
    now: u64,
    state: Option<&mut MaybeUninit<rillgate_state>>,
) -> rillgate_status {
    answer(state, || Ok(crate::status::state(Home::tenant(breaker)?.circuit().state(now))))
}

/// Holds the circuit RILLGATE_OPEN or RILLGATE_CLOSED, until it is forced again or reset.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_force(
    breaker: *mut rillgate_core_breaker,
    now: u64,
    state: rillgate_state,
) -> rillgate_status {
    status(|| {
        // Only a key can be left without a slot.
        let _ = Home::tenant(breaker)?.circuit().force(now, is_forced_open(state)?);
        Ok(())
    })
}

/// Closes the circuit with an empty window, and ends any forcing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_reset(
    breaker: *mut rillgate_core_breaker,
    now: u64,
) -> rillgate_status {
    status(|| {
        Home::tenant(breaker)?.circuit().reset(now);
        Ok(())
    })
}

/// The service did its job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_attempt_succeed(
    attempt: Option<&mut MaybeUninit<rillgate_core_attempt>>,
    now: u64,
) -> rillgate_status {
    end(attempt, Verdict::Success, now)
}

/// The service did not do its job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_attempt_fail(
    attempt: Option<&mut MaybeUninit<rillgate_core_attempt>>,
    now: u64,
) -> rillgate_status {
    end(attempt, Verdict::Failure, now)
}

/// The call says nothing about the service.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_attempt_ignore(
    attempt: Option<&mut MaybeUninit<rillgate_core_attempt>>,
    now: u64,
) -> rillgate_status {
    end(attempt, Verdict::Ignored, now)
}
