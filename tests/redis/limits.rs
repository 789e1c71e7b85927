//! One limit for all callers.

use rillgate::{Algorithm, Limiter, ManualClock, block_on, decide_all, decide_all_async};

use crate::proxy::{Mode, Proxy};
use crate::server::Server;
use crate::support::*;

#[test]
fn two_hosts_share_stacked_limits_on_redis_and_on_valkey() {
    for product in ["redis", "valkey"] {
        let server = Server::start(product, &[]);
        let [a, b] = [0, 1].map(|host| limiter(&server.url_of_host(host), "3/hour; 10/day"));
        assert_eq!((admitted(a.key("k"), 2), admitted(b.key("k"), 20)), (2, 1));
        let left = Vec::from_iter(a.key("k").peek().limits().map(|limit| limit.remaining));
        assert_eq!(left, [0, 7]);
        assert_eq!((admitted(b.key("other"), 5), admitted(b.cost(1), 5)), (3, 3));
    }
}

#[test]
fn a_bucket_that_refills_in_under_a_second_admits_one_of_ten_at_once() {
    let server = Server::redis();
    let limiter = bucket(&server.url(), "3/s", 1).clock(&ManualClock::new()).build().unwrap();
    assert_eq!(admitted(limiter.cost(1), 10), 1);

    let (start, limiter) =
        (std::time::Instant::now(), bucket(&server.url_of_host(0), "3/s", 1).build().unwrap());
    let count = admitted(limiter.cost(1), 10);
    assert!((1..=1 + (3.0 * start.elapsed().as_secs_f64()) as usize).contains(&count), "{count}");
}

#[test]
fn a_high_rate_is_kept_to_the_microsecond() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let limiter = bucket(&server.url(), "2000/s", 1).clock(&clock).build().unwrap();
    let answers = [0, 499_000, 1000].map(|step| {
        clock.advance_ns(step);
        admits(limiter.cost(1))
    });
    assert_eq!(answers, [true, false, true]);
}

#[test]
fn racing_threads_are_admitted_as_often_as_one_thread_in_memory() {
    let server = Server::redis();
    let names = "sliding_window sliding_log sliding_counter fixed_window token_bucket leaky_bucket \
                 smooth_bursty smooth_warming_up";
    for algorithm in names.split(' ').map(|name| name.parse::<Algorithm>().unwrap()) {
        let clock = ManualClock::new();
        let [local, remote] = ["memory", &server.url()].map(|store| {
            let builder = strict(store, "10/s").algorithm(algorithm).clock(&clock);
            let is_warming = algorithm == Algorithm::SmoothWarmingUp;
            if is_warming { builder.warmup(SECOND) } else { builder }.build().unwrap()
        });
        clock.advance(SECOND);
        let racers =
            in_threads(64, |_| admitted(remote.cost(1), 1) + 100 * admitted(remote.key("k"), 1));
        assert_eq!(
            racers,
            admitted(local.cost(1), 64) + 100 * admitted(local.key("k"), 64),
            "{algorithm}"
        );
    }
}

#[test]
fn fifty_clients_on_one_key_get_the_exact_total_in_one_round_trip_each() {
    let server = Server::redis();
    let proxy = Proxy::to(&server);
    let open = |host| limiter(&proxy.url_with(&format!("timeout={}s", 20 + host)), "333/day");
    let clients = Vec::from_iter((0..50).map(open));
    clients.iter().for_each(|client| assert_eq!(remaining(client.key("hot")), 333));
    proxy.take_trips();
    assert_eq!(in_threads(50, |host| admitted(clients[host as usize].key("hot"), 10)), 333);
    assert!((333..=500).contains(&proxy.take_trips()));
}

#[test]
fn a_request_says_nothing_of_the_clients_clock() {
    let server = Server::redis();
    let proxy = Proxy::to(&server);
    let limiter = limiter(&proxy.url(), "100/hour");
    let [_, earlier, later] = [(); 3].map(|()| {
        std::thread::sleep(ms(20));
        assert!(admits(limiter.key("k")));
        proxy.take_sent()
    });
    // They differ only in the count of round trips, which stands before the 22 s that a reply is kept.
    let at = earlier.windows(8).position(|it| it == 22_000f64.to_le_bytes()).unwrap();
    let count = f64::from_le_bytes(later[at - 8..at].try_into().unwrap());
    assert_eq!((&earlier[..at - 8], &earlier[at..]), (&later[..at - 8], &later[at..]));
    assert!(count.fract() == 0.0 && count < 20.0, "{count}");
}

