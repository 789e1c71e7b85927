//! A waiter that is stopped as it joins and leaves a line, mostly with the line's lock held.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;

use rillgate::{Algorithm, Budget, Limiter, ManualClock, Method, Permit, Spend};

use crate::permits::Pool;
use crate::steps::{KEYS, Key, SECRET, Script, TABLE, without_blocking};
use crate::stop::{Ending, stop_at};

/// Joins a line, is polled again, and gives up.
fn wait_and_leave(wait: impl Future) {
    let mut wait = pin!(wait);
    for _ in 0..2 {
        assert!(wait.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    }
}

fn assert_left(waiters: u64, ending: Ending) {
    assert!(waiters == 0 || waiters == 1 && ending == Ending::NeverResumes);
}

#[test]
fn a_stopped_waiter_blocks_no_decision_of_a_limiter() {
    fn call((limiter, key): &(Limiter, Key)) -> rillgate::Call<'_> {
        key.map_or(limiter.cost(1), |key| limiter.key(key))
    }
    fn used_up(key: Key, rate: &str, algorithm: Algorithm) -> (Limiter, Key) {
        let builder = Limiter::builder(rate).algorithm(algorithm).clock(&ManualClock::new());
        let subject = (builder.rig(TABLE, SECRET).build().unwrap(), key);
        assert!(call(&subject).cost(2).try_acquire());
        subject
    }
    let bucket: fn(Key) -> _ = |key| used_up(key, "2/s", Algorithm::TokenBucket);
    let windows: fn(Key) -> _ = |key| used_up(key, "2/s; 9/minute", Algorithm::SlidingWindow);
    for prepare in [bucket, windows] {
        Script {
            prepare,
            victim: |it| wait_and_leave(call(it).acquire_async(None)),
            others: |it| {
                assert!(!call(it).try_acquire() && !call(it).decide().allowed());
                assert!(!call(it).peek().allowed());
                let other = it.0.key("other");
                assert!(other.try_acquire() && other.decide().allowed() && !other.try_acquire());
            },
            check: |it, ending| assert_left(it.0.stats().waiters, ending),
        }
        .play(KEYS);
    }
}

/// A waiter for a key whose only permit is held.
const WAITER: Script<Pool> = Script {
    prepare: |key| drained(Pool::fixed(key, 1)),
    victim: |pool| wait_and_leave(pool.permits().acquire_async(None)),
    others: |pool| {
        assert!(pool.permits().try_acquire().is_none());
        assert_eq!(pool.permits().available(), 0);
        (0..2).for_each(|_| pool.semaphore.key("other").try_acquire().unwrap().release());
    },
    check: |pool, ending| assert_left(pool.semaphore.waiters(), ending),
};

fn drained(pool: Pool) -> Pool {
    assert_eq!(pool.drain(), 1);
    pool
}

#[test]
fn a_stopped_waiter_blocks_no_try_of_a_semaphore_and_no_release_of_another_key() {
    WAITER.play(KEYS);
}

/// The release raises the limit, and may then be held up as it wakes the line.
#[test]
fn a_stopped_waiter_does_not_keep_the_permit_of_another_key_from_an_adaptive_limit() {
    fn try_other(pool: &Pool) -> Option<Permit<'static>> {
        pool.semaphore.key("other").cost(2).try_acquire().map(Permit::into_owned)
    }
    thread_local!(static RELEASER: RefCell<Option<thread::JoinHandle<()>>> = RefCell::default());
    Script {
        prepare: |key| drained(Pool::adaptive(key, Method::Aimd, 1)),
        victim: |pool| wait_and_leave(pool.permits().cost(5).acquire_async(None)),
        others: |pool| {
            let permit = try_other(pool).unwrap();
            RELEASER.set(Some(thread::spawn(|| permit.release())));
            // On a thread of its own, so that its steps are not counted against the budget.
            let semaphore = pool.semaphore.clone();
            let watch = move || {
                while semaphore.key("other").available() < 2 {
                    thread::yield_now();
                }
            };
            thread::spawn(watch).join().unwrap();
        },
        check: |_, ending| {
            let releaser = RELEASER.take().filter(|_| ending == Ending::Resumes);
            releaser.into_iter().for_each(|it| it.join().unwrap());
        },
    }
    .play(KEYS);
}

