//! Key tables in fixed storage.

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

/// The same over slices, for a size that is known only at run time.
#[derive(Debug)]
pub struct SliceTable<'a> {
    groups: &'a [Group],
    floors: [Word; 4],
    header: Header,
    cells: &'a [AtomicU64],
    ring: usize,
}

impl<'a> SliceTable<'a> {
    /// A table over zeroed `groups`, at least one, and zeroed `cells`, a `ring` of them for each slot.
    pub const fn new(groups: &'a [Group], cells: &'a [AtomicU64], ring: usize) -> Self {
        Self { groups, floors: [const { Word::new() }; 4], header: Header::new(), cells, ring }
    }
}

/// Makes a type a table of one level. `$ring` finds the cells of `$slot`.
macro_rules! one_level {
    ([$($generics:tt)*] $type:ty, |$table:ident, $slot:ident| $ring:expr) => {
        impl<$($generics)*> Memory for $type {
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
                &self.groups[..]
            }

            fn grow(&self, _depth: usize) -> bool {
                false
            }

            fn ring(&self, _level: usize, $slot: usize, tier: usize, _make: bool) -> &[AtomicU64] {
                let $table = self;
                match $ring {
                    Some(ring) if tier == 0 => ring,
                    _ => &[],
                }
            }
        }
    };
}

one_level!([const CELLS: usize, const GROUPS: usize] FixedTable<CELLS, GROUPS>, |table, slot| {
    table.cells.as_flattened().get(slot)
});
one_level!([] SliceTable<'_>, |table, slot| table.cells.get(slot * table.ring..(slot + 1) * table.ring));
