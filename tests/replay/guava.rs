//! The answers recorded from Guava, as cases.

use serde::Deserialize;

use crate::format::{self, Action, Case, Config, Line, Step, Time};

const TOLERANCE_US: u64 = 50;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    algorithm: String,
    rate: String,
    warmup_s: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Event {
    t_us: u64,
    set_rate: Option<String>,
    cost: Option<u64>,
    max_wait_us: Option<u64>,
    wait_us: Option<u64>,
}

pub fn cases() -> Vec<Case> {
    format::files("guava").into_iter().map(case).collect()
}

fn case(file: String) -> Case {
    let lines = format::lines(&file);
    let Header { algorithm, rate, warmup_s } = lines[0].parse();
    let warmup = warmup_s.map(|seconds| microseconds(seconds * 1_000_000));
    let config = Config { rate, algorithm: Some(algorithm), warmup, ..Config::default() };
    Case { name: file, configs: vec![config], steps: lines[1..].iter().map(step).collect() }
}

fn step(line: &Line) -> Step {
    let event: Event = line.parse();
    let step =
        Step { source: line.source.clone(), at: microseconds(event.t_us), ..Step::default() };
    match event.set_rate {
        Some(rate) => Step { action: Action::SetRate, rate, ..step },
        None => Step {
            action: Action::Reserve,
            cost: event.cost,
            max_wait: event.max_wait_us.map(microseconds),
            allowed: Some(event.wait_us.is_some()),
            wait: event.wait_us.map(microseconds),
            tolerance: microseconds(TOLERANCE_US),
            ..step
        },
    }
}

fn microseconds(count: u64) -> Time {
    Time(count * 1000)
}
