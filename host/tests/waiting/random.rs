//! Seeded mixes of arrivals, cancellations, timeouts, refunds and moves of the clock.

use std::time::Duration;

use fastrand::Rng;
use rillgate::ManualClock;

use crate::executor::{Executor, ms};
use crate::subject::{Held, Key, Subject, call, drain, subjects};
use crate::support::MINUTE;

const KEYS: [Key; 3] = [None, Some("a"), Some("b")];

struct Arrival {
    key: Key,
    deadline: Option<Duration>,
}

struct Run<'a> {
    subject: &'a Subject,
    clock: &'a ManualClock,
    tasks: Executor<'a, Held<'a>>,
    arrivals: Vec<Arrival>,
    random: Rng,
}

impl Run<'_> {
    fn act(&mut self) {
        let Self { subject, clock, tasks, arrivals, random } = self;
        let (key, cost) = (KEYS[random.usize(..3)], random.u64(0..=4));
        let waiter = random.choice(tasks.waiting());
        let holder = random.choice(tasks.held.keys().copied());
        match random.u8(..20) {
            0..5 => {
                let timeout = random.bool().then(|| ms(random.u64(0..30) * 100));
                arrivals.push(Arrival { key, deadline: timeout.map(|it| clock.now() + it) });
                tasks.start(subject.acquire(key, cost, timeout));
            }
            5..7 => waiter.into_iter().for_each(|task| tasks.cancel(task)),
            7..9 => holder.into_iter().for_each(|task| tasks.take(task).refund()),
            9..11 => holder.into_iter().for_each(|task| drop(tasks.take(task))),
            11 => drop(subject.try_acquire(key, cost)),
            12 => _ = tasks.step(),
            13 => self.reconfigure(key),
            _ => clock.advance(ms([1, 15, 100, 250, 1000][random.usize(..5)])),
        }
    }

    fn reconfigure(&mut self, key: Key) {
        let (count, pause) = (self.random.u64(4..9), ms(self.random.u64(..1500)));
        match (self.subject, self.random.u8(..5)) {
            (Subject::Semaphore(it), _) => it.resize(count),
            (Subject::Budget(it), 0) => it.pause(pause),
            (Subject::Budget(it), _) => it.set_rate("units", &format!("{count}/s")).unwrap(),
            (Subject::Rate(it), 0) => call(it, key, 1).pause(pause),
            (Subject::Rate(it), 1) => call(it, key, 1).reset(),
            (Subject::Rate(it), 2) => _ = call(it, key, 2).charge(),
            (Subject::Rate(it), 3) => it.clear(),
            (Subject::Rate(it), _) => {
                let rates = [format!("{count}/s"), "10/2s".to_owned()];
                it.set_rate(&rates[..it.peek().limits().len()].join(";")).unwrap();
            }
        }
    }

    /// Once all who were woken have run, a poll that nobody asked for must change nothing.
    fn check(&mut self) {
        self.tasks.run();
        let waiting = self.tasks.waiting();
        assert_eq!(self.subject.waiters(), waiting.len() as u64);
        for task in waiting {
            let Arrival { key, deadline } = self.arrivals[task];
            assert!(
                deadline.is_none_or(|it| it > self.clock.now()),
                "{task} outstayed its timeout"
            );
            assert!(!self.tasks.poll(task), "{task} was left asleep");
            let is_later =
                |&&(other, _): &&(usize, _)| other > task && self.arrivals[other].key == key;
            assert_eq!(self.tasks.admitted.iter().find(is_later), None, "{task} was overtaken");
        }
    }
}

#[test]
fn no_waiter_is_left_asleep_while_it_could_go() {
    for seed in 0..40 {
        for (subject, clock) in &subjects() {
            println!("seed {seed}, {subject:?}");
            let (tasks, random) = (Executor::new(clock), Rng::with_seed(seed));
            let mut run = Run { subject, clock, tasks, arrivals: Vec::new(), random };
            for _ in 0..150 {
                (0..run.random.u8(1..4)).for_each(|_| run.act());
                run.check();
            }
            drain(&mut run.tasks);
            for &(task, time, ref why) in &run.tasks.rejected {
                assert!(run.arrivals[task].deadline.is_some_and(|it| it <= time), "{task}: {why}");
            }
            clock.advance(MINUTE);
            assert!(KEYS.iter().all(|&key| subject.try_acquire(key, 4).is_some()));
        }
    }
}
