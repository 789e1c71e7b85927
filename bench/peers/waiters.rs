//! Times long queues, and checks the rate that tasks get from real timers.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use rillgate::{Algorithm, Limiter, ManualClock, Semaphore};
use tokio::runtime::Builder;
use tokio::task::JoinSet;

use crate::timing::{Report, verdict};

/// Queues `count` futures, then makes room for each in turn. Returns the nanoseconds for each.
fn queue<F: Future>(count: usize, wait: impl Fn() -> F, mut make_room: impl FnMut()) -> f64 {
    let is_ready = |future: &mut Pin<Box<F>>| {
        future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()
    };
    let start = Instant::now();
    let mut futures: Vec<_> = (0..count).map(|_| Box::pin(wait())).collect();
    assert!(!futures.iter_mut().any(is_ready));
    for mut future in futures {
        make_room();
        assert!(is_ready(&mut future));
    }
    start.elapsed().as_nanos() as f64 / count as f64
}

fn on_bucket(count: usize) -> f64 {
    let clock = ManualClock::new();
    let limiter = Limiter::builder("100/s").burst(1).start_empty(true).clock(&clock);
    let limiter = limiter.build().unwrap();
    queue(count, || limiter.acquire_async(None), || clock.advance(Duration::from_millis(10)))
}

fn on_semaphore(count: usize) -> f64 {
    let semaphore = Semaphore::new(1);
    let mut permit = semaphore.try_acquire();
    // Each waiter's permit is dropped as it arrives, which admits the next.
    queue(count, || semaphore.acquire_async(None), || drop(permit.take()))
}

/// The share of `rate` that a leaky bucket delivers over two seconds, to as many tasks as keep its
/// queue from ever being empty.
fn delivered(rate: u64) -> f64 {
    let limiter = Limiter::builder(&format!("{rate}/s")).algorithm(Algorithm::LeakyBucket);
    let (limiter, taken) = (limiter.build().unwrap(), Arc::new(AtomicU64::new(0)));
    let task = |_| {
        let (limiter, taken) = (limiter.clone(), taken.clone());
        async move {
            while taken.fetch_add(1, Ordering::Relaxed) <= 2 * rate {
                limiter.acquire_async(None).await.unwrap();
            }
        }
    };
    let (runtime, start) = (Builder::new_current_thread().build().unwrap(), Instant::now());
    runtime.block_on(async { (0..1000).map(task).collect::<JoinSet<_>>().join_all().await });
    2.0 / start.elapsed().as_secs_f64()
}

pub fn run(report: &Report) {
    if !report.wants("waiters") {
        return;
    }
    report.table(&["Nanoseconds for each of", "1,000 waiters", "10,000", "100,000"]);
    for (name, time) in [("token bucket", on_bucket as fn(_) -> _), ("semaphore", on_semaphore)] {
        let median = |count| {
            let mut times = [(); 5].map(|()| time(count));
            times.sort_by(f64::total_cmp);
            format!("{:.0}", times[2])
        };
        println!("| {name} | {} |", [1_000, 10_000, 100_000].map(median).join(" | "));
    }
    report.table(&["1,000 waiting tasks", "Share of the rate delivered", "Target"]);
    for rate in [10, 1_000, 50_000] {
        let share = 100.0 * delivered(rate);
        println!(
            "| {rate}/s | {share:.2}% | 99–101%{} |",
            verdict((99.0..=101.0).contains(&share))
        );
    }
}
