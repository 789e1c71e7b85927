//! Budgets and their grants.

use std::sync::{Mutex, OnceLock};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping};
use pyo3::{PyTraverseError, PyVisit};
use rillgate::{Account, Spend};

use crate::acquiring::Acquiring;
use crate::convert::{self, Key, Time, bounded, seconds};
use crate::errors::{self, ConfigError};
use crate::options::{Options, Recipe, Reduced, pass_on, plain, set_up};
use crate::view::decorate;
use crate::waiter::Waiter;
use crate::{limiter, lock};

/// A cost for each of some rates, by name.
pub struct Costs(Vec<(String, u64)>);

impl FromPyObject<'_, '_> for Costs {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let items = entries(&object, "costs must be a mapping, such as {'tokens': 1500}")?;
        items
            .into_iter()
            .map(|(name, cost)| Ok((name, convert::cost(&cost)?)))
            .collect::<PyResult<_>>()
            .map(Self)
    }
}

impl Costs {
    fn named(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().map(|(name, cost)| (name.as_str(), *cost))
    }

    fn spend<'a>(&self, account: Account<'a>) -> PyResult<Spend<'a>> {
        account.cost(self.named()).map_err(errors::config)
    }
}

fn entries<'py>(
    object: &Bound<'py, PyAny>,
    problem: &'static str,
) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
    object.cast::<PyMapping>().map_err(|_| PyTypeError::new_err(problem))?.items()?.extract()
}

fn account<'a>(budget: &'a rillgate::Budget, key: Option<&[u8]>) -> Account<'a> {
    key.map_or_else(|| budget.into(), |key| budget.key(key))
}

/// A rate's text, or a mapping of it under "rate" and a limiter's options.
fn rate(name: &str, rate: &Bound<'_, PyAny>) -> PyResult<rillgate::Builder> {
    let Ok(options) = rate.cast::<PyDict>() else {
        return Ok(plain::<String>(name, rate)?.as_str().into());
    };
    let mut options = Options::new(rate.py(), Some(options))?;
    let text = options.take("rate", plain::<String>)?;
    let text = text.ok_or_else(|| ConfigError::new_err(format!("{name:?} has no 'rate'")))?;
    let builder = limiter::builder(&text, &mut options)?;
    options.finish().map(|_| builder)
}

/// Several named rates and a limit on calls in flight, taken all together or not at all.
///
/// A rate is its text, or a dict with that under "rate" and a limiter's options.
#[pyclass(frozen, subclass, weakref, module = "rillgate")]
pub struct Budget {
    budget: rillgate::Budget,
    names: Vec<String>,
    rates: Py<PyDict>,
    recipe: Recipe,
}

