//! Waiting on rate limiters, semaphores and budgets.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

mod budget;
mod budget_errors;
mod budget_waiting;
mod cancellation;
mod executor;
mod order;
mod pace;
mod random;
mod rates;
mod semaphore;
mod subject;
#[allow(dead_code, reason = "the limiter's tests use the rest")]
#[path = "../limiter/support.rs"]
mod support;
mod threads;
mod wakers;
mod waking;
