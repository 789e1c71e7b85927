//! loom models.
#![cfg(rillgate_loom)]
