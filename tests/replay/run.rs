//! Running steps against any target, and comparing its answers.

use rillgate_core::NEVER;

use crate::format::{Case, Config, Step, Time};

/// What a call answered. What a target does not report is `None`, and is not checked.
#[derive(Debug, Default)]
pub struct Answer {
    pub allowed: bool,
    pub limit: Option<u64>,
    pub remaining: Option<u64>,
    pub retry_after: Option<u64>,
    pub reset_after: Option<u64>,
    pub wait: Option<u64>,
    pub error: Option<String>,
}

impl Answer {
    pub fn only(allowed: bool) -> Self {
        Self { allowed, ..Self::default() }
    }
}

/// Replays steps on a new limiter with a default key. `None` means that it cannot take them.
pub type Target = fn(&Config, &[Step], Option<&str>) -> Option<Result<(), String>>;

/// Fails with every mismatch, and otherwise returns how many limiters were replayed and how many
/// were beyond the target.
pub fn replay(cases: &[Case], target: Target, subject: Option<&str>) -> (usize, usize) {
    let (mut replayed, mut beyond, mut failures) = (0, 0, Vec::new());
    for Case { name, configs, steps } in cases {
        for config in configs {
            match target(config, steps, subject) {
                None => beyond += 1,
                Some(Ok(())) => replayed += 1,
                Some(Err(failure)) => {
                    let algorithm = config.algorithm.as_deref().unwrap_or("default");
                    failures.push(format!("{failure} ({name}; {} {algorithm})", config.rate));
                }
            }
        }
    }
    assert!(failures.is_empty(), "\n{}\n", failures.join("\n"));
    (replayed, beyond)
}

/// The time and key of each repeat of a step.
pub fn repeats<'a>(
    step: &'a Step,
    subject: Option<&'a str>,
) -> impl Iterator<Item = (u64, Option<String>)> {
    let key = step.key.as_deref().or(subject);
    (0..step.times.unwrap_or(1)).map(move |repeat| {
        let key = key.map(|key| if step.numbered { format!("{key}{repeat}") } else { key.into() });
        (step.at.0 + repeat * step.every.0, key)
    })
}

/// Gives `call` each repeat of each step, with its time and key, up to the first mismatch.
pub fn steps(
    steps: &[Step],
    subject: Option<&str>,
    mut call: impl FnMut(&Step, u64, Option<&str>) -> Answer,
) -> Result<(), String> {
    steps.iter().try_for_each(|step| {
        judge(step, repeats(step, subject).map(|(now, key)| call(step, now, key.as_deref())))
    })
}

/// Compares the answers to a step's repeats with what it expects.
pub fn judge(step: &Step, answers: impl Iterator<Item = Answer>) -> Result<(), String> {
    let mut admitted = 0;
    let last = answers.inspect(|answer| admitted += u64::from(answer.allowed)).last();
    let mismatch = check(step, admitted, &last.unwrap_or_default());
    mismatch.map_err(|mismatch| format!("{}: {mismatch}", step.source))
}

fn check(step: &Step, admitted: u64, answer: &Answer) -> Result<(), String> {
    match (&step.error, &answer.error) {
        (None, None) => {}
        (Some(fragment), Some(message)) if message.contains(fragment) => {}
        (expected, found) => return Err(format!("error is {found:?}, not {expected:?}")),
    }
    if step.allowed.is_some_and(|allowed| allowed != answer.allowed) {
        return Err(format!("allowed is {}", answer.allowed));
    }
    let time = |time: Option<Time>| time.map(|time| time.0);
    let fields = [
        ("admitted", step.admitted, Some(admitted), 0),
        ("limit", step.limit, answer.limit, 0),
        ("remaining", step.remaining, answer.remaining, 0),
        ("retry_after", time(step.retry_after), answer.retry_after, step.tolerance.0),
        ("reset_after", time(step.reset_after), answer.reset_after, step.tolerance.0),
        ("wait", time(step.wait), answer.wait, step.tolerance.0),
    ];
    for (field, expected, found, tolerance) in fields {
        if let (Some(expected), Some(found)) = (expected, found)
            && found.abs_diff(expected) > if expected == NEVER { 0 } else { tolerance }
        {
            return Err(format!("{field} is {found}, not {expected}"));
        }
    }
    Ok(())
}
