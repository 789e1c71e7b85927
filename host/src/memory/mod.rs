//! Tables and rings on the heap.
//!
//! Nothing is allocated until it is needed, and nothing is moved or freed while the limiter
//! lives. To grow a table, a caller allocates the next level and then raises the depth. If it
//! stops in between, the next caller that needs room finds the level there and raises the depth.

mod chunk;
mod pages;

use chunk::Chunk;
use crossbeam_utils::CachePadded;
use rillgate_core::slot::{Rings, TIERS};
use rillgate_core::sync::{AtomicU64, Ordering, Word};
use rillgate_core::table::{Geometry, Group, Header, MAX_LEVELS, Memory, SLOTS};

/// The rings of some slots. A tier is allocated for all of them when the first one needs it.
#[derive(Debug)]
pub(crate) struct RingStore {
    /// Each tier's cells, and how many of them make one ring.
    tiers: [(Chunk<AtomicU64>, usize); TIERS],
}

impl RingStore {
    pub fn new(slots: usize, cells: [usize; TIERS]) -> Self {
        Self { tiers: cells.map(|cells| (Chunk::new(slots.saturating_mul(cells)), cells)) }
    }

    #[inline]
    fn ring(&self, slot: usize, tier: usize, make: bool) -> &[AtomicU64] {
        let Some((chunk, cells)) = self.tiers.get(tier) else { return &[] };
        if make && chunk.get().is_empty() {
            // Every busy key uses its first ring. Few need a wider one.
            chunk.make(tier == 0);
        }
        chunk.get().get(slot * cells..(slot + 1) * cells).unwrap_or_default()
    }

    pub fn bytes(&self) -> usize {
        self.tiers.iter().map(|(chunk, _)| chunk.bytes()).sum()
    }
}

/// The rings of a store that has one slot.
impl Rings for &RingStore {
    #[inline]
    fn get(&self, tier: usize) -> &[AtomicU64] {
        self.ring(0, tier, false)
    }

    #[inline]
    fn make(&self, tier: usize) -> &[AtomicU64] {
        self.ring(0, tier, true)
    }
}

/// A key table that grows.
#[derive(Debug)]
pub(crate) struct Table {
    /// How many levels exist. Its release pairs with every acquire of it, for their pointers.
    depth: AtomicU64,
    max_depth: usize,
    levels: [Chunk<Group>; MAX_LEVELS],
    rings: Box<[RingStore]>,
    floors: Chunk<Word>,
    /// Written by every new key, so kept off the lines that every call reads.
    header: CachePadded<Header>,
}

impl Table {
    pub fn new(geometry: &Geometry, cells: [usize; TIERS]) -> Self {
        let levels = geometry.groups.iter().take(geometry.levels);
        Self {
            depth: AtomicU64::new(0),
            max_depth: geometry.levels,
            levels: geometry.groups.map(Chunk::new),
            rings: levels.map(|groups| RingStore::new(groups * SLOTS, cells)).collect(),
            floors: Chunk::new(geometry.floors),
            header: CachePadded::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        let levels = self.levels.iter().map(Chunk::bytes);
        levels.chain(self.rings.iter().map(RingStore::bytes)).sum::<usize>() + self.floors.bytes()
    }
}

impl Memory for Table {
    fn header(&self) -> &Header {
        &self.header
    }

    #[inline]
    fn floors(&self) -> &[Word] {
        self.floors.get()
    }

    #[inline]
    fn depth(&self) -> usize {
        self.depth.load(Ordering::Acquire) as usize
    }

    #[inline]
    fn max_depth(&self) -> usize {
        self.max_depth
    }

    #[inline]
    fn level(&self, level: usize) -> &[Group] {
        self.levels[level % MAX_LEVELS].get()
    }

    fn grow(&self, depth: usize) -> bool {
        let Some(level) = self.levels.get(depth).filter(|_| depth < self.max_depth) else {
            return false;
        };
        let is_last = depth + 1 == self.max_depth;
        let is_made = (!is_last || self.floors.make(false)) && level.make(true);
        if is_made {
            self.depth.fetch_max(depth as u64 + 1, Ordering::AcqRel);
        } else if depth == 0 || !self.floors.make(false) {
            // A table that cannot grow works as a full one, but that takes slots and floors.
            std::alloc::handle_alloc_error(std::alloc::Layout::new::<Group>());
        }
        is_made
    }

    #[inline]
    fn ring(&self, level: usize, slot: usize, tier: usize, make: bool) -> &[AtomicU64] {
        self.rings.get(level).map_or(&[], |rings| rings.ring(slot, tier, make))
    }
}
