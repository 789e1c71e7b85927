//! A line's ear on other processes.
//!
//! While a shared resource has waiters in this process, one thread sleeps on its segment's bell
//! and serves the line when that rings. It also does so twice a second, since a process that is
//! killed rings nothing.
//!
//! Waiters are in order only within their process, and a process that served its own first would
//! keep its permits for as long as it had a queue. So after a release that another process was
//! waiting for, this one's waiters stand back for a moment.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rillgate_core::Key;

use super::Resource;
use crate::clock::{Source, exact};
use crate::process::{self, PerProcess};
use crate::store::{Bell, Ground, Segment};

const TICK: Duration = Duration::from_millis(500);

/// How long waiters stand back unless another process releases first, in nanoseconds.
const COURTESY: u64 = 1_000_000;

pub(super) struct Watch<R> {
    segment: Arc<Segment>,
    resource: Weak<R>,
    /// No alarm would end a courtesy on a manual clock.
    is_courteous: bool,
    own: PerProcess<Own>,
}

/// Relaxed throughout: the line's lock guards the flag, and the rest are hints.
struct Own {
    number: u16,
    has_thread: AtomicBool,
    /// This process's last ring.
    rung: AtomicU64,
    /// Which key is being left to others, and until when.
    key: AtomicU64,
    until: AtomicU64,
}

impl Own {
    fn new() -> Self {
        let number = (getrandom::u32().unwrap_or(0) as u16).clamp(1, u16::MAX - 1);
        let (has_thread, rung, key, until) = Default::default();
        Self { number, has_thread, rung, key, until }
    }
}

impl<R: Resource> Watch<R> {
    pub fn new(ground: &Ground, resource: &Weak<R>) -> Option<Box<Self>> {
        let (segment, resource) = (ground.segment.clone()?, resource.clone());
        let is_courteous = matches!(ground.clock, Source::System);
        Some(Box::new(Self { segment, resource, is_courteous, own: PerProcess::new(Own::new()) }))
    }

    fn own(&self) -> &Own {
        self.own.get(Own::new)
    }

    pub fn bell(&self) -> &Bell {
        &self.segment.bell
    }

    /// Asks to hear of `key`'s next release.
    pub fn want(&self, key: Option<Key>) {
        self.bell().want(key, self.own().number);
    }

    /// Rings for permits that were given back, and leaves them to whoever else wants them.
    #[inline(never)]
    pub fn hand_over(&self, key: Option<Key>) {
        let Some((ring, listener)) = self.bell().ring(key) else { return };
        let own = self.own();
        own.rung.store(ring.into(), Relaxed);
        if self.is_courteous && listener != own.number {
            own.key.store(key.map_or(0, |key| key.0), Relaxed);
            own.until.store(exact() + COURTESY, Relaxed);
        }
    }

    /// When `key`'s waiters may stop standing back, if they are.
    pub fn defers(&self, key: Option<Key>, now: impl FnOnce() -> u64) -> Option<u64> {
        let own = self.own();
        let until = own.until.load(Relaxed);
        let is_last = until != 0 && own.rung.load(Relaxed) == u64::from(self.bell().last());
        (is_last && own.key.load(Relaxed) == key.map_or(0, |key| key.0) && now() < until)
            .then_some(until)
    }

    /// Starts the thread unless there is one, under the line's lock. False means that it cannot.
    pub fn start(&self) -> bool {
        let has_thread = &self.own().has_thread;
        if !has_thread.load(Relaxed) {
            let (segment, resource) = (self.segment.clone(), self.resource.clone());
            has_thread.store(
                process::spawn(c"rillgate-watch", move || keep(&segment, &resource)),
                Relaxed,
            );
        }
        has_thread.load(Relaxed)
    }

    /// Notes that the thread is ending, under the line's lock.
    pub fn stop(&self) {
        self.own().has_thread.store(false, Relaxed);
    }
}

/// Serves a line at every ring, until nobody has been seen waiting for a tick.
fn keep<R: Resource>(segment: &Segment, resource: &Weak<R>) {
    let mut last_busy = Instant::now();
    loop {
        let heard = segment.bell.last();
        segment.watchers.fetch_add(1, SeqCst);
        let may_stop = last_busy.elapsed() >= TICK;
        let is_busy = resource.upgrade().map(|it| it.line().serve_watched(&it, may_stop));
        segment.watchers.fetch_sub(1, SeqCst);
        match is_busy {
            Some(true) => last_busy = Instant::now(),
            Some(false) if !may_stop => {}
            _ => return,
        }
        segment.bell.wait(heard, TICK);
    }
}
