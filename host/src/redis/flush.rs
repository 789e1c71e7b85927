//! Waiting for what was sent without waiting.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::request::{Job, Next, Reply, Request};
use super::{Link, lock};
use crate::StoreError;
use crate::clock::wake;
use crate::wait::{block_on, is_blocking};

/// A job that sends nothing, and so ends with those that were queued before it.
struct Marker {
    link: Arc<Link>,
    /// `None` once it has ended.
    waker: Mutex<Option<Waker>>,
    is_blocking: AtomicBool,
}

/// Tells the link if a marker's future is dropped.
struct Watch(Arc<Marker>);

impl Drop for Watch {
    fn drop(&mut self) {
        if self.0.is_blocking.swap(false, SeqCst) && lock(&self.0.waker).is_some() {
            self.0.link.relieve();
        }
    }
}

impl Job for Marker {
    fn request(&self, _is_cluster: bool) -> Option<Request> {
        None
    }

    fn finish(&self, _reply: Result<Reply<'_>, StoreError>) -> Next {
        Next::Done
    }

    fn conclude(self: Arc<Self>) {
        let waker = lock(&self.waker).take();
        wake(waker);
    }

    fn goes_first(&self) -> bool {
        false
    }

    fn is_blocking(&self) -> bool {
        self.is_blocking.load(SeqCst)
    }

    fn nudge(&self) {
        lock(&self.waker).as_ref().inspect(|waker| waker.wake_by_ref());
    }
}

/// Waits until Redis has every release, refund and result that this process has sent so far, or
/// has failed. None of those waits by itself. This also runs as the process exits.
pub fn flush() {
    block_on(flush_async());
}

/// [`flush`] as a future.
pub async fn flush_async() {
    for link in Link::all().into_iter().filter(|link| link.is_busy()) {
        let mut marker = None;
        poll_fn(|context| {
            let waker = context.waker();
            let Watch(marker) = marker.get_or_insert_with(|| {
                let marker = Marker {
                    link: link.clone(),
                    waker: Mutex::new(Some(waker.clone())),
                    is_blocking: is_blocking(waker).into(),
                };
                let marker = Arc::new(marker);
                link.submit(marker.clone());
                Watch(marker)
            });
            loop {
                let Some(_old) =
                    lock(&marker.waker).as_mut().map(|it| std::mem::replace(it, waker.clone()))
                else {
                    return Poll::Ready(());
                };
                if !(marker.is_blocking() && marker.link.drive()) {
                    return Poll::Pending;
                }
            }
        })
        .await;
    }
}

/// Has the process flush as it exits.
pub fn at_exit() {
    static IS_SET: AtomicBool = AtomicBool::new(false);

    if !IS_SET.load(SeqCst) && !IS_SET.swap(true, SeqCst) {
        crate::process::at_exit(on_exit);
    }
}

extern "C" fn on_exit() {
    let _ = std::panic::catch_unwind(flush);
}
