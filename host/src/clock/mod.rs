//! Where a limiter gets its time.

#[cfg(target_arch = "x86_64")]
mod counter;
mod manual;
mod system;

use std::time::Duration;

pub use manual::ManualClock;
use rillgate_core::{Clock, NEVER, Start};
pub(crate) use system::glance;

#[derive(Debug)]
pub(crate) enum Source {
    System,
    Manual(ManualClock),
}

impl Source {
    pub fn start(&self) -> Start {
        let now = self.now();
        Start { now, wall: if let Self::System = self { system::since_epoch() } else { now } }
    }

    /// Reads the time once, for all the limits of one call.
    #[inline]
    pub fn read(&self) -> Moment<'_> {
        Moment { now: self.now(), source: self }
    }
}

impl Clock for Source {
    #[inline]
    fn now(&self) -> u64 {
        match self {
            Self::System => glance().unwrap_or_else(system::renew),
            Self::Manual(clock) => clock.nanoseconds(),
        }
    }

    fn latest(&self) -> u64 {
        match self {
            Self::System => system::exact(),
            Self::Manual(clock) => clock.latest(),
        }
    }
}

/// The time of a call, and the clock to ask again if the call has to start over.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment<'a> {
    pub now: u64,
    source: &'a Source,
}

impl Clock for Moment<'_> {
    #[inline]
    fn now(&self) -> u64 {
        self.now
    }

    fn latest(&self) -> u64 {
        self.source.latest()
    }
}

/// A duration in nanoseconds. One too long to count is forever.
pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}
