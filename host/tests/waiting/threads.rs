//! Real threads, the system clock and tokio.
//!
//! A lost wake-up would hang, so each test runs against a deadline that no slowness should reach.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{panic, thread};

use rillgate::{Algorithm, Budget, Limiter, Rejected, Semaphore};

use crate::executor::ms;
use crate::subject::{KEYS, call, permits};
use crate::support::{MINUTE, builder, manual, race};

fn must_end(test: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _running = running;
        test();
    });
    assert_eq!(ended.recv_timeout(2 * MINUTE), Err(RecvTimeoutError::Disconnected), "it hangs");
    thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
}

/// Counts `cost` as in use for a moment, and checks that no more than `most` is.
fn occupy(in_use: &AtomicU64, cost: u64, most: u64) {
    assert!(in_use.fetch_add(cost, Ordering::SeqCst) + cost <= most);
    thread::yield_now();
    in_use.fetch_sub(cost, Ordering::SeqCst);
}

#[test]
fn threads_that_hand_permits_round_lose_no_wake_up() {
    must_end(|| {
        for (threads, key) in [2, 6].into_iter().flat_map(|it| KEYS.map(|key| (it, key))) {
            let (semaphore, in_use) = (Semaphore::new(3), AtomicU64::new(0));
            race(threads, |number| {
                let mut random = fastrand::Rng::with_seed(number as u64);
                for _ in 0..3000 {
                    let cost = random.u64(1..=3);
                    let timeout = (random.u8(..4) == 0).then(|| Duration::from_micros(20));
                    match permits(&semaphore, key, cost).acquire(timeout) {
                        Ok(_permit) => occupy(&in_use, cost, 3),
                        Err(why) => assert!(timeout.is_some(), "{why}"),
                    }
                }
                0
            });
            assert_eq!((permits(&semaphore, key, 1).available(), semaphore.waiters()), (3, 0));
        }
    });
}

#[test]
fn threads_that_only_refunds_can_wake_lose_no_wake_up() {
    must_end(|| {
        for algorithm in [Algorithm::FixedWindow, Algorithm::SlidingWindow, Algorithm::TokenBucket]
        {
            for (rate, key) in ["1/hour", "1/hour; 1/day"].into_iter().zip(KEYS) {
                let ((limiter, _frozen), in_use) = (manual(rate, algorithm), AtomicU64::new(0));
                race(3, |_| {
                    for _ in 0..2000 {
                        let decision = call(&limiter, key, 1).acquire(None).unwrap();
                        occupy(&in_use, 1, 1);
                        decision.refund();
                    }
                    0
                });
                assert!(call(&limiter, key, 1).try_acquire());
            }
        }
    });
}

#[test]
fn threads_that_share_a_budget_lose_no_wake_up() {
    must_end(|| {
        let budget = Budget::builder().rate("units", builder("4/hour", Algorithm::TokenBucket));
        let budget = budget.concurrency(2).clock(&Default::default()).build().unwrap();
        let (units, places) = (AtomicU64::new(0), AtomicU64::new(0));
        race(4, |number| {
            let cost = 1 + number as u64 % 3;
            for _ in 0..2000 {
                let grant = budget.cost([("units", cost)]).unwrap().acquire(None).unwrap();
                occupy(&units, cost, 4);
                occupy(&places, 1, 2);
                grant.refund();
            }
            0
        });
        assert_eq!((budget.remaining("units"), budget.in_flight()), (Ok(4), 0));
    });
}

#[test]
fn a_clock_that_moves_while_a_thread_goes_to_sleep_still_wakes_it() {
    must_end(|| {
        let (limiter, clock) = manual("1/s", Algorithm::FixedWindow);
        let passed = AtomicU64::new(0);
        race(2, |number| {
            for turn in 1..=3000 {
                if number == 0 {
                    limiter.acquire(None).unwrap();
                    passed.store(turn, Ordering::SeqCst);
                } else {
                    while passed.load(Ordering::SeqCst) < turn {
                        thread::yield_now();
                    }
                    clock.advance(ms(1000));
                }
            }
            0
        });
    });
}

#[test]
fn threads_on_the_system_clock_all_go_and_none_early() {
    must_end(|| {
        for algorithm in Algorithm::ALL {
            let started = Instant::now();
            let limiter = builder("1/5ms", algorithm).build().unwrap();
            assert_eq!(race(4, |_| (0..3).filter(|_| limiter.acquire(None).is_ok()).count()), 12);
            // Eleven gaps, of which an aligned window may cut the first short.
            assert!(started.elapsed() >= ms(49), "{algorithm}");
        }
    });
}

#[test]
fn a_short_timeout_rings_while_a_long_one_is_set() {
    must_end(|| {
        let semaphore = Semaphore::new(0);
        thread::scope(|scope| {
            scope.spawn(|| drop(semaphore.acquire(Some(60 * MINUTE)).unwrap()));
            while semaphore.waiters() == 0 {
                thread::yield_now();
            }
            let started = Instant::now();
            assert_eq!(semaphore.acquire(Some(ms(30))).unwrap_err(), Rejected::ConcurrencyLimited);
            let waited = started.elapsed();
            semaphore.resize(1);
            assert!(waited >= ms(29));
        });
    });
}

#[test]
fn tasks_can_be_spawned_on_tokio_and_cancelled_by_it() {
    async fn work(limiter: Limiter, semaphore: Semaphore, budget: Budget) {
        let decision = limiter.key("subject").acquire_async(None).await.unwrap();
        let permit = semaphore.acquire_async(None).await.unwrap();
        let grant = budget.cost([("calls", 1)]).unwrap().acquire_async(None).await.unwrap();
        tokio::time::sleep(ms(1)).await;
        drop((decision, permit, grant));
    }
    must_end(|| {
        let limiter = Limiter::builder("5000/s").burst(1).build().unwrap();
        let semaphore = Semaphore::new(4);
        let budget = Budget::builder().rate("calls", "20/10ms").concurrency(3).build().unwrap();
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let spawn = |task: u64| {
                let patience = if task.is_multiple_of(2) { 60 * MINUTE } else { ms(task / 4) };
                let work = work(limiter.clone(), semaphore.clone(), budget.clone());
                tokio::spawn(tokio::time::timeout(patience, work))
            };
            for (task, handle) in (0..300).map(spawn).collect::<Vec<_>>().into_iter().enumerate() {
                assert!(handle.await.unwrap().is_ok() || task % 2 == 1);
            }
        });
        assert_eq!([limiter.stats().waiters, semaphore.waiters(), budget.waiters()], [0; 3]);
        assert_eq!((semaphore.available(), budget.in_flight()), (4, 0));
    });
}
