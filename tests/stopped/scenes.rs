//! The calls that a caller is stopped in.

use rillgate::Algorithm::{self, *};

use crate::interlude::{NEIGHBOUR, strangers};
use crate::ledger::Key;
use crate::stage::{Props, Stage};
use crate::sweep::{Play, Sweep};

pub const KEY: Key = Some(0);

/// Four a second, in a table of four slots.
pub const SMALL: Props = Props { rates: &[(4, 1)], groups: &[1], floors: 64, key: KEY };

const STACKED: Props = Props { rates: &[(4, 1), (6, 3)], ..SMALL };

const BUCKETS: &[Algorithm] = &[TokenBucket, LeakyBucket, SmoothBursty, SmoothWarmingUp];

/// Plays a scene on a key in the table, and on the slot of calls with no key.
fn with_and_without_a_key(sweep: Sweep, scene: fn(&Play)) {
    for key in [KEY, None] {
        Sweep { props: Props { key, ..sweep.props }, ..sweep }.play(scene);
    }
}

/// Tries the victim's key `calls` times, with a gap after each.
fn trickle(stage: &Stage, calls: usize, gap_ms: u64) {
    for _ in 0..calls {
        stage.try_acquire(stage.props.key);
        stage.advance_ms(gap_ms);
    }
}

/// Gives every slot of the first level to a key other than the victim's.
pub fn fill_table(stage: &Stage) {
    (1..=4).for_each(|key| assert!(stage.try_acquire(Some(key))));
}

/// Leaves the victim's key with a slot, and nothing used.
fn visit(stage: &Stage) {
    stage.try_acquire(stage.props.key);
    stage.rest();
}

#[test]
fn others_decide_past_a_stopped_admission() {
    with_and_without_a_key(Sweep::of(SMALL), |play| {
        visit(play);
        play.victim(|| play.try_acquire(play.props.key));
    });
}

#[test]
fn others_decide_past_a_stopped_refusal() {
    with_and_without_a_key(Sweep::of(SMALL), |play| {
        play.drain(play.props.key);
        play.victim(|| play.decide(play.props.key));
    });
}

#[test]
fn others_decide_past_a_stopped_first_rotation() {
    with_and_without_a_key(Sweep::of(SMALL), |play| {
        trickle(play, 1, 800);
        play.victim(|| play.decide(play.props.key));
    });
}

#[test]
fn others_decide_past_a_stopped_rotation_that_expires_a_bucket() {
    with_and_without_a_key(Sweep::of(SMALL), |play| {
        trickle(play, 4, 400);
        play.victim(|| play.try_acquire(play.props.key));
    });
}

#[test]
fn others_decide_past_a_log_stopped_while_widening_its_ring() {
    Sweep::of(Props { rates: &[(20, 1)], ..SMALL }).play(|play| {
        trickle(play, 15, 50);
        let before = play.limiter.stats().bytes;
        play.victim(|| play.try_acquire(KEY));
        if play.was_alone() && play.algorithm == SlidingLog {
            assert!(play.limiter.stats().bytes > before, "the ring did not widen");
        }
    });
}

#[test]
fn others_decide_past_a_stopped_first_insert() {
    Sweep::of(SMALL).play(|play| {
        play.try_acquire(NEIGHBOUR);
        play.victim(|| play.try_acquire(KEY));
    });
}

#[test]
fn others_decide_past_a_caller_stopped_while_making_the_table() {
    Sweep::of(SMALL).play(|play| play.victim(|| play.try_acquire(KEY)));
}

#[test]
fn others_decide_past_a_stopped_reuse_of_a_drained_slot() {
    Sweep::of(SMALL).play(|play| {
        fill_table(play);
        play.rest();
        play.victim(|| play.try_acquire(KEY));
    });
}

#[test]
fn others_decide_past_a_stopped_growth() {
    Sweep::of(Props { groups: &[1, 2], ..SMALL }).play(|play| {
        fill_table(play);
        play.victim(|| play.try_acquire(KEY));
        if play.was_alone() {
            assert_eq!(play.limiter.stats().slots, 12);
        }
    });
}

