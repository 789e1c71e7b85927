//! The C library. Its conventions are stated once, at the head of `include/rillgate.h`.
//!
//! Those conventions are the safety contract of every function here. A function only passes its raw
//! pointers on to [`pointers`], which has all the casts.

#![cfg_attr(not(feature = "hosted"), no_std)]
#![allow(
    unsafe_code,
    unsafe_op_in_unsafe_fn,
    clippy::missing_safety_doc,
    non_camel_case_types,
    non_upper_case_globals,
    reason = "this crate faces C"
)]

pub mod status;

#[cfg(feature = "hosted")]
pub mod hosted;

pub mod bare;
mod pointers;