/// A budget whose only call is in flight.
fn busy_budget(key: Key) -> (Budget, Key) {
    let builder = Budget::builder().rate("calls", "9/s").concurrency(1).clock(&ManualClock::new());
    let subject = (builder.rig(TABLE, SECRET).build().unwrap(), key);
    std::mem::forget(spend(&subject).try_acquire().unwrap());
    subject
}

fn spend((budget, key): &(Budget, Key)) -> Spend<'_> {
    let costs = [("calls", 1)];
    key.map_or_else(|| budget.cost(costs), |key| budget.key(key).cost(costs)).unwrap()
}

#[test]
fn a_stopped_waiter_blocks_no_try_of_a_budget() {
    Script {
        prepare: busy_budget,
        victim: |it| wait_and_leave(spend(it).acquire_async(None)),
        others: |it| {
            assert!(spend(it).try_acquire().is_none());
            assert!(spend(&(it.0.clone(), Some("other"))).try_acquire().is_some());
        },
        check: |it, ending| assert_left(it.0.waiters(), ending),
    }
    .play(KEYS);
}

/// Stops `decide` at each step. A rival then decides, and `wait` is stopped at each of its steps
/// on another thread, where it stays until `decide` has finished.
fn finish_past_a_waiter<S: Clone + Send + 'static>(
    prepare: fn() -> S,
    decide: fn(&S),
    wait: fn(&S),
) {
    let play = move |step, waiters_step| {
        let (subject, (report, reports)) = (prepare(), mpsc::channel());
        let shared = subject.clone();
        let others = move || {
            decide(&shared);
            let (shared, (stop, stopped)) = (shared.clone(), mpsc::channel());
            let (resume, resumed) = mpsc::channel::<()>();
            let stand = move || _ = (stop.send(()), resumed.recv());
            let waiter = move || stop_at(waiters_step, Ending::Resumes, || wait(&shared), stand);
            report.send((resume, thread::spawn(waiter))).unwrap();
            let _ = stopped.recv();
        };
        stop_at(step, Ending::Resumes, || decide(&subject), others);
        reports.try_recv().is_ok_and(|(resume, waiter)| {
            drop(resume);
            waiter.join().unwrap()
        })
    };
    without_blocking(move || {
        let stops = |step| (0..).take_while(|&waiters_step| play(step, waiters_step)).count();
        assert!((0..).take_while(|&step| stops(step) > 0).count() > 0, "nothing was stopped");
    });
}

#[test]
fn a_stopped_waiter_blocks_no_try_of_a_budget_that_was_already_under_way() {
    finish_past_a_waiter(
        || busy_budget(None),
        |it| assert!(spend(it).try_acquire().is_none()),
        |it| wait_and_leave(spend(it).acquire_async(None)),
    );
}

/// The call takes from the first limit, loses the last unit of the second, and gives back.
#[test]
fn a_stopped_waiter_blocks_no_stacked_call_that_is_being_undone() {
    let prepare = || {
        let builder = Limiter::builder("9/s; 2/minute").algorithm(Algorithm::FixedWindow);
        let limiter = builder.clock(&ManualClock::new()).rig(TABLE, SECRET).build().unwrap();
        assert!(limiter.try_acquire());
        limiter
    };
    let wait = |it: &Limiter| wait_and_leave(it.cost(2).acquire_async(None));
    finish_past_a_waiter(prepare, |it| _ = it.try_acquire(), wait);
    finish_past_a_waiter(prepare, |it| _ = it.decide(), wait);
}
