//! Seeded random calls, made on a limiter in memory and on one on Redis.
//!
//! A failure prints its seed and every step. `RILLGATE_SEEDS=17..18` plays one seed again.

use std::time::Duration;

use rillgate::Algorithm::{self, *};
use rillgate::{Call, Decision, Limiter, ManualClock, OnStoreError};

use crate::config::{LEAST_SLIDING_CAP, Limit, YEAR};
use crate::play::{END, Op, Run, call, runs};
use crate::server::Server;
use crate::traces_doubt::Doubt;

/// The Unix time of a day in 2027, in nanoseconds.
pub const TODAY: u64 = 1_799_000_000_123_456_789;

const KEYS: usize = 3;

const MIX: &[(Op, usize)] = &[
    (Op::Advance, 30),
    (Op::Rewind, 3),
    (Op::Decide, 30),
    (Op::Reserve, 10),
    (Op::Charge, 3),
    (Op::Settle, 16),
    (Op::Pause, 1),
    (Op::Reset, 2),
    (Op::SetRate, 2),
];

macro_rules! answers_as_in_memory {
    ($($test:ident: $algorithm:ident),+) => {$(
        #[test]
        fn $test() {
            play($algorithm);
        }
    )+};
}

answers_as_in_memory!(
    sliding_window_answers_as_in_memory: SlidingWindow,
    sliding_log_answers_as_in_memory: SlidingLog,
    sliding_counter_answers_as_in_memory: SlidingCounter,
    fixed_window_answers_as_in_memory: FixedWindow,
    token_bucket_answers_as_in_memory: TokenBucket,
    leaky_bucket_answers_as_in_memory: LeakyBucket,
    smooth_bursty_answers_as_in_memory: SmoothBursty,
    smooth_warming_up_answers_as_in_memory: SmoothWarmingUp
);

fn play(algorithm: Algorithm) {
    let (server, mut played, mut whole) = (Server::redis(), 0, 0);
    for mut run in runs(algorithm, 16) {
        let clocks = [(); 2].map(|()| ManualClock::new());
        let zero = run.rng.choice([0, TODAY, 50 * YEAR]).unwrap();
        run.note(format_args!("the limiters' clocks are {zero} ns ahead"));
        clocks.iter().for_each(|clock| clock.advance_ns(zero + run.now()));
        if algorithm == FixedWindow {
            // On Redis, a period is whole microseconds.
            for Limit { rate, .. } in &mut run.config.limits {
                rate.period = rate.period.next_multiple_of(1000);
            }
            run.note(run.config.rates());
        }
        let [here, there] =
            clocks.each_ref().map(|it| run.config.builder().clock(it).max_keys(100));
        let there = there.store(&server.url()).name(&played.to_string());
        let limiters =
            [here, there.on_store_error(OnStoreError::Raise)].map(|it| it.build().unwrap());
        let (doubt, since) = (Doubt::new(&run.config, run.now()), run.now());
        let mut pair = Pair { run, clocks, zero, limiters: &limiters, doubt, since, held: vec![] };
        whole += usize::from((0..150).all(|_| pair.step()));
        played += 1;
    }
    assert!(played < 10 || whole * 10 >= played * 7, "only {whole} of {played} ran to the end");
}

/// Two calls that were admitted and have not been settled.
struct Held<'a> {
    id: usize,
    key: usize,
    cost: u64,
    decisions: [Decision<'a>; 2],
}

/// Wherever there are two of something, the one in memory is first.
struct Pair<'a> {
    run: Run,
    /// They are `zero` ahead of the run's.
    clocks: [ManualClock; 2],
    zero: u64,
    limiters: &'a [Limiter; 2],
    doubt: Doubt,
    /// When the rate was last set.
    since: u64,
    held: Vec<Held<'a>>,
}

impl<'a> Pair<'a> {
    fn go_to(&self, instant: u64) {
        self.run.go_to(instant);
        self.clocks.iter().for_each(|clock| clock.set(Duration::from_nanos(self.zero + instant)));
    }

    /// Asks Redis at another instant.
    fn at<T>(&self, instant: u64, work: impl FnOnce() -> T) -> T {
        self.clocks[1].set(Duration::from_nanos(self.zero + instant));
        let result = work();
        self.go_to(self.run.now());
        result
    }

    fn calls(&self, key: usize, cost: u64) -> [Call<'a>; 2] {
        self.limiters.each_ref().map(|limiter| call(limiter, key, cost))
    }

