//! A semaphore that never waits.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use rillgate_core::semaphore::{Count, fits};
use rillgate_core::sync::{AtomicU64, Ordering};

use super::{KeyEntry, Keys, answer, ask, init, status};
use crate::pointers::{Pocket, need};
use crate::status::rillgate_status;

/// A weighted semaphore that never waits, with the same capacity for each key.
pub struct rillgate_core_semaphore {
    /// Relaxed: it publishes nothing else.
    capacity: AtomicU64,
    held: AtomicU64,
    keys: Option<&'static Keys>,
}

/// Permits that are held. Releasing them twice, or when zeroed or refused, does nothing.
#[repr(C)]
pub struct rillgate_core_permit {
    opaque: [u64; 6],
}

// SAFETY: it is an array of `u64`, with a tag of its own.
unsafe impl Pocket for rillgate_core_permit {
    type Value = (&'static rillgate_core_semaphore, Option<KeyEntry>, u64);
    const TAG: u64 = u64::from_le_bytes(*b"rgc.prmt");
}

/// Makes a semaphore in `storage`, which RILLGATE_CORE_SEMAPHORE_SIZE sizes. `max_keys` and `secret`
/// are a limiter's, except that a key which finds the table full is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_semaphore_init(
    storage: *mut c_void,
    size: usize,
    capacity: u64,
    max_keys: usize,
    secret: u64,
    semaphore: Option<&mut MaybeUninit<*mut rillgate_core_semaphore>>,
) -> rillgate_status {
    init((storage, size), semaphore, |storage| {
        let (capacity, held) = (AtomicU64::new(capacity), AtomicU64::new(0));
        Ok(rillgate_core_semaphore {
            capacity,
            held,
            keys: Keys::new(storage, (max_keys, secret), 0)?,
        })
    })
}

/// Takes `cost` permits if they are free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_semaphore_try_acquire(
    semaphore: Option<&'static rillgate_core_semaphore>,
    key: *const c_void,
    key_len: usize,
    cost: u64,
    permit: Option<&mut MaybeUninit<rillgate_core_permit>>,
) -> bool {
    ask(|| {
        let (permit, semaphore) = (Pocket::empty(need!(permit)), need!(semaphore));
        let entry = Keys::entry(semaphore.keys, key, key_len)?;
        let fits = |held| fits(held, cost, semaphore.capacity.load(Ordering::Relaxed));
        let taken = entry.map_or_else(|| semaphore.held.take(cost, fits), |it| it.take(cost, fits));
        Ok(Pocket::put(permit, taken.ok().map(|_| (semaphore, entry, cost))))
    })
}

/// Gives the permits back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_permit_release(
    permit: Option<&mut MaybeUninit<rillgate_core_permit>>,
) -> rillgate_status {
    status(|| {
        match Pocket::take(need!(permit)) {
            Some((_, Some(entry), cost)) => entry.give(cost),
            Some((semaphore, None, cost)) => semaphore.held.give(cost),
            None => {}
        }
        Ok(())
    })
}

/// Finds how many of a key's permits are free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_semaphore_available(
    semaphore: Option<&rillgate_core_semaphore>,
    key: *const c_void,
    key_len: usize,
    available: Option<&mut MaybeUninit<u64>>,
) -> rillgate_status {
    answer(available, || {
        let semaphore = need!(semaphore);
        let entry = Keys::entry(semaphore.keys, key, key_len)?;
        let held = entry.map_or_else(|| semaphore.held.held(), Count::held);
        Ok(semaphore.capacity.load(Ordering::Relaxed).saturating_sub(held))
    })
}

/// Changes every key's capacity. Permits that are held stay held.
#[unsafe(no_mangle)]
pub extern "C" fn rillgate_core_semaphore_resize(
    semaphore: Option<&rillgate_core_semaphore>,
    capacity: u64,
) -> rillgate_status {
    status(|| {
        need!(semaphore).capacity.store(capacity, Ordering::Relaxed);
        Ok(())
    })
}
