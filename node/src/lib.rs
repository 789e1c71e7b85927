//! The addon behind `node/lib`, which checks every argument before it gets here.
//!
//! Each thread that loads the addon has one [`Addon`], which owns all its objects and names them by
//! number, so no collection or wrong `this` can leave JavaScript with a pointer to one.

#![allow(missing_docs, reason = "only node/lib calls this, and the manual is there")]

mod budget;
mod calls;
mod hot;
mod limiter;
mod manage;
mod objects;
mod options;
mod units;
mod waiting;

use std::rc::Rc;

use napi::Env;
use napi::bindgen_prelude::{Function, Object};
use napi_derive::napi;

/// An error that JavaScript turns into the class that has its code.
type Fallible<T> = napi::Result<T, &'static str>;

fn config(error: rillgate::ConfigError) -> napi::Error<&'static str> {
    let code = if error.is_store_unavailable() { "STORE_UNAVAILABLE" } else { "CONFIG" };
    napi::Error::new(code, error)
}

#[napi]
pub struct Addon {
    context: Rc<hot::Context>,
    alarm: waiting::Alarm,
}

#[napi]
impl Addon {
    /// Sets the board and the raw calls on `hot`. `on_wake` is called, from the event loop, when some
    /// waiters are worth polling.
    #[napi(constructor)]
    pub fn new(
        env: &Env,
        mut hot: Object<'_>,
        on_wake: Function<'_, (), ()>,
    ) -> napi::Result<Self> {
        let alarm = waiting::Alarm::new(&on_wake)?;
        Ok(Self { context: hot::Context::install(env, &mut hot)?, alarm })
    }

    #[napi]
    pub fn free(&self, id: f64) {
        drop(self.context.objects.remove(id));
    }

    /// How many objects there are.
    #[napi]
    pub fn count(&self) -> u32 {
        self.context.objects.len() as u32
    }

    #[napi]
    pub fn remove_store(&self, store: String) -> napi::Result<(), &'static str> {
        rillgate::remove_store(&store).map_err(config)
    }
}
