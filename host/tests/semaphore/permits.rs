//! Permits of a fixed capacity.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use rillgate::{Permits, Semaphore};

/// Runs `test` on a request with no key, and then on one with a key.
fn keyed_and_not(capacity: u64, test: impl Fn(&Semaphore, Permits<'_>)) {
    let [plain, keyed] = [(); 2].map(|()| Semaphore::new(capacity));
    test(&plain, plain.cost(1));
    test(&keyed, keyed.key("subject"));
}

#[test]
fn a_cost_is_taken_whole_or_not_at_all() {
    keyed_and_not(10, |_, it| {
        assert!(it.cost(11).try_acquire().is_none());
        let seven = it.cost(7).try_acquire().unwrap();
        assert!(it.cost(4).try_acquire().is_none());
        let _three = it.cost(3).try_acquire().unwrap();
        assert_eq!(it.available(), 0);
        seven.release();
        assert_eq!(it.available(), 7);
    });
}

#[test]
fn a_cost_of_zero_takes_nothing_and_fits_when_all_are_held() {
    keyed_and_not(1, |_, it| {
        let nothing = it.cost(0).try_acquire().unwrap();
        let _one = it.try_acquire().unwrap();
        assert!(it.cost(0).try_acquire().is_some());
        drop(nothing);
        assert_eq!(it.available(), 0);
    });
}

#[test]
fn a_capacity_of_zero_refuses_everything() {
    keyed_and_not(0, |_, it| {
        assert!(it.try_acquire().is_none() && it.cost(0).try_acquire().is_none());
    });
}

#[test]
fn the_largest_cost_does_not_wrap_around() {
    keyed_and_not(u64::MAX, |_, it| {
        let all = it.cost(u64::MAX).try_acquire().unwrap();
        assert!(it.try_acquire().is_none());
        drop(all);
        let _one = it.try_acquire().unwrap();
        assert!(it.cost(u64::MAX).try_acquire().is_none());
        assert_eq!(it.available(), u64::MAX - 1);
    });
}

#[test]
fn resizing_leaves_held_permits_held() {
    keyed_and_not(3, |semaphore, it| {
        let (two, one) = (it.cost(2).try_acquire().unwrap(), it.try_acquire().unwrap());
        semaphore.resize(5);
        assert_eq!((semaphore.capacity(), it.available()), (5, 2));
        semaphore.resize(1);
        assert_eq!(it.available(), 0);
        drop(two);
        assert!(it.try_acquire().is_none());
        drop(one);
        assert_eq!(it.available(), 1);
    });
}

#[test]
fn permits_come_back_once_however_they_end() {
    keyed_and_not(5, |_, it| {
        let (_kept, take) = (it.try_acquire().unwrap(), || it.cost(2).try_acquire().unwrap());
        take().release();
        take().fail();
        take().ignore();
        let crash = AssertUnwindSafe(|| {
            let _permit = take();
            resume_unwind(Box::new(()))
        });
        assert!(catch_unwind(crash).is_err());
        assert_eq!(it.available(), 4);
    });
}

#[test]
fn an_owned_permit_is_held_until_another_thread_drops_it() {
    keyed_and_not(5, |_, it| {
        let _kept = it.try_acquire().unwrap();
        let owned = it.cost(2).try_acquire().unwrap().into_owned().into_owned();
        assert_eq!(it.available(), 2);
        thread::spawn(move || drop(owned)).join().unwrap();
        assert_eq!(it.available(), 4);
    });
}

#[test]
fn keys_keep_their_own_counts_while_the_table_grows() {
    let semaphore = Semaphore::new(5);
    let take = |key: u64| semaphore.key(key).cost(key % 6).try_acquire().unwrap();
    let held: Vec<_> = (0..50_000).map(take).collect();
    assert!((0..50_000_u64).all(|key| semaphore.key(key).available() == 5 - key % 6));
    drop(held);
    assert!((0..50_000_u64).all(|key| semaphore.key(key).available() == 5));
}

#[test]
fn clones_share_permits_and_the_empty_key_is_not_no_key() {
    let semaphore = Semaphore::new(1);
    let _empty = semaphore.key("").try_acquire().unwrap();
    assert_eq!((semaphore.clone().key("").available(), semaphore.available()), (0, 1));
}

#[test]
fn a_full_table_refuses_new_keys_until_a_key_releases() {
    let semaphore = Semaphore::builder(2).max_keys(8).build().unwrap();
    let take = |key: u32| semaphore.key(key).try_acquire();
    let held: Vec<_> = (0..1000).filter_map(take).collect();
    assert!((8..100).contains(&held.len()), "{} keys", held.len());
    assert!(take(1000).is_none());
    assert_eq!(semaphore.key(0_u32).available(), 1);
    assert!(take(0).is_some() && semaphore.try_acquire().is_some());
    drop(held);
    assert!((1000..10_000).all(|key| take(key).is_some()));
}

#[test]
fn threads_never_hold_more_than_the_capacity_while_keys_share_few_slots() {
    let semaphore = Semaphore::builder(4).max_keys(1).build().unwrap();
    let request = |key: usize| if key == 0 { semaphore.cost(1) } else { semaphore.key(key as u64) };
    let inside = [const { AtomicU64::new(0) }; 8];
    let work = |seed| {
        let (mut random, mut held) = (fastrand::Rng::with_seed(seed), Vec::new());
        for round in 0..100_000 {
            let (key, cost) = (random.usize(..inside.len()), random.u64(1..=3));
            if let Some(permit) = request(key).cost(cost).try_acquire() {
                assert!(inside[key].fetch_add(cost, Ordering::Relaxed) + cost <= 4);
                held.push((key, cost, permit));
            }
            if round % 2 == 1 {
                for (key, cost, _permit) in held.drain(..) {
                    inside[key].fetch_sub(cost, Ordering::Relaxed);
                }
            }
        }
    };
    thread::scope(|scope| (0..4).for_each(|seed| _ = scope.spawn(move || work(seed))));
    assert!((0..inside.len()).all(|key| request(key).available() == 4));
}
