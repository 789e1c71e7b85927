//! Waiting for permits.

use rillgate::{ManualClock, Rejected, Semaphore};

use crate::executor::{Executor, ms};
use crate::subject::{KEYS, permits};
use crate::support::SECOND;

fn manual(capacity: u64) -> (Semaphore, ManualClock) {
    let clock = ManualClock::new();
    (Semaphore::builder(capacity).clock(&clock).build().unwrap(), clock)
}

#[test]
fn a_waiter_that_times_out_leaks_no_permit() {
    for key in KEYS {
        let (semaphore, clock) = manual(1);
        let (one, mut tasks) = (permits(&semaphore, key, 1), Executor::new(&clock));
        for round in 0..1000 {
            let held = one.try_acquire().unwrap();
            tasks.start(one.acquire_async(Some(SECOND)));
            clock.advance(SECOND + ms(1));
            // The release comes before the waiter has seen its timeout in every other round.
            if round % 2 == 0 {
                tasks.run();
            }
            held.release();
            tasks.run();
            assert_eq!(tasks.rejected[round].2, Rejected::ConcurrencyLimited);
            assert_eq!(one.available(), 1);
        }
    }
}

#[test]
fn a_permit_that_changes_hands_is_released_once() {
    for key in KEYS {
        let (semaphore, _) = manual(2);
        let one = permits(&semaphore, key, 1);
        let owned = one.try_acquire().unwrap().into_owned().into_owned();
        assert_eq!(one.available(), 1);
        owned.release();
        let tries = [(); 3].map(|()| one.try_acquire());
        assert_eq!(tries.each_ref().map(Option::is_some), [true, true, false]);
    }
}

#[test]
fn a_released_permit_belongs_to_the_waiter_before_it_runs() {
    for key in KEYS {
        let (semaphore, clock) = manual(1);
        let (one, mut tasks) = (permits(&semaphore, key, 1), Executor::new(&clock));
        let held = one.try_acquire().unwrap();
        let waiter = tasks.start(one.acquire_async(Some(SECOND)));
        held.release();
        assert!(one.try_acquire().is_none());
        tasks.advance(2 * SECOND);
        assert_eq!((tasks.order(), one.available()), (vec![waiter], 0));
    }
}

#[test]
fn permits_that_were_taken_for_a_dropped_waiter_go_to_the_next() {
    for key in KEYS {
        let (semaphore, clock) = manual(3);
        let mut tasks = Executor::new(&clock);
        for cost in [3, 3, 1, 1] {
            tasks.start(permits(&semaphore, key, cost).acquire_async(None));
        }
        tasks.take(0).release();
        tasks.cancel(1);
        tasks.cancel(3);
        tasks.run();
        assert_eq!((tasks.order(), permits(&semaphore, key, 1).available()), (vec![0, 2], 2));
    }
}

#[test]
fn a_release_wakes_only_those_it_admits() {
    let (semaphore, clock) = manual(5);
    let mut tasks = Executor::new(&clock);
    let held = ["a", "b"].map(|key| semaphore.key(key).cost(5).try_acquire().unwrap());
    for (key, cost) in [("a", 2), ("b", 1), ("a", 2), ("a", 2), ("a", 1)] {
        tasks.start(semaphore.key(key).cost(cost).acquire_async(None));
    }
    let [a, _b] = held;
    a.release();
    tasks.run();
    assert_eq!((tasks.order(), tasks.wake_ups()), (vec![0, 2], 2));
    assert_eq!(semaphore.key("a").available(), 0, "the free permit is not for a newcomer");
}

#[test]
fn growing_admits_the_waiter_first() {
    for key in KEYS {
        let (semaphore, clock) = manual(1);
        let (one, mut tasks) = (permits(&semaphore, key, 1), Executor::new(&clock));
        (0..2).for_each(|_| _ = tasks.start(one.acquire_async(None)));
        semaphore.resize(3);
        let tries = [(); 2].map(|()| one.try_acquire());
        assert_eq!(tries.each_ref().map(Option::is_some), [true, false]);
        tasks.run();
        assert_eq!(tasks.order(), [0, 1]);
    }
}

#[test]
fn shrinking_rejects_what_can_never_fit_and_holds_the_rest_until_there_is_room() {
    let (semaphore, clock) = manual(3);
    let mut tasks = Executor::new(&clock);
    for cost in [1, 1, 1, 3, 1, 4] {
        tasks.start(semaphore.cost(cost).acquire_async(None));
    }
    semaphore.resize(2);
    tasks.take(0).release();
    tasks.run();
    assert_eq!(tasks.rejected, [5, 3].map(|task| (task, ms(0), Rejected::CostTooLarge)));
    assert_eq!(tasks.waiting(), [4]);
    tasks.take(1).release();
    tasks.run();
    assert_eq!(tasks.order(), [0, 1, 2, 4]);
}

#[test]
fn at_a_capacity_of_zero_all_wait_for_a_resize() {
    let (semaphore, clock) = manual(0);
    let mut tasks = Executor::new(&clock);
    for key in KEYS {
        tasks.start(permits(&semaphore, key, 2).acquire_async(None));
    }
    tasks.advance(SECOND);
    semaphore.resize(2);
    tasks.run();
    assert_eq!(tasks.times(), [SECOND; 2]);
}
