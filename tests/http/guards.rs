//! Semaphores, adaptive limits and breakers, which hold on until a response has been sent.

use std::future::{pending, ready};
use std::panic::{AssertUnwindSafe, catch_unwind};

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::any;
use rillgate::http::{Policy, RateLimitLayer, Subject};
use rillgate::{CircuitBreaker, CircuitState, ManualClock, Method, Semaphore, block_on};
use tower::{Layer, ServiceExt, service_fn};

use crate::support::*;

/// An app that streams `feed`, with the status and the length that the request's headers ask for.
fn streaming(subject: impl Into<Subject>, feed: &Feed) -> Router {
    let feed = feed.clone();
    let stream = async move |request: Request| {
        let mut response = Response::new(Body::new(feed));
        if let Some(status) = request.headers().get("status") {
            *response.status_mut() = status.as_bytes().try_into().unwrap();
        }
        if let Some(length) = request.headers().get("length") {
            response.headers_mut().insert("content-length", length.clone());
        }
        response
    };
    let panic = async || -> () { panic!("the handler panicked") };
    let routes = routes().route("/stream", any(stream)).route("/hang", any(pending::<()>));
    routes.route("/panic", any(panic)).layer(RateLimitLayer::new(subject))
}

/// The state in which `probe` leaves a half-open breaker: closed by a success, opened by a failure,
/// and as it was by neither. What `probe` returns is dropped first.
fn verdict<T>(probe: impl FnOnce(&CircuitBreaker, &Router, &Feed) -> T) -> CircuitState {
    let (clock, feed) = (ManualClock::new(), Feed::default());
    let builder = CircuitBreaker::builder().consecutive_failures(1).open_for(5 * SECOND);
    let breaker = builder.clock(&clock).build().unwrap();
    breaker.attempt().unwrap().fail();
    clock.advance(5 * SECOND);
    probe(&breaker, &streaming(breaker.clone(), &feed), &feed);
    let state = breaker.state();
    assert_eq!(breaker.try_acquire().is_some(), state != CircuitState::Open, "the probe is over");
    state
}

/// The same for a stream that is read for so many steps, and then dropped.
fn streamed<const N: usize>(request: Mock, steps: [Step; N]) -> CircuitState {
    verdict(|_, app, feed| {
        let mut response = request.send(app);
        for step in steps {
            feed.give(step);
            // The body outlives the panic, as it does under a layer that catches them.
            let read = catch_unwind(AssertUnwindSafe(|| read_once(&mut response)));
            assert!(read.unwrap_or(true));
        }
    })
}

#[test]
fn a_permit_is_held_until_the_body_has_been_streamed() {
    let (semaphore, feed) = (Semaphore::new(1), Feed::default());
    let app = streaming(semaphore.clone(), &feed);
    let mut response = anonymous("/stream").send(&app);
    feed.give(Step::Data("a"));
    assert!(read_once(&mut response) && !read_once(&mut response));

    let refused = get("/").from(BOB).send(&app);
    assert_eq!((refused.status().as_u16(), told(&refused)), (503, vec!["retry-after"]));
    assert_eq!([header(&refused, "retry-after"), text(refused)], ["1", "Service Unavailable"]);

    feed.give(Step::End);
    assert!(read_once(&mut response));
    assert_eq!((semaphore.available(), told(&response)), (1, vec![]));
}

#[test]
fn a_client_that_goes_away_frees_its_permit() {
    let semaphore = Semaphore::new(2);
    let app = streaming(semaphore.clone(), &Feed::default());
    let (response, mut waiting) = (get("/stream").send(&app), get("/hang").start(&app));
    assert!(poll_once(waiting.as_mut()).is_pending());
    assert_eq!(semaphore.available(), 0);
    drop(response);
    assert_eq!(semaphore.available(), 1);
    drop(waiting);
    assert_eq!(semaphore.available(), 2);
}

#[test]
fn a_panic_frees_its_permit() {
    let semaphore = Semaphore::new(1);
    let app = streaming(semaphore.clone(), &Feed::default());
    assert!(catch_unwind(AssertUnwindSafe(|| get("/panic").send(&app))).is_err());
    assert_eq!(semaphore.available(), 1);
}

#[test]
fn permits_may_have_a_key_and_a_cost() {
    let app = app(Policy::builder(Semaphore::new(5)).key("address").cost(2));
    let unread = [ANN, ANN, ANN, BOB].map(|peer| get("/").from(peer).send(&app));
    assert_eq!(unread.each_ref().map(|it| it.status().as_u16()), [200, 200, 503, 200]);
}

