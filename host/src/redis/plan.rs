//! The parameters of the script's primitives, worked out from policies.

use std::sync::Arc;

use rillgate_core::breaker::BreakerOptions;
use rillgate_core::{Algorithm, NEVER, Policy};

use super::control::Control;
use super::request::{put, span, split};
use super::{Remote, Terms};
use crate::ConfigError;
use crate::clock::nanoseconds;
use crate::limits::lowest_terms;

const SECOND: f64 = 1e9;

/// How long a record outlives its use, in milliseconds. A manual clock may stand still for long.
const GRACE: (f64, f64) = (1000.0, 3_600_000.0);

/// A control record, and what the script needs to decide by it.
pub struct Plan {
    pub control: Control,
    pub bytes: Arc<[u8]>,
}

impl Plan {
    /// `holder` stands for this process among those who hold permits.
    pub fn new(control: Control, remote: &Remote, holder: u64) -> Self {
        let Terms { capacity, breaker, gateway, .. } = &remote.terms;
        let mut bytes = control.version.to_le_bytes().to_vec();
        let ([paused, after], grace) =
            (split(control.paused_until), if remote.is_manual() { GRACE.1 } else { GRACE.0 });
        put(&mut bytes, [control.epoch as f64, paused, after, grace]);
        let mut part = |name: &str, patience, parameters: &[f64]| {
            bytes.extend(format!("{name}\0<{}\0", "d".repeat(parameters.len())).bytes());
            put(&mut bytes, [span(patience)].into_iter().chain(parameters.iter().copied()));
        };
        for (index, (policy, _)) in control.limits.iter().enumerate() {
            match policy.algorithm() {
                _ if gateway.is_some() => {
                    part("gateway", NEVER, &[policy.rate().count() as f64, policy.burst() as f64])
                }
                Algorithm::SmoothWarmingUp => part("warm_up", NEVER, &warm_up(policy)),
                algorithm if algorithm.is_window() => part("window", NEVER, &window(policy, index)),
                _ => part("bucket", patience(policy), &bucket(&control, index)),
            }
        }
        if capacity.is_some() {
            part("leases", NEVER, &[remote.link.lease().as_micros() as f64, holder as f64]);
        }
        if let Some(options) = breaker {
            part("breaker", NEVER, &circuit(options));
        }
        Self { control, bytes: bytes.into() }
    }
}

/// Refuses what the script cannot count.
pub fn check(policy: &Policy) -> Result<(), ConfigError> {
    if policy.algorithm().is_window() && !nanoseconds(policy.rate().period()).is_multiple_of(1000) {
        let advice = "on Redis, write a period of whole microseconds";
        return Err(ConfigError::new(format!(
            "rate \"{}\" is out of range: {advice}",
            policy.rate()
        )));
    }
    Ok(())
}

/// So many units in so many nanoseconds, in lowest terms.
fn speed(policy: &Policy) -> (f64, f64) {
    let (units, nanoseconds) = policy.rate().fraction();
    let (units, nanoseconds) = lowest_terms(units, nanoseconds);
    (units as f64, nanoseconds as f64)
}

/// How many nanoseconds `units` take at a limit's rate.
pub fn time_for(policy: &Policy, units: u64) -> f64 {
    if units == 0 {
        return 0.0;
    }
    let (count, period) = speed(policy);
    (units as f64 * period / count).ceil()
}

/// The longest that a call may wait for a limit, in nanoseconds: until a full queue has drained.
pub fn patience(policy: &Policy) -> u64 {
    policy.options().queue.map_or(NEVER, |queue| time_for(policy, queue) as u64)
}

/// Whether a bucket that is opened so has its level in nanoseconds, which a change of rate rescales.
pub fn counts_time(policy: &Policy) -> bool {
    policy.algorithm() == Algorithm::SmoothBursty && policy.options().burst.is_none()
}

