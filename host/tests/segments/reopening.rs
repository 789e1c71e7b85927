//! One name, opened again in one process.

use std::pin::pin;
use std::task::{Context, Waker};

use rillgate::{Algorithm, Budget, ManualClock, Semaphore, remove_store};

use crate::sandbox::sandboxed;
use crate::support::{STORE, admitted, files, shared, spend};

#[test]
fn two_openings_share_their_counts_and_one_queue() {
    sandboxed(|| {
        let clock = ManualClock::new();
        let [first, second] = ["2/minute", "2 per 60s"]
            .map(|rate| shared("api", rate).clock(&clock).build().unwrap());
        assert!(first.cost(2).try_acquire());
        assert!(!second.try_acquire());

        let mut waiter = pin!(first.cost(1).acquire_async(None));
        assert!(waiter.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert_eq!(second.stats().waiters, 1);
    });
}

#[test]
fn another_rate_or_option_is_a_mistake_until_the_first_is_dropped() {
    sandboxed(|| {
        let first = shared("api", "10/day").build().unwrap();
        assert!(first.cost(4).try_acquire());
        for other in [
            shared("api", "20/day"),
            shared("api", "10/hour"),
            shared("api", "10/day; 5/s"),
            shared("api", "10/day").algorithm(Algorithm::SlidingLog),
            shared("api", "10/day").buckets(5),
            shared("api", "10/day").max_keys(5),
        ] {
            let error = other.build().unwrap_err();
            assert!(error.to_string().contains("\"api\" is already open"), "{error}");
            assert!(!error.is_store_unavailable());
        }
        assert_eq!((first.peek().remaining(), files().len()), (6, 1));
        drop(first);
        assert_eq!(spend(shared("api", "20/day"), 1), 15);
    });
}

#[test]
fn another_capacity_is_a_mistake_until_the_first_is_dropped() {
    sandboxed(|| {
        let open = |capacity| Semaphore::builder(capacity).store(STORE).name("pool").build();
        let first = open(2).unwrap();
        assert!(open(3).unwrap_err().to_string().contains("already open"));
        drop(first);
        assert_eq!(open(3).unwrap().available(), 3);
    });
}

#[test]
fn opening_again_does_not_undo_a_live_change() {
    sandboxed(|| {
        let first = shared("api", "10/day").build().unwrap();
        first.set_rate("30/day").unwrap();
        assert_eq!(spend(shared("api", "10/day"), 1), 29);
        drop(first);
        assert_eq!(spend(shared("api", "10/day"), 1), 28);
    });
}

#[test]
fn a_removed_store_opens_afresh_while_the_old_one_goes_on() {
    sandboxed(|| {
        let old = shared("api", "10/day").build().unwrap();
        assert!(old.cost(4).try_acquire());
        remove_store(STORE).unwrap();
        assert_eq!(spend(shared("api", "10/day"), 1), 9);
        assert_eq!(spend(shared("api", "20/day"), 1), 18);

        old.set_rate("7/day").unwrap();
        assert_eq!(admitted(old.cost(1), 10), 3);
        assert!((0..5000).all(|key| admitted(old.key(key), 8) == 7), "its table still grows");
        assert_eq!(spend(shared("api", "20/day"), 1), 17);
    });
}

#[test]
fn stacked_windows_may_be_written_in_any_order() {
    sandboxed(|| {
        let remaining = |rate| {
            let limiter = shared("api", rate).build().unwrap();
            let left: Vec<_> = limiter.decide().limits().map(|it| it.remaining).collect();
            (left, limiter)
        };
        let (left, first) = remaining("10/hour; 100/day");
        assert_eq!(left, [9, 99]);
        assert_eq!(remaining("100/day; 10/hour").0, [98, 8]);
        drop(first);
        assert_eq!(remaining("200/day; 20/hour").0, [197, 17]);
        assert_eq!(files().len(), 1);
    });
}

#[test]
fn a_budgets_rates_may_be_written_in_any_order() {
    sandboxed(|| {
        let remaining = |[a, b]: [(&str, &str); 2]| {
            let rates = Budget::builder().rate(a.0, a.1).rate(b.0, b.1);
            let budget = rates.store(STORE).name("llm").build().unwrap();
            assert!(budget.cost([("calls", 1), ("tokens", 30)]).unwrap().try_acquire().is_some());
            (["calls", "tokens"].map(|name| budget.remaining(name).unwrap()), budget)
        };
        let (left, first) = remaining([("calls", "10/day"), ("tokens", "500/day")]);
        assert_eq!(left, [9, 470]);
        assert_eq!(remaining([("tokens", "500/day"), ("calls", "10/day")]).0, [8, 440]);
        drop(first);
        assert_eq!(remaining([("tokens", "900/day"), ("calls", "20/day")]).0, [17, 810]);
        assert_eq!(files().len(), 1);
    });
}

#[test]
fn a_manual_clock_never_shares_state_with_the_system_clock() {
    sandboxed(|| {
        let system = shared("api", "10/day");
        let manual = || system.clone().clock(&ManualClock::new());
        assert_eq!(spend(system.clone(), 1), 9);
        assert_eq!(spend(manual(), 5), 5);
        assert_eq!(spend(system.clone(), 1), 8);
        assert_eq!(spend(manual(), 1), 4);

        let _open = system.clone().build().unwrap();
        assert!(manual().build().unwrap_err().to_string().contains("already open"));
    });
}
