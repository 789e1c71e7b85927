//! Used segments of every kind, and what each must say when it is opened again.
//!
//! Each is made at zero on a manual clock, used from [`USED`] on, and opened again at [`REOPENED`].

use std::mem;
use std::time::Duration;

use rillgate::Algorithm::{self, *};
use rillgate::{
    Budget, Call, CircuitBreaker, CircuitState, ConfigError, Limiter, ManualClock, Method,
    Semaphore, Tally,
};

use crate::fuzz::Exercise;
use crate::image::Image;
use crate::support::{SECOND, STORE, admitted, file_of, manual};

const USED: Duration = Duration::from_secs(10);
const REOPENED: Duration = Duration::from_secs(70);

pub trait Specimen {
    fn name(&self) -> &str;

    /// Makes its segment, uses it and closes it.
    fn make(&self) -> Image;

    /// Opens the segment that is in place, and checks its counts.
    fn check(&self);

    /// Opens the segment that is in place, and makes calls of every kind.
    fn exercise(&self, random: &mut fastrand::Rng) -> Result<(), ConfigError>;
}

struct Recipe<O, U, C> {
    name: &'static str,
    open: O,
    work: U,
    check: C,
}

fn specimen<T: Exercise>(
    name: &'static str,
    open: impl Fn(&str, &ManualClock) -> Result<T, ConfigError> + 'static,
    work: impl Fn(&T, &ManualClock) + 'static,
    check: impl Fn(&T, &ManualClock) + 'static,
) -> Box<dyn Specimen> {
    Box::new(Recipe { name, open, work, check })
}

impl<T, O, U, C> Specimen for Recipe<O, U, C>
where
    T: Exercise,
    O: Fn(&str, &ManualClock) -> Result<T, ConfigError>,
    U: Fn(&T, &ManualClock),
    C: Fn(&T, &ManualClock),
{
    fn name(&self) -> &str {
        self.name
    }

    fn make(&self) -> Image {
        Image::of(&file_of(|| {
            let clock = ManualClock::new();
            let made = (self.open)(self.name, &clock).unwrap();
            clock.set(USED);
            (self.work)(&made, &clock);
        }))
    }

    fn check(&self) {
        let clock = clock_at(REOPENED);
        (self.check)(&(self.open)(self.name, &clock).unwrap(), &clock);
    }

    fn exercise(&self, random: &mut fastrand::Rng) -> Result<(), ConfigError> {
        let clock = clock_at(REOPENED);
        (self.open)(self.name, &clock).map(|it| it.exercise(&clock, random))
    }
}

fn clock_at(time: Duration) -> ManualClock {
    let clock = ManualClock::new();
    clock.set(time);
    clock
}

fn limiter(
    rate: &'static str,
    algorithm: Algorithm,
) -> impl Fn(&str, &ManualClock) -> Result<Limiter, ConfigError> {
    move |name, clock| manual(name, rate, algorithm, clock).build()
}

/// How long a call must wait, to the nearest millisecond.
fn wait_ms(call: Call<'_>) -> u128 {
    (call.peek().retry_after().unwrap().as_micros() + 500) / 1000
}

pub fn all() -> Vec<Box<dyn Specimen>> {
    let others = [
        grown_table(),
        full_table(),
        rings(),
        pauses(),
        reservations(),
        live_rate(),
        stacked(),
        dead_holder(),
        adaptive(),
        budget(),
        tripped_breaker(),
        tally(),
    ];
    Algorithm::ALL.into_iter().map(plain).chain(others).collect()
}

/// At 10 a second, 3 have just been taken with no key and 7 by one key.
fn plain(algorithm: Algorithm) -> Box<dyn Specimen> {
    let work = |it: &Limiter, clock: &ManualClock| {
        clock.set(REOPENED);
        assert!(it.cost(3).try_acquire() && it.key("ann").cost(7).try_acquire());
    };
    specimen(algorithm.name(), limiter("10/s", algorithm), work, move |it, _| {
        let calls = [it.cost(1), it.key("ann"), it.key("unseen")];
        match algorithm {
            LeakyBucket => assert_eq!(calls.map(wait_ms), [300, 700, 0]),
            // The first five cost 280, 240, 200, 160 and 120 ms, and the rest 100 ms each.
            SmoothWarmingUp => assert_eq!(calls.map(wait_ms), [720, 1200, 0]),
            // One more goes on credit.
            SmoothBursty => assert_eq!(calls.map(|call| admitted(call, 20)), [8, 4, 11]),
            _ => assert_eq!(calls.map(|call| admitted(call, 20)), [7, 3, 10]),
        }
    })
}

