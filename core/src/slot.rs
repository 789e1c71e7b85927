//! One state in one atomic word, and the places where such words are kept.
//!
//! ```text
//! 127       126            92 91              0
//! [ claimed | fingerprint 35 | state 92       ]
//! ```
//!
//! The owner and the state change in the same compare-and-swap, so a charge worked out for one
//! key cannot land on the slot's next owner. A slot outside a table has no owner.

use crate::sync::{AtomicU64, Word};

/// An algorithm's state, in the low [`STATE_BITS`] bits. Zero is a key that was never seen.
pub type State = u128;

/// How much of a word is state.
pub const STATE_BITS: u32 = 92;

/// The highest state.
pub const MAX_STATE: State = (1 << STATE_BITS) - 1;

/// How many sizes of ring a slot can move through.
pub const TIERS: usize = 4;

/// A slot's extra cells, for states that do not fit one word: a ring of each size.
pub trait Rings: Copy {
    /// The ring of this tier, or no cells if it was never made.
    fn get(&self, tier: usize) -> &[AtomicU64];

    /// The ring of this tier, made now if need be, or no cells if there is no room for it.
    fn make(&self, tier: usize) -> &[AtomicU64] {
        self.get(tier)
    }

    /// Whether a live key may ever have lost this slot to another.
    fn may_be_displaced(&self) -> bool {
        false
    }
}

/// A single ring that never widens.
impl Rings for &[AtomicU64] {
    #[inline]
    fn get(&self, tier: usize) -> &[AtomicU64] {
        if tier == 0 { self } else { &[] }
    }
}

/// The rings of a state that has no slot.
pub(crate) const NO_RINGS: &[AtomicU64] = &[];

/// A slot as one caller saw it.
#[derive(Clone, Copy, Debug)]
pub struct Slot<'a, R> {
    /// The state to decide on.
    pub state: State,
    /// The cells that go with it. What is read there holds only if the slot is still unchanged.
    pub rings: R,
    pub(crate) word: &'a Word,
    pub(crate) seen: u128,
    /// The bits above the state in whatever this caller commits.
    pub(crate) owner: u128,
}

impl<'a, R> Slot<'a, R> {
    /// A slot whose word was just seen to hold `seen`.
    #[inline]
    pub(crate) fn new(word: &'a Word, seen: u128, rings: R) -> Self {
        Self { state: seen & MAX_STATE, rings, word, seen, owner: seen & !MAX_STATE }
    }

    /// Replaces the state, unless anyone has touched the slot since it was seen.
    #[inline]
    #[must_use]
    pub fn commit(&self, next: State) -> bool {
        // Only the checkers insist, since damaged shared memory can lead to any state.
        #[cfg(any(rillgate_loom, rillgate_stepped))]
        assert!(next <= MAX_STATE);
        self.word.replace(self.seen, self.owner | next)
    }

    /// Whether the slot is still as it was seen.
    #[inline]
    pub fn is_unchanged(&self) -> bool {
        self.word.load() == self.seen
    }

    /// The state by now, if the slot still has the same owner.
    pub fn reload(&self) -> Option<State> {
        let word = self.word.load();
        (word & !MAX_STATE == self.owner).then_some(word & MAX_STATE)
    }
}

/// What a table must know about the states it keeps, so that it can reuse their slots.
///
/// When a table is full, a displaced key leaves its usage in a *floor*, a 128-bit value that
/// several keys share and every newcomer among them starts from. The defaults suit a state that
/// is one number, where higher means more used.
pub trait Tenant {
    /// Whether the state spreads into [`Rings`].
    const RINGED: bool = false;

    /// Whether a live state must keep its slot. A full table then has none for a newcomer.
    const PINNED: bool = false;

    /// Whether `state` has drained by `now`, so that it is the same as a key never seen.
    fn is_idle(&self, state: State, now: u64) -> bool;

    /// Ranks live states. The least burdened is displaced first.
    fn burden(&self, state: State, _rings: &impl Rings) -> u128 {
        state
    }

