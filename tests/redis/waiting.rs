//! Waiting for a rate.

use rillgate::{Algorithm, Limiter, ManualClock, Rejected};

use crate::server::{Server, eventually};
use crate::support::*;

/// A bucket on a manual clock that has just been emptied.
fn drained(server: &Server, rate: &str, burst: u64) -> (Limiter, ManualClock) {
    let clock = ManualClock::new();
    let limiter = bucket(&server.url(), rate, burst).clock(&clock).build().unwrap();
    assert!(admits(limiter.cost(burst)));
    (limiter, clock)
}

type Waiting<'a> = Task<'a, Result<rillgate::Decision<'a>, Rejected>>;

fn queue(limiter: &Limiter, cost: u64, timeout: Option<std::time::Duration>) -> Waiting<'_> {
    Task::queued(limiter.cost(cost).acquire_async(timeout), || limiter.stats().waiters)
}

#[test]
fn a_large_cost_is_not_overtaken_by_small_ones() {
    let server = Server::redis();
    let (limiter, clock) = drained(&server, "10/s", 10);
    let (mut large, mut small) = (queue(&limiter, 10, None), queue(&limiter, 1, None));
    clock.advance(ms(999));
    assert!(!admits(limiter.cost(1)) && !limiter.reserve(None).unwrap().allowed());
    assert!(large.stays() && small.stays() && admits(limiter.key("other")));
    clock.advance(ms(1));
    assert_eq!(large.finish().unwrap().wait(), SECOND);
    assert!(small.stays());
    clock.advance(ms(100));
    assert_eq!(small.finish().unwrap().wait(), ms(1100));
    assert_eq!(limiter.stats().waiters, 0);
}

#[test]
fn waiters_go_in_order_until_their_timeout() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let limiter = bucket(&server.url(), "1/s", 1).clock(&clock).build().unwrap();
    assert!(limiter.acquire(Some(ms(2500))).is_ok());
    let mut waiters = Vec::from_iter((0..9).map(|_| queue(&limiter, 1, Some(ms(2500)))));
    for seconds in [1, 2] {
        clock.advance(SECOND);
        assert_eq!(waiters.remove(0).finish().unwrap().wait(), seconds * SECOND);
        assert!(waiters[0].stays());
    }
    clock.advance(ms(500));
    for waiter in waiters {
        assert!(matches!(waiter.finish(), Err(Rejected::RateLimited { .. })));
    }
    clock.advance(ms(500));
    assert_eq!((limiter.stats().waiters, admitted(limiter.cost(1), 2)), (0, 1));
}

#[test]
fn a_waiter_that_leaves_makes_way_for_the_next() {
    let server = Server::redis();
    let (limiter, clock) = drained(&server, "1/s", 5);
    let (head, middle, mut last) =
        (queue(&limiter, 5, None), queue(&limiter, 5, None), queue(&limiter, 1, None));
    clock.advance(2 * SECOND);
    drop(middle);
    assert!(last.stays());
    drop(head);
    assert!(last.finish().is_ok());
    eventually(|| remaining(limiter.cost(1)) == 1);
}

#[test]
fn a_cost_that_can_never_fit_is_rejected_at_once() {
    let server = Server::redis();
    let limiter = bucket(&server.url(), "3/2s", 3).build().unwrap();
    assert_eq!(limiter.cost(4).acquire(None).unwrap_err(), Rejected::CostTooLarge);
    assert_eq!(remaining(limiter.cost(1)), 3);
    assert_eq!(
        semaphore(&server.url(), 3).cost(4).acquire(None).unwrap_err(),
        Rejected::CostTooLarge
    );
    let budget = budget(&server.url()).build().unwrap();
    let spend = budget.cost([("requests", 1), ("tokens", 101)]).unwrap();
    assert_eq!(spend.acquire(None).unwrap_err(), Rejected::CostTooLarge);
}

