//! What is said to the script's circuits, and what they answer. See `lua/breaker.lua`.

use std::sync::Arc;

use rillgate_core::Key;
use rillgate_core::breaker::{Change, CircuitState, Verdict};

use super::Remote;
use super::errand::{Answer, Errand, Task};

#[derive(Clone, Copy)]
pub enum Event {
    Success = 0,
    Failure = 1,
    Ignored = 2,
    Slow = 3,
    SlowFailure = 4,
    Reset = 5,
    ForceOpen = 8,
    ForceClosed = 9,
}

impl Event {
    pub fn of(verdict: Verdict, is_slow: bool) -> Self {
        match (verdict, is_slow) {
            (Verdict::Ignored, _) => Self::Ignored,
            (Verdict::Success, false) => Self::Success,
            (Verdict::Success, true) => Self::Slow,
            (Verdict::Failure, false) => Self::Failure,
            (Verdict::Failure, true) => Self::SlowFailure,
        }
    }

    /// A result counts only in the generation that admitted its call.
    pub fn task(self, generation: u16) -> Task {
        let (event, mark) = (self as u64, [generation.into(), 0.0, 0.0]);
        Task::Settle { part: 0, cost: event, real: event, mark }
    }
}

fn state_of(mode: f64) -> CircuitState {
    match mode as u8 {
        1 | 3 => CircuitState::Open,
        2 => CircuitState::HalfOpen,
        _ => CircuitState::Closed,
    }
}

impl Answer {
    pub fn generation(&self) -> u16 {
        self.parts[0].mark[0] as u16
    }

    pub fn state(&self) -> CircuitState {
        state_of(self.parts[0].left)
    }

    pub fn change(&self) -> Option<Change> {
        let [_, from, to] = self.parts[0].mark.map(state_of);
        (from != to).then_some(Change { from, to })
    }
}

/// Reports how a call ended, and never waits. `hear` is told of any change that this makes.
pub fn report(
    remote: &Arc<Remote>,
    key: Option<Key>,
    (event, generation): (Event, u16),
    hear: Option<impl FnOnce(Option<Change>) + Send + 'static>,
) {
    let sequel = hear.map(|hear| Box::new(move |answer: Answer| hear(answer.change())) as _);
    Errand::post(remote, key, event.task(generation), sequel);
    remote.made_room(Some(key));
}

/// Frees the place of a call that was admitted and will never be made.
pub(super) fn abandon(remote: &Arc<Remote>, key: Option<Key>, answer: &Answer) {
    report(remote, key, (Event::Ignored, answer.generation()), None::<fn(_)>);
}
