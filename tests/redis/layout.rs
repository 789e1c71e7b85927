//! What is kept on the server.

use std::fmt::Write;

use rillgate::{Algorithm, CircuitBreaker, CircuitState, Limiter, ManualClock, Semaphore, flush};

use crate::proxy::Proxy;
use crate::server::Server;
use crate::support::*;

const KEY: &str = "sk-live-1234";

/// One of each kind of record.
struct Specimens {
    limiters: Vec<Limiter>,
    pool: Semaphore,
    breaker: CircuitBreaker,
}

impl Specimens {
    fn open(store: &str, rate: &str, clock: Option<&ManualClock>) -> Self {
        macro_rules! built {
            ($builder:expr, $name:expr) => {{
                let builder = $builder.store(store).name($name);
                if let Some(clock) = clock { builder.clock(clock) } else { builder }
                    .build()
                    .unwrap()
            }};
        }
        let names = "sliding_window sliding_log sliding_counter fixed_window token_bucket leaky_bucket \
                     smooth_bursty smooth_warming_up";
        let limiter = |name: &str| {
            let algorithm: Algorithm = name.parse().unwrap();
            let builder = Limiter::builder(rate).algorithm(algorithm);
            let is_warming = algorithm == Algorithm::SmoothWarmingUp;
            built!(if is_warming { builder.warmup(60 * SECOND) } else { builder }, name)
        };
        Self {
            limiters: names.split(' ').map(limiter).collect(),
            pool: built!(Semaphore::builder(5), "pool"),
            breaker: built!(
                CircuitBreaker::builder().consecutive_failures(1).open_for(HOUR),
                "api"
            ),
        }
    }

    fn exercise(&self) {
        assert!(self.limiters.iter().all(|it| admits(it.key(KEY).cost(3))));
        self.breaker.key(KEY).attempt().unwrap().fail();
        flush();
    }
}

#[test]
fn every_key_has_the_prefix_and_expires_and_no_users_key_is_sent() {
    let server = Server::redis();
    let proxy = Proxy::to(&server);
    let specimens = Specimens::open(&(proxy.url() + "&prefix=app:limits"), "10/day", None);
    specimens.exercise();
    let _permit = specimens.pool.key(KEY).try_acquire().unwrap();
    specimens.breaker.force_open();
    specimens.limiters[0].key(KEY).pause(std::time::Duration::MAX);

    assert!(!proxy.take_sent().windows(4).any(|it| it == b"sk-l"));
    let keys = server.keys();
    assert_eq!(
        keys.len(),
        10 + 10 + 1 + 1,
        "controls, keys' records, the forced circuit and a reply"
    );
    for key in keys {
        assert!(
            key.starts_with("app:limits:1:") && server.call::<i64>(&["PTTL", &key]) != -1,
            "{key}"
        );
    }
}

#[test]
fn a_pause_is_not_cut_short_by_expiry() {
    let server = Server::redis();
    let limiter = bucket(&server.url(), "3/s", 1).build().unwrap();
    limiter.key(KEY).pause(1000 * HOUR);
    limiter.key(KEY).charge();
    limiter.pause(1000 * HOUR);
    let keys = Vec::from_iter(server.keys().into_iter().filter(|key| key.contains(":limit-")));
    assert_eq!(keys.len(), 2);
    assert!(keys.iter().all(|key| server.call::<u64>(&["TTL", key]) > 1000 * 3600 - 60));
}

#[test]
fn a_record_that_is_damaged_is_an_error_and_a_control_record_is_replaced() {
    let server = Server::redis();
    let limiter = limiter(&server.url(), "5/hour");
    assert!(admits(limiter.key(KEY)));
    for key in server.keys().iter().filter(|key| key.contains(":limit-")) {
        server.call::<()>(&["SET", key, "something else"]);
    }
    assert!(rillgate::block_on(limiter.key(KEY).peek_async()).unwrap_err().is_mistake());
    assert!(admits(limiter.key("other")));
    limiter.key(KEY).reset();
    assert_eq!(remaining(limiter.key(KEY)), 5);
}

/// Each line is a key and its bytes.
const FORMAT_1: &str = include_str!("format-1.txt");

fn load(server: &Server, is_wanted: impl Fn(&str) -> bool) {
    let mut connection =
        redis::Client::open(("127.0.0.1", server.port)).unwrap().get_connection().unwrap();
    for (key, hex) in
        FORMAT_1.lines().map(|line| line.split_once(' ').unwrap()).filter(|it| is_wanted(it.0))
    {
        let bytes =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
        redis::cmd("SET").arg(key).arg(Vec::from_iter(bytes)).exec(&mut connection).unwrap();
    }
}

fn dump(server: &Server) -> String {
    let (mut keys, mut text) = (server.keys(), String::new());
    keys.sort();
    for key in keys.iter().filter(|key| !key.contains(":reply:")) {
        let hex = String::from_iter(
            server.call::<Vec<u8>>(&["GET", key]).iter().map(|it| format!("{it:02x}")),
        );
        writeln!(text, "{key} {hex}").unwrap();
    }
    text
}

#[test]
fn format_1_is_still_written() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    // These hold the server's time and random numbers.
    load(&server, |key| key.ends_with(":control") || key.contains(":pool-"));
    let specimens = Specimens::open(&server.url(), "10/minute", Some(&clock));
    clock.advance(ms(1500));
    specimens.exercise();
    let written = dump(&server);
    assert_eq!(written.lines().count(), FORMAT_1.lines().count(), "{written}");
    for (written, pinned) in written.lines().zip(FORMAT_1.lines()) {
        // A warm-up's record ends with a serial number, which is the server's time.
        let serial =
            if pinned.contains("warming") && !pinned.contains(":control") { 16 } else { 0 };
        assert_eq!(written[..written.len() - serial], pinned[..pinned.len() - serial]);
    }
}

#[test]
fn format_1_is_still_read() {
    let (server, clock) = (Server::redis(), ManualClock::new());
    load(&server, |_| true);
    let Specimens { limiters, pool, breaker } =
        Specimens::open(&server.url(), "10/minute", Some(&clock));
    let in_memory = Specimens::open("memory", "10/minute", Some(&clock));
    clock.advance(ms(1500));
    in_memory.exercise();
    clock.advance(ms(500));
    for (limiter, local) in limiters.iter().zip(&in_memory.limiters) {
        let [found, expected] = [limiter, local].map(|it| it.key(KEY).cost(8).peek());
        assert!(!found.allowed() && !found.degraded());
        assert_eq!(found.remaining(), expected.remaining(), "{limiter:?}");
        assert!(
            found.retry_after().unwrap().abs_diff(expected.retry_after().unwrap()) < ms(100),
            "{limiter:?}"
        );
    }
    // It was resized from five, and two permits are leased for the next thousand years.
    assert_eq!((pool.key(KEY).available(), pool.capacity()), (5, 7));
    assert_eq!(breaker.key(KEY).state(), CircuitState::Open);
    assert_eq!(dump(&server), FORMAT_1);
}
