//! Real threads on one limiter.

use std::sync::atomic::{AtomicU32, Ordering};

use rillgate::{Algorithm, Call, ConfigError, Decision, Limiter, ManualClock};
use rillgate_core::{Rate, Secret, TokenBucket};

use crate::support::*;

#[test]
fn public_types_cross_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<Limiter>();
    shared::<ManualClock>();
    shared::<ConfigError>();
    shared::<Call<'_>>();
    shared::<Decision<'_>>();
}

#[test]
fn a_clone_on_another_thread_shares_its_state() {
    let (limiter, _) = manual("1/minute", Algorithm::SlidingWindow);
    let clone = limiter.clone();
    assert!(std::thread::spawn(move || clone.try_acquire()).join().unwrap());
    assert!(!limiter.try_acquire());
}

#[test]
fn sixty_four_threads_get_what_one_would() {
    for algorithm in Algorithm::ALL {
        let (limiter, clock) = manual("10/s", algorithm);
        clock.advance(MINUTE);
        for call in both_calls(&limiter) {
            assert_eq!(race(64, |_| admitted(call, 20)), at_once(algorithm, 10), "{algorithm}");
        }
    }
}

#[test]
fn contention_refuses_nobody_while_there_is_room() {
    for algorithm in Algorithm::ALL.into_iter().filter(|&it| at_once(it, 10) > 1) {
        let (limiter, clock) = manual("200_000/s", algorithm);
        clock.advance(MINUTE);
        for call in both_calls(&limiter) {
            assert_eq!(race(4, |_| admitted(call, 50_000)), 200_000, "{algorithm}");
            assert_eq!(admitted(call, 5), at_once(algorithm, 200_000) - 200_000, "{algorithm}");
        }
    }
}

#[test]
fn threads_that_meet_new_keys_in_a_growing_table_admit_each_once() {
    for algorithm in Algorithm::ALL {
        let (limiter, _) = manual("1/minute", algorithm);
        let total = race(4, |_| (0..30_000).map(|key| admitted(limiter.key(key), 1)).sum());
        assert_eq!((total, limiter.stats().keys), (30_000, 30_000), "{algorithm}");
    }
}

#[test]
fn racing_reservations_each_get_a_turn_of_their_own() {
    let (limiter, _) = manual("1/s", Algorithm::LeakyBucket);
    for call in both_calls(&limiter) {
        let turns: Vec<_> = (0..8000).map(|_| AtomicU32::new(0)).collect();
        race(8, |_| {
            for _ in 0..1000 {
                let wait = call.reserve(None).unwrap().wait();
                turns[wait.as_secs() as usize].fetch_add(1, Ordering::Relaxed);
            }
            0
        });
        assert!(turns.into_iter().all(|turn| turn.into_inner() == 1));
    }
}

#[test]
fn racing_refunds_give_back_exactly_what_was_taken() {
    for algorithm in Algorithm::ALL.into_iter().filter(|&it| at_once(it, 10) == 10) {
        let (limiter, _) = manual("100/s", algorithm);
        for call in both_calls(&limiter) {
            assert!(call.cost(30).try_acquire());
            race(4, |_| (0..20_000).map(|_| call.cost(7).decide().refund()).count());
            assert_eq!(call.peek().remaining(), 70, "{algorithm}");
        }
    }
}

/// Each thread sweeps one second with stamps up to 50 ms stale, and ends on the second itself.
fn admitted_with_stale_stamps(try_at: impl Fn(u64) -> bool + Sync) -> usize {
    race(16, |seed| {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let fresh = (0..1_000_000_000u64).step_by(200_000);
        let stale = fresh.map(|now| now.saturating_sub(random.u64(..=50_000_000)));
        stale.chain([1_000_000_000]).filter(|&now| try_at(now)).count()
    })
}

#[test]
fn stale_stamps_get_no_more_than_the_burst_and_the_rate() {
    let alone = TokenBucket::new(Rate::per_second(100), 10);
    let keyed = alone.keyed::<1>(Secret::new(1));
    let totals = [
        admitted_with_stale_stamps(|now| alone.try_acquire(now, 1)),
        admitted_with_stale_stamps(|now| keyed.key("subject").try_acquire(now, 1)),
    ];
    assert!(totals.iter().all(|total| (10..=110).contains(total)), "{totals:?}");
}

#[test]
fn a_clock_that_threads_pull_back_and_forth_admits_no_more_than_a_steady_one() {
    for algorithm in Algorithm::ALL {
        // Both ends of the second count, so a window is used twice.
        let most = match algorithm {
            Algorithm::LeakyBucket | Algorithm::SmoothBursty | Algorithm::SmoothWarmingUp => 101,
            _ => 200,
        };
        let (limiter, clock) = manual("100/s", algorithm);
        for call in both_calls(&limiter) {
            let total = admitted_with_stale_stamps(|now| {
                clock.set(std::time::Duration::from_nanos(now));
                call.try_acquire()
            });
            assert!((1..=most).contains(&total), "{algorithm} admitted {total}");
        }
    }
}
