//! Replays `tests/vectors` on the Rust limiter, on each store, and on core's types in fixed storage.

#![cfg(not(any(rillgate_loom, rillgate_stepped)))]

mod configuration;
mod fixed_storage;
mod format;
mod guava;
mod hosted;
mod run;

use format::Action;
use run::replay;

const KEY: Option<&str> = Some("subject");

#[test]
fn cases_hold_with_no_key() {
    replay(&format::cases(), hosted::target, None);
}

#[test]
fn cases_hold_with_a_key() {
    replay(&format::cases(), hosted::target, KEY);
}

#[test]
fn cases_hold_in_shared_memory() {
    for subject in [None, KEY] {
        replay(&format::cases(), hosted::shared::<1>, subject);
    }
}

#[test]
fn cases_hold_when_calls_alternate_between_two_mappings() {
    for subject in [None, KEY] {
        replay(&format::cases(), hosted::shared::<2>, subject);
    }
}

#[test]
fn cases_hold_in_fixed_storage() {
    for subject in [None, KEY] {
        let (replayed, beyond) = replay(&format::cases(), fixed_storage::target, subject);
        assert!(replayed > beyond, "only {replayed} were replayed, and {beyond} were not");
    }
}

#[test]
fn smooth_limiters_answer_as_guava_did() {
    for subject in [None, KEY] {
        replay(&guava::cases(), hosted::target, subject);
    }
}

#[test]
fn smooth_limiters_answer_as_guava_did_in_shared_memory() {
    for subject in [None, KEY] {
        replay(&guava::cases(), hosted::shared::<1>, subject);
        replay(&guava::cases(), hosted::shared::<2>, subject);
    }
}

#[test]
fn fixed_storage_answers_as_guava_did_until_the_rate_changes() {
    let mut cases = guava::cases();
    for case in &mut cases {
        let change = case.steps.iter().position(|step| step.action == Action::SetRate);
        case.steps.truncate(change.unwrap_or(usize::MAX));
    }
    for subject in [None, KEY] {
        assert_eq!(replay(&cases, fixed_storage::target, subject), (cases.len(), 0));
    }
}
