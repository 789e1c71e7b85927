//! The common vectors and Guava's answers, through the script.

use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{future, iter};

use rillgate::{Limiter, ManualClock, block_on};

use crate::format::{self, Action, Config, Step};
use crate::run::{self, Answer, replay};
use crate::server::Server;
use crate::{guava, hosted};

/// A target is a plain function, so it finds its store here. The tests take turns.
static STORE: Mutex<String> = Mutex::new(String::new());
static TURN: Mutex<()> = Mutex::new(());

/// How many of the cases' limiters have a table to fill, and how many others get over 10,000 calls.
const WITH_TABLES: usize = 8;
const LONGEST: usize = 12;

/// How many repeats of a step are under way at once: enough to keep a round trip full.
const UNDER_WAY: usize = 1024;

type Begun<'a> = Pin<Box<dyn Future<Output = Answer> + 'a>>;

/// Sends a try or a reservation, at the time that its clock shows now.
fn begin<'a>(limiter: &'a Limiter, step: &'a Step, key: Option<&str>) -> Begun<'a> {
    let call = limiter.cost(step.cost());
    let call = key.map_or(call, |key| call.key(key));
    let mut answer = Box::pin(async move {
        let decision = match step.action {
            Action::Try => return Answer::only(call.try_acquire_async().await.unwrap()),
            _ => call.reserve_async(step.max_wait.map(Into::into)).await.unwrap(),
        };
        hosted::describe(&decision, step.part)
    });
    match answer.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => Box::pin(future::ready(answer)),
        Poll::Pending => answer,
    }
}

/// Requests are served in order, so a repeat need not wait for the one before it.
fn take_turns(
    limiters: &[(Limiter, ManualClock)],
    steps: &[Step],
    subject: Option<&str>,
) -> Result<(), String> {
    let (mut named, mut turns) = (HashMap::new(), limiters.iter().cycle());
    steps.iter().try_for_each(|step| {
        let mut calls = run::repeats(step, subject).map(|(now, key)| {
            let (limiter, _) = turns.next().expect("a limiter");
            limiters.iter().for_each(|(_, clock)| clock.set(Duration::from_nanos(now)));
            (limiter, key)
        });
        if step.times > Some(10) && matches!(step.action, Action::Try | Action::Reserve) {
            let mut begun = VecDeque::new();
            let answers = iter::from_fn(|| {
                if begun.len() <= UNDER_WAY / 2 {
                    let more = calls.by_ref().take(UNDER_WAY / 2);
                    begun.extend(more.map(|(limiter, key)| begin(limiter, step, key.as_deref())));
                }
                begun.pop_front().map(block_on)
            });
            return run::judge(step, answers);
        }
        let acts = calls.map(|(it, key)| hosted::act(it, &mut named, step, key.as_deref()));
        run::judge(step, acts.map(|answer| answer.unwrap_or_else(hosted::mistaken)))
    })
}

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
    Some(take_turns(&limiters, steps, subject))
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
        assert_eq!(replay(&format::cases(), target::<1>, Some("subject")).1, WITH_TABLES);
        assert_eq!(replay(&format::cases(), target::<1>, None).1, WITH_TABLES + LONGEST);
    });
}

#[test]
fn cases_hold_on_valkey_when_calls_alternate_between_two_hosts() {
    on("valkey", || {
        for subject in [None, Some("subject")] {
            assert_eq!(replay(&format::cases(), target::<2>, subject).1, WITH_TABLES + LONGEST);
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
