//! Busy workers, which are killed or stopped at random moments.

use std::thread;
use std::time::Duration;

use fastrand::Rng;

use crate::child::Child;
use crate::counter::Counter;

pub const WORKERS: usize = 3;

/// What a worker is told.
pub struct Worker {
    /// Its place in the crew, which its successor takes over.
    pub seat: usize,
    pub random: Rng,
    /// It raises this whenever it gets something done.
    pub progress: Counter,
}

pub struct Crew<F> {
    work: F,
    /// The longest-serving comes first.
    workers: Vec<(usize, Child)>,
    progress: Vec<Counter>,
    random: Rng,
}

impl<F: Fn(Worker)> Crew<F> {
    /// `work` must go on for ever.
    pub fn new(work: F) -> Self {
        let (progress, random) = (Counter::many(WORKERS), Rng::with_seed(1));
        let mut crew = Self { work, workers: Vec::new(), progress, random };
        (0..WORKERS).for_each(|seat| crew.hire(seat));
        crew
    }

    fn hire(&mut self, seat: usize) {
        let worker = Worker { seat, random: self.random.fork(), progress: self.progress[seat] };
        worker.progress.set(0);
        self.workers.push((seat, Child::fork(|| (self.work)(worker))));
    }

    /// Waits for a random moment at which the longest-serving worker has got to work.
    fn bide(&mut self) -> usize {
        let seat = self.workers[0].0;
        self.progress[seat].wait_for(1);
        thread::sleep(Duration::from_micros(self.random.u64(..500)));
        seat
    }

    /// Kills a worker and starts another. `around` is given its seat, and must do the killing.
    pub fn replace_with(&mut self, around: impl FnOnce(usize, Child)) {
        let seat = self.bide();
        around(seat, self.workers.remove(0).1);
        self.hire(seat);
    }

    pub fn replace(&mut self) {
        self.replace_with(|_, worker| worker.kill());
    }

    /// Stops a worker until each of the others has got on.
    pub fn interrupt(&mut self) {
        self.bide();
        self.workers[0].1.while_stopped(|| self.see_progress(&self.workers[1..]));
        self.workers.rotate_left(1);
    }

    fn see_progress(&self, workers: &[(usize, Child)]) {
        let goal = |&(seat, _): &(usize, Child)| (seat, self.progress[seat].get() + 10);
        for (seat, goal) in workers.iter().map(goal).collect::<Vec<_>>() {
            self.progress[seat].wait_for(goal);
        }
    }

    /// Checks that all are still at work, and kills them.
    pub fn dismiss_with(self, mut around: impl FnMut(usize, Child)) {
        self.see_progress(&self.workers);
        self.workers.into_iter().for_each(|(seat, worker)| around(seat, worker));
    }

    pub fn dismiss(self) {
        self.dismiss_with(|_, worker| worker.kill());
    }
}
