//! How tables and rings grow, and when they do not.

use rillgate::{Algorithm, DEFAULT_MAX_KEYS};

use crate::support::*;

#[test]
fn a_table_starts_under_64_kib() {
    for algorithm in Algorithm::ALL {
        for max_keys in [1, 1000, 1300, 11_000, 100_000, DEFAULT_MAX_KEYS, 1_000_000_000] {
            let (limiter, _) = sized("100/minute", algorithm, max_keys);
            assert!(limiter.key("first").try_acquire());
            let bytes = limiter.stats().bytes;
            assert!(bytes < 64 << 10, "{algorithm} for {max_keys} keys starts at {bytes}");
        }
    }
}

#[test]
fn growth_keeps_the_usage_of_every_key() {
    let cost = |key: u64| 1 + key % 7;
    for algorithm in Algorithm::ALL {
        let (limiter, _) = manual("10/minute", algorithm);
        let take = |key| limiter.key(key).cost(cost(key)).decide();
        let standing = |it: rillgate::Decision<'_>| (it.remaining(), it.reset_after());
        let mut before = vec![standing(take(0))];
        let first_slots = limiter.stats().slots;
        before.extend((1..50_000).map(|key| standing(take(key))));

        assert!(limiter.stats().slots > 8 * first_slots);
        for (key, before) in before.into_iter().enumerate() {
            assert_ne!(before.1, Some(Default::default()));
            assert_eq!(standing(limiter.key(key).peek()), before, "{algorithm}, key {key}");
        }
    }
}

fn assert_fits(algorithm: Algorithm, max_keys: usize) {
    let (limiter, _) = sized("1/minute", algorithm, max_keys);
    let sweep = || (0..max_keys).filter(|&key| limiter.key(key).try_acquire()).count();
    assert_eq!((sweep(), sweep()), (max_keys, 0), "{algorithm}");
    let stats = limiter.stats();
    assert_eq!((stats.keys, stats.degraded), (max_keys, 0), "{algorithm}");
}

#[test]
fn max_keys_keys_fit_with_nothing_degraded() {
    for algorithm in Algorithm::ALL {
        for max_keys in [1, 2, 5, 13, 14, 33, 100, 1000, 1316, 1317, 12_345, 70_000] {
            assert_fits(algorithm, max_keys);
        }
    }
}

#[test]
fn a_million_keys_fit_by_default() {
    const { assert!(DEFAULT_MAX_KEYS >= 1_000_000) };
    assert_fits(Algorithm::SlidingWindow, DEFAULT_MAX_KEYS);
}

#[test]
fn ever_new_keys_reuse_drained_slots() {
    for algorithm in Algorithm::ALL {
        let (limiter, clock) = manual("1/s", algorithm);
        assert!(limiter.key("first").try_acquire());
        let first = limiter.stats();
        for key in 0..100_000 {
            clock.advance(100 * MILLISECOND);
            assert!(limiter.key(key).try_acquire(), "{algorithm}");
        }
        let last = limiter.stats();
        assert_eq!((last.bytes, last.degraded), (first.bytes, 0), "{algorithm}");
        clock.advance(MINUTE);
        assert_eq!(limiter.stats().keys, 0, "{algorithm}");
    }
}

#[test]
fn a_reused_slot_carries_nothing_over() {
    for algorithm in Algorithm::ALL {
        let (limiter, clock) = sized("10/s", algorithm, 1);
        for key in 0..100 {
            clock.advance(MINUTE);
            assert_eq!(admitted(limiter.key(key), 20), at_once(algorithm, 10), "{algorithm}");
            for _ in 0..25 {
                clock.advance(70 * MILLISECOND);
                limiter.key(key).charge();
            }
        }
    }
}

#[test]
fn calls_that_take_nothing_take_no_slot() {
    let (limiter, _) = manual("5/minute", Algorithm::SlidingWindow);
    let before = limiter.stats();
    for key in 0..10_000 {
        let call = limiter.key(key);
        assert!(call.peek().allowed() && call.cost(0).try_acquire() && !call.cost(6).try_acquire());
        call.reset();
    }
    assert_eq!(limiter.stats(), before);
}

#[test]
fn a_cleared_table_takes_its_full_count_again() {
    let (limiter, _) = sized("1/minute", Algorithm::SlidingWindow, 5000);
    for round in 0..5 {
        assert!((0..5000).all(|key| limiter.key(round * 5000 + key).try_acquire()));
        limiter.clear();
    }
    assert_eq!((limiter.stats().keys, limiter.stats().degraded), (0, 0));
}

#[test]
fn a_log_stays_exact_when_its_count_is_raised_a_hundredfold() {
    for call_index in 0..2 {
        let (limiter, clock) = manual("9/s", Algorithm::SlidingLog);
        let call = both_calls(&limiter)[call_index];
        for millisecond in 0..900 {
            if millisecond == 9 {
                limiter.set_rate("900/s").unwrap();
            }
            clock.set(millisecond * MILLISECOND);
            assert!(call.try_acquire());
        }
        // Each unit comes back by itself, exactly a second after it went.
        for millisecond in 900..4000 {
            clock.set(millisecond * MILLISECOND);
            assert_eq!(admitted(call, 2), usize::from(millisecond % 1000 < 900), "{millisecond}");
        }
    }
}
