//! Measures what a decision costs a Redis server.

#[path = "../../tests/redis/server.rs"]
#[allow(dead_code)]
mod server;

use std::sync::Arc;
use std::time::{Duration, Instant};

use rillgate::{Algorithm, Builder, Limiter, ManualClock, OnStoreError};
use server::{Server, eventually};

use crate::timing::Report;

const ROUND: Duration = Duration::from_millis(500);
const KEYS: u32 = 10_000;
const DAY: Duration = Duration::from_secs(86_400);

/// The processor time that a server has used, in its own code and in the kernel, in microseconds.
fn used(server: &Server) -> f64 {
    let info: String = server.call(&["INFO", "cpu"]);
    let times = info.lines().filter_map(|line| line.split_once(':'));
    let own = times.filter(|(name, _)| matches!(*name, "used_cpu_sys" | "used_cpu_user"));
    own.map(|(_, seconds)| seconds.parse::<f64>().expect("a number") * 1e6).sum()
}

fn open(builder: Builder, server: &Server) -> Limiter {
    let builder = builder.store(&server.url()).name(&fastrand::u64(..).to_string());
    builder.on_store_error(OnStoreError::Raise).build().expect("the options are valid")
}

/// The server's time for each decision of some tasks on one thread, and how many they make a second.
fn load(limiter: &Limiter, server: &Server, callers: u32) -> String {
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("a runtime");
    assert!(limiter.try_acquire());
    let (limiter, before, start) = (Arc::new(limiter.clone()), used(server), Instant::now());
    let caller = |number| {
        let limiter = limiter.clone();
        runtime.spawn(async move {
            let mut calls = 0;
            while start.elapsed() < ROUND {
                let key = (calls * callers + number) % KEYS;
                assert_eq!(limiter.key(key).try_acquire_async().await, Ok(true));
                calls += 1;
            }
            f64::from(calls)
        })
    };
    let tasks = Vec::from_iter((0..callers).map(caller));
    let calls: f64 = tasks.into_iter().map(|task| runtime.block_on(task).expect("no panic")).sum();
    let speed = calls / start.elapsed().as_secs_f64();
    format!("{:.1} µs, {:.0}k/s", (used(server) - before) / calls, speed / 1e3)
}

/// The server's time for each call of a key that stays full, with its calls evenly spread.
fn full(algorithm: Algorithm, count: u32, server: &Server) -> String {
    let clock = ManualClock::new();
    let builder = Limiter::builder(&format!("{count}/day")).algorithm(algorithm).clock(&clock);
    let limiter = open(builder, server);
    let steps = count.min(1000);
    for _ in 0..steps {
        clock.advance(DAY / steps);
        assert!(limiter.cost((count / steps).into()).charge().allowed());
    }
    let (before, calls) = (used(server), 5000);
    for _ in 0..calls {
        clock.advance(DAY / count);
        assert!(limiter.charge().allowed());
    }
    format!("{:.1} µs", (used(server) - before) / f64::from(calls))
}

pub fn run(report: &Report) {
    if !report.wants("redis, server") {
        return;
    }
    let (alone, node) = (Server::redis(), Server::start("redis", &["--cluster-enabled", "yes"]));
    node.call::<()>(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]);
    eventually(|| node.call::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok"));

    report.table(&["The server's time", "One caller", "64 callers", "64 callers, in a cluster"]);
    let rate = |algorithm| Limiter::builder("1_000_000/s").algorithm(algorithm);
    let cases = [
        ("`sliding_window`", rate(Algorithm::SlidingWindow)),
        ("`fixed_window`", rate(Algorithm::FixedWindow)),
        ("`token_bucket`", rate(Algorithm::TokenBucket)),
        ("`smooth_warming_up`", rate(Algorithm::SmoothWarmingUp).warmup(Duration::from_secs(1))),
        ("two stacked windows", Limiter::builder("1_000_000/s; 1_000_000/minute")),
    ];
    for (case, builder) in cases {
        let cells = [(&alone, 1), (&alone, 64), (&node, 64)]
            .map(|(server, callers)| load(&open(builder.clone(), server), server, callers));
        println!("| {case} | {} |", cells.join(" | "));
    }

    report.table(&["A full window, one caller", "70 a day", "70,000 a day"]);
    for algorithm in [Algorithm::SlidingWindow, Algorithm::SlidingLog] {
        let cells = [70, 70_000].map(|count| full(algorithm, count, &alone));
        println!("| `{algorithm}` | {} |", cells.join(" | "));
    }
}
