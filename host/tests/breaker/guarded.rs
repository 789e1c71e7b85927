//! Guarded calls, of functions and of futures.

use std::future::{pending, ready};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use rillgate::CircuitState::{Closed, HalfOpen, Open};
use rillgate::{CallError, CircuitBreaker, ManualClock, Method, Rejected, Semaphore, Verdict};

use crate::support::*;

type Reply = Result<u16, u16>;

const OPEN: Rejected = Rejected::CircuitOpen { retry_after: Some(SECOND.saturating_mul(5)) };

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

fn never_run() -> Reply {
    unreachable!("the call is rejected")
}

/// A 404 is the caller's mistake, a 409 a proper answer, and a 500 a failure even as a value.
fn by_status(reply: &Reply) -> Verdict {
    match reply {
        Err(404) => Verdict::Ignored,
        Ok(500..) | Err(500..) => Verdict::Failure,
        _ => Verdict::Success,
    }
}

#[test]
fn a_plain_call_returns_its_result_and_counts_an_error() {
    let breaker = touchy(CircuitBreaker::builder()).clock(&ManualClock::new()).build().unwrap();
    assert_eq!(breaker.call(|| Reply::Ok(200)), Ok(200));
    assert_eq!(breaker.call(|| Reply::Err(503)), Err(CallError::Failed(503)));
    assert_eq!(breaker.call(never_run), Err(OPEN.into()));
}

#[test]
fn the_breaker_is_asked_before_the_concurrency_limit() {
    keyed_and_not(touchy, |it| {
        let pool = Semaphore::new(0);
        let guard = it.guard().concurrency(&pool);
        it.fail(1);
        assert_eq!(guard.call(never_run), Err(OPEN.into()));
        let call = pin!(guard.call_async(async { never_run() }));
        assert_eq!(poll(call), Poll::Ready(Err(OPEN.into())));
    });
}

#[test]
fn a_call_over_the_concurrency_limit_is_no_failure_and_frees_its_probe() {
    keyed_and_not(touchy, |it| {
        let pool = Semaphore::new(0);
        let guard = it.guard().concurrency(&pool);
        assert_eq!(guard.call(never_run), Err(Rejected::ConcurrencyLimited.into()));
        it.half_open();
        assert_eq!(guard.call(never_run), Err(Rejected::ConcurrencyLimited.into()));
        it.succeed(1);
        assert_eq!(it.state(), Closed);
    });
}

#[test]
fn permits_are_held_during_the_work_and_not_during_the_fallback() {
    keyed_and_not(defaults, |it| {
        let pool = Semaphore::new(5);
        let (guard, free) =
            (it.guard().concurrency(pool.key("db").cost(2)), || pool.key("db").available());
        assert_eq!(guard.call(|| Ok::<_, ()>(free())), Ok(3));
        assert_eq!(guard.call_or(|| Err(()), |_| Ok(free())), Ok(5));
        let call = pin!(guard.call_async_or(ready(Err(())), |_| ready(Ok(free()))));
        assert_eq!(poll(call), Poll::Ready(Ok(5)));
    });
}

#[test]
fn a_function_that_overruns_has_failed_but_its_result_is_returned() {
    keyed_and_not(touchy, |it| {
        for (took, state) in [(SECOND, Closed), (SECOND + NANOSECOND, Open)] {
            let work = || {
                it.clock.advance(took);
                Reply::Ok(200)
            };
            assert_eq!(it.guard().timeout(SECOND).call_or(work, |_| Ok(0)), Ok(200));
            assert_eq!(it.state(), state);
        }
    });
}

#[test]
fn a_future_is_dropped_at_its_timeout_and_has_failed() {
    keyed_and_not(touchy, |it| {
        let (pool, witness) = (Semaphore::new(1), Semaphore::new(1));
        let guard = it.guard().concurrency(&pool).timeout(SECOND);
        let mut call = pin!(guard.call_async(async {
            let _alive = witness.try_acquire();
            pending::<Reply>().await
        }));
        assert!(poll(call.as_mut()).is_pending());
        it.clock.advance(SECOND - NANOSECOND);
        assert!(poll(call.as_mut()).is_pending());
        assert_eq!((pool.available(), witness.available()), (0, 0));
        it.clock.advance(NANOSECOND);
        assert_eq!(poll(call), Poll::Ready(Err(CallError::TimedOut)));
        assert_eq!((it.state(), pool.available(), witness.available()), (Open, 1, 1));
    });
}

