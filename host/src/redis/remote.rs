//! One name on a Redis store, as a process uses it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rillgate_core::breaker::BreakerOptions;
use rillgate_core::{Clock, Key, Policy};
use smallvec::{SmallVec, smallvec};

use super::agreement::{Agreement, Proposal};
use super::control::{Control, Time};
use super::errand::{Answer, Ask, Costs, Errand, Task};
use super::gateway::{Gateway, Texts};
use super::leases::Leases;
use super::plan::{self, Plan};
use super::queue::{Queue, Stance};
use super::refusals::Refusals;
use super::request::{FORMAT, Verb};
use super::{Link, OnStoreError, circuit, lock};
use crate::clock::{Source, exact};
use crate::process::PerProcess;
use crate::store::slug;
use crate::{ConfigError, StoreError};

/// The parts of each key's record, in order.
#[derive(Default)]
pub struct Terms {
    pub limits: Vec<Policy>,
    pub capacity: Option<u64>,
    pub breaker: Option<BreakerOptions>,
    pub gateway: Option<Gateway>,
}

impl Terms {
    /// Refuses limits that cannot be kept on these terms.
    pub fn check(&self, policies: &[Policy]) -> Result<(), ConfigError> {
        if self.gateway.is_some() {
            Gateway::check(policies)
        } else {
            policies.iter().try_for_each(plan::check)
        }
    }
}

/// Who has decided.
pub enum Ruling {
    Redis(Answer),
    /// Nobody yet: the server failed, and `on_store_error` is not `Raise`.
    Fallback(OnStoreError, StoreError),
}

pub struct Remote {
    pub link: Arc<Link>,
    pub terms: Terms,
    pub on_error: OnStoreError,
    pub clock: Source,
    name: String,
    /// The hash of its kind, shape and name, which also salts its keys.
    identity: u64,
    /// What the names of its keys begin with.
    stem: String,
    pub(super) control_key: Arc<[u8]>,
    /// The hash of the setting that it was opened with.
    pub(super) declared: u64,
    /// When it was opened, on this host's clock and on its own.
    opened: (u64, u64),
    own: PerProcess<Own>,
}

/// What a forked child starts afresh.
#[derive(Default)]
pub(super) struct Own {
    pub agreement: Mutex<Agreement>,
    pub leases: Leases,
    pub queue: Queue,
    refusals: Refusals,
    texts: Mutex<Texts>,
    holder: u64,
    /// Why the last request failed. The flag is relaxed: it only spares the lock.
    error: Mutex<Option<StoreError>>,
    has_error: AtomicBool,
}

impl Remote {
    /// `purpose` is all that two must agree on to share their keys.
    pub fn new(
        link: Arc<Link>,
        (name, purpose, declared): (&str, &str, u64),
        terms: Terms,
        on_error: OnStoreError,
        clock: Source,
    ) -> Arc<Self> {
        let identity = Link::digest(&[], purpose.as_bytes());
        let stem = format!("{}:{FORMAT}:{}-{identity:016x}:", link.prefix(), slug(name));
        let control_key = format!("{stem}{{{identity:016x}}}:control").into_bytes().into();
        let (name, opened, own) = (name.to_owned(), (exact(), clock.now()), PerProcess::empty());
        Arc::new(Self {
            link,
            terms,
            on_error,
            clock,
            name,
            identity,
            stem,
            control_key,
            declared,
            opened,
            own,
        })
    }

    pub(super) fn own(&self) -> &Own {
        self.own.get(|| {
            let random = getrandom::u64().expect("the system had random numbers before");
            Own { holder: random >> 16 | 1, ..Own::default() }
        })
    }

    pub fn is_manual(&self) -> bool {
        matches!(self.clock, Source::Manual(_))
    }

    pub(super) fn manual_time(&self) -> Option<u64> {
        self.is_manual().then(|| self.clock.now())
    }

    /// When it was opened, given the time of a reply that has just come.
    pub(super) fn made(&self, time: Time) -> Time {
        let real = time.real.saturating_sub((exact() - self.opened.0) / 1000);
        Time { real, now: if self.is_manual() { self.opened.1 } else { real * 1000 } }
    }

    #[inline(never)]
    pub fn hash(&self, text: &[u8]) -> Key {
        let key = Key(Link::digest(&self.identity.to_be_bytes(), text));
        if self.terms.gateway.is_some() {
            lock(&self.own().texts).remember(key, text);
        }
        key
    }

    /// The name of a key's record, and those of a gateway's keys.
    pub(super) fn names(&self, key: Option<Key>) -> Result<SmallVec<[Vec<u8>; 1]>, StoreError> {
        let Some(gateway) = self.terms.gateway else {
            return Ok(smallvec![
                format!("{}{{{:016x}}}", self.stem, key.map_or(self.identity, |it| it.0))
                    .into_bytes()
            ]);
        };
        let mut texts = lock(&self.own().texts);
        let text = key.map_or(Some(&[][..]), |key| texts.recall(key)).ok_or_else(|| {
            self.link
                .error("a gateway's key was kept for too long: give it again for each call", true)
        })?;
        let route =
            if gateway == Gateway::ByKey { String::new() } else { format!("{}.", self.name) };
        let name = |head: &str, tail: &str| {
            [head.as_bytes(), b"{", route.as_bytes(), text, b"}", tail.as_bytes()].concat()
        };
        let theirs = |tail| name("request_rate_limiter.", tail);
        Ok(SmallVec::from_iter([name(&self.stem, ""), theirs(".tokens"), theirs(".timestamp")]))
    }

