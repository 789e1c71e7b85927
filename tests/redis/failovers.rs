//! Servers that lose their scripts, restart or are replaced.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use rillgate::{OnStoreError, block_on};

use crate::fleet::{Cluster, QUICK_SYNC, await_sync, sentinel};
use crate::server::{PATIENT, Server, eventually};
use crate::support::*;

/// Runs `trouble` while threads are calling. None may see an error, and the store must come back.
/// A host that is idle meanwhile must see nothing at all, and afterwards share the limit again.
fn under_load(store: &str, trouble: impl FnOnce(&dyn Fn())) {
    struct Stop<'a>(&'a AtomicBool);

    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }

    let busy = strict(store, "20/hour").on_store_error(OnStoreError::Local).build().unwrap();
    let idle = limiter(&format!("{store}&lease=11s"), "20/hour");
    assert!((0..30).all(|key| admits(idle.key(format!("idle {key}").as_str()))));
    let (is_over, calls, clean) = (AtomicBool::new(false), AtomicU64::new(0), AtomicU64::new(0));
    thread::scope(|scope| {
        let _stop = Stop(&is_over);
        for is_blocking in [true, true, false] {
            let (busy, is_over, calls, clean) = (&busy, &is_over, &calls, &clean);
            scope.spawn(move || {
                while !is_over.load(SeqCst) {
                    let call = busy.key(calls.fetch_add(1, SeqCst)).decide_async();
                    let decision =
                        if is_blocking { block_on(call) } else { Task::start(call).finish() }
                            .unwrap();
                    assert!(decision.allowed());
                    if decision.degraded() {
                        clean.store(0, SeqCst)
                    } else {
                        _ = clean.fetch_add(1, SeqCst)
                    }
                    thread::sleep(ms(1));
                }
            });
        }
        eventually(|| clean.load(SeqCst) > 100);
        trouble(&|| eventually(|| busy.stats().degraded > 0));
        clean.store(0, SeqCst);
        eventually(|| clean.load(SeqCst) > 100);
    });
    for key in (0..30).map(|key| format!("after {key}")) {
        assert_eq!(
            (admitted(busy.key(&*key).cost(8), 1), admitted(idle.key(&*key).cost(4), 5)),
            (1, 3)
        );
    }
}

#[test]
fn flushed_scripts_and_a_restart_between_calls_go_unnoticed() {
    // Without either of two commands, it has to be a plain script.
    let hiding = |command| ["--rename-command", command, ""];
    let kinds: [(_, &[_]); 4] = [
        ("redis", &[]),
        ("valkey", &[]),
        ("redis", &hiding("FCALL")),
        ("valkey", &hiding("FUNCTION")),
    ];
    for (product, args) in kinds {
        let mut server = Server::start(product, args);
        let limiter = limiter(&server.url(), "3/hour");
        assert!(admits(limiter.cost(1)));
        let _ = server.try_call::<()>(&["FUNCTION", "FLUSH"]);
        server.call::<()>(&["SCRIPT", "FLUSH"]);
        assert!(admits(limiter.cost(1)));
        server.call::<()>(&["SAVE"]);
        server.restart();
        assert_eq!(admitted(limiter.cost(1), 3), 1);
    }
}

#[test]
fn a_restart_under_load_is_no_error() {
    let mut server = Server::redis();
    under_load(&server.url(), |await_outage| {
        server.kill();
        await_outage();
        server.restart();
    });
}

#[test]
fn a_sentinel_failover_under_load_is_no_error() {
    let mut master = Server::start("redis", &QUICK_SYNC);
    let replica = Server::start("redis", &["--replicaof", "127.0.0.1", &master.port.to_string()]);
    await_sync(&replica);
    let (sentinel, dead) = (sentinel(&master, ""), crate::server::free_port());
    eventually(|| {
        format!("{:?}", sentinel.call::<redis::Value>(&["SENTINEL", "REPLICAS", "main"]))
            .contains("\"ok\"")
    });
    let store =
        format!("redis+sentinel://127.0.0.1:{dead},127.0.0.1:{}/main?{PATIENT}", sentinel.port);
    let old = strict(&store, "1/hour").name("old").build().unwrap();
    assert!(admits(old.cost(1)));
    eventually(|| replica.keys().iter().filter(|key| key.contains(":old-")).count() == 2);
    under_load(&store, |await_outage| {
        master.kill();
        await_outage();
    });
    assert!(!admits(old.cost(1)));
}

#[test]
fn a_cluster_failover_under_load_is_no_error() {
    let mut cluster = Cluster::with_replica();
    under_load(&cluster.url(), |await_outage| {
        cluster.nodes[0].kill();
        await_outage();
        let promoted = format!("{} ", cluster.id(3));
        for node in &cluster.nodes[1..] {
            let has_slots = |line: &str| line.starts_with(&promoted) && line.ends_with("0-5460");
            eventually(|| node.call::<String>(&["CLUSTER", "NODES"]).lines().any(has_slots));
        }
    });
}
