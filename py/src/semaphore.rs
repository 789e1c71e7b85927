//! Semaphores, fixed and adaptive.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use rillgate::Method;

use crate::acquiring::Acquiring;
use crate::convert::{self, Cost, Key, Time, bounded};
use crate::entered::{Entered, Frame, verdict};
use crate::options::{Options, Recipe, Reduced, pass_on, plain, set_up, setting, time};
use crate::permit::Permit;
use crate::view::{View, decorate};
use crate::waiter::Waiter;
use crate::{errors, hot};

/// A semaphore with a key or a cost filled in, from `Semaphore.key` or `Semaphore.cost`.
///
/// `with` and `async with` hold its permits for a block, and as a decorator it does so for each call.
#[pyclass(frozen, subclass, weakref, module = "rillgate")]
pub struct Permits {
    pub semaphore: rillgate::Semaphore,
    view: View,
    entered: Entered<Permit>,
}

#[inline]
fn permits<'a>(
    semaphore: &'a rillgate::Semaphore,
    key: Option<&[u8]>,
    cost: u64,
) -> rillgate::Permits<'a> {
    key.map_or(semaphore.cost(cost), |key| semaphore.cost(cost).key(key))
}

impl Permits {
    #[inline]
    pub fn permits(&self, key: Option<Key<'_>>, cost: Cost) -> rillgate::Permits<'_> {
        let (key, cost) = self.view.fill(key, cost);
        permits(&self.semaphore, key.as_deref(), cost)
    }

    fn turn(
        &self,
        key: Option<Key<'_>>,
        cost: Cost,
        timeout: Option<Time>,
    ) -> impl Future<Output = PyResult<Permit>> + use<> {
        let (semaphore, (key, cost)) = (self.semaphore.clone(), self.view.fill(key, cost));
        let key = key.map(|key| key.into_owned());
        async move {
            let turn =
                permits(&semaphore, key.as_deref(), cost).acquire_async(timeout.map(|it| it.0));
            turn.await.map(Permit::from).map_err(errors::rejected)
        }
    }

    #[inline]
    fn hold<'py>(
        &self,
        py: Python<'py>,
        frame: Frame,
        permit: Permit,
    ) -> PyResult<Bound<'py, PyAny>> {
        let permit = Bound::new(py, permit)?;
        self.entered.push(frame, permit.clone().unbind());
        Ok(permit.into_any())
    }

    /// Enters a block at once, or else returns the wait that will.
    #[inline]
    fn enter<'py>(this: &Bound<'py, Self>) -> Result<PyResult<Bound<'py, PyAny>>, Waiter> {
        let (frame, own) = (Frame::current(this.py()), this.get());
        if let Some(permit) = own.permits(None, Cost(None)).try_in_turn() {
            return Ok(own.hold(this.py(), frame, permit.into()));
        }
        let (turn, this) = (own.turn(None, Cost(None), None), this.clone().unbind());
        Err(Waiter::new(async move {
            let permit = turn.await?;
            Python::attach(|py| this.get().hold(py, frame, permit).map(Bound::unbind))
        }))
    }
}

#[pymethods]
impl Permits {
    /// The same for `key`. Each key has the whole capacity.
    fn key(this: &Bound<'_, Self>, key: Option<Key<'_>>) -> Self {
        Self::_narrow(this, key.as_ref().map(|key| &*key.0), this.get().view.cost)
    }

    /// The same for `cost` permits at a time.
    fn cost(this: &Bound<'_, Self>, cost: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self::_narrow(this, this.get().view.key.as_deref(), convert::cost(cost)?))
    }

    fn _narrow(this: &Bound<'_, Self>, key: Option<&[u8]>, cost: u64) -> Self {
        let Self { semaphore, view, .. } = this.get();
        Self {
            semaphore: semaphore.clone(),
            view: view.narrow(this, key, cost),
            entered: Entered::new(),
        }
    }

    /// Takes the permits if they are free and nobody waits for the key, or else returns None.
    #[pyo3(signature = (key = None, cost = Cost(None)), text_signature = "($self, key=None, cost=1)")]
    fn try_acquire(&self, key: Option<Key<'_>>, cost: Cost) -> Option<Permit> {
        self.permits(key, cost).try_acquire().map(Into::into)
    }

