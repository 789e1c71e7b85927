//! How far apart the instants of a limiter in memory and one on Redis may be.
//!
//! A window's are the same. A bucket in memory is right to a few nanoseconds or 2⁻²⁸ of a token, and
//! on Redis to 2⁻⁵⁰ of its longest debt. A change of rate or a refund makes such an error last.

use std::time::Duration;

use rillgate::Algorithm::*;

use crate::config::{Config, Limit};

const FEW: f64 = 3.0;
const GRAIN: f64 = 1.0 / (1u64 << 28) as f64;
const BLUR: f64 = 1.0 / (1u64 << 50) as f64;

/// Amounts are in tokens, or in nanoseconds for a limit that keeps its debts in time.
#[derive(Clone, Default)]
struct Part {
    /// The nanoseconds in one of its amounts, which is infinite at a rate of zero.
    pace: f64,
    /// The nanoseconds that the core's own grain comes to.
    grain: f64,
    lasting: f64,
    /// All that had drained when the rate was last set, and the highest debt.
    level: f64,
    debt: f64,
}

pub struct Doubt {
    config: Config,
    parts: Vec<Part>,
    since: u64,
}

impl Doubt {
    pub fn new(config: &Config, now: u64) -> Self {
        let parts = vec![Part::default(); config.limits.len()];
        let mut doubt = Self { config: config.clone(), parts, since: now };
        doubt.tune();
        doubt
    }

    fn tune(&mut self) {
        let options = self.config.options;
        for (part, Limit { algorithm, rate }) in self.parts.iter_mut().zip(&self.config.limits) {
            let interval = rate.period as f64 * 1000.0 / rate.thousandths as f64;
            let cold = options.cold_factor.unwrap_or(3000) as f64 / 1000.0;
            (part.pace, part.grain) = match (algorithm, options.burst) {
                (SmoothWarmingUp, _) => (1.0, options.warmup.unwrap() as f64 * cold * GRAIN),
                (SmoothBursty, None) => (1.0, 0.0),
                _ if algorithm.is_window() => (1.0, 0.0),
                _ => (interval, interval * GRAIN),
            };
        }
    }

    /// Notes how long a key takes to drain.
    pub fn see_debt(&mut self, part: usize, debt: Option<Duration>) {
        let (burst, part) = (self.config.options.burst.unwrap_or(0), &mut self.parts[part]);
        let endless = burst as f64 + u64::MAX as f64 / part.pace;
        part.debt = part.debt.max(debt.map_or(endless, |it| it.as_nanos() as f64 / part.pace));
    }

    /// A call was admitted by both, for instants that are so far `apart`.
    pub fn take(&mut self, apart: Duration) {
        for (part, limit) in self.parts.iter_mut().zip(&self.config.limits) {
            match limit.algorithm {
                // Its errors feed on each other through its warmth, and are not carried over twice.
                SmoothWarmingUp => part.lasting += FEW + part.grain + part.debt * BLUR,
                _ => part.lasting = part.lasting.max(apart.as_nanos() as f64 / part.pace),
            }
        }
    }

    pub fn settle(&mut self, now: u64) {
        let elapsed = (now - self.since) as f64;
        for (part, limit) in self.parts.iter_mut().zip(&self.config.limits) {
            let grain = if part.pace.is_finite() { (FEW + part.grain) / part.pace } else { GRAIN };
            let has_level = limit.algorithm != SmoothWarmingUp;
            let level = if has_level { part.level + elapsed / part.pace } else { 0.0 };
            part.lasting += grain + 2.0 * BLUR * (level + part.debt);
        }
    }

    pub fn set_rate(&mut self, config: &Config, now: u64) {
        self.settle(now);
        for part in &mut self.parts {
            part.level += (now - self.since) as f64 / part.pace;
        }
        (self.config, self.since) = (config.clone(), now);
        self.tune();
    }

    /// In nanoseconds.
    pub fn tolerance(&self, index: usize) -> u64 {
        let Part { pace, grain, lasting, debt, .. } = self.parts[index];
        match self.config.limits[index].algorithm {
            // An edge that falls between two nanoseconds may be put at either.
            SlidingCounter => 1 + (debt * BLUR) as u64,
            algorithm if algorithm.is_window() => (debt * BLUR) as u64,
            _ => (FEW + grain + (lasting + debt * BLUR + f64::MIN_POSITIVE) * pace) as u64,
        }
    }

    /// The longest debt so far, in nanoseconds.
    pub fn longest(&self) -> f64 {
        let debts = self.parts.iter().map(|it| it.debt * it.pace).filter(|it| it.is_finite());
        debts.fold(0.0, f64::max)
    }

    /// By how many nanoseconds Redis's own instants may disagree: none, with debts under 13 days.
    pub fn blur(&self) -> u64 {
        (self.longest() * BLUR) as u64
    }
}
