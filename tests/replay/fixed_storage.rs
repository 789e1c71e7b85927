//! Core's types in fixed storage as a target: one limit, with no pauses and no change of rate.

use std::collections::HashMap;

use rillgate_core::limit::Source;
use rillgate_core::{
    Algorithm, FixedWindow, LeakyBucket, NEVER, Options, Outcome, Policy, Rates, Secret, Single,
    SlidingCounter, SlidingLog, SlidingWindow, SmoothBursty, SmoothWarmingUp, TokenBucket,
};

use crate::format::{Action, Config, Step};
use crate::run::{self, Answer};

pub fn target(
    config: &Config,
    steps: &[Step],
    subject: Option<&str>,
) -> Option<Result<(), String>> {
    let [rate] = *Rates::parse(&config.rate).unwrap() else { return None };
    if !steps.iter().all(is_possible) {
        return None;
    }
    let options = Options {
        algorithm: config.algorithm.as_ref().map(|name| name.parse().unwrap()),
        burst: config.burst,
        start_empty: config.start_empty,
        buckets: config.buckets,
        queue: config.queue,
        warmup: config.warmup.map(Into::into),
        cold_factor_thousandths: config.cold_factor.map(|factor| (factor * 1000.0) as u32),
    };
    macro_rules! on {
        ($type:ty) => {
            Some(replay(&*<$type>::with(rate, options), steps, subject))
        };
    }
    match (Policy::new(rate, options).unwrap().algorithm(), config.buckets) {
        (Algorithm::SlidingWindow, None) => on!(SlidingWindow),
        (Algorithm::SlidingWindow, Some(2)) => on!(SlidingWindow<4>),
        (Algorithm::SlidingLog, _) => on!(SlidingLog<1002>),
        (Algorithm::SlidingCounter, None) => on!(SlidingCounter),
        (Algorithm::SlidingCounter, Some(2)) => on!(SlidingCounter<3>),
        (Algorithm::FixedWindow, _) => on!(FixedWindow),
        (Algorithm::TokenBucket, _) => on!(TokenBucket),
        (Algorithm::LeakyBucket, _) => on!(LeakyBucket),
        (Algorithm::SmoothBursty, _) => on!(SmoothBursty),
        (Algorithm::SmoothWarmingUp, _) => on!(SmoothWarmingUp),
        other => panic!("add a type for {other:?}"),
    }
}

/// A reservation here is only a wait, so it can be neither settled nor an error.
fn is_possible(step: &Step) -> bool {
    match step.action {
        Action::Pause | Action::PauseAll | Action::SetRate => false,
        Action::Reserve => step.name.is_none() && step.error.is_none(),
        _ => true,
    }
}

/// Calls with no key go to `single`, and the rest to a table made from it.
fn replay<S: Copy, const CELLS: usize>(
    single: &Single<S, CELLS>,
    steps: &[Step],
    subject: Option<&str>,
) -> Result<(), String>
where
    for<'a> &'a S: Source,
{
    let keyed = single.keyed::<2>(Secret::new(7));
    let mut named = HashMap::<String, (Option<String>, Outcome)>::new();
    run::steps(steps, subject, |step, now, key| {
        macro_rules! call {
            ($key:expr, $method:ident($($argument:expr),*)) => {
                match $key {
                    None => single.$method($($argument),*),
                    Some(key) => keyed.key(key).$method($($argument),*),
                }
            };
        }
        let cost = step.cost();
        let mut report = |outcome| {
            named.extend(step.name.clone().map(|name| (name, (key.map(Into::into), outcome))));
            describe(outcome)
        };
        match step.action {
            Action::Try => return Answer::only(call!(key, try_acquire(now, cost))),
            Action::Decide => return report(call!(key, decide(now, cost))),
            Action::Peek => return report(call!(key, peek(now, cost))),
            Action::Charge => return report(call!(key, charge(now, cost))),
            Action::Reserve => {
                let wait = call!(key, reserve(now, cost, step.max_wait.map_or(NEVER, |it| it.0)));
                return Answer { wait, ..Answer::only(wait.is_some()) };
            }
            Action::Settle => {
                let (key, outcome) = named.remove(&step.of).expect("a named decision");
                call!(&key, settle(now, outcome, cost));
            }
            Action::Reset => call!(key, reset()),
            Action::Clear => {
                single.reset();
                keyed.clear();
            }
            Action::Pause | Action::PauseAll | Action::SetRate => unreachable!(),
        }
        Answer::default()
    })
}

fn describe(Outcome { allowed, status, .. }: Outcome) -> Answer {
    Answer {
        limit: Some(status.limit),
        remaining: Some(status.remaining),
        retry_after: Some(status.retry_after),
        reset_after: Some(status.reset_after),
        ..Answer::only(allowed)
    }
}
