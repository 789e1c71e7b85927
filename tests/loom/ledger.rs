//! A ledger's holders and reapers, against each other and against the reuse of slots and records.
//!
//! Costs are different powers of two, so a count says whose permits are in it.

use std::sync::Arc;

use rillgate_core::Key;
use rillgate_core::ledger::Ledger;
use rillgate_core::sync::{AtomicU64, Ordering};

use crate::bench::{KEY, KEYS, NEWCOMER, OTHERS};
use crate::books::{Books, Lot, SURVIVOR, VICTIM};
use crate::explore::{explore_each, pairs, race, race_each};

/// How far the victim got with one permit, in the first record.
#[derive(Clone, Copy, Debug)]
enum Death {
    /// Its record is pending, and the count knows nothing of it.
    BeforeCounting,
    /// It is counted, and only the note says so.
    AfterCounting,
    Holding,
    /// It is no longer counted, and only the note says so.
    AfterGiving,
}

const DEATHS: [Death; 4] =
    [Death::BeforeCounting, Death::AfterCounting, Death::Holding, Death::AfterGiving];

impl Death {
    /// loom cannot kill a thread. So a call that is to leave its note uncopied changes the real
    /// count, but has the records of a twin to copy it to.
    fn befall(self, books: &Books, key: Option<Key>) {
        let twin = Books::new(1);
        let forgetful = Ledger { records: twin.ledger().records, ..books.ledger() };
        match self {
            Self::BeforeCounting => books.die_before_counting(key),
            Self::AfterCounting => {
                books.die_before_counting(key);
                forgetful.take(VICTIM, key, 1, 0, |_| true).unwrap();
            }
            Self::Holding => _ = books.take(VICTIM, key, 1, 0).unwrap(),
            Self::AfterGiving => {
                Self::Holding.befall(books, key);
                forgetful.give(VICTIM, key, twin.take(VICTIM, key, 1, 0).unwrap().lease);
            }
        }
    }
}

/// Reaps the victim, which must have taken its last step.
fn reap(books: &Books) {
    books.ledger().reap(|holder| holder == VICTIM);
}

/// The survivor takes a cost that must fit.
fn keep(books: &Books, key: Option<Key>, cost: u64, hint: usize) -> (Lot, u64) {
    (books.take(SURVIVOR, key, cost, hint).expect("there was room"), cost)
}

/// Three records, with 8 held in the last, so that a permit given twice shows in the count.
fn occupied(key: Option<Key>) -> (Arc<Books>, (Lot, u64)) {
    let books = Arc::new(Books::new(3));
    let resident = keep(&books, key, 8, 2);
    (books, resident)
}

#[test]
fn take_against_take_gives_each_a_record_of_its_own() {
    explore_each(3, KEYS, |key| {
        let books = Arc::new(Books::new(2));
        let lots = race_each(&books, [1, 2], move |it, cost| keep(it, key, cost, 0));
        books.assert_holds(&[key], &lots);
    });
}

#[test]
fn take_against_take_of_the_last_permits_leaves_no_record_of_the_loser() {
    explore_each(3, KEYS, |key| {
        let (books, resident) = occupied(key);
        let lots = race_each(&books, [0, 1], move |it, hint| it.take(SURVIVOR, key, 4, hint));
        let ([Some(won), None] | [None, Some(won)]) = lots else { panic!("{lots:?}") };
        books.assert_holds(&[key], &[(won, 4), resident]);
    });
}

#[test]
fn give_against_take_loses_neither() {
    explore_each(4, KEYS, |key| {
        let (books, resident) = occupied(key);
        let (old, _) = keep(&books, key, 1, 0);
        let ((), new) = race(&books, move |it| it.give(old), move |it| keep(it, key, 2, 0));
        books.assert_holds(&[key], &[new, resident]);
    });
}

