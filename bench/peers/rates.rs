//! Times the rate limiters beside governor, and beside each other.

use std::hint::black_box;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use governor::RateLimiter;
use rillgate::Algorithm::{self, SlidingWindow, TokenBucket};
use rillgate::{Limiter, ManualClock};
use rillgate_core::Rate;

use crate::timing::{Report, Round, compare, one_thread, race, two_threads, verdict};
use crate::workload::{Keys, Load};

const LOADS: [Load; 3] = [Load::Admitted, Load::Drained, Load::Refused];

fn ours(algorithm: Algorithm, load: Load, keys: &Keys) -> Round<'_> {
    decisions(load.limiter(algorithm, keys), load, keys)
}

pub fn decisions(limiter: Limiter, load: Load, keys: &Keys) -> Round<'_> {
    if keys.is_empty() {
        return one_thread(load.admits(), move || limiter.try_acquire());
    }
    let mut next = keys.visitor();
    one_thread(load.admits(), move || limiter.key(next()).try_acquire())
}

fn governor(load: Load, keys: &Keys) -> Round<'_> {
    if keys.is_empty() {
        let limiter = RateLimiter::direct(load.quota());
        let _ = limiter.check();
        return one_thread(load.admits(), move || limiter.check().is_ok());
    }
    let limiter = RateLimiter::keyed(load.quota());
    keys.all().for_each(|key| _ = limiter.check_key(&key));
    let mut next = keys.visitor();
    one_thread(load.admits(), move || limiter.check_key(next()).is_ok())
}

fn beside_governor(report: &Report, [none, key_sets @ ..]: &[Keys; 4]) {
    report.table(&["Token bucket", "rillgate, ns", "governor, ns", "As fast", "Target"]);
    for load in LOADS {
        report.faster(&format!("no key, {}", load.name()), 1.0 / 1.1, || {
            [ours(TokenBucket, load, none), governor(load, none)]
        });
    }
    for (load, rate) in
        [(Load::Drained, Rate::per_second(1_000_000_000)), (Load::Refused, Rate::per_day(1))]
    {
        report.faster(&format!("core, the caller's time, {}", load.name()), 2.0, || {
            let (bucket, mut now) = (rillgate_core::TokenBucket::new(rate, rate.count()), 0);
            let call = move || {
                now += 10;
                black_box(&bucket).try_acquire(black_box(now), 1)
            };
            [one_thread(load.admits(), call), governor(load, none)]
        });
    }
    report.faster("two threads, admitted", 2.5, || {
        let limiter = Load::Drained.limiter(TokenBucket, none);
        let peer = RateLimiter::direct(Load::Drained.quota());
        [two_threads(move || limiter.try_acquire()), two_threads(move || peer.check().is_ok())]
    });
    for (keys, target) in key_sets.iter().zip([2.0, 3.0, 3.0]) {
        for load in LOADS {
            report.faster(&format!("{}, {}", keys.name(), load.name()), target, || {
                [ours(TokenBucket, load, keys), governor(load, keys)]
            });
        }
    }
}

/// Whether backing off after a lost race starves a thread or stretches the slowest calls.
fn fairness(report: &Report, none: &Keys) {
    fn row(name: &str, call: impl Fn() -> bool + Sync) {
        let [a, b] = race(Duration::from_millis(500), |stop| {
            let mut times = Vec::with_capacity(20_000_000);
            while !stop.load(Ordering::Relaxed) {
                let start = Instant::now();
                black_box(call());
                times.push(start.elapsed().as_nanos() as u32);
            }
            times
        });
        let share = 100.0 * a.len().min(b.len()) as f64 / (a.len() + b.len()) as f64;
        let mut times = [a, b].concat();
        times.sort_unstable();
        let [p50, p99, p999] = [500, 990, 999].map(|rank| times[times.len() * rank / 1000]);
        println!("| {name} | {share:.0}% | {p50} | {p99} | {p999} |");
    }
    if report.wants("two threads") {
        report.table(&["Two threads", "Slower thread's share", "Median, ns", "99%", "99.9%"]);
        let limiter = Load::Drained.limiter(TokenBucket, none);
        row("rillgate", || limiter.try_acquire());
        let peer = RateLimiter::direct(Load::Drained.quota());
        row("governor", || peer.check().is_ok());
    }
}

fn beside_token_bucket(report: &Report, key_sets: &[Keys; 4]) {
    report.by_keys("Time against the token bucket's; target 2×", key_sets);
    for algorithm in Algorithm::ALL.into_iter().filter(|&algorithm| algorithm != TokenBucket) {
        for load in [Load::admitting(algorithm), Load::Refused] {
            report.row_by_keys(&format!("{algorithm}, {}", load.name()), key_sets, |keys| {
                let [it, bucket] = compare([algorithm, TokenBucket].map(|it| ours(it, load, keys)));
                format!("{it:.1} ns, {:.2}×{}", it / bucket, verdict(it <= 2.0 * bucket))
            });
        }
    }
}

fn memory(report: &Report, keys: &Keys) {
    fn bytes_per_key<T>(keys: &Keys, fill: impl FnOnce() -> T) -> f64 {
        let resident = || memory_stats::memory_stats().expect("no memory figures").physical_mem;
        let before = resident();
        let _limiter = fill();
        (resident() - before) as f64 / keys.all().count() as f64
    }
    if !report.wants("bytes") {
        return;
    }
    report.table(&["A million live keys", "Resident bytes a key", "Target"]);
    for (algorithm, target) in [(TokenBucket, 48.0), (SlidingWindow, 160.0)] {
        let bytes = bytes_per_key(keys, || {
            let clock = ManualClock::new();
            let limiter = Load::Admitted.builder(algorithm).clock(&clock).build().unwrap();
            // A second visit in another bucket puts every window's ring to use.
            for _ in 0..2 {
                assert!(keys.all().all(|key| limiter.key(&key).try_acquire()));
                clock.advance(Duration::from_secs(1));
            }
            assert_eq!(limiter.stats().degraded, 0);
            limiter
        });
        println!("| {algorithm} | {bytes:.1} | {target}{} |", verdict(bytes <= target));
    }
    println!("| governor | {:.1} | |", bytes_per_key(keys, || governor(Load::Admitted, keys)));
}

pub fn run(report: &Report, key_sets: &[Keys; 4]) {
    // Memory comes first, while the heap has nothing freed to hand out again.
    memory(report, &key_sets[3]);
    beside_governor(report, key_sets);
    fairness(report, &key_sets[0]);
    beside_token_bucket(report, key_sets);
}
