//! What a breaker does around each call.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyType;
use rillgate::{Running, Verdict};

use crate::entered::verdict;
use crate::permits::Permits;
use crate::python;

pub struct Rules {
    pub timeout: Option<Duration>,
    pub concurrency: Option<Py<Permits>>,
    pub fallback: Option<Py<PyAny>>,
    pub ignore: Option<Py<PyAny>>,
    pub is_failure: Option<Py<PyAny>>,
}

impl Rules {
    pub fn clone_ref(&self, py: Python<'_>) -> Self {
        let [fallback, ignore, is_failure] = [&self.fallback, &self.ignore, &self.is_failure]
            .map(|it| it.as_ref().map(|it| it.clone_ref(py)));
        let concurrency = self.concurrency.as_ref().map(|it| it.clone_ref(py));
        Self { timeout: self.timeout, concurrency, fallback, ignore, is_failure }
    }

    #[inline]
    pub fn returned(&self, running: Running<'_>, result: &Bound<'_, PyAny>) -> PyResult<()> {
        let judge =
            |it: &Py<PyAny>| python::call(it.bind(result.py()), (result,), None)?.is_truthy();
        let is_failure = self.is_failure.as_ref().map_or(Ok(false), judge)?;
        running.end(if is_failure { Verdict::Failure } else { Verdict::Success });
        Ok(())
    }

    /// Ends a call that raised, and says whether a fallback stands in for it.
    pub fn raised(&self, running: Running<'_>, error: &Bound<'_, PyAny>) -> PyResult<bool> {
        if verdict(error) == Verdict::Ignored {
            return Ok(false);
        }
        let is_ignored = match self.ignore.as_ref().map(|it| it.bind(error.py())) {
            None => false,
            Some(test) if test.is_callable() && !test.is_instance_of::<PyType>() => {
                python::call(test, (error,), None)?.is_truthy()?
            }
            Some(classes) => error.is_instance(classes)?,
        };
        Ok(running.end(if is_ignored { Verdict::Ignored } else { Verdict::Failure })
            == Verdict::Failure)
    }
}
