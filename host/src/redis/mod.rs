//! The Redis store.
//!
//! Something that is opened on it is made in this process as usual, and that twin decides during an
//! outage. Otherwise its calls go through a [`Remote`] as errands, which a [`Link`] takes to the
//! script in `lua/`. Everything here is a future, and a call that blocks drives the same one.

#![cfg_attr(not(feature = "redis"), allow(dead_code))]

#[cfg(not(feature = "redis"))]
mod absent;
mod agreement;
pub mod circuit;
mod control;
mod errand;
mod flush;
mod gateway;
mod leases;
#[cfg(feature = "redis")]
mod net;
mod plan;
mod queue;
pub mod rates;
mod refusals;
mod remote;
mod request;
pub mod sequels;

use std::str::FromStr;
use std::sync::Arc;

#[cfg(not(feature = "redis"))]
pub use absent::Link;
pub use errand::{Ask, Task};
pub use flush::{flush, flush_async};
pub use gateway::Gateway;
#[cfg(feature = "redis")]
pub use net::Link;
pub use queue::{Stance, Waiter};
pub use remote::{Remote, Ruling, Terms};
pub use request::Verb;
use rillgate_core::{AsKey, Key, Secret};

use crate::ConfigError;
use crate::process::lock;

/// What a call gets while Redis cannot be reached. A wrong URL, password or certificate is an
/// error in every case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnStoreError {
    /// The same limit, enforced by this process alone.
    #[default]
    Local,
    /// Every call is admitted.
    Allow,
    /// Every call is refused.
    Deny,
    /// Every call gets a [`StoreError`](crate::StoreError).
    Raise,
}

impl FromStr for OnStoreError {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "local" => Ok(Self::Local),
            "allow" => Ok(Self::Allow),
            "deny" => Ok(Self::Deny),
            "raise" => Ok(Self::Raise),
            _ => Err(ConfigError::new(format!(
                "on_store_error is {text:?}: write \"local\", \"allow\", \"deny\" or \"raise\""
            ))),
        }
    }
}

/// Whether `store` is meant as a Redis URL, right or wrong.
pub fn is_redis(store: &str) -> bool {
    let scheme = store.trim().split_once("://").unwrap_or_default().0;
    let protocol = scheme.split('+').next().unwrap_or_default();
    ["redis", "rediss", "valkey", "valkeys"].iter().any(|it| protocol.eq_ignore_ascii_case(it))
}

/// `store` without any password, to show or to log.
pub fn shown_store(store: &str) -> String {
    match is_redis(store) {
        true => Link::open(store).map_or_else(|_| "redis://...".into(), |link| link.shown().into()),
        // It may be a Redis URL with a slip in its scheme.
        false if store.contains(['@', '=']) => "...".into(),
        false => store.into(),
    }
}

/// A key's hash, for something that may be on Redis.
#[inline(always)]
pub fn hash(secret: &Secret, remote: &Option<Arc<Remote>>, key: impl AsKey) -> Key {
    key.with_bytes(|bytes| match remote {
        None => secret.hash(bytes),
        Some(remote) => remote.hash(bytes),
    })
}
