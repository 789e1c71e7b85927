//! Which server has each slot, and how each server stands.
//!
//! A caller waits for a server that is merely wanted, up to its timeout. It never waits for one that
//! is down, which the [`scout`] goes on trying by itself.

mod scout;

use std::collections::HashMap;
use std::io::Write;
use std::mem;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use redis::cluster_routing::Slot;
use redis::{Connection, RedisError};

use super::script::Runner;
use super::url::{Address, Url};
use crate::StoreError;
use crate::redis::lock;

/// For how long after it was last seen so a slot is taken to be stuck halfway through a move.
const STUCK_FOR: Duration = Duration::from_secs(5);

pub enum Standing {
    Wanted,
    Ready(Box<Connection>),
    Lent,
    Down(StoreError),
}

enum Routes {
    Unknown,
    Single(usize),
    Cluster(HashMap<Slot, usize>),
}

struct Map {
    routes: Routes,
    /// Every server that has been heard of. Only those that the routes name count.
    servers: Vec<(Address, Standing)>,
    /// Whom to ask for the routes, the likeliest first.
    contacts: Vec<Address>,
    /// Why the routes could not be found.
    trouble: Option<StoreError>,
    /// The slots whose move has outlasted a timeout, and when each was last seen moving.
    stuck: HashMap<Slot, Instant>,
    dialling: Vec<usize>,
    has_scout: bool,
    /// Whether a caller is waiting for the scout's next round.
    is_urgent: bool,
    was_reached: bool,
    has_warned: bool,
}

impl Map {
    fn number(&mut self, address: &Address) -> usize {
        self.servers.iter().position(|(known, _)| known == address).unwrap_or_else(|| {
            self.servers.push((address.clone(), Standing::Wanted));
            self.servers.len() - 1
        })
    }

    fn route(&self, slot: Slot) -> Option<usize> {
        match &self.routes {
            Routes::Unknown => None,
            Routes::Single(server) => Some(*server),
            Routes::Cluster(slots) => slots.get(&slot).copied(),
        }
    }

    fn has_keys(&self, number: usize) -> bool {
        match &self.routes {
            Routes::Unknown => false,
            Routes::Single(server) => *server == number,
            Routes::Cluster(slots) => slots.values().any(|&server| server == number),
        }
    }

    /// The servers that have keys and no connection.
    fn lacking(&self) -> Vec<usize> {
        let lacks =
            |number: usize| matches!(self.servers[number].1, Standing::Wanted | Standing::Down(_));
        (0..self.servers.len()).filter(|&number| lacks(number) && self.has_keys(number)).collect()
    }

    fn offer(&mut self, server: usize, standing: Standing) {
        if matches!(self.servers[server].1, Standing::Wanted | Standing::Down(_)) {
            self.servers[server].1 = standing;
        }
    }
}

pub struct Atlas {
    pub url: Arc<Url>,
    pub runner: Runner,
    map: Mutex<Map>,
    changed: Condvar,
}

impl Atlas {
    pub fn new(url: Arc<Url>) -> Arc<Self> {
        let map = Map {
            routes: Routes::Unknown,
            servers: Vec::new(),
            contacts: url.hosts.clone(),
            trouble: None,
            stuck: HashMap::new(),
            dialling: Vec::new(),
            has_scout: false,
            is_urgent: false,
            was_reached: false,
            has_warned: false,
        };
        Arc::new(Self {
            url,
            runner: Runner::default(),
            map: Mutex::new(map),
            changed: Condvar::new(),
        })
    }

    /// Whether the store is a cluster. With no deadline it does not wait, and may not know.
    pub fn is_cluster(
        self: &Arc<Self>,
        deadline: Option<Instant>,
    ) -> Option<Result<bool, StoreError>> {
        self.wait_for(deadline, |map, is_late| match map.routes {
            Routes::Unknown if is_late => {
                Some(Err(map.trouble.get_or_insert_with(|| self.silence(&map.contacts[0])).clone()))
            }
            Routes::Unknown => {
                self.send_scout(map);
                map.trouble.clone().map(Err)
            }
            Routes::Single(_) => Some(Ok(false)),
            Routes::Cluster(_) => Some(Ok(true)),
        })
    }

