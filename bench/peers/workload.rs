//! The limiters and keys that are timed.

use std::num::NonZeroU32;
use std::time::Duration;

use governor::Quota;
use rillgate::{Algorithm, Builder, Limiter};

/// How a limit stands to the traffic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Load {
    /// Every call is admitted, and every key still has usage when it comes back.
    Admitted,
    /// Every call is admitted, and a key's usage has drained by the time it comes back.
    Drained,
    /// Every key is used up.
    Refused,
}

const BILLION: NonZeroU32 = NonZeroU32::new(1_000_000_000).unwrap();

impl Load {
    pub fn name(self) -> &'static str {
        match self {
            Self::Admitted => "admitted",
            Self::Drained => "drained",
            Self::Refused => "refused",
        }
    }

    /// The load that is admitted. An algorithm that spaces its calls admits only a drained key.
    pub fn admitting(algorithm: Algorithm) -> Self {
        let has_room = algorithm.is_window() || algorithm == Algorithm::TokenBucket;
        if has_room { Self::Admitted } else { Self::Drained }
    }

    pub fn admits(self) -> bool {
        self != Self::Refused
    }

    /// The token bucket of [`builder`](Self::builder), for governor.
    pub fn quota(self) -> Quota {
        match self {
            Self::Admitted => Quota::per_minute(NonZeroU32::MIN)
                .allow_burst(BILLION.div_ceil(8.try_into().unwrap())),
            Self::Drained => Quota::per_second(BILLION),
            Self::Refused => Quota::per_hour(NonZeroU32::MIN),
        }
    }

    /// The rate, and any burst.
    pub fn terms(self, algorithm: Algorithm) -> (&'static str, Option<u64>) {
        match self {
            // Short enough that buckets keep turning over while they are timed.
            Self::Admitted if algorithm.is_window() => ("125_000_000/5s", None),
            Self::Admitted => ("1/minute", Some(125_000_000)),
            Self::Drained => ("1_000_000_000/s", None),
            Self::Refused => ("1/day", None),
        }
    }

    pub fn builder(self, algorithm: Algorithm) -> Builder {
        let (rate, burst) = self.terms(algorithm);
        let builder = burst.into_iter().fold(Limiter::builder(rate), Builder::burst);
        match algorithm {
            // A longer warm-up has steps of warmth that cost more than the time between two calls.
            Algorithm::SmoothWarmingUp => builder.warmup(Duration::from_secs(1)),
            _ => builder,
        }
        .algorithm(algorithm)
    }

    /// A limiter that has seen every key, and calls with no key.
    pub fn limiter(self, algorithm: Algorithm, keys: &Keys) -> Limiter {
        self.warm(
            self.builder(algorithm).build().expect("the workloads are valid"),
            algorithm,
            keys,
        )
    }

    /// Shows a limiter every key, and a call with no key.
    pub fn warm(self, limiter: Limiter, algorithm: Algorithm, keys: &Keys) -> Limiter {
        let _ = limiter.try_acquire();
        keys.all().for_each(|key| _ = limiter.key(&key).try_acquire());
        if self == Self::Admitted && algorithm.is_window() {
            // A visit in a second bucket puts every key's ring to use.
            std::thread::sleep(Duration::from_millis(500));
            keys.all().for_each(|key| _ = limiter.key(&key).try_acquire());
        }
        assert_eq!(limiter.stats().degraded, 0);
        limiter
    }
}

/// Text keys of 17 bytes, and a random order to call them in.
pub struct Keys {
    count: usize,
    /// Each visit has its own copy, so that reading the next key costs neither side a cache miss.
    visits: Vec<String>,
}

impl Keys {
    pub fn new(count: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(7);
        let visits = if count == 0 { 0 } else { (2 * count).max(50_000) };
        Self { count, visits: (0..visits).map(|_| Self::text(random.usize(..count))).collect() }
    }

    fn text(number: usize) -> String {
        format!("user-{number:012}")
    }

    pub fn all(&self) -> impl Iterator<Item = String> + use<> {
        (0..self.count).map(Self::text)
    }

    /// The next key, for ever.
    pub fn visitor<'a>(&'a self) -> impl FnMut() -> &'a String {
        let mut index = 0;
        move || {
            index = if index + 1 == self.visits.len() { 0 } else { index + 1 };
            &self.visits[index]
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn name(&self) -> String {
        match self.count {
            0 => "no key".to_owned(),
            1_000_000 => "a million keys".to_owned(),
            count => format!("{},000 keys", count / 1000),
        }
    }
}
