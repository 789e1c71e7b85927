//! A clock for tests.

use std::sync::Arc;
use std::time::Duration;

use rillgate_core::sync::{AtomicU64, Ordering, fence};

use super::alarms::Alarms;
use super::nanoseconds;

/// The last instant that a clock can show: 292 years.
const LAST: u64 = i64::MAX as u64;

/// A clock that moves only when told to. It starts at zero, its clones share its time, and
/// moving it wakes the waiters whose time has come.
///
/// ```
/// use std::time::Duration;
/// use rillgate::{Limiter, ManualClock};
///
/// let clock = ManualClock::new();
/// let limiter = Limiter::builder("1/hour").clock(&clock).build()?;
/// assert!(limiter.try_acquire());
/// assert!(!limiter.try_acquire());
/// clock.advance(Duration::from_secs(3600));
/// assert!(limiter.try_acquire());
/// # Ok::<(), rillgate::ConfigError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ManualClock(Arc<Times>);

#[derive(Debug, Default)]
struct Times {
    now: AtomicU64,
    /// The latest time that the clock was ever set away from.
    furthest: AtomicU64,
    alarms: Alarms,
}

impl ManualClock {
    /// A clock at zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// The time since zero.
    pub fn now(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds())
    }

    /// Moves the clock forward.
    pub fn advance(&self, by: Duration) {
        self.advance_ns(nanoseconds(by));
    }

    /// Moves the clock forward by a number of nanoseconds.
    pub fn advance_ns(&self, by: u64) {
        let mut seen = self.0.now.load(Ordering::SeqCst);
        let later = |now: u64| now.saturating_add(by).min(LAST);
        while let Err(changed) =
            self.0.now.compare_exchange(seen, later(seen), Ordering::SeqCst, Ordering::SeqCst)
        {
            seen = changed;
        }
        self.0.alarms.ring(later(seen));
    }

    /// Puts the clock at a time since zero, which may be earlier than it shows now.
    pub fn set(&self, to: Duration) {
        self.0.furthest.fetch_max(self.nanoseconds(), Ordering::SeqCst);
        self.0.now.store(nanoseconds(to).min(LAST), Ordering::SeqCst);
        self.0.alarms.ring(nanoseconds(to).min(LAST));
    }

    pub(super) fn alarms(&self) -> &Alarms {
        &self.0.alarms
    }

    /// The latest time that the clock has ever shown.
    pub(super) fn latest(&self) -> u64 {
        self.nanoseconds().max(self.0.furthest.load(Ordering::SeqCst))
    }

    #[inline]
    pub(super) fn nanoseconds(&self) -> u64 {
        let now = self.0.now.load(Ordering::SeqCst);
        // Pairs with the fence before a change of rate reads its instant: a caller that has seen
        // a later time than that then sees the change.
        fence(Ordering::SeqCst);
        now
    }
}
