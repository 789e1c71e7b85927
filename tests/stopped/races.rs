//! Races that take one particular interlude to bring out.

use rillgate::Algorithm::{self, *};

use crate::interlude::{NEIGHBOUR, strangers};
use crate::scenes::{KEY, SMALL, fill_table};
use crate::stage::{Props, Stage};
use crate::sweep::Sweep;

const SLIDING: &[Algorithm] = &[SlidingWindow, SlidingLog, SlidingCounter];

#[test]
fn a_slot_emptied_by_a_refund_still_keeps_a_stale_caller_out_of_the_past() {
    fn others(stage: &Stage) {
        stage.advance_ms(1000);
        stage.take_and_refund(KEY);
        stage.crowd();
        strangers(4).for_each(|key| stage.take_and_refund(key));
    }
    let interludes = &[("refunded calls take every slot in the next period", others as _)];
    Sweep { interludes, ..Sweep::of(SMALL) }.play(|play| {
        play.drain(KEY);
        play.victim(|| play.try_acquire(KEY));
    });
}

#[test]
fn a_caller_with_an_old_rate_takes_no_live_slot_for_drained() {
    fn others(stage: &Stage) {
        stage.set_rate(&[(2, 1)]);
        stage.rest();
        stage.crowd();
        strangers(4).for_each(|key| stage.drain(key));
    }
    let interludes = &[("the rate is cut and strangers take every slot", others as _)];
    Sweep { interludes, ..Sweep::of(SMALL) }.play(|play| {
        fill_table(play);
        play.crowd();
        play.victim(|| play.try_acquire(KEY));
    });
}

#[test]
fn a_stale_refund_leaves_room_for_a_reservation_that_a_pause_put_off() {
    fn others(stage: &Stage) {
        stage.advance_ms(200);
        stage.drain(NEIGHBOUR);
        stage.reserve(NEIGHBOUR);
    }
    let interludes = &[("the reservation goes and another key books", others as _)];
    Sweep { interludes, algorithms: &[TokenBucket, SmoothBursty], props: SMALL }.play(|play| {
        let held = play.decide(KEY).unwrap();
        play.pause_ms(KEY, 200);
        play.reserve(KEY);
        play.victim(|| play.refund(held));
    });
}

#[test]
fn a_key_that_is_displaced_and_comes_back_is_not_taken_for_unchanged() {
    fn others(stage: &Stage) {
        stage.try_acquire(Some(4));
        stage.drain(KEY);
    }
    let interludes = &[("the key loses its slot and gets it back", others as _)];
    Sweep { interludes, algorithms: SLIDING, props: SMALL }.play(|play| {
        play.advance_ms(800);
        play.try_acquire(KEY);
        play.take_and_refund(KEY);
        play.advance_ms(400);
        assert!(play.try_acquire(KEY) && play.try_acquire(KEY));
        (1..=3).for_each(|key| play.drain(Some(key)));
        play.crowd();
        play.victim(|| play.try_acquire(KEY));
    });
}

#[test]
fn a_refund_that_resumes_after_a_thousand_laps_of_its_ring_frees_nothing() {
    fn others(stage: &Stage) {
        for _ in 0..1024 {
            stage.rest();
            stage.try_acquire(None);
            stage.advance_ms(200);
            stage.try_acquire(None);
        }
    }
    let interludes = &[("the key starts afresh 1024 times", others as _)];
    Sweep { interludes, algorithms: SLIDING, props: Props { key: None, ..SMALL } }.play(|play| {
        let held = play.decide(None).unwrap();
        play.victim(|| play.refund(held));
    });
}

#[test]
fn newcomers_that_are_refused_leave_a_table_all_its_slots() {
    for algorithm in Algorithm::ALL {
        let stage = Stage::new(algorithm, Props { floors: 1, ..SMALL });
        stage.crowd();
        strangers(5).for_each(|key| stage.drain(key));
        stage.rest();
        fill_table(&stage);
        assert_eq!(stage.limiter.stats().keys, 4, "{algorithm}");
    }
}
