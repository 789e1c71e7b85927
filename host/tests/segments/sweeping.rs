//! Abandoned segments do not pile up, and no other is deleted.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rillgate::{Budget, CircuitBreaker, ManualClock, Semaphore};
use rustix::fs::{FlockOperation, fcntl_lock};

use crate::sandbox::{rerun, sandboxed};
use crate::support::{DAY, DIRECTORY, STORE, edit, file_of, files, overwrite, shared, spend};

const SWEEPER: &str = "RILLGATE_TEST_SWEEPER";
const HOUR: Duration = Duration::from_secs(3600);

/// Runs a test that may call [`sweep_after`].
fn with_sweepers(test: impl FnOnce()) {
    if env::var_os(SWEEPER).is_none() {
        return sandboxed(test);
    }
    spend(shared("sweeper", "1/s").store("shm://elsewhere").clock(&ManualClock::new()), 0);
}

/// Has a new process open something in another namespace, with its clock `ahead` of this one's.
fn sweep_with(ahead: Duration, prelude: &str) {
    rerun(&["--time", "--fork", &format!("--monotonic={}", ahead.as_secs())], prelude, SWEEPER);
}

/// Sweeps as if this long had gone by since the test began. With no `/proc`, the sweeper cannot
/// learn how far its clock is ahead.
fn sweep_after(time: Duration) {
    sweep_with(time, "mount -t tmpfs empty /proc");
}

fn unused(name: &str, rate: &str) -> PathBuf {
    file_of(|| spend(shared(name, rate), 1))
}

fn draft_of(segment: &Path, number: u64) -> PathBuf {
    let (stem, _shape) = segment.to_str().unwrap().rsplit_once('@').unwrap();
    format!("{stem}@draft-{number:016x}").into()
}

#[test]
fn thirty_shapes_in_turn_leave_the_last_two() {
    sandboxed(|| {
        let shape = |days| shared("api", &format!("10/{days}days"));
        for days in 1..=30 {
            assert_eq!(spend(shape(days), 1), 9);
            assert!(files().len() <= 2);
        }
        assert_eq!([29, 30, 28].map(|days| spend(shape(days), 1)), [8, 8, 9]);
    });
}

#[test]
fn new_shapes_spare_other_names_and_namespaces() {
    sandboxed(|| {
        let others = [shared("api2", "9/day"), shared("api", "9/day").store("shm://test2")];
        assert_eq!(others.clone().map(|other| spend(other, 1)), [8, 8]);
        let semaphore = file_of(|| Semaphore::builder(1).store(STORE).name("api").build());
        (1..10).for_each(|max_keys| _ = spend(shared("api", "9/day").max_keys(max_keys), 1));
        assert_eq!(others.map(|other| spend(other, 1)), [7, 7]);
        assert!(semaphore.exists());
    });
}

#[test]
fn a_segment_in_use_is_never_swept() {
    with_sweepers(|| {
        let path = unused("api", "10/s");
        sweep_after(Duration::ZERO);
        let limiter = shared("api", "10/s").build().unwrap();
        [DAY, 100 * DAY, 1000 * DAY].into_iter().for_each(sweep_after);
        assert!(path.exists());
        // Its day begins only when it is found unused.
        drop(limiter);
        sweep_after(2000 * DAY);
        assert!(path.exists());
    });
}

#[test]
fn an_unused_segment_of_any_kind_goes_after_a_day() {
    with_sweepers(|| {
        let paths = [
            unused("api", "10/s"),
            file_of(|| Semaphore::builder(1).store(STORE).name("api").build()),
            file_of(|| Budget::builder().rate("calls", "1/s").store(STORE).name("api").build()),
            file_of(|| CircuitBreaker::builder().store(STORE).name("api").build()),
        ];
        [Duration::ZERO, 23 * HOUR].into_iter().for_each(sweep_after);
        assert!(paths.iter().all(|path| path.exists()));
        sweep_after(25 * HOUR);
        assert!(!paths.iter().any(|path| path.exists()));
    });
}

#[test]
fn opening_a_segment_starts_its_day_again() {
    with_sweepers(|| {
        let path = unused("api", "10/s");
        sweep_after(Duration::ZERO);
        spend(shared("api", "10/s"), 1);
        sweep_after(25 * HOUR);
        assert!(path.exists());
    });
}

#[test]
fn a_segment_stays_for_as_long_as_its_state_matters() {
    with_sweepers(|| {
        let limiter = |name| shared(name, "10/s").burst(10).build().unwrap();
        let budget = Budget::builder().rate("calls", "1/s").store(STORE).name("budget");
        let breaker = CircuitBreaker::builder().open_for(7 * DAY).store(STORE).name("breaker");
        let paths = [
            unused("period", "10/7days"),
            unused("stacked", "10/s; 10/7days"),
            file_of(|| spend(shared("burst", "1/day").burst(7), 7)),
            file_of(|| limiter("slowed").set_rate("10/7days").unwrap()),
            file_of(|| limiter("paused").pause(7 * DAY)),
            file_of(|| limiter("banned").key("ann").pause(7 * DAY)),
            file_of(|| budget.build().unwrap().pause(7 * DAY)),
            file_of(|| breaker.build()),
        ];
        [Duration::ZERO, 7 * DAY - HOUR].into_iter().for_each(sweep_after);
        paths.iter().for_each(|path| assert!(path.exists(), "{}", path.display()));
        sweep_after(15 * DAY);
        paths.iter().for_each(|path| assert!(!path.exists(), "{}", path.display()));
    });
}

#[test]
fn a_container_whose_clock_is_ahead_sweeps_nothing_early() {
    with_sweepers(|| {
        let path = unused("api", "10/s");
        sweep_after(Duration::ZERO);
        sweep_with(100 * DAY, "true");
        assert!(path.exists());
    });
}

#[test]
fn a_draft_goes_unless_its_maker_is_alive() {
    with_sweepers(|| {
        let segment = unused("api", "10/s");
        let drafts @ [empty, whole, live] = &[1, 2, 3].map(|number| draft_of(&segment, number));
        edit(empty);
        std::fs::copy(&segment, whole).unwrap();
        let maker = edit(live);
        fcntl_lock(&maker, FlockOperation::NonBlockingLockExclusive).unwrap();
        sweep_after(Duration::ZERO);
        assert_eq!(drafts.each_ref().map(|path| path.exists()), [false, false, true]);
        assert!(segment.exists());
    });
}

#[test]
fn a_limiter_named_draft_is_not_litter() {
    with_sweepers(|| {
        assert_eq!(spend(shared("draft", "10/day"), 1), 9);
        sweep_after(Duration::ZERO);
        assert_eq!(spend(shared("draft", "10/day"), 1), 8);
    });
}

#[test]
fn files_that_are_not_segments_are_left_alone() {
    with_sweepers(|| {
        let paths = ["rillgate.notes", "other@draft-1"].map(|it| Path::new(DIRECTORY).join(it));
        paths.iter().for_each(|path| overwrite(path, 0, &[7; 4096]));
        [Duration::ZERO, 100 * DAY].into_iter().for_each(sweep_after);
        assert!(paths.iter().all(|path| std::fs::read(path).unwrap() == [7; 4096]));
    });
}
