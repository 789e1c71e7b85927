//! Sends the same bursty traffic through every algorithm, and prints what each admitted.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use rillgate::{Algorithm, ConfigError, Limiter};

const RATE: &str = "10/s";
const THREADS: usize = 4;
const KEYS: usize = 200;

const SLICE: Duration = Duration::from_millis(200);
const SECOND: Duration = Duration::from_secs(1);

/// Which slices have traffic: a burst across the edge of a second, a rest, and a long overload.
const TRAFFIC: &str = "....##.......#######";

/// An admitted call, and times just before and after it.
#[derive(Clone, Copy)]
struct Admission {
    algorithm: Algorithm,
    key: usize,
    before: Duration,
    after: Duration,
}

fn limiter(algorithm: Algorithm) -> Result<(Algorithm, Limiter), ConfigError> {
    let mut builder = Limiter::builder(RATE).algorithm(algorithm);
    if algorithm == Algorithm::SmoothWarmingUp {
        builder = builder.warmup(SECOND);
    }
    Ok((algorithm, builder.build()?))
}

fn slice(time: Duration) -> usize {
    (time.as_millis() / SLICE.as_millis()) as usize
}

/// Tries every key on every limiter, over and over, whenever there is traffic.
fn push(limiters: &[(Algorithm, Limiter)], start: Instant) -> Vec<Admission> {
    let mut admissions = Vec::new();
    let mut keys = (0..KEYS).cycle();
    while let Some(traffic) = TRAFFIC.chars().nth(slice(start.elapsed())) {
        if traffic == '.' {
            thread::sleep(Duration::from_millis(1));
            continue;
        }
        let key = keys.next().unwrap_or_default();
        for &(algorithm, ref limiter) in limiters {
            let before = start.elapsed();
            if limiter.key(key).try_acquire() {
                admissions.push(Admission { algorithm, key, before, after: start.elapsed() });
            }
        }
    }
    admissions
}

/// The most that any one key was admitted within a second.
fn peak(admissions: &[Admission]) -> usize {
    let by_key = admissions.chunk_by(|a, b| a.key == b.key);
    let from = |own: &[Admission], first: &Admission| {
        let span = first.before..first.before + SECOND;
        own.iter().filter(|it| span.contains(&it.before) && span.contains(&it.after)).count()
    };
    by_key.flat_map(|own| own.iter().map(move |first| from(own, first))).max().unwrap_or(0)
}

fn print_row(name: &str, cells: impl Iterator<Item = String>, last: &str) {
    let cells: String = cells.map(|cell| format!("{cell:>3}")).collect();
    println!("{}", format!("{name:<18}{cells}{last:>8}").trim_end());
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("{THREADS} threads push {KEYS} keys through each algorithm at {RATE}.");
    println!("Each column is 0.2 s, and shows the calls admitted for one key, on average.\n");

    // A fixed window ends on a whole second of the wall clock, so start on one.
    let fraction = SystemTime::UNIX_EPOCH.elapsed()?.subsec_nanos();
    let start = Instant::now() + SECOND - Duration::from_nanos(fraction.into());
    let limiters = Algorithm::ALL.map(limiter).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut admissions: Vec<Admission> = thread::scope(|scope| {
        let threads = [(); THREADS].map(|()| scope.spawn(|| push(&limiters, start)));
        threads.into_iter().flat_map(|thread| thread.join().expect("a thread panicked")).collect()
    });
    admissions.sort_by_key(|admission| admission.key);

    let slices = || 0..TRAFFIC.len();
    let label = |index| if index % 5 == 0 { format!("{}s", index / 5) } else { String::new() };
    print_row("", slices().map(label), "most in");
    print_row("traffic", TRAFFIC.chars().map(String::from), "any 1 s");
    for algorithm in Algorithm::ALL {
        let own: Vec<_> =
            admissions.iter().filter(|it| it.algorithm == algorithm).copied().collect();
        let cells = slices().map(|index| {
            match (own.iter().filter(|it| slice(it.after) == index).count() + KEYS / 2) / KEYS {
                0 => ".".to_owned(),
                average => average.to_string(),
            }
        });
        print_row(algorithm.name(), cells, &peak(&own).to_string());
    }
    println!("\nThe fixed window admits twice its rate across the edge at 1 s.");
    println!("The sliding window, which is the default, never exceeds 10 in a second.");
    Ok(())
}
