//! The names that this process has open.
//!
//! Opening one again gives the same object, so that the process's waiters stand in one line. With
//! another rate it is a mistake, which across processes would be a deploy.

use std::any::Any;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::{Address, Blueprint, Segment};
use crate::ConfigError;
use crate::clock::Source;
use crate::process::PerProcess;

/// The hashes of what a name is opened with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Declared {
    pub shape: u64,
    pub setting: u64,
}

struct Entry {
    stem: String,
    declared: Declared,
    clock: Source,
    made: Weak<dyn Any + Send + Sync>,
    segment: Weak<Segment>,
}

pub struct Registry(MutexGuard<'static, Vec<Entry>>);

type Opened<T> = (Arc<T>, Arc<Segment>);

impl Registry {
    pub fn lock() -> Self {
        static ENTRIES: PerProcess<Mutex<Vec<Entry>>> = PerProcess::empty();
        let mut entries =
            ENTRIES.get(Mutex::default).lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|entry| entry.made.strong_count() > 0);
        Self(entries)
    }

    pub fn find<B: Blueprint>(
        &self,
        address: &Address,
        declared: Declared,
        clock: &Source,
        blueprint: &B,
    ) -> Result<Option<Opened<B::Made>>, ConfigError> {
        for entry in self.0.iter().filter(|entry| entry.stem == address.stem) {
            let Some(segment) = entry.segment.upgrade().filter(|it| it.is_linked()) else {
                continue;
            };
            if entry.declared == declared {
                let made = entry.made.upgrade().and_then(|made| made.downcast().ok());
                match made.filter(|made| entry.clock.is_same(clock) && blueprint.is_met_by(made)) {
                    Some(made) => return Ok(Some((made, segment))),
                    None => continue,
                }
            }
            // A watcher may still have hold of what the program has dropped.
            if segment.watchers.load(SeqCst) < entry.made.strong_count() {
                return Err(ConfigError::new(format!(
                    "the {} named {:?} is already open in this process with another rate, capacity \
                     or option: change that one, or choose another name",
                    B::KIND,
                    address.name,
                )));
            }
        }
        Ok(None)
    }

    pub fn add<T: Any + Send + Sync>(
        &mut self,
        address: &Address,
        declared: Declared,
        clock: Source,
        (made, segment): &Opened<T>,
    ) {
        let (made, segment) = (Arc::<T>::downgrade(made), Arc::downgrade(segment));
        self.0.push(Entry { stem: address.stem.clone(), declared, clock, made, segment });
    }
}
