//! Three real nodes.

use std::time::Instant;

use rillgate::{OnStoreError, block_on};

use crate::fleet::Cluster;
use crate::server::{Server, eventually};
use crate::support::*;

/// How many of the limiter's keys on a node have this ending.
fn count(node: &Server, ending: &str) -> usize {
    node.keys().iter().filter(|key| key.contains(":limit-") && key.ends_with(ending)).count()
}

fn every_key_is_limited_and_keys_spread(product: &'static str) {
    let cluster = Cluster::start(product);
    // A plain URL to one node will do.
    let stores = [cluster.url(), cluster.nodes[1].url()];
    let [a, b] = stores.each_ref().map(|store| limiter(store, "3/hour; 10/day"));
    for key in ["a", "a{b}", "{}", ""] {
        assert_eq!((admitted(a.key(key), 2), admitted(b.key(key), 5)), (2, 1), "{key}");
    }
    assert_eq!((admitted(a.cost(1), 2), admitted(b.cost(1), 5)), (2, 1));

    let calls = Vec::from_iter((0..1200).map(|call| {
        Task::start(a.key(format!("{{tag}}{}", call % 300).as_str()).try_acquire_async())
    }));
    for (number, call) in calls.into_iter().enumerate() {
        assert_eq!(call.finish(), Ok(number < 900));
    }
    for node in &cluster.nodes {
        assert!(count(node, "}") > 60);
    }

    let [a, b] = stores.each_ref().map(|store| budget(store).build().unwrap());
    let _grant = a.key("k").cost([("requests", 1), ("tokens", 70)]).unwrap().try_acquire().unwrap();
    assert_eq!((b.key("k").remaining("tokens"), b.key("k").in_flight()), (Ok(30), 1));
    let with_database = cluster.nodes[0].url().replace('?', "/99?");
    assert!(mistake(&with_database).contains("database"));
}

#[test]
fn every_key_is_limited_and_keys_spread_on_redis() {
    every_key_is_limited_and_keys_spread("redis");
}

#[test]
fn every_key_is_limited_and_keys_spread_on_valkey() {
    every_key_is_limited_and_keys_spread("valkey");
}

#[test]
fn a_key_keeps_its_count_as_its_slot_moves_and_a_stuck_move_is_waited_for_once() {
    let cluster = Cluster::start("redis");
    let (patient, hasty) = (
        limiter(&cluster.url(), "10/hour"),
        limiter(&cluster.url_with("timeout=300ms"), "10/hour"),
    );
    assert_eq!(admitted(patient.key("k"), 3), 3);
    eventually(|| block_on(hasty.key("k").peek_async()).is_ok());
    let keys = Vec::from_iter(cluster.nodes.iter().flat_map(|node| node.keys()));
    let record = keys.iter().find(|key| key.contains(":limit-") && key.ends_with('}')).unwrap();
    let (from, slot) = cluster.home(record);
    let to = (from + 1) % 3;
    let (source, target) = (&cluster.nodes[from], &cluster.nodes[to]);

    target.call::<()>(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &cluster.id(from)]);
    source.call::<()>(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &cluster.id(to)]);
    for key in source.call::<Vec<String>>(&["CLUSTER", "GETKEYSINSLOT", &slot, "100"]) {
        source.call::<()>(&["MIGRATE", "127.0.0.1", &target.port.to_string(), &key, "0", "20000"]);
    }
    let mut during = Task::start(patient.key("k").try_acquire_async());
    let start = Instant::now();
    assert!(
        (0..40).all(|_| block_on(hasty.key("k").peek_async()).is_err_and(|it| !it.is_mistake()))
    );
    assert!(start.elapsed() < 20 * ms(300), "half of the forty calls waited");
    assert!(during.stays());

    for node in [target, source] {
        node.call::<()>(&["CLUSTER", "SETSLOT", &slot, "NODE", &cluster.id(to)]);
    }
    assert_eq!(during.finish(), Ok(true));
    assert_eq!(admitted(patient.key("k"), 10), 6);
    eventually(|| block_on(hasty.key("k").peek_async()).is_ok());
    assert!(target.keys().contains(record));
}

#[test]
fn a_dead_node_degrades_only_its_own_keys_even_if_it_has_the_control_record() {
    let mut cluster = Cluster::start("redis");
    let limiter =
        strict(&cluster.url(), "2/hour").on_store_error(OnStoreError::Local).build().unwrap();
    assert!((0..60u64).all(|key| admits(limiter.key(key))));
    let dead = cluster.nodes.iter().position(|node| count(node, "control") == 1);
    let dead = &mut cluster.nodes[dead.unwrap()];
    let lost = count(dead, "}");
    dead.kill();
    // The control record is due to be looked at again.
    std::thread::sleep(ms(1100));

    let decisions = Vec::from_iter((0..60u64).map(|key| limiter.key(key).decide()));
    assert!(
        lost > 0
            && decisions
                .iter()
                .all(|it| it.allowed() && it.remaining() == u64::from(it.degraded()))
    );
    assert_eq!(decisions.iter().filter(|it| it.degraded()).count(), lost);
    dead.restart();
    eventually(|| (0..60u64).all(|key| !limiter.key(key).peek().degraded()));
}

#[test]
fn a_node_that_hangs_degrades_only_its_own_keys_for_a_host_that_starts_meanwhile() {
    let cluster = Cluster::start("redis");
    let open =
        |store: &str| strict(store, "2/hour").on_store_error(OnStoreError::Local).build().unwrap();
    let first = open(&cluster.url());
    assert!((0..60u64).all(|key| admits(first.key(key))));
    let hung = cluster.nodes.iter().find(|node| count(node, "control") == 0).unwrap();
    let (lost, healthy) =
        (count(hung, "}"), cluster.nodes.iter().find(|node| node.port != hung.port).unwrap());
    hung.call::<()>(&["CLIENT", "PAUSE", "60000"]);

    let late = open(&format!("redis://127.0.0.1:{}?timeout=1s", healthy.port));
    assert_eq!((0..60u64).filter(|&key| late.key(key).decide().degraded()).count(), lost);
}
