//! The token bucket, the leaky bucket and Guava's bursty limiter, as a debt that drains.

use std::collections::HashMap;

use num_traits::{Signed, Zero};
use rillgate::Algorithm::{self, SmoothBursty, TokenBucket};

use super::{Between, Exact, FEW, Model, exact, floor, instants, positive, speed};
use crate::config::{Limit, Options, Rate, SECOND};
use crate::run::NEVER;

#[derive(Clone)]
pub struct Bucket {
    algorithm: Algorithm,
    options: Options,
    speed: Exact,
    /// The most debt at which a call goes: with its own cost in a token bucket, else without.
    room: Exact,
    /// What drains in a few nanoseconds, and 2⁻²⁸ of a token.
    slack: Exact,
    now: u64,
    /// The least and the most that the key owes. They part only where a refund may give less,
    /// and by the slack that a change of rate carries over.
    debt: [Exact; 2],
    /// All that has drained since the limiter was made.
    drained: Exact,
    grants: HashMap<usize, Grant>,
}

/// A call that may yet be refunded.
#[derive(Clone)]
struct Grant {
    /// What will have drained, in all, when it goes.
    went: Exact,
    /// What each of its units counts for, since debts may be rescaled.
    weight: Exact,
    /// The slack of each rate that has come and gone since.
    doubt: Exact,
}

impl Bucket {
    pub fn new(Limit { algorithm, rate }: Limit, options: &Options, now: u64) -> Self {
        let (speed, room, slack) = Self::shape(algorithm, rate, options);
        let is_empty = options.start_empty || algorithm == SmoothBursty;
        let debt = if is_empty { room.clone() } else { exact(0) };
        let (debt, drained, grants) = ([debt.clone(), debt], exact(0), HashMap::new());
        let options = *options;
        Self { algorithm, options, speed, room, slack, now, debt, drained, grants }
    }

    fn shape(algorithm: Algorithm, rate: Rate, options: &Options) -> (Exact, Exact, Exact) {
        let speed = speed(rate);
        let room = match (algorithm, options.burst) {
            (_, Some(burst)) => exact(burst),
            (TokenBucket, None) => exact(rate.count().max(1)),
            (SmoothBursty, None) => &speed * exact(SECOND),
            _ => exact(0),
        };
        let slack = &speed * exact(FEW) + exact(1 << 28).recip();
        (speed, room, slack)
    }

    /// Whether a change of rate leaves the debt as long in time, as Guava's does.
    fn rescales(&self) -> bool {
        self.algorithm == SmoothBursty && self.options.burst.is_none()
    }

    /// When the debt is no more than `most`. A key that owes nothing has nothing to wait for.
    fn falls_to(&self, most: &Exact) -> Between {
        let instant = |excess: Exact| match excess.is_positive() {
            false => self.now,
            true if self.speed.is_zero() => NEVER,
            true => self.now.saturating_add(floor((excess / &self.speed).ceil())),
        };
        let [least, greatest] = &self.debt;
        instants(instant(least - most - &self.slack), instant(greatest - most + &self.slack))
    }

    /// How many calls of cost 1 go at once on top of `debt`.
    fn calls(&self, debt: Exact) -> u64 {
        let free = &self.room - positive(debt);
        match self.speed.is_zero() || free.is_negative() {
            true => 0,
            false => floor(free) + u64::from(self.algorithm != TokenBucket),
        }
    }
}

impl Model for Bucket {
    fn advance(&mut self, now: u64) {
        if now > self.now {
            let drained = &self.speed * exact(now - self.now);
            self.debt = self.debt.each_ref().map(|debt| positive(debt - &drained));
            self.drained += drained;
            self.now = now;
        }
    }

    fn ready_at(&self, cost: u64) -> Between {
        let most = &self.room - exact(if self.algorithm == TokenBucket { cost } else { 0 });
        if self.speed.is_zero() || most.is_negative() {
            NEVER..=NEVER
        } else {
            self.falls_to(&most)
        }
    }

    fn bookable_at(&self) -> Between {
        self.options.queue.map_or(0..=0, |queue| self.falls_to(&exact(queue)))
    }

    fn reset_at(&self) -> Between {
        self.falls_to(&exact(0))
    }

    fn remaining(&self) -> Between {
        self.calls(&self.debt[1] + &self.slack)..=self.calls(&self.debt[0] - &self.slack)
    }

    fn limit(&self) -> Between {
        self.calls(exact(0))..=self.calls(exact(0))
    }

    fn take(&mut self, id: usize, at: u64, cost: u64) {
        // A call that goes later than it could have does not get the time between.
        let ahead = &self.speed * exact(at - self.now);
        let tick = if at > self.now { self.speed.clone() } else { exact(0) };
        // It fell due at some point in the nanosecond before it goes.
        let [least, greatest] = self.debt.clone();
        self.debt = [least.max(&ahead - tick), greatest.max(ahead.clone())];
        self.debt.iter_mut().for_each(|debt| *debt += exact(cost));
        self.grants
            .insert(id, Grant { went: &self.drained + ahead, weight: exact(1), doubt: exact(0) });
    }

    fn refund(&mut self, id: usize, units: u64, is_booked: bool) {
        let Some(Grant { went, weight, doubt }) = self.grants.remove(&id) else { return };
        let refilled = positive(&self.drained - went);
        let (units, doubt) = (exact(units) * weight, doubt + &self.slack);
        let most = positive(&units - positive(&refilled - &doubt));
        let least = if is_booked { exact(0) } else { positive(units - refilled - doubt) };
        self.debt = [positive(&self.debt[0] - most), positive(&self.debt[1] - least)];
    }

    fn set_rate(&mut self, rate: Rate, options: &Options) {
        let (speed, room, slack) = Self::shape(self.algorithm, rate, options);
        let scale = if self.rescales() { &speed / &self.speed } else { exact(1) };
        let [least, greatest] = &self.debt;
        self.debt = [positive(least - &self.slack) * &scale, (greatest + &self.slack) * &scale];
        self.drained *= &scale;
        for Grant { went, weight, doubt } in self.grants.values_mut() {
            *doubt += &self.slack;
            [went, weight, doubt].into_iter().for_each(|amount| *amount *= &scale);
        }
        (self.speed, self.room, self.slack, self.options) = (speed, room, slack, *options);
    }

    fn duplicate(&self) -> Box<dyn Model> {
        Box::new(self.clone())
    }
}
