//! More live keys than the table holds: some are refused early, and none gains.

use std::time::Duration;

use rillgate::{Algorithm, Decision};

use crate::support::*;

#[test]
fn a_million_new_keys_free_no_used_key_and_take_no_memory() {
    let (limiter, _) = sized("2/minute", Algorithm::FixedWindow, 100);
    assert_eq!(admitted(limiter.key("A"), 3), 2);
    let bytes = limiter.stats().bytes;
    race(4, |thread| {
        for key in (thread..1_000_000).step_by(4) {
            let _ = limiter.key(key).try_acquire();
            assert!(key % 101 != 0 || !limiter.key("A").try_acquire());
        }
        0
    });
    assert!(!limiter.key("A").try_acquire());
    assert_eq!(limiter.stats().bytes, bytes);
}

#[test]
fn threads_that_displace_each_other_give_no_key_more_than_its_limit() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    for algorithm in Algorithm::ALL {
        let (limiter, clock) = sized("50/s", algorithm, 8);
        clock.advance(MINUTE);
        let counts = [const { AtomicUsize::new(0) }; 60];
        race(4, |seed| {
            let mut random = fastrand::Rng::with_seed(seed as u64);
            for key in (0..20_000).map(|_| random.usize(..counts.len())) {
                counts[key].fetch_add(admitted(limiter.key(key), 1), Relaxed);
            }
            0
        });
        let most = counts.map(AtomicUsize::into_inner).into_iter().max().unwrap();
        assert!((1..=at_once(algorithm, 50)).contains(&most), "{algorithm} admitted {most}");
    }
}

#[test]
fn every_early_refusal_of_a_new_key_is_flagged_and_counted() {
    for algorithm in Algorithm::ALL {
        let (limiter, _) = sized("1/minute; 5/hour", algorithm, 8);
        let decisions: Vec<_> = (0..1000).map(|key| limiter.key(key).decide()).collect();
        assert!(decisions.iter().all(|it| it.allowed() || it.degraded()), "{algorithm}");

        let flagged = decisions.iter().filter(|it| it.degraded()).count() as u64;
        assert!(flagged > 0, "{algorithm}");
        assert_eq!(limiter.stats().degraded, flagged, "{algorithm}");
    }
}

#[test]
fn try_acquire_counts_its_early_refusals() {
    for algorithm in Algorithm::ALL {
        for rate in ["1/minute", "1/minute; 1/hour"] {
            let (limiter, _) = sized(rate, algorithm, 8);
            let refused = (0..1000).filter(|&key| !limiter.key(key).try_acquire()).count() as u64;
            assert!(refused > 0, "{algorithm}");
            assert_eq!(limiter.stats().degraded, refused, "{rate} {algorithm}");
        }
    }
}

/// Whether `calls` calls, from `first` to `last`, are within `algorithm`'s bound at 4 a second.
fn is_within_bound(algorithm: Algorithm, calls: usize, first: Duration, last: Duration) -> bool {
    let (first, last) = (first.as_millis() as usize, last.as_millis() as usize);
    match algorithm {
        Algorithm::SlidingWindow | Algorithm::SlidingLog => calls <= 4 || last - first >= 1000,
        Algorithm::SlidingCounter => calls <= 4 || last / 100 - first / 100 >= 10,
        Algorithm::FixedWindow => calls <= 4 || last / 1000 > first / 1000,
        _ => calls <= at_once(algorithm, 4) + (last - first) / 250,
    }
}

