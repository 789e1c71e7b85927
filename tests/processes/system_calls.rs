//! A rate decision makes no system call unless a table grows.

use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use rillgate::{Algorithm, Limiter, decide_all};

use crate::child::{Child, elsewhere};
use crate::os;
use crate::scene::{scene, with_algorithm};

/// Decides in every way, for long enough that windows turn over and the clock is read afresh.
fn decide_for_a_while(limiters: &[Limiter]) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_millis(300) {
        for limiter in limiters {
            for call in [limiter.cost(1), limiter.key("ada"), limiter.key(7u64).cost(2)] {
                call.decide().refund();
                let _ = (call.try_acquire(), call.peek());
            }
        }
        let _ = decide_all([limiters[0].key("bob"), limiters[1].key("bob")]);
    }
}

/// Charges a log in every tick, until its key and no key both have their widest ring.
fn widen_rings(log: &Limiter) {
    for call in [log.cost(1), log.key("ada")] {
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(300) {
            call.charge();
        }
    }
}

#[test]
fn rate_decisions_make_no_system_call() {
    scene(|scene| {
        let single = |algorithm: Algorithm| {
            with_algorithm(scene.builder("5/10ms"), algorithm).name(algorithm.name()).build()
        };
        let mut limiters = Vec::from(Algorithm::ALL.map(|it| single(it).unwrap()));
        limiters.push(scene.limiter("5/10ms; 20/100ms"));
        // Another process makes what room these keys need.
        elsewhere(|| {
            widen_rings(&limiters[1]);
            decide_for_a_while(&limiters);
        });
        elsewhere(|| {
            os::forbid_system_calls();
            decide_for_a_while(&limiters);
        });
    });
}

#[test]
fn the_filter_catches_a_table_that_grows() {
    scene(|scene| {
        let limiter = scene.limiter("1/day");
        let child = Child::fork(|| {
            os::forbid_system_calls();
            (0..100_000u64).for_each(|key| _ = limiter.key(key).try_acquire());
        });
        assert_eq!(child.status().signal(), Some(libc::SIGSYS));
    });
}
