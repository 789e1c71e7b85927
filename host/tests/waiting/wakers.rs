//! Which waker is woken, and what a waker may do.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Wake, Waker};

use rillgate::Semaphore;

use crate::executor::ms;
use crate::subject::when_exhausted;
use crate::support::MINUTE;

#[derive(Default)]
struct Counter(AtomicUsize);

impl Wake for Counter {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

#[test]
fn only_the_latest_waker_is_woken_and_none_is_kept() {
    for timeout in [None, Some(ms(1))] {
        when_exhausted(|subject, key, tasks| {
            let mut future = pin!(subject.acquire(key, 1, timeout));
            let counters = [(); 2].map(|()| Arc::new(Counter::default()));
            for counter in &counters {
                let waker = Waker::from(Arc::clone(counter));
                assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
            }
            if timeout.is_none() {
                tasks.held.clear();
            }
            tasks.advance(MINUTE);
            assert_eq!(
                counters.each_ref().map(|it| it.0.load(Ordering::Relaxed) > 0),
                [false, true]
            );
            assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_ready());
            assert_eq!(counters.each_ref().map(Arc::strong_count), [1, 1]);
        });
    }
}

/// A waker that needs the line's lock.
struct Resizer(Semaphore);

impl Wake for Resizer {
    fn wake(self: Arc<Self>) {
        self.0.resize(self.0.capacity() + 1);
    }
}

#[test]
fn a_waker_may_call_back_into_what_woke_it() {
    let semaphore = Semaphore::new(0);
    let waker = Waker::from(Arc::new(Resizer(semaphore.clone())));
    let mut futures = [(); 3].map(|()| Box::pin(semaphore.acquire_async(None)));
    for future in &mut futures {
        assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    }
    semaphore.resize(1);
    assert_eq!((semaphore.capacity(), semaphore.waiters(), semaphore.available()), (4, 0, 1));
}
