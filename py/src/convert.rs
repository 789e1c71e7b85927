//! Keys, counts and times, from Python's and back.

use std::borrow::Cow;
use std::time::Duration;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDelta, PyFloat, PyString};

use crate::errors::CostTooLarge;

/// A key's bytes. A lone surrogate is encoded like any other code point.
pub fn key<'a>(key: Borrowed<'a, '_, PyAny>) -> PyResult<Cow<'a, [u8]>> {
    if key.is_instance_of::<PyString>() {
        return match key.extract::<&str>() {
            Ok(text) => Ok(text.as_bytes().into()),
            Err(_) => {
                let encode = key.py().get_type::<PyString>().getattr("encode")?;
                Ok(encode
                    .call1((key, "utf-8", "surrogatepass"))?
                    .cast::<PyBytes>()?
                    .as_bytes()
                    .to_vec()
                    .into())
            }
        };
    }
    key.extract::<&[u8]>().map(Cow::from).or_else(|_| {
        let advice =
            "write str(key), or for an amount cost=... and for a time seconds=... or timeout=...";
        Err(PyTypeError::new_err(format!(
            "a key is a str or bytes, not {}: {advice}",
            key.get_type().name()?
        )))
    })
}

/// A key that was passed as an argument.
pub struct Key<'a>(pub Cow<'a, [u8]>);

impl Key<'_> {
    pub fn borrowed(&self) -> Key<'_> {
        Key(Cow::Borrowed(&self.0))
    }

    pub fn into_owned(self) -> Key<'static> {
        Key(Cow::Owned(self.0.into_owned()))
    }
}

impl<'a> FromPyObject<'a, '_> for Key<'a> {
    type Error = PyErr;

    fn extract(object: Borrowed<'a, '_, PyAny>) -> PyResult<Self> {
        key(object).map(Self)
    }
}

/// A whole number that is not negative. A float will do if it has no fraction. `None` is too large.
pub fn count(what: &str, number: &Bound<'_, PyAny>) -> PyResult<Option<u64>> {
    if let Ok(count) = number.extract() {
        return Ok(Some(count));
    }
    let problem = |found| format!("{what} must be a whole number, 0 or more, not {found}");
    match number.cast::<PyFloat>().map(|float| float.value()) {
        Ok(float) if float >= u64::MAX as f64 => Ok(None),
        Ok(float) if float >= 0.0 && float.fract() == 0.0 => Ok(Some(float as u64)),
        Ok(float) => Err(PyValueError::new_err(problem(float.to_string()))),
        Err(_) if !number.hasattr("__index__")? => {
            Err(PyTypeError::new_err(problem(number.get_type().name()?.to_string())))
        }
        Err(_) if number.gt(0)? => Ok(None),
        Err(_) => Err(PyValueError::new_err(problem("a negative one".into()))),
    }
}

/// A [`count`] that must fit a `T`.
pub fn bounded<T: TryFrom<u64>>(what: &str, number: &Bound<'_, PyAny>) -> PyResult<T> {
    let count = count(what, number)?.and_then(|count| count.try_into().ok());
    count.ok_or_else(|| PyValueError::new_err(format!("{what} is too large")))
}

pub fn cost(cost: &Bound<'_, PyAny>) -> PyResult<u64> {
    count("cost", cost)?
        .ok_or_else(|| CostTooLarge::new_err("cost is too large: write less than 2**64"))
}

/// A cost, or `None` if the argument was left out.
#[derive(Clone, Copy)]
pub struct Cost(pub Option<u64>);

impl FromPyObject<'_, '_> for Cost {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        cost(&object).map(|cost| Self(Some(cost)))
    }
}

/// Seconds or a `timedelta`. One too long to count is for ever.
pub fn duration(what: &str, time: &Bound<'_, PyAny>) -> PyResult<Duration> {
    let problem = |found| format!("{what} must be seconds or a timedelta, 0 or more, not {found}");
    if time.is_instance_of::<PyDelta>() {
        return time.extract().map_err(|_| PyValueError::new_err(problem(time.to_string())));
    }
    match time.extract::<f64>() {
        Ok(seconds) if seconds >= 0.0 => {
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
        }
        Ok(seconds) => Err(PyValueError::new_err(problem(seconds.to_string()))),
        Err(_) => Err(PyTypeError::new_err(problem(time.get_type().name()?.to_string()))),
    }
}

/// A time that was passed as an argument.
#[derive(Clone, Copy)]
pub struct Time(pub Duration);

impl Time {
    /// How long a pause is by default.
    pub const PAUSE: Self = Self(Duration::from_secs(30));
}

impl FromPyObject<'_, '_> for Time {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        duration("a time", &object).map(Self)
    }
}

/// A wait in seconds, or infinity for none. It is never rounded to less than the wait.
pub fn seconds(wait: Option<Duration>) -> f64 {
    let Some(wait) = wait else { return f64::INFINITY };
    let seconds = wait.as_nanos() as f64 / 1e9;
    if Duration::from_secs_f64(seconds) < wait { seconds.next_up() } else { seconds }
}

/// A flag as Python writes it.
pub fn flag(flag: bool) -> &'static str {
    if flag { "True" } else { "False" }
}
