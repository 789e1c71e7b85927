//! Changes that one host makes for all.

use std::thread;

use rillgate::{Limiter, block_on};

use crate::fleet::Cluster;
use crate::server::{Server, eventually};
use crate::support::*;

/// `sees` must find that something is so: on one server at once, and in a cluster soon.
fn changes_reach_the_other_host(stores: [String; 4], sees: fn(&dyn Fn() -> bool)) {
    let open =
        |name: &str, host: usize, rate| strict(&stores[host], rate).name(name).build().unwrap();
    let names = ["rate", "pause", "clear", "deploy"];
    let [here, there] = [0, 1].map(|host| names.map(|name| open(name, host, "10/hour")));
    let [pool, their_pool] = [0, 1].map(|host| semaphore(&stores[host], 1));
    let late = open("deploy", 2, "10/hour");
    here.iter().chain(&there).for_each(|it| assert_eq!(admitted(it.key("k"), 2), 2));
    let _permit = their_pool.key("k").try_acquire().unwrap();

    here[0].set_rate("30/hour").unwrap();
    block_on(here[1].pause_async(HOUR)).unwrap();
    block_on(here[2].clear_async()).unwrap();
    block_on(pool.resize_async(3)).unwrap();
    // A deploy is told from an old process by which was opened later.
    thread::sleep(ms(300));
    assert_eq!(remaining(open("deploy", 3, "50/hour").key("k")), 46);

    let left = |limiters: &[Limiter; 4]| limiters.each_ref().map(|it| remaining(it.key("k")));
    assert_eq!(left(&here)[..3], [26, 0, 10]);
    sees(&|| left(&there) == [26, 0, 10, 46] && their_pool.key("k").available() == 2);
    assert_eq!((there[0].rate(), their_pool.capacity()), (here[0].rate(), 3));
    assert_eq!(remaining(late.key("k")), 46);
    assert_eq!(remaining(open("rate", 3, "10/hour").key("k")), 26, "a restart undoes no change");

    block_on(there[1].reset_async()).unwrap();
    sees(&|| remaining(here[1].key("k")) == 6);
}

#[test]
fn changes_reach_the_other_host_at_once_on_one_server() {
    let server = Server::redis();
    changes_reach_the_other_host([0, 1, 2, 3].map(|host| server.url_of_host(host)), |it| {
        assert!(it())
    });
}

#[test]
fn changes_reach_the_other_host_in_a_cluster() {
    let cluster = Cluster::start("redis");
    let stores = [20, 21, 22, 23].map(|it| cluster.url_with(&format!("timeout={it}s")));
    changes_reach_the_other_host(stores, |it| eventually(it));
}

#[test]
fn hosts_that_change_different_rates_at_once_lose_no_change() {
    let server = Server::redis();
    let hosts = [0, 1].map(|host| budget(&server.url_of_host(host)).build().unwrap());
    in_threads(2, |host| {
        let name = ["requests", "tokens"][host as usize];
        for count in 1..=50 {
            hosts[host as usize].set_rate(name, &format!("{count}/hour")).unwrap();
            assert_eq!(hosts[host as usize].remaining(name), Ok(count));
        }
        0
    });
    assert_eq!((hosts[1].remaining("requests"), hosts[0].remaining("tokens")), (Ok(50), Ok(50)));
}

#[test]
fn changes_survive_a_restart_whichever_host_is_first_to_notice() {
    for first in ["changed", "idle", "new"] {
        let mut server = Server::redis();
        let open = |host| {
            let store = server.url_of_host(host);
            (
                limiter(&store, "10/hour"),
                semaphore(&store, 1),
                strict(&store, "1/hour").name("paused").build().unwrap(),
            )
        };
        let [changed, idle, new] = [0, 1, 2].map(open);
        let look = |(limiter, pool, paused): &(Limiter, rillgate::Semaphore, Limiter)| {
            (remaining(limiter.key("k")), pool.available(), remaining(paused.key("k")))
        };
        assert_eq!(look(&idle), (10, 1, 1));
        changed.0.set_rate("30/hour").unwrap();
        changed.1.resize(4);
        changed.2.pause(HOUR);

        server.restart();
        look(match first {
            "changed" => &changed,
            "idle" => &idle,
            _ => &new,
        });
        assert_eq!([&changed, &idle, &new].map(look), [(30, 4, 0); 3], "{first}");
    }
}

#[test]
fn a_deploy_after_a_restart_replaces_an_older_change() {
    let mut server = Server::redis();
    let old = limiter(&server.url(), "10/hour");
    old.set_rate("30/hour").unwrap();
    server.restart();
    thread::sleep(ms(300));
    let new = limiter(&server.url_of_host(0), "20/hour");
    assert_eq!([&new, &old, &new].map(|it| remaining(it.key("k"))), [20; 3]);
}
