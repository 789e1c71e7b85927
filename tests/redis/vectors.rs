//! The common vectors and Guava's answers, through the script.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rillgate::ManualClock;

use crate::format::{self, Config, Step};
use crate::run::replay;
use crate::server::Server;
use crate::{guava, hosted};

/// A target is a plain function, so it finds its store here. The tests take turns.
static STORE: Mutex<String> = Mutex::new(String::new());
static TURN: Mutex<()> = Mutex::new(());

/// Gives the calls in turn to some limiters that have nothing in common but their name.
fn target<const HOSTS: usize>(
    config: &Config,
    steps: &[Step],
    subject: Option<&str>,
) -> Option<Result<(), String>> {
    static CASES: AtomicU64 = AtomicU64::new(0);
    let calls: u64 = steps.iter().map(|step| step.times.unwrap_or(1)).sum();
    // Redis has no table to fill, and the longest cases are replayed once.
    if config.max_keys.is_some() || calls > 10_000 && (HOSTS > 1 || subject.is_none()) {
        return None;
    }
    let (store, name) = (STORE.lock().unwrap().clone(), CASES.fetch_add(1, Relaxed).to_string());
    let open = |clock| {
        let builder = hosted::builder(config, &clock).unwrap().store(&store).name(&name);
        (builder.on_store_error(rillgate::OnStoreError::Raise).build().unwrap(), clock)
    };
    let limiters = Vec::from_iter((0..HOSTS).map(|_| open(ManualClock::new())));
    Some(hosted::take_turns(&limiters, steps, subject))
}

fn on(product: &'static str, work: impl FnOnce()) {
    let _turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let server = Server::start(product, &[]);
    *STORE.lock().unwrap() = server.url();
    work();
}

#[test]
fn cases_hold_on_redis() {
    on("redis", || {
        for subject in [None, Some("subject")] {
            let (replayed, beyond) = replay(&format::cases(), target::<1>, subject);
            assert!(replayed > 10 * beyond, "{beyond} were not replayed");
        }
    });
}

#[test]
fn cases_hold_on_valkey_when_calls_alternate_between_two_hosts() {
    on("valkey", || {
        for subject in [None, Some("subject")] {
            replay(&format::cases(), target::<2>, subject);
        }
    });
}

#[test]
fn smooth_limiters_answer_as_guava_did() {
    on("redis", || {
        let cases = guava::cases();
        assert_eq!(replay(&cases, target::<1>, Some("subject")), (cases.len(), 0));
    });
}
