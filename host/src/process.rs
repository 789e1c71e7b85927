//! What a `fork` does to this process's threads and locks.
//!
//! A child has only the thread that forked, so a lock that another held would stay held, and its
//! waiters would wait for ever. Nothing is repaired. Each fork starts a new *generation*, and
//! whatever is [`PerProcess`] is made afresh when the child first uses it.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, thread};

use once_cell::race::OnceBox;

/// Relaxed: it changes only while a process has one thread.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// How many forks have begun, and how many have returned.
static BEGUN: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);

/// A number that is higher in a child than in its parent, once [`watch_forks`] has been called.
#[inline]
pub fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

/// Starts counting forks.
pub fn watch_forks() {
    #[cfg(unix)]
    {
        static IS_WATCHING: std::sync::atomic::AtomicBool =
            std::sync::atomic::AtomicBool::new(false);

        extern "C" fn before() {
            BEGUN.fetch_add(1, SeqCst);
        }
        extern "C" fn in_parent() {
            ENDED.fetch_add(1, SeqCst);
        }
        extern "C" fn in_child() {
            ENDED.store(BEGUN.load(SeqCst), SeqCst);
            GENERATION.fetch_add(1, Relaxed);
            crate::clock::after_fork();
        }
        // A `Once` could itself be forked halfway. Registering twice does no harm.
        if !IS_WATCHING.load(SeqCst) {
            // SAFETY: the handlers take no lock and allocate nothing.
            let status =
                unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
            IS_WATCHING.store(status == 0, SeqCst);
        }
    }
}

/// Has `work` run as the process exits.
pub fn at_exit(_work: extern "C" fn()) {
    // SAFETY: it is a function of the signature that is asked for.
    #[cfg(unix)]
    unsafe {
        libc::atexit(_work);
    }
}

/// Repeats `work` until no thread forks while it runs, so that no child has a copy of what it
/// opened along the way.
pub fn unforked<T>(mut work: impl FnMut() -> T) -> T {
    loop {
        let ended = ENDED.load(SeqCst);
        let result = work();
        if BEGUN.load(SeqCst) == ended {
            return result;
        }
        thread::yield_now();
    }
}

/// Starts a thread that takes none of the program's signals, and says whether it could.
///
/// The standard library's threads take a lock as they start, which a child may inherit held.
#[cfg(unix)]
pub fn spawn<F: FnOnce() + Send + 'static>(name: &'static CStr, work: F) -> bool {
    use std::ffi::c_void;
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::ptr;

    extern "C" fn run<F: FnOnce()>(task: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` made this box for this thread alone.
        let (_name, work) = *unsafe { Box::<(&CStr, F)>::from_raw(task.cast()) };
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::set_name(_name);
        let _ = catch_unwind(AssertUnwindSafe(work));
        ptr::null_mut()
    }
    let task = Box::into_raw(Box::new((name, work)));
    // SAFETY: signal sets and thread ids are plain data, this thread's own mask is put back, and
    // the box is freed here only if no thread has it.
    unsafe {
        let (mut all, mut own, mut id) = (mem::zeroed(), mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut own);
        let has_started = libc::pthread_create(&mut id, ptr::null(), run::<F>, task.cast()) == 0;
        libc::pthread_sigmask(libc::SIG_SETMASK, &own, ptr::null_mut());
        if has_started {
            _ = libc::pthread_detach(id)
        } else {
            drop(Box::from_raw(task))
        }
        has_started
    }
}

/// Starts a thread, and says whether it could.
#[cfg(not(unix))]
pub fn spawn(name: &'static CStr, work: impl FnOnce() + Send + 'static) -> bool {
    thread::Builder::new().name(name.to_string_lossy().into()).spawn(work).is_ok()
}

/// While this lives, a write by this thread to a dead socket is only an error.
#[cfg(feature = "redis")]
pub struct NoSigpipe {
    /// The signal, unless the program had blocked it already. Elsewhere a socket has an option for this.
    #[cfg(target_os = "linux")]
    blocked: Option<libc::sigset_t>,
}

#[cfg(feature = "redis")]
impl NoSigpipe {
    pub fn new() -> Self {
        Self {
            #[cfg(target_os = "linux")]
            // SAFETY: signal sets are plain data, and only this thread's mask is changed.
            blocked: unsafe {
                let (mut pipe, mut own) = (mem::zeroed(), mem::zeroed());
                libc::sigaddset(&mut pipe, libc::SIGPIPE);
                libc::pthread_sigmask(libc::SIG_BLOCK, &pipe, &mut own);
                (libc::sigismember(&own, libc::SIGPIPE) == 0).then_some(pipe)
            },
        }
    }
}

#[cfg(all(feature = "redis", target_os = "linux"))]
impl Drop for NoSigpipe {
    fn drop(&mut self) {
        let Some(pipe) = &self.blocked else { return };
        // SAFETY: zeros are a timeout of nothing, and the mask is put back as it was.
        unsafe {
            libc::sigtimedwait(pipe, std::ptr::null_mut(), &mem::zeroed());
            libc::pthread_sigmask(libc::SIG_UNBLOCK, pipe, std::ptr::null_mut());
        }
    }
}

/// Locks a mutex, whether or not a thread has panicked under it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value that a forked child does not inherit. The parent's is never dropped there, since it
/// may have been halfway through a change.
#[derive(Debug)]
pub struct PerProcess<T> {
    generation: u64,
    /// `None` until [`try_get`](Self::try_get) makes one, which goes in `next`.
    value: Option<T>,
    next: OnceBox<Self>,
}

impl<T> PerProcess<T> {
    pub const fn empty() -> Self {
        Self { generation: 0, value: None, next: OnceBox::new() }
    }

    pub fn new(value: T) -> Self {
        Self { generation: generation(), value: Some(value), next: OnceBox::new() }
    }

    /// This process's value, if it has one.
    #[inline]
    pub fn peek(&self) -> Option<&T> {
        let mut link = self;
        loop {
            match &link.value {
                Some(value) if link.generation == generation() => return Some(value),
                _ => link = link.next.get()?,
            }
        }
    }

    /// This process's value. Threads that race to `make` it do not wait, and the first wins.
    #[inline]
    pub fn try_get<E>(&self, make: impl Fn() -> Result<T, E>) -> Result<&T, E> {
        let mut link = self;
        loop {
            match &link.value {
                Some(value) if link.generation == generation() => return Ok(value),
                _ => link = link.next.get_or_try_init(|| Ok(Box::new(Self::new(make()?))))?,
            }
        }
    }

    #[inline]
    pub fn get(&self, make: impl Fn() -> T) -> &T {
        let Ok(value) = self.try_get(|| Ok::<_, std::convert::Infallible>(make()));
        value
    }
}

impl<T: Default> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if self.generation != generation() {
            mem::forget(self.value.take());
        }
    }
}
