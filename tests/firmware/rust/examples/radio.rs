//! Holds a radio to a 1% duty cycle, and shows that a token bucket would not.

#![no_std]
#![no_main]

use core::time::Duration;

use cortex_m as _; // for its critical section
use cortex_m_rt::entry;
use rillgate_core::{Rate, SlidingWindow, TokenBucket};
use semihosting::println;

// 1% is 36,000 ms on the air in any hour.
const DUTY_CYCLE: Rate = Rate::new(36_000, Duration::from_secs(3600));
static AIRTIME: SlidingWindow = SlidingWindow::new(DUTY_CYCLE);

fn may_send(now_ms: u64, packet_ms: u64) -> bool {
    AIRTIME.try_acquire(now_ms * 1_000_000, packet_ms)
}

fn bucket_would_send(now_ms: u64, packet_ms: u64) -> bool {
    static BUCKET: TokenBucket = TokenBucket::new(DUTY_CYCLE, 36_000);
    BUCKET.try_acquire(now_ms * 1_000_000, packet_ms)
}

/// The milliseconds on the air in one hour, of a radio that always has a 400 ms packet to send.
fn airtime(hour: u64, may_send: fn(u64, u64) -> bool) -> usize {
    let times = (hour * 3_600_000..(hour + 1) * 3_600_000).step_by(400);
    400 * times.filter(|&now_ms| may_send(now_ms, 400)).count()
}

#[entry]
fn main() -> ! {
    for hour in 0..3 {
        let (window, bucket) = (airtime(hour, may_send), airtime(hour, bucket_would_send));
        println!("hour {hour}: sliding_window {window} ms, token_bucket {bucket} ms");
    }
    semihosting::process::exit(0)
}
