//! The Redis store, against real servers.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

#[path = "../replay/format.rs"]
#[allow(dead_code)]
mod format;
#[path = "../replay/guava.rs"]
mod guava;
#[path = "../replay/hosted.rs"]
#[allow(dead_code)]
mod hosted;
#[path = "../replay/run.rs"]
mod run;
mod server;
mod vectors;
