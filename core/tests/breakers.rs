//! Circuit breakers in fixed storage, used as firmware uses them.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

use std::time::Duration;

use rillgate_core::breaker::CircuitState::{Closed, HalfOpen, Open};
use rillgate_core::breaker::{Breaker, BreakerOptions, Change, Circuit, TableFull, Verdict};
use rillgate_core::slot::Place;
use rillgate_core::{CircuitBreaker, KeyedBreaker, NEVER, Secret, Start};

const SECOND: u64 = 1_000_000_000;
const SECRET: Secret = Secret::new(0x5eed);

fn call(circuit: Circuit<'_, impl Place + Copy>, now: u64, verdict: Verdict) -> Option<Change> {
    let (ticket, _) = circuit.admit(&now).unwrap();
    circuit.record(&now, ticket, verdict)
}

/// Takes a circuit with the default options from closed to open and back.
fn assert_trips_and_recovers(circuit: Circuit<'_, impl Place + Copy>) {
    for verdict in [Verdict::Success, Verdict::Failure].into_iter().cycle().take(19) {
        assert_eq!(call(circuit, SECOND, verdict), None);
    }
    assert_eq!(call(circuit, SECOND, Verdict::Failure), Some(Change { from: Closed, to: Open }));
    assert_eq!(circuit.admit(&(2 * SECOND)).unwrap_err(), 4 * SECOND);

    let now = 6 * SECOND;
    let (probe, change) = circuit.admit(&now).unwrap();
    assert_eq!(change, Some(Change { from: Open, to: HalfOpen }));
    assert_eq!(circuit.admit(&now).unwrap_err(), 30 * SECOND);
    let change = circuit.record(&now, probe, Verdict::Success);
    assert_eq!(change, Some(Change { from: HalfOpen, to: Closed }));
}

#[test]
fn a_static_breaker_trips_and_recovers() {
    static SENSOR: CircuitBreaker = CircuitBreaker::new(BreakerOptions::DEFAULT);
    assert_trips_and_recovers(SENSOR.circuit());
}

#[test]
fn each_key_of_a_static_breaker_trips_and_recovers_alone() {
    static BUS: KeyedBreaker<2> = KeyedBreaker::new(BreakerOptions::DEFAULT, SECRET);
    BUS.key("broken").force(0, true).unwrap();
    assert_trips_and_recovers(BUS.key("a"));
    assert_trips_and_recovers(BUS.key("b"));
    assert_eq!(BUS.key("broken").admit(&(6 * SECOND)).unwrap_err(), NEVER);
}

#[test]
fn a_key_with_no_slot_stays_closed_until_one_is_idle() {
    static BUS: KeyedBreaker<1> = KeyedBreaker::new(BreakerOptions::DEFAULT, SECRET);
    (0..4_u32).for_each(|key| _ = BUS.key(key).force(0, true).unwrap());
    let late = BUS.key(4_u32);
    assert!((0..100).all(|_| call(late, 0, Verdict::Failure).is_none()));
    assert_eq!(late.force(0, true), Err(TableFull));

    BUS.key(0_u32).reset(0);
    // A key that has changed state keeps its slot for an hour after its window has emptied.
    assert_eq!(late.force(3609 * SECOND, true), Err(TableFull));
    assert_eq!(late.force(3610 * SECOND, true), Ok(Some(Change { from: Closed, to: Open })));
}

#[test]
fn slow_after_and_slow_rate_go_together() {
    let after = BreakerOptions { slow_after: Some(Duration::ZERO), ..BreakerOptions::DEFAULT };
    for options in [after, BreakerOptions { slow_rate: 1, ..BreakerOptions::DEFAULT }] {
        assert!(Breaker::new(options, Start::ZERO).unwrap_err().0.contains("go together"));
    }
}

#[test]
fn a_probe_with_a_stale_time_does_not_bring_the_timeout_forward() {
    let breaker = CircuitBreaker::new(BreakerOptions {
        consecutive_failures: 1,
        probes: 2,
        ..BreakerOptions::DEFAULT
    });
    let circuit = breaker.circuit();
    call(circuit, 0, Verdict::Failure);
    assert!(circuit.admit(&(100 * SECOND)).is_ok());
    assert!(circuit.admit(&(60 * SECOND)).is_ok());
    // The first probe has all of its 30 s to go.
    assert_eq!(circuit.admit(&(100 * SECOND)).unwrap_err(), 30 * SECOND);
}
