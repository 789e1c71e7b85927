//! Random calls on a table that is too small, where any call may be stopped while others run,
//! and those in their turn.

use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;

use fastrand::Rng;
use rillgate::Algorithm;

use crate::interlude::aftermath;
use crate::scenes::SMALL;
use crate::stage::{Props, Stage};
use crate::stop::{Ending, stop_at, within_budget};

const SEEDS: u64 = 10_000;

/// How many callers may be stopped at once.
const DEPTH: usize = 2;

/// Makes some calls, of which one is stopped if `depth` allows.
fn script(stage: &Rc<Stage>, seed: u64, depth: usize) {
    let mut rng = Rng::with_seed(seed);
    (0..rng.usize(..12)).for_each(|_| act(stage, &mut rng));
    if depth > 0 {
        let (inner, seed) = (stage.clone(), rng.u64(..));
        let ending = if rng.u8(..4) == 0 { Ending::NeverResumes } else { Ending::Resumes };
        let others = move || script(&inner, seed, depth - 1);
        stop_at(rng.usize(..70), ending, || call(stage, &mut rng), others);
    }
    (0..rng.usize(..4)).for_each(|_| act(stage, &mut rng));
}

fn act(stage: &Stage, rng: &mut Rng) {
    if rng.u8(..5) == 0 {
        stage.advance_ms(rng.choice([50, 250, 400, 1000]).unwrap());
    } else {
        call(stage, rng);
    }
}

fn call(stage: &Stage, rng: &mut Rng) {
    let key = if rng.bool() { stage.props.key } else { Some(rng.u32(..6)) };
    match rng.u8(..8) {
        0..3 => _ = stage.try_acquire(key),
        3..5 => stage.drain(key),
        5..7 => stage.take_and_refund(key),
        _ => stage.set_rate(stage.props.rates),
    }
}

#[test]
fn no_key_goes_over_with_two_callers_stopped_at_once() {
    for algorithm in Algorithm::ALL {
        for seed in 0..SEEDS {
            let floors = if seed % 2 == 0 { 1 } else { SMALL.floors };
            let stage = Rc::new(Stage::new(algorithm, Props { floors, ..SMALL }));
            stage.crowd();
            let played = panic::catch_unwind(AssertUnwindSafe(|| {
                script(&stage, seed, DEPTH);
                within_budget(|| aftermath(&stage));
            }));
            assert!(played.is_ok(), "{algorithm}, seed {seed}");
        }
    }
}
