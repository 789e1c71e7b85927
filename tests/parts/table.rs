//! A key table small enough to explore.

use rillgate_core::slot::{Rings, TIERS};
use rillgate_core::sync::{AtomicU64, Ordering, Word};
use rillgate_core::table::{Group, Header, Memory, SLOTS};

/// One slot's rings.
pub struct Cells([Vec<AtomicU64>; TIERS]);

impl Cells {
    pub fn new(cells: [usize; TIERS]) -> Self {
        Self(cells.map(|cells| (0..cells).map(|_| AtomicU64::new(0)).collect()))
    }
}

impl Rings for &Cells {
    fn get(&self, tier: usize) -> &[AtomicU64] {
        &self.0[tier]
    }
}

/// A table with one group in each level, and all its memory there from the start.
pub struct Table {
    header: Header,
    floors: [Word; 2],
    depth: AtomicU64,
    groups: Vec<Group>,
    rings: Vec<Cells>,
}

impl Table {
    /// A table that grows to `levels`, with rings of these sizes beside each slot.
    pub fn new(levels: usize, cells: [usize; TIERS]) -> Self {
        Self {
            header: Header::default(),
            floors: Default::default(),
            depth: AtomicU64::new(1),
            groups: (0..levels).map(|_| Group::default()).collect(),
            rings: (0..levels * SLOTS).map(|_| Cells::new(cells)).collect(),
        }
    }
}

impl Memory for Table {
    fn header(&self) -> &Header {
        &self.header
    }

    fn floors(&self) -> &[Word] {
        &self.floors
    }

    fn depth(&self) -> usize {
        self.depth.load(Ordering::Acquire) as usize
    }

    fn max_depth(&self) -> usize {
        self.groups.len()
    }

    fn level(&self, level: usize) -> &[Group] {
        &self.groups[level..=level]
    }

    fn grow(&self, depth: usize) -> bool {
        let has_room = depth < self.max_depth();
        if has_room {
            self.depth.fetch_max(depth as u64 + 1, Ordering::AcqRel);
        }
        has_room
    }

    fn ring(&self, level: usize, slot: usize, tier: usize, _make: bool) -> &[AtomicU64] {
        &self.rings[level * SLOTS + slot].0[tier]
    }
}
