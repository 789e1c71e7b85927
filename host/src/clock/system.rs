//! The operating system's monotonic clock, in nanoseconds.

use std::time::SystemTime;

use super::nanoseconds;

/// Asks the operating system. A [`glance`] lags this. Every process of a host gets the same answer.
#[cfg(target_os = "linux")]
pub fn exact() -> u64 {
    use std::sync::atomic::{AtomicI64, Ordering};

    use rustix::time::{ClockId, clock_gettime};

    /// Relaxed: every caller would work out the same. A `LazyLock` could be forked halfway.
    static OFFSET: AtomicI64 = AtomicI64::new(i64::MIN);
    if OFFSET.load(Ordering::Relaxed) == i64::MIN {
        OFFSET.store(namespace_offset().unwrap_or(0), Ordering::Relaxed);
    }
    let time = clock_gettime(ClockId::Monotonic);
    (time.tv_sec * 1_000_000_000 + time.tv_nsec - OFFSET.load(Ordering::Relaxed)) as u64
}

/// How far a container with a clock of its own is ahead of its host.
#[cfg(target_os = "linux")]
#[cold]
fn namespace_offset() -> Option<i64> {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").ok()?;
    let mut numbers = offsets.strip_prefix("monotonic")?.split_whitespace();
    let mut next = || numbers.next()?.parse::<i64>().ok();
    Some(next()? * 1_000_000_000 + next()?)
}

/// Asks the operating system, counting from this process's first reading. A [`glance`] lags this.
#[cfg(not(target_os = "linux"))]
pub fn exact() -> u64 {
    use std::{sync::LazyLock, time::Instant};

    static ZERO: LazyLock<Instant> = LazyLock::new(Instant::now);
    nanoseconds(ZERO.elapsed())
}

cfg_select! {
    target_arch = "x86_64" => {
        #[cfg(unix)]
        pub use super::counter::after_fork;
        pub use super::counter::{glance, renew};
    }
    _ => {
        pub use exact as renew;

        #[cfg(unix)]
        pub fn after_fork() {}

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
