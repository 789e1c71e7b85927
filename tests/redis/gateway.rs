//! Buckets that are shared with Spring Cloud Gateway, whose keys these tests write as it would.

use std::time::{Duration, Instant};

use rillgate::{Algorithm, Budget, Builder, Limiter, ManualClock, OnStoreError};

use crate::server::Server;

/// The Unix time at which the manual clock starts.
const START: u64 = 1_799_000_000;

const TOKENS: &str = "request_rate_limiter.{orders.alice}.tokens";
const TIMESTAMP: &str = "request_rate_limiter.{orders.alice}.timestamp";

fn route(server: &Server, version: &str) -> Builder {
    let builder = Limiter::builder("50/s").burst(300).spring_gateway(version);
    builder.store(&server.url()).name("orders").on_store_error(OnStoreError::Raise)
}

/// 50 a second with a capacity of 300, a quarter of a second after [`START`].
fn orders() -> (Server, Limiter, ManualClock) {
    let (server, clock) = (Server::redis(), ManualClock::new());
    clock.set(Duration::from_secs(START) + millis(250));
    let limiter = route(&server, "4.3").clock(&clock).build().unwrap();
    (server, limiter, clock)
}

fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn write(server: &Server, tokens: &str, timestamp: u64) {
    server.call::<()>(&["SETEX", TOKENS, "600", tokens]);
    server.call::<()>(&["SETEX", TIMESTAMP, "600", &timestamp.to_string()]);
}

#[track_caller]
fn assert_stored(server: &Server, tokens: &str, timestamp: u64) {
    let found: [String; 2] = server.call(&["MGET", TOKENS, TIMESTAMP]);
    assert_eq!(found, [tokens, &timestamp.to_string()]);
}

/// Checks for how many milliseconds `work` leaves both keys to live.
#[track_caller]
fn assert_life(server: &Server, expected: u64, work: impl FnOnce()) {
    let began = Instant::now();
    work();
    for key in [TOKENS, TIMESTAMP] {
        let left: i64 = server.call(&["PTTL", key]);
        let least = expected as i64 - began.elapsed().as_millis() as i64 - 2;
        assert!((least..=expected as i64).contains(&left), "{key} lives for {left} ms");
    }
}

#[test]
fn keys_are_named_as_each_version_names_them() {
    let server = Server::redis();
    let cases = [
        ("3.1.0", Some("alice"), "alice"),
        ("4.1.9", Some("a.b {c}"), "a.b {c}"),
        ("4.1", Some(""), ""),
        ("4.2", Some("alice"), "orders.alice"),
        ("v4.3.0", Some("żółw"), "orders.żółw"),
        ("4.10", None, "orders."),
        ("5.0", Some("10.0.0.1"), "orders.10.0.0.1"),
    ];
    for (version, key, tag) in cases {
        server.call::<()>(&["FLUSHALL"]);
        let limiter = route(&server, version).clock(&ManualClock::new()).build().unwrap();
        assert!(key.map_or(limiter.cost(1), |key| limiter.key(key)).try_acquire());
        let mut found: Vec<String> = server.call(&["KEYS", "request_rate_limiter*"]);
        found.sort();
        let expected =
            ["timestamp", "tokens"].map(|it| format!("request_rate_limiter.{{{tag}}}.{it}"));
        assert_eq!(found, expected, "{version}");
    }
}

#[test]
fn routes_share_a_bucket_only_in_the_older_layout() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    for (version, left) in [("4.1", 200), ("4.3", 300)] {
        let open = |name| route(&server, version).name(name).clock(&clock).build().unwrap();
        assert!(open("orders").key("alice").cost(100).try_acquire());
        assert_eq!(open("users").key("alice").peek().remaining(), left, "{version}");
    }
}

#[test]
fn the_timestamp_is_the_servers_whole_second() {
    let server = Server::redis();
    let limiter = route(&server, "4.3").build().unwrap();
    let second = || server.call::<(u64, u64)>(&["TIME"]).0;
    let before = second();
    assert_eq!(limiter.key("alice").decide().remaining(), 299);
    assert!((before..=second()).contains(&server.call(&["GET", TIMESTAMP])));
}

#[test]
fn both_keys_live_for_twice_the_time_to_fill_or_until_a_debt_is_paid() {
    let (server, limiter, _clock) = orders();
    assert_life(&server, 12_000, || assert!(limiter.key("alice").try_acquire()));
    assert_stored(&server, "299", START);
    assert_life(&server, 20_750, || _ = limiter.key("alice").cost(1049).charge());
    assert_stored(&server, "-750", START);
    limiter.key("alice").reset();
    limiter.set_rate("70/s").unwrap();
    assert_life(&server, 8000, || assert!(limiter.key("alice").try_acquire()));
}

#[test]
fn tokens_come_in_lumps_as_each_second_begins() {
    let (server, limiter, clock) = orders();
    let alice = limiter.key("alice");
    write(&server, "20", START - 2);
    let decision = alice.cost(120).decide();
    assert_eq!((decision.allowed(), decision.limit(), decision.remaining()), (true, 300, 0));
    assert_eq!(decision.reset_after(), Some(millis(5750)));
    assert_stored(&server, "0", START);
    let waits = [1, 50, 51, 301].map(|cost| alice.cost(cost).decide().retry_after());
    assert_eq!(waits, [Some(millis(750)), Some(millis(750)), Some(millis(1750)), None]);
    clock.advance(millis(750) - Duration::from_nanos(1));
    assert!(!alice.try_acquire());
    clock.advance_ns(1);
    assert_eq!(alice.decide().remaining(), 49);
    assert_stored(&server, "49", START + 1);
}

