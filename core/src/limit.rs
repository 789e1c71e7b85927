//! One limit on one key: read the slot, take a step, and commit it with one compare-and-swap.
//!
//! A caller that stops anywhere here has either committed or not, and holds nothing. One that
//! loses its compare-and-swap starts again, which happens only because another got through.

use crate::algorithm::{Mark, Mechanism, Refund};
use crate::deadline::Deadline;
use crate::slot::{NO_RINGS, Place, Rings, Slot, State, Tenant};
use crate::sync::{IS_SMALL, back_off};
use crate::time::{Clock, NEVER};

/// Where a limit's parameters come from.
pub trait Source: Copy {
    /// Their type.
    type Mechanism: Mechanism;

    /// The parameters and their version, or `None` during a change. They may be a mix of two
    /// versions, so nothing that follows from them counts until that version is found current.
    fn glance(self) -> Option<(Self::Mechanism, u64)>;

    /// Whether a version is still in force.
    #[inline]
    fn is_current(self, _version: u64) -> bool {
        true
    }

    /// Whole parameters and their version, or `None` if they changed while being read.
    #[inline]
    fn load(self, _clock: &impl Clock) -> Option<(Self::Mechanism, u64)> {
        self.glance()
    }
}

/// Parameters that never change.
impl<M: Mechanism> Source for &M {
    type Mechanism = M;

    #[inline]
    fn glance(self) -> Option<(M, u64)> {
        Some((*self, 0))
    }
}

/// What a call asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Take the cost if it fits.
    Take,
    /// Take nothing, and only say whether it would fit.
    Peek,
    /// Take nothing, and say how long the call would wait behind this many units of others'.
    Behind(u64),
    /// Take the cost whether or not it fits.
    Charge,
    /// Take the cost at this later instant, if it fits then and the queue has room now.
    Book(u64),
}

/// What a call was charged, and all that is needed to give it back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    cost: u64,
    mark: Mark,
}

impl Grant {
    /// What was charged: zero for a call that took nothing.
    pub const fn cost(&self) -> u64 {
        self.cost
    }

    /// A grant that was made by something other than a [`Limit`], with its own kind of mark.
    pub const fn foreign(cost: u64, [wide, a, b]: [u64; 3]) -> Self {
        Self { cost, mark: Mark { wide: wide as u128, narrow: [a, b] } }
    }

    /// The mark of a [`foreign`](Self::foreign) grant.
    pub const fn foreign_mark(&self) -> [u64; 3] {
        let Mark { wide, narrow: [a, b] } = self.mark;
        [wide as u64, a, b]
    }
}

/// Where a key stands after a call. Times are in nanoseconds from [`Outcome::now`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// How many calls of cost 1 an idle key admits at once.
    pub limit: u64,
    /// How many would be admitted now.
    pub remaining: u64,
    /// The shortest wait after which a refused call would be admitted, or [`NEVER`].
    pub retry_after: u64,
    /// The wait until everything used has drained, or [`NEVER`].
    pub reset_after: u64,
}

/// The result of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Outcome {
    /// Whether the call may go.
    pub allowed: bool,
    /// Whether it was admitted and not only peeked at, and so can be settled.
    pub is_taken: bool,
    /// Whether the key had no slot, and started from the usage of keys displaced from a full table.
    pub degraded: bool,
    /// The time of the decision.
    pub now: u64,
    /// What was charged.
    pub grant: Grant,
    /// Where the key stands.
    pub status: Status,
    /// For a refused call, the wait until it could be reserved, or [`NEVER`].
    pub bookable_after: u64,
}

/// A limit's parameters, and the place of one key's state.
#[derive(Clone, Copy, Debug)]
pub struct Limit<S, P, B> {
    /// The parameters.
    pub source: S,
    /// The key's state.
    pub place: P,
    /// The instant of the key's last reservation, which only a refund reads. Keys may share one,
    /// and then get less back while any of them has a reservation.
    pub booked: B,
}

/// A call, at one reading of the clock.
#[derive(Clone, Copy)]
struct Call {
    verb: Verb,
    cost: u64,
    /// The caller's own time, which waits are counted from.
    asked: u64,
    /// The time to decide at, which is later if the caller's is too stale.
    now: u64,
    degraded: bool,
}

/// Why an attempt decided nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// The key's slot, if it has one, is not where it most likely is.
    Elsewhere,
    /// The slot or the parameters changed meanwhile.
    Lost,
    /// The caller gave no time.
    Untimed,
}

impl<S: Source, P: Place + Copy, B: Place + Copy> Limit<S, P, B> {
    /// Decides a call. The outcome's status and waits are worked out only if `REPORT` is set.
    #[inline(always)]
    pub fn run<const REPORT: bool>(self, clock: &impl Clock, verb: Verb, cost: u64) -> Outcome {
        if IS_SMALL {
            return self.persist::<REPORT>(clock, verb, cost, Miss::Elsewhere);
        }
        match self.try_quickly::<REPORT>(|| Some(clock.now()), verb, cost) {
            Ok(outcome) => outcome,
            Err(miss) => out_of_line(move || self.persist::<REPORT>(clock, verb, cost, miss)),
        }
    }

