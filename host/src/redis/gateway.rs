//! Buckets that are shared with Spring Cloud Gateway's `RedisRateLimiter`.

use std::collections::HashMap;
use std::mem;

use rillgate_core::{Algorithm, Key, Policy};

use crate::ConfigError;

/// How many bytes of keys each of two generations holds.
const GENERATION_BYTES: usize = 8 << 20;

/// What remembering a key takes, beyond its text.
const OVERHEAD: usize = 64;

/// How a gateway names a bucket's keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gateway {
    /// `{KEY}`, before version 4.2.
    ByKey,
    /// `{ROUTE.KEY}`.
    ByRouteAndKey,
}

impl Gateway {
    pub fn of_version(version: &str) -> Result<Self, ConfigError> {
        let mut numbers =
            version.trim().trim_start_matches(['v', 'V']).split('.').map(str::parse::<u32>);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major @ 2..100)), Some(Ok(minor))) => {
                Ok(if (major, minor) < (4, 2) { Self::ByKey } else { Self::ByRouteAndKey })
            }
            _ => Err(ConfigError::new(format!(
                "spring_gateway is {version:?}: write the version of Spring Cloud Gateway, such as \"4.3\""
            ))),
        }
    }

    /// Stands for a limiter's kind, so that each layout has state of its own.
    pub fn kind(self) -> &'static str {
        if self == Self::ByKey { "gateway-by-key" } else { "gateway-by-route" }
    }

    /// Refuses limits that a gateway cannot have.
    pub fn check(policies: &[Policy]) -> Result<(), ConfigError> {
        let problem = match policies {
            [it] if it.algorithm() != Algorithm::TokenBucket || it.options().start_empty => {
                "has only token buckets that start full"
            }
            [it] if !it.rate().is_whole() || it.rate().period().as_nanos() != 1_000_000_000 => {
                "refills by the second: write its replenishRate, as in \"50/s\""
            }
            [it] if it.burst() < it.rate().count() => "needs a burst of at least the rate",
            [_] => return Ok(()),
            _ => "has one limit for a route",
        };
        Err(ConfigError::new(format!("a Spring gateway {problem}")))
    }
}

/// The text of recent keys. A call holds only its key's hash, and a gateway's keys are not hashed.
#[derive(Default)]
pub struct Texts {
    recent: HashMap<Key, Box<[u8]>>,
    older: HashMap<Key, Box<[u8]>>,
    bytes: usize,
}

impl Texts {
    pub fn remember(&mut self, key: Key, text: &[u8]) {
        if self.recent.contains_key(&key) {
            return;
        }
        if self.bytes > GENERATION_BYTES {
            (self.older, self.bytes) = (mem::take(&mut self.recent), 0);
        }
        self.bytes += text.len() + OVERHEAD;
        self.recent.insert(key, text.into());
    }

    /// A key that is recalled is recent again.
    pub fn recall(&mut self, key: Key) -> Option<&[u8]> {
        if let Some(text) = self.older.remove(&key) {
            self.remember(key, &text);
        }
        self.recent.get(&key).map(|text| &**text)
    }
}
