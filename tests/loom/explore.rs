//! Running a model, and racing threads inside one.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use loom::thread::{self, JoinHandle};

/// loom's own stacks are too small to build a limiter on.
const STACK: usize = 1 << 15;

/// Far more than any model takes, so only a caller that waits for another reaches it.
const MAX_BRANCHES: usize = 20_000;

/// Explores `model` for each case, with at most this many preemptions in an execution.
pub fn explore_each<C: Copy + Debug + Send + Sync + 'static>(
    preemptions: usize,
    cases: impl IntoIterator<Item = C>,
    model: fn(C),
) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = MAX_BRANCHES;
    for case in cases {
        print!("{case:?}: ");
        let executions = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&executions);
        builder.check(move || {
            counter.fetch_add(1, Ordering::Relaxed);
            join(spawn(&case, move |&case| model(case)));
        });
        let executions = executions.load(Ordering::Relaxed);
        println!("{executions} executions");
        assert!(executions > 1, "nothing raced");
    }
}

/// Explores a model that has one case.
pub fn explore(preemptions: usize, model: fn()) {
    explore_each(preemptions, [model], |model| model());
}

/// Every pairing of two sets of cases.
pub fn pairs<A: Copy, B: Copy, const N: usize>(
    firsts: impl IntoIterator<Item = A>,
    seconds: [B; N],
) -> impl Iterator<Item = (A, B)> {
    firsts.into_iter().flat_map(move |first| seconds.map(|second| (first, second)))
}

/// Runs two threads against each other, and returns what each did.
pub fn race<T: Clone + Send + 'static, A: Send + 'static, B: Send + 'static>(
    shared: &T,
    a: impl FnOnce(&T) -> A + Send + 'static,
    b: impl FnOnce(&T) -> B + Send + 'static,
) -> (A, B) {
    let (a, b) = (spawn(shared, a), spawn(shared, b));
    (join(a), join(b))
}

/// Runs one thread for each input, and returns what each did.
pub fn race_each<
    T: Clone + Send + 'static,
    I: Send + 'static,
    R: Send + 'static,
    const N: usize,
>(
    shared: &T,
    inputs: [I; N],
    run: impl FnOnce(&T, I) -> R + Copy + Send + 'static,
) -> [R; N] {
    inputs.map(|input| spawn(shared, move |shared| run(shared, input))).map(join)
}

/// How many of some calls were admitted.
pub fn admitted(calls: impl IntoIterator<Item = bool>) -> u64 {
    calls.into_iter().map(u64::from).sum()
}

fn spawn<T: Clone + Send + 'static, R: Send + 'static>(
    shared: &T,
    run: impl FnOnce(&T) -> R + Send + 'static,
) -> JoinHandle<R> {
    let shared = shared.clone();
    thread::Builder::new().stack_size(STACK).spawn(move || run(&shared)).unwrap()
}

fn join<R>(thread: JoinHandle<R>) -> R {
    thread.join().unwrap()
}
