//! A saturated bucket delivers its rate to one part in 10⁹, however odd the rate and old the
//! limiter.

use std::time::Duration;

use num_traits::Signed;
use rillgate::{Algorithm, Call};

use crate::config::{Rate, SECOND, YEAR, spread};
use crate::exact::{exact, speed};
use crate::run::{END, Run, call, runs};

const CALLS: u64 = 5_000;

for_algorithms!(a_queue_of_reservations_goes_at_the_rate, |it| saturate(it, reserve), buckets);
for_algorithms!(
    a_caller_that_retries_when_told_goes_at_the_rate,
    |it| saturate(it, retry),
    token_bucket: TokenBucket,
    smooth_bursty: SmoothBursty
);

/// Books a turn, and moves on to just before it. Returns the turn.
fn reserve(run: &Run, call: Call<'_>) -> u64 {
    let decision = call.reserve(None).unwrap();
    assert!(decision.allowed(), "{decision:?}");
    let turn = run.after(Some(decision.wait()));
    run.go_to(turn.saturating_sub(1).max(run.now()));
    turn
}

/// Goes as soon as it may. Returns that instant.
fn retry(run: &Run, call: Call<'_>) -> u64 {
    let decision = call.decide();
    if !decision.allowed() {
        run.go_to(run.after(decision.retry_after()));
        assert!(call.try_acquire(), "refused on time after {decision:?}");
    }
    run.now()
}

fn saturate(algorithm: Algorithm, go: fn(&Run, Call<'_>) -> u64) {
    for mut run in runs(algorithm, 100) {
        run.config.limits.truncate(1);
        let rate = run.config.limits[0].rate;
        let most = rate.cost_for(SECOND).clamp(1, 1 << 30);
        let options = &mut run.config.options;
        options.queue = None;
        if options.burst.is_some() || algorithm == Algorithm::TokenBucket {
            // A bucket that is full for part of a nanosecond would lose what refills in it.
            options.burst = Some(most + 20);
        }
        let warmup = options.warmup.unwrap_or(0);
        let limiter = run.builder().max_keys(100).build().unwrap();
        run.note(format!("cut down to {:?}", run.config));
        let uptime = spread(&mut run.rng, 1, END - 8 * YEAR);
        run.go_to(uptime.max(run.now()));

        // A debt uses up what is stored, and warms a cold key.
        let call = call(&limiter, run.rng.usize(..2), 1);
        let stored = if warmup > 0 { rate.cost_for(2 * warmup) } else { call.peek().remaining() };
        call.cost(stored + 1 + rate.cost_for(10)).charge();

        // Both ends are calls of cost 1, so it does not matter who pays for a call.
        let costs = 1..=spread(&mut run.rng, 1, most);
        let first = go(&run, call);
        let (mut total, mut last) = (0, first);
        for _ in 0..CALLS {
            let cost = run.rng.u64(costs.clone());
            go(&run, call.cost(cost));
            (total, last) = (total + cost + 1, go(&run, call));
            if last > END {
                break;
            }
        }
        assert_rate(rate, total, last - first);
    }
}

fn assert_rate(rate: Rate, total: u64, elapsed: u64) {
    let (interval, took) = (speed(rate).recip(), Duration::from_nanos(elapsed));
    let due = exact(total) * &interval;
    // Its two ends are instants, each right to a nanosecond or 2⁻²⁸ of an interval.
    let slack = &due / exact(1_000_000_000) + exact(2).max(interval / exact(1 << 27));
    let error = exact(elapsed) - due;
    assert!(error.abs() <= slack, "{total} at {rate} took {took:?}: {} ns off", error.round());
}