/// A bucket's room, in tokens and in nanoseconds.
fn room(policy: &Policy) -> (f64, f64) {
    match policy.algorithm() {
        Algorithm::LeakyBucket => (0.0, 0.0),
        _ if counts_time(policy) => (0.0, SECOND),
        _ => (policy.burst() as f64, 0.0),
    }
}

/// An unseen key's cursor is zero, so the level of a bucket that starts empty starts below that.
pub fn first_level(policy: &Policy) -> f64 {
    let starts_empty =
        policy.options().start_empty || policy.algorithm() == Algorithm::SmoothBursty;
    if starts_empty { -(room(policy).0 + room(policy).1) } else { 0.0 }
}

/// How far a bucket's level rises in `elapsed` nanoseconds.
pub fn drains(policy: &Policy, is_timed: bool, elapsed: u64) -> f64 {
    let (count, period) = if is_timed { (1.0, 1.0) } else { speed(policy) };
    elapsed as f64 * count / period
}

fn bucket(control: &Control, part: usize) -> [f64; 13] {
    let ((ref policy, level), is_timed) = (control.limits[part], control.are_timed[part]);
    let (is_closed, (burst, slack)) = (policy.rate().is_zero(), room(policy));
    let (count, period) = if is_closed && is_timed { (1.0, 1.0) } else { speed(policy) };
    let weight = if is_timed { period / count } else { 1.0 };
    let is_prepaid = policy.algorithm() == Algorithm::TokenBucket;
    let ([since, after], [era, birth]) =
        (split(control.since), [control.era, control.birth].map(|it| it as f64));
    [
        count,
        period,
        burst,
        slack,
        is_prepaid.into(),
        is_closed.into(),
        is_timed.into(),
        weight,
        level,
        since,
        after,
        era,
        birth,
    ]
}

/// The number of a limit's annex, if it is a window of so many buckets that it has one.
pub fn annex(policy: &Policy, index: usize) -> Option<usize> {
    (policy.algorithm() == Algorithm::SlidingLog || policy.buckets() > 40).then_some(index + 1)
}

fn window(policy: &Policy, index: usize) -> [f64; 6] {
    let (rate, buckets) = (policy.rate(), policy.buckets().into());
    let (span, rounds_up, buckets) = match policy.algorithm() {
        Algorithm::FixedWindow => (1.0, false, 1.0),
        Algorithm::SlidingCounter => (buckets, false, buckets),
        Algorithm::SlidingLog => (1000.0, true, 1000.0),
        _ => (1000.0, true, buckets),
    };
    let annex = annex(policy, index).unwrap_or(0) as f64;
    [rate.period().as_micros() as f64, span, rounds_up.into(), buckets, rate.count() as f64, annex]
}

/// With cold factor c, Guava stores (c + 5) / (2c + 2) of a warm-up's worth of permits. The first
/// 4 / (c + 5) of them carry surcharges that add up to (c − 1) / (c + 1) of it.
fn warm_up(policy: &Policy) -> [f64; 6] {
    let ((count, period), is_closed) = (speed(policy), policy.rate().is_zero());
    let (warmup, c) = (policy.warmup() as f64, f64::from(policy.cold_factor()) / 1000.0);
    let interval = if is_closed { 0.0 } else { period / count };
    let gain = interval * 2.0 * (c + 1.0) / (warmup * (c + 5.0));
    [interval, is_closed.into(), warmup, gain, (c + 5.0) / 4.0, warmup * (c - 1.0) / (c + 1.0)]
}

fn circuit(it: &BreakerOptions) -> [f64; 9] {
    [
        it.window.as_micros() as f64,
        it.failure_rate.into(),
        it.failure_count.into(),
        it.slow_rate.into(),
        it.consecutive_failures.into(),
        it.min_calls.into(),
        it.open_for.as_nanos() as f64,
        it.probes.into(),
        it.probe_timeout.as_nanos() as f64,
    ]
}
