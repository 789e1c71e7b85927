//! A limiter's and a decision's other calls.

use std::time::Duration;

use napi::Env;
use napi::bindgen_prelude::{Unknown, Utf16String};
use napi_derive::napi;
use rillgate::Limiter;

use crate::objects::gone;
use crate::units::{self, duration, milliseconds};
use crate::{Addon, calls, config, hot};

/// How much of a rate a stream waits for at a time.
const PORTION: Duration = Duration::from_millis(20);

#[napi(object, object_from_js = false)]
pub struct Stats {
    pub keys: f64,
    pub paused_keys: f64,
    pub waiters: f64,
    pub slots: f64,
    pub bytes: f64,
    pub degraded: f64,
}

#[napi(object, object_from_js = false)]
pub struct Standing {
    pub allowed: bool,
    pub limit: f64,
    pub remaining: f64,
    pub retry_after_ms: f64,
    pub reset_after_ms: f64,
}

#[napi]
impl Addon {
    /// Posts the decision on the board, and returns its shares.
    #[napi(ts_return_type = "string")]
    pub fn decide_all(
        &self,
        env: &Env,
        calls: Vec<(f64, Option<Utf16String>, i64)>,
    ) -> napi::Result<Unknown<'static>, &'static str> {
        let limiters = calls.iter().map(|call| self.context.objects.get::<Limiter>(call.0));
        let limiters = limiters.collect::<Result<Vec<_>, _>>()?;
        let calls = limiters.iter().zip(calls).map(|(limiter, (_, key, cost))| {
            calls::call(limiter, units::key(key).as_deref(), cost as u64)
        });
        self.context.report(env, &mut rillgate::decide_all(calls)).map_err(|_| gone())
    }

    /// The owners are passed so that no collection can take them meanwhile.
    #[napi]
    pub fn standings(&self, shares: Unknown<'_>, _owners: Unknown<'_>) -> Vec<Standing> {
        let standing = |it: rillgate::Standing| Standing {
            allowed: it.allowed,
            limit: it.limit as f64,
            remaining: it.remaining as f64,
            retry_after_ms: milliseconds(it.retry_after),
            reset_after_ms: milliseconds(it.reset_after),
        };
        hot::shares(shares).into_iter().map(|share| standing(share.standing())).collect()
    }

    #[napi]
    pub fn settle(&self, shares: Unknown<'_>, _owners: Unknown<'_>, real_cost: i64) {
        hot::shares(shares).into_iter().for_each(|share| share.settle(real_cost as u64));
    }

    #[napi]
    pub fn pause(
        &self,
        id: f64,
        key: Option<Utf16String>,
        time: f64,
    ) -> napi::Result<(), &'static str> {
        calls::call(&self.context.objects.get::<Limiter>(id)?, units::key(key).as_deref(), 1)
            .pause(duration(time));
        Ok(())
    }

    #[napi]
    pub fn reset(&self, id: f64, key: Option<Utf16String>) -> napi::Result<(), &'static str> {
        calls::call(&self.context.objects.get::<Limiter>(id)?, units::key(key).as_deref(), 1)
            .reset();
        Ok(())
    }

    #[napi]
    pub fn clear(&self, id: f64) -> napi::Result<(), &'static str> {
        self.context.objects.get::<Limiter>(id)?.clear();
        Ok(())
    }

    #[napi]
    pub fn set_rate(
        &self,
        id: f64,
        rate: String,
        burst: Option<i64>,
    ) -> napi::Result<(), &'static str> {
        let limiter = self.context.objects.get::<Limiter>(id)?;
        let with = |burst| limiter.set_rate_and_burst(&rate, burst as u64);
        burst.map_or_else(|| limiter.set_rate(&rate), with).map_err(config)
    }

    #[napi]
    pub fn rate(&self, id: f64) -> napi::Result<String, &'static str> {
        Ok(self.context.objects.get::<Limiter>(id)?.rate())
    }

    /// The least that is worth a wait of a stream.
    #[napi]
    pub fn portion(&self, id: f64) -> napi::Result<f64, &'static str> {
        let policies = self.context.objects.get::<Limiter>(id)?.policies();
        Ok(policies.iter().map(|it| it.portion(PORTION)).min().unwrap_or(1) as f64)
    }

    #[napi]
    pub fn stats(&self, id: f64) -> napi::Result<Stats, &'static str> {
        let it = self.context.objects.get::<Limiter>(id)?.stats();
        let [keys, paused_keys, slots, bytes] =
            [it.keys, it.paused_keys, it.slots, it.bytes].map(|it| it as f64);
        Ok(Stats {
            keys,
            paused_keys,
            slots,
            bytes,
            waiters: it.waiters as f64,
            degraded: it.degraded as f64,
        })
    }
}
