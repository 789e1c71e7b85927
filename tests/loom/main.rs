//! loom models of the code that ships.
//!
//! ```sh
//! RUSTFLAGS="--cfg rillgate_loom" CARGO_TARGET_DIR=target/loom \
//!     cargo test --release -p rillgate-tests --test loom
//! ```
//!
//! Each model is one race, and states how many preemptions it is explored to. Set
//! `LOOM_MAX_PREEMPTIONS` to use another bound for all of them.
//!
//! Models use a [`host::Rig`] where the public interface can set the race up, and a
//! [`bench::Bench`] where callers must hold different times or keys must have chosen hashes.
//!
//! loom remembers only the last access to each atomic, so it does not stop a thread between two
//! loads for a rival that loads the same word before writing it. Its stale reads reach most of
//! those outcomes, but a new model should be seen to fail without the check that it is about.
#![cfg(rillgate_loom)]

mod bench;
#[path = "../parts/books.rs"]
mod books;
mod explore;
mod host;
mod limits;
#[path = "../parts/table.rs"]
mod table;
mod tiny;

mod adaptive;
mod breakers;
mod decisions;
mod displacement;
mod growth;
mod insertion;
mod ledger;
mod pauses;
mod refunds;
mod reuse;
mod rotation;
mod semaphores;
mod set_rate;
mod stacks;
mod tallies;
mod waiting;
