//! A ledger small enough to explore: a few records, and a table of four slots.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use rillgate_core::Key;
use rillgate_core::ledger::{Lease, Ledger, Record, Records};
use rillgate_core::slot::TIERS;
use rillgate_core::sync::Word;

use crate::table::Table;

/// The most that a key may hold.
pub const CAPACITY: u64 = 15;

/// The holder whose permits are reaped, and one that outlives it.
pub const VICTIM: u32 = 1;
pub const SURVIVOR: u32 = 2;

/// Records that cannot grow.
pub struct Shelf(Vec<Record>);

impl Records for Shelf {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn get(&self, index: usize) -> Option<&Record> {
        self.0.get(index)
    }

    fn grow(&self, _count: usize) -> bool {
        false
    }
}

/// Permits that are held.
#[derive(Clone, Copy, Debug)]
pub struct Lot {
    pub holder: u32,
    pub key: Option<Key>,
    pub lease: Lease,
}

pub struct Books {
    records: Shelf,
    word: Word,
    table: Table,
}

impl Books {
    pub fn new(records: usize) -> Self {
        let records = Shelf((0..records).map(|_| Record::default()).collect());
        Self { records, word: Word::default(), table: Table::new(1, [0; TIERS]) }
    }

    pub fn ledger(&self) -> Ledger<'_, Shelf, Table> {
        Ledger { records: &self.records, word: &self.word, table: &self.table }
    }

    /// Takes `cost` if it fits, in record number `hint` if that is free.
    pub fn take(&self, holder: u32, key: Option<Key>, cost: u64, hint: usize) -> Option<Lot> {
        let taken = self.ledger().take(holder, key, cost, hint, |held| held + cost <= CAPACITY);
        taken.ok().map(|(_, lease)| Lot { holder, key, lease })
    }

    pub fn give(&self, lot: Lot) {
        self.ledger().give(lot.holder, lot.key, lot.lease);
    }

    pub fn held(&self, key: Option<Key>) -> u64 {
        self.ledger().held(key)
    }

    /// The victim dies taking one permit, with its record written and a slot found or claimed.
    pub fn die_before_counting(&self, key: Option<Key>) {
        // That is when it looks at the count for the second time.
        let is_second = Cell::new(false);
        let die = |_| !is_second.replace(true) || panic::resume_unwind(Box::new(()));
        let take = || self.ledger().take(VICTIM, key, 1, 0, die);
        panic::catch_unwind(AssertUnwindSafe(take)).unwrap_err();
    }

    /// Asserts that these lots are held and that nothing else is on record, by giving them back.
    /// Each comes with its cost.
    #[track_caller]
    pub fn assert_holds(&self, keys: &[Option<Key>], lots: &[(Lot, u64)]) {
        for given in 0..=lots.len() {
            let left = &lots[given..];
            for &key in keys {
                let costs = left.iter().filter(|it| it.0.key == key).map(|it| it.1);
                assert!(self.held(key) <= CAPACITY, "{key:?} is over its capacity");
                assert_eq!(self.held(key), costs.sum(), "{key:?}, with {left:?} still held");
            }
            left.first().inspect(|it| self.give(it.0));
        }
        self.ledger().reap(|holder| panic!("holder {holder} still has a record"));
    }
}
