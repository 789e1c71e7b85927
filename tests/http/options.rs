//! Costs, tiers, exemptions, refunds, custom refusals, dry runs, and options that are wrong.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use axum::Router;
use axum::http::{Response, StatusCode};
use rillgate::http::{ClientResolver, Headers, Policy, RateLimitLayer};
use rillgate::{CircuitBreaker, ConfigError, Semaphore};

use crate::support::*;

#[test]
fn each_request_weighs_its_cost() {
    let fixed = app(policy("5/minute").cost(2));
    assert_eq!(statuses(&fixed, ["/"; 3].map(get)), [200, 200, 429]);
    for style in [Headers::Ietf, Headers::None] {
        let layer = layer(policy("5/minute").headers(style));
        let app = routes().layer(layer.cost(|parts| parts.uri.query().unwrap().parse().unwrap()));
        let uris = ["/?3", "/?3", "/?18446744073709551615", "/?2", "/?1"];
        assert_eq!(statuses(&app, uris.map(get)), [200, 429, 429, 200, 429]);
    }
}

#[test]
fn a_tier_has_its_own_limit_and_an_unknown_one_has_the_first() {
    let layer = layer(policy("1/minute").label("api").tier("pro", limiter("3/hour")));
    let app = routes().layer(layer.tier(|parts| parts.uri.query().map(Into::into)));
    assert_eq!(header(&get("/?pro").send(&app), "ratelimit"), "\"api-pro\";r=2;t=3600");
    assert_eq!(header(&get("/?gold").send(&app), "ratelimit"), "\"api\";r=0;t=60");
    let uris = ["/", "/?", "/?pro", "/?pro", "/?pro"];
    assert_eq!(statuses(&app, uris.map(get)), [429, 429, 200, 200, 429]);
}

#[test]
fn exempt_paths_are_matched_whole_and_cannot_be_climbed_out_of() {
    let app = app(policy("0/s").exempt("/health, /static/*"));
    let exempt = ["/health", "/health?x", "/static/", "/static/a/b.c..d"];
    assert_eq!(statuses(&app, exempt.map(anonymous)), [200; 4]);
    assert_eq!(told(&get("/health").send(&app)), [""; 0]);
    for uri in [
        "/healthy",
        "/health/",
        "/a/health",
        "/?/health",
        "/static",
        "/statics/a",
        "/static/../login",
        "/static/a/%2e%2E/%2e./login",
        "/static/a%2f..%2f..%2flogin",
        "/static/a%5c..%5c..%5clogin",
        "/static/..;/login",
    ] {
        assert_eq!(get(uri).status(&app), 429, "{uri}");
    }
}

#[test]
fn in_a_nested_router_an_exempt_path_is_the_whole_path() {
    let app = Router::new().nest("/api", app(policy("0/s").exempt("/api/users/1 /users/2")));
    assert_eq!(statuses(&app, ["/api/users/1", "/api/users/2"].map(get)), [200, 429]);
}

#[test]
fn an_exempt_network_is_the_clients_and_not_its_proxys() {
    let resolver = ClientResolver::new().trust("10.0.0.1").unwrap();
    let app = app(policy("0/s").resolver(resolver).exempt("10.0.0.0/8").exempt("2001:db8::1"));
    let via = |peer, client| get("/").from(peer).header("x-forwarded-for", client);
    let requests = [via("10.0.0.1", "10.0.0.2"), via("10.0.0.1", ANN), via(ANN, "10.0.0.2")];
    assert_eq!(statuses(&app, requests), [200, 429, 429]);
    let peers = ["::ffff:10.0.0.2", "2001:db8::1", "2001:db8::2"];
    assert_eq!(statuses(&app, peers.map(|peer| get("/").from(peer))), [200, 200, 429]);
}

#[test]
fn a_function_exempts_beside_the_policy_and_nothing_is_charged() {
    let layer = layer(policy("1/minute").exempt("/health")).exempt(|it| it.method == "OPTIONS");
    let requests = [get("/").method("OPTIONS"), get("/health"), get("/"), get("/")];
    assert_eq!(statuses(&routes().layer(layer), requests), [200, 200, 200, 429]);
}

#[test]
fn only_the_statuses_that_count_stay_charged() {
    let all = [200, 302, 400, 401, 403, 499, 500, 599];
    for (counted, expected) in [
        ("401, 403", &[401, 403][..]),
        ("4XX", &[400, 401, 403, 499]),
        ("302 499-5xx", &[302, 499, 500, 599]),
    ] {
        for style in [Headers::Ietf, Headers::None] {
            let is_charged = |status: &u16| {
                let app = app(policy("1/minute; 1/day").count_only(counted).headers(style));
                assert_eq!(get(&format!("/status/{status}")).status(&app), *status);
                get("/").status(&app) == 429
            };
            assert_eq!(Vec::from_iter(all.into_iter().filter(is_charged)), expected);
        }
    }
}

#[test]
fn of_a_hundred_parallel_guesses_five_are_checked_and_hanging_up_refunds_none() {
    let checked = Arc::new(AtomicU32::new(0));
    let counter = checked.clone();
    let check = async move || {
        counter.fetch_add(1, Relaxed);
        std::future::pending::<StatusCode>().await
    };
    let app = Router::new().fallback(check).layer(layer(policy("5/minute").count_only("401")));
    let mut guesses = Vec::from_iter((0..100).map(|_| get("/login").start(&app)));
    guesses.retain_mut(|guess| poll_once(guess.as_mut()).is_pending());
    assert_eq!((guesses.len(), checked.load(Relaxed)), (5, 5));
    drop(guesses);
    assert!(poll_once(get("/login").start(&app).as_mut()).is_ready());
}