#[test]
fn what_a_gateway_left_is_read_as_it_would_read_it() {
    let (server, limiter, _clock) = orders();
    let cases = [
        ("2.5", START, 1, "1.5", START),
        ("0.25", START - 1, 49, "49.25", START),
        ("290", START - 1, 299, "299", START),
        ("1000", START, 299, "299", START),
        // A second that has been credited is never credited again.
        ("7", START + 5, 6, "6", START + 5),
    ];
    for (tokens, timestamp, remaining, left, stamped) in cases {
        write(&server, tokens, timestamp);
        assert_eq!(limiter.key("alice").decide().remaining(), remaining, "{tokens}");
        assert_stored(&server, left, stamped);
    }
    write(&server, "0.75", START);
    assert_eq!(limiter.key("alice").decide().retry_after(), Some(millis(750)));
    for lost in [TOKENS, TIMESTAMP] {
        write(&server, "0", START);
        server.call::<()>(&["DEL", lost]);
        assert_eq!(limiter.key("alice").peek().remaining(), 300, "{lost}");
    }
}

#[test]
fn the_largest_capacity_is_written_as_plain_digits() {
    let (server, limiter, _clock) = orders();
    limiter.set_rate_and_burst("1/s", 1_000_000_000_001).unwrap();
    assert!(limiter.key("alice").try_acquire());
    assert_stored(&server, "1000000000000", START);
}

#[test]
fn a_reset_fills_the_bucket_and_a_pause_leaves_it_alone() {
    let (server, limiter, _clock) = orders();
    write(&server, "3", START);
    limiter.key("alice").pause(millis(5000));
    assert_eq!(limiter.key("alice").decide().retry_after(), Some(millis(5000)));
    assert_stored(&server, "3", START);
    assert_life(&server, 12_000, || limiter.key("alice").reset());
    assert_stored(&server, "300", START);
    assert!(limiter.key("alice").try_acquire());
}

#[test]
fn a_refund_gives_back_what_has_not_refilled() {
    let (server, limiter, clock) = orders();
    let [first, second, third] = [(); 3].map(|()| limiter.key("alice").cost(80).decide());
    let assert_left = |tokens: u64, timestamp| {
        assert_eq!(limiter.key("alice").peek().remaining(), tokens);
        assert_stored(&server, &tokens.to_string(), timestamp);
    };
    first.settle(30);
    assert_left(110, START);
    clock.advance(millis(1000));
    second.refund();
    assert_left(190, START + 1);
    third.settle(100);
    assert_left(170, START + 1);
}

#[test]
fn a_refund_of_the_highest_cost_frees_nothing() {
    let (_server, limiter, _clock) = orders();
    assert!(limiter.key("alice").cost(299).try_acquire());
    limiter.key("alice").cost(u64::MAX).charge().refund();
    assert!(!limiter.key("alice").cost(2).try_acquire());
}

#[test]
fn a_reservation_and_the_calls_beside_it_take_one_bucket_at_most() {
    let (_server, limiter, clock) = orders();
    let alice = limiter.key("alice");
    assert!(alice.cost(10).try_acquire());
    assert_eq!(alice.cost(300).reserve(None).unwrap().wait(), millis(750));
    clock.advance(millis(750));
    assert!(!alice.try_acquire());
}

#[test]
fn a_refunded_reservation_does_not_put_another_beside_a_later_one() {
    let (_server, limiter, _clock) = orders();
    let reserve = || limiter.key("alice").cost(300).reserve(None).unwrap();
    let [_now, sooner, later] = [(); 3].map(|()| reserve());
    assert_eq!((sooner.wait(), later.wait()), (millis(5750), millis(11_750)));
    sooner.refund();
    let last = reserve();
    assert_eq!(last.wait(), millis(17_750));
    last.refund();
    assert_eq!(reserve().wait(), millis(17_750));
}

#[test]
fn what_a_gateway_cannot_have_is_refused() {
    let (server, limiter, _clock) = orders();
    let on = |rate: &str| Limiter::builder(rate).store(&server.url()).name("bad");
    let spring = |rate| on(rate).spring_gateway("4.3");
    let cases = [
        (spring("50/minute"), "refills by the second"),
        (spring("0.5/s"), "refills by the second"),
        (spring("50/s").burst(49), "a burst of at least the rate"),
        (spring("50/s; 60/s"), "one limit"),
        (spring("50/s").start_empty(true), "start full"),
        (spring("50/s").algorithm(Algorithm::SlidingWindow), "only token buckets"),
        (on("50/s").spring_gateway("4"), "write the version"),
        (on("50/s").spring_gateway("2025.0"), "write the version"),
        (on("50/s").spring_gateway(""), "write the version"),
    ];
    let errors = cases.map(|(builder, advice)| (builder.build().err(), advice));
    let in_budget = Budget::builder().rate("r", Limiter::builder("1/s").spring_gateway("4.3"));
    let more = [
        (in_budget.build().err(), "a limiter of its own"),
        (limiter.set_rate("50/minute").err(), "refills by the second"),
        (limiter.set_rate("301/s").err(), "a burst of at least the rate"),
    ];
    for (error, advice) in errors.into_iter().chain(more) {
        assert!(error.as_ref().is_some_and(|it| it.to_string().contains(advice)), "{error:?}");
    }
    assert_eq!(limiter.rate(), "50/second");
}
