//! The options that every builder has: the clock, and the size of the key table.

use rillgate_core::Secret;
use rillgate_core::table::{Geometry, MAX_KEYS};

use crate::clock::Source;
use crate::{ConfigError, ManualClock};

/// How many live keys there is room for unless `max_keys` says otherwise.
pub const DEFAULT_MAX_KEYS: usize = 1_000_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Setup {
    pub max_keys: Option<usize>,
    pub clock: Option<ManualClock>,
    /// A checker's own table shape and secret.
    pub rig: Option<(Geometry, u64)>,
}

/// A setup that has been checked.
#[derive(Clone)]
pub(crate) struct Ground {
    pub geometry: Geometry,
    pub secret: Secret,
    pub clock: Source,
}

impl Setup {
    pub fn check(&self) -> Result<Ground, ConfigError> {
        let max_keys = self.max_keys.unwrap_or(DEFAULT_MAX_KEYS);
        if !(1..=MAX_KEYS).contains(&max_keys) {
            let advice = format!("write a whole number from 1 to {MAX_KEYS}");
            return Err(ConfigError(format!("max_keys is out of range: {advice}")));
        }
        let random = || getrandom::u64().map(|secret| (Geometry::new(max_keys), secret));
        let (geometry, secret) = self
            .rig
            .map_or_else(random, Ok)
            .map_err(|error| ConfigError(format!("no random secret for the key table: {error}")))?;
        let clock = self.clock.clone().map_or(Source::System, Source::Manual);
        Ok(Ground { geometry, secret: Secret::new(secret), clock })
    }
}

/// Adds the methods to a builder that has a `setup`. `$full` says what a full table does.
macro_rules! setup_methods {
    ($full:literal) => {
        /// How many live keys the table may grow to hold. The default is a million.
        #[doc = $full]
        pub fn max_keys(mut self, max_keys: usize) -> Self {
            self.setup.max_keys = Some(max_keys);
            self
        }

        /// Uses `clock` in place of the system's.
        pub fn clock(mut self, clock: &$crate::ManualClock) -> Self {
            self.setup.clock = Some(clock.clone());
            self
        }

        /// Gives a checker a table small enough to explore, and the same hashes on every run.
        #[cfg(any(rillgate_loom, rillgate_stepped))]
        pub fn rig(mut self, geometry: rillgate_core::table::Geometry, secret: u64) -> Self {
            self.setup.rig = Some((geometry, secret));
            self
        }
    };
}

pub(crate) use setup_methods;
