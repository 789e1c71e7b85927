//! Random histories, against a breaker that keeps a list of every result.

use std::time::Duration;

use fastrand::Rng;
use rillgate::{BreakerBuilder, CircuitState, Verdict};

use crate::support::*;

// Times are in milliseconds.
const TENTH: u64 = 100;
const OPEN_FOR: u64 = 300;
const PROBE_TIMEOUT: u64 = 200;
const SLOW_AFTER: u64 = 60;

/// A condition that is `None` is off.
#[derive(Clone, Copy, Debug)]
struct Options {
    failed_percent: Option<u32>,
    slow_percent: Option<u32>,
    failures: Option<u32>,
    in_a_row: Option<u32>,
    min_calls: u32,
    probes: u32,
}

impl Options {
    fn random(random: &mut Rng) -> Self {
        let mut maybe = |range| random.bool().then(|| random.u32(range));
        Self {
            failed_percent: maybe(20..101),
            slow_percent: maybe(20..101),
            failures: maybe(1..12),
            in_a_row: maybe(1..6),
            min_calls: random.u32(1..15),
            probes: random.u32(1..4),
        }
    }

    fn apply(self, mut builder: BreakerBuilder) -> BreakerBuilder {
        let share = |percent| f64::from(percent) / 100.0;
        if let Some(percent) = self.slow_percent {
            builder = builder.slow_rate(share(percent), Duration::from_millis(SLOW_AFTER));
        }
        builder
            .failure_rate(self.failed_percent.map(share))
            .failure_count(self.failures)
            .consecutive_failures(self.in_a_row)
            .min_calls(self.min_calls)
            .probes(self.probes)
            .window(Duration::from_millis(10 * TENTH))
            .open_for(Duration::from_millis(OPEN_FOR))
            .probe_timeout(Duration::from_millis(PROBE_TIMEOUT))
    }
}

struct Ended {
    at: u64,
    is_failed: bool,
    is_slow: bool,
}

enum Phase {
    Closed(Vec<Ended>),
    Open { since: u64 },
    Probing { latest: u64, out: u32, passed: u32 },
    Forced(CircuitState),
}

struct Ticket {
    era: u32,
    began: u64,
}

struct Model {
    options: Options,
    now: u64,
    era: u32,
    phase: Phase,
}

impl Model {
    fn enter(&mut self, phase: Phase) {
        (self.era, self.phase) = (self.era + 1, phase);
    }

    fn state(&self) -> CircuitState {
        match self.phase {
            Phase::Closed(_) => CircuitState::Closed,
            Phase::Open { since } if self.now < since + OPEN_FOR => CircuitState::Open,
            Phase::Open { .. } | Phase::Probing { .. } => CircuitState::HalfOpen,
            Phase::Forced(state) => state,
        }
    }

    fn admit(&mut self) -> Option<Ticket> {
        let now = self.now;
        match self.phase {
            _ if self.state() == CircuitState::Open => return None,
            Phase::Closed(_) | Phase::Forced(_) => {}
            Phase::Open { .. } => self.enter(Phase::Probing { latest: now, out: 1, passed: 0 }),
            Phase::Probing { latest, out: 1.., passed } if now >= latest + PROBE_TIMEOUT => {
                self.enter(Phase::Probing { latest: now, out: 1, passed });
            }
            Phase::Probing { out, passed, .. } if out + passed == self.options.probes => {
                return None;
            }
            Phase::Probing { out, passed, .. } => {
                self.phase = Phase::Probing { latest: now, out: out + 1, passed };
            }
        }
        Some(Ticket { era: self.era, began: now })
    }

    fn end(&mut self, ticket: Ticket, verdict: Verdict) {
        let (now, is_failed) = (self.now, verdict == Verdict::Failure);
        let is_slow = self.options.slow_percent.is_some() && now - ticket.began > SLOW_AFTER;
        match &mut self.phase {
            _ if ticket.era != self.era => {}
            Phase::Closed(results) if verdict != Verdict::Ignored => {
                results.push(Ended { at: now, is_failed, is_slow });
                if trips(self.options, results, now) {
                    self.enter(Phase::Open { since: now });
                }
            }
            Phase::Probing { out, .. } if verdict == Verdict::Ignored => *out -= 1,
            Phase::Probing { .. } if is_failed || is_slow => self.enter(Phase::Open { since: now }),
            Phase::Probing { out, passed, .. } => {
                (*out, *passed) = (*out - 1, *passed + 1);
                if *passed == self.options.probes {
                    self.enter(Phase::Closed(Vec::new()));
                }
            }
            _ => {}
        }
    }
}

fn trips(options: Options, results: &[Ended], now: u64) -> bool {
    let window = || results.iter().filter(|it| now / TENTH - it.at / TENTH < 10);
    let calls = window().count() as u32;
    let failed = window().filter(|it| it.is_failed).count() as u32;
    let slow = window().filter(|it| it.is_slow).count() as u32;
    let run = results.iter().rev().take_while(|it| it.is_failed).count() as u32;
    options.in_a_row.is_some_and(|most| run >= most)
        || calls >= options.min_calls
            && (options.failures.is_some_and(|most| failed >= most)
                || options.failed_percent.is_some_and(|it| 100 * failed >= it * calls)
                || options.slow_percent.is_some_and(|it| 100 * slow >= it * calls))
}

fn compare(subject: &Subject, options: Options, seed: u64) {
    let mut model = Model { options, now: 0, era: 0, phase: Phase::Closed(Vec::new()) };
    let (mut random, mut running) = (Rng::with_seed(seed), Vec::new());
    let failed_percent = random.u32(5..60);
    for step in 0..2000 {
        match random.u32(0..400) {
            0 => {
                subject.force_open();
                model.enter(Phase::Forced(CircuitState::Open));
            }
            1 => {
                subject.force_closed();
                model.enter(Phase::Forced(CircuitState::Closed));
            }
            2..8 => {
                subject.reset();
                model.enter(Phase::Closed(Vec::new()));
            }
            8..12 => model.now += 10 * random.u64(0..150),
            12..100 => model.now += 10 * random.u64(0..6),
            100..230 => {
                let (attempt, ticket) = (subject.attempt().ok(), model.admit());
                assert_eq!(attempt.is_some(), ticket.is_some(), "seed {seed}, step {step}");
                running.extend(attempt.zip(ticket));
            }
            _ if running.is_empty() => {}
            _ => {
                let (attempt, ticket) = running.swap_remove(random.usize(..running.len()));
                let verdict = match random.u32(0..110) {
                    100.. => Verdict::Ignored,
                    roll if roll < failed_percent => Verdict::Failure,
                    _ => Verdict::Success,
                };
                attempt.end(verdict);
                model.end(ticket, verdict);
            }
        }
        subject.clock.set(Duration::from_millis(model.now));
        assert_eq!(subject.state(), model.state(), "seed {seed}, step {step}, {options:?}");
    }
}

#[test]
fn every_admission_and_state_agrees_with_a_list_of_results() {
    for seed in 0..300 {
        let options = Options::random(&mut Rng::with_seed(!seed));
        keyed_and_not(|it| options.apply(it), |it| compare(it, options, seed));
    }
}