#[test]
fn names_and_keys_that_join_to_the_same_text_share_nothing() {
    let server = Server::redis();
    let open = |name| strict(&server.url(), "1/hour").name(name).build().unwrap();
    let [a, a_b, look_alike] = ["a", "a:b", "a_b"].map(open);
    let prefixed = strict(&(server.url() + "&prefix=other"), "1/hour").name("a").build().unwrap();
    for call in
        [a.key("b:c"), a_b.key("c"), look_alike.key("c"), prefixed.key("b:c"), a.key(""), a.cost(1)]
    {
        assert_eq!(admitted(call, 2), 1);
    }
}

#[test]
fn calls_on_mixed_stores_are_all_or_nothing() {
    let server = Server::redis();
    let (remote, local) = (limiter(&server.url(), "2/hour"), Limiter::new("3/hour").unwrap());
    assert!(!decide_all([remote.cost(1), local.cost(4)]).allowed());
    assert!(decide_all([local.cost(1), remote.cost(2)]).allowed());
    assert!(!block_on(decide_all_async([local.cost(1), remote.cost(1)])).unwrap().allowed());
    assert_eq!((remaining(remote.cost(1)), remaining(local.cost(1))), (0, 2));

    decide_all([local.key("k"), remote.key("k")]).refund();
    assert_eq!((remaining(remote.key("k")), remaining(local.key("k"))), (2, 3));
}

#[test]
fn a_call_that_loses_a_race_after_its_check_is_refunded_on_the_other_store() {
    let server = Server::redis();
    let (rival, local) = (limiter(&server.url(), "1/hour"), Limiter::new("1/hour").unwrap());
    let proxy = Proxy::to(&server);
    let slow = limiter(&proxy.url(), "1/hour");
    assert_eq!(remaining(slow.cost(1)), 1);

    proxy.set(Mode::Hold);
    let both = Task::start(decide_all_async([local.cost(1), slow.cost(1)]));
    proxy.await_held();
    assert!(admits(rival.cost(1)));
    proxy.set(Mode::Pass);
    assert!(!both.finish().unwrap().allowed());
    assert_eq!(remaining(local.cost(1)), 1);
}

#[test]
fn a_budget_takes_all_of_its_rates_and_a_permit_or_nothing() {
    let server = Server::redis();
    let [a, b] = [0, 1].map(|host| budget(&server.url_of_host(host)).build().unwrap());
    let spend = |tokens| a.cost([("requests", 1), ("tokens", tokens)]).unwrap().try_acquire();
    let left = || (b.remaining("requests").unwrap(), b.remaining("tokens").unwrap(), b.in_flight());

    let first = spend(60).unwrap();
    assert!(spend(41).is_none());
    assert_eq!(left(), (4, 40, 1));
    let second = spend(10).unwrap();
    assert!(spend(1).is_none());
    assert_eq!(left(), (3, 30, 2));
    first.settle([("tokens", 25)]).unwrap();
    second.refund();
    rillgate::flush();
    assert_eq!(left(), (4, 75, 0));
}

#[tokio::test]
async fn tasks_on_tokio_share_a_limit_and_a_permit() {
    let server = Server::redis();
    let (limiter, pool) = (limiter(&server.url(), "30/hour"), semaphore(&server.url(), 1));
    let mut tasks = tokio::task::JoinSet::new();
    for _ in 0..50 {
        let (limiter, pool) = (limiter.clone(), pool.clone());
        tasks.spawn(async move {
            let _permit = pool.acquire_async(None).await.unwrap();
            assert_eq!(pool.available_async().await, Ok(0));
            limiter.decide_async().await.unwrap().allowed()
        });
    }
    assert_eq!(tasks.join_all().await.into_iter().filter(|&it| it).count(), 30);
}
