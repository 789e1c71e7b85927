//! Windows of so many buckets that most of their entries are in an annex.

use std::time::Duration;

use rillgate::{Algorithm, Builder, Decision, Limiter, ManualClock, OnStoreError};

use crate::server::Server;

fn on_redis(builder: Builder, server: &Server, name: &str) -> Limiter {
    builder.store(&server.url()).name(name).on_store_error(OnStoreError::Raise).build().unwrap()
}

fn annexes(server: &Server) -> Vec<String> {
    server.keys().into_iter().filter(|key| key.ends_with("}:1") || key.ends_with("}:2")).collect()
}

#[test]
fn long_windows_answer_as_they_do_in_memory() {
    let server = Server::redis();
    let kinds = [
        Limiter::builder("900/100s").algorithm(Algorithm::SlidingLog),
        Limiter::builder("700/100s; 300/20s").algorithm(Algorithm::SlidingLog),
        Limiter::builder("900/100s").buckets(300),
        Limiter::builder("900/100s").algorithm(Algorithm::SlidingCounter).buckets(41),
    ];
    for (seed, builder) in kinds.into_iter().enumerate() {
        let (clock, mut random) = (ManualClock::new(), fastrand::Rng::with_seed(seed as u64));
        let builder = builder.clock(&clock);
        let sides =
            [builder.clone().build().unwrap(), on_redis(builder, &server, &seed.to_string())];
        let mut grants = Vec::<[Decision<'_>; 2]>::new();
        for step in 0..2500 {
            let pause = if random.u32(..400) == 0 { 60_000 } else { 400 };
            clock.advance(Duration::from_millis(random.u64(..pause)));
            let cost = if random.u32(..20) == 0 { random.u64(..800) } else { random.u64(1..5) };
            let decisions = sides.each_ref().map(|it| it.key("k").cost(cost).decide());
            let [own, theirs] = decisions.each_ref().map(|it| Vec::from_iter(it.limits()));
            assert_eq!(theirs, own, "seed {seed}, step {step}");
            grants.push(decisions);
            if random.u32(..8) == 0 {
                let (index, real) =
                    (grants.len() - 1 - random.usize(..grants.len().min(500)), random.u64(..2));
                grants.remove(index).into_iter().for_each(|grant| grant.settle(real));
            }
        }
    }
    assert!(annexes(&server).len() >= 4);
}

#[test]
fn an_annex_expires_and_one_that_is_lost_frees_its_units_late() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    let builder = Limiter::builder("41/100s").algorithm(Algorithm::SlidingLog).clock(&clock);
    let limiter = on_redis(builder, &server, "log");
    // The 42nd call folds those of seconds 16 to 40.
    for _ in 0..42 {
        assert!(limiter.charge().allowed());
        clock.advance(Duration::from_secs(1));
    }
    let [annex] = &annexes(&server)[..] else { panic!("{:?}", server.keys()) };
    assert!((3600 + 90..=3600 + 99).contains(&server.call::<u64>(&["TTL", annex])));
    server.call::<()>(&["DEL", annex]);
    for (second, remaining) in [(115, 15), (139, 15), (140, 40), (141, 41)] {
        clock.set(Duration::from_secs(second));
        assert_eq!(limiter.peek().remaining(), remaining, "at {second} s");
    }
}
