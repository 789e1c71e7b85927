//! What each choice of `on_store_error` does while the server is away.

use std::time::Instant;

use rillgate::{
    CircuitBreaker, CircuitState, OnStoreError, Rejected, Semaphore, StoreError, block_on,
};

use crate::proxy::{Mode, Proxy};
use crate::server::{PATIENT, Server, eventually, free_port};
use crate::support::*;

fn nobody() -> String {
    format!("redis://127.0.0.1:{}?{PATIENT}", free_port())
}

/// How many of ten tries are admitted, or `None` if each is an error.
fn of_ten(attempt: impl FnMut(usize) -> Result<bool, StoreError>) -> Option<usize> {
    let answers = Vec::from_iter((0..10).map(attempt));
    assert!(answers.iter().all(|it| it.is_ok() == answers[0].is_ok()), "{answers:?}");
    assert!(!answers.iter().any(|it| it.as_ref().is_err_and(StoreError::is_mistake)));
    answers.into_iter().map(|it| it.ok().map(usize::from)).sum()
}

#[test]
fn a_server_that_stops_answering_is_waited_for_once_and_used_again_when_it_is_back() {
    let server = Server::redis();
    let proxy = Proxy::to(&server);
    let open = |choice| {
        strict(&proxy.url_with("timeout=1s"), "5/minute").on_store_error(choice).build().unwrap()
    };
    let limiters = CHOICES.map(open);
    let await_all = || limiters.iter().for_each(|it| eventually(|| !it.peek().degraded()));
    await_all();
    let before = limiters.each_ref().map(|it| it.stats().degraded);

    proxy.set(Mode::Deaf);
    proxy.take_trips();
    let start = Instant::now();
    let counts = limiters.each_ref().map(|it| of_ten(|_| block_on(it.try_acquire_async())));
    assert_eq!(counts, [Some(5), Some(10), Some(0), None]);
    assert_eq!(proxy.take_trips(), 1);
    assert!(start.elapsed() < 20 * SECOND, "half of the forty calls waited");
    for (limiter, before) in limiters.iter().zip(before).take(3) {
        assert_eq!((limiter.stats().degraded - before, limiter.stats().store_down), (10, true));
        assert!(limiter.decide().degraded() && limiter.decide().store_error().is_some());
    }
    assert_eq!(limiters[2].decide().retry_after(), Some(SECOND));

    proxy.set(Mode::Pass);
    await_all();
    assert!(limiters.iter().all(|it| !it.stats().store_down && it.store_error().is_none()));
    assert_eq!(limiters.each_ref().map(|it| admitted(it.cost(1), 2)), [2, 2, 1, 0]);
}

#[test]
fn a_server_that_has_never_answered_is_an_outage() {
    let server = Server::redis();
    let proxy = Proxy::to(&server);
    proxy.set(Mode::Deaf);
    let builder = strict(&proxy.url_with("timeout=300ms"), "5/minute");
    let limiter = builder.on_store_error(OnStoreError::Local).build().unwrap();
    assert_eq!(admitted(limiter.cost(1), 10), 5);
    proxy.set(Mode::Pass);
    eventually(|| !limiter.peek().degraded());
}

#[test]
fn a_semaphore_follows_each_choice() {
    let store = nobody();
    let counts = CHOICES.map(|choice| {
        let pool = Semaphore::builder(3)
            .store(&store)
            .name("pool")
            .on_store_error(choice)
            .build()
            .unwrap();
        let mut held = Vec::new();
        let count =
            of_ten(|_| Ok(block_on(pool.try_acquire_async())?.map(|it| held.push(it)).is_some()));
        assert!(pool.store_error().is_some());
        drop(held);
        (count, block_on(pool.available_async()).ok())
    });
    assert_eq!(counts, [(Some(3), Some(3)), (Some(10), Some(3)), (Some(0), Some(0)), (None, None)]);
}

