//! Seeded random calls on circuit breakers, in memory and on Redis. Every answer is the same.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use rillgate::{Attempt, BreakerBuilder, Circuit, CircuitBreaker, CircuitState, ManualClock};
use rillgate::{OnStoreError, Verdict};

use crate::config::{MILLISECOND, SECOND, spread};
use crate::play::seeds;
use crate::server::{Server, eventually};
use crate::traces::TODAY;

type Heard = Arc<Mutex<Vec<(Option<Vec<u8>>, CircuitState, CircuitState)>>>;

/// Options whose times are on the scale of `window`.
fn options(rng: &mut Rng, window: u64) -> BreakerBuilder {
    let mut time = || Duration::from_nanos(spread(rng, window / 30, 2 * window));
    let builder = CircuitBreaker::builder().window(Duration::from_nanos(window));
    let (builder, slow_after) = (builder.open_for(time()).probe_timeout(time()), time() / 4);
    let mut share = || rng.choice([0.1, 1.0 / 3.0, 0.5, 0.75, 1.0]).unwrap();
    let (failure_rate, slow_rate) = (share(), share());
    let builder = if rng.bool() { builder.slow_rate(slow_rate, slow_after) } else { builder };
    builder
        .failure_rate((rng.u8(..4) > 0).then_some(failure_rate))
        .failure_count(rng.bool().then(|| rng.u32(1..10)))
        .consecutive_failures(rng.bool().then(|| rng.u32(1..6)))
        .min_calls(rng.u32(1..12))
        .probes(rng.u32(1..5))
}

fn listened_to(builder: BreakerBuilder) -> (CircuitBreaker, Heard) {
    let heard = Heard::default();
    let notes = heard.clone();
    let builder = builder
        .on_change(move |it| notes.lock().unwrap().push((it.key.map(Vec::from), it.from, it.to)));
    (builder.build().unwrap(), heard)
}

fn circuit(breaker: &CircuitBreaker, has_key: bool) -> Circuit<'_> {
    if has_key { breaker.key("host") } else { breaker.into() }
}

#[test]
fn breakers_answer_and_announce_as_in_memory() {
    let (server, mut changes) = (Server::redis(), 0);
    for seed in seeds(20) {
        let (mut rng, clock) = (Rng::with_seed(seed), ManualClock::new());
        let window = spread(&mut rng, 10 * MILLISECOND, 100_000 * SECOND) / 1000 * 1000;
        // In memory the buckets start when the breaker is made, and on Redis at the clock's zero.
        clock.advance_ns(rng.choice([0, TODAY / window * window]).unwrap());
        let [here, there] =
            [&mut rng.clone(), &mut rng].map(|it| options(it, window).clock(&clock));
        let there = there.store(&server.url()).name(&seed.to_string());
        let pair = [here, there.on_store_error(OnStoreError::Raise)].map(listened_to);
        let (mut held, mut edge) = (Vec::<[Attempt<'_>; 2]>::new(), Duration::ZERO);
        let (failing, pace) = (rng.u8(1..8), rng.choice([3, 10, 40]).unwrap());
        for step in 0..300 {
            let (has_key, place) = (rng.bool(), format!("seed {seed}, step {step}"));
            let circuits = pair.each_ref().map(|(breaker, _)| circuit(breaker, has_key));
            match rng.u8(..100) {
                0..15 => clock.advance_ns(rng.u64(..window / pace)),
                15..17 => {
                    clock.advance_ns(window / 10 - clock.now().as_nanos() as u64 % (window / 10))
                }
                17..22 => {
                    clock.set(clock.now().max(edge - Duration::from_nanos(rng.u64(..2)).min(edge)))
                }
                22..60 => match circuits.clone().map(Circuit::attempt) {
                    [Ok(here), Ok(there)] => held.push([here, there]),
                    [here, there] => {
                        let refusal = here.err();
                        assert_eq!(refusal, there.err(), "{place}");
                        edge = clock.now() + refusal.unwrap().retry_after().unwrap_or_default();
                    }
                },
                60..97 if !held.is_empty() => {
                    let verdict = match rng.u8(..10) {
                        9 => Verdict::Ignored,
                        roll if roll < failing => Verdict::Failure,
                        _ => Verdict::Success,
                    };
                    let attempts = held.remove(rng.usize(held.len().saturating_sub(4)..held.len()));
                    attempts.into_iter().for_each(|attempt| attempt.end(verdict));
                }
                97 if rng.bool() => circuits.iter().for_each(|it| it.force_open().unwrap()),
                97 => circuits.iter().for_each(|it| it.force_closed().unwrap()),
                98.. => circuits.iter().for_each(Circuit::reset),
                _ => {}
            }
            assert_eq!(circuits[0].state(), circuits[1].state(), "{place}");
            // A result's change is announced by another thread.
            let [here, there] = pair.each_ref().map(|(_, heard)| || heard.lock().unwrap().clone());
            eventually(|| there().len() >= here().len());
            assert_eq!(here(), there(), "{place}");
        }
        changes += pair[0].1.lock().unwrap().len();
    }
    assert!(changes > 100, "the breakers changed only {changes} times");
}
