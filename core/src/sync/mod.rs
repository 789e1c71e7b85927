//! The atomics that all of rillgate is built from.
//!
//! This is the only place that knows which build is running, so the checkers run the code that
//! ships: `--cfg rillgate_loom` swaps in loom's atomics, and `--cfg rillgate_stepped` swaps in
//! ones that call a hook before every step.

core::cfg_select! {
    rillgate_loom => {
        #[path = "loom.rs"]
        mod backend;
    }
    rillgate_stepped => {
        #[path = "stepped.rs"]
        mod backend;
    }
    // A lock may stand in for a wide atomic only where no interrupt handler runs the program's
    // code. `Cargo.toml` has the same condition.
    any(
        target_has_atomic = "128",
        target_family = "wasm",
        windows,
        all(unix, not(any(target_os = "espidf", target_os = "nuttx", target_os = "rtems"))),
    ) => {
        #[path = "native.rs"]
        mod backend;
    }
    _ => {
        #[path = "masked.rs"]
        mod backend;
    }
}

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
