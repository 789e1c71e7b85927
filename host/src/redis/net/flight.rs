//! One round trip, for all the jobs that were waiting for it.
//!
//! The jobs of each slot go in one call of the script, and every server is written to before any is
//! read. A call may safely be sent again, since the script remembers its last reply. That is done
//! when a connection turns out to be dead or the keys have moved, and never after a timeout.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use redis::cluster_routing::Slot;
use redis::{Connection, RedisError, RedisResult, Value};

use super::atlas::{Atlas, Standing};
use super::dial::io_kind;
use crate::StoreError;
use crate::process::NoSigpipe;
use crate::redis::request::{Batch, Job, Next, Replies, Sender};

/// How often a call is sent to a server that turns out not to be the right one.
const TRIES: u32 = 4;

/// How long to leave a slot that is being moved.
const MIGRATION_PAUSE: Duration = Duration::from_millis(2);

pub type Jobs = Vec<Arc<dyn Job>>;

/// One call of the script.
struct Parcel {
    slot: Slot,
    jobs: Jobs,
    batch: Batch,
    tries: u32,
}

/// The parcels that have been written to one server.
struct Leg {
    server: usize,
    connection: Box<Connection>,
    written: RedisResult<()>,
    parcels: Vec<Parcel>,
}

pub struct Flight {
    atlas: Arc<Atlas>,
    sender: Sender,
    /// They cannot be packed until it is known whether the store is a cluster.
    loose: Jobs,
    /// They have nothing to send, and end only when the rest do.
    idle: Jobs,
    unsent: Vec<Parcel>,
    legs: Vec<Leg>,
    /// Whether the legs call a plain script.
    was_plain: bool,
    landed: Landed,
}

#[derive(Default)]
pub struct Landed {
    pub done: Jobs,
    /// Those that need another round trip.
    pub again: Jobs,
}

impl Landed {
    fn add(&mut self, job: Arc<dyn Job>, next: Next) {
        if next == Next::Done { &mut self.done } else { &mut self.again }.push(job);
    }

    fn fail(&mut self, jobs: Jobs, error: &StoreError) {
        for job in jobs {
            let next = job.finish(Err(error.clone()));
            self.add(job, next);
        }
    }
}

impl Flight {
    /// Sends whatever can be sent without waiting.
    pub fn launch(atlas: Arc<Atlas>, sender: Sender, loose: Jobs) -> Self {
        let (idle, unsent, legs, was_plain, landed) = Default::default();
        let mut flight = Self { atlas, sender, loose, idle, unsent, legs, was_plain, landed };
        let _guard = flight.guard();
        flight.send(None);
        flight
    }

    /// Sends the rest, and waits until every job has had its reply or an error.
    pub fn land(mut self) -> Landed {
        let (deadline, _guard) = (Instant::now() + self.atlas.url.timeout, self.guard());
        while !(self.loose.is_empty() && self.unsent.is_empty() && self.legs.is_empty()) {
            for leg in std::mem::take(&mut self.legs) {
                self.receive(leg, deadline);
            }
            self.send(Some(deadline));
        }
        let Landed { done, again } = &mut self.landed;
        if again.is_empty() { done } else { again }.append(&mut self.idle);
        self.landed
    }

