//! What the vectors cannot say as data: threads, memory, Rust's types and the system clock.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

mod allocation;
mod decide_all;
mod extremes;
mod full_table;
mod growth;
mod keys;
mod pauses;
mod support;
mod system_clock;
mod threads;
