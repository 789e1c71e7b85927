//! Times decisions in shared memory beside the same in one process.

use rillgate::Algorithm::{self, SlidingWindow, TokenBucket};
use rillgate::{CircuitBreaker, Semaphore};

use crate::rates::decisions;
use crate::timing::{Report, compare, one_thread, verdict};
use crate::workload::{Keys, Load};

const TARGET: f64 = 1.3;

/// Makes something in a store that is removed at once, so that nothing is left behind.
fn in_store<T>(make: impl FnOnce(&str) -> T) -> T {
    let store = format!("shm://rillgate-bench-{}", std::process::id());
    let made = make(&store);
    rillgate::remove_store(&store).expect("the store is this user's");
    made
}

fn cell(algorithm: Algorithm, load: Load, keys: &Keys) -> String {
    let shared = in_store(|store| load.builder(algorithm).store(store).name("rate").build());
    let shared = load.warm(shared.expect("shared memory has room"), algorithm, keys);
    let sides = [shared, load.limiter(algorithm, keys)];
    let [it, local] = compare(sides.map(|limiter| decisions(limiter, load, keys)));
    format!("{it:.1} ns, {:.2}×{}", it / local, verdict(it <= TARGET * local))
}

pub fn run(report: &Report, key_sets: &[Keys; 4]) {
    report.by_keys("Shared memory against one process; target 1.3×", key_sets);
    for algorithm in Algorithm::ALL {
        let is_main = matches!(algorithm, TokenBucket | SlidingWindow);
        for load in
            [Load::admitting(algorithm), Load::Refused].into_iter().take(1 + usize::from(is_main))
        {
            let case = format!("shared, {algorithm}, {}", load.name());
            report.row_by_keys(&case, key_sets, |keys| cell(algorithm, load, keys));
        }
    }
    report.table(&["Case", "Shared memory, ns", "One process, ns"]);
    if report.wants("shared, semaphore") {
        let shared = in_store(|store| Semaphore::builder(16).store(store).name("pool").build());
        let sides = [shared.expect("shared memory has room"), Semaphore::new(16)];
        let [it, local] =
            compare(sides.map(|it| one_thread(true, move || it.try_acquire().is_some())));
        println!("| shared, semaphore | {it:.1} | {local:.1} |");
    }
    if report.wants("shared, breaker") {
        let shared = in_store(|store| CircuitBreaker::builder().store(store).name("api").build());
        let sides = [shared.expect("shared memory has room"), CircuitBreaker::new()];
        let call =
            |it: CircuitBreaker| one_thread(true, move || it.call(crate::guards::work).is_ok());
        let [it, local] = compare(sides.map(call));
        println!("| shared, breaker | {it:.1} | {local:.1} |");
    }
}
