//! The ends of every range. Nothing panics, and nothing wraps round to a fresh start.

use std::time::Duration;

use rillgate::{Algorithm, Call, Limiter, ManualClock};

use crate::support::*;

const RATES: [&str; 7] = [
    "0/s",
    "1/365days",
    "1/2ms",
    "7/s",
    "1_000_000_000/s",
    "10_000_000_000/s",
    "1099511627776/day",
];
const COSTS: [u64; 9] = [0, 1, 1, 7, 1 << 32, 1 << 40, (1 << 40) + 1, 1 << 63, u64::MAX];
const SPANS: [Duration; 5] = [Duration::ZERO, Duration::from_nanos(1), SECOND, YEAR, Duration::MAX];

/// A limiter for every rate and algorithm, with the default options and with extreme ones.
fn extreme_limiters(clock: &ManualClock) -> Vec<Limiter> {
    let mut limiters = Vec::new();
    for rate in RATES {
        let of = |algorithm| builder(rate, algorithm);
        let mut builders = Algorithm::ALL.map(of).to_vec();
        for count in [1, 1 << 40] {
            builders.push(of(Algorithm::TokenBucket).burst(count).start_empty(true));
            builders.push(of(Algorithm::SmoothBursty).burst(count));
            builders.push(of(Algorithm::LeakyBucket).queue(count));
        }
        for buckets in [1, 7, 1000] {
            builders.push(of(Algorithm::SlidingWindow).buckets(buckets));
            builders.push(of(Algorithm::SlidingCounter).buckets(buckets));
        }
        for warmup in [Duration::from_nanos(1), YEAR] {
            let warming = of(Algorithm::SmoothWarmingUp).warmup(warmup);
            builders.extend([1.0, 1000.0].map(|factor| warming.clone().cold_factor(factor)));
        }
        // A long ring leaves no room for the highest counts.
        limiters.extend(builders.into_iter().flat_map(|it| it.max_keys(1).clock(clock).build()));
    }
    limiters
}

#[test]
fn any_mix_of_extreme_calls_gives_consistent_answers() {
    let clock = ManualClock::new();
    let mut random = fastrand::Rng::with_seed(3);
    for limiter in extreme_limiters(&clock) {
        clock.set(Duration::ZERO);
        let mut held = Vec::new();
        for _ in 0..3000 {
            let (cost, span) = (random.choice(COSTS).unwrap(), random.choice(SPANS).unwrap());
            let call = limiter.cost(cost);
            let call = if random.bool() { call } else { call.key(random.u8(..8)) };
            match random.u8(..13) {
                0 => drop(call.try_acquire()),
                1 | 2 => held.push(call.decide()),
                3 => held.push(call.charge()),
                4 => held.extend(call.reserve(random.bool().then_some(span))),
                5 | 6 => held.pop().into_iter().for_each(|it| it.settle(cost)),
                7 => call.pause(span),
                8 => limiter.clear(),
                9 => call.reset(),
                10 => drop(limiter.set_rate(random.choice(RATES).unwrap())),
                11 => clock.advance(span),
                _ => clock.set(random.u32(..=50) * YEAR),
            }
            let one = call.cost(1).peek();
            assert_eq!(one.remaining() >= 1, one.allowed(), "{limiter:?}: {one:?}");
            assert!(one.remaining() <= one.limit(), "{limiter:?}: {one:?}");
            if clock.now() <= 60 * YEAR {
                let is_due = one.retry_after() == Some(Duration::ZERO);
                assert_eq!(is_due, one.allowed(), "{limiter:?}: {one:?}");
            }
        }
    }
}

