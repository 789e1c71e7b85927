//! Keys that are known to be refused, so that a flood does not reach the server.
//!
//! Only a refund, a reset or a change of rate can make room sooner than a refusal said. One that
//! this process makes is noticed at once, and another's when the memory runs out.

use std::sync::Mutex;

use rillgate_core::Key;

use super::errand::{Answer, Costs};
use super::lock;
use crate::clock::exact;

/// The longest that a refusal is remembered, in nanoseconds.
const MEMORY: u64 = 100_000_000;

/// How many are remembered. A key takes the place of any other with the same low bits.
const PLACES: usize = 1024;

struct Refusal {
    key: Option<Key>,
    costs: Costs,
    answer: Answer,
    /// When it was asked for, and when its answer came. The decision was made in between.
    asked: u64,
    answered: u64,
}

#[derive(Default)]
pub struct Refusals(Mutex<Known>);

#[derive(Default)]
struct Known {
    places: Vec<Option<Box<Refusal>>>,
    /// What was asked for until this instant may be out of date.
    outdated: u64,
}

fn place(key: Option<Key>) -> usize {
    key.map_or(0, |key| key.0 as usize % PLACES)
}

impl Refusals {
    /// The answer that the same call would get `now`.
    pub fn recall(&self, key: Option<Key>, costs: &Costs, now: u64) -> Option<Answer> {
        let known = lock(&self.0);
        let it = known.places.get(place(key))?.as_ref()?;
        let is_current =
            it.asked > known.outdated && now < it.asked + MEMORY.min(it.answer.wait as u64);
        (it.key == key && it.costs == *costs && is_current).then(|| {
            let (mut answer, elapsed) = (it.answer.clone(), now.saturating_sub(it.answered) as f64);
            (answer.wait, answer.paused) = (answer.wait - elapsed, answer.paused - elapsed);
            for part in &mut answer.parts {
                (part.ready, part.drained) = (part.ready - elapsed, part.drained - elapsed);
            }
            answer
        })
    }

    pub fn remember(&self, key: Option<Key>, costs: Costs, answer: &Answer, asked: u64) {
        let refusal = Refusal { key, costs, answer: answer.clone(), asked, answered: exact() };
        let places = &mut lock(&self.0).places;
        places.resize_with(PLACES, || None);
        places[place(key)] = Some(Box::new(refusal));
    }

    pub fn forget(&self) {
        lock(&self.0).outdated = exact();
    }
}
