//! The freestanding library: the core, in the caller's storage and at the caller's time.

pub mod algorithms;
pub mod breaker;
pub mod bucket;
pub mod limiter;
#[cfg(not(feature = "hosted"))]
mod runtime;
pub mod semaphore;
pub mod ticks;

use core::ffi::c_void;

use rillgate_core::sync::AtomicU64;
use rillgate_core::table::{Entry, Group, SLOTS};
use rillgate_core::{Key, Secret, SliceTable};

use crate::pointers::{self, Bad, Out, Storage, need};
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

/// Writes a handle to what `make` puts in the storage, or NULL if it fails.
#[inline(always)]
unsafe fn init<T: 'static>(
    (storage, size): (*mut c_void, usize),
    handle: Out<'_, *mut T>,
    make: impl FnOnce(&mut Storage) -> Result<T, Refused>,
) -> rillgate_status {
    status(|| {
        let (handle, mut storage) =
            (need!(handle).write(core::ptr::null_mut()), Storage::new(storage, size)?);
        let made = make(&mut storage)?;
        *handle = core::ptr::from_ref(storage.place(made)?).cast_mut();
        Ok(())
    })
}

fn cells(storage: &mut Storage, count: usize) -> Result<&'static [AtomicU64], Bad> {
    storage.fill(count, AtomicU64::default)
}

/// A key table, and its secret.
struct Keys {
    table: SliceTable<'static>,
    secret: Secret,
}

type KeyEntry = Entry<'static, SliceTable<'static>>;

impl Keys {
    /// A table with twice as many slots as `max_keys` and a `ring` of cells for each, if any are asked for.
    fn new(
        storage: &mut Storage,
        (max_keys, secret): (usize, u64),
        ring: usize,
    ) -> Result<Option<&'static Self>, Bad> {
        if max_keys == 0 {
            return Ok(None);
        }
        let groups = storage.fill(max_keys.div_ceil(2), Group::new)?;
        let cells = cells(storage, (groups.len() * SLOTS).saturating_mul(ring))?;
        let (table, secret) = (SliceTable::new(groups, cells, ring), Secret::new(secret));
        storage.place(Self { table, secret }).map(Some)
    }

    /// A key's entry, or `None` for no key.
    unsafe fn entry(
        keys: Option<&'static Self>,
        key: *const c_void,
        key_len: usize,
    ) -> Result<Option<KeyEntry>, Bad> {
        let Some(bytes) = pointers::key(key, key_len)? else { return Ok(None) };
        let keys = keys.ok_or(Bad("there is no table for keys: set max_keys"))?;
        let key: Key = keys.secret.hash(bytes);
        Ok(Some(Entry { memory: &keys.table, key }))
    }
}
