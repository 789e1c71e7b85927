//! `rillgate::Limiter` as a target, in memory or on a shared store. It can take every case.

use std::collections::HashMap;
use std::time::Duration;

use rillgate::{Builder, ConfigError, Decision, Limiter, ManualClock, remove_store};
use rillgate_core::NEVER;

use crate::format::{Action, Config, Step};
use crate::run::{self, Answer};

pub fn build(config: &Config, clock: &ManualClock) -> Result<Limiter, ConfigError> {
    builder(config, clock)?.build()
}

pub fn builder(config: &Config, clock: &ManualClock) -> Result<Builder, ConfigError> {
    let mut builder = Limiter::builder(&config.rate).clock(clock).start_empty(config.start_empty);
    if let Some(name) = &config.algorithm {
        builder = builder.algorithm(name.parse()?);
    }
    macro_rules! pass_on {
        ($($option:ident),*) => {$(
            if let Some(value) = config.$option {
                builder = builder.$option(value.into());
            }
        )*};
    }
    pass_on!(burst, buckets, queue, warmup, cold_factor, max_keys);
    Ok(builder)
}

pub fn target(
    config: &Config,
    steps: &[Step],
    subject: Option<&str>,
) -> Option<Result<(), String>> {
    let clock = ManualClock::new();
    let limiter = build(config, &clock).unwrap();
    Some(take_turns(&[(limiter, clock)], steps, subject))
}

/// Gives the calls in turn to some mappings of one segment, which have nothing else in common.
pub fn shared<const MAPPINGS: usize>(
    config: &Config,
    steps: &[Step],
    subject: Option<&str>,
) -> Option<Result<(), String>> {
    let store = format!("shm://test-replay-{:016x}", fastrand::u64(..));
    // With a clock of its own, a name that is already open is mapped again.
    let open = |clock| Ok((builder(config, &clock)?.store(&store).name("case").build()?, clock));
    let limiters: Result<Vec<_>, ConfigError> =
        (0..MAPPINGS).map(|_| open(ManualClock::new())).collect();
    remove_store(&store).unwrap();
    Some(take_turns(&limiters.unwrap(), steps, subject))
}

pub fn take_turns(
    limiters: &[(Limiter, ManualClock)],
    steps: &[Step],
    subject: Option<&str>,
) -> Result<(), String> {
    let (mut named, mut turns) = (HashMap::new(), limiters.iter().cycle());
    run::steps(steps, subject, |step, now, key| {
        limiters.iter().for_each(|(_, clock)| clock.set(Duration::from_nanos(now)));
        let (limiter, _) = turns.next().expect("a limiter");
        act(limiter, &mut named, step, key).unwrap_or_else(mistaken)
    })
}

pub fn mistaken(error: ConfigError) -> Answer {
    Answer { error: Some(error.to_string()), ..Answer::default() }
}

pub fn act<'a>(
    limiter: &'a Limiter,
    named: &mut HashMap<String, Decision<'a>>,
    step: &Step,
    key: Option<&str>,
) -> Result<Answer, ConfigError> {
    let call = limiter.cost(step.cost());
    let call = key.map_or(call, |key| call.key(key));
    let mut report = |decision| {
        let answer = describe(&decision, step.part);
        named.extend(step.name.clone().map(|name| (name, decision)));
        Ok(answer)
    };
    match step.action {
        Action::Try => return Ok(Answer::only(call.try_acquire())),
        Action::Decide => return report(call.decide()),
        Action::Peek => return report(call.peek()),
        Action::Charge => return report(call.charge()),
        Action::Reserve => return report(call.reserve(step.max_wait.map(Into::into))?),
        Action::Settle => named.remove(&step.of).expect("a named decision").settle(step.cost()),
        Action::Pause => call.pause(step.length.into()),
        Action::PauseAll => limiter.pause(step.length.into()),
        Action::Reset => call.reset(),
        Action::Clear => limiter.clear(),
        Action::SetRate => match step.burst {
            None => limiter.set_rate(&step.rate)?,
            Some(burst) => limiter.set_rate_and_burst(&step.rate, burst)?,
        },
    }
    Ok(Answer::default())
}

pub fn describe(decision: &Decision<'_>, part: Option<usize>) -> Answer {
    let time = |time: Option<Duration>| Some(time.map_or(NEVER, |time| time.as_nanos() as u64));
    let part = part.map(|index| decision.limits().nth(index).expect("a stacked limit"));
    Answer {
        allowed: decision.allowed(),
        limit: Some(part.map_or(decision.limit(), |part| part.limit)),
        remaining: Some(part.map_or(decision.remaining(), |part| part.remaining)),
        retry_after: time(part.map_or(decision.retry_after(), |part| part.retry_after)),
        reset_after: time(part.map_or(decision.reset_after(), |part| part.reset_after)),
        wait: time(Some(decision.wait())),
        error: None,
    }
}
