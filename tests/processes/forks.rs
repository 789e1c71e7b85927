//! A child that is forked while other threads are inside rillgate can use all of it.

use std::thread;
use std::time::Duration;

use rillgate::{Limiter, Semaphore};

use crate::child::Child;
use crate::counter::{Counter, PATIENCE};
use crate::os;
use crate::scene::{Scene, scene};

const MOMENT: Duration = Duration::from_millis(1);

struct Subjects {
    limiter: Limiter,
    semaphore: Semaphore,
}

impl Subjects {
    fn open(store: &str) -> Self {
        Self {
            limiter: Limiter::builder("1000/s").burst(1).store(store).name("x").build().unwrap(),
            semaphore: Semaphore::builder(1).store(store).name("x").build().unwrap(),
        }
    }

    fn wait_for_rate(&self) {
        self.limiter.acquire(None).unwrap();
    }

    fn wait_for_permit(&self) {
        let _permit = self.semaphore.acquire(None).unwrap();
        thread::sleep(MOMENT / 10);
    }

    fn reconfigure(&self) {
        self.limiter.set_rate("1000/s").unwrap();
        self.semaphore.resize(1);
        let _ = self.limiter.key("busy").try_acquire();
    }

    /// A permit that a parent's thread holds stays held in memory, so this has a key of its own.
    fn use_in_child(&self, key: u64) {
        let Self { limiter, semaphore } = self;
        assert_eq!((limiter.stats().waiters, semaphore.waiters()), (0, 0));
        assert!(limiter.key(key).try_acquire());
        limiter.key(key).acquire(None).unwrap();
        limiter.set_rate("1000/s").unwrap();

        let permit = semaphore.key(key).try_acquire().unwrap();
        assert!(semaphore.key(key).acquire(Some(MOMENT)).is_err());
        drop(permit);
        drop(semaphore.key(key).acquire(None).unwrap());
    }
}

/// Forks a child for each of some numbers, while a thread repeats each chore.
fn fork_during(chores: &[&(dyn Fn() + Sync)], forks: u64, work: impl Fn(u64)) {
    let (started, is_over) = (Counter::new(), Counter::new());
    let failure = thread::scope(|scope| {
        for chore in chores {
            scope.spawn(move || {
                started.raise();
                while is_over.get() == 0 {
                    chore();
                }
            });
        }
        started.wait_for(chores.len() as u64);
        let child = |number| {
            Child::fork(|| {
                os::die_in(PATIENCE.as_secs() as u32);
                work(number);
            })
        };
        let failure = (0..forks).map(|it| child(it).status()).find(|status| !status.success());
        is_over.raise();
        failure
    });
    assert!(failure.is_none(), "a child ended with {}", failure.unwrap_or_default());
}

fn fork_among_busy_threads(store: &str) {
    let subjects = Subjects::open(store);
    let chores: [&(dyn Fn() + Sync); _] = [
        &|| subjects.wait_for_rate(),
        &|| subjects.wait_for_rate(),
        &|| subjects.wait_for_permit(),
        &|| subjects.wait_for_permit(),
        &|| subjects.reconfigure(),
        &|| drop(Subjects::open(store)),
    ];
    fork_during(&chores, 100, |key| {
        subjects.use_in_child(key);
        Subjects::open(store).use_in_child(key + 100);
    });
}

/// The standard library takes a lock of its own whenever one of its threads starts or ends.
#[test]
fn children_that_are_forked_while_threads_come_and_go_can_wait() {
    scene(|scene| {
        let semaphore = scene.semaphore(0);
        // It frees the name under that lock, so a long one makes the race likely.
        let thread = || thread::Builder::new().name("x".repeat(4096));
        let come_and_go = || thread().spawn(|| ()).unwrap().join().unwrap();
        fork_during(&[&come_and_go, &come_and_go], 200, |_| {
            assert!(semaphore.acquire(Some(MOMENT)).is_err());
        });
    });
}

#[test]
fn children_of_a_busy_process_decide_wait_and_set_rates_in_memory() {
    scene(|_| fork_among_busy_threads("memory"));
}

#[test]
fn children_of_a_busy_process_decide_wait_and_set_rates_in_shared_memory() {
    scene(|Scene { store, .. }| fork_among_busy_threads(store));
}