    #[inline(always)]
    fn persist<const REPORT: bool>(
        self,
        clock: &impl Clock,
        verb: Verb,
        cost: u64,
        mut miss: Miss,
    ) -> Outcome {
        loop {
            let has_lost = miss == Miss::Lost;
            if has_lost {
                back_off();
            }
            let time = || Some(if has_lost { clock.latest() } else { clock.now() });
            match self.try_fully::<REPORT>(time, |source| source.load(clock), verb, cost) {
                Ok(outcome) => return outcome,
                Err(again) => miss = again,
            }
        }
    }

    /// One attempt, with nothing in it that the usual call does not need.
    ///
    /// `time` is called after the slot is read, so that with a fresh reading a caller which was held
    /// up does not mistake later calls for a debt. It is called before the parameters are read,
    /// which a change of rate relies on.
    #[inline(always)]
    pub fn try_quickly<const REPORT: bool>(
        self,
        time: impl FnOnce() -> Option<u64>,
        verb: Verb,
        cost: u64,
    ) -> Result<Outcome, Miss> {
        let slot = self.place.guess().ok_or(Miss::Elsewhere)?;
        let call = Call::new(verb, cost, time().ok_or(Miss::Untimed)?);
        let glanced = self.source.glance().ok_or(Miss::Lost)?;
        self.attempt::<REPORT>(&glanced, &slot, call, true).ok_or(Miss::Lost)
    }

    /// One attempt, which finds the key wherever it is or gives it a slot. `load` is
    /// [`Source::glance`], or [`Source::load`] to get through during a change.
    #[inline(always)]
    pub fn try_fully<const REPORT: bool>(
        self,
        time: impl FnOnce() -> Option<u64>,
        load: impl FnOnce(S) -> Option<(S::Mechanism, u64)>,
        verb: Verb,
        cost: u64,
    ) -> Result<Outcome, Miss> {
        let found = self.place.find();
        let call = Call::new(verb, cost, time().ok_or(Miss::Untimed)?);
        let loaded = load(self.source).ok_or(Miss::Lost)?;
        let outcome = match found {
            Some(slot) => self.attempt::<REPORT>(&loaded, &slot, call, false),
            None => self.arrive::<REPORT>(&loaded, call),
        };
        outcome.ok_or(Miss::Lost)
    }

    /// Decides for a key with no slot, and gives it one only if there is something to charge.
    #[inline(always)]
    fn arrive<const REPORT: bool>(
        &self,
        loaded: &(S::Mechanism, u64),
        call: Call,
    ) -> Option<Outcome> {
        let (mechanism, version) = loaded;
        let arrival = self.place.preview(mechanism, call.now);
        let call = Call { now: arrival.now, degraded: arrival.state != 0, ..call };
        let reading = mechanism.read(arrival.state, &NO_RINGS, call.now);
        let allowed = call.is_allowed(mechanism, arrival.state, &NO_RINGS, &reading);
        // The arrival's time may be later than a change of rate, and by the old rate live keys
        // would then look drained.
        if !self.source.is_current(*version) {
            return None;
        }
        if !allowed || call.takes_nothing() {
            return Some(call.outcome::<REPORT, _>(mechanism, &reading, &NO_RINGS, allowed));
        }
        let (slot, arrival) = self.place.claim(mechanism, call.now).ok()?;
        let call = Call { now: arrival.now, degraded: arrival.state != 0, ..call };
        let outcome = self.attempt::<REPORT>(loaded, &slot, call, false);
        if !outcome.is_some_and(|outcome| outcome.allowed) {
            self.place.withdraw(&slot);
        }
        outcome
    }

