//! One limit for each key, in fixed storage.

use super::{FixedTable, Handle, Single};
use crate::limit::{Limit, Source};
use crate::slot::Alone;
use crate::sync::Word;
use crate::table::{self, Entry};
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
    table: FixedTable<CELLS, GROUPS>,
    booked: Word,
    source: S,
}

impl<S: Copy, const CELLS: usize> Single<S, CELLS> {
    /// A table that applies this limit to each key. If strangers choose the keys, make `secret`
    /// from a random number.
    pub const fn keyed<const GROUPS: usize>(&self, secret: Secret) -> Keyed<S, CELLS, GROUPS> {
        Keyed { table: FixedTable::new(secret), booked: Word::new(), source: self.source }
    }
}

impl<S, const CELLS: usize, const GROUPS: usize> Keyed<S, CELLS, GROUPS>
where
    for<'a> &'a S: Source,
{
    /// The limit of one key.
    #[inline]
    pub fn key(&self, key: impl AsKey) -> Handle<'_, &S, Entry<'_, FixedTable<CELLS, GROUPS>>> {
        let place = self.table.entry(key);
        Handle(Limit { source: &self.source, booked: Alone::bare(&self.booked), place })
    }

    /// Forgets every key.
    pub fn clear(&self) {
        table::clear(&self.table);
    }
}
