//! Eight processes together get exactly what one would.

use std::thread;

use rillgate::{Algorithm, CircuitState, ManualClock, decide_all};

use crate::child::{RACERS, elsewhere, race};
use crate::counter::Counter;
use crate::scene::{HOUR, SECOND, admitted, allowance, scene};

/// How many tries succeed, when each process makes `tries` of them.
fn total<T>(tries: u64, open: impl Fn() -> T, attempt: impl Fn(u64, &T) -> bool) -> u64 {
    let total = Counter::new();
    race(open, |number, opened| {
        for done in 0..tries {
            total.add(attempt(number, opened));
            // There may be fewer processors than processes, and all should have a share.
            if done % 256 == 0 {
                thread::yield_now();
            }
        }
    });
    total.get()
}

#[test]
fn one_key_admits_exactly_its_limit() {
    scene(|scene| {
        for algorithm in Algorithm::ALL {
            let open = || scene.frozen(algorithm, 4000);
            let total = total(2000, open, |_, limiter| limiter.key("ada").try_acquire());
            assert_eq!(total, allowance(algorithm, 4000), "{algorithm}");
        }
    });
}

#[test]
fn calls_with_no_key_admit_exactly_their_limit() {
    scene(|scene| {
        for algorithm in Algorithm::ALL {
            let inherited = scene.frozen(algorithm, 4000);
            let total = total(2000, || (), |_, ()| inherited.decide().allowed());
            assert_eq!(total, allowance(algorithm, 4000), "{algorithm}");
        }
    });
}

#[test]
fn every_key_admits_exactly_its_limit_while_the_table_grows() {
    const KEYS: usize = 20_000;
    scene(|scene| {
        for algorithm in Algorithm::ALL {
            let (early, counts) = (scene.frozen(algorithm, 4), Counter::many(KEYS));
            let (slots, tickets) = (early.stats().slots, Counter::new());
            race(
                || scene.frozen(algorithm, 4),
                |_, limiter| {
                    for _ in 0..KEYS {
                        let key = (tickets.raise() - 1) / RACERS;
                        counts[key as usize].add(limiter.key(key).try_acquire());
                    }
                },
            );
            for (key, count) in (0u64..).zip(counts) {
                assert_eq!(count.get(), allowance(algorithm, 4), "{algorithm}, key {key}");
                assert!(!early.key(key).try_acquire(), "{algorithm}, key {key}");
            }
            assert!(slots < KEYS, "the table did not have to grow");
            assert_eq!((early.stats().keys, early.stats().degraded), (KEYS, 0), "{algorithm}");
        }
    });
}

#[test]
fn stacked_limits_admit_the_tightest_and_charge_no_refusal() {
    scene(|scene| {
        let open = || scene.limiter("5000/day; 3000/hour");
        assert_eq!(total(1000, open, |_, limiter| limiter.key("ada").try_acquire()), 3000);
        let left: Vec<_> = open().key("ada").peek().limits().map(|it| it.remaining).collect();
        assert_eq!(left, [2000, 0]);
    });
}

#[test]
fn decide_all_charges_both_limiters_or_neither_in_whatever_order() {
    scene(|scene| {
        let named = |name, rate| scene.builder(rate).name(name).build().unwrap();
        let open = || (named("users", "5000/day"), named("hosts", "3000/day"));
        let total = total(1000, open, |number, (users, hosts)| {
            let mut calls = [users.key("ada"), hosts.key("example.com")];
            calls.rotate_left(number as usize % 2);
            decide_all(calls).allowed()
        });
        assert_eq!((total, open().0.key("ada").peek().remaining()), (3000, 2000));
    });
}

#[test]
fn a_budget_admits_what_its_scarcest_rate_allows() {
    scene(|scene| {
        let builder = || scene.budget().rate("calls", "5000/day").rate("tokens", "21000/day");
        let open = || builder().concurrency(RACERS).build().unwrap();
        let total = total(1000, open, |_, budget| {
            budget.cost([("calls", 1), ("tokens", 7)]).unwrap().try_acquire().is_some()
        });
        assert_eq!((total, open().remaining("calls").unwrap()), (3000, 2000));
        assert_eq!(open().in_flight(), 0);
    });
}

#[test]
fn a_semaphore_lends_exactly_its_capacity() {
    scene(|scene| {
        let (total, all_have_tried) = (Counter::new(), Counter::new());
        race(
            || scene.semaphore(3000),
            |_, semaphore| {
                let permits: Vec<_> = (0..1000).filter_map(|_| semaphore.try_acquire()).collect();
                total.add(permits.len() as u64);
                all_have_tried.meet(RACERS);
            },
        );
        assert_eq!((total.get(), scene.semaphore(3000).available()), (3000, 3000));
    });
}

#[test]
fn failures_in_several_processes_add_up_and_open_the_breaker_in_all() {
    scene(|scene| {
        let open = || scene.breaker().consecutive_failures(3).open_for(HOUR).build().unwrap();
        let breaker = open();
        for _ in 0..3 {
            assert_eq!(breaker.key("down").state(), CircuitState::Closed);
            elsewhere(|| open().key("down").try_acquire().unwrap().fail());
        }
        assert_eq!(breaker.key("down").state(), CircuitState::Open);
        assert_eq!(total(10, open, |_, it| it.key("down").try_acquire().is_some()), 0);
        assert_eq!(admitted(10, || breaker.key("up").try_acquire().is_some()), 10);
    });
}

#[test]
fn a_breaker_lets_one_probe_through_among_all() {
    scene(|scene| {
        let clock = ManualClock::new();
        let builder = || scene.breaker().consecutive_failures(1).open_for(SECOND).probes(1);
        let open = || builder().clock(&clock).build().unwrap();
        let (breaker, probes, all_have_tried) = (open(), Counter::new(), Counter::new());
        breaker.try_acquire().unwrap().fail();
        clock.advance(2 * SECOND);
        race(open, |_, breaker| {
            let probe = breaker.try_acquire();
            probes.add(probe.is_some());
            all_have_tried.meet(RACERS);
            probe.into_iter().for_each(|probe| probe.succeed());
        });
        assert_eq!((probes.get(), breaker.state()), (1, CircuitState::Closed));
    });
}
