//! A whole limiter, on a manual clock and a tiny table.

use std::ops::Deref;
use std::time::Duration;

use rillgate::{Algorithm, Builder, Call, Limiter, ManualClock};
use rillgate_core::table::{Geometry, MAX_LEVELS};

use crate::limits;

pub const SECOND: Duration = Duration::from_secs(1);

/// Long enough for any key to drain, cool and fill its store.
pub const REST: Duration = Duration::from_secs(10);

/// No key, and a key.
pub const KEYS: [Option<&str>; 2] = [None, Some("key")];

/// Keys that fill a level.
pub const RESIDENTS: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone)]
pub struct Rig {
    limiter: Limiter,
    pub clock: ManualClock,
}

impl Rig {
    /// A limiter whose table has four slots.
    pub fn new(algorithm: Algorithm, rate: &str) -> Self {
        Self::build(builder(algorithm, rate), 1)
    }

    /// A limiter whose table grows to `levels` of four slots each.
    pub fn build(builder: Builder, levels: usize) -> Self {
        let groups: [_; MAX_LEVELS] = std::array::from_fn(|level| usize::from(level < levels));
        let clock = ManualClock::new();
        let builder = builder.clock(&clock).rig(Geometry { groups, levels, floors: 1 }, 7);
        Self { limiter: builder.build().unwrap(), clock }
    }

    /// A limiter in which `key` has a slot, and has been idle for long.
    pub fn rested(algorithm: Algorithm, rate: &str, key: Option<&str>) -> Self {
        let rig = Self::new(algorithm, rate);
        assert!(rig.call(key).try_acquire());
        rig.clock.advance(REST);
        rig
    }

    pub fn call(&self, key: Option<&str>) -> Call<'_> {
        key.map_or(self.cost(1), |key| self.key(key))
    }
}

impl Deref for Rig {
    type Target = Limiter;

    fn deref(&self) -> &Limiter {
        &self.limiter
    }
}

pub fn builder(algorithm: Algorithm, rate: &str) -> Builder {
    let builder = Limiter::builder(rate).algorithm(algorithm);
    let builder = limits::buckets(algorithm).into_iter().fold(builder, Builder::buckets);
    limits::warmup(algorithm).into_iter().fold(builder, Builder::warmup)
}

/// Repeats a call until it is refused, and says how many were admitted.
pub fn drain(call: Call<'_>) -> u64 {
    (0..).take_while(|_| call.try_acquire()).count() as u64
}
