//! Stands in for `net` in a build without the `redis` feature. No link can be opened.

use std::sync::Arc;
use std::time::Duration;

use super::request::Job;
use crate::{ConfigError, StoreError};

pub enum Link {}

impl Link {
    pub fn open(_store: &str) -> Result<Arc<Self>, ConfigError> {
        Err(ConfigError::new(
            "this build has no Redis store: turn on the crate's feature \"redis\"",
        ))
    }

    pub fn all() -> Vec<Arc<Self>> {
        Vec::new()
    }

    pub fn shown(&self) -> &str {
        match *self {}
    }

    pub fn prefix(&self) -> &str {
        match *self {}
    }

    pub fn lease(&self) -> Duration {
        match *self {}
    }

    pub fn error(&self, _problem: &str, _is_mistake: bool) -> StoreError {
        match *self {}
    }

    pub fn digest(_salt: &[u8], _text: &[u8]) -> u64 {
        unreachable!("no link is open")
    }

    pub fn is_busy(&self) -> bool {
        match *self {}
    }

    pub fn submit(&self, _job: Arc<dyn Job>) {}

    pub fn relieve(&self) {}

    pub fn drive(&self) -> bool {
        match *self {}
    }
}
