//! A key table in the caller's storage.

use rillgate_core::sync::AtomicU64;
use rillgate_core::table::{Entry, Group, SLOTS};
use rillgate_core::{Key, Secret, SliceTable};

use crate::pointers::{Bad, Storage};

pub(super) struct Keys {
    pub table: SliceTable<'static>,
    secret: Secret,
    /// Reached only through here, so that a program with no keys links no hash.
    hash: fn(&Secret, &[u8]) -> Key,
}

pub(super) type KeyEntry = Entry<'static, SliceTable<'static>>;

pub(super) type MakeKeys = fn(&mut Storage, usize, u64, usize) -> Result<&'static Keys, Bad>;

impl Keys {
    /// A table with twice as many slots as `max_keys`, and a `ring` of cells for each.
    pub fn new(
        storage: &mut Storage,
        max_keys: usize,
        secret: u64,
        ring: usize,
    ) -> Result<&'static Self, Bad> {
        let groups = storage.fill(max_keys.div_ceil(2), Group::new)?;
        let cells =
            storage.fill((groups.len() * SLOTS).saturating_mul(ring), AtomicU64::default)?;
        let (table, secret) = (SliceTable::new(groups, cells, ring), Secret::new(secret));
        storage.place(Self { table, secret, hash: |secret, key| secret.hash(key) })
    }

    pub fn entry(&'static self, key: &[u8]) -> KeyEntry {
        Entry { memory: &self.table, key: (self.hash)(&self.secret, key) }
    }
}
