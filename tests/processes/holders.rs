//! Permits come back when the process that took them dies, and not before.

use std::time::Duration;
use std::{process, thread};

use rillgate::{Semaphore, remove_store};

use crate::child::{Child, elsewhere, leave_orphan, linger};
use crate::counter::{Counter, eventually, within};
use crate::os;
use crate::scene::{SECOND, Scene, scene, scene_with_guest};

/// How soon a dead holder's permits must be back.
const PROMISED: Duration = Duration::from_secs(2);

/// Checks that `available` does not change in as long as dead holders may take to be found.
#[track_caller]
fn stays(semaphore: &Semaphore, available: u64) {
    for _ in 0..10 {
        thread::sleep(PROMISED / 20);
        assert_eq!(semaphore.available(), available);
    }
}

/// Checks that a holder of two permits out of five keeps them for exactly as long as it lives.
#[track_caller]
fn holds_until_killed(semaphore: &Semaphore, holder: Child) {
    let _own = semaphore.try_acquire().unwrap();
    stays(semaphore, 2);
    holder.kill();
    within(PROMISED, || semaphore.available() == 4);
}

#[test]
fn a_killed_holders_permits_come_back_to_try_acquire() {
    scene(|scene| {
        let semaphore = scene.semaphore(3);
        let holder = Child::holding(|| semaphore.key("ada").cost(3).try_acquire().unwrap());
        assert!(semaphore.key("ada").try_acquire().is_none());
        holder.kill();
        within(PROMISED, || semaphore.key("ada").cost(3).try_acquire().is_some());
    });
}

#[test]
fn a_killed_holders_permits_become_available_while_its_parent_keeps_its_own() {
    scene(|scene| {
        let semaphore = scene.semaphore(5);
        drop(semaphore.try_acquire());
        holds_until_killed(&semaphore, Child::holding(|| semaphore.cost(2).try_acquire()));
    });
}

#[test]
fn a_killed_holders_place_in_a_budget_comes_back_and_its_cost_does_not() {
    scene(|scene| {
        let budget = scene.ample_budget(1);
        let spend = || budget.cost([("calls", 1000)]).unwrap();
        let holder = Child::holding(|| spend().try_acquire().unwrap());
        assert!(spend().try_acquire().is_none());
        holder.kill();
        within(PROMISED, || spend().try_acquire().is_some());
        assert_eq!(budget.remaining("calls").unwrap(), 998_000);
    });
}

/// Kills `holder` once a thread is waiting, and checks that this alone ends the wait.
fn frees_a_waiter(holder: Child, waiters: impl Fn() -> u64, wait: impl FnOnce() -> bool + Send) {
    thread::scope(|scope| {
        let waiter = scope.spawn(wait);
        eventually(|| waiters() == 1);
        holder.kill();
        within(PROMISED, || waiter.is_finished());
        assert!(waiter.join().unwrap());
    });
}

#[test]
fn a_killed_holders_permits_go_to_a_blocked_waiter() {
    scene(|scene| {
        let (semaphore, budget) = (scene.semaphore(1), scene.ample_budget(1));
        let spend = || budget.cost([("calls", 1)]).unwrap();
        let first = Child::holding(|| semaphore.try_acquire().unwrap());
        let second = Child::holding(|| spend().try_acquire().unwrap());
        let timeout = Some(30 * SECOND);
        frees_a_waiter(first, || semaphore.waiters(), || semaphore.acquire(timeout).is_ok());
        frees_a_waiter(second, || budget.waiters(), || spend().acquire(timeout).is_ok());
    });
}

#[test]
fn a_killed_holders_permits_come_back_while_its_children_live_on() {
    scene(|scene| {
        let (semaphore, end) = (scene.semaphore(5), Counter::new());
        let holder = Child::holding(|| (semaphore.cost(2).try_acquire(), leave_orphan(end)));
        holds_until_killed(&semaphore, holder);
        end.raise();
    });
}

#[test]
fn a_stopped_holder_keeps_its_permits() {
    scene(|scene| {
        let semaphore = scene.semaphore(5);
        let holder = Child::holding(|| semaphore.cost(2).try_acquire());
        holder.while_stopped(|| {
            thread::sleep(PROMISED / 2);
            stays(&semaphore, 3);
        });
    });
}

#[test]
fn a_child_that_changed_user_holds_permits_until_it_is_killed() {
    scene(|scene| {
        let semaphore = scene.semaphore(5);
        let holder = Child::holding(|| {
            // Either way, it can no longer open the segment's file.
            if !os::become_nobody() {
                remove_store(&scene.store).unwrap();
            }
            semaphore.cost(2).try_acquire()
        });
        holds_until_killed(&semaphore, holder);
    });
}

#[test]
fn a_holder_in_a_removed_store_holds_permits_until_it_is_killed() {
    scene(|scene| {
        let (semaphore, end) = (scene.semaphore(5), Counter::new());
        remove_store(&scene.store).unwrap();
        let holder = Child::holding(|| {
            (semaphore.cost(2).try_acquire(), scene.semaphore(5), leave_orphan(end))
        });
        holds_until_killed(&semaphore, holder);
        end.raise();
    });
}

#[test]
fn a_holder_that_was_once_out_of_descriptors_keeps_its_permits() {
    scene(|scene| {
        let budget = scene.ample_budget(1);
        let spend = || budget.cost([("calls", 1)]).unwrap();
        let _holder = Child::holding(|| {
            let grant = os::without_descriptors(|| spend().try_acquire());
            let grant = grant.or_else(|| spend().try_acquire()).unwrap();
            budget.set_rate("calls", "5000/day").unwrap();
            grant
        });
        assert!(spend().acquire(Some(PROMISED / 2)).is_err(), "two calls are in flight");
    });
}

#[test]
fn holders_that_are_both_process_one_are_told_apart() {
    let guest = |scene: &Scene| {
        assert_eq!(process::id(), 1);
        let (semaphore, [holders, _]) = (scene.semaphore(5), scene.common);
        let _held = semaphore.cost(holders.get() + 1).try_acquire().unwrap();
        holders.raise();
        linger();
    };
    scene_with_guest(guest, |scene| {
        let semaphore = scene.semaphore(5);
        let [first, second] = [1, 2].map(|holders| {
            let guest = scene.guest(&["unshare", "-Urpf", "--kill-child"]);
            scene.common[0].wait_for(holders);
            guest
        });
        assert_eq!(semaphore.available(), 2);
        first.kill();
        within(PROMISED, || semaphore.available() == 3);
        stays(&semaphore, 3);
        second.kill();
        within(PROMISED, || semaphore.available() == 5);
    });
}

#[test]
fn a_childs_copy_of_a_permit_gives_nothing_back() {
    scene(|scene| {
        let semaphore = scene.semaphore(5);
        let mut permit = semaphore.cost(2).try_acquire();
        elsewhere(|| drop(permit.take()));
        elsewhere(|| {
            let _own = semaphore.try_acquire().unwrap();
            drop(permit.take());
            assert_eq!(semaphore.available(), 2);
        });
        stays(&semaphore, 3);
        drop(permit);
        assert_eq!(semaphore.available(), 5);
    });
}
