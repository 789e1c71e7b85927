//! The headers that tell a client where it stands.

use std::cmp::Reverse;
use std::io::Write;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use rillgate_core::{Policy, Rate};
use smallvec::SmallVec;

use crate::limits::lowest_terms;
use crate::{ConfigError, Limiter, Standing};

/// The largest number in a structured field.
const MAX_INTEGER: u64 = 999_999_999_999_999;

/// Which headers a limiter's responses have. A refusal has `Retry-After` in every case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Headers {
    /// `ietf`: `RateLimit` and `RateLimit-Policy`, as in drafts 8 to 10.
    #[default]
    Ietf,
    /// `x-ratelimit`: `X-RateLimit-Limit`, `-Remaining` and `-Reset`, which is in Unix time.
    XRateLimit,
    /// `spring`: the four of Spring Cloud Gateway.
    Spring,
    /// `none`.
    None,
}

impl FromStr for Headers {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        match &*text.trim().to_ascii_lowercase() {
            "ietf" => Ok(Self::Ietf),
            "x-ratelimit" => Ok(Self::XRateLimit),
            "spring" => Ok(Self::Spring),
            "none" => Ok(Self::None),
            _ => Err(ConfigError::new(format!(
                "headers is {text:?}: write \"ietf\", \"x-ratelimit\", \"spring\" or \"none\""
            ))),
        }
    }
}

/// A wait in whole seconds, rounded up.
#[inline]
pub(super) fn seconds(wait: Duration) -> u64 {
    (wait.as_secs() + u64::from(wait.subsec_nanos() > 0)).min(MAX_INTEGER)
}

/// A rate as a whole count in whole seconds: as written if it can be, and otherwise in lowest terms.
fn quota(rate: Rate) -> (u64, u64) {
    let period = rate.period();
    if rate.is_whole() && period.subsec_nanos() == 0 {
        return (rate.count().min(MAX_INTEGER), period.as_secs());
    }
    let (count, nanoseconds) = rate.fraction();
    let (mut count, mut window) = lowest_terms(count, nanoseconds / 1_000_000_000);
    while count.max(window) > MAX_INTEGER.into() {
        (count, window) = (count / 10, window.div_ceil(10));
    }
    (count as u64, window as u64)
}

/// The wait that a client is told of: for its turn if it was refused, and otherwise for a full quota.
#[inline]
fn until_more(standing: &Standing) -> Option<Duration> {
    if standing.allowed { standing.reset_after } else { standing.retry_after }
}

/// Ranks first the refusal that lasts longest, and then the limit with least left.
#[inline]
fn tightness(standing: &Standing) -> impl Ord + use<> {
    let wait = Reverse(until_more(standing).unwrap_or(Duration::MAX));
    (standing.allowed.then_some(standing.remaining), wait)
}

/// What is said of a limiter's limits for as long as their rates stay.
#[derive(Clone)]
pub(super) struct Labels {
    policies: Vec<Policy>,
    /// What stands before each limit's remaining count in `RateLimit`.
    leads: Vec<String>,
    policy_field: String,
}

impl Labels {
    /// A limit is called by its rate, after any `name`.
    pub fn new(limiter: &Limiter, name: Option<&str>) -> Self {
        let policies = limiter.policies();
        let label = |policy: &Policy| {
            let text = match name {
                None => policy.rate().to_string(),
                Some(name) if policies.len() == 1 => name.to_owned(),
                Some(name) => format!("{name}-{}", policy.rate()),
            };
            let is_plain = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\' | ',' | ';');
            format!(
                "\"{}\"",
                String::from_iter(text.chars().map(|c| if is_plain(c) { c } else { '_' }))
            )
        };
        let names = Vec::from_iter(policies.iter().map(label));
        let item = |(name, policy): (&String, &Policy)| {
            let (count, window) = quota(policy.rate());
            format!("{name};q={count};w={window}")
        };
        let policy_field = Vec::from_iter(names.iter().zip(&policies).map(item)).join(", ");
        let lead = |(index, name)| format!("{}{name};r=", if index == 0 { "" } else { ", " });
        Self { policies, leads: names.iter().enumerate().map(lead).collect(), policy_field }
    }

    #[inline]
    pub fn is_of(&self, limiter: &Limiter) -> bool {
        limiter.0.gates.iter().zip(&self.policies).all(|(gate, policy)| gate.has_setting(policy))
    }

    /// Gives `write` each header's lower-case name and its value.
    #[inline]
    pub fn write(
        &self,
        style: Headers,
        standings: &[Standing],
        cost: u64,
        mut write: impl FnMut(&'static str, &[u8]),
    ) {
        let mut digits = itoa::Buffer::new();
        let tightest = || standings.iter().zip(&self.policies).min_by_key(|(it, _)| tightness(it));
        // Not a closure, so that an adapter's `write` is compiled for each name.
        macro_rules! number {
            ($name:expr, $number:expr) => {
                write($name, digits.format($number).as_bytes())
            };
        }
        match style {
            Headers::Ietf => {
                // An item is longer than its policy's by two numbers of 15 digits at most.
                let room = self.policy_field.len() + 30 * self.leads.len();
                let mut field = SmallVec::from_buf([0; 128]);
                field.resize(room.max(128), 0);
                let mut rest = &mut field[..];
                let mut add = |text: &str| _ = rest.write(text.as_bytes());
                for (lead, standing) in self.leads.iter().zip(standings) {
                    add(lead);
                    add(digits.format(standing.remaining.min(MAX_INTEGER)));
                    if let Some(wait) = until_more(standing) {
                        add(";t=");
                        add(digits.format(seconds(wait)));
                    }
                }
                let unused = rest.len();
                write("ratelimit", &field[..field.len() - unused]);
                write("ratelimit-policy", self.policy_field.as_bytes());
            }
            Headers::XRateLimit => {
                let Some((tightest, _)) = tightest() else { return };
                number!("x-ratelimit-limit", tightest.limit);
                number!(REMAINING, tightest.remaining);
                if let (Some(wait), Ok(now)) =
                    (until_more(tightest), SystemTime::UNIX_EPOCH.elapsed())
                {
                    number!("x-ratelimit-reset", seconds(now + wait));
                }
            }
            Headers::Spring => {
                let Some((tightest, policy)) = tightest() else { return };
                let (count, window) = quota(policy.rate());
                number!(REMAINING, tightest.remaining);
                number!("x-ratelimit-replenish-rate", count.div_ceil(window));
                number!("x-ratelimit-burst-capacity", tightest.limit);
                number!("x-ratelimit-requested-tokens", cost);
            }
            Headers::None => {}
        }
    }
}

/// The header by which two limiters on one response find which is tighter.
pub(super) const REMAINING: &str = "x-ratelimit-remaining";
