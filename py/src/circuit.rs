//! One key of a breaker, and the calls that run behind it.

use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};
use rillgate::{CircuitState, Rejected, Running, Verdict};

use crate::attempt::Attempt;
use crate::convert::{Cost, Key};
use crate::entered::{Entered, Frame, verdict};
use crate::imports::imports;
use crate::options::Reduced;
use crate::semaphore::Permits;
use crate::view::View;
use crate::{errors, helper, hot, python};

/// What is done around each call.
pub struct Rules {
    pub timeout: Option<Duration>,
    pub concurrency: Option<Py<Permits>>,
    pub fallback: Option<Py<PyAny>>,
    pub ignore: Option<Py<PyAny>>,
    pub is_failure: Option<Py<PyAny>>,
}

impl Rules {
    fn clone_ref(&self, py: Python<'_>) -> Self {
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

pub fn state_name(state: CircuitState) -> &'static str {
    match state {
        CircuitState::Closed => "closed",
        CircuitState::Open => "open",
        CircuitState::HalfOpen => "half_open",
    }
}

/// One key of a breaker, from `CircuitBreaker.key`.
///
/// `with` and `async with` count a block as a call, and as a decorator it guards a function.
#[pyclass(frozen, subclass, weakref, module = "rillgate")]
pub struct Circuit {
    breaker: rillgate::CircuitBreaker,
    pub rules: Rules,
    view: View,
    entered: Entered<Attempt>,
}

impl Circuit {
    pub fn new(breaker: rillgate::CircuitBreaker, rules: Rules, view: View) -> Self {
        Self { breaker, rules, view, entered: Entered::new() }
    }

    #[inline]
    fn circuit(&self, key: Option<Key<'_>>) -> rillgate::Circuit<'_> {
        let (key, _) = self.view.fill(key, Cost(None));
        key.map_or_else(|| (&self.breaker).into(), |key| self.breaker.key(&key))
    }

    #[inline]
    fn begin(&self, key: Option<Key<'_>>) -> Result<Running<'_>, Rejected> {
        let mut guard = self.circuit(key).guard();
        if let Some(timeout) = self.rules.timeout {
            guard = guard.timeout(timeout);
        }
        if let Some(permits) = &self.rules.concurrency {
            guard = guard.concurrency(permits.get().permits(None, Cost(None)));
        }
        guard.begin()
    }

    /// Calls `function` if it has `begun`.
    #[inline(always)]
    fn run<'py>(
        this: &Bound<'py, Self>,
        begun: Result<Running<'_>, Rejected>,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, own) = (this.py(), this.get());
        let running = match begun {
            Ok(running) => running,
            Err(rejected) => {
                return own._fall_back(errors::rejected(rejected).value(py), args, kwargs);
            }
        };
        match python::call(function, args, Some(kwargs)) {
            Ok(work) if work.get_type().is(&imports().coroutine_type) => {
                let started = (Attempt::new(this, running), work);
                helper!(py, call_async, (this, function, args, kwargs, started))
            }
            Ok(result) => own.rules.returned(running, &result).map(|()| result),
            Err(error) => {
                let error = error.into_value(py).into_bound(py);
                match own.rules.raised(running, &error)? {
                    true => own._fall_back(&error, args, kwargs),
                    false => Err(PyErr::from_value(error.into_any())),
                }
            }
        }
    }
}

#[pymethods]
impl Circuit {
    /// The circuit of `key`.
    fn key(this: &Bound<'_, Self>, key: Option<Key<'_>>) -> Self {
        Self::_narrow(this, key.as_ref().map(|key| &*key.0), 1)
    }

    fn _narrow(this: &Bound<'_, Self>, key: Option<&[u8]>, cost: u64) -> Self {
        let Self { breaker, rules, view, .. } = this.get();
        Self::new(breaker.clone(), rules.clone_ref(this.py()), view.narrow(this, key, cost))
    }

    /// "closed", "open" or "half_open". A circuit whose open time is up is half open.
    #[getter]
    pub fn state(&self) -> &'static str {
        state_name(self.circuit(None).state())
    }

    /// Admits a call, or returns None if the circuit is open or has all its probes out.
    #[pyo3(signature = (key = None))]
    fn try_acquire(this: &Bound<'_, Self>, key: Option<Key<'_>>) -> Option<Attempt> {
        this.get().begin(key).ok().map(|running| Attempt::new(this, running))
    }

