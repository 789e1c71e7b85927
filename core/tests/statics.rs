//! Limiters in fixed storage, used as firmware uses them.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

use std::time::Duration;

use rillgate_core::algorithm::{Bucket, Fixed, Sliding, Steady, Time, Tokens, WarmUp};
use rillgate_core::*;

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1000 * MILLISECOND;
const RATE: Rate = Rate::per_second(4);
const SECRET: Secret = Secret::new(0x5eed);

/// Checks that an idle limit admits `at_once` calls at 10 s, and the next after `gap`.
fn assert_admits(decide: impl Fn(u64) -> Outcome, at_once: usize, gap: u64) {
    let now = 10 * SECOND;
    assert_eq!((0..20).filter(|_| decide(now).allowed).count(), at_once);
    assert_eq!(decide(now).status.retry_after, gap);
    assert!(!decide(now + gap - 1).allowed);
    assert!(decide(now + gap).allowed);
}

macro_rules! from_a_static {
    ($($test:ident: $type:ty, $keyed:ty = $new:expr => $at_once:expr, $gap:expr;)*) => {$(
        #[test]
        fn $test() {
            static ALONE: $type = $new;
            static KEYED: $keyed = $new.keyed(SECRET);

            assert_admits(|now| ALONE.decide(now, 1), $at_once, $gap);
            ALONE.reset();
            assert_admits(|now| ALONE.decide(|| now, 1), $at_once, $gap);

            for key in ["a", "b", ""] {
                assert_admits(|now| KEYED.key(key).decide(now, 1), $at_once, $gap);
            }
            KEYED.key("a").reset();
            assert!(KEYED.key("a").try_acquire(10 * SECOND, 1));
            assert!(!KEYED.key("b").try_acquire(10 * SECOND, 4));
            KEYED.clear();
            assert_admits(|now| KEYED.key("b").decide(now, 1), $at_once, $gap);
        }
    )*};
}

from_a_static! {
    a_sliding_window_limits_from_a_static: SlidingWindow, Keyed<Sliding, 12, 2> =
        <SlidingWindow>::new(RATE) => 4, SECOND;
    a_sliding_log_limits_from_a_static: SlidingLog<5>, Keyed<Sliding, 5, 2> =
        SlidingLog::<5>::new(RATE) => 4, SECOND;
    a_sliding_counter_limits_from_a_static: SlidingCounter, Keyed<Sliding, 11, 2> =
        <SlidingCounter>::new(RATE) => 4, SECOND;
    a_fixed_window_limits_from_a_static: FixedWindow, Keyed<Fixed, 0, 2> =
        FixedWindow::new(RATE) => 4, SECOND;
    a_token_bucket_limits_from_a_static: TokenBucket, Keyed<Steady, 0, 2> =
        TokenBucket::new(RATE, 7) => 7, 250 * MILLISECOND;
    a_leaky_bucket_limits_from_a_static: LeakyBucket, Keyed<Bucket<Tokens, false>, 0, 2> =
        LeakyBucket::new(RATE) => 1, 250 * MILLISECOND;
    a_smooth_bursty_limits_from_a_static: SmoothBursty, Keyed<Bucket<Time, false>, 0, 2> =
        SmoothBursty::new(RATE) => 5, 250 * MILLISECOND;
    // The first of two cold permits costs the mean of 750 ms and 500 ms.
    a_smooth_warming_up_limits_from_a_static: SmoothWarmingUp, Keyed<WarmUp, 0, 2> =
        SmoothWarmingUp::new(RATE, Duration::from_secs(1)) => 1, 625 * MILLISECOND;
}

#[test]
fn a_token_bucket_fits_a_cache_line() {
    assert!(size_of::<TokenBucket>() <= 64, "{}", size_of::<TokenBucket>());
}

/// Checks a log of `CELLS - 1` a second against a list of the calls that it admitted.
fn assert_log_is_exact<const CELLS: usize>() {
    let log = SlidingLog::<CELLS>::new(Rate::per_second(CELLS as u64 - 1));
    let mut random = fastrand::Rng::with_seed(5);
    let (mut now, mut admitted) = (0, Vec::new());
    for _ in 0..20_000 {
        now += random.u64(..=1500 / CELLS as u64) * MILLISECOND;
        admitted.retain(|then| then + SECOND > now);
        let fits = admitted.len() < CELLS - 1;
        assert_eq!(log.try_acquire(now, 1), fits, "{CELLS} cells at {now}");
        admitted.extend(fits.then_some(now));
    }
}

#[test]
fn a_log_with_the_fewest_cells_is_exact() {
    assert_log_is_exact::<2>();
    assert_log_is_exact::<3>();
    assert_log_is_exact::<5>();
    assert_log_is_exact::<17>();
    assert_log_is_exact::<200>();
}

