//! Random limiters, from across the whole stated range.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use rillgate::Algorithm::{self, *};
use rillgate::{Builder, Limiter};

pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1_000 * MILLISECOND;
pub const DAY: u64 = 86_400 * SECOND;
pub const YEAR: u64 = 365 * DAY;

/// The largest burst or window count.
const MAX_COUNT: u64 = 1 << 40;

/// What every sliding window can count. One with a short period and many buckets stops here.
pub const LEAST_SLIDING_CAP: u64 = 1 << 19;

/// A number whose logarithm is uniform, or now and then one of the two ends.
pub fn spread(rng: &mut Rng, low: u64, high: u64) -> u64 {
    match rng.u8(..16) {
        0 => low,
        1 => high,
        _ => {
            let ratio = high as f64 / low as f64;
            ((low as f64 * ratio.powf(rng.f64())).round() as u64).clamp(low, high)
        }
    }
}

/// `thousandths / 1000` per `period` nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub thousandths: u64,
    pub period: u64,
}

impl Rate {
    pub fn count(self) -> u64 {
        self.thousandths / 1000
    }

    /// Roughly how many nanoseconds `cost` takes to drain. It only guides the choice of steps.
    pub fn time_for(self, cost: u64) -> u64 {
        (cost as f64 * self.period as f64 * 1000.0 / self.thousandths.max(1) as f64) as u64
    }

    /// Roughly what drains in `time`.
    pub fn cost_for(self, time: u64) -> u64 {
        (time as f64 * self.thousandths as f64 / 1000.0 / self.period as f64) as u64
    }

    /// A rate of one a year to ten a nanosecond, and if there is one, within ten times of `near`.
    fn random(rng: &mut Rng, period: u64, near: Option<Self>, is_whole: bool) -> Self {
        let least = (1000 * u128::from(period)).div_ceil(YEAR.into()) as u64;
        let most = 1000 * period.saturating_mul(10).min(MAX_COUNT);
        let thousandths = match near {
            Some(near) if near.thousandths > 0 => {
                let same = near.thousandths as f64 * period as f64 / near.period as f64;
                (same * 10f64.powf(2.0 * rng.f64() - 1.0)) as u64
            }
            _ if rng.u8(..3) == 0 => spread(rng, 300, 50_000),
            _ => spread(rng, least, most),
        };
        let step = if is_whole || rng.bool() { 1000 } else { 1 };
        Self { thousandths: thousandths.clamp(least, most).next_multiple_of(step), period }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(DAY, "days"), (SECOND, "s"), (MILLISECOND, "ms"), (1, "ns")];
        let (length, unit) = units.into_iter().find(|it| self.period.is_multiple_of(it.0)).unwrap();
        write!(f, "{}.{:03}/{}{unit}", self.count(), self.thousandths % 1000, self.period / length)
    }
}

fn random_period(rng: &mut Rng, algorithm: Algorithm) -> u64 {
    let any = spread(rng, 2 * MILLISECOND, YEAR);
    match rng.u8(..4) {
        0 => rng.choice([SECOND, 60 * SECOND, DAY, 100 * MILLISECOND]).unwrap(),
        1 => any - any % MILLISECOND,
        _ if matches!(algorithm, SlidingWindow | SlidingLog | SlidingCounter) => any - any % 1000,
        _ => any,
    }
}

/// One of a limiter's stacked limits.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub algorithm: Algorithm,
    pub rate: Rate,
}

/// The options that were given, which apply to every limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub algorithm: Option<Algorithm>,
    pub burst: Option<u64>,
    pub start_empty: bool,
    pub buckets: Option<u32>,
    pub queue: Option<u64>,
    /// In nanoseconds.
    pub warmup: Option<u64>,
    /// In thousandths.
    pub cold_factor: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Config {
    pub limits: Vec<Limit>,
    pub options: Options,
}

impl Config {
    /// One to three limits. A third of the time their numbers are small enough to follow by eye.
    pub fn random(rng: &mut Rng, algorithm: Algorithm) -> Self {
        loop {
            let is_small = rng.u8(..3) == 0;
            let mut rates: Vec<Rate> = Vec::new();
            for _ in 0..rng.choice([1, 1, 1, 2, 2, 3]).unwrap() {
                rates.push(if is_small {
                    Rate { thousandths: 1000 * rng.u64(1..=10), period: SECOND * rng.u64(1..=2) }
                } else {
                    let period = random_period(rng, algorithm);
                    Rate::random(rng, period, rates.first().copied(), algorithm.is_window())
                });
            }
            let options = Options::random(rng, algorithm, rates[0], is_small);
            let limits = rates.into_iter().map(|rate| Limit { algorithm, rate }).collect();
            let mut config = Self { limits, options };
            if algorithm == SlidingWindow && options.buckets.is_none() && rng.u8(..3) == 0 {
                config.leave_algorithms_to_default();
            }
            if config.is_countable() {
                return config;
            }
        }
    }

