//! The calls that are made for each request. Their numbers go in and out through the [`Board`].

use std::cell::Cell;

use rillgate::{
    Call, CircuitState, Decision, Limiter, Rejected, Semaphore, StateChange, Ticket, Verdict,
};

use crate::objects::{Object, Objects};
use crate::options::Breaker;
use crate::units::{duration, milliseconds};

/// Numbers that JavaScript shares with the addon. `node/lib/addon.ts` names the same places.
#[repr(C)]
pub struct Board {
    /// In: the object. Out: one that was made.
    pub id: Cell<f64>,
    pub cost: Cell<f64>,
    /// In: which kind of decision, or which verdict. Out: the verdict that counted.
    pub verb: Cell<f64>,
    /// Out: one of the constants below.
    pub answer: Cell<f64>,
    pub retry_after: Cell<f64>,
    pub limit: Cell<f64>,
    pub remaining: Cell<f64>,
    pub reset_after: Cell<f64>,
    /// In: the longest wait of a reservation. Out: the wait.
    pub wait: Cell<f64>,
    pub degraded: Cell<f64>,
    /// Out: zero, or a circuit's change as one more than three times its old state plus its new.
    pub change: Cell<f64>,
}

pub const ADMITTED: f64 = 0.0;
pub const RATE_LIMITED: f64 = 1.0;
pub const CONCURRENCY_LIMITED: f64 = 2.0;
pub const CIRCUIT_OPEN: f64 = 3.0;
pub const COST_TOO_LARGE: f64 = 4.0;
pub const PENDING: f64 = 5.0;

thread_local! {
    static CHANGE: Cell<u8> = const { Cell::new(0) };
}

pub fn state_number(state: CircuitState) -> u8 {
    match state {
        CircuitState::Closed => 0,
        CircuitState::Open => 1,
        CircuitState::HalfOpen => 2,
    }
}

/// A breaker's listener. A call makes one change at most, which JavaScript announces after it.
pub fn note_change(change: StateChange<'_>) {
    CHANGE.set(1 + 3 * state_number(change.from) + state_number(change.to));
}

impl Board {
    #[inline]
    pub fn post_change(&self) {
        self.change.set(CHANGE.take().into());
    }

    pub fn post_rejection(&self, rejected: Rejected) {
        self.retry_after.set(milliseconds(rejected.retry_after()));
        self.answer.set(match rejected {
            Rejected::ConcurrencyLimited => CONCURRENCY_LIMITED,
            Rejected::CircuitOpen { .. } => CIRCUIT_OPEN,
            Rejected::CostTooLarge => COST_TOO_LARGE,
            _ => RATE_LIMITED,
        });
    }

    #[inline]
    pub fn post_object(&self, id: f64) {
        self.answer.set(ADMITTED);
        self.id.set(id);
    }

    #[inline]
    pub fn post_decision(&self, decision: &Decision<'_>) {
        self.answer.set(if decision.allowed() { ADMITTED } else { RATE_LIMITED });
        self.limit.set(decision.limit() as f64);
        self.remaining.set(decision.remaining() as f64);
        self.retry_after.set(milliseconds(decision.retry_after()));
        self.reset_after.set(milliseconds(decision.reset_after()));
        self.wait.set(milliseconds(Some(decision.wait())));
        self.degraded.set(u8::from(decision.degraded()).into());
    }

    #[inline]
    fn verdict(&self) -> Verdict {
        match self.verb.get() as i32 {
            0 => Verdict::Success,
            1 => Verdict::Failure,
            _ => Verdict::Ignored,
        }
    }

    /// JavaScript has checked that it is a safe integer.
    #[inline(always)]
    fn cost(&self) -> u64 {
        self.cost.get() as i64 as u64
    }
}

#[inline(always)]
pub fn call<'a>(limiter: &'a Limiter, key: Option<&[u8]>, cost: u64) -> Call<'a> {
    match key {
        Some(key) => limiter.cost(cost).key(key),
        None => limiter.cost(cost),
    }
}

#[inline]
pub fn permits<'a>(
    semaphore: &'a Semaphore,
    key: Option<&[u8]>,
    cost: u64,
) -> rillgate::Permits<'a> {
    key.map_or(semaphore.cost(cost), |key| semaphore.cost(cost).key(key))
}

