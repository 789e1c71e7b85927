//! The permits that this process holds, and their renewal.
//!
//! The server is told the whole of what a process holds for a key, never a difference. So a release
//! that is lost, a restart, and permits that were taken during an outage are all put right by the
//! next renewal.

use std::collections::HashMap;
use std::mem;
use std::sync::{Arc, Mutex, Weak};
use std::task::Wake;

use rillgate_core::Key;
use rillgate_core::ledger::Lease;
use rillgate_core::semaphore::fits;
use smallvec::smallvec;

use super::errand::{Ask, Costs, Errand, Task};
use super::{OnStoreError, Remote, Ruling, Stance, Verb, lock};
use crate::clock::{Source, exact, nanoseconds};
use crate::{StoreError, process};

/// How many times a lease is renewed in its length.
const RENEWALS: u32 = 4;

#[derive(Default)]
pub struct Leases(Mutex<Books>);

#[derive(Default)]
struct Books {
    held: HashMap<Option<Key>, u64>,
    has_alarm: bool,
}

impl Leases {
    pub fn report(&self, key: Option<Key>) -> u64 {
        lock(&self.0).held.get(&key).copied().unwrap_or(0)
    }

    /// Adds permits, if they fit any `capacity`, and returns how many the key then has.
    pub fn add(
        &self,
        remote: &Arc<Remote>,
        key: Option<Key>,
        units: u64,
        capacity: Option<u64>,
    ) -> Option<u64> {
        let mut books = lock(&self.0);
        let held = books.held.get(&key).copied().unwrap_or(0);
        if capacity.is_some_and(|capacity| !fits(held, units, capacity)) {
            return None;
        }
        if units > 0 {
            books.held.insert(key, held.saturating_add(units));
        }
        if !mem::replace(&mut books.has_alarm, true) {
            books.has_alarm = Renewal::arm(remote);
        }
        Some(held.saturating_add(units))
    }

    pub fn remove(&self, key: Option<Key>, units: u64) {
        let held = &mut lock(&self.0).held;
        match held.get(&key).map_or(0, |held| held.saturating_sub(units)) {
            0 => held.remove(&key),
            left => held.insert(key, left),
        };
    }
}

impl Remote {
    /// What a permit that is taken now keeps: the generation of the process.
    pub fn lease() -> Lease {
        Lease::numbered(process::generation() as u32)
    }

    /// How many permits some costs take, if it has permits.
    pub(super) fn permits_in(&self, costs: &Costs) -> Option<u64> {
        self.terms.capacity.and(costs.last().copied())
    }

    /// If a ruling lends `units`, how many the key then has. During an outage they are taken here.
    pub fn permits(
        self: &Arc<Self>,
        key: Option<Key>,
        units: u64,
        ruling: &Ruling,
        stance: Stance,
        capacity: u64,
    ) -> Option<u64> {
        match ruling {
            _ if stance.ahead > 0 => None,
            Ruling::Redis(answer) => {
                Some(answer.parts.last()?.left as u64).filter(|_| answer.is_admitted)
            }
            Ruling::Fallback(OnStoreError::Local, _) => {
                self.own().leases.add(self, key, units, Some(capacity))
            }
            Ruling::Fallback(OnStoreError::Allow, _) => {
                self.own().leases.add(self, key, units, None)
            }
            Ruling::Fallback(..) => None,
        }
    }

    /// Gives back permits that were taken here for a moment, and tells nobody.
    pub fn take_back(&self, key: Option<Key>, units: u64) {
        self.own().leases.remove(key, units);
    }

    /// Gives permits back, unless they were taken before a fork. It never waits.
    pub fn release(self: &Arc<Self>, key: Option<Key>, units: u64, lease: Lease) {
        if units > 0 && lease.index() == Self::lease().index() {
            self.take_back(key, units);
            Errand::post(self, key, Task::Hold, None);
            self.own().queue.nudge(Some(key));
        }
    }

    /// How many permits a key has, or `None` while all are denied.
    pub async fn held(self: &Arc<Self>, key: Option<Key>) -> Result<Option<u64>, StoreError> {
        let ask = Ask::new(Verb::Peek, smallvec![0; self.terms.limits.len() + 1]);
        Ok(match self.ask(key, ask, Stance::default()).await? {
            Ruling::Redis(answer) => answer.parts.last().map(|part| part.left as u64),
            Ruling::Fallback(OnStoreError::Deny, _) => None,
            Ruling::Fallback(..) => Some(self.own().leases.report(key)),
        })
    }
}

struct Renewal(Weak<Remote>);

impl Renewal {
    /// False means that no thread can ring it. The next permit tries again.
    fn arm(remote: &Arc<Remote>) -> bool {
        let (at, mut overdue) = (exact() + nanoseconds(remote.link.lease() / RENEWALS), Vec::new());
        Source::System.set_alarm(at, Arc::new(Self(Arc::downgrade(remote))).into(), &mut overdue);
        overdue.is_empty()
    }
}

impl Wake for Renewal {
    fn wake(self: Arc<Self>) {
        let Some(remote) = self.0.upgrade() else { return };
        let mut books = lock(&remote.own().leases.0);
        let keys = Vec::from_iter(books.held.keys().copied());
        books.has_alarm = !keys.is_empty() && Self::arm(&remote);
        drop(books);
        keys.into_iter().for_each(|key| Errand::post(&remote, key, Task::Hold, None));
    }
}