#[test]
fn a_table_of_one_group_gives_no_key_more_than_its_limit() {
    static KEYED: Keyed<Sliding, 12, 1> = <SlidingWindow>::new(RATE).keyed(SECRET);
    let mut admitted = [0; 50];
    for round in 0..20 {
        for (key, count) in admitted.iter_mut().enumerate() {
            *count += u32::from(KEYED.key(key).try_acquire(round * 49 * MILLISECOND, 1));
        }
    }
    assert!(admitted.iter().all(|&count| count <= 4), "{admitted:?}");
    assert!(KEYED.key("newcomer").peek(999 * MILLISECOND, 1).degraded);
    assert_admits(|now| KEYED.key("newcomer").decide(now, 1), 4, SECOND);
}

#[test]
fn a_stale_caller_cannot_start_afresh_after_its_slot_is_reused() {
    let keyed = TokenBucket::new(Rate::per_second(1), 1).keyed::<1>(SECRET);
    assert!(keyed.key("stale").try_acquire(0, 1));
    assert!((0..4).all(|key| keyed.key(key).try_acquire(SECOND, 1)));
    // No stamp is past 1 s, so the key has one token left to find.
    let stamps = [0, 0, SECOND, 0, SECOND];
    assert!(stamps.into_iter().filter(|&now| keyed.key("stale").try_acquire(now, 1)).count() <= 1);
}

#[test]
fn try_new_refuses_rates_out_of_range() {
    let error = |rate| TokenBucket::try_new(rate, Options::DEFAULT).unwrap_err();
    assert_eq!(error(Rate::new(1, Duration::ZERO)), PolicyError::Period);
    assert_eq!(error(Rate::new(1, Duration::MAX)), PolicyError::Period);
    assert_eq!(error(Rate::per_second(10_000_000_001)), PolicyError::TooFast);
    assert_eq!(error(Rate::per_day(u64::MAX)), PolicyError::TooFast);
    assert_eq!(error(Rate::new(1, Duration::from_secs(366 * 86_400))), PolicyError::TooSlow);

    let brief = Rate::new(1, Duration::from_nanos(999));
    let algorithm = Algorithm::SlidingWindow;
    let error = <SlidingWindow>::try_new(brief, Options::DEFAULT).unwrap_err();
    assert_eq!(error, PolicyError::SlidingPeriod { algorithm });
    let error = FixedWindow::try_new(brief, Options::DEFAULT).unwrap_err();
    assert_eq!(error, PolicyError::FixedPeriod);
}

#[test]
fn try_new_refuses_bad_options() {
    let burst = |burst| Options { burst: Some(burst), ..Options::DEFAULT };
    assert_eq!(TokenBucket::try_new(RATE, burst(0)).unwrap_err(), PolicyError::Burst);
    assert_eq!(SmoothBursty::try_new(RATE, burst(u64::MAX)).unwrap_err(), PolicyError::Burst);
    assert_eq!(SmoothWarmingUp::try_new(RATE, Options::DEFAULT).unwrap_err(), PolicyError::Warmup);
    let unused = LeakyBucket::try_new(RATE, burst(2)).unwrap_err();
    assert!(matches!(unused, PolicyError::Unused { option: "burst", .. }));

    for buckets in [0, u32::MAX] {
        let options = Options { buckets: Some(buckets), ..Options::DEFAULT };
        assert_eq!(<SlidingCounter>::try_new(RATE, options).unwrap_err(), PolicyError::Buckets);
    }
}

#[test]
fn try_new_says_how_many_cells_are_needed() {
    let cells = |least| PolicyError::Cells { least };
    let twenty = Options { buckets: Some(20), ..Options::DEFAULT };
    assert_eq!(<SlidingWindow>::try_new(RATE, twenty).unwrap_err(), cells(22));
    assert_eq!(<SlidingCounter>::try_new(RATE, twenty).unwrap_err(), cells(21));
    assert_eq!(SlidingLog::<4>::try_new(RATE, Options::DEFAULT).unwrap_err(), cells(5));
    let error = SlidingLog::<5>::try_new(Rate::per_hour(5000), Options::DEFAULT).unwrap_err();
    assert_eq!(error, cells(1002));
    assert!(SlidingWindow::<22>::try_new(RATE, twenty).is_ok());
}

#[test]
#[should_panic(expected = "burst is out of range")]
fn new_panics_with_the_reason() {
    TokenBucket::new(RATE, 0);
}

#[test]
fn a_token_bucket_from_integers_is_the_same_bucket() {
    const YEAR: u64 = 365 * 86_400 * SECOND;
    let mut random = fastrand::Rng::with_seed(1);
    let edges = [0, 1, 9, 10, 11, MAX_COUNT, YEAR, 9 * YEAR, 10 * YEAR, 100 * YEAR];
    let mut number = || match random.bool() {
        true => edges[random.usize(..edges.len())] + random.u64(..2),
        false => random.u64(..) >> random.u32(..64),
    };
    for _ in 0..20_000 {
        let (count, period, burst) = (number(), number(), number());
        let options = Options { burst: Some(burst), ..Options::DEFAULT };
        let full = TokenBucket::try_new(Rate::new(count, Duration::from_nanos(period)), options);
        let small = TokenBucket::from_integers(count, period, burst);
        assert_eq!(format!("{small:?}"), format!("{:?}", full.ok()), "{count}/{period} {burst}");
    }
}
