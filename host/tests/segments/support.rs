//! Limiters on a shared store, and their files.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rillgate::{Algorithm, Builder, Call, ConfigError, Limiter, ManualClock};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub const STORE: &str = "shm://test";
pub const DIRECTORY: &str = "/dev/shm";

pub const SECOND: Duration = Duration::from_secs(1);
pub const DAY: Duration = Duration::from_secs(86_400);

/// A limiter on the system clock.
pub fn shared(name: &str, rate: &str) -> Builder {
    Limiter::builder(rate).store(STORE).name(name)
}

/// A limiter on a manual clock, with the options that `algorithm` requires.
pub fn manual(name: &str, rate: &str, algorithm: Algorithm, clock: &ManualClock) -> Builder {
    let builder = shared(name, rate).algorithm(algorithm).clock(clock);
    if algorithm == Algorithm::SmoothWarmingUp { builder.warmup(SECOND) } else { builder }
}

/// Opens a limiter, takes `cost` and closes it. It returns what then remains.
#[track_caller]
pub fn spend(builder: Builder, cost: u64) -> u64 {
    let limiter = builder.build().unwrap();
    assert!(limiter.cost(cost).try_acquire());
    limiter.peek().remaining()
}

/// How many of `tries` are admitted.
pub fn admitted(call: Call<'_>, tries: usize) -> usize {
    (0..tries).filter(|_| call.try_acquire()).count()
}

/// Everything in shared memory.
pub fn files() -> BTreeSet<PathBuf> {
    fs::read_dir(DIRECTORY).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The one file that `work` adds.
#[track_caller]
pub fn file_of<T>(work: impl FnOnce() -> T) -> PathBuf {
    let before = files();
    work();
    let added: Vec<_> = files().difference(&before).cloned().collect();
    let [path] = added.try_into().expect("one new file");
    path
}

/// How much memory a file takes.
pub fn bytes_of(path: &Path) -> u64 {
    path.metadata().unwrap().blocks() * 512
}

/// Opens a file for writing, or makes one that is private.
pub fn edit(path: &Path) -> File {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path).unwrap()
}

pub fn overwrite(path: &Path, offset: u64, bytes: &[u8]) {
    edit(path).write_all_at(bytes, offset).unwrap();
}

/// Checks that the store was found unavailable, for a reason that has these `words`.
#[track_caller]
pub fn assert_unavailable(result: Result<impl Debug, ConfigError>, words: &str) {
    let error = result.expect_err(words);
    let text = error.to_string();
    assert!(error.is_store_unavailable() && text.contains(STORE), "{text}");
    assert!(text.contains(words), "{text:?} does not say {words:?}");
}

/// Runs `work` with one of the process's limits lowered.
pub fn with_limit<T>(resource: Resource, most: u64, work: impl FnOnce() -> T) -> T {
    let usual = getrlimit(resource);
    setrlimit(resource, Rlimit { current: Some(most), ..usual }).unwrap();
    let result = work();
    setrlimit(resource, usual).unwrap();
    result
}
