//! A call that a breaker has admitted.

use std::sync::Mutex;

use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};
use rillgate::{Running, Verdict};

use crate::circuit::Circuit;
use crate::lock;
use crate::waiter::Waiter;

/// A call that a breaker has admitted. Say how it ended: only the first word counts.
///
/// The end of a `with` block says so by its exception. One that becomes garbage is ignored.
#[pyclass(frozen, module = "rillgate")]
pub struct Attempt {
    running: Mutex<Option<Running<'static>>>,
    circuit: Py<Circuit>,
}

impl Attempt {
    pub fn new(circuit: &Bound<'_, Circuit>, running: Running<'_>) -> Self {
        let (running, circuit) = (Mutex::new(Some(running.into_owned())), circuit.clone().unbind());
        Self { running, circuit }
    }

    fn take(&self) -> Option<Running<'static>> {
        lock(&self.running).take()
    }

    fn end(&self, verdict: Verdict) {
        self.take().map(|running| running.end(verdict));
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.running).is_none()
    }
}

#[pymethods]
impl Attempt {
    /// The service did its job.
    fn succeed(&self) {
        self.end(Verdict::Success);
    }

    /// The service did not do its job.
    fn fail(&self) {
        self.end(Verdict::Failure);
    }

    /// The call says nothing about the service.
    fn ignore(&self) {
        self.end(Verdict::Ignored);
    }

    /// A wait for its timeout, if it has one.
    fn _expiry(&self) -> Option<Waiter> {
        self.circuit.get().rules.timeout?;
        let expiry = lock(&self.running).as_ref()?.expiry();
        Some(Waiter::new(false, async move {
            expiry.await;
            Ok(true)
        }))
    }

    /// Ends it as a failure, and returns the error to raise.
    fn _time_out(&self) -> PyErr {
        self.fail();
        PyTimeoutError::new_err("the call timed out")
    }

    /// Ends it with a result.
    fn _returned(&self, result: &Bound<'_, PyAny>) -> PyResult<()> {
        self.take().map_or(Ok(()), |running| self.circuit.get().rules.returned(running, result))
    }

    /// Ends it with an error unless it has timed out, and says whether a fallback stands in.
    fn _raised(&self, error: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.take().map_or(Ok(true), |running| self.circuit.get().rules.raised(running, error))
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (_kind, error, _traceback, /))]
    pub fn __exit__(
        &self,
        _kind: &Bound<'_, PyAny>,
        error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        if error.is_none() {
            self.succeed()
        } else {
            _ = self._raised(error)?
        }
        Ok(())
    }

    fn __repr__(&self) -> &'static str {
        if self.has_ended() { "<Attempt ended>" } else { "<Attempt running>" }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.circuit)
    }
}