#[test]
fn a_leaky_bucket_queues_no_more_than_its_bound() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let builder = strict(&server.url(), "1/s").algorithm(Algorithm::LeakyBucket).queue(3);
    let limiter = builder.clock(&clock).build().unwrap();
    let mut calls = Vec::from_iter((0..10).map(|_| Task::start(limiter.acquire_async(None))));
    for (number, call) in calls.iter_mut().enumerate() {
        eventually(|| {
            call.is_done() || (1..=3).contains(&number) && limiter.stats().waiters == number as u64
        });
    }
    for refused in calls.split_off(4) {
        assert!(matches!(refused.finish(), Err(Rejected::RateLimited { .. })));
    }
    for (seconds, call) in (0..).zip(calls) {
        assert_eq!(call.finish().unwrap().wait(), seconds * SECOND);
        clock.advance(SECOND);
    }
}

#[test]
fn a_refund_here_wakes_a_waiter_at_once_and_a_change_elsewhere_soon() {
    let server = Server::redis();
    let [here, there] = [0, 1].map(|host| limiter(&server.url_of_host(host), "1/day"));
    let taken = here.decide();
    let waiter = queue(&here, 1, None);
    taken.refund();
    assert!(waiter.is_woken() && waiter.finish().is_ok());

    let waiter = queue(&here, 1, None);
    there.set_rate("2/day").unwrap();
    assert!(waiter.finish().is_ok());
}

#[test]
fn threads_on_two_hosts_are_paced_by_the_servers_clock() {
    let server = Server::redis();
    let hosts = [0, 1].map(|host| bucket(&server.url_of_host(host), "200/s", 1).build().unwrap());
    let start = std::time::Instant::now();
    let count =
        in_threads(8, |it| (0..5).filter(|_| hosts[it as usize % 2].acquire(None).is_ok()).count());
    assert_eq!(count, 40);
    assert!(start.elapsed() >= 39 * ms(5));
}

#[test]
fn a_budgets_waiter_holds_nothing_until_it_can_have_everything() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let budget = budget(&server.url()).clock(&clock).build().unwrap();
    let spend = |tokens| budget.cost([("requests", 1), ("tokens", tokens)]).unwrap();
    let (first, second) = (spend(50).try_acquire().unwrap(), spend(50).try_acquire().unwrap());
    let mut waiter = Task::queued(spend(80).acquire_async(None), || budget.waiters());
    drop(second);
    assert!(waiter.stays() && spend(0).try_acquire().is_none());
    assert_eq!((budget.remaining("requests"), budget.in_flight()), (Ok(3), 1));
    clock.advance(2 * HOUR);
    let _grant = waiter.finish().unwrap();
    assert_eq!((budget.remaining("tokens"), budget.in_flight()), (Ok(20), 2));

    let waiter = Task::queued(spend(20).acquire_async(None), || budget.waiters());
    drop(first);
    assert!(waiter.finish().is_ok());
}

#[test]
fn cancelling_at_any_point_leaks_no_charge_and_no_permit() {
    let (server, mut random) = (Server::redis(), fastrand::Rng::with_seed(8));
    let builder = rillgate::Budget::builder().rate("calls", "10000/day").concurrency(2);
    let budget = builder.store(&server.url()).name("model").build().unwrap();
    let (mut tasks, mut kept) = (Vec::new(), 0);
    for _ in 0..3000 {
        let index = random.usize(..6);
        if index >= tasks.len() {
            tasks.push(Task::start(budget.cost([("calls", 1)]).unwrap().acquire_async(None)));
        } else if random.bool() {
            tasks[index].is_done();
        } else {
            kept += u64::from(tasks.swap_remove(index).has_ended());
        }
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..50)));
    }
    kept += tasks.drain(..).filter(Task::has_ended).count() as u64;
    assert!(kept > 0);
    eventually(|| {
        (budget.remaining("calls"), budget.in_flight(), budget.waiters())
            == (Ok(10_000 - kept), 0, 0)
    });
}
