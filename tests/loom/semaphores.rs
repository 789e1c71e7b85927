//! Taking permits, against each other and against releases, resizes and the table.

use loom::cell::UnsafeCell;
use std::sync::Arc;

use crate::explore::{admitted, explore, explore_each, race, race_each};
use crate::host::{KEYS, RESIDENTS};
use crate::tiny::{keep, permits, semaphore, take};

const KEY: Option<&str> = Some("key");

#[test]
fn take_against_take_shares_out_exactly_what_is_free() {
    explore_each(3, KEYS, |key| {
        let semaphore = semaphore(3);
        assert!(keep(&semaphore, key, 1));
        assert_eq!(admitted(race_each(&semaphore, [key; 3], |it, key| keep(it, key, 1))), 2);
        assert_eq!(permits(&semaphore, key).available(), 0);
    });
}

#[test]
fn take_against_release_loses_neither() {
    explore_each(4, KEYS, |key| {
        let semaphore = semaphore(7);
        let held = take(&semaphore, key, 2).unwrap();
        race(&semaphore, move |it| assert!(keep(it, key, 4)), move |_| held.release());
        assert_eq!(permits(&semaphore, key).available(), 3);
    });
}

#[test]
fn release_against_release_gives_back_both() {
    explore_each(4, KEYS, |key| {
        let semaphore = semaphore(3);
        let held = [1, 2].map(|cost| take(&semaphore, key, cost).unwrap());
        race_each(&semaphore, held, |_, permit| permit.release());
        assert_eq!(permits(&semaphore, key).available(), 3);
    });
}

/// loom fails the model if the two writes are not ordered.
#[test]
fn the_next_holder_sees_what_the_last_one_wrote() {
    explore_each(3, KEYS, |key| {
        let shared = (semaphore(1), Arc::new(Guarded(UnsafeCell::new(()))));
        drop(take(&shared.0, key, 1));
        race_each(&shared, [key; 2], |(semaphore, guarded), key| {
            if let Some(_permit) = permits(semaphore, key).try_acquire() {
                guarded.0.with_mut(|_| ());
            }
        });
    });
}

struct Guarded(UnsafeCell<()>);

// SAFETY: the cell holds nothing, and loom only notes who touches it.
#[allow(unsafe_code)]
unsafe impl Sync for Guarded {}

#[test]
fn take_against_resize_goes_by_one_capacity_or_the_other() {
    explore_each(4, KEYS, |key| {
        let semaphore = semaphore(2);
        assert!(keep(&semaphore, key, 1));
        let (taken, ()) =
            race(&semaphore, move |it| [1, 2, 1].map(|n| keep(it, key, n)), |it| it.resize(4));
        let held = 2 + 2 * u64::from(taken[1]) + u64::from(taken[2]);
        assert!(taken[0] && held <= 4, "{taken:?}");
        assert_eq!(permits(&semaphore, key).available(), 4 - held);
    });
}

#[test]
fn first_insert_against_first_insert_gives_a_key_one_count() {
    explore_each(3, [1, 2], |capacity| {
        let semaphore = semaphore(capacity);
        assert!(keep(&semaphore, Some("a"), 1));
        assert_eq!(admitted(race_each(&semaphore, [KEY; 2], |it, key| keep(it, key, 1))), capacity);
        assert_eq!(permits(&semaphore, KEY).available(), 0);
    });
}

#[test]
fn two_first_callers_of_a_key_share_the_last_slot() {
    explore(3, || {
        let semaphore = semaphore(2);
        RESIDENTS[1..].iter().for_each(|&key| assert!(keep(&semaphore, Some(key), 1)));
        assert_eq!(race_each(&semaphore, [KEY; 2], |it, key| keep(it, key, 1)), [true; 2]);
    });
}

#[test]
fn slot_reuse_against_a_release_gives_nothing_to_the_next_owner() {
    explore(3, || {
        let semaphore = semaphore(3);
        let held = take(&semaphore, KEY, 1).unwrap();
        RESIDENTS[1..].iter().for_each(|&key| assert!(keep(&semaphore, Some(key), 1)));
        let ((), is_in) = race(&semaphore, |_| held.release(), |it| keep(it, Some("new"), 2));
        assert_eq!(semaphore.key("new").available(), if is_in { 1 } else { 3 });
        assert_eq!(semaphore.key("key").available(), 3);
    });
}

#[test]
fn slot_reuse_against_a_take_leaves_the_slot_to_one_key() {
    explore(3, || {
        let semaphore = semaphore(3);
        let held = take(&semaphore, KEY, 1).unwrap();
        RESIDENTS[1..].iter().for_each(|&key| assert!(keep(&semaphore, Some(key), 1)));
        held.release();
        let (old, _) = race(&semaphore, |it| keep(it, KEY, 1), |it| keep(it, Some("new"), 2));
        let available = ["key", "new"].map(|key| semaphore.key(key).available());
        assert_eq!(available, if old { [2, 3] } else { [3, 1] });
    });
}
