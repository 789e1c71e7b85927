//! An adaptive limit's options, and its single steps.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use rillgate::{AdaptiveBuilder, ManualClock, Method, Permit, Semaphore};

fn aimd(initial: u32) -> AdaptiveBuilder {
    Semaphore::adaptive().method(Method::Aimd).initial(initial)
}

fn take_all(semaphore: &Semaphore) -> Vec<Permit<'_>> {
    std::iter::from_fn(|| semaphore.try_acquire()).collect()
}

#[test]
fn it_starts_at_twenty_or_the_nearest_in_range() {
    let new = Semaphore::adaptive;
    for (builder, initial) in [(new(), 20), (new().max(5), 5), (new().min(50), 50)] {
        assert_eq!(take_all(&builder.build().unwrap()).len(), initial);
    }
}

#[test]
fn a_bad_option_is_named_with_what_to_write() {
    let new = Semaphore::adaptive;
    for (builder, option) in [
        (new().min(0), "min"),
        (new().min(6).max(5), "min"),
        (new().max(100_001), "max"),
        (new().initial(0), "initial"),
        (new().initial(1001), "initial"),
        (new().max_keys(0), "max_keys"),
    ] {
        let text = builder.build().unwrap_err().to_string();
        assert!(text.starts_with(&format!("{option} is out of range: write")), "{text}");
    }
}

#[test]
fn it_stays_between_min_and_max() {
    for method in [Method::Gradient, Method::Aimd] {
        let builder = Semaphore::adaptive().method(method).min(15).max(30);
        let semaphore = builder.clock(&ManualClock::new()).build().unwrap();
        let capacities = |end: fn(Permit<'_>)| {
            let round = |_| {
                take_all(&semaphore).into_iter().for_each(end);
                semaphore.capacity()
            };
            (0..200).map(round).collect::<Vec<_>>()
        };
        assert_eq!(capacities(|it| it.release()).into_iter().max(), Some(30));
        assert_eq!(capacities(|it| it.fail()).into_iter().min(), Some(15));
        for (asked, got) in [(u64::MAX, 30), (0, 15), (22, 22)] {
            semaphore.resize(asked);
            assert_eq!(semaphore.capacity(), got);
        }
    }
}

#[test]
fn a_limit_that_is_hardly_used_does_not_grow() {
    for method in [Method::Gradient, Method::Aimd] {
        let builder = Semaphore::adaptive().method(method).clock(&ManualClock::new());
        let semaphore = builder.build().unwrap();
        (0..10_000).for_each(|_| semaphore.try_acquire().unwrap().release());
        assert_eq!(semaphore.capacity(), 20);
    }
}

#[test]
fn aimd_grows_by_one_for_a_limit_of_successes_and_cuts_a_tenth_for_a_burst_of_failures() {
    let semaphore = aimd(99).build().unwrap();
    drop(take_all(&semaphore));
    assert_eq!(semaphore.capacity(), 100);
    take_all(&semaphore).into_iter().for_each(Permit::ignore);
    assert_eq!(semaphore.capacity(), 100);
    take_all(&semaphore).into_iter().for_each(Permit::fail);
    assert_eq!(semaphore.capacity(), 90);
}

#[test]
fn a_panic_and_a_permit_held_past_slow_after_are_failures() {
    let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
    let semaphore = aimd(100).slow_after(second).clock(&clock).build().unwrap();
    for (held, capacity) in [(second, 100), (second + Duration::from_nanos(1), 90)] {
        let permit = semaphore.try_acquire().unwrap();
        clock.advance(held);
        drop(permit.into_owned());
        assert_eq!(semaphore.capacity(), capacity);
    }
    let crash = AssertUnwindSafe(|| {
        let _permit = semaphore.try_acquire();
        resume_unwind(Box::new(()))
    });
    assert!(catch_unwind(crash).is_err());
    assert_eq!(semaphore.capacity(), 81);
}

#[test]
fn timeouts_count_although_many_quick_calls_overtook_them() {
    for method in [Method::Gradient, Method::Aimd] {
        let builder = Semaphore::adaptive().method(method).initial(100).max(100);
        let semaphore = builder.clock(&ManualClock::new()).build().unwrap();
        let quick = |calls| (0..calls).for_each(|_| semaphore.try_acquire().unwrap().release());
        let hung: Vec<_> = (0..40).map(|_| semaphore.try_acquire().unwrap()).collect();
        quick(1000);
        hung.into_iter().for_each(Permit::fail);
        quick(200);
        assert!(semaphore.capacity() <= 90, "{method:?}: {semaphore:?}");
    }
}

#[test]
fn a_cost_above_the_limit_goes_alone_if_it_is_within_max() {
    let semaphore = aimd(2).max(10).build().unwrap();
    assert!(semaphore.cost(11).try_acquire().is_none());
    let _large = semaphore.cost(10).try_acquire().unwrap();
    assert!(semaphore.try_acquire().is_none());
}
