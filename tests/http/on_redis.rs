//! Policies whose decisions are made by a real server.

use axum::Router;
use rillgate::http::{Headers, Policy};
use rillgate::{
    Builder, CircuitBreaker, Limiter, ManualClock, OnStoreError, Semaphore, StoreError, flush,
};
use tokio::net::TcpSocket;

use crate::server::{Server, eventually};
use crate::support::*;

fn on(server: &Server, rate: &str) -> Builder {
    Limiter::builder(rate).store(&server.url()).name("api").clock(&ManualClock::new())
}

/// An app at two a minute, whose server has answered it once and then died. The socket keeps
/// the port from any other server.
fn orphan(choice: OnStoreError, dry_run: bool) -> (Router, TcpSocket) {
    let mut server = Server::redis();
    let limiter = on(&server, "2/minute").on_store_error(choice).build().unwrap();
    let app = app(Policy::builder(limiter).dry_run(dry_run));
    assert_eq!(get("/").from(BOB).status(&app), 200);
    server.kill();
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], server.port).into()).unwrap();
    (app, socket)
}

#[test]
fn stacked_limits_on_redis_are_told_as_they_are_in_memory() {
    let server = Server::redis();
    let limiter = on(&server, "100/day; 2/s").build().unwrap();
    let app = guarded(limiter.clone());
    let first = get("/").send(&app);
    assert_eq!(header(&first, "ratelimit"), "\"100/day\";r=99;t=86400, \"2/second\";r=1;t=1");
    assert_eq!(statuses(&app, [get("/"), get("/"), get("/").from(BOB)]), [200, 429, 200]);
    assert_eq!(header(&get("/").send(&app), "retry-after"), "1");

    limiter.set_rate("100/day; 5/s").unwrap();
    let changed = get("/").from(BOB).send(&app);
    assert_eq!(header(&changed, "ratelimit"), "\"100/day\";r=98;t=86400, \"5/second\";r=3;t=1");
    let costly = get("/").send(&crate::support::app(Policy::builder(limiter).cost(u64::MAX)));
    assert_eq!((costly.status().as_u16(), &*header(&costly, "retry-after")), (429, ""));
}

#[test]
fn a_request_waits_for_redis_without_blocking() {
    for style in [Headers::Ietf, Headers::None] {
        let server = Server::redis();
        let app = app(Policy::builder(on(&server, "2/minute").build().unwrap()).headers(style));
        assert_eq!(get("/").status(&app), 200);
        server.call::<()>(&["CLIENT", "PAUSE", "60000", "WRITE"]);
        let mut waiting = get("/").start(&app);
        assert!(poll_once(waiting.as_mut()).is_pending());
        server.call::<()>(&["CLIENT", "UNPAUSE"]);
        assert_eq!(rillgate::block_on(waiting).status(), 200);
        assert_eq!(get("/").status(&app), 429);
    }
}

#[test]
fn a_policy_on_redis_can_also_block_for_its_answer() {
    let server = Server::redis();
    let builder = policy("1/minute").tier("pro", on(&server, "2/minute").build().unwrap());
    let policy = builder.build().unwrap();
    let refusals = |tier| {
        let mut visit = policy.visit(&get("/").0);
        visit.set_tier(&policy, tier);
        [(); 3].map(|()| policy.decide(&visit).unwrap().refusal())
    };
    assert!(policy.is_remote());
    assert_eq!(["pro", ""].map(refusals), [[None, None, Some(429)], [None, Some(429), Some(429)]]);
}

#[test]
fn a_success_is_refunded_on_redis() {
    let server = Server::redis();
    let app = app(Policy::builder(on(&server, "2/minute").build().unwrap()).count_only("401"));
    for (asked, expected) in
        [(200, 200), (401, 401), (200, 200), (200, 200), (401, 401), (200, 429)]
    {
        assert_eq!(get(&format!("/status/{asked}")).status(&app), expected);
        flush();
    }
}

#[test]
fn a_semaphore_and_a_breaker_guard_from_redis() {
    let server = Server::redis();
    let app = guarded(Semaphore::builder(1).store(&server.url()).name("slots").build().unwrap());
    let unread = get("/").send(&app);
    assert_eq!((unread.status().as_u16(), get("/").status(&app)), (200, 503));
    drop(unread);
    eventually(|| get("/").status(&app) == 200);

    let breaker = CircuitBreaker::builder().consecutive_failures(1).open_for(600 * SECOND);
    let app = guarded(breaker.store(&server.url()).name("circuit").build().unwrap());
    assert_eq!(get("/status/500").status(&app), 500);
    eventually(|| get("/").status(&app) == 503);
}

#[test]
fn an_outage_under_deny_is_a_503_that_tells_of_no_quota() {
    let (app, _port) = orphan(OnStoreError::Deny, false);
    let response = get("/").send(&app);
    assert_eq!((response.status().as_u16(), told(&response)), (503, vec!["retry-after"]));
    assert_eq!([header(&response, "retry-after"), text(response)], ["1", "Service Unavailable"]);
}

#[test]
fn an_outage_under_allow_or_in_a_dry_run_admits_all_and_tells_of_no_quota() {
    for (choice, dry_run) in [(OnStoreError::Allow, false), (OnStoreError::Deny, true)] {
        let (app, _port) = orphan(choice, dry_run);
        for response in [(); 4].map(|()| get("/").send(&app)) {
            assert_eq!((response.status().as_u16(), told(&response)), (200, vec![]));
        }
    }
}

#[test]
fn an_outage_under_local_is_limited_by_this_process() {
    let (app, _port) = orphan(OnStoreError::Local, false);
    assert_eq!(header(&get("/").send(&app), "ratelimit"), "\"2/minute\";r=1;t=60");
    assert_eq!(statuses(&app, ["/"; 2].map(get)), [200, 429]);
}

#[test]
fn an_outage_under_raise_is_a_503_that_carries_the_error_and_does_not_show_it() {
    let (app, _port) = orphan(OnStoreError::Raise, false);
    let response = get("/").send(&app);
    assert!(response.extensions().get::<StoreError>().is_some());
    assert_eq!((response.status().as_u16(), &*text(response)), (503, "Service Unavailable"));
}
