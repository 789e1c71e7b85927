//! Reading and moving manual clocks.

use std::time::Duration;

use napi::bindgen_prelude::BigInt;
use napi_derive::napi;
use rillgate::ManualClock;

use crate::Addon;
use crate::units::duration;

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
}
