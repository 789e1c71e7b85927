//! The fastest way in: `try_acquire`, compiled for one mechanism and chosen once.
//!
//! A decision takes a few nanoseconds more than reading the clock, so a saved register or a
//! branch on the algorithm shows. These functions make one attempt with no call in it, and hand
//! everything else to functions that are out of line.

use rillgate_core::Key;
use rillgate_core::algorithm::Mechanism;
use rillgate_core::limit::{Miss, Verb};
use rillgate_core::live::Choice;
use rillgate_core::slot::Place;

use crate::gate::Gate;
use crate::limiter::Shared;
use crate::{Call, stack};

/// How a limiter takes a cost, without a key and with one.
#[derive(Clone, Copy)]
pub(crate) struct Doors {
    pub alone: fn(&Shared, u64) -> bool,
    pub keyed: fn(&Shared, u64, Key) -> bool,
}

impl Doors {
    pub fn new(gates: &[Gate]) -> Self {
        match gates {
            [gate] => gate.live.choose(),
            _ => Self {
                alone: |shared, cost| general(shared, cost, None),
                keyed: |shared, cost, key| general(shared, cost, Some(key)),
            },
        }
    }
}

impl Choice for Doors {
    fn of<M: Mechanism>() -> Self {
        Self { alone: |shared, cost| take::<M, _>(shared, cost, ()), keyed: take::<M, Key> }
    }
}

/// A key, or `()` for none.
trait Who: Copy {
    fn key(self) -> Option<Key>;
    fn place(self, gate: &Gate) -> impl Place + Copy;
}

impl Who for () {
    fn key(self) -> Option<Key> {
        None
    }

    #[inline(always)]
    fn place(self, gate: &Gate) -> impl Place + Copy {
        gate.alone()
    }
}

impl Who for Key {
    fn key(self) -> Option<Key> {
        Some(self)
    }

    #[inline(always)]
    fn place(self, gate: &Gate) -> impl Place + Copy {
        gate.entry(self)
    }
}

#[inline(always)]
fn take<M: Mechanism, W: Who>(shared: &Shared, cost: u64, who: W) -> bool {
    let (Some(now), [gate, ..]) = (shared.clock.glance(), &*shared.gates) else {
        return general(shared, cost, who.key());
    };
    if shared.pauses.any(now) {
        return general(shared, cost, who.key());
    }
    match gate.live.limit::<M, _>(who.place(gate)).first::<false>(now, Verb::Take, cost) {
        Ok(outcome) => outcome.allowed,
        Err(Miss::Absent) => persist::<M, W>(shared, cost, who, Some(now)),
        Err(Miss::Lost) => persist::<M, W>(shared, cost, who, None),
    }
}

/// `absent_at` is the time of the call if the key had no slot. A lost race needs a new time.
#[cold]
#[inline(never)]
fn persist<M: Mechanism, W: Who>(
    shared: &Shared,
    cost: u64,
    who: W,
    absent_at: Option<u64>,
) -> bool {
    let gate = &shared.gates[0];
    let miss = if absent_at.is_some() { Miss::Absent } else { Miss::Lost };
    let moment = shared.clock.at(absent_at.unwrap_or_default());
    let limit = gate.live.limit::<M, _>(who.place(gate));
    let outcome = limit.persist::<false>(&moment, Verb::Take, cost, miss);
    if outcome.degraded {
        shared.count_degraded();
    }
    outcome.allowed
}

#[cold]
#[inline(never)]
fn general(shared: &Shared, cost: u64, key: Option<Key>) -> bool {
    stack::try_acquire(Call { shared, key, cost })
}
