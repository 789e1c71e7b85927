//! Playing a scene for every algorithm, interlude, ending and step.

use std::cell::Cell;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use rillgate::Algorithm;

use crate::interlude::{self, Interlude, aftermath};
use crate::stage::{Props, Stage};
use crate::stop::{Ending, stop_at, within_budget};

/// A caller blocked on a lock takes no steps, so no budget sees it. This ends the wait.
const PATIENCE: Duration = Duration::from_secs(60);

/// One playing of a scene.
pub struct Play {
    stage: Rc<Stage>,
    cue: Cue,
    was_stopped: Cell<bool>,
}

/// What tells one playing from another.
#[derive(Clone, Copy)]
struct Cue {
    algorithm: Algorithm,
    interlude: Interlude,
    ending: Ending,
    step: usize,
}

impl Deref for Play {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl Play {
    /// Makes the call that is stopped.
    pub fn victim<T>(&self, call: impl FnOnce() -> T) {
        let Cue { interlude: (_, interlude), ending, step, .. } = self.cue;
        let stage = self.stage.clone();
        let others = move || {
            interlude(&stage);
            if ending == Ending::NeverResumes {
                aftermath(&stage);
            }
        };
        self.was_stopped.set(stop_at(step, ending, || drop(call()), others));
    }

    /// Whether the victim ran to its end with nobody in its way.
    pub fn was_alone(&self) -> bool {
        !self.was_stopped.get()
    }
}

/// The ways to play a scene.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub props: Props,
    pub algorithms: &'static [Algorithm],
    pub interludes: &'static [Interlude],
}

impl Sweep {
    /// Every algorithm and every interlude.
    pub const fn of(props: Props) -> Self {
        Self { props, algorithms: &Algorithm::ALL, interludes: interlude::ALL }
    }

    /// Plays `scene` in every way, and says which it was if one fails.
    pub fn play(self, scene: fn(&Play)) {
        let (report, reports) = mpsc::channel();
        let player = thread::spawn(move || self.play_all(scene, &report));
        let mut latest = None;
        let has_passed = loop {
            match reports.recv_timeout(PATIENCE) {
                Ok(cue) => latest = Some(cue),
                Err(RecvTimeoutError::Timeout) => break false,
                Err(RecvTimeoutError::Disconnected) => break player.join().is_ok(),
            }
        };
        let Cue { algorithm, interlude: (name, _), ending, step } = latest.expect("nothing ran");
        let key = self.props.key;
        assert!(has_passed, "{algorithm}, key {key:?}, stopped at step {step}: {name}, {ending:?}");
    }

    fn play_all(self, scene: fn(&Play), report: &Sender<Cue>) {
        for &algorithm in self.algorithms {
            for &interlude in self.interludes {
                for ending in [Ending::NeverResumes, Ending::Resumes] {
                    let cues = (0..).map(|step| Cue { algorithm, interlude, ending, step });
                    let cues = cues.inspect(|&cue| report.send(cue).unwrap());
                    let stops = cues.take_while(|&cue| self.play_once(scene, cue)).count();
                    assert!(stops > 0, "the scene has no victim");
                }
            }
        }
    }

    /// False means that the victim has no such step.
    fn play_once(self, scene: fn(&Play), cue: Cue) -> bool {
        let stage = Rc::new(Stage::new(cue.algorithm, self.props));
        let play = Play { stage, cue, was_stopped: Cell::new(false) };
        scene(&play);
        if cue.ending == Ending::Resumes {
            within_budget(|| aftermath(&play));
        }
        !play.was_alone()
    }
}