    /// TLS writes in a way that raises `SIGPIPE` on a dead connection, which would end a C program.
    fn guard(&self) -> Option<NoSigpipe> {
        self.atlas.url.tls.as_ref().map(|_| NoSigpipe::new())
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Arc<dyn Job>> {
        let parcels = self.unsent.iter().chain(self.legs.iter().flat_map(|leg| &leg.parcels));
        let Landed { done, again } = &self.landed;
        parcels
            .flat_map(|parcel| &parcel.jobs)
            .chain(&self.loose)
            .chain(&self.idle)
            .chain(done)
            .chain(again)
    }

    fn pack(&mut self, is_cluster: bool) {
        let mut jobs = std::mem::take(&mut self.loose);
        jobs.sort_by_key(|job| !job.goes_first());
        let (parcels, mut places) = (&mut self.unsent, HashMap::new());
        for job in jobs {
            let Some(request) = job.request(is_cluster) else {
                self.idle.push(job);
                continue;
            };
            let slot = Slot::for_key(if is_cluster { &request.keys[0][..] } else { &[] });
            let place = if is_cluster { *places.entry(slot).or_insert(parcels.len()) } else { 0 };
            if place == parcels.len() {
                let batch =
                    Batch::new(&self.atlas.url.prefix, self.sender, is_cluster.then_some(&request));
                parcels.push(Parcel { slot, jobs: Vec::new(), batch, tries: 0 });
            }
            parcels[place].batch.add(request);
            parcels[place].jobs.push(job);
        }
    }

    /// With no deadline, it leaves unsent whatever has no connection yet.
    fn send(&mut self, deadline: Option<Instant>) {
        if !self.loose.is_empty() {
            match self.atlas.is_cluster(deadline) {
                None => return,
                Some(Ok(is_cluster)) => self.pack(is_cluster),
                Some(Err(error)) => {
                    self.atlas.warn(&error);
                    self.landed.fail(std::mem::take(&mut self.loose), &error);
                }
            }
        }
        for parcel in std::mem::take(&mut self.unsent) {
            match self.atlas.find(parcel.slot, deadline) {
                Some(Ok(server)) => self.load(server, parcel),
                Some(Err(error)) => self.landed.fail(parcel.jobs, &error),
                None => self.unsent.push(parcel),
            }
        }
        self.was_plain = self.atlas.runner.is_plain();
        for leg in &mut self.legs {
            let mut commands = Vec::new();
            leg.parcels
                .iter()
                .for_each(|parcel| self.atlas.runner.write(&parcel.batch, &mut commands));
            leg.written = leg.connection.send_packed_command(&commands);
        }
    }

    fn load(&mut self, server: usize, parcel: Parcel) {
        if let Some(leg) = self.legs.iter_mut().find(|leg| leg.server == server) {
            leg.parcels.push(parcel);
        } else if let Some(connection) = self.atlas.borrow(server) {
            self.legs.push(Leg { server, connection, written: Ok(()), parcels: vec![parcel] });
        } else {
            self.unsent.push(parcel);
        }
    }

    fn receive(&mut self, leg: Leg, deadline: Instant) {
        let Leg { server, mut connection, written: mut health, parcels } = leg;
        let (mut lacks_script, mut is_replica, mut is_moving) = (false, false, false);
        for mut parcel in parcels {
            let reply = health.clone().and_then(|()| connection.recv_response());
            health = reply.as_ref().map(drop).map_err(Clone::clone);
            let error = match reply {
                Ok(Value::BulkString(replies)) => {
                    self.deliver(parcel.jobs, &replies);
                    continue;
                }
                Ok(Value::ServerError(error)) => error.into(),
                Ok(_) => {
                    RedisError::from((redis::ErrorKind::Parse, "the reply is not the script's"))
                }
                Err(error) => error,
            };
            // One of the program's signals costs the connection, but says nothing of the server.
            parcel.tries += u32::from(io_kind(&error) != Some(std::io::ErrorKind::Interrupted));
            let is_late = Instant::now() >= deadline;
            let may_retry = match error.code() {
                None => !error.is_timeout(),
                Some(_) if self.atlas.runner.is_missing(&error, self.was_plain) => {
                    lacks_script = true;
                    true
                }
                Some("READONLY") => {
                    is_replica = true;
                    true
                }
                Some("MOVED") => {
                    let to = error.redirect_node().map_or("", |(address, _)| address);
                    self.atlas.redirect(parcel.slot, server, to);
                    true
                }
                Some("ASK" | "TRYAGAIN") => {
                    let waits = self.atlas.is_worth_waiting(parcel.slot, is_late);
                    (parcel.tries, is_moving) = (0, is_moving || waits);
                    waits
                }
                Some(_) => false,
            };
            if may_retry && parcel.tries < TRIES && !is_late {
                self.unsent.push(parcel);
            } else {
                self.landed.fail(parcel.jobs, &self.atlas.fault(server, &error));
            }
        }
        if lacks_script && health.is_ok() {
            health = self.atlas.runner.load(&mut connection);
        }
        let standing = match health {
            Ok(()) if is_replica => Standing::Wanted,
            Ok(()) => Standing::Ready(connection),
            Err(error) if error.is_io_error() && !error.is_timeout() => Standing::Wanted,
            Err(error) => Standing::Down(self.atlas.fault(server, &error)),
        };
        self.atlas.put(server, standing);
        if is_moving {
            thread::sleep(MIGRATION_PAUSE);
        }
    }

    fn deliver(&mut self, jobs: Jobs, replies: &[u8]) {
        let mut replies = Replies::new(replies);
        for job in jobs {
            let short = || self.atlas.url.error("the reply is not the script's", false);
            let next = job.finish(replies.next().ok_or_else(short));
            self.landed.add(job, next);
        }
    }
}
