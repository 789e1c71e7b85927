//! Workers that open a name with other settings, change them live, or remove the store.

use std::thread;
use std::time::Duration;

use rillgate::{Algorithm, Limiter, ManualClock, remove_store};

use crate::child::{Child, elsewhere, leave_orphan};
use crate::counter::Counter;
use crate::crew::{Crew, Worker};
use crate::os;
use crate::scene::{SECOND, Scene, admitted, scene};

fn standing(limiter: &Limiter) -> (u64, u64) {
    let decision = limiter.key("ada").peek();
    (decision.limit(), decision.remaining())
}

#[test]
fn another_count_takes_effect_for_all_and_keeps_what_was_used() {
    use Algorithm::{FixedWindow, SlidingCounter, SlidingLog, SlidingWindow, TokenBucket};
    scene(|scene| {
        for algorithm in [SlidingWindow, SlidingLog, SlidingCounter, FixedWindow, TokenBucket] {
            let clock = ManualClock::new();
            let builder = |rate| scene.builder(rate).algorithm(algorithm).clock(&clock);
            let old = builder("100/day").build().unwrap();
            assert!(old.key("ada").cost(60).try_acquire());
            for (rate, expected) in [("200/day", (200, 140)), ("70/day", (70, 10))] {
                elsewhere(|| assert_eq!(standing(&builder(rate).build().unwrap()), expected));
                assert_eq!(standing(&old), expected, "{algorithm}");
            }
        }
    });
}

#[test]
fn another_burst_takes_effect_for_all_and_keeps_what_was_used() {
    scene(|scene| {
        let open = |burst| scene.builder("1/day").burst(burst).build().unwrap();
        let old = open(10);
        assert!(old.key("ada").cost(6).try_acquire());
        elsewhere(|| drop(open(30)));
        assert_eq!(standing(&old).1, 24);
    });
}

#[test]
fn another_capacity_takes_effect_for_all_and_keeps_what_is_held() {
    scene(|scene| {
        let old = scene.semaphore(4);
        let _held = old.cost(3).try_acquire().unwrap();
        for (capacity, available) in [(10, 7), (2, 0), (4, 1)] {
            elsewhere(|| drop(scene.semaphore(capacity)));
            assert_eq!((old.capacity(), old.available()), (capacity, available));
        }
    });
}

#[test]
fn a_budget_takes_other_counts_in_any_order_and_keeps_what_was_used() {
    scene(|scene| {
        let builder = scene.budget().rate("calls", "10/day").rate("tokens", "100/day");
        let old = builder.concurrency(1).build().unwrap();
        let spend = || old.cost([("calls", 1), ("tokens", 30)]).unwrap().try_acquire();
        let _held = spend().unwrap();
        let builder = scene.budget().rate("tokens", "500/day").rate("calls", "20/day");
        elsewhere(|| drop(builder.concurrency(2).build().unwrap()));
        assert_eq!(["calls", "tokens"].map(|it| old.remaining(it).unwrap()), [19, 470]);
        assert_eq!([spend(), spend()].map(|grant| grant.is_some()), [true, false]);
    });
}

#[test]
fn a_recycled_worker_does_not_undo_a_live_change() {
    scene(|scene| {
        elsewhere(|| {
            scene.limiter("10/day").set_rate("3/day").unwrap();
            scene.semaphore(10).resize(3);
            scene.ample_budget(1).set_rate("calls", "3/day").unwrap();
        });
        assert_eq!(standing(&scene.limiter("10/day")), (3, 3));
        assert_eq!(scene.semaphore(10).capacity(), 3);
        assert_eq!(scene.ample_budget(1).remaining("calls").unwrap(), 3);
    });
}

#[test]
fn a_deploy_overrides_a_live_change_and_can_be_rolled_back() {
    scene(|scene| {
        elsewhere(|| scene.limiter("10/day").set_rate("3/day").unwrap());
        elsewhere(|| assert_eq!(standing(&scene.limiter("20/day")), (20, 20)));
        assert_eq!(standing(&scene.limiter("10/day")), (10, 10));
    });
}

#[test]
fn a_burst_that_was_given_live_stays_through_another_processes_new_rate() {
    scene(|scene| {
        let limiter = scene.builder("10/day").algorithm(Algorithm::TokenBucket).build().unwrap();
        elsewhere(|| limiter.set_rate("20/day").unwrap());
        assert_eq!(standing(&limiter).1, 20);
        elsewhere(|| limiter.set_rate_and_burst("20/day", 7).unwrap());
        limiter.set_rate("50/day").unwrap();
        assert_eq!(standing(&limiter).1, 7);
    });
}

