//! The rate algorithms, as steps from one state to the next.
//!
//! Four mechanisms serve the eight algorithms:
//!
//! | Mechanism | Algorithms |
//! |---|---|
//! | [`Bucket`] | `token_bucket`, `leaky_bucket`, `smooth_bursty` |
//! | [`Fixed`] | `fixed_window` |
//! | [`Sliding`] | `sliding_window`, `sliding_log`, `sliding_counter` |
//! | [`WarmUp`] | `smooth_warming_up` |
//!
//! Each holds its parameters and no state, so a key costs one word. Only [`Sliding`] touches
//! memory, for its ring of checkpoints.

mod bucket;
mod fixed;
mod meter;
mod sliding;
mod warm_up;

pub use bucket::{Bucket, Steady};
pub use fixed::Fixed;
pub use meter::{Meter, Time, Tokens};
pub use sliding::Sliding;
pub use warm_up::WarmUp;

use crate::slot::{Rings, Slot, State, Tenant};
use crate::time::NEVER;

/// How many words a mechanism may use for its parameters.
pub const WORDS: usize = 8;

/// What an admission must remember to be refunded. Each mechanism gives it its own meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub(crate) wide: u128,
    pub(crate) narrow: [u64; 2],
}

impl Mark {
    #[inline]
    fn of(number: u64) -> Self {
        Self { wide: 0, narrow: [number, 0] }
    }

    #[inline]
    fn number(self) -> u64 {
        self.narrow[0]
    }
}

/// A request to give part of an admission back.
#[derive(Clone, Copy, Debug)]
pub struct Refund {
    /// Which admission.
    pub mark: Mark,
    /// What it was charged.
    pub cost: u64,
    /// How much of that to give back.
    pub units: u64,
    /// The time, read after the slot was.
    pub now: u64,
    /// No reservation of this key is for a later instant.
    pub booked_until: u64,
}

/// [`Mechanism::behind`] for a window: each whole limit in the queue takes one more period.
fn behind_in_window<M: Mechanism>(
    window: &M,
    reading: &M::Reading,
    rings: &impl Rings,
    (now, period): (u64, u64),
    (ahead, cost): (u64, u64),
) -> (u64, u64) {
    let before_last = ahead.saturating_add(cost).saturating_sub(1);
    let Some(periods) = before_last.checked_div(window.limit()).filter(|_| cost <= window.limit())
    else {
        return (NEVER, 0);
    };
    let rest = before_last - periods * window.limit() + 1;
    let first =
        if window.admits(reading, rest) { now } else { window.ready_at(reading, rings, rest) };
    (first.saturating_add(periods.saturating_mul(period)), 0)
}

/// One way to decide. Instants are on the caller's clock, and [`NEVER`] means never.
pub trait Mechanism: Tenant + Copy {
    /// A state brought up to date.
    type Reading: Copy;

    /// Brings `state` up to `now`.
    fn read(&self, state: State, rings: &impl Rings, now: u64) -> Self::Reading;

    /// Whether a call of this cost may go.
    fn admits(&self, reading: &Self::Reading, cost: u64) -> bool;

    /// The state after taking `cost`, whether or not it fits. `None` means that the slot changed.
    fn charge<R: Rings>(
        &self,
        reading: &Self::Reading,
        slot: &Slot<'_, R>,
        cost: u64,
    ) -> Option<State>;

    /// How a call that was admitted on `reading`, and left `next`, is later recognised.
    fn mark(&self, reading: &Self::Reading, next: State) -> Mark;

    /// Gives back what is still counted of a refund. False means: nothing done, look again.
    fn refund<R: Rings>(&self, slot: &Slot<'_, R>, refund: &Refund) -> bool;

    /// How many calls of cost 1 an idle key admits at once.
    fn limit(&self) -> u64;

    /// How many calls of cost 1 would be admitted at once.
    fn remaining(&self, reading: &Self::Reading) -> u64;

    /// The first instant at which a cost that is refused now would be admitted.
    fn ready_at(&self, reading: &Self::Reading, rings: &impl Rings, cost: u64) -> u64;

    /// An instant by which all that is used has drained: the first, if it is still to come.
    fn reset_at(&self, reading: &Self::Reading, rings: &impl Rings) -> u64;

    /// The first instant at which a reservation may join those already made, or zero for now.
    fn bookable_at(&self, _reading: &Self::Reading) -> u64 {
        NEVER
    }

    /// When a call would be admitted if `ahead` units went first, each as soon as it could, and
    /// when it could first join them. For a window this is an estimate.
    fn behind(
        &self,
        reading: &Self::Reading,
        rings: &impl Rings,
        now: u64,
        ahead: u64,
        cost: u64,
    ) -> (u64, u64);

    /// These parameters, taking over from `old` at the instant `at` with all usage kept.
    fn succeed(self, _old: &Self, _at: u64) -> Self {
        self
    }

    /// The parameters as plain words, to be kept in atomics.
    fn to_words(&self) -> [u64; WORDS];

    /// The parameters again, reading only the words that they use.
    fn from_words(word: impl Fn(usize) -> u64) -> Self;
}
