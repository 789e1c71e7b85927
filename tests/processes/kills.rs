//! Busy workers are killed or stopped at random moments, with no stall and no excess.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rillgate::{Algorithm, Permits, Semaphore};

use crate::child::Child;
use crate::counter::{Counter, eventually};
use crate::crew::{Crew, WORKERS, Worker};
use crate::scene::{Scene, admitted, allowance, scene};

/// A limiter's keys, and how many calls each has been seen to admit.
struct Admissions<'a> {
    scene: &'a Scene,
    algorithm: Algorithm,
    tickets: Counter,
    counts: Vec<Counter>,
}

impl<'a> Admissions<'a> {
    const KEYS: u64 = 200_000;
    const COUNT: u64 = 8;
    const TRIES: u64 = 12;

    fn new(scene: &'a Scene, algorithm: Algorithm) -> Self {
        let (tickets, counts) = (Counter::new(), Counter::many(Self::KEYS as usize));
        Self { scene, algorithm, tickets, counts }
    }

    /// All the workers ask for one key more often than it allows, and then go on to a new one.
    fn work(&self, worker: Worker) {
        let limiter = self.scene.frozen(self.algorithm, Self::COUNT);
        loop {
            let key = self.tickets.raise() / Self::TRIES % Self::KEYS;
            self.counts[key as usize].add(limiter.key(key).try_acquire());
            worker.progress.raise();
        }
    }

    /// Each kill may have come between one admission and its counting.
    fn check(&self, kills: usize) {
        let (algorithm, mut uncounted) = (self.algorithm, 0);
        let limiter = self.scene.frozen(algorithm, Self::COUNT);
        for (key, count) in (0..=self.tickets.get() / Self::TRIES).zip(&self.counts) {
            let count = count.add(admitted(Self::TRIES, || limiter.key(key).try_acquire()));
            let short = allowance(algorithm, Self::COUNT).checked_sub(count);
            uncounted += short.unwrap_or_else(|| panic!("{algorithm}: key {key} got {count}"));
        }
        assert!(uncounted <= kills as u64, "{algorithm}: {kills} kills lost {uncounted} calls");
    }
}

#[test]
fn a_thousand_kills_never_stall_a_rate_limit_nor_let_it_be_exceeded() {
    const KILLS: usize = 1000 / Algorithm::ALL.len();
    scene(|scene| {
        for algorithm in Algorithm::ALL {
            let admissions = Admissions::new(scene, algorithm);
            let mut crew = Crew::new(|worker| admissions.work(worker));
            (0..KILLS).for_each(|_| crew.replace());
            crew.dismiss();
            admissions.check(KILLS + WORKERS);
            rillgate::remove_store(&scene.store).unwrap();
        }
    });
}

#[test]
fn a_stopped_worker_holds_up_no_rate_decision() {
    scene(|scene| {
        for algorithm in Algorithm::ALL {
            let admissions = Admissions::new(scene, algorithm);
            let mut crew = Crew::new(|worker| admissions.work(worker));
            (0..25).for_each(|_| crew.interrupt());
            crew.dismiss();
            admissions.check(WORKERS);
            rillgate::remove_store(&scene.store).unwrap();
        }
    });
}

/// Who holds the permits of a semaphore's busy keys.
///
/// Each has a word, with a byte for what each seat holds. The top byte marks the seats whose
/// workers are being killed, since their permits may come back before their bytes are cleared.
struct Holdings<'a> {
    scene: &'a Scene,
    words: Vec<Counter>,
}

impl<'a> Holdings<'a> {
    const CAPACITY: u64 = 8;
    /// What the test's own process holds of each busy key throughout.
    const KEPT: u64 = 3;
    const BUSY_KEYS: u64 = 3;
    /// Workers hold some of these too, so that the table and the ledger grow and are reused.
    const QUIET_KEYS: std::ops::Range<u64> = Self::BUSY_KEYS..5000;

