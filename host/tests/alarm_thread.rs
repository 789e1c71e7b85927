//! No thread exists while nothing waits. This counts the process's threads, so it is a program of
//! its own with one test.

#![cfg(all(target_os = "linux", not(any(rillgate_loom, rillgate_stepped))))]

use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rillgate::{Budget, Limiter, ManualClock, Semaphore};

fn threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

fn await_threads(count: usize) {
    let started = Instant::now();
    while threads() != count {
        assert!(started.elapsed() < Duration::from_secs(60), "the alarm thread has not ended");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Polls a future once, and returns it still waiting.
fn waiting(future: impl Future) -> impl Sized {
    let mut future = Box::pin(future);
    assert!(future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    future
}

#[test]
fn the_alarm_thread_lives_only_while_something_waits_for_the_system_clock() {
    let before = threads();
    let (hourly, semaphore) = (Limiter::new("1/hour").unwrap(), Semaphore::new(1));
    let budget = Budget::builder().rate("calls", "1/hour").build().unwrap();
    let manual = Limiter::builder("1/hour").clock(&ManualClock::new()).build().unwrap();
    assert!(hourly.acquire(None).is_ok() && !hourly.try_acquire() && manual.try_acquire());
    let _held = (semaphore.acquire(None), budget.cost([("calls", 1)]).unwrap().acquire(None));
    let _timeless = (waiting(semaphore.acquire_async(None)), waiting(manual.acquire_async(None)));
    assert_eq!(threads(), before);

    let waiters = [(); 3].map(|()| waiting(hourly.acquire_async(Some(Duration::from_secs(999)))));
    assert_eq!(threads(), before + 1);
    drop(waiters);
    await_threads(before);

    // It starts again for a wait that runs its course, and ends after that too.
    let quick = Limiter::builder("20/s").burst(1).build().unwrap();
    assert!((0..3).all(|_| quick.acquire(None).is_ok()));
    await_threads(before);
}
