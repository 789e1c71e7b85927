//! Circuits that hosts share.

use std::sync::{Arc, Mutex, OnceLock, mpsc};

use rillgate::CircuitState::{Closed, HalfOpen, Open};
use rillgate::{BreakerBuilder, CircuitBreaker, ManualClock, OnStoreError, Rejected, flush};

use crate::proxy::{Mode, Proxy};
use crate::server::{Server, eventually};
use crate::support::*;

/// It opens for five seconds at the second failure in a row.
fn breaker(store: &str, clock: &ManualClock) -> BreakerBuilder {
    let builder =
        CircuitBreaker::builder().consecutive_failures(2).open_for(5 * SECOND).probe_timeout(HOUR);
    builder.store(store).name("api").clock(clock).on_store_error(OnStoreError::Raise)
}

fn trip(breaker: &CircuitBreaker) {
    (0..2).for_each(|_| breaker.attempt().unwrap().fail());
    assert_eq!(breaker.state(), Open);
}

#[test]
fn failures_on_two_hosts_add_up_and_a_stampede_gets_one_probe() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let hosts = [0, 1].map(|host| breaker(&server.url_of_host(host), &clock).build().unwrap());
    let late = hosts[0].attempt().unwrap();
    hosts.iter().for_each(|host| host.attempt().unwrap().fail());
    flush();
    late.succeed();
    assert_eq!(
        hosts[0].attempt().unwrap_err(),
        Rejected::CircuitOpen { retry_after: Some(5 * SECOND) }
    );
    assert_eq!(hosts[0].key("other").state(), Closed);

    clock.advance(5 * SECOND);
    let probes = Mutex::new(Vec::new());
    in_threads(100, |it| {
        let probe = hosts[it as usize % 2].try_acquire();
        probes.lock().unwrap().extend(probe);
        0
    });
    let mut probes = probes.into_inner().unwrap();
    assert_eq!(probes.len(), 1);
    probes.remove(0).succeed();
    flush();
    assert_eq!(hosts.each_ref().map(CircuitBreaker::state), [Closed; 2]);

    hosts[0].force_open();
    assert_eq!(hosts[1].attempt().unwrap_err(), Rejected::CircuitOpen { retry_after: None });
    hosts[1].reset();
    assert!(hosts[0].attempt().is_ok());
}

#[test]
fn a_probe_that_is_cancelled_or_lost_frees_its_place() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let proxy = Proxy::to(&server);
    let breaker = breaker(&proxy.url(), &clock).build().unwrap();
    trip(&breaker);
    clock.advance(5 * SECOND);
    proxy.set(Mode::Hold);
    let cancelled = Task::start(breaker.attempt_async());
    proxy.await_held();
    drop(cancelled);
    proxy.set(Mode::Pass);
    eventually(|| breaker.try_acquire().map(std::mem::forget).is_some());
    assert!(breaker.try_acquire().is_none());
    clock.advance(HOUR);
    assert!(breaker.try_acquire().is_some());
}

#[test]
fn a_listener_hears_each_change_and_may_call_the_store() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let (this, (tell, heard)) = (Arc::new(OnceLock::<CircuitBreaker>::new()), mpsc::channel());
    let its = Arc::downgrade(&this);
    let builder = breaker(&server.url(), &clock).on_change(move |change| {
        let state = its.upgrade().unwrap().get().unwrap().state();
        flush();
        tell.send((change.from, change.to, state)).unwrap();
    });
    let (breaker, next) = (this.get_or_init(|| builder.build().unwrap()), || {
        heard.recv_timeout(30 * SECOND).unwrap()
    });
    trip(breaker);
    assert_eq!(next(), (Closed, Open, Open));
    clock.advance(5 * SECOND);
    let probe = breaker.attempt().unwrap();
    assert_eq!(next(), (Open, HalfOpen, HalfOpen));
    probe.succeed();
    assert_eq!(next(), (HalfOpen, Closed, Closed));
}

#[test]
fn a_listener_that_waits_for_a_callers_lock_holds_up_no_call() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let changes = Arc::new(Mutex::new(Vec::new()));
    let its = changes.clone();
    let breaker = breaker(&server.url(), &clock)
        .on_change(move |it| its.lock().unwrap().push(it.to))
        .build()
        .unwrap();
    let held = changes.lock().unwrap();
    trip(&breaker);
    assert_eq!(Task::start(breaker.state_async()).finish(), Ok(Open));
    drop(held);
    eventually(|| *changes.lock().unwrap() == [Open]);
}