    fn permits(semaphore: &Semaphore, key: u64) -> Permits<'_> {
        if key == 0 { semaphore.cost(1) } else { semaphore.key(key) }
    }

    fn work(&self, mut worker: Worker) {
        let semaphore = self.scene.semaphore(Self::CAPACITY);
        let mut quiet = VecDeque::new();
        loop {
            let (key, cost) = (worker.random.u64(..Self::BUSY_KEYS), worker.random.u64(1..=4));
            let permits = Self::permits(&semaphore, key).cost(cost);
            let permit = match worker.random.u8(..50) {
                0 => permits.acquire(Some(Duration::from_micros(200))).ok(),
                _ => permits.try_acquire(),
            };
            let Some(_permit) = permit else { continue };
            let (word, share) = (self.words[key as usize], cost << (8 * worker.seat));
            let [seats @ .., doomed] = word.add(share).to_le_bytes();
            let living = (0..WORKERS).filter(|seat| doomed >> seat & 1 == 0);
            let held = Self::KEPT + living.map(|seat| u64::from(seats[seat])).sum::<u64>();
            assert!(held <= Self::CAPACITY, "{held} permits of key {key} are held");

            quiet.extend(semaphore.key(worker.random.u64(Self::QUIET_KEYS)).try_acquire());
            quiet.drain(..quiet.len().saturating_sub(300));
            word.0.fetch_sub(share, SeqCst);
            worker.progress.raise();
        }
    }

    fn kill(&self, seat: usize, worker: Child) {
        let (doomed, share) = (1 << (56 + seat), 0xff << (8 * seat));
        self.words.iter().for_each(|word| _ = word.0.fetch_or(doomed, SeqCst));
        worker.kill();
        self.words.iter().for_each(|word| _ = word.0.fetch_and(!(doomed | share), SeqCst));
    }

    /// Lets `disturb` have a crew, and checks that each permit then comes back exactly once.
    fn survive(scene: &'a Scene, disturb: impl FnOnce(&Self, &mut Crew<&dyn Fn(Worker)>)) {
        let holdings = Self { scene, words: Counter::many(Self::BUSY_KEYS as usize) };
        let semaphore = scene.semaphore(Self::CAPACITY);
        let permits = |key| Self::permits(&semaphore, key);
        let keep = |key| permits(key).cost(Self::KEPT).try_acquire().unwrap();
        let kept: Vec<_> = (0..Self::BUSY_KEYS).map(keep).collect();

        let work = |worker| holdings.work(worker);
        let mut crew = Crew::new(&work as &dyn Fn(Worker));
        disturb(&holdings, &mut crew);
        crew.dismiss_with(|seat, worker| holdings.kill(seat, worker));

        let are_free =
            |mut keys: std::ops::Range<u64>, free| keys.all(|key| permits(key).available() == free);
        eventually(|| are_free(Self::QUIET_KEYS, Self::CAPACITY));
        eventually(|| are_free(0..Self::BUSY_KEYS, Self::CAPACITY - Self::KEPT));
        drop(kept);
        assert!(are_free(0..Self::BUSY_KEYS, Self::CAPACITY));
    }
}

#[test]
fn a_thousand_kills_never_overfill_a_semaphore_and_each_permit_comes_back_once() {
    scene(|scene| {
        Holdings::survive(scene, |holdings, crew| {
            (0..1000).for_each(|_| crew.replace_with(|seat, worker| holdings.kill(seat, worker)));
        });
    });
}

#[test]
fn a_stopped_worker_holds_up_no_other_holder() {
    scene(|scene| Holdings::survive(scene, |_, crew| (0..200).for_each(|_| crew.interrupt())));
}

#[test]
fn kills_leave_a_budget_within_its_rates_and_with_nothing_in_flight() {
    const KILLS: u64 = 100;
    const ALL: u64 = 1_000_000_000;
    scene(|scene| {
        let rate = format!("{ALL}/day");
        let builder = scene.budget().rate("calls", &*rate).rate("tokens", &*rate);
        let (budget, calls) = (builder.concurrency(3).build().unwrap(), Counter::new());
        let spend = || budget.cost([("calls", 1), ("tokens", 1)]).unwrap();
        let _kept = spend().try_acquire().unwrap();
        let mut crew = Crew::new(|worker| {
            loop {
                calls.add(spend().try_acquire().is_some());
                worker.progress.raise();
            }
        });
        (0..KILLS).for_each(|_| crew.replace());
        crew.dismiss();

        eventually(|| budget.in_flight() == 1);
        for name in ["calls", "tokens"] {
            let uncounted = ALL - 1 - calls.get() - budget.remaining(name).unwrap();
            assert!(uncounted <= KILLS + WORKERS as u64, "{uncounted} {name} were lost");
        }
    });
}
