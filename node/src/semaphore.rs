//! A semaphore's other calls.

use napi::bindgen_prelude::Utf16String;
use napi_derive::napi;
use rillgate::{Permits, Rejected, Semaphore};

use crate::units::{self, duration};
use crate::waiting::{Failure, Got, done};
use crate::{Addon, Fallible, calls};

impl Addon {
    /// A wait for `work` on some of a key's permits.
    fn with_permits(
        &self,
        (id, key, cost): (f64, Option<Utf16String>, i64),
        work: impl AsyncFnOnce(Permits<'_>) -> Result<Got, Failure> + 'static,
    ) -> Fallible<f64> {
        let key = units::key(key);
        self.with(id, async move |it| work(calls::permits(it, key.as_deref(), cost as u64)).await)
    }
}

#[napi]
impl Addon {
    #[napi]
    pub fn try_permits(
        &self,
        id: f64,
        key: Option<Utf16String>,
        cost: i64,
    ) -> napi::Result<f64, &'static str> {
        self.with_permits((id, key, cost), async |permits| {
            let permit = permits.try_acquire_async().await?.ok_or(Rejected::ConcurrencyLimited)?;
            Ok(Got::Permit(permit.into_owned()))
        })
    }

    #[napi]
    pub fn wait_permits(
        &self,
        id: f64,
        key: Option<Utf16String>,
        cost: i64,
        timeout: f64,
    ) -> napi::Result<f64, &'static str> {
        self.with_permits((id, key, cost), async move |permits| {
            Ok(Got::Permit(permits.acquire_async(Some(duration(timeout))).await?.into_owned()))
        })
    }

    #[napi]
    pub fn available(&self, id: f64, key: Option<Utf16String>) -> napi::Result<f64, &'static str> {
        self.with_permits((id, key, 1), async |it| Ok(Got::Number(it.available_async().await?)))
    }

    #[napi]
    pub fn resize(&self, id: f64, capacity: i64) -> napi::Result<f64, &'static str> {
        self.with(id, async move |it: &Semaphore| done(it.resize_async(capacity as u64).await))
    }

    #[napi]
    pub fn capacity(&self, id: f64) -> napi::Result<f64, &'static str> {
        Ok(self.context.objects.get::<Semaphore>(id)?.capacity() as f64)
    }

    #[napi]
    pub fn waiters(&self, id: f64) -> napi::Result<f64, &'static str> {
        Ok(self.context.objects.get::<Semaphore>(id)?.waiters() as f64)
    }
}
