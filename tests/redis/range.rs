//! The ends of the range on Redis, how long records live, and what a big limit costs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rillgate::Algorithm::{self, *};
use rillgate::{Budget, Builder, CircuitBreaker, Limiter, ManualClock, OnStoreError, Semaphore};
use rillgate::{CircuitState, Verdict};

use crate::config::{DAY, SECOND, YEAR};
use crate::server::Server;
use crate::traces::TODAY;

/// How many milliseconds a record outlives its state on a manual clock, and the most that it lives.
const GRACE: u64 = 3_600_000;
const LONGEST: u64 = 3_000_000_000_000;

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn limit(rate: &str, algorithm: Algorithm) -> Builder {
    let builder = Limiter::builder(rate).algorithm(algorithm);
    if algorithm == SmoothWarmingUp { builder.warmup(seconds(600)) } else { builder }
}

/// A limiter that is alone on `server`, at the start of a day.
fn open(server: &Server, builder: Builder) -> (Limiter, ManualClock) {
    server.call::<()>(&["FLUSHALL"]);
    let clock = ManualClock::new();
    clock.advance_ns(TODAY / DAY * DAY);
    let builder = builder.store(&server.url()).name("range").clock(&clock);
    (builder.on_store_error(OnStoreError::Raise).build().unwrap(), clock)
}

/// The one key whose name ends so.
fn only(server: &Server, ending: &str) -> String {
    let [key] = server.call::<Vec<String>>(&["KEYS", &format!("*{ending}")]).try_into().unwrap();
    key
}

/// Checks for how many milliseconds `work` leaves the one record to live.
#[track_caller]
fn assert_life(server: &Server, expected: u64, work: impl FnOnce()) {
    let began = Instant::now();
    work();
    let left: u64 = server.call(&["PTTL", &only(server, "}")]);
    let least = expected - began.elapsed().as_millis() as u64 - 2;
    assert!((least..=expected + 1).contains(&left), "it lives for {left} ms, not {expected}");
}

#[test]
fn a_record_lives_until_its_usage_has_drained() {
    let server = Server::redis();
    // Each takes its cost 25 minutes into an hour, which is 1.2 s before a thousandth of it ends.
    // Warming up costs half the warm-up on top, and the warmth then lasts for one warm-up.
    let cases = [
        (SlidingWindow, 30, 3_601_200),
        (SlidingLog, 30, 3_601_200),
        (SlidingCounter, 30, 3_540_000),
        (FixedWindow, 30, 2_100_000),
        (TokenBucket, 30, 1_800_000),
        (TokenBucket, 600, 36_000_000),
        (LeakyBucket, 30, 1_800_000),
        (SmoothBursty, 30, 1_800_000),
        (SmoothWarmingUp, 30, 1_800_000 + 300_000 + 600_000),
    ];
    for (algorithm, cost, life) in cases {
        let (limiter, clock) = open(&server, limit("60/hour", algorithm));
        clock.advance(seconds(1500));
        assert_life(&server, life + GRACE, || _ = limiter.key("k").cost(cost).charge());
    }
}

#[test]
fn a_record_lives_for_its_longest_limit_reservation_or_pause() {
    let server = Server::redis();
    let (limiter, _clock) = open(&server, Limiter::builder("1/s; 1/hour; 1/minute").burst(1));
    let call = limiter.key("k");
    assert_life(&server, 3_600_000 + GRACE, || assert!(call.try_acquire()));
    assert_life(&server, 7_200_000 + GRACE, || assert!(call.reserve(None).unwrap().allowed()));
    assert_life(&server, 9_000_000 + GRACE, || call.pause(seconds(9000)));
    assert_life(&server, 10_800_000 + GRACE, || _ = call.charge());
    assert_life(&server, LONGEST, || call.pause(Duration::MAX));
}

#[test]
fn a_look_at_a_key_makes_its_record_last_for_a_slower_rate() {
    let server = Server::redis();
    let (limiter, _clock) = open(&server, limit("10/s", TokenBucket).burst(10));
    assert_life(&server, 1000 + GRACE, || assert!(limiter.key("k").cost(10).try_acquire()));
    limiter.set_rate("1/hour").unwrap();
    assert_life(&server, 36_000_000 + GRACE, || assert!(!limiter.key("k").try_acquire()));
}

#[test]
fn on_the_servers_clock_a_record_outlives_its_state_by_a_second() {
    let server = Server::redis();
    let builder = limit("1/hour", TokenBucket).store(&server.url()).name("real");
    let limiter = builder.build().unwrap();
    assert_life(&server, 3_601_000, || assert!(limiter.try_acquire()));
}

