//! Everything that can be waited for, behind one interface.

use std::time::Duration;

use rillgate::{
    Algorithm, Budget, Call, Decision, Grant, Limiter, ManualClock, Permit, Permits, Rejected,
    Semaphore, Spend,
};

use crate::executor::{Executor, ms};
use crate::support::builder;

pub type Key = Option<&'static str>;

pub const KEYS: [Key; 2] = [None, Some("subject")];

#[derive(Debug)]
pub enum Subject {
    Rate(Limiter),
    Semaphore(Semaphore),
    Budget(Budget),
}

/// What a subject gives to a call that it admits.
pub enum Held<'a> {
    Decision(Box<Decision<'a>>),
    Permit(Permit<'a>),
    Grant(Grant<'a>),
}

impl Held<'_> {
    pub fn refund(self) {
        match self {
            Self::Decision(decision) => decision.refund(),
            Self::Permit(permit) => permit.release(),
            Self::Grant(grant) => grant.refund(),
        }
    }
}

/// One subject of each kind, each with a clock of its own. All take a cost of up to 4.
pub fn subjects() -> Vec<(Subject, ManualClock)> {
    let mut all = Vec::new();
    let mut add = |make: &dyn Fn(&ManualClock) -> Subject| {
        let clock = ManualClock::new();
        all.push((make(&clock), clock));
    };
    for algorithm in Algorithm::ALL {
        for rate in ["4/s", "4/s; 10/2s"] {
            add(&|clock| Subject::Rate(builder(rate, algorithm).clock(clock).build().unwrap()));
        }
        let budget = Budget::builder().rate("units", builder("4/s", algorithm)).concurrency(2);
        add(&|clock| Subject::Budget(budget.clone().clock(clock).build().unwrap()));
    }
    add(&|clock| Subject::Semaphore(Semaphore::builder(4).clock(clock).build().unwrap()));
    all
}

/// Runs `test` on each subject, with no key and with one, when it has just refused a call.
pub fn when_exhausted(test: impl for<'a> Fn(&'a Subject, Key, &mut Executor<'a, Held<'a>>)) {
    for key in KEYS {
        for (subject, clock) in subjects() {
            println!("{subject:?}, key {key:?}");
            let mut tasks = Executor::new(&clock);
            let taken = std::iter::from_fn(|| subject.try_acquire(key, 1));
            tasks.held.extend((0..usize::MAX).rev().zip(taken));
            test(&subject, key, &mut tasks);
        }
    }
}

/// Releases all that is held and moves the clock, until nobody waits.
pub fn drain<T>(tasks: &mut Executor<'_, T>) {
    for _ in 0..10_000 {
        tasks.held.clear();
        tasks.run();
        if tasks.waiting().is_empty() {
            return tasks.held.clear();
        }
        tasks.advance(ms(50));
    }
    panic!("tasks {:?} were left waiting", tasks.waiting());
}

pub fn call(limiter: &Limiter, key: Key, cost: u64) -> Call<'_> {
    key.map_or(limiter.cost(cost), |key| limiter.key(key).cost(cost))
}

pub fn permits(semaphore: &Semaphore, key: Key, cost: u64) -> Permits<'_> {
    key.map_or(semaphore.cost(cost), |key| semaphore.key(key).cost(cost))
}

fn spend(budget: &Budget, key: Key, cost: u64) -> Spend<'_> {
    let costs = [("units", cost)];
    key.map_or(budget.cost(costs), |key| budget.key(key).cost(costs)).unwrap()
}

impl Subject {
    pub fn try_acquire(&self, key: Key, cost: u64) -> Option<Held<'_>> {
        match self {
            Self::Rate(it) => {
                let decision = call(it, key, cost).decide();
                decision.allowed().then(|| Held::Decision(decision.into()))
            }
            Self::Semaphore(it) => permits(it, key, cost).try_acquire().map(Held::Permit),
            Self::Budget(it) => spend(it, key, cost).try_acquire().map(Held::Grant),
        }
    }

    pub async fn acquire(
        &self,
        key: Key,
        cost: u64,
        timeout: Option<Duration>,
    ) -> Result<Held<'_>, Rejected> {
        Ok(match self {
            Self::Rate(it) => {
                Held::Decision(call(it, key, cost).acquire_async(timeout).await?.into())
            }
            Self::Semaphore(it) => {
                Held::Permit(permits(it, key, cost).acquire_async(timeout).await?)
            }
            Self::Budget(it) => Held::Grant(spend(it, key, cost).acquire_async(timeout).await?),
        })
    }

    pub fn waiters(&self) -> u64 {
        match self {
            Self::Rate(it) => it.stats().waiters,
            Self::Semaphore(it) => it.waiters(),
            Self::Budget(it) => it.waiters(),
        }
    }
}
