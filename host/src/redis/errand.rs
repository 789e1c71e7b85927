//! One thing to be done on the server, from when it is asked for until somebody has its answer.

use std::future::poll_fn;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use rillgate_core::Key;
use smallvec::{SmallVec, smallvec};

use super::agreement::Proposal;
use super::control::Time;
use super::plan::Plan;
use super::request::{Job, Next, Reply, Request, Status, Verb, numbers, put, span};
use super::{Remote, lock};
use crate::clock::wake;
use crate::wait::is_blocking;
use crate::{StoreError, process};

/// The most round trips that an errand spends on agreeing about the control record.
const MAX_ROUNDS: u32 = 64;

/// A number for each part of a record.
pub type Costs = SmallVec<[u64; 4]>;

/// A decision.
#[derive(Clone)]
pub struct Ask {
    /// `Take`, `Peek` or `Charge`.
    pub verb: Verb,
    pub costs: Costs,
    /// How many nanoseconds before and after now it may be admitted for.
    pub backdate: u64,
    pub max_wait: u64,
    /// In place of the control record's.
    pub capacity: Option<u64>,
    /// Whether it has waited long enough to lay claim to permits.
    pub insists: bool,
}

impl Ask {
    pub fn new(verb: Verb, costs: Costs) -> Self {
        Self { verb, costs, backdate: 0, max_wait: 0, capacity: None, insists: false }
    }
}

#[derive(Clone)]
pub enum Task {
    Ask(Ask),
    /// Corrects what one part was charged. To a circuit, `real` is an event.
    Settle {
        part: usize,
        cost: u64,
        real: u64,
        mark: [f64; 3],
    },
    /// Says how many of the key's permits this process holds by the time that it is sent.
    Hold,
    Pause(u64),
    Reset,
    /// Reads the control record, after making any change.
    Swap(Option<Proposal>),
}

/// What one part said. Instants are in nanoseconds from the decision.
#[derive(Clone, Copy)]
pub struct Reading {
    pub ready: f64,
    pub mark: [f64; 3],
    /// A limit's units that remain, the permits that are held, or a circuit's state.
    pub left: f64,
    pub drained: f64,
}

#[derive(Clone)]
pub struct Answer {
    pub is_admitted: bool,
    /// The instant from which every part has room, and at which any pause ends.
    pub wait: f64,
    pub paused: f64,
    pub parts: SmallVec<[Reading; 2]>,
    pub plan: Arc<Plan>,
}

/// How an errand ends.
enum Ending {
    Answer(Answer),
    /// The version of the control record that a swap left in place.
    Version(u64),
}

type Outcome = Result<Ending, StoreError>;

/// What is done if a result changes its circuit's state. It must run none of the program's code.
pub type Sequel = Box<dyn FnOnce(Answer) + Send>;

enum Audience {
    /// A future, which may be a blocked thread's.
    Caller(Waker),
    /// Its caller has gone, so it is dropped if it is unsent and undone if it was admitted.
    Gone,
    Posted(Option<Sequel>),
}

struct Progress {
    audience: Audience,
    /// The plan that was sent, or `None` for a swap.
    plan: Option<Arc<Plan>>,
    is_preliminary: bool,
    rounds: u32,
    /// How the control record's node has failed it, which need not stop a key on another.
    setback: Option<StoreError>,
    outcome: Option<Outcome>,
    is_concluded: bool,
}

pub struct Errand {
    remote: Arc<Remote>,
    key: Option<Key>,
    names: Result<SmallVec<[Vec<u8>; 1]>, StoreError>,
    task: Task,
    now: Option<u64>,
    /// Relaxed: the link reads it under its lock, and is relieved after a change.
    is_blocking: AtomicBool,
    /// A forked child leaves its parent's errands alone.
    generation: u64,
    progress: Mutex<Progress>,
}

/// Tells an errand if its future is dropped.
struct Watch(Option<Arc<Errand>>);

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(errand) = self.0.take().filter(|it| it.generation == process::generation()) {
            let mut progress = lock(&errand.progress);
            let (_waker, is_late) =
                (mem::replace(&mut progress.audience, Audience::Gone), progress.is_concluded);
            drop(progress);
            if is_late {
                errand.conclude();
            } else if errand.is_blocking.swap(false, Relaxed) {
                errand.remote.link.relieve();
            }
        }
    }
}

