//! Several limits as one decision.
//!
//! The limits are checked, then taken in a fixed order, and given back if one refuses after
//! all. The check keeps a call that is bound to fail from taking anything even for a moment, and
//! the order keeps two calls from each holding what the other lacks. Between taking and giving
//! back, a bystander may be refused early, and a caller that stops there leaves its call charged.

use arrayvec::ArrayVec;
use rillgate_core::limit::{Verb, reservable_after};
use rillgate_core::pause::Pause;
use rillgate_core::{Grant, Key, MAX_LIMITS, NEVER, Outcome};
use smallvec::SmallVec;

use crate::Call;
use crate::clock::Moment;
use crate::decision::{Decision, Part};
use crate::gate::Gate;

/// The pause that holds a call.
#[inline]
fn pause(call: &Call<'_>, now: u64) -> Option<Pause> {
    let shared = call.shared;
    shared.pauses.any(now).then(|| shared.pauses.get(&shared.paused_keys, call.key, now))?
}

#[inline(never)]
fn run<const REPORT: bool>(
    gate: &Gate,
    key: Option<Key>,
    moment: Moment<'_>,
    verb: Verb,
    cost: u64,
) -> Outcome {
    gate.run::<REPORT>(key, moment, verb, cost)
}

/// Takes a call's cost from all its limits or from none, with no report.
#[inline(never)]
pub(crate) fn try_acquire(call: Call<'_>) -> bool {
    let Call { shared, key, cost } = call;
    let moment = shared.clock.read();
    let mut degraded = false;
    let mut grants = ArrayVec::<Grant, MAX_LIMITS>::new();
    let mut passes = |gate, verb| {
        let outcome = run::<false>(gate, key, moment, verb, cost);
        degraded |= outcome.degraded;
        outcome.allowed.then_some(outcome.grant)
    };
    // Taking from the first limit is its check.
    let pause = pause(&call, moment.now);
    let allowed = pause.is_none()
        && shared.gates.iter().skip(1).all(|gate| passes(gate, Verb::Peek).is_some())
        && shared
            .gates
            .iter()
            .all(|gate| passes(gate, Verb::Take).map(|it| grants.push(it)).is_some());
    if !allowed {
        for (gate, &grant) in shared.gates.iter().zip(&grants) {
            gate.settle(key, moment, grant, 0);
        }
    }
    if degraded || pause.is_some_and(|pause| pause.degraded) {
        shared.count_degraded();
    }
    allowed
}

/// Takes, peeks at or charges all the limits of some calls.
pub(crate) fn decide<'a>(calls: &[Call<'a>], verb: Verb) -> Decision<'a> {
    let mut decision = Decision::new();
    let mut moments = SmallVec::<[Moment<'_>; MAX_LIMITS]>::new();
    let is_single = matches!(calls, [call] if call.shared.gates.len() == 1);
    for call in calls {
        let moment = call.shared.clock.read();
        let pause = pause(call, moment.now);
        let first =
            if verb == Verb::Take && (!is_single || pause.is_some()) { Verb::Peek } else { verb };
        for gate in &call.shared.gates {
            let outcome = run::<true>(gate, call.key, moment, first, call.cost);
            decision.push(Part::new(*call, gate, &outcome, pause, verb));
            moments.push(moment);
        }
    }
    if verb == Verb::Take && !is_single && decision.allowed() {
        take_all(&mut decision, &moments, verb);
    }
    decision.conclude(verb)
}

/// Books the first instant at which all of a call's limits have room.
pub(crate) fn reserve(call: Call<'_>, max_wait: u64) -> Decision<'_> {
    loop {
        let mut decision = Decision::new();
        let moment = call.shared.clock.read();
        let pause = pause(&call, moment.now);
        let (mut at, mut bookable_after) = (moment.now, 0);
        for gate in &call.shared.gates {
            let outcome = run::<true>(gate, call.key, moment, Verb::Peek, call.cost);
            let part = Part::new(call, gate, &outcome, pause, Verb::Peek);
            if !part.allowed {
                at = at.max(outcome.now.saturating_add(part.status.retry_after));
            }
            bookable_after = bookable_after.max(outcome.bookable_after);
            decision.push(part);
        }
        let wait = if at == NEVER { NEVER } else { at - moment.now };
        let retry_after = reservable_after(wait, bookable_after, max_wait);
        if retry_after > 0 {
            return decision.conclude(Verb::Peek).retry_in(retry_after);
        }
        let verb = Verb::Book(at);
        if take_all(&mut decision, &[moment; MAX_LIMITS], verb) {
            return decision.conclude(verb).wait_for(wait);
        }
    }
}

/// Takes from limits that have been checked, and gives back if one refuses after all. The parts
/// that were given back keep the status of their check.
fn take_all(decision: &mut Decision<'_>, moments: &[Moment<'_>], verb: Verb) -> bool {
    let parts = decision.parts_mut();
    let mut order: SmallVec<[usize; MAX_LIMITS]> = (0..parts.len()).collect();
    order.sort_unstable_by_key(|&index| {
        (std::ptr::from_ref(parts[index].gate), parts[index].call.key)
    });
    let mut taken = SmallVec::<[Part<'_>; MAX_LIMITS]>::new();
    for &index in &order {
        let Part { call, gate, .. } = parts[index];
        let outcome = run::<true>(gate, call.key, moments[index], verb, call.cost);
        let part = Part::new(call, gate, &outcome, pause(&call, moments[index].now), verb);
        if !outcome.allowed {
            parts[index] = part;
            taken.iter().for_each(|part| part.settle(0));
            return false;
        }
        taken.push(Part { allowed: true, ..part });
    }
    for (&index, part) in order.iter().zip(taken) {
        parts[index] = part;
    }
    true
}
