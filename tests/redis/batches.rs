//! What goes over the wire, and what happens when it is lost.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::thread;
use std::time::Instant;

use rillgate::{Limiter, block_on, flush, flush_async};

use crate::proxy::{Mode, Proxy};
use crate::server::{Server, eventually};
use crate::support::*;

/// A limiter behind a proxy, already connected.
fn connected(rate: &str) -> (Server, Proxy, Limiter) {
    let server = Server::redis();
    let proxy = Proxy::to(&server);
    let limiter = limiter(&proxy.url(), rate);
    assert!(admits(limiter.key("first")));
    proxy.take_trips();
    (server, proxy, limiter)
}

#[test]
fn nothing_connects_before_the_first_call_and_then_all_share_one_connection() {
    let server = Server::redis();
    let proxy = Proxy::to(&server);
    let (limiter, pool) = (limiter(&proxy.url(), "5/hour"), semaphore(&proxy.url(), 2));
    assert_eq!(
        (limiter.stats().store_down, limiter.policies().len(), pool.capacity()),
        (false, 1, 2)
    );
    thread::sleep(ms(50));
    assert_eq!(proxy.connections(), 0);
    assert!(admits(limiter.cost(1)) && pool.try_acquire().is_some());
    assert_eq!(proxy.connections(), 1);
}

#[test]
fn calls_that_arrive_during_a_round_trip_go_together_and_in_order() {
    let (_server, proxy, limiter) = connected("600/hour");
    proxy.set(Mode::Hold);
    let calls = Vec::from_iter((0..701).map(|_| Task::start(limiter.try_acquire_async())));
    proxy.set(Mode::Pass);
    for (number, call) in calls.into_iter().enumerate() {
        assert_eq!(call.finish(), Ok(number < 600));
    }
    assert_eq!(proxy.take_trips(), 3, "one alone, the most that a flight takes, and the rest");
}

#[test]
fn a_flood_of_refused_calls_reaches_the_server_ten_times_a_second() {
    let (_server, proxy, limiter) = connected("1/hour");
    let start = Instant::now();
    assert_eq!(admitted(limiter.key("first"), 10_000), 0);
    assert!(proxy.take_trips() as u128 <= 1 + start.elapsed().as_millis() / 100);
    assert!(admits(limiter.key("second")));
}

#[test]
fn a_refusal_is_forgotten_at_once_when_this_process_makes_room() {
    let (_server, _proxy, limiter) = connected("1/hour");
    let call = limiter.key("k");
    let taken = call.decide();
    assert!(!admits(call));
    taken.refund();
    assert_eq!(admitted(call, 2), 1);
    call.reset();
    assert_eq!(admitted(call, 2), 1);
    limiter.clear();
    assert_eq!(admitted(call, 2), 1);
    limiter.set_rate("2/hour").unwrap();
    assert_eq!(admitted(call, 2), 1);
}

#[test]
fn a_refusal_is_forgotten_soon_when_another_host_makes_room() {
    let (server, _proxy, here) = connected("1/hour");
    assert!(!admits(here.key("first")));
    limiter(&server.url(), "1/hour").key("first").reset();
    thread::sleep(ms(101));
    assert!(admits(here.key("first")));
}

#[test]
fn a_call_whose_connection_is_cut_gets_its_answer_and_is_charged_once() {
    let (_server, proxy, limiter) = connected("3/hour");
    for left in [2, 1, 0] {
        proxy.set(Mode::Cut);
        let decision = limiter.decide();
        assert_eq!(
            (decision.allowed(), decision.degraded(), decision.remaining()),
            (true, false, left)
        );
    }
    assert_eq!(proxy.take_trips(), 6);
}

#[test]
fn a_refund_and_a_permit_whose_connection_is_cut_count_once() {
    let (_server, proxy, limiter) = connected("10/hour");
    let (pool, _kept, taken) =
        (semaphore(&proxy.url(), 3), limiter.cost(4).decide(), limiter.cost(3).decide());
    proxy.set(Mode::Cut);
    taken.refund();
    assert_eq!((remaining(limiter.cost(1)), pool.available()), (6, 3));
    proxy.set(Mode::Cut);
    let _permit = pool.try_acquire().unwrap();
    assert_eq!((pool.available(), proxy.connections()), (2, 3));
}

#[test]
fn a_call_whose_reply_never_comes_is_not_sent_again() {
    let server = Server::redis();
    let proxy = Proxy::to(&server);
    let limiter = limiter(&proxy.url_with("timeout=500ms"), "10/hour");
    let left = || block_on(limiter.peek_async()).map(|it| it.remaining());
    eventually(|| left().is_ok());
    proxy.set(Mode::Lose);
    let error = block_on(limiter.try_acquire_async()).unwrap_err();
    assert!(
        error.to_string().ends_with("no answer within 500ms") && !error.is_mistake(),
        "{error}"
    );
    eventually(|| {
        left().is_ok_and(|left| {
            assert_eq!(left, 9);
            true
        })
    });
}

#[test]
fn a_call_that_is_dropped_before_it_is_sent_or_answered_or_read_takes_nothing() {
    let (_server, proxy, limiter) = connected("10/hour");
    let unread = Task::start(limiter.decide_async());
    eventually(|| unread.is_woken());
    drop(unread);
    eventually(|| remaining(limiter.cost(1)) == 10);

    proxy.set(Mode::Hold);
    let unanswered = Task::start(limiter.cost(2).decide_async());
    proxy.await_held();
    drop((Task::start(limiter.cost(4).decide_async()), unanswered));
    proxy.set(Mode::Pass);
    eventually(|| remaining(limiter.cost(1)) == 10);
}

#[test]
fn a_blocked_thread_that_gives_up_its_call_holds_up_nobody() {
    let (_server, proxy, limiter) = connected("10/hour");
    proxy.set(Mode::Hold);
    thread::scope(|scope| {
        scope.spawn(|| assert!(admits(limiter.cost(1))));
        proxy.await_held();
        block_on(poll_fn(|context| {
            assert!(pin!(limiter.try_acquire_async()).poll(context).is_pending());
            assert!(pin!(flush_async()).poll(context).is_pending());
            Poll::Ready(())
        }));
        let last = Task::start(limiter.try_acquire_async());
        proxy.set(Mode::Pass);
        assert_eq!(last.finish(), Ok(true));
    });
    assert_eq!(remaining(limiter.cost(1)), 8);
}

#[test]
fn a_blocked_thread_can_wait_for_two_calls_at_once() {
    let (_server, _proxy, limiter) = connected("10000/hour");
    let both = || {
        block_on(async { tokio::join!(limiter.try_acquire_async(), limiter.try_acquire_async()) })
    };
    assert_eq!(
        in_threads(4, |_| (0..250).filter(|_| both() == (Ok(true), Ok(true))).count()),
        1000
    );
    assert_eq!(remaining(limiter.cost(1)), 8000);
}

#[test]
fn a_refund_does_not_wait_and_a_flush_waits_for_it() {
    let (server, proxy, here) = connected("10/hour");
    let (first, second) = (here.cost(3).decide(), here.cost(4).decide());
    proxy.set(Mode::Hold);
    first.refund();
    second.refund();
    let there = limiter(&server.url(), "10/hour");
    proxy.await_held();
    assert_eq!(remaining(there.cost(1)), 6);
    proxy.set(Mode::Pass);
    flush();
    assert_eq!(remaining(there.cost(1)), 10);
}
