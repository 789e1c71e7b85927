//! What can be wrong with a configuration.

use rillgate_core::{PolicyError, RateError};

/// A mistake in a limiter's configuration. Its text names the option and says what to write.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

impl ConfigError {
    /// A limit that is wrong in itself, quoting the text that it came from.
    pub(crate) fn in_rate(text: &str, error: PolicyError) -> Self {
        Self(format!("rate {text:?}: {error}"))
    }
}

impl From<RateError<'_>> for ConfigError {
    fn from(error: RateError<'_>) -> Self {
        Self(error.to_string())
    }
}

impl From<PolicyError> for ConfigError {
    fn from(error: PolicyError) -> Self {
        Self(error.to_string())
    }
}
