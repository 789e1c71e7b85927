//! A semaphore that never waits.

use core::mem::MaybeUninit;

use rillgate_core::sync::AtomicU64;
use rillgate_core::{Permit, Semaphore};

use super::{answer, ask, status};
use crate::pointers::{Home, Pocket, need};
use crate::status::rillgate_status;

/// A weighted semaphore that never waits. One that is all zeros refuses everything.
#[repr(C, align(8))]
pub struct rillgate_core_semaphore {
    opaque: [u64; 2],
}

// SAFETY: it is two integers.
unsafe impl Home for rillgate_core_semaphore {
    type Tenant = Semaphore;
}

/// Permits that are held. Releasing them twice, or when zeroed or refused, does nothing.
#[repr(C)]
pub struct rillgate_core_permit {
    opaque: [u64; 3],
}

// SAFETY: it is an array of `u64`, with a tag of its own.
unsafe impl Pocket for rillgate_core_permit {
    type Value = Permit<&'static AtomicU64>;
    const TAG: u64 = u64::from_le_bytes(*b"rgc.prmt");
}

/// Makes a semaphore with all its permits free.
#[unsafe(no_mangle)]
pub extern "C" fn rillgate_core_semaphore_init(
    semaphore: Option<&mut MaybeUninit<rillgate_core_semaphore>>,
    capacity: u64,
) -> rillgate_status {
    status(|| {
        Home::settle(need!(semaphore), Semaphore::new(capacity));
        Ok(())
    })
}

/// Takes `cost` permits if they are free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_semaphore_try_acquire(
    semaphore: *mut rillgate_core_semaphore,
    cost: u64,
    permit: Option<&mut MaybeUninit<rillgate_core_permit>>,
) -> bool {
    ask(|| {
        Ok(Pocket::put(Pocket::empty(need!(permit)), Home::tenant(semaphore)?.try_acquire(cost)))
    })
}

/// Gives the permits back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_permit_release(
    permit: Option<&mut MaybeUninit<rillgate_core_permit>>,
) -> rillgate_status {
    status(|| {
        drop(Pocket::take(need!(permit)));
        Ok(())
    })
}

/// Finds how many permits are free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_semaphore_available(
    semaphore: *mut rillgate_core_semaphore,
    available: Option<&mut MaybeUninit<u64>>,
) -> rillgate_status {
    answer(available, || Ok(Home::tenant(semaphore)?.available()))
}

/// Changes the capacity. Permits that are held stay held.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rillgate_core_semaphore_resize(
    semaphore: *mut rillgate_core_semaphore,
    capacity: u64,
) -> rillgate_status {
    status(|| {
        Home::tenant(semaphore)?.resize(capacity);
        Ok(())
    })
}
