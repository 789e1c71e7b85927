//! Stopping a call before one of its atomic steps, and running others in the gap.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;

use rillgate_core::sync::set_hook;

/// Far more steps than any script here takes, unless one of its calls waits.
const BUDGET: usize = 2_000_000;

/// What becomes of a stopped call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Resumes,
    NeverResumes,
}

/// Unwinds a call that takes no further step.
struct Abandoned;

/// Runs `calls` with `hook` before each step, which it is given the number of.
fn counting(mut hook: impl FnMut(usize) + 'static, calls: impl FnOnce()) {
    let mut steps = 0;
    set_hook(Some(Box::new(move || {
        assert!(steps < BUDGET, "a caller is waiting: no result after {BUDGET} steps");
        hook(steps);
        steps += 1;
    })));
    let result = panic::catch_unwind(AssertUnwindSafe(calls));
    set_hook(None);
    match result {
        Err(failure) if !failure.is::<Abandoned>() => panic::resume_unwind(failure),
        _ => {}
    }
}

/// Runs `calls`, and fails if they spin.
pub fn within_budget(calls: impl FnOnce()) {
    counting(|_| {}, calls);
}

/// Runs `others` just before step number `step` of `victim`. False means that the victim finished
/// in fewer steps, and the others never ran.
pub fn stop_at(
    step: usize,
    ending: Ending,
    victim: impl FnOnce(),
    others: impl Fn() + 'static,
) -> bool {
    let was_stopped = Rc::new(Cell::new(false));
    let stopped = was_stopped.clone();
    let hook = move |reached| {
        if reached == step {
            stopped.set(true);
            within_budget(&others);
            if ending == Ending::NeverResumes {
                panic::resume_unwind(Box::new(Abandoned));
            }
        }
    };
    counting(hook, victim);
    was_stopped.get()
}
