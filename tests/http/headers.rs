//! What a client is told.

use std::time::{Duration, SystemTime};

use axum::response::Response;
use rillgate::http::{Headers, Policy};
use rillgate::{Limiter, ManualClock};

use crate::support::*;

fn ietf(response: &Response) -> [String; 2] {
    ["ratelimit", "ratelimit-policy"].map(|name| header(response, name))
}

fn spring(response: &Response) -> [String; 4] {
    let names = ["remaining", "replenish-rate", "burst-capacity", "requested-tokens"];
    names.map(|name| header(response, &format!("x-ratelimit-{name}")))
}

/// Sends a request, and checks its limit, what remains, and the seconds until its reset.
#[track_caller]
fn assert_x(app: &axum::Router, status: u16, [limit, remaining, reset]: [u64; 3]) {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let (before, response, after) = (now(), get("/").send(app), now());
    let number = |name| header(&response, &format!("x-ratelimit-{name}")).parse::<u64>().unwrap();
    assert_eq!(
        (response.status().as_u16(), number("limit"), number("remaining")),
        (status, limit, remaining)
    );
    assert!((before..=after + 1).contains(&(number("reset") - reset)), "{response:?}");
}

#[test]
fn retry_after_is_rounded_up_and_never_zero() {
    let clock = ManualClock::new();
    let app = guarded(Limiter::builder("1/2s").burst(1).clock(&clock).build().unwrap());
    assert_eq!(header(&get("/").send(&app), "retry-after"), "");
    for (microseconds, wait) in
        [(300_000, "2"), (1_001_000, "1"), (1_900_000, "1"), (1_999_999, "1")]
    {
        clock.set(Duration::from_micros(microseconds));
        let response = get("/").send(&app);
        assert_eq!((response.status().as_u16(), &*header(&response, "retry-after")), (429, wait));
        assert_eq!(header(&response, "ratelimit"), format!("\"1/2s\";r=0;t={wait}"));
    }
    clock.set(2 * SECOND);
    assert_eq!(get("/").status(&app), 200);
}

#[test]
fn a_refusal_is_plain_text_and_the_default_headers_are_the_ietfs() {
    let app = app(policy("2/minute"));
    let responses = [(); 3].map(|()| get("/").send(&app));
    for (response, left) in responses.iter().zip([1, 0, 0]) {
        assert_eq!(
            ietf(response),
            [&format!("\"2/minute\";r={left};t=60"), "\"2/minute\";q=2;w=60"]
        );
    }
    let [admitted, _, refused] = responses;
    assert_eq!(told(&admitted), ["ratelimit", "ratelimit-policy"]);
    assert_eq!(header(&refused, "retry-after"), "60");
    assert_eq!(header(&refused, "content-type"), "text/plain; charset=utf-8");
    assert_eq!([admitted, refused].map(text), ["ok", "Too Many Requests"]);
}

#[test]
fn any_rate_is_a_whole_quota_in_whole_seconds() {
    for (rate, expected) in [
        ("120/2minutes", "q=120;w=120"),
        ("5/100ms", "q=50;w=1"),
        ("7/1500ms", "q=14;w=3"),
        ("0.5/s", "q=1;w=2"),
        ("1.5/minute", "q=1;w=40"),
        ("0.5/day", "q=1;w=172800"),
        ("1000.5/day", "q=667;w=57600"),
        ("0.333333333333333333/s", "q=33333333333333;w=100000000000000"),
        ("10_000_000_000/s", "q=10000000000;w=1"),
        ("1/year", "q=1;w=31536000"),
        ("0/minute", "q=0;w=60"),
        ("0/100ms", "q=0;w=1"),
    ] {
        let response = get("/").send(&app(policy(rate).label("x")));
        assert_eq!(header(&response, "ratelimit-policy"), format!("\"x\";{expected}"), "{rate}");
    }
}

#[test]
fn a_request_that_can_never_fit_is_given_no_time() {
    for policy in
        [policy("0/minute"), policy("5/minute").cost(6), policy("5/minute").cost(u64::MAX)]
    {
        let response = get("/").send(&app(policy));
        assert_eq!((response.status().as_u16(), &*header(&response, "retry-after")), (429, ""));
        assert!(!header(&response, "ratelimit").contains(";t="), "{response:?}");
    }
}

#[test]
fn a_paused_client_is_told_of_its_pause() {
    let limiter = limiter("5/s");
    limiter.key(ANN).pause(90 * SECOND);
    let response = get("/").send(&guarded(limiter));
    assert_eq!(header(&response, "retry-after"), "90");
    assert_eq!(header(&response, "ratelimit"), "\"5/second\";r=0;t=90");
}

#[test]
fn a_label_cannot_break_out_of_its_quotes() {
    let response = get("/").send(&app(policy("1/s").label("a\"b\\c,d;e\r\né")));
    assert_eq!(header(&response, "ratelimit-policy"), "\"a_b_c_d_e___\";q=1;w=1");
}

