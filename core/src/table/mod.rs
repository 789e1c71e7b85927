//! The key table: a slot for each key, in memory that holds no pointers.
//!
//! A table is a stack of levels, each eight times the size of the last. It grows by adding a
//! level, and no slot ever moves, so there is no rehashing to wait for or to die in the middle
//! of. A key may live in a few [`Group`]s of each level. New keys prefer the newest level, which
//! is also searched first, and the older ones take its overflow.
//!
//! A slot whose state has drained goes to the next key that wants one. When every slot that a key
//! may use is live and the table cannot grow, the least used is displaced. Its usage goes into a
//! *floor*, chosen by its fingerprint, and every key that arrives with that floor starts from
//! there. A displaced key therefore comes back with at least what it had used.
//!
//! The `claim` module has the protocol that gives a key one slot and never two.

mod claim;
mod geometry;
mod group;

pub use geometry::{Geometry, MAX_KEYS, MAX_LEVELS};
pub use group::{Group, SLOTS};

use core::hint::select_unpredictable;

use group::{Probes, Tag, VACANT};

use crate::Key;
use crate::slot::{Arrival, MAX_STATE, Place, Rings, Slot, Tenant, Unclaimed};
use crate::sync::{AtomicU64, Ordering, Word};

/// The counters of a table. All zeros is a new table.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Header {
    /// A time by which every key that lost a drained slot had drained. A key that has no slot is
    /// decided at this time or later, so a stale caller cannot start it afresh in the past.
    horizon: AtomicU64,
    /// How many claims have been numbered.
    tickets: AtomicU64,
    /// Nonzero once a key has been displaced. Relaxed: the claim that follows releases it.
    has_displaced: AtomicU64,
}

impl Header {
    /// The header of a new table.
    #[cfg(not(rillgate_loom))]
    pub const fn new() -> Self {
        Self {
            horizon: AtomicU64::new(0),
            tickets: AtomicU64::new(0),
            has_displaced: AtomicU64::new(0),
        }
    }
}

/// Where a table lives: a `static`, the heap or a mapping. Everything starts as zeros.
pub trait Memory {
    /// The counters.
    fn header(&self) -> &Header;

    /// The floors. There must be some by the time that the table cannot grow.
    fn floors(&self) -> &[Word];

    /// How many levels there are by now. It only rises, and reading it acquires them.
    fn depth(&self) -> usize;

    /// How many levels there may be.
    fn max_depth(&self) -> usize;

    /// The groups of a level below [`depth`](Self::depth).
    fn level(&self, level: usize) -> &[Group];

    /// Makes the depth exceed `depth`, and says whether it does. It must not wait for another caller.
    fn grow(&self, depth: usize) -> bool;

    /// One slot's ring of a tier, or no cells. It is made only if `make` is set.
    fn ring(&self, level: usize, slot: usize, tier: usize, make: bool) -> &[AtomicU64];
}

/// The rings of one slot in a table.
#[derive(Debug)]
pub struct SlotRings<'a, M> {
    memory: &'a M,
    level: usize,
    slot: usize,
    /// Whether this caller may start a ring.
    may_make: bool,
}

impl<M> Clone for SlotRings<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for SlotRings<'_, M> {}

impl<M: Memory> Rings for SlotRings<'_, M> {
    #[inline]
    fn get(&self, tier: usize) -> &[AtomicU64] {
        self.memory.ring(self.level, self.slot, tier, false)
    }

    #[inline]
    fn make(&self, tier: usize) -> &[AtomicU64] {
        if self.may_make { self.memory.ring(self.level, self.slot, tier, true) } else { &[] }
    }

    fn may_be_displaced(&self) -> bool {
        self.memory.header().has_displaced.load(Ordering::Relaxed) != 0
    }
}

type TableSlot<'a, M> = Slot<'a, SlotRings<'a, M>>;

/// One key in one table.
#[derive(Debug)]
pub struct Entry<'a, M> {
    /// The table.
    pub memory: &'a M,
    /// The key.
    pub key: Key,
}

impl<M> Clone for Entry<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Entry<'_, M> {}

