//! The library's errors as the package's exceptions.

use pyo3::prelude::*;
use rillgate::Rejected;

use crate::convert::seconds;

pyo3::import_exception!(rillgate._errors, ConfigError);
pyo3::import_exception!(rillgate._errors, CostTooLarge);
pyo3::import_exception!(rillgate._errors, StoreUnavailable);
pyo3::import_exception!(rillgate._errors, RateLimited);
pyo3::import_exception!(rillgate._errors, ConcurrencyLimited);
pyo3::import_exception!(rillgate._errors, CircuitOpen);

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
        _ => RateLimited::new_err((text, wait)),
    }
}
