//! What each algorithm promises, in exact fractions and plain lists.
//!
//! A model does not decide. It is told what the limiter admitted, and gives the range of answers
//! that the promise leaves open. Where the promise is exact, that range is one value.

mod bucket;
mod warm_up;
mod window;

use std::ops::RangeInclusive;

use num_rational::BigRational as Exact;
use num_traits::{Signed, ToPrimitive};
use rillgate::Algorithm;

use crate::config::{Limit, Options, Rate};
use crate::run::{END, NEVER};

/// How many nanoseconds a bucket's instant may be off by.
pub const FEW: u64 = 3;

/// The least and the most that an answer may be.
pub type Between = RangeInclusive<u64>;

/// One key under one limit. Instants are nanoseconds on the clock, and never go back.
pub trait Model {
    /// Lets time pass. Everything else happens at the latest instant given here.
    fn advance(&mut self, now: u64);

    /// When a call of this cost would first be admitted.
    fn ready_at(&self, cost: u64) -> Between;

    /// When a reservation could first join the queue.
    fn bookable_at(&self) -> Between {
        0..=0
    }

    /// When all that is used will be free.
    fn reset_at(&self) -> Between;

    fn remaining(&self) -> Between;

    fn limit(&self) -> Between;

    /// The most that a window may be counting.
    fn window_usage(&self) -> Option<u64> {
        None
    }

    /// Counts the call numbered `id`, which goes at `at`.
    fn take(&mut self, id: usize, at: u64, cost: u64);

    /// Gives back `units` of a call. While reservations are outstanding, a bucket may give less.
    fn refund(&mut self, id: usize, units: u64, is_booked: bool);

    fn set_rate(&mut self, rate: Rate, options: &Options);

    fn duplicate(&self) -> Box<dyn Model>;
}

/// A key that was never seen, in a limiter made at `now`.
pub fn model(limit: Limit, options: &Options, now: u64) -> Box<dyn Model> {
    match limit.algorithm {
        Algorithm::SmoothWarmingUp => Box::new(warm_up::WarmUp::new(limit.rate, options, now)),
        algorithm if algorithm.is_window() => Box::new(window::Window::new(limit, options, now)),
        _ => Box::new(bucket::Bucket::new(limit, options, now)),
    }
}

pub fn exact(whole: u64) -> Exact {
    Exact::from_integer(whole.into())
}

/// Units per nanosecond.
pub fn speed(rate: Rate) -> Exact {
    exact(rate.thousandths) / (exact(1000) * exact(rate.period))
}

fn positive(value: Exact) -> Exact {
    if value.is_negative() { exact(0) } else { value }
}

/// Rounds down, into the range of a `u64`.
fn floor(value: Exact) -> u64 {
    positive(value).to_integer().to_u64().unwrap_or(u64::MAX)
}

/// The instants between two. One that is past the stated uptime may be reported as never.
fn instants(earliest: u64, latest: u64) -> Between {
    earliest..=if latest > END { NEVER } else { latest }
}