    /// The names of a record's annexes.
    pub(super) fn annexes(&self, record: &[u8]) -> Vec<Vec<u8>> {
        let numbers =
            self.terms.limits.iter().enumerate().filter_map(|(index, it)| plan::annex(it, index));
        numbers.map(|number| [record, format!(":{number}").as_bytes()].concat()).collect()
    }

    /// The plan that was last agreed on.
    pub fn plan(&self) -> Option<Arc<Plan>> {
        lock(&self.own().agreement).plan.clone()
    }

    /// Takes note of the control record, and says whether it is the one to go by.
    pub(super) fn see(&self, bytes: &[u8], time: Time) -> bool {
        let (own, version) =
            (self.own(), |it: &Agreement| it.plan.as_ref().map(|it| it.control.version));
        let mut agreement = lock(&own.agreement);
        let before = version(&agreement);
        agreement.see(bytes, time, self, own.holder);
        if before.is_some() && before != version(&agreement) {
            own.refusals.forget();
        }
        agreement.is_reached()
    }

    pub(super) fn note(&self, error: Option<&StoreError>) {
        let own = self.own();
        if error.is_some() || own.has_error.load(Relaxed) {
            *lock(&own.error) = error.cloned();
            own.has_error.store(error.is_some(), Relaxed);
        }
    }

    /// Why the last request failed, if it did.
    pub fn error(&self) -> Option<StoreError> {
        lock(&self.own().error).clone()
    }

    pub fn waiters(&self) -> u64 {
        self.own().queue.len()
    }

    /// The stance of a call that has not waited.
    pub fn stance(&self, key: Option<Key>) -> Stance {
        Stance { ahead: self.own().queue.units(key), ..Stance::default() }
    }

    /// Runs a task on a key's record, unless `on_store_error` has a say.
    pub async fn run(self: &Arc<Self>, key: Option<Key>, task: Task) -> Result<Ruling, StoreError> {
        match Errand::run(self, key, task).await {
            Ok(answer) => Ok(Ruling::Redis(answer)),
            Err(error) => self.excuse(error),
        }
    }

    /// Leaves an error to `on_store_error`, unless it is for the caller.
    pub fn excuse(&self, error: StoreError) -> Result<Ruling, StoreError> {
        let is_raised = error.is_mistake() || self.on_error == OnStoreError::Raise;
        if is_raised { Err(error) } else { Ok(Ruling::Fallback(self.on_error, error)) }
    }

    /// Asks for a decision. A call that others are ahead of only peeks.
    pub async fn ask(
        self: &Arc<Self>,
        key: Option<Key>,
        mut ask: Ask,
        stance: Stance,
    ) -> Result<Ruling, StoreError> {
        if stance.ahead > 0 && ask.verb == Verb::Take {
            ask.verb = Verb::Peek;
        }
        ask.insists = stance.insists;
        let is_plain =
            ask.verb == Verb::Take && ask.max_wait == 0 && !stance.is_head && !self.is_manual();
        let (refusals, asked) = (&self.own().refusals, exact());
        if is_plain && let Some(answer) = refusals.recall(key, &ask.costs, asked) {
            return Ok(Ruling::Redis(answer));
        }
        let costs = ask.costs.clone();
        let ruling = self.run(key, Task::Ask(ask)).await?;
        if let Ruling::Redis(answer @ Answer { is_admitted: false, .. }) = &ruling {
            // Permits may come free at any moment.
            let lacks_permits = self.terms.capacity.is_some()
                && answer.parts.last().is_some_and(|it| it.ready > 0.0);
            if is_plain && !lacks_permits {
                refusals.remember(key, costs, answer, asked);
            }
        }
        Ok(ruling)
    }

    /// Changes the control record, for every process, if `change` says that it has done so. That
    /// is called again whenever another process gets there first.
    pub async fn change(
        self: &Arc<Self>,
        mut change: impl FnMut(&mut Control, Time) -> bool,
    ) -> Result<(), StoreError> {
        let mut proposal = None::<Proposal>;
        loop {
            let proposed = proposal.as_ref().map(|it| it.control.version);
            let landed = Errand::swap(self, proposal).await?;
            if proposed == Some(landed) {
                self.made_room(None);
                return Ok(());
            }
            let (mut control, time) = {
                let agreement = lock(&self.own().agreement);
                (
                    agreement.plan.as_ref().expect("a swap ends in agreement").control.clone(),
                    agreement.time,
                )
            };
            if !change(&mut control, time) {
                return Ok(());
            }
            proposal = Some(Proposal::change(control, time));
        }
    }

    /// Follows anything that may have made room for a key, or with `None` for every key.
    pub fn made_room(&self, key: Option<Option<Key>>) {
        self.own().refusals.forget();
        self.own().queue.nudge(key);
    }

    /// Corrects what one part was charged. It never waits.
    pub fn settle(
        self: &Arc<Self>,
        key: Option<Key>,
        part: usize,
        cost: u64,
        real: u64,
        mark: [f64; 3],
    ) {
        if real != cost {
            Errand::post(self, key, Task::Settle { part, cost, real, mark }, None);
            self.made_room(Some(key));
        }
    }

    /// Gives back all that a call took, which nobody is left to use.
    pub(super) fn undo(self: &Arc<Self>, key: Option<Key>, costs: &Costs, answer: &Answer) {
        for (part, (&cost, reading)) in
            costs.iter().zip(&answer.parts).take(self.terms.limits.len()).enumerate()
        {
            self.settle(key, part, cost, 0, reading.mark);
        }
        if let Some(units) = self.permits_in(costs) {
            self.release(key, units, Self::lease());
        }
        if self.terms.breaker.is_some() {
            circuit::abandon(self, key, answer);
        }
    }
}
