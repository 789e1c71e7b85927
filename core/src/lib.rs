//! Lock-free rate limits, semaphores and circuit breakers, with no `std`, no allocator and no clock.
//!
//! This crate makes every decision in rillgate. Use it directly in firmware, or wherever you
//! want a limiter in a `static` and pass the time yourself. On an operating system, the
//! `rillgate` crate adds a clock, a key table that grows, stacked limits and live changes.
//!
//! ```
//! use rillgate_core::{Rate, TokenBucket};
//!
//! // Ten a second, in bursts of two at most. A bad configuration fails the build.
//! static LOG: TokenBucket = TokenBucket::new(Rate::per_second(10), 2);
//!
//! let now = 0; // nanoseconds since boot
//! assert!(LOG.try_acquire(now, 1));
//! assert!(LOG.try_acquire(now, 1));
//! assert!(!LOG.try_acquire(now, 1));
//! assert!(LOG.try_acquire(now + 100_000_000, 1));
//! ```
//!
//! # Layers
//!
//! - [`Rate`] and [`Policy`] describe a limit as data.
//! - An [`algorithm`] is a pure step from one state to the next.
//! - A [`slot`] keeps one state in one atomic word, and a [`table`] gives each key a slot.
//! - [`limit`] runs a step on a slot with one compare-and-swap.
//! - The types named for an algorithm, and [`Keyed`], put these together in fixed storage.
//!   [`live`] does the same for a policy that is chosen, and changed, at run time.

#![no_std]
#![cfg_attr(
    not(any(rillgate_loom, rillgate_stepped)),
    deny(
        clippy::expect_used,
        clippy::float_arithmetic,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unwrap_used
    )
)]

#[cfg(any(rillgate_loom, rillgate_stepped))]
extern crate std;

pub mod adaptive;
pub mod algorithm;
pub mod breaker;
mod config;
mod deadline;
mod key;
pub mod ledger;
pub mod limit;
pub mod live;
pub mod pause;
mod published;
mod ratio;
pub mod semaphore;
pub mod slot;
// loom's atomics have no `const` constructor.
#[cfg(not(rillgate_loom))]
mod statics;
pub mod sync;
pub mod table;
pub mod tally;
mod time;

pub use config::{
    Algorithm, MAX_BUCKETS, MAX_COUNT, MAX_LIMITS, MAX_TEXT, Options, Policy, PolicyError, Rate,
    RateError, RateProblem, Rates,
};
pub use key::{AsKey, Key, Secret};
pub use limit::{Grant, Outcome, Status};
#[cfg(not(rillgate_loom))]
pub use statics::*;
pub use time::{Clock, MAX_TIME, NEVER, Start};