#[inline(always)]
pub fn circuit<'a>(breaker: &'a Breaker, key: Option<&[u8]>) -> rillgate::Circuit<'a> {
    key.map_or_else(|| (&breaker.circuits).into(), |key| breaker.circuits.key(key))
}

// Each of these returns `None` if the board names no such object.

#[inline(always)]
pub fn try_acquire(objects: &Objects, board: &Board, key: Option<&[u8]>) -> Option<()> {
    let allowed = call(&*objects.find(board.id.get())?, key, board.cost()).try_acquire();
    board.answer.set(if allowed { ADMITTED } else { RATE_LIMITED });
    Some(())
}

/// Decides, peeks, charges or reserves, and reports. A window's refusal to reserve is an `Err`.
#[inline]
pub fn decide<T>(
    call: Call<'_>,
    board: &Board,
    report: impl FnOnce(&mut Decision<'_>) -> T,
) -> Result<T, rillgate::ConfigError> {
    let call = call.cost(board.cost());
    Ok(report(&mut match board.verb.get() as u8 {
        0 => call.decide(),
        1 => call.peek(),
        2 => call.charge(),
        _ => call.reserve(Some(duration(board.wait.get())))?,
    }))
}

/// Takes a semaphore's permits at once, with the verb 1 as the first step of a wait.
#[inline]
pub fn take_permits(objects: &Objects, board: &Board, key: Option<&[u8]>) -> Option<()> {
    let semaphore = objects.find(board.id.get())?;
    let permits = permits(&semaphore, key, board.cost());
    let permit =
        if board.verb.get() == 0.0 { permits.try_acquire() } else { permits.try_in_turn() };
    let permit = permit.map(rillgate::Permit::into_owned);
    drop(semaphore);
    match permit {
        Some(permit) => board.post_object(objects.add(permit)),
        None => board.answer.set(CONCURRENCY_LIMITED),
    }
    Some(())
}

/// Begins a call behind a breaker.
#[inline]
pub fn begin(objects: &Objects, board: &Board, key: Option<&[u8]>) -> Option<()> {
    let breaker = objects.find::<Breaker>(board.id.get())?;
    let mut guard = circuit(&breaker, key).guard();
    if let Some(timeout) = breaker.timeout {
        guard = guard.timeout(timeout);
    }
    if let Some(semaphore) = &breaker.concurrency {
        guard = guard.concurrency(semaphore);
    }
    let running = guard.begin().map(rillgate::Running::into_owned);
    drop(guard);
    drop(breaker);
    match running {
        Ok(running) => board.post_object(objects.add(running)),
        Err(rejected) => board.post_rejection(rejected),
    }
    board.post_change();
    Some(())
}

/// Begins a call that has no timeout, permit or start to remember, and so needs no object. The
/// number that is posted is its ticket.
#[inline]
pub fn admit(objects: &Objects, board: &Board, key: Option<&[u8]>) -> Option<()> {
    match circuit(&*objects.find(board.id.get())?, key).admit() {
        Ok(ticket) => board.post_object(ticket.generation.into()),
        Err(rejected) => board.post_rejection(rejected),
    }
    board.post_change();
    Some(())
}

/// Ends such a call, whose ticket is in the place of a cost.
#[inline]
pub fn record(objects: &Objects, board: &Board, key: Option<&[u8]>) -> Option<()> {
    let ticket = Ticket { generation: board.cost() as u16, began: 0 };
    circuit(&*objects.find(board.id.get())?, key).record(ticket, board.verdict());
    board.post_change();
    Some(())
}

/// Ends a permit or a breaker's call, and frees its number.
#[inline]
pub fn end(objects: &Objects, board: &Board, _key: Option<&[u8]>) -> Option<()> {
    let verdict = board.verdict();
    match objects.remove(board.id.get())? {
        Object::Permit(permit) => permit.end(verdict),
        Object::Running(running) => board.verb.set((running.end(verdict) as u8).into()),
        _ => return None,
    }
    board.post_change();
    Some(())
}
