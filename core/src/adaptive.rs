//! A concurrency limit that finds a service's capacity from how its calls go.
//!
//! Results are gathered in *rounds*, each of calls admitted since the last ended. The caller whose
//! result completes a round starts the next, then works out the new limit. One that stops in
//! between costs a round's adjustment and nothing else.
//!
//! The gradient compares a round's mean latency to the service's latency with no queue. A running
//! average would creep up under overload, and a lowest-ever would never learn that the service has
//! become slower. So when the limit is being reached, it is now and then halved for a round, and
//! again for as long as that makes calls faster, and the latency found there is the baseline.
//! That *search* comes sooner when the baseline is in doubt: after the limit has fallen far, when
//! calls are much faster than it, and after a search that moved it.

use core::borrow::Borrow;
use core::time::Duration;

use crate::breaker::{OptionError, Verdict};
use crate::config::nanoseconds;
use crate::sync::Word;

/// The highest limit.
pub const MAX_LIMIT: u32 = 100_000;

/// The fewest results that a gradient is judged on.
const MIN_ROUND: u64 = 128;

/// How many rounds pass between searches for the baseline, while the limit is steady.
const SEARCH_EVERY: u64 = 50;

/// How many rounds pass before a search that moved the baseline far is repeated.
const SEARCH_AGAIN: u64 = 8;

/// One permit, in a limit's fixed point.
const ONE: u64 = 1 << 8;

/// The longest latency that is told from a longer one: 18 minutes.
const MAX_LATENCY: u64 = (1 << 40) - 1;

/// How a limit moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Shrinks as latency rises past 1.3 times that of an unloaded service, or as calls fail.
    #[default]
    Gradient,
    /// Grows by one for each limit's worth of successes, and shrinks by a tenth on a failure.
    Aimd,
}

/// An adaptive limit's options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AdaptiveOptions {
    /// How the limit moves.
    pub method: Method,
    /// Where it starts.
    pub initial: u32,
    /// The least that it can be.
    pub min: u32,
    /// The most that it can be.
    pub max: u32,
    /// A call that takes longer than this counts as a failure.
    pub slow_after: Option<Duration>,
}

impl AdaptiveOptions {
    /// A gradient that starts at 20 and stays between 1 and 1000.
    pub const DEFAULT: Self =
        Self { method: Method::Gradient, initial: 20, min: 1, max: 1000, slow_after: None };
}

/// One call's result.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// [`Adaptive::round`] when the call was admitted.
    pub round: u64,
    /// How many permits were held then, its own included.
    pub held: u64,
    /// How long it took, in nanoseconds.
    pub latency: u64,
    /// How it ended. A failure is one that overload could cause.
    pub verdict: Verdict,
}

