//! Times rillgate beside its peers, and prints the tables of `docs/performance.md`.
//!
//! Words on the command line choose cases: `make bench ONLY="million refused"`.

mod guards;
mod rates;
mod timing;
mod waiters;
mod workload;

fn main() {
    let report = timing::Report::from_arguments();
    rates::run(&report);
    guards::run(&report);
    waiters::run(&report);
}