impl<'a, M: Memory> Entry<'a, M> {
    /// The groups of a level that the key may live in.
    #[inline(always)]
    fn groups(self, level: usize) -> Probes<'a> {
        Probes::new(self.memory.level(level), self.key, level + 1 == self.memory.max_depth())
    }

    #[inline(always)]
    fn slot(self, level: usize, slot: usize, word: &'a Word, seen: u128) -> TableSlot<'a, M> {
        Slot::new(word, seen, SlotRings { memory: self.memory, level, slot, may_make: true })
    }

    /// The level, number and word of the slot in its first group that seems to be the key's.
    #[inline(always)]
    fn at_home(self, level: usize) -> Option<(usize, usize, &'a Word)> {
        let (first, group) = Probes::home(self.memory.level(level), self.key)?;
        let (index, word) = group.guess(Tag::of(self.key));
        Some((level, first + index, word))
    }

    /// A slot that the key owns. Given a `claim`, any other slot that it owns or has claimed.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn search(self, claim: Option<&Word>) -> Option<TableSlot<'a, M>> {
        let view = |tag: Tag| if claim.is_some() { tag.claimed() } else { tag };
        let (wanted, ignored) = (view(Tag::of(self.key)), view(Tag::in_word(0)).top());
        for level in (0..self.memory.depth()).rev() {
            for (first, group) in self.groups(level) {
                for (index, word) in group.words().iter().enumerate() {
                    if word.top() | ignored == wanted.top()
                        && !claim.is_some_and(|claim| core::ptr::eq(word, claim))
                        && let seen = word.load()
                        && view(Tag::in_word(seen)) == wanted
                    {
                        return Some(self.slot(level, first + index, word, seen));
                    }
                }
                if group.has_unused() {
                    break;
                }
            }
        }
        None
    }

    #[inline]
    fn floor(&self, tag: Tag) -> Option<&'a Word> {
        let floors = self.memory.floors();
        floors.get(tag.pick(floors.len()))
    }

    /// How the key starts, given that it was just found to have no slot.
    #[inline(always)]
    fn arrive<T: Tenant, R: Rings>(
        &self,
        tenant: &T,
        now: u64,
        slot: Option<&Slot<'_, R>>,
    ) -> Arrival {
        // Whoever took the key's last slot raised the horizon or the floor first, and finding
        // that slot taken acquired both.
        let now = now.max(self.memory.header().horizon.load(Ordering::Acquire));
        let floor = self.floor(Tag::of(self.key)).map_or(0, Word::load);
        if floor == 0 || tenant.is_idle(tenant.inherit::<R>(floor, None), now) {
            return Arrival { state: 0, now };
        }
        Arrival { state: tenant.inherit(floor, slot), now }
    }
}

impl<'a, M: Memory> Place for Entry<'a, M> {
    type Rings = SlotRings<'a, M>;

    #[inline(always)]
    fn find(&self) -> Option<Slot<'_, Self::Rings>> {
        self.search(None)
    }

    #[inline(always)]
    fn guess(&self) -> Option<Slot<'_, Self::Rings>> {
        let (tag, newest) = (Tag::of(self.key), self.memory.depth().checked_sub(1)?);
        // Nearly every key is in its first group of the two newest levels. Looking at both
        // costs far less than a branch that goes the wrong way.
        let mut guess = self.at_home(newest)?;
        if newest > 0 {
            let older = self.at_home(newest - 1)?;
            guess = select_unpredictable(older.2.top() == tag.top(), older, guess);
        }
        let (level, slot, word) = guess;
        let seen = word.glimpse();
        (Tag::in_word(seen) == tag).then(|| self.slot(level, slot, word, seen))
    }

    #[inline]
    fn preview(&self, tenant: &impl Tenant, now: u64) -> Arrival {
        self.arrive::<_, Self::Rings>(tenant, now, None)
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn claim<T: Tenant>(
        &self,
        tenant: &T,
        now: u64,
    ) -> Result<(Slot<'_, Self::Rings>, Arrival), Unclaimed> {
        let mut slot = self.secure(self.stake(tenant, now)?).ok_or(Unclaimed::Lost)?;
        let arrival = self.arrive(tenant, now, Some(&slot));
        slot.state = arrival.state;
        slot.owner = Tag::of(self.key).word(0);
        Ok((slot, arrival))
    }

    fn withdraw(&self, claim: &Slot<'_, Self::Rings>) {
        if !Tag::in_word(claim.seen).is_owner() {
            claim.word.replace(claim.seen, VACANT);
        }
    }
}

fn words(memory: &impl Memory) -> impl Iterator<Item = &Word> {
    (0..memory.depth()).flat_map(|level| memory.level(level)).flat_map(Group::words)
}

/// Forgets every key. A call that runs meanwhile may or may not be forgotten.
pub fn clear(memory: &impl Memory) {
    for word in words(memory) {
        word.update(|seen| (seen > 0 && seen != VACANT).then_some(VACANT));
    }
    for floor in memory.floors() {
        floor.update(|seen| (seen > 0).then_some(0));
    }
}

/// How many keys hold a slot with a state that has not drained by `now`. It reads every slot.
pub fn live_keys(memory: &impl Memory, tenant: &impl Tenant, now: u64) -> usize {
    let owned = words(memory).map(Word::load).filter(|&word| Tag::in_word(word).is_owner());
    owned.filter(|word| !tenant.is_idle(word & MAX_STATE, now)).count()
}

/// How many slots the table has by now.
pub fn slots(memory: &impl Memory) -> usize {
    (0..memory.depth()).map(|level| memory.level(level).len() * SLOTS).sum()
}
