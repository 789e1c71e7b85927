//! A ledger at its limits: more records, no more records, the highest count and the last stamp.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

#[path = "../../tests/parts/table.rs"]
mod table;

use std::cell::Cell;

use rillgate_core::Key;
use rillgate_core::ledger::{Lease, Ledger, MAX_HELD, MAX_RECORDS, Record, Records};
use rillgate_core::semaphore::Refusal;
use rillgate_core::slot::TIERS;
use rillgate_core::sync::Word;
use table::Table;

const HOLDER: u32 = 7;
const KEY: Option<Key> = Some(Key(0x100));
const KEYS: [Option<Key>; 2] = [None, KEY];

/// Records that double until all are in use.
struct Shelf {
    all: Vec<Record>,
    count: Cell<usize>,
}

impl Records for Shelf {
    fn count(&self) -> usize {
        self.count.get()
    }

    fn get(&self, index: usize) -> Option<&Record> {
        self.all[..self.count()].get(index)
    }

    fn grow(&self, count: usize) -> bool {
        self.count.set(self.all.len().min(2 * count));
        self.count() > count
    }
}

struct Books {
    records: Shelf,
    word: Word,
    table: Table,
}

impl Books {
    fn new(first: usize, most: usize) -> Self {
        let all = (0..most).map(|_| Record::default()).collect();
        let records = Shelf { all, count: first.into() };
        Self { records, word: Word::new(), table: Table::new(1, [0; TIERS]) }
    }

    fn ledger(&self) -> Ledger<'_, Shelf, Table> {
        Ledger { records: &self.records, word: &self.word, table: &self.table }
    }

    /// Takes with no capacity to fit, and always the same hint.
    fn take(&self, key: Option<Key>, cost: u64) -> Result<Lease, Refusal> {
        self.ledger().take(HOLDER, key, cost, 0, |_| true).map(|it| it.1)
    }

    fn give(&self, key: Option<Key>, lease: Lease) {
        self.ledger().give(HOLDER, key, lease);
    }

    fn held(&self, key: Option<Key>) -> u64 {
        self.ledger().held(key)
    }

    /// Leaves the first record free with only `left` uses before its stamp wraps, as about 2³⁰
    /// uses would. Each use moves a stamp by four.
    #[allow(unsafe_code)]
    fn wear(&mut self, left: u32) {
        let words = [u64::from(u32::MAX - 4 * left), 0, 0, 0];
        // SAFETY: a record is three plain words and padding, and its mark comes first.
        self.records.all[0] = unsafe { std::mem::transmute::<[u64; 4], Record>(words) };
    }
}

#[test]
fn records_grow_until_there_can_be_no_more_and_every_one_is_used() {
    for key in KEYS {
        let books = Books::new(4, 256);
        let leases: Vec<_> = (0..256).map(|_| books.take(key, 2).unwrap()).collect();
        let mut indices: Vec<_> = leases.iter().map(|lease| lease.index()).collect();
        indices.sort_unstable();
        assert!(indices.into_iter().eq(0..256));
        assert!(matches!(books.take(key, 1), Err(Refusal::Full)));
        assert_eq!(books.held(key), 512);

        books.give(key, leases[200]);
        assert_eq!(books.take(key, 1).unwrap().index(), leases[200].index());
        assert!(books.ledger().reap(|_| true));
        assert_eq!(books.held(key), 0);
    }
}

/// At half full, 32 tries at random all fail once in four billion takes.
#[test]
fn records_do_not_grow_while_half_of_them_are_free() {
    for key in KEYS {
        let books = Books::new(128, MAX_RECORDS);
        (0..1000).for_each(|_| _ = books.take(key, 1).unwrap());
        let count = books.records.count();
        assert!(count <= 2048, "{count} records for 1000 lots");
    }
}

#[test]
fn a_key_that_finds_the_table_full_keeps_no_record() {
    let books = Books::new(5, 5);
    (2..6).for_each(|key| _ = books.take(Some(Key(key << 8)), 1).unwrap());
    assert!(matches!(books.take(KEY, 1), Err(Refusal::Full)));
    assert!(books.take(None, 1).is_ok());
}

#[test]
fn a_first_take_that_stops_fitting_halfway_keeps_no_slot() {
    let books = Books::new(4, 4);
    let has_room = Cell::new(true);
    let taken = books.ledger().take(HOLDER, KEY, 1, 0, |_| has_room.take());
    assert!(matches!(taken, Err(Refusal::Busy)));
    assert!((2..6).all(|key| books.take(Some(Key(key << 8)), 1).is_ok()));
}

#[test]
fn the_highest_count_and_the_last_record_do_not_run_into_each_other() {
    for key in KEYS {
        let books = Books::new(MAX_RECORDS, MAX_RECORDS);
        assert!(matches!(books.take(key, 1 << 40), Err(Refusal::Busy)));
        assert!(matches!(books.take(key, u64::MAX), Err(Refusal::Busy)));
        let one = books.take(key, 1).unwrap();
        let (held, rest) =
            books.ledger().take(HOLDER, key, MAX_HELD - 1, MAX_RECORDS - 1, |_| true).unwrap();
        assert_eq!((held, rest.index()), (1_099_511_627_775, 1_048_575));
        assert!(matches!(books.take(key, 1), Err(Refusal::Busy)));
        books.give(key, one);
        assert_eq!(books.held(key), 1_099_511_627_774);
        books.give(key, rest);
        assert_eq!(books.held(key), 0);
    }
}

#[test]
fn a_lease_gives_back_only_once_and_only_for_its_holder() {
    for key in KEYS {
        let books = Books::new(2, 2);
        let [lease, _] = [1, 8].map(|cost| books.take(key, cost).unwrap());
        books.ledger().give(HOLDER + 1, key, lease);
        assert_eq!(books.held(key), 9);
        books.give(key, lease);
        books.take(key, 2).unwrap();
        books.give(key, lease);
        assert_eq!(books.held(key), 10);
    }
}

#[test]
fn a_record_is_given_and_reaped_across_the_wrap_of_its_stamp() {
    for key in KEYS {
        let mut books = Books::new(1, 1);
        books.wear(3);
        for _ in 0..3 {
            books.give(key, books.take(key, 1).unwrap());
            books.take(key, 2).unwrap();
            assert_eq!(books.held(key), 2);
            assert!(books.ledger().reap(|_| true));
            assert_eq!(books.held(key), 0);
        }
    }
}

#[test]
fn a_quiet_keys_note_does_not_free_its_record_a_whole_turn_of_the_stamp_later() {
    let mut books = Books::new(2, 2);
    books.give(KEY, books.take(KEY, 1).unwrap());
    books.wear(0);
    let lease = books.take(None, 2).unwrap();
    books.take(KEY, 1).unwrap();
    books.give(None, lease);
    assert_eq!(KEYS.map(|key| books.held(key)), [0, 1]);
}
