//! Stopped callers.
#![cfg(rillgate_stepped)]
