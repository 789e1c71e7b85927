//! A semaphore's options.

use std::time::Duration;

use rillgate_core::adaptive::{Adaptive, AdaptiveOptions, Method};

use super::Semaphore;
use crate::ConfigError;
use crate::setup::{Setup, setup_methods};

/// Sets a [`Semaphore`]'s options.
#[derive(Clone, Debug)]
#[must_use]
pub struct SemaphoreBuilder {
    pub(super) capacity: u64,
    pub(crate) setup: Setup,
}

impl SemaphoreBuilder {
    setup_methods!("Past that, a key that holds no permit may be refused.");

    /// Makes the semaphore, or says what is wrong.
    pub fn build(self) -> Result<Semaphore, ConfigError> {
        Ok(Semaphore::assemble(self.capacity, None, self.setup.check()?))
    }
}

/// Sets the options of a [`Semaphore`] that finds its own capacity.
#[derive(Clone, Debug)]
#[must_use]
pub struct AdaptiveBuilder {
    options: AdaptiveOptions,
    initial: Option<u32>,
    setup: Setup,
}

impl AdaptiveBuilder {
    pub(super) fn new() -> Self {
        Self { options: AdaptiveOptions::DEFAULT, initial: None, setup: Setup::default() }
    }

    /// How the capacity moves. The default is [`Method::Gradient`].
    pub fn method(mut self, method: Method) -> Self {
        self.options.method = method;
        self
    }

    /// The capacity to start from. The default is 20, or the nearest that is in range.
    pub fn initial(mut self, initial: u32) -> Self {
        self.initial = Some(initial);
        self
    }

    /// The least capacity. The default is 1.
    pub fn min(mut self, min: u32) -> Self {
        self.options.min = min;
        self
    }

    /// The most capacity. The default is 1000.
    pub fn max(mut self, max: u32) -> Self {
        self.options.max = max;
        self
    }

    /// Counts a permit that is held for longer than this as a failure.
    pub fn slow_after(mut self, duration: Duration) -> Self {
        self.options.slow_after = Some(duration);
        self
    }

    setup_methods!("Past that, a key that holds no permit may be refused.");

    /// Makes the semaphore, or says what is wrong.
    pub fn build(self) -> Result<Semaphore, ConfigError> {
        let AdaptiveOptions { initial, min, max, .. } = self.options;
        let initial = self.initial.unwrap_or(initial.max(min).min(max));
        let adaptive = Adaptive::new(AdaptiveOptions { initial, ..self.options })?;
        Ok(Semaphore::assemble(0, Some(adaptive), self.setup.check()?))
    }
}
