//! Waiting for something that is decided on a server.
//!
//! A key's waiters pass a turnstile one at a time, which is a semaphore of one permit and so brings
//! their order, timeouts and bound with it. Only the one that has passed asks the server: when its
//! turn should have come, when this process may have made room, and now and then in case another has.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use rillgate_core::table::Geometry;
use rillgate_core::{Clock, Key, NEVER};

use super::{Remote, lock};
use crate::clock::{Sleep, Source, duration, exact, nanoseconds, wake};
use crate::memory::Arena;
use crate::semaphore::Pool;
use crate::store::Ground;
use crate::wait::Wait;
use crate::{DEFAULT_MAX_KEYS, Rejected, process};

/// How often a head asks again in any case, in nanoseconds: for a rate, and for permits.
const ASK_EVERY: (u64, u64) = (500_000_000, 10_000_000);

/// How long a head waits for permits before it lays claim to them, in nanoseconds.
const INSIST_AFTER: u64 = 100_000_000;

#[derive(Default)]
struct Line {
    waiters: u64,
    /// Their costs, counting zero as one.
    units: u128,
    head: Option<Waker>,
    /// Whether room may have been made since the head last asked.
    is_nudged: bool,
}

#[derive(Default)]
pub struct Queue(Mutex<Lines>);

#[derive(Default)]
struct Lines {
    by_key: HashMap<Option<Key>, Line>,
    turnstile: Option<Arc<Pool>>,
    /// How many nudges there have been.
    nudges: u64,
}

impl Queue {
    /// How many units are queued for `key`.
    pub fn units(&self, key: Option<Key>) -> u64 {
        lock(&self.0).by_key.get(&key).map_or(0, |line| line.units.try_into().unwrap_or(u64::MAX))
    }

    pub fn len(&self) -> u64 {
        lock(&self.0).by_key.values().map(|line| line.waiters).sum()
    }

    /// Has the head of one key ask again, or with `None` of every key.
    pub fn nudge(&self, key: Option<Option<Key>>) {
        let nudge = |line: &mut Line| {
            line.is_nudged = true;
            line.head.take()
        };
        let mut lines = lock(&self.0);
        lines.nudges += 1;
        let heads: Vec<_> = match key {
            Some(key) => lines.by_key.get_mut(&key).and_then(nudge).into_iter().collect(),
            None => lines.by_key.values_mut().filter_map(nudge).collect(),
        };
        drop(lines);
        wake(heads);
    }
}

/// What a call knows as it asks.
#[derive(Clone, Copy, Default)]
pub struct Stance {
    /// How many units of waiters it must not overtake.
    pub ahead: u64,
    /// Whether it is the head of its queue, and for how many nanoseconds it has waited.
    pub is_head: bool,
    pub waited: u64,
    pub insists: bool,
}

/// A call that waits if it is refused. Dropping it leaves the queue.
pub struct Waiter<'a> {
    remote: &'a Remote,
    key: Option<Key>,
    units: u64,
    since: u64,
    deadline: u64,
    /// When it last asked, and since when on this host's clock it has been the head.
    asked: u64,
    head_since: Option<u64>,
    /// Whether others were ahead of it when it first asked.
    was_behind: bool,
    /// How many nudges there had been when it began.
    nudges: u64,
    /// The turnstile that it has joined, and the generation of the process that it did so in.
    joined: Option<(Arc<Pool>, u64)>,
}

impl<'a> Waiter<'a> {
    pub fn new(remote: &'a Remote, key: Option<Key>, cost: u64, timeout: Option<Duration>) -> Self {
        let since = remote.clock.now();
        let deadline = since.saturating_add(timeout.map_or(NEVER, nanoseconds));
        let (units, nudges) = (cost.max(1), lock(&remote.own().queue.0).nudges);
        Self {
            remote,
            key,
            units,
            since,
            deadline,
            asked: since,
            head_since: None,
            was_behind: false,
            nudges,
            joined: None,
        }
    }

    fn line<T>(&self, work: impl FnOnce(&mut Line) -> T) -> T {
        work(lock(&self.remote.own().queue.0).by_key.entry(self.key).or_default())
    }

    /// Call this just before asking.
    pub fn stance(&mut self) -> Stance {
        self.asked = self.remote.clock.now();
        let Some(since) = self.head_since else {
            let stance = self.remote.stance(self.key);
            self.was_behind = stance.ahead > 0;
            return stance;
        };
        self.line(|line| line.is_nudged = false);
        Stance {
            ahead: 0,
            is_head: true,
            waited: self.waited(),
            insists: exact() - since >= INSIST_AFTER,
        }
    }

