//! Two callers that are each stopped whenever they have written a slot, so that each gets every
//! chance to undo the other's work. One of them must still finish.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use rillgate_core::Key;
use rillgate_core::pause::Pauses;
use rillgate_core::slot::TIERS;
use rillgate_core::sync::set_hook;
use rillgate_core::table::Memory;

use crate::table::Table;

/// Far more turns than two claims take.
const TURNS: usize = 1000;

/// What the slots hold, read without taking a step.
fn slots(table: &Table) -> String {
    format!("{:?}", table.level(0))
}

/// Gives one key a slot, a turn at a time. It runs freely once there are no more turns to wait for.
fn insert_in_turns(table: Arc<Table>, turns: Receiver<()>, yielded: Sender<()>) {
    let _ = turns.recv();
    let (watched, mut seen) = (table.clone(), slots(&table));
    set_hook(Some(Box::new(move || {
        if slots(&watched) != seen {
            let _ = yielded.send(());
            let _ = turns.recv();
            seen = slots(&watched);
        }
    })));
    Pauses::default().extend(&*table, Some(Key(7)), 0, 1);
    set_hook(None);
}

#[test]
fn two_first_callers_of_a_key_cannot_hold_each_other_up_for_ever() {
    let table = Arc::new(Table::new(1, [0; TIERS]));
    let has_finished = thread::scope(|scope| {
        let callers = [table.clone(), table].map(|table| {
            let ((turn, turns), (yielded, yields)) = (mpsc::channel(), mpsc::channel());
            scope.spawn(|| insert_in_turns(table, turns, yielded));
            (turn, yields)
        });
        callers.iter().cycle().take(TURNS).any(|(turn, yields)| {
            turn.send(()).unwrap();
            yields.recv().is_err()
        })
    });
    assert!(has_finished, "neither caller has a slot after {TURNS} turns");
}