impl Errand {
    fn start(remote: &Arc<Remote>, key: Option<Key>, task: Task, audience: Audience) -> Arc<Self> {
        let is_blocking = matches!(&audience, Audience::Caller(waker) if is_blocking(waker));
        let progress = Progress {
            audience,
            plan: None,
            is_preliminary: false,
            rounds: 0,
            setback: None,
            outcome: None,
            is_concluded: false,
        };
        let errand = Arc::new(Self {
            remote: remote.clone(),
            key,
            names: remote.names(key),
            task,
            now: remote.manual_time(),
            is_blocking: is_blocking.into(),
            generation: process::generation(),
            progress: Mutex::new(progress),
        });
        remote.link.submit(errand.clone());
        errand
    }

    /// Sends a task that nobody waits for. It is served before any that this process sends later.
    pub fn post(remote: &Arc<Remote>, key: Option<Key>, task: Task, sequel: Option<Sequel>) {
        super::flush::at_exit();
        Self::start(remote, key, task, Audience::Posted(sequel));
    }

    /// Runs a task on a key's record.
    pub async fn run(
        remote: &Arc<Remote>,
        key: Option<Key>,
        task: Task,
    ) -> Result<Answer, StoreError> {
        let Ending::Answer(answer) = Self::wait(remote, key, task).await? else { unreachable!() };
        Ok(answer)
    }

    /// Makes any change to the control record, and returns the version that is then in place.
    pub async fn swap(remote: &Arc<Remote>, proposal: Option<Proposal>) -> Result<u64, StoreError> {
        let Ending::Version(version) = Self::wait(remote, None, Task::Swap(proposal)).await? else {
            unreachable!()
        };
        Ok(version)
    }

    async fn wait(remote: &Arc<Remote>, key: Option<Key>, task: Task) -> Outcome {
        let (mut task, mut watch) = (Some(task), Watch(None));
        let outcome = poll_fn(|context| {
            let caller = || Audience::Caller(context.waker().clone());
            if let Some(parents) = watch.0.take_if(|it| it.generation != process::generation()) {
                task = Some(parents.task.clone());
            }
            let is_new = task.is_some();
            watch.0 =
                task.take().map(|it| Self::start(remote, key, it, caller())).or(watch.0.take());
            let errand = watch.0.as_ref().expect("it has been started");
            loop {
                let mut progress = lock(&errand.progress);
                if progress.is_concluded {
                    return Poll::Ready(
                        progress.outcome.take().expect("it was left for its caller"),
                    );
                }
                let _old = (!is_new).then(|| mem::replace(&mut progress.audience, caller()));
                drop(progress);
                if !(errand.is_blocking() && remote.link.drive()) {
                    return Poll::Pending;
                }
            }
        });
        let outcome = outcome.await;
        watch.0 = None;
        outcome
    }

    fn body(&self, plan: &Plan) -> (Verb, Vec<u8>) {
        let mut body = Vec::with_capacity(64);
        let mut settle = |part: usize, cost: u64, real: u64, mark: [f64; 3]| {
            put(&mut body, [part as f64, cost as f64, real as f64].into_iter().chain(mark));
            Verb::Settle
        };
        let verb = match &self.task {
            &Task::Settle { part, cost, real, mark } => settle(part, cost, real, mark),
            Task::Hold => {
                let held = self.remote.own().leases.report(self.key);
                settle(self.remote.terms.limits.len(), held, held, [0.0; 3])
            }
            Task::Ask(Ask { verb, costs, backdate, max_wait, capacity, insists }) => {
                let capacity = capacity.unwrap_or(plan.control.capacity) as f64;
                put(&mut body, [-span(*backdate), span(*max_wait), capacity, (*insists).into()]);
                put(&mut body, costs.iter().map(|&cost| cost as f64));
                *verb
            }
            &Task::Pause(nanoseconds) => {
                put(&mut body, [span(nanoseconds)]);
                Verb::Pause
            }
            Task::Reset | Task::Swap(_) => Verb::Reset,
        };
        (verb, body)
    }

    fn read(&self, reply: &Reply<'_>, plan: Arc<Plan>) -> Answer {
        let (mut parts, mut rest) = (SmallVec::new(), reply.body);
        while let Some(([ready, a, b, c, left, drained], more)) = numbers(rest) {
            parts.push(Reading { ready, mark: [a, b, c], left, drained });
            rest = more;
        }
        let is_admitted = reply.status == Status::Admitted;
        if let Some(units) =
            self.taken().filter(|_| is_admitted).and_then(|it| self.remote.permits_in(it))
        {
            self.remote.own().leases.add(&self.remote, self.key, units, None);
        }
        Answer { is_admitted, wait: reply.wait, paused: reply.paused, parts, plan }
    }

