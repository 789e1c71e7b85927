//! Counts that expire. Times are in milliseconds, and the period is a second.

use std::sync::Arc;

use rillgate_core::slot::TIERS;
use rillgate_core::table::{self, Entry};
use rillgate_core::tally::Tally;
use rillgate_core::{Key, Start};

use crate::bench::{KEY, NEWCOMER, OTHERS};
use crate::explore::{explore, race, race_each};
use crate::table::Table;

const TALLY: Tally = Tally::new(1_000_000_000, Start::ZERO);

fn add(memory: &Table, key: Option<Key>, amount: u64, at: u64) -> u64 {
    TALLY.add(&Entry { memory, key: key.unwrap() }, &(at * 1_000_000), amount).count
}

fn count(memory: &Table, key: Option<Key>, at: u64) -> u64 {
    TALLY.get(&Entry { memory, key: key.unwrap() }, at * 1_000_000).count
}

/// A full table in which the key had one hit at 0 ms, and is the first to lose its slot.
fn crowded() -> Arc<Table> {
    let table = Table::new(1, [0; TIERS]);
    add(&table, KEY, 1, 0);
    OTHERS[1..].iter().for_each(|&key| _ = add(&table, key, 9, 0));
    Arc::new(table)
}

#[test]
fn two_first_hits_are_counted_in_one_slot() {
    explore(3, || {
        let table = Arc::new(Table::new(1, [0; TIERS]));
        let counts = race_each(&table, [KEY; 2], |it, key| add(it, key, 1, 0));
        assert!(matches!(counts, [1, 2] | [2, 1]));
        assert_eq!(table::live_keys(&*table, &TALLY, 0), 1);
    });
}

#[test]
fn a_hit_is_kept_while_its_key_is_displaced() {
    explore(3, || {
        let table = crowded();
        let (own, _) = race(&table, |it| add(it, KEY, 2, 500), |it| add(it, NEWCOMER, 4, 500));
        assert_eq!((own, count(&table, KEY, 999)), (3, 3));
        assert!(count(&table, NEWCOMER, 1499) >= 4);
    });
}

/// The stale hit belongs to the key's first period, or else starts one at 1000 ms.
#[test]
fn a_stale_hit_cannot_start_a_period_in_the_past() {
    explore(3, || {
        let table = crowded();
        let (own, _) = race(&table, |it| add(it, KEY, 2, 500), |it| add(it, NEWCOMER, 4, 1000));
        assert!(matches!((own, count(&table, KEY, 1999)), (3, 0) | (2, 2)), "{own}");
        assert_eq!(count(&table, NEWCOMER, 1999), 4);
    });
}
