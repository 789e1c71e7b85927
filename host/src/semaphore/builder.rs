//! A semaphore's options.

use std::sync::Arc;
use std::time::Duration;

use rillgate_core::adaptive::{AdaptiveOptions, Method};
use rillgate_core::ledger::MAX_HELD;

use super::{Pool, Semaphore};
use crate::ConfigError;
use crate::clock::nanoseconds;
use crate::limits::spell;
use crate::redis::Terms;
use crate::setup::{Setup, setup_methods};
use crate::store::{Blueprint, Ground};

/// The blueprint of a semaphore.
struct Capacity {
    fixed: u64,
    adaptive: Option<AdaptiveOptions>,
}

impl Blueprint for Capacity {
    type Made = Pool;

    const KIND: &'static str = "semaphore";

    fn shape(&self) -> String {
        let Some(AdaptiveOptions { method, min, max, .. }) = self.adaptive else {
            return "fixed".into();
        };
        format!("adaptive:{}", spell([(method == Method::Aimd).into(), min.into(), max.into()]))
    }

    fn setting(&self) -> String {
        let own = |it: AdaptiveOptions| [it.initial.into(), it.slow_after.map_or(0, nanoseconds)];
        spell(self.adaptive.map_or([self.fixed, 0], own))
    }

    fn assemble(&self, ground: &mut Ground) -> Arc<Pool> {
        Arc::new_cyclic(|this| Pool::new(self.fixed, self.adaptive, ground, this))
    }

    fn terms(&self) -> Terms {
        Terms { capacity: Some(self.fixed), ..Terms::default() }
    }

    fn declare(&self, pool: &Pool) {
        pool.set_capacity(self.fixed);
    }

    fn is_met_by(&self, _pool: &Pool) -> bool {
        true
    }
}

/// Refuses a capacity that a shared store cannot count to.
pub(crate) fn check_capacity(
    option: &str,
    capacity: u64,
    is_shared: bool,
) -> Result<(), ConfigError> {
    if is_shared && capacity > MAX_HELD {
        let advice = format!("on a shared store, write {MAX_HELD} or less");
        return Err(ConfigError::new(format!("{option} is out of range: {advice}")));
    }
    Ok(())
}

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
        check_capacity("capacity", self.capacity, self.setup.is_shared())?;
        self.setup.open(&Capacity { fixed: self.capacity, adaptive: None }).map(Semaphore)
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
        let options = AdaptiveOptions { initial, ..self.options };
        options.check()?;
        self.setup.open(&Capacity { fixed: 0, adaptive: Some(options) }).map(Semaphore)
    }
}
