//! Permits that are held.

use std::sync::Mutex;

use pyo3::prelude::*;
use rillgate::Verdict;

use crate::entered::verdict;
use crate::lock;

/// Permits that are held, until they are released or this is garbage. Only the first ending counts.
///
/// The end of a `with` block releases them, and to an adaptive semaphore an exception is a failure.
#[pyclass(frozen, module = "rillgate")]
pub struct Permit(Mutex<Option<rillgate::Permit<'static>>>);

impl From<rillgate::Permit<'_>> for Permit {
    #[inline]
    fn from(permit: rillgate::Permit<'_>) -> Self {
        Self(Mutex::new(Some(permit.into_owned())))
    }
}

impl Permit {
    #[inline]
    pub fn end(&self, verdict: Verdict) {
        let permit = lock(&self.0).take();
        permit.into_iter().for_each(|permit| permit.end(verdict));
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.0).is_none()
    }
}

#[pymethods]
impl Permit {
    /// Gives the permits back.
    fn release(&self) {
        self.end(Verdict::Success);
    }

    /// Gives the permits back after a failure that overload could cause, such as a timeout.
    fn fail(&self) {
        self.end(Verdict::Failure);
    }

    /// Gives the permits back after a call that says nothing of the service's load.
    fn ignore(&self) {
        self.end(Verdict::Ignored);
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (_kind, error, _traceback, /))]
    fn __exit__(
        &self,
        _kind: &Bound<'_, PyAny>,
        error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) {
        self.end(verdict(error));
    }

    fn __repr__(&self) -> &'static str {
        if self.has_ended() { "<Permit released>" } else { "<Permit held>" }
    }
}