fn grown_table() -> Box<dyn Specimen> {
    specimen(
        "grown_table",
        limiter("10/hour", SlidingWindow),
        |it, _| assert!((0..120u64).all(|key| it.key(key).cost(1 + key % 9).try_acquire())),
        |it, _| {
            assert_eq!(it.stats().keys, 120);
            assert!((0..120u64).all(|key| it.key(key).peek().remaining() == 9 - key % 9));
        },
    )
}

fn full_table() -> Box<dyn Specimen> {
    specimen(
        "full_table",
        |name, clock| manual(name, "10/day", TokenBucket, clock).max_keys(6).build(),
        |it, _| (0..150).for_each(|key| _ = it.key(key).cost(10).charge()),
        |it, _| {
            assert!(it.stats().degraded > 0);
            assert!((0..150).all(|key| !it.key(key).try_acquire()));
        },
    )
}

/// A call in each second from 10 to 49, with a key and without, which are free from 110 to 149.
fn rings() -> Box<dyn Specimen> {
    let work = |it: &Limiter, clock: &ManualClock| {
        for _ in 0..40 {
            assert!(it.try_acquire() && it.key("ann").try_acquire());
            clock.advance(SECOND);
        }
    };
    specimen("rings", limiter("50/100s", SlidingLog), work, |it, clock| {
        for (milliseconds, left) in [(109_500, 10), (110_500, 11), (129_500, 30), (149_500, 50)] {
            clock.set(Duration::from_millis(milliseconds));
            assert_eq!([it.cost(1), it.key("ann")].map(|it| it.peek().remaining()), [left; 2]);
        }
    })
}

fn pauses() -> Box<dyn Specimen> {
    let work = |it: &Limiter, _: &ManualClock| {
        it.pause(65 * SECOND);
        it.key("ann").pause(90 * SECOND);
    };
    specimen("pauses", limiter("10/s", TokenBucket), work, |it, _| {
        assert_eq!([it.cost(1), it.key("bob"), it.key("ann")].map(wait_ms), [5000, 5000, 30_000]);
    })
}

/// Calls are booked for 10, 70 and 130 seconds, so the next turn is at 190.
fn reservations() -> Box<dyn Specimen> {
    let work = |it: &Limiter, _: &ManualClock| {
        for call in [it.cost(1), it.key("ann")] {
            assert!((0..3).all(|_| call.reserve(None).unwrap().allowed()));
        }
    };
    specimen("reservations", limiter("1/minute", TokenBucket), work, |it, _| {
        assert_eq!([it.cost(1), it.key("ann")].map(wait_ms), [120_000; 2]);
    })
}

fn live_rate() -> Box<dyn Specimen> {
    let work = |it: &Limiter, _: &ManualClock| {
        assert!(it.key("ann").cost(4).try_acquire());
        it.set_rate("25/hour").unwrap();
    };
    specimen("live_rate", limiter("10/hour", SlidingWindow), work, |it, _| {
        assert_eq!([it.cost(1), it.key("ann")].map(|call| admitted(call, 30)), [25, 21]);
    })
}

fn stacked() -> Box<dyn Specimen> {
    let work = |it: &Limiter, clock: &ManualClock| {
        assert!(it.key("ann").cost(4).try_acquire());
        clock.set(REOPENED);
        assert!(it.key("ann").cost(2).try_acquire());
    };
    specimen("stacked", limiter("100/day; 5/s", SlidingWindow), work, |it, _| {
        let left: Vec<_> = it.key("ann").peek().limits().map(|it| it.remaining).collect();
        assert_eq!(left, [94, 3]);
    })
}

