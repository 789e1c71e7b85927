//! One seed's run: its limiter's configuration, its clock, its random choices and its trace.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use rillgate::{Algorithm, Builder, Call, Decision, Limiter, ManualClock};

use crate::config::{Config, DAY, YEAR, spread};

/// The end of the stated range of uptime.
pub const END: u64 = 50 * YEAR;

/// The instant of something that never happens.
pub const NEVER: u64 = u64::MAX;

/// The first `count` seeds, or those in `RILLGATE_SEEDS`.
pub fn seeds(count: u64) -> Range<u64> {
    let parse = |text: String| -> Option<Range<u64>> {
        let (from, to) = text.split_once("..")?;
        Some(from.parse().ok()?..to.parse().ok()?)
    };
    let chosen = std::env::var("RILLGATE_SEEDS").ok();
    let seeds = chosen.map(|text| parse(text).expect("write RILLGATE_SEEDS as FROM..TO"));
    seeds.unwrap_or(0..count)
}

/// A run for each of the [`seeds`].
pub fn runs(algorithm: Algorithm, count: u64) -> impl Iterator<Item = Run> {
    seeds(count).map(move |seed| Run::new(algorithm, seed))
}

/// A call for a numbered key. Key 0 stands for no key.
pub fn call(limiter: &Limiter, key: usize, cost: u64) -> Call<'_> {
    if key == 0 { limiter.cost(cost) } else { limiter.key(key as u64).cost(cost) }
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Advance,
    Rewind,
    Decide,
    TryAcquire,
    Reserve,
    Charge,
    Settle,
    Pause,
    Reset,
    SetRate,
}

/// Prints its seed and trace if it is dropped by a panic.
pub struct Run {
    pub rng: Rng,
    pub config: Config,
    clock: ManualClock,
    seed: u64,
    trace: Vec<String>,
    /// The last instant that a decision pointed to, which is where mistakes of one would show.
    edge: u64,
    /// Most costs are up to this share of the capacity, so that some runs make many small calls.
    grain: u64,
}

impl Run {
    fn new(algorithm: Algorithm, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let config = Config::random(&mut rng, algorithm);
        let grain = rng.choice([1, 1, 3, 10, 50]).unwrap();
        let start = if rng.bool() { 0 } else { spread(&mut rng, 1, 30 * YEAR) };
        let trace = vec![format!("{:?}, {:?}", config.rates(), config.options)];
        let clock = ManualClock::new();
        let mut run = Self { rng, config, clock, seed, trace, edge: 0, grain };
        run.go_to(start);
        run.note("made");
        run
    }

    pub fn builder(&self) -> Builder {
        self.config.builder().clock(&self.clock)
    }

    pub fn now(&self) -> u64 {
        self.clock.now().as_nanos() as u64
    }

    pub fn go_to(&self, instant: u64) {
        self.clock.set(Duration::from_nanos(instant));
    }

    /// The instant at which a wait that starts now ends.
    pub fn after(&self, wait: Option<Duration>) -> u64 {
        wait.map_or(NEVER, |wait| self.now().saturating_add(wait.as_nanos() as u64))
    }

    pub fn note(&mut self, what: impl std::fmt::Display) {
        self.trace.push(format!("{:>22}  {what}", format!("@{:?}", self.clock.now())));
    }

    /// Notes a decision, which later lines call by the number that this returns.
    pub fn record(&mut self, verb: &str, key: usize, cost: u64, decision: &Decision<'_>) -> usize {
        let number = self.trace.len();
        let (remaining, reset_after) = (decision.remaining(), decision.reset_after());
        let (answer, wait) = match decision.allowed() {
            true => ("goes after", Some(decision.wait())),
            false => ("refused for", decision.retry_after()),
        };
        let text = |wait: Option<Duration>| wait.map_or("ever".into(), |it| format!("{it:?}"));
        self.note(format_args!(
            "#{number} key {key} {verb} {cost}: {answer} {}, {remaining} left, reset in {}",
            text(wait),
            text(reset_after),
        ));
        self.edge = self.after(wait.filter(|it| !it.is_zero()).or(reset_after));
        number
    }

    /// One of `mix`, by weight.
    pub fn op(&mut self, mix: &[(Op, usize)]) -> Op {
        let mut ops = mix.iter().flat_map(|&(op, weight)| std::iter::repeat_n(op, weight));
        match ops.nth(self.rng.usize(..mix.iter().map(|it| it.1).sum::<usize>())).unwrap() {
            Op::Reserve if !self.config.takes_reservations() => Op::Decide,
            op => op,
        }
    }

    /// A cost on the scale of the limits. Unless it is 1 or 2, it drains within about a month.
    pub fn cost(&mut self) -> u64 {
        let capacity = self.config.capacity();
        let cost = match self.rng.u8(..40) {
            0 => 0,
            1 => capacity + 1,
            2..=4 if self.grain < 10 => capacity,
            5..=11 => 1,
            _ => self.rng.u64(1..=capacity.div_ceil(self.grain)),
        };
        let smooth = self.config.limits.iter().filter(|it| it.algorithm.name().contains("smooth"));
        smooth.map(|limit| limit.rate.cost_for(30 * DAY).max(2)).fold(cost, u64::min)
    }

    /// A length of time on the scale of the limits.
    pub fn span(&mut self) -> u64 {
        let rate = self.rng.choice(&self.config.limits).unwrap().rate;
        let cost = self.cost().max(1);
        let span = match self.rng.u8(..20) {
            0 => self.rng.u64(..=2),
            1 if self.grain < 10 => rate.period,
            2..=5 => self.rng.u64(..=2 * rate.period / self.grain),
            6..=11 => rate.time_for(cost),
            _ => self.rng.u64(..=rate.time_for(cost)),
        };
        span.min(2 * YEAR)
    }

    /// Moves the clock on: by a span, to within a nanosecond of an edge, or rarely by years.
    pub fn advance(&mut self) {
        let now = self.now();
        let next = match self.rng.u16(..200) {
            0 => self.rng.u64(now..=END),
            1..=50 if (now + 1..now + YEAR).contains(&self.edge) => {
                self.edge + self.rng.u64(..3) - 1
            }
            _ => now + self.span(),
        };
        self.go_to(next.min(END));
    }

    /// Gives `limiters` other rates.
    pub fn set_rate(&mut self, limiters: &[&Limiter]) {
        let next = self.config.retuned(&mut self.rng);
        self.note(format_args!("set_rate {:?}, burst {:?}", next.rates(), next.options.burst));
        limiters.iter().for_each(|limiter| next.apply(&self.config, limiter));
        self.config = next;
    }

    /// Takes one of `held` out, most often a recent one.
    pub fn pick<T>(&mut self, held: &mut Vec<T>) -> Option<T> {
        let reach = held.len().min(self.rng.choice([1, 3, 8, usize::MAX]).unwrap());
        (reach > 0).then(|| held.remove(held.len() - self.rng.usize(1..=reach)))
    }

    /// What a call of `cost` is settled down to: nothing, or any part of it.
    pub fn lower_cost(&mut self, cost: u64) -> u64 {
        if self.rng.bool() { 0 } else { self.rng.u64(..=cost) }
    }

    pub fn max_wait(&mut self) -> Option<Duration> {
        (self.rng.u8(..4) == 0).then(|| Duration::from_nanos(self.span()))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (trace, seed) = (self.trace.join("\n"), self.seed);
            eprintln!("{trace}\nfailed at {:?}", self.clock.now());
            eprintln!("to play it again: RILLGATE_SEEDS={seed}..{}", seed + 1);
        }
    }
}