#[test]
fn an_adaptive_limit_falls_for_server_errors_and_for_nothing_else() {
    let capacity_after = |serve: fn(&Router)| {
        let clock = ManualClock::new();
        let builder = Semaphore::adaptive().method(Method::Aimd).initial(20).min(3);
        let semaphore = builder.clock(&clock).build().unwrap();
        let app = streaming(semaphore.clone(), &Feed::default());
        for _ in 0..50 {
            serve(&app);
            clock.advance(SECOND);
        }
        (semaphore.capacity(), semaphore.available())
    };
    assert_eq!(capacity_after(|app| _ = get("/status/500").status(app)), (3, 3));
    assert_eq!(capacity_after(|app| _ = get("/status/404").status(app)), (20, 20));
    assert_eq!(capacity_after(|app| _ = get("/stream").send(app)), (20, 20));
}

#[test]
fn server_errors_open_a_breaker_which_says_when_to_retry() {
    let clock = ManualClock::new();
    let builder = CircuitBreaker::builder().consecutive_failures(2).open_for(30 * SECOND);
    let app = app(Policy::builder(builder.clock(&clock).build().unwrap()).key("route"));
    let uris =
        ["/status/500", "/status/499", "/status/502", "/status/503", "/status/200", "/users/1"];
    assert_eq!(statuses(&app, uris.map(get)), [500, 499, 502, 503, 503, 200]);
    clock.advance(SECOND / 2);
    assert_eq!(header(&get("/status/200").send(&app), "retry-after"), "30");
    clock.advance(30 * SECOND);
    assert_eq!(statuses(&app, ["/status/200"; 2].map(get)), [200, 200]);
}

#[test]
fn a_stream_succeeds_at_its_end_or_its_trailers() {
    for last in [Step::End, Step::Trailers] {
        assert_eq!(streamed(get("/stream"), [Step::Data("a"), last]), CircuitState::Closed);
    }
    assert_eq!(verdict(|_, app, _| get("/").status(app)), CircuitState::Closed);
}

#[test]
fn a_response_succeeds_once_a_server_has_all_that_it_will_send() {
    let sized = || get("/stream").header("length", "3");
    assert_eq!(streamed(sized(), [Step::Data("ab")]), CircuitState::HalfOpen);
    assert_eq!(streamed(sized(), [Step::Data("ab"), Step::Data("c")]), CircuitState::Closed);
    let with = |name, value| get("/stream").header(name, value);
    let head = get("/stream").method("HEAD");
    for bare in [head, with("status", "204"), with("status", "304"), with("length", "0")] {
        assert_eq!(streamed(bare, []), CircuitState::Closed);
    }
}

#[test]
fn a_stream_that_breaks_or_panics_has_failed() {
    for last in [Step::Fail, Step::Panic] {
        assert_eq!(streamed(get("/stream"), [Step::Data("a"), last]), CircuitState::Open);
    }
}

#[test]
fn a_client_that_goes_away_says_nothing_unless_the_app_had_failed() {
    assert_eq!(streamed(get("/stream"), [Step::Data("a")]), CircuitState::HalfOpen);
    assert_eq!(streamed(get("/stream").header("status", "500"), []), CircuitState::Open);
    let left = verdict(|_, app, _| poll_once(get("/hang").start(app).as_mut()));
    assert_eq!(left, CircuitState::HalfOpen);
}

#[test]
fn a_handler_that_panics_has_failed_even_if_the_panic_is_caught() {
    let state = verdict(|_, app, _| {
        let mut future = get("/panic").start(app);
        assert!(catch_unwind(AssertUnwindSafe(|| poll_once(future.as_mut()))).is_err());
    });
    assert_eq!(state, CircuitState::Open);
}

#[test]
fn a_services_error_is_passed_on_and_counts_as_a_500() {
    let fail = |layer: RateLimitLayer| {
        let service = layer.layer(service_fn(|_| ready(Err::<Response, _>("broken"))));
        assert_eq!(block_on(service.oneshot(get("/").0)).unwrap_err(), "broken");
    };
    assert_eq!(verdict(|it, _, _| fail(RateLimitLayer::new(it.clone()))), CircuitState::Open);
    for (counted, left) in [("5xx", 0), ("401", 1)] {
        let limiter = limiter("1/minute");
        fail(layer(Policy::builder(limiter.clone()).count_only(counted)));
        assert_eq!(limiter.key(ANN).peek().remaining(), left);
    }
}