/// Resized to 200. Its holder went with more permits than the first page has records.
fn dead_holder() -> Box<dyn Specimen> {
    specimen(
        "dead_holder",
        |name, clock| Semaphore::builder(5).store(STORE).name(name).clock(clock).build(),
        |it, _| {
            it.resize(200);
            (0..130).for_each(|_| mem::forget(it.try_acquire().unwrap()));
            mem::forget(it.key("ann").cost(7).try_acquire().unwrap());
        },
        |it, _| {
            for permits in [it.cost(1), it.key("ann")] {
                let all = permits.cost(200).try_acquire();
                assert!(all.is_some() && permits.try_acquire().is_none());
            }
        },
    )
}

/// Failures have driven it from 20 to its least.
fn adaptive() -> Box<dyn Specimen> {
    let builder = Semaphore::adaptive().method(Method::Aimd).min(3).store(STORE);
    let work = |it: &Semaphore, clock: &ManualClock| {
        for _ in 0..50 {
            let permit = it.try_acquire().unwrap();
            clock.advance(SECOND);
            permit.fail();
        }
    };
    let open = move |name: &str, clock: &_| builder.clone().name(name).clock(clock).build();
    specimen("adaptive", open, work, |it, _| assert_eq!((it.capacity(), it.available()), (3, 3)))
}

fn budget() -> Box<dyn Specimen> {
    let builder = Budget::builder().rate("tokens", "900/hour").rate("calls", "10/hour");
    let builder = builder.concurrency(2).store(STORE);
    specimen(
        "budget",
        move |name, clock| builder.clone().name(name).clock(clock).build(),
        |it, _| {
            let spend = it.key("ann").cost([("calls", 1), ("tokens", 500)]).unwrap();
            spend.try_acquire().unwrap().settle([("tokens", 120)]).unwrap();
        },
        |it, _| {
            let ann = it.key("ann");
            assert_eq!(["calls", "tokens"].map(|name| ann.remaining(name).unwrap()), [9, 780]);
            let spend = || ann.cost([("calls", 1), ("tokens", 1)]).unwrap().try_acquire();
            assert_eq!([spend(), spend(), spend()].iter().flatten().count(), 2);
        },
    )
}

/// Three failures trip it for 100 seconds. One key is a failure short of that.
fn tripped_breaker() -> Box<dyn Specimen> {
    let open = |name: &str, clock: &ManualClock| {
        let builder = CircuitBreaker::builder().failure_count(3).min_calls(1).failure_rate(None);
        let builder = builder.window(600 * SECOND).open_for(100 * SECOND);
        builder.store(STORE).name(name).clock(clock).build()
    };
    let work = |it: &CircuitBreaker, _: &ManualClock| {
        (0..3).for_each(|_| it.try_acquire().unwrap().fail());
        (0..3).for_each(|_| it.key("ann").try_acquire().unwrap().fail());
        (0..2).for_each(|_| it.key("bob").try_acquire().unwrap().fail());
    };
    specimen("tripped_breaker", open, work, |it, _| {
        for refusal in [it.attempt().unwrap_err(), it.key("ann").attempt().unwrap_err()] {
            assert_eq!(refusal.retry_after(), Some(40 * SECOND));
        }
        it.key("bob").try_acquire().unwrap().fail();
        assert_eq!(it.key("bob").state(), CircuitState::Open);
    })
}

/// Ann has had 700 hits, which last until 110 seconds. Most of the other keys have lost their slots.
fn tally() -> Box<dyn Specimen> {
    let open = |name: &str, clock: &ManualClock| {
        Tally::builder(100 * SECOND).max_keys(6).store(STORE).name(name).clock(clock).build()
    };
    let work = |it: &Tally, _: &ManualClock| {
        it.add("ann", 700);
        (0..40).for_each(|key| _ = it.add(key, 3));
    };
    specimen("tally", open, work, |it, clock| {
        let ann = it.add("ann", 1);
        assert_eq!((ann.count, ann.reset_after), (701, 40 * SECOND));
        assert!((0..40).all(|key| it.get(key).count >= 3));
        clock.advance(40 * SECOND);
        assert!((0..40).all(|key| it.get(key).count == 0));
    })
}