    /// Calls `function` if the circuit admits it, and otherwise raises `CircuitOpen`.
    ///
    /// Any fallback stands in for that, and for an error that counts as a failure.
    #[pyo3(signature = (function, /, *args, **kwargs))]
    fn call<'py>(
        this: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let kwargs = kwargs.unwrap_or_else(|| PyDict::new(this.py()));
        match this.get().begin(None) {
            // The caller expects the refusal, or the fallback's answer, when it awaits.
            Err(_) if is_async(function)? => Self::call_async(this, function, args, Some(kwargs)),
            begun => Self::run(this, begun, function, args, &kwargs),
        }
    }

    /// `call` for a coroutine function. The timeout cancels it, and raises `TimeoutError`.
    #[pyo3(signature = (function, /, *args, **kwargs))]
    fn call_async<'py>(
        this: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let kwargs = kwargs.unwrap_or_else(|| PyDict::new(this.py()));
        helper!(this.py(), call_async, (this, function, args, kwargs))
    }

    /// Refuses every call until the circuit is forced closed or reset.
    fn force_open(&self) -> PyResult<()> {
        self.circuit(None).force_open().map_err(errors::config)
    }

    /// Admits every call, and counts none, until the circuit is forced open or reset.
    fn force_closed(&self) -> PyResult<()> {
        self.circuit(None).force_closed().map_err(errors::config)
    }

    /// Closes the circuit with an empty window, and ends any forcing.
    fn reset(&self) {
        self.circuit(None).reset();
    }

    fn _begin(this: &Bound<'_, Self>) -> PyResult<Attempt> {
        this.get().begin(None).map(|running| Attempt::new(this, running)).map_err(errors::rejected)
    }

    #[pyo3(signature = (function, args, kwargs, /))]
    fn _run<'py>(
        this: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        Self::run(this, this.get().begin(None), function, args, kwargs)
    }

    /// What the fallback returns for `error`, which with no fallback is raised.
    fn _fall_back<'py>(
        &self,
        error: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        kwargs: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Some(fallback) = &self.rules.fallback else {
            return Err(PyErr::from_value(error.clone()));
        };
        let args = Vec::from_iter([error.clone()].into_iter().chain(args));
        python::call(fallback.bind(error.py()), PyTuple::new(error.py(), args)?, Some(kwargs))
    }

    fn __enter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, Attempt>> {
        let attempt = Bound::new(this.py(), Self::_begin(this)?)?;
        this.get().entered.push(Frame::current(this.py()), attempt.clone().unbind());
        Ok(attempt)
    }

    #[pyo3(signature = (kind, error, traceback, /))]
    fn __exit__(
        &self,
        kind: &Bound<'_, PyAny>,
        error: &Bound<'_, PyAny>,
        traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let attempt = self.entered.pop(Frame::current(error.py()), |it| it.get().has_ended())?;
        attempt.get().__exit__(kind, error, traceback)
    }

    fn __aenter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        hot::ready(Self::__enter__(this)?.into_any())
    }

    #[pyo3(signature = (kind, error, traceback, /))]
    fn __aexit__<'py>(
        &self,
        kind: &Bound<'_, PyAny>,
        error: &Bound<'py, PyAny>,
        traceback: &Bound<'_, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.__exit__(kind, error, traceback).map(|()| hot::done(error.py()))
    }

    #[pyo3(signature = (function = None, /, *, key = None))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        function: Option<&Bound<'py, PyAny>>,
        key: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        helper!(this.py(), guard, (this, function, key))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        self.view.show(py)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        self.view.reduce(py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let Rules { concurrency, fallback, ignore, is_failure, .. } = &self.rules;
        [fallback, ignore, is_failure].into_iter().try_for_each(|it| visit.call(it))?;
        visit.call(concurrency)?;
        self.entered.traverse(&visit)?;
        self.view.traverse(&visit)
    }

    fn __clear__(&self) {
        self.entered.clear();
    }
}

fn is_async(function: &Bound<'_, PyAny>) -> PyResult<bool> {
    helper!(function.py(), is_async, (function,))?.is_truthy()
}
