//! Any process may come first, and none has to stay.

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rillgate::CircuitState;

use crate::child::{Child, RACERS, elsewhere, race};
use crate::counter::Counter;
use crate::scene::{HOUR, Scene, admitted, scene, scene_with_guest};

/// Opens many names that may not exist yet, and counts what they admit.
fn open_many(scene: &Scene, total: Counter) {
    for name in 0..50 {
        let limiter = scene.builder("10/day").name(&name.to_string()).build().unwrap();
        total.add(admitted(3, || limiter.try_acquire()));
    }
}

#[test]
fn programs_that_start_at_once_share_one_limit() {
    let guest = |scene: &Scene| {
        let [start, total] = scene.common;
        start.meet(RACERS);
        open_many(scene, total);
    };
    scene_with_guest(guest, |scene| {
        let guests: Vec<_> = (0..RACERS).map(|_| scene.guest(&[])).collect();
        guests.into_iter().for_each(Child::join);
        assert_eq!(scene.common[1].get(), 50 * 10);
    });
}

#[test]
fn forks_that_open_at_once_share_one_limit() {
    scene(|scene| {
        let total = Counter::new();
        race(|| (), |_, ()| open_many(scene, total));
        assert_eq!(total.get(), 50 * 10);
    });
}

#[test]
fn a_creator_that_is_killed_leaves_a_whole_limiter_or_none() {
    scene(|scene| {
        let open = |name: u64| scene.builder("10/day").name(&name.to_string()).build().unwrap();
        let (latest, mut random) = (Counter::new(), Rng::with_seed(1));
        for _ in 0..150 {
            let before = latest.get();
            let creator = Child::fork(|| {
                loop {
                    open(latest.raise());
                }
            });
            latest.wait_for(before + 1);
            thread::sleep(Duration::from_micros(random.u64(..500)));
            creator.kill();
            let limiter = open(latest.get());
            assert_eq!(admitted(20, || limiter.key("ada").try_acquire()), 10);
            rillgate::remove_store(&scene.store).unwrap();
        }
    });
}

#[test]
fn counts_survive_the_restart_of_every_worker() {
    let guest = |scene: &Scene| {
        let limiter = scene.limiter("10/day");
        scene.common[0].add(admitted(4, || limiter.key("ada").try_acquire()));
    };
    scene_with_guest(guest, |scene| {
        for expected in [4, 8, 10, 10] {
            scene.guest(&[]).join();
            assert_eq!(scene.common[0].get(), expected);
        }
    });
}

#[test]
fn a_budget_and_an_open_breaker_survive_the_only_process_that_had_them() {
    scene(|scene| {
        let breaker = || scene.breaker().consecutive_failures(1).open_for(HOUR).build().unwrap();
        elsewhere(|| {
            drop(scene.ample_budget(1).cost([("calls", 400_000)]).unwrap().try_acquire());
            breaker().try_acquire().unwrap().fail();
        });
        assert_eq!(scene.ample_budget(1).remaining("calls").unwrap(), 600_000);
        assert_eq!(breaker().state(), CircuitState::Open);
    });
}
