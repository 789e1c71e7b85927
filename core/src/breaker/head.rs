//! A breaker's state, packed in one word.
//!
//! ```text
//! closed      [ bucket 41 | streak 28 | tainted 4  | generation 16 | mode 3 ]
//! otherwise   [ deadline 61 | passed 6 | out 6     | generation 16 | mode 3 ]
//! ```

use crate::slot::State;

pub const MAX_PROBES: u32 = 60;
pub const MAX_STREAK: u32 = 1_000_000;

const GENERATION: u32 = 3;
const BODY: u32 = GENERATION + u16::BITS;

/// Where a breaker stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    /// Counts changes of phase, so that the result of a call admitted before one is known as late.
    pub generation: u16,
    pub phase: Phase,
}

/// Deadlines are counted from the breaker's origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Closed {
        /// The bucket of the latest result.
        bucket: u64,
        /// Failures in a row.
        streak: u32,
        /// For how many buckets from that one the window holds a failed or slow call.
        tainted: u8,
    },
    Open {
        until: u64,
    },
    HalfOpen {
        /// When the probes that are out are given up for lost.
        until: u64,
        out: u8,
        passed: u8,
    },
    ForcedOpen,
    ForcedClosed,
}

impl Head {
    #[inline(always)]
    pub fn unpack(state: State) -> Self {
        let (body, low) = (state >> BODY, (state >> BODY) as u32);
        let until = (body >> 12) as u64;
        let phase = match state & 7 {
            0 => Phase::Closed {
                bucket: (body >> 32) as u64,
                streak: low >> 4,
                tainted: low as u8 & 15,
            },
            1 => Phase::Open { until },
            2 => Phase::HalfOpen { until, out: low as u8 & 63, passed: (low >> 6) as u8 & 63 },
            3 => Phase::ForcedOpen,
            _ => Phase::ForcedClosed,
        };
        Self { generation: (state >> GENERATION) as u16, phase }
    }

    #[inline(always)]
    pub fn pack(self) -> State {
        let (mode, body) = match self.phase {
            Phase::Closed { bucket, streak, tainted } => {
                (0, u128::from(bucket) << 32 | u128::from(streak << 4 | u32::from(tainted)))
            }
            Phase::Open { until } => (1, u128::from(until) << 12),
            Phase::HalfOpen { until, out, passed } => {
                (2, u128::from(until) << 12 | u128::from(passed) << 6 | u128::from(out))
            }
            Phase::ForcedOpen => (3, 0),
            Phase::ForcedClosed => (4, 0),
        };
        body << BODY | u128::from(self.generation) << GENERATION | mode
    }

    /// The same generation, gone on to `phase`.
    #[inline]
    pub fn with(self, phase: Phase) -> Self {
        Self { phase, ..self }
    }

    /// The next generation.
    pub fn then(self, phase: Phase) -> Self {
        Self { generation: self.generation.wrapping_add(1), phase }
    }
}