    /// What it takes if it is admitted, and gives back if nobody is left to use that.
    fn taken(&self) -> Option<&Costs> {
        match &self.task {
            Task::Ask(Ask { verb: Verb::Take, costs, .. }) => Some(costs),
            _ => None,
        }
    }
}

impl Job for Errand {
    fn request(&self, is_cluster: bool) -> Option<Request> {
        let (remote, mut progress) = (&*self.remote, lock(&self.progress));
        if matches!(progress.audience, Audience::Gone) && self.taken().is_some() {
            return None;
        }
        let keys = self.names.clone().map_err(|error| progress.outcome = Some(Err(error))).ok()?;
        let agreement = lock(&remote.own().agreement);
        let is_swap = matches!(self.task, Task::Swap(_));
        let next = agreement
            .next(is_cluster, progress.setback.is_some() || is_swap && agreement.is_reached());
        progress.is_preliminary = next.is_err();
        let next = next.and_then(|plan| match &self.task {
            Task::Swap(Some(proposal)) => Err(proposal.body(agreement.time.now)),
            Task::Swap(None) => Err(agreement.look()),
            _ => Ok(plan),
        });
        drop(agreement);
        progress.plan = next.as_ref().ok().cloned();
        let (control, now) = (&remote.control_key, self.now);
        Some(match next {
            Err(body) => Request {
                verb: Verb::Swap,
                keys: smallvec![control.to_vec()],
                annexes: Vec::new(),
                plan: None,
                control: None,
                now,
                body,
            },
            Ok(plan) => {
                let is_beside = !is_cluster || self.key.is_none() && remote.terms.gateway.is_none();
                let ((verb, body), control) =
                    (self.body(&plan), is_beside.then(|| control.clone()));
                let annexes = remote.annexes(&keys[0]);
                Request { verb, keys, annexes, plan: Some(plan.bytes.clone()), control, now, body }
            }
        })
    }

    fn finish(&self, reply: Result<Reply<'_>, StoreError>) -> Next {
        let (remote, mut progress) = (&self.remote, lock(&self.progress));
        let is_swap = matches!(self.task, Task::Swap(_));
        let outcome = match (reply, progress.plan.take()) {
            (Ok(reply @ Reply { status: Status::Control, real, .. }), plan) => {
                let is_reached =
                    remote.see(reply.body, Time { real, now: self.now.unwrap_or(real * 1000) });
                match progress.setback.clone().filter(|_| !is_reached) {
                    Some(error) => Err(error),
                    None if plan.is_some() || progress.is_preliminary || !is_reached => {
                        progress.rounds += 1;
                        if progress.rounds < MAX_ROUNDS {
                            return Next::Again;
                        }
                        Err(remote.link.error("the control record keeps changing", false))
                    }
                    None => {
                        Ok(Ending::Version(remote.plan().map_or(0, |plan| plan.control.version)))
                    }
                }
            }
            (Ok(reply @ Reply { status: Status::Admitted | Status::Refused, .. }), Some(plan)) => {
                Ok(Ending::Answer(self.read(&reply, plan)))
            }
            (Ok(_), _) => Err(remote
                .link
                .error("a key holds something that rillgate did not write: delete it", true)),
            (Err(error), None)
                if !is_swap && progress.setback.is_none() && remote.plan().is_some() =>
            {
                lock(&remote.own().agreement).put_off();
                progress.setback = Some(error);
                return Next::Again;
            }
            (Err(error), _) => Err(error),
        };
        remote.note(outcome.as_ref().err());
        progress.outcome = Some(outcome);
        Next::Done
    }

    fn conclude(self: Arc<Self>) {
        let mut progress = lock(&self.progress);
        progress.is_concluded = true;
        let audience = mem::replace(&mut progress.audience, Audience::Posted(None));
        if let Audience::Caller(waker) = audience {
            drop(progress);
            return wake([waker]);
        }
        let answer = progress.outcome.take().and_then(Result::ok);
        drop(progress);
        match (audience, answer, self.taken()) {
            (Audience::Gone, Some(Ending::Answer(answer)), Some(costs)) if answer.is_admitted => {
                self.remote.undo(self.key, costs, &answer);
            }
            (Audience::Posted(Some(sequel)), Some(Ending::Answer(answer)), _)
                if answer.change().is_some() =>
            {
                sequel(answer);
            }
            _ => {}
        }
    }

    fn goes_first(&self) -> bool {
        matches!(self.task, Task::Hold)
    }

    fn is_blocking(&self) -> bool {
        self.is_blocking.load(Relaxed)
    }

    fn nudge(&self) {
        if let Audience::Caller(waker) = &lock(&self.progress).audience {
            waker.wake_by_ref();
        }
    }
}
