//! The operating system's monotonic clock, in nanoseconds since this process first read it.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use super::nanoseconds;

/// Asks the operating system. A [`glance`] lags this.
pub fn exact() -> u64 {
    static ZERO: LazyLock<Instant> = LazyLock::new(Instant::now);
    nanoseconds(ZERO.elapsed())
}

cfg_select! {
    target_arch = "x86_64" => {
        pub use super::counter::{glance, renew};
    }
    _ => {
        pub use exact as renew;

        #[inline]
        pub fn glance() -> Option<u64> {
            Some(exact())
        }
    }
}

/// The time since the Unix epoch, which only aligns windows.
pub fn since_epoch() -> u64 {
    nanoseconds(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}
