//! The four windows, as a list of admissions that each become free at some instant.

use rillgate::Algorithm::{FixedWindow, SlidingCounter, SlidingLog};

use super::{Between, Model};
use crate::config::{Limit, Options, Rate};
use crate::run::NEVER;

#[derive(Clone)]
struct Admission {
    id: usize,
    at: u64,
    /// What it counts for. A refund in its last moments may come too late, so this is a range.
    units: Between,
}

#[derive(Clone)]
pub struct Window {
    limit: Limit,
    buckets: u64,
    now: u64,
    admissions: Vec<Admission>,
}

impl Window {
    pub fn new(limit: Limit, options: &Options, now: u64) -> Self {
        Self { limit, buckets: options.buckets.unwrap_or(10).into(), now, admissions: Vec::new() }
    }

    /// How much later still a sliding window or log may free a unit.
    fn grace(&self) -> u64 {
        match self.limit.algorithm {
            FixedWindow | SlidingCounter => 0,
            _ => self.limit.rate.period / 1000,
        }
    }

    /// When what was admitted at `at` is free.
    fn free_at(&self, at: u64) -> Between {
        let period = self.limit.rate.period;
        let aligned = |buckets: u64| {
            let (at, period, buckets) = (u128::from(at), u128::from(period), u128::from(buckets));
            // An edge that falls between two nanoseconds may be put at either.
            let (first, last) = (at * buckets / period, ((at + 1) * buckets - 1) / period);
            let earliest = (first + buckets) * period / buckets;
            earliest as u64..=((last + buckets) * period).div_ceil(buckets) as u64
        };
        match self.limit.algorithm {
            FixedWindow => aligned(1),
            SlidingCounter => aligned(self.buckets),
            SlidingLog => at + period..=at + period + self.grace(),
            _ => {
                let last = self.admissions.last().map_or(at, |last| last.at);
                at + period..=last.min(at + period / self.buckets) + period + self.grace()
            }
        }
    }

    /// What is counted and until when, oldest first, taking one `end` of every range.
    fn counted(&self, end: fn(&Between) -> &u64) -> impl Iterator<Item = (u64, u64)> {
        let all = self.admissions.iter();
        let all = all.map(move |it| (*end(&it.units), *end(&self.free_at(it.at))));
        all.filter(|&(_, until)| until > self.now)
    }

    fn used(&self, end: fn(&Between) -> &u64) -> u64 {
        self.counted(end).map(|(units, _)| units).sum()
    }

    /// When no more than `most` is used.
    fn falls_to(&self, most: u64) -> Between {
        let instant = |end| {
            let (mut used, mut instant) = (self.used(end), self.now);
            for (units, until) in self.counted(end) {
                if used > most {
                    (used, instant) = (used - units, until);
                }
            }
            instant
        };
        instant(Between::start)..=instant(Between::end)
    }
}

impl Model for Window {
    fn advance(&mut self, now: u64) {
        self.now = now;
        let is_free = |it: &&Admission| *self.free_at(it.at).end() <= now;
        self.admissions.drain(..self.admissions.iter().take_while(is_free).count());
    }

    fn ready_at(&self, cost: u64) -> Between {
        let count = self.limit.rate.count();
        if count == 0 || cost > count { NEVER..=NEVER } else { self.falls_to(count - cost) }
    }

    fn reset_at(&self) -> Between {
        self.falls_to(0)
    }

    fn remaining(&self) -> Between {
        let left = |end| self.limit.rate.count().saturating_sub(self.used(end));
        left(Between::end)..=left(Between::start)
    }

    fn limit(&self) -> Between {
        self.limit.rate.count()..=self.limit.rate.count()
    }

    fn window_usage(&self) -> Option<u64> {
        Some(self.used(Between::end))
    }

    fn take(&mut self, id: usize, at: u64, cost: u64) {
        self.admissions.push(Admission { id, at, units: cost..=cost });
    }

    fn refund(&mut self, id: usize, units: u64, _is_booked: bool) {
        let Some(index) = self.admissions.iter().position(|it| it.id == id) else { return };
        let is_in_time = self.now + self.grace() < *self.free_at(self.admissions[index].at).start();
        let counted = &mut self.admissions[index].units;
        *counted = counted.start() - units..=counted.end() - if is_in_time { units } else { 0 };
    }

    fn set_rate(&mut self, rate: Rate, _options: &Options) {
        self.limit.rate = rate;
    }

    fn duplicate(&self) -> Box<dyn Model> {
        Box::new(self.clone())
    }
}
