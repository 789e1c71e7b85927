//! How large the levels of a table are.

use super::SLOTS;

/// The most keys that a table can be asked to hold.
pub const MAX_KEYS: usize = 1_000_000_000;

/// The most levels that a table has.
pub const MAX_LEVELS: usize = 8;

/// Each level is this many times the last.
const GROWTH: usize = 8;

/// The most groups in the first level: 48 KiB, or 6 KiB for a table that starts small.
const FIRST: usize = 768;
const SMALL_FIRST: usize = FIRST / GROWTH;

/// The shape of a table that grows to hold a given number of live keys.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// The groups in each level, and zero past the last.
    pub groups: [usize; MAX_LEVELS],
    /// How many levels there may be.
    pub levels: usize,
    /// How many floors there are.
    pub floors: usize,
}

impl Geometry {
    /// The shape for `max_keys`, which is held to [`MAX_KEYS`].
    ///
    /// A large table fills to over 80% before it first displaces a key, and is sized to be 73%
    /// full at `max_keys`. Chance matters more in a small one, so that has more to spare.
    pub fn new(max_keys: usize) -> Self {
        Self::starting_within(FIRST, max_keys)
    }

    /// The same with one more level in front, for memory that is paid for before it is touched.
    pub fn starting_small(max_keys: usize) -> Self {
        Self::starting_within(SMALL_FIRST, max_keys)
    }

    fn starting_within(most: usize, max_keys: usize) -> Self {
        let keys = max_keys.clamp(1, MAX_KEYS);
        let total = (keys + keys / 3 + keys.min(1 << 15)).div_ceil(SLOTS);
        let mut levels = 1;
        let mut first = total;
        while first > most && (levels as usize) < MAX_LEVELS {
            levels += 1;
            first = total.div_ceil((GROWTH.pow(levels) - 1) / (GROWTH - 1));
        }
        let size = |level| if level < levels { first * GROWTH.pow(level) } else { 0 };
        let groups = core::array::from_fn(|level| size(level as u32));
        Self { groups, levels: levels as usize, floors: (total / 4).max(256) }
    }
}
