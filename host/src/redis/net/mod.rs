//! A process's link to one store, which all its limiters on that URL share.
//!
//! One [`Flight`] is out at a time, and the jobs that arrive meanwhile go together in the next. So a
//! process's jobs are served in order. Whoever finds the link idle sends at once. The reply is
//! waited for by a caller that is blocking anyway if there is one, and otherwise by a thread that
//! ends soon after the last flight.

mod atlas;
mod dial;
mod flight;
mod script;
mod url;

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use atlas::Atlas;
use flight::{Flight, Landed};
use url::Url;

use super::lock;
use super::request::{Job, Sender};
use crate::process::{self, PerProcess};
use crate::{ConfigError, StoreError};

/// The most jobs in a flight. The server serves nobody else while it runs the script.
const MAX_JOBS: usize = 512;

/// How long the thread waits for another flight.
const LINGER: Duration = Duration::from_secs(1);

/// How much longer than the timeout a reply is kept, for a call that is sent again.
const RECEIPT_MARGIN: Duration = Duration::from_secs(2);

/// Each link, by the text of its URL. A child adds those of its parent as it comes to use them.
static LINKS: PerProcess<Mutex<Vec<Weak<Link>>>> = PerProcess::empty();

pub struct Link {
    text: String,
    url: Arc<Url>,
    tower: PerProcess<Arc<Tower>>,
}

impl Link {
    /// The link to `store`. It connects to nothing yet.
    pub fn open(store: &str) -> Result<Arc<Self>, ConfigError> {
        if let Some(link) = Self::all().into_iter().find(|link| link.text == store) {
            return Ok(link);
        }
        let (text, url) = (store.to_owned(), Arc::new(Url::parse(store)?));
        let link = Arc::new(Self { text, url, tower: PerProcess::empty() });
        link.enlist();
        Ok(link)
    }

    /// The links that this process has open.
    pub fn all() -> Vec<Arc<Self>> {
        lock(LINKS.get(Mutex::default)).iter().filter_map(Weak::upgrade).collect()
    }

    fn enlist(self: &Arc<Self>) {
        let (mut links, this) = (lock(LINKS.get(Mutex::default)), Arc::downgrade(self));
        links.retain(|link| link.strong_count() > 0 && !link.ptr_eq(&this));
        links.push(this);
    }

    /// The URL, without its secrets.
    pub fn shown(&self) -> &str {
        &self.url.shown
    }

    pub fn prefix(&self) -> &str {
        &self.url.prefix
    }

    pub fn lease(&self) -> Duration {
        self.url.lease
    }

    pub fn error(&self, problem: &str, is_mistake: bool) -> StoreError {
        self.url.error(problem, is_mistake)
    }

    /// SHA-256, cut to 64 bits. Unlike a table's hash, it needs no secret that hosts must share.
    pub fn digest(salt: &[u8], text: &[u8]) -> u64 {
        let mut context = ring::digest::Context::new(&ring::digest::SHA256);
        context.update(salt);
        context.update(text);
        context.finish().as_ref()[..8].iter().fold(0, |digest, &byte| digest << 8 | u64::from(byte))
    }

    /// Whether any job has yet to end.
    pub fn is_busy(&self) -> bool {
        self.tower.peek().is_some_and(|tower| !matches!(lock(&tower.desk).stage, Stage::Idle))
    }

    /// Queues a job, and never waits. If it is blocking, its caller must [`drive`](Self::drive)
    /// next and whenever it is woken, or else [`relieve`](Self::relieve) it.
    pub fn submit(self: &Arc<Self>, job: Arc<dyn Job>) {
        let (tower, is_blocking) = (self.tower(), job.is_blocking());
        let mut desk = lock(&tower.desk);
        desk.queue.push_back(job);
        if !is_blocking && matches!(desk.stage, Stage::Idle) {
            tower.hand_on(desk);
        }
    }

    /// Sees one flight through, unless another thread is doing that, and says whether it did.
    pub fn drive(self: &Arc<Self>) -> bool {
        let tower = self.tower();
        tower.drive(lock(&tower.desk))
    }

    /// Finds another to do the work of a job that has stopped blocking before its end.
    pub fn relieve(&self) {
        let Some(tower) = self.tower.peek() else { return };
        let desk = lock(&tower.desk);
        match desk.stage {
            Stage::Idle if !desk.queue.is_empty() => tower.hand_on(desk),
            _ => tower.summon(desk),
        }
    }

