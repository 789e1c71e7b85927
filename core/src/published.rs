//! Parameters that can change while callers read them, with nobody waiting.
//!
//! There are two copies. The version says which is in force, and a reader that finds the version
//! unchanged after copying one has a whole set. A writer only ever fills the other.
//!
//! A change must also say *when* it happened, since a bucket's level follows the old rate up to
//! that instant and the new rate after it. If the writer read the clock first and published
//! second, calls in between would have run on the old rate, and the level would jump. So the
//! version is first made odd, which stops anyone from starting on the old parameters, and the
//! instant is read after that, by whoever gets there first. While the version is odd, each reader
//! works out the new parameters for itself.
//!
//! A writer that stops for ever with the version odd leaves readers doing that until the next
//! change. One that stops earlier has changed nothing.

use core::marker::PhantomData;

use crate::algorithm::{Mechanism, WORDS};
use crate::limit::Source;
use crate::sync::{AtomicU64, Ordering, fence};
use crate::time::Clock;

/// Set in `instant`, beside the version that it awaits, until the instant is known.
const UNKNOWN: u64 = 1 << 63;

#[derive(Debug, Default)]
#[repr(C)]
pub(crate) struct Published {
    /// Twice the number of changes, plus one during a change. It is read and written
    /// sequentially consistently, so that it is ordered against readings of the clock.
    version: AtomicU64,
    /// When the change under way took effect.
    instant: AtomicU64,
    copies: [[AtomicU64; WORDS]; 2],
}

/// Published parameters, known to be those of `M`.
#[derive(Debug)]
pub struct Typed<'a, M>(&'a Published, PhantomData<M>);

impl Published {
    #[inline]
    pub fn typed<M>(&self) -> Typed<'_, M> {
        Typed(self, PhantomData)
    }
}

impl<M> Clone for Typed<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Typed<'_, M> {}

impl<M: Mechanism> Typed<'_, M> {
    /// Sets the first parameters, before anyone else can see them.
    pub(crate) fn init(self, first: &M) {
        self.write(0, first);
    }

    /// Changes the parameters. Writers must take turns.
    pub(crate) fn publish(self, next: &M, clock: &impl Clock) {
        let version = self.finish(clock);
        self.write(version + 2, next);
        self.0.instant.store(UNKNOWN | (version + 1), Ordering::Release);
        self.0.version.store(version + 1, Ordering::SeqCst);
        self.finish(clock);
    }

    /// The parameters, however many changes it takes to get them.
    pub(crate) fn get(self, clock: &impl Clock) -> (M, u64) {
        loop {
            if let Some(loaded) = self.load(clock) {
                return loaded;
            }
        }
    }

    /// Completes a change that is under way, and returns the version in force.
    fn finish(self, clock: &impl Clock) -> u64 {
        let (mechanism, version) = self.get(clock);
        if version.is_multiple_of(2) {
            return version;
        }
        // Readers are still using this copy, but none of the words that this changes.
        self.write(version + 1, &mechanism);
        self.0.version.store(version + 1, Ordering::SeqCst);
        version + 1
    }

    #[inline]
    fn copy(&self, version: u64) -> &[AtomicU64; WORDS] {
        let [even, odd] = &self.0.copies;
        if version & 2 == 0 { even } else { odd }
    }

    fn write(self, version: u64, mechanism: &M) {
        // Pairs with the fence in `read`: a slow reader that sees any of these words then also
        // sees that the version which it started with is gone.
        fence(Ordering::Release);
        for (word, value) in self.copy(version).iter().zip(mechanism.to_words()) {
            word.store(value, Ordering::Relaxed);
        }
    }

    /// The copy for `version`, which is sound only if the version is current afterwards.
    #[inline(always)]
    fn read(self, version: u64) -> M {
        let copy = self.copy(version);
        let mechanism = M::from_words(
            #[inline(always)]
            |index| copy.get(index).map_or(0, |word| word.load(Ordering::Relaxed)),
        );
        fence(Ordering::Acquire);
        mechanism
    }

    #[cold]
    fn load_changing(self, clock: &impl Clock) -> Option<(M, u64)> {
        let version = self.0.version.load(Ordering::SeqCst);
        if version.is_multiple_of(2) {
            return None;
        }
        let unknown = UNKNOWN | version;
        if self.0.instant.load(Ordering::Acquire) == unknown {
            // Orders the clock's reading after the odd version, which this thread wrote or saw.
            fence(Ordering::SeqCst);
            let now = clock.latest().min(UNKNOWN - 1);
            let _ =
                self.0.instant.compare_exchange(unknown, now, Ordering::AcqRel, Ordering::Acquire);
        }
        let at = self.0.instant.load(Ordering::Acquire);
        let (old, new) = (self.read(version - 1), self.read(version + 1));
        self.is_current(version).then(|| (new.succeed(&old, at), version))
    }
}

impl<M: Mechanism> Source for Typed<'_, M> {
    type Mechanism = M;

    #[inline(always)]
    fn glance(self) -> Option<(M, u64)> {
        let version = self.0.version.load(Ordering::SeqCst);
        if version.is_multiple_of(2) { Some((self.read(version), version)) } else { None }
    }

    #[inline(always)]
    fn is_current(self, version: u64) -> bool {
        self.0.version.load(Ordering::SeqCst) == version
    }

    #[inline]
    fn load(self, clock: &impl Clock) -> Option<(M, u64)> {
        match self.glance() {
            Some(glanced) => Some(glanced).filter(|&(_, version)| self.is_current(version)),
            None => self.load_changing(clock),
        }
    }
}