#[test]
fn a_fallback_is_told_why_it_stands_in() {
    keyed_and_not(touchy, |it| {
        for why in [CallError::Failed(503), OPEN.into()] {
            let fallback = |error| {
                assert_eq!(error, why);
                Reply::Err(1)
            };
            assert_eq!(it.guard().call_or(|| Err(503), fallback), Err(1));
        }
    });
}

#[test]
fn a_judge_decides_what_a_probe_showed_and_which_errors_get_the_fallback() {
    for (reply, returned, state) in [
        (Ok(200), Ok(200), Closed),
        (Ok(500), Ok(500), Open),
        (Err(404), Err(404), HalfOpen),
        (Err(409), Err(409), Closed),
        (Err(503), Ok(0), Open),
    ] {
        keyed_and_not(touchy, |it| {
            let guard = it.guard().judge(by_status);
            it.half_open();
            assert_eq!((guard.call_or(|| reply, |_| Ok(0)), it.state()), (returned, state));

            it.reset();
            it.half_open();
            let call = pin!(guard.call_async_or(ready(reply), |_| ready(Ok(0))));
            assert_eq!((poll(call), it.state()), (Poll::Ready(returned), state));
        });
    }
}

#[test]
fn a_cancelled_call_frees_its_probe_and_its_permit() {
    keyed_and_not(touchy, |it| {
        let pool = Semaphore::new(1);
        let guard = it.guard().concurrency(&pool).timeout(SECOND);
        it.half_open();
        let mut call = Box::pin(guard.call_async(pending::<Reply>()));
        assert!(poll(call.as_mut()).is_pending() && it.attempt().is_err());
        drop(call);
        assert_eq!((it.state(), pool.available()), (HalfOpen, 1));
        it.succeed(1);
    });
}

#[test]
fn a_panic_in_the_work_or_the_judge_is_a_failure_and_frees_the_permit() {
    keyed_and_not(touchy, |it| {
        let pool = Semaphore::new(1);
        let guard = it.guard().concurrency(&pool);
        let calls: [&dyn Fn(); 3] = [
            &|| _ = guard.call(crash::<Reply>),
            &|| _ = poll(pin!(guard.call_async(async { crash::<Reply>() }))),
            &|| _ = guard.clone().judge(|_: &Reply| crash()).call(|| Ok(200)),
        ];
        for call in calls {
            assert_panics(call);
            assert_eq!((it.state(), pool.available()), (Open, 1));
            it.reset();
        }
    });
}

#[test]
fn an_adaptive_limit_hears_of_failures_and_not_of_cancelled_calls() {
    let pool = Semaphore::adaptive().method(Method::Aimd).initial(2).build().unwrap();
    let breaker = CircuitBreaker::new();
    let guard = breaker.guard().concurrency(&pool);
    for _ in 0..10 {
        assert!(poll(pin!(guard.call_async(pending::<Reply>()))).is_pending());
    }
    assert_eq!(pool.capacity(), 2);
    assert!(guard.call(|| Reply::Err(503)).is_err());
    assert_eq!(pool.capacity(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_system_clock_wakes_a_spawned_call_at_its_timeout() {
    let (breaker, pool) = (CircuitBreaker::new(), Semaphore::new(1));
    let task = tokio::spawn(async move {
        let guard = breaker.key("db").guard().concurrency(&pool).timeout(SECOND / 100);
        let fallback = |error| async move { Ok::<_, ()>(error == CallError::TimedOut) };
        (guard.call_async_or(pending(), fallback).await, pool.available())
    });
    assert_eq!(tokio::time::timeout(60 * SECOND, task).await.unwrap().unwrap(), (Ok(true), 1));
}

#[tokio::test]
async fn a_task_that_panics_has_failed_and_one_that_is_aborted_has_not() {
    let breaker = touchy(CircuitBreaker::builder()).clock(&ManualClock::new()).build().unwrap();
    let handle = breaker.clone();
    let task = tokio::spawn(async move { handle.guard().call_async(pending::<Reply>()).await });
    tokio::task::yield_now().await;
    task.abort();
    assert!(task.await.unwrap_err().is_cancelled());
    assert_eq!(breaker.state(), Closed);

    let handle = breaker.clone();
    let work = async { crash::<Reply>() };
    let task = tokio::spawn(async move { handle.guard().call_async(work).await });
    assert!(task.await.unwrap_err().is_panic());
    assert_eq!(breaker.state(), Open);
}
