//! Every answer of a limiter lies within what the exact model allows.

use std::time::Duration;

use rillgate::{Algorithm, Decision, Limiter};

use crate::config::LEAST_SLIDING_CAP;
use crate::exact::{Between, Model, model};
use crate::run::{END, NEVER, Op, Run, call, runs};

const KEYS: usize = 3;

const MIX: &[(Op, usize)] = &[
    (Op::Advance, 30),
    (Op::Decide, 30),
    (Op::TryAcquire, 8),
    (Op::Reserve, 8),
    (Op::Charge, 3),
    (Op::Settle, 16),
    (Op::Pause, 1),
    (Op::Reset, 1),
    (Op::SetRate, 2),
];

for_algorithms!(answers_are_those_of_the_exact_model, |algorithm: Algorithm| {
    for run in runs(algorithm, if algorithm.is_window() { 300 } else { 40 }) {
        let limiter = run.builder().max_keys(100).build().unwrap();
        Comparison::new(run, &limiter).play(200);
    }
});

/// An admitted call that has not been settled.
struct Held<'a> {
    id: usize,
    key: usize,
    cost: u64,
    decision: Decision<'a>,
}

struct Comparison<'a> {
    run: Run,
    limiter: &'a Limiter,
    /// Each key's models, one for each limit. The last key is never used: a reset copies it.
    models: Vec<Vec<Box<dyn Model>>>,
    /// When each key's pause ends. That of key 0 holds every key.
    pauses: [u64; KEYS],
    booked_until: u64,
    held: Vec<Held<'a>>,
}

#[track_caller]
fn assert_within(what: &str, actual: u64, allowed: Between) {
    assert!(allowed.contains(&actual), "{what} is {actual}, and the model allows {allowed:?}");
}

/// The later of two instants.
fn later(a: Between, b: Between) -> Between {
    *a.start().max(b.start())..=*a.end().max(b.end())
}

impl<'a> Comparison<'a> {
    fn new(run: Run, limiter: &'a Limiter) -> Self {
        let fresh = |&limit| model(limit, &run.config.options, run.now());
        let models = (0..=KEYS).map(|_| run.config.limits.iter().map(fresh).collect()).collect();
        Self { run, limiter, models, pauses: [0; KEYS], booked_until: 0, held: Vec::new() }
    }

    fn play(mut self, steps: usize) {
        let keys = self.run.rng.usize(..KEYS)..KEYS;
        for _ in 0..steps {
            let (mut key, cost) = (self.run.rng.usize(keys.clone()), self.run.cost());
            match self.run.op(MIX) {
                Op::Advance => self.advance(),
                Op::Decide => self.decide(key, cost),
                Op::TryAcquire => self.try_acquire(key, cost),
                Op::Reserve => self.reserve(key, cost),
                Op::Charge => self.charge(key, cost),
                Op::Settle => key = self.settle().unwrap_or(key),
                Op::Pause => self.pause(key),
                Op::Reset => self.reset(key),
                Op::SetRate => self.set_rate(),
                Op::Rewind => unreachable!(),
            }
            self.compare(key, cost, &call(self.limiter, key, cost).peek());
            if self.is_past_the_range(key) {
                break;
            }
        }
    }

    /// Whether a limiter that counts its debts in time has one that outlasts the stated uptime.
    fn is_past_the_range(&self, key: usize) -> bool {
        self.run.config.limits[0].algorithm.name().starts_with("smooth")
            && self.models[key].iter().any(|model| *model.reset_at().start() > END)
    }

    /// Whether every window can still count a debt that is `cost` higher.
    fn can_owe(&self, key: usize, cost: u64) -> bool {
        let mut limits = self.run.config.limits.iter().zip(&self.models[key]);
        limits.all(|(limit, model)| {
            let most = LEAST_SLIDING_CAP.max(limit.rate.count() / 4 * 5);
            model.window_usage().is_none_or(|used| used + cost <= most)
        })
    }

    /// Now, or the end of the key's pause.
    fn unpaused(&self, key: usize) -> Between {
        let until = self.pauses[key].max(self.pauses[0]).max(self.run.now());
        until..=until
    }

    fn ready_at(&self, key: usize, cost: u64) -> Between {
        self.models[key].iter().map(|model| model.ready_at(cost)).fold(self.unpaused(key), later)
    }

    /// Checks a decision that took nothing.
    fn compare(&self, key: usize, cost: u64, decision: &Decision<'_>) {
        let mut latest = 0;
        for (standing, model) in decision.limits().zip(&self.models[key]) {
            let ready = self.run.after(standing.retry_after);
            let what = format!("the turn of key {key} at cost {cost}");
            assert_within(&what, ready, later(model.ready_at(cost), self.unpaused(key)));
            assert_eq!(standing.allowed, ready == self.run.now());
            latest = latest.max(ready);
        }
        assert_eq!(self.run.after(decision.retry_after()), latest);
        assert_eq!(decision.allowed(), latest == self.run.now());
        self.compare_standing(key, decision);
    }

