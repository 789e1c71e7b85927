//! A waiter wakes as soon as another process makes room.

use std::time::{Duration, Instant};
use std::{fs, thread};

use rillgate::{Decision, Limiter};

use crate::child::{Child, elsewhere};
use crate::counter::{Counter, eventually};
use crate::scene::{HOUR, scene};

const ROUNDS: u32 = 50;

/// A waiter also looks twice a second unasked, so without the bell the rounds would take 25 s.
const WITHOUT_THE_BELL: Duration = Duration::from_millis(500).saturating_mul(ROUNDS);

/// Many times over, blocks a waiter in another process and then lets it go.
fn hand_over<T>(block: impl Fn() -> T, unblock: impl Fn(T), wait: impl Fn()) {
    let [blocked, waiting, unblocked, woken] = [(); 4].map(|()| Counter::new());
    let waiter = Child::fork(|| {
        for round in 1..=ROUNDS.into() {
            blocked.wait_for(round);
            waiting.raise();
            wait();
            assert_eq!(unblocked.get(), round, "it did not have to wait");
            woken.raise();
        }
    });
    let start = Instant::now();
    for round in 1..=ROUNDS.into() {
        let obstacle = block();
        blocked.raise();
        waiting.wait_for(round);
        thread::sleep(Duration::from_millis(2));
        unblocked.raise();
        unblock(obstacle);
        woken.wait_for(round);
    }
    assert!(start.elapsed() < WITHOUT_THE_BELL / 3, "the waiter was left to find out by itself");
    waiter.join();
}

fn as_task<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

#[test]
fn a_release_wakes_a_semaphores_waiter() {
    scene(|scene| {
        let semaphore = scene.semaphore(1);
        for permits in [semaphore.cost(1), semaphore.key("ada")] {
            let take = || permits.try_acquire().unwrap();
            hand_over(take, drop, || drop(permits.acquire(None).unwrap()));
            hand_over(take, drop, || drop(as_task(permits.acquire_async(None)).unwrap()));
        }
    });
}

#[test]
fn a_resize_wakes_a_semaphores_waiter() {
    scene(|scene| {
        let semaphore = scene.semaphore(1);
        let wait = || drop(semaphore.key("ada").acquire(None).unwrap());
        hand_over(|| semaphore.resize(0), |()| semaphore.resize(1), wait);
    });
}

#[test]
fn a_release_wakes_a_budgets_waiter() {
    scene(|scene| {
        let budget = scene.ample_budget(1);
        let spend = || budget.key("ada").cost([("calls", 1)]).unwrap();
        let take = || spend().try_acquire().unwrap();
        hand_over(take, drop, || drop(spend().acquire(None).unwrap()));
        hand_over(take, drop, || drop(as_task(spend().acquire_async(None)).unwrap()));
    });
}

#[test]
fn a_settlement_wakes_a_budgets_waiter() {
    scene(|scene| {
        let budget = scene.budget().rate("tokens", "10/day").build().unwrap();
        let spend = || budget.cost([("tokens", 10)]).unwrap();
        hand_over(
            || spend().try_acquire().unwrap(),
            |grant| grant.settle([("tokens", 0)]).unwrap(),
            || spend().acquire(None).unwrap().refund(),
        );
    });
}

/// Checks that `unblock` wakes a thread and a task that wait behind a key's one call of the day.
fn wakes_a_rate_waiter(unblock: impl Fn(&Limiter, Decision<'_>)) {
    scene(|scene| {
        let limiter = scene.limiter("1/day");
        let call = limiter.key("ada");
        let block = || {
            limiter.set_rate("1/day").unwrap();
            limiter.clear();
            call.decide()
        };
        let unblock = |decision| unblock(&limiter, decision);
        hand_over(block, unblock, || drop(call.acquire(None).unwrap()));
        hand_over(block, unblock, || drop(as_task(call.acquire_async(None)).unwrap()));
    });
}

#[test]
fn a_refund_wakes_a_rate_waiter() {
    wakes_a_rate_waiter(|_, decision| decision.refund());
}

#[test]
fn a_reset_wakes_a_rate_waiter() {
    wakes_a_rate_waiter(|limiter, _| limiter.key("ada").reset());
}

#[test]
fn a_clear_wakes_a_rate_waiter() {
    wakes_a_rate_waiter(|limiter, _| limiter.clear());
}

#[test]
fn a_higher_rate_wakes_a_rate_waiter() {
    wakes_a_rate_waiter(|limiter, _| limiter.set_rate("2/day").unwrap());
}

#[test]
fn the_end_of_a_pause_wakes_a_rate_waiter() {
    scene(|scene| {
        let limiter = scene.limiter("1000/day");
        let wait = || drop(limiter.key("ada").acquire(None).unwrap());
        hand_over(|| limiter.pause(HOUR), |()| limiter.reset(), wait);
    });
}

#[test]
fn a_deploy_wakes_a_waiter() {
    scene(|scene| {
        let semaphore = scene.semaphore(1);
        let deploy = |capacity| elsewhere(|| drop(scene.semaphore(capacity)));
        hand_over(|| deploy(0), |()| deploy(1), || drop(semaphore.acquire(None).unwrap()));
    });
}

#[test]
fn two_processes_that_always_have_waiters_both_get_turns() {
    scene(|scene| {
        let (semaphore, turns, inside) = (scene.semaphore(1), Counter::many(2), Counter::new());
        let take_turns = |own: Counter| {
            loop {
                let _permit = semaphore.acquire(None).unwrap();
                assert_eq!(inside.raise(), 1);
                thread::sleep(Duration::from_micros(100));
                inside.set(0);
                own.raise();
            }
        };
        let process = |&own| {
            Child::fork(|| {
                thread::scope(|scope| {
                    scope.spawn(|| take_turns(own));
                    take_turns(own);
                });
            })
        };
        let processes: Vec<_> = turns.iter().map(process).collect();
        turns.iter().for_each(|own| own.wait_for(300));
        processes.into_iter().for_each(Child::kill);
    });
}

#[test]
fn no_thread_runs_before_the_first_waiter_or_long_after_the_last() {
    scene(|scene| {
        let threads = || fs::read_dir("/proc/self/task").unwrap().count();
        let usual = threads();
        let (semaphore, limiter) = (scene.semaphore(1), scene.limiter("1/50ms"));
        let _held = semaphore.acquire(None).unwrap();
        assert!(limiter.acquire(None).is_ok());
        assert_eq!(threads(), usual);
        for _ in 0..2 {
            assert!(limiter.acquire(None).is_ok());
            assert!(semaphore.acquire(Some(Duration::from_millis(10))).is_err());
            eventually(|| threads() == usual);
        }
    });
}
