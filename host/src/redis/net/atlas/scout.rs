//! The thread that does all the connecting. It runs while any server lacks a connection, and dials
//! each on a thread of its own, so that one which hangs holds up no other.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, Weak};
use std::time::Duration;

use redis::cluster_routing::Slot;

use super::super::dial::Layout;
use super::super::url::Address;
use super::{Atlas, Map, Routes, Standing};
use crate::redis::lock;
use crate::{StoreError, process};

/// The scout's first pause between rounds, and its longest.
const PAUSES: (Duration, Duration) = (Duration::from_millis(25), Duration::from_millis(500));

impl Atlas {
    pub(super) fn send_scout(self: &Arc<Self>, map: &mut Map) {
        if !map.has_scout {
            let atlas = Arc::downgrade(self);
            map.has_scout = process::spawn(c"rillgate-scout", move || scout(&atlas));
        } else if map.is_urgent {
            self.changed.notify_all();
        }
    }

    /// Finds the routes, and connects to each server that lacks a connection.
    fn explore(self: &Arc<Self>) {
        let (contacts, was_reached) = {
            let mut map = lock(&self.map);
            map.is_urgent = false;
            (map.contacts.clone(), map.was_reached)
        };
        let mut trouble = None::<StoreError>;
        let found = contacts.iter().find_map(|contact| {
            let found = self
                .url
                .survey(contact, was_reached)
                .map_err(|it| self.url.fault(contact, &it, was_reached));
            if let Err(error) = &found {
                lock(&self.map).contacts.sort_by_key(|it| it == contact);
                trouble = trouble.take().filter(StoreError::is_mistake).or(Some(error.clone()));
            }
            found.ok()
        });
        let Some(layout) = found else {
            let (mut map, trouble) = (lock(&self.map), trouble.expect("a URL has a host"));
            map.lacking().into_iter().for_each(|it| map.offer(it, Standing::Down(trouble.clone())));
            map.trouble = Some(trouble);
            return self.changed.notify_all();
        };
        for (server, address) in self.chart(layout) {
            let atlas = self.clone();
            let dial = move || atlas.dial(server, &address);
            if !process::spawn(c"rillgate-dial", dial.clone()) {
                dial();
            }
        }
    }

    fn dial(&self, server: usize, address: &Address) {
        let standing = match self.url.dial(address) {
            Ok(connection) => Standing::Ready(Box::new(connection)),
            Err(error) => Standing::Down(self.url.fault(address, &error, true)),
        };
        let mut map = lock(&self.map);
        map.dialling.retain(|&it| it != server);
        map.offer(server, standing);
        self.changed.notify_all();
    }

    /// Takes new routes, and returns the servers that must now be dialled.
    fn chart(&self, layout: Layout) -> Vec<(usize, Address)> {
        let mut map = lock(&self.map);
        (map.was_reached, map.trouble) = (true, None);
        map.routes = match layout {
            Layout::Single(address, connection) => {
                let server = map.number(&address);
                map.offer(server, Standing::Ready(connection));
                Routes::Single(server)
            }
            Layout::Cluster(ranges) => {
                let mut slots = HashMap::new();
                map.contacts.retain(|it| ranges.iter().any(|(_, node)| node == it));
                let nodes = ranges.iter().map(|(_, node)| node);
                for node in nodes.chain(&self.url.hosts) {
                    if !map.contacts.contains(node) {
                        map.contacts.push(node.clone());
                    }
                }
                for (range, address) in ranges {
                    let server = map.number(&address);
                    slots.extend(range.filter_map(Slot::new).map(|slot| (slot, server)));
                }
                Routes::Cluster(slots)
            }
        };
        // How a server stood when it last had keys says nothing of when it has them again.
        for server in 0..map.servers.len() {
            if !matches!(map.servers[server].1, Standing::Lent) && !map.has_keys(server) {
                map.servers[server].1 = Standing::Wanted;
            }
        }
        self.changed.notify_all();
        let mut lacking = map.lacking();
        lacking.retain(|server| !map.dialling.contains(server));
        map.dialling.extend(&lacking);
        lacking.into_iter().map(|server| (server, map.servers[server].0.clone())).collect()
    }
}

/// Explores until every server has a connection, or nothing uses the store any more.
fn scout(atlas: &Weak<Atlas>) {
    let (mut pause, mut has_explored) = (PAUSES.0, false);
    while let Some(atlas) = atlas.upgrade() {
        let mut map = lock(&atlas.map);
        if map.was_reached || map.trouble.is_some() {
            let waited = atlas.changed.wait_timeout_while(map, pause, |map| !map.is_urgent);
            (map, _) = waited.unwrap_or_else(PoisonError::into_inner);
            pause = PAUSES.1.min(pause * 2);
        }
        if has_explored && map.trouble.is_none() && !map.is_urgent && map.lacking().is_empty() {
            map.has_scout = false;
            return;
        }
        drop(map);
        atlas.explore();
        has_explored = true;
    }
}