#[test]
fn stacked_limits_are_all_listed_and_a_refusal_charges_none() {
    let app = app(policy("100/day; 1/s").label("api"));
    let expected = [
        "\"api-100/day\";r=99;t=86400, \"api-1/second\";r=0;t=1",
        "\"api-100/day\";q=100;w=86400, \"api-1/second\";q=1;w=1",
    ];
    assert_eq!(ietf(&get("/").send(&app)), expected);
    let refused = get("/").send(&app);
    assert_eq!(ietf(&refused), expected);
    assert_eq!(header(&refused, "retry-after"), "1");
}

#[test]
fn the_headers_follow_a_change_of_rate() {
    let limiter = limiter("2/minute");
    let app = guarded(limiter.clone());
    get("/").send(&app);
    limiter.set_rate("10/minute").unwrap();
    assert_eq!(ietf(&get("/").send(&app)), ["\"10/minute\";r=8;t=60", "\"10/minute\";q=10;w=60"]);
}

#[test]
fn x_ratelimit_has_the_reset_in_unix_time() {
    let app = app(policy("2/minute").headers(Headers::XRateLimit));
    assert_x(&app, 200, [2, 1, 60]);
    assert_x(&app, 200, [2, 0, 60]);
    assert_x(&app, 429, [2, 0, 60]);
    let names = ["retry-after", "x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset"];
    assert_eq!(told(&get("/").send(&app)), names);
}

#[test]
fn of_stacked_limits_x_ratelimit_describes_the_one_that_holds_the_client_longest() {
    let of = |rate, cost| app(policy(rate).cost(cost).headers(Headers::XRateLimit));
    assert_x(&of("100/day; 5/s", 1), 200, [5, 4, 1]);
    let tied = of("1/s; 1/hour", 1);
    assert_x(&tied, 200, [1, 0, 3600]);
    assert_x(&tied, 429, [1, 0, 3600]);
    let costly = of("5/s; 8/hour", 5);
    assert_x(&costly, 200, [5, 0, 1]);
    assert_x(&costly, 429, [8, 3, 3600]);
}

#[test]
fn spring_has_the_gateways_four() {
    let limiter = Limiter::builder("10/s").burst(20).clock(&ManualClock::new()).build().unwrap();
    let app = app(Policy::builder(limiter).cost(15).headers(Headers::Spring));
    let [admitted, refused] = [(); 2].map(|()| get("/").send(&app));
    assert_eq!([&admitted, &refused].map(spring), [["5", "10", "20", "15"]; 2]);
    assert_eq!((told(&admitted).len(), &*header(&refused, "retry-after")), (4, "1"));
}

#[test]
fn with_no_headers_a_refusal_still_says_when_to_retry() {
    let app = app(policy("2/minute").headers(Headers::None));
    let [first, second, refused] = [(); 3].map(|()| get("/").send(&app));
    assert_eq!([&first, &second, &refused].map(told), [vec![], vec![], vec!["retry-after"]]);
    assert_eq!(header(&refused, "retry-after"), "60");
}

#[test]
fn two_limiters_on_one_route_both_apply_and_both_show() {
    let app = app(policy("1/s")).layer(layer(policy("3/hour").key("path")));
    let expected = [
        "\"1/second\";r=0;t=1, \"3/hour\";r=2;t=3600",
        "\"1/second\";q=1;w=1, \"3/hour\";q=3;w=3600",
    ];
    assert_eq!(ietf(&get("/").send(&app)), expected);
    let by_inner = get("/").send(&app);
    assert_eq!(header(&by_inner, "ratelimit"), "\"1/second\";r=0;t=1, \"3/hour\";r=1;t=3600");
    assert_eq!(header(&by_inner, "retry-after"), "1");
    assert_eq!(get("/").from(BOB).status(&app), 200);
    assert_eq!(header(&get("/").from("192.0.2.3").send(&app), "retry-after"), "3600");
}

#[test]
fn of_two_limiters_the_older_styles_show_the_tighter_in_either_order() {
    for (inner, outer) in [("2/minute", "9/hour"), ("9/hour", "2/minute")] {
        let both =
            |style| app(policy(inner).headers(style)).layer(layer(policy(outer).headers(style)));
        assert_x(&both(Headers::XRateLimit), 200, [2, 1, 60]);
        assert_eq!(spring(&get("/").send(&both(Headers::Spring))), ["1", "1", "2", "1"]);
    }
}

#[test]
fn a_limiter_that_gave_its_last_unit_does_not_hide_the_one_that_refused() {
    let of = |rate| policy(rate).headers(Headers::XRateLimit);
    let app = app(of("1/hour")).layer(layer(of("2/s")));
    assert_x(&app, 200, [1, 0, 3600]);
    assert_x(&app, 429, [1, 0, 3600]);
}