#[test]
fn the_control_record_outlives_a_pause_of_every_key() {
    let server = Server::redis();
    let (limiter, _clock) = open(&server, Limiter::builder("1/s"));
    limiter.pause(seconds(30 * 86_400));
    assert!(server.call::<u64>(&["TTL", &only(&server, ":control")]) > 30 * 86_400);
}

#[test]
fn a_circuit_lives_for_its_window_or_an_hour_past_its_state() {
    let server = Server::redis();
    let builder = CircuitBreaker::builder().consecutive_failures(2).open_for(seconds(500));
    let builder = builder.store(&server.url()).name("b").clock(&ManualClock::new());
    let breaker = builder.build().unwrap();
    let end = |verdict, state| {
        breaker.attempt().unwrap().end(verdict);
        assert_eq!(breaker.state(), state);
    };
    assert_life(&server, 10_000 + GRACE, || end(Verdict::Success, CircuitState::Closed));
    assert_life(&server, 3_610_000 + GRACE, || end(Verdict::Failure, CircuitState::Closed));
    assert_life(&server, 4_100_000 + GRACE, || end(Verdict::Failure, CircuitState::Open));
    assert_life(&server, LONGEST, || breaker.force_open());
}

#[test]
fn the_highest_cost_is_refused_or_owed_and_frees_nothing() {
    let server = Server::redis();
    for algorithm in Algorithm::ALL {
        let (limiter, clock) = open(&server, limit("10/minute", algorithm));
        let (one, most) = (limiter.key("k"), limiter.key("k").cost(u64::MAX));
        if algorithm.is_window() || algorithm == TokenBucket {
            assert_eq!(most.decide().retry_after(), None, "{algorithm}");
            assert_eq!(one.peek().remaining(), 10, "{algorithm}");
        }
        assert!(one.cost(10).try_acquire(), "{algorithm}");
        let owed = most.charge();
        assert_eq!(owed.remaining(), 0, "{algorithm}");
        assert_eq!(one.peek().retry_after().is_some(), algorithm.is_window(), "{algorithm}");
        assert!(algorithm.is_window() || !one.reserve(None).unwrap().allowed(), "{algorithm}");
        owed.refund();
        // The first ten are still counted.
        clock.advance(seconds(5));
        assert!(!one.try_acquire(), "{algorithm}");
        one.reset();
        assert!(one.try_acquire(), "{algorithm}");
    }
}

#[test]
fn counts_of_forty_bits_are_exact_to_the_unit() {
    let server = Server::redis();
    for algorithm in [SlidingWindow, SlidingCounter, FixedWindow, TokenBucket] {
        let (limiter, _clock) = open(&server, limit(&format!("{}/day", 1u64 << 40), algorithm));
        let decision = limiter.cost((1 << 40) - 1).decide();
        assert_eq!(decision.remaining(), 1, "{algorithm}");
        assert!(limiter.try_acquire() && !limiter.try_acquire(), "{algorithm}");
        decision.settle((1 << 40) - 4);
        assert_eq!(limiter.peek().remaining(), 3, "{algorithm}");
    }
}

#[test]
fn an_endless_pause_holds_until_it_is_ended() {
    let server = Server::redis();
    let (limiter, clock) = open(&server, Limiter::builder("1/s"));
    for call in [limiter.key("k"), limiter.cost(1)] {
        call.pause(Duration::MAX);
        clock.advance_ns(20 * YEAR);
        let decision = limiter.key("k").decide();
        assert_eq!((decision.retry_after(), decision.reset_after()), (None, None));
        call.reset();
        assert!(limiter.key("k").try_acquire());
    }
}

#[test]
fn a_refund_is_exact_after_a_year_at_any_rate() {
    let server = Server::redis();
    let (limiter, clock) = open(&server, limit("10000000000/s", TokenBucket).burst(100));
    clock.advance_ns(YEAR);
    limiter.set_rate("1/s").unwrap();
    for _ in 0..20 {
        clock.advance_ns(1000 * SECOND + 7);
        let decision = limiter.cost(100).decide();
        clock.advance(seconds(30));
        // Thirty have refilled, and are taken. Only the other seventy come back.
        assert!(limiter.cost(30).try_acquire());
        decision.refund();
        assert_eq!(limiter.cost(71).peek().retry_after(), Some(seconds(1)));
        limiter.reset();
    }
}

