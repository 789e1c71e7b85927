//! Semaphores.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use rillgate::{ManualClock, Method, Rejected, Semaphore};

use crate::server::{Server, eventually};
use crate::support::*;

fn two_hosts(server: &Server, capacity: u64) -> [Semaphore; 2] {
    [0, 1].map(|host| semaphore(&server.url_of_host(host), capacity))
}

#[test]
fn threads_on_two_hosts_never_hold_more_than_the_capacity() {
    let server = Server::start("valkey", &[]);
    let (hosts, inside) = (two_hosts(&server, 3), AtomicU64::new(0));
    in_threads(8, |number| {
        for cost in [1, 2].repeat(15) {
            let _permit = hosts[number as usize % 2].cost(cost).acquire(None).unwrap();
            assert!(inside.fetch_add(cost, SeqCst) + cost <= 3);
            thread::yield_now();
            inside.fetch_sub(cost, SeqCst);
        }
        0
    });
    eventually(|| hosts[0].available() == 3);
}

#[test]
fn a_release_here_wakes_the_waiters_in_order_and_nobody_barges() {
    let server = Server::redis();
    let pool = semaphore(&server.url(), 1);
    let permit = pool.try_acquire().unwrap();
    let [first, mut second] =
        [(); 2].map(|()| Task::queued(pool.acquire_async(None), || pool.waiters()));
    drop(permit);
    assert!(first.is_woken() && pool.try_acquire().is_none());
    assert!(second.stays());
    let permit = first.finish().unwrap();
    assert!(second.stays());
    drop(permit);
    assert!(second.finish().is_ok());
    assert_eq!((pool.available(), pool.waiters()), (1, 0));
}

#[test]
fn a_release_or_a_resize_on_another_host_admits_a_waiter() {
    let server = Server::redis();
    let [here, there] = two_hosts(&server, 1);
    let permit = there.try_acquire().unwrap();
    let waiter = Task::queued(here.acquire_async(None), || here.waiters());
    drop(permit);
    let _first = waiter.finish().unwrap();

    let waiter = Task::queued(here.acquire_async(None), || here.waiters());
    there.resize(3);
    let (_second, _third) = (waiter.finish().unwrap(), here.try_acquire().unwrap());
    assert!(here.try_acquire().is_none());
}

#[test]
fn a_waiter_that_times_out_leaves_nothing_behind() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let pool =
        Semaphore::builder(1).store(&server.url()).name("pool").clock(&clock).build().unwrap();
    let permit = pool.try_acquire().unwrap();
    let waiters =
        [(); 3].map(|()| Task::queued(pool.acquire_async(Some(SECOND)), || pool.waiters()));
    clock.advance(SECOND);
    for waiter in waiters {
        assert_eq!(waiter.finish().unwrap_err(), Rejected::ConcurrencyLimited);
    }
    drop(permit);
    assert_eq!((pool.available(), pool.waiters()), (1, 0));
}

#[test]
fn a_host_with_an_endless_queue_does_not_starve_another() {
    let server = Server::redis();
    let ([greedy, modest], is_over) = (two_hosts(&server, 2), AtomicBool::new(false));
    let served = in_threads(7, |number| {
        while number > 0 && !is_over.load(SeqCst) {
            let _permit = greedy.acquire(None).unwrap();
            thread::sleep(ms(2));
        }
        let turns = if number == 0 { 3 } else { 0 };
        let take_all = |_: &usize| {
            eventually(|| greedy.waiters() > 1);
            modest.cost(2).acquire(Some(20 * SECOND)).is_ok()
        };
        let served = (0..turns).filter(take_all).count();
        is_over.store(true, SeqCst);
        served
    });
    assert_eq!(served, 3);
}

#[test]
fn an_adaptive_limit_counts_the_permits_of_all_hosts() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let [here, there] = [0, 1].map(|host| {
        let builder =
            Semaphore::adaptive().method(Method::Aimd).initial(4).min(1).max(8).clock(&clock);
        builder.store(&server.url_of_host(host)).name("pool").build().unwrap()
    });
    let _theirs = there.cost(2).try_acquire().unwrap();
    assert!(here.cost(3).try_acquire().is_none());
    for _ in 0..100 {
        let Some(permit) = here.try_acquire() else { break };
        clock.advance(SECOND);
        permit.fail();
    }
    assert_eq!((here.capacity(), here.available(), there.capacity()), (2, 0, 4));
    eventually(|| there.available() == 2);
}
