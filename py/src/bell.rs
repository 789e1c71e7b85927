//! Wakes an event loop once for a whole batch of replies, and without the GIL.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::mem;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use pyo3::prelude::*;

use crate::lock;

/// The pipe has one byte in it, or is about to, whenever `woken` is not empty. So it is never full.
struct Wire {
    woken: Mutex<Vec<usize>>,
    reader: PipeReader,
    writer: PipeWriter,
}

/// A file that is readable while any of its waiters has been woken.
#[pyclass(frozen, name = "_Bell", module = "rillgate._native")]
pub struct Bell(Arc<Wire>);

impl Bell {
    /// A waker that rings it for `id`.
    pub fn waker(&self, id: usize) -> Waker {
        Arc::new(Ring(self.0.clone(), id)).into()
    }
}

#[pymethods]
impl Bell {
    #[new]
    fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        Ok(Self(Arc::new(Wire { woken: Mutex::default(), reader, writer })))
    }

    #[cfg(unix)]
    fn fileno(&self) -> i32 {
        std::os::fd::AsRawFd::as_raw_fd(&self.0.reader)
    }

    /// The `id` of each waiter that has been woken since it was last asked.
    fn take(&self) -> io::Result<Vec<usize>> {
        let woken = mem::take(&mut *lock(&self.0.woken));
        if !woken.is_empty() {
            (&self.0.reader).read_exact(&mut [0])?;
        }
        Ok(woken)
    }
}

struct Ring(Arc<Wire>, usize);

impl Wake for Ring {
    fn wake(self: Arc<Self>) {
        let Self(wire, id) = &*self;
        let mut woken = lock(&wire.woken);
        woken.push(*id);
        if woken.len() == 1 {
            drop(woken);
            let _ = (&wire.writer).write_all(&[0]);
        }
    }
}
