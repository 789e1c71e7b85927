//! A file that is mapped whole, and gains memory a range at a time.
//!
//! Every range has its offset from the start, so the mapping never moves. Touching a page that
//! the system cannot supply is a `SIGBUS`, so a range is *backed* before it is marked as made, and
//! nothing touches one that is not. Backing a range twice does no harm: anyone may finish it for a
//! caller that stopped halfway.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64 as LocalU64, Ordering};

use rillgate_core::sync::AtomicU64;

use super::Placed;
use crate::clock::exact;
use crate::os::{self, Facts, Map};

/// The mark of a range that is made. Damage is unlikely to write it.
const MADE: u64 = u64::from_le_bytes(*b"is made.");

/// How long a process waits before it asks again for room that it was refused, in nanoseconds.
const RETRY: u64 = 1_000_000_000;

#[derive(Debug)]
pub struct Mapping {
    file: File,
    identity: (u64, u64),
    map: Map,
    fixed: usize,
}

impl Mapping {
    /// Maps `total` bytes of a file, and backs the first `fixed` of them.
    pub fn new(file: File, fixed: usize, total: usize) -> io::Result<Arc<Self>> {
        os::back(&file, 0, fixed)?;
        let (identity, map) = (os::inspect(&file.metadata()?).identity, Map::new(&file, total)?);
        Ok(Arc::new(Self { file, identity, map, fixed }))
    }

    /// The file and how it stands, unless the program has closed its descriptor behind our back.
    pub fn file(&self) -> io::Result<(&File, Facts)> {
        match os::inspect(&self.file.metadata()?) {
            facts if facts.identity == self.identity => Ok((&self.file, facts)),
            _ => Err(io::Error::other("its file descriptor was closed")),
        }
    }

    pub(super) fn fixed(&self) -> usize {
        self.fixed
    }

    pub(super) fn at(&self, offset: usize) -> *mut u8 {
        self.map.start().wrapping_add(offset)
    }
}

/// A range of a mapping.
#[derive(Debug)]
pub(super) struct Extent {
    mapping: Arc<Mapping>,
    offset: usize,
    size: usize,
    /// `None` for a range in the fixed part. Its release pairs with every acquire of it.
    mark: Option<Placed<AtomicU64>>,
    /// Relaxed: only a hint.
    retry_at: LocalU64,
}

impl Extent {
    pub fn new(
        mapping: &Arc<Mapping>,
        (offset, size): (usize, usize),
        mark: Option<Placed<AtomicU64>>,
    ) -> Self {
        Self { mapping: mapping.clone(), offset, size, mark, retry_at: LocalU64::new(0) }
    }

    /// Its address, once any process has made it.
    pub fn start(&self) -> Option<*mut u8> {
        let is_made = self.mark.as_ref().is_none_or(|mark| mark.load(Ordering::Acquire) == MADE);
        is_made.then(|| self.mapping.at(self.offset))
    }

    /// Backs it, if that leaves a quarter as much again for the host's other segments.
    pub fn make(&self, dense: bool) {
        let Some(mark) = &self.mark else { return };
        if exact() < self.retry_at.load(Ordering::Relaxed) {
            return;
        }
        let is_backed = self.mapping.file().is_ok_and(|(file, _)| {
            os::room(file).is_ok_and(|room| room / 5 >= self.size as u64 / 4)
                && os::back(file, self.offset, self.size).is_ok()
        });
        if !is_backed {
            return self.retry_at.store(exact() + RETRY, Ordering::Relaxed);
        }
        if dense && self.size >= os::HUGE {
            self.mapping.map.collapse(self.offset, self.size);
        }
        mark.store(MADE, Ordering::Release);
    }

    /// Whether the file has the range if it says so. One that a copy left as a hole is backed.
    pub fn is_sound(&self) -> io::Result<bool> {
        match self.mark.as_ref().map_or(0, |mark| mark.load(Ordering::Acquire)) {
            0 => Ok(true),
            MADE => match self.mapping.file()? {
                (_, facts) if facts.len < (self.offset + self.size) as u64 => Ok(false),
                (file, _) => os::back(file, self.offset, self.size).map(|()| true),
            },
            _ => Ok(false),
        }
    }
}