/// Defines a struct of integers that is packed into a word, its first field lowest.
macro_rules! packed {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $bits:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        struct $name { $($(#[$note])* $field: u64,)* }

        impl $name {
            fn unpack(mut word: u128) -> Self {
                let mut next = |bits: u32| {
                    let field = word as u64 & ((1 << bits) - 1);
                    word >>= bits;
                    field
                };
                Self { $($field: next($bits),)* }
            }

            /// A field that is too large is held to its largest value.
            fn pack(self) -> u128 {
                let fields = [$((self.$field, $bits),)*].into_iter().rev();
                fields.fold(0, |word, (field, bits): (u64, u32)| {
                    word << bits | u128::from(field.min((1 << bits) - 1))
                })
            }
        }
    };
}

packed! {
    /// The results so far under the present limit.
    Round {
        number: 12,
        results: 20,
        failed: 20,
        /// The most permits that were held.
        peak: 18,
        /// The sum of the successes' latencies.
        latency: 58,
    }
}

packed! {
    /// What the rounds so far have shown. All zeros is the start.
    Estimate {
        /// In units of [`ONE`].
        limit: 28,
        /// The latency with no queue.
        baseline: 40,
        /// The last round's latency.
        previous: 40,
        /// How many times the limit is halved, during a search.
        halvings: 5,
        until_search: 8,
    }
}

/// What an adaptive limit has found out. All zeros is the start.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Findings {
    round: Word,
    estimate: Word,
}

/// An adaptive limit. Feed it each call's result, and use its limit as a semaphore's capacity.
#[derive(Debug)]
pub struct Adaptive<F = Findings> {
    findings: F,
    options: AdaptiveOptions,
}

impl AdaptiveOptions {
    /// Says what is wrong, if anything is.
    pub const fn check(&self) -> Result<(), OptionError> {
        Err(OptionError(if self.min == 0 || self.min > self.max {
            "min is out of range: write a whole number from 1 to max"
        } else if self.max > MAX_LIMIT {
            "max is out of range: write 100000 or less"
        } else if self.initial < self.min || self.initial > self.max {
            "initial is out of range: write a whole number from min to max"
        } else {
            return Ok(());
        }))
    }
}

impl Adaptive {
    /// Checks the options, and starts at the initial limit.
    #[cfg(not(rillgate_loom))]
    pub const fn new(options: AdaptiveOptions) -> Result<Self, OptionError> {
        match options.check() {
            Ok(()) => {
                Ok(Self::over(Findings { round: Word::new(), estimate: Word::new() }, options))
            }
            Err(error) => Err(error),
        }
    }

    /// Checks the options, and starts at the initial limit.
    #[cfg(rillgate_loom)]
    pub fn new(options: AdaptiveOptions) -> Result<Self, OptionError> {
        options.check().map(|()| Self::over(Findings::default(), options))
    }
}

impl<F: Borrow<Findings>> Adaptive<F> {
    /// A limit whose findings are kept elsewhere, with options that have been
    /// [checked](AdaptiveOptions::check).
    pub const fn over(findings: F, options: AdaptiveOptions) -> Self {
        Self { findings, options }
    }

    #[inline]
    fn findings(&self) -> &Findings {
        self.findings.borrow()
    }

    /// The options.
    pub const fn options(&self) -> &AdaptiveOptions {
        &self.options
    }

    /// The limit now.
    #[inline]
    pub fn limit(&self) -> u64 {
        self.limit_of(self.estimate(self.findings().estimate.load()))
    }

    /// Which round a call admitted now belongs to.
    #[inline]
    pub fn round(&self) -> u64 {
        Round::unpack(self.findings().round.load()).number
    }

    /// Moves the limit to `limit`, or as near as the options allow. It goes on adapting from there.
    pub fn set_limit(&self, limit: u64) {
        let limit = self.clamp(limit.saturating_mul(ONE));
        self.findings()
            .estimate
            .update(|word| Some(Estimate { limit, halvings: 0, ..Estimate::unpack(word) }.pack()));
    }

    /// Takes a call's result, and says whether the limit may have changed.
    pub fn record(&self, sample: Sample) -> bool {
        let is_slow = self.options.slow_after.is_some_and(|it| sample.latency > nanoseconds(it));
        let is_failed = sample.verdict == Verdict::Failure || is_slow;
        loop {
            let (seen, limit) = (self.findings().round.load(), self.limit());
            let mut round = Round::unpack(seen);
            // A timeout outlasts its round, so a gradient counts a failure whenever it comes.
            let is_always_counted = is_failed && self.options.method == Method::Gradient;
            if round.number != sample.round && !is_always_counted
                || sample.verdict == Verdict::Ignored
            {
                return false;
            }
            round.results += 1;
            round.failed += u64::from(is_failed);
            round.peak = round.peak.max(sample.held);
            round.latency += if is_failed { 0 } else { sample.latency.min(MAX_LATENCY) };
            let is_complete = match self.options.method {
                Method::Gradient => round.results >= MIN_ROUND.max(2 * limit),
                Method::Aimd => round.results >= limit || is_failed,
            };
            // AIMD disowns the calls in flight only when it cuts, so that a burst is one cut.
            let step = u64::from(self.options.method == Method::Gradient || is_failed);
            let fresh = Round { number: (round.number + step) % (1 << 12), ..Round::default() };
            if self.findings().round.replace(seen, if is_complete { fresh } else { round }.pack()) {
                if is_complete {
                    self.findings()
                        .estimate
                        .update(|word| Some(self.adjust(self.estimate(word), round).pack()));
                }
                return is_complete;
            }
        }
    }

    #[inline]
    fn estimate(&self, word: u128) -> Estimate {
        let initial =
            Estimate { limit: u64::from(self.options.initial) * ONE, ..Estimate::default() };
        if word == 0 { initial } else { Estimate::unpack(word) }
    }

    #[inline]
    fn limit_of(&self, estimate: Estimate) -> u64 {
        ((estimate.limit / ONE) >> estimate.halvings).max(self.options.min.into())
    }

    fn clamp(&self, limit: u64) -> u64 {
        limit.max(u64::from(self.options.min) * ONE).min(u64::from(self.options.max) * ONE)
    }

    fn adjust(&self, estimate: Estimate, round: Round) -> Estimate {
        // A limit that is not half used has not been tested, so it does not grow.
        let is_tested = 2 * round.peak * ONE >= estimate.limit;
        let limit = estimate.limit;
        match self.options.method {
            Method::Gradient => self.follow_gradient(estimate, round, is_tested),
            Method::Aimd if round.failed > 0 => {
                Estimate { limit: self.clamp(limit * 9 / 10), ..estimate }
            }
            Method::Aimd => {
                Estimate { limit: self.clamp(limit + if is_tested { ONE } else { 0 }), ..estimate }
            }
        }
    }

    fn follow_gradient(&self, old: Estimate, round: Round, is_tested: bool) -> Estimate {
        let successes = round.results - round.failed;
        let Some(latency) = round.latency.checked_div(successes).map(|mean| mean.max(1)) else {
            return Estimate { limit: self.clamp(old.limit / 2), halvings: 0, ..old };
        };
        let mut next = Estimate { previous: latency, ..old };
        let may_halve = self.limit_of(old) > self.options.min.into();
        if old.halvings > 0 {
            let is_falling = 10 * latency < 8 * old.previous;
            let is_known = 4 * latency.abs_diff(old.baseline) <= old.baseline;
            if is_falling && !is_known && may_halve {
                return Estimate { halvings: old.halvings + 1, ..next };
            }
            // A small difference is mostly noise, so the two are averaged.
            let (baseline, until_search) = match is_known {
                true => (latency.midpoint(old.baseline), SEARCH_EVERY),
                false => (latency, SEARCH_AGAIN),
            };
            return Estimate { baseline, until_search, halvings: 0, ..next };
        }
        next.baseline = match old.baseline {
            0 => latency,
            // At the least limit there is no queue left to blame.
            _ if !may_halve => latency,
            baseline => baseline - baseline.saturating_sub(latency) / 8,
        };
        let is_search_due = old.until_search == 0 || 5 * latency < 4 * old.baseline;
        let is_reached = round.peak >= self.limit_of(old);
        if is_search_due && is_reached && may_halve {
            return Estimate { halvings: 1, ..next };
        }
        let gradient = (13 * ONE * next.baseline / (10 * latency)).min(ONE);
        let gradient = (gradient * successes).checked_div(round.results).unwrap_or(0).max(ONE / 2);
        let is_unloaded = round.failed == 0 && 20 * latency <= 21 * next.baseline;
        let headroom = match is_tested {
            // The limit is all that holds calls back, as after an outage.
            true if is_reached && is_unloaded => (old.limit / 2).max(2 * ONE),
            true => ((old.limit * ONE).isqrt() / 2).max(ONE / 2),
            false => 0,
        };
        // Half way to the target, so that one noisy round does little.
        let target = old.limit * gradient / ONE + headroom;
        let limit = self.clamp(old.limit.midpoint(target));
        // A service that has become slower looks overloaded however low the limit goes. So each 1%
        // that it falls brings the search a round nearer, and each 1% that it rises undoes that.
        let percent = (100 * limit + old.limit / 2).checked_div(old.limit).unwrap_or(100);
        let latest = match old.until_search {
            // A search that is this near is not put off.
            rounds @ ..=SEARCH_AGAIN => rounds.saturating_sub(1),
            _ => SEARCH_EVERY,
        };
        let until_search = (old.until_search + percent).saturating_sub(100 + 1).min(latest);
        Estimate { limit, until_search, ..next }
    }
}