#[test]
fn another_algorithm_or_period_starts_separate_state() {
    scene(|scene| {
        let old = scene.limiter("10/day");
        assert!(old.key("ada").cost(6).try_acquire());
        let bucket = scene.builder("10/day").algorithm(Algorithm::TokenBucket);
        for builder in [bucket, scene.builder("10/hour"), scene.builder("10/day; 10/hour")] {
            elsewhere(|| {
                let new = builder.build().unwrap();
                assert_eq!(admitted(20, || new.key("ada").try_acquire()), 10);
            });
        }
        elsewhere(|| assert_eq!(standing(&scene.limiter("10/day")), (10, 4)));
    });
}

/// A limiter whose key has used 60 for good.
fn used(scene: &Scene, algorithm: Algorithm) -> Limiter {
    let limiter = scene.frozen(algorithm, 100);
    assert!(limiter.key("ada").cost(60).try_acquire());
    limiter
}

#[test]
fn a_process_that_is_killed_while_it_sets_the_rate_blocks_no_later_change() {
    scene(|scene| {
        for algorithm in [Algorithm::SlidingWindow, Algorithm::TokenBucket] {
            let limiter = used(scene, algorithm);
            for _ in 0..50 {
                let changes = Counter::new();
                let writer = Child::fork(|| {
                    loop {
                        let rate = ["200/s", "300/s"][changes.raise() as usize % 2];
                        limiter.set_rate(rate).unwrap();
                    }
                });
                changes.wait_for(3);
                let is_whole = || matches!(standing(&limiter), (200, 140) | (300, 240));
                writer.while_stopped(|| assert!(is_whole(), "{algorithm}"));
                changes.wait_for(changes.get() + 1);
                writer.kill();
                assert!(is_whole(), "{algorithm}");
                limiter.set_rate("100/s").unwrap();
                assert_eq!(standing(&limiter), (100, 40), "{algorithm}");
            }
        }
    });
}

#[test]
fn a_process_that_forks_and_dies_while_it_sets_the_rate_blocks_no_later_change() {
    scene(|scene| {
        let limiter = used(scene, Algorithm::SlidingWindow);
        for _ in 0..30 {
            let (end, changes, limiter) = (Counter::new(), Counter::new(), limiter.clone());
            let writer = limiter.clone();
            elsewhere(|| {
                // So the writer is unlikely to get on between the fork and the end.
                os::stay_on_one_processor();
                thread::spawn(move || {
                    loop {
                        writer.set_rate("200/s").unwrap();
                        changes.raise();
                    }
                });
                changes.wait_for(1);
                leave_orphan(end);
            });
            let result = limiter.set_rate("100/s");
            end.raise();
            result.unwrap();
        }
    });
}

#[test]
fn a_deploy_that_is_killed_halfway_is_put_right_by_the_next() {
    scene(|scene| {
        let old = scene.limiter("100/hour; 100/day");
        let rates = |count| format!("{count}/hour; {count}/day");
        for _ in 0..60 {
            let deploys = Counter::new();
            let deployer = Child::fork(|| {
                loop {
                    scene.limiter(&rates(100 + deploys.raise() % 2));
                }
            });
            deploys.wait_for(3);
            deployer.kill();
            elsewhere(|| drop(scene.limiter(&rates(100))));
            assert!(old.peek().limits().all(|it| it.limit == 100));
        }
    });
}

#[test]
fn those_who_have_a_removed_store_open_go_on_together_and_newcomers_start_afresh() {
    scene(|scene| {
        let old = scene.limiter("10/day");
        assert!(old.key("ada").cost(6).try_acquire());
        elsewhere(|| remove_store(&scene.store).unwrap());
        elsewhere(|| assert!(scene.limiter("10/day").key("ada").try_acquire()));
        elsewhere(|| {
            old.set_rate("20/day").unwrap();
            assert!((0..10_000u64).all(|key| old.key(key).try_acquire()));
        });
        assert_eq!((standing(&old), old.stats().keys), ((20, 14), 10_001));
        assert_eq!(standing(&scene.limiter("10/day")), (10, 9));
    });
}

#[test]
fn removing_a_store_again_and_again_fails_nobody_who_is_opening_it() {
    scene(|scene| {
        let crew = Crew::new(|worker: Worker| {
            loop {
                assert!(scene.limiter("1000000/s").key("ada").try_acquire());
                assert!(scene.semaphore(10).acquire(Some(SECOND)).is_ok());
                worker.progress.raise();
            }
        });
        for _ in 0..300 {
            remove_store(&scene.store).unwrap();
            thread::sleep(Duration::from_micros(500));
        }
        crew.dismiss();
    });
}
