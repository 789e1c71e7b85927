//! A budget's rates and options.

use std::sync::Arc;

use super::{Budget, Dimension, Plan};
use crate::semaphore::Pool;
use crate::setup::{Setup, setup_methods};
use crate::wait::Line;
use crate::{Builder, ConfigError};

/// The most rates that a budget can name.
pub const MAX_RATES: usize = 8;

/// Sets a [`Budget`]'s rates and options.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BudgetBuilder {
    rates: Vec<(String, Builder)>,
    concurrency: Option<u64>,
    setup: Setup,
}

impl BudgetBuilder {
    /// Adds a named rate: its text, or a limiter's [`Builder`] for one that has options. The
    /// clock and `max_keys` are the budget's own.
    pub fn rate(mut self, name: &str, rate: impl Into<Builder>) -> Self {
        self.rates.push((name.to_owned(), rate.into()));
        self
    }

    /// How many grants each key may hold at once. By default, any number.
    pub fn concurrency(mut self, concurrency: u64) -> Self {
        self.concurrency = Some(concurrency);
        self
    }

    setup_methods!("Past that, some keys are refused early and none gets more than its budget.");

    /// Makes the budget, or says what is wrong.
    pub fn build(self) -> Result<Budget, ConfigError> {
        if !(1..=MAX_RATES).contains(&self.rates.len()) {
            return Err(ConfigError(format!("a budget needs rates: name from 1 to {MAX_RATES}")));
        }
        if self.concurrency == Some(0) {
            return Err(ConfigError("concurrency is out of range: write 1 or more".into()));
        }
        let ground = self.setup.check()?;
        let mut dimensions: Vec<Dimension> = Vec::new();
        for (name, builder) in self.rates {
            if dimensions.iter().any(|earlier| earlier.name == name) {
                let advice = "name it once, and stack its limits, as in \"10/s; 500/minute\"";
                return Err(ConfigError(format!("{name:?} is named twice: {advice}")));
            }
            let limiter = builder.build_on(ground.clone());
            let limiter = limiter.map_err(|error| ConfigError(format!("{name:?}: {error}")))?;
            dimensions.push(Dimension { name, limiter });
        }
        let line = Line::new(&ground.geometry);
        let pool = Pool::new(self.concurrency.unwrap_or(u64::MAX), None, ground);
        Ok(Budget(Arc::new(Plan { dimensions, pool, line })))
    }
}
