//! Semaphores with a table small enough to explore.

use rillgate::{Permit, Permits, Semaphore};
use rillgate_core::table::{Geometry, MAX_LEVELS};

/// One level of four slots.
pub const TABLE: Geometry = {
    let mut groups = [0; MAX_LEVELS];
    groups[0] = 1;
    Geometry { groups, levels: 1, floors: 1 }
};

pub const SECRET: u64 = 7;

pub fn semaphore(capacity: u64) -> Semaphore {
    let builder = Semaphore::builder(capacity).clock(&rillgate::ManualClock::new());
    builder.rig(TABLE, SECRET).build().unwrap()
}

pub fn permits<'a>(semaphore: &'a Semaphore, key: Option<&str>) -> Permits<'a> {
    key.map_or(semaphore.cost(1), |key| semaphore.key(key))
}

/// Permits that can leave the thread that took them.
pub fn take(semaphore: &Semaphore, key: Option<&str>, cost: u64) -> Option<Permit<'static>> {
    permits(semaphore, key).cost(cost).try_acquire().map(Permit::into_owned)
}

/// Takes permits for good, and says whether it did.
pub fn keep(semaphore: &Semaphore, key: Option<&str>, cost: u64) -> bool {
    permits(semaphore, key).cost(cost).try_acquire().map(std::mem::forget).is_some()
}