    /// A floor that counts at least what `state` does, from now on.
    fn estate(&self, state: State, _rings: &impl Rings) -> u128 {
        state
    }

    /// A floor that counts at least what either does.
    fn merge(&self, floor: u128, estate: u128) -> u128 {
        floor.max(estate)
    }

    /// A state that counts at least what `floor` does. It may use the rings of `slot`.
    fn inherit<R: Rings>(&self, floor: u128, _slot: Option<&Slot<'_, R>>) -> State {
        floor
    }
}

/// How a key without a slot starts.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// Zero, or what the key inherits in a full table.
    pub state: State,
    /// The time to decide at: the caller's own, or later if that is too stale to trust.
    pub now: u64,
}

/// Why a key was given no slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unclaimed {
    /// A race was lost, and the caller should look again.
    Lost,
    /// Every slot that the key may use is [pinned](Tenant::PINNED).
    Full,
}

/// Where one key's state is kept.
pub trait Place {
    /// The cells beside a slot here.
    type Rings: Rings;

    /// The key's slot, if it has one.
    fn find(&self) -> Option<Slot<'_, Self::Rings>>;

    /// The key's slot, if it is where it most likely is. Its state is only [glimpsed](Word::glimpse),
    /// and may never have been so unless the slot is then found unchanged.
    fn guess(&self) -> Option<Slot<'_, Self::Rings>>;

    /// How the key would start if it were given a slot now.
    fn preview(&self, tenant: &impl Tenant, now: u64) -> Arrival;

    /// Sets a slot aside, which becomes the key's when a state is committed to it.
    fn claim<T: Tenant>(
        &self,
        tenant: &T,
        now: u64,
    ) -> Result<(Slot<'_, Self::Rings>, Arrival), Unclaimed>;

    /// The key's slot, or else one that is set aside for it. `None` means that the table is full.
    #[inline]
    fn find_or_claim(&self, tenant: &impl Tenant, now: u64) -> Option<Slot<'_, Self::Rings>> {
        loop {
            match self.find().map_or_else(|| self.claim(tenant, now).map(|it| it.0), Ok) {
                Ok(slot) => return Some(slot),
                Err(Unclaimed::Full) => return None,
                Err(Unclaimed::Lost) => {}
            }
        }
    }

    /// Frees a slot if it was only set aside, and nobody has touched it since.
    fn withdraw(&self, _claim: &Slot<'_, Self::Rings>) {}

    /// Forgets the key's usage.
    fn reset(&self) {
        while self.find().is_some_and(|slot| !slot.commit(0)) {}
    }
}

/// The one slot of a limit that has no keys.
#[derive(Clone, Copy, Debug)]
pub struct Alone<'a, R> {
    /// The state.
    pub word: &'a Word,
    /// The cells that go with it.
    pub rings: R,
}

impl<'a> Alone<'a, &[AtomicU64]> {
    /// A slot for a state that fits its word.
    #[inline]
    pub fn bare(word: &'a Word) -> Self {
        Self { word, rings: NO_RINGS }
    }
}

impl<'a, R: Copy> Alone<'a, R> {
    #[inline(always)]
    fn slot(self, seen: u128) -> Slot<'a, R> {
        Slot { state: seen, rings: self.rings, word: self.word, seen, owner: 0 }
    }
}

impl<R: Rings> Place for Alone<'_, R> {
    type Rings = R;

    #[inline(always)]
    fn find(&self) -> Option<Slot<'_, R>> {
        Some(self.slot(self.word.load()))
    }

    #[inline(always)]
    fn guess(&self) -> Option<Slot<'_, R>> {
        Some(self.slot(self.word.glimpse()))
    }

    fn preview(&self, _tenant: &impl Tenant, now: u64) -> Arrival {
        Arrival { state: 0, now }
    }

    fn claim<T: Tenant>(&self, _: &T, _now: u64) -> Result<(Slot<'_, R>, Arrival), Unclaimed> {
        Err(Unclaimed::Lost)
    }
}