    /// How many nanoseconds it has waited.
    pub fn waited(&self) -> u64 {
        if self.joined.is_some() { self.remote.clock.now().saturating_sub(self.since) } else { 0 }
    }

    pub fn has_followers(&self) -> bool {
        self.joined.is_some() && self.line(|line| line.waiters > 1)
    }

    /// Waits until it is worth asking again, or else returns what was just `refused` as it is now.
    pub async fn wait(&mut self, refused: Rejected) -> Result<(), Rejected> {
        let clock = &self.remote.clock;
        // On a manual clock, the time of the decision is known.
        let decided = if self.remote.is_manual() { self.asked } else { clock.now() };
        let due = refused.retry_after().map_or(NEVER, |it| decided.saturating_add(nanoseconds(it)));
        let rejection = || match refused {
            Rejected::RateLimited { retry_after: Some(_) } => Rejected::RateLimited {
                retry_after: duration(due.saturating_sub(clock.now()).max(1)),
            },
            _ => refused.clone(),
        };
        if !matches!(refused, Rejected::RateLimited { .. } | Rejected::ConcurrencyLimited)
            || self.asked >= self.deadline
        {
            return Err(refused);
        }
        if self.head_since.is_none() {
            let (turnstile, is_first) = self.join();
            let timeout = duration(if self.deadline == NEVER {
                NEVER
            } else {
                self.deadline.saturating_sub(clock.now())
            });
            let (mut turn, generation) =
                (Wait::new(&*turnstile, self.key, 1, timeout), process::generation());
            let has_passed = poll_fn(|context| match process::generation() == generation {
                true => Pin::new(&mut turn).poll(context).map_ok(|_| true),
                false => Poll::Ready(Ok(false)),
            });
            if !has_passed.await.map_err(|_| rejection())? {
                // Those ahead of it are its parent's, so a forked child asks as a newcomer.
                return Ok(());
            }
            self.head_since = Some(exact());
            if !is_first || self.was_behind {
                return Ok(());
            }
        }
        let every = if refused == Rejected::ConcurrencyLimited { ASK_EVERY.1 } else { ASK_EVERY.0 };
        let mut sleeps = [
            Sleep::until(clock, due.min(self.deadline)),
            Sleep::until(&Source::System, exact() + every),
        ];
        poll_fn(|context| {
            let waker = context.waker();
            let (is_nudged, _old) =
                self.line(|line| (line.is_nudged, line.head.replace(waker.clone())));
            let is_over = is_nudged || sleeps.iter_mut().any(|sleep| sleep.poll(waker).is_ready());
            if is_over { Poll::Ready(Ok(())) } else { Poll::Pending }
        })
        .await
    }

    fn join(&mut self) -> (Arc<Pool>, bool) {
        let mut lines = lock(&self.remote.own().queue.0);
        let turnstile = lines.turnstile.get_or_insert_with(|| {
            let mut ground = Ground::apart(
                Geometry::starting_small(DEFAULT_MAX_KEYS),
                0,
                self.remote.clock.clone(),
                Arena::Heap,
            );
            Arc::new_cyclic(|this| Pool::new(1, None, &mut ground, this))
        });
        let (turnstile, nudges) = (turnstile.clone(), lines.nudges);
        let line = lines.by_key.entry(self.key).or_default();
        (line.waiters, line.units) = (line.waiters + 1, line.units + u128::from(self.units));
        // Room that was made while its first request was under way found nobody to nudge.
        line.is_nudged |= line.waiters == 1 && nudges != self.nudges;
        self.joined = Some((turnstile.clone(), process::generation()));
        (turnstile, line.waiters == 1)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let Some((turnstile, _)) = self.joined.take().filter(|it| it.1 == process::generation())
        else {
            return;
        };
        let mut lines = lock(&self.remote.own().queue.0);
        let line = lines.by_key.entry(self.key).or_default();
        (line.waiters, line.units) = (line.waiters - 1, line.units - u128::from(self.units));
        let _waker = self.head_since.and_then(|_| line.head.take());
        let _line = (line.waiters == 0).then(|| lines.by_key.remove(&self.key));
        drop(lines);
        if self.head_since.is_some() {
            turnstile.held.counts.give(self.key, 1);
            turnstile.line.released_here(&turnstile, self.key);
        }
    }
}