#[test]
fn a_change_of_rate_frees_nothing_after_a_year_at_any_rate() {
    let server = Server::redis();
    let (limiter, clock) = open(&server, limit("10000000000/s", TokenBucket).burst(100));
    clock.advance_ns(YEAR);
    for key in 0..20u64 {
        clock.advance_ns(1007);
        assert!(limiter.key(key).cost(100).try_acquire());
        limiter.set_rate("1/s").unwrap();
        assert!(!limiter.key(key).try_acquire(), "{key}");
        limiter.set_rate("10000000000/s").unwrap();
    }
}

#[test]
fn a_clock_that_goes_back_does_not_fill_a_window_twice() {
    let server = Server::redis();
    let (limiter, clock) = open(&server, limit("10/minute; 100/day", FixedWindow));
    let (start, decisions) = (clock.now(), [9, 1].map(|cost| limiter.cost(cost).decide()));
    clock.advance(seconds(60));
    decisions.into_iter().for_each(|decision| decision.settle(1));
    clock.set(start);
    assert_eq!(limiter.peek().remaining(), 8);
}

#[test]
fn a_bursty_limiter_that_is_given_a_burst_still_rescales_as_guava_does() {
    let server = Server::redis();
    let (there, clock) = open(&server, limit("10/s", SmoothBursty));
    for limiter in [there, limit("10/s", SmoothBursty).clock(&clock).build().unwrap()] {
        limiter.reset();
        limiter.set_rate_and_burst("10/s", 50).unwrap();
        clock.advance(seconds(60));
        assert_eq!(limiter.cost(80).decide().reset_after(), Some(seconds(8)));
        limiter.set_rate("20/s").unwrap();
        // Eight seconds are still owed, and fifty permits are now two and a half of them.
        assert_eq!(limiter.peek().retry_after(), Some(Duration::from_millis(5500)));
    }
}

#[test]
fn what_the_script_cannot_count_is_refused_when_it_is_made() {
    let server = Server::redis();
    let (url, odd) = (server.url(), || limit("5/1500ns", FixedWindow));
    assert!(odd().build().is_ok());
    let errors = [
        (odd().store(&url).name("a").build().err(), "whole microseconds"),
        (Budget::builder().rate("r", odd()).store(&url).name("a").build().err(), "whole micro"),
        (Semaphore::builder(1 << 40).store(&url).name("a").build().err(), "1099511627775 or less"),
    ];
    for (error, advice) in errors {
        assert!(error.as_ref().unwrap().to_string().contains(advice), "{error:?}");
    }
}

/// How often each command is run for `work`.
fn commands(server: &Server, work: impl FnOnce()) -> BTreeMap<String, u64> {
    server.call::<()>(&["CONFIG", "RESETSTAT"]);
    work();
    let stats: String = server.call(&["INFO", "commandstats"]);
    let lines = stats.lines().filter_map(|it| it.strip_prefix("cmdstat_")?.split_once(":calls="));
    let counts = lines.map(|(name, rest)| (name.into(), rest.split(',').next().unwrap().parse()));
    let is_ours = |name: &str| !name.starts_with("config") && !name.starts_with("client");
    counts
        .map(|(name, count)| (name, count.unwrap()))
        .filter(|it: &(String, _)| is_ours(&it.0))
        .collect()
}

#[test]
fn a_full_window_takes_the_same_commands_and_bounded_room_whatever_its_limit() {
    let server = Server::redis();
    let expect = |pairs: &[(&str, u64)]| pairs.iter().map(|&(name, n)| (name.into(), n)).collect();
    // A record has 58 bytes, and 8 for each bucket in use but the newest. A log has a thousand,
    // and whenever it holds more than 40 it leaves 17.
    for (algorithm, sizes) in [
        (FixedWindow, [58, 58]),
        (SlidingCounter, [130, 130]),
        (SlidingWindow, [130, 130]),
        (SlidingLog, [58 + 8 * (17 + (69 - 41) % 24), 58 + 8 * (17 + (999 - 41) % 24)]),
    ] {
        for ((count, calls), size) in [(70, 70), (70_000, 1000)].into_iter().zip(sizes) {
            let (limiter, clock) = open(&server, limit(&format!("{count}/day"), algorithm));
            let call = limiter.key("k").cost(count / calls);
            for _ in 1..calls {
                assert!(call.try_acquire());
                clock.advance_ns(DAY / calls);
            }
            let (admission, refusal) = (
                commands(&server, || assert!(call.try_acquire())),
                commands(&server, || assert!(!call.try_acquire())),
            );
            assert_eq!(admission, expect(&[("fcall", 1), ("mget", 1), ("time", 1), ("set", 2)]));
            assert_eq!(refusal, expect(&[("fcall", 1), ("mget", 1), ("time", 1)]));
            assert_eq!(server.call::<u64>(&["STRLEN", &only(&server, "}")]), size, "{algorithm}");
        }
    }
}
