//! A call that a budget has admitted.

use std::sync::{Mutex, OnceLock};

use pyo3::prelude::*;

use crate::budget::Costs;
use crate::convert::seconds;
use crate::twins::{Coroutine, flushed};
use crate::{errors, lock};

/// A call that a budget has admitted. One that is never settled stays fully charged.
///
/// It is in flight until it is settled or released, its `with` block ends, or it is garbage.
#[pyclass(frozen, module = "rillgate")]
pub struct Grant {
    /// The seconds that it waited.
    #[pyo3(get)]
    wait: f64,
    budget: rillgate::Budget,
    /// `None` once it is settled, and while one thread is releasing it.
    grant: Mutex<Option<rillgate::Grant<'static>>>,
    /// The first settling that was asked for, or `None` for a refund.
    real: OnceLock<Option<Costs>>,
}

impl Grant {
    pub fn new(budget: &rillgate::Budget, grant: rillgate::Grant<'_>) -> Self {
        let wait = seconds(Some(grant.wait()));
        let grant = Mutex::new(Some(grant.into_owned()));
        Self { wait, budget: budget.clone(), grant, real: OnceLock::new() }
    }

    fn take(&self) -> Option<rillgate::Grant<'static>> {
        lock(&self.grant).take()
    }

    /// A wrong name leaves the grant as it was. The library words the error, and asks no server.
    fn check(&self, costs: &Costs) -> PyResult<()> {
        let mut wrong = costs.named().filter(|it| self.budget.names().all(|name| name != it.0));
        wrong.try_for_each(|it| self.budget.remaining(it.0).map(drop)).map_err(errors::config)
    }

    fn end(&self, real: Option<Costs>) {
        let _ = self.real.set(real);
        self.conclude();
    }

    /// Carries out any settling. A thread that finds the grant gone leaves that to the one that has it.
    fn conclude(&self) {
        match self.real.get().and_then(|real| Some((self.take()?, real))) {
            // Its names have been checked.
            Some((grant, Some(real))) => _ = grant.settle(real.named()),
            Some((grant, None)) => grant.refund(),
            None => {}
        }
    }
}

#[pymethods]
impl Grant {
    /// Ends the call, and corrects the rates that are named to their real costs.
    ///
    /// Only the first settling counts.
    fn settle(&self, costs: Costs) -> PyResult<()> {
        self.check(&costs).map(|()| self.end(Some(costs)))
    }

    /// Ends a call that was never made, and gives back what is still counted of it.
    fn refund(&self) {
        self.end(None);
    }

    /// `settle`, and then `flush_async`.
    fn settle_async(this: Bound<'_, Self>, costs: Costs) -> Coroutine<'_> {
        let (py, this) = (this.py(), this.unbind());
        this.get().check(&costs)?;
        flushed(py, move || this.get().end(Some(costs)))
    }

    /// `refund`, and then `flush_async`.
    fn refund_async(this: Bound<'_, Self>) -> Coroutine<'_> {
        let (py, this) = (this.py(), this.unbind());
        flushed(py, move || this.get().refund())
    }

    /// Ends the call, and leaves it to be settled later.
    fn release(&self) {
        if let Some(mut grant) = self.take() {
            grant.release();
            *lock(&self.grant) = Some(grant);
            self.conclude();
        }
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (_kind, _error, _traceback, /))]
    fn __exit__(
        &self,
        _kind: &Bound<'_, PyAny>,
        _error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) {
        self.release();
    }

    fn __repr__(&self) -> &'static str {
        if self.real.get().is_none() { "<Grant unsettled>" } else { "<Grant settled>" }
    }
}
