//! A clock from a 32-bit counter that wraps.

use core::num::NonZeroU32;

use crate::ratio::{Ratio, Round};
use crate::sync::AtomicU64;
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed};
use crate::time::{Clock, SECOND};

/// Set by every reading, so that even a first reading of zero is a change.
const IS_READ: u64 = 1 << 63;

/// Turns a wrapping 32-bit tick counter into nanoseconds that never go back. Interrupts and threads
/// may share it.
///
/// It must be read at least once in every turn of the counter: 49 days at 1 kHz, 71 minutes at
/// 1 MHz. A whole turn that passes with no reading is lost. The clock is then slow and never fast,
/// so a limit may refuse for longer than it need, and never admits more. The counter itself must
/// never step back, which would be taken for a wrap.
///
/// ```
/// use rillgate_core::{Rate, Ticks, TokenBucket};
///
/// fn millis() -> u32 {
///     4_294_966_796 // read your timer here
/// }
///
/// static CLOCK: Ticks = Ticks::new(1_000, millis);
/// static LOG: TokenBucket = TokenBucket::new(Rate::per_second(1), 1);
///
/// assert!(LOG.try_acquire(&CLOCK, 1));
/// assert!(!LOG.try_acquire(&CLOCK, 1));
/// ```
#[derive(Debug)]
pub struct Ticks<F = fn() -> u32> {
    /// The latest reading, with its wraps and [`IS_READ`]. Its release pairs with every acquire of it,
    /// so that the counter is read after the reading that it is compared with.
    latest: AtomicU64,
    /// Nanoseconds per tick.
    interval: Ratio,
    read: F,
}

impl Ticks {
    /// A clock that calls `read` for a counter that counts up `hertz` times a second.
    ///
    /// # Panics
    ///
    /// If `hertz` is zero, which in a `static` fails the build.
    #[allow(clippy::expect_used, reason = "this is how a const constructor fails the build")]
    pub const fn new(hertz: u32, read: fn() -> u32) -> Self {
        Self::with(NonZeroU32::new(hertz).expect("hertz is zero: write the counter's speed"), read)
    }
}

impl<F> Ticks<F> {
    /// The same for any kind of function, and a speed that is known to be above zero.
    pub const fn with(hertz: NonZeroU32, read: F) -> Self {
        let interval = Ratio::new(SECOND as u128, hertz.get() as u128, 0, Round::Up);
        Self { latest: AtomicU64::new(0), interval, read }
    }

    /// The nanoseconds since the counter's first zero, from calling `read` on the function.
    #[inline]
    pub fn now_by(&self, read: impl Fn(&F) -> u32) -> u64 {
        loop {
            // The counter is read second, so it is never behind, however long an interrupt takes.
            let latest = self.latest.load(Acquire);
            let passed = read(&self.read).wrapping_sub(latest as u32);
            let next = latest.wrapping_add(passed.into()) | IS_READ;
            // A reading made meanwhile may have lost a turn that this one would suddenly give back.
            if self.latest.compare_exchange(latest, next, AcqRel, Relaxed).is_ok() {
                return self.interval.times(next & !IS_READ) as u64;
            }
        }
    }
}

impl<F: Fn() -> u32> Clock for &Ticks<F> {
    fn now(&self) -> u64 {
        self.now_by(|read| read())
    }
}
