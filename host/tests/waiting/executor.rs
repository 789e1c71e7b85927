//! An executor that is driven by hand, polls only what was woken, and counts wake-ups.

use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use rillgate::{ManualClock, Rejected};

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub fn limited_for(milliseconds: u64) -> Rejected {
    Rejected::RateLimited { retry_after: Some(ms(milliseconds)) }
}

#[derive(Default)]
struct Woken {
    tasks: VecDeque<usize>,
    count: usize,
}

struct Bell {
    task: usize,
    woken: Arc<Mutex<Woken>>,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let mut woken = self.woken.lock().unwrap();
        woken.count += 1;
        woken.tasks.push_back(self.task);
    }
}

type Task<'a, T> = (Pin<Box<dyn Future<Output = Result<T, Rejected>> + 'a>>, Waker);

/// Waits for a `T`, numbered from zero as they are started.
pub struct Executor<'a, T> {
    clock: ManualClock,
    started: usize,
    waiting: BTreeMap<usize, Task<'a, T>>,
    woken: Arc<Mutex<Woken>>,
    /// What was admitted and has not been taken out, and so is still held.
    pub held: BTreeMap<usize, T>,
    /// Who was admitted and when, in order.
    pub admitted: Vec<(usize, Duration)>,
    /// Who was rejected, when and why, in order.
    pub rejected: Vec<(usize, Duration, Rejected)>,
}

impl<'a, T> Executor<'a, T> {
    pub fn new(clock: &ManualClock) -> Self {
        Self {
            clock: clock.clone(),
            started: 0,
            waiting: BTreeMap::new(),
            woken: Arc::default(),
            held: BTreeMap::new(),
            admitted: Vec::new(),
            rejected: Vec::new(),
        }
    }

    /// Polls a new wait once, and returns its number.
    pub fn start(&mut self, future: impl Future<Output = Result<T, Rejected>> + 'a) -> usize {
        let task = self.started;
        self.started += 1;
        let waker = Waker::from(Arc::new(Bell { task, woken: Arc::clone(&self.woken) }));
        self.waiting.insert(task, (Box::pin(future), waker));
        self.poll(task);
        task
    }

    /// Polls a task whether or not it was woken, and says whether that ended it.
    pub fn poll(&mut self, task: usize) -> bool {
        let Some((future, waker)) = self.waiting.get_mut(&task) else { return false };
        match future.as_mut().poll(&mut Context::from_waker(waker)) {
            Poll::Pending => return false,
            Poll::Ready(Err(why)) => self.rejected.push((task, self.clock.now(), why)),
            Poll::Ready(Ok(got)) => {
                self.admitted.push((task, self.clock.now()));
                self.held.insert(task, got);
            }
        }
        self.waiting.remove(&task);
        true
    }

    /// Polls the task that was woken first, if there is one.
    pub fn step(&mut self) -> bool {
        let next = self.woken.lock().unwrap().tasks.pop_front();
        next.map(|task| self.poll(task)).is_some()
    }

    /// Polls until no task is awake.
    pub fn run(&mut self) {
        while self.step() {}
    }

    pub fn advance(&mut self, by: Duration) {
        self.clock.advance(by);
        self.run();
    }

    /// Runs, and moves the clock to `end` a millisecond at a time.
    pub fn run_until(&mut self, end: Duration) {
        self.run();
        while self.clock.now() < end {
            self.advance(ms(1));
        }
    }

    pub fn cancel(&mut self, task: usize) {
        self.waiting.remove(&task);
    }

    pub fn take(&mut self, task: usize) -> T {
        self.held.remove(&task).expect("the task was admitted")
    }

    pub fn waiting(&self) -> Vec<usize> {
        self.waiting.keys().copied().collect()
    }

    pub fn wake_ups(&self) -> usize {
        self.woken.lock().unwrap().count
    }

    /// Who was admitted, in order.
    pub fn order(&self) -> Vec<usize> {
        self.admitted.iter().map(|&(task, _)| task).collect()
    }

    /// When each admission was, in order.
    pub fn times(&self) -> Vec<Duration> {
        self.admitted.iter().map(|&(_, time)| time).collect()
    }
}