    /// `None` means that the slot or the parameters changed meanwhile.
    ///
    /// On a microcontroller, one copy of this and of a table's search is worth more than the call.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn attempt<const REPORT: bool>(
        &self,
        (mechanism, version): &(S::Mechanism, u64),
        slot: &Slot<'_, P::Rings>,
        call: Call,
        is_guess: bool,
    ) -> Option<Outcome> {
        let (state, rings) = (slot.state, &slot.rings);
        let mut reading = mechanism.read(state, rings, call.now);
        let allowed = call.is_allowed(mechanism, state, rings, &reading);
        if !allowed || call.takes_nothing() {
            let outcome = call.outcome::<REPORT, _>(mechanism, &reading, rings, allowed);
            let is_sound = !(is_guess || S::Mechanism::RINGED) || slot.is_unchanged();
            return (is_sound && self.source.is_current(*version)).then_some(outcome);
        }
        let mut due = None;
        if let Some(at) = call.booked_for() {
            // The call fell due between two nanoseconds. Charging it at the earlier keeps a queue
            // of reservations from losing the difference each time.
            reading = mechanism.read(state, rings, at - 1);
            due = Some(mechanism.read(state, rings, at));
            Deadline::extend(&self.booked, call.now, at);
        }
        let next = mechanism.charge(&reading, slot, call.cost)?;
        let after = if REPORT { Some(mechanism.read(next, rings, call.now)) } else { None };
        let outcome = Outcome {
            grant: Grant { cost: call.cost, mark: mechanism.mark(&due.unwrap_or(reading), next) },
            ..call.outcome::<REPORT, _>(mechanism, &after.unwrap_or(reading), rings, true)
        };
        // With the version checked after the slot was read, a commit that succeeds shows that
        // no call under newer parameters has been charged here.
        (self.source.is_current(*version) && slot.commit(next)).then_some(outcome)
    }

    /// Corrects a grant to its `real` cost: gives back what is still counted of the difference,
    /// or charges the rest.
    pub fn settle(self, clock: &impl Clock, grant: Grant, real: u64) {
        if real > grant.cost {
            let _ = self.run::<false>(clock, Verb::Charge, real - grant.cost);
        }
        self.give_back(clock, grant, real);
    }

    /// The half of [`settle`](Self::settle) that is for a `real` cost below the grant's.
    pub fn give_back(self, clock: &impl Clock, Grant { cost, mark }: Grant, real: u64) {
        // A key with no slot has drained, or is counted in a floor that is not its own to lower.
        while let Some(slot) = self.place.find().filter(|_| real < cost) {
            let (booked_until, _) = Deadline::get(&self.booked, clock.now());
            let refund =
                Refund { mark, cost, units: cost - real, now: clock.latest(), booked_until };
            let loaded = self.source.load(clock);
            if loaded.is_some_and(|(mechanism, _)| mechanism.refund(&slot, &refund)) {
                return;
            }
        }
    }
}

/// Keeps a rare path, and the work of gathering its arguments, off the usual one.
#[cold]
#[inline(never)]
pub(crate) fn out_of_line<T>(rare: impl FnOnce() -> T) -> T {
    rare()
}

impl Call {
    #[inline]
    fn new(verb: Verb, cost: u64, now: u64) -> Self {
        Self { verb, cost, asked: now, now, degraded: false }
    }

    #[inline]
    fn takes_nothing(&self) -> bool {
        self.verb == Verb::Peek || self.cost == 0
    }

    /// The instant of a reservation, unless it has come.
    #[inline]
    fn booked_for(&self) -> Option<u64> {
        match self.verb {
            Verb::Book(at) if at > self.now => Some(at),
            _ => None,
        }
    }

    #[inline(always)]
    fn is_allowed<M: Mechanism>(
        &self,
        mechanism: &M,
        state: State,
        rings: &impl Rings,
        reading: &M::Reading,
    ) -> bool {
        match self.booked_for() {
            None => match self.verb {
                Verb::Charge => true,
                Verb::Behind(_) => false,
                _ => mechanism.admits(reading, self.cost),
            },
            Some(at) => {
                mechanism.bookable_at(reading) == 0
                    && mechanism.admits(&mechanism.read(state, rings, at), self.cost)
            }
        }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    fn outcome<const REPORT: bool, M: Mechanism>(
        &self,
        mechanism: &M,
        reading: &M::Reading,
        rings: &impl Rings,
        allowed: bool,
    ) -> Outcome {
        let Self { degraded, asked: now, cost, .. } = *self;
        let mut outcome = Outcome {
            allowed,
            is_taken: allowed && self.verb != Verb::Peek,
            degraded,
            now,
            ..Outcome::default()
        };
        if REPORT {
            let until = |at: u64| if at == NEVER { NEVER } else { at.saturating_sub(now) };
            outcome.status.limit = mechanism.limit();
            outcome.status.remaining = mechanism.remaining(reading);
            outcome.status.reset_after = until(mechanism.reset_at(reading, rings));
            if let Verb::Behind(ahead) = self.verb {
                let (ready_at, bookable_at) =
                    mechanism.behind(reading, rings, self.now, ahead, cost);
                outcome.status.remaining = 0;
                (outcome.status.retry_after, outcome.bookable_after) =
                    (until(ready_at).max(1), until(bookable_at));
            } else if !allowed {
                outcome.status.retry_after = until(mechanism.ready_at(reading, rings, cost));
                outcome.bookable_after = until(mechanism.bookable_at(reading));
            }
        }
        outcome
    }
}

/// Books the first turn on one limit, and returns the wait for it unless that is over `max_wait`.
/// `decide` makes the call with a verb, at a time, and reports.
pub fn reserve(
    clock: &impl Clock,
    max_wait: u64,
    decide: impl Fn(Verb, u64) -> Outcome,
) -> Option<u64> {
    loop {
        let seen = decide(Verb::Peek, clock.latest());
        let wait = seen.status.retry_after;
        if reservable_after(wait, seen.bookable_after, max_wait) > 0 {
            return None;
        }
        if decide(Verb::Book(seen.now.saturating_add(wait)), seen.now).allowed {
            return Some(wait);
        }
    }
}

/// How long a reservation must wait before it is worth making, given that it would wait `wait`
/// and may not join the queue for `bookable_after`. Zero means that it can be made now.
pub fn reservable_after(wait: u64, bookable_after: u64, max_wait: u64) -> u64 {
    if wait == NEVER { NEVER } else { wait.saturating_sub(max_wait).max(bookable_after.min(wait)) }
}
