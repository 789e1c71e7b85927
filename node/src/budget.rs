//! A budget's and a grant's calls, but for waiting.

use napi::bindgen_prelude::Utf16String;
use napi_derive::napi;
use rillgate::{Account, Budget, Grant};

use crate::units::{self, Bytes, duration};
use crate::{Addon, config};

pub fn named(costs: &[(String, i64)]) -> impl Iterator<Item = (&str, u64)> {
    costs.iter().map(|(name, cost)| (name.as_str(), *cost as u64))
}

pub fn account(budget: &Budget, key: Option<Bytes>) -> Account<'_> {
    key.map_or_else(|| budget.into(), |key| budget.key(&key))
}

#[napi]
impl Addon {
    #[napi]
    pub fn try_grant(
        &self,
        id: f64,
        key: Option<Utf16String>,
        costs: Vec<(String, i64)>,
    ) -> napi::Result<Option<f64>, &'static str> {
        let budget = self.context.objects.get::<Budget>(id)?;
        let spend = account(&budget, units::key(key)).cost(named(&costs)).map_err(config)?;
        Ok(spend.try_acquire().map(|grant| self.context.objects.add(grant.into_owned())))
    }

    #[napi]
    pub fn remaining(
        &self,
        id: f64,
        key: Option<Utf16String>,
        name: String,
    ) -> napi::Result<f64, &'static str> {
        Ok(account(&self.context.objects.get::<Budget>(id)?, units::key(key))
            .remaining(&name)
            .map_err(config)? as f64)
    }

    #[napi]
    pub fn in_flight(&self, id: f64, key: Option<Utf16String>) -> napi::Result<f64, &'static str> {
        Ok(account(&self.context.objects.get::<Budget>(id)?, units::key(key)).in_flight() as f64)
    }

    #[napi]
    pub fn budget_waiters(&self, id: f64) -> napi::Result<f64, &'static str> {
        Ok(self.context.objects.get::<Budget>(id)?.waiters() as f64)
    }

    #[napi]
    pub fn pause_budget(
        &self,
        id: f64,
        key: Option<Utf16String>,
        time: f64,
    ) -> napi::Result<(), &'static str> {
        account(&self.context.objects.get::<Budget>(id)?, units::key(key)).pause(duration(time));
        Ok(())
    }

    #[napi]
    pub fn set_budget_rate(
        &self,
        id: f64,
        name: String,
        rate: String,
    ) -> napi::Result<(), &'static str> {
        self.context.objects.get::<Budget>(id)?.set_rate(&name, &rate).map_err(config)
    }

    /// This and a refund free the grant.
    #[napi]
    pub fn settle_grant(
        &self,
        id: f64,
        costs: Vec<(String, i64)>,
    ) -> napi::Result<(), &'static str> {
        self.context.objects.take::<Grant<'_>>(id)?.settle(named(&costs)).map_err(config)
    }

    #[napi]
    pub fn refund_grant(&self, id: f64) -> napi::Result<(), &'static str> {
        self.context.objects.take::<Grant<'_>>(id).map(Grant::refund)
    }

    #[napi]
    pub fn release_grant(&self, id: f64) -> napi::Result<(), &'static str> {
        self.context.objects.change(id, Grant::release)
    }
}
