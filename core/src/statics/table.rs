//! A key table in fixed storage.

use crate::sync::{AtomicU64, Word};
use crate::table::{Entry, Group, Header, Memory, SLOTS};
use crate::{AsKey, Secret};

/// A table of `4 × GROUPS` slots that never grows, with a ring of `CELLS` for each.
#[derive(Debug)]
#[repr(C)]
pub struct FixedTable<const CELLS: usize, const GROUPS: usize> {
    groups: [Group; GROUPS],
    floors: [Word; 4],
    header: Header,
    secret: Secret,
    cells: [[[AtomicU64; CELLS]; SLOTS]; GROUPS],
}

impl<const CELLS: usize, const GROUPS: usize> FixedTable<CELLS, GROUPS> {
    pub(super) const fn new(secret: Secret) -> Self {
        const { assert!(GROUPS > 0, "a table needs at least one group") };
        Self {
            groups: [const { Group::new() }; GROUPS],
            floors: [const { Word::new() }; 4],
            header: Header::new(),
            secret,
            cells: [const { [const { [const { AtomicU64::new(0) }; CELLS] }; SLOTS] }; GROUPS],
        }
    }

    #[inline]
    pub(super) fn entry(&self, key: impl AsKey) -> Entry<'_, Self> {
        Entry { memory: self, key: self.secret.hash(key) }
    }
}

impl<const CELLS: usize, const GROUPS: usize> Memory for FixedTable<CELLS, GROUPS> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn floors(&self) -> &[Word] {
        &self.floors
    }

    fn depth(&self) -> usize {
        1
    }

    fn max_depth(&self) -> usize {
        1
    }

    fn level(&self, _level: usize) -> &[Group] {
        &self.groups
    }

    fn grow(&self, _depth: usize) -> bool {
        false
    }

    fn ring(&self, _level: usize, slot: usize, tier: usize, _make: bool) -> &[AtomicU64] {
        match self.cells.as_flattened().get(slot) {
            Some(ring) if tier == 0 => ring,
            _ => &[],
        }
    }
}
