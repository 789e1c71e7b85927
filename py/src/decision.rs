//! What a limiter decided.

use std::mem;
use std::sync::Mutex;
use std::time::Duration;

use pyo3::prelude::*;
use rillgate::{OwnedShare, Rejected};
use smallvec::SmallVec;

use crate::convert::{self, flag, seconds};
use crate::twins::{Coroutine, flushed};
use crate::{errors, lock};

/// Where a key stands against one limit.
#[pyclass(frozen, get_all, module = "rillgate")]
pub struct Standing {
    /// Whether this limit had room for the call.
    allowed: bool,
    /// How many calls of cost 1 it admits at once for an idle key.
    limit: u64,
    /// How many calls of cost 1 it would admit now.
    remaining: u64,
    /// The seconds until it would admit the same call, which may be infinite.
    retry_after: f64,
    /// The seconds until all that is used of it is free again.
    reset_after: f64,
}

impl From<rillgate::Standing> for Standing {
    fn from(it: rillgate::Standing) -> Self {
        let (retry_after, reset_after) = (seconds(it.retry_after), seconds(it.reset_after));
        Self {
            allowed: it.allowed,
            limit: it.limit,
            remaining: it.remaining,
            retry_after,
            reset_after,
        }
    }
}

#[pymethods]
impl Standing {
    fn __repr__(&self) -> String {
        let Self { limit, remaining, retry_after, reset_after, .. } = self;
        format!(
            "Standing(allowed={}, limit={limit}, remaining={remaining}, retry_after={retry_after:?}, \
             reset_after={reset_after:?})",
            flag(self.allowed),
        )
    }
}

enum Limits {
    Open(SmallVec<[OwnedShare; 1]>),
    Settled(Vec<rillgate::Standing>),
}

/// The answer to a call, which is falsy if it was refused. It describes the tightest limit.
///
/// `with` on a refusal raises `RateLimited`.
#[pyclass(frozen, module = "rillgate")]
pub struct Decision {
    /// Whether the call may go.
    #[pyo3(get)]
    allowed: bool,
    /// Whether `on_store_error` decided, or a full table may have refused the key early.
    #[pyo3(get)]
    degraded: bool,
    /// How many calls of cost 1 an idle key admits at once.
    #[pyo3(get)]
    limit: u64,
    /// How many calls of cost 1 would be admitted now.
    #[pyo3(get)]
    remaining: u64,
    retry_after: Option<Duration>,
    reset_after: Option<Duration>,
    wait: Duration,
    limits: Mutex<Limits>,
}

/// By reference, since the library's decision is slow to move.
impl From<&mut rillgate::Decision<'_>> for Decision {
    #[inline(always)]
    fn from(it: &mut rillgate::Decision<'_>) -> Self {
        let (allowed, degraded, limit, remaining) =
            (it.allowed(), it.degraded(), it.limit(), it.remaining());
        let (retry_after, reset_after, wait) = (it.retry_after(), it.reset_after(), it.wait());
        let mut shares = SmallVec::new();
        it.take_shares(|share| shares.push(share.into_owned()));
        let limits = Mutex::new(Limits::Open(shares));
        Self { allowed, degraded, limit, remaining, retry_after, reset_after, wait, limits }
    }
}

impl Limits {
    fn standings(&self) -> Vec<rillgate::Standing> {
        match self {
            Self::Open(shares) => shares.iter().map(OwnedShare::standing).collect(),
            Self::Settled(standings) => standings.clone(),
        }
    }
}

impl Decision {
    pub fn of(mut decision: rillgate::Decision<'_>) -> Self {
        Self::from(&mut decision)
    }

    fn correct(&self, real_cost: u64) {
        let mut limits = lock(&self.limits);
        let settled = Limits::Settled(limits.standings());
        if let Limits::Open(shares) = mem::replace(&mut *limits, settled) {
            drop(limits);
            shares.into_iter().for_each(|share| share.settle(real_cost));
        }
    }
}

#[pymethods]
impl Decision {
    /// The seconds until the same call would be admitted, which may be infinite.
    #[getter]
    fn retry_after(&self) -> f64 {
        seconds(self.retry_after)
    }

    /// The seconds until all that is used is free again.
    #[getter]
    fn reset_after(&self) -> f64 {
        seconds(self.reset_after)
    }

    /// The seconds that `acquire` waited, or that a reservation must sleep before it goes.
    #[getter]
    fn wait(&self) -> f64 {
        seconds(Some(self.wait))
    }

    /// Every limit, in the order written.
    #[getter]
    fn limits(&self) -> Vec<Standing> {
        lock(&self.limits).standings().into_iter().map(Into::into).collect()
    }

    /// Charges the difference from the real cost, or gives back what is still counted of it.
    ///
    /// It does nothing to a call that was refused, only peeked at, or already settled.
    fn settle(&self, real_cost: &Bound<'_, PyAny>) -> PyResult<()> {
        convert::cost(real_cost).map(|cost| self.correct(cost))
    }

    /// Settles for nothing. To count only failures, decide first and refund on success.
    fn refund(&self) {
        self.correct(0);
    }

    /// `settle`, and then `flush_async`.
    fn settle_async<'py>(this: Bound<'py, Self>, real_cost: &Bound<'_, PyAny>) -> Coroutine<'py> {
        let (py, this, cost) = (this.py(), this.unbind(), convert::cost(real_cost)?);
        flushed(py, move || this.get().correct(cost))
    }

    /// `refund`, and then `flush_async`.
    fn refund_async(this: Bound<'_, Self>) -> Coroutine<'_> {
        let (py, this) = (this.py(), this.unbind());
        flushed(py, move || this.get().refund())
    }

    fn __bool__(&self) -> bool {
        self.allowed
    }

    fn __enter__(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        match *this.get() {
            Self { allowed: true, .. } => Ok(this),
            Self { retry_after, .. } => {
                Err(errors::rejected(Rejected::RateLimited { retry_after }))
            }
        }
    }

    #[pyo3(signature = (_kind, _error, _traceback, /))]
    fn __exit__(
        &self,
        _kind: &Bound<'_, PyAny>,
        _error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) {
    }

    fn __repr__(&self) -> String {
        format!(
            "Decision(allowed={}, limit={}, remaining={}, retry_after={:?}, reset_after={:?}, wait={:?}, \
             degraded={})",
            flag(self.allowed),
            self.limit,
            self.remaining,
            self.retry_after(),
            self.reset_after(),
            self.wait(),
            flag(self.degraded),
        )
    }
}
