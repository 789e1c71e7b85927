//! A breaker's callback, which Redis may answer for after the handle is closed.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{process, ptr, thread};

use rillgate::StateChange;

use crate::status::{self, rillgate_state};

/// Hears of a change of state, on the thread that made it and with no lock held. It must return.
/// On Redis it may be called on any thread, the library's too, but never once its breaker is closed.
pub type rillgate_listener = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        key: *const c_void,
        key_len: usize,
        from: rillgate_state,
        to: rillgate_state,
    ),
>;

/// A call is counted and then reads the flag, and closing does the reverse, so one sees the other.
pub(super) struct Listener {
    callback: rillgate_listener,
    context: usize,
    is_closed: AtomicBool,
    /// A process's id in the high half, and how many calls it has under way in the low. So a child
    /// does not wait for its parent's.
    running: AtomicU64,
}

impl Listener {
    pub fn new(callback: rillgate_listener, context: *mut c_void) -> Self {
        let context = context.expose_provenance();
        Self { callback, context, is_closed: false.into(), running: 0.into() }
    }

    pub unsafe fn hear(&self, StateChange { key, from, to, .. }: StateChange<'_>) {
        let id = u64::from(process::id());
        self.running.update(SeqCst, SeqCst, |it| if it >> 32 == id { it } else { id << 32 } + 1);
        if let Some(callback) = self.callback.filter(|_| !self.is_closed.load(SeqCst)) {
            let (start, len) = key.map_or((ptr::null(), 0), |key| (key.as_ptr(), key.len()));
            let context = ptr::with_exposed_provenance_mut(self.context);
            callback(context, start.cast(), len, status::state(from), status::state(to));
        }
        self.running.fetch_sub(1, SeqCst);
    }

    /// Waits for the calls that are under way. There are no more after it.
    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
        let is_busy = |it: u64| it as u32 > 0 && it >> 32 == u64::from(process::id());
        while is_busy(self.running.load(SeqCst)) {
            thread::sleep(Duration::from_micros(100));
        }
    }
}
