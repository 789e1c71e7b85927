//! A limiter whose every call is entered in a ledger.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use rillgate::{Algorithm, Call, Decision, Limiter, ManualClock, decide_all};
use rillgate_core::table::Geometry;

use crate::ledger::{Key, Ledger, Line, Standing};
use crate::rule::{MILLISECOND, Rate, Rule, SECOND};

/// Long enough for everything here to drain and cool, and a whole number of every period.
const REST: u64 = 12 * SECOND;

/// More calls than any limit here admits at once.
const GREED: usize = 200;

/// What a limiter is made from, apart from its algorithm.
#[derive(Clone, Copy, Debug)]
pub struct Props {
    pub rates: &'static [Rate],
    /// The groups of four slots in each level of the table.
    pub groups: &'static [usize],
    pub floors: usize,
    /// The key that the victim uses.
    pub key: Key,
}

/// An admitted call that can still be refunded.
pub struct Held<'a>(Decision<'a>, Line);

/// A pause, which ends somewhere between two instants since its caller may have been stopped.
#[derive(Clone, Copy, Default)]
struct Pause {
    key: Key,
    earliest_end: u64,
    latest_end: u64,
}

pub struct Stage {
    pub limiter: Limiter,
    pub algorithm: Algorithm,
    pub props: Props,
    clock: ManualClock,
    ledger: RefCell<Ledger>,
    rates: Cell<&'static [Rate]>,
    is_changing_rate: Cell<bool>,
    /// Counts calls as they begin, so that one can tell whether others ran during it.
    calls: Cell<u64>,
    pause: Cell<Pause>,
    /// Whether so many keys have come since the last rest that they may share state.
    is_crowded: Cell<bool>,
}

fn text(rates: &[Rate]) -> String {
    rates.iter().map(|(count, seconds)| format!("{count}/{seconds}s;")).collect()
}

fn rules(algorithm: Algorithm, rates: &[Rate]) -> Vec<Rule> {
    rates.iter().map(|&rate| Rule::new(algorithm, rate)).collect()
}

impl Stage {
    /// A limiter that has been idle for a while.
    pub fn new(algorithm: Algorithm, props: Props) -> Self {
        let groups = std::array::from_fn(|level| props.groups.get(level).copied().unwrap_or(0));
        let geometry = Geometry { groups, levels: props.groups.len(), floors: props.floors };
        let clock = ManualClock::new();
        let mut builder = Limiter::builder(&text(props.rates)).algorithm(algorithm);
        if algorithm == Algorithm::SmoothWarmingUp {
            builder = builder.warmup(Duration::from_secs(1));
        }
        let stage = Self {
            limiter: builder.clock(&clock).rig(geometry, 1).build().unwrap(),
            algorithm,
            props,
            clock,
            ledger: RefCell::new(Ledger::new(rules(algorithm, props.rates))),
            rates: Cell::new(props.rates),
            is_changing_rate: Cell::new(false),
            calls: Cell::new(0),
            pause: Cell::default(),
            is_crowded: Cell::new(false),
        };
        stage.rest();
        stage
    }

    pub fn advance_ms(&self, milliseconds: u64) {
        self.clock.advance_ns(milliseconds * MILLISECOND);
        self.ledger.borrow_mut().advance(milliseconds * MILLISECOND);
    }

    /// Lets everything drain. From then on each key is owed exactly the rate last set.
    pub fn rest(&self) {
        self.advance_ms(REST / MILLISECOND);
        self.is_crowded.set(false);
        if !self.is_changing_rate.get() {
            self.ledger.borrow_mut().turn_page(rules(self.algorithm, self.rates.get()));
        }
    }

    /// Says that more keys are coming than the table has slots, so any may be refused early.
    pub fn crowd(&self) {
        self.is_crowded.set(true);
    }

    pub fn is_crowded(&self) -> bool {
        self.is_crowded.get()
    }

    pub fn assert_never_over(&self) {
        self.ledger.borrow().assert_never_over();
    }

    pub fn try_acquire(&self, key: Key) -> bool {
        self.record(&[key], || (self.call(key).try_acquire(), Duration::ZERO)).is_some()
    }

    /// Takes from `key` until it is refused.
    pub fn drain(&self, key: Key) {
        assert!((0..GREED).any(|_| !self.try_acquire(key)), "key {key:?} is never refused");
    }

