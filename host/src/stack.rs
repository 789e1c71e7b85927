//! Several limits as one decision, and the pauses that stand before them.
//!
//! The limits are checked, then taken in a fixed order, and given back if one refuses after
//! all. The check keeps a call that is bound to fail from taking anything even for a moment, and
//! the order keeps two calls from each holding what the other lacks. Between taking and giving
//! back, a bystander may be refused early, and a caller that stops there leaves its call charged.

use std::ptr;

use arrayvec::ArrayVec;
use rillgate_core::limit::{Verb, reservable_after};
use rillgate_core::pause::Pause;
use rillgate_core::{Grant, MAX_LIMITS, NEVER, Outcome};
use smallvec::SmallVec;

use crate::Call;
use crate::clock::Moment;
use crate::decision::{Decision, Part, Parts};
use crate::gate::Gate;

/// A call, at one reading of its limiter's clock.
#[derive(Clone, Copy)]
struct Timed<'a> {
    call: Call<'a>,
    moment: Moment<'a>,
    pause: Option<Pause>,
}

impl<'a> Timed<'a> {
    #[inline]
    fn new(call: Call<'a>) -> Self {
        let (shared, moment) = (call.shared, call.shared.clock.read());
        Self { call, moment, pause: shared.pauses.get(&shared.paused_keys, call.key, moment.now) }
    }

    #[inline(never)]
    fn run<const REPORT: bool>(&self, gate: &Gate, verb: Verb) -> Outcome {
        gate.run::<REPORT>(self.call.key, self.moment, verb, self.call.cost)
    }

    /// Asks one limit, and adds what any pause has to say. Only a peek is refused for it here.
    #[inline]
    fn ask(&self, gate: &'a Gate, verb: Verb) -> (Part<'a>, Outcome) {
        let outcome = self.run::<true>(gate, verb);
        let mut part = Part::new(self.call, gate, &outcome);
        if let Some(Pause { until, degraded }) = self.pause {
            let left = if until == NEVER { NEVER } else { until.saturating_sub(outcome.now) };
            part.degraded |= degraded;
            part.status.remaining = 0;
            part.status.reset_after = part.status.reset_after.max(left);
            if verb == Verb::Peek {
                part.allowed = false;
                part.status.retry_after = part.status.retry_after.max(left);
            }
        }
        (part, outcome)
    }
}

/// Takes a call's cost from all its limits or from none, with no report.
pub(crate) fn try_acquire(call: Call<'_>) -> bool {
    let (timed, gates) = (Timed::new(call), &call.shared.gates);
    let mut degraded = timed.pause.is_some_and(|pause| pause.degraded);
    let mut grant = |gate, verb| {
        let outcome = timed.run::<false>(gate, verb);
        degraded |= outcome.degraded;
        outcome.allowed.then_some(outcome.grant)
    };
    // Taking from the first limit is its check.
    let is_hopeful =
        timed.pause.is_none() && gates.rest.iter().all(|gate| grant(gate, Verb::Peek).is_some());
    let mut grants = ArrayVec::<Grant, MAX_LIMITS>::new();
    if is_hopeful {
        grants.extend(gates.iter().map_while(|gate| grant(gate, Verb::Take)));
    }
    let allowed = grants.len() > gates.rest.len();
    if !allowed {
        for (gate, &grant) in gates.iter().zip(&grants) {
            gate.settle(call.key, timed.moment, grant, 0);
        }
    }
    if degraded {
        call.shared.count_degraded();
    }
    allowed
}

/// Takes, peeks at or charges all the limits of some calls.
pub(crate) fn decide<'a>(calls: &[Call<'a>], verb: Verb) -> Decision<'a> {
    let mut parts = Parts::new();
    let mut times = SmallVec::<[Timed<'a>; MAX_LIMITS]>::new();
    let check = if verb == Verb::Take { Verb::Peek } else { verb };
    for timed in calls.iter().copied().map(Timed::new) {
        for gate in timed.call.shared.gates.iter() {
            parts.push(timed.ask(gate, check).0);
            times.push(timed);
        }
    }
    if verb == Verb::Take && parts.iter().all(|part| part.allowed) {
        take_all(&mut parts, &times, verb);
    }
    conclude(parts)
}

/// Books the first instant at which all of a call's limits have room.
pub(crate) fn reserve(call: Call<'_>, max_wait: u64) -> Decision<'_> {
    loop {
        let (timed, mut parts) = (Timed::new(call), Parts::new());
        let (mut at, mut bookable_after) = (timed.moment.now, 0);
        for gate in call.shared.gates.iter() {
            let (part, outcome) = timed.ask(gate, Verb::Peek);
            if !part.allowed {
                at = at.max(outcome.now.saturating_add(part.status.retry_after));
            }
            bookable_after = bookable_after.max(outcome.bookable_after);
            parts.push(part);
        }
        let wait = if at == NEVER { NEVER } else { at - timed.moment.now };
        let retry_after = reservable_after(wait, bookable_after, max_wait);
        if retry_after > 0 {
            return conclude(parts).retry_in(retry_after);
        }
        if take_all(&mut parts, &[timed; MAX_LIMITS], Verb::Book(at)) {
            return conclude(parts).wait_for(wait);
        }
        // Either a race was lost, or the turn is later than one of the limits can count to.
        let mut then = timed;
        then.moment.now = at;
        let is_beyond = |gate| then.run::<true>(gate, Verb::Peek).status.retry_after == NEVER;
        if call.shared.gates.iter().any(is_beyond) {
            return conclude(parts).retry_in(NEVER);
        }
    }
}

/// Takes from limits that have been checked, and gives back if one refuses after all. The parts
/// that were given back keep the status of their check.
fn take_all<'a>(parts: &mut [Part<'a>], times: &[Timed<'a>], verb: Verb) -> bool {
    let mut order: SmallVec<[usize; MAX_LIMITS]> = (0..parts.len()).collect();
    // A limiter's own limits stay in the order written, as `try_acquire` takes them.
    order.sort_unstable_by_key(|&index| {
        let call = &parts[index].call;
        (ptr::from_ref(call.shared), call.key, index)
    });
    let mut taken = Parts::new();
    for &index in &order {
        let (part, _) = times[index].ask(parts[index].gate, verb);
        if !part.allowed {
            parts[index] = part;
            taken.iter().for_each(|part| part.settle(0));
            return false;
        }
        taken.push(part);
    }
    order.iter().zip(&taken).for_each(|(&index, &part)| parts[index] = part);
    true
}

/// Counts the decision once for each call that was degraded, and sums it up.
#[inline]
fn conclude(parts: Parts<'_>) -> Decision<'_> {
    for own in parts.chunk_by(|_, next| !ptr::eq(next.gate, &next.call.shared.gates.first)) {
        if own.iter().any(|part| part.degraded) {
            own[0].call.shared.count_degraded();
        }
    }
    Decision::of_all(parts)
}
