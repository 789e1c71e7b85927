//! A clock for tests.

use std::time::Duration;

use pyo3::prelude::*;

use crate::convert::{Time, bounded};

/// A clock for tests, which starts at zero and moves only when told to.
///
/// Pass it as `clock=`. Moving it wakes the waiters whose time has come.
#[pyclass(frozen, module = "rillgate")]
pub struct ManualClock(pub rillgate::ManualClock);

#[pymethods]
impl ManualClock {
    #[new]
    fn new() -> Self {
        Self(rillgate::ManualClock::new())
    }

    /// The seconds since zero.
    fn now(&self) -> f64 {
        self.0.now().as_secs_f64()
    }

    /// The nanoseconds since zero.
    fn now_ns(&self) -> u128 {
        self.0.now().as_nanos()
    }

    /// Moves the clock forward.
    fn advance(&self, seconds: Time) {
        self.0.advance(seconds.0);
    }

    /// Moves the clock forward by a whole number of nanoseconds.
    fn advance_ns(&self, nanoseconds: &Bound<'_, PyAny>) -> PyResult<()> {
        bounded("nanoseconds", nanoseconds).map(|by| self.0.advance_ns(by))
    }

    /// Puts the clock at a time since zero, which may be earlier than it shows.
    fn set(&self, seconds: Time) {
        self.0.set(seconds.0);
    }

    /// The same, in nanoseconds.
    fn set_ns(&self, nanoseconds: &Bound<'_, PyAny>) -> PyResult<()> {
        bounded("nanoseconds", nanoseconds).map(|to| self.0.set(Duration::from_nanos(to)))
    }

    fn __repr__(&self) -> String {
        format!("<ManualClock at {:?}>", self.0.now())
    }
}