    pub fn decide(&self, key: Key) -> Option<Held<'_>> {
        self.hold(&[key], || self.call(key).decide())
    }

    pub fn decide_all(&self, keys: [Key; 2]) {
        self.hold(&keys, || decide_all(keys.map(|key| self.call(key))));
    }

    pub fn reserve(&self, key: Key) -> Held<'_> {
        let held = self.hold(&[key], || self.call(key).reserve(None).unwrap());
        held.expect("a reservation with no longest wait is always booked")
    }

    /// Only a refund that follows its grant at once, and undisturbed, must give everything back.
    pub fn refund(&self, Held(decision, line): Held<'_>) {
        self.ledger.borrow_mut().amend(line, Standing::InDoubt);
        let was_booked = !decision.wait().is_zero();
        let was_undisturbed = self.undisturbed(|| decision.refund());
        let mut ledger = self.ledger.borrow_mut();
        if was_undisturbed && !was_booked && ledger.is_frozen_since(line) {
            ledger.amend(line, Standing::Void);
        }
    }

    pub fn take_and_refund(&self, key: Key) {
        if let Some(held) = self.decide(key) {
            self.refund(held);
        }
    }

    pub fn pause_ms(&self, key: Key, milliseconds: u64) {
        let (start, length) = (self.now(), milliseconds * MILLISECOND);
        self.pause.set(Pause { key, earliest_end: 0, latest_end: start + length });
        self.call(key).pause(Duration::from_nanos(length));
        self.pause.set(Pause {
            key,
            earliest_end: start + length,
            latest_end: self.now() + length,
        });
    }

    /// Does nothing while another change is under way, since changes take turns.
    pub fn set_rate(&self, rates: &'static [Rate]) {
        if !self.is_changing_rate.replace(true) {
            self.ledger.borrow_mut().allow_for(&rules(self.algorithm, rates));
            self.rates.set(rates);
            self.limiter.set_rate(&text(rates)).unwrap();
            self.is_changing_rate.set(false);
        }
    }

    pub fn reset(&self, key: Key) {
        self.forget(|other| other == key, || self.call(key).reset());
    }

    pub fn clear(&self) {
        self.forget(|_| true, || self.limiter.clear());
    }

    /// Calls from before `forgetting` must be gone after it, and calls during it may be.
    fn forget(&self, is_affected: impl Fn(Key) -> bool, forgetting: impl FnOnce()) {
        let amend = |lines: &[Line], standing| {
            lines.iter().for_each(|&line| self.ledger.borrow_mut().amend(line, standing));
        };
        let before = self.ledger.borrow().admitted(&is_affected);
        amend(&before, Standing::InDoubt);
        forgetting();
        self.assert_never_over();
        let during = self.ledger.borrow().admitted(&is_affected);
        amend(&before, Standing::Void);
        amend(&during, Standing::InDoubt);
    }

    fn now(&self) -> u64 {
        self.ledger.borrow().now()
    }

    fn call(&self, key: Key) -> Call<'_> {
        key.map_or(self.limiter.cost(1), |key| self.limiter.key(key))
    }

    /// Runs `call`, and says whether no other began and the clock stood still meanwhile.
    fn undisturbed(&self, call: impl FnOnce()) -> bool {
        self.calls.set(self.calls.get() + 1);
        let before = (self.calls.get(), self.now());
        call();
        before == (self.calls.get(), self.now())
    }

    fn hold<'a>(&self, keys: &[Key], decide: impl FnOnce() -> Decision<'a>) -> Option<Held<'a>> {
        let mut decision = None;
        let line = self.record(keys, || {
            let decision = decision.insert(decide());
            (decision.allowed(), decision.wait())
        });
        Some(Held(decision?, line?))
    }

    /// Enters a call that says whether it may go and after what wait.
    fn record(&self, keys: &[Key], call: impl FnOnce() -> (bool, Duration)) -> Option<Line> {
        let lines: Vec<_> = keys.iter().map(|&key| self.ledger.borrow_mut().open(key)).collect();
        let (mut allowed, mut wait) = (false, Duration::ZERO);
        let was_undisturbed = self.undisturbed(|| (allowed, wait) = call());
        let is_stacked = keys.len() * self.props.rates.len() > 1;
        let standing = match allowed {
            true => Standing::Admitted,
            // What it took from one limit before another refused comes back as a late refund.
            false if is_stacked && !was_undisturbed => Standing::InDoubt,
            false => Standing::Void,
        };
        let wait = wait.as_nanos() as u64;
        lines.iter().for_each(|&line| self.ledger.borrow_mut().close(line, standing, wait));
        if keys.len() == 1 && self.ledger.borrow().is_frozen_since(lines[0]) {
            self.question(keys[0], standing, wait);
        }
        allowed.then_some(lines[0])
    }

    /// Fails if a call was just admitted into a pause, or refused for no reason.
    fn question(&self, key: Key, standing: Standing, wait: u64) {
        let pause = Some(self.pause.get()).filter(|pause| pause.key.is_none() || pause.key == key);
        let Pause { earliest_end, latest_end, .. } = pause.unwrap_or_default();
        match standing {
            Standing::Admitted => assert!(self.now() + wait >= earliest_end, "the pause is open"),
            Standing::Void if self.now() >= latest_end && !self.is_crowded() => {
                self.ledger.borrow().assert_spent(key);
            }
            _ => {}
        }
    }
}