#[test]
fn a_budget_follows_each_choice() {
    let store = nobody();
    let counts = CHOICES.map(|choice| {
        let budget = budget(&store).on_store_error(choice).build().unwrap();
        let spend = |key: &str| {
            block_on(
                budget
                    .key(key)
                    .cost([("requests", 1), ("tokens", 30)])
                    .unwrap()
                    .try_acquire_async(),
            )
        };
        let mut held = Vec::new();
        let at_once = of_ten(|_| Ok(spend("a")?.map(|it| held.push(it)).is_some()));
        let in_turn = of_ten(|_| Ok(spend("b")?.is_some()));
        assert_eq!(budget.key("b").in_flight(), 0);
        (at_once, in_turn)
    });
    assert_eq!(
        counts,
        [(Some(2), Some(3)), (Some(10), Some(10)), (Some(0), Some(0)), (None, None)]
    );
}

#[test]
fn a_breaker_follows_each_choice() {
    let store = nobody();
    let counts = CHOICES.map(|choice| {
        let builder = CircuitBreaker::builder().consecutive_failures(4).open_for(HOUR);
        let breaker = builder.store(&store).name("api").on_store_error(choice).build().unwrap();
        let count =
            of_ten(|_| Ok(block_on(breaker.try_acquire_async())?.map(|it| it.fail()).is_some()));
        assert!(breaker.key("k").force_open().unwrap_err().is_store_unavailable());
        (count, block_on(breaker.state_async()).ok())
    });
    let (open, closed) = (Some(CircuitState::Open), Some(CircuitState::Closed));
    assert_eq!(counts, [(Some(4), open), (Some(10), closed), (Some(0), open), (None, None)]);
}

#[test]
fn waiting_follows_each_choice() {
    let store = nobody();
    let [local, allow, deny, raise] = CHOICES.map(|choice| {
        let limiter = bucket(&store, "50/s", 1).on_store_error(choice).build().unwrap();
        let timeout = if choice == OnStoreError::Deny { ms(20) } else { HOUR };
        (0..3).try_for_each(|_| limiter.acquire(Some(timeout)).map(|it| assert!(it.degraded())))
    });
    assert_eq!((local, allow), (Ok(()), Ok(())));
    assert!(matches!(deny, Err(Rejected::RateLimited { .. })), "{deny:?}");
    assert!(matches!(raise, Err(Rejected::StoreUnavailable(_))), "{raise:?}");
}

#[test]
fn a_change_for_all_hosts_fails_and_a_pause_holds_here() {
    let store = nobody();
    let limiter = strict(&store, "5/hour").on_store_error(OnStoreError::Local).build().unwrap();
    assert!(limiter.set_rate("9/hour").unwrap_err().is_store_unavailable());
    assert!(block_on(limiter.clear_async()).is_err());
    assert!(block_on(semaphore(&store, 1).resize_async(2)).is_err());

    assert_eq!(block_on(limiter.key("k").pause_async(HOUR)), Ok(()));
    assert_eq!((admitted(limiter.key("k"), 9), admitted(limiter.key("other"), 9)), (0, 5));
    assert_eq!(block_on(limiter.key("k").reset_async()), Ok(()));
    assert_eq!(admitted(limiter.key("k"), 9), 5);
}

#[test]
fn permits_that_were_taken_in_an_outage_are_reported_after_it() {
    let mut server = Server::redis();
    let store = server.url() + "&lease=400ms";
    let pool = Semaphore::builder(3).store(&store).name("pool").build().unwrap();
    let _before = pool.try_acquire().unwrap();
    server.kill();
    let _during = pool.try_acquire().unwrap();
    assert!(pool.cost(2).try_acquire().is_none());
    server.restart();
    let there = semaphore(&server.url(), 3);
    eventually(|| there.available() == 1);
}

#[test]
fn a_server_that_is_full_or_has_become_a_replica_is_an_outage() {
    let (server, nowhere) = (Server::redis(), free_port().to_string());
    let limiter =
        strict(&server.url(), "1000/hour").on_store_error(OnStoreError::Local).build().unwrap();
    let troubles: [[&[&str]; 2]; 2] = [
        [&["CONFIG", "SET", "maxmemory", "1"], &["CONFIG", "SET", "maxmemory", "0"]],
        [&["REPLICAOF", "127.0.0.1", &nowhere], &["REPLICAOF", "NO", "ONE"]],
    ];
    for [begin, end] in troubles {
        assert!(!limiter.decide().degraded());
        server.call::<()>(begin);
        assert!(admits(limiter.cost(1)) && limiter.stats().store_down);
        server.call::<()>(end);
        eventually(|| !limiter.decide().degraded());
    }
}