impl Budget {
    fn account(&self, key: Option<Key<'_>>) -> Account<'_> {
        account(&self.budget, key.as_ref().map(|key| &*key.0))
    }

    fn waiter(
        &self,
        costs: Costs,
        key: Option<Key<'_>>,
        timeout: Option<Time>,
    ) -> PyResult<Waiter> {
        let _ = costs.spend(self.account(None))?;
        let (budget, key) = (self.budget.clone(), key.map(|key| key.0.into_owned()));
        Ok(Waiter::new(async move {
            let turn = costs
                .spend(account(&budget, key.as_deref()))?
                .acquire_async(timeout.map(|it| it.0));
            turn.await.map(|grant| Grant::new(&budget, grant)).map_err(errors::rejected)
        }))
    }
}

#[pymethods]
impl Budget {
    #[new]
    #[pyo3(signature = (rates, **options))]
    #[pyo3(
        text_signature = "(rates, *, concurrency=None, store='memory', name=None, max_keys=None, clock=None)"
    )]
    fn new(rates: &Bound<'_, PyAny>, options: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let (py, mut builder) = (rates.py(), rillgate::Budget::builder());
        let (mut options, mut names, kept) =
            (Options::new(py, options)?, Vec::new(), PyDict::new(py));
        for (name, given) in
            entries(rates, "rates must be a mapping, such as {'tokens': '200_000/minute'}")?
        {
            builder = builder.rate(&name, rate(&name, &given)?);
            kept.set_item(&name, given)?;
            names.push(name);
        }
        pass_on!(builder, options: concurrency by bounded);
        set_up!(builder, options);
        let (recipe, rates) = (options.finish()?, kept.unbind());
        Ok(Self {
            budget: py.detach(|| builder.build()).map_err(errors::config)?,
            names,
            rates,
            recipe,
        })
    }

    /// Takes the costs if they all fit, or else returns None. Every rate must be named.
    #[pyo3(signature = (costs, key = None))]
    fn try_acquire(&self, costs: Costs, key: Option<Key<'_>>) -> PyResult<Option<Grant>> {
        Ok(costs
            .spend(self.account(key))?
            .try_acquire()
            .map(|grant| Grant::new(&self.budget, grant)))
    }

    /// Waits until the costs all fit, in order of arrival, and holds nothing meanwhile.
    ///
    /// It raises `RateLimited` or `ConcurrencyLimited` at the timeout, and `CostTooLarge` at once.
    #[pyo3(signature = (costs, key = None, timeout = None))]
    fn acquire<'py>(
        &self,
        py: Python<'py>,
        costs: Costs,
        key: Option<Key<'_>>,
        timeout: Option<Time>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.waiter(costs, key, timeout)?.block(py)
    }

    /// `acquire` for asyncio and trio, to await or to enter with `async with`.
    #[pyo3(signature = (costs, key = None, timeout = None))]
    fn acquire_async(
        &self,

        costs: Costs,
        key: Option<Key<'_>>,
        timeout: Option<Time>,
    ) -> PyResult<Acquiring> {
        self.waiter(costs, key, timeout).map(Into::into)
    }

    /// How much of each rate is left.
    #[pyo3(signature = (key = None))]
    fn remaining<'py>(
        &self,
        py: Python<'py>,
        key: Option<Key<'_>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (account, remaining) = (self.account(key), PyDict::new(py));
        for name in &self.names {
            remaining.set_item(name, account.remaining(name).map_err(errors::config)?)?;
        }
        Ok(remaining)
    }

    /// How many grants are held.
    #[pyo3(signature = (key = None))]
    fn in_flight(&self, key: Option<Key<'_>>) -> u64 {
        self.account(key).in_flight()
    }

    /// How many calls are waiting in this process.
    #[getter]
    fn waiters(&self) -> u64 {
        self.budget.waiters()
    }

    /// Admits nothing for a key, or with none for any, as after a 429. A pause only extends.
    #[pyo3(signature = (key = None, seconds = Time::PAUSE), text_signature = "($self, key=None, seconds=30)")]
    fn pause(&self, key: Option<Key<'_>>, seconds: Time) {
        self.account(key).pause(seconds.0);
    }

    /// Changes one rate, and keeps what each key has used.
    fn set_rate(&self, py: Python<'_>, name: &str, rate: &str) -> PyResult<()> {
        py.detach(|| self.budget.set_rate(name, rate)).map_err(errors::config)
    }

    #[pyo3(signature = (*, costs, key = None, timeout = None))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        costs: &Bound<'py, PyAny>,
        key: Option<&Bound<'py, PyAny>>,
        timeout: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        decorate(this, None, [("costs", Some(costs)), ("key", key), ("timeout", timeout)])
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        self.recipe.show(py, "Budget", &[self.rates.bind(py).repr()?.to_string()], &[])
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        let Self { rates, recipe, .. } = this.get();
        recipe.reduce(this.get_type().into_any(), (rates,).into_pyobject(this.py())?)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.rates).and(visit.call(&self.recipe.0))
    }
}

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
    fn new(budget: &rillgate::Budget, grant: rillgate::Grant<'_>) -> Self {
        let wait = seconds(Some(grant.wait()));
        let grant = Mutex::new(Some(grant.into_owned()));
        Self { wait, budget: budget.clone(), grant, real: OnceLock::new() }
    }

    fn take(&self) -> Option<rillgate::Grant<'static>> {
        lock(&self.grant).take()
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
        // A wrong name leaves the grant as it was.
        let known = costs.named().try_for_each(|(name, _)| self.budget.remaining(name).map(drop));
        known.map_err(errors::config)?;
        let _ = self.real.set(Some(costs));
        self.conclude();
        Ok(())
    }

    /// Ends a call that was never made, and gives back what is still counted of it.
    fn refund(&self) {
        let _ = self.real.set(None);
        self.conclude();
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
