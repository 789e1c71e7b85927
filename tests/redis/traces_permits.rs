//! Seeded random calls on semaphores and budgets, in memory and on Redis. Nobody waits.

use std::time::Duration;

use fastrand::Rng;
use rillgate::{Account, Algorithm, Budget, Limiter, ManualClock, OnStoreError, Semaphore};

use crate::config::{MILLISECOND, spread};
use crate::play::seeds;
use crate::server::Server;
use crate::traces::TODAY;

#[test]
fn semaphores_answer_as_in_memory() {
    let server = Server::redis();
    for seed in seeds(10) {
        let mut rng = Rng::with_seed(seed);
        let scale = if rng.bool() { 6 } else { spread(&mut rng, 6, (1 << 40) - 1) };
        let here = Semaphore::builder(scale);
        let there = here.clone().store(&server.url()).name(&seed.to_string());
        let pair = [here, there.on_store_error(OnStoreError::Raise)].map(|it| it.build().unwrap());
        let mut held = Vec::new();
        for step in 0..200 {
            let (key, place) = (rng.u64(..3), format!("seed {seed}, step {step}"));
            let cost = rng.choice([0, 1, 1, scale / 3, scale / 2, scale + 1, u64::MAX]).unwrap();
            let calls = pair.each_ref().map(|it| it.cost(cost));
            let calls = calls.map(|call| if key == 0 { call } else { call.key(key) });
            match rng.u8(..20) {
                0..12 => {
                    let permits = calls.map(|call| call.try_acquire());
                    assert_eq!(permits[0].is_some(), permits[1].is_some(), "{place}");
                    held.extend(permits[0].is_some().then_some(permits));
                }
                12..19 if !held.is_empty() => drop(held.swap_remove(rng.usize(..held.len()))),
                _ => {
                    let capacity = rng.u64(..=scale);
                    pair.iter().for_each(|semaphore| semaphore.resize(capacity));
                }
            }
            assert_eq!(calls[0].available(), calls[1].available(), "{place}");
            assert_eq!(pair[0].capacity(), pair[1].capacity(), "{place}");
        }
    }
}

/// Every token's interval is whole milliseconds, as every step is, so no answer is rounded.
#[test]
fn budgets_answer_as_in_memory() {
    const NAMES: [&str; 3] = ["tokens", "requests", "images"];
    let (server, mut admitted) = (Server::redis(), 0);
    for seed in seeds(16) {
        let (mut rng, clock) = (Rng::with_seed(seed), ManualClock::new());
        clock.advance_ns(rng.choice([0, TODAY]).unwrap());
        let algorithm = Algorithm::ALL[seed as usize % 7];
        let here = Budget::builder()
            .rate("tokens", Limiter::builder("1000/s").burst(500))
            .rate("requests", "40/10s; 8/s")
            .rate("images", Limiter::builder("20/s").algorithm(algorithm))
            .clock(&clock);
        let here = if rng.bool() { here.concurrency(rng.u64(1..5)) } else { here };
        let there = here.clone().store(&server.url()).name(&seed.to_string());
        let pair = [here, there.on_store_error(OnStoreError::Raise)].map(|it| it.build().unwrap());
        let mut held = Vec::new();
        for step in 0..150 {
            let (key, place) = (rng.u64(..2), format!("seed {seed}, step {step}"));
            let accounts = pair.each_ref().map(|it| if key == 0 { it.into() } else { it.key(key) });
            let costs = [rng.u64(..300), rng.u64(..3), rng.u64(..8)];
            let costs = || NAMES.into_iter().zip(costs);
            match rng.u8(..50) {
                0..12 => clock.advance_ns(rng.u64(..400) * MILLISECOND),
                12..32 => {
                    let [here, there] =
                        accounts.map(|it: Account<'_>| it.cost(costs()).unwrap().try_acquire());
                    assert_eq!(here.is_some(), there.is_some(), "{place}");
                    admitted += usize::from(here.is_some());
                    held.extend(here.zip(there).map(<[_; 2]>::from));
                }
                32..48 if !held.is_empty() => {
                    let ending = rng.u8(..4);
                    for grant in held.swap_remove(rng.usize(..held.len())) {
                        match ending {
                            0 => drop(grant),
                            1 => grant.refund(),
                            _ => grant.settle(costs().take(ending.into())).unwrap(),
                        }
                    }
                }
                48 => {
                    let length = Duration::from_millis(rng.u64(..500));
                    accounts.into_iter().for_each(|account| account.pause(length));
                }
                49 => {
                    let rate = rng.choice(["250/s", "500/s", "1000/s"]).unwrap();
                    pair.iter().for_each(|budget| budget.set_rate("tokens", rate).unwrap());
                }
                _ => {}
            }
            let [here, there] =
                accounts.map(|it| (NAMES.map(|name| it.remaining(name).unwrap()), it.in_flight()));
            assert_eq!(here, there, "{place}");
        }
    }
    assert!(admitted > 200, "only {admitted} calls were admitted");
}
