//! A name's control record: what holds for all its keys, on every host.
//!
//! It changes seldom, so it is changed here and put in place by a compare-and-swap on its version.
//! The script never looks further into it than that. It is little-endian 64-bit words: the fields
//! in order, and for each limit its setting and its level.

use rillgate_core::Policy;

use super::plan;

const HEAD: usize = 9;
const PER_LIMIT: usize = 5;

/// A control record lives for this long after its last use, at least, in milliseconds.
const DAY: u64 = 86_400_000;

/// The time of a reply.
#[derive(Clone, Copy, Default)]
pub struct Time {
    /// The server's, in microseconds.
    pub real: u64,
    /// On the limiter's clock, in nanoseconds.
    pub now: u64,
}

#[derive(Clone, Debug)]
pub struct Control {
    pub version: u64,
    /// The hash of the setting that was last opened with, and the server's time of that opening.
    pub declared: u64,
    pub declared_at: u64,
    /// The first era, and the one that the last change of rate began. Eras and epochs only rise, also
    /// from a record that was lost to the next, since neither is behind the server's time.
    pub birth: u64,
    pub era: u64,
    /// A record from an earlier epoch has been cleared.
    pub epoch: u64,
    /// When the pause of every key ends.
    pub paused_until: u64,
    /// When the era began.
    pub since: u64,
    pub capacity: u64,
    /// Each limit, and how much had drained from it when the era began.
    pub limits: Vec<(Policy, f64)>,
    /// Whether each counts in time. That follows from how it was opened, and is not in the record.
    pub are_timed: Vec<bool>,
}

impl Control {
    /// The record of something that was made at `made`.
    pub fn first(policies: &[Policy], capacity: u64, declared: u64, made: Time) -> Self {
        Self {
            version: 0,
            declared,
            declared_at: made.real,
            birth: made.real,
            era: made.real,
            epoch: 0,
            paused_until: 0,
            since: made.now,
            capacity,
            limits: policies.iter().map(|policy| (*policy, plan::first_level(policy))).collect(),
            are_timed: policies.iter().map(plan::counts_time).collect(),
        }
    }

    /// Starts an era with a change to some limits, and keeps what every key has used.
    pub fn set_rates(&mut self, changes: impl IntoIterator<Item = (usize, Policy)>, time: Time) {
        let elapsed = time.now.saturating_sub(self.since);
        for ((policy, level), &is_timed) in self.limits.iter_mut().zip(&self.are_timed) {
            *level += plan::drains(policy, is_timed, elapsed);
        }
        (self.since, self.era) = (self.since + elapsed, time.real.max(self.era + 1));
        changes.into_iter().for_each(|(part, policy)| self.limits[part].0 = policy);
    }

    pub fn clear(&mut self, time: Time) {
        (self.epoch, self.paused_until) = (time.real.max(self.epoch + 1), 0);
    }

    /// For how many milliseconds it should be kept. It is renewed when half of that is left.
    pub fn life(&self, now: u64) -> u64 {
        let drained = self.limits.iter().map(|(policy, _)| policy.drain_time()).max().unwrap_or(0);
        // Without it, a long pause or debt that has been cleared would count again.
        let days = if self.epoch == 0 { 1 } else { 365 };
        2 * (drained.max(self.paused_until.saturating_sub(now)) / 1_000_000 + days * DAY)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let Self {
            version,
            declared,
            declared_at,
            birth,
            era,
            epoch,
            paused_until,
            since,
            capacity,
            ..
        } = *self;
        let head =
            [version, declared, declared_at, birth, era, epoch, paused_until, since, capacity];
        let limits = self.limits.iter();
        let limits =
            limits.flat_map(|(it, level)| it.setting().into_iter().chain([level.to_bits()]));
        head.into_iter().chain(limits).flat_map(u64::to_le_bytes).collect()
    }

    /// Reads the record of limits that have the shapes of `policies`, unless it is absent or damaged.
    pub fn from_bytes(bytes: &[u8], policies: &[Policy]) -> Option<Self> {
        let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        let (&head, rest) = words.split_first_chunk::<HEAD>()?;
        let [version, declared, declared_at, birth, era, epoch, paused_until, since, capacity] =
            head;
        let read = |(&[a, b, c, d, level], shape): (&[u64; PER_LIMIT], &Policy)| {
            // A bucket that counts in time may have been given a burst since.
            let fits = |it: &Policy| it.shape() == shape.shape() || plan::counts_time(shape);
            let policy = shape.with_setting([a, b, c, d]).ok().filter(fits)?;
            Some((policy, Some(f64::from_bits(level)).filter(|level| level.is_finite())?))
        };
        let limits = rest.as_chunks().0.iter().zip(policies).map(read).collect::<Option<_>>()?;
        let is_whole =
            bytes.len() == 8 * (HEAD + PER_LIMIT * policies.len()) && era.max(epoch) < 1 << 53;
        is_whole.then_some(Self {
            version,
            declared,
            declared_at,
            birth,
            era,
            epoch,
            paused_until,
            since,
            capacity,
            limits,
            are_timed: policies.iter().map(plan::counts_time).collect(),
        })
    }
}
