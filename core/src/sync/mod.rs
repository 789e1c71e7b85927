//! The atomics that all of rillgate is built from.
//!
//! This is the only place that knows which build is running, so the checkers run the code that
//! ships: `--cfg rillgate_loom` swaps in loom's atomics, and `--cfg rillgate_stepped` swaps in
//! ones that call a hook before every step.

#[cfg_attr(rillgate_loom, path = "loom.rs")]
#[cfg_attr(rillgate_stepped, path = "stepped.rs")]
#[cfg_attr(not(any(rillgate_loom, rillgate_stepped)), path = "native.rs")]
mod backend;

pub use backend::*;
pub use core::sync::atomic::Ordering;

impl Word {
    /// Applies `change` until it takes, or until it returns `None`.
    pub fn update(&self, change: impl Fn(u128) -> Option<u128>) {
        loop {
            let seen = self.load();
            if change(seen).is_none_or(|next| self.replace(seen, next)) {
                return;
            }
        }
    }
}
