//! Options that are out of range, and those at its edge.

use std::time::Duration;

use rillgate::{BreakerBuilder, CircuitBreaker};

use crate::support::{NANOSECOND, SECOND};

const YEAR: Duration = Duration::from_secs(365 * 86_400);

#[track_caller]
fn assert_refused(builder: BreakerBuilder, option: &str) {
    let text = builder.build().unwrap_err().to_string();
    assert!(text.starts_with(option) && text.contains("write"), "{text}");
}

#[test]
fn a_bad_option_is_named_with_what_to_write() {
    let new = CircuitBreaker::builder;
    for share in [0.0, -0.5, 1.000_000_1, 50.0, f64::NAN, f64::INFINITY] {
        assert_refused(new().failure_rate(share), "failure_rate");
        assert_refused(new().slow_rate(share, SECOND), "slow_rate");
    }
    for duration in [Duration::ZERO, YEAR + NANOSECOND, Duration::MAX] {
        assert_refused(new().window(duration), "window");
        assert_refused(new().open_for(duration), "open_for");
        assert_refused(new().probe_timeout(duration), "probe_timeout");
    }
    assert_refused(new().window(SECOND / 100 - NANOSECOND), "window");
    assert_refused(new().consecutive_failures(1_000_001), "consecutive_failures");
    assert_refused(new().min_calls(0), "min_calls");
    assert_refused(new().probes(0), "probes");
    assert_refused(new().probes(61), "probes");
    assert_refused(new().max_keys(0), "max_keys");
    assert_refused(new().max_keys(usize::MAX), "max_keys");
}

#[test]
fn the_ends_of_each_range_are_accepted() {
    let least = CircuitBreaker::builder().failure_rate(f64::MIN_POSITIVE).window(SECOND / 100);
    let least = least.min_calls(1).open_for(NANOSECOND).probe_timeout(NANOSECOND).max_keys(1);
    let most = CircuitBreaker::builder().failure_rate(1.0).slow_rate(1.0, Duration::MAX);
    let most = most.window(YEAR).open_for(YEAR).probe_timeout(YEAR).probes(60);
    let most = most.consecutive_failures(1_000_000).failure_count(u32::MAX).min_calls(u32::MAX);
    for builder in [least, most] {
        builder.build().unwrap().attempt().unwrap().fail();
    }
}
