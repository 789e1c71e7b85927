//! The thread that runs a breaker's listeners once Redis has answered.
//!
//! They are the program's code, so whoever landed the flight must not run them: that may be a caller
//! who holds a lock that they take, or the thread that every other call and renewal waits for.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use super::lock;
use crate::process::{self, PerProcess};

#[derive(Default)]
struct Backlog {
    sequels: VecDeque<Box<dyn FnOnce() + Send>>,
    has_thread: bool,
}

static BACKLOG: PerProcess<Mutex<Backlog>> = PerProcess::empty();

/// Runs `sequel` soon, after those that came before it.
pub fn defer(sequel: impl FnOnce() + Send + 'static) {
    let mut backlog = lock(BACKLOG.get(Mutex::default));
    backlog.sequels.push_back(Box::new(sequel));
    if !std::mem::replace(&mut backlog.has_thread, true) {
        drop(backlog);
        if !process::spawn(c"rillgate-listen", work) {
            work();
        }
    }
}

fn work() {
    loop {
        let mut backlog = lock(BACKLOG.get(Mutex::default));
        let Some(sequel) = backlog.sequels.pop_front() else {
            backlog.has_thread = false;
            return;
        };
        drop(backlog);
        let _ = catch_unwind(AssertUnwindSafe(sequel));
    }
}
