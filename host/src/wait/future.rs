//! A wait as a future, and a thread that drives one.

use std::cell::Cell;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use rillgate_core::{Clock, Key, NEVER};

use super::desk::Ticket;
use super::{Request, Resource};
use crate::clock::nanoseconds;
use crate::{Rejected, process};

cfg_select! {
    rillgate_loom => { use loom::thread; }
    _ => { use std::thread; }
}

/// A wait for a request that was just refused. It joins its line when first polled, and leaves
/// when dropped.
pub(crate) struct Wait<'a, R: Resource> {
    resource: &'a R,
    stage: Stage<R::Want>,
}

enum Stage<W> {
    New {
        key: Option<Key>,
        want: W,
        timeout: u64,
    },
    /// The ticket holds only in this generation of the process. After a fork it joins again.
    Waiting {
        ticket: Ticket,
        generation: u64,
        request: Request<W>,
        deadline: u64,
    },
    Over,
}

impl<'a, R: Resource> Wait<'a, R> {
    pub fn new(
        resource: &'a R,
        key: Option<Key>,
        want: R::Want,
        timeout: Option<Duration>,
    ) -> Self {
        Self {
            resource,
            stage: Stage::New { key, want, timeout: timeout.map_or(NEVER, nanoseconds) },
        }
    }
}

impl<R: Resource> Unpin for Wait<'_, R> {}

impl<R: Resource> Future for Wait<'_, R> {
    /// What was taken, and when the wait began.
    type Output = Result<(R::Got, u64), Rejected>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (resource, waker) = (self.resource, context.waker());
        let generation = process::generation();
        let (held, request, deadline) = match std::mem::replace(&mut self.stage, Stage::Over) {
            Stage::New { key, want, timeout } => {
                let since = resource.clock().now();
                (None, Request { key, want, since, earliest: since }, since.saturating_add(timeout))
            }
            Stage::Waiting { ticket, generation: its, request, deadline } => {
                (Some(ticket).filter(|_| its == generation), request, deadline)
            }
            Stage::Over => return Poll::Pending,
        };
        let (ticket, answer) = match held {
            Some(ticket) => (ticket, resource.line().poll(resource, ticket, waker)),
            None => resource.line().join(resource, request, deadline, waker)?,
        };
        if answer.is_pending() {
            self.stage = Stage::Waiting { ticket, generation, request, deadline };
        }
        answer.map(|(request, result)| Ok((result?, request.since)))
    }
}

impl<R: Resource> Drop for Wait<'_, R> {
    fn drop(&mut self) {
        if let Stage::Waiting { ticket, generation, .. } = self.stage
            && generation == process::generation()
        {
            self.resource.line().leave(self.resource, ticket);
        }
    }
}

struct Unpark(thread::Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

thread_local! {
    /// The address of the waker that [`block_on`] is polling with.
    static POLLING: Cell<usize> = const { Cell::new(0) };
}

/// Whether this thread is polling with `waker`, and has nothing else to do until that is woken.
pub(crate) fn is_blocking(waker: &Waker) -> bool {
    POLLING.get() == waker.data().addr() && !waker.data().is_null()
}

/// Runs one of this crate's futures on this thread. That is how to block on a call and still get
/// its [`StoreError`](crate::StoreError).
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Outer(usize);

    impl Drop for Outer {
        fn drop(&mut self) {
            POLLING.set(self.0);
        }
    }

    let (mut future, waker) = (pin!(future), Waker::from(Arc::new(Unpark(thread::current()))));
    let _outer = Outer(POLLING.replace(waker.data().addr()));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
