//! What one process does to a limit holds for another that already has it open.

use rillgate::{Algorithm, CircuitState, Limiter};

use crate::child::elsewhere;
use crate::scene::{HOUR, admitted, allowance, scene};

fn left(limiter: &Limiter) -> [u64; 2] {
    ["ada", "bob"].map(|key| limiter.key(key).peek().remaining())
}

#[test]
fn a_pause_of_one_key_or_of_all_holds_until_it_is_reset() {
    scene(|scene| {
        let open = || scene.limiter("10/day");
        let limiter = open();
        elsewhere(|| open().key("ada").pause(HOUR));
        assert_eq!(left(&limiter), [0, 10]);
        elsewhere(|| open().pause(HOUR));
        assert_eq!(left(&limiter), [0, 0]);
        elsewhere(|| open().reset());
        assert_eq!(left(&limiter), [0, 10]);
        elsewhere(|| open().key("ada").reset());
        assert_eq!(left(&limiter), [10, 10]);
    });
}

#[test]
fn a_reset_frees_one_key_and_a_clear_frees_all() {
    scene(|scene| {
        for algorithm in Algorithm::ALL {
            let open = || scene.frozen(algorithm, 10);
            let (limiter, all) = (open(), allowance(algorithm, 10));
            let drain = || ["ada", "bob"].map(|it| admitted(20, || limiter.key(it).try_acquire()));
            assert_eq!(drain(), [all, all], "{algorithm}");
            elsewhere(|| open().key("ada").reset());
            assert_eq!(drain(), [all, 0], "{algorithm}");
            elsewhere(|| open().clear());
            assert_eq!(drain(), [all, all], "{algorithm}");
        }
    });
}

#[test]
fn a_settlement_gives_back_or_charges_the_difference() {
    scene(|scene| {
        let open = || scene.limiter("10/day");
        let limiter = open();
        elsewhere(|| open().key("ada").cost(6).decide().refund());
        elsewhere(|| open().key("bob").cost(6).decide().settle(2));
        assert_eq!(left(&limiter), [10, 8]);
        elsewhere(|| open().key("ada").decide().settle(7));
        assert_eq!(left(&limiter), [3, 8]);
    });
}

#[test]
fn a_new_rate_holds_and_keeps_what_was_used() {
    scene(|scene| {
        let limiter = scene.limiter("10/day");
        assert!(limiter.key("ada").cost(10).try_acquire());
        elsewhere(|| scene.limiter("10/day").set_rate("25/day").unwrap());
        assert_eq!(left(&limiter), [15, 25]);
        elsewhere(|| limiter.set_rate("0/s").unwrap());
        assert_eq!(left(&limiter), [0, 0]);
    });
}

#[test]
fn a_new_capacity_holds_and_keeps_what_is_held() {
    scene(|scene| {
        let semaphore = scene.semaphore(4);
        let _held = semaphore.cost(3).try_acquire().unwrap();
        elsewhere(|| scene.semaphore(4).resize(10));
        assert_eq!((semaphore.capacity(), semaphore.available()), (10, 7));
    });
}

#[test]
fn a_budgets_new_rate_and_its_pause_hold() {
    scene(|scene| {
        let budget = scene.ample_budget(4);
        elsewhere(|| scene.ample_budget(4).set_rate("calls", "5/day").unwrap());
        assert_eq!(budget.remaining("calls").unwrap(), 5);
        elsewhere(|| scene.ample_budget(4).pause(HOUR));
        assert!(budget.cost([("calls", 1)]).unwrap().try_acquire().is_none());
    });
}

#[test]
fn a_breaker_that_is_forced_open_stays_so_until_it_is_reset() {
    scene(|scene| {
        let open = || scene.breaker().build().unwrap();
        let breaker = open();
        elsewhere(|| open().force_open());
        assert!(breaker.try_acquire().is_none());
        elsewhere(|| open().reset());
        assert_eq!(breaker.state(), CircuitState::Closed);
    });
}