    /// The server that has `slot`, once it is ready or lent.
    pub fn find(
        self: &Arc<Self>,
        slot: Slot,
        deadline: Option<Instant>,
    ) -> Option<Result<usize, StoreError>> {
        self.wait_for(deadline, |map, is_late| {
            let Some(server) = map.route(slot) else {
                self.send_scout(map);
                return Some(Err(self
                    .url
                    .error("the cluster has a slot that no node serves", false)));
            };
            let (address, standing) = &mut map.servers[server];
            if is_late && matches!(standing, Standing::Wanted) {
                *standing = Standing::Down(self.silence(address));
            }
            match standing {
                Standing::Wanted => None,
                Standing::Ready(_) | Standing::Lent => Some(Ok(server)),
                Standing::Down(error) => {
                    let error = error.clone();
                    self.send_scout(map);
                    Some(Err(error))
                }
            }
        })
    }

    /// Takes the connection of a server that was found ready. It must be [`put`](Self::put) back.
    pub fn borrow(&self, server: usize) -> Option<Box<Connection>> {
        let standing = &mut lock(&self.map).servers[server].1;
        match mem::replace(standing, Standing::Lent) {
            Standing::Ready(connection) => Some(connection),
            other => {
                *standing = other;
                None
            }
        }
    }

    /// Says how a server that was lent stands now.
    pub fn put(self: &Arc<Self>, server: usize, standing: Standing) {
        let mut map = lock(&self.map);
        map.is_urgent |= matches!(standing, Standing::Wanted);
        if !matches!(standing, Standing::Ready(_)) {
            let Map { contacts, servers, .. } = &mut *map;
            contacts.sort_by_key(|it| *it == servers[server].0);
            self.send_scout(&mut map);
        }
        map.servers[server].1 = standing;
    }

    /// Follows a server's word that `slot` has moved, and has the rest of the routes looked at.
    pub fn redirect(self: &Arc<Self>, slot: Slot, from: usize, to: &str) {
        let mut map = lock(&self.map);
        if let Some((host, Ok(port))) = to.rsplit_once(':').map(|(host, port)| (host, port.parse()))
        {
            let host = if host.is_empty() { map.servers[from].0.host.clone() } else { host.into() };
            let server = map.number(&Address { host, port });
            if let Routes::Cluster(slots) = &mut map.routes {
                slots.insert(slot, server);
            }
        }
        map.is_urgent = true;
        self.send_scout(&mut map);
    }

    /// Whether to wait for a slot that is being moved. One that has made a caller late is not
    /// waited for again, since that would hold up every other key too.
    pub fn is_worth_waiting(&self, slot: Slot, is_late: bool) -> bool {
        let stuck = &mut lock(&self.map).stuck;
        stuck.retain(|_, seen| seen.elapsed() < STUCK_FOR);
        let is_stuck = is_late || stuck.contains_key(&slot);
        stuck.extend(is_stuck.then(|| (slot, Instant::now())));
        !is_stuck
    }

    pub fn fault(&self, server: usize, error: &RedisError) -> StoreError {
        self.url.fault(&lock(&self.map).servers[server].0, error, true)
    }

    fn silence(&self, address: &Address) -> StoreError {
        self.url.fault(address, &std::io::Error::from(std::io::ErrorKind::TimedOut).into(), false)
    }

    /// Says once that a store has never been reached, which a wrong port looks just like.
    pub fn warn(&self, error: &StoreError) {
        let mut map = lock(&self.map);
        if !map.was_reached && !error.is_mistake() && !mem::replace(&mut map.has_warned, true) {
            drop(map);
            let advice = "on_store_error applies until it can be reached";
            let _ = writeln!(std::io::stderr(), "rillgate: {error}; {advice}");
        }
    }

    /// Repeats `look` at every change. It is told when the deadline has passed, and must then answer.
    fn wait_for<T>(
        self: &Arc<Self>,
        deadline: Option<Instant>,
        look: impl Fn(&mut Map, bool) -> Option<T>,
    ) -> Option<T> {
        let (mut map, mut is_late) = (lock(&self.map), false);
        loop {
            if let Some(answer) = look(&mut map, is_late) {
                return Some(answer);
            }
            self.send_scout(&mut map);
            let left = deadline?.saturating_duration_since(Instant::now());
            let waited = self.changed.wait_timeout(map, left);
            (map, _) = waited.unwrap_or_else(PoisonError::into_inner);
            is_late = Instant::now() >= deadline?;
        }
    }
}
