//! The fastest way in: a call to one limit, compiled for its mechanism and clock and chosen once.
//!
//! A decision takes a few nanoseconds more than reading the clock, so a branch on the algorithm
//! shows. These functions make one attempt, and leave stacked limits, pauses and lost races to
//! [`stack`].

use std::marker::PhantomData;

use rillgate_core::algorithm::Mechanism;
use rillgate_core::limit::{Miss, Verb};
use rillgate_core::live::Choice;
use rillgate_core::slot::Place;
use rillgate_core::sync::back_off;
use rillgate_core::{Key, Outcome};

use crate::clock::{self, Source};
use crate::decision::Part;
use crate::gate::{Gate, Gates};
use crate::limiter::Shared;
use crate::{Call, Decision, stack};

/// How a limiter answers a call.
#[derive(Clone, Copy)]
pub(crate) struct Doors {
    pub take: fn(&Shared, u64) -> bool,
    pub take_keyed: fn(&Shared, u64, Key) -> bool,
    pub decide: for<'a> fn(&Call<'a>, Verb) -> Decision<'a>,
}

impl Doors {
    pub fn new(gates: &Gates, clock: &Source) -> Self {
        match (&*gates.rest, clock) {
            ([], Source::System) => gates.first.live.choose::<Direct<true>>().0,
            ([], Source::Manual(_)) => gates.first.live.choose::<Direct<false>>().0,
            _ => Self {
                take: |shared, cost| take_slowly(shared, cost, None, Miss::Untimed),
                take_keyed: |shared, cost, key| take_slowly(shared, cost, Some(key), Miss::Untimed),
                decide: |call, verb| stack::decide(&[*call], verb),
            },
        }
    }
}

/// The doors of a limiter with one limit, on the system's clock or on a manual one.
struct Direct<const SYSTEM: bool>(Doors);

impl<const SYSTEM: bool> Choice for Direct<SYSTEM> {
    fn of<M: Mechanism>() -> Self {
        Self(Doors {
            take: |shared, cost| Door::<M, SYSTEM>::take(shared, cost, ()),
            take_keyed: Door::<M, SYSTEM>::take,
            decide: |call, verb| match call.key {
                None => Door::<M, SYSTEM>::decide(call, verb, ()),
                Some(key) => Door::<M, SYSTEM>::decide(call, verb, key),
            },
        })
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

struct Door<M, const SYSTEM: bool>(PhantomData<M>);

impl<M: Mechanism, const SYSTEM: bool> Door<M, SYSTEM> {
    #[inline(always)]
    fn take(shared: &Shared, cost: u64, who: impl Who) -> bool {
        match Self::first::<false>(shared, cost, who, Verb::Take) {
            Ok(outcome) => outcome.allowed,
            Err(Miss::Absent(now)) => Self::take_new(shared, cost, who, now),
            Err(miss) => take_slowly(shared, cost, who.key(), miss),
        }
    }

    #[cold]
    #[inline(never)]
    fn take_new(shared: &Shared, cost: u64, who: impl Who, now: u64) -> bool {
        match Self::arrive::<false>(shared, cost, who, Verb::Take, now) {
            Ok(outcome) => outcome.allowed,
            Err(miss) => take_slowly(shared, cost, who.key(), miss),
        }
    }

    #[inline(always)]
    fn decide<'a>(call: &Call<'a>, verb: Verb, who: impl Who) -> Decision<'a> {
        let Call { shared, cost, .. } = *call;
        let outcome = match Self::first::<true>(shared, cost, who, verb) {
            Err(Miss::Absent(now)) => Self::arrive::<true>(shared, cost, who, verb, now),
            other => other,
        };
        match outcome {
            Ok(outcome) => Decision::of(Part::new(*call, &shared.gates.first, &outcome), verb),
            Err(miss) => {
                yield_after(miss);
                stack::decide(&[*call], verb)
            }
        }
    }

    #[inline(always)]
    fn first<const REPORT: bool>(
        shared: &Shared,
        cost: u64,
        who: impl Who,
        verb: Verb,
    ) -> Result<Outcome, Miss> {
        let gate = &shared.gates.first;
        let time = || {
            let now = if SYSTEM { clock::glance()? } else { shared.clock.read().now };
            (!shared.pauses.any(now)).then_some(now)
        };
        gate.live.limit::<M, _>(who.place(gate)).first::<REPORT>(time, verb, cost)
    }

    #[inline(always)]
    fn arrive<const REPORT: bool>(
        shared: &Shared,
        cost: u64,
        who: impl Who,
        verb: Verb,
        now: u64,
    ) -> Result<Outcome, Miss> {
        let (gate, moment) = (&shared.gates.first, shared.clock.at(now));
        let limit = gate.live.limit::<M, _>(who.place(gate));
        let outcome = limit.again::<REPORT>(&moment, verb, cost, Miss::Absent(now));
        if outcome.is_some_and(|outcome| outcome.degraded) {
            shared.count_degraded();
        }
        outcome.ok_or(Miss::Lost)
    }
}

#[cold]
#[inline(never)]
fn take_slowly(shared: &Shared, cost: u64, key: Option<Key>, miss: Miss) -> bool {
    yield_after(miss);
    stack::try_acquire(Call { shared, key, cost })
}

fn yield_after(miss: Miss) {
    if miss == Miss::Lost {
        back_off();
    }
}
