//! All processes agree on the time. The wall clock, which no namespace moves, is the judge.

use std::time::{Duration, SystemTime};
use std::{fs, thread};

use rillgate::{Algorithm, Limiter};

use crate::child::elsewhere;
use crate::os;
use crate::scene::{HOUR, SECOND, Scene, scene, scene_with_guest};

/// What the wall clock may be slewed by during a test.
const SLACK: Duration = Duration::from_millis(5);

const FAR_AHEAD: &[&str] = &["unshare", "-Ur", "-T", "--monotonic", "100000", "--kill-child"];

fn wall() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

fn open(scene: &Scene, rate: &str, algorithm: Algorithm) -> Limiter {
    scene.builder(rate).algorithm(algorithm).name(algorithm.name()).build().unwrap()
}

/// The earliest and the latest that a wait which starts now may end, by the wall clock.
fn end_of(wait: impl FnOnce() -> Option<Duration>) -> (Duration, Duration) {
    let (before, wait, after) = (wall(), wait().unwrap(), wall());
    (before + wait - SLACK, after + wait + SLACK)
}

/// The first visitor takes the hour's one token. Each checks when the next is due, and that an
/// hour's window ends on the hour.
fn visit(scene: &Scene) {
    let bucket = open(scene, "1/hour", Algorithm::TokenBucket);
    let [before, after] = scene.common;
    if before.get() == 0 {
        before.set(wall().as_nanos() as u64);
        assert!(bucket.try_acquire());
        after.set(wall().as_nanos() as u64);
    }
    let (earliest, latest) = end_of(|| bucket.decide().retry_after());
    let [soonest_due, last_due] = scene.common.map(|it| Duration::from_nanos(it.get()) + HOUR);
    assert!(earliest <= last_due && soonest_due <= latest, "{earliest:?} is not {last_due:?}");

    let window = open(scene, "100/hour", Algorithm::FixedWindow);
    let (earliest, latest) = end_of(|| window.decide().reset_after());
    assert_ne!(earliest.as_secs() / 3600, latest.as_secs() / 3600, "it ends at {earliest:?}");
}

#[test]
fn programs_that_start_seconds_apart_agree() {
    scene_with_guest(visit, |scene| {
        for _ in 0..2 {
            visit(scene);
            thread::sleep(SECOND);
            scene.guest(&[]).join();
        }
    });
}

#[test]
fn a_program_in_a_time_namespace_agrees_with_its_host() {
    scene_with_guest(visit, |scene| {
        visit(scene);
        scene.guest(FAR_AHEAD).join();
        visit(scene);
    });
}

#[test]
fn a_host_agrees_with_a_creator_in_a_time_namespace() {
    scene_with_guest(visit, |scene| {
        scene.guest(FAR_AHEAD).join();
        visit(scene);
    });
}

#[test]
fn a_child_that_is_forked_into_a_time_namespace_agrees_with_its_parent() {
    scene(|scene| {
        let limiter = scene.limiter("1/hour");
        assert!(limiter.try_acquire());
        elsewhere(|| {
            os::unshare_time();
            fs::write("/proc/self/timens_offsets", "monotonic 100000 0").unwrap();
            elsewhere(|| {
                // The clock is not asked again while the processor's counter fills in.
                thread::sleep(SECOND / 5);
                assert!(!limiter.try_acquire(), "two calls went in one hour");
            });
        });
    });
}
