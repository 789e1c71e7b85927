//! A discrete-event simulation of a service behind a semaphore, on the manual clock.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use rillgate::{AdaptiveBuilder, ManualClock, Permit, Semaphore};

/// How the time that a worker spends on a call varies.
#[derive(Clone, Copy, Debug)]
pub enum Noise {
    Constant,
    Exponential,
}

/// Workers that take calls from one queue, oldest first, and the calls that are sent to them.
#[derive(Clone, Copy, Debug)]
pub struct Service {
    pub workers: usize,
    /// The mean time that a worker spends on a call, which is the unloaded latency.
    pub work: Duration,
    pub noise: Noise,
    /// Calls per second, which arrive at random.
    pub arrivals: f64,
    /// A call that takes longer than this, queueing included, is reported as a failure.
    pub deadline: Duration,
}

impl Service {
    /// Workers that take 10 ms a call, and are sent `load` times what they can do.
    pub fn new(workers: usize, noise: Noise, load: f64) -> Self {
        let (work, arrivals) = (Duration::from_millis(10), load * workers as f64 * 100.0);
        Self { workers, work, noise, arrivals, deadline: Duration::MAX }
    }
}

/// What a stretch of time showed.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    /// The work that went into successes, as a share of what the workers can do. Counting work
    /// and not calls leaves out the luck of drawing short ones.
    pub throughput: f64,
    /// The mean latency, as a multiple of the unloaded one.
    pub latency: f64,
    /// The share of arrivals that were refused.
    pub refused: f64,
}

impl Figures {
    /// The worse of each figure.
    pub fn worst(self, other: Self) -> Self {
        Self {
            throughput: self.throughput.min(other.throughput),
            latency: self.latency.max(other.latency),
            refused: self.refused.max(other.refused),
        }
    }
}

struct Call {
    permit: Permit<'static>,
    admitted: Duration,
}

pub struct Simulation {
    semaphore: Semaphore,
    clock: ManualClock,
    random: fastrand::Rng,
    queue: VecDeque<Call>,
    /// Calls and their work, by when they end and then by when they started.
    running: BTreeMap<(Duration, u64), (Call, Duration)>,
    started: u64,
}

impl Simulation {
    pub fn new(builder: AdaptiveBuilder, seed: u64) -> Self {
        let clock = ManualClock::new();
        Self {
            semaphore: builder.clock(&clock).build().unwrap(),
            clock,
            random: fastrand::Rng::with_seed(seed),
            queue: VecDeque::new(),
            running: BTreeMap::new(),
            started: 0,
        }
    }

    /// Runs `service` for `span`, with the calls that the last run left in it.
    pub fn run(&mut self, service: Service, span: Duration) -> Figures {
        let (end, gap) =
            (self.clock.now() + span, Duration::from_secs(1).div_f64(service.arrivals));
        let (mut arrived, mut refused, mut ended, mut useful) = (0, 0, 0, Duration::ZERO);
        let (mut arrival, mut waited) = (self.clock.now() + self.around(gap), Duration::ZERO);
        while arrival < end {
            self.start_calls(service);
            if let Some(first) = self.running.first_entry().filter(|it| it.key().0 <= arrival) {
                let ((now, _), (Call { permit, admitted }, work)) = first.remove_entry();
                self.clock.set(now);
                ended += 1;
                waited += now - admitted;
                if now - admitted > service.deadline {
                    permit.fail();
                } else {
                    useful += work;
                    permit.release();
                }
            } else {
                self.clock.set(arrival);
                arrived += 1;
                match self.semaphore.try_acquire().map(Permit::into_owned) {
                    Some(permit) => self.queue.push_back(Call { permit, admitted: arrival }),
                    None => refused += 1,
                }
                arrival += self.around(gap);
            }
        }
        Figures {
            throughput: useful.div_duration_f64(span) / service.workers as f64,
            latency: waited.div_duration_f64(service.work) / f64::from(ended),
            refused: f64::from(refused) / f64::from(arrived),
        }
    }

    fn start_calls(&mut self, service: Service) {
        while self.running.len() < service.workers
            && let Some(call) = self.queue.pop_front()
        {
            let work = match service.noise {
                Noise::Constant => service.work,
                Noise::Exponential => self.around(service.work),
            };
            self.started += 1;
            self.running.insert((self.clock.now() + work, self.started), (call, work));
        }
    }

    /// An exponentially distributed time.
    fn around(&mut self, mean: Duration) -> Duration {
        mean.mul_f64(-(1.0 - self.random.f64()).ln())
    }
}
