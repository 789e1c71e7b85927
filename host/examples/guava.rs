//! Guava's usual demonstration: ten tasks at half a permit a second, each printing its wait.
//!
//! Give another rate as the argument to see it run faster.

use std::time::Instant;

use rillgate::{Algorithm, Limiter};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rate = std::env::args().nth(1).unwrap_or_else(|| "0.5/s".to_owned());
    let limiter = Limiter::builder(&rate).algorithm(Algorithm::SmoothBursty).build()?;
    let start = Instant::now();
    for task in 1..=10 {
        let waited = limiter.acquire(None)?.wait().as_secs_f64();
        println!(
            "task {task:2} waited {waited:.3} s, and ran at {:.3} s",
            start.elapsed().as_secs_f64()
        );
    }
    Ok(())
}
