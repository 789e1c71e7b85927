//! One limit for each key, in fixed storage.

use super::{Handle, Single};
use crate::limit::{Limit, Source};
use crate::slot::Alone;
use crate::sync::{AtomicU64, Word};
use crate::table::{self, Entry, Group, Header, Memory, SLOTS};
use crate::{AsKey, Secret};

/// The same limit for each key, in a table of `4 × GROUPS` slots that never grows.
///
/// Give it about one group for every two keys that are live at once. Past that it works as any
/// full [`table`] does: some keys are refused early, and none gets more than its limit.
///
/// ```
/// use rillgate_core::{Keyed, Rate, Secret, TokenBucket, algorithm::Steady};
///
/// static SENSORS: Keyed<Steady, 0, 16> =
///     TokenBucket::new(Rate::per_second(1), 1).keyed(Secret::new(0x5eed));
///
/// assert!(SENSORS.key("door").try_acquire(0, 1));
/// assert!(!SENSORS.key("door").try_acquire(0, 1));
/// assert!(SENSORS.key(7).try_acquire(0, 1));
/// ```
#[derive(Debug)]
#[repr(C)]
pub struct Keyed<S, const CELLS: usize, const GROUPS: usize> {
    groups: [Group; GROUPS],
    floors: [Word; 4],
    header: Header,
    booked: Word,
    secret: Secret,
    source: S,
    cells: [[[AtomicU64; CELLS]; SLOTS]; GROUPS],
}

impl<S: Copy, const CELLS: usize> Single<S, CELLS> {
    /// A table that applies this limit to each key. If strangers choose the keys, make `secret`
    /// from a random number.
    pub const fn keyed<const GROUPS: usize>(&self, secret: Secret) -> Keyed<S, CELLS, GROUPS> {
        const { assert!(GROUPS > 0, "a table needs at least one group") };
        Keyed {
            groups: [const { Group::new() }; GROUPS],
            floors: [const { Word::new() }; 4],
            header: Header::new(),
            booked: Word::new(),
            secret,
            source: self.source,
            cells: [const { [const { [const { AtomicU64::new(0) }; CELLS] }; SLOTS] }; GROUPS],
        }
    }
}

impl<S, const CELLS: usize, const GROUPS: usize> Keyed<S, CELLS, GROUPS>
where
    for<'a> &'a S: Source,
{
    /// The limit of one key.
    #[inline]
    pub fn key(&self, key: impl AsKey) -> Handle<'_, &S, Entry<'_, Self>> {
        let place = Entry { memory: self, key: self.secret.hash(key) };
        Handle(Limit { source: &self.source, booked: Alone::bare(&self.booked), place })
    }

    /// Forgets every key.
    pub fn clear(&self) {
        table::clear(self);
    }
}

impl<S, const CELLS: usize, const GROUPS: usize> Memory for Keyed<S, CELLS, GROUPS> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn floors(&self) -> &[Word] {
        &self.floors
    }

    fn depth(&self) -> usize {
        1
    }

    fn max_depth(&self) -> usize {
        1
    }

    fn level(&self, _level: usize) -> &[Group] {
        &self.groups
    }

    fn grow(&self, _depth: usize) -> bool {
        false
    }

    fn ring(&self, _level: usize, slot: usize, tier: usize, _make: bool) -> &[AtomicU64] {
        match self.cells.as_flattened().get(slot) {
            Some(ring) if tier == 0 => ring,
            _ => &[],
        }
    }
}