/// Runs `check` for every algorithm, with and without a key.
fn for_every_call(rate: &str, check: impl Fn(Call<'_>, &ManualClock, Algorithm)) {
    for algorithm in Algorithm::ALL {
        for index in 0..2 {
            let (limiter, clock) = manual(rate, algorithm);
            check(both_calls(&limiter)[index], &clock, algorithm);
        }
    }
}

#[test]
fn the_largest_cost_never_fits_or_is_never_paid_off() {
    for_every_call("10/s", |call, clock, algorithm| {
        let decision = call.cost(u64::MAX).decide();
        if at_once(algorithm, 10) == 10 {
            assert_eq!((decision.retry_after(), decision.remaining()), (None, 10), "{algorithm}");
        } else {
            assert!(decision.allowed(), "{algorithm}");
            clock.advance(50 * YEAR);
            assert!(!call.try_acquire(), "{algorithm}");
        }
    });
}

#[test]
fn huge_debts_do_not_wrap_round() {
    for_every_call("10/s", |call, _, algorithm| {
        for bits in (4..64).chain([63; 8]) {
            call.cost(1 << bits).charge();
            assert!(!call.try_acquire(), "{algorithm} after 2^{bits}");
        }
    });
}

#[test]
fn refunding_a_huge_charge_does_not_forgive_what_came_before() {
    for_every_call("10/s", |call, _, algorithm| {
        assert!(call.cost(10).try_acquire());
        for cost in [1 << 38, 1 << 42, 1 << 63, u64::MAX] {
            call.cost(cost).charge().refund();
            assert!(!call.try_acquire(), "{algorithm} after {cost}");
        }
    });
}

#[test]
fn the_longest_pause_lasts_until_a_reset() {
    for_every_call("10/s", |call, clock, algorithm| {
        clock.advance(SECOND);
        call.pause(Duration::MAX);
        clock.advance(50 * YEAR);
        assert_eq!(call.decide().retry_after(), None, "{algorithm}");
        assert!(!call.reserve(Some(Duration::MAX)).is_ok_and(|it| it.allowed()), "{algorithm}");
        call.reset();
        assert!(call.try_acquire(), "{algorithm}");
    });
}

#[test]
fn fifty_idle_years_earn_no_more_than_a_minute_does() {
    for_every_call("10/s", |call, clock, algorithm| {
        assert!(call.try_acquire());
        clock.advance(50 * YEAR);
        assert_eq!(admitted(call, 100), at_once(algorithm, 10), "{algorithm}");
        clock.advance(call.peek().retry_after().unwrap());
        assert!(call.try_acquire(), "{algorithm}");
    });
}

#[test]
fn the_highest_rate_is_exact_after_fifty_years() {
    let (limiter, clock) = manual("10_000_000_000/s", Algorithm::TokenBucket);
    clock.advance(50 * YEAR);
    for call in both_calls(&limiter) {
        assert!(call.cost(10_000_000_000).try_acquire());
        clock.advance(MILLISECOND);
        assert_eq!(call.peek().remaining(), 10_000_000);
    }
}

#[test]
fn a_window_turns_over_its_largest_count_many_times() {
    for algorithm in Algorithm::ALL.into_iter().filter(|it| it.is_window()) {
        let (limiter, clock) = manual("1099511627776/day", algorithm);
        for half_day in 0..100 {
            for call in both_calls(&limiter) {
                assert!(call.cost(1 << 39).try_acquire(), "{algorithm}");
                let is_half_used =
                    half_day == 0 || algorithm == Algorithm::FixedWindow && half_day % 2 == 0;
                assert_eq!(call.peek().remaining(), u64::from(is_half_used) << 39, "{algorithm}");
            }
            clock.advance(720 * MINUTE);
        }
    }
}

#[test]
fn a_warm_up_or_cold_factor_that_is_no_number_is_an_error() {
    let warming = builder("1/s", Algorithm::SmoothWarmingUp);
    for factor in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, -3.0] {
        let error = warming.clone().cold_factor(factor).build().unwrap_err();
        assert!(error.to_string().contains("cold_factor is out of range"), "{factor}");
    }
    assert!(warming.warmup(Duration::MAX).build().is_err());
}
