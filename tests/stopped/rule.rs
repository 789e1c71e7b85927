//! What each algorithm promises, as plain arithmetic on the instants of calls of cost 1.

use rillgate::Algorithm::{self, *};

pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1_000 * MILLISECOND;

/// The defaults of the options.
const BUCKETS: u64 = 10;
const COLD_FACTOR: u64 = 3;

/// The few nanoseconds by which a bucket's instants may be out.
const ROUNDING: u64 = 4;

/// A count per so many seconds.
pub type Rate = (u64, u64);

/// One limit. Its methods take instants in nanoseconds, in rising order.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub algorithm: Algorithm,
    pub count: u64,
    period: u64,
}

impl Rule {
    pub fn new(algorithm: Algorithm, (count, seconds): Rate) -> Self {
        Self { algorithm, count, period: seconds * SECOND }
    }

    /// Whether all of these calls may go.
    pub fn permits(&self, calls: &[u64]) -> bool {
        if self.algorithm.is_window() {
            let later = calls.iter().skip(self.count as usize);
            return calls.iter().zip(later).all(|(&call, &later)| self.expiry(call) <= later);
        }
        let mut drained = 0;
        calls.iter().all(|&call| {
            let fits = drained <= call + self.credit() + ROUNDING;
            drained = drained.max(call) + self.interval();
            fits
        })
    }

    /// Whether a call at `now` must be admitted after these.
    pub fn owes(&self, calls: &[u64], now: u64) -> bool {
        if self.algorithm.is_window() {
            let counted = calls.iter().filter(|&&call| now < self.expiry(call) + self.lateness());
            return (counted.count() as u64) < self.count;
        }
        let slowness = if self.algorithm == SmoothWarmingUp { COLD_FACTOR } else { 1 };
        let price = self.interval() * slowness;
        let rounded = calls.iter().map(|&call| if call == now { call } else { call + ROUNDING });
        rounded.fold(0, |drained, call| call.max(drained) + price) <= now + self.credit()
    }

    /// When a window stops counting a call.
    fn expiry(&self, call: u64) -> u64 {
        let alignment = match self.algorithm {
            FixedWindow => self.period,
            SlidingCounter => self.period / BUCKETS,
            _ => 1,
        };
        call - call % alignment + self.period
    }

    /// How much longer it may go on counting it.
    fn lateness(&self) -> u64 {
        match self.algorithm {
            SlidingWindow => self.period / BUCKETS + self.period / 1000,
            SlidingLog => self.period / 1000,
            _ => 0,
        }
    }

    fn interval(&self) -> u64 {
        self.period / self.count
    }

    /// How long before the earlier calls have drained a bucket lets the next one go.
    fn credit(&self) -> u64 {
        match self.algorithm {
            TokenBucket => self.period - self.interval(),
            SmoothBursty => SECOND,
            _ => 0,
        }
    }
}