    /// False ends the run: the two have rightly parted at an edge, or a debt is past the range.
    fn step(&mut self) -> bool {
        let (mut key, cost) = (self.run.rng.usize(..KEYS), self.run.cost());
        match self.run.op(MIX) {
            Op::Advance => {
                self.run.advance();
                self.go_to(self.run.now());
            }
            // In memory a key that is new starts from its slot's time, so only one in use goes back.
            Op::Rewind if self.decide(key, 1) => {
                let (now, span) = (self.run.now(), self.run.span());
                self.go_to(now.saturating_sub(span).max(self.since));
                self.decide(key, cost);
                self.go_to(now);
            }
            Op::Decide | Op::TryAcquire => _ = self.decide(key, cost),
            Op::Reserve if !self.reserve(key, cost) => return false,
            Op::Charge if self.can_owe(key, cost) => {
                self.keep("charge", key, cost, self.calls(key, cost).map(Call::charge));
            }
            Op::Rewind | Op::Reserve | Op::Charge => {}
            Op::Settle => key = self.settle().unwrap_or(key),
            Op::Pause => {
                let span = Duration::from_nanos(self.run.span());
                self.run.note(format_args!("key {key} pause {span:?}"));
                self.calls(key, 1).into_iter().for_each(|call| call.pause(span));
            }
            Op::Reset if self.run.rng.u8(..3) == 0 => {
                self.run.note("clear");
                self.limiters.iter().for_each(Limiter::clear);
                self.held.clear();
            }
            Op::Reset => {
                self.run.note(format_args!("key {key} reset"));
                self.calls(key, 1).into_iter().for_each(Call::reset);
                self.held.retain(|held| held.key != key);
            }
            Op::SetRate => {
                self.run.set_rate(&self.limiters.each_ref());
                self.since = self.run.now();
                self.doubt.set_rate(&self.run.config, self.since);
            }
        }
        let seen = self.calls(key, cost).map(Call::peek);
        self.compare(key, &seen);
        self.check_consistency(self.calls(key, cost)[1], &seen[1]);
        let is_smooth =
            matches!(self.run.config.limits[0].algorithm, SmoothBursty | SmoothWarmingUp);
        !is_smooth || seen[0].limits().all(|it| self.run.after(it.reset_after) < END)
    }

    /// The instant at which a wait ends, as far as the stated uptime goes.
    fn end_of(&self, wait: Option<Duration>) -> u64 {
        wait.map_or(END + 1, |it| self.run.now().saturating_add(it.as_nanos() as u64).min(END + 1))
    }

    #[track_caller]
    fn assert_near(&self, what: &str, waits: [Option<Duration>; 2], tolerance: u64) {
        let [here, there] = waits.map(|wait| self.end_of(wait));
        assert!(here.abs_diff(there) <= tolerance, "{what}: {waits:?} differ by over {tolerance}");
    }

