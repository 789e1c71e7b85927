//! A breaker's other calls.

use std::time::Duration;

use napi::bindgen_prelude::Utf16String;
use napi_derive::napi;
use rillgate::{Circuit, CircuitBreaker, Guard, Running, Semaphore};

use crate::alarm::state_number;
use crate::objects::gone;
use crate::waiting::{Got, done};
use crate::{Addon, units};

/// A breaker, and what stands around each of its calls.
#[derive(Clone)]
pub struct Breaker {
    pub circuits: CircuitBreaker,
    pub timeout: Option<Duration>,
    pub concurrency: Option<Semaphore>,
}

impl Breaker {
    #[inline(always)]
    pub fn circuit(&self, key: Option<&[u8]>) -> Circuit<'_> {
        key.map_or_else(|| (&self.circuits).into(), |key| self.circuits.key(key))
    }

    #[inline(always)]
    pub fn guard(&self, key: Option<&[u8]>) -> Guard<'_> {
        let mut guard = self.circuit(key).guard();
        if let Some(timeout) = self.timeout {
            guard = guard.timeout(timeout);
        }
        if let Some(semaphore) = &self.concurrency {
            guard = guard.concurrency(semaphore);
        }
        guard
    }
}

#[napi]
impl Addon {
    #[napi]
    pub fn begin(&self, id: f64, key: Option<Utf16String>) -> napi::Result<f64, &'static str> {
        let key = units::key(key);
        self.with(id, async move |it: &Breaker| {
            Ok(Got::Running(it.guard(key.as_deref()).begin_async().await?.into_owned()))
        })
    }

    /// Waits for the timeout of a call.
    #[napi]
    pub fn wait_expiry(&self, id: f64) -> napi::Result<f64, &'static str> {
        let expiry = self.context.objects.find::<Running<'_>>(id).ok_or_else(gone)?.expiry();
        Ok(self.context.pend(async move {
            expiry.await;
            Ok(Got::Nothing)
        }))
    }

    #[napi]
    pub fn state(&self, id: f64, key: Option<Utf16String>) -> napi::Result<f64, &'static str> {
        let key = units::key(key);
        self.with(id, async move |it: &Breaker| {
            Ok(Got::Number(state_number(it.circuit(key.as_deref()).state_async().await?).into()))
        })
    }

    /// Forces a circuit open or closed, or with neither resets it.
    #[napi]
    pub fn force(
        &self,
        id: f64,
        key: Option<Utf16String>,
        is_open: Option<bool>,
    ) -> napi::Result<f64, &'static str> {
        let key = units::key(key);
        self.with(id, async move |it: &Breaker| {
            let circuit = it.circuit(key.as_deref());
            match is_open {
                Some(true) => done(circuit.force_open_async().await),
                Some(false) => done(circuit.force_closed_async().await),
                None => done(circuit.reset_async().await),
            }
        })
    }
}
