//! A leaky bucket smooths a spike of jobs into a pool of workers, and drops what overflows.

use std::time::Duration;

use rillgate::{Algorithm, Limiter, Rejected, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

const JOBS: usize = 20;

/// Waits for the job's turn and a free worker, and runs it.
async fn run(
    job: usize,
    bucket: Limiter,
    workers: Semaphore,
    start: Instant,
) -> Result<(), Rejected> {
    bucket.acquire_async(None).await?;
    let _worker = workers.acquire_async(None).await?;
    println!("{:4} ms  job {job:2} starts", start.elapsed().as_millis());
    sleep(Duration::from_millis(250)).await;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bucket = Limiter::builder("10/s").algorithm(Algorithm::LeakyBucket).queue(9).build()?;
    let workers = Semaphore::new(3);
    println!("{JOBS} jobs arrive at once. Ten a second may start, and nine may wait.\n");

    let (start, mut jobs) = (Instant::now(), JoinSet::new());
    for job in 1..=JOBS {
        jobs.spawn(run(job, bucket.clone(), workers.clone(), start));
    }
    let dropped = jobs.join_all().await.into_iter().filter(Result::is_err).count();
    println!("\n{} ran, evenly spaced, and {dropped} were dropped.", JOBS - dropped);
    Ok(())
}
