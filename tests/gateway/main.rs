//! Buckets that are shared with a real Spring Cloud Gateway. `make gateway` runs this.
//!
//! Tokens come in a lump as each second of the server's clock begins. So a scene that must know in
//! which second a step fell reads that clock around it, and is played again if the two differ.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

mod gateway;
#[path = "../redis/server.rs"]
#[allow(dead_code)]
mod server;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use gateway::{CAPACITY, Gateway, RATE, ROUTES};
use rillgate::{Limiter, OnStoreError, block_on};
use server::{Server, eventually};

/// Longer than rillgate remembers a refusal.
const REFUSAL_LIFE: Duration = Duration::from_millis(150);

struct Scene {
    version: &'static str,
    gateway: Gateway,
    redis: Server,
}

/// Whether a call was admitted, and how many tokens are left.
fn take(limiter: &Limiter, key: &str, cost: u64) -> (bool, u64) {
    let decision = block_on(limiter.key(key).cost(cost).decide_async()).unwrap();
    (decision.allowed(), decision.remaining())
}

impl Scene {
    fn new(version: &'static str, routes: &str) -> Self {
        let redis = Server::redis();
        Self { version, gateway: Gateway::start(version, routes, &redis), redis }
    }

    fn limiter(&self, route: &str) -> Limiter {
        let builder = Limiter::builder("50/s").burst(300).spring_gateway(self.version);
        let builder = builder.store(&self.redis.url()).name(route);
        builder.on_store_error(OnStoreError::Raise).build().unwrap()
    }

    fn second(&self) -> u64 {
        self.redis.call::<(u64, u64)>(&["TIME"]).0
    }

    /// What `work` gave and the second that it ran in, unless it ran into the next.
    fn timed<T>(&self, work: impl FnOnce() -> T) -> Option<(T, u64)> {
        let (second, result) = (self.second(), work());
        (self.second() == second).then_some((result, second))
    }

    /// Plays a scene on an empty server, until its timing holds.
    fn play<T>(&self, scene: impl Fn() -> Option<T>) -> T {
        let once = |_| {
            thread::sleep(REFUSAL_LIFE);
            self.redis.call::<()>(&["FLUSHALL"]);
            scene()
        };
        (0..20).find_map(once).expect("the machine is too busy")
    }

    fn each_sees_what_the_other_took(&self, (route, cost): (&str, u64), key: &str) {
        let (limiter, get) = (self.limiter(route), || self.gateway.get(route, key));
        let rest = 200 - 2 * cost;
        let (seen, _) = self.play(|| {
            self.timed(|| {
                let ours = |cost| take(&limiter, key, cost);
                [get(), ours(100), get(), ours(rest + 1), ours(rest), get()]
            })
        });
        let expected = [
            (true, 300 - cost),
            (true, 200 - cost),
            (true, rest),
            (false, rest),
            (true, 0),
            (false, 0),
        ];
        assert_eq!(seen, expected, "{route} {key:?}");
    }

    /// Both sides call at once for over three seconds, and then the bucket is emptied.
    fn together_they_admit_one_buckets_worth(&self, (route, cost): (&str, u64)) {
        let limiter = self.limiter(route);
        let theirs = || self.gateway.get(route, "ada").0;
        let ours = || take(&limiter, "ada", cost).0;
        let (by_gateway, by_rillgate, left, boundaries) = self.play(|| {
            // A full bucket would spill its next lump, so the first second makes room for three.
            let start = (3 * RATE).div_ceil(cost);
            let (is_admitted, first) = self.timed(|| theirs() && (0..start).all(|_| ours()))?;
            assert!(is_admitted);

            let should_stop = AtomicBool::new(false);
            let flood = |call: &dyn Fn() -> bool| {
                let mut admitted = 0;
                while !should_stop.load(Relaxed) {
                    admitted += u64::from(call());
                    thread::sleep(Duration::from_millis(10));
                }
                admitted
            };
            let (by_gateway, by_rillgate) = thread::scope(|scope| {
                let gateway = [(); 4].map(|()| scope.spawn(|| flood(&theirs)));
                let rillgate = scope.spawn(|| flood(&ours));
                thread::sleep(Duration::from_millis(3200));
                should_stop.store(true, Relaxed);
                let gateway = gateway.map(|it| it.join().unwrap());
                (gateway.iter().sum::<u64>(), rillgate.join().unwrap())
            });

            thread::sleep(REFUSAL_LIFE);
            let ((rest, (is_admitted, left)), last) = self.timed(|| {
                let rest = (0..=CAPACITY).take_while(|_| ours()).count() as u64;
                (rest, self.gateway.get(route, "ada"))
            })?;
            assert!(!is_admitted);
            Some((1 + by_gateway, start + by_rillgate + rest, left, last - first))
        });
        let worth = CAPACITY + RATE * boundaries;
        println!(
            "{}, cost {cost}: the gateway admitted {by_gateway} and rillgate {by_rillgate}, with \
             {left} left of {CAPACITY} + {RATE} x {boundaries} = {worth} tokens",
            self.version
        );
        assert_eq!((by_gateway + by_rillgate, left), (worth / cost, worth % cost));
    }

    /// The gateway refills a bucket that only rillgate has written, and the other way about.
    fn a_lump_is_credited_once(&self) {
        let (limiter, get) = (self.limiter("orders"), || self.gateway.get("orders", "ada").1);
        let (seen, seconds) = self.play(|| {
            let (_, first) = self.timed(|| take(&limiter, "ada", 300))?;
            eventually(|| self.second() > first);
            let (theirs, second) = self.timed(get)?;
            eventually(|| self.second() > second);
            let ((_, ours), third) = self.timed(|| take(&limiter, "ada", 1))?;
            Some(([theirs, ours], [second - first, third - first]))
        });
        assert_eq!(seen, [50 * seconds[0] - 1, 50 * seconds[1] - 2]);
    }

    /// What the gateway has left on one route, once rillgate has taken 100 on the other.
    fn left_on_another_route(&self) -> u64 {
        let limiter = self.limiter("reports");
        let steps = || (take(&limiter, "ada", 100), self.gateway.get("orders", "ada").1);
        self.play(|| self.timed(steps)).0.1
    }

    fn check(&self) {
        for route in ROUTES {
            for key in ["ada", "", "a{b}.c", "ключ 7"] {
                self.each_sees_what_the_other_took(route, key);
            }
            self.together_they_admit_one_buckets_worth(route);
        }
        self.a_lump_is_credited_once();
    }
}

#[test]
fn a_gateway_before_4_2_shares_a_bucket_for_each_key() {
    let scene = Scene::new("4.1.9", "spring.cloud.gateway.routes");
    scene.check();
    assert_eq!(scene.left_on_another_route(), 199);
}

#[test]
fn a_gateway_from_4_2_on_shares_a_bucket_for_each_route_and_key() {
    let scene = Scene::new("4.3.0", "spring.cloud.gateway.server.webflux.routes");
    scene.check();
    assert_eq!(scene.left_on_another_route(), 299);
}
