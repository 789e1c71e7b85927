//! Results that end an adaptive limit's round.

use std::sync::Arc;

use rillgate::Verdict::{self, *};
use rillgate_core::adaptive::{Adaptive, AdaptiveOptions, Method, Sample};

use crate::explore::{admitted, explore, race, race_each};

fn aimd(initial: u32) -> Arc<Adaptive> {
    let options = AdaptiveOptions { method: Method::Aimd, initial, ..AdaptiveOptions::DEFAULT };
    Arc::new(Adaptive::new(options).unwrap())
}

/// A result of the first round, from a call that found the limit in full use.
fn record(adaptive: &Arc<Adaptive>, verdict: Verdict) -> bool {
    adaptive.record(Sample { round: 0, held: 100, latency: 1, verdict })
}

#[test]
fn two_results_complete_a_round_once() {
    explore(4, || {
        let adaptive = aimd(2);
        assert_eq!(admitted(race_each(&adaptive, [Success; 2], record)), 1);
        assert_eq!(adaptive.limit(), 3);
    });
}

#[test]
fn two_results_that_could_each_complete_a_round_raise_the_limit_once() {
    explore(4, || {
        let adaptive = aimd(2);
        record(&adaptive, Success);
        assert_eq!(admitted(race_each(&adaptive, [Success; 2], record)), 1);
        assert_eq!(adaptive.limit(), 3);
    });
}

#[test]
fn two_failures_of_one_round_cut_the_limit_once() {
    explore(4, || {
        let adaptive = aimd(100);
        race_each(&adaptive, [Failure; 2], record);
        assert_eq!(adaptive.limit(), 90);
    });
}

#[test]
fn a_cut_against_a_resize_does_not_undo_it() {
    explore(4, || {
        let adaptive = aimd(100);
        race(&adaptive, |it| record(it, Failure), |it| it.set_limit(50));
        assert!(matches!(adaptive.limit(), 45 | 50), "{}", adaptive.limit());
    });
}
