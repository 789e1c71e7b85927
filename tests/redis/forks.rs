//! Processes that fork, exit and are killed.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use crate::child::{Child, elsewhere};
use crate::proxy::{Mode, Proxy};
use crate::server::{Server, eventually};
use crate::support::*;

#[test]
fn children_that_are_forked_while_a_thread_calls_decide_and_wait() {
    alone(|| {
        let server = Server::redis();
        let (limiter, pool) = (limiter(&server.url(), "1000000/day"), semaphore(&server.url(), 1));
        let is_over = AtomicBool::new(false);
        let calls = in_threads(2, |number| {
            let mut calls = 0;
            while number == 1 && !is_over.load(SeqCst) {
                drop(pool.key("parent").acquire(None).unwrap());
                calls += admitted(limiter.cost(1), 1);
            }
            let has_failed = number == 0
                && !(0..100).all(|_| {
                    let child = Child::fork(|| {
                        crate::os::die_in(30);
                        assert!(admits(limiter.cost(1)));
                        let permit = pool.acquire(None).unwrap();
                        assert!(pool.acquire(Some(ms(1))).is_err());
                        drop(permit);
                        assert_eq!(pool.available(), 1);
                    });
                    child.status().success()
                });
            is_over.store(true, SeqCst);
            assert!(!has_failed);
            calls
        });
        assert_eq!(remaining(limiter.cost(1)), 1_000_000 - 100 - calls as u64);
    });
}

#[test]
fn a_child_gives_back_nothing_of_its_parents_and_makes_an_unfinished_call_itself() {
    alone(|| {
        let server = Server::redis();
        let (limiter, pool) = (limiter(&server.url(), "10/day"), semaphore(&server.url(), 3));
        let (mut permit, mut unread) =
            (pool.try_acquire(), Some(Task::start(limiter.cost(4).decide_async())));
        let mut call = Some(Task::start(limiter.try_acquire_async()));
        eventually(|| unread.as_ref().unwrap().is_woken() && call.as_ref().unwrap().is_woken());
        elsewhere(|| {
            let own = pool.try_acquire().unwrap();
            drop((permit.take(), unread.take()));
            assert_eq!(call.take().unwrap().finish(), Ok(true));
            assert_eq!((pool.available(), remaining(limiter.cost(1))), (1, 4));
            drop(own);
            rillgate::flush();
        });
        assert_eq!(pool.available(), 2);
    });
}

#[test]
fn a_live_holders_permits_outlast_the_lease_and_a_dead_ones_do_not() {
    alone(|| {
        let server = Server::redis();
        let pool = semaphore(&(server.url() + "&lease=1s"), 3);
        let holder = Child::holding(|| {
            (pool.cost(2).try_acquire().unwrap(), pool.key("k").try_acquire().unwrap())
        });
        thread::sleep(ms(1300));
        assert_eq!((pool.available(), pool.key("k").available()), (1, 2));
        holder.kill();
        thread::sleep(ms(1050));
        assert_eq!((pool.available(), pool.key("k").available()), (3, 3));
    });
}

#[test]
fn releases_just_before_exit_reach_the_server() {
    alone(|| {
        let server = Server::redis();
        let (proxy, has_released) = (Proxy::to(&server), crate::counter::Counter::new());
        let step = crate::counter::Counter::new();
        let pool = semaphore(&proxy.url_with("timeout=20s&lease=1h"), 2);
        let child = Child::fork(|| {
            let permits = [(); 2].map(|()| pool.try_acquire().unwrap());
            step.meet(2);
            step.wait_for(3);
            // The second is queued behind the first, whose reply is held.
            drop(permits);
            has_released.raise();
            std::process::exit(0);
        });
        step.meet(2);
        proxy.set(Mode::Hold);
        step.raise();
        has_released.wait_for(1);
        thread::sleep(ms(50));
        proxy.set(Mode::Pass);
        child.join();
        assert_eq!(pool.available(), 2);
    });
}

#[test]
fn a_waiter_in_a_child_does_not_stand_behind_its_parents() {
    alone(|| {
        let server = Server::redis();
        let pool = semaphore(&server.url(), 2);
        let _held = pool.try_acquire().unwrap();
        let _head = Task::queued(pool.cost(2).acquire_async(None), || pool.waiters());
        let mut behind = Some(Task::queued(pool.acquire_async(None), || pool.waiters()));
        elsewhere(|| assert!(behind.take().unwrap().woken().finish().is_ok()));
    });
}