    fn tower(self: &Arc<Self>) -> &Arc<Tower> {
        self.tower.get(|| {
            self.enlist();
            let life = (self.url.timeout + RECEIPT_MARGIN).as_millis() as u64;
            let random = getrandom::u64().expect("the system had random numbers before");
            let sender = Sender { id: random >> 16 | 1, number: 0, receipt_life: life };
            let desk =
                Desk { queue: VecDeque::new(), stage: Stage::Idle, sender, thread: Thread::None };
            let atlas = Atlas::new(self.url.clone());
            Arc::new(Tower { atlas, desk: Mutex::new(desk), bell: Condvar::new() })
        })
    }
}

/// What a link has in one process.
struct Tower {
    atlas: Arc<Atlas>,
    desk: Mutex<Desk>,
    bell: Condvar,
}

struct Desk {
    queue: VecDeque<Arc<dyn Job>>,
    stage: Stage,
    sender: Sender,
    thread: Thread,
}

enum Stage {
    Idle,
    /// Somebody has been asked to land it, and anybody may.
    Launched(Box<Flight>),
    /// A thread has the flight. It runs none of the program's code until it lets go.
    Taken,
}

#[derive(PartialEq)]
enum Thread {
    None,
    Asleep,
    Awake,
}

impl Tower {
    fn launch(&self, mut desk: MutexGuard<'_, Desk>) -> Flight {
        let count = desk.queue.len().min(MAX_JOBS);
        let jobs = desk.queue.drain(..count).collect();
        desk.sender.number += 1;
        desk.stage = Stage::Taken;
        let sender = desk.sender;
        drop(desk);
        Flight::launch(self.atlas.clone(), sender, jobs)
    }

    /// Launches the next flight, and asks somebody to land it.
    fn hand_on(self: &Arc<Self>, desk: MutexGuard<'_, Desk>) {
        let flight = Box::new(self.launch(desk));
        let mut desk = lock(&self.desk);
        desk.stage = Stage::Launched(flight);
        self.summon(desk);
    }

    /// Asks somebody to land a flight that has been launched.
    fn summon(self: &Arc<Self>, mut desk: MutexGuard<'_, Desk>) {
        let Stage::Launched(flight) = &desk.stage else { return };
        let blocked = flight.jobs().chain(&desk.queue).find(|job| job.is_blocking()).cloned();
        if let Some(job) = blocked {
            drop(desk);
            job.nudge();
        } else if desk.thread == Thread::Asleep {
            desk.thread = Thread::Awake;
            drop(desk);
            self.bell.notify_one();
        } else if desk.thread == Thread::None {
            let tower = self.clone();
            if process::spawn(c"rillgate-redis", move || tower.work()) {
                desk.thread = Thread::Awake;
            } else {
                self.drive(desk);
            }
        }
    }

    fn drive(self: &Arc<Self>, mut desk: MutexGuard<'_, Desk>) -> bool {
        let flight = match mem::replace(&mut desk.stage, Stage::Taken) {
            Stage::Launched(flight) => {
                drop(desk);
                *flight
            }
            Stage::Idle if !desk.queue.is_empty() => self.launch(desk),
            stage => {
                desk.stage = stage;
                return false;
            }
        };
        let Landed { done, again } = flight.land();
        let mut desk = lock(&self.desk);
        again.into_iter().rev().for_each(|job| desk.queue.push_front(job));
        if desk.queue.is_empty() {
            desk.stage = Stage::Idle;
            drop(desk);
        } else {
            self.hand_on(desk);
        }
        done.into_iter().for_each(Job::conclude);
        true
    }

    fn work(self: Arc<Self>) {
        let mut desk = lock(&self.desk);
        loop {
            let is_idle = |desk: &mut Desk| {
                let is_idle = !matches!(desk.stage, Stage::Launched(_));
                desk.thread = if is_idle { Thread::Asleep } else { Thread::Awake };
                is_idle
            };
            let waited = self.bell.wait_timeout_while(desk, LINGER, is_idle);
            (desk, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if desk.thread == Thread::Asleep {
                desk.thread = Thread::None;
                return;
            }
            self.drive(desk);
            desk = lock(&self.desk);
        }
    }
}
