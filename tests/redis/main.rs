//! The Redis store, against real servers.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

mod access;
mod batches;
mod breaker_traces;
mod breakers;
mod changes;
#[path = "../processes/child.rs"]
#[allow(dead_code)]
mod child;
mod cluster;
#[path = "../model/config.rs"]
#[allow(dead_code)]
mod config;
#[path = "../processes/counter.rs"]
#[allow(dead_code)]
mod counter;
mod failovers;
mod fleet;
mod forks;
#[path = "../replay/format.rs"]
#[allow(dead_code)]
mod format;
mod gateway;
#[path = "../replay/guava.rs"]
mod guava;
#[path = "../replay/hosted.rs"]
#[allow(dead_code)]
mod hosted;
mod layout;
mod limits;
mod long_logs;
#[path = "../processes/os.rs"]
#[allow(dead_code)]
mod os;
mod outages;
mod permits;
#[path = "../model/run.rs"]
#[allow(dead_code)]
mod play;
mod proxy;
mod range;
#[path = "../replay/run.rs"]
mod run;
mod server;
mod support;
mod tls;
mod traces;
mod traces_doubt;
mod traces_permits;
mod vectors;
mod waiting;
