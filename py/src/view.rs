//! The key and cost that `.key()` and `.cost()` fix.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use pyo3::{PyTraverseError, PyVisit};

use crate::convert::{Cost, Key};
use crate::helper;
use crate::options::Reduced;

pub struct View {
    /// The limiter, semaphore or breaker, unless this is that.
    root: Option<Py<PyAny>>,
    pub key: Option<smallvec::SmallVec<[u8; 32]>>,
    pub cost: u64,
}

impl View {
    pub const WHOLE: Self = Self { root: None, key: None, cost: 1 };

    /// A view of the same root as this one, which belongs to `owner`.
    pub fn narrow(&self, owner: &Bound<'_, PyAny>, key: Option<&[u8]>, cost: u64) -> Self {
        let root = self.root.as_ref().map_or(owner, |root| root.bind(owner.py()));
        Self { root: Some(root.clone().unbind()), key: key.map(Into::into), cost }
    }

    /// A call's key and cost, with this view's for those that it leaves out.
    #[inline]
    pub fn fill<'a>(&'a self, key: Option<Key<'a>>, cost: Cost) -> (Option<Cow<'a, [u8]>>, u64) {
        (key.map(|key| key.0).or(self.key.as_deref().map(Cow::from)), cost.0.unwrap_or(self.cost))
    }

    /// Leaves the key out, since it may be a secret.
    pub fn show(&self, py: Python<'_>) -> PyResult<String> {
        let root = self.root.as_ref().map(|root| root.bind(py).repr()).transpose()?;
        let key = if self.key.is_some() { ".key(...)" } else { "" };
        let cost = if self.cost == 1 { String::new() } else { format!(".cost({})", self.cost) };
        Ok(format!("{}{key}{cost}", root.map(|root| root.to_string()).unwrap_or_default()))
    }

    /// Pickles as a call of the root's `_narrow`.
    pub fn reduce<'py>(&self, py: Python<'py>) -> Reduced<'py> {
        let narrow = self.root.as_ref().into_pyobject(py)?.getattr("_narrow")?;
        Ok((
            narrow,
            (self.key.as_ref().map(|key| PyBytes::new(py, key)), self.cost).into_pyobject(py)?,
        ))
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.root)
    }
}

/// Decorates `function` with `target.acquire` and the terms that are given.
pub fn decorate<'py, const N: usize>(
    target: &Bound<'py, PyAny>,
    function: Option<&Bound<'py, PyAny>>,
    terms: [(&str, Option<&Bound<'py, PyAny>>); N],
) -> PyResult<Bound<'py, PyAny>> {
    let given = PyDict::new(target.py());
    for (name, term) in terms {
        term.map(|term| given.set_item(name, term)).transpose()?;
    }
    helper!(target.py(), limit, (target, function, given))
}
