//! The files behind the shared-memory store: their names, damage, room, sweeping and format.
//!
//! Each test that touches a file runs in a child process with a `/dev/shm` of its own. That takes
//! util-linux's `unshare` and `mount`, and a kernel that allows user and time namespaces.

#![cfg(all(target_os = "linux", not(any(rillgate_loom, rillgate_stepped))))]

mod damage;
mod format;
mod fuzz;
mod image;
mod names;
mod privacy;
mod reopening;
mod room;
mod sandbox;
mod specimens;
mod support;
mod sweeping;
