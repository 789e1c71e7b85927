//! Damage anywhere in a segment is an error at open, or else every call returns.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fastrand::Rng;
use rillgate::{Budget, CircuitBreaker, Limiter, ManualClock, Semaphore, Tally, remove_store};

use crate::image::Image;
use crate::sandbox::sandboxed;
use crate::specimens;
use crate::support::{SECOND, STORE, overwrite};

const SEEDS: u64 = 1000;
const CALLS: usize = 60;

/// Something whose calls can be made at random. What they answer does not matter.
pub trait Exercise {
    fn call(&self, key: Option<&str>, cost: u64, random: &mut Rng);

    fn exercise(&self, clock: &ManualClock, random: &mut Rng) {
        for _ in 0..CALLS {
            let other = random.u8(..).to_string();
            let key = [None, Some("ann"), Some(&*other)][random.usize(..3)];
            self.call(key, [0, 1, 1, 1, 3, 1000][random.usize(..6)], random);
            let longest = [1, 1, 200, 200, 5000, 100_000][random.usize(..6)];
            clock.advance(Duration::from_millis(random.u64(..longest)));
        }
    }
}

impl Exercise for Limiter {
    fn call(&self, key: Option<&str>, cost: u64, random: &mut Rng) {
        let call = key.map_or(self.cost(cost), |key| self.key(key).cost(cost));
        match random.u8(..40) {
            0 => call.reset(),
            1 => self.clear(),
            2 => call.pause(SECOND),
            3 | 4 => _ = self.stats(),
            5..8 => {
                _ = self.set_rate(["7/s", "70/hour", "9/100s", "9/day; 9/s"][random.usize(..4)])
            }
            8..11 => _ = call.charge(),
            11..15 => _ = call.reserve(None).map(|it| it.settle(random.u64(..3))),
            15..18 => _ = call.acquire(Some(Duration::ZERO)),
            18..22 => _ = format!("{:?}", call.peek()),
            22..30 => call.decide().settle(random.u64(..5)),
            _ => (0..20u64).for_each(|key| _ = call.try_acquire() | call.key(key).try_acquire()),
        }
    }
}

impl Exercise for Semaphore {
    fn call(&self, key: Option<&str>, cost: u64, random: &mut Rng) {
        let permits = key.map_or(self.cost(cost), |key| self.key(key).cost(cost));
        match random.u8(..10) {
            0 => self.resize(random.u64(..300)),
            1 => _ = (permits.available(), format!("{self:?}")),
            2 => _ = permits.acquire(Some(Duration::ZERO)),
            3 => _ = permits.try_acquire().map(|permit| permit.fail()),
            _ => drop(Vec::from_iter((0..random.u8(..)).map(|_| permits.try_acquire()))),
        }
    }
}

impl Exercise for Budget {
    fn call(&self, key: Option<&str>, cost: u64, random: &mut Rng) {
        let costs = [("calls", 1), ("tokens", cost)];
        let spend = key.map_or(self.cost(costs), |key| self.key(key).cost(costs)).unwrap();
        match random.u8(..10) {
            0 => _ = self.set_rate("calls", "70/hour"),
            1 => self.pause(SECOND),
            2 => _ = (self.remaining("tokens"), self.in_flight(), format!("{self:?}")),
            3 => _ = spend.acquire(Some(Duration::ZERO)).map(|grant| grant.refund()),
            _ => _ = spend.try_acquire().map(|it| it.settle([("tokens", random.u64(..9))])),
        }
    }
}

impl Exercise for CircuitBreaker {
    fn call(&self, key: Option<&str>, _cost: u64, random: &mut Rng) {
        let circuit = self.key(key.unwrap_or("bob"));
        let attempt = || if key.is_some() { circuit.clone().attempt() } else { self.attempt() };
        match random.u8(..20) {
            0 => circuit.reset(),
            1 => _ = circuit.force_open(),
            2 => _ = circuit.force_closed(),
            3 => _ = (self.state(), circuit.state()),
            4 => _ = attempt().map(|it| it.ignore()),
            5..12 => _ = attempt().map(|it| it.fail()),
            _ => _ = attempt().map(|it| it.succeed()),
        }
    }
}

impl Exercise for Tally {
    fn call(&self, key: Option<&str>, cost: u64, random: &mut Rng) {
        let key = key.unwrap_or("bob");
        match random.u8(..20) {
            0 => self.reset(key),
            1 => self.clear(),
            2..5 => self.subtract(key, cost),
            5..8 => _ = self.get(key),
            _ => _ = self.add(key, cost),
        }
    }
}

/// Damages a few places, mostly in or beside words that are in use.
fn damage(image: &Image, random: &mut Rng) {
    for _ in 0..random.usize(1..=6) {
        // The first words are checked as a whole, so harm there would hide all other.
        let (used, word) = image.words[random.usize(6..image.words.len())];
        let offset = match random.u8(..8) {
            0 => random.u64(..image.len) & !7,
            1 | 2 => random.u64(..image.len.min(8192)) & !127,
            3 | 4 => used + 8 * random.u64(..4) - 8,
            _ => used,
        };
        let words = match random.u8(..8) {
            0 => vec![0; random.usize(1..=2)],
            1 => vec![u64::MAX; random.usize(1..=2)],
            2 => vec![random.u64(..10)],
            3 => vec![word],
            4 => (0..random.usize(1..40)).map(|_| random.u64(..)).collect(),
            5 => vec![word ^ random.u64(1..256) << (8 * random.u32(..8))],
            _ => vec![word ^ 1 << random.u32(..64)],
        };
        let bytes: Vec<_> = words.into_iter().flat_map(u64::to_le_bytes).collect();
        overwrite(&image.path, offset, &bytes);
    }
}

#[test]
fn random_damage_is_refused_or_survived() {
    sandboxed(|| {
        let mut panics = Vec::new();
        for specimen in specimens::all() {
            // A stored image has a fixed secret, so a seed always damages the same thing.
            let (name, image, mut opened) = (specimen.name(), Image::stored(specimen.name()), 0);
            for seed in 0..SEEDS {
                println!("{name}, seed {seed}");
                let mut random = Rng::with_seed(seed);
                image.put_in_place();
                damage(&image, &mut random);
                match catch_unwind(AssertUnwindSafe(|| specimen.exercise(&mut random))) {
                    Ok(Ok(())) => opened += 1,
                    Ok(Err(error)) => {
                        assert!(error.to_string().contains("remove_store"), "{error}")
                    }
                    Err(_) => panics.push(format!("{name} {seed}")),
                }
            }
            assert!(opened > SEEDS / 10, "only {opened} of {name} got as far as the calls");
            remove_store(STORE).unwrap();
        }
        assert!(panics.is_empty(), "these panicked: {panics:?}");
    });
}