    fn compare_standing(&self, key: usize, decision: &Decision<'_>) {
        assert!(!decision.degraded());
        assert_eq!(decision.limits().len(), self.models[key].len());
        let is_paused = *self.unpaused(key).start() > self.run.now();
        for (standing, model) in decision.limits().zip(&self.models[key]) {
            let remaining = if is_paused { 0..=0 } else { model.remaining() };
            assert_within(&format!("what key {key} has left"), standing.remaining, remaining);
            assert_within("the limit", standing.limit, model.limit());
            let (actual, reset) = (self.run.after(standing.reset_after), model.reset_at());
            assert_within(&format!("key {key}'s reset"), actual, later(reset, self.unpaused(key)));
        }
    }

    fn take(&mut self, id: usize, key: usize, at: u64, cost: u64) {
        if cost > 0 {
            self.models[key].iter_mut().for_each(|model| model.take(id, at, cost));
        }
    }

    fn admit(&mut self, id: usize, key: usize, cost: u64, decision: Decision<'a>) {
        self.take(id, key, self.run.after(Some(decision.wait())), cost);
        self.compare_standing(key, &decision);
        self.held.push(Held { id, key, cost, decision });
    }

    fn advance(&mut self) {
        self.run.advance();
        self.models.iter_mut().flatten().for_each(|model| model.advance(self.run.now()));
    }

    fn decide(&mut self, key: usize, cost: u64) {
        let decision = call(self.limiter, key, cost).decide();
        let id = self.run.record("decide", key, cost, &decision);
        if decision.allowed() {
            assert_within("the turn", self.run.now(), self.ready_at(key, cost));
            self.admit(id, key, cost, decision);
        } else {
            self.compare(key, cost, &decision);
        }
    }

    fn try_acquire(&mut self, key: usize, cost: u64) {
        let (allowed, now) = (call(self.limiter, key, cost).try_acquire(), self.run.now());
        self.run.note(format_args!("key {key} try_acquire {cost}: {allowed}"));
        if allowed {
            assert_within("the turn", now, self.ready_at(key, cost));
            self.take(0, key, now, cost);
        } else {
            assert!(*self.ready_at(key, cost).end() > now, "a call that fits was refused");
        }
    }

    fn reserve(&mut self, key: usize, cost: u64) {
        let (max_wait, ready) = (self.run.max_wait(), self.ready_at(key, cost));
        if (END..NEVER).contains(ready.start()) {
            return;
        }
        let decision = call(self.limiter, key, cost).reserve(max_wait).unwrap();
        let id = self.run.record(&format!("reserve (max_wait {max_wait:?})"), key, cost, &decision);
        // It may be booked once its turn is within `max_wait` and every queue has room.
        let max_wait = max_wait.map_or(NEVER, |it| it.as_nanos() as u64);
        let near = |&turn: &u64| if turn == NEVER { NEVER } else { turn.saturating_sub(max_wait) };
        let now = self.run.now();
        let near = later(near(ready.start())..=near(ready.end()), now..=now);
        let bookable = self.models[key].iter().map(|model| model.bookable_at()).fold(near, later);
        assert_within("the time to book", self.run.after(decision.retry_after()), bookable);
        assert_eq!(decision.allowed(), decision.retry_after() == Some(Duration::ZERO));
        if decision.allowed() {
            let turn = self.run.after(Some(decision.wait()));
            assert_within("the turn", turn, ready);
            self.booked_until = self.booked_until.max(turn);
            self.admit(id, key, cost, decision);
        }
    }

    fn charge(&mut self, key: usize, cost: u64) {
        if self.can_owe(key, cost) {
            let decision = call(self.limiter, key, cost).charge();
            let id = self.run.record("charge", key, cost, &decision);
            assert!(decision.allowed());
            self.admit(id, key, cost, decision);
        }
    }

    /// Settles some call, and returns its key.
    fn settle(&mut self) -> Option<usize> {
        let Held { id, key, cost, decision } = self.run.pick(&mut self.held)?;
        let (extra, now) = (self.run.cost(), self.run.now());
        let is_upward = self.run.rng.u8(..5) == 0 && self.can_owe(key, extra);
        let real = if is_upward { cost + extra } else { self.run.lower_cost(cost) };
        self.run.note(format_args!("settle #{id} from {cost} to {real}"));
        decision.settle(real);
        if real < cost {
            let is_booked = self.booked_until > now;
            self.models[key].iter_mut().for_each(|model| model.refund(id, cost - real, is_booked));
        } else {
            self.take(0, key, now, real - cost);
        }
        Some(key)
    }

    fn pause(&mut self, key: usize) {
        let span = Duration::from_nanos(self.run.span());
        self.run.note(format_args!("key {key} pause {span:?}"));
        call(self.limiter, key, 1).pause(span);
        self.pauses[key] = self.pauses[key].max(self.run.after(Some(span)));
    }

    /// The key's calls so far are never settled: a reset stands outside every promise about them.
    fn reset(&mut self, key: usize) {
        self.run.note(format_args!("key {key} reset"));
        call(self.limiter, key, 1).reset();
        self.models[key] = self.models[KEYS].iter().map(|model| model.duplicate()).collect();
        self.pauses[key] = 0;
        self.held.retain(|held| held.key != key);
    }

    fn set_rate(&mut self) {
        self.run.set_rate(&[self.limiter]);
        let config = &self.run.config;
        for (model, limit) in
            self.models.iter_mut().flat_map(|it| it.iter_mut().zip(&config.limits))
        {
            model.set_rate(limit.rate, &config.options);
        }
    }
}
