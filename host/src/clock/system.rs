//! The operating system's monotonic clock, in nanoseconds.

#[cfg(target_os = "linux")]
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::SystemTime;

use super::nanoseconds;

/// This process's [`namespace_offset`], once it is known. Relaxed: every caller would work out the
/// same. A `LazyLock` could be forked halfway.
#[cfg(target_os = "linux")]
static OFFSET: AtomicI64 = AtomicI64::new(i64::MIN);

/// Asks the operating system. A [`glance`] lags this. Every process of a host gets the same answer.
#[cfg(target_os = "linux")]
pub fn exact() -> u64 {
    use rustix::time::{ClockId, clock_gettime};

    if OFFSET.load(Relaxed) == i64::MIN {
        OFFSET.store(namespace_offset().unwrap_or(0), Relaxed);
    }
    let time = clock_gettime(ClockId::Monotonic);
    (time.tv_sec * 1_000_000_000 + time.tv_nsec - OFFSET.load(Relaxed)) as u64
}

/// Sets the clock up again in a child, which may be in another time namespace.
#[cfg(unix)]
pub fn after_fork() {
    #[cfg(target_os = "linux")]
    namespace_offset().inspect(|&offset| OFFSET.store(offset, Relaxed));
    #[cfg(target_arch = "x86_64")]
    super::counter::after_fork();
}

/// How far a container with a clock of its own is ahead of its host. It allocates nothing.
#[cfg(target_os = "linux")]
#[cold]
fn namespace_offset() -> Option<i64> {
    let (file, mut text) = (std::fs::File::open("/proc/self/timens_offsets").ok()?, [0; 128]);
    let len = rustix::io::read(file, &mut text).ok()?;
    let offsets = str::from_utf8(&text[..len]).ok()?;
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
