//! A segment that is open, and the file locks that say who is using it.
//!
//! | Byte | Locked by |
//! |---|---|
//! | 0 | everyone who has the segment open, or a sweep that is deleting it |
//! | 1 + n | holder number n, for as long as it lives |
//!
//! The system ends a lock when its process dies, whatever became of the process's id. A stopped
//! process keeps its locks, and so its permits, and only writers ever wait for one another.

use std::fs::File;
use std::io;
use std::io::ErrorKind::{NotFound, PermissionDenied};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use super::header::Problem;
use super::{Address, Bell, Header, Writers};
use crate::memory::{Arena, Mapping, Placed};
use crate::os::{self, Lock, Map};
use crate::process::PerProcess;
use crate::{ConfigError, process};

pub(super) const PRESENCE: u64 = 0;
const HOLDERS: u64 = 1;

/// How long to wait for a lock that is only ever held for microseconds.
const PATIENCE: Duration = Duration::from_secs(5);

/// Repeats `attempt` until it gets its lock.
pub(super) fn persist<T>(attempt: impl Fn() -> io::Result<Option<T>>) -> Result<T, Problem> {
    let (start, mut pause) = (Instant::now(), Duration::from_micros(50));
    loop {
        match attempt()? {
            Some(locked) => return Ok(locked),
            None if start.elapsed() > PATIENCE => return Err(Problem::Locked),
            None => thread::sleep(pause),
        }
        pause = (2 * pause).min(Duration::from_millis(5));
    }
}

pub(crate) struct Segment {
    pub header: Placed<Header>,
    pub bell: Placed<Bell>,
    /// A number that is the same in every process.
    pub rank: u64,
    /// How many of this process's watchers are holding on to what is in the segment.
    pub watchers: AtomicUsize,
    address: Address,
    path: PathBuf,
    mapping: Arc<Mapping>,
    writers: Writers,
    /// What this process is called when it has a writer's turn.
    writer: PerProcess<Holder>,
}

/// A process's name, in a ledger or for a writer's turn. It is alive until this is dropped.
pub(crate) struct Holder {
    pub number: u32,
    _lock: Option<Map>,
}

impl Segment {
    /// What every layout begins with.
    pub(super) fn front(arena: &mut Arena) -> (Placed<Header>, Placed<Bell>) {
        (arena.place(), arena.place())
    }

    pub(super) fn new(
        address: &Address,
        rank: u64,
        mapping: Arc<Mapping>,
        arena: &mut Arena,
    ) -> Self {
        let (header, bell) = Self::front(arena);
        let (path, address) = (address.path("", rank), address.clone());
        let ((watchers, writers), writer) = (Default::default(), PerProcess::empty());
        Self { header, bell, rank, watchers, address, path, mapping, writers, writer }
    }

    /// Whether its name still leads to it.
    pub(super) fn is_linked(&self) -> bool {
        self.mapping.file().is_ok_and(|(_, facts)| facts.is_linked)
    }

    /// Keeps it from being swept until it has been unused for this many nanoseconds.
    pub fn keep_for(&self, nanoseconds: u64) {
        self.header.keep.fetch_max(nanoseconds, SeqCst);
    }

    /// Locks a byte against every other process, relatives by `fork` included.
    ///
    /// That takes an opening of the file that they do not share, which is returned. A process that
    /// can no longer open the file, since it has changed user or the store was removed, takes a
    /// process's lock instead. It has no second descriptor whose closing would end that.
    fn lock_alone(&self, byte: u64) -> io::Result<Option<Option<File>>> {
        let (inherited, facts) = self.mapping.file()?;
        let is_same =
            |own: &File| own.metadata().is_ok_and(|it| os::inspect(&it).identity == facts.identity);
        let own = match os::open(&self.path, false) {
            Ok(own) => Some(own).filter(is_same),
            Err(error) if matches!(error.kind(), NotFound | PermissionDenied) => None,
            Err(error) => return Err(error),
        };
        let is_locked = match &own {
            Some(own) => os::lock(own, byte, Lock::Exclusive)?,
            None => os::lock(inherited, byte, Lock::Process)?,
        };
        Ok(is_locked.then_some(own))
    }

    /// Runs `change` while no other thread or process is changing the segment's limits.
    pub(super) fn in_turn<T>(&self, change: impl FnOnce() -> T) -> Result<T, ConfigError> {
        let _threads = self.writers.lock();
        let take = || {
            let own = u64::from(self.writer.try_get(|| self.enlist())?.number) + 1;
            let is_free =
                |writer| writer == 0 || writer == own || self.is_dead((writer - 1) as u32);
            let writer = &self.header.writer;
            Ok(writer.fetch_update(SeqCst, SeqCst, |it| is_free(it).then_some(own)).ok())
        };
        persist(take).map_err(|problem| self.error(problem))?;
        let result = change();
        self.header.writer.store(0, SeqCst);
        Ok(result)
    }

    /// Makes this process a holder, with a number that none has had before. No child inherits it.
    pub fn enlist(&self) -> io::Result<Holder> {
        loop {
            let enlisted = process::unforked(|| -> io::Result<_> {
                let number = self.header.holders.fetch_add(1, SeqCst) as u32;
                let Some(own) = self.lock_alone(HOLDERS + u64::from(number))? else {
                    return Ok(None);
                };
                Ok(Some(Holder { number, _lock: own.as_ref().map(Map::hold).transpose()? }))
            });
            if let Some(holder) = enlisted? {
                return Ok(holder);
            }
        }
    }

    /// Whether a holder has certainly gone.
    pub fn is_dead(&self, holder: u32) -> bool {
        let byte = HOLDERS + u64::from(holder);
        matches!(self.mapping.file().and_then(|(file, _)| os::is_locked(file, byte)), Ok(false))
    }

    fn error(&self, problem: Problem) -> ConfigError {
        self.address.error(format_args!("{} {problem}", self.path.display()))
    }
}