/// The two keys have different counts, so only the record orders the two holders' writes.
#[test]
fn a_reused_record_has_the_key_and_cost_of_its_new_holder() {
    explore_each(3, [(None, KEY), (KEY, None)], |(key, next)| {
        let books = Arc::new(Books::new(2));
        let come_and_go = move |it: &Arc<Books>| it.give(keep(it, key, 1, 0).0);
        race(&books, come_and_go, move |it| it.take(VICTIM, next, 2, 0).unwrap());
        reap(&books);
        books.assert_holds(&KEYS, &[]);
    });
}

#[test]
fn two_reapers_give_a_permit_back_once() {
    explore_each(3, pairs(DEATHS, KEYS), |(death, key)| {
        let (books, resident) = occupied(key);
        death.befall(&books, key);
        race_each(&books, [(); 2], |it, ()| reap(it));
        books.assert_holds(&[key], &[resident]);
    });
}

#[test]
fn reap_against_a_take_that_replaces_the_note_gives_back_only_the_dead() {
    explore_each(4, pairs(DEATHS, KEYS), |(death, key)| {
        let (books, resident) = occupied(key);
        death.befall(&books, key);
        let ((), new) = race(&books, |it| reap(it), move |it| keep(it, key, 2, 0));
        books.assert_holds(&[key], &[new, resident]);
    });
}

#[test]
fn reap_against_a_give_that_replaces_the_note_gives_back_both() {
    explore_each(4, pairs(DEATHS, KEYS), |(death, key)| {
        let (books, resident) = occupied(key);
        let (old, _) = keep(&books, key, 2, 1);
        death.befall(&books, key);
        race(&books, |it| reap(it), move |it| it.give(old));
        books.assert_holds(&[key], &[resident]);
    });
}

#[test]
fn a_slow_reaper_takes_nothing_from_the_next_use_of_the_record() {
    explore_each(2, pairs(pairs(DEATHS, KEYS), KEYS), |((death, key), next)| {
        let (books, resident) = occupied(key);
        death.befall(&books, key);
        let reap_and_reuse = move |books: &Arc<Books>| {
            reap(books);
            keep(books, next, 2, 0)
        };
        let ((), new) = race(&books, |it| reap(it), reap_and_reuse);
        books.assert_holds(&KEYS, &[new, resident]);
    });
}

#[test]
fn a_holder_that_moves_on_and_dies_during_a_reap_loses_only_its_own() {
    explore_each(3, pairs(KEYS, KEYS), |(key, next)| {
        let (books, resident) = occupied(key);
        let old = books.take(VICTIM, key, 1, 0).unwrap();
        let shared = (books.clone(), Arc::new(AtomicU64::new(0)));
        race(
            &shared,
            |(books, dead)| books.ledger().reap(|it| dead.load(Ordering::Acquire) == it.into()),
            move |(books, dead)| {
                books.give(old);
                books.take(VICTIM, next, 2, 0).unwrap();
                dead.store(VICTIM.into(), Ordering::Release);
            },
        );
        reap(&books);
        books.assert_holds(&KEYS, &[resident]);
    });
}

/// Were the slot to go with the note in it, the key could come back to another slot, and the
/// reaper would take the dead holder's permit out of the new count.
#[test]
fn a_slot_is_not_reused_until_its_note_is_copied() {
    explore_each(3, DEATHS, |death| {
        let books = Arc::new(Books::new(6));
        death.befall(&books, KEY);
        let mut lots: Vec<_> = (1..4).map(|hint| keep(&books, OTHERS[hint], 1, hint)).collect();
        let (leaving, _) = lots.remove(0);
        let crowd_out_and_return = move |books: &Arc<Books>| {
            let newcomer = books.take(SURVIVOR, NEWCOMER, 4, 4).map(|lot| (lot, 4));
            books.give(leaving);
            newcomer.into_iter().chain([keep(books, KEY, 2, 5)])
        };
        lots.extend(race(&books, |it| reap(it), crowd_out_and_return).1);
        books.assert_holds(&[KEY, NEWCOMER], &lots);
    });
}