#[test]
fn a_custom_refusal_keeps_the_limits_headers_and_its_status_unless_it_has_one() {
    for (own, expected) in [(200, 429), (403, 403)] {
        let layer = layer(policy("1/minute")).refuse_with(move |parts, answer| {
            let text = format!("{} in {:?}", parts.uri, answer.retry_after().unwrap());
            Response::builder().status(own).header("x-own", "1").body(text.into()).unwrap()
        });
        let app = routes().layer(layer);
        assert_eq!(text(get("/a").send(&app)), "ok");
        let response = get("/b").send(&app);
        assert_eq!(response.status(), expected);
        assert_eq!(told(&response), ["ratelimit", "ratelimit-policy", "retry-after", "x-own"]);
        assert_eq!(text(response), "/b in 60s");
    }
}

#[test]
fn a_dry_run_counts_and_neither_refuses_nor_tells() {
    let breaker = CircuitBreaker::new();
    breaker.force_open();
    let others = [Policy::builder(Semaphore::new(0)), Policy::builder(breaker)];
    for (builder, over) in [policy("2/minute")].into_iter().chain(others).zip([3, 5, 5]) {
        let policy = builder.dry_run(true).build().unwrap();
        let app = routes().layer(RateLimitLayer::from(policy.clone()));
        for response in [(); 5].map(|()| get("/").send(&app)) {
            assert_eq!((response.status().as_u16(), told(&response)), (200, vec![]));
        }
        assert_eq!(policy.refused(), over);
    }
}

#[test]
fn threads_are_admitted_exactly_to_the_limit_and_each_refusal_is_counted() {
    for style in [Headers::Ietf, Headers::None] {
        let policy = policy("500/minute").headers(style).build().unwrap();
        let app = routes().layer(RateLimitLayer::from(policy.clone()));
        let work = || (0..300).filter(|_| get("/").status(&app) == 200).count();
        let admitted = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(work)).map(|thread| thread.join().unwrap())
        });
        assert_eq!((admitted.iter().sum::<usize>(), policy.refused()), (500, 700));
    }
}

#[track_caller]
fn assert_says(result: Result<impl std::fmt::Debug, ConfigError>, message: &str) {
    assert_eq!(result.unwrap_err().to_string(), message);
}

#[test]
fn a_bad_key_is_quoted_with_what_to_write() {
    for key in ["", "cookie:id", "query:", "path:/a"] {
        let advice = "write address, route, path, header:NAME or query:NAME";
        assert_says(policy("1/s").key(key).build(), &format!("key has {key:?}: {advice}"));
    }
    for name in ["", "Api Key", "é"] {
        let message = format!("key has {name:?}: write the name of a header");
        assert_says(policy("1/s").key(&format!("header:{name}")).build(), &message);
    }
}

#[test]
fn a_bad_exemption_status_or_style_is_quoted_with_what_to_write() {
    for wrong in ["health", "/static*", "/*/a", "10.0.0.0/33", "unix"] {
        let advice = "write a path such as /health or /static/*, an address, or a network";
        assert_says(
            policy("1/s").exempt(wrong).build(),
            &format!("exempt has {wrong:?}: {advice}"),
        );
    }
    for wrong in ["99", "600", "6xx", "40x", "xx", "500-400", "400-", "failed"] {
        let message =
            format!("count_only has {wrong:?}: write a status such as 401, 4xx or 400-599");
        assert_says(policy("1/s").count_only(wrong).build(), &message);
    }
    let message = r#"headers is "draft-7": write "ietf", "x-ratelimit", "spring" or "none""#;
    assert_says("draft-7".parse::<Headers>(), message);
    let styles =
        ["IETF", "X-RateLimit", " spring", "none"].map(|it| it.parse::<Headers>().unwrap());
    assert_eq!(styles, [Headers::Ietf, Headers::XRateLimit, Headers::Spring, Headers::None]);
}

#[test]
fn a_bad_proxy_header_or_prefix_says_what_to_write() {
    for wrong in ["*", "proxy.example", "10.0.0.0/33"] {
        let message = format!(
            "trusted_proxies has {wrong:?}: write an address, a network such as 10.0.0.0/8, \
             loopback, private or unix, or else the number of proxies"
        );
        assert_says(ClientResolver::new().trust(wrong), &message);
    }
    let message = "forwarded_header has \"a:b\": write the name of a header";
    assert_says(ClientResolver::new().header("a:b"), message);
    for bits in [0, 129] {
        let message = "ipv6_prefix is out of range: write from 1 to 128";
        assert_says(ClientResolver::new().ipv6_prefix(bits), message);
    }
}

#[test]
fn a_guard_takes_no_tiers_and_no_statuses() {
    let message = "tiers and count_only are for a rate limit";
    assert_says(Policy::builder(Semaphore::new(1)).tier("pro", limiter("1/s")).build(), message);
    assert_says(Policy::builder(CircuitBreaker::new()).count_only("401").build(), message);
}
