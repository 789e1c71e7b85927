//! Parameters that can change while callers read them, with nobody waiting.
//!
//! While the version is even, the `current` copy is in force. A writer stages the old and the new
//! parameters in two more copies, makes the version odd, rewrites `current`, and makes the version
//! even again. While it is odd, readers use the staged copies. So nobody writes a copy that is in
//! force, and a reader that finds the version unchanged has read a whole set.
//!
//! A change must also say *when* it happened, since a bucket's level follows the old rate up to
//! that instant and the new rate after it. If the writer read the clock first and published
//! second, calls in between would have run on the old rate, and the level would jump. So the
//! instant is read only once the version is odd, by whoever gets there first.
//!
//! A writer that stops for ever with the version odd leaves readers working out the new
//! parameters for themselves until the next change. One that stops earlier has changed nothing.

use core::marker::PhantomData;

use crate::algorithm::{Mechanism, WORDS};
use crate::key::scramble;
use crate::limit::Source;
use crate::sync::{AtomicU64, Ordering, fence};
use crate::time::Clock;

/// Set in `instant`, beside the version that it awaits, until the instant is known.
const UNKNOWN: u64 = 1 << 63;

/// One set of parameters. What is read here is whole only if the version is unchanged afterwards.
#[derive(Debug, Default)]
#[repr(C)]
struct Words {
    words: [AtomicU64; WORDS],
    check: AtomicU64,
}

fn checksum(words: impl Iterator<Item = u64>) -> u64 {
    words.fold(1, |sum, word| scramble(sum ^ word).rotate_left(32))
}

impl Words {
    fn write(&self, mechanism: &impl Mechanism) {
        // Pairs with the fence in `read`: a slow reader that sees any of these words then also
        // sees that the version which it started with is gone.
        fence(Ordering::Release);
        let values = mechanism.to_words();
        for (word, value) in self.words.iter().zip(values) {
            word.store(value, Ordering::Relaxed);
        }
        self.check.store(checksum(values.into_iter()), Ordering::Relaxed);
    }

    fn is_intact(&self) -> bool {
        let sum = checksum(self.words.iter().map(|word| word.load(Ordering::Relaxed)));
        let check = self.check.load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        sum == check
    }

    #[inline(always)]
    fn read<M: Mechanism>(&self) -> M {
        let mechanism = M::from_words(
            #[inline(always)]
            |index| self.words.get(index).map_or(0, |word| word.load(Ordering::Relaxed)),
        );
        fence(Ordering::Acquire);
        mechanism
    }
}

/// Where a [`Live`](crate::live::Live) limit keeps its parameters. It holds no pointers.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Published {
    /// Twice the number of changes, plus one during a change. It is read and written
    /// sequentially consistently, so that it is ordered against readings of the clock.
    version: AtomicU64,
    current: Words,
    /// When the change under way took effect.
    instant: AtomicU64,
    old: Words,
    new: Words,
}

impl Published {
    #[inline]
    pub(crate) fn typed<M>(&self) -> Typed<'_, M> {
        Typed(self, PhantomData)
    }

    /// Whether the parameters in force are as a writer left them.
    pub fn is_intact(&self) -> bool {
        loop {
            let version = self.version.load(Ordering::SeqCst);
            let is_intact = match version.is_multiple_of(2) {
                true => self.current.is_intact(),
                false => self.old.is_intact() && self.new.is_intact(),
            };
            if self.version.load(Ordering::SeqCst) == version {
                return is_intact && version < UNKNOWN;
            }
        }
    }
}

/// Published parameters, known to be those of `M`.
#[derive(Clone, Copy, Debug)]
pub struct Typed<'a, M>(&'a Published, PhantomData<M>);

impl<M: Mechanism> Typed<'_, M> {
    /// Sets the first parameters, before anyone else can see them.
    pub(crate) fn init(self, first: &M) {
        self.0.current.write(first);
    }

    /// Changes the parameters. Writers must take turns.
    pub(crate) fn publish(self, new: &M, clock: &impl Clock) {
        let (old, version) = self.finish(clock);
        self.0.old.write(&old);
        self.0.new.write(new);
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

    /// Completes any change that is under way, and returns what is then in force.
    fn finish(self, clock: &impl Clock) -> (M, u64) {
        let (mechanism, version) = self.get(clock);
        if version.is_multiple_of(2) {
            return (mechanism, version);
        }
        self.0.current.write(&mechanism);
        self.0.version.store(version + 1, Ordering::SeqCst);
        (mechanism, version + 1)
    }

    /// The parameters during the change that made the version odd.
    #[cold]
    fn staged(self, version: u64, clock: &impl Clock) -> M {
        // Every access to the instant acquires, so that one which belongs to a later change
        // brings that change's version with it.
        let (instant, unknown) = (&self.0.instant, UNKNOWN | version);
        if instant.load(Ordering::Acquire) == unknown {
            // Orders the clock's reading after the odd version, which this thread wrote or saw.
            fence(Ordering::SeqCst);
            let now = clock.latest().min(UNKNOWN - 1);
            let _ = instant.compare_exchange(unknown, now, Ordering::AcqRel, Ordering::Acquire);
        }
        let at = instant.load(Ordering::Acquire);
        self.0.new.read::<M>().succeed(&self.0.old.read(), at)
    }
}

impl<M: Mechanism> Source for Typed<'_, M> {
    type Mechanism = M;

    #[inline(always)]
    fn glance(self) -> Option<(M, u64)> {
        let version = self.0.version.load(Ordering::SeqCst);
        if version.is_multiple_of(2) { Some((self.0.current.read(), version)) } else { None }
    }

    #[inline(always)]
    fn is_current(self, version: u64) -> bool {
        self.0.version.load(Ordering::SeqCst) == version
    }

    #[inline(always)]
    fn load(self, clock: &impl Clock) -> Option<(M, u64)> {
        let version = self.0.version.load(Ordering::SeqCst);
        let is_changing = !version.is_multiple_of(2);
        let mechanism =
            if is_changing { self.staged(version, clock) } else { self.0.current.read() };
        self.is_current(version).then_some((mechanism, version))
    }
}
