//! A semaphore, fixed or adaptive, whose caller is stopped as it takes or releases.

use std::cell::RefCell;
use std::iter;

use rillgate::{ManualClock, Method, Permit, Permits, Semaphore};

use crate::steps::{KEY, KEYS, Key, SECRET, Script, TABLE};
use crate::stop::Ending;

/// A semaphore, the victim's key, and the permits that it and the others hold for that key.
pub struct Pool {
    pub semaphore: Semaphore,
    pub key: Key,
    victims: RefCell<Option<Permit<'static>>>,
    others: RefCell<Vec<Permit<'static>>>,
}

impl Pool {
    pub fn fixed(key: Key, capacity: u64) -> Self {
        let builder = Semaphore::builder(capacity).clock(&ManualClock::new());
        Self::of(key, builder.rig(TABLE, SECRET).build().unwrap())
    }

    pub fn adaptive(key: Key, method: Method, initial: u32) -> Self {
        let builder = Semaphore::adaptive().method(method).initial(initial);
        Self::of(key, builder.clock(&ManualClock::new()).rig(TABLE, SECRET).build().unwrap())
    }

    fn of(key: Key, semaphore: Semaphore) -> Self {
        Self { semaphore, key, victims: RefCell::default(), others: RefCell::default() }
    }

    pub fn permits(&self) -> Permits<'_> {
        self.key.map_or(self.semaphore.cost(1), |key| self.semaphore.key(key))
    }

    /// The victim tries for a permit.
    fn take(&self) {
        let permit = self.permits().try_acquire().map(Permit::into_owned);
        self.victims.replace(permit);
    }

    /// The same pool, in which the victim holds a permit.
    fn held(self) -> Self {
        self.take();
        self
    }

    fn permit(&self) -> Permit<'static> {
        self.victims.take().expect("the victim holds no permit")
    }

    /// The others take all that they can, and say how many they then hold.
    pub fn drain(&self) -> usize {
        let taken = iter::from_fn(|| self.permits().try_acquire()).take(1000);
        self.others.borrow_mut().extend(taken.map(Permit::into_owned));
        self.others.borrow().len()
    }

    /// Gives slots to `count` other keys for good, or to as many as can have one.
    fn crowd(&self, count: usize) -> usize {
        let permits = (0..count).filter_map(|key| self.semaphore.key(key as u64).try_acquire());
        permits.map(std::mem::forget).count()
    }

    /// The key gets all of `capacity`, less one if the victim never resumes.
    #[track_caller]
    fn assert_admits(&self, capacity: usize, ending: Ending) {
        let held = self.drain() + usize::from(self.victims.borrow().is_some());
        let least = capacity - usize::from(ending == Ending::NeverResumes);
        assert!((least..=capacity).contains(&held), "{held} are held, of {capacity}");
    }
}

/// A take of one of three permits.
const TAKE: Script<Pool> = Script {
    prepare: |key| Pool::fixed(key, 3),
    victim: Pool::take,
    others: |pool| assert!(matches!(pool.drain(), 2 | 3)),
    check: |pool, ending| pool.assert_admits(3, ending),
};

/// A release of one of three permits.
const RELEASE: Script<Pool> = Script {
    prepare: |key| Pool::fixed(key, 3).held(),
    victim: |it| it.permit().release(),
    ..TAKE
};

#[test]
fn a_stopped_first_take_costs_the_others_its_own_permit_at_most() {
    TAKE.play(KEYS);
}

#[test]
fn a_stopped_take_of_a_key_that_has_a_slot_costs_the_others_its_own_permit_at_most() {
    let prepare = |key| {
        let pool = Pool::fixed(key, 3).held();
        pool.permit().release();
        pool
    };
    Script { prepare, ..TAKE }.play(KEYS);
}

#[test]
fn a_stopped_claim_on_the_last_slot_does_not_shut_its_own_key_out() {
    let prepare = |key| {
        let pool = Pool::fixed(key, 3);
        assert_eq!(pool.crowd(3), 3);
        pool
    };
    Script { prepare, ..TAKE }.play([KEY]);
}

#[test]
fn a_stopped_release_costs_the_others_its_own_permit_at_most() {
    RELEASE.play(KEYS);
}

#[test]
fn a_stopped_take_or_release_does_not_count_for_the_next_owner_of_its_slot() {
    for script in [TAKE, RELEASE] {
        let others = |pool: &Pool| assert!(matches!(pool.crowd(4), 3 | 4));
        let check = |pool: &Pool, _| {
            let available = [0u64, 1, 2, 3].map(|key| pool.semaphore.key(key).available());
            assert!(matches!(available, [2, 2, 2, 2 | 3]), "{available:?}");
        };
        Script { others, check, ..script }.play([KEY]);
    }
}

#[test]
fn a_stopped_resize_leaves_one_capacity_or_the_other() {
    Script {
        victim: |pool: &Pool| pool.semaphore.resize(4),
        others: |pool| assert!(matches!(pool.drain(), 3 | 4)),
        check: |pool, ending| pool.assert_admits(4, ending),
        ..TAKE
    }
    .play(KEYS);
}

#[test]
fn a_stopped_take_from_an_adaptive_limit_costs_the_others_its_own_permit_at_most() {
    Script { prepare: |key| Pool::adaptive(key, Method::Gradient, 3), ..TAKE }.play(KEYS);
}

/// A cut takes 100 to 90, and another to 81.
#[test]
fn a_stopped_failure_costs_an_adaptive_limit_one_cut_at_most() {
    Script {
        prepare: |key| Pool::adaptive(key, Method::Aimd, 100).held(),
        victim: |pool| pool.permit().fail(),
        others: |pool| pool.permits().try_acquire().unwrap().fail(),
        check: |pool, ending| {
            let capacity = pool.semaphore.capacity();
            assert!(matches!(capacity, 90 | 81), "{capacity}");
            pool.assert_admits(capacity as usize, ending);
        },
    }
    .play(KEYS);
}

#[test]
fn an_adaptive_limit_goes_on_moving_past_a_caller_stopped_at_the_end_of_a_round() {
    fn fail_a_round(pool: &Pool) {
        (0..128).for_each(|_| pool.permits().try_acquire().unwrap().fail());
    }
    Script {
        prepare: |key| {
            let pool = Pool::adaptive(key, Method::Gradient, 32).held();
            (0..127).for_each(|_| pool.permits().try_acquire().unwrap().fail());
            pool
        },
        victim: |pool| pool.permit().fail(),
        others: fail_a_round,
        // Each 128 failures halve it. The others' first result may end the victim's round.
        check: |pool, ending| {
            let capacity = pool.semaphore.capacity();
            assert!(matches!(capacity, 16 | 8), "{capacity}");
            pool.assert_admits(capacity as usize, ending);
        },
    }
    .play(KEYS);
}
