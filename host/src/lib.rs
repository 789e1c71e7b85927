//! Exact, lock-free rate limits.
//!
//! ```
//! use rillgate::Limiter;
//!
//! let limiter = Limiter::new("2/minute")?; // never more than two in any minute
//! assert!(limiter.key("user-7").try_acquire());
//! assert!(limiter.key("user-7").try_acquire());
//!
//! let decision = limiter.key("user-7").decide();
//! assert!(!decision.allowed());
//! println!("try again in {:?}", decision.retry_after());
//! # Ok::<(), rillgate::ConfigError>(())
//! ```
//!
//! Start at [`Limiter`]. For firmware, or to pass the time yourself, use [`rillgate_core`].

mod builder;
mod call;
mod clock;
mod decision;
mod door;
mod error;
mod gate;
mod limiter;
mod memory;
mod stack;

pub use builder::{Builder, DEFAULT_MAX_KEYS};
pub use call::{Call, decide_all};
pub use clock::ManualClock;
pub use decision::{Decision, Standing};
pub use error::ConfigError;
pub use limiter::{Limiter, Stats};
pub use rillgate_core::{Algorithm, AsKey};
