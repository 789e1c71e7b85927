//! Runs a test again in a child process, on a `/dev/shm` that nobody else can see.
//!
//! So runs never clash, nothing is left behind, and a signal or an endless loop fails one test.

use std::process::Command;
use std::{env, thread};

const INSIDE: &str = "RILLGATE_TEST_SANDBOX";

/// How much shared memory a container has by default, and so a sandbox.
pub const ROOM: u64 = 64 << 20;

/// Runs `test`, which must be all that the calling test does, on an empty `/dev/shm`.
pub fn sandboxed(test: impl FnOnce()) {
    enter(&["--map-root-user"], test);
}

/// The same, where files can be given to user 1. Unless run by root, that takes `newuidmap` and a
/// range in `/etc/subuid` and `/etc/subgid`.
pub fn sandboxed_with_other_users(test: impl FnOnce()) {
    let is_root = rustix::process::geteuid().is_root();
    enter(if is_root { &[] } else { &["--map-root-user", "--map-auto"] }, test);
}

fn enter(options: &[&str], test: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    rerun(options, &format!("mount -t tmpfs -o size={ROOM} sandbox /dev/shm"), INSIDE);
}

/// Runs the calling test in a child that has the variable `role` set, and fails if that does.
///
/// The child has mounts of its own and `unshare`'s other `options`, and first runs `prelude`.
pub fn rerun(options: &[&str], prelude: &str, role: &str) {
    let test = thread::current().name().expect("a test's thread has its name").to_owned();
    let output = Command::new("timeout")
        .args(["--signal=KILL", "120", "unshare", "--mount"])
        .args(options)
        .args(["sh", "-c", &format!("{prelude} && exec \"$@\""), "sh"])
        .arg(env::current_exe().unwrap())
        .args(["--exact", &test, "--nocapture"])
        .env(role, "1")
        .output()
        .expect("these tests need coreutils' `timeout`");
    let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let lines: Vec<_> = out.lines().filter(|line| !line.is_empty()).collect();
    println!("{}", lines[lines.len().saturating_sub(30)..].join("\n"));
    assert!(
        output.status.success() && out.contains("1 passed"),
        "the child under `unshare --mount {}` ended with {}:\n{errors}",
        options.join(" "),
        output.status,
    );
}
