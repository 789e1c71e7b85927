//! A limit as data: a rate, an algorithm and its options.

mod error;
mod grammar;
mod policy;
mod rate;

pub use error::PolicyError;
pub use grammar::{MAX_LIMITS, MAX_TEXT, RateError, RateProblem, Rates};
pub use policy::{Algorithm, MAX_BUCKETS, MAX_COUNT, Options, Policy};
pub use rate::Rate;
pub(crate) use rate::nanoseconds;
