//! The firmware's tests. `make firmware` builds what they look at, and then runs them.

mod examples;
mod linking;
mod races;
mod sections;