    fn compare(&mut self, key: usize, decisions: &[Decision<'_>; 2]) {
        let [here, there] = decisions;
        assert!(!here.degraded() && !there.degraded());
        assert_eq!(here.limits().len(), there.limits().len());
        let mut widest = 0;
        for (part, pair) in here.limits().zip(there.limits()).map(<[_; 2]>::from).enumerate() {
            self.doubt.see_debt(part, pair[0].reset_after);
            let tolerance = self.doubt.tolerance(part);
            widest = widest.max(tolerance);
            assert_eq!(pair[0].limit, pair[1].limit);
            self.assert_near("retry_after", pair.map(|it| it.retry_after), tolerance);
            self.assert_near("reset_after", pair.map(|it| it.reset_after), tolerance);
            let [mine, its] = pair.map(|it| it.remaining);
            if its < mine {
                let later = self.run.now().saturating_add(tolerance).min(2 * END);
                let later = self.at(later, || self.calls(key, 1)[1].peek());
                assert!(later.limits().nth(part).unwrap().remaining >= mine, "{pair:?}");
            } else {
                let Limit { algorithm, rate } = self.run.config.limits[part];
                let refills = if algorithm.is_window() { 0 } else { rate.cost_for(tolerance) + 1 };
                assert!(its - mine <= refills, "{pair:?}");
            }
        }
        self.assert_near("the retry", decisions.each_ref().map(Decision::retry_after), widest);
        self.assert_near("the wait", decisions.each_ref().map(|it| Some(it.wait())), widest);
    }

    /// Redis's answers agree with each other to the nanosecond, wherever a double can count those.
    fn check_consistency(&self, call: Call<'_>, seen: &Decision<'_>) {
        let (remaining, ready) = (seen.remaining(), self.end_of(seen.retry_after()));
        let (now, blur) = (self.run.now(), self.doubt.blur().min(YEAR));
        let algorithm = self.run.config.limits[0].algorithm;
        assert_eq!(seen.allowed(), seen.retry_after() == Some(Duration::ZERO));
        assert_eq!(remaining >= 1, call.cost(1).peek().allowed(), "{seen:?}");
        if remaining > 1 && (algorithm.is_window() || algorithm == TokenBucket) {
            // With hours of debt, a token that is due this very nanosecond may be counted or not.
            let blur = blur + u64::from(!algorithm.is_window() && self.doubt.longest() > 4e12);
            let fits = |instant, cost| self.at(instant, || call.cost(cost).peek().allowed());
            assert!(fits(now + blur, remaining), "{seen:?}");
            assert!(blur > 0 || !fits(now, remaining + 1), "{seen:?}");
        }
        if !seen.allowed() && ready <= END {
            assert!(self.at(ready + blur, || call.peek().allowed()), "refused at {ready}");
            let before = ready.saturating_sub(1 + blur).max(now);
            assert!(!self.at(before, || call.peek().allowed()), "admitted before {ready}");
        }
    }

    fn keep(&mut self, verb: &str, key: usize, cost: u64, decisions: [Decision<'a>; 2]) {
        let id = self.run.record(verb, key, cost, &decisions[1]);
        assert_eq!(decisions[0].allowed(), decisions[1].allowed());
        if decisions[0].allowed() {
            self.doubt.take(decisions[0].wait().abs_diff(decisions[1].wait()));
        }
        self.compare(key, &decisions);
        self.held.extend(decisions[0].allowed().then_some(Held { id, key, cost, decisions }));
    }

    /// Whether both admitted it. A call that falls between their instants is not made.
    fn decide(&mut self, key: usize, cost: u64) -> bool {
        let seen = self.calls(key, cost).map(Call::peek);
        if seen[0].allowed() == seen[1].allowed() {
            self.keep("decide", key, cost, self.calls(key, cost).map(Call::decide));
        } else {
            self.compare(key, &seen);
        }
        seen.iter().all(Decision::allowed)
    }

    fn reserve(&mut self, key: usize, cost: u64) -> bool {
        let (max_wait, calls) = (self.run.max_wait(), self.calls(key, cost));
        if calls[1].peek().retry_after().is_some_and(|wait| self.end_of(Some(wait)) > END) {
            return true;
        }
        let decisions = calls.map(|call| call.reserve(max_wait).unwrap());
        if decisions[0].allowed() != decisions[1].allowed() {
            let widest = (0..self.run.config.limits.len()).map(|it| self.doubt.tolerance(it)).max();
            let waits = decisions.each_ref().map(Decision::retry_after);
            self.assert_near("the time to book", waits, widest.unwrap());
            return false;
        }
        self.keep(&format!("reserve (max_wait {max_wait:?})"), key, cost, decisions);
        true
    }

    /// Whether every window in memory can still count a debt that is `cost` higher.
    fn can_owe(&self, key: usize, cost: u64) -> bool {
        let spare = |limit: u64| LEAST_SLIDING_CAP.saturating_sub(limit).max(limit / 4);
        self.run.config.takes_reservations()
            || (self.calls(key, 1)[0].peek().limits())
                .all(|it| it.remaining > 0 && cost <= it.remaining + spare(it.limit))
    }

    /// Settles some call, and returns its key.
    fn settle(&mut self) -> Option<usize> {
        let Held { id, key, cost, decisions } = self.run.pick(&mut self.held)?;
        let extra = self.run.cost();
        let is_upward = self.run.rng.u8(..5) == 0 && self.can_owe(key, extra);
        let real = if is_upward { cost + extra } else { self.run.lower_cost(cost) };
        self.run.note(format_args!("settle #{id} from {cost} to {real}"));
        decisions.into_iter().for_each(|decision| decision.settle(real));
        self.doubt.settle(self.run.now());
        // In memory, refunding a warming limiter's last call can make the one before it the last.
        if self.run.config.limits[0].algorithm == SmoothWarmingUp {
            self.held.retain(|held| held.key != key);
        }
        Some(key)
    }
}