#[test]
fn others_decide_past_a_stopped_displacement() {
    Sweep::of(SMALL).play(|play| {
        fill_table(play);
        play.crowd();
        play.victim(|| play.try_acquire(KEY));
    });
}

#[test]
fn others_decide_past_a_displaced_key_stopped_on_its_way_back() {
    Sweep::of(Props { floors: 1, ..SMALL }).play(|play| {
        play.advance_ms(400);
        trickle(play, 1, 800);
        trickle(play, 1, 0);
        play.crowd();
        strangers(3).for_each(|key| play.drain(key));
        play.try_acquire(NEIGHBOUR);
        play.victim(|| play.try_acquire(KEY));
    });
}

#[test]
fn others_decide_past_a_stopped_reservation() {
    with_and_without_a_key(Sweep { algorithms: BUCKETS, ..Sweep::of(SMALL) }, |play| {
        play.drain(play.props.key);
        play.reserve(play.props.key);
        play.victim(|| play.reserve(play.props.key));
    });
}

#[test]
fn others_decide_past_a_stopped_refund() {
    with_and_without_a_key(Sweep::of(SMALL), |play| {
        let held = play.decide(play.props.key).unwrap();
        play.victim(|| play.refund(held));
    });
}

#[test]
fn others_decide_past_a_stopped_refund_with_calls_before_and_after_it() {
    with_and_without_a_key(Sweep::of(SMALL), |play| {
        trickle(play, 1, 750);
        let held = play.decide(play.props.key).unwrap();
        play.advance_ms(100);
        play.drain(play.props.key);
        play.victim(|| play.refund(held));
    });
}

#[test]
fn others_decide_past_a_stopped_refund_of_a_reservation() {
    Sweep { algorithms: BUCKETS, ..Sweep::of(SMALL) }.play(|play| {
        play.drain(KEY);
        let held = play.reserve(KEY);
        play.victim(|| play.refund(held));
    });
}

#[test]
fn others_decide_past_a_stopped_try_of_stacked_limits() {
    Sweep::of(STACKED).play(|play| {
        visit(play);
        play.victim(|| play.try_acquire(KEY));
    });
}

#[test]
fn others_decide_past_a_stopped_decision_of_stacked_limits() {
    Sweep::of(Props { key: None, ..STACKED }).play(|play| {
        trickle(play, 2, 1500);
        play.victim(|| play.decide(None));
    });
}

#[test]
fn others_decide_past_a_stopped_decide_all() {
    Sweep::of(SMALL).play(|play| {
        play.try_acquire(NEIGHBOUR);
        visit(play);
        play.victim(|| play.decide_all([KEY, NEIGHBOUR]));
    });
}

fn change_rate(play: &Play, rates: &'static [(u64, u64)]) {
    play.drain(KEY);
    play.advance_ms(100);
    play.victim(|| play.set_rate(rates));
}

#[test]
fn others_decide_past_a_stopped_change_to_the_same_rate() {
    Sweep::of(SMALL).play(|play| change_rate(play, SMALL.rates));
}

#[test]
fn others_decide_past_a_stopped_rise_in_rate() {
    Sweep::of(SMALL).play(|play| change_rate(play, &[(8, 1)]));
}

#[test]
fn others_decide_past_a_stopped_cut_in_rate() {
    Sweep::of(SMALL).play(|play| change_rate(play, &[(2, 1)]));
}

#[test]
fn others_decide_past_a_stopped_pause() {
    with_and_without_a_key(Sweep::of(SMALL), |play| {
        play.victim(|| play.pause_ms(play.props.key, 500));
    });
}

#[test]
fn others_decide_past_a_stopped_reset() {
    with_and_without_a_key(Sweep::of(SMALL), |play| {
        play.drain(NEIGHBOUR);
        play.drain(play.props.key);
        play.victim(|| play.reset(play.props.key));
    });
}

#[test]
fn others_decide_past_a_stopped_clear() {
    Sweep::of(Props { floors: 2, ..SMALL }).play(|play| {
        play.drain(NEIGHBOUR);
        play.drain(KEY);
        play.victim(|| play.clear());
    });
}