#[test]
fn keys_that_lose_and_regain_slots_stay_within_their_bound() {
    for algorithm in Algorithm::ALL {
        let (limiter, clock) = sized("4/s", algorithm, 4);
        let mut random = fastrand::Rng::with_seed(11);
        let mut history = vec![Vec::new(); 40];
        for _ in 0..60_000 {
            clock.advance(random.u32(..8) * MILLISECOND);
            // Low keys are busy and high ones rare.
            let key = random.usize(..history.len()).min(random.usize(..history.len()));
            if limiter.key(key).try_acquire() {
                history[key].push(clock.now());
            }
        }
        assert!(limiter.stats().degraded > 0, "{algorithm}");
        for times in &history {
            for calls in 2..20 {
                for run in times.windows(calls) {
                    let is_within = is_within_bound(algorithm, calls, run[0], run[calls - 1]);
                    assert!(is_within, "{algorithm} admitted {run:?}");
                }
            }
        }
    }
}

/// Uses up many more keys than fit, frees the even ones, and checks that the odd stay used up.
fn assert_frees_no_other(free: impl Fn(rillgate::Call<'_>, Decision<'_>)) {
    for algorithm in Algorithm::ALL {
        let (limiter, _) = sized("1/minute", algorithm, 30);
        let decisions: Vec<_> = (0..2000).map(|key| (key, limiter.key(key).decide())).collect();
        let (even, odd): (Vec<_>, _) = decisions.into_iter().partition(|(key, _)| key % 2 == 0);
        assert!(limiter.stats().degraded > 0, "{algorithm}");

        even.into_iter().for_each(|(key, decision)| free(limiter.key(key), decision));
        for (key, _) in odd.into_iter().filter(|(_, decision)| decision.allowed()) {
            assert!(!limiter.key(key).try_acquire(), "{algorithm} freed key {key}");
        }
    }
}

#[test]
fn a_refund_frees_no_other_key() {
    assert_frees_no_other(|_, decision| decision.refund());
}

#[test]
fn a_reset_frees_no_other_key() {
    assert_frees_no_other(|call, _| call.reset());
}

#[test]
fn a_degraded_refusal_names_a_time_at_which_the_call_goes() {
    for algorithm in Algorithm::ALL {
        let (limiter, clock) = sized("2/s", algorithm, 4);
        let mut waits = 0;
        for key in 0..5000 {
            clock.advance(MILLISECOND);
            let decision = limiter.key(key).decide();
            if !decision.allowed() {
                waits += 1;
                clock.advance(decision.retry_after().unwrap());
                assert!(limiter.key(key).try_acquire(), "{algorithm}: {decision:?}");
            }
        }
        assert!(waits > 0, "{algorithm}");
    }
}

#[test]
fn a_table_recovers_when_a_flood_has_drained_or_is_cleared() {
    for algorithm in Algorithm::ALL {
        let (limiter, clock) = sized("1/s", algorithm, 8);
        let recoveries: [&dyn Fn(); 2] = [&|| limiter.clear(), &|| clock.advance(MINUTE)];
        for recover in recoveries {
            assert!((0..1000).any(|key| limiter.key(key).decide().degraded()), "{algorithm}");
            recover();
            for decision in (2000..2008).map(|key| limiter.key(key).decide()) {
                assert!(decision.allowed() && !decision.degraded(), "{algorithm}");
            }
            limiter.clear();
        }
    }
}

/// Each key calls once, so every refusal is early. Usage that is inherited and handed back must
/// not add up from one period to the next.
#[test]
fn a_lasting_mild_overload_does_not_ratchet_up_to_a_blackout() {
    for algorithm in Algorithm::ALL.into_iter().filter(|it| it.is_window()) {
        let (limiter, clock) = sized("10/s", algorithm, 100);
        assert!(limiter.key("first").try_acquire());
        let keys_a_second = limiter.stats().slots as u32 * 3 / 2;
        for second in 0..200 {
            let keys = second * keys_a_second..(second + 1) * keys_a_second;
            let admitted = keys.filter(|&key| {
                clock.advance(SECOND / keys_a_second);
                limiter.key(key).try_acquire()
            });
            let percent = admitted.count() as u32 * 100 / keys_a_second;
            assert!(percent >= 90, "{algorithm} admitted {percent}% in second {second}");
        }
        assert!(limiter.stats().degraded > 0, "{algorithm}");
    }
}
