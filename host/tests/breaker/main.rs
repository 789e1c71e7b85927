//! Circuit breakers, and the calls that they guard.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

mod control;
mod guarded;
mod keys;
mod model;
mod options;
mod probes;
mod support;
mod trips;
