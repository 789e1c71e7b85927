//! Waking a task at an instant, with no runtime.
//!
//! A manual clock rings its alarms as it is moved. The system clock's are rung by one thread,
//! which starts with the first alarm and ends soon after the last.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::Duration;

use super::system;
use crate::process::{self, PerProcess};

/// How long the thread waits for another alarm. A queue has none between one waiter and the next.
const LINGER: Duration = Duration::from_millis(20);

/// An alarm that is set: its instant, and a number that no other has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Alarm {
    pub at: u64,
    number: u64,
}

#[derive(Debug, Default)]
struct Set {
    wakers: BTreeMap<Alarm, Waker>,
    count: u64,
    has_thread: bool,
}

impl Set {
    fn take_due(&mut self, now: u64) -> Vec<Waker> {
        self.wakers
            .extract_if(..=Alarm { at: now, number: u64::MAX }, |_, _| true)
            .map(|it| it.1)
            .collect()
    }
}

/// Wakes each of `wakers`. One that panics must not cost the others their wake-up, nor unwind
/// through a caller that was only passing.
pub(crate) fn wake(wakers: impl IntoIterator<Item = Waker>) {
    wakers.into_iter().for_each(|waker| _ = std::panic::catch_unwind(|| waker.wake()));
}

/// The alarms of one clock. No waker is woken or dropped under the lock.
#[derive(Debug, Default)]
pub(crate) struct Alarms(PerProcess<(Mutex<Set>, Condvar)>);

impl Alarms {
    fn lock(&self) -> MutexGuard<'_, Set> {
        process::lock(&self.0.get(Default::default).0)
    }

    /// What tells the system clock's thread that the first alarm is another.
    fn changed(&self) -> &Condvar {
        &self.0.get(Default::default).1
    }

    /// Sets an alarm, and says whether it is now the first.
    pub fn set(&self, at: u64, waker: Waker) -> (Alarm, bool) {
        let mut set = self.lock();
        set.count += 1;
        let alarm = Alarm { at, number: set.count };
        set.wakers.insert(alarm, waker);
        (alarm, set.wakers.keys().next() == Some(&alarm))
    }

    /// Takes an alarm off if it has not rung, and says whether it was the last.
    pub fn cancel(&self, alarm: Alarm) -> (Option<Waker>, bool) {
        let mut set = self.lock();
        let waker = set.wakers.remove(&alarm);
        let was_last = waker.is_some() && set.wakers.is_empty();
        (waker, was_last)
    }

    /// Rings the alarms that are due by `now`.
    pub fn ring(&self, now: u64) {
        let due = self.lock().take_due(now);
        wake(due);
    }
}

pub(super) static SYSTEM: Alarms = Alarms(PerProcess::empty());

/// Tells the system clock's thread that its first alarm is another, and starts it if need be.
/// False means that it cannot be started.
pub(super) fn alert_system() -> bool {
    let mut set = SYSTEM.lock();
    if !set.has_thread && !set.wakers.is_empty() {
        set.has_thread = process::spawn(c"rillgate-alarms", ring_system);
    }
    SYSTEM.changed().notify_one();
    set.has_thread
}

fn ring_system() {
    let (mut set, mut has_lingered) = (SYSTEM.lock(), false);
    loop {
        let now = system::exact();
        let first = set.wakers.keys().next().map(|alarm| alarm.at.saturating_sub(now));
        if first == Some(0) {
            drop(set);
            SYSTEM.ring(now);
            (set, has_lingered) = (SYSTEM.lock(), false);
        } else if first.is_none() && has_lingered {
            set.has_thread = false;
            return;
        } else {
            let sleep = first.map_or(LINGER, Duration::from_nanos);
            let waited =
                SYSTEM.changed().wait_timeout(set, sleep).unwrap_or_else(PoisonError::into_inner);
            (set, has_lingered) = (waited.0, first.is_none() && waited.1.timed_out());
        }
    }
}
