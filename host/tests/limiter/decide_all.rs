//! Several limiters and keys as one decision.

use rillgate::{Algorithm, decide_all};

use crate::support::*;

#[test]
fn a_refusal_by_either_limiter_charges_neither() {
    for first in Algorithm::ALL {
        for second in Algorithm::ALL {
            let ((users, _), (hosts, _)) = (manual("1/minute", first), manual("1/minute", second));
            assert!(decide_all([users.key("ada"), hosts.key("a")]).allowed());

            for (user, host, refuser) in [("bob", "a", second), ("ada", "b", first)] {
                // A cold start adds half the warm-up.
                let surcharge = SECOND / 2 * u32::from(refuser == Algorithm::SmoothWarmingUp);
                let decision = decide_all([users.key(user), hosts.key(host)]);
                assert!(!decision.allowed(), "{first} and {second}");
                assert_eq!(
                    decision.retry_after(),
                    Some(MINUTE + surcharge),
                    "{first} and {second}"
                );
            }
            assert!(decide_all([users.key("bob"), hosts.key("b")]).allowed());
        }
    }
}

#[test]
fn limits_are_listed_in_the_order_given() {
    let (stacked, _) = manual("10/s; 20/minute", Algorithm::SlidingWindow);
    let (bucket, _) = manual("5/s", Algorithm::TokenBucket);
    let remaining = |calls| decide_all(calls).limits().map(|it| it.remaining).collect::<Vec<_>>();
    assert_eq!(remaining([stacked.cost(3), bucket.cost(1)]), [7, 17, 4]);
    assert_eq!(remaining([bucket.cost(1), stacked.cost(3)]), [3, 4, 14]);
}

#[test]
fn settling_reaches_every_limiter() {
    let (window, _) = manual("10/s", Algorithm::SlidingWindow);
    let (bucket, _) = manual("5/s", Algorithm::TokenBucket);
    decide_all([window.cost(4), bucket.cost(4)]).settle(1);
    assert_eq!((window.peek().remaining(), bucket.peek().remaining()), (9, 4));
}

#[test]
fn a_pause_on_one_limiter_charges_no_other() {
    let (limiter, _) = manual("10/s", Algorithm::SlidingWindow);
    limiter.key("banned").pause(MINUTE);
    let decision = decide_all([limiter.key("other"), limiter.key("banned")]);
    assert_eq!((decision.allowed(), decision.retry_after()), (false, Some(MINUTE)));
    assert_eq!(limiter.key("other").peek().remaining(), 10);
}

#[test]
fn no_calls_at_all_are_allowed() {
    let decision = decide_all([]);
    assert!(decision.allowed() && !decision.degraded());
    assert_eq!((decision.limits().len(), decision.retry_after()), (0, Some(Default::default())));
    decision.refund();
}

#[test]
fn a_hundred_calls_are_still_all_or_nothing() {
    let (limiter, _) = manual("1/minute", Algorithm::SlidingWindow);
    assert!(limiter.key(100).try_acquire());
    assert!(!decide_all((0..=100).map(|key| limiter.key(key))).allowed());
    assert!(decide_all((0..100).map(|key| limiter.key(key))).allowed());
    assert_eq!(limiter.stats().keys, 101);
}

/// The algorithms in which a call's own cost must fit.
fn counting() -> impl Iterator<Item = Algorithm> {
    Algorithm::ALL.into_iter().filter(|&algorithm| at_once(algorithm, 10) == 10)
}

#[test]
fn a_key_named_twice_pays_twice_or_not_at_all() {
    for algorithm in counting() {
        let (limiter, _) = manual("5/minute", algorithm);
        for call in both_calls(&limiter) {
            assert_eq!(decide_all([call.cost(2), call.cost(2)]).remaining(), 1, "{algorithm}");
            assert!(!decide_all([call, call]).allowed(), "{algorithm}");
            assert_eq!(admitted(call, 5), 1, "{algorithm}");
        }
    }
}

#[test]
fn a_key_named_twice_is_told_when_both_costs_fit() {
    let (limiter, clock) = manual("3/minute", Algorithm::SlidingWindow);
    let call = limiter.key("subject");
    assert!(call.cost(2).try_acquire());
    clock.advance(MINUTE / 2);
    let decision = decide_all([call, call]);
    assert_eq!((decision.retry_after(), decision.remaining()), (Some(MINUTE / 2), 1));
}

#[test]
fn a_key_named_twice_for_more_than_its_limit_can_never_go() {
    for algorithm in counting() {
        let (limiter, _) = manual("3/minute", algorithm);
        let call = limiter.key("subject").cost(2);
        assert_eq!(decide_all([call, call]).retry_after(), None, "{algorithm}");
    }
}

#[test]
fn opposite_orders_from_two_threads_use_up_the_tighter_limit_exactly() {
    for algorithm in counting() {
        let (tight, _) = manual("20_000/minute", algorithm);
        let (loose, _) = manual("30_000/minute", algorithm);
        let (a, b) = (tight.key("a"), loose.key("b"));
        let total = race(2, |thread| {
            let calls = if thread == 0 { [a, b] } else { [b, a] };
            (0..15_000).filter(|_| decide_all(calls).allowed()).count()
        });
        let left = (a.peek().remaining(), b.peek().remaining());
        assert_eq!((total, left), (20_000, (0, 10_000)), "{algorithm}");
    }
}

#[test]
fn opposite_orders_never_both_lose_the_last_unit() {
    let (first, _) = manual("1/minute", Algorithm::TokenBucket);
    let (second, _) = manual("1/minute", Algorithm::SlidingWindow);
    let total = race(2, |thread| {
        let [a, b] = if thread == 0 { [&first, &second] } else { [&second, &first] };
        (0..50_000).filter(|&key| decide_all([a.key(key), b.key(key)]).allowed()).count()
    });
    assert_eq!(total, 50_000);
}
