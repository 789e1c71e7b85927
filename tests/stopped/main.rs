//! Stops one caller at each of its atomic steps in turn, and shows that the others still decide:
//! never more than the limit, and never less than the limit less the stopped call.
//!
//! ```text
//! RUSTFLAGS="--cfg rillgate_stepped" CARGO_TARGET_DIR=target/stepped \
//!     cargo test -p rillgate-tests --test stopped
//! ```
//!
//! A scene prepares a limiter and names one call as the victim. It is played once for every
//! algorithm, step of that call, [`interlude`] and ending: the victim resumes, or it never does.
//! Each decision goes into a [`ledger`], which judges it by the [`rule`] of the algorithm.
#![cfg(rillgate_stepped)]

#[path = "../parts/books.rs"]
mod books;
mod circuits;
mod holders;
mod interlude;
mod ledger;
mod line;
mod lockstep;
mod permits;
mod races;
mod random;
mod rule;
mod scenes;
mod stage;
mod steps;
mod stop;
mod sweep;
#[path = "../parts/table.rs"]
mod table;