    /// Stacks a fractional rate, and so a token bucket, on the sliding windows.
    fn leave_algorithms_to_default(&mut self) {
        let first = self.limits[0].rate;
        let rate = Rate { thousandths: (first.thousandths - 500).max(1500), ..first };
        self.limits.push(Limit { algorithm: TokenBucket, rate });
        self.options.algorithm = None;
    }

    /// The same limiter as `set_rate` might leave it: at other rates, at the same, or shut.
    pub fn retuned(&self, rng: &mut Rng) -> Self {
        loop {
            let mut next = self.clone();
            for Limit { algorithm, rate } in &mut next.limits {
                let is_window = algorithm.is_window();
                let period = if is_window { rate.period } else { random_period(rng, *algorithm) };
                let near = Some(*rate).filter(|_| rng.u8(..8) > 0);
                *rate = match rng.u8(..12) {
                    0 => *rate,
                    1 if !algorithm.name().starts_with("smooth") => {
                        Rate { thousandths: 0, ..*rate }
                    }
                    _ => Rate::random(rng, period, near, is_window),
                };
            }
            if let Some(burst) = next.options.burst.as_mut().filter(|_| rng.bool()) {
                *burst = rng.u64(burst.div_ceil(2)..=MAX_COUNT.min(*burst * 2));
            }
            if next.is_countable() {
                return next;
            }
        }
    }

    /// False only for a count above the cap of a log, or of a window with over ten buckets.
    fn is_countable(&self) -> bool {
        let has_cap = self.options.algorithm == Some(SlidingLog) || self.options.buckets > Some(10);
        let is_large = self.limits.iter().any(|limit| limit.rate.count() > LEAST_SLIDING_CAP);
        !(has_cap && is_large && self.builder().build().is_err())
    }

    /// About the most that an idle key admits at once under every limit.
    pub fn capacity(&self) -> u64 {
        let capacity = |limit: &Limit| match limit.algorithm {
            LeakyBucket | SmoothWarmingUp => limit.rate.count().max(4),
            SmoothBursty => self.options.burst.unwrap_or(limit.rate.cost_for(SECOND)),
            _ => self.options.burst.unwrap_or(limit.rate.count()),
        };
        self.limits.iter().map(capacity).min().unwrap().max(1)
    }

    pub fn takes_reservations(&self) -> bool {
        self.limits.iter().all(|limit| !limit.algorithm.is_window())
    }

    pub fn rates(&self) -> String {
        self.limits.iter().map(|limit| limit.rate.to_string()).collect::<Vec<_>>().join("; ")
    }

    pub fn builder(&self) -> Builder {
        fn with<T>(builder: Builder, value: Option<T>, set: fn(Builder, T) -> Builder) -> Builder {
            value.into_iter().fold(builder, set)
        }
        let options = self.options;
        let builder = Limiter::builder(&self.rates()).start_empty(options.start_empty);
        let builder = with(builder, options.algorithm, Builder::algorithm);
        let builder = with(builder, options.burst, Builder::burst);
        let builder = with(builder, options.buckets, Builder::buckets);
        let builder = with(builder, options.queue, Builder::queue);
        let builder = with(builder, options.warmup.map(Duration::from_nanos), Builder::warmup);
        with(builder, options.cold_factor.map(|it| it as f64 / 1000.0), Builder::cold_factor)
    }

    /// Sets `limiter`, which was made from `old`, to this.
    pub fn apply(&self, old: &Self, limiter: &Limiter) {
        match self.options.burst.filter(|&burst| Some(burst) != old.options.burst) {
            Some(burst) => limiter.set_rate_and_burst(&self.rates(), burst).unwrap(),
            None => limiter.set_rate(&self.rates()).unwrap(),
        }
    }
}

impl Options {
    fn random(rng: &mut Rng, algorithm: Algorithm, rate: Rate, is_small: bool) -> Self {
        let mut options = Self { algorithm: Some(algorithm), ..Self::default() };
        let size = if is_small { rng.u64(1..=12) } else { spread(rng, 1, MAX_COUNT) };
        match algorithm {
            SlidingWindow | SlidingCounter => {
                options.buckets = rng.bool().then(|| spread(rng, 1, 1000) as u32);
            }
            TokenBucket | SmoothBursty => {
                options.burst = rng.bool().then_some(size);
                options.start_empty = algorithm == TokenBucket && rng.u8(..4) == 0;
            }
            LeakyBucket => options.queue = rng.bool().then_some(size - 1),
            SmoothWarmingUp => {
                options.warmup = Some(rate.time_for(size).clamp(1000, YEAR));
                options.cold_factor = rng.bool().then(|| spread(rng, 1000, 100_000));
            }
            _ => {}
        }
        options
    }
}
