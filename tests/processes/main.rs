//! The shared store, with real processes.
//!
//! Each test is a [`scene`], which has a process and a namespace to itself.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]
#![cfg(target_os = "linux")]

mod child;
mod counter;
mod crew;
mod os;
mod scene;

mod controls;
mod deploys;
mod exact;
mod forks;
mod holders;
mod kills;
mod starts;
mod system_calls;
mod time;
mod waking;