    /// Waits for the permits, in order of arrival. Keep the result, or they go straight back.
    ///
    /// It raises `ConcurrencyLimited` at the timeout, and `CostTooLarge` at once if no wait would do.
    #[pyo3(signature = (key = None, cost = Cost(None), timeout = None))]
    #[pyo3(text_signature = "($self, key=None, cost=1, timeout=None)")]
    fn acquire<'py>(
        &self,
        py: Python<'py>,
        key: Option<Key<'_>>,
        cost: Cost,
        timeout: Option<Time>,
    ) -> PyResult<Bound<'py, PyAny>> {
        Waiter::new(self.turn(key, cost, timeout)).block(py)
    }

    /// `acquire` for asyncio and trio. One that is cancelled loses no permit.
    #[pyo3(signature = (key = None, cost = Cost(None), timeout = None))]
    #[pyo3(text_signature = "($self, key=None, cost=1, timeout=None)")]
    fn acquire_async(&self, key: Option<Key<'_>>, cost: Cost, timeout: Option<Time>) -> Acquiring {
        Waiter::new(self.turn(key, cost, timeout)).into()
    }

    /// How many of a key's permits a new call could take now: none, while others wait.
    #[pyo3(signature = (key = None))]
    fn available(&self, key: Option<Key<'_>>) -> u64 {
        self.permits(key, Cost(None)).available()
    }

    fn __enter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        Self::enter(this).unwrap_or_else(|waiter| waiter.block(this.py()))
    }

    #[pyo3(signature = (_kind, error, _traceback, /))]
    fn __exit__(
        &self,
        _kind: &Bound<'_, PyAny>,
        error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let permit = self.entered.pop(Frame::current(error.py()), |it| it.get().has_ended())?;
        permit.into_bound(error.py()).get().end(verdict(error));
        Ok(())
    }

    fn __aenter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        Self::enter(this).map_or_else(|waiter| waiter.wait(this.py()), |permit| hot::ready(permit?))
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

    #[pyo3(signature = (function = None, /, *, key = None, cost = None, timeout = None))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        function: Option<&Bound<'py, PyAny>>,
        key: Option<&Bound<'py, PyAny>>,
        cost: Option<&Bound<'py, PyAny>>,
        timeout: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        decorate(this, function, [("key", key), ("cost", cost), ("timeout", timeout)])
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        self.view.show(py)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        self.view.reduce(py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.view.traverse(&visit)
    }
}

/// A fair, weighted limit on how much runs at once, with the same capacity for each key.
///
/// With `store="shm://NAMESPACE"` and a `name`, it holds across all the processes of a host, and the
/// permits of one that dies come back.
#[pyclass(frozen, subclass, extends = Permits, module = "rillgate")]
pub struct Semaphore {
    /// `None` for an adaptive one.
    declared: Option<u64>,
    recipe: Recipe,
}

fn method(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Method> {
    match plain::<String>(name, value)?.trim().to_lowercase().as_str() {
        "gradient" => Ok(Method::Gradient),
        "aimd" => Ok(Method::Aimd),
        _ => Err(PyValueError::new_err("method is unknown: write 'gradient' or 'aimd'")),
    }
}

impl Semaphore {
    fn around(self, semaphore: rillgate::Semaphore) -> PyClassInitializer<Self> {
        let whole = Permits { semaphore, view: View::WHOLE, entered: Entered::new() };
        PyClassInitializer::from(whole).add_subclass(self)
    }
}

#[pymethods]
impl Semaphore {
    #[new]
    #[pyo3(signature = (capacity, **options))]
    #[pyo3(text_signature = "(capacity, *, store='memory', name=None, max_keys=None, clock=None)")]
    fn new(
        capacity: &Bound<'_, PyAny>,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<PyClassInitializer<Self>> {
        let (py, capacity) = (capacity.py(), setting("capacity", capacity, bounded)?);
        let (mut builder, mut options) =
            (rillgate::Semaphore::builder(capacity), Options::new(py, options)?);
        set_up!(builder, options);
        let this = Self { declared: Some(capacity), recipe: options.finish()? };
        Ok(this.around(py.detach(|| builder.build()).map_err(errors::config)?))
    }

    /// A semaphore that finds its capacity from how long permits are held and how they end.
    #[staticmethod]
    #[pyo3(signature = (**options))]
    #[pyo3(
        text_signature = "(*, method='gradient', initial=None, min=1, max=1000, slow_after=None, \
        store='memory', name=None, max_keys=None, clock=None)"
    )]
    fn adaptive(py: Python<'_>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Py<Self>> {
        let (mut builder, mut options) =
            (rillgate::Semaphore::adaptive(), Options::new(py, options)?);
        pass_on!(builder, options: method by method, initial by bounded, min by bounded, max by bounded);
        pass_on!(builder, options: slow_after by time);
        set_up!(builder, options);
        let this = Self { declared: None, recipe: options.finish()? };
        Py::new(py, this.around(py.detach(|| builder.build()).map_err(errors::config)?))
    }

    /// How many permits each key has.
    #[getter]
    fn capacity(this: &Bound<'_, Self>) -> u64 {
        this.as_super().get().semaphore.capacity()
    }

    /// How many calls are waiting in this process.
    #[getter]
    fn waiters(this: &Bound<'_, Self>) -> u64 {
        this.as_super().get().semaphore.waiters()
    }

    /// Changes every key's capacity. Permits that are held stay held.
    fn resize(this: &Bound<'_, Self>, capacity: &Bound<'_, PyAny>) -> PyResult<()> {
        setting("capacity", capacity, bounded).map(|it| this.as_super().get().semaphore.resize(it))
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let Self { declared, recipe } = this.get();
        match declared {
            Some(_) => {
                recipe.show(this.py(), "Semaphore", &[Self::capacity(this).to_string()], &[])
            }
            None => recipe.show(this.py(), "Semaphore.adaptive", &[], &[]),
        }
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        let (Self { declared, recipe }, class) = (this.get(), this.get_type().into_any());
        let maker = if declared.is_some() { class } else { class.getattr("adaptive")? };
        recipe.reduce(maker, PyTuple::new(this.py(), *declared)?)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.recipe.0)
    }
}
