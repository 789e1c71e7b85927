//! The library's errors as the package's exceptions.

use pyo3::prelude::*;
use rillgate::{Rejected, StoreError};

use crate::convert::seconds;

pyo3::import_exception!(rillgate._errors, ConfigError);
pyo3::import_exception!(rillgate._errors, CostTooLarge);
pyo3::import_exception!(rillgate._errors, StoreUnavailable);
pyo3::import_exception!(rillgate._errors, RateLimited);
pyo3::import_exception!(rillgate._errors, ConcurrencyLimited);
pyo3::import_exception!(rillgate._errors, CircuitOpen);

/// Finds each class, so that no later error has to.
pub fn look_up(py: Python<'_>) {
    let _ = (
        py.get_type::<ConfigError>(),
        py.get_type::<CostTooLarge>(),
        py.get_type::<StoreUnavailable>(),
    );
    let _ = (
        py.get_type::<RateLimited>(),
        py.get_type::<ConcurrencyLimited>(),
        py.get_type::<CircuitOpen>(),
    );
}

pub fn config(error: rillgate::ConfigError) -> PyErr {
    match error.is_store_unavailable() {
        true => StoreUnavailable::new_err(error.to_string()),
        false => ConfigError::new_err(error.to_string()),
    }
}

pub fn rejected(rejected: Rejected) -> PyErr {
    let (text, wait) = (rejected.to_string(), seconds(rejected.retry_after()));
    match rejected {
        Rejected::CostTooLarge => CostTooLarge::new_err(text),
        Rejected::ConcurrencyLimited => ConcurrencyLimited::new_err(text),
        Rejected::CircuitOpen { .. } => CircuitOpen::new_err((text, wait)),
        Rejected::StoreUnavailable(error) => error.raise(),
        _ => RateLimited::new_err((text, wait)),
    }
}

/// An error that has an exception.
pub trait Raise {
    fn raise(self) -> PyErr;
}

impl Raise for StoreError {
    fn raise(self) -> PyErr {
        config(self.into())
    }
}

impl Raise for rillgate::ConfigError {
    fn raise(self) -> PyErr {
        config(self)
    }
}

impl Raise for PyErr {
    fn raise(self) -> PyErr {
        self
    }
}
