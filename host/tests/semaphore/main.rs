//! Semaphores that are not waited for, with a fixed capacity and an adaptive one.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

mod adaptive;
mod overload;
mod permits;
mod simulation;
