//! A test's own process and namespace.
//!
//! The test program runs itself again for each test, so that a fork copies nothing of any other,
//! and its store is removed however it ends.

use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use rillgate::{
    Algorithm, BreakerBuilder, Budget, BudgetBuilder, Builder, CircuitBreaker, Limiter,
    ManualClock, Semaphore, remove_store,
};

use crate::child::Child;
use crate::counter::Counter;
use crate::os;

const STORE: &str = "RILLGATE_TEST_STORE";
const GUEST: &str = "RILLGATE_TEST_GUEST";

/// When a test that hangs is ended.
const LONGEST_SECONDS: u32 = 150;

pub const SECOND: Duration = Duration::from_secs(1);
pub const HOUR: Duration = Duration::from_secs(3600);

pub struct Scene {
    pub store: String,
    /// Counters that guests share too. They are kept in the standard input.
    pub common: [Counter; 2],
}

pub fn scene(test: impl FnOnce(&Scene)) {
    scene_with_guest(|_| (), test);
}

/// A scene in which [`Scene::guest`] starts a fresh program that runs `guest`.
pub fn scene_with_guest(guest: impl FnOnce(&Scene), test: impl FnOnce(&Scene)) {
    let Ok(store) = env::var(STORE) else { return supervise() };
    os::die_with_parent();
    os::die_in(LONGEST_SECONDS);
    let common = Counter::in_file(io::stdin().as_fd(), 2);
    let scene = Scene { store, common: [common[0], common[1]] };
    if env::var_os(GUEST).is_some() { guest(&scene) } else { test(&scene) }
}

fn supervise() {
    let store = format!("shm://test-processes-{:016x}", fastrand::u64(..));
    let output = this_test(&[]).env(STORE, &store).stdin(os::memory_file()).output().unwrap();
    remove_store(&store).unwrap();
    let [report, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && report.contains("1 passed"), "{}\n{errors}", output.status);
}

/// The command that runs this test alone, under `env` and any other `wrapper`.
fn this_test(wrapper: &[&str]) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", "--test-threads=2"]);
    command.arg(thread::current().name().expect("a test's thread has its name"));
    command
}

impl Scene {
    /// Starts the guest, under a command such as `unshare` or under none.
    pub fn guest(&self, wrapper: &[&str]) -> Child {
        Child::spawn(this_test(wrapper).env(GUEST, "1").stdout(Stdio::null()))
    }

    pub fn builder(&self, rate: &str) -> Builder {
        Limiter::builder(rate).store(&self.store).name("limiter")
    }

    pub fn limiter(&self, rate: &str) -> Limiter {
        self.builder(rate).build().unwrap()
    }

    /// A limiter of `count` a second, whose clock stands still long after it was made.
    pub fn frozen(&self, algorithm: Algorithm, count: u64) -> Limiter {
        let clock = ManualClock::new();
        let builder = with_algorithm(self.builder(&format!("{count}/s")), algorithm);
        let limiter = builder.name(algorithm.name()).clock(&clock).build().unwrap();
        clock.set(HOUR);
        limiter
    }

    pub fn semaphore(&self, capacity: u64) -> Semaphore {
        Semaphore::builder(capacity).store(&self.store).name("semaphore").build().unwrap()
    }

    pub fn budget(&self) -> BudgetBuilder {
        Budget::builder().store(&self.store).name("budget")
    }

    /// A budget of calls, of which only `concurrency` ever runs out.
    pub fn ample_budget(&self, concurrency: u64) -> Budget {
        self.budget().rate("calls", "1000000/day").concurrency(concurrency).build().unwrap()
    }

    pub fn breaker(&self) -> BreakerBuilder {
        CircuitBreaker::builder().store(&self.store).name("breaker")
    }
}

pub fn with_algorithm(builder: Builder, algorithm: Algorithm) -> Builder {
    match algorithm {
        Algorithm::SmoothWarmingUp => builder.algorithm(algorithm).warmup(SECOND),
        _ => builder.algorithm(algorithm),
    }
}

/// How many calls a [frozen](Scene::frozen) limiter admits for a key.
pub fn allowance(algorithm: Algorithm, count: u64) -> u64 {
    match algorithm {
        Algorithm::LeakyBucket | Algorithm::SmoothWarmingUp => 1,
        // A second's worth is stored, and the next caller pays for one more.
        Algorithm::SmoothBursty => count + 1,
        _ => count,
    }
}

/// How many of some tries succeed.
pub fn admitted(tries: u64, mut attempt: impl FnMut() -> bool) -> u64 {
    (0..tries).filter(|_| attempt()).count() as u64
}
