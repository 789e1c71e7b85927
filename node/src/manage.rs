//! Reading and steering clocks, semaphores and breakers.

use std::time::Duration;

use napi::bindgen_prelude::{BigInt, Utf16String};
use napi_derive::napi;
use rillgate::{ManualClock, Semaphore};

use crate::options::Breaker;
use crate::units::{self, duration};
use crate::{Addon, calls, config};

#[napi]
impl Addon {
    #[napi]
    pub fn now(&self, id: f64) -> napi::Result<u128, &'static str> {
        Ok(self.context.objects.get::<ManualClock>(id)?.now().as_nanos())
    }

    /// A number is milliseconds, and a bigint nanoseconds.
    #[napi]
    pub fn move_clock(
        &self,
        id: f64,
        time: napi::Either<f64, BigInt>,
        is_from_zero: bool,
    ) -> napi::Result<(), &'static str> {
        let (clock, time) = (
            self.context.objects.get::<ManualClock>(id)?,
            match time {
                napi::Either::A(milliseconds) => duration(milliseconds),
                napi::Either::B(nanoseconds) => Duration::from_nanos(nanoseconds.get_u64().1),
            },
        );
        if is_from_zero {
            clock.set(time)
        } else {
            clock.advance(time)
        }
        Ok(())
    }

    #[napi]
    pub fn available(&self, id: f64, key: Option<Utf16String>) -> napi::Result<f64, &'static str> {
        Ok(calls::permits(
            &self.context.objects.get::<Semaphore>(id)?,
            units::key(key).as_deref(),
            1,
        )
        .available() as f64)
    }

    #[napi]
    pub fn capacity(&self, id: f64) -> napi::Result<f64, &'static str> {
        Ok(self.context.objects.get::<Semaphore>(id)?.capacity() as f64)
    }

    #[napi]
    pub fn waiters(&self, id: f64) -> napi::Result<f64, &'static str> {
        Ok(self.context.objects.get::<Semaphore>(id)?.waiters() as f64)
    }

    #[napi]
    pub fn resize(&self, id: f64, capacity: i64) -> napi::Result<(), &'static str> {
        self.context.objects.get::<Semaphore>(id)?.resize(capacity as u64);
        Ok(())
    }

    #[napi]
    pub fn state(&self, id: f64, key: Option<Utf16String>) -> napi::Result<u8, &'static str> {
        Ok(calls::state_number(
            calls::circuit(&self.context.objects.get::<Breaker>(id)?, units::key(key).as_deref())
                .state(),
        ))
    }

    /// Forces a circuit open or closed, or with neither resets it.
    #[napi]
    pub fn force(
        &self,
        id: f64,
        key: Option<Utf16String>,
        is_open: Option<bool>,
    ) -> napi::Result<(), &'static str> {
        let breaker = self.context.objects.get::<Breaker>(id)?;
        let circuit = calls::circuit(&breaker, units::key(key).as_deref());
        match is_open {
            Some(true) => circuit.force_open().map_err(config)?,
            Some(false) => circuit.force_closed().map_err(config)?,
            None => circuit.reset(),
        }
        self.context.board().post_change();
        Ok(())
    }
}
