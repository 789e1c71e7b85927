//! Guava's `SmoothWarmingUp`, without its truncation to microseconds.
//!
//! The letters are those of Guava's own description. A key is a range of states: every call may
//! be off by a few nanoseconds, and by 2⁻²⁸ of the stored permits and of what they cost.

use super::{Between, Exact, Model, exact, floor, instants, positive, speed};
use crate::config::{Options, Rate};

/// The prices of permits at one rate.
#[derive(Clone)]
struct Curve {
    /// I: nanoseconds for a permit when warm.
    interval: Exact,
    /// T: the stored permits above which they cost more.
    threshold: Exact,
    /// M: the most stored permits.
    most: Exact,
    /// k: how much more a permit costs for each that is stored above the threshold.
    slope: Exact,
    /// 1 / D: permits stored in an idle nanosecond.
    cooling: Exact,
    stored_slack: Exact,
    surcharge_slack: Exact,
}

impl Curve {
    fn new(rate: Rate, options: &Options) -> Self {
        let (warmup, interval) = (exact(options.warmup.unwrap()), speed(rate).recip());
        let cold = &interval * exact(options.cold_factor.unwrap_or(3000)) / exact(1000);
        let threshold = &warmup / (exact(2) * &interval);
        let most = &threshold + exact(2) * &warmup / (&interval + &cold);
        let slope = (&cold - &interval) / (&most - &threshold);
        let (cooling, step) = (&most / warmup, &most / exact(1 << 28));
        let (stored_slack, surcharge_slack) =
            (&step + &cooling * exact(3), step * (cold - &interval));
        Self { interval, threshold, most, slope, cooling, stored_slack, surcharge_slack }
    }

    /// The area under the price line and above the stable interval, up to `stored`.
    fn surcharge(&self, stored: &Exact) -> Exact {
        positive(stored - &self.threshold).pow(2) * &self.slope / exact(2)
    }

    fn price(&self, stored: &Exact, cost: u64) -> Exact {
        &self.interval * exact(cost) + self.surcharge(stored)
            - self.surcharge(&(stored - exact(cost)))
    }

    /// The same share of the stored permits, as a count.
    fn permits(&self, share: &Exact) -> Exact {
        share * &self.most
    }

    fn share(&self, permits: Exact) -> Exact {
        trim(positive(permits / &self.most).min(exact(1)))
    }
}

/// Rounds to 2⁻⁶³. A price is quadratic, so digits would otherwise double with every call.
fn trim(value: Exact) -> Exact {
    Exact::new((value.numer() << 63) / value.denom(), (1u64 << 63).into())
}

/// The least and the most of each part of a key's state.
#[derive(Clone)]
struct State {
    /// N: when the next call may go.
    free: [Exact; 2],
    /// S / M, which a change of rate leaves as it is.
    cold: [Exact; 2],
}

impl State {
    fn catch_up(&self, curve: &Curve, at: u64) -> Self {
        let at = exact(at);
        let cooled = |end: usize| {
            let idle = positive(&at - &self.free[1 - end]);
            curve.share(curve.permits(&self.cold[end]) + idle * &curve.cooling)
        };
        Self { cold: [0, 1].map(cooled), free: self.free.clone().map(|it| it.max(at.clone())) }
    }

    fn take(&self, curve: &Curve, cost: u64) -> Self {
        let stored = self.cold.each_ref().map(|share| curve.permits(share));
        let is_cold = &stored[1] + &curve.stored_slack > curve.threshold;
        let slack = exact(2) + if is_cold { curve.surcharge_slack.clone() } else { exact(0) };
        let free = |end: usize| &self.free[end] + curve.price(&stored[end], cost);
        let left = |end: usize| &stored[end] - exact(cost);
        Self {
            free: [trim(free(0) - &slack), trim(free(1) + &slack)],
            cold: [left(0) - &curve.stored_slack, left(1) + &curve.stored_slack]
                .map(|it| curve.share(it)),
        }
    }

    fn either(self, other: Self) -> Self {
        let hull = |[a, b]: [Exact; 2], [c, d]: [Exact; 2]| [a.min(c), b.max(d)];
        Self { free: hull(self.free, other.free), cold: hull(self.cold, other.cold) }
    }
}

#[derive(Clone)]
pub struct WarmUp {
    curve: Curve,
    now: u64,
    state: State,
    /// The calls so far, each with its cost and the state that it met.
    calls: Vec<(usize, u64, State)>,
    /// Whether nothing has happened since the last of them. If not, its refund may be void.
    is_untouched: bool,
}

impl WarmUp {
    pub fn new(rate: Rate, options: &Options, now: u64) -> Self {
        let state = State { free: [exact(0), exact(0)], cold: [exact(1), exact(1)] };
        Self { curve: Curve::new(rate, options), now, state, calls: Vec::new(), is_untouched: true }
    }
}

impl Model for WarmUp {
    fn advance(&mut self, now: u64) {
        self.now = now;
    }

    fn ready_at(&self, _cost: u64) -> Between {
        let [earliest, latest] =
            self.state.free.each_ref().map(|it| floor(it.ceil()).max(self.now));
        instants(earliest, latest)
    }

    fn reset_at(&self) -> Between {
        self.ready_at(0)
    }

    fn remaining(&self) -> Between {
        let ready = self.ready_at(1);
        u64::from(*ready.end() == self.now)..=u64::from(*ready.start() == self.now)
    }

    fn limit(&self) -> Between {
        1..=1
    }

    fn take(&mut self, id: usize, at: u64, cost: u64) {
        let met = self.state.catch_up(&self.curve, at);
        self.state = met.take(&self.curve, cost);
        self.calls.push((id, cost, met));
        self.is_untouched = true;
    }

    /// The latest call is made again at its real cost. The time of an earlier one is spent.
    fn refund(&mut self, id: usize, units: u64, _is_booked: bool) {
        let Some((_, cost, met)) = self.calls.pop_if(|last| last.0 == id) else { return };
        let again = met.take(&self.curve, cost - units);
        self.state = if self.is_untouched { again } else { again.either(self.state.clone()) };
        self.is_untouched = false;
    }

    fn set_rate(&mut self, rate: Rate, options: &Options) {
        self.curve = Curve::new(rate, options);
        self.is_untouched = false;
    }

    fn duplicate(&self) -> Box<dyn Model> {
        Box::new(self.clone())
    }
}
