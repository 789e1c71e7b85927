//! A limiter's options.

use std::time::Duration;

use rillgate_core::table::{Geometry, MAX_KEYS};
use rillgate_core::{Algorithm, Options, Policy, Rates};

use crate::clock::Source;
use crate::{ConfigError, Limiter, ManualClock};

/// How many live keys a limiter has room for unless [`Builder::max_keys`] says otherwise.
pub const DEFAULT_MAX_KEYS: usize = 1_000_000;

/// Sets a [`Limiter`]'s options. With stacked limits, each option applies to all of them.
///
/// An option that the algorithm does not use is an error.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    rate: String,
    options: Options,
    max_keys: usize,
    clock: Option<ManualClock>,
    #[cfg(any(rillgate_loom, rillgate_stepped))]
    pub(crate) rig: Option<(Geometry, u64)>,
}

impl Builder {
    pub(crate) fn new(rate: &str) -> Self {
        Self {
            rate: rate.to_owned(),
            options: Options::DEFAULT,
            max_keys: DEFAULT_MAX_KEYS,
            clock: None,
            #[cfg(any(rillgate_loom, rillgate_stepped))]
            rig: None,
        }
    }

    /// How the rate is enforced. By default that is [`Algorithm::TokenBucket`] if there is a
    /// burst or the count has a fraction, and otherwise [`Algorithm::SlidingWindow`].
    pub fn algorithm(mut self, algorithm: Algorithm) -> Self {
        self.options.algorithm = Some(algorithm);
        self
    }

    /// What a token bucket holds (by default the rate's count), or what a smooth bursty limiter
    /// stores (by default a second's worth).
    pub fn burst(mut self, burst: u64) -> Self {
        self.options.burst = Some(burst);
        self
    }

    /// Whether a token bucket is empty when the limiter is made. By default it is full.
    pub fn start_empty(mut self, start_empty: bool) -> Self {
        self.options.start_empty = start_empty;
        self
    }

    /// How many parts a sliding window or counter divides its period into. The default is 10.
    pub fn buckets(mut self, buckets: u32) -> Self {
        self.options.buckets = Some(buckets);
        self
    }

    /// How many units a reservation on a leaky bucket may wait behind. By default, any number.
    pub fn queue(mut self, queue: u64) -> Self {
        self.options.queue = Some(queue);
        self
    }

    /// How long a limiter that warms up takes to reach its rate. It has no default.
    pub fn warmup(mut self, warmup: Duration) -> Self {
        self.options.warmup = Some(warmup);
        self
    }

    /// How many times slower a limiter that warms up is when cold, to three decimal places. The
    /// default is 3.
    pub fn cold_factor(mut self, cold_factor: f64) -> Self {
        // NaN and negative numbers become zero, which is out of range.
        self.options.cold_factor_thousandths = Some((cold_factor * 1000.0).round() as u32);
        self
    }

    /// How many live keys the table may grow to hold. Past that, some keys are refused early and
    /// none gets more than its limit. The default is a million.
    pub fn max_keys(mut self, max_keys: usize) -> Self {
        self.max_keys = max_keys;
        self
    }

    /// Uses `clock` in place of the system's.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.clock = Some(clock.clone());
        self
    }

    /// Gives a checker a table small enough to explore, and the same hashes on every run.
    #[cfg(any(rillgate_loom, rillgate_stepped))]
    pub fn rig(mut self, geometry: Geometry, secret: u64) -> Self {
        self.rig = Some((geometry, secret));
        self
    }

    /// Makes the limiter, or says what is wrong.
    pub fn build(self) -> Result<Limiter, ConfigError> {
        let rates = Rates::parse(&self.rate)?;
        let policies = rates.iter().map(|&rate| Policy::new(rate, self.options));
        let policies = policies.collect::<Result<_, _>>();
        let policies = policies.map_err(|error| ConfigError::in_rate(&self.rate, error))?;
        let (geometry, secret) = self.table()?;
        let clock = self.clock.map_or(Source::System, Source::Manual);
        Ok(Limiter::assemble(policies, geometry, secret, clock))
    }

    /// The table's shape, and the secret of its hash.
    fn table(&self) -> Result<(Geometry, u64), ConfigError> {
        #[cfg(any(rillgate_loom, rillgate_stepped))]
        if let Some(rig) = self.rig {
            return Ok(rig);
        }
        if !(1..=MAX_KEYS).contains(&self.max_keys) {
            let advice = format!("write a whole number from 1 to {MAX_KEYS}");
            return Err(ConfigError(format!("max_keys is out of range: {advice}")));
        }
        let secret = getrandom::u64()
            .map_err(|error| ConfigError(format!("no random secret for the key table: {error}")))?;
        Ok((Geometry::new(self.max_keys), secret))
    }
}
