//! Tables that grow, and their rings.
//!
//! To grow a table, a caller makes the next level and then raises the depth. If it stops in
//! between, the next caller that needs room finds the level there and raises the depth.

use rillgate_core::slot::{Rings, TIERS};
use rillgate_core::sync::{AtomicU64, Ordering, Word};
use rillgate_core::table::{Geometry, Group, Header, MAX_LEVELS, Memory, SLOTS};

use super::{Arena, Chunk, Need, Placed};

/// The rings of some slots. A tier is made for all of them when the first one needs it.
#[derive(Debug)]
pub(crate) struct RingStore {
    /// Each tier's cells, and how many of them make one ring.
    tiers: [(Chunk<AtomicU64>, usize); TIERS],
}

impl RingStore {
    /// `need` is that of the first tier.
    pub fn new(arena: &mut Arena, slots: usize, cells: [usize; TIERS], mut need: Need) -> Self {
        let tiers = cells.map(|cells| {
            let need = std::mem::replace(&mut need, Need::Later);
            (arena.chunk(slots.saturating_mul(cells), need), cells)
        });
        Self { tiers }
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

    /// Makes the first tier, if there is one, and says whether nothing is lacking.
    fn make_first(&self) -> bool {
        let [(chunk, cells), ..] = &self.tiers;
        *cells == 0 || chunk.make(true)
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

/// A few floors that a shared table has from the start, in case there is no room for the rest.
#[derive(Debug)]
struct Spare {
    floors: Chunk<Word>,
    /// Which floors are in use: neither, and then one kind for ever. Its release pairs with every
    /// acquire of it.
    choice: Placed<AtomicU64>,
}

const SPARE_FLOORS: usize = 128;
const ALL: u64 = 1;
const SPARE: u64 = 2;

/// A key table that grows.
#[derive(Debug)]
pub(crate) struct Table {
    /// How many levels exist. Its release pairs with every acquire of it, for their memory.
    depth: Placed<AtomicU64>,
    max_depth: usize,
    levels: [Chunk<Group>; MAX_LEVELS],
    rings: Box<[RingStore]>,
    floors: Chunk<Word>,
    spare: Option<Spare>,
    header: Placed<Header>,
}

impl Table {
    pub fn new(arena: &mut Arena, geometry: &Geometry, cells: [usize; TIERS]) -> Self {
        let need = |level| if level == 0 { Need::Now } else { Need::Later };
        let (depth, header) = (arena.place(), arena.place());
        let levels = std::array::from_fn(|level| arena.chunk(geometry.groups[level], need(level)));
        let rings = (0..geometry.levels)
            .map(|level| RingStore::new(arena, geometry.groups[level] * SLOTS, cells, need(level)))
            .collect();
        let floors = arena.chunk(geometry.floors, Need::Later);
        let spare = arena
            .is_shared()
            .then(|| Spare { floors: arena.chunk(SPARE_FLOORS, Need::Now), choice: arena.place() });
        let table =
            Self { depth, max_depth: geometry.levels, levels, rings, floors, spare, header };
        arena.require(|| table.is_sound());
        table
    }

    fn is_sound(&self) -> bool {
        let depth = self.depth();
        let choice = self.spare.as_ref().map_or(0, |spare| spare.choice.load(Ordering::Acquire));
        depth <= self.max_depth
            && (0..depth).all(|level| !self.level(level).is_empty())
            && (depth < self.max_depth && choice == 0 || !self.floors().is_empty())
    }

    /// Makes the floors, and says whether there are any.
    fn make_floors(&self) -> bool {
        let Some(Spare { choice, .. }) = &self.spare else { return self.floors.make(false) };
        if choice.load(Ordering::Acquire) == 0 {
            let chosen = if self.floors.make(false) { ALL } else { SPARE };
            let _ = choice.compare_exchange(0, chosen, Ordering::AcqRel, Ordering::Acquire);
        }
        true
    }

    pub fn bytes(&self) -> usize {
        let levels =
            self.levels.iter().map(Chunk::bytes).chain(self.rings.iter().map(RingStore::bytes));
        let own = Placed::<AtomicU64>::BYTES + Placed::<Header>::BYTES + size_of_val(&*self.rings);
        own + levels.sum::<usize>() + self.floors.bytes()
    }
}

impl Memory for Table {
    fn header(&self) -> &Header {
        &self.header
    }

    #[inline]
    fn floors(&self) -> &[Word] {
        let Some(Spare { floors, choice }) = &self.spare else { return self.floors.get() };
        match choice.load(Ordering::Acquire) {
            ALL => self.floors.get(),
            SPARE => floors.get(),
            _ => &[],
        }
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
        let Some((level, rings)) = self.levels.get(depth).zip(self.rings.get(depth)) else {
            return false;
        };
        // Shared memory does run out, and slots with no rings are worse than a full table.
        let is_made = (depth + 1 < self.max_depth || self.make_floors())
            && (self.spare.is_none() || rings.make_first())
            && level.make(true);
        if is_made {
            self.depth.fetch_max(depth as u64 + 1, Ordering::AcqRel);
        } else if depth == 0 || !self.make_floors() {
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
