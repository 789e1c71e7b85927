//! Child processes that run a closure. A panic in one fails whoever joins or kills it.

use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::{Command, ExitStatus};
use std::{mem, thread};

use crate::counter::{Counter, PATIENCE};
use crate::os;

/// How many processes a [`race`] has.
pub const RACERS: u64 = 8;

/// It is killed when this is dropped, or when its parent ends.
#[must_use]
pub struct Child(libc::pid_t);

impl Child {
    pub fn fork(work: impl FnOnce()) -> Self {
        Self(os::fork().unwrap_or_else(|| {
            os::die_with_parent();
            os::exit(catch_unwind(AssertUnwindSafe(work)).is_err().into())
        }))
    }

    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().map(|child| child.id()).expect("the program starts") as libc::pid_t)
    }

    /// A child that has taken something, and does no more.
    pub fn holding<T>(take: impl FnOnce() -> T) -> Self {
        let has_taken = Counter::new();
        let child = Self::fork(|| {
            let _held = take();
            has_taken.raise();
            linger();
        });
        has_taken.wait_for(1);
        child
    }

    pub fn status(self) -> ExitStatus {
        let status = os::wait(self.0);
        mem::forget(self);
        status
    }

    #[track_caller]
    pub fn join(self) {
        let status = self.status();
        assert!(status.success(), "a child ended with {status}");
    }

    #[track_caller]
    pub fn kill(self) {
        os::signal(self.0, libc::SIGKILL);
        assert_eq!(self.status().signal(), Some(libc::SIGKILL), "a child had ended by itself");
    }

    /// Runs `work` while the child is stopped.
    #[track_caller]
    pub fn while_stopped(&self, work: impl FnOnce()) {
        os::signal(self.0, libc::SIGSTOP);
        assert!(os::wait(self.0).stopped_signal().is_some(), "a child had ended by itself");
        work();
        os::signal(self.0, libc::SIGCONT);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        os::signal(self.0, libc::SIGKILL);
        os::wait(self.0);
    }
}

/// Waits to be killed.
pub fn linger() {
    thread::sleep(2 * PATIENCE);
}

/// Runs `work` in another process, to its end.
#[track_caller]
pub fn elsewhere(work: impl FnOnce()) {
    Child::fork(work).join();
}

/// Runs `work` in several processes at once, each with its number and with what it has opened.
#[track_caller]
pub fn race<T>(open: impl Fn() -> T, work: impl Fn(u64, &T)) {
    let start = Counter::new();
    let racer = |number| {
        Child::fork(|| {
            let opened = open();
            start.meet(RACERS);
            work(number, &opened);
        })
    };
    for child in (0..RACERS).map(racer).collect::<Vec<_>>() {
        child.join();
    }
}

/// Leaves a child that outlives this process, until `end` is raised.
pub fn leave_orphan(end: Counter) {
    if os::fork().is_none() {
        os::exit(catch_unwind(|| end.wait_for(1)).is_err().into());
    }
}
