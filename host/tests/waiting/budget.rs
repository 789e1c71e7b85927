//! A budget's calls that do not wait: all or nothing, settling, pauses and keys.

use rillgate::{Account, Budget, Limiter, ManualClock, Spend};

use crate::executor::ms;
use crate::support::{MINUTE, SECOND};

/// Three requests and 1000 tokens a minute, two at once.
pub fn small() -> (Budget, ManualClock) {
    let clock = ManualClock::new();
    let rates = Budget::builder().rate("requests", "3/minute").rate("tokens", "1000/minute");
    (rates.concurrency(2).clock(&clock).build().unwrap(), clock)
}

pub fn request(budget: &Budget, tokens: u64) -> Spend<'_> {
    budget.cost([("requests", 1), ("tokens", tokens)]).unwrap()
}

fn request_of(account: Account<'_>, tokens: u64) -> Spend<'_> {
    account.cost([("tokens", tokens), ("requests", 1)]).unwrap()
}

/// The requests and tokens that remain, and the calls in flight.
pub fn standing(budget: &Budget) -> (u64, u64, u64) {
    (budget.remaining("requests").unwrap(), budget.remaining("tokens").unwrap(), budget.in_flight())
}

#[test]
fn a_call_that_any_part_refuses_takes_nothing_from_the_others() {
    let (budget, _) = small();
    let first = request(&budget, 600).try_acquire().unwrap();
    assert!(request(&budget, 401).try_acquire().is_none());
    assert_eq!(standing(&budget), (2, 400, 1));

    let second = request(&budget, 100).try_acquire().unwrap();
    assert!(request(&budget, 100).try_acquire().is_none());
    assert_eq!(standing(&budget), (1, 300, 2));

    drop((first, second));
    drop(request(&budget, 100).try_acquire().unwrap());
    assert!(request(&budget, 100).try_acquire().is_none());
    assert_eq!(standing(&budget), (0, 200, 0));
}

#[test]
fn settling_corrects_the_named_rates_and_ends_the_call() {
    for (estimate, real, left) in [(500, 200, 800), (500, 900, 100), (500, 5000, 0), (0, 30, 970)] {
        let (budget, _) = small();
        request(&budget, estimate).try_acquire().unwrap().settle([("tokens", real)]).unwrap();
        assert_eq!(standing(&budget), (2, left, 0));
    }
}

#[test]
fn settling_reaches_every_stacked_limit_of_its_rate_and_no_other() {
    let clock = ManualClock::new();
    let rates = Budget::builder().rate("requests", "2/s; 3/minute");
    let budget = rates.rate("tokens", "800/s; 1000/minute").clock(&clock).build().unwrap();
    request(&budget, 700).try_acquire().unwrap().settle([("tokens", 300)]).unwrap();
    assert_eq!(standing(&budget), (1, 500, 0));
    clock.advance(2 * SECOND);
    assert_eq!(standing(&budget), (2, 700, 0));
}

#[test]
fn settling_gives_nothing_into_a_later_window() {
    let (budget, clock) = small();
    let slow = request(&budget, 900).try_acquire().unwrap();
    clock.advance(2 * MINUTE);
    drop(request(&budget, 700).try_acquire().unwrap());
    slow.refund();
    assert_eq!(standing(&budget), (2, 300, 0));
}

#[test]
fn a_refund_gives_everything_back() {
    let (budget, _) = small();
    request(&budget, 500).try_acquire().unwrap().refund();
    assert_eq!(standing(&budget), (3, 1000, 0));
}

#[test]
fn a_call_that_is_never_settled_stays_charged() {
    let (budget, _) = small();
    drop(request(&budget, 500).try_acquire().unwrap());
    assert_eq!(standing(&budget), (2, 500, 0));
}

#[test]
fn an_owned_grant_stays_in_flight_and_can_be_settled_on_another_thread() {
    let (budget, _) = small();
    let grant = request(&budget, 500).try_acquire().unwrap().into_owned();
    assert_eq!(standing(&budget), (2, 500, 1));
    std::thread::spawn(|| grant.settle([("tokens", 100)])).join().unwrap().unwrap();
    assert_eq!(standing(&budget), (2, 900, 0));
}

#[test]
fn each_key_has_a_whole_budget() {
    let (budget, _) = small();
    let (a, b) = (budget.key("a"), budget.key("b"));
    let [first, _second] = [(); 2].map(|()| request_of(a, 500).try_acquire().unwrap());
    let _other = request_of(b, 1000).try_acquire().unwrap();
    first.settle([("tokens", 100)]).unwrap();
    assert_eq!(
        [a, b].map(|it| (it.remaining("tokens"), it.in_flight())),
        [(Ok(400), 1), (Ok(0), 1)]
    );
    assert_eq!(standing(&budget), (3, 1000, 0));
}

#[test]
fn a_pause_holds_one_key_or_all_and_uses_nothing() {
    let (budget, clock) = small();
    let is_open =
        |key| request_of(budget.key(key), 0).try_acquire().map(|it| it.refund()).is_some();
    budget.key("a").pause(2 * SECOND);
    assert_eq!(["a", "b"].map(is_open), [false, true]);
    budget.pause(SECOND);
    clock.advance(ms(999));
    assert_eq!(["a", "b"].map(is_open), [false, false]);
    clock.advance(ms(1));
    assert_eq!(["a", "b"].map(is_open), [false, true]);
    clock.advance(SECOND);
    assert_eq!(["a", "b"].map(is_open), [true, true]);
    assert_eq!(standing(&budget), (3, 1000, 0));
}

#[test]
fn a_rate_may_have_options_and_runs_on_the_budgets_clock() {
    let clock = ManualClock::new();
    let budget = Budget::builder().rate("bytes", Limiter::builder("10/s").burst(50));
    let budget = budget.clock(&clock).build().unwrap();
    let grants: Vec<_> =
        std::iter::from_fn(|| budget.cost([("bytes", 1)]).unwrap().try_acquire()).collect();
    clock.advance(SECOND);
    assert_eq!((grants.len(), budget.in_flight(), budget.remaining("bytes")), (50, 50, Ok(10)));
}
