//! Opening things on a store, and driving their futures by hand.

use std::pin::Pin;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::{env, thread};

use rillgate::{
    Algorithm, Budget, BudgetBuilder, Builder, Call, Limiter, OnStoreError, Semaphore, StoreError,
    block_on,
};

use crate::server::eventually;

pub const CHOICES: [OnStoreError; 4] =
    [OnStoreError::Local, OnStoreError::Allow, OnStoreError::Deny, OnStoreError::Raise];

pub const SECOND: Duration = Duration::from_secs(1);
pub const HOUR: Duration = Duration::from_secs(3600);

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// A limiter that never falls back.
pub fn strict(store: &str, rate: &str) -> Builder {
    Limiter::builder(rate).store(store).name("limit").on_store_error(OnStoreError::Raise)
}

pub fn limiter(store: &str, rate: &str) -> Limiter {
    strict(store, rate).build().unwrap()
}

pub fn bucket(store: &str, rate: &str, burst: u64) -> Builder {
    strict(store, rate).algorithm(Algorithm::TokenBucket).burst(burst)
}

pub fn semaphore(store: &str, capacity: u64) -> Semaphore {
    let builder = Semaphore::builder(capacity).store(store).name("pool");
    builder.on_store_error(OnStoreError::Raise).build().unwrap()
}

/// Five requests and a hundred tokens an hour, two at a time.
pub fn budget(store: &str) -> BudgetBuilder {
    let builder = Budget::builder().rate("requests", "5/hour").rate("tokens", "100/hour");
    builder.concurrency(2).store(store).name("model").on_store_error(OnStoreError::Raise)
}

#[track_caller]
pub fn admits(call: Call<'_>) -> bool {
    block_on(call.try_acquire_async()).unwrap()
}

/// How many of some tries are admitted.
#[track_caller]
pub fn admitted(call: Call<'_>, tries: usize) -> usize {
    (0..tries).filter(|_| admits(call)).count()
}

#[track_caller]
pub fn remaining(call: Call<'_>) -> u64 {
    block_on(call.peek_async()).unwrap().remaining()
}

/// The error that a store gives whatever `on_store_error` is, and that shows no password.
#[track_caller]
pub fn mistake(store: &str) -> String {
    let errors = CHOICES.map(|choice| -> StoreError {
        let builder = strict(store, "5/hour").on_store_error(choice);
        let shown = format!("{builder:?} {}", rillgate::shown_store(store));
        let limiter = builder.build().unwrap();
        let error = block_on(limiter.try_acquire_async()).expect_err(store);
        assert!(error.is_mistake(), "{error}");
        assert!(!limiter.try_acquire());
        let (decision, rejected) = (limiter.decide(), limiter.acquire(None).unwrap_err());
        let shown = format!("{shown} {error} {error:?} {limiter:?} {decision:?} {rejected:?}");
        assert!(!shown.contains("secret"), "{shown}");
        error
    });
    errors[0].to_string()
}

/// The sum of what some threads return.
pub fn in_threads(count: u64, work: impl Fn(u64) -> usize + Sync) -> usize {
    let (start, work) = (&std::sync::Barrier::new(count as usize), &work);
    thread::scope(|scope| {
        let run = |number| {
            scope.spawn(move || {
                start.wait();
                work(number)
            })
        };
        Vec::from_iter((0..count).map(run)).into_iter().map(|it| it.join().unwrap()).sum()
    })
}

/// Runs the calling test in a process of its own, where a fork or a signal touches no other test.
pub fn alone(work: impl FnOnce()) {
    if env::var_os("RILLGATE_TEST_ALONE").is_some() {
        return work();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    let output = command.env("RILLGATE_TEST_ALONE", "1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// A future that is polled again only once it has been woken, so that a lost wake-up fails a test.
pub struct Task<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + Send + 'a>>,
    flag: Arc<Flag>,
    output: Option<T>,
}

impl<'a, T> Task<'a, T> {
    /// Polls it once.
    pub fn start(future: impl Future<Output = T> + Send + 'a) -> Self {
        let mut task =
            Self { future: Box::pin(future), flag: Arc::new(Flag(true.into())), output: None };
        task.is_done();
        task
    }

    /// Polls it until `waiters` has risen by one.
    pub fn queued(future: impl Future<Output = T> + Send + 'a, waiters: impl Fn() -> u64) -> Self {
        let (before, mut task) = (waiters(), Self::start(future));
        eventually(|| task.is_done() || waiters() > before);
        assert!(task.output.is_none(), "it did not wait");
        task
    }

    /// Wakes it, as a forked child must.
    pub fn woken(self) -> Self {
        self.flag.clone().wake();
        self
    }

    pub fn is_woken(&self) -> bool {
        self.flag.0.load(SeqCst)
    }

    pub fn has_ended(&self) -> bool {
        self.output.is_some()
    }

    /// Polls it if it has been woken.
    pub fn is_done(&mut self) -> bool {
        if self.output.is_none() && self.flag.0.swap(false, SeqCst) {
            let waker = Waker::from(self.flag.clone());
            if let Poll::Ready(output) = self.future.as_mut().poll(&mut Context::from_waker(&waker))
            {
                self.output = Some(output);
            }
        }
        self.output.is_some()
    }

    /// Whether it is still waiting after a little while.
    pub fn stays(&mut self) -> bool {
        (0..10).all(|_| {
            thread::sleep(ms(2));
            !self.is_done()
        })
    }

    #[track_caller]
    pub fn finish(mut self) -> T {
        eventually(|| self.is_done());
        self.output.unwrap()
    }
}
