//! Stopping one call at each of its steps in turn, for things that keep no ledger.

use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use rillgate_core::table::{Geometry, MAX_LEVELS};

use crate::stop::{Ending, stop_at, within_budget};

/// A caller blocked on a lock takes no steps, so no budget sees it. This ends the wait.
const PATIENCE: Duration = Duration::from_secs(20);

/// One level of four slots.
pub const TABLE: Geometry = {
    let mut groups = [0; MAX_LEVELS];
    groups[0] = 1;
    Geometry { groups, levels: 1, floors: 1 }
};

pub const SECRET: u64 = 1;

pub type Key = Option<&'static str>;

pub const KEY: Key = Some("key");

/// No key, and a key.
pub const KEYS: [Key; 2] = [None, KEY];

/// What is done with a subject `S`, in order.
pub struct Script<S> {
    pub prepare: fn(Key) -> S,
    /// The call that is stopped.
    pub victim: fn(&S),
    /// Runs while it is stopped.
    pub others: fn(&S),
    /// Runs when it has finished, or in its stead if it never does.
    pub check: fn(&S, Ending),
}

impl<S: 'static> Script<S> {
    /// Plays the script for each key, ending and step.
    pub fn play<const N: usize>(self, keys: [Key; N]) {
        without_blocking(move || {
            for key in keys {
                for ending in [Ending::NeverResumes, Ending::Resumes] {
                    let stops = (0..).take_while(|&step| self.play_once(key, ending, step)).count();
                    assert!(stops > 0, "the script has no victim");
                }
            }
        });
    }

    /// False means that the victim has no such step.
    fn play_once(&self, key: Key, ending: Ending, step: usize) -> bool {
        println!("key {key:?}, stopped at step {step}, {ending:?}");
        let Self { prepare, victim, others, check } = *self;
        let subject = Rc::new(prepare(key));
        let shared = Rc::clone(&subject);
        // An abandoned call unwinds and runs its destructors, so it is judged before that.
        let meanwhile = move || {
            others(&shared);
            if ending == Ending::NeverResumes {
                check(&shared, ending);
            }
        };
        let was_stopped = stop_at(step, ending, || victim(&subject), meanwhile);
        if was_stopped && ending == Ending::Resumes {
            within_budget(|| check(&subject, ending));
        }
        was_stopped
    }
}

/// Runs `calls`, and fails if they wait for a lock that is never released.
pub fn without_blocking(calls: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let player = thread::spawn(move || {
        let _running = running;
        calls();
    });
    assert!(ended.recv_timeout(PATIENCE) != Err(RecvTimeoutError::Timeout), "a caller is blocked");
    player.join().unwrap_or_else(|failure| panic::resume_unwind(failure));
}
