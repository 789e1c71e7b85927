//! A circuit breaker.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;
use core::time::Duration;

use rillgate_core::Start;
use rillgate_core::breaker::{Breaker, BreakerOptions, CELLS, Circuit, Ticket, Verdict};
use rillgate_core::slot::Alone;
use rillgate_core::sync::{AtomicU64, Word};

use super::{KeyEntry, Keys, Refused, answer, ask, cells, init, status};
use crate::pointers::{self, Bad, Growing, Out, Pocket, need};
use crate::status::{RILLGATE_OFF, given, is_forced_open, rillgate_state, rillgate_status};

/// A circuit breaker for each key.
pub struct rillgate_core_breaker {
    word: Word,
    breaker: Breaker,
    cells: &'static [AtomicU64],
    keys: Option<&'static Keys>,
}

/// A breaker's options. They are the hosted ones, with shares in millionths.
#[repr(C)]
#[allow(missing_docs)]
pub struct rillgate_core_breaker_options {
    pub size: usize,
    /// As a limiter's, except that a key which finds the table full stays closed.
    pub max_keys: usize,
    pub secret: u64,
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
    opaque: [u64; 8],
}

// SAFETY: it is an array of `u64`, with a tag of its own.
unsafe impl Pocket for rillgate_core_attempt {
    type Value = (Target, Ticket);
    const TAG: u64 = u64::from_le_bytes(*b"rgc.atmp");
}

/// A breaker, and one of its keys or none.
type Target = (&'static rillgate_core_breaker, Option<KeyEntry>);

/// Evaluates `$body` with `$it` as a target's circuit.
macro_rules! on_circuit {
    ($target:expr, |$it:ident| $body:expr) => {
        match $target {
            (rillgate_core_breaker { breaker, .. }, Some(place)) => {
                let $it = Circuit { breaker, place };
                $body
            }
            (rillgate_core_breaker { breaker, word, cells, .. }, None) => {
                let $it = Circuit { breaker, place: Alone { word, rings: *cells } };
                $body
            }
        }
    };
}

unsafe fn target(
    breaker: Option<&'static rillgate_core_breaker>,
    key: *const c_void,
    key_len: usize,
) -> Result<Target, Bad> {
    let breaker = need!(breaker);
    Ok((breaker, Keys::entry(breaker.keys, key, key_len)?))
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
        if let Some((target, ticket)) = Pocket::take(need!(attempt)) {
            on_circuit!(target, |it| it.record(&now, ticket, verdict));
        }
        Ok(())
    })
}

/// Makes a breaker in `storage`, which RILLGATE_CORE_BREAKER_SIZE sizes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_init(
    storage: *mut c_void,
    size: usize,
    options: *const rillgate_core_breaker_options,
    breaker: Option<&mut MaybeUninit<*mut rillgate_core_breaker>>,
) -> rillgate_status {
    init((storage, size), breaker, |storage| {
        let options = pointers::options(options)?;
        let breaker = check(&options)?;
        let keys = Keys::new(storage, (options.max_keys, options.secret), CELLS)?;
        Ok(rillgate_core_breaker {
            word: Word::new(),
            breaker,
            cells: cells(storage, CELLS)?,
            keys,
        })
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

/// Admits a call at the time `now`, unless the key's circuit is open or has all its probes out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_try_acquire(
    breaker: Option<&'static rillgate_core_breaker>,
    key: *const c_void,
    key_len: usize,
    now: u64,
    attempt: Option<&mut MaybeUninit<rillgate_core_attempt>>,
) -> bool {
    ask(|| {
        let (attempt, target) = (Pocket::empty(need!(attempt)), target(breaker, key, key_len)?);
        let admitted = on_circuit!(target, |it| it.admit(&now));
        Ok(Pocket::put(attempt, admitted.ok().map(|(ticket, _)| (target, ticket))))
    })
}

/// Finds a circuit's state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_state(
    breaker: Option<&'static rillgate_core_breaker>,
    key: *const c_void,
    key_len: usize,
    now: u64,
    state: Option<&mut MaybeUninit<rillgate_state>>,
) -> rillgate_status {
    answer(state, || {
        Ok(crate::status::state(on_circuit!(target(breaker, key, key_len)?, |it| it.state(now))))
    })
}

/// Holds a circuit RILLGATE_OPEN or RILLGATE_CLOSED, until it is forced again or reset. A full table
/// is RILLGATE_BAD_CONFIG.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_force(
    breaker: Option<&'static rillgate_core_breaker>,
    key: *const c_void,
    key_len: usize,
    now: u64,
    state: rillgate_state,
) -> rillgate_status {
    status(|| {
        let is_open = is_forced_open(state)?;
        let forced = on_circuit!(target(breaker, key, key_len)?, |it| it.force(now, is_open));
        forced.map(|_| ()).map_err(|_| Refused::config("the table is full"))
    })
}

/// Closes a circuit with an empty window, and ends any forcing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_breaker_reset(
    breaker: Option<&'static rillgate_core_breaker>,
    key: *const c_void,
    key_len: usize,
    now: u64,
) -> rillgate_status {
    status(|| {
        on_circuit!(target(breaker, key, key_len)?, |it| it.reset(now));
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
