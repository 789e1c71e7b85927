//! The algorithms by what they have in common, and the options that every model gives them.

use std::time::Duration;

use rillgate::Algorithm::{self, *};

/// In a period of a second these are 250 ms long. All three sliding algorithms then free a call
/// made at a multiple of 250 ms exactly a second later.
pub const BUCKETS: u32 = 4;

pub const WARMUP: Duration = Duration::from_secs(1);

pub const SLIDING: [Algorithm; 3] = [SlidingWindow, SlidingLog, SlidingCounter];

/// Those that admit their count at once, and only a call whose whole cost fits.
pub const COUNTING: [Algorithm; 5] =
    [SlidingWindow, SlidingLog, SlidingCounter, FixedWindow, TokenBucket];

/// One of those for each layout of state, for races that are about the table.
pub const LAYOUTS: [Algorithm; 3] = [SlidingWindow, FixedWindow, TokenBucket];

/// How many calls a long idle key admits at once, at `count` a second.
pub fn capacity(algorithm: Algorithm, count: u64) -> u64 {
    match algorithm {
        LeakyBucket | SmoothWarmingUp => 1,
        SmoothBursty => count + 1,
        _ => count,
    }
}

pub fn buckets(algorithm: Algorithm) -> Option<u32> {
    matches!(algorithm, SlidingWindow | SlidingCounter).then_some(BUCKETS)
}

pub fn warmup(algorithm: Algorithm) -> Option<Duration> {
    (algorithm == SmoothWarmingUp).then_some(WARMUP)
}
